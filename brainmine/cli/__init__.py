"""The command line: parse, call, print. Heavy modules are imported inside the commands."""

from brainmine.cli.commands import main

__all__ = ["main"]

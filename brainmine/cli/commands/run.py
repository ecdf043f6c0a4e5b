"""Running a study, and asking how far it is."""

from pathlib import Path
from typing import Any

import click

from brainmine.cli.common import FILE, FOLDER, execution, exit_if_failed, run_options, sharding
from brainmine.core.errors import InputError


@click.command()
@click.argument("studies", nargs=-1, required=True, type=FILE, metavar="STUDY.yaml...")
@click.option("--dry-run", is_flag=True, help="Check the studies, and say what would run and why.")
@execution
@sharding
def run(studies: tuple[Path, ...], dry_run: bool, **where: Any) -> None:
    """Run every stage of each study, skipping finished work."""
    from brainmine.cli import display
    from brainmine.pipeline.checks import Faults, about
    from brainmine.pipeline.run import Run

    options = run_options(**where) | ({"dry": True, "progress": None} if dry_run else {})
    faults, runs = Faults(gathers=True), []
    for path in studies:
        with faults.of(str(path)):
            runs.append(Run.from_file(path, **options))
    with faults.of("output"):
        if len({each.root for each in runs}) < len(runs):
            raise InputError("two of the studies have the same `output`. Give each its own.")
    for each in runs:
        with faults.of(str(each.study_file)), about(each.study_file if studies[1:] else None):
            if dry_run:
                display.steps(each.execute())
                display.problems(each.notes, {})
            elif studies[1:] and not each.shard:  # a lone study checks itself as it starts
                each.check()
    faults.raise_all()
    for each in () if dry_run else runs:
        display.outcome(each.execute())
    exit_if_failed(*runs)


@click.command()
@click.argument("root", type=FOLDER, metavar="RUN")
def status(root: Path) -> None:
    """Say what is done, stale or failed in a run folder."""
    from brainmine.cli import display
    from brainmine.pipeline.editing import edited_run

    display.steps(edited_run(root, "report", {}, (), dry=True).status())

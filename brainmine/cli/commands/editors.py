"""Help from editors and shells."""

import click
from click.shell_completion import get_completion_class


@click.command()
def schema() -> None:
    """Print the study file's JSON Schema, for editors."""
    from brainmine.pipeline.study_file import SCHEMA_FILE

    click.echo(SCHEMA_FILE.read_text(), nl=False)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell.

    \b
    bash, zsh:  eval "$(brainmine completion bash)"
    fish:       brainmine completion fish | source
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(ctx.find_root().command, {}, "brainmine", "_BRAINMINE_COMPLETE").source())

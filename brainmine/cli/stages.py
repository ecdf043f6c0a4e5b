"""Stage commands, whose options are made from the study's typed keys."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from brainmine.cli.common import FOLDER, execution, exit_if_failed, jobs, run_options, sharding
from brainmine.core.errors import InputError

HELP = {
    "load": "Find files, join them to the participants table, check headers.",
    "parcellate": "Turn 4D images into denoised region time series.",
    "connect": "Turn time series into graphs.",
    "mine": "Describe the whole cohort, with corrected p-values.",
    "fit": "Cross-validate the models, then fit each on everyone.",
    "report": "Write the biomarker report.",
}


def _kinds(annotation: Any) -> Iterator[Any]:
    """A type and everything nested in it."""
    yield annotation
    if get_origin(annotation) is not Literal:
        for argument in get_args(annotation):
            yield from _kinds(argument)


def _complete(ctx: click.Context, option: click.Parameter, typed: str) -> list[str]:
    """The stage's methods, or the views or analyses of the run folder that is already typed."""
    from brainmine.methods.registry import REGISTRY
    from brainmine.pipeline.folder import STUDY_FILE
    from brainmine.pipeline.study_file import read_study

    names: list[str] = []
    if option.name == "method":
        names = [name for name, entry in REGISTRY.items() if ctx.command.name in entry.stages]
    # While an option lacks its value, click leaves the arguments unparsed.
    elif root := ctx.params.get("root") or next(iter(ctx.args), None):
        with suppress(InputError):
            study = read_study(Path(root, STUDY_FILE).expanduser())[0]
            names = list(study.analyses if option.name == "analysis" else study.views)
    return [name for name in names if name.startswith(typed)]


COMPLETED = dict.fromkeys(("view", "views", "analysis", "method"), _complete)


def _option(flag: str, field: Any) -> click.Option:
    kinds = list(_kinds(field.annotation))
    choices = [c for kind in kinds if get_origin(kind) is Literal for c in get_args(kind)]
    return click.Option(
        [f"--{flag}"],
        multiple=any(get_origin(kind) is tuple for kind in kinds),
        metavar="|".join(choices) or ("NUMBER" if int in kinds or float in kinds else "TEXT"),
        help=" ".join(field.description.replace("`", "'").split()),
        shell_complete=COMPLETED.get(flag),
    )


class StageCommand(click.Command):
    """Loads the study's definitions only when it is used, which keeps `--help` quick."""

    def __init__(self, stage: str) -> None:
        epilog = "Options are recorded in RUN/study.yaml, and stale earlier stages run first."
        super().__init__(stage, callback=self._run, help=HELP[stage], epilog=epilog)
        self.stage = stage
        self.params.append(click.Argument(["root"], type=FOLDER, metavar="RUN"))
        (jobs if stage == "load" else execution)(self)
        if stage in ("parcellate", "connect"):
            sharding(self)

    @cached_property
    def _options(self) -> list[click.Option]:
        from brainmine.pipeline.editing import flags_of, selectors_of

        selectors = [
            click.Option([f"--{name}"], help=text, shell_complete=COMPLETED.get(name))
            for name, text in selectors_of(self.stage).items()
        ]
        keys = [_option(flag, key.field) for flag, key in flags_of(self.stage).items()]
        setter = click.Option(
            ["--set", "assignments"],
            multiple=True,
            metavar="KEY=VALUE",
            help="Set any other key, in YAML: denoise.band=[0.01,0.1]. No value removes it.",
        )
        return [*selectors, *keys, setter] if keys else []

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*self._options, *super().get_params(ctx)]

    def _run(self, root: Path, assignments: tuple[str, ...] = (), **given: Any) -> None:
        from brainmine.cli import display
        from brainmine.pipeline.editing import edited_run

        names = "workers", "cluster", "wait", "shard"
        options = run_options(*(given.pop(name, None) for name in names))
        given = {
            name.replace("_", "-"): value
            for name, value in given.items()
            if value not in (None, ())
        }
        run = edited_run(root, self.stage, given, assignments, **options)
        run.execute(self.stage)  # type: ignore[arg-type]
        display.outcome(run)
        exit_if_failed(run)

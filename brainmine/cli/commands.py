"""The `brainmine` command."""

import json
import sys
from pathlib import Path

import click

from brainmine import __version__
from brainmine.cli.common import FILE, FOLDER, SOME_FAILED, Brainmine, jobs
from brainmine.cli.stages import HELP, StageCommand
from brainmine.core.errors import InputError


@click.group(
    cls=Brainmine,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="brainmine")
def main() -> None:
    """Mine brain-disorder cohorts: how well an outcome can be predicted, which regions and
    connections carry it, and whether that is real.

    Exit status: 0 done, 2 bad input, 3 some scans or models failed, 1 anything else.
    """


@main.command()
@click.argument("studies", nargs=-1, required=True, type=FILE, metavar="STUDY.yaml...")
@click.option("--dry-run", is_flag=True, help="Check the studies, and say what would run and why.")
@jobs
def run(studies: tuple[Path, ...], dry_run: bool, workers: int | None) -> None:
    """Run every stage of each study, skipping finished work."""
    from brainmine.cli import display
    from brainmine.pipeline.run import Run

    progress = None if dry_run else display.progress
    runs = [
        Run.from_file(path, workers=workers, dry=dry_run, progress=progress) for path in studies
    ]
    if len({each.root for each in runs}) < len(runs):
        raise InputError("two of the studies have the same `output`. Give each its own.")
    for each in runs:
        if dry_run:
            display.steps(each.execute())
            display.problems(each.notes, {})
        else:
            display.outcome(each.execute())
    if any(each.failures for each in runs):
        sys.exit(SOME_FAILED)


for stage in HELP:
    main.add_command(StageCommand(stage))


@main.command()
@click.argument("model", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("study", type=FILE, metavar="STUDY.yaml")
@click.option("--output", required=True, type=FOLDER, help="The folder for predictions.tsv.")
@click.option(
    "--calibrate-on",
    metavar="COLUMN=VALUE",
    help="Recalibrate on the labelled samples, or controls, with this value. They are not scored.",
)
@jobs
def predict(
    model: Path, study: Path, output: Path, calibrate_on: str | None, workers: int | None
) -> None:
    """Apply a saved model (its folder) to a new cohort."""
    from brainmine.cli import display
    from brainmine.pipeline import predict as prediction
    from brainmine.report.wording import headline

    column, _, value = (calibrate_on or "").partition("=")
    if calibrate_on and not value:
        raise InputError(f"--calibrate-on {calibrate_on}: write it as COLUMN=VALUE.")
    keep: dict = {column: (value,)} if calibrate_on else {}
    result = prediction.predict(
        model, study, output, keep, workers=workers, progress=display.progress
    )
    display.problems(result.run.notes + result.notes, result.run.failures)
    if result.metrics:
        display.say(f"{result.metrics['samples']} labelled samples: {headline(result.metrics)}")
    display.say(f"Predictions: {output / 'predictions.tsv'}")
    if result.run.failures:
        sys.exit(SOME_FAILED)


@main.command()
@click.argument("root", type=FOLDER, metavar="RUN")
def status(root: Path) -> None:
    """Say what is done, stale or failed in a run folder."""
    from brainmine.cli import display
    from brainmine.pipeline.editing import edited_run

    display.steps(edited_run(root, "report", {}, (), dry=True).status())


@main.command()
@click.argument("name", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the entries as a JSON list.")
def methods(name: str | None, as_json: bool) -> None:
    """List the methods, or describe one."""
    from brainmine.methods.registry import REGISTRY, describe, lookup

    entries = [lookup(name)] if name else list(REGISTRY.values())
    formatter = click.get_current_context().make_formatter()
    if as_json:
        formatter.write(json.dumps([describe(entry) for entry in entries], indent=2) + "\n")
    elif name:
        described = describe(entries[0])
        parameters = described.pop("parameters")
        formatter.write_dl(
            [(k, v if isinstance(v, str) else ", ".join(v)) for k, v in described.items() if v]
        )
        with formatter.section("Parameters"):
            formatter.write_dl(
                [
                    (k, f"{v['description']} [default: {v.get('default')}]")
                    for k, v in parameters.items()
                ]
                or [("none", "")]
            )
    else:
        formatter.write_dl([(entry.name, entry.summary) for entry in entries])
    click.echo(formatter.getvalue(), nl=False)


@main.command()
@click.argument("folder", type=FOLDER)
@click.option("--people", default=80, type=click.IntRange(12, 100_000), show_default=True)
@click.option("--regions", default=40, type=click.IntRange(12, 1000), show_default=True)
@click.option("--frames", default=120, type=click.IntRange(40, 5000), show_default=True)
@click.option(
    "--effect",
    default=1.0,
    type=click.FloatRange(0, 3),
    show_default=True,
    help="The planted effects' strength; 0 for none.",
)
@click.option(
    "--images/--timeseries", default=True, help="Write 4D images, or only their region time series."
)
@click.option("--seed", default=0, type=click.IntRange(0), show_default=True)
def simulate(folder: Path, **settings: int) -> None:
    """Write a cohort with planted effects, its study file and the truth."""
    from brainmine.simulation.cohort import Simulation

    study = Simulation(**settings).write(folder)  # type: ignore[arg-type]
    click.echo(f"Wrote {settings['people']} people. Next: brainmine run {study}")


@main.command()
@click.argument("folder", type=FOLDER, default="demo")
@jobs
def demo(folder: Path, workers: int | None) -> None:
    """Simulate a cohort, run it, and say how much of the truth was found."""
    from brainmine.cli import display
    from brainmine.pipeline.run import Run
    from brainmine.simulation.cohort import Simulation
    from brainmine.simulation.truth import recovery

    display.say(f"Simulating a cohort with planted effects in {folder} ...", err=True)
    finished = Run.from_file(
        Simulation().write(folder), workers=workers, progress=display.progress
    ).execute()
    display.finish([finished])
    for line in recovery(folder, finished.root):
        display.say(line)

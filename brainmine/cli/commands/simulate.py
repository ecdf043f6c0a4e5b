"""Cohorts with planted effects."""

from pathlib import Path
from typing import Any

import click

from brainmine.cli.common import FOLDER, execution, exit_if_failed, run_options


@click.command()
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
@click.option("--fmriprep", is_flag=True, help="Name and file the images as fMRIPrep does.")
@click.option("--seed", default=0, type=click.IntRange(0), show_default=True)
def simulate(folder: Path, **settings: int) -> None:
    """Write a cohort with planted effects, its study file and the truth."""
    from brainmine.simulation.cohort import Simulation

    study = Simulation(**settings).write(folder)  # type: ignore[arg-type]
    click.echo(f"Wrote {settings['people']} people. Next: brainmine run {study}")


@click.command()
@click.argument("folder", type=FOLDER, default="demo")
@execution
def demo(folder: Path, **where: Any) -> None:
    """Simulate a cohort, run it, and say how much of the truth was found."""
    from brainmine.cli import display
    from brainmine.pipeline.run import Run
    from brainmine.simulation.cohort import Simulation
    from brainmine.simulation.truth import recovery

    options = run_options(**where)
    display.say(f"Simulating a cohort with planted effects in {folder} ...", err=True)
    finished = Run.from_file(Simulation().write(folder), **options).execute()
    display.outcome(finished)
    exit_if_failed(finished)
    for line in recovery(folder, finished.root):
        display.say(line)

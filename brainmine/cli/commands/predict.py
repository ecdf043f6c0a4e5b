"""Applying a saved model."""

from pathlib import Path
from typing import Any

import click

from brainmine.cli.common import FILE, FOLDER, execution, exit_if_failed, run_options
from brainmine.core.errors import InputError


@click.command()
@click.argument("model", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("study", type=FILE, metavar="STUDY.yaml")
@click.option("--output", required=True, type=FOLDER, help="The folder for predictions.tsv.")
@click.option(
    "--calibrate-on",
    metavar="COLUMN=VALUE",
    help="Recalibrate on the labelled samples, or controls, with this value. They are not scored.",
)
@execution
def predict(model: Path, study: Path, output: Path, calibrate_on: str | None, **where: Any) -> None:
    """Apply a saved model (its folder) to a new cohort."""
    from brainmine.cli import display
    from brainmine.pipeline import predict as prediction
    from brainmine.report.wording import headline

    column, _, value = (calibrate_on or "").partition("=")
    if calibrate_on and not value:
        raise InputError(f"--calibrate-on {calibrate_on}: write it as COLUMN=VALUE.")
    keep: dict = {column: (value,)} if calibrate_on else {}
    result = prediction.predict(model, study, output, keep, **run_options(**where))
    display.problems(result.run.notes + result.notes, result.run.failures)
    if result.metrics:
        display.say(f"{result.metrics['samples']} labelled samples: {headline(result.metrics)}")
    display.say(f"Predictions: {output / 'predictions.tsv'}")
    exit_if_failed(result.run)

"""Running a study, and applying its saved models."""

from collections.abc import Mapping
from pathlib import Path

from brainmine.core.errors import InputError, suggest
from brainmine.pipeline import predict as prediction
from brainmine.pipeline.run import STAGES, Run, Stage


def run(study: Path | str, *, through: Stage | None = None, workers: int | None = None) -> Run:
    """Do what `brainmine run` does, up to a stage.

    The result has the run folder as `root`, the page as `report`, and `notes` and `failures`.
    """
    if through not in (None, *STAGES):
        raise InputError(f"unknown stage '{through}'. {suggest(str(through), STAGES)}")
    return Run.from_file(study, workers=workers).execute(through)


def predict(
    model: Path | str,
    study: Path | str,
    output: Path | str,
    *,
    calibrate_on: Mapping[str, str | float] | None = None,
    workers: int | None = None,
) -> prediction.Prediction:
    """Do what `brainmine predict` does. `calibrate_on` maps a column to a value.

    The result has the predictions as `table`, and `metrics`, `shift`, `notes` and `run`.
    """
    keep: dict = {column: (str(value),) for column, value in (calibrate_on or {}).items()}
    return prediction.predict(Path(model), Path(study), Path(output), keep, workers=workers)

"""Outer folds. A split is an array that gives each sample the fold in which it is tested."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from brainmine.core.arrays import Array, codes, generator, members
from brainmine.core.cohort import Cohort
from brainmine.core.errors import InputError
from brainmine.core.settings import Settings
from brainmine.core.target import Target
from brainmine.numerics.folds import deal


class Validation(Settings):
    folds: int = Field(default=10, ge=2)
    """Folds, stratified by target and site; fewer if there are fewer people."""
    repeats: int = Field(default=1, ge=1, le=1000)
    """How many times to draw the folds; scores are averaged."""
    leave_out: str | None = None
    """Instead, test on one `subject`, `site` or value of a column at a time."""
    column: str | None = None
    """Instead, take the folds from this column."""

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        drawn = (self.folds, self.repeats) != (10, 1)
        if drawn + bool(self.leave_out) + bool(self.column) > 1:
            raise ValueError("give `folds` and `repeats`, or `leave_out`, or `column`, not a mix")
        return self


def draw(cohort: Cohort, target: Target | None, folds: int, seed: int, repeat: int = 0) -> Array:
    """Grouped folds, stratified by site and, unless it is None, by the target."""
    strata = [cohort.sites] if target is None else [target.strata(), cohort.sites]
    return deal(cohort.groups, strata, folds, generator(seed, "folds", repeat))


def given(labels: Array, cohort: Cohort, ids: Array, column: str) -> Array:
    """One fold per label."""
    split = codes(labels)
    if not split.any():
        raise InputError(f"{column} has one value, so nothing is left to train on. Use `folds`.")
    for rows in members(cohort.groups):
        if np.ptp(split[rows]):
            raise InputError(
                f"{column} puts related samples ({', '.join(sorted(set(ids[rows]))[:4])}) in "
                "different folds, so a model would be tested on someone it has seen. Give each "
                "person, family and repeated scan one value."
            )
    return split


def check_training_sets(split: Array, target: Target, names: Array) -> None:
    """Refuse a fold that takes every sample of a class, or every value of a task, away."""
    for rows in members(split):
        rest = np.delete(target.values, rows, axis=0)
        for task, values in zip(target.names, rest.T, strict=True):
            seen = np.unique(values[~np.isnan(values)])
            if len(seen) < max(2, len(target.classes)):
                lost = [c for code, c in enumerate(target.classes) if code not in seen]
                what = f"class '{lost[0]}'" if lost else "varying values"
                raise InputError(
                    f"without fold '{names[rows[0]]}' there is no {what} of {task} to train on. "
                    "Use drawn `folds`, or drop what occurs in one fold only with `keep`."
                )

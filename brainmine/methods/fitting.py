"""The one way in to a model, which sees to what no single method should have to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from brainmine.core.arrays import Array
from brainmine.core.cohort import Cohort
from brainmine.core.errors import InputError
from brainmine.core.target import Target
from brainmine.methods.base import Fit, Method, Model, Predictor
from brainmine.methods.biomarkers import NO_BIOMARKERS, ranked
from brainmine.methods.registry import entry_of
from brainmine.methods.training import Training

LEAST_GROUPS = 6
LEAST_PER_CLASS = 3


def check(method: Method, cohort: Cohort, target: Target | None) -> None:
    """Refuse a problem that the method cannot take, or that nothing could learn."""
    entry = entry_of(method)
    for name, view in cohort.views.items():
        if view.layout.representation not in entry.views:
            raise InputError(
                f"{entry.name} takes {' or '.join(entry.views)} views, but '{name}' is a "
                f"{view.layout.representation} view. Choose its views with `views`."
            )
        if not cohort.present[name].all() and "missing views" not in entry.tolerates:
            raise InputError(
                f"{entry.name} needs every view of every sample, but some lack '{name}'. "
                "Set `require: all`, or choose a method that tolerates missing views."
            )
    if not any(view.varies() for view in cohort.views.values()):
        raise InputError(
            f"every feature of {', '.join(cohort.views)} is constant or missing, so there is "
            "nothing to learn from. Check that the view names the right files or columns."
        )
    method.check(cohort, target)
    if target is None:
        return
    if target.kind not in entry.targets and not entry.splits_tasks(target.kind):
        raise InputError(
            f"{entry.name} takes {' or '.join(entry.targets)} targets, but "
            f"{', '.join(target.names)} is {target.kind}. See `brainmine methods` for others."
        )
    check_target(cohort, target)


def check_target(cohort: Cohort, target: Target) -> None:
    for name, values in zip(target.names, target.values.T, strict=True):
        known = ~np.isnan(values)
        if (count := len(set(cohort.groups[known]))) < LEAST_GROUPS:
            raise InputError(
                f"only {count} independent people or groups have a value of {name}, and nested "
                f"validation needs {LEAST_GROUPS}. Add people, or loosen `keep` or `group`."
            )
        if np.ptp(values[known]) == 0:
            raise InputError(
                f"{name} has the same value for everyone, so there is only one class and nothing "
                "to predict. Choose another target, or loosen `keep`."
            )
        for code, label in enumerate(target.classes):
            if (count := len(set(cohort.groups[values == code]))) < LEAST_PER_CLASS:
                raise InputError(
                    f"class '{label}' of {name} has {count} independent people or groups, and "
                    f"nested validation needs {LEAST_PER_CLASS}. Drop the class with `keep`, or "
                    "set `task: regression` if the values are scores."
                )


@dataclass(frozen=True, eq=False)
class Constant(Predictor, tag="constant"):
    outputs: Array

    def predict(self, cohort: Cohort) -> Array:
        return np.tile(self.outputs, (len(cohort), 1))


class ConstantFit(Fit):
    """Gives everyone the training mean, or the training share of each class."""

    def predictor(self) -> Predictor:
        return Constant(np.ma.masked_invalid(self.target.outputs).mean(axis=0).filled(np.nan))

    pipeline = predictor

    def biomarkers(self) -> pd.DataFrame:
        return NO_BIOMARKERS


@dataclass(frozen=True, eq=False)
class SeparateTasks(Predictor, tag="separate-tasks"):
    predictors: tuple[Predictor, ...]

    def predict(self, cohort: Cohort) -> Array:
        return np.column_stack([part.predict(cohort)[:, -1] for part in self.predictors])


@dataclass(eq=False, kw_only=True)
class SeparateFits(Fit):
    """One fit per task, each on the samples that have that task's value."""

    fits: list[Fit]

    def __post_init__(self) -> None:
        self.selects = any(part.selects for part in self.fits)

    def predictor(self) -> Predictor:
        return SeparateTasks(tuple(part.pipeline() for part in self.fits))

    pipeline = predictor

    def predict(self, test: Cohort) -> Array:
        return np.column_stack([part.predict(test)[:, -1] for part in self.fits])

    def biomarkers(self) -> pd.DataFrame:
        parts = zip(self.target.names, self.fits, strict=True)
        table = ranked(pd.concat(part.biomarkers().assign(task=name) for name, part in parts))
        return table.drop_duplicates(["view", "name"], ignore_index=True)

    def resized(self, size: int) -> Fit:
        """Shares the size equally among the tasks."""
        each = -(-size // len(self.fits))
        return replace(self, fits=[part.resized(each) for part in self.fits])


def fit(model: Model, training: Training, target: Target) -> Fit:
    if entry_of(model).splits_tasks(target.kind):
        fits = []
        for task in map(target.task, range(len(target.names))):
            known = np.flatnonzero(~np.isnan(task.values[:, 0]))
            rows = training if len(known) == len(task) else training[known]
            fits.append(fit(model, rows, task[known]))
        details = {n: part.tuned | part.details for n, part in zip(target.names, fits, strict=True)}
        return SeparateFits(training=training, target=target, fits=fits, details=details)
    if _is_constant(target) or len(set(training.raw.groups)) < 2:
        # A fold or a resample can lack the contrast that the whole cohort has.
        return ConstantFit(training=training, target=target)
    return model.fit(training.knowing(target), target)


def _is_constant(target: Target) -> bool:
    return not len(target) or bool((target.values == target.values[0]).all())


def is_batched(model: Model, training: Training, target: Target) -> bool:
    """Whether many shuffled targets cost the model little more than one."""
    alone = training.preparation.controls_only or entry_of(model).splits_tasks(target.kind)
    return model.fits_many_at_once and not alone


def predict_many(
    model: Model, training: Training, targets: Sequence[Target], test: Cohort
) -> Array:
    """Targets x test samples x outputs."""
    if is_batched(model, training, targets[0]):
        return model.predict_many(training, targets, test)
    return np.stack([fit(model, training, target).predict(test) for target in targets])

"""Edges of weight 0 stay absent when confounds or site effects are removed.

Removal turns each 0 into a small function of the confounds, and a cut would make edges of the
positive ones: graphs would then spell out what was to be removed.
"""

from dataclasses import dataclass, fields

from brainmine.core.arrays import Array
from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Edges
from brainmine.core.target import Target
from brainmine.core.view import Matrix
from brainmine.methods.base import Fit
from brainmine.methods.kernels import KernelModel
from brainmine.methods.preparation import Step
from brainmine.methods.training import Training


@dataclass(frozen=True, eq=False)
class KeepAbsent(Step, tag="keep-absent"):
    view: str

    def apply(self, values: Array, cohort: Cohort) -> None:
        values[cohort.views[self.view].values == 0] = 0


class _KeepingAbsent(Training):
    def _learned(self, name: str) -> tuple[tuple[Step, ...], Matrix]:
        steps, matrix = super()._learned(name)
        if not isinstance(self.raw.views[name].layout, Edges):
            return steps, matrix

        def restore() -> tuple[tuple[Step, ...], Matrix]:
            step, values = KeepAbsent(name), matrix.array.copy()
            step.apply(values, self.raw)
            return (*steps, step), Matrix(values)

        return self.only([name]).share("absent edges", restore)


def keeping_absent(training: Training) -> Training:
    """The same training set, whose preparation of graphs ends with `KeepAbsent`."""
    if not (training.preparation.confounds or training.preparation.harmonise):
        return training
    return _KeepingAbsent(**{key.name: getattr(training, key.name) for key in fields(training)})


class CutModel(KernelModel):
    """A model that cuts weighted graphs."""

    def fit(self, training: Training, target: Target) -> Fit:
        return super().fit(keeping_absent(training), target)

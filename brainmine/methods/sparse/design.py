"""A training set's views, side by side, as the solvers take them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from brainmine.core.arrays import Array, codes
from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Columns
from brainmine.core.target import Target
from brainmine.methods.blockwise import LazyMatrix
from brainmine.methods.preparation import Impute, Scale
from brainmine.methods.training import RepeatedMatrix, Training
from brainmine.numerics import projection
from brainmine.numerics.sparse.features import Features

FARTHEST_MEAN = 10
"""In standard deviations. Products of values that lie further from 0 lose too much by rounding."""


def _in_place(matrix: LazyMatrix) -> Features | None:
    """A large view's raw values, if they have no gaps and scaling is all that they need."""
    raw = matrix.cohort.views[matrix.name]
    match matrix.steps:
        case (Impute(), Scale(means, factors)) if not raw.matrix.gaps.any():
            if np.abs(means * factors).max() <= FARTHEST_MEAN:
                features = Features.of(np.asarray(raw.matrix.array), raw.rows)
                return replace(features, scaling=(means, factors))
    return None


def _side_by_side(cohort: Cohort) -> Features:
    """Prepared views as one matrix. A single view is not copied, and several only once."""
    first, *rest = views = list(cohort.views.values())
    if not rest:
        if isinstance(first.matrix, RepeatedMatrix):
            return Features.of(first.matrix.distinct, first.matrix.places[first.rows])
        if isinstance(first.matrix, LazyMatrix) and (features := _in_place(first.matrix)):
            return features
        return Features.of(first.values)
    dtype = np.result_type(*(view[:1].copy() for view in views))
    values, end = np.empty((len(cohort), sum(view.width for view in views)), dtype), 0
    for view in views:
        end += view.width
        for rows, chunk in view.chunks():
            values[rows, end - view.width : end] = chunk
    return Features.of(values)


@dataclass(frozen=True, eq=False)
class Part:
    """Some distinct rows of a training set."""

    features: Features
    free: Array
    counts: Array
    """How often each row occurs; a bootstrap repeats some."""

    @property
    def rows(self) -> Array:
        return self.features.rows


class Design:
    """Prepared features, made orthogonal to the confounds and covariates."""

    def __init__(self, training: Training) -> None:
        variables = training.raw.design(training.adjusted_for)
        self.training, self.centre, self.free = training, variables.mean(axis=0), training.free()
        regress = partial(projection.slopes, variables)
        # Sharing the design itself would make a cycle, and keep every resample's values alive.
        self.features = training.share(
            "sparse features",
            lambda: _side_by_side(training.cohort).less(variables - self.centre, regress),
        )

    def tested(self, test: Cohort) -> Part:
        features = replace(
            _side_by_side(self.training.prepare(test)),
            basis=test.design(self.training.adjusted_for) - self.centre,
            slopes=self.features.slopes,
        )
        return Part(features, self.training.free(test), np.ones(len(test)))

    def _distinct(self, features: Features, rows: Array, target: Target) -> Part:
        """Repeated rows become weights, which spares a bootstrap a third of its work."""
        scans = [view.rows for view in self.training.raw.views.values()]
        known = [np.nan_to_num(target.values, nan=np.inf), self.free, features.basis.round(9)]
        keys = np.column_stack([*scans, codes(self.training.raw.sites), *known])[rows]
        order = np.lexsort(keys.T[::-1])  # `np.unique` is many times slower on rows
        starts = np.flatnonzero(np.r_[True, (keys[order[1:]] != keys[order[:-1]]).any(axis=1)])
        first = rows[order[starts]]
        return Part(features[first], self.free[first], np.diff(starts, append=len(rows)))

    def everyone(self, target: Target) -> Part:
        return self._distinct(self.features, np.arange(len(target)), target)

    def folds(self, target: Target) -> list[tuple[Part, Part]]:
        """The training and the held-out part of each inner fold."""
        training, folds = self.training, []
        variables = np.hstack(
            [training.nuisance, training.raw.design(training.preparation.confounds)]
        )
        for train, test in training.inner_folds(target):
            features = self.features  # the intercept is all the recentring that these need
            if variables.size:
                recentre = partial(training.recentre, rows=train)
                features = features.recentred(recentre, projection.basis(variables))
            held_out = Part(features[test], self.free[test], np.ones(len(test)))
            folds.append((self._distinct(features, train, target), held_out))
        return folds

    def by_view(self, values: Array) -> dict[str, Array]:
        """Split an array with a row per feature."""
        views = self.training.raw.views
        ends = np.cumsum([view.width for view in views.values()])
        return dict(zip(views, np.split(values, ends[:-1]), strict=True))

    @property
    def regions(self) -> tuple[Array, Array]:
        """The groups' names, and each feature's group. One name in two views is one group."""
        return self.training.share("sparse regions", self._regions)

    def _regions(self) -> tuple[Array, Array]:
        names: list[str] = []
        for view in self.training.raw.views.values():
            if isinstance(layout := view.layout, Columns):
                names += layout.groups
            else:  # region names may repeat, so edges go by their labels
                names += layout.features.get("edges", layout.features["name"]).tolist()
        distinct, labels = np.unique(names, return_inverse=True)
        return distinct, labels

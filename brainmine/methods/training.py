"""A training set, and the label-free work on it that models and permutations share."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from brainmine.core.arrays import Array, generator, one_hot
from brainmine.core.cohort import Cohort
from brainmine.core.target import Target
from brainmine.core.view import Matrix, View
from brainmine.methods.blockwise import is_large, learn_in_blocks, prepared
from brainmine.methods.preparation import (
    Impute,
    Preparation,
    Regression,
    Step,
    learn_in_place,
    learn_steps,
)
from brainmine.numerics import projection
from brainmine.numerics.folds import deal

Result = TypeVar("Result")
INNER_FOLDS = 5


class RepeatedMatrix(Matrix):
    """A bootstrap's prepared values. Only a method that asks for `array` has the repeats."""

    def __init__(self, distinct: Array, places: Array) -> None:
        self.distinct, self.places = distinct, places

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.places), self.distinct.shape[1]

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        return self.distinct[self.places]

    def read(self, rows: Array) -> Array:
        return self.distinct[self.places[rows]]

    def columns(self, rows: Array, chosen: Array) -> Array:
        return self.distinct.T[chosen].T[self.places[rows]]


def _learn_distinct(
    preparation: Preparation, cohort: Cohort, name: str
) -> tuple[tuple[Step, ...], Matrix]:
    """As `learn_steps`, but a scan that occurs several times is prepared once."""
    view = cohort.views[name]
    _, first, places, counts = np.unique_all(view.rows)
    values = view[first].copy()
    steps = learn_in_place(preparation, cohort[first], view.layout, values, None, counts=counts)
    return steps, RepeatedMatrix(values, places)


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that a method may learn from. Everything is computed on first use."""

    raw: Cohort
    preparation: Preparation = field(default_factory=Preparation)
    seed: int = 0
    shared: dict[Hashable, Any] = field(default_factory=dict)
    """Finished label-free work; trainings on the same rows may share one dictionary."""
    controls: Array | None = None

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, rows: Array) -> "Training":
        """Some of the rows, prepared afresh."""
        controls = None if self.controls is None else self.controls[rows]
        return replace(self, raw=self.raw[rows], shared={}, controls=controls)

    def only(self, names: Sequence[str]) -> "Training":
        """The same rows, with some of the views."""
        return replace(self, raw=self.raw.with_views({n: self.raw.views[n] for n in names}))

    def knowing(self, target: Target) -> "Training":
        """This training set, or a private one if its preparation reads the target."""
        if not self.preparation.controls_only:
            return self
        return replace(self, shared={}, controls=target.values[:, 0] == 0)

    def share(self, job: Hashable, compute: Callable[[], Result]) -> Result:
        """Do label-free work once for these views and this preparation."""
        key = (job, self.preparation, *(view.matrix for view in self.raw.views.values()))
        if key not in self.shared:
            self.shared[key] = compute()
        return self.shared[key]

    def _learned(self, name: str) -> tuple[tuple[Step, ...], Matrix]:
        def learn() -> tuple[tuple[Step, ...], Matrix]:
            view, rows = self.raw.views[name], np.flatnonzero(self.raw.present.get(name, ()))
            if self.preparation.harmonise and 1 < len(rows) < len(self):
                # Imputed rows have no spread, and would make their site's look small.
                steps = self[rows]._learned(name)[0]
            elif is_large(view):
                steps = learn_in_blocks(self.preparation, self.raw, name, self.controls)
            elif self.preparation.takes_counts(view.layout) and len(set(view.rows)) < len(view):
                return _learn_distinct(self.preparation, self.raw, name)
            else:
                steps, values = learn_steps(self.preparation, self.raw, name, self.controls)
                return steps, Matrix(values)
            return steps, prepared(steps, self.raw, name).matrix

        return self.only([name]).share("steps", learn)

    @property
    def steps(self) -> dict[str, tuple[Step, ...]]:
        return {name: self._learned(name)[0] for name in self.raw.views}

    @cached_property
    def cohort(self) -> Cohort:
        """The prepared training rows. Large views are prepared as they are read."""
        views = self.raw.views.items()
        return self.raw.with_views({n: View.whole(self._learned(n)[1], v.layout) for n, v in views})

    def prepare(self, test: Cohort) -> Cohort:
        return prepare(self.steps, test)

    def products(self, name: str, test: Cohort | None = None) -> Array:
        """Inner products of the test rows (or the training rows) with the training rows.

        They equal the prepared features' once `nuisance` is projected out. Where
        preparation does no more than that, they are a slice of the view's one Gram matrix.
        """
        view = self.raw.views[name]
        other = view if test is None else test.views[name]
        if other.matrix is not view.matrix or not self.preparation.only_projects(view.layout):
            left, right = self._features(name, test)
            return left.products(right)
        products = view.matrix.products[np.ix_(other.rows, view.rows)].astype(float, copy=False)
        rows, columns = view.matrix.gaps[other.rows], view.matrix.gaps[view.rows]
        if rows.any() or columns.any():
            left, right = self._features(name, test)
            products[rows] = left[rows].products(right)
            products[:, columns] = (
                products[rows].T if test is None else left.products(right[columns])
            )
        return products

    def _features(self, name: str, test: Cohort | None) -> tuple[View, View]:
        """The test rows and the training rows: prepared, or merely imputed where the rest of
        their preparation is a projection."""
        view = self.raw.views[name]

        def impute() -> tuple[tuple[Step, ...], View]:
            if is_large(view):
                steps = self._learned(name)[0][:1]
                return steps, prepared(steps, self.raw, name)
            values = view.copy()
            step = Impute.learn(values, self.raw, self.preparation)
            step.apply(values, self.raw)
            return (step,), View.of(values, view.layout)

        if self.preparation.only_projects(view.layout):
            steps, own = self.only([name]).share("imputed", impute)
        else:
            steps, own = self._learned(name)[0], self.only([name]).cohort.views[name]
        return own if test is None else prepared(steps, test, name), own

    @property
    def adjusted_for(self) -> tuple[str, ...]:
        """The variables that features are made orthogonal to, over all training rows."""
        removed = () if self.preparation.controls_only else self.preparation.confounds
        return removed + self.preparation.covariates

    @cached_property
    def nuisance(self) -> Array:
        """The design of `adjusted_for`, with the sites if they were harmonised.

        Removing it ties the training rows together: each is minus a sum of others. Tuning
        must therefore remove it again without the held-out rows, or they give away their labels.
        """
        sites = [one_hot(self.raw.sites)] if self.preparation.harmonise else []
        return np.hstack([self.raw.design(self.adjusted_for), *sites])

    def inner_folds(self, target: Target, count: int = INNER_FOLDS) -> list[tuple[Array, Array]]:
        """Training and held-out rows for tuning: stratified, with groups kept whole."""
        rng = generator(self.seed, "inner folds")
        folds = deal(self.raw.groups, [target.strata(), self.raw.sites], count, rng)
        return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in np.unique(folds)]

    def recentre(self, features: Array, rows: Array) -> Array:
        """Prepared features as if centring and confound removal had seen only `rows`."""
        if self.controls is not None and self.controls[rows].any():
            confounds = self.raw.design(self.preparation.confounds)
            features = projection.residuals(confounds, features, rows[self.controls[rows]])
        return projection.residuals(self.nuisance, features, rows)

    @cached_property
    def _covariates(self) -> tuple[Array, Array]:
        design = self.raw.design(self.preparation.covariates)
        return design.mean(axis=0), projection.whitening(design) * np.sqrt(len(design))

    def free(self, cohort: Cohort | None = None) -> Array:
        """The unpenalised columns: ones, then the covariates, uncorrelated and standardised."""
        centre, whitening = self._covariates
        design = (cohort or self.raw).design(self.preparation.covariates)
        return np.column_stack([np.ones(len(design)), (design - centre) @ whitening])

    def offset(self, weights: Array) -> Regression:
        """What weights on the `free` columns add to a score, in a form that can be saved."""
        centre, whitening = self._covariates
        return Regression(self.preparation.covariates, centre, weights[0], whitening @ weights[1:])


def prepare(steps: dict[str, tuple[Step, ...]], cohort: Cohort) -> Cohort:
    return cohort.with_views({name: prepared(own, cohort, name) for name, own in steps.items()})

"""The saved state of every linear model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from brainmine.core.arrays import Array
from brainmine.core.cohort import Cohort
from brainmine.core.target import Target
from brainmine.methods.base import Fit, Predictor
from brainmine.methods.maps import Patterns
from brainmine.methods.preparation import Regression
from brainmine.numerics.logistic import class_probabilities

Link = Literal["identity", "classes"]


def link_for(target: Target) -> Link:
    return "classes" if target.has_classes else "identity"


def outputs(scores: Array, link: Link) -> Array:
    return class_probabilities(scores) if link == "classes" else scores


def weighted_sum(cohort: Cohort, weights: dict[str, Array]) -> Array:
    first, *rest = (cohort.views[name].times(weight) for name, weight in weights.items())
    return sum(rest, first)


@dataclass(frozen=True, eq=False)
class Linear(Predictor, tag="linear"):
    """`link(sum of view @ weights + offsets)`."""

    weights: dict[str, Array]
    """For each view, features x responses."""
    offsets: tuple[Regression, ...]
    link: Link

    def scores(self, cohort: Cohort) -> Array:
        offsets = (offset.predict(cohort) for offset in self.offsets)
        return sum(offsets, weighted_sum(cohort, self.weights))

    def predict(self, cohort: Cohort) -> Array:
        return outputs(self.scores(cohort), self.link)


class LinearFit(Fit):
    """A fit that is given by weights on features that are orthogonal to the covariates."""

    def weights(self) -> tuple[dict[str, Array], Array]:
        """Weights of each view's features, and of `Training.free`."""
        raise NotImplementedError

    def _feature_part(self) -> Linear:
        weights, cohort = self.weights()[0], self.training.cohort
        fitted = Regression.learn(
            -weighted_sum(cohort, weights), cohort, self.training.adjusted_for
        )
        return Linear(weights, (fitted,), link_for(self.target))

    def predictor(self) -> Linear:
        part = self._feature_part()
        return replace(part, offsets=(*part.offsets, self.training.offset(self.weights()[1])))

    @cached_property
    def _patterns(self) -> Patterns:
        part, cohort = self._feature_part(), self.training.cohort
        return Patterns(cohort, self.target, part.weights, part.scores(cohort), self.selects)

    def biomarkers(self) -> pd.DataFrame:
        return self._patterns.table()

    def files(self) -> dict[str, Any]:
        return self._patterns.files()

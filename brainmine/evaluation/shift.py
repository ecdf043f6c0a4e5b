"""Whether a new cohort resembles the one that a model was trained on, and recalibration."""

from dataclasses import dataclass

import numpy as np

from brainmine.core.arrays import Array, members
from brainmine.core.cohort import Cohort
from brainmine.core.errors import InputError
from brainmine.core.stored import Stored
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.evaluation.metrics import Predictions
from brainmine.evaluation.summary import log_odds
from brainmine.numerics.calibration import calibrate
from brainmine.numerics.logistic import class_probabilities

# Shifts are in training standard deviations.
TOLERATED_SHIFT = 0.5
SUBGROUP_MARGIN = 1.25
STANDARD_ERRORS = 2.5
SAMPLED_FEATURES = 5000
LEAST_CALIBRATION = 10


def _mean(values: Array) -> Array:
    return np.ma.masked_invalid(values).mean(axis=0).filled(np.nan)


@dataclass(frozen=True, eq=False)
class FeatureReference(Stored, tag="feature-reference"):
    """Where a view's features lay in training, and how far its sites and classes strayed."""

    features: Array
    means: Array
    spreads: Array
    subgroup_shift: float
    person_shift: float

    @classmethod
    def of(cls, view: View, subgroups: list[Array]) -> "FeatureReference":
        features = np.unique(np.linspace(0, view.width - 1, SAMPLED_FEATURES).astype(int))
        values = view.matrix.array[np.ix_(view.rows, features)].astype(float)
        means = _mean(values)
        spreads = np.sqrt(_mean((values - means) ** 2))
        varies = spreads > 1e-6 * np.abs(means)
        scores = (values - means)[:, varies] / spreads[varies]
        squares = [_square(_mean(scores[rows])) - 1 / len(rows) for rows in subgroups]
        person = np.quantile([_square(row) for row in scores], 0.99)
        kept = features[varies], means[varies], spreads[varies]
        return cls(*kept, float(np.sqrt(max(0, *squares))), float(np.sqrt(person)))

    def check(self, view: View, people: int) -> dict[str, float]:
        """The root mean square shift of the feature means, and the most that chance allows."""
        values = view.matrix.array[np.ix_(view.rows, self.features)]
        shift = np.sqrt(_square((_mean(values) - self.means) / self.spreads))
        usual = max(TOLERATED_SHIFT, SUBGROUP_MARGIN * self.subgroup_shift)
        return {"shift": shift, "limit": np.sqrt(usual**2 + self.person_shift**2 / people)}


def _square(values: Array) -> float:
    known = values[np.isfinite(values)]
    return float(known @ known / max(len(known), 1))


def _linear(outputs: Array, target: Target) -> Array:
    """Outputs on the scale where a shift adds a constant, one column per response."""
    if target.kind == "multiclass":
        logs = np.log(outputs.clip(1e-12))
        return logs - logs.mean(axis=1, keepdims=True)
    return log_odds(outputs[:, -len(target.names) :]) if target.classes else outputs


@dataclass(frozen=True, eq=False)
class ScoreReference(Stored, tag="score-reference"):
    """Out-of-fold scores in training: the mean of each class or quartile, and their spread."""

    means: Array
    spreads: Array
    prior: Array

    @classmethod
    def of(cls, predictions: Predictions) -> "ScoreReference":
        target = predictions.target
        scores = _linear(predictions.outputs, target)
        means = np.array([scores[rows].mean(axis=0) for rows in members(target.strata())])
        return cls(means, np.maximum(scores.std(axis=0), 1e-12), _mean(target.outputs))

    def check(self, outputs: Array, target: Target, people: int) -> dict[str, float]:
        """How far the mean score lies beyond what any mix of the classes would give."""
        mean = _linear(outputs, target).mean(axis=0)
        beyond = np.maximum(mean - self.means.max(axis=0), self.means.min(axis=0) - mean)
        limit = TOLERATED_SHIFT + STANDARD_ERRORS / np.sqrt(people)
        return {"shift": max(0, (beyond / self.spreads).max()), "limit": limit}


def subgroups(cohort: Cohort, target: Target) -> list[Array]:
    return members(cohort.sites) + members(target.strata())


def recalibrate(outputs: Array, known: Target, rows: Array, reference: ScoreReference) -> Array:
    """Outputs adapted to a new cohort from its calibration `rows`, whose target is `known`.

    With every class among them, slope and intercept are fitted again. With one class, scores
    are moved so that its mean is what it was in training. Scores only lose their mean error.
    """
    if len(rows) < LEAST_CALIBRATION:
        raise InputError(
            f"{len(rows)} calibration samples have a value of {', '.join(known.names)}, and "
            f"recalibration needs {LEAST_CALIBRATION}. Label more of them."
        )
    if known.kind == "multilabel":
        raise InputError("a model of several labels cannot be recalibrated. Fit one per label.")
    scores = _linear(outputs, known)
    if not known.has_classes:
        return scores + np.nan_to_num(_mean(known.values - scores[rows]))
    present = np.unique(known.labels)
    if len(present) < len(known.classes):
        offset = (reference.means[known.labels] - scores[rows]).mean(axis=0)
        return class_probabilities(scores + offset)
    centred = scores - scores[rows].mean(axis=0)
    slope, weights = calibrate(centred[None, rows], np.ones((len(rows), 1)), known.responses[None])
    return class_probabilities(slope[0] * centred + weights[0])

"""Scores with their intervals, and the checks that stand beside them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import erfc
from typing import Any

import numpy as np

from brainmine.core.arrays import Array, members
from brainmine.core.cohort import Cohort
from brainmine.core.target import Target
from brainmine.evaluation.metrics import Predictions, primary_name, score
from brainmine.evaluation.resampling import bootstrap_weights
from brainmine.numerics import projection
from brainmine.numerics.logistic import FAINT_PENALTY, logistic_ridge

RESAMPLES = 1000
CALIBRATION_BINS = 10
# In cross-validation each person also trains the models that predict the others, so errors
# are correlated. That can double a score's variance, and does when there is no signal.
CROSS_VALIDATION_WIDENING = np.sqrt(2)
SHARES = ("auc", "accuracy", "sensitivity", "specificity", "f1")
RANGES = {"r2": (-np.inf, 1), "wr": (-1, 1), "r": (-1, 1)}


@dataclass(frozen=True)
class Estimates:
    """Scores averaged over repeats: row 0 is the cohort's own, the rest are resamples of it."""

    target: Target
    values: dict[str, Array]
    groups: int
    widening: float

    @classmethod
    def of(
        cls, repeats: Sequence[Predictions], cohort: Cohort, seed: int, cross_validated: bool = True
    ) -> "Estimates":
        weights = np.vstack(
            [np.ones(len(cohort)), bootstrap_weights(cohort.groups, RESAMPLES, seed)]
        )
        sites = cohort.sites if cohort.sites[0] else None
        each = [score(predictions, weights, sites) for predictions in repeats]
        values = {name: np.mean([scores[name] for scores in each], axis=0) for name in each[0]}
        widening = CROSS_VALIDATION_WIDENING if cross_validated else 1.0
        return cls(repeats[0].target, values, len(set(cohort.groups)), widening)

    def _spread(self, values: Array) -> Array:
        draws = values[1:][np.isfinite(values[1:])]
        if not len(draws):
            return np.full(2, np.nan)
        return values[0] + self.widening * (np.quantile(draws, [0.025, 0.975]) - values[0])

    def interval(self, name: str, values: Array) -> Array:
        """95%, within the score's possible range."""
        low, high = self._spread(values)
        kind = name.replace(".", "_").split("_")[-1]
        if kind not in SHARES:
            return np.clip([low, high], *RANGES.get(kind, (0, np.inf)))
        # No resample of a perfect record has an error, but the next person may be one.
        perfect = 0.025 ** (1 / self.groups)
        return np.clip([min(low, perfect), max(high, 1 - perfect)], 0, 1)

    def summary(self) -> dict[str, Any]:
        """Top-level numbers, their `intervals`, and the same for each of the `tasks`."""

        def describe(values: dict[str, Array]) -> dict[str, Any]:
            intervals = {name: self.interval(name, v) for name, v in values.items()}
            return {name: v[0] for name, v in values.items()} | {"intervals": intervals}

        summary = describe({n: v for n, v in self.values.items() if v.ndim == 1})
        by_task = {n.removeprefix("task."): v for n, v in self.values.items() if v.ndim == 2}
        if by_task:
            summary["tasks"] = {
                task: describe({name: values[:, index] for name, values in by_task.items()})
                for index, task in enumerate(self.target.response_names)
            }
        return summary

    def versus(self, other: "Estimates", task: int | None = None) -> dict[str, float]:
        """The paired difference in the primary score, overall or in one task."""
        name = primary_name(self.target)
        if task is None:
            gain = self.values[name] - other.values[name]
        else:
            gain = (self.values[f"task.{name}"] - other.values[f"task.{name}"])[:, task]
        low, high = self._spread(gain)
        error = (high - low) / (2 * 1.96)
        p = erfc(abs(gain[0]) / error / np.sqrt(2)) if error > 0 else float(gain[0] == 0)
        return {"difference": gain[0], "low": low, "high": high, "p": p}


def per_site(repeats: Sequence[Predictions], sites: Array) -> list[dict[str, Any]]:
    """Each site's own scores; those that need two classes are undefined where it has one."""
    table = []
    for rows in members(sites):
        each = [score(predictions[rows]) for predictions in repeats]
        names = [name for name, values in each[0].items() if values.ndim == 1]
        means = {name: np.mean([scores[name][0] for scores in each]) for name in names}
        table.append({"site": sites[rows[0]], "samples": len(rows)} | means)
    return table


def calibration(predictions: Predictions) -> dict[str, Any]:
    """Observed against predicted frequencies. A slope below 1 means overconfidence."""
    truth = predictions.target.responses
    known = ~np.isnan(truth)
    stated, truth = predictions.outputs[:, -truth.shape[1] :][known], truth[known]
    count = int(np.clip(len(truth) // 10, 1, CALIBRATION_BINS))
    bins = members(np.searchsorted(np.quantile(stated, np.arange(1, count) / count), stated))
    curve = [
        {"predicted": stated[rows].mean(), "observed": truth[rows].mean(), "samples": len(rows)}
        for rows in bins
    ]
    gap = sum(point["samples"] * abs(point["predicted"] - point["observed"]) for point in curve)
    odds = log_odds(stated)[:, None]
    slope, intercept = logistic_ridge(
        odds, np.ones_like(odds), truth[:, None], np.array([FAINT_PENALTY])
    )
    return {
        "slope": slope.item(),
        "intercept": intercept.item(),
        "error": gap / len(truth),
        "curve": curve,
    }


def log_odds(probabilities: Array) -> Array:
    probabilities = probabilities.clip(1e-12, 1 - 1e-12)
    return np.log(probabilities / (1 - probabilities))


def confound_correlations(
    predictions: Predictions, cohort: Cohort, variables: Sequence[str]
) -> dict[str, dict[str, float]]:
    """How far the score follows each variable, overall and among samples of equal target.

    Signed for a number; the multiple correlation for a category. With several responses,
    it is that of the one which follows the variable most.
    """
    target = predictions.target
    scores = predictions.scores[:, -target.responses.shape[1] :]
    truth = target.responses
    truth = np.where(np.isnan(truth), np.nanmean(truth, axis=0), truth)

    def strongest(design: Array, given: Array) -> float:
        left, right = (projection.residuals(given, values) for values in (scores, design))
        sizes = np.linalg.norm(left, axis=0)
        fits = np.linalg.norm(projection.basis(right).T @ left, axis=0)
        r = fits / np.where(sizes > 1e-9 * np.linalg.norm(scores, axis=0), sizes, np.inf)
        sign = np.sign(right[:, 0] @ left[:, r.argmax()]) if design.shape[1] == 1 else 1
        return float(sign * r.max())

    return {
        name: {
            "r": strongest(cohort.design([name]), truth[:, :0]),
            "r_given_target": strongest(cohort.design([name]), truth),
        }
        for name in variables
    }

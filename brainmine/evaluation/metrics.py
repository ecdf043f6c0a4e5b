"""Scores of predictions. Each takes resamples x samples weights, and gives one value a resample."""

from dataclasses import dataclass

import numpy as np

from brainmine.core.arrays import Array, members
from brainmine.core.target import Target


@dataclass(frozen=True)
class Predictions:
    """A model's outputs for a target, beside what it would have said knowing nothing."""

    target: Target
    outputs: Array
    prior: Array
    """For each sample, the mean outputs of its training set."""

    def __getitem__(self, rows: Array) -> "Predictions":
        return Predictions(self.target[rows], self.outputs[rows], self.prior[rows])

    @property
    def scores(self) -> Array:
        """For classes, the probabilities had all been equally common in training.

        Testing a patient leaves fewer patients to train on. Pooled over folds, plain
        probabilities would therefore rank patients below controls without any signal.
        """
        if not self.target.classes:
            return self.outputs
        evidence = _ratio(self.outputs, self.prior, 0)
        if self.target.has_classes:
            total = evidence.sum(axis=1, keepdims=True)
        else:
            total = evidence + _ratio(1 - self.outputs, 1 - self.prior, 0)
        return _ratio(evidence, total, 0.5).round(12)

    @property
    def calls(self) -> Array:
        """The most probable class, or else each task's value, shaped like the target's values."""
        if self.target.has_classes:
            return self.outputs.argmax(axis=1)[:, None]
        return (self.outputs > 0.5).astype(int) if self.target.classes else self.outputs


def primary_name(target: Target) -> str:
    """The score that models are compared and tested on; higher is better."""
    return "auc" if target.classes else "r2"


def _ratio(top: Array, bottom: Array, otherwise: float = np.nan) -> Array:
    shape = np.broadcast_shapes(np.shape(top), np.shape(bottom))
    return np.divide(top, bottom, out=np.full(shape, otherwise, dtype=float), where=bottom > 0)


def _mean(values: Array, weights: Array | None = None) -> Array:
    """Over the last axis, skipping what is undefined."""
    weights = np.isfinite(values) * (1 if weights is None else weights)
    return _ratio((np.nan_to_num(values) * weights).sum(axis=-1), weights.sum(axis=-1))


def _pairs(truth: Array, scores: Array, weights: Array) -> Array:
    """Correctly ordered (ties count half) and all pairs of a positive and a negative sample."""
    order = np.argsort(scores)
    starts = np.unique(scores[order], return_index=True)[1]
    positive, negative = (
        np.add.reduceat(weights[:, order] * (truth[order] == side), starts, axis=1)
        for side in (1, 0)
    )
    ordered = (positive * (negative.cumsum(axis=1) - negative / 2)).sum(axis=1)
    return np.stack([ordered, positive.sum(axis=1) * negative.sum(axis=1)])


def _auc(predictions: Predictions, weights: Array, strata: Array | None = None) -> Array:
    """Resamples x responses, from pairs within a stratum; each class against the rest."""
    truth = predictions.target.responses
    scores = predictions.scores[:, -truth.shape[1] :]
    blocks = [slice(None)] if strata is None else members(strata)
    counts = [
        np.sum([_pairs(t[rows], s[rows], weights[:, rows]) for rows in blocks], axis=0)
        for t, s in zip(truth.T, scores.T, strict=True)
    ]
    return np.column_stack([_ratio(ordered, pairs) for ordered, pairs in counts])


def _moments(observed: Array, predicted: Array, weights: Array) -> Array:
    """Per task: the count, and centred sums of squares and products."""
    known = ~np.isnan(observed)
    origin = known.argmax(axis=0), np.arange(known.shape[1])  # makes a constant exactly zero
    y, f = (np.where(known, values - values[origin], 0) for values in (observed, predicted))
    count = weights @ known
    mean_y, mean_f = (_ratio(weights @ v, count, 0) for v in (y, f))
    pairs = ((y, y, mean_y**2), (f, f, mean_f**2), (y, f, mean_y * mean_f))
    return np.stack([count, *(weights @ (a * b) - count * means for a, b, means in pairs)])


def _correlation(moments: Array) -> Array:
    """Constant predictions score 0; a constant target scores nothing."""
    _, yy, ff, yf = moments
    return np.where(yy > 0, _ratio(yf, np.sqrt(np.maximum(yy * ff, 0)), 0), np.nan)


def _regression(predictions: Predictions, weights: Array, sites: Array | None) -> dict[str, Array]:
    observed, predicted = predictions.target.values, predictions.outputs
    moments = _moments(observed, predicted, weights)
    count, errors = moments[0], np.nan_to_num(observed - predicted)
    nmse, r = _ratio(weights @ errors**2, moments[1]), _correlation(moments)
    mae, rmse = _ratio(weights @ np.abs(errors), count), np.sqrt(_ratio(weights @ errors**2, count))
    scores = {"r2": 1 - _mean(nmse, count), "nmse": _mean(nmse, count), "wr": _mean(r, count)}
    if sites is not None:
        parts = [_moments(observed[s], predicted[s], weights[:, s]) for s in members(sites)]
        scores["within_site_wr"] = _mean(_correlation(np.sum(parts, axis=0)), count)
    if observed.shape[1] == 1:
        return scores | {"mae": mae[:, 0], "rmse": rmse[:, 0]}
    return scores | {"task.r2": 1 - nmse, "task.r": r, "task.mae": mae, "task.rmse": rmse}


def _classification(
    predictions: Predictions, weights: Array, sites: Array | None
) -> dict[str, Array]:
    target, auc = predictions.target, _auc(predictions, weights)
    truth, known = np.nan_to_num(target.outputs), ~np.isnan(target.outputs)
    called = (
        np.eye(truth.shape[1])[predictions.calls[:, 0]] if target.has_classes else predictions.calls
    )
    hits, actual, claimed = (weights @ v for v in (truth * called, truth, called * known))
    recall, total = _ratio(hits, actual), (weights @ known).sum(axis=1)
    scores = {"auc": _mean(auc)}
    if target.has_classes:
        scores["accuracy"] = _ratio(hits.sum(axis=1), actual.sum(axis=1))
        scores["balanced_accuracy"] = _mean(recall)
    else:
        scores["hamming_loss"] = _ratio((actual + claimed - 2 * hits).sum(axis=1), total)
        scores["micro_f1"] = _ratio(2 * hits.sum(axis=1), (actual + claimed).sum(axis=1))
        scores["macro_f1"] = _mean(_ratio(2 * hits, actual + claimed))
    if sites is not None:
        scores["within_site_auc"] = _mean(_auc(predictions, weights, sites))
    scores["brier"] = _ratio((weights @ (known * (truth - predictions.outputs) ** 2)).sum(1), total)
    if target.kind == "binary":
        return scores | {"sensitivity": recall[:, 1], "specificity": recall[:, 0]}
    return scores | {"task.auc": auc, "task.sensitivity": recall}


def score(
    predictions: Predictions, weights: Array | None = None, sites: Array | None = None
) -> dict[str, Array]:
    """Every score by name. Those named `task.*` have a column per task or class."""
    weights = np.ones((1, len(predictions.target))) if weights is None else weights
    family = _classification if predictions.target.classes else _regression
    return family(predictions, weights, sites)


def primary(predictions: Predictions) -> float:
    weights = np.ones((1, len(predictions.target)))
    if predictions.target.classes:
        return float(_mean(_auc(predictions, weights))[0])
    return float(_regression(predictions, weights, None)["r2"][0])


def loss(target: Target, outputs: Array) -> float:
    """A proper score for choosing between models: log loss, or error over variance."""
    truth = np.ma.masked_invalid(target.outputs)
    if not target.classes:
        return float((((truth - outputs) ** 2) / truth.var(axis=0)).mean())
    likely = np.ma.where(truth == 1, outputs, 1 if target.has_classes else 1 - outputs)
    return float(-np.ma.log(np.ma.maximum(likely, 1e-12)).mean())

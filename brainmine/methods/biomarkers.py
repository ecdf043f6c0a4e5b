"""Ranked tables of the features that a model leans on."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from brainmine.core.arrays import Array
from brainmine.core.cohort import Cohort
from brainmine.core.target import Target

NO_BIOMARKERS = pd.DataFrame({"kind": [], "name": [], "effect": [], "view": []})


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    """Largest absolute effect first."""
    order = np.argsort(-table["effect"].abs().to_numpy(dtype=float), kind="stable")
    return table.iloc[order].reset_index(drop=True)


def correlations(values: Array, responses: Array) -> Array:
    """Features x responses, over each response's observed rows; 0 where either is constant."""
    known = ~np.isnan(responses)
    counts = np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, responses - np.nansum(responses, axis=0) / counts, 0)
    shares = known / counts
    sums = np.zeros((3, values.shape[1], responses.shape[1]))
    for start in range(0, len(values), 64):
        rows = slice(start, start + 64)
        shifted = values[rows] - values[0].astype(float)
        sums[0] += shifted.T @ shares[rows]
        sums[2] += shifted.T @ (centred[rows] / counts)
        sums[1] += np.square(shifted, out=shifted).T @ shares[rows]
    mean, square, covariance = sums
    scale = np.sqrt(np.maximum(square - mean**2, 0) * (centred**2).sum(axis=0) / counts)
    return np.divide(covariance, scale, out=np.zeros_like(scale), where=scale > 0).clip(-1, 1)


def contrast(association: Array, task: Array, target: Target) -> dict[str, Array]:
    """Direction and effect size of features, from their correlation with a response each.

    The size is Cohen's d for a class against the rest, and the correlation for a score.
    """
    size, wording = association, "{} with {}"
    if target.classes:
        share = np.nanmean(target.responses, axis=0)[task]
        unexplained = share * (1 - share) * (1 - association**2)
        size = association * np.sqrt((1 - 2 / len(target)) / np.maximum(unexplained, 1e-12))
        wording = "{} in {}"
    names = target.response_names
    if target.has_classes:
        names = tuple(f"{target.names[0]} = {name}" for name in names)
    phrases = np.array([[wording.format(w, name) for w in ("lower", "higher")] for name in names])
    return {"direction": phrases[task, (association > 0).astype(int)], "effect_size": size}


def feature_table(
    cohort: Cohort,
    target: Target,
    weights: Mapping[str, Array],
    scores: Array,
    selected_only: bool = False,
    further: Mapping[str, Array] | None = None,
) -> pd.DataFrame:
    """Features ranked by Haufe pattern: their correlation with the model's own scores.

    Weights alone mislead, since a feature may get one for cancelling noise in others
    (Haufe et al. 2014). With several responses, a feature is ranked by its strongest.
    `further` columns have a value for every feature of the views in turn.
    """
    tables, start = [], 0
    for name, weight in weights.items():
        view = cohort.views[name]
        kept = np.flatnonzero(weight.any(axis=1)) if selected_only else slice(None)
        both = correlations(view.values[:, kept], np.hstack([scores, target.responses]))
        (pattern, association), weight = np.split(both, 2, axis=1), weight[kept]
        task = np.abs(pattern).argmax(axis=1)
        strongest = np.arange(len(task)), task
        columns = {"effect": pattern[strongest], "view": name, "weight": weight[strongest]}
        columns |= contrast(association[strongest], task, target)
        if len(target.response_names) > 1:
            columns["task"] = np.array(target.response_names)[task]
            for index, response in enumerate(target.response_names):
                columns[f"effect_{response}"] = pattern[:, index]
                columns[f"weight_{response}"] = weight[:, index]
        for column, values in (further or {}).items():
            columns[column] = values[start : start + view.width][kept]
        start += view.width
        tables.append(view.layout.features.iloc[kept].assign(**columns))
    return ranked(pd.concat(tables))

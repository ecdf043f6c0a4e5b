"""Finding one scan that was filed under two IDs."""

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.view import View

SAMPLED_FEATURES = 64
LEAST_FEATURES = 10
# In standard deviations: a scan that was saved again with fewer digits still matches.
TOLERANCE = 5e-3


def twins(view: View, people: Array) -> list[tuple[int, int]]:
    """Pairs of rows, of different people, that agree on many continuous features."""
    if view.matrix.array.dtype.kind != "f":
        return []
    sampled = np.unique(np.linspace(0, view.width - 1, SAMPLED_FEATURES).astype(int))
    values = view.matrix.array[np.ix_(view.rows, sampled)].astype(float)
    levels = np.array([len(np.unique(column[~np.isnan(column)])) for column in values.T])
    values = values[:, levels > max(2, min(len(values) / 4, 20))]
    # Rows of one repeated value, such as empty graphs, are alike without being copies.
    distinct = (np.diff(np.sort(values, axis=1), axis=1) > 0).sum(axis=1) + 1
    rows = np.flatnonzero(distinct >= LEAST_FEATURES)
    if len(rows) < 2:
        return []
    values = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
    rows = rows[np.argsort(values[rows].mean(axis=1), kind="stable")]
    means = values[rows].mean(axis=1)
    pairs = []
    for at, end in enumerate(np.searchsorted(means, means + TOLERANCE)):
        near = rows[at + 1 : end]
        same = (np.abs(values[near] - values[rows[at]]) < TOLERANCE).all(axis=1)
        pairs += [
            (rows[at], other) for other in near[same & (people[near] != people[rows[at]])][:1]
        ]
    return sorted((int(min(pair)), int(max(pair))) for pair in pairs)

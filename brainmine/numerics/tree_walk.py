"""Sending rows down decision trees."""

import numpy as np
from numba import njit

from brainmine.core.arrays import Array


@njit(cache=True, nogil=True)
def leaves(
    roots: Array,
    features: Array,
    thresholds: Array,
    children: Array,
    values: Array,
    swapped: Array,
    donors: Array,
) -> Array:
    """Rows x trees: where each row ends, taking its `swapped` features from its donor row."""
    reached = np.empty((len(values), len(roots)), dtype=np.int64)
    for tree in range(len(roots)):
        for row in range(len(values)):
            node = roots[tree]
            while features[node] >= 0:
                feature = features[node]
                value = values[donors[row] if swapped[feature] else row, feature]
                node = children[node, 0 if value <= thresholds[node] else 1]
            reached[row, tree] = node
    return reached

"""Sending rows down decision trees. `nodes` are their features, thresholds and children."""

import numpy as np
from numba import njit

from brainmine.core.arrays import Array

Nodes = tuple[Array, Array, Array]


@njit(cache=True, nogil=True)
def leaves(roots: Array, nodes: Nodes, values: Array) -> Array:
    """Rows x trees: where each row ends."""
    features, thresholds, children = nodes
    reached = np.empty((len(values), len(roots)), dtype=np.int64)
    for row in range(len(values)):
        for tree in range(len(roots)):
            node = roots[tree]
            while features[node] >= 0:
                node = children[node, int(values[row, features[node]] > thresholds[node])]
            reached[row, tree] = node
    return reached


@njit(cache=True, nogil=True)
def detours(
    roots: Array, nodes: Nodes, values: Array, donors: Array, sets: Array, journeys: Array
) -> Array:
    """Where rows end if they take one set of columns from `donors`, if that is another leaf.

    `sets` numbers each column's set, and `journeys` are pairs of a tree and a row. Only the sets
    on a row's own path can divert it. Returns the trees, rows, sets and leaves, as four arrays.
    """
    features, thresholds, children = nodes
    found, count = np.empty((len(journeys), 4), dtype=np.int64), 0
    diverted = np.full(sets.max() + 1, -1)
    for journey in range(len(journeys)):
        tree, row = journeys[journey, 0], journeys[journey, 1]
        if count + len(diverted) > len(found):
            found = np.concatenate((found, np.empty((len(found) + len(diverted), 4), np.int64)))
        node = roots[tree]
        while features[node] >= 0:
            column = features[node]
            side, swapped = int(values[row, column] > thresholds[node]), sets[column]
            if diverted[swapped] != journey and side != (donors[row, column] > thresholds[node]):
                diverted[swapped], leaf = journey, children[node, 1 - side]
                while features[leaf] >= 0:
                    other = features[leaf]
                    value = donors[row, other] if sets[other] == swapped else values[row, other]
                    leaf = children[leaf, int(value > thresholds[leaf])]
                found[count, 0], found[count, 1] = tree, row
                found[count, 2], found[count, 3] = swapped, leaf
                count += 1
            node = children[node, side]
    return found[:count].T

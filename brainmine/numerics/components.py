"""Sets of nodes in a weighted graph: connected components, and dense contrasts."""

import numpy as np
from numba import njit

from brainmine.core.arrays import Array


@njit(cache=True, nogil=True, inline="always")
def _root(above: Array, node: int) -> int:
    while above[node] != node:
        above[node] = above[above[node]]
        node = above[node]
    return node


@njit(cache=True, nogil=True)
def largest_components(statistics: Array, threshold: float, ends: Array, nodes: int) -> Array:
    """For each row, the most edges in one component of those past the threshold, in either sign."""
    largest = np.zeros(len(statistics), np.int64)
    for row in range(len(statistics)):
        above, edges = np.arange(2 * nodes), np.zeros(2 * nodes, np.int64)
        for edge in range(len(ends)):
            if abs(statistics[row, edge]) > threshold:
                side = nodes if statistics[row, edge] < 0 else 0
                first, second = (
                    _root(above, ends[edge, 0] + side),
                    _root(above, ends[edge, 1] + side),
                )
                if first != second:
                    above[second] = first
                    edges[first] += edges[second]
                edges[first] += 1
                largest[row] = max(largest[row], edges[first])
    return largest


@njit(cache=True, nogil=True)
def densest(weights: Array, starts: Array) -> tuple[float, Array]:
    """The set of nodes with the most weight among its pairs, by flips from each start edge."""
    best, chosen = 0.0, np.zeros(len(weights), np.bool_)
    for start in range(len(starts)):
        inside, pull, total = np.zeros(len(weights), np.bool_), np.zeros(len(weights)), 0.0
        for step in range(len(weights) ** 2 + 2):
            node, gain = -1, 1e-12
            for other in range(len(weights)):
                if (change := -pull[other] if inside[other] else pull[other]) > gain:
                    node, gain = other, change
            if step < 2:
                node = starts[start, step]
            if node < 0:
                break
            sign, inside[node] = -1.0 if inside[node] else 1.0, not inside[node]
            total += sign * pull[node]
            for other in range(len(weights)):
                pull[other] += sign * weights[node, other]
        if total > best + 1e-12:
            best, chosen = total, inside
    return best, chosen

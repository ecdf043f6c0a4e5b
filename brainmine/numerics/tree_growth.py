"""Growing many least-squares trees on one matrix, whose columns are sorted once for them all.

A node puts its rows in order by marking their ranks in a bitset, and reading the marks back.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.stats import rankdata

from brainmine.core.arrays import Array
from brainmine.numerics.subgraphs.bitsets import popcount

RANKED_AT_ONCE = 1 << 20


class Grown(NamedTuple):
    """One tree's nodes, named as in scikit-learn. A leaf's feature and children are -1."""

    feature: Array
    threshold: Array
    children_left: Array
    children_right: Array
    means: Array
    falls: Array
    """In the weighted mean squared error of all rows, by each node's split."""


@njit(cache=True, nogil=True)
def _best_cut(
    ranks: Array, rows: Array, weights: Array, pulls: Array, leaf: int, scratch: tuple
) -> tuple[float, int, int]:
    """One column's largest fall in squared error, and the rows on either side of that cut.

    `pulls` are the weighted outputs, centred on `rows`. The fall is -1 if no cut is allowed.
    """
    marks, last, earlier, sums, total = scratch
    for row in rows:  # rows of equal rank form a chain
        rank = ranks[row]
        marks[rank >> 6] |= 1 << (rank & 63)
        earlier[row], last[rank] = last[rank], row
    sums[:] = 0
    best, below, above, count, weight, squares, previous = -1.0, 0, 0, 0, 0.0, 0.0, 0
    for word in range(len(marks)):
        bits, marks[word] = marks[word], 0
        while bits:
            rank = 64 * word + popcount(np.uint64(~bits & (bits - 1)))  # of the lowest mark
            bits &= bits - 1
            row, last[rank] = last[rank], -1
            balance = weight * (total - weight)
            if squares > best * balance and leaf <= count <= len(rows) - leaf:
                best, below, above = squares / balance, previous, row
            while row >= 0:
                count, weight, squares = count + 1, weight + weights[row], 0.0
                for output in range(len(sums)):
                    sums[output] += pulls[row, output]
                    squares += sums[output] ** 2
                previous, row = row, earlier[row]
    return (best * total if best >= 0 else -1.0), below, above


@njit(cache=True, nogil=True)
def _centre(rows: Array, weights: Array, truth: Array, pulls: Array, means: Array) -> float:
    """Fill in a node's `means` and `pulls`, and return its weight, or 0 if it is pure."""
    total, varies = 0.0, False
    for row in rows:
        total += weights[row]
    for output in range(len(means)):
        for row in rows:
            means[output] += weights[row] * truth[row, output]
            varies |= truth[row, output] != truth[rows[0], output]
        means[output] /= total
        for row in rows:
            pulls[row, output] = weights[row] * (truth[row, output] - means[output])
    return total * varies


@njit(cache=True, nogil=True)
def _grow(
    ranks: Array, truth: Array, weights: Array, tried: int, leaf: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Each node's column, first child and the rows beside its cut; its means; and its fall."""
    (width, count), rows = ranks.shape, np.flatnonzero(weights)
    most, columns, pulls = 2 * len(rows), np.arange(width), np.zeros(truth.shape)
    splits, spans = np.full((most, 4), -1), np.full((most, 2), 0)
    means, falls = np.zeros((most, truth.shape[1])), np.zeros(most)
    marks, last, earlier = np.full(count // 64 + 1, 0), np.full(count + 1, -1), np.full(count, -1)
    sums, node, nodes, spans[0, 1] = np.zeros(truth.shape[1]), -1, 1, len(rows)
    while (node := node + 1) < nodes:
        start, end = spans[node, 0], spans[node, 1]
        own = rows[start:end]
        total = _centre(own, weights, truth, pulls, means[node])
        if not total or len(own) < 2 * leaf:
            continue
        scratch = marks, last, earlier, sums, total
        best, column, below, above = -1.0, -1, 0, 0
        for turn in range(width):
            if turn >= tried and column >= 0:
                break
            drawn = turn + int(rng.random() * (width - turn))
            columns[turn], columns[drawn] = columns[drawn], columns[turn]
            fall, low, high = _best_cut(ranks[columns[turn]], own, weights, pulls, leaf, scratch)
            if fall > best:
                best, column, below, above = fall, columns[turn], low, high
        if column < 0:
            continue
        middle = start
        for at in range(start, end):
            if ranks[column, rows[at]] <= ranks[column, below]:
                rows[at], rows[middle] = rows[middle], rows[at]
                middle += 1
        for place, value in enumerate((column, nodes, below, above)):
            splits[node, place] = value
        spans[nodes, 0], spans[nodes, 1] = start, middle
        spans[nodes + 1, 0], spans[nodes + 1, 1] = middle, end
        falls[node], nodes = best, nodes + 2
    return splits[:nodes], means[:nodes], falls[:nodes]


def grow_trees(
    values: Array, truth: Array, bags: Array, tried: int, leaf: int, rng: np.random.Generator
) -> Iterator[Grown]:
    """A full tree for each row of weights in `bags`, with at least `leaf` rows in each leaf.

    Each split is the best in `tried` random columns, or else in the first more that allows one.
    """
    ranks, run = np.empty(values.shape[::-1], np.int32), max(1, RANKED_AT_ONCE // len(values))
    for at in range(0, len(ranks), run):
        ranks[at : at + run] = rankdata(values.T[at : at + run].copy(), "min", axis=1)
    truth = np.array(truth, float, order="C")
    for bag in np.ascontiguousarray(bags, float):
        splits, means, falls = _grow(ranks, truth, bag, tried, leaf, rng)
        columns, first, below, above = splits.T.copy()
        cuts = np.mean([values[below, columns], values[above, columns]], axis=0, dtype=float)
        second, cuts = np.where(first < 0, -1, first + 1), np.where(first < 0, 0, cuts)
        yield Grown(columns, cuts, first, second, means.copy(), falls / bag.sum())

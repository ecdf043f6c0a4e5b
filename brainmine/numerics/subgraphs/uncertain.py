"""Scores of patterns in graphs whose edges exist independently, each with a probability."""

from functools import cached_property
from typing import Literal, get_args

import numpy as np
from numba import njit

from brainmine.core.arrays import Array
from brainmine.numerics.subgraphs.scores import Name, Score, ceiling, table_of
from brainmine.numerics.subgraphs.space import Batch

Measure = Literal["expectation", "median", "mode", "phi-probability"]
EXPECTATION, MEDIAN, MODE, EXCEEDANCE = range(4)
NEGLIGIBLE = 1e-16
ROUNDING = 1e-12


@njit(cache=True, nogil=True, fastmath=True)
def _multiply(parts: Array, row: int, edges: Array, into: Array) -> None:
    into[:] = 1
    for at in range(parts.shape[1]):
        edge = parts[row, at]
        if edge >= 0:
            for subject in range(len(into)):
                into[subject] *= edges[edge, subject]


@njit(cache=True, nogil=True, fastmath=True)
def containment(parts: Array, edges: Array) -> Array:
    """Patterns x subjects: the product of the edges' probabilities (edges x subjects)."""
    chances = np.empty((len(parts), edges.shape[1]), edges.dtype)
    for row in range(len(parts)):
        _multiply(parts, row, edges, chances[row])
    return chances


@njit(cache=True, nogil=True, fastmath=True)
def _expected_supports(parts: Array, edges: Array) -> Array:
    totals, chances = np.empty(len(parts)), np.empty(edges.shape[1], edges.dtype)
    for row in range(len(parts)):
        _multiply(parts, row, edges, chances)
        total = 0.0
        for subject in range(len(chances)):
            total += chances[subject]
        totals[row] = total
    return totals


@njit(cache=True, nogil=True)
def _count_distribution(chances: Array, mass: Array) -> tuple[int, int]:
    """Fill `mass` with the distribution of the number of successes; returns where it matters."""
    mass[0], low, high = 1.0, 0, 1
    for chance in chances:
        mass[high] = 0.0
        for count in range(high, low, -1):
            mass[count] = (1 - chance) * mass[count] + chance * mass[count - 1]
        mass[low] *= 1 - chance
        high += mass[high] > NEGLIGIBLE
        low += mass[low] <= NEGLIGIBLE
    return low, high


@njit(cache=True, nogil=True)
def _summarise(
    first: Array, second: Array, levels: Array, ranks: Array, measure: int, phi: float
) -> Array:
    """A summary of each pattern's distribution of scores, which are `levels[ranks[a, b]]`."""
    summaries, mass = np.zeros(len(first)), np.zeros(len(levels))
    left, right = np.empty(first.shape[1] + 2), np.empty(second.shape[1] + 2)
    for row in range(len(first)):
        (a0, a1), (b0, b1) = (
            _count_distribution(first[row], left),
            _count_distribution(second[row], right),
        )
        low, high, total = len(levels), 0, 0.0
        for a in range(a0, a1):
            for b in range(b0, b1):
                rank, chance = ranks[a, b], left[a] * right[b]
                if measure == EXPECTATION:
                    total += chance * levels[rank]
                elif measure == EXCEEDANCE:
                    total += chance * (levels[rank] >= phi)
                else:
                    mass[rank] += chance
                    low, high = min(low, rank), max(high, rank + 1)
        seen = 0.0
        for rank in range(low, high):
            if measure == MEDIAN:
                if seen < 0.5 - ROUNDING:
                    total, seen = levels[rank], seen + mass[rank]
            elif mass[rank] > seen + ROUNDING:
                total, seen = levels[rank], mass[rank]
            mass[rank] = 0.0
        summaries[row] = total
    return summaries


def _levels(table: Array) -> tuple[Array, Array]:
    """The distinct scores, of which those that differ by rounding are one, and each cell's."""
    values, places = np.unique(table, return_inverse=True)
    new = np.r_[True, np.diff(values) > ROUNDING * values[-1]]
    return values[new], (np.cumsum(new) - 1)[places].reshape(table.shape)


class Uncertain(Score):
    """DUG: a summary of a score's distribution over all the graphs that could be."""

    reads_bits = False

    def __init__(
        self,
        edges: Array,
        positive: Array,
        least: float,
        name: Name,
        measure: Measure,
        phi: float = 0.0,
    ) -> None:
        """`edges` is edges x subjects, and `least` is the lowest expected support."""
        self.edges, self.positive, self.least, self.phi = edges, positive, least, phi
        self.table = table_of(name, int(positive.sum()), int((~positive).sum()))
        self.measure = get_args(Measure).index(measure)
        self.is_closed_form = (name, measure) == ("hsic", "expectation")

    def viable(self, batch: Batch) -> Batch:
        return batch[_expected_supports(batch.parts, self.edges) >= self.least - 1e-9]

    def _summaries(self, batch: Batch, scale: tuple[Array, Array], measure: int) -> Array:
        chances = containment(batch.parts, self.edges).astype(float)
        first, second = (chances.compress(side, axis=1) for side in (self.positive, ~self.positive))
        return _summarise(first, second, *scale, measure, self.phi)

    def _expected_hsic(self, batch: Batch, labellings: Array) -> Array:
        """Patterns x labellings, from the mean and variance of `N a - P b`."""
        total, chances = len(self.positive), containment(batch.parts, self.edges).astype(float)
        weights = (np.where(labellings, total, 0) - labellings.sum(axis=1, keepdims=True)).T
        weights = weights / (total * (total - 1))
        return (chances @ weights) ** 2 + (chances * (1 - chances)) @ weights**2

    @cached_property
    def _scale(self) -> tuple[Array, Array]:
        return _levels(self.table)

    @cached_property
    def _ceiling(self) -> tuple[Array, Array]:
        return _levels(ceiling(self.table))

    def values(self, batch: Batch) -> Array:
        if self.is_closed_form:
            return self._expected_hsic(batch, self.positive[None])[:, 0]
        return self._summaries(batch, self._scale, self.measure)

    def bounds(self, batch: Batch) -> Array:
        if self.measure == MODE:  # the mode of a larger pattern can be any score
            return np.full(len(batch), np.inf)
        if self.is_closed_form:
            # The ceiling is max((N a)^2, (P b)^2), and so at most their sum.
            chances = containment(batch.parts, self.edges).astype(float)
            sides, total = np.column_stack([self.positive, ~self.positive]), len(self.positive)
            squares = (chances @ sides) ** 2 + (chances * (1 - chances)) @ sides
            return squares @ (sides.sum(axis=0)[::-1] / (total * (total - 1))) ** 2
        return self._summaries(batch, self._ceiling, self.measure)

    def maxima(self, batch: Batch, labellings: Array) -> Array:
        assert self.is_closed_form
        return self._expected_hsic(batch, labellings).max(axis=0)

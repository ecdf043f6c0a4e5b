"""Recursive elimination of features: within one matrix, or within the views of a product."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest

import numpy as np
from scipy.linalg.blas import dgemm

from brainmine.core.arrays import Array
from brainmine.numerics.grams import Gram, Kind
from brainmine.numerics.kernel_svm import Machines
from brainmine.numerics.multiview.products import RankOne
from brainmine.numerics.relevance import best

SINGLY_BELOW = 100
FIRST_SWEEPS = 50
ALTERNATIONS = 3
# Among many features of noise, each round magnifies the last one's error.
TOLERANCE = 1e-9


def schedule(width: int, keep: int, step: float) -> Iterator[int]:
    """How many features remain after each round: a share goes, and then one at a time."""
    while width > keep:
        width = max(min(width - 1, max(int(width * (1 - step)), SINGLY_BELOW)), keep)
        yield width


class Survivors:
    """The columns that remain of a matrix, and their Gram matrix, which is only ever downdated."""

    def __init__(self, values: Array) -> None:
        self._columns = np.array(values.T, float, order="C")
        self.products = self._columns.T @ self._columns
        self.kept, self._places = np.arange(values.shape[1]), np.arange(values.shape[1])
        self._dropped = np.zeros(0, int)

    @property
    def values(self) -> Array:
        return self._columns[self._places].T

    @property
    def order(self) -> Array:
        """All columns: the survivors, best first, and then the last to go."""
        return np.concatenate([self.kept, self._dropped])

    def squared_weights(self, duals: Array) -> Array:
        return np.square(self._columns @ duals).sum(axis=1)[self._places]

    def shrink(self, scores: Array, size: int) -> None:
        staying, leaving = np.split(best(scores, None), [size])
        if len(leaving):
            gone = self._columns[self._places[leaving]].T
            self.products = dgemm(-1, gone, gone, 1, self.products.T, 0, 1, overwrite_c=1).T
        self._dropped = np.concatenate([self.kept[leaving], self._dropped])
        self.kept, self._places = self.kept[staying], self._places[staying]
        if 2 * size < len(self._columns):
            self._columns, self._places = self._columns[self._places], np.arange(size)


def svm_rfe(values: Array, responses: Array, cost: float, sizes: Iterable[int]) -> Array:
    """Centred columns from the best to the worst, by dropping the least squared weights.

    `cost` is for a total variance of 1, so that it means the same in every round.
    """
    survivors, machines = Survivors(values), Machines(responses, TOLERANCE)
    for size in sizes:
        variance = np.trace(survivors.products) / len(values)
        duals = machines.solve(survivors.products, cost / (variance if variance > 0 else 1))
        survivors.shrink(survivors.squared_weights(duals), size)
    return survivors.order


def _rounds(views: Sequence[Array], keep: Sequence[int], step: float) -> Iterator[list[int]]:
    """Every view's size after each round."""
    plans = (schedule(view.shape[1], size, step) for view, size in zip(views, keep, strict=True))
    for sizes in zip_longest(*plans):
        yield [size or least for size, least in zip(sizes, keep, strict=True)]


def tmvfs(
    views: Sequence[Array],
    responses: Array,
    cost: float,
    keep: Sequence[int],
    step: float,
    kind: Kind = "linear",
    constant: bool = True,
) -> list[Array]:
    """Each view's columns from the best to the worst, by their part in rank-one machines."""
    remaining = [Survivors(view) for view in views]
    grams = [Gram(survivors.products, kind) for survivors in remaining]
    machines = [RankOne([g.matrix for g in grams], marks, cost, constant) for marks in responses.T]
    for machine in machines:
        machine.solve(FIRST_SWEEPS)

    def scores(view: int) -> Array:
        duals = np.column_stack([machine.duals[view] for machine in machines])
        if kind == "linear":
            return remaining[view].squared_weights(duals - duals.mean(axis=0))
        return grams[view].removal(remaining[view].values, duals @ duals.T)

    for sizes in _rounds(views, keep, step):
        for view, (survivors, size) in enumerate(zip(remaining, sizes, strict=True)):
            if size < len(survivors.kept):
                survivors.shrink(scores(view), size)
                grams[view] = Gram(survivors.products, kind)
                for machine in machines:
                    machine.refit(view, grams[view].matrix)
    for view, survivors in enumerate(remaining):
        survivors.shrink(scores(view), keep[view])
    return [survivors.order for survivors in remaining]


def _block_sums(
    views: Sequence[Array], products: Sequence[Array], duals: Array, constant: bool
) -> Callable[[int, Array], Array]:
    """For a view and some of the other's columns, each of its own columns' sum of squares in W."""
    support = duals.any(axis=1)
    views, duals = [view[support] for view in views], duals[support]
    if duals.shape[1] * min(view.shape[1] for view in views) < len(duals):
        # Beside a narrow view, W is smaller than the wide one.
        first, second = (np.pad(v, ((0, 0), (0, 1)), constant_values=constant) for v in views)
        tasks = duals.T.astype(second.dtype)
        squares = np.sum([np.square(first.T @ (a[:, None] * second)) for a in tasks], axis=0)
        sides = squares.T.copy(), squares
        return lambda view, chosen: sides[view][np.append(chosen, -1), :-1].sum(axis=0, dtype=float)

    def by_kernel(view: int, chosen: Array) -> Array:
        gone = np.delete(views[1 - view], chosen, axis=1)
        kernel = products[1 - view][np.ix_(support, support)] - gone @ gone.T
        weighted = (duals @ duals.T * (kernel + constant)).astype(gone.dtype)
        return np.einsum("ij,ij->j", views[view], weighted @ views[view])

    return by_kernel


def retained(
    views: Sequence[Array],
    products: Sequence[Array],
    duals: Array,
    sizes: Sequence[int],
    constant: bool,
) -> list[Array]:
    """Scores whose best rows and columns of `W = X1' diag(a) X2` keep most of its squares.

    The two choices alternate, and each view's `constant` column stays. `products` are the views'
    Gram matrices.
    """
    sums = _block_sums(views, products, duals, constant)
    chosen, scores = [np.arange(view.shape[1]) for view in views], [np.zeros(0), np.zeros(0)]
    for turn in range(2 * ALTERNATIONS):
        view = turn % 2
        scores[view] = sums(view, chosen[1 - view])
        before, chosen[view] = chosen[view], np.sort(best(scores[view], sizes[view]))
        if turn and np.array_equal(before, chosen[view]):
            break
    return scores


def tpfs(
    views: Sequence[Array],
    responses: Array,
    cost: float,
    keep: Sequence[int],
    step: float,
    constant: bool = True,
) -> list[Array]:
    """Two views' columns from the best to the worst, by their part in the product machine."""
    remaining, machines = [Survivors(view) for view in views], Machines(responses)
    for sizes in list(_rounds(views, keep, step)) or [list(keep)]:
        first, second = grams = [Gram(survivors.products) for survivors in remaining]
        duals = machines.solve((first.matrix + constant) * (second.matrix + constant), cost)
        scaled = [
            np.multiply(survivors.values, gram.scale**0.5, dtype=view.dtype)
            for survivors, gram, view in zip(remaining, grams, views, strict=True)
        ]
        scores = retained(
            scaled, [gram.scale * gram.products for gram in grams], duals, sizes, constant
        )
        for survivors, score, size in zip(remaining, scores, sizes, strict=True):
            survivors.shrink(score, size)
    return [survivors.order for survivors in remaining]

"""One tensor per sample, and the contractions that every multilinear method is made of.

`factors` hold one matrix per mode, of size x rank. They stand for the sum, over columns, of
the columns' outer products.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod

import numpy as np

from brainmine.core.arrays import Array

BLOCK_VALUES = 1 << 23
UNCOPIED = 8
FEW_ROWS, LONG_ROWS, STRIP = 3, 1000, 512
# Single precision adds up a run this long without a loss that matters.
LONGEST_RUN = 1 << 14
SINGULAR = 1e-12

Factors = Sequence[Array]


@dataclass(frozen=True, eq=False)
class Stack:
    """Tensors of one shape, of which a block at a time is in memory."""

    read: Callable[[slice], Array]
    count: int
    shape: tuple[int, ...]
    reads_views: bool = False
    """Whether reading a run of samples copies nothing."""

    @classmethod
    def of(cls, tensors: Array) -> "Stack":
        return cls(tensors.__getitem__, len(tensors), tensors.shape[1:], tensors.flags.c_contiguous)

    def __len__(self) -> int:
        return self.count

    def blocks(self, growth: int = 1) -> Iterator[tuple[slice, Array]]:
        """Work that does not copy its block can ask for larger ones, where they cost nothing."""
        height = max(1, BLOCK_VALUES * (growth if self.reads_views else 1) // prod(self.shape))
        for start in range(0, self.count, height):
            rows = slice(start, start + height)
            yield rows, self.read(rows)

    def map(self, function: Callable[[Array], Array]) -> Array:
        return np.concatenate([function(block) for _, block in self.blocks()])

    @cached_property
    def energy(self) -> float:
        """The sum of squares."""
        length = prod(self.shape[-2:]) if prod(self.shape[-2:]) <= LONGEST_RUN else self.shape[-1]
        runs = (block.reshape(-1, length) for _, block in self.blocks())
        return float(sum(np.vecdot(run, run).sum(dtype=float) for run in runs))

    @cached_property
    def is_symmetric(self) -> bool:
        return len(self.shape) == 2 and all(np.array_equal(b, b.mT) for _, b in self.blocks())

    @cached_property
    def axes(self) -> list[tuple[Array, Array]]:
        """Each mode's principal axes, as falling eigenvalues and their vectors."""
        grams = [np.zeros((size, size)) for size in self.shape]
        for _, block in self.blocks():
            for mode, gram in enumerate(grams):
                gram += mode_gram(block, mode)
        return [principal(gram) for gram in grams]

    def combine(self, weights: Array) -> Array:
        """A weighted sum of the tensors for each column of `weights`."""
        return total(combine(block, weights[rows]) for rows, block in self.blocks(UNCOPIED))

    def design(self, factors: Factors, mode: int) -> Array:
        """Samples x rank x size: times `factors[mode].T`, it sums to each tensor's product."""
        parts = [contract(block, factors, mode) for _, block in self.blocks(UNCOPIED)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def scores(self, factors: Factors) -> Array:
        """Samples x rank: the inner product of each tensor with each component."""
        return self.map(lambda block: inner(block, factors))


def total(parts: Iterator[Array]) -> Array:
    """The sum, made in the first part."""
    return reduce(operator.iadd, parts)


def principal(gram: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(gram)
    return values[::-1].clip(0), vectors[:, ::-1] * leaning(vectors[:, ::-1])


def leaning(columns: Array) -> Array:
    """The sign of each column's sum of cubes or, where that is nearly 0, of its largest entry."""
    cubes = columns * columns * columns
    largest = np.take_along_axis(columns, np.abs(columns).argmax(axis=0)[None], axis=0)[0]
    clear = np.abs(cubes.sum(axis=0)) > 1e-6 * np.abs(cubes).sum(axis=0)
    return np.where(np.where(clear, cubes.sum(axis=0), largest) < 0, -1.0, 1.0)


def mode_gram(block: Array, mode: int) -> Array:
    """The Gram matrix of a mode's unfolding."""
    size, after = block.shape[mode + 1], prod(block.shape[mode + 2 :])
    if after >= 4 * size:  # slices that are wide enough to multiply where they lie
        slices = block.reshape(-1, size, after)
        return (slices @ slices.mT).sum(axis=0, dtype=float)
    unfolded = np.moveaxis(block, mode + 1, -1).reshape(-1, size)
    return (unfolded.T @ unfolded).astype(float)


def khatri_rao(factors: Factors, rank: int) -> Array:
    """Each component's outer product, as a column."""
    product = np.ones((1, rank))
    for factor in factors:
        product = (product[:, None] * factor).reshape(-1, rank)
    return product


def expand(factors: Factors) -> Array:
    """The tensor that the factors stand for."""
    rest = khatri_rao(factors[1:], factors[0].shape[1])
    return (factors[0] @ rest.T).reshape([len(factor) for factor in factors])


def _sides(factors: Factors, mode: int, dtype: np.dtype) -> tuple[Array, Array]:
    rank = factors[0].shape[1]
    before, after = khatri_rao(factors[:mode], rank), khatri_rao(factors[mode + 1 :], rank)
    return before.astype(dtype), after.astype(dtype)


def contract(block: Array, factors: Factors, mode: int) -> Array:
    """Samples x rank x size: each tensor contracted with every factor but one.

    No tensor is unfolded or copied: the larger side goes by a matrix product.
    """
    before, after = _sides(factors, mode, block.dtype)
    count, size, rank = len(block), block.shape[mode + 1], before.shape[1]
    if len(after) >= len(before):
        partial = _times_rows(after.T, block.reshape(count, -1, len(after)))
        partial = partial.reshape(count, rank, len(before), size)
        if len(before) > 1:
            return (before.T[:, None] @ partial)[:, :, 0]
        return partial[:, :, 0] * before.T
    partial = _times(before.T, block.reshape(count, len(before), -1))
    partial = partial.reshape(count, rank, size, len(after))
    if len(after) > 1:
        return (partial @ after.T[:, :, None])[..., 0]
    return partial[..., 0] * after.T


def _times(rows: Array, matrices: Array) -> Array:
    """`rows @ matrices`. BLAS spends much of a thin product on rearranging, so its form matters."""
    if len(rows) > FEW_ROWS:
        return rows @ matrices
    # Each matrix meets the rows one by one, while it is in the cache.
    return (np.ascontiguousarray(rows)[:, None] @ matrices[:, None])[:, :, 0]


def _times_rows(rows: Array, matrices: Array) -> Array:
    """`rows @ matrices.mT`, for which the matrices can be taken as one."""
    if 1 < len(rows) <= FEW_ROWS:
        return _times(rows, matrices.mT)
    flat = matrices.reshape(-1, rows.shape[1])
    if len(rows) > 1 and rows.shape[1] > LONG_ROWS:
        product = np.vstack([flat[at : at + STRIP] @ rows.T for at in range(0, len(flat), STRIP)]).T
    else:
        product = rows @ flat.T
    return product.reshape(len(rows), len(matrices), -1).swapaxes(0, 1)


def inner(block: Array, factors: Factors) -> Array:
    return np.einsum("nri,ir->nr", contract(block, factors, 0), factors[0])


def combine(block: Array, weights: Array) -> Array:
    flat = weights.T.astype(block.dtype) @ block.reshape(len(block), -1)
    return flat.reshape(-1, *block.shape[1:])


def contract_each(tensors: Array, factors: Factors, mode: int) -> Array:
    """Size x rank: tensor r contracted with column r of every factor but one."""
    before, after = (np.ascontiguousarray(side.T) for side in _sides(factors, mode, tensors.dtype))
    rank, size = len(tensors), tensors.shape[mode + 1]
    if after.shape[1] >= before.shape[1]:
        partial = tensors.reshape(rank, -1, after.shape[1]) @ after[:, :, None]
        return (before[:, None] @ partial.reshape(rank, -1, size))[:, 0].T.astype(float)
    partial = before[:, None] @ tensors.reshape(rank, before.shape[1], -1)
    return (partial.reshape(rank, size, -1) @ after[:, :, None])[..., 0].T.astype(float)


def contract_in_turn(tensors: Array, factors: Factors) -> Iterator[Array]:
    """`contract_each` for every mode, in two passes. The caller may replace that mode's factor."""
    last = len(factors) - 1
    if last:
        vectors = np.ascontiguousarray(factors[last].T, tensors.dtype)
        rest = tensors.reshape(len(tensors), -1, len(factors[last])) @ vectors[:, :, None]
        for mode in range(last):
            yield contract_each(rest.reshape(tensors.shape[:-1]), factors[:last], mode)
    yield contract_each(tensors, factors, last)


def overlap(factors: Factors, skip: int | None = None) -> Array:
    """The components' inner products, leaving out one mode if asked."""
    rank = factors[0].shape[1]
    grams = (factor.T @ factor for mode, factor in enumerate(factors) if mode != skip)
    return reduce(np.multiply, grams, np.ones((rank, rank)))


def inverse(gram: Array, power: float = 1.0) -> Array:
    """A power of the pseudo-inverse of a positive semidefinite matrix."""
    values, vectors = np.linalg.eigh(gram)
    values[values <= SINGULAR * values[-1]] = np.inf
    return (vectors / values**power) @ vectors.T


def unit_columns(factor: Array, order: int = 2) -> tuple[Array, Array]:
    """The columns at norm 1, and the norms that they had."""
    norms = np.linalg.norm(factor, order, axis=0)
    return factor / np.where(norms > 0, norms, 1), norms


def balanced(factors: Factors, order: int = 2) -> list[Array]:
    """The same tensor, with one norm for all the vectors of a component."""
    units, norms = zip(*(unit_columns(factor, order) for factor in factors), strict=True)
    return [unit * np.prod(norms, axis=0) ** (1 / len(factors)) for unit in units]


def project(block: Array, bases: Factors, skip: int | None = None) -> Array:
    """Each tensor's coordinates in a basis per mode, leaving out one mode if asked."""
    for mode, basis in enumerate(bases):
        if mode != skip:
            head, tail = block.shape[: mode + 1], block.shape[mode + 2 :]
            basis = basis.astype(block.dtype)
            block = (
                basis.T @ block.reshape(-1, len(basis), prod(tail))
                if tail
                else block.reshape(-1, len(basis)) @ basis
            ).reshape(*head, -1, *tail)
    return block


def has_settled(objectives: Sequence[float], tolerance: float) -> bool:
    """Whether the last sweep gained less than this share of the objective."""
    return len(objectives) > 1 and objectives[-2] - objectives[-1] <= tolerance * objectives[-2]

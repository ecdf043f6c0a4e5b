"""CP decomposition by alternating least squares, plain or non-negative."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from brainmine.core.arrays import Array, generator
from brainmine.numerics.multilinear.stack import (
    UNCOPIED,
    Factors,
    Stack,
    balanced,
    combine,
    contract_in_turn,
    has_settled,
    inner,
    inverse,
    leaning,
    overlap,
    project,
    total,
    unit_columns,
)

FLOOR = 1e-12
DEGENERATE = -0.85
LEAST_COMPRESSED = 16


@dataclass(frozen=True)
class Cp:
    scores: Array
    """Samples x rank. They carry the components' weights, which fall from first to last."""
    factors: list[Array]
    """With unit columns."""
    errors: list[float]
    """The squared error after each sweep."""

    @property
    def is_degenerate(self) -> bool:
        """Whether two components nearly cancel, as they do when no best fit exists."""
        return bool(cancelling([self.scores, *self.factors]).any())


def cancelling(factors: list[Array]) -> Array:
    """Which components are nearly the opposite of another."""
    return overlap([unit_columns(factor)[0] for factor in factors]).min(axis=0) < DEGENERATE


def nonnegative_step(factor: Array, products: Array, gram: Array) -> Array:
    """Minimise over each column in turn, above zero (hierarchical alternating least squares)."""
    factor = factor.copy()
    for r in np.flatnonzero(np.diagonal(gram) > 0):
        step = (products[:, r] - factor @ gram[:, r]) / gram[r, r]
        factor[:, r] = np.maximum(FLOOR, factor[:, r] + step)
    return factor


def _rescore(stack: Stack, factors: Factors, scores: Array, nonnegative: bool) -> Iterator[Array]:
    """Update the scores in place, and give each block's sums weighted by them."""
    gram = overlap(factors)
    unmixing = inverse(gram)
    for rows, block in stack.blocks(UNCOPIED):
        products = inner(block, factors)
        if nonnegative:
            scores[rows] = nonnegative_step(scores[rows], products, gram)
        else:
            scores[rows] = products @ unmixing
        yield combine(block, scores[rows])


def refine(
    stack: Stack,
    factors: Factors,
    nonnegative: Collection[int] = (),
    sweeps: int = 200,
    tolerance: float = 1e-6,
) -> Cp:
    """Alternate from these factors. In `nonnegative`, mode 0 is the samples'.

    A sweep reads the data once. A block's scores depend on that block alone, and its sum
    weighted by those scores is all that the other modes need of it.
    """
    factors = [unit_columns(factor)[0] for factor in factors]
    scores = np.zeros((len(stack), factors[0].shape[1]))
    errors: list[float] = []
    while len(errors) < sweeps and not has_settled(errors, tolerance):
        sums = total(_rescore(stack, factors, scores, 0 in nonnegative))
        scores, weights = unit_columns(scores)
        sizes = np.where(weights > 0, weights, 1)
        for mode, products in enumerate(contract_in_turn(sums, factors)):
            products /= sizes
            gram = overlap([scores, *factors], skip=mode + 1)
            if mode + 1 in nonnegative:
                factor = nonnegative_step(factors[mode] * weights, products, gram)
            else:
                factor = products @ inverse(gram)
            factors[mode], weights = unit_columns(factor)
        scores *= weights
        del sums  # the largest array, which the next sweep must not hold twice
        explained = 2 * np.vdot(products, factor) - np.vdot(gram, factor.T @ factor)
        errors.append(max(stack.energy - float(explained), 0.0))

    order, signs = np.argsort(-weights, kind="stable"), [leaning(factor) for factor in factors]
    if 0 in nonnegative:
        signs = [np.ones_like(weights)] * len(factors)
    factors = [(factor * sign)[:, order] for factor, sign in zip(factors, signs, strict=True)]
    return Cp((scores * np.prod(signs, axis=0))[:, order], factors, errors)


def leading_axes(stack: Stack, rank: int) -> list[Array]:
    """A start that depends on the data alone; fixed noise fills a mode smaller than the rank."""
    filler = generator(0, "filler")
    return [
        np.hstack([vectors, filler.standard_normal((len(vectors), rank))])[:, :rank]
        for _, vectors in stack.axes
    ]


def compress(stack: Stack, size: int) -> tuple[Array, list[Array]]:
    """Each tensor's coordinates on at most `size` principal axes per mode, and those axes."""
    bases = [vectors[:, :size] for _, vectors in stack.axes]
    return stack.map(lambda block: project(block, bases)).astype(float), bases


def decompose(
    stack: Stack,
    rank: int,
    rng: np.random.Generator,
    nonnegative: Collection[int] = (),
    starts: int = 5,
    sweeps: int = 200,
    tolerance: float = 1e-6,
) -> Cp:
    """The best of one principal and several random starts.

    The starts compete on a compressed copy, and only the winner is refined on the data.
    """
    cores, bases = compress(stack, max(LEAST_COMPRESSED, 2 * rank))
    small = Stack.of(cores)
    guesses = [leading_axes(small, rank)] + [
        [rng.standard_normal((size, rank)) for size in small.shape] for _ in range(starts - 1)
    ]
    fits = (refine(small, guess, (), 50, 100 * tolerance) for guess in guesses)
    best = min(fits, key=lambda fit: fit.errors[-1])
    best = refine(small, best.factors, tolerance=tolerance)
    factors = [basis @ factor for basis, factor in zip(bases, best.factors, strict=True)]
    for mode, factor in enumerate(factors):
        if mode + 1 in nonnegative:
            factors[mode] = np.maximum(factor * leaning(factor), FLOOR)
    return refine(stack, factors, nonnegative, sweeps, tolerance)


def _singular_factors(matrix: Array, rank: int) -> list[Array]:
    """The leading singular vectors, for a fraction of the cost of all."""
    from scipy.linalg import eigh  # slow to import

    size = len(matrix)
    if size > matrix.shape[1]:
        return _singular_factors(matrix.T, rank)[::-1]
    left = eigh(matrix @ matrix.T, subset_by_index=(max(size - rank, 0), size - 1))[1][:, ::-1]
    left = left * leaning(left)
    return [left, matrix.T @ left]


def factorise(
    tensor: Array, rank: int, start: Factors | None = None, sweeps: int = 50
) -> list[Array]:
    """Balanced factors of one tensor, with no randomness.

    A matrix has many equally good factorisations, so it gets its singular vectors.
    """
    if tensor.ndim > 2:
        stack = Stack.of(tensor)
        fit = refine(stack, start[1:] if start else leading_axes(stack, rank), sweeps=sweeps)
        return balanced([fit.scores, *fit.factors])
    tensor = tensor.astype(float)
    factors = [tensor[:, None]] if tensor.ndim == 1 else _singular_factors(tensor, rank)
    return balanced([np.pad(f, ((0, 0), (0, rank - f.shape[1]))) for f in factors])

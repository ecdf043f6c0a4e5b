"""Orthonormal bases per mode: multilinear principal components, and the Tucker decomposition."""

from collections.abc import Sequence
from math import prod

import numpy as np

from brainmine.core.arrays import Array
from brainmine.numerics.multilinear.cp import compress
from brainmine.numerics.multilinear.stack import (
    Stack,
    has_settled,
    leaning,
    mode_gram,
    principal,
    project,
)

LEAST_COMPRESSED = 24


def ranks_keeping(stack: Stack, share: float) -> list[int]:
    """The fewest axes of each mode that hold this share of the variance."""
    totals = (np.cumsum(values) for values, _ in stack.axes)
    return [int(np.searchsorted(total, share * total[-1])) + 1 for total in totals]


def mpca(
    stack: Stack, ranks: Sequence[int], sweeps: int = 20, tolerance: float = 1e-6
) -> tuple[list[Array], list[float]]:
    """The bases that keep the most of every tensor, and the squared error after each sweep."""
    bases = [vectors[:, :rank] for (_, vectors), rank in zip(stack.axes, ranks, strict=True)]
    errors: list[float] = []
    while len(errors) < sweeps and not has_settled(errors, tolerance):
        for mode, rank in enumerate(ranks):
            grams = [mode_gram(project(block, bases, mode), mode) for _, block in stack.blocks()]
            values, vectors = principal(np.sum(grams, axis=0))
            bases[mode] = vectors[:, :rank]
        errors.append(max(stack.energy - values[:rank].sum(), 0.0))
    return bases, errors


def tucker(stack: Stack, components: int, ranks: Sequence[int]) -> tuple[list[Array], Array]:
    """The bases, and the core's slices along the samples' mode as orthonormal columns.

    tensorly needs its tensor in memory, so it gets a compressed copy.
    """
    from tensorly.decomposition import tucker as fit  # slow to import

    cores, outer = compress(stack, max(LEAST_COMPRESSED, 3 * max(ranks)))
    wanted = np.minimum([components, *ranks], cores.shape).tolist()
    # No mode can have a higher rank than all the others together.
    wanted = [min(rank, prod(wanted) // rank) for rank in wanted]
    core, (_, *inner) = fit(cores, wanted, n_iter_max=20, tol=1e-6, random_state=0)
    bases = [big @ small for big, small in zip(outer, inner, strict=True)]
    slices = np.linalg.svd(core.reshape(len(core), -1), full_matrices=False)[2]
    maps = project(slices.reshape(-1, *core.shape[1:]), [basis.T for basis in bases])
    return bases, slices.T * leaning(maps.reshape(len(maps), -1).T)

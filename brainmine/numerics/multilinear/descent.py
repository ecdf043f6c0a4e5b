"""Coordinate descent for one block of a lasso-penalised tensor regression."""

import numpy as np
from numba import njit

from brainmine.core.arrays import Array

MOST_PASSES = 200
TOLERANCE = 1e-8


@njit(cache=True, nogil=True)
def lasso_step(hessian: Array, gradient: Array, weights: Array, l1: float, free: int) -> Array:
    """The step d that minimises `gradient'd + d' hessian d / 2 + l1 |(weights + d)[free:]|_1`."""
    moved, slope, first = weights.copy(), gradient.copy(), 0.0
    for _ in range(MOST_PASSES):
        gain = 0.0
        for j in range(len(moved)):
            if hessian[j, j] <= 0:
                continue
            value = moved[j] - slope[j] / hessian[j, j]
            if j >= free:
                value = np.sign(value) * max(abs(value) - l1 / hessian[j, j], 0.0)
            change = value - moved[j]
            if change != 0:
                for k in range(len(slope)):
                    slope[k] += change * hessian[j, k]
                moved[j] = value
                gain += hessian[j, j] * change**2
        first = max(first, gain)
        if gain <= TOLERANCE * first:
            break
    return moved - weights

"""The support vector machine on a given kernel, along a path of costs."""

import numpy as np
from numba import njit

from brainmine.core.arrays import Array

TOLERANCE = 1e-3
STEPS_PER_SAMPLE = 1000
FLAT = 1e-12


@njit(cache=True, nogil=True)
def solve_duals(
    kernel: Array, duals: Array, slack: Array, low: Array, high: Array, tol: float
) -> float:
    """Minimal optimisation with second-order choice of pairs (Fan, Chen and Lin 2005), in place.

    `duals` carry their label's sign, and `slack` is `labels - kernel @ duals`. Returns the offset.
    """
    count, diagonal = len(duals), np.diag(kernel).copy()
    rises, falls = np.where(duals < high, 0.0, -np.inf), np.where(duals > low, 0.0, np.inf)
    gains, top, bottom = np.empty(count), 0.0, 0.0
    for _ in range(STEPS_PER_SAMPLE * count):
        first, top, bottom = 0, -np.inf, np.inf
        for at in range(count):
            if slack[at] + rises[at] > top:
                first, top = at, slack[at] + rises[at]
            if slack[at] + falls[at] < bottom:
                bottom = slack[at] + falls[at]
        if top - bottom < tol:
            break
        row = kernel[first]
        for at in range(count):
            gap = max(top - slack[at] - falls[at], 0.0)
            gains[at] = gap * gap / max(diagonal[first] + diagonal[at] - 2 * row[at], FLAT)
        second, gain = 0, -1.0
        for at in range(count):
            if gains[at] > gain:
                second, gain = at, gains[at]
        other = kernel[second]
        room_up, room_down = high[first] - duals[first], duals[second] - low[second]
        curvature = max(diagonal[first] + diagonal[second] - 2 * row[second], FLAT)
        step = min((top - slack[second]) / curvature, room_up, room_down)
        duals[first] = high[first] if step == room_up else duals[first] + step
        duals[second] = low[second] if step == room_down else duals[second] - step
        for at in range(count):
            slack[at] -= step * (row[at] - other[at])
        for at in (first, second):
            rises[at] = 0.0 if duals[at] < high[at] else -np.inf
            falls[at] = 0.0 if duals[at] > low[at] else np.inf
    return (top + bottom) / 2


@njit(cache=True, nogil=True)
def _path(kernel: Array, signs: Array, costs: Array, tol: float) -> tuple[Array, Array]:
    path, intercepts = np.zeros((len(costs), len(signs))), np.zeros(len(costs))
    duals, slack = np.zeros(len(signs)), signs.copy()
    low, high = np.empty(len(signs)), np.empty(len(signs))
    for step in range(len(costs)):
        # The last solution, scaled, is feasible and keeps its samples at their bounds.
        factor = costs[step] / costs[max(step - 1, 0)]
        for at in range(len(signs)):
            low[at], high[at] = min(costs[step] * signs[at], 0), max(costs[step] * signs[at], 0)
            duals[at] = min(max(factor * duals[at], low[at]), high[at])
            slack[at] = signs[at] - factor * (signs[at] - slack[at])
        intercepts[step] = solve_duals(kernel, duals, slack, low, high, tol)
        for at in range(len(signs)):
            path[step, at] = duals[at]
    return path, intercepts


def kernel_svm_path(
    kernel: Array, responses: Array, costs: Array, tolerance: float = TOLERANCE
) -> tuple[Array, Array]:
    """Signed dual weights (costs x samples x columns) and intercepts (costs x 1 x columns).

    Each column of `responses` marks one class against the rest. Costs should rise.
    """
    duals = np.zeros((len(costs), *responses.shape))
    intercepts, kernel = np.zeros((len(costs), 1, responses.shape[1])), np.ascontiguousarray(kernel)
    for column, response in enumerate(responses.T):
        if response.min() != response.max():
            signs = np.where(response > 0, 1.0, -1.0)
            duals[..., column], intercepts[:, 0, column] = _path(kernel, signs, costs, tolerance)
    return duals, intercepts

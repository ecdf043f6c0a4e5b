"""Linear support vector machines along a grid of penalties, on one Gram matrix."""

import numpy as np

from brainmine.core.arrays import Array
from brainmine.numerics.kernel_svm import Machines, solve_regression

MARGIN = 0.1


def svm_path(
    features: Array, free: Array, responses: Array, alphas: Array, classify: bool
) -> tuple[Array, Array]:
    """Weights of `features` and of `free` (ones first), as alphas x columns x responses.

    Scores are first regressed on the free columns and standardised, so that C = 1/alpha
    and the margin of 0.1 mean the same in any unit. Classes use the intercept alone.
    """
    kernel = (features @ features.T).astype(float, copy=False)
    weights = np.zeros((len(alphas), features.shape[1], responses.shape[1]))
    offsets = np.zeros((len(alphas), free.shape[1], responses.shape[1]))
    for column, response in enumerate(responses.T):
        if not classify:
            offsets[:, :, column] = np.linalg.lstsq(free, response)[0]
            response = response - free @ offsets[0, :, column]
        if np.ptp(response) == 0:
            continue
        unit, machines = response.std(), Machines(response[:, None])
        duals, before = np.zeros(len(response)), 1.0
        for step, alpha in enumerate(alphas):  # each solution starts the next
            if classify:
                found, offset = machines.solve(kernel, 1 / alpha)[:, 0], machines.intercepts[0]
            else:
                duals, before = (duals * before).clip(-1, 1) / alpha, alpha
                offset = unit * solve_regression(kernel, response / unit, duals, 1 / alpha, MARGIN)
                found = unit * duals
            weights[step, :, column] = found @ features
            offsets[step, 0, column] += offset
    return weights, offsets

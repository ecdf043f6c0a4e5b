"""Linear support vector machines along a grid of penalties, on one Gram matrix."""

import numpy as np
from sklearn.svm import SVC, SVR

from brainmine.core.arrays import Array


def svm_path(
    features: Array, free: Array, responses: Array, alphas: Array, classify: bool
) -> tuple[Array, Array]:
    """Weights of `features` and of `free` (ones first), as alphas x columns x responses.

    Scores are first regressed on the free columns and standardised, so that C = 1/alpha
    and the margin of 0.1 mean the same in any unit. Classes use the intercept alone.
    """
    kernel = features @ features.T
    weights = np.zeros((len(alphas), features.shape[1], responses.shape[1]))
    offsets = np.zeros((len(alphas), free.shape[1], responses.shape[1]))
    for column, response in enumerate(responses.T):
        if not classify:
            offsets[:, :, column] = np.linalg.lstsq(free, response)[0]
            response = response - free @ offsets[0, :, column]
        if np.ptp(response) == 0:
            continue
        unit = 1.0 if classify else response.std()
        for step, alpha in enumerate(alphas):
            machine = (SVC if classify else SVR)(kernel="precomputed", C=1 / alpha)
            machine.fit(kernel, response / unit)
            weights[step, :, column] = unit * machine.dual_coef_[0] @ features[machine.support_]
            offsets[step, 0, column] += unit * machine.intercept_[0]
    return weights, offsets

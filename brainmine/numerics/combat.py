"""ComBat's empirical Bayes estimate of one site's effect (Johnson, Li and Rabinovic 2007)."""

import numpy as np

from brainmine.core.arrays import Array

TOLERANCE = 1e-6
MAX_STEPS = 1000


def site_effect(size: int, mean: Array, variance: Array) -> tuple[Array, Array]:
    """Shift and variance of each feature at a site, shrunk towards those of all features.

    `mean` and the unbiased `variance` are those of the site's `size` standardised samples.
    """
    if len(mean) < 2 or not variance.var() > 0 or not mean.var() > 0:
        return mean, np.where(variance > 0, variance, 1.0)  # nothing to shrink towards

    shift_weight = size * mean.var(ddof=1)
    ratio = variance.mean() ** 2 / variance.var(ddof=1)
    shape, rate = 2 + ratio, variance.mean() * (1 + ratio)
    shift, spread = mean, variance
    for _ in range(MAX_STEPS):
        before = shift, spread
        shift = (shift_weight * mean + spread * mean.mean()) / (shift_weight + spread)
        squares = (size - 1) * variance + size * (mean - shift) ** 2
        spread = (rate + squares / 2) / (size / 2 + shape - 1)
        if np.abs(np.subtract((shift, spread), before)).max() < TOLERANCE:
            break
    return shift, spread

"""P-values from permutation nulls, and their correction."""

import numpy as np

from brainmine.core.arrays import Array

# A shuffle that repeats the observed labels must count, whatever the rounding.
TIE = 1e-5


def permutation_p(observed: Array, null: Array) -> Array:
    """The share of the null, the observed value included, that is at least as large.

    With each permutation's largest statistic as the null, it is corrected family-wise.
    """
    below = np.searchsorted(np.sort(null), observed - TIE * np.abs(observed))
    return (1 + len(null) - below) / (1 + len(null))


def false_discovery_q(p: Array) -> Array:
    """Benjamini-Hochberg adjusted p-values."""
    order = np.argsort(p)[::-1]
    q = np.empty_like(p)
    q[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return q

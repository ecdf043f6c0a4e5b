"""Dealing groups of samples into balanced folds."""

import numpy as np

from brainmine.core.arrays import Array, codes


def deal(groups: Array, strata: list[Array], count: int, rng: np.random.Generator) -> Array:
    """A fold for each sample: groups stay whole and every stratum is spread evenly.

    Groups are sorted by their samples' mean stratum, the first of `strata` foremost,
    and then dealt like cards. Within a stratum the largest groups go first.
    """
    groups = codes(groups)
    sizes = np.bincount(groups)
    means = [np.bincount(groups, codes(stratum)) / sizes for stratum in strata]
    order = np.lexsort([rng.random(len(sizes)), -np.log2(sizes).round(), *reversed(means)])
    folds = np.empty(len(sizes), dtype=int)
    folds[order] = np.arange(len(sizes)) % count
    return folds[groups]

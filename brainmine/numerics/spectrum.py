"""Eigendecomposition in single precision, which takes half the time and memory."""

import numba
import numpy as np

from brainmine.core.arrays import Array


@numba.njit(cache=True, nogil=True)
def single_eigh(matrix: Array) -> tuple[Array, Array]:
    """NumPy's would work in double precision, and SciPy's would stop the other threads."""
    return np.linalg.eigh(matrix)

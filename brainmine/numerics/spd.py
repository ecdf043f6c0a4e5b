"""Functions of symmetric positive definite matrices, and their tangent space."""

from collections.abc import Callable

import numpy as np

from brainmine.core.arrays import Array

# Rounding and averaging over gaps can leave a matrix slightly indefinite.
LEAST_EIGENVALUE = 1e-6
CHUNK = 64


def spectral(function: Callable[[Array], Array], matrices: Array) -> Array:
    """Apply a function to the eigenvalues of one matrix or a stack."""
    eigenvalues, vectors = np.linalg.eigh(matrices)
    return (vectors * function(eigenvalues)[..., None, :]) @ vectors.mT


def logarithm(matrices: Array) -> Array:
    return spectral(lambda values: np.log(np.maximum(values, LEAST_EIGENVALUE)), matrices)


def tangent(matrices: Array, whitener: Array) -> Array:
    """Logarithms of matrices whitened by a reference."""
    return logarithm(whitener @ matrices @ whitener.T)


def complete(matrices: Array, typical: Array) -> Array:
    """Fill, in place, the rows of variables that are NaN, keeping each matrix positive definite.

    A missing variable gets the regression on the others, and the residual, that `typical` has.
    """
    for matrix in matrices:
        lost = np.isfinite(matrix).sum(axis=0) <= 1
        if lost.any():
            seen = np.ix_(~lost, ~lost)
            loadings = np.eye(len(matrix))[:, ~lost]
            loadings[lost] = np.linalg.solve(typical[seen], typical[np.ix_(~lost, lost)]).T
            matrix[:] = typical + loadings @ np.nan_to_num(matrix - typical)[seen] @ loadings.T
        np.copyto(matrix, typical, where=np.isnan(matrix))
    return matrices


def mean_whitener(matrices: Array, tolerance: float = 1e-7, max_steps: int = 50) -> Array:
    """The inverse square root of the geometric mean of a stack.

    Riemannian gradient descent with Barzilai-Borwein steps, from the arithmetic mean. The
    whitener is carried along each geodesic, so successive gradients share one frame.
    It stops when the gradient's norm, per matrix entry, is below `tolerance`.
    """
    whitener = spectral(lambda values: values**-0.5, matrices.mean(axis=0))
    step, previous = 1.0, None
    for _ in range(max_steps):
        chunks = (matrices[at : at + CHUNK] for at in range(0, len(matrices), CHUNK))
        gradient = np.sum([tangent(c, whitener).sum(axis=0) for c in chunks], 0) / len(matrices)
        if previous is not None:
            change = previous - gradient
            step *= np.vdot(previous, change) / np.vdot(change, change)
            step = float(np.clip(step, 0.05, 1.0))
        whitener = spectral(np.exp, -step / 2 * gradient) @ whitener
        if np.linalg.norm(gradient) / gradient.size < tolerance:
            break
        previous = gradient
    return spectral(np.sqrt, whitener.T @ whitener)

"""Functions of symmetric positive definite matrices, and their tangent space."""

from collections.abc import Callable

import numpy as np

from brainmine.core.arrays import Array

# Rounding and averaging over gaps can leave a matrix slightly indefinite.
LEAST_EIGENVALUE = 1e-6
CHUNK = 64
NEWTON_ROUNDS = 3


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


def _newton_step(gradient: Array, logs: Array, vectors: Array) -> Array:
    """Solve for the step under the Hessian of a sample, by conjugate gradients.

    In a matrix's own eigenbasis its Hessian scales entry (i, j) by `d coth d`, where d is
    half the difference of log eigenvalues i and j.
    """
    half = np.abs(logs[:, :, None] - logs[:, None, :]) / 2 + 1e-9
    curvature = half / np.tanh(half)
    step, residual, search = np.zeros_like(gradient), gradient, gradient
    for _ in range(NEWTON_ROUNDS):
        curved = (vectors @ (curvature * (vectors.mT @ search @ vectors)) @ vectors.mT).mean(axis=0)
        size = np.vdot(residual, residual)
        length = size / max(np.vdot(search, curved), np.finfo(float).tiny)
        step, residual = step + length * search, residual - length * curved
        search = residual + np.vdot(residual, residual) / max(size, np.finfo(float).tiny) * search
    return step


def mean_whitener(matrices: Array, tolerance: float = 1e-7, max_steps: int = 50) -> Array:
    """The inverse square root of the geometric mean of a stack.

    Riemannian Newton steps from the arithmetic mean, with the Hessian of an evenly spread
    sample. It stops when the gradient's norm, per matrix entry, is below `tolerance`. Measuring it
    costs a pass, so the last step is taken to gain half the digits of the one before.
    """
    whitener = spectral(lambda values: values**-0.5, matrices.mean(axis=0))
    chunks, before = -(-len(matrices) // CHUNK), 0.0
    for _ in range(max_steps):
        gradient = np.zeros_like(whitener)
        for start in range(chunks):
            eigenvalues, vectors = np.linalg.eigh(whitener @ matrices[start::chunks] @ whitener.T)
            logs = np.log(np.maximum(eigenvalues, LEAST_EIGENVALUE))
            gradient += np.tensordot(vectors * logs[:, None], vectors, ((0, 2), (0, 2))) / len(
                matrices
            )
        whitener = spectral(np.exp, -_newton_step(gradient, logs, vectors) / 2) @ whitener
        size = float(np.linalg.norm(gradient)) / gradient.size
        if size * (size / before if size < before else 1) ** 0.5 < tolerance:
            break
        before = size
    return spectral(np.sqrt, whitener.T @ whitener)

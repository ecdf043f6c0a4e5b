"""Least squares on small designs, which may be rank-deficient."""

import numpy as np

from brainmine.core.arrays import Array

RANK_TOLERANCE = 1e-9


def _decompose(design: Array) -> tuple[Array, Array]:
    """An orthonormal basis of the centred columns, and the map from columns onto it."""
    centred = design - design.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    # Centring a constant column leaves rounding error, which must not be scaled up.
    norms[norms <= 1e-12 * np.linalg.norm(design, axis=0)] = np.inf
    left, singular, right = np.linalg.svd(centred / norms, full_matrices=False)
    kept = singular > RANK_TOLERANCE
    return left[:, kept], right[kept].T / singular[kept] / norms[:, None]


def whitening(design: Array) -> Array:
    """The matrix that turns the centred columns into orthonormal ones."""
    return _decompose(design)[1]


def basis(design: Array) -> Array:
    """Orthonormal columns that span a constant and the design."""
    constant = np.full((len(design), 1), len(design) ** -0.5)
    return np.hstack([constant, _decompose(design)[0]])


def slopes(design: Array, values: Array) -> Array:
    """Least-squares slopes of `values` on the design, fitted beside an intercept."""
    left, mapping = _decompose(design)
    return mapping @ (left.T.astype(values.dtype) @ values)


def residuals(design: Array, values: Array, rows: Array | slice = slice(None)) -> Array:
    """`values` less their regression on the design, which is fitted on `rows`."""
    centred = values - values[rows].mean(axis=0)
    if design.shape[1]:
        fitted = (design - design[rows].mean(axis=0)) @ slopes(design[rows], centred[rows])
        centred -= fitted.astype(centred.dtype)
    return centred

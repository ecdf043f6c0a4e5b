"""Least squares on small designs, which may be rank-deficient."""

import numpy as np

from brainmine.core.arrays import Array

RANK_TOLERANCE = 1e-9
COLUMNS_AT_ONCE = 1024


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


def observed_means(values: Array) -> Array:
    """Each column's mean without its NaNs; 0 where it has nothing else."""
    means = values.mean(axis=0, dtype=float)
    if (gapped := np.isnan(means)).any():
        observed = ~np.isnan(values)
        totals = values.sum(axis=0, where=observed, dtype=float)
        means[gapped] = (totals / np.maximum(observed.sum(axis=0), 1))[gapped]
    return means


def observed_fit(design: Array, values: Array) -> tuple[Array, Array]:
    """Each column's value at the mean design, and its slopes, from the rows that are not NaN."""
    means = observed_means(values)
    if not design.shape[1]:
        return means, np.empty((0, len(means)))
    axes, mapping = basis(design), whitening(design)
    rank, fits = axes.shape[1], []
    for start in range(0, len(means), COLUMNS_AT_ONCE):
        centred = (
            values[:, start : start + COLUMNS_AT_ONCE] - means[start : start + COLUMNS_AT_ONCE]
        )
        gaps = np.isnan(centred)
        centred[gaps] = 0
        rows, columns, fit = gaps.any(axis=1), gaps.any(axis=0), centred.T @ axes
        # The normal equations of all rows are the identity, so subtract those of the gaps.
        outer = (axes[rows, :, None] * axes[rows, None, :]).reshape(-1, rank * rank)
        lost = (gaps[np.ix_(rows, columns)].T @ outer).reshape(-1, rank, rank)
        fit[columns] = np.linalg.solve((1 + 1e-9) * np.eye(rank) - lost, fit[columns, :, None])[
            ..., 0
        ]
        fits.append(fit)
    fit = np.vstack(fits).T
    return means + axes[0, 0] * fit[0], mapping @ fit[1:]


def residuals(design: Array, values: Array, rows: Array | slice = slice(None)) -> Array:
    """`values` less their regression on the design, which is fitted on `rows`."""
    centred = values - values[rows].mean(axis=0)
    if design.shape[1]:
        fitted = (design - design[rows].mean(axis=0)) @ slopes(design[rows], centred[rows])
        centred -= fitted.astype(centred.dtype)
    return centred

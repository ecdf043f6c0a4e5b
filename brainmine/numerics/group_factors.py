"""Group factor analysis by variational Bayes (Klami et al. 2015).

`X_v = Z W_v' + noise` with noise precision tau_v and standard normal Z. Column k of W_v has
the precision alpha_vk, so a factor can be switched off in some views. Rows may lack whole views.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from brainmine.core.arrays import Array, members

VAGUE = 1e-14
"""Shape and rate of the Gamma priors."""
LEAST_NOISE = 1e-6
"""As a share of a view's variance; a view that the factors fit exactly would have none."""
ROTATE_EVERY = 5


@dataclass(frozen=True)
class Solution:
    loadings: list[Array]
    """For each view, features x factors."""
    noise_precisions: Array
    second_moments: Array
    """Views x factors x factors: the expectation of W'W."""
    bounds: list[float]
    """The evidence lower bound after each sweep, up to a constant."""


def posterior(evidence: Array, precisions: Array, present: Array) -> tuple[Array, Array, float]:
    """Factor means, each view's sum of covariances over its rows, and the sum of log determinants.

    `evidence` is the sum of `tau X W` over each row's views; `precisions` is each view's `tau W'W`.
    """
    means, spreads, volume = np.empty_like(evidence), np.zeros_like(precisions), 0.0
    for rows in members(np.unique(present, axis=0, return_inverse=True)[1]):
        has = present[rows[0]]
        covariance = np.linalg.inv(np.eye(evidence.shape[1]) + precisions[has].sum(axis=0))
        means[rows] = evidence[rows] @ covariance
        spreads[has] += len(rows) * covariance
        volume += len(rows) * np.linalg.slogdet(covariance)[1]
    return means, spreads, volume


def _rotation(factor_moment: Array, moments: Array, widths: Array, rows: int) -> Array:
    """The R for which `W R` and `Z R^-T` raise the bound most; plain sweeps find it very slowly."""
    size, excess = len(factor_moment), widths.sum() - rows
    scale = rows + widths.sum()

    def cost(flat: Array) -> tuple[float, Array]:
        rotation = flat.reshape(size, size)
        inverse, turned = np.linalg.inv(rotation), moments @ rotation
        norms, moved = (rotation * turned).sum(axis=1), inverse @ factor_moment @ inverse.T
        value = np.trace(moved) / 2 - excess * np.linalg.slogdet(rotation)[1]
        value += widths @ np.log(norms).sum(axis=1) / 2
        gradient = (turned * (widths[:, None] / norms)[:, None]).sum(axis=0)
        return value / scale, (gradient - inverse.T @ moved - excess * inverse.T).ravel() / scale

    start = np.eye(size).ravel()
    try:
        found = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 15})
    except np.linalg.LinAlgError:  # the line search met a singular matrix
        return np.eye(size)
    return found.x.reshape(size, size)


def compress(view: Array) -> Array:
    """A matrix with the same inner products of rows, and no more columns than rows."""
    if view.shape[1] <= len(view):
        return view.astype(float)
    eigenvalues, vectors = np.linalg.eigh((view @ view.T).astype(float))
    return vectors * np.sqrt(np.maximum(eigenvalues, 0))


def group_factors(
    views: Sequence[Array],
    present: Array,
    count: int,
    rng: np.random.Generator,
    starts: int = 1,
    sweeps: int = 200,
    tolerance: float = 1e-4,
) -> Solution:
    """The best of several starts. `views` are centred, and zero in the rows that lack them.

    A start stops when a round of sweeps gains less than `tolerance` per value.
    """
    data, widths = [compress(view) for view in views], np.array([v.shape[1] for v in views])
    totals, sizes = np.array([np.vdot(x, x) for x in data]), present.sum(axis=0) * widths
    rows, identity = len(present), np.eye(count)

    def climb() -> tuple[list[float], Array, Array, Array]:
        factors = rng.standard_normal((rows, count))
        for _ in range(2):  # towards the leading components, where no factor is pruned unseen
            pulled = [x @ (x.T @ factors) / t for x, t in zip(data, totals, strict=True)]
            factors = np.linalg.qr(np.sum(pulled, axis=0))[0] * np.sqrt(rows)
        noise, relevance = 10 * sizes / totals, np.outer(sizes / totals, np.ones(count))
        squares = np.stack([factors[has].T @ factors[has] for has in present.T])
        bounds: list[float] = []
        for sweep in range(1, sweeps + 1):
            spread = np.linalg.inv(noise[:, None, None] * squares + relevance[:, None] * identity)
            duals = factors @ (noise[:, None, None] * spread)
            loadings = [x.T @ dual for x, dual in zip(data, duals, strict=True)]
            moments = np.stack([w.T @ w for w in loadings]) + widths[:, None, None] * spread
            projected = np.stack([x @ w for x, w in zip(data, loadings, strict=True)])
            precisions = noise[:, None, None] * moments
            factors, spreads, volume = posterior(
                np.tensordot(noise, projected, 1), precisions, present
            )
            squares = np.stack([factors[has].T @ factors[has] for has in present.T]) + spreads
            # Covariance and precision are inverses, which gives the sum over all rows.
            moment = factors.T @ factors + rows * identity - (precisions @ spreads).sum(axis=0)
            errors = (
                totals + (moments * squares).sum((1, 2)) - 2 * (projected * factors).sum((1, 2))
            )
            errors = np.maximum(errors, LEAST_NOISE * totals)
            noise, norms = sizes / errors, np.einsum("vkk->vk", moments)
            bound = widths @ (np.linalg.slogdet(spread)[1] - np.log(norms).sum(axis=1))
            bounds.append((bound + volume - np.trace(moment) - sizes @ np.log(errors)) / 2)
            if sweep % ROTATE_EVERY == 0:
                before = bounds[-ROTATE_EVERY - 1] if sweep > ROTATE_EVERY else -np.inf
                if sweep == sweeps or bounds[-1] - before < tolerance * sizes.sum():
                    break
                rotation = _rotation((moment + moment.T) / 2, moments, widths, rows)
                inverse = np.linalg.inv(rotation)
                factors, squares = factors @ inverse.T, inverse @ squares @ inverse.T
                norms = (rotation * (moments @ rotation)).sum(axis=1)
            relevance = (widths[:, None] + 2 * VAGUE) / (norms + 2 * VAGUE)
        return bounds, duals, noise, moments

    bounds, duals, noise, moments = max((climb() for _ in range(starts)), key=lambda s: s[0][-1])
    loadings = [(v.T @ d.astype(v.dtype)).astype(float) for v, d in zip(views, duals, strict=True)]
    return Solution(loadings, noise, moments, bounds)

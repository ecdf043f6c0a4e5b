"""l2,1 paths of 50 penalties, each to a duality gap of 1e-4 of the empty model's objective."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from celer.homotopy import mtl_path
from skglm import MultiTaskLasso
from sklearn.linear_model import lasso_path

from brainmine.numerics.sparse.losses import Squared
from scripts.bench._race import Race, timed
from scripts.bench._sparse_problems import (
    GAP,
    abide_edges,
    fastest,
    l21_gap,
    solve_path,
    standardised,
)
from scripts.planted_tasks import planted_tasks


def _race(x: np.ndarray, y: np.ndarray, depth: float) -> Race:
    alphas = np.linalg.norm(x.T @ y, axis=1).max() / len(x) * np.geomspace(1, depth, 50)
    ours = partial(solve_path, x, Squared.of(y), alphas, groupwise=1)
    seconds, weights = timed(ours, 3)

    # Two peers stop on the gap over |y|^2. skglm stops on the gradient, here a little early.
    data = np.asfortranarray(x), np.asfortranarray(y)
    skglm = MultiTaskLasso(tol=3e-5, fit_intercept=False)
    skglm.path(*data, alphas[:3])
    peer, peer_seconds, peer_weights = fastest(
        {
            "scikit-learn": lambda: lasso_path(*data, alphas=alphas, tol=GAP / 2, max_iter=10**4),
            "celer": lambda: mtl_path(*data, alphas=alphas, tol=GAP / 2),
            "skglm": lambda: skglm.path(*data, alphas),
        }
    )
    gaps = (max(map(partial(l21_gap, x, y), each, alphas)) for each in (weights, peer_weights[1].T))
    work = "l2,1 path, {:,} x {:,} x {}".format(*x.shape, y.shape[1])
    check = "Largest gap {:.1e} against {:.1e}".format(*gaps)
    return Race(work, peer, seconds, peer_seconds, 2, check=check)


def races() -> Iterator[Race]:
    yield _race(*map(standardised, planted_tasks()[:2]), depth=1e-3)
    rng, edges = np.random.default_rng(0), standardised(abide_edges()[0][:96, :4005])
    signal = edges[:, rng.choice(4005, 30)] @ rng.standard_normal((30, 7))
    yield _race(edges, standardised(signal + 4 * rng.standard_normal(signal.shape)), depth=1e-2)

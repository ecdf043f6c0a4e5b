"""Problems for the sparse solvers, and their duality gaps as computed from weights alone."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import entr, expit
from threadpoolctl import threadpool_limits

from brainmine.imaging.connectivity import connect
from brainmine.numerics.sparse.features import Features
from brainmine.numerics.sparse.losses import Loss
from brainmine.numerics.sparse.path import PathSolver
from brainmine.numerics.sparse.penalty import Penalty
from scripts.bench._race import CORES, timed
from scripts.common import DATA

ABIDE = DATA / "cohorts/abide"
GAP = 1e-4


def standardised(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))


def abide_edges() -> tuple[np.ndarray, np.ndarray]:
    """Standardised Fisher z of 871 people by 6,670 edges, and the diagnosis as -1 or 1."""
    people = pd.read_csv(ABIDE / "folds.tsv", sep="\t").merge(pd.read_csv(ABIDE / "index.csv"))
    upper = np.triu_indices(116, 1)
    series = (np.load(ABIDE / f"series/{name}.npy") for name in people["FILE_ID"])
    edges = np.array([connect(each, "correlation").weights[upper] for each in series], float)
    return standardised(edges), np.where(people["DX_GROUP"] == 1, 1.0, -1.0)


def l21_gap(x: np.ndarray, y: np.ndarray, weights: np.ndarray, alpha: float) -> float:
    """For centred data, as a share of the empty model's objective."""
    residuals, n = y - x @ weights, len(y)
    primal = (residuals**2).sum() / (2 * n) + alpha * np.linalg.norm(weights, axis=1).sum()
    point = residuals * min(1, n * alpha / np.linalg.norm(x.T @ residuals, axis=1).max())
    return (primal - ((point * y).sum() - (point**2).sum() / 2) / n) / ((y**2).sum() / (2 * n))


def logistic_gap(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, alpha: float, intercept: bool = True
) -> float:
    """With the best intercept, or none; as a share of the empty model's objective."""
    scores, share = x @ weights, (y > 0).mean()
    scores += intercept * brentq(lambda b: y @ expit(-y * (scores + b)), -30, 30)
    wrong = expit(-y * scores)
    wrong *= min(1, len(y) * alpha / np.abs(x.T @ (y * wrong)).max())
    primal = np.logaddexp(0, -y * scores).mean() + alpha * np.abs(weights).sum()
    return (primal - (entr(wrong) + entr(1 - wrong)).mean()) / (entr(share) + entr(1 - share))


def solve_path(x: np.ndarray, loss: Loss, alphas: np.ndarray, **terms: float) -> list[np.ndarray]:
    penalty = Penalty.of((x.shape[1], len(loss.targets)), **terms)
    solver = PathSolver(Features.of(x), np.ones((len(x), 1)), loss, penalty, GAP)
    return [solver.solve(alpha).dense(x.shape[1]) for alpha in alphas]


def fastest(peers: dict[str, Callable[[], Any]]) -> tuple[str, float, Any]:
    """The name, time and result of the fastest, which also gets a try on all cores."""
    with warnings.catch_warnings(action="ignore"):
        outcomes = {name: timed(work) for name, work in peers.items()}
        best, *others = sorted(outcomes, key=lambda name: outcomes[name][0])
        with threadpool_limits(CORES):
            seconds = min(outcomes[best][0], timed(peers[best])[0])
    slower = ", ".join(f"{name} {outcomes[name][0] / seconds:.1f}" for name in others)
    return f"{best} (times as long: {slower})", seconds, outcomes[best][1]

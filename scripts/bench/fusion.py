"""One GFGL fit at 800 x 319 x 20 against cvxpy, and the memory of a fit on 80,000 edges."""

from collections.abc import Iterator

import cvxpy as cp
import numpy as np

from brainmine.methods.sparse import task_graph
from brainmine.numerics.sparse.admm import FusedSolver, Fusion
from brainmine.numerics.sparse.features import Features
from brainmine.numerics.sparse.losses import Squared
from brainmine.numerics.sparse.penalty import Groups
from scripts.bench._race import Race, python, timed
from scripts.bench._sparse_problems import GAP, standardised
from scripts.planted_tasks import planted_tasks


def _against_cvxpy() -> Race:
    x, y, regions = planted_tasks()
    x, y, n = standardised(x), standardised(y), len(x)
    operator = task_graph.laplacian(task_graph.correlated(y, 0.5))
    operator /= np.linalg.norm(operator, 2)
    alpha = strength = 0.1 * np.linalg.norm(x.T @ y, axis=1).max() / n

    def ours() -> np.ndarray:
        fusion = Fusion(operator, Groups.of(regions), strength)
        solver = FusedSolver(Features.of(x), np.ones((n, 1)), Squared.of(y), fusion, GAP)
        return solver.solve(alpha).dense(x.shape[1])

    # The peer at its best: the loss as a quadratic form, and one norm for all regions of a size.
    w, sizes = cp.Variable((x.shape[1], y.shape[1])), np.bincount(regions)
    gram, mixed = cp.psd_wrap(x.T @ x / n), w @ operator
    loss = sum(cp.quad_form(w[:, t], gram) for t in range(y.shape[1])) / 2
    loss += (y**2).sum() / (2 * n) - cp.sum(cp.multiply(x.T @ y / n, w))
    fused = sum(
        np.sqrt(size)
        * cp.sum(cp.norm(cp.reshape(mixed[sizes[regions] == size], (size, -1), "F"), axis=0))
        for size in map(int, np.unique(sizes))
    )
    objective = loss + alpha * cp.sum(cp.norm(w, axis=1)) + strength * fused
    null = (y**2).sum() / (2 * n)
    peer_seconds, _ = timed(
        lambda: cp.Problem(cp.Minimize(objective)).solve(cp.SCS, eps_abs=GAP, eps_rel=GAP)
    )
    peer_value = objective.value
    seconds, w.value = timed(ours, 3)
    check = f"Objective {objective.value / null:.5f} against {peer_value / null:.5f}"
    return Race("GFGL, 800 x 319 x 20", "cvxpy with SCS", seconds, peer_seconds, 50, check=check)


def races() -> Iterator[Race]:
    yield _against_cvxpy()
    data, idle, peak, seconds = map(float, python("-m", "scripts.bench._wide_job")[1].split())
    yield Race(
        "Peak memory of a tuned lasso and its path, 1,000 x 80,000, data included",
        "3 times the data",
        peak,
        3 * data,
        1,
        "MB",
        f"{peak / data:.2f} times the data, or {(peak - idle) / data:.2f} without Python and its "
        f"libraries; {seconds:.0f} s",
    )

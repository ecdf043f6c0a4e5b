"""The L1 logistic path on ABIDE's edges, and its bootstraps, at a duality gap of 1e-4.

Bootstraps go through `Learner`, as a study's do: each is standardised anew, and gives its table
of biomarkers.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from celer import celer_path
from skglm import SparseLogisticRegression
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Edges
from brainmine.core.regions import Regions
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.evaluation import replication
from brainmine.evaluation.resampling import bootstrap_rows
from brainmine.evaluation.validation import Learner
from brainmine.methods.preparation import Preparation
from brainmine.methods.sparse.penalised import SparseLogistic
from brainmine.numerics.sparse.losses import Logistic
from scripts.bench._race import Race, timed
from scripts.bench._sparse_problems import GAP, abide_edges, fastest, logistic_gap, solve_path

BOOTSTRAPS, TIMED = 100, 10
ALPHA = 0.03
"""About what tuning picks."""


def _celer(x: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """It has no intercept, which makes its problem a little easier."""
    options = {"tol": GAP, "use_PN": True, "prune": True, "max_iter": 100}
    return celer_path(np.asfortranarray(x), y, "logreg", alphas=alphas * len(y), **options)[1].T


def _skglm(x: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> list[np.ndarray]:
    """1e-6 is the loosest power of ten that reaches the gap on the whole path."""
    tolerance = 1e-6 if len(alphas) > 1 else 1e-5
    model, x = SparseLogisticRegression(tol=tolerance, warm_start=True), np.asfortranarray(x)
    return [model.set_params(alpha=alpha).fit(x, y).coef_[0].copy() for alpha in alphas]


def _liblinear(x: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> list[np.ndarray]:
    """It has no warm start, and would take half a minute over a path."""
    model = LogisticRegression(l1_ratio=1, solver="liblinear", fit_intercept=False)
    return [model.set_params(C=1 / (len(y) * alpha)).fit(x, y).coef_[0] for alpha in alphas]


PEERS = {"celer": _celer, "skglm": _skglm}


def _path(x: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> Race:
    ours = partial(solve_path, x.astype(np.float32), Logistic.of(y[:, None]), alphas, entrywise=1)
    seconds, weights = timed(ours, 3)
    peer, peer_seconds, found = fastest({n: partial(f, x, y, alphas) for n, f in PEERS.items()})
    gaps = (
        max(logistic_gap(x, y, w.ravel(), a, intercept) for w, a in zip(each, alphas, strict=True))
        for each, intercept in ((weights, True), (found, not peer.startswith("celer")))
    )
    check = "Largest gap {:.1e} against {:.1e}".format(*gaps)
    return Race("L1 logistic path, 871 x 6,670", peer, seconds, peer_seconds, 5, check=check)


def _bootstraps(x: np.ndarray, y: np.ndarray, along_path: bool) -> Race:
    view = View.of(x.astype(np.float32), Edges(Regions.numbered(116), "fisher-z"))
    model, target = SparseLogistic(alpha=ALPHA, path=along_path), Target.of_classes(y)
    learner = Learner(model, Cohort.of({"v": view}), Preparation(scaling=model.scaling))

    def ours(number: int) -> tuple[np.ndarray, np.ndarray]:
        fit = replication.bootstrap_fit(learner, target, number)
        replication.selections(fit, 0)
        if path := fit.path():
            return np.array([point.penalty for point in path]), path[-1].support
        return np.array([ALPHA]), fit.solution.support

    seconds, results = timed(lambda: list(map(ours, range(TIMED))), 2)  # as has the best peer
    count = 1 if along_path else TIMED

    def theirs(solve: Callable) -> list[np.ndarray]:
        draws = (bootstrap_rows(learner.cohort, target, 0, number) for number in range(count))
        return [solve(scale(x[r]), y[r], results[0][0])[-1] for r in draws]

    peers = PEERS if along_path else PEERS | {"scikit-learn": _liblinear}
    peer, peer_seconds, found = fastest({n: partial(theirs, f) for n, f in peers.items()})
    first, second = set(results[0][1]), set(np.flatnonzero(found[0]))
    return Race(
        f"{BOOTSTRAPS} bootstraps, {'whole path' if along_path else 'one penalty'} ({TIMED} timed)",
        f"{peer}; {count} timed",
        seconds * BOOTSTRAPS / TIMED,
        peer_seconds * BOOTSTRAPS / count,
        8,
        check=f"{len(first)} edges against {len(second)}, {len(first & second)} shared",
    )


def races() -> Iterator[Race]:
    x, y = abide_edges()
    alphas = np.abs(x.T @ (y - y.mean())).max() / (2 * len(y)) * np.geomspace(1, 0.01, 50)
    _skglm(x, y, alphas[:3])  # compiles it
    yield _path(x, y, alphas)
    yield _bootstraps(x, y, along_path=True)
    yield _bootstraps(x, y, along_path=False)

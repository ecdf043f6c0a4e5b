"""Nested cross-validation of ridge and logistic regression on 871 people by 19,900 edges."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Edges
from brainmine.core.regions import Regions
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.evaluation.validation import Fold, Learner, folds_of
from brainmine.methods.linear.dense import ALPHAS, Logistic, Ridge
from brainmine.pipeline.parallel import spread
from scripts.bench._race import CORES, Race, timed

FOLDS, PEER_FOLDS = 10, 2


def races() -> Iterator[Race]:
    rng = np.random.default_rng(0)
    labels, split = rng.integers(2, size=871), np.arange(871) % FOLDS
    values = rng.standard_normal((871, 19_900)) + rng.standard_normal((871, 30)) @ rng.normal(
        0, 0.15, (30, 19_900)
    )
    values[:, :600] += 0.18 * labels[:, None]
    values = (values / np.sqrt(values.var(axis=0).sum())).astype(np.float32)
    target, compared = (
        Target.of_classes(labels),
        np.concatenate([np.flatnonzero(split == f) for f in range(PEER_FOLDS)]),
    )

    def one_fold(learner: Learner, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        scores = fold.predict_many(learner, [target])[0, :, 1]
        fold.shared.clear()
        return fold.is_test, scores

    def ours(model: Ridge | Logistic) -> np.ndarray:
        cohort = Cohort.of({"v": View.of(values, Edges(Regions.numbered(200), "fisher-z"))})
        scores = np.empty(871)
        for rows, found in spread(
            [partial(one_fold, Learner(model, cohort), fold) for fold in folds_of(split)], CORES
        ):
            scores[rows] = found
        return scores[compared]

    def theirs(search: GridSearchCV) -> np.ndarray:
        folds = (split == fold for fold in range(PEER_FOLDS))
        return np.concatenate(
            [search.fit(values[~t], labels[~t]).decision_function(values[t]) for t in folds]
        )

    for model, peer, grid, scoring in (
        (Ridge(), RidgeClassifier(), {"alpha": ALPHAS}, "roc_auc"),
        (Logistic(), LogisticRegression(max_iter=1000), {"C": 10 / ALPHAS}, "neg_log_loss"),
    ):
        seconds, scores = timed(partial(ours, model), 2)
        peer_seconds, peer_scores = timed(
            partial(theirs, GridSearchCV(peer, grid, scoring=scoring, n_jobs=CORES))
        )
        aucs = [roc_auc_score(labels[compared], found) for found in (scores, peer_scores)]
        yield Race(
            f"Nested {type(model).__name__.lower()}, 10 folds, 9 penalties",
            f"GridSearchCV ({PEER_FOLDS} folds timed, scaled up)",
            seconds,
            peer_seconds * FOLDS / PEER_FOLDS,
            25,
            check="AUC {:.3f} against {:.3f}".format(*aucs),
        )

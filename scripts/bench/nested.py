"""Nested cross-validation of ridge and logistic regression on 1,032 people by 19,900 edges."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

from brainmine.core.arrays import codes
from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Edges
from brainmine.core.regions import Regions
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.evaluation.validation import Fold, Learner, folds_of
from brainmine.imaging.connectivity import connect
from brainmine.methods.linear.dense import ALPHAS, Logistic, Ridge
from brainmine.pipeline.parallel import spread
from scripts.bench._race import CORES, Race, timed
from scripts.common import DATA

ABIDE = DATA / "cohorts/abide"
FOLDS, PEER_FOLDS = 10, 2


def _edges(series: np.ndarray) -> np.ndarray:
    """Three measures of 116 regions give as many real edges as one of 200 would."""
    upper, kinds = np.triu_indices(116, 1), ("correlation", "partial", "matrix-log")
    return np.concatenate([connect(series, kind).weights[upper] for kind in kinds])[:19_900]


def races() -> Iterator[Race]:
    people = pd.read_csv(ABIDE / "folds.tsv", sep="\t").merge(pd.read_csv(ABIDE / "index.csv"))
    labels, split = (people["DX_GROUP"] == 1).to_numpy(), codes(people["fold"].to_numpy())
    values = np.array([_edges(np.load(ABIDE / f"series/{name}.npy")) for name in people["FILE_ID"]])
    values = np.nan_to_num(values - np.nanmean(values, axis=0))
    values = (values / np.sqrt(values.var(axis=0).sum())).astype(np.float32)
    target = Target.of_classes(labels)
    compared = np.concatenate([np.flatnonzero(split == fold) for fold in range(PEER_FOLDS)])

    def one_fold(learner: Learner, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        scores = fold.predict_many(learner, [target])[0, :, 1]
        fold.shared.clear()
        return fold.is_test, scores

    def ours(model: Ridge | Logistic) -> np.ndarray:
        cohort = Cohort.of({"v": View.of(values, Edges(Regions.numbered(200), "fisher-z"))})
        scores = np.empty(len(labels))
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

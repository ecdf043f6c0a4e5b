"""ABIDE from files to scores, as a careful nilearn user would write it. Prints the AUC."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from nilearn.connectome import ConnectivityMeasure
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

from scripts.common import DATA

ABIDE = DATA / "cohorts/abide"


def fold_scores(series: list, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    measure = ConnectivityMeasure(kind="tangent", vectorize=True, discard_diagonal=True)
    train = measure.fit_transform([series[row] for row in np.flatnonzero(~test)])
    model = LogisticRegressionCV(
        Cs=np.logspace(-3, 1, 9), cv=5, scoring="neg_log_loss", max_iter=1000
    )
    model.fit(train, labels[~test])
    return model.decision_function(measure.transform([series[row] for row in np.flatnonzero(test)]))


if __name__ == "__main__":
    people = pd.read_csv(ABIDE / "folds.tsv", sep="\t").merge(pd.read_csv(ABIDE / "index.csv"))
    series = [
        scale(np.load(ABIDE / f"series/{name}.npy").astype(float)) for name in people["FILE_ID"]
    ]
    labels, tests = (
        (people["DX_GROUP"] == 1).to_numpy(),
        [(people["fold"] == f).to_numpy() for f in people["fold"].unique()],
    )
    scores = Parallel(-1)(delayed(fold_scores)(series, labels, test) for test in tests)
    print(roc_auc_score(np.concatenate([labels[test] for test in tests]), np.concatenate(scores)))

"""The graph methods on cohorts without signal: false alarms when mining, and AUC as models."""

import numpy as np
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Columns, Edges
from brainmine.core.regions import Regions
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.evaluation.resampling import Shuffler
from brainmine.evaluation.validation import Fold, Learner
from brainmine.methods.base import Shuffles
from brainmine.methods.entry import Entry
from brainmine.methods.preparation import Preparation
from brainmine.methods.registry import REGISTRY
from brainmine.methods.training import Training
from scripts.common import on_all_cores

COHORTS, MODEL_COHORTS, PEOPLE, REGIONS = 200, 30, 80, 12
PERMUTATIONS = 19
# `joint-subgraphs` takes two graph views, and has its own null cohorts in `coupled_planted`.
ENTRIES = [
    e for e in REGISTRY.values() if e.source.startswith("graphs.") and e.name != "joint-subgraphs"
]


def null_cohort(entry: Entry, seed: int, confounded: bool) -> tuple[Cohort, Target]:
    """Sites and age shape the edges. If `confounded` they, and only they, shape the labels."""
    rng, layout = np.random.default_rng(seed), Edges(Regions.numbered(REGIONS), "fisher-z")
    sites, age, width = (
        np.arange(PEOPLE) % 2,
        rng.standard_normal((PEOPLE, 1)),
        len(layout.pairs[0]),
    )
    shared = rng.standard_normal((PEOPLE, 3)) @ rng.normal(0, 0.1, (3, width))
    values = rng.normal(0.2, 0.15, (2, width))[sites] + shared + age * rng.normal(0, 0.1, width)
    views = {"fmri": View.of(values + rng.normal(0, 0.15, values.shape), layout)}
    if "vector" in entry.views:
        views["side"] = View.of(rng.standard_normal((PEOPLE, 3)), Columns.named(("a", "b", "c")))
    labels = confounded * (2 * sites - 1 + age[:, 0]) + rng.logistic(size=PEOPLE) > 0
    variables = View.of(age, Columns.named(("age",)))
    return Cohort.of(views, sites=sites, variables=variables), Target.of_classes(labels)


def raises_alarm(entry: Entry, seed: int) -> bool:
    (cohort, target), miner = null_cohort(entry, seed, True), entry.method()
    training = Training(cohort, Preparation(confounds=("age",), scaling=miner.scaling), seed)
    plain, matched = (Shuffler.of(cohort, target, seed, nuisance) for nuisance in ((), ("age",)))
    numbers = range(PERMUTATIONS)
    shuffles = Shuffles(np.array([plain.order(n) for n in numbers]), matched.targets(numbers))
    found = miner.mine(training, target, miner.null(training, target, shuffles))
    return bool((found.biomarkers["p_corrected"] <= 0.05).any())


def held_out_auc(entry: Entry, seed: int) -> float:
    (cohort, target), model = null_cohort(entry, seed, False), entry.method()
    learner, is_test = (
        Learner(model, cohort, Preparation(scaling=model.scaling)),
        np.arange(PEOPLE) < 30,
    )
    return roc_auc_score(
        target.labels[is_test], Fold(is_test).predict_many(learner, [target])[0, :, 1]
    )


def _row(name: str) -> dict:
    entry = REGISTRY[name]
    row = {"Method": f"`{name}`", "Family-wise error (95%)": "", "AUC (standard error)": ""}
    if "mine" in entry.stages and entry.method().reads_target:
        alarms = sum(raises_alarm(entry, seed) for seed in range(COHORTS))
        low, high = binomtest(alarms, COHORTS).proportion_ci()
        row["Family-wise error (95%)"] = f"{alarms / COHORTS:.3f} ({low:.3f} to {high:.3f})"
    if "fit" in entry.stages:
        aucs = [held_out_auc(entry, seed) for seed in range(MODEL_COHORTS)]
        error = np.std(aucs, ddof=1) / np.sqrt(len(aucs))
        row["AUC (standard error)"] = f"{np.mean(aucs):.3f} ({error:.3f})"
    return row


def tables() -> dict[str, list[dict]]:
    return {"graph nulls": on_all_cores(_row, ((entry.name,) for entry in ENTRIES))}

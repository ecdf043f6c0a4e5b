"""Paths, stability and the replication of selections, from study file to report."""

import numpy as np
import pytest

from brainmine.core.target import Target
from brainmine.evaluation import path, replication
from brainmine.evaluation.resampling import Shuffler
from brainmine.evaluation.validation import Learner
from brainmine.methods.preparation import Preparation
from brainmine.methods.sparse.penalised import Lasso, Mfl
from brainmine.numerics.sparse import path as solver
from brainmine.report import verdicts
from brainmine.report.paths import at_size
from tests.cohorts import cohort, cross_validate
from tests.studies import computed, metrics, model_folder, run, study, table


def test_stability_counts_features_in_over_nine_tenths_of_the_supports():
    assert path.stability([np.array([3, 5])] * 10)["stable_share"] == 1
    found = path.stability([np.array([1, 2])] * 9 + [np.array([1, 7, 8])])
    assert found == pytest.approx(
        {"bootstrap_size": 2.1, "stable": 1, "stable_share": 1 / 2.1, "stable_share_of_ever": 1 / 4}
    )
    assert np.isnan(path.stability([np.zeros(0, int)] * 3)["stable_share"])


def test_a_row_of_the_path_is_what_fits_at_that_penalty_give(lab):
    models = [{"method": "mfl", "tolerance": 1e-8}, "sparse-multinomial", "ridge"]
    file = study(lab, target="stage", models=models, bootstraps=4)
    finished = run(file, "report")
    found = table(model_folder(finished, "mfl") / "path.tsv")
    row, problem = found.iloc[20], finished.problems["a"]
    _, people, preparation, _ = problem.setting(problem.analysis.models[0])
    learner = Learner(Mfl(alpha=row["penalty"], tolerance=1e-8), people, preparation, problem.seed)
    calls = cross_validate(learner, problem.target, problem.splits[0]).calls
    assert row["accuracy"] == pytest.approx((calls == problem.target.values).mean())
    fits = (replication.bootstrap_fit(learner, problem.target, n) for n in range(4))
    selected = [set(fit.biomarkers()["name"]) for fit in fits]
    assert row["bootstrap_size"] == np.mean(list(map(len, selected)))
    assert row["stable"] == len(set.intersection(*selected)) > 0
    assert at_size(found, "accuracy", row["size"]) == pytest.approx(row["accuracy"])

    markers = table(model_folder(finished, "sparse-multinomial") / "biomarkers.tsv")
    by_task = markers.filter(like="stability_")
    assert by_task.shape[1] == 3
    assert (by_task.max(axis=1) <= markers["stability"]).all()
    assert (by_task.min(axis=1) < markers["stability"]).any()
    assert not (model_folder(finished, "ridge") / "path.tsv").exists()
    assert "At equal model size" in (finished.root / "report/index.html").read_text()
    assert (finished.root / "report/figures/analyses/a/paths.png").is_file()

    next(finished.root.rglob("mfl/fold-0-1-paths.npz")).unlink()
    assert computed(run(file, "report")) == {"a: cross-validation": 1}


def test_a_study_file_may_supply_a_code_a_graph_or_an_operator(lab):
    code = {"none": [1, 1], "mild": [-1, 0], "severe": [0, -1]}
    quick = {"alpha": 0.1, "path": False}
    finished = run(study(lab, target="stage", models=[quick | {"method": "mfl", "code": code}]))
    assert "weight_none vs severe" in table(model_folder(finished, "mfl") / "biomarkers.tsv")

    fused = quick | {"method": "gfl-mtfl", "fusion": 0.2}
    models = [
        fused | {"name": "graph", "graph": [["score", "memory", -0.5]], "operator": "edges"},
        fused | {"name": "matrix", "operator": [[1], [1]]},
    ]
    finished = run(study(lab, "fused", target=["score", "memory"], models=models))
    assert metrics(finished, "graph")["nmse"] == pytest.approx(metrics(finished, "matrix")["nmse"])


def test_turning_the_path_off_removes_its_results(lab):
    run(study(lab, models=[{"method": "lasso", "alpha": 0.1}]), "report")
    finished = run(study(lab, models=[{"method": "lasso", "alpha": 0.1, "path": False}]), "report")
    assert not list(finished.root.rglob("*path*.*"))


def test_a_fit_that_stops_short_is_reported(lab, monkeypatch):
    monkeypatch.setattr(solver, "MAX_STEPS", 0)
    finished = run(study(lab, models=[{"method": "lasso", "alpha": 0.05}]), "report")
    assert metrics(finished, "lasso")["details"]["duality_gap"] > 1e-4
    assert "4 of its fits stopped short" in (finished.root / "report/index.html").read_text()


@pytest.mark.parametrize(("copies", "replicates"), [(1, True), (100, False)])
def test_a_selection_among_near_copies_predicts_but_does_not_replicate(copies, replicates):
    rng = np.random.default_rng(0)
    causes, values = rng.standard_normal((120, 4)), rng.standard_normal((120, 400))
    values[:, : 4 * copies] = np.repeat(causes, copies, axis=1) + 0.05 * values[:, : 4 * copies]
    target = Target.of_scores(causes.sum(axis=1) + rng.standard_normal(120))
    learner = Learner(Lasso(alpha=0.2), cohort(values), Preparation(scaling="standardise"))
    shuffler = Shuffler.of(learner.cohort, target, 0)
    found = replication.verdict([replication.split_half(learner, shuffler, n) for n in range(5)], 8)
    first = verdicts._replication({"replication": found})[0]
    assert "selected features" in first.text
    assert found["replicates"] == replicates != first.warns


def test_shuffled_fits_are_compared_at_the_size_of_the_real_ones():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((400, 20))
    target = Target.of_scores(values[:, :12].sum(axis=1))
    learner = Learner(Lasso(alpha=0.15), cohort(values), Preparation(scaling="standardise"))
    shuffler = Shuffler.of(learner.cohort, target, 0)
    found = replication.verdict([replication.split_half(learner, shuffler, n) for n in range(5)], 5)
    # Two random draws of 12 in 20, with random signs, share 30%.
    assert found["selection"]["shuffled_overlap"] == pytest.approx(0.3, abs=0.15)

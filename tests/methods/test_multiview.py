"""The multi-view models: their options, their planted wins, and what they refuse."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from brainmine.core.cohort import Cohort
from brainmine.core.errors import InputError
from brainmine.core.stored import pack, unpack
from brainmine.core.target import Target
from brainmine.evaluation.validation import Learner
from brainmine.methods.multiview.profiles import closest
from brainmine.methods.multiview.tuning import Split
from brainmine.methods.preparation import Preparation
from brainmine.methods.registry import REGISTRY
from tests import studies
from tests.cohorts import columns
from tests.methods import test_contract as contract

LABELS = np.arange(400) % 2
TRAIN, TEST = np.arange(100), np.arange(100, 400)


def cohort_of(arrays, prefixes="xxxxxxxxx", **known):
    views = {f"v{at}": columns(array, prefixes[at]) for at, array in enumerate(arrays)}
    return Cohort.of(
        views, present={n: ~np.isnan(v.values[:, 0]) for n, v in views.items()}, **known
    )


def fitted(name, cohort, rows=TRAIN, target=None, confounds=(), **keys):
    model = REGISTRY[name].method(**keys)
    learner = Learner(model, cohort, Preparation(confounds=confounds, scaling=model.scaling))
    return learner.fit(target or Target.of_classes(LABELS), rows)


def auc(fit, cohort):
    return roc_auc_score(LABELS[TEST], fit.predict(cohort[TEST])[:, 1])


def drawn(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal((400, width)) + shift * LABELS[:, None] for width, shift in shapes]


def cases(*rows):
    ids = ["-".join(map(str, (name, *keys.values()))) for name, keys in rows]
    return pytest.mark.parametrize(("name", "keys"), rows, ids=ids)


@cases(
    ("multiview-svm", {}),
    ("multiview-svm", {"rank": "full"}),
    ("multiview-svm", {"kernel": "rbf"}),
    ("tmvfs", {"classifier": "product"}),
    ("tmvfs", {"classifier": "product", "kernel": "rbf"}),
    ("tpfs", {}),
    ("mvm", {}),
    ("mvm", {"loss": "squared-hinge"}),
    ("mkl", {"rule": "polynomial"}),
    ("mkl", {"rule": "generalised", "features": 8}),
)
def test_a_product_of_views_is_found(name, keys):
    first, second = drawn((4, 0), (4, 0))
    second[:, 0] = np.abs(second[:, 0]) * np.sign(first[:, 0]) * (2 * LABELS - 1)
    cohort = cohort_of([first, second])
    fit = fitted(name, cohort, **keys)
    assert auc(fit, cohort) > 0.75 > 0.6 > auc(fitted("ridge", cohort), cohort)
    assert fit.biomarkers()["name"][:2].tolist() == ["x0", "x0"]
    if name == "tpfs":
        assert fit.files()["pairs.tsv"].loc[0, ["first", "second"]].tolist() == ["x0", "x0"]


@cases(
    ("mkl", {}),
    ("mkl", {"norm": 1, "kernels": ["linear", "rbf"]}),
    ("mkl", {"rule": "alignment"}),
    ("mkl", {"rule": "polynomial"}),
    ("mkl", {"rule": "generalised"}),
    ("mkl", {"rule": "generalised", "features": 10}),
    ("kernel-fusion", {"kernels": "rbf"}),
    ("kernel-fusion", {"select": "features"}),
    ("metric-learning", {"components": 5}),
    ("multiview-svm", {"kernel": "rbf"}),
    ("tmvfs", {"classifier": "product"}),
    ("tpfs", {}),
    ("svm-rfe", {}),
    ("sclda", {}),
    ("co-regularised", {}),
)
def test_beside_a_view_of_noise_the_saved_model_is_the_one_that_was_scored(name, keys):
    cohort = cohort_of(drawn((4, 1), (120, 0)))
    fit, arrays = fitted(name, cohort, **keys), {}
    assert auc(fit, cohort) > 0.8
    assert fit.biomarkers()["view"][0] == "v0"
    saved = unpack(pack(fit.pipeline(), arrays), arrays)
    odds = np.diff(np.log(saved.predict(cohort[TRAIN])))[:, 0]
    model = REGISTRY[name].method(**keys | fit.tuned)
    scores = next(model.candidates(Split.of(fit.training, fit.target))).scores[:, 0]
    assert np.corrcoef(odds, scores)[0, 1] == pytest.approx(1, abs=1e-6)
    assert abs(odds.mean()) < 0.3


@pytest.mark.parametrize("confounds", [(), ("c0",)])
@cases(
    ("svm-rfe", {"keep": 10}),
    ("tmvfs", {"share": 0.1}),
    ("tpfs", {"share": 0.1}),
    ("metric-learning", {}),
    ("mkl", {"rule": "generalised", "features": 10, "sparsity": 1}),
)
def test_held_out_scores_find_nothing_in_noise(name, keys, confounds):
    *arrays, confound = drawn((130, 0), (110, 0), (1, 1))
    cohort = cohort_of(arrays, variables=columns(confound, "c"))
    fit = fitted(name, cohort, confounds=confounds, cost=1, **keys)
    assert roc_auc_score(LABELS[TRAIN], fit.held_out[:, 1]) < 0.68


def test_tmvfs_on_one_view_is_elimination_under_a_gaussian_kernel():
    (values,) = drawn((8, 0))
    values[:, 3] *= np.where(LABELS, 3, 0.3)
    cohort = cohort_of([values])
    fit = fitted("tmvfs", cohort, kernel="rbf", classifier="product", share=0.25)
    assert fit.biomarkers()["name"][0] == "x3"
    assert auc(fit, cohort) > 0.8 > 0.7 > auc(fitted("svm-rfe", cohort), cohort)


@pytest.mark.parametrize(
    ("means", "directions"), [([[0, 0], [1, 1], [2, 2]], 1), (np.eye(3, 2), 2)]
)
def test_sclda_finds_the_regions_and_the_directions_of_three_classes(means, directions):
    labels, arrays = np.arange(400) % 3, drawn((15, 0), (15, 0))
    for values in arrays:
        values[:, :2] += 1.5 * np.array(means)[labels]
    cohort = cohort_of(arrays)
    fit = fitted("sclda", cohort, target=Target.of_classes(labels))
    assert set(fit.files()["regions.tsv"]["region"][:2]) == {"x0", "x1"}
    assert fit.tuned["directions"] == directions
    assert roc_auc_score(labels[TEST], fit.predict(cohort[TEST]), multi_class="ovr") > 0.9


def test_mkl_scores_uniform_weights_beside_its_own():
    cohort = cohort_of(drawn((4, 0.8), (10, 0), (10, 0)))
    fit, uniform = fitted("mkl", cohort, norm=1), fitted("mkl", cohort, rule="uniform")
    scores = fit.files()["uniform.tsv"].set_index("weights")["auc"]
    for name, own in (("learned", fit), ("uniform", uniform)):
        assert scores[name] == pytest.approx(roc_auc_score(LABELS[TRAIN], own.held_out[:, 1]))
    assert fit.details["kernel_weights"]["v0"] > 0.5


@pytest.mark.parametrize("rule", ["polynomial", "generalised"])
def test_a_nonlinear_kernels_gain_is_not_credited_to_its_weights(rule):
    first, second = drawn((2, 0), (2, 0))
    second[:, 0] = np.abs(second[:, 0]) * np.sign(first[:, 0]) * (2 * LABELS - 1)
    details = fitted("mkl", cohort_of([first, second]), rule=rule).details
    learned, uniform = (details["inner_scores"][key]["auc"] for key in ("learned", "uniform"))
    assert uniform > 0.75
    assert learned == pytest.approx(uniform, abs=0.05)
    assert sum(details["kernel_weights"].values()) == pytest.approx(1)


def test_the_report_shows_kernel_weights_and_the_score_of_equal_ones(lab):
    models = ["mkl", {"method": "mkl", "name": "equal", "rule": "uniform"}]
    finished = studies.run(studies.study(lab, models=models), "report")
    page, details = finished.report.read_text(), studies.metrics(finished, "mkl")["details"]
    assert f"anatomy {details['kernel_weights']['anatomy']:.0%}" in page
    assert f"{details['inner_scores']['uniform']['auc']:.2f} with equal weights" in page
    assert page.count("with learned weights") == 1


def test_uniform_weights_on_real_mice_rank_them_as_scikit_learn_does(data):
    gene, lipid, genotype = (
        pd.read_csv(data / f"benchmarks/nutrimouse/{n}.csv").to_numpy()
        for n in ("gene", "lipid", "genotype")
    )
    rows, target = np.flatnonzero(np.arange(40) % 4), Target.of_classes(genotype[:, 0])
    fit = fitted("mkl", cohort := cohort_of([gene, lipid]), rows, target, rule="uniform", cost=1)
    joined = np.hstack(
        [(x - x[rows].mean(0)) / x[rows].std(0) / x.shape[1] ** 0.5 for x in (gene, lipid)]
    )
    peer = SVC(kernel="linear", C=0.5**0.5).fit(joined[rows], target.labels[rows])
    odds = np.diff(np.log(fit.predict(cohort)))[:, 0]
    assert np.corrcoef(odds, peer.decision_function(joined))[0, 1] > 0.99999


def with_gaps():
    first, second = drawn((20, 0.4), (20, 0.4))
    first[12:56], second[56:100] = np.nan, np.nan
    first[100:150], second[150:200] = np.nan, np.nan
    return first, second


@pytest.mark.parametrize("name", ["imsf", "isfs"])
def test_keeping_people_who_lack_a_view_beats_dropping_them(name):
    cohort = cohort_of(with_gaps())
    fit = fitted(name, cohort)
    assert auc(fit, cohort) > auc(fitted(name, cohort, np.arange(12)), cohort) + 0.03
    assert set(fit.files()["profiles.tsv"]["model"]) == {"v0", "v1", "v0 + v1"}
    assert len(fit.biomarkers()) == fit.details["selected"]


@pytest.mark.parametrize("name", ["imsf", "isfs"])
def test_an_unseen_profile_is_predicted_from_the_views_that_it_has(name):
    first, second = drawn((5, 1), (5, 1))
    second[TEST] = np.nan
    assert auc(fitted(name, cohort := cohort_of([first, second])), cohort) > 0.8


@pytest.mark.parametrize("name", ["imsf", "isfs"])
def test_people_whose_only_view_goes_unused_are_listed(name):
    first, second = drawn((4, 1), (4, 1))
    first[:5], second[5:] = np.nan, np.nan
    table = fitted(name, cohort_of([first, second]), alpha=0.1).files()["profiles.tsv"]
    assert table[["profile", "samples", "model"]].to_numpy().tolist() == [
        ["v0", 95, "v0"],
        ["v1", 5, "v0"],
    ]
    assert table["view_weight"][1] == 0


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ["imsf", "isfs"])
def test_a_view_that_no_control_has_cannot_be_adjusted_on_controls_and_is_left_out(name):
    first, second, confound = drawn((3, 1), (3, 1), (1, 0))
    second[LABELS == 0] = np.nan
    preparation = Preparation(confounds=("c0",), controls_only=True, scaling="standardise")

    def predicted(*arrays):
        cohort = cohort_of(arrays, variables=columns(confound, "c"))
        learner = Learner(REGISTRY[name].method(), cohort, preparation)
        return learner.fit(Target.of_classes(LABELS), TRAIN).predict(cohort[TEST])

    np.testing.assert_allclose(predicted(first, second), predicted(first))


def test_imsf_reaches_the_conic_optimum_on_views_standardised_where_observed():
    arrays, y = [a[TRAIN] for a in with_gaps()], LABELS + drawn((1, 0))[0][:, 0] / 3
    fit = fitted("imsf", cohort_of(with_gaps()), target=Target.of_scores(y), alpha=0.1)
    x = np.nan_to_num(np.hstack([(a - np.nanmean(a, 0)) / np.nanstd(a, 0) for a in arrays]))
    y, w, b, groups = y[TRAIN], cp.Variable((40, 3)), cp.Variable(3), np.split(TRAIN, [12, 56])
    scores = [x[rows] @ w[:, t] + b[t] for t, rows in enumerate(groups)]
    standard = (y - y.mean()) / y.std()
    loss = sum(
        cp.sum_squares(standard[r] - s) / (6 * len(r)) for r, s in zip(groups, scores, strict=True)
    )
    cp.Problem(cp.Minimize(loss + 0.1 * cp.sum(cp.norm(w, axis=1)))).solve()
    expected = y.mean() + y.std() * np.concatenate([s.value for s in scores])
    np.testing.assert_allclose(fit.predict(fit.training.raw)[:, 0], expected, atol=2e-3)


def test_imsf_with_one_profile_is_the_lasso():
    arrays = drawn((5, 1), (8, 0.3))
    fit = fitted("imsf", cohort_of(arrays), target=Target.of_scores(LABELS), alpha=0.05)
    x = np.hstack(arrays)
    x = (x - x[TRAIN].mean(0)) / x[TRAIN].std(0)
    expected = Lasso(0.05 * LABELS.std()).fit(x[TRAIN], LABELS[TRAIN]).predict(x)
    np.testing.assert_allclose(fit.predict(cohort_of(arrays))[:, 0], expected, atol=2e-3)


def test_a_profile_takes_the_largest_within_it_or_else_the_nearest():
    profiles = np.array([[1, 1, 1, 0], [1, 0, 0, 0], [0, 0, 1, 1]], bool)
    has = np.array([[1, 1, 0, 0], [1, 1, 1, 1], [0, 0, 0, 1]], bool)
    assert closest(profiles, has).tolist() == [1, 0, 2]


def test_unsuitable_views_are_refused():
    with pytest.raises(InputError, match="same regions"):
        fitted("sclda", cohort_of(drawn((3, 1), (3, 1)), "xy"))
    with pytest.raises(InputError, match="exactly two views"):
        fitted("tpfs", cohort_of(drawn((3, 1))))
    with pytest.raises(InputError, match="at most 8"):
        fitted("isfs", cohort_of(drawn(*[(1, 1)] * 9)))


@pytest.mark.parametrize(
    "name",
    [
        "multiview-svm",
        "tmvfs",
        "tpfs",
        "mvm",
        "svm-rfe",
        "mkl",
        "kernel-fusion",
        "metric-learning",
        "co-regularised",
        "sclda",
        "structured-sparsity",
        "imsf",
        "isfs",
    ],
)
def test_a_constant_view_does_no_harm(name):
    cohort = cohort_of([*drawn((3, 1.5)), np.ones((400, 3))])
    fit = fitted(name, cohort, np.arange(40))
    assert auc(fit, cohort) > 0.8
    assert fit.biomarkers()["view"][0] == "v0"


def test_sclda_keeps_the_contract_with_two_views_of_the_same_regions(lab, tmp_path, monkeypatch):
    measures = pd.read_csv(lab / "measures.csv", index_col="who")
    (measures + np.random.default_rng(0).standard_normal(measures.shape)).to_csv(lab / "pet.csv")
    monkeypatch.setitem(contract.VIEWS, "graph", ("pet", {"table": "pet.csv"}))
    entry = replace(REGISTRY["sclda"], views=("vector", "graph"))
    finished = contract.run_of(entry, lab)
    contract.test_a_prediction_ignores_test_labels_and_other_test_rows(finished)
    contract.test_a_saved_model_predicts_new_files_as_the_fit_does(entry, finished, tmp_path)
    contract.test_results_depend_on_neither_row_order_nor_workers(entry, finished, lab)
    contract.test_a_model_finds_a_planted_effect(entry, "binary", lab)

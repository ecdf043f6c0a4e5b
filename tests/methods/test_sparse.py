"""The sparse models as users call them, against scikit-learn, cvxpy and brute force."""

import gzip
import tracemalloc
from dataclasses import replace

import cvxpy as cp
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.stats import pearsonr, zscore
from sklearn import linear_model
from sklearn.svm import LinearSVC

from brainmine.core.cohort import Cohort
from brainmine.core.errors import InputError
from brainmine.core.layouts import Columns
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.core.voxels import Voxels
from brainmine.evaluation.validation import Learner
from brainmine.methods import blockwise
from brainmine.methods.preparation import Preparation
from brainmine.methods.sparse import output_codes, task_graph, tasks
from brainmine.methods.sparse.cpm import Cpm
from brainmine.methods.sparse.decoding import OutputCode
from brainmine.methods.sparse.fused import GfglMtfl, GflMtfl, GroupMtfl
from brainmine.methods.sparse.penalised import (
    GroupLasso,
    Lasso,
    Mfl,
    Mtfl,
    SparseLogistic,
    SparseMultinomial,
    SparseSvm,
)
from tests.cohorts import cohort, edges

EXACT = {"tolerance": 1e-10}


def planted(samples=60, width=20, count=3, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((samples, width))
    y = x[:, :3] @ rng.normal(1, 0.5, (3, count)) + noise * rng.standard_normal((samples, count))
    return x, y


def fitted(model, people, target, rows=None, **preparation):
    return Learner(model, people, Preparation(scaling=model.scaling, **preparation)).fit(
        target, rows
    )


def weights(fit):
    return np.vstack(list(fit.weights()[0].values()))


def grouped(x, groups):
    names = tuple(f"x{n}" for n in range(x.shape[1]))
    return View.of(x, Columns(names, names, tuple(map(str, groups))))


def test_mtfl_predicts_as_scikit_learn_on_standardised_data():
    x, y = planted()
    y = y * [1, 10, 100] + 5
    fit = fitted(Mtfl(alpha=0.1, **EXACT), cohort(x), Target.of_scores(y))
    peer = linear_model.MultiTaskLasso(alpha=0.1, tol=1e-12).fit(zscore(x), zscore(y))
    expected = peer.predict(zscore(x)) * y.std(axis=0) + y.mean(axis=0)
    np.testing.assert_allclose(fit.predict(cohort(x)), expected, atol=1e-3)


def test_covariates_are_not_penalised():
    x, y = planted(count=1)
    age = x[:, :1] + y
    people = cohort(x, age)
    fit = fitted(Lasso(alpha=0.05, **EXACT), people, Target.of_scores(y), covariates=("c0",))
    w, b = cp.Variable(20), cp.Variable(2)
    scores = zscore(x) @ w + b[0] + b[1] * age[:, 0]
    loss = cp.sum_squares(zscore(y)[:, 0] - scores) / 120
    cp.Problem(cp.Minimize(loss + 0.05 * cp.norm1(w))).solve(cp.CLARABEL)
    expected = scores.value * y.std() + y.mean()
    np.testing.assert_allclose(fit.predict(people)[:, 0], expected, atol=1e-3)


def test_the_svm_matches_liblinear():
    x, y = planted(count=1, noise=2)
    fit = fitted(SparseSvm(alpha=0.05, **EXACT), cohort(x), Target.of_classes(y[:, 0] > 0))
    peer = LinearSVC(
        penalty="l1", C=1 / (120 * 0.05), intercept_scaling=1e3, tol=1e-6, max_iter=10**5
    )
    np.testing.assert_allclose(weights(fit).T, peer.fit(zscore(x), y[:, 0] > 0).coef_, atol=1e-3)


def test_mfl_minimises_the_mean_loss_of_each_pair_of_classes():
    x, y = planted()
    labels = (y - x[:, :3]).argmax(axis=1)
    fit = fitted(Mfl(alpha=0.1, **EXACT), cohort(x), Target.of_classes(labels))
    w, b, loss = cp.Variable((20, 3)), cp.Variable(3), 0
    for task, (first, second) in enumerate([(0, 1), (0, 2), (1, 2)]):
        rows = np.isin(labels, (first, second))
        scores = zscore(x)[rows] @ w[:, task] + b[task]
        loss += cp.mean(cp.logistic(cp.multiply(np.where(labels[rows] == first, -1, 1), scores)))
    cp.Problem(cp.Minimize(loss + 0.1 * cp.sum(cp.norm(w, axis=1)))).solve(cp.CLARABEL)
    np.testing.assert_allclose(weights(fit), w.value, atol=1e-3)
    table = fit.biomarkers().set_index("name")
    np.testing.assert_allclose(table.loc["x1", "weight_0 vs 2"], w.value[1, 1], atol=1e-3)


def test_with_two_classes_mfl_is_sparse_logistic_regression():
    x, y = planted()
    models = (Mfl(alpha=0.03, **EXACT), SparseLogistic(alpha=0.03, **EXACT))
    first, second = (weights(fitted(m, cohort(x), Target.of_classes(y[:, 0] > 0))) for m in models)
    np.testing.assert_allclose(first, second, atol=1e-5)


@pytest.mark.parametrize("name", ["one-vs-one", "one-vs-rest", "exhaustive"])
def test_decoding_calls_the_nearest_code_word(name):
    code = output_codes.code_matrix(name, tuple("abcd"))
    assert code.shape[1] == {"one-vs-one": 6, "one-vs-rest": 4, "exhaustive": 7}[name]
    output_codes.check_code(dict(zip("abcd", map(tuple, code), strict=True)))
    scores = np.random.default_rng(0).normal(0, 2, (200, code.shape[1]))
    losses = [[np.log1p(np.exp(-c * z))[c != 0].mean() for c in code] for z in scores]
    wrong = np.array([[(c * z < 0).sum() for c in code] for z in scores])
    by_loss, by_signs = (
        OutputCode.of(code, np.ones(4), hamming).outputs(scores) for hamming in (False, True)
    )
    assert (by_loss.argmax(axis=1) == np.argmin(losses, axis=1)).all()
    assert (wrong[np.arange(200), by_signs.argmax(axis=1)] == wrong.min(axis=1)).all()


@pytest.mark.parametrize("name", ["one-vs-one", "one-vs-rest", "exhaustive"])
def test_decoding_the_true_odds_gives_the_true_probabilities(name):
    code, counts = output_codes.code_matrix(name, tuple("abcde")), np.array([4, 24, 24, 24, 24])
    truth = np.random.default_rng(0).dirichlet(counts / 10 + 1, 200)
    scores = np.log((truth @ (code > 0)) / (truth @ (code < 0)))
    np.testing.assert_allclose(OutputCode.of(code, counts, False).outputs(scores), truth, atol=1e-3)
    assert np.isfinite(OutputCode.of(code, counts, False).outputs(1e4 * scores)).all()


def test_a_score_that_no_training_row_has_is_not_predicted():
    x, y = planted()
    y[:40, 2] = np.nan
    fit = fitted(Mtfl(alpha=0.1), cohort(x), Target.of_scores(y + 100), np.arange(40))
    assert len(fit.biomarkers())  # a resample only needs these
    with pytest.raises(InputError, match="training sets has score3"):
        fit.predict(cohort(x))


@pytest.mark.parametrize("model", [Mfl, SparseMultinomial, SparseSvm])
def test_an_empty_model_gives_the_training_shares(model):
    x, _ = planted()
    fit = fitted(model(alpha=10), cohort(x), Target.of_classes(np.repeat([0, 1, 2], [6, 18, 36])))
    np.testing.assert_allclose(fit.predict(cohort(x)), [[0.1, 0.3, 0.6]] * 60, atol=1e-6)
    assert fit.biomarkers().empty


@pytest.mark.parametrize(
    ("model", "keys", "message"),
    [
        (Mfl, {"code": {"a": [1, -1], "b": [1, -1], "c": [-1, 1]}}, "same code word"),
        (Mfl, {"code": {"a": [1, 1], "b": [-1, 1], "c": [0, 1]}}, "a class at -1"),
        (Mfl, {"code": {"a": [1], "b": [-1, 1]}}, "one length"),
        (Mfl, {"code": {"a": [2], "b": [-1]}}, "only 1, -1 and 0"),
        (GflMtfl, {"graph": [["a", "b", 1], ["b", "a", 1]]}, "each link once"),
        (GflMtfl, {"graph": "chain", "threshold": 0.5}, "applies only"),
        (GflMtfl, {"graph": "chain", "operator": [[1], [-1]]}, "not both"),
    ],
)
def test_bad_keys_are_refused(model, keys, message):
    with pytest.raises(ValidationError, match=message):
        model(**keys)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GflMtfl(graph=[["score1", "scor2", 1]]), "'scor2', which is no task"),
        (GflMtfl(graph="chain"), "no `visit`"),
        (GflMtfl(operator=[[1], [-1]]), "each of the 3 tasks"),
        (Mfl(code="exhaustive"), "at most 7 classes"),
        (Mfl(code={"0": [1], "1": [-1]}), "Give each class one word"),
    ],
)
def test_keys_that_do_not_fit_the_target_are_refused(model, message):
    x, y = planted()
    target = Target.of_classes(np.arange(60) % 8) if type(model) is Mfl else Target.of_scores(y)
    with pytest.raises(InputError, match=message):
        fitted(model, cohort(x), target)


def test_gfgl_minimises_its_stated_objective_across_modalities_and_gaps():
    x, y = planted(count=4)
    y[:, 1:] += y[:, :1] * [1, 0, 1]
    y[:, 3] *= -1
    y[np.random.default_rng(0).random(y.shape) < 0.2] = np.nan
    regions = np.arange(20) % 5
    people = Cohort.of(
        {"mri": grouped(x[:, :10], regions[:10]), "pet": grouped(x[:, 10:], regions[10:])}
    )
    model = GfglMtfl(alpha=0.05, fusion=0.05, threshold=0.6, **EXACT)
    fit = fitted(model, people, Target.of_scores(y))

    known, r = ~np.isnan(y), np.zeros((4, 4))
    for a, b in zip(*np.triu_indices(4, 1), strict=True):
        both = known[:, a] & known[:, b]
        r[a, b] = r[b, a] = pearsonr(y[both, a], y[both, b])[0]
    r[np.abs(r) < 0.6] = 0
    assert 0 < len(fit.files()["task_graph.tsv"]) == np.count_nonzero(r) / 2 < 6
    operator = np.diag(np.abs(r).sum(axis=1)) - r
    z = np.nan_to_num(zscore(y, nan_policy="omit"))
    largest = np.linalg.norm(zscore(x).T @ z, axis=1).max() / 60
    w, b = cp.Variable((20, 4)), cp.Variable((1, 4))
    errors = cp.multiply(known, z - zscore(x) @ w - np.ones((60, 1)) @ b)
    fused = sum(2 * cp.sum(cp.norm(w[regions == g] @ operator, axis=0)) for g in range(5))
    penalty = cp.sum(cp.norm(w, axis=1)) + largest * fused / np.linalg.norm(operator, 2)
    cp.Problem(cp.Minimize(cp.sum_squares(errors) / 120 + 0.05 * penalty)).solve(cp.CLARABEL)
    np.testing.assert_allclose(weights(fit), w.value, atol=1e-4)
    top = fit.files()["region_weights.tsv"].query("task == 'score2' and rank == 1").iloc[0]
    sizes = [np.linalg.norm(w.value[regions == g, 1]) / 2 for g in range(5)]
    assert (top["region"], top["weight"]) == (
        str(np.argmax(sizes)),
        pytest.approx(max(sizes), 1e-3),
    )


def test_a_region_that_a_task_drops_has_no_weight_in_it():
    rng = np.random.default_rng(1)
    x, regions = rng.standard_normal((80, 30)), np.arange(30) // 3
    y = x[:, :6] @ np.kron(np.eye(2), np.ones((3, 2))) + rng.standard_normal((80, 4))
    fit = fitted(
        GroupMtfl(alpha=0.02, fusion=0.1), cohort(grouped(x, regions)), Target.of_scores(y)
    )
    x, y, w = zscore(x), zscore(y), cp.Variable((30, 4))
    strength = 0.1 * np.linalg.norm(x.T @ y, axis=1).max() / 80 * np.sqrt(3)
    by_region = sum(cp.sum(cp.norm(w[regions == g], axis=0)) for g in range(10))
    penalty = 0.02 * cp.sum(cp.norm(w, axis=1)) + strength * by_region
    cp.Problem(cp.Minimize(cp.sum_squares(y - x @ w) / 160 + penalty)).solve(cp.CLARABEL)
    found, expected = (a.reshape(10, 3, 4).any(axis=1) for a in (weights(fit), abs(w.value) > 1e-5))
    np.testing.assert_array_equal(found, expected)
    assert len(fit.files()["region_weights.tsv"]) == expected.sum()
    assert fit.details["converged"]


def test_a_selection_of_voxels_is_written_as_maps():
    x, y = planted(width=24)
    people = cohort(View.of(x, Voxels.of_shape((2, 3, 4))))
    fit = fitted(Mfl(alpha=0.15), people, Target.of_classes(y.argmax(axis=1)))
    for name in ("v-weights.nii.gz", "v-pattern.nii.gz"):
        maps = nib.Nifti1Image.from_bytes(gzip.decompress(fit.files()[name])).get_fdata()
        assert maps.shape == (2, 3, 4, 3)
        assert 0 < np.count_nonzero(maps.any(axis=3)) == fit.details["selected"] < 24


def test_visits_share_a_scale_and_are_fused_within_their_score():
    x, y = planted(count=4)
    target = replace(
        Target.of_scores(y * [1, 2, 50, 50], ("a@1", "a@2", "b@1", "b@2")), ordered=True
    )
    spread = tasks.least_squares(target).decoder.spread
    np.testing.assert_allclose(spread[:2], target.values[:, :2].std())
    fit = fitted(GflMtfl(alpha=0.05, fusion=5, **EXACT), cohort(x), target)
    assert fit.files()["task_graph.tsv"].to_numpy().tolist() == [
        ["a@1", "a@2", 1],
        ["b@1", "b@2", 1],
    ]
    np.testing.assert_allclose(weights(fit)[:, 0], weights(fit)[:, 1], atol=1e-6)
    assert not np.allclose(weights(fit)[:, 1], weights(fit)[:, 2], atol=1e-2)


def test_task_graphs_follow_their_formulas():
    near, far = np.exp(-1), np.exp(-4)
    operator = task_graph.smoother(task_graph.kernel([np.arange(3)], 1))
    np.testing.assert_allclose(operator[:, 0], [1, -near / (near + far), -far / (near + far)])
    graph = task_graph.supplied([("c", "a", -0.5)], "abc")
    assert task_graph.edges(graph).T.tolist() == [[0.5, 0, 0.5]]
    nine_pairs = np.column_stack([np.arange(20.0), np.r_[np.arange(9), np.full(11, np.nan)]])
    assert not task_graph.correlated(nine_pairs, 0.3).any()


def test_the_group_lasso_selects_whole_regions():
    x, _ = planted()
    y, regions = x[:, :3].sum(axis=1), np.arange(20) % 10
    fit = fitted(GroupLasso(alpha=0.15), cohort(grouped(x, regions)), Target.of_scores(y))
    assert np.flatnonzero(weights(fit)).tolist() == [0, 1, 2, 10, 11, 12]


@pytest.mark.parametrize("keys", [{"confounds": ("c0",)}, {"covariates": ("c0",)}])
def test_held_out_outputs_are_those_of_fits_without_the_fold(keys):
    x, y = planted(count=1)
    age = np.random.default_rng(1).standard_normal((60, 1)) + y
    target, people = Target.of_scores(zscore(y)), cohort(x + age, age)
    fit = fitted(Lasso(**EXACT), people, target, **keys)
    prepared, design = fit.training.cohort.views["v"].values, np.hstack([np.ones((60, 1)), age])
    free = design if "covariates" in keys else design[:, :1]
    for train, test in fit.training.inner_folds(target):
        features = prepared - design @ np.linalg.lstsq(design[train], prepared[train])[0]
        offset = free @ np.linalg.lstsq(free[train], target.values[train, 0])[0]
        peer = linear_model.Lasso(fit.tuned["alpha"], tol=1e-12)
        peer.fit(features[train], (target.values[:, 0] - offset)[train])
        expected = peer.predict(features[test]) + offset[test]
        np.testing.assert_allclose(fit.held_out[test, 0], expected, atol=1e-4)


def test_tuning_goes_past_the_end_of_the_path_while_it_gains():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((80, 1)) + 0.02 * rng.standard_normal((80, 2))
    y = x[:, 0] - x[:, 1] + 0.02 * x[:, 0]
    fit = fitted(Lasso(), cohort(x), Target.of_scores(y))
    assert fit.tuned["alpha"] < fit.path()[-1].penalty


@pytest.mark.parametrize("model", [Mtfl(), GflMtfl()])
def test_the_tuned_keys_repeat_the_fit_and_the_path_passes_through_it(model):
    x, y = planted()
    people, target = cohort(x, x[:, 5] + y[:, 0]), Target.of_scores(y)
    fit = fitted(model.model_copy(update={"tolerance": 1e-7}), people, target, covariates=("c0",))
    again = fitted(type(model)(**fit.tuned, **EXACT), people, target, covariates=("c0",))
    assert again.held_out is None
    assert fit.details["duality_gap"] <= 1e-7
    np.testing.assert_allclose(weights(again), weights(fit), atol=1e-3)
    path, few = fit.path(people[np.arange(7)]), people[np.arange(7)]
    assert not len(path[0].support)
    (point,) = (point for point in path if point.penalty == fit.tuned["alpha"])
    np.testing.assert_allclose(point.outputs, fit.predict(few), atol=1e-2)


@pytest.mark.parametrize("model", [Mfl(alpha=0.05, **EXACT), Cpm(threshold=0.05)])
def test_a_bootstrap_equals_a_cohort_of_copies(model):
    x, y = planted(noise=3)
    rows, target = (
        np.sort(np.random.default_rng(0).integers(60, size=60)),
        Target.of_classes(y[:, 0] > 0),
    )
    resampled = fitted(model, cohort(x), target, rows)
    copies = fitted(model, cohort(x[rows]), target[rows])
    np.testing.assert_allclose(resampled.predict(cohort(x)), copies.predict(cohort(x)), atol=1e-5)


def test_cpm_follows_the_published_protocol():
    x, y = planted(width=45, count=1)
    x[:, 1] *= -3
    fit = fitted(Cpm(threshold=0.05), cohort(edges(x)), Target.of_scores(y))
    r, p = pearsonr(x, y)
    sums = np.column_stack([x[:, (p < 0.05) & side].sum(axis=1) for side in (r > 0, r < 0)])
    expected = linear_model.LinearRegression().fit(sums, y).predict(sums)
    np.testing.assert_allclose(fit.predict(cohort(edges(x))), expected)
    assert len(fit.resized(7).biomarkers()) == 7


def test_a_wide_fit_needs_little_more_than_one_copy_of_the_data():
    x, y = planted(samples=100, width=30_000, count=1)
    people = cohort(x, y[::-1])
    fitted(Lasso(alpha=0.3), cohort(x[:, :9]), Target.of_scores(y))  # loads the compiled code
    tracemalloc.start()
    fitted(Lasso(), people, Target.of_scores(y), confounds=("c0",))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * x.nbytes


@pytest.mark.parametrize("covariates", [(), ("c0",)])
@pytest.mark.parametrize(
    ("mean", "gap", "in_place"), [(3, 0, True), (1e4, 0, False), (3, np.nan, False)]
)
def test_a_large_view_gives_the_same_fit_without_a_copy(
    mean, gap, in_place, covariates, monkeypatch
):
    x, y = planted(samples=80)
    values = (x + mean) * np.arange(20)
    values[-1, 1] += gap
    people, target = cohort(values, x[:, 1:2] + x[:, 5:6]), Target.of_scores(y)
    rows, test = np.r_[10:60, 10:20], people[np.arange(60, 80)]
    expected = fitted(Mtfl(**EXACT), people, target, rows, covariates=covariates)
    monkeypatch.setattr(blockwise, "LARGE_VALUES", 0)
    fit = fitted(Mtfl(**EXACT), people, target, rows, covariates=covariates)
    assert (
        np.shares_memory(fit.setting.design.features.values, people.views["v"].values) == in_place
    )
    assert fit.tuned == expected.tuned
    assert weights(fit).any()
    np.testing.assert_allclose(weights(fit), weights(expected), atol=1e-6)
    for found, wanted in zip(fit.path(test)[:30], expected.path(test), strict=False):
        np.testing.assert_allclose(found.outputs, wanted.outputs, atol=1e-4)


def test_mtfl_matches_scikit_learn_on_abide_thickness_and_iq(data):
    folder = data / "cohorts/abide"
    people = pd.read_csv(folder / "Phenotypic_V1_0b_preprocessed1.csv", na_values=[-9999])
    scores = people.set_index("FILE_ID")[["FIQ", "VIQ", "PIQ"]].dropna()
    table = pd.read_csv(folder / "freesurfer/lh.aparc_table_thickness.tsv", sep="\t", index_col=0)
    both = table.filter(like="_thickness").join(scores, how="inner").to_numpy()
    x, y = both[:, :-3], both[:, -3:]
    assert len(x) > 700
    fit = fitted(Mtfl(**EXACT), cohort(x), Target.of_scores(y))
    peer = linear_model.MultiTaskLasso(fit.tuned["alpha"], tol=1e-12, max_iter=10**5)
    assert weights(fit).any()
    np.testing.assert_allclose(weights(fit), peer.fit(zscore(x), zscore(y)).coef_.T, atol=1e-5)

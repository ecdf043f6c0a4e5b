import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.linear_model import Ridge as ReferenceRidge
from sklearn.svm import SVC, SVR

from brainmine.core.cohort import Cohort
from brainmine.core.target import Target
from brainmine.evaluation.metrics import loss
from brainmine.evaluation.validation import Fold, Learner
from brainmine.methods import fitting
from brainmine.methods.linear import embedding
from brainmine.methods.linear.dense import Auto, Logistic, Ridge, Svm
from brainmine.methods.preparation import Preparation
from brainmine.methods.training import Training
from brainmine.numerics.calibration import calibrate, stacking_weights
from brainmine.numerics.tuning import tune
from tests.cohorts import cohort, columns, edges

SHAPES = pytest.mark.parametrize("width", [6, 105], ids=["narrow", "wide"])


def problem(width, size=50, seed=0):
    rng = np.random.default_rng(seed)
    x, c = rng.standard_normal((size, width)), rng.standard_normal((size, 2))
    x += c[:, :1]
    return x, c, x[:, :3].sum(axis=1) + c[:, 1] + rng.standard_normal(size)


def unit_variance(x, rows=slice(None)):
    """As the models scale a view whose features share a unit."""
    centred = x - x[rows].mean(axis=0)
    return centred / np.sqrt((centred[rows] ** 2).sum(axis=1).mean())


def residual(c, values, rows=slice(None)):
    return values - LinearRegression().fit(c[rows], values[rows]).predict(c)


@SHAPES
def test_ridge_equals_scikit_learn(width):
    x, _, y = problem(width)
    train, whole = np.arange(40), cohort(edges(x))
    fit = Learner(Ridge(alpha=0.7), whole).fit(Target.of_scores(y), train)
    scaled = unit_variance(x, train)
    expected = ReferenceRidge(alpha=0.7).fit(scaled[train], y[train]).predict(scaled)
    np.testing.assert_allclose(fit.predict(whole)[:, 0], expected, atol=1e-8)
    np.testing.assert_allclose(fit.pipeline().predict(whole)[:, 0], expected, atol=1e-8)


@SHAPES
@pytest.mark.parametrize("grouped", [False, True])
def test_held_out_scores_equal_refitting_without_each_group(width, grouped):
    x, c, y = problem(width)
    groups = np.random.default_rng(1).integers(20, size=50) if grouped else np.arange(50)
    training = Training(cohort(edges(x), c, groups=groups), Preparation(confounds=("c0", "c1")))
    fit = Ridge(alpha=0.5).fit(training, Target.of_scores(y))
    scale = np.sqrt((residual(c, x) ** 2).sum(axis=1).mean())
    for group in np.unique(groups):
        rest = groups != group
        cleaned = residual(c, x, rest) / scale
        weights = ReferenceRidge(alpha=0.5).fit(cleaned[rest], y[rest]).coef_
        np.testing.assert_allclose(
            fit.held_out[~rest, 0], y.mean() + cleaned[~rest] @ weights, atol=1e-6
        )


@pytest.mark.parametrize("model", [Auto(), Logistic(), Svm()], ids=str)
@pytest.mark.parametrize(
    "preparation",
    [
        Preparation(confounds=("c0",)),
        Preparation(harmonise=True),
        Preparation(confounds=("c0",), controls_only=True),
    ],
    ids=["confounds", "combat", "controls"],
)
def test_preparation_does_not_leak_labels_into_tuning(model, preparation):
    """Rows that sum to zero within a site would predict each other's labels perfectly."""
    rng = np.random.default_rng(0)
    sites = np.arange(80) % 8
    target = Target.of_classes(rng.permutation(80) % 2)
    training = Training(
        cohort(edges(rng.standard_normal((80, 780))), sites, sites=sites), preparation
    )
    assert loss(target, fitting.fit(model, training, target).held_out) > 0.85 * np.log(2) / 2


@SHAPES
def test_covariates_are_unpenalised(width):
    x, c, y = problem(width)
    training = Training(cohort(edges(x), c), Preparation(covariates=("c0", "c1")))
    scaled = x / np.sqrt((residual(c, x) ** 2).sum(axis=1).mean())
    w, b, b0 = cp.Variable(width), cp.Variable(2), cp.Variable()
    scores = scaled @ w + c @ b + b0

    cp.Problem(cp.Minimize(cp.sum_squares(y - scores) + 2 * cp.sum_squares(w))).solve()
    fit = Ridge(alpha=2).fit(training, Target.of_scores(y))
    np.testing.assert_allclose(fit.pipeline().predict(training.raw)[:, 0], scores.value, atol=1e-5)

    signs = np.where(y > 0, 1, -1)
    cp.Problem(
        cp.Minimize(cp.sum(cp.logistic(-cp.multiply(signs, scores))) + cp.sum_squares(w))
    ).solve()
    fit = Logistic(alpha=2).fit(training, Target.of_classes(signs))
    expected = 1 / (1 + np.exp(-scores.value))
    np.testing.assert_allclose(fit.pipeline().predict(training.raw)[:, 1], expected, atol=1e-4)


@SHAPES
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("alpha", [1e-3, 1.0])
def test_logistic_equals_scikit_learn(width, classes, alpha):
    x, _, y = problem(width)
    labels, whole = np.argsort(np.argsort(y)) * classes // 50, cohort(edges(x))
    reference = LogisticRegression(C=1 / alpha, tol=1e-12, max_iter=10_000, solver="newton-cg")
    expected = reference.fit(unit_variance(x), labels).predict_proba(unit_variance(x))
    fit = Logistic(alpha=alpha).fit(Training(whole), Target.of_classes(labels))
    np.testing.assert_allclose(fit.predict(whole), expected, atol=1e-4)


@SHAPES
def test_svm_has_the_weights_of_scikit_learn(width):
    x, _, y = problem(width)
    whole, scaled = cohort(edges(x)), unit_variance(x)
    weights = Svm(alpha=0.5).fit(Training(whole), Target.of_classes(y > 0)).predictor().weights["v"]
    expected = SVC(kernel="linear", C=2).fit(scaled, y > 0).coef_[0]
    assert np.corrcoef(weights[:, 0], expected)[0, 1] > 0.9999

    expected = SVR(kernel="linear", C=2).fit(scaled, (y - y.mean()) / y.std()).predict(scaled)
    got = Svm(alpha=0.5).fit(Training(whole), Target.of_scores(y)).predict(whole)[:, 0]
    np.testing.assert_allclose(got, y.mean() + y.std() * expected, atol=0.02)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["binary", "multiclass", "continuous"])
def test_many_targets_at_once_equal_one_at_a_time_and_the_saved_form(kind, seed):
    x, c, y = problem(105, seed=seed)
    x[3, :10] = x[45, 5:9] = np.nan
    rng = np.random.default_rng(seed)
    whole = Cohort.of({"a": edges(x), "b": columns(x[:, :4] + 1)}, variables=columns(c, "c"))
    learner = Learner(
        Auto(), whole, Preparation(confounds=("c0",), covariates=("c1",) * (seed % 2))
    )
    ranks = np.argsort(np.argsort(y))
    real = {
        "binary": Target.of_classes(ranks // 25),
        "multiclass": Target.of_classes(ranks // 17),
        "continuous": Target.of_scores(y),
    }[kind]
    targets, fold = (
        [real] + [real[rng.permutation(50)] for _ in range(4)],
        Fold(np.arange(50) >= 40),
    )
    together = fold.predict_many(learner, targets)
    for target, outputs in zip(targets, together, strict=True):
        saved = fold.fit(learner, target).pipeline()
        np.testing.assert_allclose(outputs, saved.predict(whole[np.arange(40, 50)]), atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_single_precision_edges_with_gaps_predict_as_double_precision_ones(seed):
    """Rounding in the Gram matrix must not bring the removed confounds back as axes."""
    rng = np.random.default_rng(seed)
    sites, labels = np.arange(300) % 20, rng.integers(2, size=300)
    x = rng.standard_normal((300, 2016)) + 3 + 0.1 * labels[:, None]
    x[rng.integers(300, size=40), :60] = np.nan
    preparation = Preparation(confounds=tuple(f"c{site}" for site in range(20)))
    single, double = (
        Fold(np.arange(300) >= 260).predict_many(
            Learner(Ridge(), cohort(edges(x.astype(dtype)), np.eye(20)[sites]), preparation),
            [Target.of_classes(labels)],
        )
        for dtype in (np.float32, float)
    )
    np.testing.assert_allclose(single, double, atol=1e-3)


@pytest.mark.parametrize("model", [Auto(), Ridge(alpha=0.01), Svm(alpha=1)], ids=str)
def test_a_large_kernel_in_single_precision_predicts_as_in_double(model, monkeypatch):
    """With large means, one dominant axis, and people who occur twice."""
    x, c, y = problem(435, size=200)
    whole, target = cohort(edges(x + 30), c), Target.of_scores(y + 1000)
    learner = Learner(model, whole, Preparation(confounds=("c1",)))
    train = np.r_[np.arange(160), np.arange(20)]
    exact = learner.fit(target, train)
    monkeypatch.setattr(embedding, "LARGE_KERNEL", 0)
    fit = learner.fit(target, train)
    tolerance = 1e-2 if isinstance(model, Svm) else 1e-3  # libsvm itself stops at 1e-3
    assert not np.array_equal(fit.held_out, exact.held_out)
    np.testing.assert_allclose(fit.held_out, exact.held_out, atol=tolerance)
    for predictor in (fit, fit.pipeline()):
        np.testing.assert_allclose(predictor.predict(whole), exact.predict(whole), atol=tolerance)


def test_auto_leans_on_the_view_with_signal_and_is_calibrated():
    rng = np.random.default_rng(0)
    labels = rng.random(2400) < 0.3
    signal = rng.standard_normal((2400, 5)) + 0.6 * labels[:, None]
    whole = Cohort.of(
        {"signal": columns(signal), "noise": columns(rng.standard_normal((2400, 500)))}
    )
    fit = Learner(Auto(), whole).fit(Target.of_classes(labels), np.arange(400))
    assert fit.details["view_shares"]["signal"] > 0.8
    truth = 1 / (1 + np.exp(-(0.6 * signal.sum(axis=1) - 0.9 + np.log(3 / 7))))
    assert np.abs(fit.predict(whole)[400:, 1] - truth[400:]).mean() < 0.06


def test_haufe_pattern_ranks_the_signal_above_the_feature_that_cancels_noise():
    rng = np.random.default_rng(0)
    y, noise = rng.standard_normal((2, 500))
    x = np.column_stack([y + 3 * noise, 3 * noise, rng.standard_normal(500)])
    fit = Ridge().fit(Training(cohort(x)), Target.of_scores(y))
    table = fit.biomarkers().set_index("name")
    assert abs(table["weight"]["x1"]) > 0.9 * abs(table["weight"]["x0"])
    assert table.index[0] == "x0"
    scores = fit.predict(cohort(x))[:, 0]
    expected = [np.corrcoef(column, scores)[0, 1] for column in x.T]
    np.testing.assert_allclose(table["effect"][["x0", "x1", "x2"]], expected, atol=1e-8)


def test_effect_size_is_cohens_d():
    x, _, y = problem(6)
    table = (
        Ridge().fit(Training(cohort(x)), Target.of_classes(y > 0.5)).biomarkers().set_index("name")
    )
    high, low = x[y > 0.5, 0], x[y <= 0.5, 0]
    pooled = np.sqrt((high.var() * len(high) + low.var() * len(low)) / 48)
    assert table["effect_size"]["x0"] == pytest.approx((high.mean() - low.mean()) / pooled)
    assert table["direction"]["x0"] == "higher in class = True"


def test_tuning_extends_its_grid_only_where_the_best_is_at_an_end():
    optima = np.log10([1, 1e3, 1e-3, 1e9])
    best = tune(lambda grid: (np.log10(grid)[:, None] - optima) ** 2, np.array([10, 1, 0.1]))
    np.testing.assert_allclose(best, [1, 1e3, 1e-3, 1e5])


def test_stacking_weights_equal_nnls():
    rng = np.random.default_rng(0)
    scores = rng.standard_normal((3, 20, 40, 1)) + rng.standard_normal((20, 40, 1))
    responses = scores[0] + rng.standard_normal((20, 40, 1))
    expected = [nnls(scores[:, b, :, 0].T, responses[b, :, 0])[0] for b in range(20)]
    np.testing.assert_allclose(stacking_weights(scores, responses), expected, atol=1e-7)


def test_calibration_is_a_logistic_fit_that_never_turns_scores_round():
    rng = np.random.default_rng(0)
    scores = rng.standard_normal(2000)
    labels = (rng.logistic(size=2000) < 2 * scores - 1).astype(float)
    both = np.stack([scores, -scores])[..., None]
    slopes, weights = calibrate(both, np.ones((2000, 1)), np.stack([labels, labels])[..., None])
    reference = LogisticRegression(C=25 / scores.var(), tol=1e-10).fit(scores[:, None], labels)
    assert (slopes[0], weights[0, 0, 0]) == pytest.approx(
        (reference.coef_[0, 0], reference.intercept_[0]), abs=1e-4
    )
    assert 0 < slopes[1] < 0.02

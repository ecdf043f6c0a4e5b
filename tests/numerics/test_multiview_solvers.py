"""The multi-view solvers against independent ones."""

from itertools import combinations, product

import cvxpy as cp
import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import RFE
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, MultiTaskLasso
from sklearn.svm import SVC, SVR

from brainmine.numerics import projection
from brainmine.numerics.grams import Gram
from brainmine.numerics.kernel_svm import Machines, solve_regression
from brainmine.numerics.multiview import elimination, reweighted, weighting
from brainmine.numerics.multiview.agreement import Agreement
from brainmine.numerics.multiview.products import Factorisation, RankOne
from brainmine.numerics.multiview.structured import OneTaskSolver, StructuredSolver
from brainmine.numerics.sparse.features import Features
from brainmine.numerics.sparse.losses import Logistic, Squared

N = 40
MARKS = np.arange(N)[:, None] % 2.0
SIGNS = 2 * MARKS - 1


def views(*widths, seed=0):
    rng = np.random.default_rng(seed)
    drawn = [
        rng.standard_normal((N, w)) + MARKS * rng.random(w) * (np.arange(w) < 3) for w in widths
    ]
    return [view - view.mean(axis=0) for view in drawn]


def kernels(parts, kind="linear"):
    return np.array([Gram(part @ part.T, kind).matrix for part in parts])


def rises(objectives):
    return np.diff(objectives).max() / objectives[-1]


class ScaledSvc(SVC):
    def fit(self, values, labels):
        self.C = 1 / values.var(axis=0).sum()
        return super().fit(values, labels)


def test_elimination_is_scikit_learns_and_so_is_tmvfs_with_one_view():
    (values,) = views(25)
    peer = RFE(ScaledSvc(kernel="linear", tol=1e-6), n_features_to_select=1).fit(
        values, MARKS[:, 0]
    )
    expected = np.argsort(peer.ranking_).tolist()
    assert (
        elimination.svm_rfe(values, MARKS, 1, elimination.schedule(25, 1, 0.1)).tolist() == expected
    )
    assert elimination.tmvfs([values], MARKS, 1, [1], 0.1)[0].tolist() == expected


@pytest.mark.parametrize("constant", [True, False])
def test_the_rank_one_objective_falls_to_its_definition_and_stays_above_the_free_one(constant):
    grams = kernels(views(4, 5, 3))
    model, free = RankOne(grams, MARKS[:, 0], 1, constant), Machines(MARKS)
    assert model.solve()
    free.solve((grams + constant).prod(axis=0), 1)
    scores = (model.factors + model.constants[:, None]).prod(axis=0) + model.machine.intercepts
    primal = model.norms.prod() / 2 + np.maximum(1 - SIGNS[:, 0] * scores, 0).sum()
    assert rises(model.objectives) < 1e-4
    assert primal == pytest.approx(model.objectives[-1], rel=1e-3)
    assert primal > free.objective


@pytest.mark.parametrize(("kind", "width"), [("linear", 4), ("rbf", 2), ("rbf", 30)])
def test_removing_a_feature_costs_what_recomputing_says(kind, width):
    (values,) = views(width)
    gram, duals = Gram(values @ values.T, kind), np.random.default_rng(1).standard_normal(N)

    def norm(x):
        raw = x @ x.T if kind == "linear" else np.exp(-gram.gamma * cdist(x, x, "sqeuclidean"))
        return gram.scale * (duals - duals.mean()) @ raw @ (duals - duals.mean())

    expected = [norm(values) - norm(np.delete(values, at, axis=1)) for at in range(width)]
    np.testing.assert_allclose(gram.removal(values, np.outer(duals, duals)), expected, atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_tpfs_matches_kronecker_features_and_nears_the_best_block(seed):
    first, second = views(4, 4, seed=seed)
    duals = Machines(MARKS, 1e-7).solve((first @ first.T) * (second @ second.T), 0.1)
    explicit = np.einsum("ij,ik->ijk", first, second).reshape(N, -1)
    weights = SVC(kernel="linear", C=0.1, tol=1e-7).fit(explicit, MARKS[:, 0]).coef_.reshape(4, 4)
    np.testing.assert_allclose(first.T @ (duals * second), weights, atol=1e-4)
    rows, columns = (
        np.argsort(-s)[:2]
        for s in elimination.retained(
            [first, second], [first @ first.T, second @ second.T], duals, [2, 2], False
        )
    )
    blocks = [
        (weights[np.ix_(*b)] ** 2).sum() for b in product(combinations(range(4), 2), repeat=2)
    ]
    assert 0.8 * max(blocks) <= (weights[np.ix_(rows, columns)] ** 2).sum() <= max(blocks) + 1e-12


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("widths", [(4, 90), (90, 4), (90, 80)])
def test_tpfs_scores_are_sums_of_squared_weights_in_narrow_and_wide_views(widths, constant):
    parts, duals = views(*widths), np.random.default_rng(0).standard_normal((N, 3))
    duals[::4] = 0
    scores = elimination.retained(parts, [p @ p.T for p in parts], duals, [3, 2], constant)
    first, second = (np.column_stack([part, np.full(N, constant)]) for part in parts)
    squares = np.square(np.einsum("ij,it,ik->tjk", first, duals, second)).sum(axis=0)
    rows, columns = (np.r_[np.argsort(-s)[:n], -1] for s, n in zip(scores, (3, 2), strict=True))
    np.testing.assert_allclose(scores[0], squares[:-1, columns].sum(axis=1))
    np.testing.assert_allclose(scores[1], squares[rows, :-1].sum(axis=0))


@pytest.mark.parametrize("width", [3, 200])
def test_support_vector_regression_equals_libsvm_from_any_start(width):
    (values,), duals = views(width), np.zeros(N)
    kernel = values @ values.T / width
    scores = values[:, 0] + np.random.default_rng(1).standard_normal(N)
    for cost in (0.01, 1, 30):
        offset = solve_regression(kernel, scores, duals, cost, 0.1, 1e-8)
        peer = SVR(kernel="precomputed", C=cost, tol=1e-8).fit(kernel, scores)
        np.testing.assert_allclose(kernel @ duals + offset, peer.predict(kernel), atol=1e-3)


def test_a_multi_view_machine_is_its_weight_tensor_and_has_the_right_gradient():
    parts = views(2, 3, 2)
    problem = Factorisation(parts, Logistic.of(SIGNS), 3)
    point = problem.start(np.random.default_rng(0))
    tensor = np.einsum("ar,br,cr->abc", *problem.factors(point))
    expected = np.einsum("abc,ia,ib,ic->i", tensor, *problem.designs) + point[0]
    np.testing.assert_allclose(problem.scores(point, parts)[:, 0], expected)
    slopes = approx_fprime(point, lambda at: problem.evaluate(at, 0.1)[0])
    np.testing.assert_allclose(problem.evaluate(point, 0.1)[1], slopes, atol=1e-6)


@pytest.mark.parametrize(("norm", "conjugate"), [(1, "inf"), (4 / 3, 4), (2, 2)])
def test_lp_norm_weights_reach_the_conic_optimum(norm, conjugate):
    parts = [part / np.sqrt(part.var(axis=0).sum()) for part in views(3, 8, 20)]
    duals, norms = cp.Variable(N), cp.Variable(3)
    limits = [cp.sum_squares((SIGNS * x).T @ duals) <= norms[at] for at, x in enumerate(parts)]
    limits += [duals >= 0, duals <= 1, SIGNS[:, 0] @ duals == 0]
    best = cp.Problem(cp.Maximize(cp.sum(duals) - cp.norm(norms, conjugate) / 2), limits).solve()
    found = weighting.lp_norm(kernels(parts), Machines(MARKS), 1, norm)
    assert found.converged
    assert found.objective == pytest.approx(best, rel=1e-3)


def test_no_weights_align_better():
    grams = kernels(views(3, 8, 20), "rbf")

    def aligned(weights):
        kernel = np.tensordot(weights, grams, 1)
        return (SIGNS.T @ kernel @ SIGNS).item() / np.linalg.norm(kernel)

    drawn = np.random.default_rng(0).dirichlet(np.ones(3), 500)
    assert aligned(weighting.alignment(grams, MARKS)) >= max(map(aligned, drawn))


def test_polynomial_weights():
    grams, point = kernels(views(3, 8)) + 1, np.array([0.7, 1.4])
    slopes = approx_fprime(point, lambda d: weighting.polynomial_objective(grams, SIGNS, 2, d)[0])
    np.testing.assert_allclose(
        weighting.polynomial_objective(grams, SIGNS, 2, point)[1], slopes, rtol=1e-4
    )
    peer = KernelRidge(alpha=2, kernel="precomputed").fit(grams.sum(axis=0) ** 2, SIGNS)
    np.testing.assert_allclose(weighting.polynomial(grams, SIGNS, 2, 0).duals, peer.dual_coef_)
    circle = (1 + np.array([np.cos(a), np.sin(a)]) for a in np.linspace(0, np.pi / 2, 50))
    least = min(weighting.polynomial_objective(grams, SIGNS, 2, d)[0] for d in circle)
    assert weighting.polynomial(grams, SIGNS, 2, 1).objective == pytest.approx(least, rel=1e-3)


def test_the_generalised_gradient():
    (values,) = views(4)
    stack = np.array([cdist(x[:, None], x[:, None], "sqeuclidean") for x in values.T])
    point = np.array([0.1, 0.3, 0.2, 0.05])
    for distances in (weighting.FeatureDistances(values), weighting.ViewDistances(stack)):

        def evaluate(weights, distances=distances):
            return weighting.generalised_objective(
                distances, Machines(MARKS, 1e-10), 1, 0.5, weights
            )

        slopes = approx_fprime(point, lambda weights: evaluate(weights)[0], 1e-7)
        np.testing.assert_allclose(evaluate(point)[1], slopes, atol=1e-3)


@pytest.mark.parametrize("by_feature", [False, True])
def test_fusion_is_a_squared_group_lasso(by_feature):
    values = np.hstack(views(3, 5, 4))
    groups = np.split(np.arange(12), 12 if by_feature else [3, 8])
    w = cp.Variable(12)
    penalty = cp.square(sum(cp.norm(w[group]) for group in groups))
    best = cp.Problem(cp.Minimize(cp.sum_squares(SIGNS[:, 0] - values @ w) + 8 * penalty)).solve()
    if by_feature:
        solver = weighting.SquaredLasso(values, SIGNS, 1e-8)
        solver.solve(1.0)
        np.testing.assert_allclose(solver.solve(8 / N).dense(12)[:, 0], w.value, atol=1e-4)
    else:
        found = weighting.discriminant(
            np.array([values[:, g] @ values[:, g].T for g in groups]), SIGNS, 8
        )
        assert found.converged
        assert found.objective == pytest.approx(best, rel=1e-5)


def test_a_composite_step_is_a_lasso_on_rescaled_columns():
    parts, regions = views(6, 6), np.tile(np.arange(6), 2)
    model = reweighted.Composite(np.hstack(parts).T.copy(), np.arange(12) // 6, regions, SIGNS)
    roots = 2 * np.sqrt(np.abs(model.start).reshape(2, 6).sum(axis=0) + 1e-6)
    expected = [Lasso(0.05, tol=1e-10).fit(part * roots, SIGNS).coef_ * roots for part in parts]
    np.testing.assert_allclose(
        model.step(model.start, SIGNS, 0.05).reshape(2, 6), expected, atol=1e-4
    )
    assert rises(model.solve(0.05)[1]) < 1e-8


@pytest.mark.parametrize("directions", [1, 2, 3])
def test_a_composite_with_no_penalty_to_speak_of_has_the_directions_of_lda(directions):
    rng, labels = np.random.default_rng(1), np.arange(200) % 7 % 4
    values = rng.standard_normal((200, 6)) + labels[:, None] * rng.random(6)
    values[:, :2] += np.eye(4)[labels, 1:3] * [1.5, 0.7]
    values -= values.mean(axis=0)
    codes = projection.basis(np.eye(4)[labels])[:, 1:] * np.sqrt(200)
    model = reweighted.Composite(values.T.copy(), np.zeros(6, int), np.arange(6), codes)
    peer = LinearDiscriminantAnalysis().fit(values, labels).scalings_[:, :directions]
    assert subspace_angles(model.solve(1e-6, directions)[0], peer).max() < 0.02
    assert rises(model.solve(0.05, directions)[1]) < 1e-8


@pytest.mark.parametrize("agreement", [0, 0.4, 1])
@pytest.mark.parametrize("width", [5, 50])
def test_co_regularised_weights_are_cvxpys(agreement, width):
    parts = views(3, width, 6)
    weights = [cp.Variable((part.shape[1], 1)) for part in parts]
    fits = [part @ w for part, w in zip(parts, weights, strict=True)]
    apart = sum(cp.sum_squares(f - g) for f, g in combinations(fits, 2))
    size = sum(map(cp.sum_squares, weights))
    cp.Problem(
        cp.Minimize(cp.sum_squares(SIGNS - sum(fits)) + agreement * apart + 7 * size)
    ).solve()
    duals = Agreement([part @ part.T for part in parts], SIGNS).solve(7, agreement)
    for part, own, expected in zip(parts, duals, weights, strict=True):
        np.testing.assert_allclose(part.T @ own, expected.value, atol=1e-6)


def test_each_block_of_source_selection_is_optimal():
    parts, target = views(4, 130), SIGNS[:, 0]
    profiles, members = (
        np.array([[1, 1], [1, 0], [0, 1]], bool),
        [np.r_[10:30], np.r_[:30], np.r_[10:40]],
    )
    model = reweighted.SourceSelection(parts, profiles, members, target)
    found = model.solve(0.05)

    def least(weights, mixing, limits=()):
        b, scores = cp.Variable(3), [parts[0] @ weights[:4], parts[1] @ weights[4:]]
        errors = [
            (target - mixing[t, 0] * scores[0] - mixing[t, 1] * scores[1] - b[t])[rows]
            for t, rows in enumerate(members)
        ]
        loss = sum(cp.sum_squares(e) / (6 * e.size) for e in errors)
        return cp.Problem(cp.Minimize(loss + 0.05 * cp.norm1(weights)), list(limits)).solve()

    a = cp.Variable((3, 2))
    limits = [cp.norm1(a, axis=1) <= 1, a[1, 1] == 0, a[2, 0] == 0]
    assert rises(found.objectives) < 1e-8
    assert least(cp.Variable(134), found.mixing) == pytest.approx(found.objectives[-1], rel=1e-4)
    assert least(found.weights, a, limits) == pytest.approx(found.objectives[-1], rel=1e-5)


def test_structured_sparsity_reaches_the_conic_optimum_through_its_working_set():
    values, targets = np.hstack(views(5, 220)), np.eye(3)[np.arange(N) % 4 % 3]
    labels, free = (np.arange(225) >= 5).astype(int), np.ones((N, 1))
    solver = StructuredSolver(Features.of(values), free, Squared.of(targets), labels, 2, 1e-7)
    w, b = cp.Variable((225, 3)), cp.Variable((1, 3))
    by_view = cp.sum(cp.norm(w[:5], axis=0)) + cp.sum(cp.norm(w[5:], axis=0))
    penalty = 0.02 * (cp.sum(cp.norm(w, axis=1)) + 2 * by_view)
    cp.Problem(
        cp.Minimize(cp.sum_squares(targets - values @ w - free @ b) / (2 * N) + penalty)
    ).solve()
    solver.solve(0.1)
    np.testing.assert_allclose(solver.solve(0.02).dense(225), w.value, atol=2e-4)


@pytest.mark.parametrize("ratio", [0, 0.5, 2, 6])
def test_one_task_reaches_the_conic_optimum_with_covariates_and_sample_weights(ratio):
    rng, values = np.random.default_rng(1), np.hstack(views(5, 220, 3))
    free = np.column_stack([np.ones(N), rng.standard_normal(N)])
    target = values[:, :2].sum(axis=1) + free[:, 1] + rng.standard_normal(N)
    shares, labels = rng.dirichlet(np.full(N, 5)), np.repeat(range(3), (5, 220, 3))
    loss = Squared.of(target[:, None], shares[:, None])
    solver = OneTaskSolver(Features.of(values), free, loss, labels, ratio, 1e-9)
    for strength in (0.2, 0.05, 0.1):
        w, b = cp.Variable(228), cp.Variable(2)
        by_view = sum(cp.norm(w[labels == view]) for view in range(3))
        misfit = shares @ cp.square(target - values @ w - free @ b) / 2
        cp.Problem(cp.Minimize(misfit + strength * (cp.norm1(w) + ratio * by_view))).solve()
        found = solver.solve(strength)
        assert found.gap <= 1e-9
        np.testing.assert_allclose(found.dense(228)[:, 0], w.value, atol=2e-4)
        np.testing.assert_allclose(found.intercepts[:, 0], b.value, atol=2e-4)


@pytest.mark.parametrize("width", [2, 20, 300])
def test_machines_meet_the_optimality_conditions_on_kernels_of_any_rank(width):
    rng = np.random.default_rng(width)
    values, marks = rng.standard_normal((200, width)), rng.random((200, 1)) < 0.4
    values[100:110], signs = values[:10], 2 * marks[:, 0] - 1
    kernel, machines = values @ values.T / width, Machines(marks, 1e-9)
    for cost in (100, 1, 1000):
        duals = machines.solve(kernel, cost)[:, 0]
        margins, sizes = signs * (kernel @ duals + machines.intercepts), signs * duals
        assert abs(duals.sum()) < 1e-8 and sizes.min() >= 0 and sizes.max() <= cost
        assert margins[sizes < cost].min() > 1 - 1e-6 and margins[sizes > 0].max() < 1 + 1e-6


def test_pseudo_labels_descend_and_without_coupling_are_spectral():
    parts = views(6, 9)
    affinity = np.mean([reweighted.neighbour_affinity(x @ x.T, 5) for x in parts], axis=0)
    spectral = np.linalg.eigh(np.eye(N) - affinity)[1][:, :3]
    labels, weights, _ = reweighted.pseudo_labels(parts, affinity, 3, 1e-9, 0.1)
    np.testing.assert_allclose(labels @ labels.T, spectral @ spectral.T, atol=1e-6)
    beta = 0.1 * min(2 * np.linalg.norm(x.T @ spectral, axis=1).max() for x in parts)
    peer = MultiTaskLasso(beta / (2 * N), tol=1e-10).fit(parts[1], labels)
    np.testing.assert_allclose(weights[1], peer.coef_.T, atol=1e-5)
    assert rises(reweighted.pseudo_labels(parts, affinity, 3, 1, 0.1)[2]) < 1e-8

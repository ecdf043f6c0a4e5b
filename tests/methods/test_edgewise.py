import numpy as np
import pytest
from scipy import stats

from brainmine.core.arrays import one_hot
from brainmine.core.errors import InputError
from brainmine.core.target import Target
from brainmine.methods.linear.edgewise import feature_tests
from brainmine.methods.preparation import Preparation
from brainmine.methods.training import Training
from brainmine.numerics.significance import false_discovery_q, permutation_p
from tests.cohorts import cohort

rng = np.random.default_rng(0)
X, AGE, SITES = rng.standard_normal((36, 7)), rng.standard_normal(36), np.arange(36) // 12
LABELS = rng.permutation(36) % 2


def t_of_last(design, values):
    beta = np.linalg.lstsq(design, values)[0]
    variance = ((values - design @ beta) ** 2).sum(axis=0) / (len(design) - design.shape[1])
    return beta[-1] / np.sqrt(variance * np.linalg.inv(design.T @ design)[-1, -1])


def test_statistics_equal_scipy():
    training = Training(cohort(X))
    expected = stats.ttest_ind(X[LABELS == 1], X[LABELS == 0]).statistic
    np.testing.assert_allclose(
        feature_tests(training, Target.of_classes(LABELS)).observed, expected, atol=1e-4
    )
    expected = stats.f_oneway(*X.reshape(3, 12, 7)).statistic
    np.testing.assert_allclose(
        feature_tests(training, Target.of_classes(SITES)).observed, expected, atol=1e-4
    )


def test_a_target_within_people_gets_the_paired_test():
    training = Training(cohort(X, people=np.arange(36) // 2))
    got = feature_tests(training, Target.of_classes(np.arange(36) % 2)).observed
    np.testing.assert_allclose(got, stats.ttest_rel(X[1::2], X[::2]).statistic, atol=1e-4)


def test_shuffles_equal_freedman_lane_done_by_the_book():
    training = Training(cohort(X, AGE, sites=SITES), Preparation(covariates=("c0",)))
    tests = feature_tests(training, Target.of_classes(LABELS))
    reduced = np.column_stack([one_hot(SITES), AGE])
    full, fitted = np.column_stack([reduced, LABELS]), reduced @ np.linalg.lstsq(reduced, X)[0]
    np.testing.assert_allclose(tests.observed, t_of_last(full, X), atol=1e-4)
    orders = np.array(
        [rng.permuted(np.arange(36).reshape(3, 12), axis=1).ravel() for _ in range(5)]
    )
    expected = [t_of_last(full, fitted + (X - fitted)[np.argsort(order)]) for order in orders]
    np.testing.assert_allclose(next(tests.shuffled(orders)), expected, atol=1e-4)


def test_a_target_that_is_the_site_is_refused():
    with pytest.raises(InputError, match="nothing is left"):
        feature_tests(Training(cohort(X, sites=LABELS)), Target.of_classes(LABELS))


def test_corrections():
    p = rng.random(50) ** 3
    np.testing.assert_allclose(false_discovery_q(p), stats.false_discovery_control(p))
    np.testing.assert_allclose(
        permutation_p(np.array([5, 2, 0]), np.array([1, 2, 3])), [0.25, 0.75, 1]
    )

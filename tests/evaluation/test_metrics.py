import numpy as np
import pytest
from sklearn import metrics as reference

from brainmine.core.target import Target
from brainmine.evaluation.metrics import Predictions, primary, score
from brainmine.evaluation.summary import Estimates, confound_correlations
from brainmine.evaluation.validation import out_of_fold
from tests.cohorts import cohort


def predictions(target, outputs):
    return Predictions(target, outputs, np.full_like(outputs, 1 / max(len(target.classes), 1)))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("classes", [2, 4])
def test_class_scores_equal_scikit_learn(seed, classes):
    rng = np.random.default_rng(seed)
    labels, weights = rng.permutation(90) % classes, rng.integers(0, 4, 90).astype(float)
    outputs = rng.dirichlet(np.ones(classes), 12)[rng.integers(12, size=90)]  # with ties
    got = score(predictions(Target.of_classes(labels), outputs), weights[None])
    calls, weighted = outputs.argmax(axis=1), {"sample_weight": weights}
    ranked = outputs[:, 1] if classes == 2 else outputs
    assert got["auc"][0] == pytest.approx(
        reference.roc_auc_score(labels, ranked, multi_class="ovr", **weighted)
    )
    assert got["accuracy"][0] == pytest.approx(reference.accuracy_score(labels, calls, **weighted))
    assert got["balanced_accuracy"][0] == pytest.approx(
        reference.balanced_accuracy_score(labels, calls, **weighted)
    )
    if classes == 2:
        assert got["sensitivity"][0] == pytest.approx(
            reference.recall_score(labels, calls, **weighted)
        )
        assert got["brier"][0] == pytest.approx(
            reference.brier_score_loss(labels, ranked, **weighted)
        )


def test_label_scores_equal_scikit_learn():
    rng = np.random.default_rng(0)
    truth, outputs = (rng.random((60, 3)) < 0.4).astype(float), rng.random((60, 3))
    got = score(predictions(Target("multilabel", ("a", "b", "c"), truth, ("no", "yes")), outputs))
    assert got["auc"][0] == pytest.approx(reference.roc_auc_score(truth, outputs))
    assert got["hamming_loss"][0] == pytest.approx(reference.hamming_loss(truth, outputs > 0.5))
    for average in ("micro", "macro"):
        assert got[f"{average}_f1"][0] == pytest.approx(
            reference.f1_score(truth, outputs > 0.5, average=average)
        )


def test_regression_scores_weigh_tasks_by_their_observed_rows():
    rng = np.random.default_rng(0)
    observed = 1e4 + rng.standard_normal((40, 2)) * [1, 20]
    predicted = observed + rng.standard_normal((40, 2)) * [0.5, 20]
    observed[:10, 1] = np.nan
    got = score(predictions(Target.of_scores(observed), predicted))
    tasks = [(observed[:, 0], predicted[:, 0]), (observed[10:, 1], predicted[10:, 1])]
    r2 = np.average([reference.r2_score(*task) for task in tasks], weights=[40, 30])
    assert (got["r2"][0], got["nmse"][0]) == pytest.approx((r2, 1 - r2))
    assert got["wr"][0] == pytest.approx(
        np.average([np.corrcoef(*t)[0, 1] for t in tasks], weights=[40, 30])
    )
    assert score(predictions(Target.of_scores(observed), np.full((40, 2), 0.1)))["wr"][0] == 0


def test_within_site_auc_counts_only_pairs_from_one_site():
    labels, sites = np.array([0, 1, 0, 1, 1, 1, 1]), np.array(list("aabbbcc"))
    p = np.array([0.1, 0.2, 0.7, 0.6, 0.8, 0.9, 0.9])
    got = score(predictions(Target.of_classes(labels), np.column_stack([1 - p, p])), sites=sites)
    assert got["within_site_auc"][0] == pytest.approx(2 / 3)


def test_leaving_one_out_does_not_push_an_ignorant_model_below_chance():
    target = Target.of_classes(np.arange(30) % 3 == 0)
    assert primary(out_of_fold(target, np.arange(30))) == 0.5


def test_intervals_resample_people_rather_than_their_scans():
    rng = np.random.default_rng(0)
    labels, p = np.arange(40) % 2, rng.random(40)

    def width(copies):
        rows = np.repeat(np.arange(40), copies)
        made = predictions(Target.of_classes(labels[rows]), np.column_stack([1 - p, p])[rows])
        return np.ptp(
            Estimates.of([made], cohort(p[rows], people=rows), 0).summary()["intervals"]["auc"]
        )

    assert width(5) == pytest.approx(width(1))


def test_a_perfect_score_in_a_small_cohort_has_a_wide_interval():
    target = Target.of_classes(np.arange(12) % 2)
    summary = Estimates.of([predictions(target, target.outputs)], cohort(np.zeros(12)), 0).summary()
    assert summary["auc"] == 1
    assert summary["intervals"]["auc"][0] < 0.75


def test_score_correlation_with_a_confound():
    rng = np.random.default_rng(0)
    y, age = rng.standard_normal((2, 50))
    scores = y - age + rng.standard_normal(50)
    found = confound_correlations(
        predictions(Target.of_scores(y), scores[:, None]), cohort(y, age), ["c0"]
    )
    assert found["c0"]["r"] == pytest.approx(np.corrcoef(scores, age)[0, 1])
    precision = np.linalg.inv(np.cov([scores, age, y]))
    assert found["c0"]["r_given_target"] == pytest.approx(
        -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    )

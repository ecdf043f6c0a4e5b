import numpy as np
import pytest

from brainmine.core.arrays import members
from brainmine.core.target import Target
from brainmine.evaluation import splits
from brainmine.evaluation.resampling import Shuffler, bootstrap_rows, halves, permutation_split
from brainmine.evaluation.twins import twins
from scripts.experiments import null_cohorts
from tests.cohorts import cohort, columns


def families(seed):
    """Families of one to three people, with one to three scans each, at three sites."""
    rng = np.random.default_rng(seed)
    family = np.repeat(np.arange(40), rng.integers(1, 4, 40))
    people = np.repeat(np.arange(len(family)), rng.integers(1, 4, len(family)))
    return cohort(
        np.zeros(len(people)), people=people, groups=family[people], sites=family[people] % 3
    )


def constant_within(labels, values):
    return all(np.ptp(values[rows]) == 0 for rows in members(labels))


@pytest.mark.parametrize("seed", range(5))
def test_folds_halves_and_bootstraps_keep_groups_whole(seed):
    made = families(seed)
    target = Target.of_classes(made.people % 2)
    split = splits.draw(made, target, 5, seed)
    assert constant_within(made.groups, split)
    assert len(set(split)) == 5
    first, second = halves(made, target, seed, 0)
    assert not set(made.groups[first]) & set(made.groups[second])
    drawn = np.bincount(bootstrap_rows(made, target, seed, 0), minlength=len(made))
    assert constant_within(made.groups, drawn)
    assert drawn.max() > 1


@pytest.mark.parametrize("seed", range(5))
def test_folds_balance_each_class_at_each_site(seed):
    rng = np.random.default_rng(seed)
    labels, sites = rng.random(200) < 0.3, rng.integers(4, size=200)
    split = splits.draw(cohort(labels, sites=sites), Target.of_classes(labels), 5, seed)
    for rows in [*members(2 * sites + labels), *members(labels)]:
        assert np.ptp(np.bincount(split[rows], minlength=5)) <= 1


@pytest.mark.parametrize("level", ["groups", "people", "samples"])
@pytest.mark.parametrize("seed", range(3))
def test_shuffles_respect_sites_and_the_level_at_which_the_target_varies(level, seed):
    made = families(seed)
    units = np.arange(len(made)) if level == "samples" else getattr(made, level)
    shuffler = Shuffler.of(made, Target.of_scores(units), seed)
    for number, shuffled in enumerate(shuffler.targets(range(10))):
        order, values = shuffler.order(number), shuffled.values[:, 0]
        assert (made.sites[order] == made.sites).all()
        assert constant_within(units, values)
        assert set(values) == set(units)
        assert constant_within(made.groups, made.groups[order])
        assert (values != units).mean() > 0.25


def test_shuffles_are_uniform():
    shuffler = Shuffler.of(cohort(np.zeros(4)), Target.of_scores(np.arange(4)), 0)
    counts = np.unique([shuffler.order(n) for n in range(2400)], axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert counts.min() > 65


@pytest.mark.parametrize("classes", [False, True])
def test_shuffles_keep_the_targets_relation_to_covariates(classes):
    rng = np.random.default_rng(0)
    age = rng.standard_normal(300)
    y = age + rng.standard_normal(300)
    target = Target.of_classes(y > 0) if classes else Target.of_scores(y)
    shuffled = Shuffler.of(cohort(age, age), target, 0, ("c0",)).targets(range(50))
    kept = np.mean([np.corrcoef(t.values[:, 0], age)[0, 1] for t in shuffled])
    assert kept == pytest.approx(np.corrcoef(target.values[:, 0], age)[0, 1], abs=0.02)
    assert np.corrcoef(shuffled[0].values[:, 0], target.values[:, 0])[0, 1] < 0.65


def test_the_permutation_test_draws_blind_folds_when_sites_are_small():
    target = Target.of_classes(np.arange(40) % 2)
    for sites, same in ((np.zeros(40), True), (np.arange(40) // 8, False)):
        made = cohort(np.zeros(40), sites=sites)
        split = splits.draw(made, target, 5, 0)
        used, within = permutation_split(made, split, 0)
        assert (used is split, within is split) == (same, same)


def test_a_rounded_copy_is_a_twin_but_equal_questionnaires_are_not():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((300, 100))
    values[250] = values[7].round(3)
    assert twins(columns(values), np.arange(300)) == [(7, 250)]
    answers = rng.integers(0, 3, (300, 20))
    answers[:50] = 0
    assert twins(columns(answers), np.arange(300)) == []


@pytest.mark.parametrize("scenario", null_cohorts.SCENARIOS)
def test_signal_free_cohorts_are_rarely_called_significant(scenario):
    """A small version of the experiment; a valid test breaks these limits once in 300 seeds."""
    rates = null_cohorts.rates(scenario, cohorts=25, permutations=39)
    assert rates["permutation test"] <= 5 / 25
    assert rates["edgewise max-T"] <= 5 / 25
    assert rates["edgewise FDR"] <= 5 / 25
    assert rates["interval covers"] >= 20 / 25

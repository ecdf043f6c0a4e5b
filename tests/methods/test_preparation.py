import numpy as np
import pandas as pd
import pytest
from neuroCombat import neuroCombat
from nilearn.connectome import ConnectivityMeasure
from sklearn.linear_model import LinearRegression

from brainmine.core.layouts import Edges
from brainmine.core.regions import Regions
from brainmine.core.target import Target
from brainmine.imaging.connectivity import connect
from brainmine.methods.preparation import Preparation
from brainmine.methods.training import Training
from brainmine.numerics import spd
from tests.cohorts import cohort, edges


def prepared(train, test=None, **settings):
    training = Training(train, Preparation(**({"scaling": "none"} | settings)))
    return (training.cohort if test is None else training.prepare(test)).views["v"].values


def sited(seed=0, sizes=(20, 30, 12), width=40):
    rng = np.random.default_rng(seed)
    sites = np.repeat(list("ABCD")[: len(sizes)], sizes)
    number, age = np.unique(sites, return_inverse=True)[1], rng.uniform(20, 60, len(sites))
    x = rng.standard_normal((len(sites), width)) * rng.uniform(0.5, 2, (4, width))[number]
    return x + rng.standard_normal((4, width))[number] + 0.03 * age[:, None], sites, age


@pytest.mark.parametrize("seed", range(3))
def test_combat_equals_neurocombat(seed, monkeypatch):
    monkeypatch.setattr(np, "int", int, raising=False)  # which neuroCombat still uses
    x, sites, age = sited(seed)
    covariates = pd.DataFrame({"site": sites, "age": age})
    expected = neuroCombat(x.T, covariates, "site", continuous_cols=["age"])["data"].T
    got = prepared(cohort(x, age, sites=sites), harmonise=True, covariates=("c0",))
    np.testing.assert_allclose(got, expected, atol=1e-4)


def test_combat_leaves_constants_lone_people_and_unseen_sites_alone():
    x, sites, _ = sited(sizes=(20, 20, 1, 5))
    x[:, 0] = 7
    whole = cohort(x, sites=sites)
    got = prepared(whole[np.flatnonzero(sites != "D")], whole, harmonise=True)
    np.testing.assert_allclose(got[:, 0], 7)
    np.testing.assert_array_equal(got[40:], x[40:])
    gap = lambda values: np.abs(values[:20].mean(0) - values[20:40].mean(0)).mean()  # noqa: E731
    assert gap(got) < gap(x) / 4


def test_combat_copes_with_a_covariate_that_is_the_site():
    x, sites, _ = sited()
    with_it = prepared(
        cohort(x, 0.1 * (sites == "A"), sites=sites), harmonise=True, covariates=("c0",)
    )
    np.testing.assert_allclose(with_it, prepared(cohort(x, sites=sites), harmonise=True))


@pytest.mark.parametrize("controls_only", [False, True])
def test_confound_regression_equals_least_squares_on_training_rows(controls_only):
    x, _, age = sited()
    whole, train = cohort(x, age), np.arange(50)
    target = Target.of_classes(train % 2)
    preparation = Preparation(confounds=("c0",), controls_only=controls_only, scaling="none")
    got = Training(whole[train], preparation).knowing(target).prepare(whole).views["v"].values
    rows = train[::2] if controls_only else train
    expected = x - LinearRegression().fit(age[rows, None], x[rows]).predict(age[:, None])
    np.testing.assert_allclose(got, expected + x[rows].mean(axis=0))


@pytest.mark.parametrize("harmonise", [False, True])
def test_gaps_neither_dilute_a_confound_nor_carry_it(harmonise):
    x, sites, age = sited()
    gaps = np.random.default_rng(0).random(x.shape) < 0.3
    gaps[::3] = True
    gapped = cohort(np.where(gaps, np.nan, x), age, sites=sites, present={"v": ~gaps.all(axis=1)})
    got = prepared(gapped, confounds=("c0",), harmonise=harmonise)
    if harmonise:
        assert np.abs([np.corrcoef(column, age)[0, 1] for column in got.T]).mean() < 0.02
        return
    for column, values, gap in zip(got.T, x.T, gaps.T, strict=True):
        fit = LinearRegression().fit(age[~gap, None], values[~gap])
        expected = np.where(gap, 0, values - fit.predict(age[:, None]))
        np.testing.assert_allclose(column - column.mean(), expected, atol=1e-6)


def test_gaps_and_scales_come_from_training_rows():
    x = np.array([[1, 5, np.nan], [3, 5, np.nan], [np.nan, 5, np.nan], [np.nan, 9, 1], [5, 9, 2]])
    got = prepared(cohort(x)[np.arange(3)], cohort(x)[np.array([3, 4])], scaling="centre")
    np.testing.assert_allclose(got, [[0, 0, 0], [3 / np.sqrt(2 / 3), 0, 0]])


def test_tangent_features_equal_nilearn_on_abide(data):
    series = [
        np.load(p).astype(float)[:, :30]
        for p in sorted(data.glob("cohorts/abide/series/NYU*"))[:25]
    ]
    series = [(s - s.mean(axis=0)) / s.std(axis=0) for s in series]
    layout = Edges(Regions.numbered(30), "covariance")
    whole = cohort(
        edges(
            np.array([layout.vectors(connect(s, "tangent").weights) for s in series]), "covariance"
        )
    )
    expected = ConnectivityMeasure(kind="tangent").fit(series[:20]).transform(series[20:])
    got = prepared(whole[np.arange(20)], whole[np.arange(20, 25)])
    np.testing.assert_allclose(got, layout.vectors(expected), atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_completing_missing_regions_keeps_matrices_positive_definite(seed):
    rng = np.random.default_rng(seed)
    own, typical = (
        np.corrcoef(rng.standard_normal((9, 9)) @ rng.standard_normal((9, 40))) for _ in "ab"
    )
    gapped = own.copy()
    gapped[:2], gapped[:, :2] = np.nan, np.nan
    completed = spd.complete(gapped[None], typical)[0]
    np.testing.assert_allclose(completed[2:, 2:], own[2:, 2:], atol=1e-12)
    assert np.linalg.eigvalsh(completed).min() > 0

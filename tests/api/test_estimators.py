"""The scikit-learn interface, against scikit-learn's own checks and against a study's results."""

import pickle

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from brainmine import api
from brainmine.api import Classifier, Connectomes, InputError, Regressor
from brainmine.methods.registry import REGISTRY
from tests.studies import PLANTED_EDGES, model_folder, study, table

# Nested tuning refuses a handful of samples, in its own words.
TOO_FEW = dict.fromkeys(("check_fit2d_1sample",), "its message names the people, not n_samples")


@parametrize_with_checks(
    [Classifier(), Regressor()], expected_failed_checks=lambda estimator: TOO_FEW
)
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture
def scans(lab):
    people = pd.read_csv(lab / "people.tsv", sep="\t").sort_values("participant_id")
    series = [np.load(lab / f"series/{name}.npy") for name in people["participant_id"]]
    return series, people["diagnosis"].to_numpy(dtype=str)


def test_gives_the_predictions_of_a_study(lab, scans):
    views = {"fmri": {"timeseries": "series/{id}.npy"}}
    finished = api.run(study(lab, views=views, target="diagnosis", models=["auto"]), through="fit")
    expected = table(model_folder(finished) / "predictions.tsv").sort_values("id")
    folds = PredefinedSplit(expected["fold"])
    calls = cross_val_predict(Classifier(source="timeseries"), *scans, cv=folds)
    assert list(calls) == list(expected["predicted"])
    whole = Classifier(source="timeseries").fit(*scans)
    listed = table(model_folder(finished) / "biomarkers.tsv")
    assert list(whole.biomarkers_["edges"]) == list(listed["edges"])
    np.testing.assert_allclose(whole.biomarkers_["weight"], listed["weight"], rtol=1e-3, atol=1e-5)
    assert whole.biomarkers_["edges"][0] in PLANTED_EDGES


def test_the_seed_of_a_study_is_the_random_state(lab, scans):
    views = {"fmri": {"timeseries": "series/{id}.npy"}}
    file = study(lab, views=views, target="diagnosis", models=["svm"])
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | {"seed": 3}))
    expected = table(model_folder(api.run(file, through="fit"), "svm") / "predictions.tsv")
    expected = expected.sort_values("id")
    model, folds = Classifier("svm", source="timeseries", random_state=3), expected["fold"]
    found = cross_val_predict(model, *scans, cv=PredefinedSplit(folds), method="predict_proba")
    positive = sorted(set(scans[1])).index(expected["positive"].iloc[0])
    np.testing.assert_allclose(found[:, positive], expected["probability"], atol=1e-4)


def test_correlation_matrices_give_what_their_series_do(scans):
    series, labels = scans
    matrices = np.array([np.corrcoef(each.T) for each in series])
    from_matrices = Classifier(source="matrices", scale="correlation").fit(matrices, labels)
    from_series = pickle.loads(pickle.dumps(Classifier(source="timeseries").fit(series, labels)))
    np.testing.assert_allclose(
        from_matrices.predict_proba(matrices), from_series.predict_proba(series), atol=1e-4
    )
    for scale in (None, "fisher-z"):
        with pytest.raises(InputError, match="Set `scale`: correlation"):
            Classifier(source="matrices", scale=scale).fit(matrices, labels)
    with pytest.raises(InputError, match="fitting saw"):
        from_matrices.predict(matrices[:, 1:, 1:])


def test_connectomes_feed_any_estimator_and_learn_from_training_rows_alone(scans):
    series, labels = scans
    pipeline = make_pipeline(Connectomes("tangent"), LogisticRegression())
    assert (cross_val_predict(pipeline, series, labels, cv=4) == labels).mean() > 0.75
    connectomes = Connectomes("tangent").fit(series[10:])
    np.testing.assert_allclose(
        connectomes.transform(series[:1]), connectomes.transform(series[:10])[:1], atol=1e-6
    )
    edges = Connectomes().fit(series)
    assert list(edges.get_feature_names_out()[:2]) == ["1-2", "1-3"]
    assert edges.transform(series)[0, 1] == pytest.approx(
        np.arctanh(np.corrcoef(series[0].T)[0, 2]), abs=1e-6
    )


def test_a_methods_parameters_can_be_searched_and_equal_scikit_learns_ridge():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 5))
    y = X[:, 0] + 0.1 * rng.standard_normal(60)
    search = GridSearchCV(Regressor("ridge"), {"alpha": [0.1, 1000]}, cv=3).fit(X, y)
    assert search.best_params_ == {"alpha": 0.1}
    scaled = (X - X.mean(0)) / X.std(0) / np.sqrt(5)
    np.testing.assert_allclose(search.predict(X), Ridge(0.1).fit(scaled, y).predict(scaled))
    with pytest.raises(ValueError, match="alpha"):
        Regressor("ridge", alhpa=1).fit(X, y)


def test_views_and_confounds_are_columns_of_a_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((120, 5)), columns=["age", "a", "b", "c", "d"])
    y = X["age"] + X["c"]
    X["a"] += 5 * X["age"]
    views = {"first": ["a", "b"], "second": ["c", "d"]}
    plain = Regressor("ridge", views=views).fit(X, y)
    adjusted = Regressor("ridge", views=views, confounds=["age"]).fit(X, y)
    assert set(plain.biomarkers_["name"][:2]) == {"a", "c"}
    assert list(adjusted.biomarkers_.loc[0, ["name", "view"]]) == ["c", "second"]
    features = X[["a", "b", "c", "d"]]
    left = features - LinearRegression().fit(X[["age"]], features).predict(X[["age"]])
    expected = LinearRegression().fit(left, y).score(left, y)
    assert adjusted.score(X, y) == pytest.approx(expected, abs=0.01)
    assert plain.score(X, y) > expected + 0.1
    assert "age" not in set(Regressor(confounds=["age"]).fit(X, y).biomarkers_["name"])


def test_fits_images_and_several_scores_with_gaps():
    rng = np.random.default_rng(0)
    images = rng.standard_normal((150, 5, 6))
    score = images[:, 1:3, 2:4].sum(axis=(1, 2))
    model = Regressor("tensor-regression", source="images", rank=1).fit(images[:100], score[:100])
    assert model.score(images[100:], score[100:]) > 0.9
    X, scores = images.reshape(150, -1), np.column_stack([score, -score])
    gapped = np.where(rng.random(scores.shape) < 0.2, np.nan, scores)
    assert Regressor("mtfl").fit(X[:100], gapped[:100]).score(X[100:], scores[100:]) > 0.9


def test_no_method_has_a_parameter_that_the_estimators_would_take_for_their_own():
    own = set(Classifier().get_params())
    models = (entry for entry in REGISTRY.values() if "fit" in entry.stages)
    assert not [(e.name, key) for e in models for key in e.method.model_fields if key in own]


def test_time_series_and_matrices_in_data_frames_are_held_to_their_headings(scans):
    series, labels = scans
    frames = [pd.DataFrame(each).add_prefix("r") for each in series]
    turned = [frame.iloc[:, ::-1] for frame in frames]
    model = Classifier(source="timeseries").fit(frames, labels)
    plain = Classifier(source="timeseries").fit(series, labels)
    np.testing.assert_allclose(model.predict_proba(frames), plain.predict_proba(series), atol=1e-5)
    first, second = map(int, model.biomarkers_["edges"][0].split("-"))
    assert model.biomarkers_["name"][0] == f"r{first - 1} - r{second - 1}"
    for apply in (model.predict, Connectomes().fit(frames).transform):
        with pytest.raises(InputError, match="fitting saw 'r0'"):
            apply(turned)
    mixed = [frame.corr() for frame in (turned[0], *frames[1:])]
    with pytest.raises(InputError, match="headings differ"):
        Classifier(source="matrices", scale="correlation").fit(mixed, labels)


def test_a_scan_with_censored_frames_is_refused_rather_than_given_the_mean(scans):
    series, _ = scans
    censored = series[0].copy()
    censored[3] = np.nan
    with pytest.raises(InputError, match="sample 1 has no two usable regions"):
        Connectomes().fit(series).transform([series[1], censored])


@pytest.fixture
def measured():
    X = pd.DataFrame(np.random.default_rng(0).standard_normal((30, 3)), columns=["age", "a", "b"])
    return X, np.where(X["a"] > 0, "ill", "well")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"confounds": [False, False, True]}, "not a column"),
        ({"confounds": np.array([False, False, True])}, "not a column"),
        ({"confounds": [3]}, "not a column"),
        ({"confounds": "ab"}, "no column 'ab'"),
        ({"views": ["a"]}, "maps each view"),
        ({"connectivity": "tangent"}, "needs source='timeseries'"),
        ({"random_state": None}, "whole number"),
        ({"method": "edgewise"}, "does not predict"),
        ({"method": "ridge", "alpha": -1}, "alpha"),
    ],
)
def test_keys_that_would_be_misread_or_ignored_are_refused(measured, keys, cause):
    model = Classifier().fit(*measured)
    with pytest.raises(InputError, match=cause):
        model.set_params(**keys).fit(*measured)
    with pytest.raises(NotFittedError):
        model.predict(measured[0])


def test_data_that_would_be_misread_is_refused(measured):
    X, y = measured
    numbered = X.set_axis([30, 20, 10], axis=1)
    with pytest.raises(ValueError, match="same order"):
        Classifier().fit(numbered, y).predict(numbered.sort_index(axis=1))
    with pytest.raises(InputError, match="y has missing"):
        Classifier().fit(X, [np.nan] * 5 + list(y[5:]))
    with pytest.raises(InputError, match="groups has missing"):
        Classifier().fit(X, y, groups=[np.nan] * 5 + list(range(25)))
    with pytest.raises(InputError, match="get_dummies"):
        Classifier(confounds="site").fit(X.assign(site=pd.Categorical([1, 2, 3] * 10)), y)
    with pytest.raises(InputError, match="no value in second"):
        Classifier("mkl", views={"first": "a", "second": "b"}).fit(X, y).predict(X.assign(b=np.nan))
    with pytest.raises(InputError, match="infinite"):
        Classifier(source="images").fit(np.full((30, 2, 2), np.inf), y)


def test_a_saved_model_is_applied_from_paths_given_as_text(lab):
    views = {"fmri": {"timeseries": "series/{id}.npy"}}
    file = study(lab, views=views, target="diagnosis", models=["auto"])
    paths = model_folder(api.run(str(file), through="fit")), file, lab / "predicted"
    people = pd.read_csv(lab / "people.tsv", sep="\t")
    site = people["site"][0]
    result = api.predict(*map(str, paths), calibrate_on={"site": site})
    assert len(result.table) == len(people)
    assert result.metrics["samples"] == (people["site"] != site).sum()
    with pytest.raises(InputError, match="Did you mean 'fit'"):
        api.run(file, through="fitt")

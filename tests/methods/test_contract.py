"""What every registry entry must do."""

import gc
import json
import weakref
from dataclasses import replace

import numpy as np
import pytest

from brainmine.core.errors import InputError
from brainmine.core.view import View
from brainmine.evaluation.validation import Fold, Learner
from brainmine.methods import fitting
from brainmine.methods.registry import REGISTRY, describe
from brainmine.pipeline.predict import predict
from brainmine.pipeline.saved import read_model
from tests.coupled import images_and_networks, two_modalities
from tests.images import CENTRE
from tests.studies import (
    PLANTED_EDGES,
    PLANTED_FEATURES,
    edit_people,
    metrics,
    model_folder,
    results,
    run,
    study,
    table,
    write_cohort,
)

TARGETS = {
    "binary": "diagnosis",
    "multiclass": "stage",
    "continuous": "score",
    "multitask": ["score", "memory"],
    "multilabel": ["diagnosis", "frail"],
}
VIEWS = {
    "graph": ("fmri", {"timeseries": "series/{id}.npy"}),
    "vector": ("anatomy", {"table": "measures.csv"}),
}
# Methods that take two views of scans at once.
PAIRS = {"coupled-factors": images_and_networks, "joint-subgraphs": two_modalities}
# Keeping a fixed share of so few edges gives controls the planted ones too often for a rule that
# must spare 95% of them, and hides how strong those edges are, which alone tells stages apart.
KEYS = {("com", "binary"): {"threshold": 0.3}, ("graph-kernel", "multiclass"): {"threshold": 0.45}}
MODELS = [entry for entry in REGISTRY.values() if "fit" in entry.stages]
MINERS = [entry for entry in REGISTRY.values() if "mine" in entry.stages]


def each(entries):
    return pytest.mark.parametrize("entry", entries, ids=lambda entry: entry.name)


def each_run(entries):
    """Tests of one entry share a run, and come one after another."""
    entries = sorted(entries, key=lambda entry: entry not in MODELS)
    names = [entry.name for entry in entries]
    return pytest.mark.parametrize("entry", entries, ids=names, scope="module")


def study_of(entry, folder, name="study", kind=None, stage=None, **keys):
    views = dict(VIEWS[kind] for kind in entry.views if kind in VIEWS)
    views = PAIRS[entry.name](folder) if entry.name in PAIRS else views
    method = {"method": entry.name} | KEYS.get((entry.name, kind or entry.targets[0]), {})
    if (stage or entry.stages[0]) == "mine":
        keys = {"mine": [method], "models": [], "permutations": 39} | keys
    else:
        keys = {"models": [method]} | keys
    return study(folder, name, views, target=TARGETS[kind or entry.targets[0]], site="site", **keys)


def run_of(entry, folder):
    return run(study_of(entry, folder, halves=1))


@pytest.fixture(scope="module")
def finished(entry, tmp_path_factory):
    return run_of(entry, write_cohort(tmp_path_factory.mktemp("lab")))


def posed(finished):
    """The learner and target of a model, as the pipeline makes them."""
    problem = finished.problems["a"]
    model, cohort, preparation, _ = problem.setting(problem.analysis.models[0])
    return Learner(model, cohort, preparation), problem.target


def is_planted(row):
    """Whether a biomarker involves what `write_cohort` planted."""
    if isinstance(row.get("edges"), str):
        return bool(set(row["edges"].split(";")) & PLANTED_EDGES)
    if row["kind"] == "peak" or (row["kind"] == "component" and "x" in row):
        return np.abs(row[["x", "y", "z"]] - CENTRE).max() <= 4
    return str(row["name"]).split()[0] in {*PLANTED_FEATURES, "1", "2", "3"}


@each(REGISTRY.values())
def test_is_documented(entry):
    described = json.loads(json.dumps(describe(entry)))
    assert described["stages"]
    assert described["citation"]
    assert all(parameter["description"] for parameter in described["parameters"].values())


@each_run(MODELS)
def test_a_prediction_ignores_test_labels_and_other_test_rows(finished):
    learner, target = posed(finished)
    is_test = np.arange(len(target)) % 5 == 0
    before = Fold(is_test).predict_many(learner, [target])[0]

    others = np.flatnonzero(is_test)[1:]
    labels, views = target.values.copy(), {}
    labels[is_test] = labels[np.flatnonzero(is_test) + 1]
    for name, view in learner.cohort.views.items():
        values = view.copy()
        values[others] = 0.5 * values[others - 1] + 0.3
        views[name] = View.of(values, view.layout)
    changed = replace(learner, cohort=learner.cohort.with_views(views))
    after = Fold(is_test).predict_many(changed, [replace(target, values=labels)])[0]

    np.testing.assert_allclose(after[0], before[0], rtol=1e-5, atol=1e-6)
    assert not np.allclose(after[1:], before[1:])


@each_run(MODELS)
def test_a_fit_frees_its_memory_without_the_garbage_collector(finished):
    class Shared(dict):
        pass

    learner, target = posed(finished)
    learner.fit(target)  # a first import or compilation may keep its callers' frames
    gc.disable()
    try:
        shared = Shared()
        watched = weakref.ref(shared)
        learner.fit(target, shared=shared).biomarkers()
        del shared
        assert watched() is None
    finally:
        gc.enable()


@each_run(MODELS)
def test_a_saved_model_predicts_new_files_as_the_fit_does(entry, finished, tmp_path):
    learner, target = posed(finished)
    folder = model_folder(finished, entry.name)
    expected = learner.fit(target).predict(learner.cohort)
    np.testing.assert_allclose(
        read_model(folder).predictor.predict(learner.cohort), expected, atol=1e-4
    )

    rows = predict(folder, finished.study_file, tmp_path / "new", workers=1).table
    if target.kind == "multiclass":
        got = rows[[f"probability_{name}" for name in target.classes]].to_numpy(float)
    else:
        got = rows["probability" if target.classes else "score"].to_numpy(float)
        got = got.reshape(len(target.names), -1).T
    np.testing.assert_allclose(got, expected[:, -got.shape[1] :], atol=1e-4)


@each_run(REGISTRY.values())
def test_results_depend_on_neither_row_order_nor_workers(entry, finished, lab):
    second = study_of(entry, lab, "second", halves=1)  # which may draw images in the table's order
    edit_people(lab, lambda people: people[::-1])
    header, *rows = (lab / "measures.csv").read_text().splitlines()
    (lab / "measures.csv").write_text("\n".join([header, *rows[::-1]]))
    assert results(run(second, workers=2).root) == results(finished.root)


@pytest.mark.parametrize(
    ("entry", "kind"),
    [pytest.param(e, kind, id=f"{e.name}-{kind}") for e in MODELS for kind in e.targets],
)
def test_a_model_finds_a_planted_effect(entry, kind, lab):
    finished = run(study_of(entry, lab, kind=kind))
    assert not finished.failures
    scores = metrics(finished, entry.name)
    assert scores[scores["primary"]] > {"auc": 0.75, "r2": 0.4}[scores["primary"]]
    biomarkers = table(model_folder(finished, entry.name) / "biomarkers.tsv")
    if entry.has_biomarkers:
        assert is_planted(biomarkers.iloc[0])


@each(MINERS)
def test_a_miner_finds_a_planted_effect(entry, lab):
    finished = run(study_of(entry, lab, stage="mine"))
    assert not finished.failures
    found = table(finished.root / "analyses/a/mined" / entry.name / "biomarkers.tsv")
    if entry.method().reads_target:
        assert is_planted(found.iloc[0])
        assert found["p_corrected"][0] <= 0.05
    else:
        assert any(is_planted(row) for _, row in found.iterrows())


@each(REGISTRY.values())
def test_degenerate_input_gets_a_clear_error(entry, tmp_path):
    one_class = write_cohort(tmp_path / "one class")
    edit_people(
        one_class, lambda p: p.assign(diagnosis="a", frail="a", stage="a", score=1, memory=1)
    )
    with pytest.raises(InputError, match="same value for everyone"):
        run(study_of(entry, one_class))
    with pytest.raises(InputError, match="only 3 independent people"):
        run(study_of(entry, write_cohort(tmp_path / "three", people=3)))


@each_run(MODELS)
def test_constant_features_get_a_clear_error(finished):
    learner, target = posed(finished)
    views = learner.cohort.views.items()
    constant = learner.cohort.with_views(
        {n: View.of(np.ones_like(v.values), v.layout) for n, v in views}
    )
    with pytest.raises(InputError, match="constant or missing"):
        fitting.check(learner.model, constant, target)

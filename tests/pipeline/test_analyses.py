import json

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import roc_auc_score

from brainmine.core.errors import InputError
from brainmine.methods.linear import dense
from brainmine.pipeline.predict import predict
from brainmine.pipeline.run import Run
from scripts.common import CONFIGS
from tests.studies import (
    PLANTED_EDGES,
    PLANTED_FEATURES,
    edit_people,
    metrics,
    model_folder,
    run,
    study,
    table,
    write_cohort,
    write_study,
)


def test_every_model_stands_beside_its_baselines_on_the_same_folds(lab):
    models = ["auto", {"method": "ridge", "views": "fmri"}]
    finished = run(
        study(
            lab,
            site="site",
            confounds=["age", "sex"],
            positive="control",
            models=models,
            permutations=99,
        )
    )
    first, second = (
        table(model_folder(finished, name) / "predictions.tsv") for name in ("auto", "ridge")
    )
    assert first[["id", "fold", "observed"]].equals(second[["id", "fold", "observed"]])
    scores = metrics(finished, "ridge")
    assert scores["target"]["positive"] == "control"
    assert scores["auc"] == pytest.approx(
        roc_auc_score(second["observed"] == "control", second["score"])
    )
    assert scores["accuracy"] == pytest.approx((second["observed"] == second["predicted"]).mean())
    assert not scores["permutation"]["same_folds"]  # people are matched on the confounds
    assert scores["p_permutation"] == 0.01
    assert list(scores["baselines"]) == ["chance", "site", "confounds"]
    assert scores["baselines"]["chance"]["auc"] == 0.5
    assert [site["samples"] for site in scores["sites"]] == [24, 24]
    (compared,) = table(finished.root / "analyses/a/comparisons.tsv").to_dict("records")
    assert compared["difference"] == pytest.approx(metrics(finished)["auc"] - scores["auc"])


def test_picking_the_best_model_is_scored_inside_the_folds(lab):
    views = {"noise": {"columns": ["age"]}, "anatomy": {"table": "measures.csv"}}
    models = [{"method": "ridge", "name": name, "views": name} for name in views]
    for target in ("score", ["score", "memory"]):
        finished = run(study(lab, views=views, models=models, target=target))
        best = json.loads((finished.root / "analyses/a/best.json").read_text())
        assert best["chosen"] == {"noise": 0, "anatomy": 3}
        assert best["r2"] == metrics(finished, "anatomy")["r2"]


def test_a_model_of_several_views_says_what_each_adds(lab):
    views = {"noise": {"columns": ["age"]}, "anatomy": {"table": "measures.csv"}}
    models = ["logistic", "ridge", {"method": "auto", "views": "anatomy"}]
    finished = run(study(lab, views=views, models=models), "report")
    found = metrics(finished, "logistic")["views"]
    assert found["alone"]["anatomy"]["score"] == metrics(finished)["auc"]
    assert found["concatenated"]["score"] == metrics(finished, "ridge")["auc"]
    assert found["adds"]["anatomy"]["low"] > 0.1
    assert found["adds"]["noise"]["low"] <= 0
    assert "noise alone" in finished.report.read_text()
    assert "views" not in metrics(finished)


def test_a_site_effect_is_not_mistaken_for_a_finding(lab):
    """The diagnosis is the site but for a few people, and only the site shows in the scans."""
    flipped = np.isin(np.arange(48), [0, 1, 2, 3, 4, 5, 6, 7])
    edit_people(
        lab,
        lambda p: p.assign(site=p["diagnosis"], diagnosis=(p["diagnosis"] == "patient") ^ flipped),
    )
    scores = metrics(run(study(lab, site="site", permutations=199)))
    assert scores["auc"] > 0.7
    assert scores["baselines"]["site"]["auc"] > 0.7
    assert scores["p_permutation"] > 0.05
    assert scores["intervals"]["within_site_auc"][0] < 0.5


@pytest.mark.parametrize("effect", [0, 1])
def test_biomarkers_say_whether_they_replicate(tmp_path, effect):
    lab = write_cohort(tmp_path / "lab", effect=effect)
    finished = run(study(lab, halves=10, bootstraps=20))
    assert metrics(finished)["replication"]["replicates"] == bool(effect)
    top = table(model_folder(finished) / "biomarkers.tsv").head(5)
    assert (set(top["edges"].fillna(top["name"])) == PLANTED_EDGES | PLANTED_FEATURES) == bool(
        effect
    )
    assert (top[["stability", "replication"]] == 1).all(axis=None) == bool(effect)


def test_each_analysis_chooses_its_own_samples(lab):
    (lab / "series/p00.npy").unlink()
    edit_people(
        lab,
        lambda p: p.assign(
            diagnosis=p["diagnosis"].mask(p.index == 1), age=p["age"].mask(p.index == 2)
        ),
    )
    finished = run(study(lab, confounds="age"))
    reasons = table(finished.root / "analyses/a/samples.tsv")["reason"].dropna().tolist()
    assert reasons == ["lacks the view fmri", "has no value of diagnosis", "has no value of age"]
    assert metrics(run(study(lab, require="any")))["samples"] == 47
    with pytest.raises(InputError, match="ridge needs every view"):
        run(study(lab, require="any", models=["ridge"]))


def test_unlabelled_people_train_only_the_models_that_take_them_and_never_a_relatives_fold(lab):
    edit_people(
        lab, lambda p: p.assign(family=p.index % 36, diagnosis=p["diagnosis"].mask(p.index >= 24))
    )
    finished = run(
        study(lab, group="family", models=["co-training", "ridge"], halves=1, permutations=2)
    )
    assert metrics(finished, "co-training")["samples"] == 24
    assert metrics(finished, "co-training")["auc"] > 0.9
    alone = run(study(lab, "alone", group="family", models=["ridge"]))
    assert metrics(finished, "ridge")["auc"] == pytest.approx(metrics(alone, "ridge")["auc"])
    problem = finished.problems["a"]
    unlabelled = problem.unlabelled(problem.analysis.models[0])
    cohort, target = unlabelled.beside(problem.target, np.arange(2, 24))
    assert np.isnan(target.values).sum() == 22  # without the relatives of the two test people
    assert not set(cohort.groups) & set(problem.described.groups[:2])


def test_a_cohort_can_be_described_without_a_target(lab):
    miner = {"method": "symmetric-cp", "views": "fmri", "rank": 1}
    root = run(study(lab, target=None, mine=[miner]), "report").root
    assert "p_corrected" not in table(root / "analyses/a/mined/symmetric-cp/biomarkers.tsv")
    with pytest.raises(InputError, match="edgewise needs a `target`"):
        run(study(lab, target=None, mine=["edgewise"]))


def test_who_has_a_view_is_not_mistaken_for_a_finding(tmp_path):
    lab = write_cohort(tmp_path / "lab", people=80, effect=0)
    for person in [*range(1, 64, 2), *range(0, 16, 2)]:
        (lab / f"series/p{person:02}.npy").unlink()
    scores = metrics(run(study(lab, require="any", models=["imsf"], permutations=19)), "imsf")
    assert scores["baselines"]["availability"]["auc"] > 0.7
    assert scores["baselines"]["availability"]["model_gain"]["low"] < 0
    assert scores["p_permutation"] > 0.05


def test_a_nested_models_views_are_checked_before_any_work(lab):
    fusion = {"method": "late-fusion", "models": {"method": "ridge", "views": "fmr"}}
    with pytest.raises(InputError, match="Did you mean 'fmri'"):
        run(study(lab, models=[fusion]))


def test_families_are_never_split(lab):
    edit_people(
        lab, lambda people: people.assign(family=np.arange(48) // 3, fold=np.arange(48) % 4)
    )
    folds = table(model_folder(run(study(lab, group="family"))) / "predictions.tsv")["fold"]
    assert (folds.groupby(np.arange(48) // 3).nunique() == 1).all()
    with pytest.raises(
        InputError, match=r"puts related samples \(p00, p01, p02\) in different folds"
    ):
        run(study(lab, group="family", cv={"column": "fold"}))


@pytest.mark.parametrize(
    "adjustment",
    [{"harmonise": "combat"}, {"confounds": ["site", "age"], "confounds_from": "controls"}],
)
def test_leaving_sites_out_copes_with_one_class_and_one_person_sites(lab, adjustment):
    edit_people(
        lab, lambda p: p.assign(site=["lone", "mono", "A", "mono", *["A"] * 20, *["B"] * 24])
    )
    scores = metrics(
        run(study(lab, site="site", cv={"leave_out": "site"}, permutations=19, **adjustment))
    )
    assert scores["auc"] > 0.9
    assert {site["site"]: site["auc"] for site in scores["sites"]}["mono"] is None


def test_visits_become_tasks_of_the_first_visits_features(lab):
    def visits(people):
        later = people.assign(visit=12, age=0, score=people["score"].astype(float) * 2)
        return pd.concat([people.assign(visit=3)[1:], later[:40]])

    edit_people(lab, visits)
    finished = run(study(lab, target="score", visit="visit", models=["ridge"]))
    rows = table(model_folder(finished, "ridge") / "predictions.tsv")
    assert rows.groupby("target")["observed"].count().to_dict() == {"score@3": 47, "score@12": 39}
    assert metrics(finished, "ridge")["tasks"]["score@12"]["r2"] > 0.7
    again = predict(model_folder(finished, "ridge"), lab / "study.yaml", lab / "again", workers=1)
    np.testing.assert_array_equal(again.table["observed"], rows["observed"])


def test_a_failing_model_does_not_stop_the_others(lab, monkeypatch):
    monkeypatch.setattr(dense.Logistic, "solve", lambda *_: 1 / 0)
    finished = Run.from_file(study(lab, models=["logistic", "ridge"]), workers=1).execute()
    assert list(finished.failures) == ["a/logistic"]
    assert not (model_folder(finished, "logistic") / "metrics.json").exists()
    assert "a / logistic failed" in finished.report.read_text()
    monkeypatch.undo()
    assert not run(lab / "study.yaml").failures


def test_abide_reaches_the_published_range_and_finds_its_thalamic_edges(data, tmp_path):
    keys = yaml.safe_load((CONFIGS / "abide.yaml").read_text().replace("../data", str(data)))
    autism = keys["analyses"]["autism"]
    autism |= {"halves": 0, "permutations": 19}
    confounds = ["SITE_ID", "AGE_AT_SCAN", "SEX", "func_mean_fd"]
    autism["models"].append(autism["models"][0] | {"name": "deconfounded", "confounds": confounds})
    folder = (
        run(write_study(tmp_path / "s.yaml", keys | {"output": "out"})).root / "analyses/autism"
    )
    for name, least in (("fmri", 0.75), ("fmri-freesurfer", 0.76)):
        scores = json.loads((folder / f"models/{name}/metrics.json").read_text())
        assert scores["samples"] == 1032
        assert least <= scores["auc"] < 0.8
    deconfounded = json.loads((folder / "models/deconfounded/metrics.json").read_text())
    assert deconfounded["auc"] == pytest.approx(0.724, abs=0.01)
    edges = table(folder / "mined/edgewise/biomarkers.tsv")
    assert edges["edges"][:2].tolist() == ["7102-8202", "7102-8201"]
    assert edges["effect"][0] == pytest.approx(6.5, abs=0.05)

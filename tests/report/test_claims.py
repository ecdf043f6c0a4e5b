"""What is said and drawn where a score or a pattern could be taken for more than it is."""

import numpy as np
import pandas as pd
import pytest

from brainmine.formats.output import write
from brainmine.report import cohort
from brainmine.report.answer import answer
from brainmine.report.consensus import consensus
from brainmine.report.figures import canvas, drawings
from brainmine.report.results import read_analysis
from brainmine.report.standing import findings
from brainmine.report.verdicts import checks, mined_verdict
from tests.coupled import images_and_networks
from tests.report.test_report import text_of
from tests.studies import REGIONS, cli, edit_people, run, series, study, table


def judged(root, primary, score, baselines, p=None):
    """An analysis whose model has these baselines, each as its score and the least gain on it."""
    metrics = {"primary": primary, primary: score, "target": {"kind": "score", "names": ["y"]}}
    metrics |= {"confound_correlations": {}, "details": {}, "folds": []}
    metrics["baselines"] = {
        name: {primary: own, "model_gain": {"low": low}} for name, (own, low) in baselines.items()
    }
    if p:
        metrics |= {"p_permutation": p, "permutation": {"p": p, "count": 99, "statistic": "score"}}
    write(root / "analyses/a/analysis.json", {"models": {"m": ""}})
    write(root / "analyses/a/models/m/metrics.json", metrics)
    write(root / "analyses/a/models/m/biomarkers.tsv", pd.DataFrame(columns=["name", "effect"]))
    return read_analysis(root, "a")


@pytest.mark.parametrize("p", [None, 0.4])
def test_a_score_that_site_explains_is_null_only_beyond_site(tmp_path, p):
    analysis = judged(tmp_path, "auc", 0.85, {"chance": (0.5, 0.2), "site": (0.84, -0.1)}, p)
    assert answer(analysis).claim.endswith("predict y beyond site alone.")
    assert answer(analysis).level == "null"


def test_a_significant_score_below_chance_is_explained(tmp_path):
    analysis = judged(tmp_path, "auc", 0.45, {"chance": (0.5, -0.2)}, 0.01)
    assert answer(analysis).level == "null"
    assert "beats shuffled labels, but" in checks(analysis.models[0])["Significance"][0].text


def test_a_negative_r2_is_no_finding_however_bad_the_training_mean_is(tmp_path):
    found = answer(judged(tmp_path, "r2", -0.1, {"chance": (-0.6, 0.2)}, 0.01))
    assert found.level == "unconfirmed"


def drawn(root, subject):
    with canvas.styled():
        return {drawing.name: drawing for _, drawing in drawings(root, subject)}


def test_repeated_scans_and_their_motion_in_an_analysis_of_miners(lab):
    rng = np.random.default_rng(0)
    for person, visit in np.ndindex(48, 2):
        if person % 3 or not visit:
            stem = lab / f"series/p{person:02}_{visit}"
            np.save(stem.with_suffix(".npy"), series(rng, 0))
            moved = np.full(80, 0.1 + 0.2 * (person % 2))
            write(stem.with_suffix(".tsv"), pd.DataFrame({"framewise_displacement": moved}))
    view = {"timeseries": "series/{id}_{visit}.npy", "confounds_file": "series/{id}_{visit}.tsv"}
    view |= {"tr": 2, "denoise": {"confounds": []}}
    keys = {"models": [], "mine": ["edgewise"], "confounds": ["sex"], "permutations": 9}
    finished = run(study(lab, views={"fmri": view}, **keys), "report")
    analysis = read_analysis(finished.root, "a")
    assert answer(analysis).claim.startswith("Inconclusive")
    medians = drawn(finished.root, "analyses/a")["motion"].figure.axes[0].collections[2]
    np.testing.assert_allclose(medians.get_offsets()[:, 0], [0.1, 0.3])

    people = table(lab / "people.tsv")
    women = (people["sex"] == "F") @ np.where(people.index % 3, 2, 1)
    everyone = cohort.table_one(analysis, "class").set_index("Characteristic")["All"]
    assert list(everyone[["People", "Samples"]]) == ["48", "80"]
    assert everyone["sex = F, n (%) of samples"].startswith(f"{women} (")
    cli("export", finished.root, "--only", "tables")
    assert not list(finished.root.glob("export/**/samples.tsv"))


def test_a_joint_pattern_that_one_network_carries_is_not_shown_as_holding_in_both(lab):
    rng, views = np.random.default_rng(0), {}
    (lab / "names.txt").write_text("\n".join("abcdefgh"[:REGIONS]))
    for view in ("dti", "fmri"):
        (lab / view).mkdir()
        views[view] = {"matrices": f"{view}/{{id}}.npy", "region_names": "names.txt"}
        for person in range(48):
            graph = np.triu(rng.random((REGIONS, REGIONS)) < 0.3, 1)
            graph[0, 1] = view == "dti" or person % 2
            np.save(lab / view / f"p{person:02}.npy", (graph | graph.T).astype(float))
    mine = [{"method": "joint-subgraphs", "max_edges": 1}, "edgewise"]
    finished = run(study(lab, views=views, models=[], mine=mine, permutations=39), "report")
    analysis = read_analysis(finished.root, "a")
    joint = analysis.mined[0]
    assert list(findings(joint)["holds_in"]) == ["fmri"]
    assert mined_verdict(joint).startswith(f"1 of the {len(joint.biomarkers)} listed")
    assert "p for both views Holds in" in text_of(finished)
    assert "they hold: 1 in fmri." in drawn(finished.root, joint.folder)["dti-chord"].caption
    findings_of_dti = joint.biomarkers.drop(columns="edge_kinds")
    write(analysis.mined[1].path / "biomarkers.tsv", findings_of_dti)
    assert not consensus(read_analysis(finished.root, "a")).voters


def test_an_unsigned_statistic_is_not_called_positive(lab):
    rng = np.random.default_rng(0)
    for person in range(48):
        values = series(rng, 2 * (person < 16))
        values[:, 5:] += 2 * (person < 32) * rng.standard_normal((80, 1))
        np.save(lab / f"series/p{person:02}.npy", values)
    edit_people(lab, lambda people: people.assign(stage=np.repeat(list("abc"), 16)))
    keys = {"target": "stage", "views": {"fmri": {"timeseries": "series/{id}.npy"}}}
    root = run(study(lab, models=[], mine=["edgewise"], permutations=39, **keys)).root
    legend = drawn(root, "analyses/a/mined/edgewise")["fmri-chord"].figure.axes[0].get_legend()
    assert [text.get_text() for text in legend.texts] == ["directions differ: see the table"]


def test_coupled_components_show_their_shares_and_both_maps(lab):
    mine = [{"method": "coupled-factors", "rank": 2}]
    path = study(lab, views=images_and_networks(lab), models=[], mine=mine, permutations=19)
    finished = run(path, "report")
    for heading in ("Holds in", "Share of grey", "Share of fmri"):
        assert heading in text_of(finished)
    assert {"fmri-chord", "grey-map-1"} <= set(
        drawn(finished.root, "analyses/a/mined/coupled-factors")
    )

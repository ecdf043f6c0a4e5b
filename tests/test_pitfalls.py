"""Faults of real cohorts and of other tools, each with its right value."""

import tracemalloc
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from brainmine.core.errors import InputError
from brainmine.core.graphs import Graphs
from brainmine.numerics import graph_kernels
from brainmine.numerics.multilinear import cp
from brainmine.numerics.multilinear.stack import Stack
from brainmine.pipeline.predict import predict
from tests.studies import cli, edit_people, metrics, model_folder, run, study, table, write_study

TABLE_ONLY = {"anatomy": {"table": "measures.csv"}}


@pytest.fixture
def abide(data, tmp_path):
    folder = data / "cohorts/abide"

    def write(missing=(-9999,), view=None, **analysis):
        people = {"file": folder / "Phenotypic_V1_0b_preprocessed1.csv", "id": "FILE_ID"}
        quick = {"target": "DX_GROUP", "positive": 1, "permutations": 0, "halves": 0}
        keys = {
            "output": "out",
            "participants": people | {"missing": missing},
            "views": {"v": view or {"table": folder / "freesurfer/lh.aparc_table_thickness.tsv"}},
            "analyses": {"a": quick | {"models": "ridge"} | analysis},
        }
        return write_study(tmp_path / "s.yaml", keys)

    write.people = pd.read_csv(folder / "Phenotypic_V1_0b_preprocessed1.csv")
    write.freesurfer = folder / "freesurfer"
    return write


def test_abides_nameless_rows_are_no_error_and_its_missing_code_is_one_until_listed(abide):
    with pytest.raises(InputError, match=r"FIQ holds -9999 in \d+ rows.*missing: \[-9999\]"):
        run(abide(missing=(), confounds="FIQ"), "load")
    assert (abide.people["FILE_ID"] == "no_filename").sum() > 70
    problem = run(abide(confounds="FIQ"), "load").problems["a"]
    named = abide.people.query("FILE_ID != 'no_filename' and FIQ > 0").sort_values("FILE_ID")
    scanned = pd.read_csv(abide.freesurfer / "lh.aparc_table_thickness.tsv", sep="\t").iloc[:, 0]
    expected = named["FIQ"][named["FILE_ID"].isin(scanned)]
    np.testing.assert_array_equal(problem.table.numbers("FIQ"), expected)


def test_every_summary_names_the_positive_class(lab):
    edit_people(lab, lambda p: p.replace({"patient": "1", "control": "2"}))
    result = cli("run", study(lab, views=TABLE_ONLY, positive=1), "-j", 1)
    folder = lab / "runs/study"
    scores = table(folder / "analyses/a/models/auto/predictions.tsv").groupby("observed")["score"]
    assert scores.mean()[1] > scores.mean()[2]
    for name in ("analysis.json", "models/auto/metrics.json"):
        assert '"positive": "1"' in (folder / "analyses/a" / name).read_text()
    assert "diagnosis (1 against 2)" in result.stdout
    assert "diagnosis (1 against 2)" in (folder / "report/index.html").read_text()


def test_abide_filtered_on_iq_loses_sites_and_copes_with_a_one_class_site(abide):
    keep = {name: {"above": 0} for name in ("FIQ", "VIQ", "PIQ")}
    finished = run(abide(keep=keep, site="SITE_ID", harmonise="combat"))
    scores = metrics(finished, "ridge")
    ids = table(model_folder(finished, "ridge") / "predictions.tsv")["id"]
    kept = abide.people[abide.people["FILE_ID"].isin(ids)]
    classes = kept.groupby("SITE_ID")["DX_GROUP"].nunique()
    assert (kept["VIQ"] > 0).all()
    assert (len(classes), (classes == 1).sum()) == (15, 1)
    assert {s["site"]: s["auc"] is None for s in scores["sites"]} == (classes == 1).to_dict()


def test_the_left_out_column_may_differ_from_the_site(lab):
    scanners = np.repeat(["UM_1", "UM_2", "NYU", "Yale"], 12)
    edit_people(lab, lambda p: p.assign(site=scanners, place=[s.split("_")[0] for s in scanners]))
    finished = run(study(lab, views=TABLE_ONLY, site="site", cv={"leave_out": "place"}))
    folds = table(model_folder(finished) / "predictions.tsv").sort_values("id")["fold"]
    assert folds.tolist() == ["UM"] * 24 + ["NYU"] * 12 + ["Yale"] * 12
    assert len(metrics(finished)["sites"]) == 4


def test_an_intracranial_volume_below_the_supratentorial_is_flagged(abide):
    aseg = pd.read_csv(file := abide.freesurfer / "aseg_table.tsv", sep="\t", index_col=0)
    expected = set(aseg.query("IntraCranialVol < SupraTentorialVol").index)
    assert len(expected) > 200
    for keys, is_used in (({}, 1), ({"drop": "Supra*"}, 1), ({"drop": "IntraCranialVol"}, 0)):
        finished = run(abide(view={"table": file} | keys), "load")
        assert sum("below their supratentorial" in note for note in finished.notes) == is_used
        if is_used:
            flagged = table(finished.root / "samples.tsv").query("icv_below_supratentorial == 1")
            assert set(flagged["id"]) == expected & set(abide.people["FILE_ID"])


def test_calls_are_withheld_on_abide_scans_that_keep_a_global_signal(abide, data, tmp_path):
    """The published series are free of it, so one is added, as strong as each region's own."""
    rng, folder = np.random.default_rng(0), data / "cohorts/abide/series"
    for at, path in enumerate(sorted(folder.glob("*.npy"))[::3]):
        series = np.load(path)
        shared = series.std(axis=0) * rng.standard_normal((len(series), 1))
        copies = {"old": series} if at % 4 else {"same": series, "global": series + shared}
        for name, values in copies.items():
            np.save(tmp_path / f"{name}-{path.name}", values)

    def cohort(name):
        return abide(view={"timeseries": name + "-{id}.npy"}, site="SITE_ID", cv={"folds": 3})

    model = model_folder(run(cohort("old")), "ridge")
    same, shifted = (predict(model, cohort(n), tmp_path / n, workers=1) for n in ("same", "global"))
    assert not same.shift["shifted"] and set(same.table["predicted"]) == {"1", "2"}
    assert shifted.shift["withheld"] and set(shifted.table["predicted"]) == {""}
    assert "auc" in shifted.metrics and "accuracy" not in shifted.metrics


def test_freesurfer_tables_join_on_their_first_columns(abide):
    files = [abide.freesurfer / n for n in ("aseg_table.tsv", "lh.aparc_table_thickness.tsv")]
    view = {"table": files, "drop": "*MeanThickness*", "missing": 0}
    finished = run(abide(view=view), "load")
    source = finished.sources["v"]
    ours = pd.DataFrame(
        source.view().values, [i.sample for i in source.included], source.layout.names
    )
    aseg, cortex = (pd.read_csv(file, sep="\t", index_col=0) for file in files)
    assert aseg.index.name != cortex.index.name
    assert set(cortex) - set(ours) == {"lh_MeanThickness_thickness"}
    for theirs in (aseg, cortex):
        shared = theirs.columns.intersection(ours.columns)
        expected = theirs.reindex(ours.index)[shared].replace(0, np.nan)
        np.testing.assert_allclose(ours[shared], expected, rtol=1e-6)
    assert any("constant columns carry nothing" in note for note in finished.notes)
    assert table(finished.root / "samples.tsv")["outlying_values"].max() > 0


def test_harmonising_says_what_it_does_with_a_lone_person(lab):
    edit_people(lab, lambda p: p.assign(site=["lone", *p["site"][1:]]))
    finished = run(study(lab, views=TABLE_ONLY, site="site", harmonise="combat"))
    assert any("ComBat leaves a site as it is" in note for note in finished.notes)
    assert np.isfinite(table(model_folder(finished) / "predictions.tsv")["score"]).sum() == 48


def test_a_rank_above_a_small_mode_needs_no_square_of_the_others():
    values = np.random.default_rng(0).standard_normal((512, 3, 3, 512))
    tracemalloc.start()
    try:
        fit = cp.decompose(Stack.of(values), 4, np.random.default_rng(0), starts=1, sweeps=2)
        assert tracemalloc.get_traced_memory()[1] < 5 * values.nbytes
    finally:
        tracemalloc.stop()
    assert np.isfinite(fit.errors).all()


def test_walks_on_a_complete_graph_converge():
    graph = Graphs.of([([0] * 5, [(*pair, 0) for pair in combinations(range(5), 2)])])
    decay = graph_kernels.safe_decay(graph)
    assert decay == pytest.approx(1 / 32)  # the product graph's largest eigenvalue is 16
    assert graph_kernels.random_walk(graph, graph, decay, 40)[0] == pytest.approx(25 / (1 - 0.5))


def test_a_test_graph_with_an_unseen_label_has_the_kernel_of_a_full_fit():
    graphs = Graphs.of([(labels, [(0, 1, 0)]) for labels in ([0, 0], [0, 1], [0, 2])])
    full = graph_kernels.weisfeiler_lehman(graphs, graphs, 1)[0]
    values, own, _ = graph_kernels.weisfeiler_lehman(graphs[np.array([2])], graphs[np.arange(2)], 1)
    assert [*values[0], *own] == full[2].tolist() == [2, 1, 4]


def test_uclas_two_modalities_are_aligned_by_position_despite_repeated_names(data, tmp_path):
    folder, sources = data / "cohorts/ucla-autism", {}
    for kind in ("DTI", "rsfMRI"):
        view = {
            "matrices": folder / kind / "ASD11{id}.npy",
            "region_names": folder / f"regions/{kind}_region_names_full_file.txt",
            "region_positions": folder / f"regions/{kind}_region_xyz_centers_file.txt",
        }
        path = write_study(tmp_path / f"{kind}.yaml", {"views": {"v": view}})
        sources[kind] = run(path, "connect").sources["v"]
    assert np.isfinite(sources["rsfMRI"].view().values).all()  # though its diagonal is infinite
    order = np.loadtxt(folder / "regions/dti_row_for_each_fmri_row.txt", dtype=int)
    dti, regions = sources["DTI"], sources["rsfMRI"].layout.regions
    assert len(set(regions.names)) < len(regions)
    aligned = dti.view(like=replace(dti.layout, regions=regions)).values
    as_saved, upper = np.zeros((len(aligned), 264, 264)), np.triu_indices(264, 1)
    as_saved[:, *upper] = dti.view().values
    expected = (as_saved + as_saved.mT)[:, order][:, :, order][:, *upper]
    np.testing.assert_array_equal(aligned, expected)

"""The `fmriprep` source."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from nibabel import cifti2

from brainmine.core.errors import InputError
from brainmine.formats import bids
from brainmine.imaging.confounds import MOTION
from brainmine.pipeline.predict import predict
from tests.derivatives import (
    MNI,
    confounds_table,
    fisher_z,
    process,
    residuals,
    rows,
    save,
    stored,
    write_atlas,
    write_run,
    write_tsv,
)
from tests.studies import cli, computed, metrics, model_folder, run, study

VIEW = {"fmriprep": "prep", "atlas": "atlas.nii"}


@pytest.fixture
def prep(tmp_path):
    write_atlas(tmp_path)
    return tmp_path / "prep"


def simple(confounds):
    motion = confounds[list(MOTION)]
    change = motion.diff().bfill()
    rest = confounds.filter(regex="csf|white_matter|cosine")
    return np.hstack([motion, change, motion**2, change**2, rest])


def test_by_default_a_run_is_masked_and_cleaned_by_the_simple_strategy(prep):
    signals, confounds = write_run(prep, "sub-01_task-rest")
    finished = process(prep.parent, **VIEW)
    expected = residuals(signals, simple(confounds))
    np.testing.assert_allclose(stored(finished, "01"), expected, atol=1e-5)
    row = rows(finished).loc["01"]
    assert (row["confounds"], row["cosines"], row["tr"]) == (28, 2, 2)
    assert row["mean_fd"] == pytest.approx(confounds["framewise_displacement"].mean(), rel=1e-4)
    assert ["little as 67%" in note for note in finished.notes] == [True]  # the mask hides a third
    assert not computed(run(finished.root / "study.yaml", "connect"))


def test_confounds_without_cosines_are_accepted_and_recorded(prep):
    write_run(prep, "sub-01_task-rest", cosines=0)
    finished = process(prep.parent, **VIEW)
    assert rows(finished).loc["01", ["confounds", "cosines"]].tolist() == [26, 0]
    assert "no cosine columns" in finished.notes[0]


@pytest.mark.parametrize("prefix", ["", "sub-"])
def test_sessions_and_runs_are_samples_and_ids_match_with_or_without_the_prefix(prep, prefix):
    stems = ["sub-01_ses-a_task-rest_run-1", "sub-01_ses-a_task-rest_run-2"]
    for seed, stem in enumerate([*stems, "sub-01_ses-b_task-rest", "sub-02_ses-a_task-rest"]):
        write_run(prep, stem, seed=seed)
    (prep.parent / "people.tsv").write_text(f"participant_id\tage\n{prefix}02\t5\n{prefix}01\t7\n")
    top, one = {"participants": {"file": "people.tsv"}}, f"{prefix}01_session-a"
    apart = process(prep.parent, top=top, **VIEW)
    others = [f"{prefix}01_session-b", f"{prefix}02_session-a"]
    assert list(rows(apart).index) == [f"{one}_run-1", f"{one}_run-2", *others]
    expected = np.mean([fisher_z(stored(apart, f"{one}_run-{n}")) for n in (1, 2)], axis=0)
    combined = process(prep.parent, top=top, **VIEW, combine="run")
    assert [item.sample for item in combined.sources["v"].samples] == [one, *others]
    np.testing.assert_allclose(stored(combined, one, "graphs"), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("keys", "outcome"),
    [
        ({}, "task: nback, rest; space: MNI152NLin2009cAsym, T1w; res: 1, 2, none. Choose"),
        ({"task": "rest", "space": "MNI152NLin2009cAsym"}, r"res: 1, 2.*entities: \{res: 1\}"),
        ({"task": "rest", "space": "MNI"}, "Choose from: MNI152NLin2009cAsym, T1w"),
        ({"task": ["rest", "faces"]}, "no file has the task 'faces'"),
        ({"task": "rest", "entities": {"res": "none"}}, "each person's own space"),
        ({"task": "rest", "space": "T1w"}, ["01"]),
        ({"task": "task-rest", "entities": "res-02"}, ["01"]),
        ({"task": ["rest", "nback"], "entities": {"res": 2}}, ["01_task-nback", "01_task-rest"]),
        ({"fmriprep": "."}, "has no preprocessed BOLD runs .* holds atlas.nii, prep"),
        ({"denoise": "simpel"}, "Did you mean 'simple'"),
        ({"denoise": {"strategy": "scrubbing", "scrub": 5}}, "is `min_stretch`"),
        ({"denoise": {"fd_threshold": 0.2}}, "is `scrub` here"),
        ({"denoise": {"strategy": "simple", "confounds": "csf"}}, "under `extra`"),
        ({"denoise": "ica_aroma"}, "no file has the desc 'smoothAROMAnonaggr'"),
    ],
)
def test_several_kinds_of_output_need_a_choice(prep, keys, outcome):
    for task in ("rest", "nback"):
        write_run(prep, f"sub-01_task-{task}", (f"{MNI}_res-1", f"{MNI}_res-2", "space-T1w"))
    if isinstance(outcome, list):
        assert list(rows(process(prep.parent, "load", **VIEW | keys)).index) == outcome
    else:
        with pytest.raises(InputError, match=outcome):
            process(prep.parent, "load", **VIEW | keys)


def test_confounds_are_matched_by_entities_and_must_be_one(prep):
    stems = [f"sub-01_task-rest_acq-mb_dir-{way}_run-01_part-mag" for way in ("AP", "PA")]
    written = [write_run(prep, stem, seed=seed) for seed, stem in enumerate(stems)]
    for path in prep.rglob("*confounds*"):
        path.rename(path.with_name(path.name.replace("run-01_part-mag", "run-1")))
    with pytest.raises(InputError, match=r"differ in dir.*\{dir: \[AP, PA\]\}"):
        process(prep.parent, **VIEW)
    keys = VIEW | {"entities": {"dir": ["AP", "PA"]}}
    finished = process(prep.parent, **keys)
    for way, (signals, confounds) in zip(("AP", "PA"), written, strict=True):
        expected = residuals(signals, simple(confounds))
        np.testing.assert_allclose(stored(finished, f"01_run-01_dir-{way}"), expected, atol=1e-5)

    own = next(prep.rglob("*dir-AP*confounds*"))
    older = shutil.copy(own, str(own).replace("timeseries", "regressors"))
    assert "2 confounds files" in process(prep.parent, **keys).failures["v/01_run-01_dir-AP"]
    own.unlink()
    assert not process(prep.parent, **keys).failures
    shutil.move(older, older.replace("_run-1", ""))
    assert "no confounds file" in process(prep.parent, **keys).failures["v/01_run-01_dir-AP"]
    assert not process(prep.parent, **keys, denoise="none").failures


def test_sidecars_are_inherited_and_the_nearest_wins(prep):
    for person in "123":
        write_run(prep, f"sub-{person}_task-rest")
    for path in prep.glob("sub-[12]/func/*.json"):
        path.write_text('{"SkullStripped": false}')
    given = {"../bold": 9, "task-rest_bold": 3, "task-other_bold": 7, "sub-2/sub-2_bold": 1.5}
    for name, tr in (given | {"task-rest_physio": 8}).items():
        (prep / f"{name}.json").write_text(json.dumps({"RepetitionTime": tr}))
    assert rows(process(prep.parent, **VIEW))["tr"].tolist() == [3, 1.5, 2]
    (prep / "task-rest_bold.json").write_text('{"RepetitionTime": 2500}')
    assert "Write it in seconds" in process(prep.parent, **VIEW).failures["v/1"]


def test_the_names_and_columns_of_fmriprep_1_0_are_read(prep, data):
    real = data / "pipelines/fmriprep-confounds/camelcase"
    folder, stem = prep / "sub-1023/func", "sub-1023_task-phoneme_run-06_bold"
    signals = np.random.default_rng(0).standard_normal((8, 100)).astype(np.float32)
    save(folder / f"{stem}_{MNI}_preproc.nii.gz", np.tile(signals[:, None, None], (1, 3, 1, 1)))
    save(folder / f"{stem}_{MNI}_brainmask.nii.gz", np.ones((8, 3, 1)))
    confounds = pd.read_csv(shutil.copy(real / f"{stem}_confounds.tsv", folder), sep="\t")
    finished = process(prep.parent, **VIEW, denoise={"strategy": "compcor", "motion": "basic"})
    expected = residuals(signals.T, confounds.filter(regex="aCompCor|Cosine|Rot|^[XYZ]$"))
    np.testing.assert_allclose(stored(finished, "1023"), expected, atol=1e-5)
    assert not finished.notes
    mask = bids.parse(next(real.glob("*.nii.gz")))
    assert (mask.suffix, mask.entities["desc"], mask.entities["run"]) == ("mask", "brain", "01")


def test_a_real_tree_gives_each_run_its_own_files(tmp_path, data):
    trees = data / "pipelines/derivative-trees"
    for line in (trees / "ds000001-fmriprep.listing.txt").read_text().splitlines():
        (path := tmp_path / line).parent.mkdir(parents=True, exist_ok=True)
        if line.endswith("_bold.nii.gz"):
            save(path, np.random.default_rng(0).random((8, 3, 1, 80)))
        elif line.endswith("brain_mask.nii.gz"):
            save(path, np.ones((8, 3, 1)))
        elif line.endswith("timeseries.tsv"):
            write_tsv(path, confounds_table(np.random.default_rng(0)))
        elif line.endswith("preproc_bold.json"):
            shutil.copy(next(trees.glob("ds000001-fmriprep/*_bold.json")), path)
        else:
            path.touch()
    write_atlas(tmp_path)
    view = VIEW | {"fmriprep": "ds000001-fmriprep"}
    with pytest.raises(InputError, match=r"MNI152NLin6Asym.*desc: preproc, smoothAROMAnonaggr"):
        process(tmp_path, **view)
    finished = process(tmp_path, **view, space="MNI152NLin2009cAsym")
    source = finished.sources["v"]
    assert len(source.included) == 12
    assert set(rows(finished)["tr"]) == {2}
    for item in source.included:
        stem = item.path.name.partition("_space")[0]
        assert source.confounds[item].name == f"{stem}_desc-confounds_timeseries.tsv"
        assert source.mask_of(item).name == f"{stem}_{MNI}_res-2_desc-brain_mask.nii.gz"

    aroma = process(tmp_path, **view, denoise="ica_aroma")
    assert all("AROMA" in item.path.name for item in aroma.sources["v"].included)
    assert set(rows(aroma)["confounds"]) == {4}
    assert "no brain mask" in aroma.notes[0]
    with pytest.raises(InputError, match="would put some back"):
        process(tmp_path, **view, space="MNI152NLin6Asym")


def test_cifti_outputs_share_the_runs_confounds(prep):
    signals, confounds = write_run(prep, "sub-01_task-rest")
    vertices = cifti2.BrainModelAxis.from_surface(np.arange(16), 16, "CortexLeft")
    dense = np.repeat(signals, 2, axis=1) + np.tile([1, -1], 8) * np.arange(80)[:, None] ** 2
    cifti2.Cifti2Image(dense, (cifti2.SeriesAxis(0, 2, 80), vertices)).to_filename(
        prep / "sub-01/func/sub-01_task-rest_space-fsLR_den-91k_bold.dtseries.nii"
    )
    names = cifti2.LabelAxis(["parcels"], [{n: (f"r{n}", (0, 0, 0, 1)) for n in range(9)}])
    labels = np.repeat(np.arange(1.0, 9), 2)[None]
    cifti2.Cifti2Image(labels, (names, vertices)).to_filename(prep.parent / "atlas.dlabel.nii")
    view = VIEW | {"atlas": "atlas.dlabel.nii"}
    with pytest.raises(InputError, match="space: MNI152NLin2009cAsym, fsLR"):
        process(prep.parent, **view)
    finished = process(prep.parent, **view, space="fsLR")
    expected = residuals(signals, simple(confounds))
    np.testing.assert_allclose(stored(finished, "01"), expected, atol=1e-3)
    assert not finished.notes


def test_a_strategy_can_be_changed_at_the_shell(prep):
    write_run(prep, "sub-01_task-rest")
    root = process(prep.parent, **VIEW, denoise="scrubbing").root
    assert cli("parcellate", root, "--strategy", "simple", "--motion", "basic").exit_code == 0
    assert pd.read_csv(root / "samples.tsv", sep="\t")["confounds"].tolist() == [10]


@pytest.mark.parametrize(
    ("denoise", "count"),
    [
        ({"strategy": "simple", "global_signal": "basic"}, 30),
        ({"confounds": ["csf", "cosine*"]}, 4),
        ({"high_pass": 0.01}, 8),
    ],
)
def test_a_model_carries_its_space_atlas_and_denoising_to_a_new_cohort(tmp_path, denoise, count):
    old, new = tmp_path / "old", tmp_path / "new"
    for lab, outputs, cosines in ((old, [MNI], 2), (new, [MNI, "space-T1w"], 3)):
        for n in range(18):
            stem = f"sub-{n:02}_task-{lab.name}"
            write_run(lab / "prep", stem, outputs, 2 * (n % 2), 20 * cosines + n, cosines)
        people = "".join(f"sub-{n:02}\t{n % 2}\n" for n in range(18))
        (lab / "people.tsv").write_text(f"participant_id\tdiagnosis\n{people}")
    write_atlas(old)
    trained = run(study(old, views={"v": VIEW | {"denoise": denoise}}))
    assert metrics(trained)["auc"] > 0.9
    bare = study(new, views={"v": {"fmriprep": "prep", "task": "new"}})
    applied = predict(model_folder(trained), bare, tmp_path / "out", workers=1)
    assert applied.metrics["auc"] > 0.9
    assert set(rows(applied.run)["confounds"]) == {count}
    stated = {"atlas": old / "atlas.nii", "space": "MNI152NLin2009cAsym", "denoise": denoise}
    direct = process(new, **VIEW | stated)
    np.testing.assert_array_equal(stored(applied.run, "sub-03"), stored(direct, "03"))


def test_a_table_may_have_a_row_for_each_session(prep):
    for session in ("pre", "post"):
        write_run(prep, f"sub-1_ses-{session}_task-rest")
    (prep.parent / "people.csv").write_text("participant_id,session,ok\n1,pre,no\n1,post,yes\n")
    people = {"participants": {"file": "people.csv", "keep": {"ok": "yes"}}}
    status = rows(process(prep.parent, top=people, **VIEW))["status"]
    assert status.to_dict() == {"1_session-post": "included", "1_session-pre": "excluded"}
    shutil.rmtree(prep)
    write_run(prep, "sub-1_task-rest")
    with pytest.raises(InputError, match="a row for each session, but sub-1_task-rest"):
        process(prep.parent, top=people, **VIEW)


def test_a_text_column_among_the_confounds_is_refused_only_if_chosen(prep):
    signals, confounds = write_run(prep, "sub-01_task-rest")
    write_tsv(next(prep.rglob("*confounds*")), confounds.assign(state="eyes open"))
    expected = residuals(signals, simple(confounds))
    np.testing.assert_allclose(stored(process(prep.parent, **VIEW), "01"), expected, atol=1e-5)
    with pytest.raises(InputError, match="no number in row 2 of column state"):
        process(prep.parent, **VIEW, denoise={"extra": "state"})


@pytest.mark.parametrize("pattern", ["{id}*.tsv", "*{id}.tsv"])
def test_a_scan_never_takes_the_confounds_of_a_longer_id(prep, pattern):
    for person in ("1", "11"):
        confounds = write_run(prep, f"sub-{person}_task-rest")[1]
    write_tsv(prep.parent / "11.tsv", confounds)
    finished = process(prep.parent, **VIEW, confounds_file=pattern)
    assert list(finished.failures) == ["v/1"]
    write_tsv(prep.parent / "1.tsv", confounds)
    assert not process(prep.parent, **VIEW, confounds_file=pattern).failures


def test_runs_find_their_rows_in_a_real_participants_table(prep, data):
    file = data / "pipelines/participants/ds000030/participants.tsv"
    expected = pd.read_csv(file, sep="\t", index_col=0).groupby("diagnosis").head(1)
    for person in expected.index:
        write_run(prep, f"{person}_task-rest")
    keep = {"diagnosis": ["SCHZ", "CONTROL"], "rest": 1}
    finished = process(prep.parent, top={"participants": {"file": file, "keep": keep}}, **VIEW)
    kept = expected["diagnosis"].isin(keep["diagnosis"]) & (expected["rest"] == 1)
    assert (rows(finished)["status"] == "included").to_dict() == kept.to_dict()
    assert 0 < kept.sum() < len(kept)
    whole = pd.read_csv(file, sep="\t")
    for column in ("age", "bht", "ScannerSerialNumber"):
        np.testing.assert_array_equal(finished.roster.table.numbers(column), whole[column])

"""A model applied to its own training files makes the features that it was trained on."""

import nibabel
import numpy as np
import pandas as pd
import pytest

from brainmine.core.errors import InputError
from brainmine.pipeline.keys.views import SOURCE_KEYS, ViewSettings
from brainmine.pipeline.predict import predict
from brainmine.pipeline.recipes import BINDING, CODES, DEFAULTS
from brainmine.pipeline.saved import read_model
from brainmine.pipeline.study import Adjustment, Analysis, Participants, Study
from scripts.common import ROOT
from tests.derivatives import MNI, save, write_atlas, write_run, write_tsv
from tests.studies import edit_people, model_folder, run, study

PREP = {"fmriprep": "prep"}
SERIES = {"timeseries": "series/{id}.npy"}
RUN = "prep/sub-{id}/func/sub-{id}_task-x"
BOLD = {
    "bold": f"{RUN}_*preproc_bold.nii.gz",
    "confounds_file": f"{RUN}_desc-confounds_timeseries.tsv",
    "mask_file": f"{RUN}_*mask.nii.gz",
}


@pytest.fixture
def cohort(tmp_path):
    write_atlas(tmp_path)
    for n in range(12):
        write_run(tmp_path / "prep", f"sub-{n:02}_task-x", level=2 * (n % 2), seed=n)
    people = "".join(f"sub-{n:02}\t{n % 2}\n" for n in range(12))
    (tmp_path / "people.tsv").write_text(f"participant_id\tdiagnosis\n{people}")
    return tmp_path


def train(folder, view, atlas="atlas.nii", **keys):
    return run(study(folder, views={"v": {"atlas": atlas} | view}, models=["ridge"], **keys))


def rename(folder, old, new):
    for path in list(folder.glob(f"prep/*/func/*{old}*")):
        path.rename(path.with_name(path.name.replace(old, new)))


def notes(applied):
    return [note for note in applied.notes if note.startswith("v:")]


def apply(trained, folder, view):
    new = study(folder, "new", {"v": view})
    return predict(model_folder(trained, "ridge"), new, folder / "out", workers=1)


def assert_replayed(trained, applied):
    then, now = (each.sources["v"].view().matrix.array for each in (trained, applied.run))
    np.testing.assert_array_equal(now, then)


@pytest.mark.parametrize(
    ("old", "new", "keys"),
    [
        (PREP, BOLD, {"smooth": 6}),
        (BOLD, PREP, {"denoise": {"high_pass": 0.02, "scrub": 0.19}}),
        (PREP, PREP, {"denoise": {"confounds": ["csf", "cosine00"]}}),
        (PREP, PREP, {"denoise": {"extra": ["spike*"]}}),
        (BOLD, BOLD, {"parcellation": "network-discovery", "discovery": {"sweeps": 3}}),
    ],
)
def test_images_are_processed_as_in_training_from_either_source(cohort, old, new, keys):
    for n, path in enumerate(sorted(cohort.rglob("*confounds*"))):
        spikes = {f"spike{k}": np.eye(80)[9 + k] for k in range(1 + n % 2)}
        write_tsv(path, pd.read_csv(path, sep="\t").assign(**spikes))
    trained = train(cohort, old | keys)
    applied = apply(trained, cohort, new)
    assert_replayed(trained, applied)
    assert not notes(applied)


def test_conditions_are_cut_as_in_training(cohort):
    (cohort / "events.csv").write_text("onset,duration,kind\n10,90,go\n110,40,stop\n")
    files = PREP | {"events_file": "events.csv"}
    trained = train(cohort, files | {"lag": 2, "condition_column": "kind", "conditions": "go"})
    applied = apply(trained, cohort, files | {"lag": 8, "denoise": "none", "smooth": None})
    assert_replayed(trained, applied)
    assert notes(applied) == [
        f"v: the model's `{key}` is used, not the study's." for key in ("denoise", "lag")
    ]


def test_what_cannot_be_replayed_is_refused_or_noted(cohort):
    trained = train(cohort, PREP)
    with pytest.raises(InputError, match="Give a `confounds_file`"):
        apply(trained, cohort, {"bold": BOLD["bold"]})
    with pytest.raises(InputError, match="Give a `mask_file`"):
        apply(trained, cohort, BOLD | {"mask_file": None})
    assert not list(cohort.glob("out/views/v/timeseries/*")), "refused before the long work"
    rename(cohort, MNI, "space-MNI152NLin6Asym")
    assert notes(apply(trained, cohort, PREP | {"space": "MNI152NLin6Asym"})) == [
        "v: the model's scans were in MNI152NLin2009cAsym, not MNI152NLin6Asym."
    ]
    rename(cohort, "space-MNI152NLin6Asym", "space-T1w")
    for view in (PREP | {"space": "T1w"}, BOLD):
        with pytest.raises(InputError, match="Give scans in the model's space"):
            apply(trained, cohort, view)


def test_another_task_is_refused_until_the_study_names_it(cohort):
    trained = train(cohort, PREP)
    rename(cohort, "task-x", "task-y")
    with pytest.raises(InputError, match=r"had the task x, not y.*`task: y`"):
        apply(trained, cohort, PREP)
    for view in (PREP | {"task": "y"}, {k: v.replace("task-x", "task-y") for k, v in BOLD.items()}):
        assert notes(apply(trained, cohort, view)) == [
            "v: the model's files had the task x, not y."
        ]


def test_a_mask_for_all_scans_travels(cohort):
    save(cohort / "grey.nii.gz", np.tile([[0], [1], [1]], (8, 1, 1)))
    trained = train(cohort, PREP | {"mask_file": "grey.nii.gz"})
    (cohort / "grey.nii.gz").unlink()
    for view in (PREP, BOLD):
        assert_replayed(trained, apply(trained, cohort, view))
    save(model_folder(trained, "ridge") / "v-mask_file.nii.gz", np.ones((8, 3, 1)))
    with pytest.raises(InputError, match="not the mask that the model was trained with"):
        apply(trained, cohort, PREP)


def test_a_model_of_whole_regions_gets_them(cohort):
    trained = train(cohort, BOLD | {"mask_file": None})
    assert_replayed(trained, applied := apply(trained, cohort, BOLD))
    assert notes(applied) == ["v: the model's `mask_file` is used, not the study's."]


@pytest.mark.parametrize("source", ["timeseries", "matrices"])
def test_runs_are_averaged_as_in_training(lab, source):
    for path in sorted(lab.glob("series/*.npy"))[:12]:
        for number, half in enumerate(np.split(np.load(path), 2)):
            values = np.corrcoef(half.T) if source == "matrices" else half
            np.save(lab / f"{path.stem}_{number}.npy", values)
    runs = {source: "{id}_{run}.npy"}
    trained = train(lab, runs | {"combine": "run"}, atlas=None)
    for view in (runs, {source: "{id}_{scan}.npy", "combine": "scan"}):
        assert_replayed(trained, applied := apply(trained, lab, view))
        assert not notes(applied)
    assert notes(apply(trained, lab, {source: "{id}_0.npy"})) == [
        "v: the model's samples were averages of 2 scans, and these are of 1."
    ]
    single = train(lab, runs, atlas=None)
    assert_replayed(single, apply(single, lab, runs | {"combine": "run"}))


def test_a_tr_that_training_had_to_state_is_not_left_to_headers(cohort):
    for sidecar in list(cohort.rglob("*bold.json")):
        sidecar.unlink()
        image = nibabel.load(path := sidecar.with_suffix(".nii.gz"))
        image.header.set_xyzt_units("mm", "sec")  # which makes its 1 a TR
        image.to_filename(path)
    trained = train(cohort, BOLD | {"tr": 2})
    with pytest.raises(InputError, match=r"set `tr` to 2 s.*give 1 s here"):
        apply(trained, cohort, BOLD)
    assert_replayed(trained, apply(trained, cohort, BOLD | {"tr": 2}))
    faster = apply(trained, cohort, BOLD | {"tr": 1})
    assert {item.quality["tr"] for item in faster.run.sources["v"].included} == {1}


def test_a_model_of_frames_needs_their_tr(lab):
    model = {"method": "multimodal-net", "frames": 5, "nets": 1, "steps": 2, "pretraining": 0}
    trained = run(study(lab, views={"v": SERIES | {"tr": 2}}, models=[model | {"name": "ridge"}]))
    for keys, message in (({}, "have no TR. Set `tr`"), ({"tr": 0.8}, "2 s apart, not 0.8 s")):
        with pytest.raises(InputError, match=message):
            apply(trained, lab, SERIES | keys)
    assert not notes(apply(trained, lab, SERIES | {"tr": 2}))


def test_matrices_cannot_stand_for_another_kind_of_edge(lab):
    for path in list(lab.glob("series/*.npy")):
        np.save(lab / path.name, np.corrcoef(np.load(path).T))
    trained = train(lab, SERIES | {"connectivity": "spearman"}, atlas=None)
    with pytest.raises(InputError, match="`connectivity` cannot be applied to `matrices`"):
        apply(trained, lab, {"matrices": "{id}.npy"})


def test_a_model_meets_only_the_conditions_that_it_learned_from(cohort):
    (cohort / "events.csv").write_text("onset,duration,trial_type\n10,90,go\n110,40,stop\n")
    files = PREP | {"events_file": "events.csv"}
    trained = train(cohort, files, keep={"condition": "go"})
    assert len(apply(trained, cohort, files).table) == 12
    with pytest.raises(InputError, match="knows the conditions go, not stop"):
        apply(trained, cohort, files | {"conditions": "stop"})
    with pytest.raises(InputError, match="whole runs, not conditions"):
        apply(train(cohort, PREP), cohort, files)


def test_the_participants_codes_for_no_value_travel(lab):
    edit_people(lab, lambda people: people.assign(age=["0", *people["age"][1:]]))
    trained = train(lab, SERIES, atlas=None, confounds="age", participants={"missing": 0})
    applied = apply(trained, lab, SERIES)
    assert "no prediction for 1 samples: each has no value of age." in applied.notes


def test_every_key_travels_or_is_checked_or_leaves_the_features_alone(cohort):
    """A new key must be put in one of these classes, and docs/saved-models.md must say which."""
    travels = {*BINDING, *DEFAULTS, *CODES}
    in_the_layout = {"columns", "drop", "groups", "mask", "resolution"}
    checked = {"task", "entities", "tr", "confounds_file", "events_file", "scale"}
    finds_data = {*SOURCE_KEYS, "named_by", "id", "ids", "variable", "orientation"} - {"columns"}
    finds_data |= {"region_names", "region_positions"}
    classed = [*travels, *in_the_layout, *checked, *finds_data]
    assert sorted(classed) == sorted(ViewSettings.model_fields)
    page = (ROOT / "docs/saved-models.md").read_text()
    assert not [key for key in set(classed) - set(SOURCE_KEYS) if f"`{key}`" not in page]

    assert set(Participants.model_fields) == {*CODES, "file", "id", "by", "keep"}
    assert set(Study.model_fields) == {"output", "seed", "participants", "views", "analyses"}
    in_the_model = {*Adjustment.model_fields, "target", "positive", "task", "visit", "site"}
    of_training = {"group", "keep", "require", "cv", "permutations", "bootstraps", "halves"}
    assert set(Analysis.model_fields) == in_the_model | of_training | {"mine", "models"}

    (cohort / "events.csv").write_text("onset,duration,trial_type\n10,140,go\n")
    views = {
        "scans": PREP | {"atlas": "atlas.nii", "mask_file": "atlas.nii"},
        "maps": {"images": BOLD["bold"]},
        "table": {"table": "more.csv"},
    }
    views["scans"]["events_file"] = "events.csv"
    (cohort / "more.csv").write_text("id,x\n" + "".join(f"{n:02},{n % 5}\n" for n in range(12)))
    saved = read_model(model_folder(run(study(cohort, views=views, models=["ridge"])), "ridge"))
    for view in saved.views.values():
        expected = travels & SOURCE_KEYS[view.recipe.source]
        expected -= {"atlas"} if view.recipe.source == "images" else set()  # part of their layout
        assert expected <= {*view.recipe.keys, *view.attachments}


def test_counted_columns_are_never_taken_for_the_labels_of_an_atlas_with_a_gap(cohort):
    save(cohort / "atlas.nii", np.tile(np.r_[1, 3:10][:, None, None], (1, 3, 1)))
    trained = train(cohort, PREP)
    series = {"timeseries": "runs/study/views/v/timeseries/{id}.npy"}
    from_images = apply(trained, cohort, PREP).table
    assert apply(trained, cohort, series).table.equals(from_images)

    counted = run(study(cohort, "counted", {"v": series}, models=["ridge"]))
    with pytest.raises(InputError, match="Use the model's atlas"):
        apply(counted, cohort, PREP | {"atlas": "atlas.nii"})

"""Cohorts as they come, and the messages that bad ones get."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from brainmine.core.errors import InputError
from brainmine.imaging.connectivity import connect
from brainmine.pipeline.patterns import find
from tests.studies import (
    cli,
    edit_people,
    metrics,
    model_folder,
    results,
    run,
    series,
    study,
    table,
    write_study,
)


def scans(folder, **keys):
    path = write_study(folder / "s.yaml", {"output": "out", "views": {"v": keys}})
    return run(path, "connect")


def graph(finished, sample):
    return np.load(finished.root / f"views/v/graphs/{sample}.npy")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"taget": "x"}, "unknown key 'taget'. Did you mean 'target'?"),
        ({"target": "diagnosys"}, "no column 'diagnosys'. Did you mean 'diagnosis'?"),
        ({"models": ["rigde"]}, "unknown method 'rigde'. Did you mean 'ridge'?"),
        (
            {"models": [{"method": "ridge", "alfa": 1}]},
            "ridge has no key 'alfa'. Did you mean 'alpha'?",
        ),
        (
            {"models": [{"method": "ridge", "alpha": -1}]},
            "analyses.a.models.0.alpha: input should be greater than 0",
        ),
        ({"models": ["ridge", "ridge"]}, "give one a `name`"),
        ({"models": [{"method": "ridge", "name": "../x"}]}, "will name a folder"),
        ({"models": ["edgewise"]}, "belongs under `mine`"),
        ({"models": ["logistic"], "target": "score"}, "score is continuous"),
        ({"positive": "sick"}, "diagnosis holds control, patient"),
        ({"confounds": ["diagnosis"]}, "cannot also be a confound"),
        ({"harmonise": "combat"}, "needs `site`"),
        ({"keep": {"sex": "X"}}, "sex is never X. It holds F, M"),
        ({"cv": {"leave_out": "diagnosis"}}, "no class 'control'"),
        (
            {"cv": {"column": "site"}, "group": "age", "keep": {"site": "A"}},
            "nothing is left to train on",
        ),
        ({"views": {"v": {"timeseries": "seris/{id}.npy"}}}, "no file matches"),
        ({"views": {"v": {"timeseries": "series/p01.npy"}}}, "has no {id}"),
        ({"views": {"v": {"timeseries": "series/p{id}.npy"}}}, "none of its IDs"),
        (
            {"views": {"v": {"table": "measures.csv", "connectivity": "partial"}}},
            "does not go with",
        ),
        (
            {"views": {"v": {"timeseries": "series/{id}.npy", "denoise": {"bnad": 1}}}},
            "Did you mean 'band'?",
        ),
        (
            {"views": {"v": {"timeseries": "series/{id}.npy", "denoise": {"high_pass": 0.01}}}},
            "Set `tr`",
        ),
        ({"views": {"v": {"columns": ["frail", "participant_id"]}}}, "not a measure or a category"),
        ({"participants": {"id": "subject"}}, "`participants.id`"),
        ({"top": {"output": "series"}}, "brainmine did not make it"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(lab, keys, message):
    before = {path: path.read_bytes() for path in lab.rglob("*") if path.is_file()}
    result = cli("run", study(lab, **keys))
    assert result.exit_code == 2
    assert message in result.stderr
    assert result.stderr.count("Error:") == 1
    assert all(path.read_bytes() == content for path, content in before.items())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("views:\n  v:\n    timeseries: {id}.npy\n", "line 3.*in quotes"),
        ("seed: 1\nseed: 2\n", "'seed' is given twice"),
        ("- a\n", "not a study file"),
        ("a: " + "[" * 5000 + "]" * 5000, "20 levels"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "100,000 values",
        ),
    ],
    ids=["braces", "twice", "list", "deep", "aliases"],
)
def test_a_faulty_study_file_is_refused(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        run(tmp_path / "s.yaml")


def test_one_broken_scan_is_excluded_while_the_rest_finish(lab):
    (lab / "series/p07.npy").write_bytes(b"not an array")
    np.save(lab / "series/p08.npy", np.ones((80, 8)))
    result = cli("fit", run(study(lab), "load").root)
    assert result.exit_code == 3
    excluded = (
        table(lab / "runs/study/samples.tsv")
        .query("status == 'excluded'")
        .set_index("id")["reason"]
    )
    assert "p07.npy is not a whole NumPy array" in excluded["p07"]
    assert "8 of 8 regions" in excluded["p08"]
    assert len(table(lab / "runs/study/analyses/a/models/auto/predictions.tsv")) == 46


def test_an_input_that_a_run_would_overwrite_is_refused(lab):
    root = run(study(lab), "connect").root
    with pytest.raises(InputError, match="is an input, but brainmine writes there"):
        run(study(lab, views={"fmri": {"timeseries": root / "views/fmri/timeseries/{id}.npy"}}))
    assert len(list(root.glob("views/fmri/timeseries/*"))) == 48


def test_a_repeated_id_is_an_error_only_when_it_names_data(lab):
    edit_people(lab, lambda p: pd.concat([p, p[:2].assign(participant_id="no_filename")]))
    views = {"fmri": {"timeseries": "series/{id}.npy"}, "people": {"columns": ["age", "sex"]}}
    assert metrics(run(study(lab, views=views)))["samples"] == 48
    edit_people(lab, lambda p: pd.concat([p, p[:1]]))
    with pytest.raises(InputError, match="'p00' on lines 2 and 52"):
        run(study(lab))


def test_a_code_for_missing_does_not_blank_an_id(lab):
    assert metrics(run(study(lab, participants={"missing": ["p07"]})))["samples"] == 48


def test_participant_tables_join_in_either_order_and_may_not_disagree(lab):
    people = table(lab / "people.tsv")
    sessions = pd.concat(people[["participant_id", "score"]].assign(session=n) for n in (1, 2))
    sessions.to_csv(lab / "sessions.csv", index=False)
    both = {"file": ["people.tsv", "sessions.csv"], "by": "session"}
    assert metrics(run(study(lab, participants=both)))["samples"] == 96
    sessions.assign(score=0).to_csv(lab / "sessions.csv", index=False)
    with pytest.raises(InputError, match="has another score"):
        run(study(lab, participants=both))


def test_a_column_cannot_overrule_a_placeholder(lab):
    for session in (1, 2):
        shutil.copytree(lab / "series", lab / f"ses-{session}")
    edit_people(lab, lambda people: people.assign(session=1))
    with pytest.raises(InputError, match="has the session '2', but"):
        run(study(lab, views={"v": {"timeseries": "ses-{session}/{id}.npy"}}))


def test_the_target_never_becomes_a_feature(lab):
    finished = run(study(lab, views={"v": {"columns": ["diagnosis", "age", "sex"]}}))
    assert set(table(model_folder(finished) / "biomarkers.tsv")["name"]) == {
        "age",
        "sex=F",
        "sex=M",
    }
    edit_people(lab, lambda p: p.assign(code=(p["diagnosis"] == "patient") + 1))
    with pytest.raises(InputError, match="code in the view v is the target under another name"):
        run(study(lab, views={"v": {"columns": ["code", "age"]}}))


def test_a_code_for_the_class_is_no_feature_or_covariate_either(lab):
    edit_people(lab, lambda p: p.assign(code=p["stage"].map({"none": 3, "mild": 1, "severe": 2})))
    for keys in ({"views": {"v": {"columns": ["code", "age"]}}}, {"covariates": "code"}):
        with pytest.raises(InputError, match="is the target under another name"):
            run(study(lab, target="stage", **keys))
    with pytest.raises(InputError, match="holds only the target"):
        run(study(lab, target="age", views={"v": {"columns": "age"}}))


def test_one_scan_under_two_ids_is_caught_and_kept_in_one_fold(lab):
    np.save(lab / "series/p31.npy", np.load(lab / "series/p01.npy").round(5))
    finished = run(study(lab, cv={"folds": 10, "repeats": 3}))
    assert any("p01 = p31" in note for note in finished.notes)
    folds = table(model_folder(finished) / "predictions.tsv").pivot(
        index="repeat", columns="id", values="fold"
    )
    assert (folds["p01"] == folds["p31"]).all()


def test_placeholders_make_samples_and_may_be_the_target(lab):
    rng = np.random.default_rng(0)
    for person in range(12):
        for state, level in (("rest", 0), ("task", 1)):
            for number in (1, 2):
                np.save(lab / f"p{person:02}_{state}_{number}.npy", series(rng, level))
    views = {
        "v": {"timeseries": "{id}_{state}_{run}.npy", "combine": "run"},
        "anatomy": {"table": "measures.csv"},
    }
    finished = run(
        study(lab, views=views, target="state", cv={"leave_out": "subject"}, permutations=99)
    )
    runs = [connect(np.load(lab / f"p03_task_{number}.npy")).weights for number in (1, 2)]
    np.testing.assert_allclose(graph(finished, "p03_state-task"), np.mean(runs, axis=0), atol=1e-6)
    predictions = table(model_folder(finished) / "predictions.tsv")
    assert len(predictions) == 24
    assert (predictions["fold"] == predictions["id"]).all()
    assert metrics(finished)["p_permutation"] == 0.01


def test_headed_files_are_aligned_by_name(tmp_path):
    values = pd.DataFrame(series(np.random.default_rng(0), 1), columns=list("abcdefgh"))
    for name, frame in {
        "1": values,
        "2": values,
        "3": values.iloc[:, ::-1],
        "4": values.drop(columns="c"),
    }.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    finished = scans(tmp_path, timeseries="{id}.csv")
    np.testing.assert_allclose(graph(finished, "3"), graph(finished, "1"), atol=1e-6)
    assert np.flatnonzero(np.isnan(graph(finished, "4")[0])).tolist() == [2]


def test_region_by_time_is_read_where_it_is_settled_and_refused_where_not(tmp_path):
    rng = np.random.default_rng(0)
    for name in "abcd":
        np.savetxt(tmp_path / f"{name}.txt", series(rng, 1).T)
    expected = connect(np.loadtxt(tmp_path / "a.txt").T).weights
    with pytest.raises(InputError, match="Set `orientation"):
        scans(tmp_path, timeseries="{id}.txt")
    (tmp_path / "atlas.tsv").write_text("".join(f"{n + 1}\tregion{n}\n" for n in range(8)))
    for settled in ({"orientation": "region-by-time"}, {"atlas": {"labels": "atlas.tsv"}}):
        np.testing.assert_allclose(
            graph(scans(tmp_path, timeseries="{id}.txt", **settled), "a"), expected, atol=1e-6
        )
    np.savetxt(tmp_path / "d.txt", series(rng, 1, frames=120).T)
    np.testing.assert_allclose(
        graph(scans(tmp_path, timeseries="{id}.txt"), "a"), expected, atol=1e-6
    )


def test_real_series_with_more_regions_than_frames_are_not_misread(data, tmp_path):
    for path in sorted(data.glob("cohorts/abide/series/OHSU*"))[:4]:
        shutil.copy(path, tmp_path)
        np.save(tmp_path / f"{path.stem}.T.npy", np.load(path).T)
    with pytest.raises(InputError, match="Set `orientation"):
        scans(tmp_path, timeseries="{id}.T.npy")
    for path in tmp_path.glob("*.T.npy"):
        path.unlink()
    assert len(scans(tmp_path, timeseries="{id}.npy").sources["v"].regions) == 116


@pytest.mark.parametrize(
    ("header", "unit", "sidecar", "expected"),
    [
        (2, "sec", None, (2, "header")),
        (1500, "msec", None, (1.5, "header")),
        (1, "sec", 2, (2, "sidecar, against the header")),
        (2000, "sec", 2, (2, "sidecar, against the header")),
        (2000, "sec", None, None),
        (0, "sec", None, None),
        (1, "unknown", None, None),
    ],
)
def test_tr_comes_from_the_sidecar_or_a_plausible_header(tmp_path, header, unit, sidecar, expected):
    image = nib.Nifti1Image(np.random.default_rng(0).random((2, 2, 1, 60)), np.eye(4))
    image.header.set_xyzt_units("mm", unit)
    image.header["pixdim"][4] = header
    image.to_filename(tmp_path / "a_bold.nii.gz")
    nib.Nifti1Image(np.arange(1, 5, dtype="i2").reshape(2, 2, 1), np.eye(4)).to_filename(
        tmp_path / "atlas.nii"
    )
    if sidecar:
        (tmp_path / "a_bold.json").write_text(json.dumps({"RepetitionTime": sidecar}))
    keys = {"bold": "{id}_bold.nii.gz", "atlas": "atlas.nii"}
    if expected:
        row = table(scans(tmp_path, **keys).root / "samples.tsv").iloc[0]
        assert (row["tr"], row["tr_from"]) == expected
    else:
        with pytest.raises(InputError, match="no plausible TR"):
            scans(tmp_path, **keys)


def test_a_table_from_a_spreadsheet_gives_the_clean_files_results(lab):
    expected = results(run(study(lab, "clean", confounds=["age", "sex"])).root)
    for name, separator in (("people.tsv", "\t"), ("measures.csv", ",")):
        text = (lab / name).read_text().replace(separator, " ; ").replace(".", ",")
        (lab / name).write_bytes(("\ufeffExported today\n\n" + text).replace("\n", "\r\n").encode())
    assert results(run(study(lab, confounds=["age", "sex"])).root) == expected


def test_a_star_does_not_continue_the_letters_of_an_id(tmp_path):
    for name in ("A_motion.tsv", "AB_motion.tsv"):
        (tmp_path / name).touch()
    assert [path.name for path, _ in find(tmp_path, "{id}*.tsv", {"id": "A"})] == ["A_motion.tsv"]


def test_scans_may_be_named_by_a_column_other_than_the_id(lab):
    views = {"fmri": {"timeseries": "series/{id}.npy"}}
    expected = results(run(study(lab, "own", views)).root)
    # Each scan takes the next person's ID as its name, so a match by ID would be silently wrong.
    ids = [f"p{n:02}" for n in range(48)]
    names = dict(zip(ids, np.roll(ids, -1), strict=True))
    (lab / "scans").mkdir()
    for person, name in names.items():
        (lab / f"series/{person}.npy").rename(lab / f"scans/{name}.npy")
    edit_people(lab, lambda people: people.assign(scan=people["participant_id"].map(names)))
    views = {"fmri": {"timeseries": "scans/{id}.npy", "named_by": "scan"}}
    assert results(run(study(lab, "named", views)).root) == expected

    edit_people(lab, lambda people: people.replace({"scan": {"p05": ""}}))
    samples = table(run(study(lab, "gap", views), "load").root / "samples.tsv")
    assert list(samples["id"][samples["status"] == "excluded"]) == ["p05 (scan)"]
    edit_people(lab, lambda people: people.replace({"scan": {"p07": "p08"}}))
    with pytest.raises(InputError, match="'p08' to both p06 and p07"):
        run(study(lab, "twice", views), "load")


def test_a_scan_named_on_one_row_belongs_to_that_session_alone(lab):
    def paired(name, scan_of):
        rows = [(f"q{n // 2:02}", n % 2 + 1, scan_of(n), n) for n in range(48)]
        people = pd.DataFrame(rows, columns=["participant_id", "session", "scan", "number"])
        people.to_csv(lab / "people.tsv", sep="\t", index=False)
        views = {"fmri": {"timeseries": "series/{id}.npy", "named_by": "scan"}}
        finished = run(study(lab, name, views, {"by": "session"}, target="number"))
        problem, source = finished.problems["a"], finished.sources["fmri"]
        places = problem.samples.places["fmri"][problem.samples.kept]
        files = [int(source.samples[place].path.stem[1:]) for place in places]
        return dict(zip(problem.target.values[:, 0], files, strict=True))

    assert paired("each", lambda n: f"p{47 - n:02}") == {n: 47 - n for n in range(48)}
    assert paired("second", lambda n: f"p{n:02}" * (n % 2)) == {n: n for n in range(1, 48, 2)}
    assert paired("both", lambda n: f"p{n // 2:02}") == {n: n // 2 for n in range(48)}
    with pytest.raises(InputError, match="'p02' on only some rows of q01"):
        paired("mixed", lambda n: f"p{n * (n > 1):02}")

import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from brainmine.core.errors import InputError
from brainmine.pipeline import parallel
from brainmine.pipeline.folder import claim
from brainmine.pipeline.units import Result, Unit, attempt
from tests.studies import computed, edit_people, results, run, study

FULL = {"site": "site", "permutations": 19, "halves": 2, "bootstraps": 3, "mine": ["edgewise"]}


def views(**keys):
    return {"fmri": {"timeseries": "series/{id}.npy"} | keys, "anatomy": {"table": "measures.csv"}}


def clean(lab, **keys):
    return results(run(study(lab, "clean", **(FULL | keys))).root)


def stamps(root):
    return {
        path: path.stat().st_mtime_ns
        for path in root.rglob("*")
        if path.is_file() and path.name != "lock"
    }


def test_an_unchanged_rerun_recomputes_and_rewrites_nothing(lab):
    path = study(lab, **FULL)
    before = stamps(run(path, "report").root)
    again = run(path, "report")
    assert computed(again) == {}
    assert stamps(again.root) == before
    assert computed(run(again.root / "study.yaml", "report")) == {}


def test_touching_or_moving_everything_recomputes_nothing(lab):
    run(study(lab, **FULL))
    moved = shutil.copytree(lab, lab.with_name("moved [2] {x}"), copy_function=shutil.copy)
    assert computed(run(moved / "study.yaml")) == {}


def test_a_changed_setting_reruns_what_depends_on_it_and_reverts_cleanly(lab):
    models = ["auto", {"method": "ridge", "views": "anatomy"}]
    run(study(lab, models=models, **FULL))
    changed = run(study(lab, views=views(connectivity="partial"), models=models, **FULL))
    assert computed(changed)["fmri: graphs"] == 48
    assert "fmri: timeseries" not in computed(changed)
    assert (
        computed(changed)["a: cross-validation"] == 3 + 3 + 1 + 2 * 3
    )  # folds, shuffles, final and two references of auto
    expected = clean(lab, models=models)
    assert results(changed.root) != expected
    assert results(run(study(lab, models=models, **FULL)).root) == expected


def test_a_replaced_input_is_noticed_even_with_the_same_size_and_date(lab):
    path, scan = study(lab, **FULL), lab / "series/p03.npy"
    run(path)
    status = scan.stat()
    np.save(scan, np.load(scan)[:, ::-1])
    os.utime(scan, ns=(status.st_atime_ns, status.st_mtime_ns))
    again = run(path)
    assert computed(again)["fmri: timeseries"] == 1
    assert results(again.root) == clean(lab)


def test_changed_labels_and_removed_scans_reach_the_results(lab):
    path = study(lab, **FULL)
    run(path)
    edit_people(lab, lambda people: people.assign(diagnosis=np.roll(people["diagnosis"], 1)))
    (lab / "series/p05.npy").unlink()
    assert results(run(path).root) == clean(lab)


@pytest.mark.parametrize(
    "output",
    [
        "views/fmri/timeseries/p01.npy",
        "views/fmri/graphs/p01.npy",
        "analyses/a/models/auto/arrays.npz",
        "analyses",
        ".brainmine/cache",
    ],
)
def test_a_deleted_output_is_made_again(lab, output):
    path = study(lab, **FULL)
    root = run(path).root
    expected = results(root)
    shutil.rmtree(root / output) if (root / output).is_dir() else (root / output).unlink()
    assert results(run(path).root) == expected


def test_an_altered_output_is_not_trusted(lab):
    path = study(lab)
    root = run(path).root
    expected = results(root)
    np.save(root / "views/fmri/graphs/p01.npy", np.zeros((8, 8), dtype=np.float32))
    assert computed(run(path)) == {"fmri: graphs": 1}
    assert results(root) == expected


def test_more_permutations_keep_the_finished_blocks(lab):
    run(study(lab, permutations=499))
    more = run(study(lab, permutations=749))
    assert computed(more) == {"a: cross-validation": 3, "a: results": 1}
    assert results(more.root) == results(run(study(lab, "clean", permutations=749)).root)


def test_a_dropped_model_is_set_aside_and_comes_back_for_free(lab):
    root = run(study(lab, models=["auto", "ridge"])).root
    both = results(root)
    run(study(lab), "report")
    assert results(root) == results(run(study(lab, "clean")).root)
    assert (root / "retired/analyses@a@models@ridge/model.json").is_file()
    assert "models/ridge" not in (root / "report/index.html").read_text()
    assert "a: cross-validation" not in computed(run(study(lab, models=["auto", "ridge"])))
    assert results(root) == both


@pytest.mark.parametrize(
    "sign",
    ["views/fmri/timeseries/p10.npy", ".brainmine/cache/analyses/a/models/auto/fold-0-0.npy"],
)
def test_a_killed_run_resumes_to_the_results_of_a_clean_one(lab, sign):
    path, root = study(lab, **FULL), lab / "runs/study"
    process = subprocess.Popen(
        [sys.executable, "-m", "brainmine", "run", path], stderr=subprocess.DEVNULL
    )
    while not (root / sign).exists():
        assert process.poll() is None
        time.sleep(0.001)
    process.send_signal(signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    resumed = run(path)
    assert 0 < sum(computed(resumed).values()) < sum(step.done for step in resumed.runner.steps)
    assert results(root) == clean(lab)
    assert not list(root.rglob("*.partial"))


def test_worker_processes_give_the_results_of_one_thread(lab, monkeypatch):
    monkeypatch.setattr(parallel, "TRIAL_SECONDS", -1)
    monkeypatch.setattr(parallel, "WORTH_PROCESSES_SECONDS", 0)
    assert len(set(parallel.spread([os.getpid] * 8, 2)) - {os.getpid()}) > 0
    assert set(parallel.spread([os.getpid] * 8, 2, bytes_each=1 << 32)) == {os.getpid()}
    keys = FULL | {"cv": {"folds": 6}, "halves": 5}
    assert results(run(study(lab, **keys), workers=2).root) == clean(lab, **keys)


def test_pythons_threaded_parsing_fault_does_not_fail_a_unit():
    faults = [SystemError("AST constructor recursion depth mismatch (before=60, after=57)")] * 2

    def work():
        if faults:
            raise faults.pop()
        return Result(info={"done": True})

    assert attempt(Unit("scan", {}, work)) == (Result(info={"done": True}), "")


def test_a_second_run_on_a_folder_is_refused(lab):
    with claim(lab / "runs/study"), pytest.raises(InputError, match="another brainmine"):
        run(study(lab))


def test_a_dry_run_writes_nothing_and_says_why_work_is_stale(lab):
    run(study(lab), dry=True)
    assert not (lab / "runs").exists()
    before = stamps(run(study(lab)).root)
    dry = run(study(lab, views=views(connectivity="partial")), dry=True)
    assert {"connectivity changed": 48} in [step.stale for step in dry.runner.steps]
    assert stamps(dry.root) == before

"""Whatever stops a run, the next keeps what was finished and ends as a clean run does."""

import cProfile
import os
import pstats
import resource
import shutil
import signal
import subprocess
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest

from brainmine.pipeline import folder, parallel, units
from brainmine.pipeline.runner import Runner
from brainmine.pipeline.sources.stored import stack_blocks
from brainmine.pipeline.units import Result, Unit
from tests.processes import brainmine, everything, has_ended, records, until
from tests.studies import cli, computed, run, study, write_cohort

FULL = {"site": "site", "permutations": 19, "halves": 2, "bootstraps": 3, "mine": ["edgewise"]}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return everything(run(study(write_cohort(tmp_path_factory.mktemp("clean")), **FULL)).root)


@pytest.fixture
def root(lab):
    """A folder that has its study, and no work beyond loading."""
    return run(study(lab, **FULL), "load").root


def resumes(root, clean):
    finished = records(root)
    assert computed(run(root / "study.yaml"))
    assert finished.items() <= records(root).items()
    assert everything(root) == clean
    assert not list(root.rglob("*.partial"))


def test_kills_at_random_moments_lose_nothing(root, clean):
    for count in np.sort(np.random.default_rng(0).integers(50, 155, 3)):
        finished = records(root)
        with brainmine("fit", root, "-j", 2) as process:
            until(lambda count=count: len(records(root)) >= count)
            process.kill()
            assert process.wait() == -signal.SIGKILL
        assert finished.items() <= records(root).items()
    resumes(root, clean)


def working(process, root):
    """The worker processes, once they have begun to write."""
    until(lambda: len(records(root)) > 65)
    found = [child for child in process.children() if "LokyProcess" in " ".join(child.cmdline())]
    assert found
    return found


def test_workers_end_with_a_killed_run(root, clean):
    with brainmine("fit", root, "-j", 2, eager=True) as process:
        workers = working(process, root)
        process.kill()
        until(lambda: all(map(has_ended, workers)), seconds=20)
    resumes(root, clean)


def test_ctrl_c_stops_run_and_workers_with_one_message(root, clean):
    hearing = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with brainmine("fit", root, "-j", 2, eager=True, preexec_fn=hearing) as process:
        workers = working(process, root)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130
        until(lambda: all(map(has_ended, workers)), seconds=20)
        assert "Interrupted" in process.stdout.read()
    resumes(root, clean)


def test_a_killed_local_worker_is_replaced(root, clean):
    with brainmine("fit", root, "-j", 2, eager=True) as process:
        working(process, root)[0].kill()
        assert process.wait(200) == 0, process.stdout.read()
    assert everything(root) == clean
    assert not list(root.rglob("*.partial"))


def test_workers_that_always_die_end_the_run(monkeypatch):
    monkeypatch.setattr(parallel, "RESTARTS", 1)
    with pytest.raises(OSError, match="killed 2 times"):
        list(parallel._on_processes({0: partial(os._exit, 1)}, 2))


def test_a_second_run_is_refused_and_does_the_first_no_harm(root, clean):
    with brainmine("fit", root, "-j", 1) as process:
        until(lambda: len(records(root)) > 55)
        process.suspend()
        second = cli("connect", root, "--connectivity", "partial")
        process.resume()
        assert (second.exit_code, process.wait(200)) == (2, 0)
    assert "another brainmine" in second.stderr
    assert everything(root) == clean


@pytest.mark.parametrize("late", [False, True])
def test_a_worker_that_outlives_its_claim_cannot_write(tmp_path, monkeypatch, late):
    """Where locks do not reach other machines, a new run may start at any moment."""
    monkeypatch.setattr(folder, "_locked", lambda root, shared: nullcontext())

    def permit():
        if late:
            folder.check_lease(lease)
        with folder.claim(tmp_path):
            (tmp_path / "result.txt").write_text("new")
        if not late:
            folder.check_lease(lease)

    with pytest.raises(OSError), folder.claim(tmp_path):
        lease = folder.lease_of(tmp_path)
        units.perform(tmp_path, Unit("u", {}, lambda: Result({"result.txt": "old"})), permit)
    assert (tmp_path / "result.txt").read_text() == "new"
    assert not records(tmp_path)


def test_a_really_full_disk_stops_the_run_cleanly(lab, clean):
    (disk := lab / "runs").mkdir()
    if not shutil.which("mount") or subprocess.run(["mount", "-t", "tmpfs", "x", disk]).returncode:
        pytest.skip("needs leave to mount a small file system")
    try:
        root = run(study(lab, **FULL), "load").root
        for kilobytes in range(300, 2000, 28):
            subprocess.run(["mount", "-o", f"remount,size={kilobytes}k", disk], check=True)
            finished, result = records(root), cli("fit", root, "-j", 1)
            assert finished.items() <= records(root).items()
            if not result.exit_code:
                break
            assert (result.exit_code, "Finished work is kept" in result.stderr) == (1, True)
        assert kilobytes > 600
        assert everything(root) == clean
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


@pytest.mark.parametrize("limit", [3000, 5400])
def test_a_file_cut_short_is_not_trusted(root, clean, limit):
    capped = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit))
    with brainmine("fit", root, "-j", 1, preexec_fn=capped) as process:
        assert process.wait(200) == 1
        assert "File too large" in process.stdout.read()
    resumes(root, clean)


def test_joining_blocks_notices_when_the_disk_takes_only_part_of_the_last(tmp_path):
    np.save(tmp_path / "block.npy", np.ones((56, 64), dtype=np.float32))
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (14_000, before[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            stack_blocks(tmp_path, "all.npy", ["block.npy"], 56)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_units_cost_does_not_grow_with_their_number(tmp_path):
    def calls(count):
        runner = Runner(tmp_path / str(count), 1, False)
        work = [Unit(f"all/{n}", {}, partial(Result, {f"out/{n}": b"x"})) for n in range(count)]
        with cProfile.Profile() as profile, folder.claim(runner.root):
            for _ in range(2):
                runner.complete("units", work)
                runner.fingerprints(runner.root.glob("out/*"))
                runner.sweep("all", work)
        return pstats.Stats(profile).total_calls

    calls(1)
    assert calls(1600) < 4.2 * calls(400)

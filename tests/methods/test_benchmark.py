"""The benchmark of all methods leaves none out. Nothing is fitted or timed here."""

from brainmine.methods.registry import REGISTRY
from brainmine.pipeline.run import Run
from scripts.bench.methods import PAIRS, Cohort, jobs


def test_every_entry_is_timed_in_each_of_its_roles():
    timed = {(name, "mine" if work == "mining" else "fit") for name, work, _ in jobs()}
    assert timed == {(name, stage) for name, entry in REGISTRY.items() for stage in entry.stages}


def test_the_methods_of_two_views_accept_their_studies(tmp_path):
    cohort = Cohort(tmp_path, 24)
    for name in PAIRS:
        study, stage = cohort.running(REGISTRY[name], "fit").args
        Run.from_file(study, workers=1).check(stage)

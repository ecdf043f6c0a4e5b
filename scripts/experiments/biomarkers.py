"""Every biomarker method: does it find planted edges, and the same edges in halves of ABIDE I?"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from brainmine.api.arrays import series_view
from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Columns
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.evaluation.resampling import Shuffler, halves
from brainmine.imaging.forms import converted
from brainmine.methods import fitting
from brainmine.methods.base import Method, Model
from brainmine.methods.preparation import Preparation
from brainmine.methods.training import Training
from brainmine.pipeline.runner import Runner
from brainmine.pipeline.units import Result, Unit, file_digest
from scripts.common import RUNS
from scripts.experiments.leaderboard import prepared

PEOPLE, REGIONS, FRAMES, COUPLING, COHORTS = 120, 30, 100, 0.12, 3
TRUTHS = {
    "Scattered edges": [(2 * n, 2 * n + 1) for n in range(6)],
    "Clique": [(a, b) for a in range(4) for b in range(a + 1, 4)],
}
TOP, SPLITS = 100, 2


def _biomarkers(method: Method, cohort: Cohort, target: Target) -> pd.DataFrame:
    training = Training(cohort, Preparation(scaling=method.scaling))
    if isinstance(method, Model):
        table = fitting.fit(method, training, target).biomarkers()
    else:
        table = method.mine(training, target, {}).biomarkers
    # Beside a connectome, a table's features would take the places of edges.
    return table[table["view"] != "freesurfer"] if len(cohort.views) > 1 else table


def _top(table: pd.DataFrame, count: int) -> set[str]:
    """The first distinct edges; a biomarker without edges stands for itself."""
    table = table[table["effect"] != 0]
    items = table["edges"].fillna(table["name"]) if "edges" in table else table["name"]
    return set(list(dict.fromkeys(edge for item in items for edge in item.split(";")))[:count])


def _planted(edges: list[tuple[int, int]], seed: int) -> tuple[dict[str, View], Target, set[str]]:
    """Networks that everyone has, in which patients have the edges stronger; a table of noise."""
    rng, sick = np.random.default_rng(seed), np.arange(PEOPLE) % 2
    network, order = rng.integers(5, size=REGIONS), rng.permutation(REGIONS)
    first, second = np.sort(order[np.array(edges)], axis=1).T
    healthy = 0.75 * np.eye(REGIONS) + 0.25 * (network[:, None] == network)
    change = np.zeros_like(healthy)
    change[first, second] = change[second, first] = COUPLING
    # `multivariate_normal` would draw along eigenvectors, which here differ between processors.
    roots = [np.linalg.cholesky(healthy + level * change) for level in (0, 1)]
    series = [rng.standard_normal((FRAMES, REGIONS)) @ roots[level].T for level in sick]
    noise = View.of(rng.standard_normal((PEOPLE, 20)), Columns.named(tuple("abcdefghijklmnopqrst")))
    views = {"fmri": series_view(series, "correlation"), "freesurfer": noise}
    truth = {f"{a + 1}-{b + 1}" for a, b in zip(first, second, strict=True)}
    return views, Target.of_classes(sick), truth


def _recovery(method: Method, names: list[str], edges: list[tuple[int, int]]) -> float | None:
    if "fmri" not in names:
        return None
    hits = []
    for seed in range(COHORTS):
        views, target, truth = _planted(edges, seed)
        views["fmri"] = converted(views["fmri"], method.form(views["fmri"].layout))
        table = _biomarkers(method, Cohort.of({name: views[name] for name in names}), target)
        if "edges" not in table and len(table):
            return None
        hits.append(len(truth & _top(table, len(truth))) / len(truth))
    return float(np.mean(hits))


def _overlap(method: Method, cohort: Cohort, target: Target, split: int) -> float:
    first, second = (
        _top(_biomarkers(method, cohort[rows], target[rows]), TOP)
        for rows in halves(cohort, target, 0, split)
    )
    return 2 * len(first & second) / max(len(first) + len(second), 1)


def _score(method: Method, cohort: Cohort, target: Target) -> Result:
    shuffled = Shuffler.of(cohort, target, 0).targets(range(SPLITS))
    row = {name: _recovery(method, list(cohort.views), edges) for name, edges in TRUTHS.items()}
    row["ABIDE halves"] = np.mean([_overlap(method, cohort, target, n) for n in range(SPLITS)])
    row["Shuffled"] = np.mean([_overlap(method, cohort, t, n) for n, t in enumerate(shuffled)])
    return Result(info=row)


def tables() -> dict[str, list[dict]]:
    problem, units = prepared().problems["autism"], []
    for settings in (*problem.analysis.mine, *problem.analysis.models):
        if settings.entry.has_biomarkers and settings.name == settings.method:
            method, cohort, _, inputs = problem.setting(settings)
            work = partial(_score, method, cohort, problem.target)
            units.append(
                Unit(settings.name, inputs | {"script": file_digest(Path(__file__))}, work)
            )
    records = Runner(RUNS / "biomarkers", None, dry=False).complete("biomarkers", units)
    if errors := {name: record.error for name, record in records.items() if record.error}:
        raise RuntimeError(errors)
    rows = [
        {"Method": f"`{unit.name}`"}
        | {k: "" if v is None else f"{v:.2f}" for k, v in records[unit.name].info.items()}
        for unit in units
    ]
    return {"biomarkers": rows}

"""Connectivity of a cohort's time series."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from nilearn.connectome import ConnectivityMeasure
from sklearn.covariance import EmpiricalCovariance, LedoitWolf

from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Edges
from brainmine.core.regions import Regions
from brainmine.core.view import View
from brainmine.imaging.connectivity import connect
from brainmine.methods.preparation import Preparation, learn_steps
from brainmine.pipeline.parallel import spread
from scripts.bench._race import CORES, Race, at_best, timed
from scripts.common import DATA


def _correlation(work: str, series: list[np.ndarray], kind: str, estimator: object) -> Race:
    def graphs(part: int) -> tuple[int, list[np.ndarray]]:
        return part, [
            connect(each, kind).weights.astype(np.float32) for each in series[part::CORES]
        ]

    measure = ConnectivityMeasure(estimator, kind="correlation")
    theirs, expected = at_best(lambda: measure.fit_transform(series), 3)
    ours, parts = timed(lambda: dict(spread([partial(graphs, p) for p in range(CORES)], CORES)), 3)
    gap = np.abs(np.tanh(parts[0]) + np.eye(200) - expected[::CORES]).max()
    return Race(
        f"{work}, 871 scans of 200 regions", "nilearn", ours, theirs, 4, check=f"within {gap:.0e}"
    )


def races() -> Iterator[Race]:
    rng = np.random.default_rng(0)
    mixing = np.eye(200) + rng.normal(0, 0.1, (200, 200))
    series = [rng.standard_normal((rng.integers(120, 300), 200)) @ mixing for _ in range(871)]
    yield _correlation("Shrunk correlation", series, "shrunk", LedoitWolf(store_precision=False))
    yield _correlation(
        "Pearson correlation", series, "correlation", EmpiricalCovariance(store_precision=False)
    )

    series = [np.load(path).astype(float) for path in sorted(DATA.glob("cohorts/abide/series/*"))]
    series = [(s - s.mean(axis=0)) / s.std(axis=0) for s in series if not connect(s).missing.any()]
    layout = Edges(Regions.numbered(116), "covariance")

    def tangent() -> np.ndarray:
        values = np.array([layout.vectors(connect(each, "tangent").weights) for each in series])
        return learn_steps(
            Preparation(scaling="none"), Cohort.of({"v": View.of(values, layout)}), "v"
        )[1]

    measure = ConnectivityMeasure(LedoitWolf(store_precision=False), kind="tangent")
    theirs, expected = timed(lambda: measure.fit_transform(series), clock=time.process_time)
    ours, got = timed(tangent, clock=time.process_time)
    gap = np.abs(got - layout.vectors(expected)).max()
    yield Race(
        f"Tangent features, {len(series)} ABIDE scans",
        "nilearn",
        ours,
        theirs,
        2,
        "CPU s",
        f"within {gap:.0e}",
    )

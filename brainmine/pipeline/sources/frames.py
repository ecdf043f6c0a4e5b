"""Features that come from a scan's region time series, rather than from its graph."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from brainmine.core.arrays import Array
from brainmine.imaging.activity import activity
from brainmine.imaging.connectivity import usable_regions
from brainmine.pipeline.sources.ordering import in_order
from brainmine.pipeline.units import Result


def _standardised(series: Array) -> Array:
    """Signals have no common unit. Missing and flat regions become NaN."""
    usable, scores = usable_regions(series), np.full(series.shape, np.nan)
    signals = series[:, usable].astype(float)
    scores[:, usable] = (signals - signals.mean(axis=0)) / signals.std(axis=0)
    return scores


def activities(
    name: str, samples: Sequence[Sequence[Path]], measures: Sequence[str], order: Array | None
) -> Result:
    values = (activity([np.load(run) for run in runs], measures) for runs in samples)
    return Result({name: np.array([in_order(v, order).ravel() for v in values], dtype=np.float32)})


def first_frames(
    name: str, samples: Sequence[Sequence[Path]], frames: int, order: Array | None
) -> Result:
    """A row for each sample, whose runs are standardised and then joined end to end."""
    rows = []
    for runs in samples:
        series = np.vstack([_standardised(np.load(run)) for run in runs])
        rows.append(in_order(series[:frames], order).ravel())
    return Result({name: np.array(rows, dtype=np.float32)})

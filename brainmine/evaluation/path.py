"""Scores and stability along a model's path, from its folds and bootstraps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from brainmine.core.arrays import Array
from brainmine.core.target import Target
from brainmine.evaluation.metrics import score
from brainmine.evaluation.validation import gather, out_of_fold
from brainmine.methods.base import PathPoint

STABLE = 0.9
SCORES = ("accuracy", "balanced_accuracy", "auc", "hamming_loss", "nmse", "wr")


@dataclass(frozen=True)
class Trace:
    """One fit's path, as plain arrays."""

    penalties: Array
    sizes: Array
    supports: Array
    """All the supports, end to end."""
    outputs: Array
    """Penalties x test samples x outputs."""

    @classmethod
    def of(cls, points: Sequence[PathPoint]) -> "Trace":
        return cls(
            np.array([point.penalty for point in points]),
            np.array([len(point.support) for point in points]),
            np.concatenate([np.zeros(0), *(point.support for point in points)]).astype(np.int32),
            np.array([point.outputs for point in points if point.outputs is not None]),
        )

    def place(self, penalty: float) -> int:
        """Above its first penalty, a model is as empty as it is there."""
        return max(int(np.count_nonzero(self.penalties >= penalty)) - 1, 0)

    def support(self, penalty: float) -> Array:
        start = self.sizes[: (place := self.place(penalty))].sum()
        return self.supports[start : start + self.sizes[place]]


def shared_penalties(traces: Sequence[Trace]) -> Array:
    """The grid, down to where the first of the paths ends."""
    grid = np.unique(np.concatenate([trace.penalties for trace in traces]))[::-1]
    return grid[grid >= max(trace.penalties[-1] for trace in traces)]


def stability(supports: Sequence[Array]) -> dict[str, float]:
    """How many features are in over 90% of the supports, and their share."""
    frequencies = np.unique(np.concatenate(supports), return_counts=True)[1] / len(supports)
    stable, size = int((frequencies > STABLE).sum()), frequencies.sum()
    return {
        "bootstrap_size": size,
        "stable": stable,
        "stable_share": stable / size if size else np.nan,
        "stable_share_of_ever": stable / len(frequencies) if size else np.nan,
    }


def path_table(
    target: Target,
    splits: Sequence[Array],
    folds: Sequence[Sequence[Trace]],
    bootstraps: Sequence[Trace],
) -> pd.DataFrame:
    """A row per penalty. `folds` holds each repeat's traces; scores are pooled, then averaged."""
    every, rows = [trace for traces in folds for trace in traces], []
    for penalty in shared_penalties([*every, *bootstraps]):
        repeats = []
        for split, traces in zip(splits, folds, strict=True):
            outputs = gather(split, (trace.outputs[trace.place(penalty)] for trace in traces))
            repeats.append(score(out_of_fold(target, split, outputs)))
        row = {"penalty": penalty, "size": np.mean([t.sizes[t.place(penalty)] for t in every])}
        row |= {name: np.mean([r[name] for r in repeats]) for name in SCORES if name in repeats[0]}
        if bootstraps:
            row |= stability([trace.support(penalty) for trace in bootstraps])
        rows.append(row)
    return pd.DataFrame(rows)

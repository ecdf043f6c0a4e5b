"""Whether a model's biomarkers come back in other people."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from brainmine.core.arrays import Array
from brainmine.core.target import Target
from brainmine.evaluation.resampling import Shuffler, bootstrap_rows, halves
from brainmine.evaluation.validation import Learner
from brainmine.methods.base import Fit

TOP_RANGE = (5, 100)

Selection = list[str]


def identities(biomarkers: pd.DataFrame) -> list[str]:
    """What makes a biomarker the same in another fit: what it is, and which way it points.

    Region names may repeat, so edges go by their labels. Several tasks have no one direction.
    """
    which = biomarkers["name"]
    if "edges" in biomarkers:
        which = biomarkers["edges"].fillna(which)
    falls = (biomarkers["effect"] < 0) & ("task" not in biomarkers)
    return [
        f"{v}\t{n}\t{'+-'[f]}" for v, n, f in zip(biomarkers["view"], which, falls, strict=True)
    ]


def top_count(learner: Learner) -> int:
    """How many biomarkers count as the top ones: 2% of the features, from 5 to 100."""
    features = sum(view.width for view in learner.cohort.views.values())
    return int(min(np.clip(features // 50, *TOP_RANGE), max(1, features // 4)))


def _top(fit: Fit, count: int | None) -> Selection:
    table = fit.biomarkers().iloc[:count]
    return identities(table[table["effect"] != 0])


def as_tuned(learner: Learner, tuned: dict[str, Any]) -> Learner:
    """Resamples keep the whole cohort's tuning, so that they select at one model size."""
    settings = learner.model.model_dump() | tuned
    return replace(learner, model=type(learner.model).model_validate(settings))


def bootstrap_selection(learner: Learner, target: Target, number: int) -> Selection:
    fit = learner.fit(target, bootstrap_rows(learner.cohort, target, learner.seed, number))
    return _top(fit, None if fit.selects else top_count(learner))


def split_half(learner: Learner, shuffler: Shuffler, number: int) -> dict[str, Any]:
    """The top biomarkers that two halves share, and their Dice overlap beside a shuffled one."""
    real, (shuffled,) = shuffler.target, shuffler.targets([number])

    def tops(rows: Array) -> list[set[str]]:
        shared: dict = {}
        fits = (learner.fit(target, rows, shared) for target in (real, shuffled))
        return [set(_top(fit, top_count(learner))) for fit in fits]

    def dice(first: set[str], second: set[str]) -> float:
        return 2 * len(first & second) / max(len(first) + len(second), 1)

    pairs = list(zip(*map(tops, halves(learner.cohort, real, learner.seed, number)), strict=True))
    return {
        "shared": sorted(set.intersection(*pairs[0])),
        "real": dice(*pairs[0]),
        "null": dice(*pairs[1]),
    }


def frequency(biomarkers: pd.DataFrame, selections: Sequence[Selection]) -> Array:
    """The share of selections that hold each biomarker."""
    counts = Counter(name for selection in selections for name in selection)
    return np.array([counts[name] for name in identities(biomarkers)]) / len(selections)


def verdict(splits: Sequence[dict[str, Any]], top: int) -> dict[str, Any]:
    """Biomarkers replicate when their mean overlap beats that of every shuffle."""
    real, null = (np.array([split[side] for split in splits]) for side in ("real", "null"))
    return {
        "replicates": bool(real.mean() > null.max()),
        "overlap": real.mean(),
        "shuffled_overlap": null.mean(),
        "highest_shuffled_overlap": null.max(),
        "top": top,
        "splits": len(splits),
    }

"""Reading models' paths at equal size. Equal penalties mean nothing across methods."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from brainmine.report.wording import LABELS

SIZES = (3, 10, 30, 100, 300, 1000, 3000)
MEASURES = LABELS | {"stable_share": "Share of stable features"}


def measures(path: pd.DataFrame) -> list[str]:
    """The score to draw and, with bootstraps, the stability."""
    score = next(name for name in ("accuracy", "auc", "nmse") if name in path)
    return [score, *["stable_share"] * ("stable_share" in path)]


def curve(path: pd.DataFrame, measure: str) -> tuple[pd.Series, pd.Series]:
    """Sizes and values, from one feature on, wherever the model is larger than before."""
    sizes = path["bootstrap_size" if measure == "stable_share" else "size"]
    kept = (sizes >= 1) & (sizes > sizes.cummax().shift(fill_value=0))
    return sizes[kept], path[measure][kept]


def at_size(path: pd.DataFrame, measure: str, size: float) -> float:
    """Interpolated on the logarithm of size; NaN beyond the path."""
    sizes, values = curve(path, measure)
    if not len(sizes):
        return np.nan
    return float(np.interp(np.log(size), np.log(sizes), values, np.nan, np.nan))


def at_equal_size(
    paths: Mapping[str, pd.DataFrame], sizes: Sequence[int] = SIZES
) -> list[tuple[str, int, list[float]]]:
    """Rows of a measure, a size, and each model's value."""
    names = dict.fromkeys(name for path in paths.values() for name in measures(path))
    rows = [
        (
            MEASURES[name],
            size,
            [at_size(p, name, size) if name in p else np.nan for p in paths.values()],
        )
        for name in names
        for size in sizes
    ]
    return [row for row in rows if not np.isnan(row[2]).all()]

"""The mean and spread of every column, in one pass over the values."""

from dataclasses import dataclass

import numpy as np

from brainmine.core.arrays import Array
from brainmine.numerics.projection import observed_means

CACHED_VALUES, LEAST_ROWS = 1 << 17, 16


@dataclass(frozen=True, eq=False)
class Moments:
    """Of columns whose gaps are filled with their mean; 0 where they have nothing else."""

    means: Array
    spreads: Array
    rounding: Array
    """The spread that rounding alone could give each column."""
    has_gaps: bool

    @classmethod
    def of(cls, values: Array, counts: Array | None = None) -> "Moments":
        """Each row occurs `counts` times, or once."""
        counts = (np.ones(len(values)) if counts is None else counts).astype(values.dtype)
        width, size = values.shape[1], counts.sum(dtype=float)
        height = max(LEAST_ROWS, CACHED_VALUES // max(width, 1))
        origin, (seen, sums, squares) = np.zeros(width, values.dtype), np.zeros((3, width))
        for start in range(0, len(values), height):
            block, weights = values[start : start + height], counts[start : start + height]
            # Measured from the mean of their first values, squares lose nothing by cancelling.
            if not seen.all():
                np.copyto(origin, observed_means(block), where=seen == 0)
            shifted = block - origin
            if np.isnan(total := weights @ shifted).any():
                gaps = np.isnan(shifted)
                shifted[gaps] = 0
                seen, total = seen - weights @ gaps, weights @ shifted
            seen += weights.sum()
            sums += total
            squares += weights @ np.square(shifted, out=shifted)
        offsets = sums / np.maximum(seen, 1)
        means, spreads = origin + offsets, np.sqrt(np.maximum(squares - sums * offsets, 0) / size)
        rounding = 100 * np.finfo(values.dtype).eps * np.sqrt(means**2 + spreads**2)
        return cls(means, spreads, rounding, bool((seen < size).any()))

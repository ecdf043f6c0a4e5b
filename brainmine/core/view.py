"""One kind of measurement of a cohort, as a matrix of samples by features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.layouts import Layout

BLOCK_VALUES = 1 << 23


class Matrix:
    """The values behind a view and all its row subsets; possibly a memory map."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def blocks(self) -> Iterator[Array]:
        """Runs of columns that are small enough to copy."""
        width = max(1, BLOCK_VALUES // len(self.array))
        for start in range(0, self.array.shape[1], width):
            yield self.array[:, start : start + width]

    @cached_property
    def gaps(self) -> Array:
        """Which rows have a missing value."""
        return np.any([np.isnan(block).any(axis=1) for block in self.blocks()], axis=0)

    @cached_property
    def products(self) -> Array:
        """Inner products of all rows, each of which involves its two rows only.

        They are NaN for rows with gaps.
        """
        products = np.zeros((len(self.array), len(self.array)))
        for block in self.blocks():
            products += block @ block.T
        return products


@dataclass(frozen=True, eq=False)
class View:
    """Some rows of a matrix, read only when asked for. NaN marks a missing value."""

    matrix: Matrix
    layout: Layout
    rows: Array

    @classmethod
    def of(cls, values: Array, layout: Layout) -> "View":
        return cls(Matrix(values), layout, np.arange(len(values)))

    def __getitem__(self, rows: Array) -> "View":
        return replace(self, rows=self.rows[rows])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return self.matrix.array.shape[1]

    def copy(self) -> Array:
        """The values, in a new array that the caller may change."""
        return np.asarray(self.matrix.array[self.rows])

    @property
    def values(self) -> Array:
        """The values, for reading only."""
        whole = np.array_equal(self.rows, np.arange(len(self.matrix.array)))
        return np.asarray(self.matrix.array) if whole else self.copy()

    def varies(self) -> bool:
        """Whether any feature takes two values."""
        blocks = (block[self.rows] for block in self.matrix.blocks())
        return any((np.fmax.reduce(block) > np.fmin.reduce(block)).any() for block in blocks)

"""One kind of measurement of a cohort, as a matrix of samples by features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.layouts import Layout

BLOCK_VALUES = 1 << 23
PANEL_VALUES = 1 << 26


class Matrix:
    """The values behind a view and all its row subsets; possibly a memory map."""

    origin: "Matrix | None" = None
    """The matrix that this one was converted from, row by row, if it is at hand."""
    precision: type | None = None
    """The type to compute `products` in, if that of the values would lose too much."""

    def __init__(self, array: Array) -> None:
        self.array = array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def read(self, rows: Array) -> Array:
        """Some rows, in a new array."""
        return np.asarray(self.array[rows])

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
            block = np.asarray(block, dtype=self.precision)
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
        matrix = Matrix(values)
        if layout.representation == "tensor":  # images lie far from zero beside their spread
            matrix.precision = np.float64
        return cls.whole(matrix, layout)

    @classmethod
    def whole(cls, matrix: Matrix, layout: Layout) -> "View":
        return cls(matrix, layout, np.arange(matrix.shape[0]))

    def __getitem__(self, rows: Array | slice) -> "View":
        return replace(self, rows=self.rows[rows])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    def copy(self) -> Array:
        """The values, in a new array that the caller may change."""
        return self.matrix.read(self.rows)

    @property
    def values(self) -> Array:
        """The values, for reading only."""
        whole = np.array_equal(self.rows, np.arange(self.matrix.shape[0]))
        return np.asarray(self.matrix.array) if whole else self.copy()

    def chunks(self, size: int = BLOCK_VALUES) -> Iterator[tuple[slice, Array]]:
        """Runs of rows, with their values: the way to read a view that may not fit in memory."""
        height = max(1, size // max(self.width, 1))
        for start in range(0, len(self), height):
            rows = slice(start, start + height)
            yield rows, self[rows].values

    def times(self, weights: Array) -> Array:
        """`values @ weights`."""
        parts = [values @ weights.astype(values.dtype) for _, values in self.chunks()]
        return np.concatenate(parts or [np.empty((0, *weights.shape[1:]))], dtype=float)

    def combine(self, weights: Array) -> Array:
        """`values.T @ weights`."""
        total = np.zeros((self.width, weights.shape[1]))
        for rows, values in self.chunks():
            total += values.T @ weights[rows].astype(values.dtype)
        return total

    def products(self, other: "View") -> Array:
        """`values @ other.values.T` in double precision, from one panel of each at a time."""
        products = np.zeros((len(self), len(other)))
        for rows, left in self.chunks(PANEL_VALUES):
            for columns, right in other.chunks(PANEL_VALUES):
                width = max(1, BLOCK_VALUES // (len(left) + len(right)))
                for run in (slice(at, at + width) for at in range(0, self.width, width)):
                    products[rows, columns] += left[:, run].astype(float) @ right[:, run].T
        return products

    def varies(self) -> bool:
        """Whether any feature takes two values."""
        blocks = (block[self.rows] for block in self.matrix.blocks())
        return any((np.fmax.reduce(block) > np.fmin.reduce(block)).any() for block in blocks)

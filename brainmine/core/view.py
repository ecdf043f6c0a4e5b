"""One kind of measurement of a cohort, as a matrix of samples by features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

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

    def columns(self, rows: Array, chosen: Array) -> Array:
        """A few columns of some rows, in a new array."""
        return np.asarray(self.array).take(chosen, axis=1)[rows]

    def blocks(self, least_width: int = 1) -> Iterator[Array]:
        """Runs of columns that are small enough to copy."""
        width = max(least_width, BLOCK_VALUES // self.shape[0])
        for start in range(0, self.shape[1], width):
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
        dtype = self.precision or np.result_type(self.array.dtype, np.float32)
        products = np.zeros((self.shape[0],) * 2, dtype=dtype)
        # With narrower blocks, adding them up would cost as much as multiplying.
        for block in self.blocks(least_width=max(1, len(products) // 2)):
            block = np.asarray(block, dtype=dtype)
            products += block @ block.T
        return products


def _precision(layout: Layout) -> type | None:
    # Images lie far from zero beside their spread.
    return np.float64 if layout.representation == "tensor" else None


def _inner(left: Array, right: Array, dtype: DTypeLike) -> Array:
    """`left @ right.T`, converting a run of columns at a time."""
    total, width = (
        np.zeros((len(left), len(right))),
        max(1, BLOCK_VALUES // max(len(left), len(right))),
    )
    for run in (slice(at, at + width) for at in range(0, left.shape[1], width)):
        part = np.asarray(left[:, run], dtype)
        total += part @ (part if right is left else np.asarray(right[:, run], dtype)).T
    return total


@dataclass(frozen=True, eq=False)
class View:
    """Some rows of a matrix, read only when asked for. NaN marks a missing value."""

    matrix: Matrix
    layout: Layout
    rows: Array

    @classmethod
    def of(cls, values: Array, layout: Layout) -> "View":
        matrix = Matrix(values)
        matrix.precision = _precision(layout)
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
            rows = slice(start, min(start + height, len(self)))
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
        """`values @ other.values.T`, from one panel of each at a time."""
        products = np.zeros((len(self), len(other)))
        for rows, left in self.chunks(PANEL_VALUES):
            dtype = _precision(self.layout) or left.dtype
            earlier = other[: rows.start] if other is self else other
            for columns, right in earlier.chunks(PANEL_VALUES):
                products[rows, columns] = _inner(left, right, dtype)
            if other is self:
                products[rows, rows] = _inner(left, left, dtype)
                products[: rows.start, rows] = products[rows, : rows.start].T
        return products

    def varies(self) -> bool:
        """Whether any feature takes two values, which the first few rows usually show."""
        trials = self.rows[:8], self.rows
        blocks = (block[rows] for rows in trials for block in self.matrix.blocks())
        return any((np.fmax.reduce(block) > np.fmin.reduce(block)).any() for block in blocks)

"""A wide matrix as the solvers see it, without ever copying the whole of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from brainmine.core.arrays import Array

BLOCK_VALUES = 1 << 19


@dataclass(frozen=True, eq=False)
class Features:
    """Some rows of `values - basis @ slopes`, so that folds and resamples share one matrix."""

    values: Array
    basis: Array
    slopes: Array
    rows: Array

    @classmethod
    def of(cls, values: Array) -> "Features":
        samples, width = values.shape
        return cls(values, np.zeros((samples, 0)), np.zeros((0, width)), np.arange(samples))

    @classmethod
    def adjusted(cls, values: Array, adjust: Callable[[Array], Array], basis: Array) -> "Features":
        """`adjust(values)`, which may only subtract mixtures of the orthonormal `basis`."""
        step, left = max(1, BLOCK_VALUES // len(values)), basis.T.astype(values.dtype)
        blocks = (values[:, start : start + step] for start in range(0, values.shape[1], step))
        slopes = np.hstack([left @ (block - adjust(block)) for block in blocks], dtype=float)
        return cls(values, basis, slopes, np.arange(len(values)))

    def __getitem__(self, rows: Array) -> "Features":
        """Distinct rows."""
        return replace(self, rows=self.rows[rows])

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def columns(self, which: Array) -> Array:
        """Chosen features x samples, in double precision."""
        chosen = self.values.take(which, axis=1)[self.rows].T.astype(float, order="C")
        if len(self.slopes):
            chosen -= self.slopes[:, which].T @ self.basis[self.rows].T
        return chosen

    def products(self, vectors: Array) -> Array:
        """Features x tasks: inner products with `vectors`, which are tasks x samples."""
        spread = np.zeros((len(vectors), len(self.values)))
        spread[:, self.rows] = vectors
        products = (spread.astype(self.values.dtype) @ self.values).astype(float)
        if len(self.slopes):
            products -= (spread @ self.basis) @ self.slopes
        return np.ascontiguousarray(products.T)

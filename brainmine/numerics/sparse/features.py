"""A wide matrix as the solvers see it, without ever copying the whole of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from brainmine.core.arrays import Array

BLOCK_VALUES = 1 << 19


@dataclass(frozen=True, eq=False)
class Features:
    """Some rows of `values[places] - basis @ slopes`, so that folds share one matrix."""

    values: Array
    places: Array
    """Each sample's row of `values`; in a bootstrap, several have the same."""
    basis: Array
    slopes: Array
    rows: Array
    scaling: tuple[Array, Array] | None = None
    """Means and factors, if `values` are to be scaled as they are read."""

    @classmethod
    def of(cls, values: Array, places: Array | None = None) -> "Features":
        places = np.arange(len(values)) if places is None else places
        basis, slopes = np.zeros((len(places), 0)), np.zeros((0, values.shape[1]))
        return cls(values, places, basis, slopes, np.arange(len(places)))

    def less(self, basis: Array, regress: Callable[[Array], Array]) -> "Features":
        """With `regress(values)` as the slopes, which it gives for a run of columns at a time."""
        if not basis.size:
            return self
        step = max(1, BLOCK_VALUES // len(self.places))
        spans = (slice(at, at + step) for at in range(0, self.width, step))
        runs = (self._scaled(self.values[self.places, span], span) for span in spans)
        return replace(self, basis=basis, slopes=np.hstack(list(map(regress, runs)), dtype=float))

    def _scaled(self, values: Array, which: Array | slice) -> Array:
        if self.scaling is None:
            return values
        means, factors = (part[which].astype(values.dtype) for part in self.scaling)
        return (values - means) * factors

    def recentred(self, recentre: Callable[[Array], Array], basis: Array) -> "Features":
        """`recentre(values)`, which may only subtract mixtures of the orthonormal `basis`."""
        left = basis.T.astype(self.values.dtype)
        return self.less(basis, lambda values: left @ (values - recentre(values)))

    def __getitem__(self, rows: Array) -> "Features":
        return replace(self, rows=self.rows[rows])

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def columns(self, which: Array) -> Array:
        """Chosen features x samples, in double precision."""
        # A column at a time is several times faster than `take` along each row.
        chosen = self.values.T[which].take(self.places[self.rows], axis=1)
        chosen = np.ascontiguousarray(self._scaled(chosen.T, which).T, float)
        if len(self.slopes):
            chosen -= self.slopes[:, which].T @ self.basis[self.rows].T
        return chosen

    def products(self, vectors: Array) -> Array:
        """Features x tasks: inner products with `vectors`, which are tasks x samples."""
        places, size = self.places[self.rows], len(self.values)
        spread = np.array([np.bincount(places, v, size) for v in vectors], self.values.dtype)
        products = (spread @ self.values).astype(float)
        if self.scaling is not None:
            means, factors = self.scaling
            products = (products - spread.sum(axis=1, dtype=float)[:, None] * means) * factors
        if len(self.slopes):
            products -= (vectors @ self.basis[self.rows]) @ self.slopes
        return np.ascontiguousarray(products.T)

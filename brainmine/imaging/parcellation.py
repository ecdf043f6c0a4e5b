"""Region signals of a scan, in memory that does not grow with its length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from brainmine.core.arrays import Array
from brainmine.formats.cifti import Cifti
from brainmine.formats.nifti import Scan
from brainmine.imaging.atlas import Parcels
from brainmine.imaging.volumes import smoother

BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class Reading:
    """One way to turn a scan into region signals."""

    parcels: Parcels
    mask: Array | None = None
    """Flat, in Fortran order."""
    smooth: float | None = None


def _signals(parcels: Parcels, sums: Array, usable: Array, live: Array) -> tuple[Array, Array]:
    """Signals and coverage, from time x region weighted sums over the `usable` voxels."""
    sizes = abs(parcels.weights)
    present = sizes @ usable > 0
    series = np.full_like(sums, np.nan)
    if parcels.fitted:
        maps = parcels.weights[present][:, usable]
        gram = (maps @ maps.T).toarray()
        scales = np.outer(*[np.sqrt(np.diagonal(gram))] * 2)
        inverse = np.linalg.pinv(gram / scales, 1e-12, hermitian=True) / scales
        series[:, present] = sums[:, present] @ inverse
    else:
        series[:, present] = sums[:, present] / (sizes @ usable)[present]
    return series, parcels.in_view * (sizes @ live) / np.where(present, sizes.sum(axis=1), 1)


def _summer(weights: Any, voxels: Array) -> Callable[[Array], Array]:
    """A function of a flat volume that gives each region's weighted sum."""
    if (weights.data != 1).any():
        return lambda volume: weights @ volume.take(voxels, mode="clip").astype(float)
    # Plain sums of voxels in the regions' order take a quarter less time than the product.
    ordered, filled = voxels[weights.indices], np.diff(weights.indptr) > 0
    starts = weights.indptr[:-1][filled]

    @np.errstate(invalid="ignore")
    def summed(volume: Array) -> Array:
        sums = np.zeros(len(filled))
        sums[filled] = np.add.reduceat(volume.take(ordered, mode="clip"), starts, dtype=float)
        return sums

    return summed


class _Sums:
    """A reading's weighted sums of stored values, volume after volume."""

    def __init__(self, scan: Scan, reading: Reading, finite: Array) -> None:
        inside = finite if reading.mask is None else finite & reading.mask
        self.scan, self.parcels = scan, reading.parcels
        self.usable = inside[self.parcels.voxels]
        self.silent = self.parcels.voxels[self.usable]
        weights = self.parcels.weights
        self.weights = weights if self.usable.all() else weights[:, self.usable]
        self.summed = _summer(self.weights, self.parcels.voxels[self.usable])
        self.smooth = smoother(inside.reshape(scan.shape, order="F"), scan.affine, reading.smooth)
        self.sums = np.zeros((scan.frames, weights.shape[0]))

    def add(self, frame: int, volume: Array) -> bool:
        """Whether all the voxels that it drew on were finite."""
        scan = self.scan
        self.silent = self.silent[volume[self.silent] * np.float64(scan.slope) == -scan.intercept]
        smooth = self.smooth(volume.reshape(scan.shape, order="F")).ravel(order="F")
        self.sums[frame] = self.summed(smooth)
        return bool(np.isfinite(self.sums[frame]).all())

    def signals(self) -> tuple[Array, Array]:
        sums = self.sums * self.scan.slope + self.scan.intercept * self.weights.sum(axis=1)
        live = self.usable & ~np.isin(self.parcels.voxels, self.silent)
        return _signals(self.parcels, sums, self.usable, live)


def region_signals(scan: Scan, readings: Sequence[Reading]) -> list[tuple[Array, Array]]:
    """For each reading, time x region signals and each region's coverage, from one pass.

    A voxel that is ever NaN or infinite is left out of every volume, since dropping it from
    some would put steps in the mean; one that turns so after the first volume costs a second
    pass. Coverage is the share of a region that is inside the image and the mask, finite, and
    not zero throughout. A region with no voxel left is NaN.
    """
    finite = np.ones(np.prod(scan.shape), dtype=bool)
    while True:
        volumes = scan.volumes()
        first = next(volumes)
        finite &= np.isfinite(first)
        count, totals = finite.sum(), [_Sums(scan, reading, finite) for reading in readings]
        for frame, volume in enumerate(chain([first], volumes)):
            if sum(total.add(frame, volume) for total in totals) < len(totals):
                finite &= np.isfinite(volume)
        if finite.sum() == count:
            return [total.signals() for total in totals]


def dense_signals(scan: Cifti, atlases: Sequence[Parcels]) -> list[tuple[Array, Array]]:
    """As `region_signals`. CIFTI stores each place's frames together, so blocks are of places."""
    frames, places = scan.values.shape
    finite, live = np.zeros((2, places), dtype=bool)
    sums = [np.zeros((len(parcels.in_view), frames)) for parcels in atlases]
    width = max(1, BLOCK_VALUES // frames)
    for start in range(0, places, width):
        run = slice(start, start + width)
        block = np.array(scan.values[:, run].T, dtype=float)
        finite[run] = np.isfinite(block).all(axis=1)
        block[~finite[run]] = 0
        live[run] = block.any(axis=1)
        for total, parcels in zip(sums, atlases, strict=True):
            own = slice(*np.searchsorted(parcels.voxels, [run.start, run.stop]))
            total += parcels.weights[:, own] @ block[parcels.voxels[own] - start]
    return [
        _signals(parcels, total.T, finite[parcels.voxels], live[parcels.voxels])
        for total, parcels in zip(sums, atlases, strict=True)
    ]

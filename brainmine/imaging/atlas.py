"""Label atlases, and their regions on the grid of a scan."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError
from brainmine.core.regions import Regions
from brainmine.formats.labels import read_labels
from brainmine.formats.nifti import read_volume

MAX_REGIONS = 5000
LABEL_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Parcels:
    """The voxels of each region on one grid."""

    voxels: Array
    """Flat Fortran-order indices, sorted by region."""
    region: Array
    """The region of each of those voxels."""
    in_view: Array
    """The share of each region that lies inside the grid."""


@dataclass(frozen=True, eq=False)
class Atlas:
    volume: Array
    """0 for background, else 1 + the region's position in `labels`."""
    affine: Array
    labels: Array

    @classmethod
    def read(cls, image: Path) -> "Atlas":
        values, affine = read_volume(image)
        values = np.nan_to_num(values)
        rounded = np.rint(values).astype(np.int64)
        if np.abs(values - rounded).max() > LABEL_TOLERANCE or rounded.min() < 0:
            raise InputError(
                f"{image} has fractional or negative values, so it is not a label image. Use one "
                "with a whole number per region, resampled by nearest neighbour only."
            )
        labels = np.unique(rounded[rounded > 0])
        if not 2 <= len(labels) <= MAX_REGIONS:
            raise InputError(
                f"{image} has {len(labels)} labels. An atlas needs from 2 to {MAX_REGIONS}."
            )
        volume = np.searchsorted(labels, rounded, side="right").astype(np.int16)
        return cls(volume, affine, labels)

    @cached_property
    def _voxels(self) -> tuple[Array, Array]:
        """Each labelled voxel's region and position in millimetres."""
        indices = np.nonzero(self.volume)
        return self.volume[indices] - 1, apply_affine(self.affine, np.transpose(indices))

    def _mean(self, values: Array) -> Array:
        region = self._voxels[0]
        return np.bincount(region, values) / np.bincount(region)

    def regions(self, table: Path | None = None) -> Regions:
        """Every region, at its centre of mass, with its name from a label table."""
        named = read_labels(table, set(self.labels.tolist())) if table else {}
        names = tuple(named.get(label, str(label)) for label in self.labels.tolist())
        centres = np.column_stack([self._mean(axis) for axis in self._voxels[1].T])
        return Regions(tuple(map(str, self.labels)), names, centres)

    def on_grid(self, shape: tuple[int, ...], affine: Array) -> Array:
        """`volume`, resampled by nearest neighbour and aligned by the two affines."""
        volume = self.volume
        if shape != volume.shape or not np.allclose(affine, self.affine):
            from scipy.ndimage import affine_transform  # slow to import, and often not needed

            mapping = np.linalg.solve(self.affine, affine).round(9)
            volume = affine_transform(volume, mapping, output_shape=shape, order=0)
        return volume

    def parcels(self, shape: tuple[int, ...], affine: Array) -> Parcels:
        flat = self.on_grid(shape, affine).ravel(order="F")
        voxels = np.flatnonzero(flat)
        voxels = voxels[np.argsort(flat[voxels], kind="stable")]
        indices = apply_affine(np.linalg.inv(affine), self._voxels[1])
        inside = ((indices >= -0.5) & (indices <= np.array(shape) - 0.5)).all(axis=1)
        return Parcels(voxels, flat[voxels] - 1, self._mean(inside))

"""Layouts of images, and of what tensor methods make of them."""

import gzip
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
import pandas as pd

from brainmine.core.arrays import Array
from brainmine.core.layouts import Layout
from brainmine.core.regions import Regions
from brainmine.core.stored import Stored

# Without an atlas, peaks within one cube of this many voxels a side count as the same place.
CELL = 5


@dataclass(frozen=True, eq=False)
class Grid(Stored, tag="grid"):
    """Voxels in space, with axes that run nearest to right, anterior and superior.

    However the files are oriented, methods therefore see the same array.
    """

    shape: tuple[int, ...]
    affine: Array
    orientation: Array
    """For each axis, which axis of the input files it is, and whether it is flipped (-1)."""
    space: int
    """The NIfTI code of the input's space."""

    def positions(self, indices: Array) -> Array:
        return indices @ self.affine[:3, :3].T + self.affine[:3, 3]

    def nifti(self, volumes: Array) -> bytes:
        """A .nii.gz file of one volume, or of several on the last axis, oriented as the input."""
        import nibabel  # slow to import, and most runs have no images

        image = nibabel.Nifti1Image(volumes.astype(np.float32), self.affine)
        image = image.as_reoriented(self.orientation)
        image.header.set_sform(image.affine, self.space)
        image.header.set_xyzt_units("mm")
        return gzip.compress(image.to_bytes(), 1, mtime=0)


@dataclass(frozen=True, eq=False)
class Voxels(Layout, tag="voxels"):
    """The voxels of a mask, in C order. As a tensor, an image is the box around the mask."""

    grid: Grid
    mask: Array
    regions: Regions | None = None
    region: Array | None = None
    """With an atlas, each voxel's position in `regions`, or -1."""

    representation = "tensor"
    shares_unit = True

    @classmethod
    def of_shape(cls, shape: tuple[int, ...]) -> "Voxels":
        """For arrays of up to three modes that lie nowhere in particular."""
        shape = (*shape, 1, 1)[:3]
        unturned = np.column_stack([np.arange(3), np.ones(3)])
        return cls(Grid(shape, np.eye(4), unturned, 2), np.ones(shape, dtype=bool))

    @property
    def size(self) -> str:
        return f"{np.count_nonzero(self.mask):,} voxels"

    @cached_property
    def indices(self) -> Array:
        return np.argwhere(self.mask).astype(np.int32)

    @cached_property
    def features(self) -> pd.DataFrame:
        table = pd.DataFrame(self.grid.positions(self.indices).round(2), columns=list("xyz"))
        names = [f"{x:g}, {y:g}, {z:g}" for x, y, z in table.to_numpy().tolist()]
        return table.assign(kind="voxel", name=names)[["kind", "name", *"xyz"]]

    @cached_property
    def _box(self) -> Array:
        corners = zip(self.indices.min(axis=0), self.indices.max(axis=0) + 1, strict=True)
        return self.mask[tuple(slice(*corner) for corner in corners)]

    @cached_property
    def _places(self) -> Array:
        return np.flatnonzero(self._box)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the box, without the axes that are one voxel thick."""
        return tuple(size for size in self._box.shape if size > 1) or (1,)

    def tensors(self, values: Array) -> Array:
        """Rows of voxels as boxes, which are zero outside the mask."""
        if values.shape[1] < prod(self.shape):
            boxes = np.zeros((len(values), prod(self.shape)), dtype=values.dtype)
            for box, row in zip(boxes, values, strict=True):
                box[self._places] = row
            values = boxes
        return values.reshape(-1, *self.shape)

    def vectors(self, tensors: Array) -> Array:
        return tensors.reshape(len(tensors), -1)[:, self._places]

    def volume(self, values: Array) -> Array:
        """Values per voxel (on the first axis), on the whole grid."""
        volume = np.zeros((*self.mask.shape, *values.shape[1:]), dtype=np.float32)
        volume[self.mask] = values
        return volume

    def nifti(self, maps: Array) -> bytes:
        """A file of voxels x maps, which is 3D if there is one."""
        return self.grid.nifti(self.volume(maps[:, 0] if maps.shape[1] == 1 else maps))

    def locate(self, voxels: Array) -> pd.DataFrame:
        """Each voxel's position, and as its `name` its atlas region or else the cube it is in."""
        indices = self.indices[voxels]
        centres = self.grid.positions(indices // CELL * CELL + CELL // 2).round().astype(int)
        names = [f"near {x}, {y}, {z}" for x, y, z in centres]
        if self.regions and self.region is not None:
            named = zip(self.region[voxels], names, strict=True)
            names = [self.regions.names[at] if at >= 0 else name for at, name in named]
        table = pd.DataFrame(self.grid.positions(indices).round(2), columns=list("xyz"))
        return table.assign(name=names)[["name", *"xyz"]]


@dataclass(frozen=True, eq=False)
class Components(Layout, tag="components"):
    """Numbers that a decomposition gives each sample, all in one unit."""

    count: int

    representation = "vector"
    shares_unit = True

    @property
    def size(self) -> str:
        return f"{self.count:,} components"

    @cached_property
    def features(self) -> pd.DataFrame:
        names = [f"component {number + 1}" for number in range(self.count)]
        return pd.DataFrame({"kind": "component", "name": names})


@dataclass(frozen=True, eq=False)
class Signatures(Layout, tag="signatures"):
    """Each scan's own CP factors: component after component, each its vectors end to end."""

    source: Layout
    rank: int
    length: int

    representation = "tensor"
    shares_unit = True

    @property
    def size(self) -> str:
        return f"{self.source.size} at rank {self.rank}"

    @cached_property
    def features(self) -> pd.DataFrame:
        entries = np.ndindex(self.rank, self.length)
        names = [f"component {r + 1}, entry {at + 1}" for r, at in entries]
        return pd.DataFrame({"kind": "feature", "name": names})

"""Network discovery, after Davidson et al. (2013): nodes that a scan shapes around masks.

For centred voxels x time Y and masks Q, it minimises
`|Y - U T'|^2 + mu sum((1 - Q) U^2)` over maps U >= 0 and time courses T of unit norm.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError
from brainmine.core.regions import Regions
from brainmine.formats.labels import read_labels
from brainmine.formats.nifti import open_image, read_volumes
from brainmine.imaging.atlas import Atlas
from brainmine.imaging.volumes import resample
from brainmine.numerics.multilinear.stack import has_settled, unit_columns

MOST_LOADINGS = 1 << 28


@dataclass(frozen=True)
class Masks:
    """The nodes' masks on one grid."""

    voxels: Array
    """Flat Fortran-order indices of the voxels within reach of any."""
    weights: Array
    """Nodes x those voxels, from 0 to 1."""
    in_view: Array
    """The share of each mask that lies inside the grid."""


def is_stack_of_masks(path: Path) -> bool:
    return bool(np.prod(open_image(path).shape[3:]) > 1)


def _volumes(path: Path) -> list[tuple[Array, Array]]:
    """Each mask of a 4D image, as its voxels' indices and their weights, the largest 1."""
    masks = []
    for volume in read_volumes(path):
        inside = volume > 0
        masks.append((np.argwhere(inside), volume[inside] / volume[inside].max(initial=0)))
    return masks


def mask_regions(path: Path, table: Path | None) -> Regions:
    """The masks of a 4D image, numbered from 1."""
    masks, affine = _volumes(path), open_image(path).affine
    labels = range(1, len(masks) + 1)
    named = read_labels(table, set(labels)) if table else {}
    centres = [w @ at / w.sum() if len(w) else np.full(3, np.nan) for at, w in masks]
    names = tuple(named.get(label, str(label)) for label in labels)
    return Regions(tuple(map(str, labels)), names, apply_affine(affine, np.array(centres)))


def masks_on(path: Path, shape: tuple[int, ...], affine: Array, reach: float) -> Masks:
    """From a label image, or from a 4D image with a mask in each volume."""
    from scipy.ndimage import distance_transform_edt  # slow to import

    if is_stack_of_masks(path):
        own, members, shares = open_image(path).affine, [], []
        for volume in read_volumes(path):
            volume = np.where(volume > 0, volume, 0)
            indices = apply_affine(np.linalg.solve(affine, own), np.argwhere(volume))
            inside = ((indices >= -0.5) & (indices <= np.array(shape) - 0.5)).all(axis=1)
            flat = np.nan_to_num(resample(volume, own, shape, affine)).ravel(order="F")
            at = np.flatnonzero(flat > 0.01 * flat.max())
            members.append((at, flat[at] / flat.max()))
            shares.append(inside.sum() / max(len(inside), 1))
        in_view = np.array(shares)
    else:
        parcels = Atlas.read(path).parcels(shape, affine)
        in_view = parcels.in_view
        members = [(parcels.voxels[parcels.region == r], np.ones(1)) for r in range(len(in_view))]
    outside = np.ones(np.prod(shape), dtype=bool)
    outside[np.concatenate([at for at, _ in members])] = False
    if outside.all():
        raise InputError(f"no mask of {path} lies in the scan. Check that both are in one space.")
    distances = distance_transform_edt(outside.reshape(shape, order="F"), voxel_sizes(affine))
    voxels = np.flatnonzero(distances.ravel(order="F") <= reach)
    if len(voxels) * len(members) > MOST_LOADINGS:
        raise InputError(
            f"{len(members)} maps of {len(voxels):,} voxels are too many for network discovery. "
            "Use fewer masks, or scans with larger voxels."
        )
    weights = np.zeros((len(members), len(voxels)), dtype=np.float32)
    for row, (at, values) in zip(weights, members, strict=True):
        row[np.searchsorted(voxels, at)] = values
    return Masks(voxels, weights, in_view)


@dataclass(frozen=True)
class Network:
    maps: Array
    """Components x voxels. A map of zeros is an inactive node."""
    courses: Array
    """Components x time, at unit norm."""
    penalties: Array
    objectives: list[float]

    def filters(self) -> Array:
        """Components x voxels: weights that turn voxel signals into time courses.

        They give `courses`, at the size of each map's mean, when applied to the fitted data.
        """
        maps = self.maps.astype(float)
        filters = np.linalg.pinv(maps @ maps.T + np.diag(self.penalties), hermitian=True) @ maps
        sums = maps.sum(axis=1)
        return filters * ((maps**2).sum(axis=1) / np.where(sums > 0, sums, 1))[:, None]


class _Profiles:
    """Maps that are outer products of one non-negative profile per axis."""

    def __init__(self, indices: Array, masks: Array) -> None:
        self.axes = list(indices.T)
        self.profiles = [[np.bincount(axis, mask) for axis in self.axes] for mask in masks]

    def update(self, node: int, products: Array, costs: Array) -> Array:
        profiles = self.profiles[node]
        for at, axis in enumerate(self.axes):
            rest = [profiles[k][other] for k, other in enumerate(self.axes) if k != at]
            others = np.prod(rest, axis=0)
            sizes = np.bincount(axis, costs * others**2)
            gains = np.bincount(axis, products * others).clip(0)
            profiles[at] = gains / np.where(sizes > 0, sizes, 1)
        return others * profiles[-1][axis]


def discover(
    signals: Array,
    masks: Array,
    mu: float = 10.0,
    extra: int = 0,
    indices: Array | None = None,
    sweeps: int = 100,
    tolerance: float = 1e-6,
) -> Network:
    """Fit time x voxels to nodes x voxels of masks, and `extra` components to what they leave out.

    Given the voxels' `indices`, maps are outer products. Time courses are never made
    orthogonal, which would erase every edge.
    """
    signals = signals - signals.mean(axis=0)
    energy, nodes = float(np.vecdot(signals, signals).sum(dtype=float)), len(masks)
    courses = unit_columns(signals @ masks.T.astype(signals.dtype))[0].T
    if extra:
        # Their mask is what no other claims. Without one, they would pay less for a node's
        # signal than the node itself, and leave it to fit noise.
        rest = 1 - masks.max(axis=0)
        unclaimed = signals * rest if rest.any() else signals
        leading = np.linalg.eigh(unclaimed @ unclaimed.T)[1][:, ::-1].T[:extra]
        leading *= np.where(((leading @ unclaimed) ** 3).sum(axis=1) < 0, -1, 1)[:, None]
        courses = np.vstack([courses, leading], dtype=signals.dtype)
        masks = np.vstack([masks, np.tile(rest, (len(leading), 1))])
    costs = (1 + mu * (1 - masks)).astype(signals.dtype)
    maps = (masks * (courses @ signals).clip(0)).astype(signals.dtype)
    maps[nodes:] = 0
    strict = None if indices is None else _Profiles(indices, masks)

    objectives: list[float] = []
    while len(objectives) < sweeps and not has_settled(objectives, tolerance):
        products, overlaps = courses @ signals, courses @ courses.T
        np.fill_diagonal(overlaps, 0)
        for r in range(len(maps)):
            own = products[r] - overlaps[r] @ maps
            maps[r] = strict.update(r, own, costs[r]) if strict else own.clip(0) / costs[r]
        products, overlaps = maps @ signals.T, maps @ maps.T
        sizes = np.diagonal(overlaps).astype(float)
        np.fill_diagonal(overlaps, 0)
        for r in range(len(maps)):
            own = products[r] - overlaps[r] @ courses
            if (norm := np.linalg.norm(own)) > 0:
                courses[r] = own / norm
        weighted = np.vecdot(costs * maps, maps).astype(float)
        shared = np.sum(overlaps * (courses @ courses.T), dtype=float)
        fitted = np.sum(products * courses, dtype=float)
        objectives.append(energy - 2 * fitted + shared + weighted.sum())
    return Network(maps, courses, weighted - sizes, objectives)

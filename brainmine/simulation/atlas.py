"""A coarse atlas, cut from the MNI grey-matter template that ships with nilearn."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine

from brainmine.core.arrays import Array

VOXEL_MM = 8
GREY_MATTER = 0.4


@dataclass(frozen=True)
class ToyAtlas:
    volume: Array
    affine: Array
    names: list[str]


def toy_atlas(regions: int) -> ToyAtlas:
    """Split the largest parcel across its longest axis until there are enough."""
    from nilearn.datasets import load_mni152_gm_template

    template = load_mni152_gm_template()
    grey = np.asarray(template.dataobj)[::VOXEL_MM, ::VOXEL_MM, ::VOXEL_MM]
    affine = template.affine @ np.diag([VOXEL_MM] * 3 + [1])
    voxels = np.argwhere(grey > GREY_MATTER)
    positions = apply_affine(affine, voxels)
    parcels = [np.flatnonzero(positions[:, 0] < 0), np.flatnonzero(positions[:, 0] >= 0)]
    while len(parcels) < regions:
        parcel = parcels.pop(int(np.argmax([len(parcel) for parcel in parcels])))
        along = positions[parcel, positions[parcel].var(axis=0).argmax()]
        parcels += np.array_split(parcel[np.argsort(along, kind="stable")], 2)
    parcels.sort(key=lambda parcel: (positions[parcel[0], 0] >= 0, -positions[parcel, 1].mean()))

    volume, names = np.zeros(grey.shape, dtype=np.int16), []
    for label, parcel in enumerate(parcels, 1):
        volume[tuple(voxels[parcel].T)] = label
        x, y, _ = positions[parcel].mean(axis=0)
        place = "front" if y > 10 else "middle" if y > -45 else "back"
        names.append(f"{'L' if x < 0 else 'R'}_{place}_{label}")
    return ToyAtlas(volume, affine, names)

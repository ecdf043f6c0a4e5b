"""Images for the small cohort of `tests.studies`."""

import nibabel
import numpy as np
import pandas as pd
from nibabel import orientations
from nibabel.affines import apply_affine

SHAPE = (9, 8, 7)
AFFINE = np.array([[4.0, 0, 0, -16], [0, 4, 0, -14], [0, 0, 4, -10], [0, 0, 0, 1]])
# On the left, and off centre on every axis.
CENTRE = np.array([-8.0, 6, -2])
POSITIONS = apply_affine(AFFINE, np.moveaxis(np.indices(SHAPE), 0, -1))
BLOB = np.exp(-((POSITIONS - CENTRE) ** 2).sum(axis=-1) / 40)
VIEW = {"images": "maps/{id}.nii.gz"}


def save(path, values, axes="RAS", affine=AFFINE):
    image = nibabel.Nifti1Image(np.asarray(values, dtype=np.float32), affine)
    turn = orientations.ornt_transform(*map(orientations.axcodes2ornt, ("RAS", axes)))
    path.parent.mkdir(exist_ok=True)
    image.as_reoriented(turn).to_filename(path)


def write_images(folder, axes=("RAS",)):
    """Maps with a blob that grows with the score, in these orientations by turns, and an atlas."""
    rng, people = np.random.default_rng(0), pd.read_csv(folder / "people.tsv", sep="\t")
    for n, (name, score) in enumerate(zip(people["participant_id"], people["score"], strict=True)):
        values = 1 + (2 + 0.5 * score) * BLOB + 0.5 * rng.standard_normal(SHAPE)
        save(folder / "maps" / f"{name}.nii.gz", values, axes[n % len(axes)])
    x, y = POSITIONS[..., 0], POSITIONS[..., 1]
    save(folder / "atlas.nii.gz", 1 + (x >= 0) + 2 * (y < 0), "LPS")
    (folder / "atlas.txt").write_text("1 left-front\n2 right-front\n3 left-back\n4 right-back\n")
    return folder


def peak_of(path, volume=0):
    """Where a map is largest, in mm."""
    image = nibabel.load(path)
    values = np.abs(image.get_fdata()).reshape(*image.shape[:3], -1)[..., volume]
    return apply_affine(image.affine, np.unravel_index(values.argmax(), values.shape))

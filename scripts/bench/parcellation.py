"""A 2 mm whole-brain run to 400 band-passed, confound-free regions."""

import gzip
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy.ndimage import binary_dilation, binary_fill_holes

from scripts.bench._race import Race, python
from scripts.common import DATA

ATLAS = DATA / "atlases/schaefer/Schaefer2018_400Parcels_7Networks_order_FSLMNI152_2mm.nii.gz"
PEER = "nilearn with indexed_gzip"
STUDY = """\
output: run
views:
  rest:
    bold: "{id}_bold.nii.gz"
    confounds_file: "{id}_confounds.txt"
    atlas: atlas.nii.gz
    denoise: {band: [0.01, 0.1]}
"""


def write_scan(path: Path, frames: int) -> None:
    """Noise inside the brain and zeros outside, as in a masked float32 run."""
    atlas, rng = nib.load(ATLAS), np.random.default_rng(0)
    brain = binary_fill_holes(binary_dilation(np.asarray(atlas.dataobj) > 0, iterations=3))
    header = nib.Nifti1Image(np.zeros((1, 1, 1, 1), "f4"), atlas.affine).header
    header.set_data_shape((*brain.shape, frames))
    header["pixdim"][4], header["vox_offset"] = 2, 352
    with gzip.open(path, "wb", 1) if path.suffix == ".gz" else path.open("wb") as stream:
        stream.write(header.binaryblock + bytes(4))
        volume = np.zeros(brain.shape, "f4")
        for _ in range(frames):
            volume[brain] = rng.normal(1000, 20, brain.sum())
            stream.write(volume.tobytes("F"))


def _job(side: str, folder: Path, *scans: str) -> list[float]:
    """Seconds and peak megabytes; for several scans, the whole process's seconds."""
    seconds, output = python("-m", "scripts.bench._scan_job", side, folder, *scans)
    return [float(figure) for figure in output.split()] or [seconds]


def races() -> Iterator[Race]:
    import indexed_gzip  # noqa: F401  (nibabel uses it if it is installed)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(ATLAS, folder / "atlas.nii.gz")
        np.savetxt(folder / "confounds.txt", np.random.default_rng(1).standard_normal((200, 6)))
        for scan, target in (("scan.nii", 15), ("scan.nii.gz", 6)):
            write_scan(folder / scan, 200)
            (ours, memory), (theirs, peer_memory) = (
                _job(side, folder, scan) for side in ("brainmine", "nilearn")
            )
            gap = np.abs(np.load(folder / "brainmine.npy") - np.load(folder / "nilearn.npy")).max()
            work = f"91x109x91x200 {scan[4:]} to 400 denoised regions"
            yield Race(work, PEER, ours, theirs, target, check=f"within {gap:.0e}")
        yield Race("Peak memory of the .nii.gz", PEER, memory, peer_memory, 5, "MB")
        write_scan(folder / "long.nii.gz", 800)
        yield Race(
            "Peak memory at 800 volumes",
            "brainmine at 200",
            _job("brainmine", folder, "long.nii.gz")[1],
            memory,
            0.9,
            "MB",
        )

        scans = [f"{n:02}_bold.nii.gz" for n in range(12)]
        for scan in scans:
            shutil.copy(folder / "scan.nii.gz", folder / scan)
            shutil.copy(
                folder / "confounds.txt", folder / scan.replace("bold.nii.gz", "confounds.txt")
            )
        (folder / "study.yaml").write_text(STUDY)
        ours, theirs = (
            python("-m", "brainmine", "run", folder / "study.yaml")[0],
            _job("nilearn", folder, *scans)[0],
        )
        graph = np.tanh(np.load(folder / "run/views/rest/graphs/11.npy")) + np.eye(400)
        gap = np.abs(graph - np.load(folder / "nilearn.npy")[11]).max()
        yield Race(
            "Twelve such scans to graphs, whole command",
            "nilearn and joblib",
            ours,
            theirs,
            6,
            check=f"within {gap:.0e}",
        )

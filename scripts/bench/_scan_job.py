"""One side of the parcellation race, in a process of its own so that its memory can be measured.

Usage: SIDE FOLDER SCAN... Saves each scan's result, and prints seconds and peak megabytes.
"""

import sys
import time
from pathlib import Path

import numpy as np

from scripts.common import peak_megabytes

BAND, TR = (0.01, 0.1), 2.0


def nilearn(folder: Path, scan: str) -> np.ndarray:
    from nilearn.maskers import NiftiLabelsMasker

    masker = NiftiLabelsMasker(
        folder / "atlas.nii.gz",
        detrend=True,
        standardize=None,
        high_pass=BAND[0],
        low_pass=BAND[1],
        t_r=TR,
        reports=False,
    )
    return masker.fit_transform(folder / scan, confounds=np.loadtxt(folder / "confounds.txt"))


def brainmine(folder: Path, scan: str) -> np.ndarray:
    from brainmine.formats.nifti import Scan
    from brainmine.imaging.atlas import Atlas
    from brainmine.imaging.denoising import denoise
    from brainmine.imaging.parcellation import Reading, region_signals

    image = Scan.open(folder / scan)
    parcels = Atlas.read(folder / "atlas.nii.gz").parcels(image.shape, image.affine)
    ((series, _),) = region_signals(image, [Reading(parcels)])
    confounds = np.resize(np.loadtxt(folder / "confounds.txt"), (image.frames, 6))
    kept = np.ones(image.frames, dtype=bool)
    return denoise(
        series,
        confounds=confounds,
        kept=kept,
        detrend=True,
        high_pass=BAND[0],
        low_pass=BAND[1],
        tr=TR,
    )


def main(side: str, folder: str, *scans: str) -> None:
    extract, root = {"nilearn": nilearn, "brainmine": brainmine}[side], Path(folder)
    if len(scans) > 1:
        from joblib import Parallel, delayed

        series = Parallel(-1)(delayed(extract)(root, scan) for scan in scans)
        np.save(root / f"{side}.npy", [np.corrcoef(each.T) for each in series])
        return
    times = []
    for _ in range(3):  # the first also pays for imports
        start = time.perf_counter()
        series = extract(root, scans[0])
        times.append(time.perf_counter() - start)
    np.save(root / f"{side}.npy", series - series.mean(axis=0))
    print(min(times), peak_megabytes())


if __name__ == "__main__":
    main(*sys.argv[1:])

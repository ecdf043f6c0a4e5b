"""MFL on real data: eight kinds of object in the twelve Haxby runs, leaving out a run."""

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.signal import detrend
from scipy.stats import zscore

from scripts.common import DATA
from scripts.experiments._sparse import classification, curves, inputs, run

HAXBY = DATA / "images/haxby"


def write_blocks() -> None:
    """Each block's mean, after detrending and standardising its run without regard to labels."""
    mask = nib.load(HAXBY / "mask.nii.gz").get_fdata() > 0
    series = nib.load(HAXBY / "bold.nii.gz").get_fdata()[mask].T
    frames = pd.read_csv(HAXBY / "attributes_literal.txt", sep=" ", names=["object", "run"])
    for rows in frames.groupby("run").indices.values():
        series[rows] = zscore(detrend(series[rows], axis=0))
    names = ["voxel_" + "_".join(map(str, place)) for place in np.argwhere(mask)]
    table = frames.join(pd.DataFrame(series, columns=names)).query("object != 'rest'")
    table.groupby(["run", "object"]).mean().to_csv(inputs("haxby") / "blocks.tsv", sep="\t")


def tables() -> dict[str, list[dict]]:
    write_blocks()
    (objects,) = run("haxby", "objects")
    return {"haxby models": classification(objects), "haxby curves": curves(objects, (10, 30, 100))}

"""ABIDE's time series as arrays, and the two tables that are derived from the download."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from brainmine.formats.output import encode

FOLDER = "cohorts/abide"
PHENOTYPES = "Phenotypic_V1_0b_preprocessed1.csv"


def series(text: bytes) -> Iterator[bytes]:
    yield encode(".npy", np.loadtxt(io.BytesIO(text)).astype("<f4"))


def index(root: Path) -> bytes:
    """Each scan's person, size and flat regions, and whether every rater passed it."""
    scans = {path.stem: path for path in (root / FOLDER).glob("series/*.npy")}
    people = pd.read_csv(root / FOLDER / PHENOTYPES)
    people = people[people["FILE_ID"].isin(scans)].sort_values("FILE_ID")
    table = people[["FILE_ID", "SUB_ID", "SITE_ID", "DX_GROUP"]].copy()
    table[["n_timepoints", "n_rois", "n_nan", "n_flat_rois"]] = [
        (*values.shape, np.isnan(values).sum(), (values.std(axis=0) == 0).sum())
        for values in (np.load(scans[name]) for name in table["FILE_ID"])
    ]
    strict = people[["qc_rater_1", "qc_anat_rater_3", "qc_func_rater_3"]] == "OK"
    lenient = people[["qc_anat_rater_2", "qc_func_rater_2"]].isin(["OK", "maybe"])
    table["qc_pass"] = strict.all(axis=1) & lenient.all(axis=1)
    return table.to_csv(index=False, lineterminator="\n").encode()


def folds(root: Path) -> bytes:
    """The ten folds of docs/results.md, stratified by site and diagnosis."""
    from sklearn.model_selection import StratifiedKFold

    people = pd.read_csv(root / FOLDER / "index.csv")
    strata = people["SITE_ID"] + people["DX_GROUP"].astype(str)
    fold = np.zeros(len(people), int)
    splits = StratifiedKFold(10, shuffle=True, random_state=0).split(strata, strata)
    for number, (_, rows) in enumerate(splits):
        fold[rows] = number
    return encode(".tsv", people[["FILE_ID"]].assign(fold=fold))

"""Freeze a small run in today's format, for `tests/test_frozen.py`. Run it once per format."""

import shutil
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from brainmine.methods.registry import REGISTRY
from brainmine.pipeline.folder import FORMAT
from brainmine.pipeline.predict import predict
from scripts.common import ROOT
from tests.coupled import two_modalities
from tests.studies import run, study, write_cohort

VIEWS = {
    "fmri": {"timeseries": "series/{id}.npy"},
    "tangent": {"timeseries": "series/{id}.npy", "connectivity": "tangent"},
    "anatomy": {"table": "measures.csv"},
    "maps": {"images": "maps/{id}.nii"},
    "scans": {
        "bold": "scans/{id}_run-{run}.nii",
        "atlas": "atlas.nii",
        "mask_file": "mask.nii",
        "tr": 2,
        "denoise": {"band": [0.01, 0.2]},
        "combine": "run",
    },
}
PAIRS = {"coupled-factors": ["maps", "fmri"], "joint-subgraphs": ["early", "late"]}
SMALL = {"forest": {"trees": 10}, "multimodal-net": {"nets": 1, "steps": 20, "pretraining": 0}}
TARGETS = {
    "binary": "diagnosis",
    "multiclass": "stage",
    "continuous": "score",
    "multitask": ["score", "memory"],
}


def write_images(lab: Path) -> None:
    """Each person's measures as a small volume."""
    (lab / "maps").mkdir()
    for name, row in pd.read_csv(lab / "measures.csv", index_col=0).iterrows():
        image = nibabel.Nifti1Image(row.to_numpy("f4").reshape(2, 3, 2), np.eye(4))
        image.to_filename(lab / f"maps/{name}.nii")


def write_scans(lab: Path) -> None:
    """Four regions of each person's series as two runs of one voxel a region, with an atlas."""

    def save(name: str, values: np.ndarray) -> None:
        nibabel.Nifti1Image(values.astype("i2")[:, None, None], np.eye(4)).to_filename(lab / name)

    (lab / "scans").mkdir()
    save("atlas.nii", np.arange(1, 5))
    save("mask.nii", np.ones(4))
    for path in sorted(lab.glob("series/*.npy")):
        for number, half in enumerate(np.split(np.load(path)[:, :4], 2), 1):
            save(f"scans/{path.stem}_run-{number}.nii", 100 + half.T)


def analyses() -> dict[str, dict]:
    """Every model once, and the variants that store parts of their own."""
    quick = {"cv": {"folds": 2}, "permutations": 0, "halves": 0}
    made = {
        kind: quick | {"target": target, "site": "site", "models": []}
        for kind, target in TARGETS.items()
    }
    for entry in (entry for entry in REGISTRY.values() if "fit" in entry.stages):
        views = [
            name for name, kind in (("fmri", "graph"), ("anatomy", "vector")) if kind in entry.views
        ]
        views = PAIRS.get(entry.name, views)
        small = SMALL.get(entry.name, {})
        made[entry.targets[0]]["models"].append({"method": entry.name, "views": views} | small)
    adjusted = {
        "harmonise": "combat",
        "confounds": "age",
        "covariates": "sex",
        "views": list(VIEWS),
    }
    for kind in ("binary", "multitask"):
        made[kind]["models"].append({"method": "auto", "name": "adjusted"} | adjusted)
    for method in ("cp", "dusk"):
        made["binary"]["models"].append(
            {"method": method, "name": f"{method}-maps", "views": "maps"}
        )
    for method in ("mfl", "multiview-svm"):
        made["multiclass"]["models"].append(
            {"method": method, "name": f"{method}-classes", "views": ["fmri", "anatomy"]}
        )
    made["binary"]["mine"] = [{"method": "edgewise", "views": "fmri"}]
    return {name: analysis for name, analysis in made.items() if analysis["models"]}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        lab = write_cohort(Path(name) / "lab", people=24)
        for path in lab.glob("series/*.npy"):  # coarse values keep the archive small
            np.save(path, (4 * np.load(path)).round())
        write_images(lab)
        write_scans(lab)
        halves = dict(zip(PAIRS["joint-subgraphs"], two_modalities(lab).values(), strict=True))
        finished = run(study(lab, views=VIEWS | halves, top={"analyses": analyses()}))
        assert not finished.failures, finished.failures
        root = finished.root
        for model in root.glob("analyses/*/models/*"):
            table = predict(model, lab / "study.yaml", Path(name) / "scratch").table
            table.to_csv(
                lab / f"expected-{model.parts[-3]}-{model.name}.tsv", sep="\t", index=False
            )
        (root / ".brainmine/inputs.json").unlink()  # a cache of this machine's paths
        shutil.rmtree(root / ".brainmine/cache")
        shutil.make_archive(str(ROOT / f"tests/frozen/format-{FORMAT}"), "xztar", lab)

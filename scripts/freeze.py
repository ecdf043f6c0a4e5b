"""Freeze a small run in today's format, for `tests/test_frozen.py`. Run it once per format."""

import shutil
import tempfile
from pathlib import Path

from brainmine.methods.registry import REGISTRY
from brainmine.pipeline.folder import FORMAT
from brainmine.pipeline.predict import predict
from scripts.common import ROOT
from tests.studies import run, study, write_cohort

VIEWS = {
    "fmri": {"timeseries": "series/{id}.npy"},
    "tangent": {"timeseries": "series/{id}.npy", "connectivity": "tangent"},
    "anatomy": {"table": "measures.csv"},
}
TARGETS = {
    "binary": "diagnosis",
    "multiclass": "stage",
    "continuous": "score",
    "multitask": ["score", "memory"],
}


def analyses() -> dict[str, dict]:
    """Every model once, and every step of preparation."""
    quick = {"cv": {"folds": 2}, "permutations": 0, "halves": 0}
    made = {kind: quick | {"target": target, "models": []} for kind, target in TARGETS.items()}
    for entry in (entry for entry in REGISTRY.values() if "fit" in entry.stages):
        views = [
            name for name, kind in (("fmri", "graph"), ("anatomy", "vector")) if kind in entry.views
        ]
        made[entry.targets[0]]["models"].append({"method": entry.name, "views": views})
    adjusted = {
        "site": "site",
        "harmonise": "combat",
        "confounds": "age",
        "covariates": "sex",
        "views": list(VIEWS),
    }
    for kind in ("binary", "multitask"):
        made[kind]["models"].append(
            {"method": "auto", "name": "adjusted"}
            | {k: v for k, v in adjusted.items() if k != "site"}
        )
        made[kind]["site"] = "site"
    made["binary"] |= {"mine": ["edgewise"], "permutations": 3}
    return {name: analysis for name, analysis in made.items() if analysis["models"]}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        lab = write_cohort(Path(name) / "lab", people=24)
        root = run(study(lab, views=VIEWS, top={"analyses": analyses()})).root
        for model in root.glob("analyses/*/models/*"):
            table = predict(model, lab / "study.yaml", Path(name) / "scratch").table
            table.to_csv(
                lab / f"expected-{model.parts[-3]}-{model.name}.tsv", sep="\t", index=False
            )
        (root / ".brainmine/inputs.json").unlink()  # a cache of this machine's paths
        shutil.rmtree(root / ".brainmine/cache")
        shutil.make_archive(str(ROOT / f"tests/frozen/format-{FORMAT}"), "xztar", lab)

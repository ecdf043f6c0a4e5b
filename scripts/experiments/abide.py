"""Autism against controls in ABIDE I: given folds, unseen institutions, and edgewise tests."""

import pandas as pd
import yaml

from brainmine.imaging.activity import ACTIVITIES
from brainmine.pipeline.run import Run
from brainmine.report.results import MethodResult, read_analysis
from scripts.common import CONFIGS, DATA, RUNS

MOTION = ["AGE_AT_SCAN", "SEX", "func_mean_fd"]
BEST = "picking the best, nested"


def study() -> Run:
    """`configs/abide.yaml`, with further models and with the institution of each site."""
    keys = yaml.safe_load((CONFIGS / "abide.yaml").read_text().replace("../data", str(DATA)))
    folder = RUNS / "abide-experiments"
    folder.mkdir(parents=True, exist_ok=True)
    people = pd.read_csv(DATA / "cohorts/abide/index.csv", usecols=["FILE_ID", "SITE_ID"])
    people["institution"] = people.pop("SITE_ID").str.replace(r"_\d$", "", regex=True)
    people.to_csv(folder / "institutions.csv", index=False)
    keys["participants"]["file"].append("institutions.csv")

    keys["views"] |= {name: keys["views"]["fmri"] | {"measures": name} for name in ACTIVITIES}
    keys["views"]["signs"] = keys["views"]["fmri"] | {"connectivity": "spatial-sign"}
    autism = keys["analyses"]["autism"]
    autism["models"][1]["views"] = ["fmri", "freesurfer"]
    further = {
        "fmri-activity-freesurfer": ["fmri", *ACTIVITIES, "freesurfer"],
        "signs-freesurfer": ["signs", "freesurfer"],
        "signs-activity-freesurfer": ["signs", *ACTIVITIES, "freesurfer"],
    }
    autism["models"] += [{"method": "auto", "name": n, "views": v} for n, v in further.items()]
    confounds = {"confounds": ["SITE_ID", *MOTION]}
    edgewise = {"method": "edgewise", "views": "fmri"}
    keys["analyses"] = {
        "edges": autism
        | {
            "models": [],
            "permutations": 4999,
            "mine": [
                edgewise | {"name": "site"},
                edgewise | {"name": "site-age-sex-motion", "confounds": MOTION},
            ],
        },
        "institutions": autism
        | {"cv": {"leave_out": "institution"}, "mine": [], "halves": 0, "permutations": 0},
        "folds": autism
        | {
            "mine": [],
            "models": [
                *autism["models"],
                {"method": "auto", "name": "fmri-combat", "views": "fmri", "harmonise": "combat"},
                {"method": "auto", "name": "fmri-deconfounded", "views": "fmri"} | confounds,
                autism["models"][1] | {"name": "fmri-freesurfer-deconfounded"} | confounds,
            ],
        },
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(keys | {"output": "run"}, sort_keys=False))
    return Run.from_file(folder / "study.yaml")


def _row(model: MethodResult, unseen: dict[str, float]) -> dict:
    scores, replication = model.summary, model.summary["replication"]
    return {
        "Model": f"`{scores['method']}`" + f", {model.name}" * (model.name != scores["method"]),
        "AUC (95%)": "{:.3f} ({:.2f} to {:.2f})".format(scores["auc"], *scores["intervals"]["auc"]),
        "Accuracy": scores["accuracy"],
        "Within-site AUC": scores["within_site_auc"],
        "Unseen institutions": unseen.get(model.name, ""),
        "Permutation p": scores.get("p_permutation", ""),
        "Split-half overlap (shuffled)": "{overlap:.2f} ({shuffled_overlap:.2f})".format(
            **replication
        ),
    }


def tables() -> dict[str, list[dict]]:
    root = study().execute().root
    folds, edges = read_analysis(root, "folds"), read_analysis(root, "edges")
    institutions = read_analysis(root, "institutions")
    unseen = {model.name: model.summary["auc"] for model in institutions.models}
    unseen[BEST] = institutions.best["auc"]
    others = {BEST: folds.best} | {
        f"baseline: {n}": s for n, s in folds.models[0].summary["baselines"].items()
    }
    return {
        "abide models": [_row(model, unseen) for model in folds.models]
        + [
            {
                "Model": name,
                "AUC (95%)": s["auc"],
                "Accuracy": s["accuracy"],
                "Within-site AUC": s["within_site_auc"],
                "Unseen institutions": unseen.get(name, ""),
            }
            for name, s in others.items()
        ],
        "abide edges": [
            {
                "Adjusted for": miner.name.replace("-", ", "),
                "Edges at family-wise 5%": miner.summary["significant"],
                "Threshold t": miner.summary["threshold"],
                "Strongest": "{name} (t = {effect:.2f})".format(**miner.biomarkers.iloc[0]),
            }
            for miner in edges.mined
        ],
    }

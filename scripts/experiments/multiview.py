"""Early, intermediate and late integration of real views, on shared folds."""

import shutil

import pandas as pd

from brainmine.report.results import AnalysisResult
from scripts.common import DATA
from scripts.experiments._sparse import inputs, interval, run

STAGES = ("early", "intermediate", "uniform", "late")
STUDIES = {
    "ABIDE": ("abide-views", "autism", "auc"),
    "UCLA": ("ucla-views", "autism", "auc"),
    "Digits": ("digits", "digit", "accuracy"),
    "Nutrimouse": ("nutrimouse", "diet", "accuracy"),
}


def _save(study: str, name: str, table: pd.DataFrame) -> None:
    table.to_csv(inputs(study) / f"{name}.tsv", sep="\t", index_label="id")


def write_inputs() -> None:
    for path in sorted((DATA / "benchmarks/uci_multifeature").glob("mfeat-*.csv")):
        name, table = path.stem.removeprefix("mfeat-"), pd.read_csv(path, header=None, skiprows=1)
        _save("digits", name, table.iloc[:, :-1].add_prefix(name))
    _save("digits", "labels", table.iloc[:, -1].astype(int).to_frame("digit"))
    for name, file in (("gene", "gene"), ("lipid", "lipid"), ("labels", "diet")):
        _save("nutrimouse", name, pd.read_csv(DATA / f"benchmarks/nutrimouse/{file}.csv"))

    scans = pd.read_csv((source := DATA / "cohorts/ucla-autism") / "index.csv")
    _save("ucla-views", "labels", scans.groupby("subject")[["group"]].first())
    for scan in scans.itertuples():
        folder = "DTI" if scan.modality == "DTI" else "rsfMRI"
        copy = inputs("ucla-views") / f"{folder}-{scan.subject}.npy"
        if not copy.exists():
            shutil.copyfile(source / folder / f"{scan.scan_id}.npy", copy)


def row(title: str, analysis: AnalysisResult, metric: str) -> dict:
    scores = {model.name: model.summary for model in analysis.models}
    found = {"Data": title, "Score": metric.replace("auc", "AUC")}
    found |= {s.capitalize(): interval(scores[s], metric) for s in STAGES if s in scores}
    if alone := {name: scores[name][metric] for name in scores if name not in STAGES}:
        best = max(alone, key=alone.get)
        found["Best view alone"] = f"{alone[best]:.3f} ({best})"
    return found


def tables() -> dict[str, list[dict]]:
    write_inputs()
    rows = [row(title, *run(*study), metric) for title, (*study, metric) in STUDIES.items()]
    return {"multiview integration": rows}

"""Early, intermediate and late integration of real views, on shared folds."""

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

    scans = pd.read_csv(DATA / "cohorts/ucla-autism/index.csv")
    people = scans.pivot(index=["subject", "group"], columns="modality", values="scan_id")
    _save("ucla-views", "labels", people.reset_index("group"))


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

"""Running the studies of the sparse models, and tabulating them."""

from pathlib import Path

import numpy as np

from brainmine.pipeline.run import Run
from brainmine.report.paths import at_equal_size
from brainmine.report.results import AnalysisResult, read_analysis
from scripts.common import CONFIGS, RUNS


def inputs(name: str) -> Path:
    """The folder for the files that a study's script makes."""
    (folder := RUNS / f"{name}-inputs").mkdir(parents=True, exist_ok=True)
    return folder


def run(name: str, *analyses: str) -> list[AnalysisResult]:
    finished = Run.from_file(CONFIGS / f"{name}.yaml").execute()
    if finished.failures:
        raise RuntimeError(finished.failures)
    return [read_analysis(finished.root, analysis) for analysis in analyses]


def interval(scores: dict, name: str) -> str:
    return "{:.3f} ({:.2f} to {:.2f})".format(scores[name], *scores["intervals"][name])


def classification(analysis: AnalysisResult) -> list[dict]:
    return [
        {
            "Model": f"`{model.name}`",
            "Nested accuracy (95%)": interval(model.summary, "accuracy"),
            "AUC": model.summary["auc"],
            "Selected": model.summary["details"].get("selected", "all"),
        }
        for model in analysis.models
    ]


def curves(analysis: AnalysisResult, sizes: tuple[int, ...]) -> list[dict]:
    return [
        {"Measure": measure, "Features": size}
        | {f"`{n}`": "" if np.isnan(v) else v for n, v in zip(analysis.paths, values, strict=True)}
        for measure, size, values in at_equal_size(analysis.paths, sizes)
    ]


def regression(analysis: AnalysisResult) -> list[dict]:
    """Each model beside the first, overall and task by task."""
    first, rows = analysis.models[0], []
    paired = analysis.comparisons.query("model == @first.name")
    for model in analysis.models:
        row = {"Model": f"`{model.name}`", "nMSE": model.summary["nmse"], "wR": model.summary["wr"]}
        if len(tests := paired[paired["versus"] == model.name].set_index("task")):
            lead, tasks = tests.loc["all"], tests.drop("all")
            row[f"Lead of `{first.name}` in nMSE (95%)"] = (
                "{difference:.3f} ({low:.3f} to {high:.3f})".format(**lead)
            )
            row["Tasks that it clearly wins, loses"] = (
                f"{(tasks['low'] > 0).sum()}, {(tasks['high'] < 0).sum()} of {len(tasks)}"
            )
        rows.append(row)
    return rows + [
        {"Model": f"baseline: {name}", "nMSE": scores["nmse"], "wR": scores["wr"]}
        for name, scores in first.summary["baselines"].items()
    ]

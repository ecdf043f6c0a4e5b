"""The figures of a model, a miner or an analysis."""

import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from brainmine.formats.output import read_tsv
from brainmine.report import sparse_figures
from brainmine.report.results import MethodResult, read_analysis
from brainmine.report.style import GREY, PALETTE, SIGNED, STYLE, VERMILION
from brainmine.report.wording import ALPHA, LABELS

DRAWN_EDGES = 30
DPI = 130


def _roc(axes: Axes, result: MethodResult) -> None:
    table, target = result.predictions.dropna(subset="observed"), result.summary["target"]
    if target["kind"] == "multiclass":
        curves = [(c, table["observed"] == c, table[f"score_{c}"]) for c in target["classes"]]
    else:
        curves = [
            (name, t["observed"] == t["positive"], t["score"])
            for name, t in table.groupby("target")
        ]
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
    lines = []
    for _, truth, scores in curves:
        counts = pd.crosstab(-scores.to_numpy(), truth.to_numpy()).reindex(
            columns=[False, True], fill_value=0
        )
        rates = np.vstack([[0, 0], counts.cumsum() / counts.sum().clip(lower=1)])
        lines += axes.plot(*rates.T)
    if 1 < len(curves) <= len(PALETTE):
        axes.legend(lines, [name for name, _, _ in curves], loc="lower right")
    axes.set(title="ROC curve", xlabel="1 - specificity", ylabel="Sensitivity")


def _calibration(axes: Axes, result: MethodResult) -> None:
    curve = pd.DataFrame(result.summary["calibration"]["curve"])
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
    axes.plot(curve["predicted"], curve["observed"], marker="o", markersize=4)
    axes.set(title="Calibration", xlabel="Predicted probability", ylabel="Observed share")


def _scatter(axes: Axes, result: MethodResult) -> None:
    table = result.predictions.query("repeat == 1").dropna(subset="observed")
    several = table["target"].nunique() > 1
    for _, task in table.groupby("target"):
        values = task[["observed", "predicted"]]
        if several:
            values = (values - task["observed"].mean()) / task["observed"].std()
        axes.scatter(values["observed"], values["predicted"], s=10, alpha=0.6, linewidths=0)
    start = axes.get_xlim()[0]
    axes.axline((start, start), slope=1, color=GREY, linewidth=0.8, linestyle="--")
    unit = " (SD)" if several else ""
    axes.set(
        title="Predicted against observed", xlabel=f"Observed{unit}", ylabel=f"Predicted{unit}"
    )


def _null(axes: Axes, result: MethodResult) -> None:
    test = result.summary["permutation"]
    axes.hist(np.array(test["null"], dtype=float), bins=25, color=GREY)
    axes.axvline(test["observed"], color=VERMILION)
    axes.set(
        title="Shuffled labels (grey) and real",
        xlabel=LABELS[result.summary["primary"]] + " gain" * (test["statistic"] != "score"),
        ylabel="Permutations",
    )


def _performance(result: MethodResult) -> Figure | None:
    if "primary" not in result.summary:
        return None
    panels = [_roc, _calibration] if "calibration" in result.summary else [_scatter]
    panels += [_null] * ("permutation" in result.summary)
    figure = Figure(figsize=(3.1 * len(panels), 2.9), layout="constrained")
    for panel, axes in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        panel(axes, result)
    return figure


def _connectome(result: MethodResult) -> Figure | None:
    """The top edges of the view that has the best one, if its regions have positions."""
    table = result.biomarkers
    if "p_corrected" in table:
        table = table[table["p_corrected"] <= ALPHA]
    if "edges" not in table or not len(table := table.dropna(subset="edges")):
        return None
    view = table["view"].iloc[0]
    file = result.root / "views" / view / "regions.tsv"
    if not file.is_file() or "x" not in (regions := read_tsv(file)):
        return None
    if "effect_size" in table and (table["effect"] >= 0).all() and "weight" not in table:
        table = table.assign(effect=np.copysign(table["effect"], table["effect_size"].fillna(1)))
    position = {label: at for at, label in enumerate(regions["label"])}
    weights = np.zeros((len(regions), len(regions)))
    for row in table[table["view"] == view].head(DRAWN_EDGES)[::-1].itertuples():
        for edge in row.edges.split(";"):
            first, second = (position[label] for label in edge.split("-"))
            weights[first, second] = weights[second, first] = row.effect
    if not (touched := weights.any(axis=0)).any():
        return None

    from nilearn.plotting import plot_connectome  # takes two seconds to import

    figure = Figure(figsize=(9.3, 2.9))
    FigureCanvasAgg(figure)
    largest = np.abs(weights).max()
    plot_connectome(
        weights[np.ix_(touched, touched)],
        regions.loc[touched, ["x", "y", "z"]].to_numpy(),
        node_color="#333333",
        node_size=8 + 6 * np.count_nonzero(weights[touched], axis=1),
        edge_cmap=SIGNED,
        edge_vmin=-largest,
        edge_vmax=largest,
        edge_kwargs={"linewidth": 1.8},
        display_mode="lzr",
        colorbar=True,
        figure=figure,
    )
    return figure


FIGURES: dict[str, Callable[[MethodResult], Figure | None]] = {
    "performance": _performance,
    "connectome": _connectome,
    "tasks": sparse_figures.task_weights,
    "regions": sparse_figures.regions_and_graph,
}


def _drawn(figures: Mapping[str, Callable[[Any], Figure | None]], result: Any) -> dict[str, bytes]:
    """PNG files by name, for the figures that the results allow."""
    images = {}
    with matplotlib.rc_context(STYLE):
        for name, draw in figures.items():
            if figure := draw(result):
                figure.savefig(
                    buffer := io.BytesIO(), format="png", dpi=DPI, metadata={"Software": None}
                )
                images[f"{name}.png"] = buffer.getvalue()
    return images


def draw_all(root: Path, folder: str) -> dict[str, bytes]:
    """The figures for the folder of a model, a miner or a whole analysis."""
    if (root / folder / "analysis.json").is_file():
        return _drawn({"paths": sparse_figures.paths}, read_analysis(root, Path(folder).name))
    result = MethodResult(root, folder)
    return _drawn(FIGURES, result) if result.summary else {}

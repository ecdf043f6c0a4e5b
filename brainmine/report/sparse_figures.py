"""Figures of models that select: their paths, and their weights by task and region."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from brainmine.report.paths import MEASURES, curve, measures
from brainmine.report.results import AnalysisResult, MethodResult
from brainmine.report.style import PALETTE, SIGNED

DRAWN_ROWS, MOST_TASKS, LONGEST_LABEL = 25, 40, 44


def paths(analysis: AnalysisResult) -> Figure | None:
    """Every model's score and stability against its size."""
    if not analysis.paths:
        return None
    names = max(map(measures, analysis.paths.values()), key=len)
    figure = Figure(figsize=(1.7 + 3.8 * len(names), 3.1), layout="constrained")
    panels, lines = figure.subplots(1, len(names), squeeze=False)[0], []
    for model, colour in zip(analysis.models, cycle(PALETTE)):
        nested = model.summary[names[0]]
        if (path := analysis.paths.get(model.name)) is None:
            lines.append(panels[0].axhline(nested, color=colour, linestyle="--", linewidth=1))
            continue
        drawn = [
            a.plot(*curve(path, n), color=colour)[0]
            for a, n in zip(panels, names, strict=True)
            if n in path
        ]
        lines.append(drawn[0])
        sizes = [fold["details"].get("selected", 0) for fold in model.summary["folds"]]
        if np.mean(sizes) >= 1:
            panels[0].plot(np.mean(sizes), nested, "o", color=colour, markeredgecolor="white")
    for axes, name in zip(panels, names, strict=True):
        axes.set_xlim(1, max(10, axes.get_xlim()[1]))
        axes.set(xscale="log", xlabel="Features selected", title=MEASURES[name])
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter(LogFormatter(labelOnlyBase=True))
    figure.legend(lines, [model.name for model in analysis.models], loc="outside right upper")
    return figure


def _labels(names: pd.Index) -> list[str]:
    half = LONGEST_LABEL // 2
    return [n if len(n) <= LONGEST_LABEL else f"{n[:half]}…{n[-half:]}" for n in map(str, names)]


def _heat_map(axes: Axes, table: pd.DataFrame, title: str, top: float | None = None) -> None:
    values = table.to_numpy(float)
    top, signed = top or np.abs(values).max(), bool((values < 0).any())
    image = axes.imshow(
        values, SIGNED if signed else "Oranges", aspect="auto", vmin=-top * signed, vmax=top
    )
    axes.set_xticks(range(table.shape[1]), _labels(table.columns), rotation=90, fontsize=7)
    axes.set_yticks(range(len(table)), _labels(table.index), fontsize=7)
    axes.set_title(title)
    axes.figure.colorbar(image, ax=axes, shrink=0.7)


def _heat_maps(maps: list[tuple], shared_rows: bool) -> Figure:
    rows = max(len(table) for table, *_ in maps)
    figure = Figure(figsize=(2.1 + 3.6 * len(maps), 2 + 0.13 * rows), layout="constrained")
    panels = figure.subplots(1, len(maps), squeeze=False, sharey=shared_rows)[0]
    for axes, arguments in zip(panels, maps, strict=True):
        _heat_map(axes, *arguments)
    return figure


def task_weights(result: MethodResult) -> Figure | None:
    if "norm" not in (table := result.biomarkers) or not len(table):
        return None
    table = table.nlargest(DRAWN_ROWS, "norm").set_index("name")

    def by_task(prefix: str) -> pd.DataFrame:
        return table.filter(regex=f"^{prefix}").rename(columns=lambda c: c.removeprefix(prefix))

    weights, frequencies = by_task("weight_"), by_task("stability_")
    if not 1 < weights.shape[1] <= MOST_TASKS:
        return None
    maps: list[tuple] = [(weights, "Weight")]
    if frequencies.shape[1]:
        maps.append((frequencies[weights.columns], "Bootstrap frequency", 1))
    return _heat_maps(maps, shared_rows=True)


def regions_and_graph(result: MethodResult) -> Figure | None:
    regions, maps = result.table("region_weights.tsv", ("region",)), []
    if regions is not None and (regions["features"] > 1).any():
        table = regions.pivot_table("weight", "region", "task", fill_value=0, sort=False)
        if table.shape[1] <= MOST_TASKS:
            top = (table**2).sum(axis=1).nlargest(DRAWN_ROWS).index
            maps.append((table.loc[top], "Root mean square weight"))
    links = result.table("task_graph.tsv", ("other",))
    if (
        links is not None
        and len(links)
        and len(tasks := result.summary["target"]["names"]) <= MOST_TASKS
    ):
        graph = links.pivot_table("weight", "task", "other").reindex(index=tasks, columns=tasks)
        maps.append((graph.fillna(0) + graph.T.fillna(0), "Task graph"))
    return _heat_maps(maps, shared_rows=False) if maps else None

"""The report: one HTML file that needs no network."""

import re
from base64 import b64encode
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup, escape

from brainmine import __version__
from brainmine.formats.output import read_json
from brainmine.report import answer, cells, cohort, standing, tables, verdicts, wording
from brainmine.report.consensus import consensus
from brainmine.report.paragraph import methods_section
from brainmine.report.results import MethodResult, read_analysis, read_provenance, read_views

PIXELS_PER_INCH = 112
BIOMARKER_COLUMNS = (
    *("rank", "name", "finding", "view", "peak", "x", "y", "z", "direction", "effect"),
    *("p_corrected", "p_both", "holds_in", "q_fdr", "replication", "stability", "effect_size"),
    *("weight", "support", "score", "gain", "variance_share", "split_half"),
)


def _figures(root: Path, subject: str, topic: str) -> list[dict[str, Any]]:
    folder = root / "report/figures" / subject
    listed = read_json(file) if (file := folder / "figures.json").is_file() else []
    return [
        {
            "source": b64encode((folder / f"{figure['name']}.png").read_bytes()).decode(),
            "size": [round(side * PIXELS_PER_INCH) for side in figure["inches"]],
            "caption": figure["caption"],
        }
        for figure in listed
        if figure["topic"] == topic
    ]


def _biomarkers(result: MethodResult) -> pd.DataFrame:
    """Findings first, so that none falls beyond the rows that are shown."""
    table = standing.judged(result).sort_values("finding", ascending=False, kind="stable")
    of_views = [f"share_{view}" for view in read_views(result.root)]
    table = table.filter(items=[*BIOMARKER_COLUMNS, *of_views])
    # A pattern over two views is only filed under one of them.
    one_view = table["view"].nunique() == 1 or "holds_in" in table
    return table.drop(columns="view") if one_view else table


def _with_code(text: str) -> Markup:
    return Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(text))))


def render(root: Path, analyses: list[str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": wording.number, "p": wording.p_value, "count": "{:,}".format}
    environment.filters["code"] = _with_code
    environment.globals |= {
        "answer": answer,
        "as_given": lambda table: {column: column for column in table},
        "biomarkers": _biomarkers,
        "cohort": cohort,
        "consensus": consensus,
        "figures": partial(_figures, root),
        "grid": cells.grid,
        "least_recurrence": standing.least_recurrence,
        "standing": standing.standing,
        "tables": tables,
        "verdicts": verdicts,
        "wording": wording,
    }
    results = [read_analysis(root, name) for name in analyses]
    return environment.get_template("report.html").render(
        root=root,
        title=root.parent.name if root.name == "run" else root.name,
        ran=read_provenance(root),
        version=__version__,
        views=read_views(root),
        analyses=results,
        methods=methods_section(root, results),
        study=(root / "study.yaml").read_text(encoding="utf-8-sig"),
    )

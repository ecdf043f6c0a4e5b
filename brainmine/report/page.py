"""The report: one HTML file that needs no network."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import jinja2

from brainmine import __version__
from brainmine.formats.output import read_json, read_tsv
from brainmine.methods.registry import REGISTRY
from brainmine.report import paths, wording
from brainmine.report.results import AnalysisResult, MethodResult, read_analysis

LISTED_BIOMARKERS = 20
LISTED_EXCLUSIONS = 200


def _image(result: MethodResult | AnalysisResult, name: str) -> str | None:
    file = result.root / "report/figures" / result.folder / f"{name}.png"
    return (
        f"data:image/png;base64,{b64encode(file.read_bytes()).decode()}" if file.is_file() else None
    )


def _top(result: MethodResult) -> list[dict[str, Any]]:
    return result.biomarkers.head(LISTED_BIOMARKERS).to_dict("records")


def render(root: Path, analyses: list[str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": wording.number, "p": wording.p_value, "count": "{:,}".format}
    environment.globals |= {"wording": wording, "image": _image, "top": _top, "registry": REGISTRY}
    environment.globals["paths"] = paths
    excluded = read_tsv(root / "samples.tsv").query("status == 'excluded'")
    return environment.get_template("report.html").render(
        title=root.name,
        version=__version__,
        views=read_json(root / "cohort.json")["views"],
        excluded=excluded.head(LISTED_EXCLUSIONS).to_dict("records"),
        excluded_count=len(excluded),
        analyses=[read_analysis(root, name) for name in analyses],
        study=(root / "study.yaml").read_text(encoding="utf-8-sig"),
    )

"""The report stage. Each method's figures are a unit, so a new model redraws only its own."""

from functools import partial
from pathlib import Path

from brainmine.pipeline.runner import Runner
from brainmine.pipeline.study import Study
from brainmine.pipeline.units import Result, Unit, digest

VERSION = "2"
PAGE = "report/index.html"


def _draw(root: Path, folder: str) -> Result:
    from brainmine.report.figures import draw_all  # matplotlib is slow to import

    return Result(
        {f"report/figures/{folder}/{name}": image for name, image in draw_all(root, folder).items()}
    )


def _page(root: Path, analyses: list[str]) -> Result:
    from brainmine.report.page import render

    return Result({PAGE: render(root, analyses)})


def report(study: Study, runner: Runner) -> Path:
    root = runner.root

    def contents(*patterns: str) -> str:
        paths = sorted(
            path for pattern in patterns for path in root.glob(pattern) if path.is_file()
        )
        return digest(
            [
                (str(path.relative_to(root)), fingerprint)
                for path, fingerprint in runner.fingerprints(paths).items()
            ]
        )

    folders = [
        f"analyses/{name}/{kind}/{settings.name}"
        for name, analysis in study.analyses.items()
        for kind, methods in (("models", analysis.models), ("mined", analysis.mine))
        for settings in methods
    ]
    sources = {folder: (f"{folder}/*", "views/*/regions.tsv") for folder in folders} | {
        f"analyses/{name}": (f"analyses/{name}/analysis.json", f"analyses/{name}/models/*/*")
        for name in study.analyses
        if any(root.glob(f"analyses/{name}/models/*/path.tsv"))
    }
    figures = [
        Unit(
            f"report/figures/{folder.replace('/', '@')}",
            {"results": contents(*patterns), "code": VERSION},
            partial(_draw, root, folder),
        )
        for folder, patterns in sources.items()
    ]
    runner.sweep("report/figures", figures)
    runner.require("figures", figures, serial=True)  # pyplot is not safe on threads
    inputs = {
        "results": contents("study.yaml", "samples.tsv", "cohort.json", "analyses/*/*"),
        "figures": digest([unit.key for unit in figures]),
        "code": VERSION,
    }
    runner.require(
        "page", [Unit("report/page", inputs, partial(_page, root, list(study.analyses)))]
    )
    return root / PAGE

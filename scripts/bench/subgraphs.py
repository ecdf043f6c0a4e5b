"""Frequent subgraphs against gBolt, and significant subgraphs of all of ABIDE against the clock."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import yaml

from brainmine.core.graphs import Graphs
from brainmine.methods.graphs.binary import Cut
from brainmine.numerics.subgraphs.aligned import Aligned
from brainmine.numerics.subgraphs.gspan import MOST_EDGES, gspan
from brainmine.numerics.subgraphs.search import every_pattern
from scripts.bench._graphs import abide, labelled
from scripts.bench._race import CORES, Race, python, timed
from scripts.common import CONFIGS, DATA

BUDGET = 10**9
DENSITY, LEAST = 0.1, 620
PEER = "gBolt, at its best number of threads, without reading or writing"


def gbolt(graphs: Graphs, least: int, repeats: int) -> tuple[float, int]:
    """Its own figure for the time that it mined, and the number of patterns that it writes."""
    program = files("fast_gspan") / "vendor/gbolt/build/gbolt"
    with tempfile.TemporaryDirectory() as folder:
        lines = []
        for row in range(len(graphs)):
            labels, ends, kinds = graphs.one(row)
            lines += [f"t # {row}", *(f"v {at} {label}" for at, label in enumerate(labels))]
            lines += [
                f"e {u} {v} {kind}" for (u, v), kind in zip(ends.tolist(), kinds, strict=True)
            ]
        Path(folder, "graphs").write_text("\n".join(lines) + "\n")

        def run(threads: int, *more: str) -> float:
            command = [str(program), "-i", "graphs", "-s", str((least + 0.5) / len(graphs)), *more]
            environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
            log = subprocess.check_output(command, cwd=folder, env=environment, text=True)
            return float(re.findall(r"execute time: ([\d.]+)", log)[0])

        seconds = min(run(threads) for threads in {1, CORES} for _ in range(repeats))
        run(CORES, "-d", "-o", "found")
        return seconds, sum(path.read_text().count("t #") for path in Path(folder).glob("found*"))


def _significant() -> Race:
    keys = yaml.safe_load((CONFIGS / "abide-graphs.yaml").read_text().replace("../data", str(DATA)))
    analysis = keys["analyses"]["exact"] | {"mine": ["significant-subgraphs"]}
    keys |= {"views": {"fmri": keys["views"]["fmri"]}, "analyses": {"a": analysis}, "output": "run"}
    with tempfile.TemporaryDirectory() as folder:
        (study := Path(folder, "study.yaml")).write_text(yaml.safe_dump(keys))
        seconds, _ = python("-m", "brainmine", "run", study)
        summary = Path(folder, "run/analyses/a/mined/significant-subgraphs/summary.json")
        found = yaml.safe_load(summary.read_text())
    work = "{patterns_tested:,} patterns of up to {edges_covered} edges, {permutations} shuffles"
    return Race(
        "`brainmine run`: ABIDE's time series to a report of significant subgraphs",
        "None; a limit of two minutes",
        seconds,
        120,
        1,
        check=work.format(**found),
    )


def races() -> Iterator[Race]:
    present = Cut(DENSITY, None, "positive").present(abide()[0].views["fmri"])
    seconds, (sizes, _) = timed(
        lambda: every_pattern(Aligned.of(present, 116, LEAST), MOST_EDGES, BUDGET), 5
    )
    theirs, count = gbolt(Graphs.aligned(present, 116), LEAST, 1)
    yield Race(
        f"Subgraphs of {len(present):,} ABIDE graphs, {DENSITY:.0%} dense, support {LEAST}",
        PEER,
        seconds,
        theirs,
        200,
        check=f"{sum(len(parts) for parts, _ in sizes):,} patterns against {count:,}",
    )
    graphs = labelled("gspan/Compound_422")
    seconds, (rows, _) = timed(lambda: gspan(graphs, 42, MOST_EDGES, BUDGET), 5)
    theirs, count = gbolt(graphs, 42, 3)
    check = f"{len(rows):,} patterns against {count:,}"
    yield Race("gSpan on Compound_422, support 42", PEER, seconds, theirs, 2, check=check)
    yield _significant()

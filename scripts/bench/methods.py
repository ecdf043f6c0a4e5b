"""Every method through the Python API, on a small cohort and on one ten times as large."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from brainmine import api
from brainmine.formats.output import write
from brainmine.methods.entry import Entry
from brainmine.methods.registry import REGISTRY
from scripts.bench._race import timed

SMALL, LARGE, SHOWN = 100, 1000, 12
REGIONS, COLUMNS, IMAGE, PERMUTATIONS = 20, 50, (8, 8, 8), 19
WORK = {"binary": "classes", "continuous": "a score", "multitask": "three scores"}
VIEWS = {
    "fmri": {"timeseries": "series/{id}.npy", "atlas": {"labels": "regions.txt"}},
    "retest": {"timeseries": "retest/{id}.npy", "atlas": {"labels": "regions.txt"}},
    "grey": {"images": "maps/{id}.nii"},
    "left": {"table": "left.tsv"},
    "right": {"table": "right.tsv"},
}
USUAL = {"vector": ["left", "right"], "graph": ["fmri"], "tensor": ["grey"]}
# An estimator takes one kind of input, and cannot say that two views share their regions.
PAIRS = {
    "gmsv": ["fmri", "left"],
    "joint-subgraphs": ["fmri", "retest"],
    "guided-tensor": ["grey", "left"],
    "coupled-factors": ["grey", "fmri"],
    "sclda": ["left", "right"],
}


class Cohort:
    """Simulated people with an effect in every view, as arrays and as files."""

    def __init__(self, folder: Path, people: int) -> None:
        rng, sick = np.random.default_rng(people), np.arange(people) % 2
        scores = sick[:, None] + 0.5 * rng.standard_normal((people, 3))
        table = rng.standard_normal((people, 2 * COLUMNS))
        table[:, ::10] += 0.3 * sick[:, None]
        series = rng.standard_normal((people, 200, REGIONS))
        series += 0.6 * rng.standard_normal((people, 200, 5))[..., np.arange(REGIONS) % 5]
        series[..., :4] += 0.3 * sick[:, None, None] * rng.standard_normal((people, 200, 1))
        images = rng.standard_normal((people, *IMAGE), dtype=np.float32)
        images[:, :3, :3, :3] += 0.3 * sick[:, None, None, None]
        halves = {"left": range(COLUMNS), "right": range(COLUMNS, 2 * COLUMNS)}
        self.folder = folder
        self.targets = {"binary": sick, "continuous": scores[:, 0], "multitask": scores}
        self.inputs = {
            "vector": (table, {"views": halves}),
            "graph": (series[:, :100], {"source": "timeseries"}),
            "tensor": (images, {"source": "images"}),
        }

        ids = pd.DataFrame({"id": [f"p{row}" for row in range(people)]})
        write(folder / "people.tsv", ids.assign(sick=sick))
        write(
            folder / "regions.txt", "".join(f"{at + 1} {chr(65 + at)}\n" for at in range(REGIONS))
        )
        for name, columns in halves.items():
            write(folder / f"{name}.tsv", ids.join(pd.DataFrame(table[:, columns]).add_prefix("m")))
        for name, scan, image in zip(ids["id"], series, images, strict=True):
            write(folder / f"series/{name}.npy", scan[:100])
            write(folder / f"retest/{name}.npy", scan[100:])
            write(folder / f"maps/{name}.nii", nibabel.Nifti1Image(image, np.eye(4)).to_bytes())

    def fitting(self, entry: Entry, kind: str) -> Callable[[], object]:
        values, keys = self.inputs[entry.views[0]]
        estimator = api.Classifier if kind == "binary" else api.Regressor
        return partial(estimator(entry.name, **keys).fit, values, self.targets[kind])

    def running(self, entry: Entry, stage: str) -> Callable[[], object]:
        """The study's scans are read beforehand, once for all the methods of the same views."""
        views = PAIRS.get(entry.name, USUAL[entry.views[0]])
        analysis = {"target": "sick", "positive": 1, "cv": {"folds": 2}, "halves": 0}
        if stage == "mine":
            analysis |= {"mine": [entry.name], "models": [], "permutations": PERMUTATIONS}
        else:
            analysis |= {"models": [entry.name], "permutations": 0}
        keys = {
            "output": "-".join(["run", *views]),
            "participants": {"file": "people.tsv", "id": "id"},
            "views": {name: VIEWS[name] for name in views},
            "analyses": {stage: analysis},
        }
        write(study := self.folder / "study.json", keys)
        _run(study, "connect")
        return partial(_run, study, stage)


def _run(study: Path, stage: str) -> None:
    if failures := api.run(study, through=stage, workers=1).failures:
        raise RuntimeError(failures)


def jobs() -> Iterator[tuple[str, str, Callable[[Cohort], Callable[[], object]]]]:
    """Each method's name, a kind of work that it does, and how to set that up for a cohort."""
    for name, entry in REGISTRY.items():
        if "mine" in entry.stages:
            yield name, "mining", partial(Cohort.running, entry=entry, stage="mine")
        if "fit" in entry.stages and name in PAIRS:
            yield name, "a study", partial(Cohort.running, entry=entry, stage="fit")
        elif "fit" in entry.stages:
            for kind in (kind for kind in WORK if kind in entry.targets):
                yield name, WORK[kind], partial(Cohort.fitting, entry=entry, kind=kind)


def tables() -> dict[str, list[dict]]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        # The first cohort only pays for imports and compilation.
        cohorts = [Cohort(Path(folder, str(at)), n) for at, n in enumerate((SMALL, SMALL, LARGE))]
        for name, work, set_up in jobs():
            _, small, large = (timed(set_up(cohort))[0] for cohort in cohorts)
            rows.append((large, small, large / small, f"`{name}`", work))
    rows.sort(reverse=True)
    median = (*np.median([row[:3] for row in rows], axis=0), f"median of all {len(rows)}", "")
    return {
        "method times": [
            {
                "Method": name,
                "Work": work,
                f"{SMALL} people": f"{small:.2f} s",
                f"{LARGE} people": f"{large:.2f} s",
                "Growth": f"{growth:.1f}x",
            }
            for large, small, growth, name, work in [*rows[:SHOWN], median]
        ]
    }

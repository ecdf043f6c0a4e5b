"""Small cohorts on disk, and ways to run them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from click.testing import CliRunner

from brainmine.cli import main
from brainmine.pipeline.run import Run

REGIONS = 8
PLANTED_EDGES = {"1-2", "1-3", "2-3"}
PLANTED_FEATURES = {"m0", "m1"}


def series(rng, level, frames=80, regions=REGIONS):
    """Regions 1 to 3 share a signal that grows with `level`."""
    values = rng.standard_normal((frames, regions))
    values[:, :3] += max(level, 0) * rng.standard_normal((frames, 1))
    return values


def write_cohort(folder, people=48, effect=1.0, seed=0):
    rng = np.random.default_rng(seed)
    (folder / "series").mkdir(parents=True)
    ids, sick = [f"p{n:02}" for n in range(people)], np.arange(people) % 2
    severity = sick + 0.15 * rng.standard_normal(people)
    for name, level in zip(ids, severity, strict=True):
        np.save(folder / "series" / f"{name}.npy", series(rng, effect * level))
    table = {
        "participant_id": ids,
        "diagnosis": np.where(sick, "patient", "control"),
        "stage": np.array(["none", "mild", "severe"])[
            np.argsort(np.argsort(severity)) * 3 // people
        ],
        "score": (10 * severity + rng.standard_normal(people)).round(2),
        "memory": (-8 * severity + rng.standard_normal(people)).round(2),
        "frail": np.where(severity + 0.2 * rng.standard_normal(people) > 0.5, "patient", "control"),
        "site": np.where(np.arange(people) < people / 2, "A", "B"),
        "age": rng.uniform(20, 70, people).round(1),
        "sex": rng.choice(["F", "M"], people),
    }
    pd.DataFrame(table).to_csv(folder / "people.tsv", sep="\t", index=False)
    measures = rng.standard_normal((people, 12))
    measures[:, :2] += 3 * effect * severity[:, None]
    columns = [f"m{n}" for n in range(12)]
    pd.DataFrame(measures.round(4), ids, columns).to_csv(folder / "measures.csv", index_label="who")
    return folder


def study(folder, name="study", views=None, participants=None, top=None, **analysis):
    """Write a quick study of `write_cohort`'s files; the keys are those of its one analysis."""
    quick = {"cv": {"folds": 3}, "permutations": 0, "halves": 0}
    keys = {
        "output": f"runs/{name}",
        "participants": {"file": "people.tsv"} | (participants or {}),
        "views": views
        or {"fmri": {"timeseries": "series/{id}.npy"}, "anatomy": {"table": "measures.csv"}},
        "analyses": {"a": {"target": "diagnosis"} | quick | analysis},
    }
    return write_study(folder / f"{name}.yaml", keys | (top or {}))


def write_study(path, keys):
    path.write_text(yaml.safe_dump(json.loads(json.dumps(keys, default=str)), sort_keys=False))
    return path


def run(path, through="fit", **options):
    """Run a study, by default without its report, and refuse unexpected errors."""
    finished = Run.from_file(path, **({"workers": 1} | options)).execute(through)
    unexpected = [reason for reason in finished.failures.values() if "unexpected" in reason]
    assert not unexpected, unexpected
    return finished


def computed(finished):
    return {step.label: step.computed for step in finished.runner.steps if step.computed}


def cli(*arguments):
    return CliRunner().invoke(
        main, [str(argument) for argument in arguments], catch_exceptions=False
    )


def table(path):
    return pd.read_csv(path, sep="\t", dtype={"id": str, "sample": str})


def model_folder(finished, model="auto"):
    return finished.root / "analyses/a/models" / model


def metrics(finished, model="auto"):
    return json.loads((model_folder(finished, model) / "metrics.json").read_text())


def results(root: Path):
    """The bytes of every result that users see."""
    files = (path for part in ("views", "analyses") for path in (root / part).rglob("*"))
    return {str(path.relative_to(root)): path.read_bytes() for path in files if path.is_file()}


def edit_people(folder, change):
    people = pd.read_csv(folder / "people.tsv", sep="\t", dtype=str)
    change(people).to_csv(folder / "people.tsv", sep="\t", index=False)

"""GFGL-MTFL against simpler models: on planted task and region structure, and on OASIS-2 visits."""

import numpy as np
import pandas as pd

from scripts.experiments._sparse import inputs, regression, run
from scripts.planted_tasks import planted_tasks

MEASURES = ("volume", "area", "thickness", "thicknessstd")


def simulate() -> None:
    features, scores, regions = planted_tasks()
    ids = pd.Index([f"p{n:03}" for n in range(len(scores))], name="participant_id")
    places = np.arange(len(regions)) - np.searchsorted(regions, regions)
    measures = [f"region{r}_{MEASURES[place]}" for r, place in zip(regions, places, strict=True)]
    tasks = [f"{battery}{n}" for battery in "abcd" for n in range(1, 6)]
    for name, values, columns in (("measures", features, measures), ("scores", scores, tasks)):
        table = pd.DataFrame(values.round(5), ids, columns)
        table.to_csv(inputs("planted-tasks") / f"{name}.tsv", sep="\t")


def tables() -> dict[str, list[dict]]:
    simulate()
    return {
        "oasis visits": regression(*run("oasis-visits", "visits")),
        "planted tasks": regression(*run("planted-tasks", "scores")),
    }

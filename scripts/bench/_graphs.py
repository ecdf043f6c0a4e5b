"""The graphs that the graph benchmarks share."""

from functools import cache

import numpy as np
import pandas as pd

from brainmine.core.cohort import Cohort
from brainmine.core.graphs import Graphs, graphs_of
from brainmine.core.layouts import Edges
from brainmine.core.regions import Regions
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.formats.graphs import read_graphs
from brainmine.imaging.connectivity import connect
from brainmine.pipeline.sources.databases import encode
from scripts.common import DATA

AAL = Edges(Regions.numbered(116), "fisher-z")


@cache
def abide() -> tuple[Cohort, Target]:
    """Everyone's Fisher z, with 0 for the edges of flat regions."""
    people = pd.read_csv(DATA / "cohorts/abide/index.csv")
    series = (np.load(DATA / f"cohorts/abide/series/{name}.npy") for name in people["FILE_ID"])
    values = np.nan_to_num([AAL.vectors(connect(own).weights) for own in series])
    view = View.of(values.astype(np.float32), AAL)
    return Cohort.of({"fmri": view}, sites=people["SITE_ID"]), Target.of_classes(people["DX_GROUP"])


def labelled(name: str) -> Graphs:
    return graphs_of(encode(read_graphs(DATA / "benchmarks" / name)))

"""From a view's weighted graphs to binary ones, each sample on its own."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from brainmine.core.arrays import Array
from brainmine.core.cohort import Cohort
from brainmine.core.errors import InputError, listing
from brainmine.core.graphs import Graphs, graphs_of
from brainmine.core.layouts import Edges, Labelled
from brainmine.core.stored import Stored
from brainmine.core.view import View
from brainmine.imaging.forms import natural
from brainmine.methods.base import Method

Fraction = Annotated[float, Field(gt=0, le=1)]
Sign = Literal["positive", "negative", "both"]


@dataclass(frozen=True, eq=False)
class Cut(Stored, tag="cut"):
    """Which edges a graph keeps: those past `threshold`, or else its strongest `density`."""

    density: float
    threshold: float | None
    sign: Sign

    def present(self, view: View) -> Array:
        """Samples x edges. Edges that tie at the cut are all kept, and those of weight 0 never."""
        layout, values = view.layout, view.values
        assert isinstance(layout, Edges)
        if layout.scale == "binary":
            return values > 0.5
        if self.threshold is not None:
            values = natural(values, layout.scale)
        if self.sign != "positive":
            values = -values if self.sign == "negative" else np.abs(values)
        if self.threshold is not None:
            return (values >= self.threshold) & (values > 0)
        place = view.width - max(1, round(self.density * view.width))
        return (values >= np.partition(values, place, axis=1)[:, [place]]) & (values > 0)

    def graphs(self, view: View) -> Graphs:
        if isinstance(view.layout, Labelled):
            return graphs_of(view)
        assert isinstance(view.layout, Edges)
        return Graphs.aligned(self.present(view), len(view.layout.regions))


class Binarising(Method):
    density: Fraction = 0.2
    """The share of its edges that each weighted graph keeps, strongest first."""
    threshold: NonNegativeFloat | None = None
    """Keep the edges at least this strong instead: a correlation, not its Fisher z, or a count."""
    sign: Sign = "positive"
    """Whether strong means `positive`, `negative`, or `both`."""

    @property
    def cut(self) -> Cut:
        return Cut(self.density, self.threshold, self.sign)


def graph_name(cohort: Cohort) -> str:
    """The one graph view."""
    names = [name for name, view in cohort.views.items() if view.layout.representation == "graph"]
    if len(names) != 1:
        raise InputError(
            f"it takes one graph view, and has {listing(names) or 'none'}. Choose one with `views`."
        )
    return names[0]


def aligned_layout(cohort: Cohort, name: str) -> Edges:
    layout = cohort.views[name].layout
    if not isinstance(layout, Edges):
        raise InputError(
            f"it needs graphs on shared regions, but '{name}' holds labelled graphs. Choose a "
            "view of scans or `matrices` with `views`."
        )
    return layout

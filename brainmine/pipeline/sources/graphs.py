"""Views whose samples are graphs on shared regions, one file each in the run folder."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.layouts import Edges, Layout, NodeMeasures
from brainmine.core.regions import Regions
from brainmine.core.series import Series, frames_in
from brainmine.core.view import View
from brainmine.imaging.activity import ACTIVITIES
from brainmine.imaging.forms import form_of
from brainmine.pipeline.sources.base import Item, Source
from brainmine.pipeline.sources.frames import activities, first_frames
from brainmine.pipeline.sources.ordering import graph_in_order, model_order
from brainmine.pipeline.sources.stored import StoredMatrix, block_file, joined
from brainmine.pipeline.units import Result, Unit, digest

VERSION = "1"
ROWS_PER_BLOCK = 64


def _convert(
    name: str, graphs: Sequence[Path], edges: Edges, form: str | None, order: Array | None
) -> Result:
    rows = [form_of(form).features(graph_in_order(np.load(path), order), edges) for path in graphs]
    return Result({name: np.array(rows, dtype=np.float32)})


class GraphSource(Source):
    regions: Regions

    @property
    def edges(self) -> Edges:
        """What the graph files hold. A subclass gives either this or `layout`."""
        layout = self.layout
        assert isinstance(layout, Edges)
        return layout

    @property
    def layout(self) -> Layout:
        measures = self.settings.measures
        return NodeMeasures.of(self.edges, measures) if measures else self.edges

    def graph_file(self, item: Item) -> str:
        return f"{self.place('graphs', item)}.npy"

    def series_files(self, frames: int) -> list[list[Path]]:
        """The time series of each sample's runs, which must have this many frames in all."""
        raise self.error(
            "it has no time series, which `amplitude`, `timescale` and a model with `frames` need. "
            "Give it `bold` or `timeseries`, or leave it out of the model's `views`."
        )

    def files(self) -> dict[str, Any]:
        return {"regions.tsv": self.regions.table()}

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.layout, [item.fingerprint for item in self.samples])

    def view(self, form: str | None = None, like: Layout | None = None) -> View:
        if isinstance(like, NodeMeasures):
            form, like = "+".join(like.measures), like.edges
        elif like is None and self.settings.measures:
            form = "+".join(self.settings.measures)
        if like is not None and not isinstance(like, Edges):
            raise self.error(f"the model was trained on another kind of view ({like.size}).")
        if like is not None and like.scale != self.edges.scale:
            raise self.error(
                f"its edges are {self.edges.scale}, but the model's were {like.scale}. Give it "
                "graphs that were made as in training."
            )
        if (form, like) not in self._views:
            self._views[form, like] = self._stack(form, like)
        return self._views[form, like]

    @cached_property
    def _views(self) -> dict[tuple[str | None, Layout | None], View]:
        return {}

    def _stack(self, form: str | None, like: Edges | None) -> View:
        edges, order = self.edges, None
        if like is not None:
            edges, order = like, model_order(self, self.regions, like.regions)
        root, folder = self.runner.root, f"views/{self.name}/{form or 'edges'}"
        samples, frames, measures = self.samples, frames_in(form), (form or "").split("+")
        files: Sequence[Any]
        convert: Callable[..., Result]
        if frames:
            files, convert = self.series_files(frames), partial(first_frames, frames=frames)
        elif measures[0] in ACTIVITIES:
            files, convert = self.series_files(0), partial(activities, measures=measures)
        else:
            files = [root / self.graph_file(item) for item in samples]
            convert = partial(_convert, edges=edges, form=form)
        units = []
        for start in range(0, len(samples), ROWS_PER_BLOCK):
            block, name = slice(start, start + ROWS_PER_BLOCK), f"{folder}/{start}"
            inputs = {
                "graphs": digest([item.fingerprint for item in samples[block]], order),
                "code": VERSION,
            }
            work = partial(convert, block_file(name), files[block], order=order)
            units.append(Unit(name, inputs, work))
        label = f"{self.name}: {form or 'edge'} features"
        self.runner.sweep(folder, units)
        self.runner.require(label, units)
        return View(
            joined(StoredMatrix, self.runner, label, folder, units, len(samples)),
            Series(edges.regions, frames) if frames else form_of(form).layout(edges),
            np.arange(len(samples)),
        )

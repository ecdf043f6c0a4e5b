"""Scans that become region time series, and then graphs."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from brainmine.core.layouts import Edges
from brainmine.formats.bids import sidecars
from brainmine.formats.nifti import sidecar_of
from brainmine.imaging.confounds import COSINES
from brainmine.imaging.connectivity import MEASURES, Kind, average, connect, edge_probabilities
from brainmine.pipeline.keys.graphs import Bootstrap
from brainmine.pipeline.keys.views import Connection, Parcellation
from brainmine.pipeline.sources import conditions
from brainmine.pipeline.sources.base import Item
from brainmine.pipeline.sources.cleaning import Signals, clean_scan
from brainmine.pipeline.sources.graph_files import GraphFiles
from brainmine.pipeline.units import Result, Unit, digest

VERSION = "2"


def _connect(output: str, runs: Sequence[Path], kind: Kind, bootstrap: Bootstrap | None) -> Result:
    graphs = [
        edge_probabilities(series, kind, **bootstrap.model_dump())
        if bootstrap
        else connect(series, kind)
        for series in map(np.load, runs)
    ]
    weights = average([graph.weights for graph in graphs])
    quality: dict[str, Any] = {"perfect_edges": max(graph.perfect_edges for graph in graphs)}
    if MEASURES[kind].shrunk:
        quality["shrinkage"] = np.mean([graph.shrinkage for graph in graphs])
    return Result({output: weights.astype(np.float32)}, {"quality": quality})


class ScanSource(GraphFiles):
    """Subclasses say how to check a file, and how to get its region signals."""

    @abstractmethod
    def reader(self, item: Item) -> tuple[Callable[[], Signals], str]:
        """A function that gives a scan's signals, and a fingerprint of all it uses but the scan."""

    def load(self) -> None:
        super().load()
        self._cuts = conditions.plan_cuts(self) if self.settings.events_file else {}

    @property
    def parts(self) -> list[Item]:
        return list(self._cuts) or self.items

    def _series_file(self, item: Item, folder: str = "timeseries") -> str:
        return f"{self.place(folder, item)}.npy"

    def series_files(self, frames: int) -> list[list[Path]]:
        root, samples = self.runner.root, self._runs()
        length, shortest = min(
            (sum(run.quality.get("frames", frames) for run in runs), sample.sample)
            for sample, runs in samples
        )
        if length < frames:
            raise self.error(
                f"the scan {shortest} has {length} frames, but the model takes {frames}. Lower its "
                "`frames`, or exclude short scans with the view's `min_frames`."
            )
        return [[root / self._series_file(run) for run in runs] for _, runs in samples]

    @cached_property
    def _regressed(self) -> set[tuple[str, ...]]:
        """The sets of confounds that the scans had removed, whatever their number of cosines."""
        return set()

    def _for_any_run(self, columns: Sequence[str]) -> tuple[str, ...]:
        """A run's cosines depend on its length, so they stay as the study asked for them."""
        steps = self.settings.cleaning
        asked = [p for p in (steps.listed if steps else ()) if p.casefold().startswith("cosine")]
        each = ((asked or [COSINES]) if name.startswith("cosine") else [name] for name in columns)
        return tuple(dict.fromkeys(chain(*each)))

    def companions(self, item: Item) -> list[Path]:
        """The files besides a scan that its cleaning reads."""
        confounds = self.confounds[item]
        return [*sidecars(item.path), *([confounds, sidecar_of(confounds)] if confounds else [])]

    def parcellate(self) -> None:
        companions = {item: self.companions(item) for item in self.included}
        fingerprints = self.runner.fingerprints(chain(*companions.values()))
        limits = self.settings.model_dump(include=set(Parcellation.model_fields) - {"atlas"})
        settings, units = digest(limits), {}
        folder = "runs" if self._cuts else "timeseries"
        for item, files in companions.items():
            (read, regions), output = self.reader(item), self._series_file(item, folder)
            inputs = {
                "scan": item.fingerprint,
                "regions": regions,
                "sidecar or confounds file": digest([fingerprints[file] for file in files]),
                "settings": settings,
                "code": VERSION,
            }
            work = partial(clean_scan, output, read, item.path, self.confounds[item], self.settings)
            units[item] = Unit(output.removesuffix(".npy"), inputs, work)
            item.fingerprint = units[item].key
        for item, record in self._complete(folder, units).items():
            self._regressed.add(self._for_any_run(record.info["regressed"]))
            if record.info["coverage"]:
                self.coverage[item.sample] = record.info["coverage"]
        self.check_any_left()
        self._note_quality()
        if self._cuts:
            self._cut()
        else:
            self.runner.sweep(f"views/{self.name}/runs", [])

    def _cut(self) -> None:
        """From here on, the items are the conditions of the runs."""
        units = {}
        for item, cut in self._cuts.items():
            if cut and cut.run.reason:
                item.reason, item.failed = cut.run.reason, cut.run.failed
            elif cut:
                output, item.quality = self._series_file(item), dict(cut.run.quality)
                whole = self.runner.root / self._series_file(cut.run, "runs")
                inputs = {
                    "time series": cut.run.fingerprint,
                    "events": digest(cut.spans, self.settings.lag),
                    "code": VERSION,
                }
                work = partial(conditions.cut_series, output, whole, cut, self.settings)
                units[item] = Unit(output.removesuffix(".npy"), inputs, work)
                item.fingerprint = units[item].key
        self.items = self.parts
        self._complete("timeseries", units)
        self.check_any_left()

    def _note_quality(self) -> None:
        filters = bool(self.settings.cleaning and any(self.settings.cleaning.cutoffs))

        def note(applies: Callable[[dict[str, Any]], object], text: str) -> None:
            self.note_scans((item for item in self.included if applies(item.quality)), text)

        note(
            lambda q: q.get("missing_regions"),
            "have missing or flat regions, whose edges are imputed within folds.",
        )
        note(
            lambda q: q.get("cosines") == 0,
            "have no cosine columns among their confounds, as in short runs.",
        )
        note(
            lambda q: "against" in q.get("tr_from", ""),
            "have a header TR that their sidecar overrules.",
        )
        note(
            lambda q: filters and (q.get("tr"), q.get("tr_from")) == (1, "header"),
            "were filtered with a header TR of exactly 1 s, which is often a placeholder; "
            "set `tr` if it is.",
        )

    def connector(
        self, output: str, runs: list[Item]
    ) -> tuple[Callable[[], Result], dict[str, str]]:
        kind, bootstrap = self.settings.connectivity, self.settings.bootstrap
        inputs = {"time series": digest([run.fingerprint for run in runs]), "connectivity": kind}
        if bootstrap:
            inputs["bootstrap"] = digest(bootstrap)
        series = [self.runner.root / self._series_file(run) for run in runs]
        return partial(_connect, output, series, kind, bootstrap), inputs

    @property
    def edges(self) -> Edges:
        scale = MEASURES[self.settings.connectivity].scale
        return Edges(self.regions, "probability" if self.settings.bootstrap else scale)

    def recipe(self) -> dict[str, Any]:
        keys = {*Parcellation.model_fields, *Connection.model_fields} - {"atlas", "tr", "combine"}
        recipe = self.settings.model_dump(mode="json", include=keys)
        steps = self.settings.cleaning
        if steps and not steps.by_family and any(self._regressed) and len(self._regressed) == 1:
            # These very columns, whatever else a new file holds.
            recipe["denoise"] |= {"confounds": list(*self._regressed), "extra": None}
        if self._cuts:
            names = sorted({cut.condition for cut in self._cuts.values() if cut})
            recipe |= {"conditions": names, "lag": self.settings.lag}
            recipe["condition_column"] = self.settings.condition_column
        return recipe | {
            "source": self.settings.source,
            "confounds_file": any(self.confounds.values()),
        }

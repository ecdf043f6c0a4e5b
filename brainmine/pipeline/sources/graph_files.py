"""Views with a file for each run, from which its graph is made."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from brainmine.core.errors import InputError, suggest
from brainmine.pipeline.participants import signature
from brainmine.pipeline.patterns import find, placeholders
from brainmine.pipeline.sources import atlases
from brainmine.pipeline.sources.base import Item, sample_names
from brainmine.pipeline.sources.graphs import GraphSource
from brainmine.pipeline.units import Result, Unit

VERSION = "2"


class GraphFiles(GraphSource):
    """One file for each run. Subclasses say how to check it, and how it becomes a graph."""

    @abstractmethod
    def inspect(self) -> None:
        """Set `regions`, and exclude the scans whose headers are wrong."""

    @abstractmethod
    def connector(
        self, output: str, runs: list[Item]
    ) -> tuple[Callable[[], Result], dict[str, str]]:
        """A function that writes a sample's graph, and fingerprints of all it uses."""

    def find_items(self) -> list[Item]:
        return self.find_files(self.settings.location)

    def load(self) -> None:
        choices = [name for name in self.settings.placeholders if name != "id"]
        for name in sorted(set(self.settings.combine) - set(choices)):
            raise self.error(
                f"`combine` names '{name}', which is not a placeholder of its path. "
                + suggest(name, choices) * bool(choices)
            )
        items = self.find_items()
        # The participants table may spell an ID otherwise than the files do.
        self.found_as = {item: dict(item.keys) for item in items}
        self.admit(items)
        self.confounds = self.each(self.confounds_of)
        fingerprints = self.runner.fingerprints(item.path for item in self.included)
        for item in self.included:
            item.fingerprint = self.fingerprint_of(item, fingerprints[item.path])
        self.inspect()
        self.check_any_left()
        self.coverage: dict[str, list[float]] = {}

    def fingerprint_of(self, item: Item, file: str) -> str:
        """Of a scan's data, given that of its file."""
        return file

    def confounds_of(self, item: Item) -> Path | None:
        if not (pattern := self.settings.confounds_file):
            return None
        if set(placeholders(pattern)) != set(item.keys):
            raise InputError(
                f"`confounds_file` needs the scans' placeholders: {', '.join(item.keys)}."
            )
        return self.companion(item, "confounds_file")

    def companion(self, item: Item, key: str) -> Path:
        """The one file that a key's pattern gives for a scan."""
        pattern = getattr(self.settings, key)
        found = find(self.runner.root, pattern, self.found_as[item])
        if len(found) != 1:
            raise InputError(
                f"{len(found)} {key.replace('_', ' ')}s match {self.path(pattern)} for this scan; "
                "it needs one."
            )
        return found[0][0]

    def attachments(self) -> dict[str, Path]:
        return atlases.atlas_attachments(self)

    @property
    def parts(self) -> list[Item]:
        """What gets a graph of its own, before any are averaged."""
        return self.items

    def _runs(self) -> list[tuple[Item, list[Item]]]:
        """Each sample, with the scans that it averages."""
        if not self.settings.combine:
            return [(item, [item]) for item in self.parts if not item.reason]
        names = [key for key in self.parts[0].keys if key not in self.settings.combine]
        grouped: dict[tuple, list[Item]] = {}
        for item in self.parts:
            grouped.setdefault(signature(item.keys, names), []).append(item)
        keys = [{name: runs[0].keys[name] for name in names} for runs in grouped.values()]
        samples = []
        for key, name, runs in zip(keys, sample_names(keys), grouped.values(), strict=True):
            if runs := [run for run in runs if not run.reason]:
                moved = [run.quality["mean_fd"] for run in runs if "mean_fd" in run.quality]
                quality = {"mean_fd": np.mean(moved)} if moved else {}
                samples.append((replace(runs[0], keys=key, sample=name, quality=quality), runs))
        return samples

    _connected: list[Item] | None = None

    @property
    def samples(self) -> list[Item]:
        return self._connected or [sample for sample, _ in self._runs()]

    def connect(self) -> None:
        units, samples = {}, self._runs()
        for sample, runs in samples:
            output = self.graph_file(sample)
            work, inputs = self.connector(output, runs)
            units[sample] = Unit(output.removesuffix(".npy"), inputs | {"code": VERSION}, work)
            sample.fingerprint = units[sample].key
        self._complete("graphs", units)
        for sample, runs in samples:
            for run in runs:
                run.quality = sample.quality | run.quality
                run.reason, run.failed = sample.reason, sample.failed
        self.check_any_left()
        self._connected = [sample for sample, _ in samples if not sample.reason]
        self.note_scans(
            (item for item in self.samples if item.quality.get("perfect_edges")),
            "have regions with identical signals; those correlations are clipped just short of 1.",
        )

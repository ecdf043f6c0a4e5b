"""What a saved model remembers of how a view's features were made."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low
from typing import Any

from brainmine.core.arrays import Array
from brainmine.core.stored import Stored
from brainmine.formats import bids
from brainmine.pipeline.participants import Roster, signature
from brainmine.pipeline.patterns import placeholders
from brainmine.pipeline.sources.base import Item, Source
from brainmine.pipeline.sources.graph_files import GraphFiles

BINDING = (
    "atlas",
    "mask_file",
    "min_coverage",
    "smooth",
    "parcellation",
    "discovery",
    "denoise",
    "lag",
    "connectivity",
    "bootstrap",
    "measures",
    "combine",
    "summary",
)
"""Keys that make the features, whatever a new study says."""
DEFAULTS = ("max_missing", "max_scrubbed", "min_frames", "space", "condition_column", "conditions")
"""Keys that choose among files and scans, which a new study may set otherwise."""
CODES = ("missing", "real")
"""Keys to which a new study may add."""
ENTITIES = ("task", "space", "cohort", "atlas", "stat", "meas", "desc")
"""The parts of a BIDS name that say what a file holds."""


@dataclass(frozen=True, eq=False)
class Recipe(Stored, tag="recipe"):
    source: str
    keys: dict[str, Any]
    """Those of the view that travel with the model."""
    xxh128: dict[str, str]
    """Of the files beside the model that scans are parcellated with, by key."""
    facts: dict[str, Any]
    """Of the training files, to hold a new cohort's against."""


def codes_of(roster: Roster | None) -> dict[str, Any]:
    return {key: getattr(roster.settings, key) if roster else () for key in CODES}


def _scans_of(source: Source, samples: Sequence[Item]) -> list[list[Item]]:
    """The files, or conditions of them, behind each sample."""
    names, scans = list(samples[0].keys), defaultdict(list)
    for item in source.included:
        scans[signature(item.keys, names)].append(item)
    return [scans[signature(sample.keys, names)] for sample in samples]


def entities_of(scans: Sequence[Item]) -> dict[str, list[str]]:
    names = list(filter(None, map(bids.parse, {scan.path for scan in scans})))
    labels = {e: {name.entities[e] for name in names if e in name.entities} for e in ENTITIES}
    return {entity: sorted(found) for entity, found in labels.items() if found}


def scans_averaged(source: Source, samples: Sequence[Item]) -> int:
    return median_low(map(len, _scans_of(source, samples)))


def _shared_mask(source: Source) -> dict[str, Path]:
    pattern = source.settings.mask_file
    if pattern and not placeholders(pattern) and isinstance(source, GraphFiles):
        return {"mask_file": source.companion(next(iter(source.found_as)), "mask_file")}
    return {}


def remembered(source: Source, rows: Array) -> dict[str, Any]:
    """The `recipe` of a model that learns from these rows of a view, and its `attachments`."""
    settings, own, mask = source.settings, source.recipe(), _shared_mask(source)
    given = settings.model_dump(mode="json", exclude={"atlas", "space"}) | own
    keys = {key: given[key] for key in (*BINDING, *DEFAULTS, *CODES) if key in given}
    keys.pop("mask_file", None)
    facts: dict[str, Any] = {}
    if isinstance(source, GraphFiles) or settings.images:
        everyone = source.samples
        samples = [everyone[row] for row in rows if row >= 0] or everyone
        scans = [scan for each in _scans_of(source, samples) for scan in each]
        facts = {
            "entities": entities_of(scans),
            "averaged": scans_averaged(source, samples),
            "tr": sorted({scan.quality["tr"] for scan in scans if "tr" in scan.quality}),
            "tr_stated": bool(settings.tr),
            "confounds": bool(own.get("confounds_file")),
            "masks": bool(own.get("mask_file")),
        }
        if settings.events_file:
            keys["conditions"] = sorted({scan.keys["condition"] for scan in scans})
    contents = source.runner.fingerprints(mask.values())
    pins = own.get("atlas_xxh128", {}) | {key: contents[path] for key, path in mask.items()}
    recipe = Recipe(settings.source, keys, pins, facts)
    return {"recipe": recipe, "attachments": source.attachments() | mask}

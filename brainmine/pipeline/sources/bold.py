"""The `bold` source: 4D images or CIFTI series, parcellated by an atlas."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from brainmine.core.errors import listing
from brainmine.core.regions import Regions
from brainmine.formats.cifti import Cifti, cifti_kind
from brainmine.formats.labels import MAX_REGIONS, networks_in
from brainmine.formats.nifti import Scan
from brainmine.pipeline.keys.views import Parcellation
from brainmine.pipeline.patterns import placeholders
from brainmine.pipeline.sources import nodes
from brainmine.pipeline.sources.atlases import AtlasFile, atlas_file, atlas_regions, whole_atlas
from brainmine.pipeline.sources.base import Item
from brainmine.pipeline.sources.cleaning import Signals
from brainmine.pipeline.sources.passes import Request, one_pass
from brainmine.pipeline.sources.scans import ScanSource
from brainmine.pipeline.units import CACHE, Result, Unit, digest

POOR_OVERLAP = 0.8


def _check_header(path: Path) -> Result:
    if not (kind := cifti_kind(path)):
        return Result(info={"quality": {"frames": Scan.open(path).frames}})
    scan = Cifti.open(path, "dtseries", "ptseries")
    parcels = {"parcels": scan.columns.name} if kind == "ptseries" else {}
    return Result(info={"quality": {"frames": len(scan.rows)}} | parcels)


def _cached_signals(cache: Path, min_coverage: float) -> Signals:
    with np.load(cache) as saved:
        series, coverage = saved["series"], saved["coverage"]
        series[:, coverage < min_coverage] = np.nan
        return Signals(series, float(saved["tr"]), coverage)


class Bold(ScanSource):
    _waits = False
    """Whether it has yet to read its scans, which a run's views do together."""

    @cached_property
    def _atlas(self) -> AtlasFile | None:
        return None if self._parcels else atlas_file(self)

    @property
    def atlas_file(self) -> AtlasFile:
        if not self._atlas:
            raise self.error("images need an `atlas` to be parcellated by. Name one, or its image.")
        return self._atlas

    def inspect(self) -> None:
        # The atlas is a key of the next stage, so loading does without one.
        regions, settings = atlas_regions(self), self.settings
        if any(cifti_kind(item.path) for item in self.included) and (
            settings.smooth or settings.mask_file or self._discovers
        ):
            raise self.error(
                "`smooth`, `mask_file` and `network-discovery` work on volumes, not on CIFTI. "
                "Remove them."
            )
        self._find_masks()
        headers = self.probe(_check_header).values()
        names = Counter(tuple(h.get("parcels", ())) for h in headers).most_common(1)[0][0]
        if len(names) > MAX_REGIONS or len(set(names)) < len(names):
            raise self.error(f"a ptseries needs distinct parcel names, and at most {MAX_REGIONS}.")
        own = replace(Regions.numbered(len(names), names), networks=networks_in(names))
        self.regions = regions or own
        self._parcels = self.regions.names if names else ()
        self._keys: dict[Item, str] = {}
        self._waits = not self._discovers and bool(self._parcels or self._atlas)

    def mask_of(self, item: Item) -> Path | None:
        """A scan's brain mask."""
        return self.companion(item, "mask_file") if self.settings.mask_file else None

    def _find_masks(self) -> None:
        keys = self.items[0].keys
        if set(placeholders(self.settings.mask_file or "")) - set(keys):
            raise self.error(f"`mask_file` may use the scans' placeholders: {', '.join(keys)}.")
        self._masks = {item: mask for item, mask in self.each(self.mask_of).items() if mask}
        fingerprints = self.runner.fingerprints(self._masks.values())
        self._mask_prints = {item: fingerprints[mask] for item, mask in self._masks.items()}

    @property
    def _discovers(self) -> bool:
        return self.settings.parcellation == "network-discovery"

    def _unit_name(self, item: Item) -> str:
        return self.place("nodes" if self._discovers else "signals", item)

    def parcellate(self) -> None:
        discoveries = {item: self._discovery(item) for item in self.included if self._discovers}
        self._keys |= {item: unit.key for item, unit in discoveries.items()}
        self._complete("nodes", discoveries)
        if self._discovers:
            self.runner.sweep(f"views/{self.name}/signals", [])
        elif (self._parcels or self.atlas_file) and self._waits:
            self._read_scans([v for v in self.peers.values() if isinstance(v, Bold) and v._waits])
        self.check_any_left()
        self.note_scans(
            (item for item in self.included if item.quality.get("strayed_nodes")),
            "have nodes that follow a signal other than their masks' means; see "
            "`r_with_mask_mean` in the tables of nodes. Remove widespread signals by `denoise`, "
            "or raise `discovery.mu` or `discovery.extra`.",
        )
        super().parcellate()
        if poor := [name for name, each in self.coverage.items() if np.mean(each) < POOR_OVERLAP]:
            least = min(np.mean(self.coverage[name]) for name in poor)
            self.note(
                f"{len(poor)} scans ({listing(poor, 3)}) overlap the atlas poorly, covering as "
                f"little as {least:.0%} of its average region; see coverage.tsv. Check their "
                "registration and field of view."
            )

    def _read_scans(self, views: list["Bold"]) -> None:
        """Cache every view's signals before denoising, from one pass over each scan."""
        wanted: dict[Path, dict[Request, dict[str, str]]] = defaultdict(dict)
        for view in views:
            atlas, smooth = view._atlas, view.settings.smooth
            regions = atlas.fingerprint if atlas else digest(view._parcels)
            for item in view.included:
                name, mask = view._unit_name(item), view._masks.get(item)
                wanted[item.path][Request(name, item.path, atlas, mask, smooth, view._parcels)] = {
                    "scan": item.fingerprint,
                    "regions": regions,
                    "mask": view._mask_prints.get(item, ""),
                    "smoothing": str(smooth),
                }
        batches = [one_pass(self.runner.root, requests) for requests in wanted.values()]
        units = {unit.name: unit for batch in batches for unit in batch.units}
        records = self.runner.complete(f"{', '.join(v.name for v in views)}: signals", batches)
        for view in views:
            view._waits = False
            self.runner.sweep(f"views/{view.name}/signals", units.values())
            for item in view.included:
                view._keys[item] = units[name := view._unit_name(item)].key
                if name in records and records[name].error:
                    item.fail(records[name].error)

    def _discovery(self, item: Item) -> Unit:
        name, atlas, confounds = self._unit_name(item), self.atlas_file, self.confounds[item]
        companions = self.runner.fingerprints(self.companions(item))
        settings = self.settings.model_dump(include=set(Parcellation.model_fields) - {"atlas"})
        inputs = {
            "scan": item.fingerprint,
            "regions": digest(atlas.fingerprint, self.regions),
            "mask": self._mask_prints.get(item, ""),
            "sidecar or confounds file": digest(list(companions.values())),
            "settings": digest(settings),
            "code": nodes.VERSION,
        }
        files = name, f"{CACHE}/{name}.npz", item.path, confounds, atlas, self._masks.get(item)
        return Unit(
            name, inputs, partial(nodes.discover_nodes, *files, self.regions, self.settings)
        )

    def reader(self, item: Item) -> tuple[Callable[[], Signals], str]:
        cache = self.runner.root / f"{CACHE}/{self._unit_name(item)}.npz"
        return partial(_cached_signals, cache, self.settings.min_coverage), self._keys[item]

    def files(self) -> dict[str, Any]:
        if not self.coverage:
            return super().files()
        coverage = pd.DataFrame.from_dict(self.coverage, "index", columns=list(self.regions.labels))
        return {
            "regions.tsv": self.regions.table().assign(
                coverage=coverage.mean().round(4).to_numpy()
            ),
            "coverage.tsv": coverage.reset_index(names="sample"),
        }

    def recipe(self) -> dict[str, Any]:
        recipe = super().recipe() | {"mask_file": bool(self._masks)}
        return recipe | (whole_atlas(self, self._atlas)[1] if self._atlas else {})

    def attachments(self) -> dict[str, Path]:
        return whole_atlas(self, self._atlas)[0] if self._atlas else {}

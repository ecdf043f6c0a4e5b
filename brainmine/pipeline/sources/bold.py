"""The `bold` source: 4D images, parcellated by an atlas."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from brainmine.core.regions import Regions
from brainmine.formats.nifti import Scan
from brainmine.imaging.atlas import Atlas, Parcels
from brainmine.imaging.parcellation import region_means
from brainmine.pipeline.sources.base import Item
from brainmine.pipeline.sources.scans import ScanSource, Signals
from brainmine.pipeline.units import Result


@dataclass(frozen=True)
class AtlasFile:
    """An atlas as workers get it: they read and resample it once for all their scans."""

    path: Path
    fingerprint: str


@lru_cache(maxsize=4)
def _atlas(file: AtlasFile) -> Atlas:
    return Atlas.read(file.path)


@lru_cache(maxsize=4)
def _parcels(file: AtlasFile, shape: tuple[int, ...], affine: tuple[float, ...]) -> Parcels:
    return _atlas(file).parcels(shape, np.reshape(affine, (4, 4)))


def _check_header(path: Path) -> Result:
    return Result(info={"quality": {"frames": Scan.open(path).frames}})


def _signals(path: Path, atlas: AtlasFile, min_coverage: float) -> Signals:
    scan = Scan.open(path)
    series, coverage = region_means(scan, _parcels(atlas, scan.shape, tuple(scan.affine.flat)))
    series[:, coverage < min_coverage] = np.nan
    return Signals(series, scan.header_tr, coverage.round(4))


class Bold(ScanSource):
    @cached_property
    def atlas_file(self) -> AtlasFile:
        if not (self.settings.atlas and self.settings.atlas.image):
            raise self.error("images need an `atlas` to be parcellated by. Name a label image.")
        path = self.path(self.settings.atlas.image)
        return AtlasFile(path, self.runner.fingerprints([path])[path])

    def inspect(self) -> None:
        # The atlas is a key of the next stage, so loading does without one.
        self.regions = Regions.numbered(0)
        if atlas := self.settings.atlas:
            labels = self.path(atlas.labels) if atlas.labels else None
            self.regions = _atlas(self.atlas_file).regions(labels)
        self.probe(_check_header)

    def reader(self, item: Item) -> tuple[Callable[[], Signals], str]:
        atlas = self.atlas_file
        return partial(_signals, item.path, atlas, self.settings.min_coverage), atlas.fingerprint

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

    def attachments(self) -> dict[str, Path]:
        return {"atlas": self.atlas_file.path}

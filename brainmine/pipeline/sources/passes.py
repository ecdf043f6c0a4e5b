"""One pass over a scan, for all the views that read it."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError, listing
from brainmine.formats.cifti import Cifti, cifti_kind
from brainmine.formats.nifti import Scan
from brainmine.imaging.atlas import Parcels
from brainmine.imaging.parcellation import Reading, dense_signals, region_signals
from brainmine.imaging.volumes import mask_on
from brainmine.pipeline.runner import Batch
from brainmine.pipeline.sources.atlases import AtlasFile
from brainmine.pipeline.sources.ordering import in_order
from brainmine.pipeline.units import CACHE, Result, Unit, read_record, why_stale

VERSION = "2"


@dataclass(frozen=True)
class Request:
    """What one view wants of one scan."""

    name: str
    """Of its unit."""
    scan: Path
    atlas: AtlasFile | None
    mask: Path | None
    smooth: float | None
    parcels: tuple[str, ...]
    """For a ptseries, the names to take."""


def check_overlap(path: Path, parcels: Parcels) -> Parcels:
    if not len(parcels.voxels):
        raise InputError(f"the atlas does not overlap {path}. Check that both are in one space.")
    return parcels


def _reading(scan: Scan | Cifti, request: Request) -> Reading:
    assert request.atlas
    if isinstance(scan, Cifti):
        return Reading(check_overlap(scan.path, request.atlas.on_surface(scan)))
    parcels = check_overlap(scan.path, request.atlas.on_grid(scan.shape, scan.affine))
    if not request.mask:
        return Reading(parcels, None, request.smooth)
    mask = mask_on(request.mask, scan.shape, scan.affine).ravel(order="F")
    if not mask[parcels.voxels].any():
        raise InputError(f"{request.mask} hides the whole atlas. Check that it is the scan's mask.")
    return Reading(parcels, mask, request.smooth)


def _by_name(scan: Cifti, wanted: tuple[str, ...]) -> tuple[Array, Array]:
    column = {str(name): at for at, name in enumerate(scan.columns.name)}
    if strange := [name for name, n in (Counter(scan.columns.name) - Counter(wanted)).items() if n]:
        raise InputError(
            f"{scan.path} has the parcels {listing(strange, 3)}, but the view has "
            f"{listing(wanted, 3)}. Parcellate all scans by one atlas, with distinct names."
        )
    series = in_order(np.asarray(scan.values, dtype=float), [column.get(n, -1) for n in wanted])
    return series, (np.isfinite(series).all(axis=0) & series.any(axis=0)).astype(float)


def _read(requests: list[Request]) -> dict[str, dict | InputError]:
    path, faults, readings = requests[0].scan, {}, {}
    kind = cifti_kind(path)
    scan = Cifti.open(path, "dtseries", "ptseries") if kind else Scan.open(path)
    found = {}
    for request in requests:
        try:
            if isinstance(scan, Cifti) and kind == "ptseries":
                found[request.name] = _by_name(scan, request.parcels)
            else:
                readings[request.name] = _reading(scan, request)
        except InputError as error:
            faults[request.name] = error
    if readings and isinstance(scan, Cifti):
        atlases = [reading.parcels for reading in readings.values()]
        found |= zip(readings, dense_signals(scan, atlases), strict=True)
    elif readings and isinstance(scan, Scan):
        found |= zip(readings, region_signals(scan, list(readings.values())), strict=True)
    saved = {
        name: {"series": series, "coverage": coverage.round(4), "tr": scan.header_tr}
        for name, (series, coverage) in found.items()
    }
    return {**saved, **faults}


def _extract(request: Request, stale: list[Request], shared: dict) -> Result:
    if request.name not in shared:
        shared |= _read(stale if request in stale else [request])
    if isinstance(found := shared.pop(request.name), InputError):
        raise found
    return Result({f"{CACHE}/{request.name}.npz": found})


def one_pass(root: Path, requests: dict[Request, dict[str, str]]) -> Batch:
    """The units of one scan's requests, given their inputs. The first to run reads for all."""
    stale: list[Request] = []
    shared: dict = {}
    units = []
    for request, inputs in requests.items():
        work = partial(_extract, request, stale, shared)
        units.append(unit := Unit(request.name, inputs | {"code": VERSION}, work))
        if len(requests) > 1:
            record = read_record(root, unit.name)
            if why_stale(root, unit, record) or (record and record.error):
                stale.append(request)
    return Batch(units, shared if len(units) > 1 else None)

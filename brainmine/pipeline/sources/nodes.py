"""Network discovery for one scan of the `bold` source."""

from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.orientations import apply_orientation, io_orientation

from brainmine.core.errors import InputError
from brainmine.core.regions import Regions
from brainmine.formats.nifti import Scan, open_image, space_of
from brainmine.imaging.discovery import Masks, discover, masks_on
from brainmine.imaging.volumes import grid_of, mask_on, smoother
from brainmine.numerics.multilinear.stack import unit_columns
from brainmine.pipeline.keys.views import ViewSettings
from brainmine.pipeline.sources.atlases import AtlasFile
from brainmine.pipeline.sources.cleaning import Signals, clean_scan
from brainmine.pipeline.sources.passes import check_overlap
from brainmine.pipeline.units import Result

VERSION = "3"
# A node has strayed if its time course correlates less than this with the mean of its mask.
STRAYED = 0.5


@lru_cache(maxsize=2)
def _masks(
    atlas: AtlasFile, shape: tuple[int, ...], flat: tuple[float, ...], reach: float
) -> Masks:
    affine = np.reshape(flat, (4, 4))
    return masks_on(atlas.on_grid(shape, affine), shape, affine, reach)


def discover_nodes(
    stem: str,
    cache: str,
    path: Path,
    confounds: Path | None,
    atlas: AtlasFile,
    mask: Path | None,
    regions: Regions,
    settings: ViewSettings,
) -> Result:
    """Write the node maps, a table of the nodes, and their signals before denoising.

    The maps are fitted to denoised voxels. Denoising is linear and the same for all voxels, so
    denoising the nodes' raw signals, as for any atlas, gives the fitted time courses.
    """
    scan, keys = Scan.open(path), settings.discovery
    check_overlap(path, atlas.on_grid(scan.shape, scan.affine))
    masks = _masks(atlas, scan.shape, tuple(scan.affine.flat), keys.reach)
    inside = mask_on(mask, scan.shape, scan.affine) if mask else np.ones(scan.shape, dtype=bool)
    volumes_read = (volume.reshape(scan.shape, order="F") for volume in scan.volumes())
    first = next(volumes_read)
    smooth = smoother(inside & np.isfinite(first), scan.affine, settings.smooth)
    frames = (smooth(v).ravel(order="F")[masks.voxels] for v in chain([first], volumes_read))
    raw = np.array([frame.astype(np.float32) for frame in frames])
    raw = raw * np.float32(scan.slope) + np.float32(scan.intercept)
    live = np.isfinite(raw).all(axis=0) & (raw != raw[0]).any(axis=0)
    live &= inside.ravel(order="F")[masks.voxels]
    if not live.any():
        raise InputError(f"{path} has no signal near the masks. Check that both are in one space.")
    raw, voxels, weights = raw[:, live], masks.voxels[live], masks.weights[:, live]
    coverage = masks.in_view * weights.sum(axis=1) / masks.weights.sum(axis=1).clip(1e-9)
    weights[coverage < settings.min_coverage] = 0

    signals = Signals(raw, scan.header_tr)
    clean = clean_scan("voxels", lambda: signals, path, confounds, settings).files["voxels"]
    clean = (clean - clean.mean(axis=0)).astype(np.float32)
    indices = np.column_stack(np.unravel_index(voxels, scan.shape, order="F"))
    strict = indices if keys.maps == "cp" else None
    network = discover(
        clean, weights, keys.mu, keys.extra, strict, keys.sweeps, balance=keys.balance
    )

    maps, energy = network.maps[: len(regions)], float(np.square(clean).sum(dtype=float))
    sizes = np.vecdot(maps, maps).astype(float)
    active = sizes > 1e-12 * energy
    series = np.where(active, raw @ network.filters()[: len(regions)].T, np.nan)
    likeness = np.vecdot(unit_columns(clean @ weights.T)[0].T, network.courses[: len(regions)])
    volumes = np.zeros((*scan.shape, len(maps)), dtype=np.float32)
    volumes[tuple(indices.T)] = maps.T / np.sqrt(len(clean))
    grid = grid_of(scan.shape, scan.affine, space_of(open_image(path)))
    table = pd.DataFrame({"label": regions.labels, "name": regions.names}).assign(
        active=active,
        variance_share=sizes / energy,
        inside_mask=np.vecdot(weights * maps, maps) / np.where(active, sizes, np.nan),
        r_with_mask_mean=np.where(active, likeness, np.nan),
    )
    files = {
        f"{stem}.nii.gz": grid.nifti(apply_orientation(volumes, io_orientation(scan.affine))),
        f"{stem}.tsv": table,
        cache: {
            "series": series,
            "coverage": coverage.astype(float).round(4),
            "tr": scan.header_tr,
        },
    }
    error = (network.objectives[-1] - network.penalties.sum()) / energy
    quality = {
        "reconstruction_error": round(float(error), 5),
        "strayed_nodes": int(np.count_nonzero(active & (likeness < STRAYED))),
    }
    return Result(files, {"quality": quality})

"""The `images` source: one map per sample, on a shared grid."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from brainmine.core.errors import InputError, listing
from brainmine.core.layouts import Layout
from brainmine.core.view import View
from brainmine.core.voxels import Voxels
from brainmine.formats.nifti import open_image, space_of
from brainmine.imaging.volumes import grid_of, mask_on, voxel_values, with_resolution
from brainmine.methods.tensors.signatures import FORM, signature_layout, signature_rows
from brainmine.pipeline.sources.atlases import atlas_file
from brainmine.pipeline.sources.base import Item, Source
from brainmine.pipeline.sources.stored import StoredMatrix, block_file, joined
from brainmine.pipeline.units import Result, Unit, digest

VERSION = "1"
# Without a mask, images may be missing outside the brain, which is most of the box.
LEAST_COVERAGE = {"mask": 0.5, "grid": 0.02}


class ImageMatrix(StoredMatrix):
    """Images lie far from zero beside their spread, so their products need double precision."""

    precision = np.float64


def _header(path: Path) -> Result:
    image = open_image(path)
    if image.ndim < 3 or np.prod(image.shape[4:]) > 1:
        raise InputError(f"{path} has the shape {image.shape}. Give a 3D map or a 4D run.")
    grid = [image.shape[:3], image.affine.astype(np.float32).astype(float), space_of(image)]
    return Result(info={"grid": grid, "quality": {"frames": int(np.prod(image.shape[3:]))}})


def _voxels(output: str, path: Path, summary: str, layout: Voxels, smooth: float | None) -> Result:
    values = voxel_values(path, summary, layout, smooth)
    known, within = values[np.isfinite(values)], "grid" if layout.mask.all() else "mask"
    coverage = len(known) / len(values)
    if coverage < LEAST_COVERAGE[within]:
        raise InputError(
            f"{path} has values in {coverage:.0%} of the {within}. Check that it is registered "
            "to the same space as the others."
        )
    if known.min() == known.max():
        raise InputError(f"{path} is {known[0]:g} throughout the {within}. Export it again.")
    return Result({output: values[None]}, {"quality": {"coverage": round(coverage, 4)}})


def _factors(output: str, voxels: Path, layout: Voxels, rank: int) -> Result:
    return Result({output: signature_rows(layout, np.load(voxels), rank)})


class Images(Source):
    def load(self) -> None:
        assert self.settings.images
        self.admit(self.find_files(self.settings.images))
        fingerprints = self.runner.fingerprints(item.path for item in self.included)
        for item in self.included:
            item.fingerprint = fingerprints[item.path]
        grids = {item: header["grid"] for item, header in self.probe(_header).items()}
        counts = Counter(map(digest, grids.values()))
        usual = counts.most_common(1)[0][0]
        self._grid = next(grid for grid in grids.values() if digest(grid) == usual)
        if others := [item.sample for item, grid in grids.items() if digest(grid) != usual]:
            self.note(
                f"{len(others)} images ({listing(others, 3)}) are on another grid than the rest, "
                "and are aligned by their affines. That is no registration."
            )
        self._views: dict[str | None, View] = {}
        self.layout  # noqa: B018  (a bad mask or atlas is refused now)

    @cached_property
    def layout(self) -> Voxels:
        settings, (shape, affine, space) = self.settings, self._grid
        grid = grid_of(tuple(shape), np.array(affine), space)
        if settings.resolution:
            grid = with_resolution(grid, settings.resolution)
        mask = np.ones(grid.shape, dtype=bool)
        if settings.mask:
            mask = mask_on(self.path(settings.mask), grid.shape, grid.affine)
        if np.count_nonzero(mask) < 2:
            raise self.error(
                "fewer than two voxels are left. Check that `mask` is in the images' space, "
                "and that `resolution` is in mm."
            )
        if not settings.atlas:
            return Voxels(grid, mask)
        if not (atlas := atlas_file(self)):
            raise self.error("the `atlas` of images needs a label image. Name one.")
        region = atlas.on_grid(grid.shape, grid.affine).strongest(grid.shape)[mask]
        if region.max() < 0:
            raise self.error("no region of its `atlas` lies in the images. Check their spaces.")
        return Voxels(grid, mask, atlas.regions(), region)

    def _units(
        self, step: str, work: Callable[[str, Item], Callable[[], Result]]
    ) -> dict[Item, Unit]:
        shared = {"grid": _where(self.layout), "settings": digest(self.recipe()), "code": VERSION}
        names = {item: self.place(step, item) for item in self.included}
        return {
            item: Unit(name, shared | {"image": item.fingerprint}, work(block_file(name), item))
            for item, name in names.items()
        }

    def _voxel_units(self) -> dict[Item, Unit]:
        rest = self.settings.summary, self.layout, self.settings.smooth
        return self._units(
            "voxels", lambda output, item: partial(_voxels, output, item.path, *rest)
        )

    def parcellate(self) -> None:
        self._complete("voxels", self._voxel_units())
        self.check_any_left()

    @property
    def fingerprint(self) -> str:
        scans = [item.fingerprint for item in self.samples]
        return digest(self._described, self.recipe(), VERSION, scans)

    @cached_property
    def _described(self) -> str:
        return digest(self.layout)

    def view(self, form: str | None = None, like: Layout | None = None) -> View:
        """`like` can only be the layout that it has adopted."""
        assert like is None or like is self.layout
        if form not in self._views:
            self._views[form] = self._convert(form, self.layout)
        return self._views[form]

    def adopt(self, layout: Layout) -> None:
        """Put the images on a model's grid and mask, rather than on their own."""
        if not isinstance(layout, Voxels):
            raise self.error(
                f"the model was trained on a {layout.representation} view, not images."
            )
        self.layout = layout

    def _convert(self, form: str | None, layout: Voxels) -> View:
        if form is None:
            units = list(self._voxel_units().values())
            return View(self._stack("voxels", units), layout, np.arange(len(units)))
        if not form.startswith(FORM):
            raise self.error(f"images have no form '{form}'.")
        rank, origin = int(form.removeprefix(FORM)), self.view().matrix

        def work(output: str, item: Item) -> Callable[[], Result]:
            voxels = self.runner.root / block_file(self.place("voxels", item))
            return partial(_factors, output, voxels, layout, rank)

        units = list(self._units(form, work).values())
        matrix = self._stack(form, units, origin)
        return View(matrix, signature_layout(layout, rank), np.arange(len(units)))

    def _stack(self, step: str, units: Sequence[Unit], origin: Any = None) -> StoredMatrix:
        runner, folder = self.runner, f"views/{self.name}/{step}"
        if step != "voxels":  # which `parcellate` has made
            runner.sweep(folder, units)
            for record in runner.complete(f"{self.name}: {step}", units).values():
                if record.error:
                    raise self.error(record.error)
        label = f"{self.name}: {step}"
        return joined(ImageMatrix, runner, label, folder, units, len(units), origin)

    def files(self) -> dict[str, Any]:
        layout = self.layout
        files = {"mask.nii.gz": layout.grid.nifti(layout.mask)}
        return files | ({"regions.tsv": layout.regions.table()} if layout.regions else {})

    def recipe(self) -> dict[str, Any]:
        return {"source": "images"} | self.settings.model_dump(include={"summary", "smooth"})


def _where(layout: Voxels) -> str:
    """A fingerprint of where the voxels are."""
    return digest(layout.grid.affine, layout.mask.shape, np.packbits(layout.mask))

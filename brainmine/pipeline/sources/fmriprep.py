"""The `fmriprep` source: preprocessed runs, each with its confounds and brain mask."""

from pathlib import Path
from typing import Any

from brainmine.core.errors import InputError, listing
from brainmine.formats import bids
from brainmine.formats.bids import Name
from brainmine.formats.nifti import IMAGES
from brainmine.imaging.strategies import AROMA_IMAGE
from brainmine.pipeline.sources import derivatives
from brainmine.pipeline.sources.base import Item
from brainmine.pipeline.sources.bold import Bold

OWN_SPACES = {derivatives.ABSENT, "T1w", "T2w", "anat", "func", "run", "boldref", "sbref", "orig"}


def _is_preprocessed(name: Name) -> bool:
    volume = name.extension in IMAGES and "desc" in name.entities
    return name.suffix == "bold" and (volume or name.extension == ".dtseries.nii")


class FMRIPrep(Bold):
    def find_items(self) -> list[Item]:
        folder, steps = self.path(self.settings.location), self.settings.cleaning
        wanted = self.settings.wanted_entities
        if steps and steps.in_full.ica_aroma == "full":
            wanted.setdefault("desc", (AROMA_IMAGE,))
        names = derivatives.list_folder(self, folder, _is_preprocessed, "preprocessed BOLD runs")
        names = derivatives.choose(self, names, wanted)
        self._names = {name.path: name for name in names}
        self.space = names[0].entities.get("space", derivatives.ABSENT)
        if self.space in OWN_SPACES and not self.settings.space:
            raise self.error(
                f"its runs are in each person's own space ({self.space}), which no shared atlas "
                "fits. Run fMRIPrep with a template in --output-spaces, or insist with "
                f"`space: {self.space}`."
            )
        return derivatives.items_of(self, names, wanted)

    def confounds_of(self, item: Item) -> Path | None:
        if self.settings.confounds_file:
            return super().confounds_of(item)
        found = bids.companions(self._names[item.path], "timeseries", ".tsv", desc="confounds")
        steps = self.settings.cleaning
        if len(found) > 1:
            raise InputError(
                f"{item.path} has {len(found)} confounds files "
                f"({listing(name.path.name for name in found)}). Keep the one of this fMRIPrep run."
            )
        if not found and steps and (steps.uses_confounds or steps.confounds is None):
            raise InputError(
                f"{item.path} has no confounds file beside it. Fetch it, or run fMRIPrep with "
                "--level full."
            )
        return found[0].path if found else None

    def mask_of(self, item: Item) -> Path | None:
        if self.settings.mask_file:
            return super().mask_of(item)
        scan = self._names[item.path]
        masks = bids.companions(scan, "mask", *IMAGES, desc="brain")
        grid = [(entity, scan.entities.get(entity, "")) for entity in ("space", "cohort", "res")]
        return next((m.path for m in masks if all(m.has(*pair) for pair in grid)), None)

    def inspect(self) -> None:
        super().inspect()
        volumes = (item for item in self.included if self._names[item.path].extension in IMAGES)
        if bare := [item.sample for item in volumes if item not in self._masks]:
            self.note(
                f"{len(bare)} runs ({listing(bare, 3)}) have no brain mask on their grid, so their "
                "regions may include voxels outside the brain. `mask_file` gives one."
            )

    def recipe(self) -> dict[str, Any]:
        return super().recipe() | {"space": self.space}

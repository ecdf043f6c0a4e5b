"""Finding arrays that another program made: by pattern, in a BIDS folder, or in one stack."""

from collections import Counter
from pathlib import Path

from brainmine.core.errors import listing
from brainmine.formats import denoised, matlab, text
from brainmine.formats.bids import Name
from brainmine.formats.matrices import ArrayFile, is_matlab, layers_of
from brainmine.pipeline.patterns import placeholders
from brainmine.pipeline.sources import derivatives
from brainmine.pipeline.sources.base import Item
from brainmine.pipeline.sources.graph_files import GraphFiles
from brainmine.pipeline.units import digest


class ArrayFiles(GraphFiles):
    def find_items(self) -> list[Item]:
        settings, path = self.settings, self.path(self.settings.location)
        single = not placeholders(settings.location)
        if settings.wanted_entities and not (single and path.is_dir()):
            raise self.error("`task`, `space` and `entities` choose from a folder. Name one.")
        if settings.variable and not is_matlab(path):
            raise self.error("`variable` chooses from .mat files. Remove it.")
        if single and path.is_file():
            self.arrays = self._of_stack(path)
            return list(self.arrays)
        if settings.ids:
            raise self.error(f"`ids` names the people of one file, but {path} is none.")
        items = self._of_folder(path) if single and path.is_dir() else super().find_items()
        self.arrays = {item: ArrayFile(item.path, settings.variable) for item in items}
        return items

    def fingerprint_of(self, item: Item, file: str) -> str:
        array = self.arrays[item]
        return digest(file, array.variable, array.layer)

    def _of_folder(self, folder: Path) -> list[Item]:
        wanted, source = self.settings.wanted_entities, self.settings.source

        def suits(name: Name) -> bool:
            whole = "desc" in wanted or not denoised.is_subset(name)
            return whole and denoised.is_table(name, source)

        names = derivatives.list_folder(self, folder, suits, f"tables of regions' {source}")
        names = derivatives.choose(self, names, wanted)

        def rest(name: Name) -> frozenset:
            return frozenset(pair for pair in name.entities.items() if pair[0] != "run")

        in_runs = {rest(name) for name in names if "run" in name.entities}
        if joined := {n for n in names if "run" not in n.entities and rest(n) in in_runs}:
            self.note(
                f"{len(joined)} files that join runs are left out, and the runs are read; "
                "`entities: {run: none}` does the reverse."
            )
        return derivatives.items_of(self, [name for name in names if name not in joined], wanted)

    def _of_stack(self, path: Path) -> dict[Item, ArrayFile]:
        if not (given := self.settings.ids):
            raise self.error(
                f"'{path}' has no {{id}}. Write it where the person's ID stands or, if the file is "
                "a stack of people, say who they are with `ids`: they are never paired by order."
            )
        if self.settings.ids_are_a_file:
            lines = text.read_text(self.path(given)).splitlines()
            ids = [line.strip() for line in lines if line.strip()]
        elif is_matlab(path):
            ids = matlab.read_ids(path, given)
        else:
            raise self.error(f"`ids` of {path.name} must be a .txt file, with an ID on each line.")
        if repeated := sorted(one for one, count in Counter(ids).items() if count > 1):
            raise self.error(f"`ids` repeats {listing(repeated)}. Give each person once.")
        stack = ArrayFile(path, self.settings.variable, besides=given)
        layers = layers_of(stack, len(ids), square=self.settings.source == "matrices")
        return {Item({"id": one}, path): layer for one, layer in zip(ids, layers, strict=True)}

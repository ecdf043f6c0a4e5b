"""Telling which pipeline wrote a folder, and choosing among its files."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from brainmine.core.errors import listing
from brainmine.formats import bids, denoised
from brainmine.formats.bids import Name
from brainmine.formats.nifti import IMAGES
from brainmine.pipeline.drafting.keys import Key
from brainmine.pipeline.sources.derivatives import ABSENT

USUAL = re.compile(r"(?i)rest.*|MNI152.*|preproc|mean|Schaefer.*")
"""Labels that are chosen before others."""


def _is_table(source: str) -> Callable[[Name], bool]:
    return lambda name: denoised.is_table(name, source) and not denoised.is_subset(name)


def _is_preprocessed(name: Name) -> bool:
    volume = name.extension in IMAGES
    return name.suffix == "bold" and volume and name.has("desc", "preproc")


PIPELINES: dict[str, Callable[[Name], bool]] = {
    "timeseries": _is_table("timeseries"),
    "matrices": _is_table("matrices"),
    "fmriprep": _is_preprocessed,
}


@dataclass
class Output:
    folder: Path
    source: str
    """Empty for raw data."""
    names: list[Name]

    @classmethod
    def of(cls, folder: Path) -> "Output | None":
        names = list(bids.functional_files(folder))
        for source, suits in PIPELINES.items():
            if own := list(filter(suits, names)):
                return cls(folder, source, own)
        bold = [name for name in names if name.suffix == "bold"]
        is_raw = bold and not any({"space", "desc"} & name.entities.keys() for name in bold)
        return cls(folder, "", bold) if is_raw and (folder / bids.DESCRIPTION).exists() else None

    @property
    def kind(self) -> str:
        if self.source == "fmriprep":
            return "fMRIPrep's runs"
        return f"{denoised.maker(self.names[0].path) or 'a pipeline'}'s {self.source}"

    @property
    def people(self) -> set[str]:
        return {name.entities["sub"] for name in self.names}

    def keys(self, where: str) -> list[Key]:
        """One label of each entity: the one that most people have."""
        keys, entities, names = [Key(self.source, where)], [], self.names
        present = dict.fromkeys(entity for name in names for entity in name.entities)
        for entity in (entity for entity in present if entity not in ("sub", "ses", "run")):
            people = defaultdict(set)
            for name in names:
                people[name.entities.get(entity, ABSENT)].add(name.entities["sub"])
            usual = [label for label in people if USUAL.fullmatch(label)]
            label = max(sorted(usual or people), key=lambda label: len(people[label]))
            names = [name for name in names if name.entities.get(entity, ABSENT) == label]
            check = f"chosen from {listing(sorted(people), 20)}." * (len(people) > 1)
            if entity in ("task", "space") and label != ABSENT:
                keys.append(Key(entity, label, check=check))
            elif check or entity == "desc":
                entities.append(Key(entity, label, check=check))
        keys += [Key("entities", entities)] if entities else []
        if self.source == "fmriprep":
            keys.append(Key("denoise", "simple", "Motion, white matter, CSF and a high-pass."))
        if len({name.entities.get("run") for name in names}) > 1:
            keys.append(Key("combine", ["run"], "Average the graphs of a session's runs."))
        return keys

"""Finding sets of files with one or a few for each person, and what kind they are."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from brainmine.core.errors import InputError, listing
from brainmine.formats.connectomes import evident_scale, possible_scales, read_connectome
from brainmine.formats.matrices import peek
from brainmine.formats.nifti import IMAGES, open_image
from brainmine.pipeline.drafting.keys import Key
from brainmine.pipeline.patterns import placeholders

NUMBERS = (".npy", ".1d", ".txt", ".csv", ".tsv", ".mat")
BOUNDARY = re.compile(r"[_/.\s-]")
BIDS_ID = re.compile(r"(?<![A-Za-z0-9])sub-([A-Za-z0-9]+)")
REPEATS = {"session": r"(?<=ses-)[A-Za-z0-9]+", "run": r"(?<=run-)\d+|(?<=[_/]run)\d+"}
COMPANION = re.compile(r"(?i)confound|regressors|motion|events|mask|outliers|(^|/)rp_")
TRIED_FILES = 3


@dataclass(eq=False)
class Family:
    """Files whose paths differ in the placeholders only."""

    pattern: str
    files: dict[Path, str]
    """With each one's ID."""

    @property
    def ids(self) -> set[str]:
        return set(self.files.values())

    @property
    def is_companion(self) -> bool:
        return COMPANION.search(self.pattern) is not None


def spans(name: str) -> Iterator[str]:
    """The stretches of a path that may be an ID: whole words of one of its names."""
    for part in name.split("/"):
        cuts = [match.start() for match in BOUNDARY.finditer(part)]
        for start in (0, *(cut + 1 for cut in cuts)):
            yield from (part[start:end] for end in (*cuts, len(part)) if end > start)


def families(root: Path, ids: dict[str, str]) -> list[Family]:
    """`ids` gives the ID in each path below `root`."""
    found: dict[str, dict[Path, str]] = defaultdict(dict)
    for name, identifier in ids.items():
        pattern = name
        for placeholder, labels in REPEATS.items():
            pattern = re.sub(labels, f"{{{placeholder}}}", pattern)
        found[_with_placeholder(pattern, identifier)][root / name] = identifier
    made = (Family(pattern, files) for pattern, files in found.items() if "{id}" in pattern)
    return sorted((one for one in made if len(one.ids) > 1), key=lambda one: -len(one.ids))


def _with_placeholder(name: str, identifier: str) -> str:
    marked, start = "", 0
    while (at := name.find(identifier, start)) >= 0:
        end = at + len(identifier)
        is_whole = not (name[at - 1 : at].isalnum() or name[end : end + 1].isalnum())
        marked, start = marked + name[start:at] + ("{id}" if is_whole else identifier), end
    return marked + name[start:]


def evident_ids(names: Sequence[str]) -> dict[str, str]:
    """Without a table: BIDS's label, or else the part in which like paths differ."""
    ids, alike = {}, defaultdict(list)
    for name in names:
        folder, _, file = name.rpartition("/")
        if label := BIDS_ID.search(name):
            ids[name] = label[1]
        else:
            alike[folder, file.partition(".")[2], bool(COMPANION.search(file))].append(name)
    lone: dict[tuple, list[str]] = defaultdict(list)
    for group in alike.values():
        if len(group) == 1:  # perhaps in a folder for each person
            lone[group[0].count("/"), group[0].rpartition("/")[2]] += group
    for group in (*alike.values(), *lone.values()):
        plain = [re.sub("|".join(REPEATS.values()), "", name) for name in group]
        start, end = _shared_words(plain), _shared_words([name[::-1] for name in plain])
        middles = [name[start : len(name) - end] for name in plain]
        if all(re.fullmatch(r"[^/]*\d[^/]*", middle) for middle in middles):
            ids |= dict(zip(group, middles, strict=True))
    return ids


def _shared_words(names: list[str]) -> int:
    """The length of the whole words that all names start with."""
    first, last = min(names), max(names)
    cuts = (cut.end() for cut in BOUNDARY.finditer(first))
    return max((end for end in cuts if first[:end] == last[:end]), default=0)


def source_keys(family: Family, pattern: str) -> list[Key]:
    """The keys that read a family, judged by the first of its files that can be read."""
    for path in list(family.files)[:TRIED_FILES]:
        with suppress(InputError):
            if path.name.lower().endswith(IMAGES):
                shape = open_image(path).shape
                return [Key("bold" if len(shape) > 3 and shape[3] > 1 else "images", pattern)]
            with suppress(InputError):
                return [Key("matrices", pattern), *_scale(path)]
            if min(peek(path)[0]) > 2:
                check = "they are taken as they are, with no denoising."
                return [Key("timeseries", pattern, check=check)]
    return []


def _scale(path: Path) -> list[Key]:
    matrix = read_connectome(path).values
    if evident_scale(matrix):
        return []
    scales = possible_scales(matrix)
    scale = "correlation" if "correlation" in scales and (matrix < 0).any() else "weights"
    return [Key("scale", scale, check=f"a guess; their numbers allow {listing(scales, 6)}.")]


def confounds_of(family: Family, others: Sequence[Family]) -> Family | None:
    suited = (
        other
        for other in others
        if re.search(r"(?i)confound|regressors", other.pattern)
        and set(placeholders(other.pattern)) == set(placeholders(family.pattern))
        and 2 * len(other.ids & family.ids) > len(family.ids)
    )
    found = list(suited)
    return found[0] if len(found) == 1 else None

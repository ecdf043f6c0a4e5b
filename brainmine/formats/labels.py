"""Atlas label tables and coordinate files, as their authors ship them."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError, listing
from brainmine.core.regions import Regions
from brainmine.formats import text

MAX_REGIONS = 5000
MAX_BYTES = 1 << 22
MAX_CELLS = 500_000
FARTHEST_MM = 200
NAME_HEADINGS = ("name", "roi name", "difumo_names", "label", "region", "roi")
LABEL_HEADING = re.compile(r"(roi[ _]?)?(|#|id|index|label|number|no\.?|node|region|component)")
NETWORK_HEADING = re.compile(r"(yeo_)?networks?[ _]?(label|name|7)?|net ?name")
AXIS_HEADING = re.compile(r"(?:mni\W?_?)?([xyz])(?:\W*_?(?:mm|mni)\W?)?")
# Neither the heading `#` nor a spreadsheet's error, such as #N/A, starts a comment.
COMMENT = re.compile(r"#(?![A-Z/0!?]*[,;\t])")
COLOUR = re.compile(r"#[0-9a-fA-F]{6,8}")
SCHAEFER = re.compile(r"(7|17)Networks_[LR]H_([^_]+)")
BACKGROUND = ("background", "unknown", "none", "???")

Column = tuple[str, ...]


def _whole(cell: str) -> int | None:
    value = text.number(cell)
    return int(value) if value is not None and value.is_integer() else None


def _is_text(cell: str) -> bool:
    return text.number(cell) is None


def _has_number(cells: list[str]) -> bool:
    return any(not _is_text(cell) and cell[-1:].isdigit() for cell in cells)


def _known_headings(cells: list[str]) -> int:
    """What tells the row of headings from a title or a row of units."""
    return sum(cell in NAME_HEADINGS or bool(AXIS_HEADING.fullmatch(cell)) for cell in cells)


def _join_words(rows: list[list[str]]) -> list[list[str]]:
    """Where spaces separate columns, a name is what lies between the columns of numbers."""
    words = [[at for at, cell in enumerate(row) if _is_text(cell)] for row in rows]
    if not rows or not all(words):
        return rows
    before = min(at[0] for at in words)
    after = min(len(row) - 1 - at[-1] for row, at in zip(rows, words, strict=True))
    return [
        [*row[:before], " ".join(row[before : len(row) - after]), *row[len(row) - after :]]
        for row in rows
    ]


def _xml_rows(path: Path, content: str) -> list[list[str]]:
    """SPM's and FSL's tables. The latter count a probabilistic atlas's labels from 0."""
    try:
        root = ElementTree.fromstring(content.strip())
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path} is not whole XML ({error}). Fetch it again.") from None
    offset = root.findtext("header/type", "").strip().casefold().startswith("probabilis")
    rows = []
    for label in root.iter("label"):
        index = _whole(label.get("index") or label.findtext("index", ""))
        name = label.findtext("name") or label.text or ""
        rows.append(["" if index is None else str(index + offset), name.strip()])
    return rows


def _members(rows: list[list[str]]) -> list[list[str]]:
    """Label, name and network, if each row is a network followed by all its labels."""
    rows = [row[: text.filled_width(row)] for row in rows]
    labels = [_whole(cell) for row in rows for cell in row[1:]]
    ragged = len(set(map(len, rows))) > 1 and all(_is_text(row[0]) for row in rows)
    if not ragged or None in labels or len(set(labels)) < len(labels):
        return []
    members = []
    for title, *cells in rows:
        network = title[:-1].rpartition("(")[2] if title.endswith(")") else title
        members += [[cell, f"{network} {n}", network] for n, cell in enumerate(cells, 1)]
    return members


@dataclass(frozen=True)
class _Table:
    path: Path
    heading: list[str]
    columns: list[Column]

    @classmethod
    def read(cls, path: Path) -> "_Table":
        if path.is_file() and path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 20} MiB. Give a table of regions.")
        content, heading = text.read_text(path, MAX_BYTES), []
        if content.lstrip().startswith("<"):
            heading, rows = ["index", "name"], _xml_rows(path, content)
        else:
            lines = [line * (not COMMENT.match(line)) for line in content.splitlines()]
            delimiter = text.delimiter_of(lines)
            rows = list(text.split_rows(path, lines, delimiter).values())
            first = next((at for at, row in enumerate(rows) if _has_number(row)), len(rows))
            above, rows = [list(map(text.folded, row)) for row in rows[:first]], rows[first:]
            heading = max(reversed(above), key=_known_headings, default=[])
            if members := _members(rows) if delimiter else []:
                heading, rows = ["index", "name", "network"], members
            elif not delimiter:
                rows = _join_words(rows)
                heading = heading if rows and len(heading) == len(rows[0]) else []
        if len(rows) * max(map(len, rows), default=0) > MAX_CELLS:
            raise InputError(f"{path} has over {MAX_CELLS:,} cells. Give a table of regions.")
        pairs = zip_longest(heading, zip_longest(*rows, fillvalue=""), fillvalue="")
        filled = [(head, tuple(column)) for head, column in pairs if any(column)]
        return cls(path, [head for head, _ in filled], [column for _, column in filled])

    @property
    def axes(self) -> list[int]:
        """The columns headed x, y and z, or R, A and S."""
        heads = [m[1] if (m := AXIS_HEADING.fullmatch(head)) else head for head in self.heading]
        letters = next((axes for axes in ("xyz", "ras") if set(axes) <= set(heads)), "")
        return [heads.index(letter) for letter in letters]

    def positions(self, axes: list[int]) -> Array:
        for cell in (cell for at in axes for cell in self.columns[at] if _is_text(cell)):
            raise InputError(f"{self.path} has the coordinate {cell!r}. Write a plain number.")
        columns = [[text.number(cell) for cell in self.columns[at]] for at in axes]
        return np.array(columns, dtype=float).T

    def labels(self, besides: list[int]) -> dict[int, list[int]]:
        """The columns of distinct whole numbers."""
        found = {}
        for at, column in enumerate(self.columns):
            whole = [label for label in map(_whole, column) if label is not None]
            if at not in besides and len(set(whole)) == len(column):
                found[at] = whole
        return found

    def _headed(self, pattern: re.Pattern) -> Column:
        columns = zip(self.heading, self.columns, strict=True)
        return next((column for head, column in columns if pattern.fullmatch(head)), ())

    @property
    def names(self) -> Column:
        """The column headed so, or else the most varied text."""
        networks = self._headed(NETWORK_HEADING)
        texts = [c for c in self.columns if any(map(_is_text, c)) and not COLOUR.fullmatch(c[0])]
        texts = [column for column in texts if column is not networks]
        headed = dict(zip(self.heading, self.columns, strict=True))
        varied = max(texts, key=lambda c: (len(set(c)), sum(map(len, c))), default=())
        named = (headed[word] for word in NAME_HEADINGS if headed.get(word) in texts)
        return headed.get("name") or next(named, varied)

    def regions(self, labels: list[int], kept: set[int], axes: list[int]) -> Regions:
        """The rows whose labels are `kept`, in rising order."""
        if len(kept) > MAX_REGIONS:
            raise InputError(f"{self.path} has {len(kept)} regions; the limit is {MAX_REGIONS}.")
        rows = sorted(
            (r for r, label in enumerate(labels) if label in kept), key=labels.__getitem__
        )
        given = self.names or ("",) * len(labels)
        counts = Counter(given[r] for r in rows)
        names = tuple(
            given[r] if given[r] and counts[given[r]] == 1 else f"{given[r]} {labels[r]}".strip()
            for r in rows
        )
        column = self._headed(NETWORK_HEADING)
        networks = tuple(column[r] * _is_text(column[r]) for r in rows) if column else ()
        positions = self.positions(axes)[rows] if axes else np.full((len(rows), 3), np.nan)
        networks = networks if any(networks) else networks_in(names)
        return Regions(tuple(str(labels[r]) for r in rows), names, positions, networks)


def networks_in(names: tuple[str, ...]) -> tuple[str, ...]:
    """The networks that Schaefer's names hold."""
    networks = tuple(match[2] if (match := SCHAEFER.match(name)) else "" for name in names)
    return networks if any(networks) else ()


def read_regions(
    path: Path, present: set[int] | None = None, *, extra: bool = False, counted: bool = False
) -> Regions:
    """A label table without its background. Rows are joined on the label, never by position.

    The label is the column of distinct whole numbers that best matches the atlas's (`present`).
    With `extra` it may have more. Where the atlas's regions are only `counted`, as the volumes
    of an image are, a table may count from 0, or not at all.
    """
    table = _Table.read(path)
    choices, names = list(table.labels(table.axes).values()), table.names
    if counted and not any(head and LABEL_HEADING.fullmatch(head) for head in table.heading):
        choices = choices or [list(range(1, len(names) + 1))]
    if not choices or not names:
        raise InputError(
            f"{path} needs a column of distinct whole-number labels and a column of names. "
            "Write one `label<TAB>name` row per region."
        )
    labels = max(choices, key=lambda column: len(set(column) & (present or set())))
    from_zero = counted and sorted(labels) == list(range(len(present or ())))
    if from_zero and names[labels.index(0)].casefold() not in BACKGROUND:
        labels = [label + 1 for label in labels]
    named = set(labels) - {0}
    if present is not None and not (present <= named if extra else present == named):
        sides = {"the table": named - present, "the image": present - named}
        only = [f"only in {side}: {listing(sorted(ids))}" for side, ids in sides.items() if ids]
        raise InputError(
            f"{path} names {len(named)} regions and the atlas image has {len(present)} "
            f"({'; '.join(only)}). Use the table of this edition of the atlas"
            + (", or if it is that, set `atlas.extra_labels: true`." if present < named else ".")
        )
    return table.regions(labels, present or named, table.axes)


def read_coordinates(path: Path) -> Regions:
    """Points in millimetres, with whatever labels, names and networks the file gives."""
    table = _Table.read(path)
    axes, numbered = table.axes, table.labels(table.axes)
    count = len(table.columns[0]) if table.columns else 0
    if not any(table.heading):
        axes = [at for at, column in enumerate(table.columns) if not all(map(_is_text, column))]
        if len(axes) == 4 and numbered.get(axes[0]) == list(range(1, count + 1)):
            axes = axes[1:]
    if len(axes) != 3 or count < 2:
        raise InputError(
            f"{path} needs two or more rows, and columns of millimetres headed x, y and z. If it "
            "is a table of labels, give it as `atlas.labels`."
        )
    positions = table.positions(axes)
    for row in np.flatnonzero(~(np.abs(positions) <= FARTHEST_MM).all(axis=1)):
        cells = listing(repr(table.columns[at][row]) for at in axes)
        raise InputError(
            f"{path}, point {row + 1}: {cells} is no place within {FARTHEST_MM} mm of the origin. "
            "Give three numbers, in millimetres."
        )
    if count >= 20 and positions.min() >= 0:
        raise InputError(
            f"{path} has no negative coordinate, so it seems to count voxels. Give millimetres."
        )
    headed = [at for at, head in enumerate(table.heading) if LABEL_HEADING.fullmatch(head or "?")]
    labels = next((numbered[at] for at in headed if at in numbered), [])
    for at in (at for at in headed if not labels and _has_number(list(table.columns[at]))):
        raise InputError(
            f"{path}: its column '{table.heading[at]}' has gaps, repeats or text. Give each point "
            "a whole number of its own there."
        )
    shift = 0 in labels
    labels = [label + shift for label in labels] or list(range(1, count + 1))
    return table.regions(labels, set(labels), axes)

"""Tables of people: text cells, read as numbers or categories only where they are used."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError, listing, suggest
from brainmine.formats import text, workbooks

SENTINEL = re.compile(r"-?9{3,}")
# How many times the range of the other values a code for "missing" lies away from them.
FAR_OUT = 3
MAX_CELLS = 100_000_000
SPREADSHEET_ERROR = re.compile(r"#[^\s#]{2,12}[!?]|#{3,}|#NV|Err:\d{3}")
DRESSED_NUMBER = re.compile(r"[<>~$€£'(]?\s?[-+]?\d[\d.,'\s]*([-%)]|[^\W\d]{1,6}\d?)?")
"""A number with a unit, brackets or the like."""
GAP_MARKS = frozenset({".", "?", "-", "--", "null"})
POINTED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
FEW_LEVELS = 10
HEADER_WITHIN = 50


class Commas(IntEnum):
    """How well a table's cells show that it writes decimals with commas."""

    NONE = 0
    STRAY = 1
    """Only as `1,2` does, alone or among codes such as `1` and `2`: it may be a list."""
    CLEAR = 2


@dataclass(frozen=True, eq=False)
class Table:
    """Stripped text cells, with empty strings where values are missing."""

    path: Path
    header: tuple[str, ...]
    cells: Array
    lines: Array
    real: tuple[float, ...] = ()
    """Far-out values that are known to be measurements."""
    decimal_commas: Commas = Commas.NONE

    def __getitem__(self, rows: Array) -> "Table":
        return replace(self, cells=self.cells[rows], lines=self.lines[rows])

    def __len__(self) -> int:
        return len(self.cells)

    def has(self, name: str) -> bool:
        return text.folded(name) in self._positions

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for at, column in enumerate(self.header):
            positions.setdefault(text.folded(column), []).append(at)
        return positions

    def position(self, name: str) -> int:
        """Letter case counts only where two columns differ by nothing else."""
        found = self._positions.get(text.folded(name), [])
        found = [at for at in found if self.header[at] == name] or found
        if not found:
            raise InputError(f"{self.path} has no column '{name}'. {suggest(name, self.header)}")
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named '{name}'. Rename one.")
        return found[0]

    def matching(self, pattern: str) -> list[str]:
        """The columns that a name, or a pattern with `*`, stands for."""
        if "*" not in pattern:
            return [self.header[self.position(pattern)]] if self.has(pattern) else []
        wild = text.folded(pattern).replace("[", "[[]")
        return [column for column in self.header if fnmatchcase(text.folded(column), wild)]

    def without(self, missing: Sequence[str], spared: Sequence[str] = ()) -> "Table":
        """The table with these values emptied, except in the `spared` columns."""
        if not missing:
            return self
        absent = {meaning(code) for code in missing}
        gaps = {cell for cell in set(self.cells.flat) if meaning(cell) in absent}
        is_gap = np.asarray(np.frompyfunc(gaps.__contains__, 1, 1)(self.cells), dtype=bool)
        is_gap[:, [self.position(name) for name in spared if self.has(name)]] = False
        return replace(self, cells=np.where(is_gap, "", self.cells))

    def text(self, name: str) -> Array:
        return self.cells[:, self.position(name)]

    def labels(self, name: str) -> Array:
        """As `text`, but a spreadsheet's error is refused, lest it become a class or a person."""
        cells = self.text(name)
        if errors := set(filter(SPREADSHEET_ERROR.fullmatch, set(cells))):
            row = next(row for row, cell in enumerate(cells) if cell in errors)
            if cells[row] == workbooks.UNCOMPUTED:
                raise InputError(
                    f"{self.path}, line {self.lines[row]}: column {name} has a formula whose value "
                    "was never computed. Open the workbook in a spreadsheet program and save it."
                )
            raise InputError(
                f"{self._at(row, name)} is a spreadsheet's error. Correct it, or list it in "
                "quotes under `missing`."
            )
        return cells

    def categories(self, name: str) -> Array:
        """Text in which spellings of one value (`Control`, `control`; `1`, `1.0`) are made one."""
        cells = self.labels(name)
        spellings: dict[object, str] = {}
        for cell, _ in sorted(Counter(cells).items(), key=lambda item: (-item[1], item[0])):
            spellings.setdefault(meaning(cell), cell)
        for mark in sorted(
            GAP_MARKS.intersection(spellings) - ({"-"} if "+" in spellings else set())
        ):
            row = cells.tolist().index(spellings[mark])
            raise InputError(
                f"{self._at(row, name)} seems to mean no value. If so, add "
                f"`missing: ['{cells[row]}']`; if it is a category, give it a name."
            )
        canonical = {cell: spellings[meaning(cell)] for cell in set(cells)}
        return np.array([canonical[cell] for cell in cells], dtype=object)

    def is_numeric(self, name: str) -> bool:
        """Whether most of the column's distinct values, or half of its cells, are numbers."""
        if self._plain_numbers(name) is not None:
            return True
        counts = Counter(cell for cell in text.ungrouped(self.text(name)) if cell)
        many = len(counts) > FEW_LEVELS  # so `1.5T` and `3T` are levels, but `34 y` is a slip
        numeric = [
            count
            for cell, count in counts.items()
            if text.number(cell) is not None or (many and DRESSED_NUMBER.fullmatch(cell))
        ]
        return 2 * len(numeric) > len(counts) or 2 * sum(numeric) >= counts.total()

    def _plain_numbers(self, name: str) -> Array | None:
        """The quick way, which does for most columns."""
        cells = self.text(name)
        try:
            values = np.where(cells == "", "nan", cells).astype(float)
        except ValueError:
            return None
        return None if np.isinf(values).any() or "_" in "".join(cells) else values

    def numbers(self, name: str) -> Array:
        """The column's values, with NaN where they are missing."""
        if (plain := self._plain_numbers(name)) is not None:
            self._refuse_pointed_thousands(name)
            return plain
        cells = text.ungrouped(self.labels(name))
        values, is_text = text.numbers(cells)
        for row in np.flatnonzero(is_text | np.isinf(values))[:1]:
            raise InputError(
                f"{self._at(row, name)} is not a number. Correct it, or list it under `missing`."
            )
        if (unclear := text.ambiguous_comma(cells)) is not None:
            raise InputError(
                f"{self._at(unclear, name)} has a comma that could mark decimals or thousands. "
                "Save the column with decimal points and no thousands separator."
            )
        return values

    def _refuse_pointed_thousands(self, name: str) -> None:
        cells = self.text(name) if self.decimal_commas else ()
        pointed = [row for row, cell in enumerate(cells) if "." in cell]
        mixed = any(cell.strip("0") and "." not in cell for cell in cells)  # `987` and `1.204`
        suspect = mixed or self.decimal_commas is Commas.CLEAR
        if suspect and pointed and all(POINTED_THOUSANDS.fullmatch(cells[row]) for row in pointed):
            raise InputError(
                f"{self._at(pointed[0], name)} has a point that could mark decimals or thousands, "
                "since other columns have decimal commas. Save it with no thousands separator."
            )

    def measurements(self, name: str) -> Array:
        """As `numbers`, but a value that looks like a code for "missing" is refused."""
        values = self.numbers(name)
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        for ends in (slice(None), slice(None, None, -1)) if len(distinct) > 2 else ():
            (extreme, *others), count = distinct[ends], counts[ends][0]
            far = abs(extreme - others[0]) > FAR_OUT * abs(others[-1] - others[0])
            nines = SENTINEL.fullmatch(f"{extreme:g}") is not None
            coded = (nines and (far or extreme < 0 <= others[0])) or (
                far and count > 1 and extreme.is_integer() and abs(extreme) >= 9
            )
            if coded and extreme not in self.real:
                raise InputError(
                    f"{self.path}: column {name} holds {extreme:g} in {count} rows, far from its "
                    f"other values. If it means no value, add `missing: [{extreme:g}]`; if it is "
                    f"a measurement, add `real: [{extreme:g}]`."
                )
        return values

    def _at(self, row: int, name: str) -> str:
        return f"{self.path}, line {self.lines[row]}: '{self.text(name)[row]}' in column {name}"


def meaning(cell: str) -> object:
    """What a cell stands for, whatever its letter case or number format."""
    value = text.number(cell)
    return text.folded(cell) if value is None or math.isnan(value) else value


def read_table(
    path: Path, real: Sequence[float] = (), heading: str = "", most_bytes: int = text.MAX_BYTES
) -> Table:
    """Read a workbook, CSV, TSV or space-separated text, without its title and empty rows.

    The header is the first row that has the `heading`, or else the first that is mostly filled.
    """
    rows = (
        workbooks.read_sheet(path) if workbooks.is_workbook(path) else _text_rows(path, most_bytes)
    )
    if len(rows) < 2:
        raise InputError(f"{path} has no rows below a header. Check that it is the right file.")
    start = _header_line(rows, heading)
    header = [" ".join(cell.split()) for cell in rows[start]]
    # Files that were pasted together repeat their header.
    body = {line: cells for line, cells in rows.items() if line > start and cells != rows[start]}
    if not body:
        raise InputError(f"{path} has no rows below its header on line {start}. Add them.")
    named, width = text.filled_width(header), len(header)
    _check_size(path, len(body) * width)
    for line, cells in body.items():
        if len(cells) < named or any(cells[width:]):
            raise InputError(
                f"{path}, line {line} has {len(cells)} cells, but the header on line {start} has "
                f"{width} ({listing(header, 3)}). Mend or remove that line."
            )
    padded = np.array([(row + [""] * width)[:width] for row in body.values()], dtype=object)
    commas = max(map(_decimal_commas, padded[: text.SAMPLED_LINES].T))
    table = Table(path, tuple(header), padded, np.array(list(body)), tuple(real), commas)
    return table.without(list(text.MISSING))


def _decimal_commas(column: Array) -> Commas:
    if "," not in "".join(column):
        return Commas.NONE
    cells = {cell for cell in text.ungrouped(column) if cell.casefold() not in text.MISSING}
    commas = set(filter(text.DECIMAL_COMMA.fullmatch, cells))
    if not commas or 2 * sum(text.number(cell) is None for cell in cells) >= len(cells):
        return Commas.NONE
    is_stray = len(commas) == 1 and all(len(cell) == 1 for cell in cells - commas)
    return Commas.STRAY if is_stray else Commas.CLEAR


def _check_size(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"{path} has over {MAX_CELLS:,} cells, the limit. Leave out the columns that the "
            "study does not use."
        )


def _text_rows(path: Path, most_bytes: int) -> dict[int, list[str]]:
    content = text.read_text(path, most_bytes)
    if content.startswith("PK\x03\x04") or "\0" in content:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 CSV or TSV.")
    _check_size(path, max(map(content.count, "\t;,\n")))
    lines = [line + "\n" for line in content.rstrip("\n").split("\n")]
    if stated := re.fullmatch(r"sep=(.)\n", lines[0]):  # Excel's own hint
        lines[0] = "\n"
    delimiter = stated[1] if stated and stated[1] in "\t;,|" else text.delimiter_of(lines)
    if delimiter is None:
        _check_size(path, sum(len(line.split()) for line in lines))
    rows = text.split_rows(path, lines, delimiter)
    for line, cells in rows.items() if '"' in content else ():
        for _, *later in (cell.split("\n") for cell in cells if "\n" in cell):
            if all(part.count(delimiter or " ") >= len(cells) - 1 for part in later if part):
                raise InputError(
                    f"{path}: a quotation mark near line {line - len(later)} is not closed, so "
                    "the rows after it would be one cell. Close or remove it."
                )
    return rows


def _header_line(rows: dict[int, list[str]], heading: str) -> int:
    filled = {line: sum(map(bool, cells)) for line, cells in rows.items()}
    widest = max(filled.values())
    full = [line for line in rows if 2 * filled[line] > widest or filled[line] >= widest - 1 > 1]
    wanted = text.folded(heading)
    headed = [n for n in full[:HEADER_WITHIN] if wanted and wanted in map(text.folded, rows[n])]
    line = (headed or full)[0]
    # A heading that is merged down two rows stands in both, and the lower one names the columns.
    if line + 1 in headed and filled[line + 1] > filled[line]:
        return line + 1
    return line

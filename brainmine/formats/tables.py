"""Tables of people: text cells, read as numbers or categories only where they are used."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError, listing, suggest
from brainmine.formats import text

SENTINEL = re.compile(r"-?9{3,}")
# How many times the range of the other values a code for "missing" lies away from them.
FAR_OUT = 3


@dataclass(frozen=True, eq=False)
class Table:
    """Stripped text cells, with empty strings where values are missing."""

    path: Path
    header: tuple[str, ...]
    cells: Array
    lines: Array
    real: tuple[float, ...] = ()
    """Far-out values that are known to be measurements."""

    def __getitem__(self, rows: Array) -> "Table":
        return replace(self, cells=self.cells[rows], lines=self.lines[rows])

    def __len__(self) -> int:
        return len(self.cells)

    def has(self, name: str) -> bool:
        return name.casefold() in self._positions

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for at, column in enumerate(self.header):
            positions.setdefault(column.casefold(), []).append(at)
        return positions

    def position(self, name: str) -> int:
        """Letter case counts only where two columns differ by nothing else."""
        found = self._positions.get(name.casefold(), [])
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
        wild = pattern.casefold().replace("[", "[[]")
        return [column for column in self.header if fnmatchcase(column.casefold(), wild)]

    def without(self, missing: Sequence[str], spared: Sequence[str] = ()) -> "Table":
        """The table with these values emptied, except in the `spared` columns."""
        if not missing:
            return self
        absent = {meaning(code) for code in missing}
        same = meaning if any(isinstance(code, float) for code in absent) else str.casefold
        gaps = {cell for cell in set(self.cells.flat) if same(cell) in absent}
        is_gap = np.asarray(np.frompyfunc(gaps.__contains__, 1, 1)(self.cells), dtype=bool)
        is_gap[:, [self.position(name) for name in spared if self.has(name)]] = False
        return replace(self, cells=np.where(is_gap, "", self.cells))

    def text(self, name: str) -> Array:
        return self.cells[:, self.position(name)]

    def categories(self, name: str) -> Array:
        """Text in which spellings of one value (`Control`, `control`; `1`, `1.0`) are made one."""
        cells = self.text(name)
        spellings: dict[object, str] = {}
        for cell, _ in sorted(Counter(cells).items(), key=lambda item: (-item[1], item[0])):
            spellings.setdefault(meaning(cell), cell)
        canonical = {cell: spellings[meaning(cell)] for cell in set(cells)}
        return np.array([canonical[cell] for cell in cells], dtype=object)

    def is_numeric(self, name: str) -> bool:
        """Whether most of the column's distinct values, or half of its cells, are numbers."""
        if self._plain_numbers(name) is not None:
            return True
        counts = Counter(cell for cell in self.text(name) if cell)
        numeric = [count for cell, count in counts.items() if text.number(cell) is not None]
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
            return plain
        cells = self.text(name)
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
    return cell.casefold() if value is None or np.isnan(value) else value


def read_table(path: Path, real: Sequence[float] = ()) -> Table:
    """Read CSV, TSV or space-separated text. Title rows and empty rows are skipped."""
    lines = text.read_text(path).splitlines(keepends=True)
    delimiter = text.delimiter_of(lines)
    rows = text.split_rows(path, lines, delimiter)
    if len(rows) < 2:
        raise InputError(f"{path} has no rows below a header. Check that it is the right file.")
    filled = {line: sum(map(bool, cells)) for line, cells in rows.items()}
    widest = max(filled.values())
    start = next(
        line for line in rows if 2 * filled[line] > widest or filled[line] >= widest - 1 > 1
    )
    header, body = rows[start], {line: cells for line, cells in rows.items() if line > start}
    width = max(text.filled_width(header), min(len(header), max(map(len, rows.values()))))
    if not body:
        raise InputError(f"{path} has no rows below its header on line {start}. Add them.")
    for line, cells in body.items():
        if text.filled_width(cells) > width or len(cells) < text.filled_width(header):
            raise InputError(
                f"{path}, line {line} has {len(cells)} cells, but the header on line {start} has "
                f"{width} ({listing(header, 3)}). Mend or remove that line."
            )
    padded = np.array([(row + [""] * width)[:width] for row in body.values()], dtype=object)
    return Table(path, tuple(header[:width]), padded, np.array(list(body)), tuple(real)).without(
        list(text.MISSING)
    )

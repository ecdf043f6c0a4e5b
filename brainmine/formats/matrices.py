"""Files that hold one matrix of numbers: time series and confounds."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError
from brainmine.formats import text

PEEKED_ROWS = 16


@dataclass(frozen=True)
class Numbers:
    values: Array
    names: tuple[str, ...] = ()
    """The column headings, if the file has any."""


def read_numbers(path: Path) -> Numbers:
    """Read `.npy`, or delimited text with an optional header and row index."""
    if path.suffix.lower() == ".npy":
        return Numbers(_read_array(path))
    return _parse(path, text.read_text(path).splitlines())


def peek(path: Path) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """The shape and headings that `read_numbers` would give, without parsing every line."""
    if path.suffix.lower() == ".npy":
        return _read_array(path).shape, ()
    lines = text.read_text(path).splitlines()
    filled = [at for at, line in enumerate(lines) if line.strip(" \t,;") and line[0] != "#"]
    head = _parse(path, lines[: filled[PEEKED_ROWS]] if len(filled) > PEEKED_ROWS else lines)
    return (len(head.values) + len(filled[PEEKED_ROWS:]), head.values.shape[1]), head.names


def _read_array(path: Path) -> Array:
    try:
        values = np.load(path, allow_pickle=False)
    except OSError as error:
        raise text.unreadable(path, error) from None
    except (ValueError, EOFError, SyntaxError, TokenError, zipfile.BadZipFile):
        raise InputError(f"{path} is not a whole NumPy array of numbers. Save it again.") from None
    if not isinstance(values, np.ndarray) or values.ndim != 2 or values.dtype.kind not in "fiub":
        raise InputError(
            f"{path} does not hold a two-dimensional array of numbers. Save it as one."
        )
    return values if values.dtype in (np.float32, np.float64) else values.astype(float)


def _parse(path: Path, lines: list[str]) -> Numbers:
    delimiter = text.delimiter_of(lines)
    names: list[str] = []
    for start, line in enumerate(lines, 1):  # noqa: B007
        cells = text.split_rows(path, [line], delimiter).get(1)
        if cells and _is_data(cells):
            break
        names = cells or names
    else:
        raise InputError(f"{path} has no rows of numbers. Check that it is the right file.")
    try:
        values = np.loadtxt(lines[start - 1 :], delimiter=delimiter, ndmin=2)
    except ValueError:
        values = _parse_cells(path, lines, start, delimiter)
    names = [name.lstrip("# ") for name in (names[1:] if names[:1] == ["#"] else names)]
    names = names[: text.filled_width(names)] if any(names) else []
    if len(names) != values.shape[1]:
        names = []  # a title, not headings
    if not names and _is_label_row(values):
        names, values = [f"{label:.0f}" for label in values[0]], values[1:]
    if values.shape[1] > 1 and _is_counter(values[:, 0]):
        names, values = names[1:], values[:, 1:]
    return Numbers(values, tuple(names))


def _is_data(cells: list[str]) -> bool:
    """Whether a row is mostly numbers. An empty first cell heads a column of row numbers."""
    values = [text.number(cell) for cell in cells if cell]
    numeric = [value for value in values if value is not None]
    if cells[0].startswith("#") or 2 * len(numeric) <= len(values):
        return False
    return bool(cells[0]) or not _is_counter(np.array(numeric))


def _is_counter(values: Array) -> bool:
    return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _is_label_row(values: Array) -> bool:
    """Rising whole numbers above fractions are headings, such as `0 1 2` or atlas labels."""
    first, rest = values[0], values[1:6]
    rising = len(first) > 2 and (first % 1 == 0).all() and (np.diff(first) > 0).all()
    return bool(rising and (_is_counter(first) or (rest % 1 > 0).any()))


def _parse_cells(path: Path, lines: list[str], start: int, delimiter: str | None) -> Array:
    """The slow way, for gaps and decimal commas, and to say where a file is broken."""
    rows = text.split_rows(path, [""] * (start - 1) + lines[start - 1 :], delimiter)
    rows = {line: cells for line, cells in rows.items() if not cells[0].startswith("#")}
    width = text.usual([len(cells) for cells in rows.values()])
    for line, cells in rows.items():
        if len(cells) != width:
            raise InputError(
                f"{path}, line {line} has {len(cells)} values where other lines have {width}. "
                "The file is cut short or damaged: fetch or export it again."
            )
    width = max(map(text.filled_width, rows.values()))
    table = np.array(list(rows.values()), dtype=object)[:, :width]
    values, is_text = text.numbers(table.ravel())
    for cell in np.flatnonzero(is_text)[:1]:
        raise InputError(
            f"{path}, line {list(rows)[cell // width]}: '{table.flat[cell]}' in column "
            f"{cell % width + 1} is not a number. Correct or remove it."
        )
    return values.reshape(table.shape)

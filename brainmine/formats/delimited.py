"""A matrix of numbers as text, with or without headings and a row index."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError
from brainmine.formats import text

PEEKED_ROWS = 16
MAX_CELLS = 50_000_000
SPREADSHEET_ERROR = re.compile(r"(?i)#(N/A|[A-Z/0]+[!?])")
INDEX_HEADING = re.compile(r"(?i)|unnamed: 0|(time|frame|index|vol|scan|sec|onset).*|t|tr")


@dataclass(frozen=True)
class Numbers:
    values: Array
    names: tuple[str, ...] = ()
    """The column headings, if the file has any."""


def check_size(file: object, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_CELLS:
        raise InputError(
            f"{file} has {shape[0]:,} rows and {shape[1]:,} columns, over the limit of "
            f"{MAX_CELLS:,} numbers. Give one run's regions, not its voxels."
        )


def read_delimited(path: Path, words: bool) -> Numbers:
    return _parse(path, text.read_text(path).splitlines(), words)


def peek_delimited(path: Path) -> tuple[tuple[int, ...], tuple[str, ...]]:
    lines = text.read_text(path).splitlines()
    filled = [at for at, line in enumerate(lines) if line.strip(" \t,;") and not _is_comment(line)]
    head = _parse(path, lines[: filled[PEEKED_ROWS]] if len(filled) > PEEKED_ROWS else lines)
    shape = len(head.values) + len(filled[PEEKED_ROWS:]), head.values.shape[1]
    check_size(path, shape)
    return shape, head.names


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not SPREADSHEET_ERROR.match(line)


@np.errstate(invalid="ignore", over="ignore")  # the diagonal of a Fisher z is infinite
def _parse(path: Path, lines: list[str], words: bool = False) -> Numbers:
    delimiter = text.delimiter_of(lines)
    start, above = _find_data(path, lines, delimiter)
    body = ["" if _is_comment(line) else line for line in lines[start:]]
    check_size(path, (len(body), len(body[0].split(delimiter))))
    try:
        gapped = (line.replace("n/a", "nan") for line in body)
        values = np.loadtxt(gapped, delimiter=delimiter, ndmin=2, comments=None)
    except ValueError:
        values = _parse_cells(path, [""] * start + body, delimiter, words)

    width = values.shape[1]
    counted = width > 1 and _counts_rows(values)
    # R leaves the heading of its row names out.
    headings = [cells for cells in above if len(cells) == width or len(cells) == width - counted]
    if len(headings) > 1 and width > 1:
        raise InputError(
            f"{path} has {len(headings)} rows of headings ({headings[0][-1]}, {headings[1][-1]}). "
            "Keep only the one that names the columns."
        )
    names = [""] * (width - len(headings[0])) + headings[0] if headings else []
    if counted and (not names or INDEX_HEADING.fullmatch(names[0]) or _is_counter(values[:, 0])):
        names, values = names[1:], values[:, 1:]
    return Numbers(values, tuple(names))


def _find_data(path: Path, lines: list[str], delimiter: str | None) -> tuple[int, list[list[str]]]:
    """The index of the first line of data, and the cells of what may be headings above it."""
    rows = (text.split_rows(path, [line], delimiter).get(1) for line in lines)
    filled = ((at, cells[: text.filled_width(cells)]) for at, cells in enumerate(rows) if cells)
    above: list[list[str]] = []
    comments: list[list[str]] = []
    for at, cells in filled:
        if _is_comment(lines[at]):
            comments = [[cell.lstrip("# ") for cell in cells if cell != "#"]]
            continue
        values = _values(cells)
        if sum(map(_is_word, cells)) >= max(np.isfinite(values).sum(), 1):
            above.append(cells)
            continue
        if _are_labels(values):
            following = list(islice(filled, 3))
            if following and _heads(values, [_values(cells) for _, cells in following]):
                return following[0][0], [*above, cells]
        return at, above or comments
    raise InputError(f"{path} has no rows of numbers. Check that it is the right file.")


def _values(cells: list[str]) -> Array:
    return text.numbers(np.array(cells, dtype=object))[0]


def _is_word(cell: str) -> bool:
    return text.number(cell) is None and not SPREADSHEET_ERROR.match(cell)


def _are_labels(values: Array) -> bool:
    """Distinct whole numbers, perhaps after the heading of a row index."""
    labels = values[1:] if np.isnan(values[0]) else values
    return len(set(labels)) == len(labels) > 2 and bool((labels % 1 == 0).all())


def _heads(labels: Array, rows: list[Array]) -> bool:
    """Whether whole numbers are headings, such as `0 1 2` or atlas labels, and not a frame."""

    def rises(values: Array) -> bool:
        return bool((np.diff(values[1:]) > 0).all())

    unlike = len(labels) > 8 and rises(labels) and not any(map(rises, rows))
    return unlike or _is_counter(labels[1:] - labels[1]) or any((row % 1 > 0).any() for row in rows)


def _is_counter(values: Array) -> bool:
    return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _counts_rows(values: Array) -> bool:
    """Whether the first column is a row number, a time or a label, rather than a signal."""
    first, steps = values[:, 0], np.diff(values[:, 0])
    if len(first) < 6 or not (steps > 0).all():
        return _is_counter(first)
    alone_whole = (first % 1 == 0).all() and (values[:, 1:] % 1 > 0).any()
    return bool(alone_whole or np.allclose(steps, steps[0], rtol=1e-3))


def _parse_cells(path: Path, lines: list[str], delimiter: str | None, words: bool) -> Array:
    """The slow way, for gaps and decimal commas, and to say where a file is broken."""
    rows = text.split_rows(path, lines, delimiter)
    width = text.usual([len(cells) for cells in rows.values()])
    for line, cells in rows.items():
        if len(cells) != width:
            raise InputError(
                f"{path}, line {line} has {len(cells)} values where other lines have {width}. "
                "The file is cut short or damaged: fetch or export it again."
            )
    width = max(map(text.filled_width, rows.values()))
    table = np.array(list(rows.values()), dtype=object)[:, :width]
    if words:
        values = text.numbers(text.ungrouped(table.ravel()))[0].reshape(table.shape)
        table[:, np.isnan(values).all(axis=0)] = "n/a"
    return cell_values(path, table, list(rows))


def cell_values(path: Path, table: Array, lines: list[int], first_column: int = 1) -> Array:
    def place(cell: int) -> str:
        row, column = divmod(cell, table.shape[1])
        return f"{path}, line {lines[row]}: '{table.flat[cell]}' in column {column + first_column}"

    with suppress(ValueError):
        if "_" not in "".join(table.flat):
            return np.where(table == "n/a", "nan", table).astype(float)
    cells = text.ungrouped(table.ravel())
    values, is_text = text.numbers(cells)
    for cell in np.flatnonzero(is_text)[:1]:
        raise InputError(f"{place(cell)} is not a number. Correct or remove it.")
    unclear = text.ambiguous_comma(cells)
    if unclear is not None and any(map(text.THOUSANDS.fullmatch, cells)):
        raise InputError(
            f"{place(unclear)} has a comma that could mark decimals or thousands. Save the file "
            "with decimal points and no thousands separator."
        )
    return values.reshape(table.shape)

"""Splitting text files into cells, as people and spreadsheets save them."""

import csv
import gzip
import re
import zlib
from collections import Counter
from io import TextIOWrapper
from pathlib import Path
from unicodedata import normalize

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError

MISSING = frozenset({"", "n/a", "na", "nan", "#n/a"})
DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([,.'\s])\d{3}(?:\1\d{3})*)(?:(?!\1)([.,])\d+)?")
SAMPLED_LINES = 50
MAX_BYTES = 1 << 30


def read_text(path: Path, most_bytes: int = MAX_BYTES) -> str:
    """A UTF-8 file, which is gzipped if its name ends in `.gz`."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as stream, TextIOWrapper(stream, "utf-8-sig") as decoded:
            stream.seek(most_bytes)
            if stream.read(1):
                limit = f"{most_bytes >> 30} GiB" if most_bytes >> 30 else f"{most_bytes >> 20} MiB"
                raise InputError(
                    f"{path} is over {limit}, the limit for such text. Split it, or leave out the "
                    "columns that are not used."
                )
            stream.seek(0)
            return decoded.read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 CSV or TSV.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"cannot unpack {path}: {error}. Fetch or pack it again.") from None
    except OSError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"cannot read {path}: {error.strerror or error}. Check the path and its permissions."
    )


def folded(cell: str) -> str:
    """Text without its letter case, stray spaces and way of writing accents."""
    return " ".join(normalize("NFC", cell).replace("\N{ZERO WIDTH SPACE}", "").split()).casefold()


def delimiter_of(lines: list[str]) -> str | None:
    """The first of tab, semicolon and comma that splits most lines; None for spaces."""
    sample = [line for line in lines[: 20 * SAMPLED_LINES] if line.strip()][:SAMPLED_LINES]
    bare = [re.sub(r'"[^"]*"', "", line) for line in sample]
    for delimiter in "\t;,":
        if 2 * sum(delimiter in line for line in bare) > len(bare):
            spaced_decimals = delimiter == "," and all(
                DECIMAL_COMMA.fullmatch(cell) for cell in bare[-1].split()
            )
            return None if spaced_decimals and len(bare[-1].split()) > 1 else delimiter
    return None


def split_rows(path: Path, lines: list[str], delimiter: str | None) -> dict[int, list[str]]:
    """The stripped cells of each line that has any, by line number."""
    if delimiter is None:
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter or " ", skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num}: {error}. Look for an unclosed quotation mark."
        ) from None
    return {line: cells for line, cells in rows if any(cells)}


def filled_width(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return max(index for index, cell in enumerate(cells) if cell) + 1


def usual(values: list[int]) -> int:
    """The most common value; the largest of several."""
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value))


def number(cell: str) -> float | None:
    """The cell's value, NaN if it is marked missing, or None if it is text."""
    if "," in cell and DECIMAL_COMMA.fullmatch(cell):
        cell = cell.replace(",", ".")
    try:
        return None if "_" in cell else float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan if cell.casefold() in MISSING else None


def numbers(cells: Array) -> tuple[Array, Array]:
    """The values of a column of cells, and which cells are text instead."""
    parsed = [number(cell) for cell in cells]
    return np.array(parsed, dtype=float), np.array([value is None for value in parsed], dtype=bool)


def ungrouped(cells: Array) -> Array:
    """A column without its marks between thousands, if a cell proves them and all agree."""
    for match in filter(None, map(GROUPED.fullmatch, cells)):
        mark = match[1]
        if match[2] or mark not in ",." or match.string.count(mark) > 1:
            marked = (GROUPED.fullmatch(cell) for cell in cells if mark in cell)
            if all(other and other[1] == mark for other in marked):
                return np.array([cell.replace(mark, "") for cell in cells], dtype=object)
            break
    return cells


def ambiguous_comma(cells: Array) -> int | None:
    """The first cell whose comma may mark thousands, unless another shows that it cannot."""
    commas = [index for index, cell in enumerate(cells) if "," in cell]
    if any("." in cell for cell in cells) or all(THOUSANDS.fullmatch(cells[i]) for i in commas):
        return next(iter(commas), None)
    return None

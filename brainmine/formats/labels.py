"""Atlas label tables, as their authors ship them."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np

from brainmine.core.errors import InputError, listing
from brainmine.formats import text

NAME_HEADINGS = ("name", "roi name", "label", "region", "roi")
COLOUR = re.compile(r"#[0-9a-fA-F]{6,8}")


def _whole(cell: str) -> int | None:
    value = text.number(cell)
    return int(value) if value is not None and value.is_integer() else None


def _join_words(cells: list[str]) -> list[str]:
    """Where spaces separate columns, a run of words is one name."""
    runs = groupby(cells, lambda cell: text.number(cell) is None)
    return [cell for is_text, run in runs for cell in ([" ".join(run)] if is_text else run)]


def read_labels(path: Path, present: set[int] | None = None) -> dict[int, str]:
    """Names by label, without the background. Rows are joined on the label, never by position.

    The label is the column of distinct whole numbers that best matches the image's
    labels (`present`), and the name is the column headed so, or else the longest text.
    """
    lines = [line for line in text.read_text(path).splitlines() if not line.startswith("#")]
    delimiter = text.delimiter_of(lines)
    rows = list(text.split_rows(path, lines, delimiter).values())
    heading: list[str] = []
    while rows and all(_whole(cell) is None for cell in rows[0]):
        heading = [cell.casefold() for cell in rows.pop(0)]
    columns = list(zip(*(rows if delimiter else map(_join_words, rows)), strict=False))
    whole = [[_whole(cell) for cell in column] for column in columns]
    indices = [[i for i in column if i is not None] for column in whole if None not in column]
    indices = [column for column in indices if len(set(column)) == len(column)]
    names = [column for column in columns if text.numbers(np.array(column))[1].any()]
    names = [column for column in names if not COLOUR.fullmatch(column[0])]
    if not indices or not names:
        raise InputError(
            f"{path} needs a column of distinct whole-number labels and a column of names. "
            "Write one `label<TAB>name` row per region."
        )
    labels = max(indices, key=lambda column: len(set(column) & (present or set())))
    named = max(names, key=lambda column: (len(set(column)), sum(map(len, column))))
    headed = dict(zip(heading, columns, strict=False))
    named = next((headed[word] for word in NAME_HEADINGS if headed.get(word) in names), named)
    table = {label: name for label, name in zip(labels, named, strict=True) if label != 0}
    if present is not None and set(table) != present:
        sides = {"the table": set(table) - present, "the image": present - set(table)}
        only = [
            f"only in {side}: {listing(sorted(found))}" for side, found in sides.items() if found
        ]
        raise InputError(
            f"{path} names {len(table)} regions and the atlas image has {len(present)} "
            f"({'; '.join(only)}). Use the table of this edition of the atlas."
        )
    return table

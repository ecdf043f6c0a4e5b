"""Atlas label tables, as their authors ship them."""

from pathlib import Path

import numpy as np

from brainmine.core.errors import InputError, listing
from brainmine.formats import text


def _whole(cell: str) -> int | None:
    value = text.number(cell)
    return int(value) if value is not None and value.is_integer() else None


def read_labels(path: Path, present: set[int] | None = None) -> dict[int, str]:
    """Names by label, without the background. Rows are joined on the label, never by position.

    The label is the column of distinct whole numbers that best matches the image's
    labels (`present`), and the name is the text column with the longest entries.
    """
    lines = [line for line in text.read_text(path).splitlines() if not line.startswith("#")]
    rows = list(text.split_rows(path, lines, text.delimiter_of(lines)).values())
    heading: list[str] = []
    while rows and all(_whole(cell) is None for cell in rows[0]):
        heading = [cell.casefold() for cell in rows.pop(0)]
    columns = list(zip(*rows, strict=False))
    whole = [[_whole(cell) for cell in column] for column in columns]
    indices = [[i for i in column if i is not None] for column in whole if None not in column]
    indices = [column for column in indices if len(set(column)) == len(column)]
    names = [column for column in columns if text.numbers(np.array(column))[1].any()]
    if not indices or not names:
        raise InputError(
            f"{path} needs a column of distinct whole-number labels and a column of names. "
            "Write one `label<TAB>name` row per region."
        )
    labels = max(indices, key=lambda column: len(set(column) & (present or set())))
    named = max(names, key=lambda column: (len(set(column)), sum(map(len, column))))
    if "name" in heading[: len(columns)]:
        named = columns[heading.index("name")]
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

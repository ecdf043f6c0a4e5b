"""Files that hold one connectivity matrix, and what its numbers are."""

import re
from pathlib import Path
from typing import Literal

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError
from brainmine.formats import text
from brainmine.formats.delimited import Numbers, cell_values
from brainmine.formats.labels import MAX_REGIONS
from brainmine.formats.matrices import ArrayFile, peek, read_numbers

GivenScale = Literal["correlation", "fisher-z", "counts", "weights", "probability", "binary"]

ROUNDING = 1e-4
# The Fisher z of the largest correlation below 1 that double precision holds.
LARGEST_Z = 19
LARGEST_EDGE = 1e30
TITLE_LINES = 8
NUMBERED = re.compile(r"([1-9]\d{0,2}(?:[,.'\s]\d{3})+|\d+)(?:[.,]0{1,2})?")


def _label(cell: str) -> str:
    """A label without the marks that a spreadsheet's number format gave it."""
    if match := NUMBERED.fullmatch(cell):
        return re.sub(r"\D", "", match[1])
    value = text.number(cell)
    return f"{value:.0f}" if value is not None and value.is_integer() else cell


def _framed(path: Path) -> Numbers | None:
    """A matrix with the same labels above it and down its side, as pandas and R write it."""
    lines = text.read_text(path).splitlines()
    delimiter = text.delimiter_of(lines)
    last = next((line for line in reversed(lines) if line.strip(" \t,;")), "")
    ends = [*text.split_rows(path, [*lines[:TITLE_LINES], last], delimiter).values()]
    if not any(_label(ends[-1][0]) in map(_label, filter(None, row[1:])) for row in ends[:-1]):
        return None  # which spares splitting every line of a bare matrix
    rows = text.split_rows(path, lines, delimiter)
    size = max(map(text.filled_width, rows.values())) - 1
    if not 1 < size < len(rows):
        return None
    (_, head), *body = list(rows.items())[-size - 1 :]
    head = head[: text.filled_width(head)]
    names = tuple(_label(row[0]) for _, row in body)
    if tuple(map(_label, head[-size:])) != names or any(len(row) <= size for _, row in body):
        return None
    cells = np.array([row[1 : size + 1] for _, row in body], dtype=object)
    if all(text.number(name) is not None for name in names):
        # Edges can pass for labels. Labels are whole, and leave the corner alone without a number.
        corner = text.number(head[0]) if len(head) > size else None
        hollow = np.isnan(text.numbers(np.diag(cells))[0]).all()
        whole = len(set(names)) == size and all(name.isdigit() for name in names)
        if not whole or (corner is not None and (hollow or not np.isnan(corner))):
            return None
    return Numbers(cell_values(path, cells, [line for line, _ in body], 2), names)


def _check_regions(path: ArrayFile, shape: tuple[int, ...]) -> None:
    if shape[0] != shape[1] or shape[0] < 2:
        raise InputError(
            f"{path} has {shape[0]} rows and {shape[1]} columns, so it is not a connectivity "
            "matrix. If it holds time series, list it under `timeseries`."
        )
    if shape[0] > MAX_REGIONS:
        raise InputError(
            f"{path} has {shape[0]:,} regions; the limit is {MAX_REGIONS:,}. Use a coarser atlas."
        )


def _check_points(path: ArrayFile, edges: Array) -> None:
    """Among whole counts, `1.204` is likelier to be 1204."""
    edges = edges[edges > 0]
    pointed = edges[edges % 1 > 0]
    few = 0 < 2 * len(pointed) < len(edges) and edges.max() < 1000
    if few and pointed.min() > 1 and (pointed == pointed.round(3)).all():
        for value in pointed[pointed != pointed.round(2)][:1]:
            raise InputError(
                f"{path} has {value:.3f} among whole numbers, so its point could mark decimals or "
                "thousands. Save it with no thousands separator, or as .npy."
            )


def read_connectome(given: Path | ArrayFile) -> Numbers:
    """A symmetric matrix; one triangle will do."""
    path = ArrayFile.of(given)
    if not path.is_text:
        _check_regions(path, peek(path)[0])
    numbers = (path.is_text and _framed(path.path)) or read_numbers(path)
    _check_regions(path, numbers.values.shape)
    values = numbers.values.astype(float)
    lower, upper = np.tril_indices(len(values), -1), np.tril_indices(len(values), -1)[::-1]
    for empty, full in ((lower, upper), (upper, lower)):
        if not np.nan_to_num(values[empty]).any() and np.nan_to_num(values[full]).any():
            values[empty] = values[full]
    if (np.abs(values[~np.eye(len(values), dtype=bool)]) > LARGEST_EDGE).any():
        raise InputError(f"{path} has infinite edges. Remove the repeated region, or write NaN.")
    if path.is_text:
        _check_points(path, values[lower])
    size = np.nan_to_num(np.abs(values[lower])).max()
    apart = ~np.isclose(values[lower], values[upper], rtol=0, atol=ROUNDING * size, equal_nan=True)
    for at in np.flatnonzero(apart)[:1]:
        row, column = lower[0][at], lower[1][at]
        raise InputError(
            f"{path} is not symmetric: row {row + 1}, column {column + 1} is "
            f"{values[row, column]:g}, but its mirror is {values[column, row]:g}. Graphs here are "
            "undirected, so average the two directions."
        )
    values[lower] = values[upper]
    return Numbers(values, numbers.names)


def possible_scales(matrix: Array) -> list[GivenScale]:
    """The scales that a matrix could be on."""
    diagonal, edges = np.diag(matrix), matrix[np.triu_indices(len(matrix), 1)]
    edges = edges[np.isfinite(edges)]
    largest, signed = np.abs(edges).max(initial=0), bool((edges < 0).any())
    whole, bounded = bool((edges % 1 == 0).all()), largest <= 1 + ROUNDING
    filled = diagonal[np.nan_to_num(diagonal) != 0]
    unit = len(filled) > 0 and bool(np.allclose(filled, 1, rtol=0, atol=ROUNDING))
    fits: dict[GivenScale, bool] = {
        "binary": whole and bounded and not signed,
        "counts": not signed,
        "correlation": bounded and not (np.abs(filled) > 1 + ROUNDING).any(),
        "fisher-z": largest < LARGEST_Z and not (unit and bounded),
        "probability": bounded and not signed,
        "weights": True,
    }
    return [scale for scale, possible in fits.items() if possible]


def evident_scale(matrix: Array) -> GivenScale | None:
    """The scale that the numbers themselves show, if they do."""
    diagonal, possible = np.diag(matrix), possible_scales(matrix)
    edges = np.nan_to_num(matrix[np.triu_indices(len(matrix), 1)])
    if np.isinf(diagonal).any():
        return "fisher-z"
    if not edges.any():
        return None
    if (edges % 1 == 0).all() and "counts" in possible:
        return possible[0]
    if "correlation" in possible:
        return None if "fisher-z" in possible else "correlation"
    hollow = not np.nan_to_num(diagonal).any()
    return "fisher-z" if hollow and "fisher-z" in possible and (edges < 0).any() else None

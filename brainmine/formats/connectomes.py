"""Files that hold one connectivity matrix, and what its numbers are."""

from pathlib import Path
from typing import Literal

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError
from brainmine.formats import text
from brainmine.formats.matrices import Numbers, read_numbers

GivenScale = Literal["correlation", "fisher-z", "counts", "weights", "probability", "binary"]

ROUNDING = 1e-4
# The Fisher z of the largest correlation below 1 that double precision holds.
LARGEST_Z = 19


def _with_row_names(path: Path) -> Numbers | None:
    """A matrix with the same names above it and down its side, as pandas and R write it."""
    lines = text.read_text(path).splitlines()
    rows = list(text.split_rows(path, lines, text.delimiter_of(lines)).values())
    names = [row[0] for row in rows[1:]]
    if not names or rows[0][-len(names) :] != names or {len(r) for r in rows[1:]} != {len(rows)}:
        return None
    values, is_text = text.numbers(np.array([row[1:] for row in rows[1:]], dtype=object).ravel())
    return None if is_text.any() else Numbers(values.reshape(len(names), -1), tuple(names))


def _is_framed(values: Array) -> bool:
    """Whether the first row and column are the same labels, about an empty corner."""
    gaps, labels = np.isnan(np.diag(values)), values[0, 1:]
    distinct = len(set(labels)) == len(labels) and (labels % 1 == 0).all()
    return bool(gaps[0] and not gaps.all() and distinct and (labels == values[1:, 0]).all())


def _read(path: Path) -> Numbers:
    is_text = path.suffix.lower() != ".npy"
    try:
        with np.errstate(invalid="ignore"):  # the diagonal of a Fisher z is infinite
            numbers = read_numbers(path)
    except InputError:
        if is_text and (named := _with_row_names(path)):
            return named
        raise
    # Atlas labels can pass for edges. They leave a column too many, or the corner alone empty.
    values = numbers.values
    if len(values) != values.shape[1]:
        return (is_text and _with_row_names(path)) or numbers
    if is_text and not numbers.names and _is_framed(values):
        return Numbers(values[1:, 1:], tuple(f"{label:.0f}" for label in values[0, 1:]))
    return numbers


def read_connectome(path: Path) -> Numbers:
    """A symmetric matrix; one triangle will do."""
    numbers = _read(path)
    values = numbers.values.astype(float)
    if len(values) != values.shape[1] or len(values) < 2:
        raise InputError(
            f"{path} has {len(values)} rows and {values.shape[1]} columns, so it is not a "
            "connectivity matrix. If it holds time series, list it under `timeseries`."
        )
    lower, upper = np.tril_indices(len(values), -1), np.tril_indices(len(values), -1)[::-1]
    for empty, full in ((lower, upper), (upper, lower)):
        if not np.nan_to_num(values[empty]).any() and np.nan_to_num(values[full]).any():
            values[empty] = values[full]
    if np.isinf(values[lower]).any():
        raise InputError(f"{path} has infinite edges. Remove the repeated region, or write NaN.")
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

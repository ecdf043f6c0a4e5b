"""How a table's headings and values read on the page."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from brainmine.report.wording import LABELS, number, p_value

HEADINGS = LABELS | {
    "rank": "#",
    "name": "Biomarker",
    "versus": "Minus",
    "p_permutation": "Permutation p",
    "p_uncorrected": "Uncorrected p",
    "p_corrected": "Corrected p",
    "p_both": "p for both views",
    "q_fdr": "FDR q",
    "stability": "Bootstrap frequency",
    "replication": "In both halves",
    "split_half": "Split-half stability",
    "simple_model": "Simple model on",
    "model_gain": "This model gains",
    "view_adds": "The view adds",
    "at_least": "Named by at least",
    "out_of": "Of methods",
    "expected": "Expected by chance",
    "votes": "Named by",
    "median": "Cohort median",
}
COUNTS = {"features", "samples"}
SHARES = {"stability", "replication", "support", "split_half"}
FINE = {"difference", "model_gain", "view_adds"}
ANY_SCALE = {"weight", "value", "median", "expected"}
LONGEST_TEXT = 240


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    """What a number is sorted by."""
    interval: str = ""


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    numeric: list[bool]
    rows: list[list[Cell]]
    total: int


def heading(column: str) -> str:
    if column.startswith("share_"):
        return f"Share of {column.removeprefix('share_')}"
    return HEADINGS.get(column, column.replace("_", " ").capitalize())


def _number(column: str, value: float) -> str:
    if column.startswith(("p_", "q_")):
        return p_value(value)
    if column in COUNTS or (isinstance(value, int) and column not in SHARES):
        return f"{value:,.0f}"
    if column in ANY_SCALE or (column == "effect" and 0 < abs(value) < 0.1):
        style = ",.0f" if abs(value) >= 100 else ".3g" if abs(value) >= 1 else ".2g"
        return format(value, style)
    return number(value, 3 if column in FINE else 2)


def _cell(column: str, row: dict[str, Any]) -> Cell:
    value = row[column]
    if isinstance(value, str):
        return Cell(value if len(value) <= LONGEST_TEXT else f"{value[:LONGEST_TEXT]}…")
    if pd.isna(value):
        return Cell("")
    ends = [row.get(f"{column}_{end}") for end in ("low", "high")]
    interval = " to ".join(_number(column, end) for end in ends if pd.notna(end))  # type: ignore[arg-type]
    return Cell(_number(column, value), value, interval)


def grid(table: pd.DataFrame, most: int, headings: dict[str, str] | None = None) -> Grid:
    """The first rows, with each interval under its estimate and without empty columns."""
    shown = table.head(most)
    ends = {f"{column}_{end}" for column in table for end in ("low", "high")}
    columns = [c for c in table if c not in ends and shown[c].notna().any()]
    return Grid(
        [(headings or {}).get(column) or heading(column) for column in columns],
        [pd.api.types.is_numeric_dtype(table[column]) for column in columns],
        [[_cell(column, row) for column in columns] for row in shown.to_dict("records")],
        len(table),
    )

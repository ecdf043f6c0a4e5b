"""Arrays in memory, as the views that a study's sources would make of their files."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError, listing, suggest
from brainmine.core.layouts import Columns, Edges, Layout, Scale
from brainmine.core.regions import Regions
from brainmine.core.view import View
from brainmine.core.voxels import Voxels
from brainmine.formats.connectomes import ROUNDING, GivenScale, possible_scales
from brainmine.imaging.connectivity import MEASURES, Kind, connect, graph_of
from brainmine.methods.tensors.views import shape_of


def as_table(given: Any) -> Any:
    """A data frame gets text headings, the only ones whose order scikit-learn checks."""
    if not isinstance(given, pd.DataFrame):
        return given
    if len(coded := given.select_dtypes("category").columns):
        raise InputError(
            f"{listing(coded)} holds categories, which would be read as measures. "
            "Make indicators with `pandas.get_dummies`."
        )
    return given.rename(columns=str)


def columns_view(values: Array, names: Sequence[str], columns: Any) -> View:
    """One column or several, by name or by position."""

    def position(column: Any) -> int:
        if isinstance(column, str):
            if column not in names:
                raise InputError(f"there is no column '{column}'. {suggest(column, names)}")
            return names.index(column)
        is_position = isinstance(column, Integral) and not isinstance(column, bool)
        if not is_position or not -len(names) <= column < len(names):
            raise InputError(
                f"{column} is not a column. Give names, or positions from 0 to {len(names) - 1}."
            )
        return column % len(names)

    several = isinstance(columns, Iterable) and not isinstance(columns, str)
    at = list(dict.fromkeys(map(position, columns if several else [columns])))
    return View.of(values[:, at], Columns.named(tuple(names[column] for column in at)))


def _headings(scan: Any) -> tuple[str, ...] | None:
    """Those of a data frame, unless they only count its columns."""
    if not isinstance(scan, pd.DataFrame) or list(scan) == list(range(scan.shape[1])):
        return None
    return tuple(map(str, scan))


def _graph_view(scans: Sequence[Any], graphs: Sequence[Array], scale: Scale) -> View:
    if not graphs:
        raise InputError("X has no samples.")
    if len(sizes := {len(graph) for graph in graphs}) > 1:
        raise InputError(
            f"the samples have {listing(sorted(sizes))} regions. Give each the same "
            "regions, as columns, with NaN for those that it lacks."
        )
    if len(headings := set(map(_headings, scans))) > 1:
        raise InputError("the samples' headings differ. Give all the same columns, in one order.")
    edges = Edges(Regions.numbered(sizes.pop(), headings.pop()), scale)
    values = np.array([edges.vectors(graph) for graph in graphs], dtype=np.float32)
    if len(rows := np.flatnonzero(np.isnan(values).all(axis=1))):
        raise InputError(
            f"sample {listing(rows)} has no two usable regions. A region is lost if it is flat, "
            "or NaN in any frame, so drop censored frames instead of marking them."
        )
    if len(rows := np.flatnonzero(np.isinf(values).any(axis=1))):
        raise InputError(f"sample {listing(rows)} has infinite edges. Use NaN for missing ones.")
    return View.of(values, edges)


def series_view(given: Any, kind: Kind) -> View:
    if kind not in MEASURES:
        raise InputError(f"unknown connectivity '{kind}'. {suggest(str(kind), MEASURES)}")
    scans = list(given)
    if any(np.ndim(series) != 2 or len(series) < 3 for series in scans):
        raise InputError("time series are a list of arrays, each of 3 or more frames x regions.")
    graphs = [connect(np.asarray(series, dtype=float), kind).weights for series in scans]
    return _graph_view(scans, graphs, MEASURES[kind].scale)


def _graph(matrix: Array, row: int, scale: GivenScale | None) -> Array:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"matrix {row} has the shape {matrix.shape}, not regions x regions.")
    if not np.allclose(matrix, matrix.T, rtol=ROUNDING, equal_nan=True):
        raise InputError(f"matrix {row} is not symmetric. Give both triangles the same values.")
    if scale not in (possible := possible_scales(matrix)):
        cause = f"matrix {row} is not on the scale {scale}" if scale else "matrices need a scale"
        raise InputError(f"{cause}. Set `scale`: {listing(possible)}.")
    assert scale
    return graph_of(matrix, scale)


def matrices_view(given: Any, scale: GivenScale | None) -> View:
    scans = list(given)
    graphs = [_graph(np.array(one, dtype=float), row, scale) for row, one in enumerate(scans)]
    return _graph_view(scans, graphs, "fisher-z" if scale in (None, "correlation") else scale)


def images_view(given: Any) -> View:
    images = np.asarray(given, dtype=np.float32)
    if images.ndim not in (3, 4):
        raise InputError(f"images are samples x two or three axes, not {images.shape}.")
    if np.isinf(images).any():
        raise InputError("the images have infinite values. Use NaN for missing voxels.")
    return View.of(images.reshape(len(images), -1), Voxels.of_shape(images.shape[1:]))


def check_same(given: Layout, fitted: Layout) -> None:
    """Refuse scans whose features are not those that were fitted."""
    if (shape := shape_of(given)) != shape_of(fitted):
        raise InputError(f"X gives samples of shape {shape}, but fitting saw {shape_of(fitted)}.")
    if isinstance(given, Edges) and isinstance(fitted, Edges):
        for name, wanted in zip(given.regions.names, fitted.regions.names, strict=True):
            if name != wanted:
                raise InputError(
                    f"X has the region '{name}' where fitting saw '{wanted}'. Give it the same "
                    "headings, in the same order."
                )

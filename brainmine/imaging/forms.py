"""Conversions of one scan's graph into the features that a method asks for.

Each involves that scan alone, so it is computed once, outside the folds.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.layouts import Edges, Layout
from brainmine.imaging.connectivity import embed, matrix_log


@dataclass(frozen=True)
class Form:
    layout: Callable[[Edges], Layout]
    features: Callable[[Array, Edges], Array]


def _log_edges(graph: Array, edges: Edges) -> Array:
    usable = np.isfinite(graph).sum(axis=0) > 1
    correlation = np.nan_to_num(np.tanh(graph[np.ix_(usable, usable)], dtype=float))
    np.fill_diagonal(correlation, 1)
    return edges.vectors(embed(matrix_log(correlation), usable))


FORMS: dict[str | None, Form] = {
    None: Form(lambda edges: edges, lambda graph, edges: edges.vectors(graph)),
    "matrix-log": Form(lambda edges: replace(edges, scale="matrix-log"), _log_edges),
}

"""What the columns of a view are, so that every feature knows its edge or measure."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from brainmine.core.arrays import Array
from brainmine.core.regions import Regions
from brainmine.core.stored import Stored

Representation = Literal["vector", "graph", "tensor"]
Scale = Literal[
    "fisher-z",
    "partial-z",
    "covariance",
    "matrix-log",
    "counts",
    "weights",
    "probability",
    "binary",
]


class Layout(Stored, ABC):
    """Describes the features of a view."""

    representation: ClassVar[Representation]
    shares_unit: ClassVar[bool]
    """Whether features can be compared as they are, without standardising each."""

    @property
    @abstractmethod
    def size(self) -> str:
        """In words, such as "116 regions"."""

    @property
    @abstractmethod
    def features(self) -> pd.DataFrame:
        """One row per feature: `kind`, `name`, and whatever else locates it."""


@dataclass(frozen=True, eq=False)
class Columns(Layout, tag="columns"):
    """Columns of a table. A category has one indicator per level, named `column=level`."""

    names: tuple[str, ...]
    sources: tuple[str, ...]
    """The table column behind each feature."""
    groups: tuple[str, ...]
    """The region, or other group, that each feature measures."""

    representation = "vector"
    shares_unit = False

    @classmethod
    def named(cls, names: tuple[str, ...]) -> "Columns":
        return cls(names, names, names)

    @property
    def size(self) -> str:
        return f"{len(self.names):,} features"

    @cached_property
    def features(self) -> pd.DataFrame:
        return pd.DataFrame({"kind": "feature", "name": self.names})

    def pick(self, keep: Array) -> "Columns":
        parts = (self.names, self.sources, self.groups)
        return Columns(*(tuple(part[i] for i in np.flatnonzero(keep)) for part in parts))


@dataclass(frozen=True, eq=False)
class Edges(Layout, tag="edges"):
    """The upper triangle, row by row, of graphs on shared regions."""

    regions: Regions
    scale: Scale

    representation = "graph"
    shares_unit = True

    @property
    def size(self) -> str:
        return f"{len(self.regions):,} regions"

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        first, second = np.triu_indices(len(self.regions), 1)
        return first, second

    @cached_property
    def features(self) -> pd.DataFrame:
        def joined(texts: tuple[str, ...], link: str) -> list[str]:
            return [f"{texts[i]}{link}{texts[j]}" for i, j in zip(*self.pairs, strict=True)]

        names, labels = joined(self.regions.names, " - "), joined(self.regions.labels, "-")
        return pd.DataFrame({"kind": "edge", "name": names, "edges": labels})

    def vectors(self, matrices: Array) -> Array:
        return matrices[..., self.pairs[0], self.pairs[1]]

    def matrices(self, vectors: Array, diagonal: float = 0.0) -> Array:
        size = len(self.regions)
        matrices = np.full((*vectors.shape[:-1], size, size), diagonal, dtype=float)
        first, second = self.pairs
        matrices[..., first, second] = matrices[..., second, first] = vectors
        return matrices


@dataclass(frozen=True, eq=False)
class NodeMeasures(Columns, tag="node-measures"):
    """Measures of each region of a graph: all regions for one measure, then for the next."""

    edges: Edges
    measures: tuple[str, ...]

    @classmethod
    def of(cls, edges: Edges, measures: tuple[str, ...]) -> "NodeMeasures":
        regions = edges.regions
        distinct = regions.names
        if len(set(distinct)) < len(distinct):
            distinct = tuple(f"{n} [{at}]" for n, at in zip(distinct, regions.labels, strict=True))
        names = tuple(f"{region} ({measure})" for measure in measures for region in distinct)
        return cls(names, names, distinct * len(measures), edges, measures)

    @cached_property
    def features(self) -> pd.DataFrame:
        labels = self.edges.regions.labels * len(self.measures)
        return pd.DataFrame({"kind": "region", "name": self.names, "region": labels})


@dataclass(frozen=True, eq=False)
class Labelled(Layout, tag="labelled"):
    """Graphs with nodes of their own. The columns are counts, for methods that need numbers."""

    node_labels: tuple[str, ...]
    edge_labels: tuple[str, ...]

    representation = "graph"
    shares_unit = False

    @property
    def size(self) -> str:
        return f"{len(self.node_labels):,} node labels"

    @cached_property
    def features(self) -> pd.DataFrame:
        counted = [*(f"nodes labelled {n}" for n in self.node_labels), "edges", "two-edge paths"]
        return pd.DataFrame({"kind": "feature", "name": [f"count of {what}" for what in counted]})

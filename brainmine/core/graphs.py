"""Labelled graphs, which share no nodes and so have no common edge vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.layouts import Labelled
from brainmine.core.stored import Stored
from brainmine.core.view import Matrix, View


def offsets(counts: Sequence[int] | Array) -> Array:
    """Where each run starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def runs(starts: Array, rows: Array) -> tuple[Array, Array]:
    """The new starts of some runs, and the old places of their items."""
    counts = starts[rows + 1] - starts[rows]
    new = offsets(counts)
    return new, np.repeat(starts[rows] - new[:-1], counts) + np.arange(new[-1])


@dataclass(frozen=True, eq=False)
class Graphs(Stored, tag="graphs"):
    """Simple undirected graphs, laid end to end. Labels are numbers from 0."""

    node_starts: Array
    node_labels: Array
    edge_starts: Array
    ends: Array
    """Edges x 2: each edge once, by the places of its nodes in their own graph."""
    edge_labels: Array

    @classmethod
    def of(cls, graphs: Sequence[tuple[Sequence[int], Sequence[Sequence[int]]]]) -> "Graphs":
        """From each graph's node labels and its edges as (node, node, label)."""
        edges = np.array([e for _, own in graphs for e in own], dtype=np.int32).reshape(-1, 3)
        return cls(
            offsets([len(labels) for labels, _ in graphs]),
            np.array([label for labels, _ in graphs for label in labels], dtype=np.int32),
            offsets([len(own) for _, own in graphs]),
            edges[:, :2].copy(),
            edges[:, 2].copy(),
        )

    @classmethod
    def aligned(cls, present: Array, nodes: int) -> "Graphs":
        """From graphs x upper triangle; each node is its own label."""
        pairs = np.column_stack(np.triu_indices(nodes, 1)).astype(np.int32)
        ends = pairs[np.nonzero(present)[1]]
        return cls(
            np.arange(len(present) + 1) * nodes,
            np.tile(np.arange(nodes, dtype=np.int32), len(present)),
            offsets(present.sum(axis=1)),
            ends,
            np.zeros(len(ends), dtype=np.int32),
        )

    def __len__(self) -> int:
        return len(self.node_starts) - 1

    def __getitem__(self, rows: Array) -> "Graphs":
        node_starts, nodes = runs(self.node_starts, rows)
        edge_starts, edges = runs(self.edge_starts, rows)
        labels = self.node_labels[nodes]
        return Graphs(node_starts, labels, edge_starts, self.ends[edges], self.edge_labels[edges])

    def one(self, row: int) -> tuple[Array, Array, Array]:
        """A graph's node labels, edge ends and edge labels."""
        nodes, edges = (slice(*s[row : row + 2]) for s in (self.node_starts, self.edge_starts))
        return self.node_labels[nodes], self.ends[edges], self.edge_labels[edges]

    @cached_property
    def node_graph(self) -> Array:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.node_starts))

    @cached_property
    def edge_graph(self) -> Array:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.edge_starts))

    @cached_property
    def links(self) -> Array:
        """`ends`, with the nodes of all graphs numbered through."""
        return (self.ends + self.node_starts[self.edge_graph, None]).astype(np.int32)

    @cached_property
    def degrees(self) -> Array:
        return np.bincount(self.links.ravel(), minlength=len(self.node_labels))

    @cached_property
    def edge_types(self) -> Array:
        first, second = self.node_labels[self.links].T
        return edge_type(first, self.edge_labels, second)


def edge_type(first: Array, label: Array, second: Array) -> Array:
    """One number for an edge's three labels, which sorts as (lower end, edge, higher end)."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    return (low.astype(np.int64) << 42) | (label.astype(np.int64) << 21) | high


class GraphMatrix(Matrix):
    """Counts that summarise each graph, as `Labelled` names them, with the graphs themselves."""

    def __init__(self, graphs: Graphs, layout: Labelled) -> None:
        known = len(layout.node_labels)
        counts = np.zeros((len(graphs), known + 2), dtype=np.float32)
        seen, degrees = graphs.node_labels < known, graphs.degrees
        np.add.at(counts, (graphs.node_graph[seen], graphs.node_labels[seen]), 1)
        counts[:, -2] = np.diff(graphs.edge_starts)
        counts[:, -1] = np.bincount(graphs.node_graph, degrees * (degrees - 1) / 2, len(graphs))
        super().__init__(counts)
        self.graphs = graphs


def graph_view(graphs: Graphs, layout: Labelled) -> View:
    return View(GraphMatrix(graphs, layout), layout, np.arange(len(graphs)))


def graphs_of(view: View) -> Graphs:
    assert isinstance(view.matrix, GraphMatrix), "numeric preparation keeps only the counts"
    return view.matrix.graphs[view.rows]

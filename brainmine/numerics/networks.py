"""Measures of each node of one graph, from symmetric non-negative weights with a zero diagonal."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from brainmine.core.arrays import Array

NodeMeasure = Literal["strength", "clustering", "efficiency", "centrality", "participation"]


def clustering(weights: Array) -> Array:
    """The geometric mean weight of a node's triangles (Onnela et al. 2005); takes stacks too."""
    roots, degrees = np.cbrt(weights), np.count_nonzero(weights, axis=-1)
    return ((roots @ roots) * roots).sum(axis=-1) / np.maximum(degrees * (degrees - 1), 1)


def efficiency(weights: Array) -> Array:
    """The mean inverse distance to the other nodes, where an edge is 1 / weight long."""
    from scipy.sparse.csgraph import floyd_warshall

    lengths = np.divide(1, weights, out=np.zeros_like(weights), where=weights > 0)
    distances = floyd_warshall(lengths)
    np.fill_diagonal(distances, np.inf)
    return (1 / distances).sum(axis=1) / max(len(weights) - 1, 1)


def centrality(weights: Array) -> Array:
    """The leading eigenvector."""
    return np.abs(np.linalg.eigh(weights)[1][:, -1]) * weights.any()


def participation(weights: Array, modules: Array | None = None) -> Array:
    """How evenly a node's weight spreads over modules; by default the graph's own (Louvain)."""
    if modules is None:
        import networkx as nx

        modules = np.zeros(len(weights), dtype=int)
        found = nx.community.louvain_communities(nx.from_numpy_array(weights), seed=0)
        for number, nodes in enumerate(found):
            modules[list(nodes)] = number
    strengths = weights.sum(axis=1)
    shares = weights @ (modules[:, None] == np.unique(modules))
    shares /= np.where(strengths > 0, strengths, 1)[:, None]
    return (1 - (shares**2).sum(axis=1)) * (strengths > 0)


NODE_MEASURES: dict[str, Callable[[Array], Array]] = {
    "strength": lambda weights: weights.sum(axis=1),
    "clustering": clustering,
    "efficiency": efficiency,
    "centrality": centrality,
    "participation": participation,
}

"""Small random graphs, and slow but plain answers about them."""

from itertools import combinations

import networkx as nx
import numpy as np

from brainmine.core.graphs import Graphs
from brainmine.numerics.subgraphs.aligned import Aligned


def random_aligned(seed, nodes=5, subjects=14, density=0.6, least=2):
    """A space, who has each edge, and who is positive."""
    rng = np.random.default_rng(seed)
    present = rng.random((subjects, nodes * (nodes - 1) // 2)) < density
    positive = rng.permutation(subjects) < subjects // 2 - seed % 3
    return Aligned.of(present, nodes, least), present, positive


def connected_sets(nodes, most):
    pairs = list(combinations(range(nodes), 2))
    sets = (s for size in range(1, most + 1) for s in combinations(range(len(pairs)), size))
    return [s for s in sets if nx.is_connected(nx.Graph(pairs[edge] for edge in s))]


def frequent_sets(present, sets, least):
    held = {s: present[:, list(s)].all(axis=1) for s in sets}
    return {s: own for s, own in held.items() if own.sum() >= least}


def random_labelled(seed, count=6, nodes=5, density=0.55, labels=2, kinds=2):
    rng = np.random.default_rng(seed)
    graphs = []
    for _ in range(count):
        size = nodes - rng.integers(2)
        pairs = [pair for pair in combinations(rng.permutation(size), 2) if rng.random() < density]
        graphs.append((rng.integers(labels, size=size), [(*p, rng.integers(kinds)) for p in pairs]))
    return Graphs.of(graphs)


def as_networkx(graphs):
    made = []
    for row in range(len(graphs)):
        labels, ends, kinds = graphs.one(row)
        graph = nx.Graph()
        graph.add_nodes_from((at, {"label": label}) for at, label in enumerate(labels.tolist()))
        graph.add_weighted_edges_from(np.column_stack([ends, kinds]).tolist(), "label")
        made.append(graph)
    return made

"""Kernels between graphs. Each gives left x right values, and each graph's with itself."""

from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numba import njit
from scipy import sparse

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError
from brainmine.core.graphs import Graphs
from brainmine.numerics.subgraphs.bitsets import lowest, pack, popcount

Gram = tuple[Array, Array, Array]

# A feature that more than this share of the graphs have is cheaper in a dense product.
DENSE_SHARE = 0.04
MOST_CYCLES = 100_000
MOST_STEPS = 10_000
CONVERGED = 1e-10


def cosine(gram: Gram) -> Array:
    values, left, right = gram
    values *= 1 / np.sqrt(np.where(left > 0, left, 1))[:, None]
    values *= 1 / np.sqrt(np.where(right > 0, right, 1))
    return values


@njit(cache=True, nogil=True)
def _add_products(
    values: Array, starts: Array, rows: Array, counts: Array, right: tuple[Array, Array, Array]
) -> None:
    """Add left @ right.T, for the left by graph and the right by feature."""
    other_starts, other_rows, other_counts = right
    for row in range(len(values)):
        for at in range(starts[row], starts[row + 1]):
            for other in range(other_starts[rows[at]], other_starts[rows[at] + 1]):
                values[row, other_rows[other]] += counts[at] * other_counts[other]


def _count_gram(sides: list[tuple[Array, Array, int]]) -> Gram:
    """From (graph, feature) occurrences and the number of graphs, of one side or of two."""
    features, columns = np.unique(np.concatenate([side[1] for side in sides]), return_inverse=True)
    tables = [
        sparse.csr_array((np.ones(len(rows)), (rows, own)), shape=(count, len(features)))
        for (rows, _, count), own in zip(sides, np.split(columns, [len(sides[0][0])]), strict=False)
    ]
    left, right = tables[0], tables[-1]
    common = np.bincount(right.indices, minlength=len(features)) > DENSE_SHARE * right.shape[0]
    norms = [(table * table).sum(axis=1) for table in (left, right)]
    # Sums of whole numbers are exact in single precision while they stay below 2^24.
    exact = np.float32 if max(own.max(initial=0) for own in norms) < 1 << 24 else float
    dense = [table[:, common].astype(exact).toarray() for table in tables]
    values = (dense[0] @ dense[-1].T).astype(float)
    rare, by_feature = left[:, ~common], right[:, ~common].tocsc()
    other = by_feature.indptr, by_feature.indices, by_feature.data
    _add_products(values, rare.indptr, rare.indices, rare.data, other)
    return values, norms[0], norms[1]


def _sides(left: Graphs, right: Graphs) -> tuple[Graphs, ...]:
    return (left,) if left is right else (left, right)


@njit(cache=True, nogil=True, inline="always")
def _mix(value: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    value += np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@njit(cache=True, nogil=True)
def _refine(labels: Array, links: Array, rounds: int) -> Array:
    """Rounds x nodes: a 64-bit hash of each node's label and the multiset of its neighbours'."""
    hashes = np.empty((rounds + 1, len(labels)), np.uint64)
    for node in range(len(labels)):
        hashes[0, node] = _mix(np.uint64(labels[node]))
    for step in range(rounds):
        old, new = hashes[step], hashes[step + 1]
        for node in range(len(labels)):
            new[node] = _mix(old[node])
        for edge in range(len(links)):
            new[links[edge, 0]] += old[links[edge, 1]]
            new[links[edge, 1]] += old[links[edge, 0]]
        for node in range(len(labels)):
            new[node] = _mix(new[node])
    return hashes


def weisfeiler_lehman(left: Graphs, right: Graphs, rounds: int) -> Gram:
    """Shared subtree patterns. Hashes need no dictionary, so labels may be unseen."""
    return _count_gram(
        [
            (
                np.tile(g.node_graph, rounds + 1),
                _refine(g.node_labels, g.links, rounds).ravel(),
                len(g),
            )
            for g in _sides(left, right)
        ]
    )


def _prepared(graphs: Graphs, stop: Array, leave: Array) -> tuple[Array, ...]:
    """Nodes sorted by label and edges by type, lower label first, to merge with another's."""
    nodes = np.lexsort((graphs.node_labels, graphs.node_graph))
    place = np.empty_like(nodes)
    place[nodes] = np.arange(len(nodes))
    edges = np.lexsort((graphs.edge_types, graphs.edge_graph))
    ends = np.sort(place[graphs.links[edges]], axis=1).astype(np.int32)
    labels, types = graphs.node_labels[nodes], graphs.edge_types[edges]
    return graphs.node_starts, labels, stop[nodes], leave[nodes], graphs.edge_starts, types, ends


@njit(cache=True, nogil=True)
def _product_walks(left: Any, right: Any, pairs: Array, steps: int) -> Array:
    """For each pair of graphs, the total weight of the walks in their label-matched product.

    A walk weighs `leave` at each node that it leaves and `stop` at its last, in both graphs.
    """
    nodes1, labels1, stop1, leave1, edges1, types1, ends1 = left
    nodes2, labels2, stop2, leave2, edges2, types2, ends2 = right
    totals, base = np.zeros(len(pairs)), np.empty(len(labels1), np.int64)
    state, arcs = np.empty((3, 64)), np.empty((64, 2), np.uint32)
    for pair in range(len(pairs)):
        one, two = pairs[pair, 0], pairs[pair, 1]
        room = (nodes1[one + 1] - nodes1[one]) * (nodes2[two + 1] - nodes2[two])
        state = state if room <= state.shape[1] else np.empty((3, room))
        now, after, leave = state[0], state[1], state[2]
        size, first = 0, nodes2[two]
        for node in range(nodes1[one], nodes1[one + 1]):
            while first < nodes2[two + 1] and labels2[first] < labels1[node]:
                first += 1
            base[node], other = size - first, first
            while other < nodes2[two + 1] and labels2[other] == labels1[node]:
                now[size], leave[size] = stop1[node] * stop2[other], leave1[node] * leave2[other]
                size, other = size + 1, other + 1
        room = 2 * (edges1[one + 1] - edges1[one]) * (edges2[two + 1] - edges2[two])
        arcs = arcs if room <= len(arcs) else np.empty((room, 2), np.uint32)
        count, first, end = 0, edges2[two], edges2[two + 1]
        for edge in range(edges1[one], edges1[one + 1]):
            while first < end and types2[first] < types1[edge]:
                first += 1
            u, v, other = ends1[edge, 0], ends1[edge, 1], first
            while other < end and types2[other] == types1[edge]:
                for turn in range(1 + (labels1[u] == labels1[v])):
                    arcs[count, 0] = base[u] + ends2[other, turn]
                    arcs[count, 1] = base[v] + ends2[other, 1 - turn]
                    count += 1
                other += 1
        total = now[:size].sum()
        for _ in range(steps):
            after[:size], added = 0.0, 0.0
            for arc in range(count):
                after[arcs[arc, 0]] += now[arcs[arc, 1]]
                after[arcs[arc, 1]] += now[arcs[arc, 0]]
            for node in range(size):
                now[node] = leave[node] * after[node]
                added += now[node]
            total += added
            if added <= CONVERGED * total:
                break
        totals[pair] = total
    return totals


def _pairwise(compute: Any, sides: list[Any], counts: tuple[int, int], *more: Any) -> Gram:
    """From `compute(left, right, pairs)`, which gets half the pairs if there is one side."""
    left, right = sides[0], sides[-1]
    if len(sides) == 1:
        values, (rows, columns) = np.empty(counts), np.triu_indices(counts[0])
        found = compute(left, left, np.column_stack([rows, columns]), *more)
        values[rows, columns] = values[columns, rows] = found
        return values, np.diag(values).copy(), np.diag(values).copy()
    values = compute(left, right, np.indices(counts).reshape(2, -1).T.copy(), *more)
    first, second = (
        compute(side, side, np.arange(count).repeat(2).reshape(-1, 2), *more)
        for side, count in zip(sides, counts, strict=True)
    )
    return values.reshape(counts), first, second


def _adjacency(graphs: Graphs) -> sparse.csr_array:
    size, both = len(graphs.node_labels), np.vstack([graphs.links, graphs.links[:, ::-1]])
    return sparse.csr_array((np.ones(len(both)), tuple(both.T)), shape=(size, size))


def safe_decay(graphs: Graphs) -> float:
    """Half of what would make the series of walks diverge in some product of these graphs."""
    adjacent, vector = _adjacency(graphs), np.ones(len(graphs.node_labels))
    for _ in range(20):
        vector += adjacent @ vector
        vector /= vector.max(initial=1)
    # The largest ratio is never below the spectral radius (Collatz-Wielandt).
    radius = ((adjacent @ vector) / vector).max(initial=1)
    keys = graphs.node_graph.astype(np.int64) << 32 | graphs.node_labels
    return 0.5 / radius ** (1 if len(np.unique(keys)) == len(keys) else 2)


def random_walk(left: Graphs, right: Graphs, decay: float, steps: int) -> Gram:
    """Pairs of walks with the same labels, of up to `steps` edges that each weigh `decay`."""
    sides = _sides(left, right)
    if not any(g.node_labels.any() or g.edge_labels.any() for g in sides):
        first, second = (_walk_counts(g, decay, steps) for g in (left, right))
        return first @ second.T, (first**2).sum(axis=1), (second**2).sum(axis=1)
    ones = [np.ones(len(g.node_labels)) for g in sides]
    prepared = [_prepared(g, one, np.sqrt(decay) * one) for g, one in zip(sides, ones, strict=True)]
    return _pairwise(_product_walks, prepared, (len(left), len(right)), steps)


def _walk_counts(graphs: Graphs, decay: float, steps: int) -> Array:
    """Without labels, the product graph's walks are the product of the graphs' own counts."""
    adjacent, walks = _adjacency(graphs) * np.sqrt(decay), [np.ones(len(graphs.node_labels))]
    for _ in range(steps):
        walks.append(adjacent @ walks[-1])
    return np.column_stack([np.bincount(graphs.node_graph, own, len(graphs)) for own in walks])


def marginalized(left: Graphs, right: Graphs, stop: float) -> Gram:
    """The chance that two walks, which end with probability `stop`, read the same labels."""
    prepared = []
    for graphs in _sides(left, right):
        degrees, start = graphs.degrees, 1 / np.diff(graphs.node_starts)[graphs.node_graph]
        ending, leaving = np.where(degrees > 0, stop, 1), (1 - stop) / np.maximum(degrees, 1)
        prepared.append(_prepared(graphs, start * ending, leaving))
    return _pairwise(_product_walks, prepared, (len(left), len(right)), MOST_STEPS)


@njit(cache=True, nogil=True)
def _shared_cycles(left: Array, right: Array, pairs: Array, squares: bool) -> Array:
    """Triangles, and perhaps squares, in the intersections of graphs x words x nodes."""
    words, nodes = left.shape[1:]
    totals, both = np.zeros(len(pairs)), np.empty((words, nodes), np.uint64)
    common = np.empty(nodes, np.int64)
    for pair in range(len(pairs)):
        for word in range(words):
            for node in range(nodes):
                both[word, node] = (
                    left[pairs[pair, 0], word, node] & right[pairs[pair, 1], word, node]
                )
        corners = diagonals = 0
        for node in range(nodes):
            common[:] = 0
            for word in range(words):
                own = both[word, node]
                for other in range(nodes):
                    common[other] += popcount(own & both[word, other])
            for other in range(node):
                diagonals += common[other] * (common[other] - 1)
            for word in range(words):
                rest = both[word, node]
                while rest:
                    corners += common[64 * word + lowest(rest)]
                    rest &= rest - np.uint64(1)
        totals[pair] = corners // 6 + squares * (diagonals // 4)
    return totals


def aligned_cycles(left: Graphs, right: Graphs, length: int) -> Gram:
    """The cycles of three or four edges that graphs on the same nodes share."""
    sides = []
    for graphs in _sides(left, right):
        nodes, (first, second) = graphs.node_starts[1], graphs.ends.T
        adjacent = np.zeros((len(graphs), nodes, nodes), dtype=bool)
        adjacent[graphs.edge_graph, first, second] = adjacent[graphs.edge_graph, second, first] = (
            True
        )
        sides.append(np.ascontiguousarray(pack(adjacent).swapaxes(1, 2)))
    return _pairwise(_shared_cycles, sides, (len(left), len(right)), length > 3)


def _cycles_and_trees(labels: Array, ends: Array, kinds: Array, length: int) -> Iterator[Hashable]:
    """A canonical form of each simple cycle, and of each tree that the bridges make."""
    import networkx as nx

    graph, own = nx.Graph(), labels.tolist()
    graph.add_weighted_edges_from(np.column_stack([ends, kinds]).tolist(), "kind")
    cycles = list(islice(nx.simple_cycles(graph, length), MOST_CYCLES + 1))
    if len(cycles) > MOST_CYCLES:
        raise InputError(f"a graph has over {MOST_CYCLES:,} cycles. Lower `cycle_length`.")
    for cycle in cycles:
        readings = [
            [(own[node], graph[node][way[at - 1]]["kind"]) for at, node in enumerate(way)]
            for way in (cycle, cycle[::-1])
        ]
        yield "cycle", min(tuple(r[at:] + r[:at]) for r in readings for at in range(len(cycle)))
    forest = nx.Graph(nx.bridges(graph))

    def rooted(node: int, parent: int) -> tuple:
        branches = ((graph[node][n]["kind"], rooted(n, node)) for n in forest[node] if n != parent)
        return own[node], tuple(sorted(branches))

    for tree in nx.connected_components(forest):
        yield "tree", min(rooted(root, -1) for root in nx.center(forest.subgraph(tree).copy()))


def cyclic_patterns(left: Graphs, right: Graphs, length: int) -> Gram:
    """The distinct cycles of up to `length` edges, and bridge trees, that two graphs share."""
    numbers: dict[Hashable, int] = {}
    sides = []
    for graphs in _sides(left, right):
        found = {
            (row, numbers.setdefault(pattern, len(numbers)))
            for row in range(len(graphs))
            for pattern in _cycles_and_trees(*graphs.one(row), length)
        }
        rows, features = np.array(sorted(found), dtype=np.int64).reshape(-1, 2).T
        sides.append((rows, features, len(graphs)))
    return _count_gram(sides)

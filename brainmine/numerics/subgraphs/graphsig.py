"""GraphSig-style candidates: subgraphs from neighbourhoods that recur more than chance allows."""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import inv
from scipy.special import bdtrc, rel_entr

from brainmine.core.arrays import Array, members
from brainmine.core.graphs import Graphs
from brainmine.numerics.subgraphs.bitsets import pack
from brainmine.numerics.subgraphs.search import Found, every_pattern, is_maximal
from brainmine.numerics.subgraphs.space import Pattern, Space

RESTART = 0.25
BINS = 10
SEEDS = 10
SHARED = 0.8


def edge_visits(nodes: int, ends: Array, radius: int) -> tuple[Array, Array, Array]:
    """(start, edge, share of steps) of walks with restart, for the edges within `radius`."""
    first, second = ends.T
    adjacent = np.zeros((nodes, nodes))
    adjacent[first, second] = adjacent[second, first] = 1
    degrees = np.maximum(adjacent.sum(axis=1), 1)
    leaving = RESTART * inv(np.diag(degrees) - (1 - RESTART) * adjacent, check_finite=False)
    if radius == 1:
        starts, edges = ends.ravel(), np.repeat(np.arange(len(ends)), 2)
    else:
        near = np.linalg.matrix_power(adjacent + np.eye(nodes), radius - 1) > 0
        starts, edges = np.nonzero(near[:, first] | near[:, second])
    return starts, edges, leaving[starts, first[edges]] + leaving[starts, second[edges]]


def node_vectors(graphs: Graphs, radius: int) -> Iterator[tuple[Array, Array, Array]]:
    """For each node label: its nodes, the edge types near them, and their binned visits."""
    parts = []
    for row in range(len(graphs)):
        labels, ends, _ = graphs.one(row)
        starts, edges, visits = edge_visits(len(labels), ends, radius)
        parts.append((starts + graphs.node_starts[row], edges + graphs.edge_starts[row], visits))
    nodes, edges, visits = map(np.concatenate, zip(*parts, strict=True))
    columns, types = pd.factorize(graphs.edge_types, sort=True)
    shape = len(graphs.node_labels), len(types)
    masses = sparse.csr_array((visits, (nodes, columns[edges])), shape)
    linked = np.flatnonzero(graphs.degrees)
    for own in members(graphs.node_labels[linked]):
        rows = masses[linked[own]]
        near = np.flatnonzero(np.bincount(rows.indices))
        mass = rows[:, near].toarray()
        bins = np.ceil(BINS * mass / mass.max(axis=1, keepdims=True) - 1e-9)
        yield linked[own], types[near], bins.astype(np.uint8)


def significant_floors(vectors: Array, least: int, steps: int) -> Iterator[tuple[float, Array]]:
    """The p-value and supporters of closed vectors, each raised greedily from a common feature.

    A closed vector is the elementwise minimum of its supporters. Its p-value is the binomial
    tail of its support, were the features independent.
    """
    total, common = len(vectors), (vectors > 0).sum(axis=0) >= least
    if not common.any():
        return
    vectors, columns = vectors[:, common].astype(np.uint8, order="C"), np.arange(common.sum())
    counts = np.array([np.bincount(column, minlength=BINS + 1) for column in vectors.T])
    supports = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
    features, levels = np.nonzero((supports >= least) & (counts > 0))
    items = (vectors.take(features, axis=1) >= levels.astype(np.uint8)).astype(np.float32)
    costs, firsts = np.log(supports[features, levels] / total), features.searchsorted(columns)
    seeds = np.argsort(np.abs(supports[:, 1] / total - 0.5), kind="stable")[:SEEDS]
    held, places = vectors.T[seeds] > 0, np.arange(len(seeds))
    found: list[tuple[int, float, Array]] = []
    for _ in range(steps):  # of all seeds at once
        sizes, joint = held.sum(axis=1), (held.astype(np.float32) @ items).astype(float)
        logs = np.minimum.reduceat(costs * (joint == sizes[:, None]), firsts, axis=1)
        chance, own = logs.sum(axis=1), logs[:, features]
        found += zip(places, bdtrc(sizes - 1, total, np.exp(chance)), held, strict=True)
        shares, rates = joint / total, np.exp(chance[:, None] - own + costs)
        raises, surprise = (joint >= least) & (costs < own) & (shares > rates), np.zeros_like(rates)
        shares, rates = shares[raises], rates[raises]
        surprise[raises] = rel_entr(shares, rates) + rel_entr(1 - shares, 1 - rates)
        going = surprise.max(axis=1) > 0
        places, held = places[going], (held & (items.T[surprise.argmax(axis=1)] > 0))[going]
        if not going.any():
            break
    yield from ((float(p), held) for _, p, held in sorted(found, key=itemgetter(0)))


def candidates(
    space: Space, graphs: Graphs, radius: int, p_value: float, count: int, most: int, budget: int
) -> Found:
    """The largest subgraphs that 80% share, for each of the `count` most significant vectors."""
    significant = {}
    for nodes, types, vectors in node_vectors(graphs, radius):
        for p, held in significant_floors(vectors, space.least, most):
            if p < p_value:
                significant[nodes[held].tobytes()] = p, held, nodes, types, vectors
    patterns: dict[Pattern, None] = {}
    spent = 0
    for _, held, nodes, types, vectors in sorted(significant.values(), key=itemgetter(0))[:count]:
        usual = types[(vectors[held] > 0).mean(axis=0) >= SHARED]
        chosen = np.bincount(graphs.node_graph[nodes[held]], minlength=len(graphs)) > 0
        least = max(space.least, int(np.ceil(SHARED * chosen.sum())))
        local = space.restricted(pack(chosen), usual, least)
        sizes, walk = every_pattern(local, most, max(budget // count, len(space.bits)))
        spent += walk.evaluations
        for level, (parts, _) in enumerate(sizes, 1):
            largest = parts if level == len(sizes) else parts[is_maximal(local, parts)]
            patterns |= dict.fromkeys(map(tuple, np.sort(largest).tolist()))
    return Found(list(patterns), 0, spent)

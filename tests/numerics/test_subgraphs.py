"""Enumerators, scores, bounds and searches against brute force."""

from collections import defaultdict
from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy.spatial.distance import squareform
from scipy.stats import chi2_contingency

from brainmine.core.graphs import Graphs, graphs_of
from brainmine.formats.graphs import read_graphs
from brainmine.numerics.subgraphs import graphsig, heuristics, search
from brainmine.numerics.subgraphs.aligned import Aligned
from brainmine.numerics.subgraphs.bitsets import unpack
from brainmine.numerics.subgraphs.gspan import contains
from brainmine.numerics.subgraphs.lattice import Lattice
from brainmine.numerics.subgraphs.scores import (
    Correspondences,
    MantelHaenszel,
    SideViews,
    Tabulated,
    table_of,
)
from brainmine.numerics.subgraphs.uncertain import Uncertain
from brainmine.pipeline.sources.databases import encode
from tests.graphs import as_networkx, connected_sets, frequent_sets, random_aligned, random_labelled

BUDGET = 10**8
SETS = connected_sets(5, 10)
NAMES = ["g-test", "leap", "ratio", "confidence", "hsic"]
MEASURES = ["expectation", "median", "mode", "phi-probability"]


def listed(space, most, kind="all"):
    return search.commonest(space, search.every_pattern(space, most, BUDGET)[0], 10**6, kind)


def score_of(name, positive, seed, least=2):
    rng = np.random.default_rng(seed)
    if name == "cmh":
        return MantelHaenszel(positive, np.arange(len(positive)) % 3)
    if name == "cork":
        return Correspondences(positive, rng.integers(3, size=len(positive)))
    if name == "gmsv":
        side = rng.random(len(positive))
        return SideViews(positive, [np.abs(side[:, None] - side) < 0.3], [0.7])
    return Tabulated.named(name, positive, least)


@pytest.mark.parametrize(("nodes", "aligned", "unlabelled"), [(4, 60, 9), (5, 968, 30)])
def test_a_clique_has_the_known_number_of_patterns(nodes, aligned, unlabelled):
    pairs = list(combinations(range(nodes), 2))
    sizes, _ = search.every_pattern(
        Aligned.of(np.ones((1, len(pairs)), bool), nodes, 1), 10, BUDGET
    )
    assert sum(len(parts) for parts, _ in sizes) == aligned
    clique = Graphs.of([([0] * nodes, [(*pair, 0) for pair in pairs])])
    assert len(Lattice.of(clique, 1, 10, BUDGET).bits) == unlabelled


@pytest.mark.parametrize("seed", range(8))
def test_frequent_closed_and_maximal_sets_equal_brute_force(seed):
    space, present, _ = random_aligned(seed, subjects=70 if seed == 0 else 9)
    held = frequent_sets(present, SETS, 2)
    above = {s: [t for t in held if len(t) == len(s) + 1 and set(s) < set(t)] for s in held}
    closed = {s for s in held if all(held[t].sum() < held[s].sum() for t in above[s])}
    labelled = Lattice.of(Graphs.aligned(present, 5), 2, 10, BUDGET)
    for kind, expected in (
        ("all", held),
        ("closed", closed),
        ("maximal", [s for s in held if not above[s]]),
    ):
        assert sorted(listed(space, 10, kind)) == sorted(expected)
        found = [labelled.edge_types(pattern).tolist() for pattern in listed(labelled, 10, kind)]
        assert sorted(found) == sorted(space.edge_types(s).tolist() for s in expected)


def canonical(graph):
    return min(
        (
            tuple(graph.nodes[node]["label"] for node in order),
            tuple(graph[u][v]["label"] if v in graph[u] else -1 for u, v in combinations(order, 2)),
        )
        for order in permutations(graph)
    )


@pytest.mark.parametrize("seed", range(8))
def test_gspan_equals_brute_force(seed):
    import networkx as nx

    graphs, holders = (
        random_labelled(seed, labels=1 + seed % 2, kinds=1 + seed // 4),
        defaultdict(set),
    )
    for row, graph in enumerate(as_networkx(graphs)):
        for edges in (s for size in range(1, 6) for s in combinations(graph.edges, size)):
            if nx.is_connected(part := graph.edge_subgraph(edges).copy()):
                holders[canonical(part)].add(row)
    space = Lattice.of(graphs, 2, 5, BUDGET)
    patterns, held = space.graphs(range(len(space.bits))), unpack(space.bits, len(graphs))
    forms = map(canonical, as_networkx(patterns))
    found = [(form, np.flatnonzero(own).tolist()) for form, own in zip(forms, held, strict=True)]
    assert sorted(found) == sorted(
        (f, sorted(rows)) for f, rows in holders.items() if len(rows) > 1
    )
    np.testing.assert_array_equal(contains(graphs, patterns), held.T)


@pytest.mark.parametrize(("least", "count"), [(42, 15_966), (43, 15_832)])
def test_compound_422(data, least, count):
    graphs = graphs_of(encode(read_graphs(data / "benchmarks/gspan/Compound_422")))
    assert len(Lattice.of(graphs, least, 59, BUDGET).bits) == count


@pytest.mark.parametrize("name", [*NAMES, "cmh", "cork", "gmsv"])
def test_bounds_hold_and_the_search_equals_brute_force(name):
    for seed in range(10):
        space, present, positive = random_aligned(seed)
        score, held = score_of(name, positive, seed), frequent_sets(present, SETS, 2)
        sets, batch = list(held), space.batch(list(held))
        values, masks = score.values(batch), np.array([sum(1 << e for e in s) for s in held])
        within = masks[:, None] & masks == masks[:, None]
        assert (np.where(within, values, -np.inf).max(axis=1) <= score.bounds(batch) + 1e-9).all()

        first = {}
        for row in sorted(range(len(sets)), key=lambda r: (-values[r], len(sets[r]), sets[r])):
            first.setdefault(held[sets[row]].tobytes(), row)
        rows, found = list(first.values())[:7], search.top_patterns(space, score, 7, 10, BUDGET)
        np.testing.assert_allclose(score.values(space.batch(found.patterns)), values[rows])
        assert name == "cmh" or found.patterns == [sets[row] for row in rows]
        assert found.covered == 10


@pytest.mark.parametrize("name", [*NAMES, "cmh", "gmsv", "dug"])
def test_the_shared_null_equals_a_search_for_each_shuffle(name):
    space, present, positive = random_aligned(1, subjects=90, least=5)
    rng, labellings = np.random.default_rng(0), np.tile(positive, (11, 1))
    chances = (present * rng.uniform(0.5, 1, present.shape)).T.copy()
    for site in range(3):
        labellings[:, site::3] = rng.permuted(labellings[:, site::3], axis=1)
    scores = [
        Uncertain(chances, own, 5, "hsic", "expectation")
        if name == "dug"
        else score_of(name, own, 0, 5)
        for own in labellings
    ]
    (maxima,), _ = search.best_of_each(space, [(scores[0], labellings)], 4, BUDGET)
    best = [
        s.values(space.batch(search.top_patterns(space, s, 1, 4, BUDGET).patterns))[0]
        for s in scores
    ]
    np.testing.assert_allclose(maxima, best)


def test_scores_equal_their_definitions():
    space, present, positive = random_aligned(1, subjects=40)
    batch, signs, sites = space.roots(), np.where(positive, 1.0, -1.0), np.arange(40) % 3
    centring, gmsv = np.eye(40) - 1 / 40, score_of("gmsv", positive, 0)
    cells = np.random.default_rng(0).integers(3, size=40)
    pairs = (cells[:, None] == cells) & np.outer(positive, ~positive)
    side = gmsv.alike[0]
    same = positive[:, None] == positive
    phi = sum(w * (m / m.sum() - ~m / (~m).sum()) for w, m in ((1, same), (0.7, side)))
    for row, held in enumerate(present.T):
        table = [[np.sum((held == h) & (positive == p)) for h in (1, 0)] for p in (1, 0)]
        parts = [(held[sites == s], positive[sites == s]) for s in range(3)]
        excess = sum((h & p).sum() - h.sum() * p.mean() for h, p in parts)
        variance = sum(h.var() * p.var() * len(h) ** 2 / (len(h) - 1) for h, p in parts)
        expected = {
            "g-test": chi2_contingency(table, correction=False, lambda_=0).statistic,
            "hsic": (held @ centring @ signs / 2) ** 2 / 39**2,
            "cmh": excess**2 / variance,
            "cork": np.sum(pairs & (held[:, None] != held)),
            "gmsv": -(held @ (np.diag(phi.sum(axis=1)) - phi) @ held),
        }
        for name, value in expected.items():
            assert score_of(name, positive, 0).values(batch)[row] == pytest.approx(value, abs=1e-12)
        pearson = chi2_contingency(table, correction=False).statistic
        one_site = MantelHaenszel(positive, np.zeros(40)).values(batch)[row]
        assert one_site == pytest.approx(pearson * 39 / 40)


@pytest.mark.parametrize("name", ["hsic", "g-test", "ratio", "confidence"])
@pytest.mark.parametrize("measure", MEASURES)
def test_uncertain_scores_equal_all_worlds_and_their_bounds_hold(name, measure):
    sets, positive = connected_sets(4, 6), np.arange(7) < 3
    worlds, table = np.array(list(product([False, True], repeat=7))), table_of(name, 3, 4)
    outcomes = table[worlds[:, :3].sum(axis=1), worlds[:, 3:].sum(axis=1)]
    levels, places = np.unique(outcomes.round(11), return_inverse=True)
    phi = levels[-3:-1].mean()
    for seed in range(3):
        chances = np.random.default_rng(seed).random((6, 7)) ** 0.5
        space, expected = Aligned.of(chances.T > 0, 4, 1), []
        for own in (chances[list(s)].prod(axis=0) for s in sets):
            mass = np.bincount(places, np.where(worlds, own, 1 - own).prod(axis=1))
            median = levels[np.argmax(mass.cumsum() >= 0.5)]
            summaries = mass @ levels, median, levels[mass.argmax()], mass[levels >= phi].sum()
            expected.append(summaries[MEASURES.index(measure)])
        score, batch = Uncertain(chances, positive, 1.0, name, measure, phi), space.batch(sets)
        np.testing.assert_allclose(score.values(batch), expected, atol=1e-9)
        for own, bound in zip(sets, score.bounds(batch), strict=True):
            assert all(
                v <= bound + 1e-9 for s, v in zip(sets, expected, strict=True) if set(own) <= set(s)
            )
        frequent = [
            v for s, v in zip(sets, expected, strict=True) if chances[list(s)].prod(0).sum() >= 1
        ]
        found = space.batch(search.top_patterns(space, score, 5, 6, BUDGET).patterns)
        np.testing.assert_allclose(score.values(found), sorted(frequent)[::-1][:5], atol=1e-9)


def test_a_budget_drops_a_whole_size_and_a_beam_goes_on():
    space, _, positive = random_aligned(0, nodes=8, subjects=60, density=0.8)
    score = Tabulated.named("g-test", positive, 2)
    cut, two = (
        search.top_patterns(space, score, 20, *limits) for limits in ((4, 400), (2, BUDGET))
    )
    assert (cut.covered, cut.patterns) == (2, two.patterns)
    beam = search.top_patterns(space, score, 20, 4, 400, beam=10**4)
    exact = search.top_patterns(space, score, 20, 4, BUDGET)
    np.testing.assert_allclose(*(score.values(space.batch(f.patterns)) for f in (beam, exact)))


@pytest.mark.parametrize("seed", range(4))
def test_the_most_evaluations_are_exact_but_for_triangles(seed):
    present = np.random.default_rng(seed).random((1, 36)) < 0.6
    space = Aligned.of(present, 9, 1)
    adjacent = squareform(present[0].astype(int))
    triangles = np.trace(adjacent @ adjacent @ adjacent) // 6
    for size, spare in ((1, 0), (2, 0), (3, 2 * triangles)):
        _, walk = search.every_pattern(space, size, BUDGET)
        assert space.most_evaluations(size) == walk.evaluations + spare


def test_twin_cliques_do_not_run_away():
    present = np.ones((2, 190), dtype=bool)
    space = Aligned.of(present, 20, 2)
    sizes, walk = search.every_pattern(space, 59, 10**5)
    assert walk.covered == 3
    assert search.commonest(space, sizes[:2], 5, "closed") == [tuple(range(190))]
    assert Lattice.of(Graphs.aligned(present, 20), 2, 59, 10**5).depth == 2


@pytest.mark.parametrize("seed", range(5))
def test_leap_without_leaps_is_exact_and_cork_is_greedy(seed):
    space, present, positive = random_aligned(seed, subjects=24)
    score = Tabulated.named("leap", positive, 2)
    exact = search.top_patterns(space, score, 5, 4, BUDGET).patterns
    assert heuristics.leap(space, score, positive, 5, 4, BUDGET, 0).patterns == exact
    leapt = heuristics.leap(space, score, positive, 5, 4, BUDGET, 0.6).patterns
    assert (score.values(space.batch(leapt)) <= score.values(space.batch(exact))).all()

    held, left = frequent_sets(present, connected_sets(5, 3), 2), np.outer(positive, ~positive)
    apart = {s: own[:, None] != own for s, own in held.items()}
    for pattern in heuristics.cork(space, positive, 50, 3, BUDGET).patterns:
        assert (
            (left & apart[pattern]).sum() == max((left & own).sum() for own in apart.values()) > 0
        )
        left &= ~apart[pattern]
    assert not any((left & own).any() for own in apart.values())


def test_diversity_keeps_the_order_of_disjoint_patterns_and_demotes_overlaps():
    space, present, positive = random_aligned(0, subjects=60)
    score = Tabulated.named("ratio", positive, 2)
    edges = search.top_patterns(space, score, 6, 1, BUDGET).patterns
    assert heuristics.diversify(space, edges, positive, 6) == edges
    present[:, 0], present[:, 1], present[:, 9] = positive, True, positive | (np.arange(60) < 9)
    pool = [(0,), (0, 1), (9,)]
    scores = Tabulated.named("ratio", positive, 2).values(Aligned.of(present, 5, 2).batch(pool))
    assert scores[1] > scores[2]
    picked = heuristics.diversify(Aligned.of(present, 5, 2), [(0, 1), (0,), (9,)], positive, 3)
    assert picked == [(0, 1), (9,)]


def test_com_joins_patterns_that_only_tell_together():
    rng, positive = np.random.default_rng(0), np.arange(80) < 40
    present = rng.random((80, 15)) < 0.1
    present[:, 0], present[:, 14] = (
        positive | (np.arange(80) < 60),
        positive | (np.arange(80) >= 60),
    )
    found = heuristics.cooccurrence_rules(Aligned.of(present, 6, 4), positive, 10, 3, 0.3, 0.05)
    assert found.patterns == [(0, 14)]


def test_walks_with_restart_equal_personalised_pagerank():
    import networkx as nx

    graph = nx.gnp_random_graph(9, 0.5, seed=1)
    ends = np.array(graph.edges)
    for start, edge, share in zip(*graphsig.edge_visits(9, ends, 2), strict=True):
        rank = nx.pagerank(graph, 0.75, {start: 1}, tol=1e-12, max_iter=500)
        assert share == pytest.approx(sum(rank[n] / graph.degree[n] for n in ends[edge]))


def test_a_closed_vector_has_the_binomial_tail_of_its_floor():
    from scipy.stats import binom

    rng = np.random.default_rng(0)
    vectors = rng.integers(4, size=(200, 6)) + 3 * (rng.random((200, 1)) < 0.3)
    found = list(graphsig.significant_floors(vectors, 20, 3))
    assert min(p for p, _ in found) < 1e-20
    for p, held in found:
        above = vectors >= vectors[held].min(axis=0)
        np.testing.assert_array_equal(held, above.all(axis=1))
        assert held.sum() >= 20
        assert p == pytest.approx(binom.sf(held.sum() - 1, 200, above.mean(axis=0).prod()), 1e-6, 0)


def test_gain_is_over_the_best_connected_subpattern_and_near_copies_fold():
    space, present, positive = random_aligned(0, subjects=50, density=0.8)
    score, path = Tabulated.named("g-test", positive, 2), (0, 4, 7)
    values = score.values(space.batch([path, (0,), (4,), (7,), (0, 4), (4, 7)]))
    np.testing.assert_allclose(
        search.gains(space, score, [path, (0,)]), [values[0] - values[1:].max(), np.nan]
    )
    held = np.tile(present[:, 0], (4, 1))
    held[1, :2], held[3] = ~held[1, :2], ~held[3]
    assert search.fold(space, [(0,), (0, 1), (9,), (0, 2)], held, 0.8).tolist() == [0, 0, 2, 3]

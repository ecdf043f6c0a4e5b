"""gSpan: the frequent connected subgraphs of labelled graphs (Yan and Han 2002).

A DFS code is rows of (from, to, edge label, label of `to`), after the label of node 0. An
embedding is the row of graph nodes that the pattern's nodes fall on; as the graphs are simple,
that also tells which edges are used.
"""

from typing import Any

import numpy as np
from numba import njit

from brainmine.core.arrays import Array
from brainmine.core.graphs import Graphs, offsets

U: Any = np.uint64
MOST_EDGES = 60
WIDTH = MOST_EDGES + 2
# Sizes of the work areas. Their pages are only claimed when touched.
POOL = 1 << 25
SELF_EMBEDDINGS = 1 << 16
MINIMAL, NOT_MINIMAL, TOO_SYMMETRIC = range(3)


def adjacency(graphs: Graphs, kept: Array) -> tuple[Array, Array, Array]:
    """Each node's run of arcs over the `kept` edges: its start, the arcs' targets, their edges."""
    links = graphs.links[kept]
    order = np.argsort(links.ravel(), kind="stable")
    starts = offsets(np.bincount(links.ravel(), minlength=len(graphs.node_labels)))
    return starts, links[:, ::-1].ravel()[order], np.repeat(kept, 2)[order]


@njit(cache=True, nogil=True, inline="always")
def _key(source: int, target: int, label: int, end: int) -> np.int64:
    """Orders the extensions of one code: backward first, then forward from the deepest node."""
    rank = target if target < source else 2 * WIDTH - source
    return (np.int64(rank) << 42) | (np.int64(label) << 21) | end


@njit(cache=True, nogil=True)
def minimise(code: Array, size: int, labels: Array, check: bool, maps: Array, work: Array) -> int:
    """Rewrite edges and `labels` as their minimum DFS code, or only `check` that they are it.

    The code is built edge by edge, keeping every embedding of it in the pattern itself.
    """
    nodes = 0
    for at in range(size):
        nodes = max(nodes, code[at, 0] + 1, code[at, 1] + 1)
    near, kinds, degree = work[:WIDTH], work[WIDTH : 2 * WIDTH], work[2 * WIDTH]
    above, own, linked = work[2 * WIDTH + 1], work[2 * WIDTH + 2], work[2 * WIDTH + 3]
    place = work[2 * WIDTH + 4]
    first = labels[0]
    for node in range(nodes):
        degree[node], own[node], linked[node], place[node] = 0, labels[node], 0, -1
        first = min(first, labels[node])
    for at in range(size):
        for side in range(2):
            node = code[at, side]
            near[node, degree[node]], kinds[node, degree[node]] = code[at, 1 - side], code[at, 2]
            degree[node] += 1
    if check and first < labels[0]:
        return NOT_MINIMAL
    labels[0], above[0], count, known = first, -1, 0, 1
    for node in range(nodes):
        if own[node] == first:
            maps[0, count, 0] = node
            count += 1
    for at in range(size):
        best = _key(code[at, 0], code[at, 1], code[at, 2], code[at, 3]) if check else 1 << 62
        old, new, kept, last = at % 2, 1 - at % 2, 0, known - 1
        for row in range(count):
            for node in range(known):
                place[maps[old, row, node]] = node
            source = last
            while source >= 0 and (source == last or 2 * WIDTH - source <= best >> 42):
                node = maps[old, row, source]
                for arc in range(degree[node]):
                    other = near[node, arc]
                    target = place[other] if place[other] >= 0 else known
                    if target < known and (source != last or linked[last] >> target & 1):
                        continue
                    key = _key(source, target, kinds[node, arc], own[other])
                    if key < best:
                        if check:
                            return NOT_MINIMAL
                        best, kept = key, 0
                        code[at, 0], code[at, 1] = source, target
                        code[at, 2], code[at, 3] = kinds[node, arc], own[other]
                    if key == best:
                        if kept == maps.shape[1]:
                            return TOO_SYMMETRIC
                        for column in range(known):
                            maps[new, kept, column] = maps[old, row, column]
                        maps[new, kept, known] = other
                        kept += 1
                source = above[source]
            for node in range(known):
                place[maps[old, row, node]] = -1
        count, source, target = kept, code[at, 0], code[at, 1]
        linked[source] |= 1 << target
        linked[target] |= 1 << source
        if target == known:
            above[target], labels[target], known = source, code[at, 3], known + 1
    return MINIMAL


def work_areas() -> tuple[Array, Array]:
    maps = np.empty((2, SELF_EMBEDDINGS, WIDTH), dtype=np.int8)
    return maps, np.empty((2 * WIDTH + 5, WIDTH), dtype=np.int64)


@njit(cache=True, nogil=True)
def _grow(
    seeds: Array,
    graph_of: Array,
    starts: Array,
    arcs: Array,
    kinds: Array,
    limits: Array,
    areas: tuple[Array, Array, Array, Array],
    found: Array,
    bits: Array,
    used: Array,
) -> bool:
    """Append the patterns whose node 0 lies on `seeds`; false if the budget or the room ran out.

    `arcs` are (target, kind, rank of the edge type), and `kinds` are (edge label, target label)
    in rising order. `found` gets (parent, size, label of node 0, last edge), and `used` counts
    patterns and embeddings.
    """
    least, most, budget, first = limits[0], limits[1], limits[2], limits[3]
    pool, tasks, maps, work = areas
    # Made here, their widths are constants of the inner loops.
    pairs = np.empty((len(pool) // 2 + len(graph_of), 2), np.int32)
    met = np.empty((len(pool) // 2, 3), np.int32)
    code, labels = np.zeros((WIDTH, 4), np.int64), np.zeros(WIDTH, np.int64)
    path, lowest = np.empty(WIDTH, np.int64), np.empty(WIDTH, np.int64)
    chosen, degree = np.empty(WIDTH, np.int64), np.empty(WIDTH, np.int64)
    leaders = np.empty(WIDTH, np.int64)  # the support of each path node's commonest extension
    # A node's column in the latest embedding that had it, plus that embedding's rising `stamp`.
    place, stamp = np.zeros(len(graph_of), np.int64), 0
    # For each extension: its embeddings, its graphs, and the latest graph.
    tally = np.zeros((2 * (most + 1) * len(kinds), 3), np.int32)
    touched = np.empty(len(tally), np.int64)
    ranks = np.zeros(len(kinds), np.int32)  # of the edge types that a first edge can have
    for at, seed in enumerate(seeds):
        pairs[at, 0], pairs[at, 1] = 0, seed
        for arc in range(starts[seed], starts[seed + 1]):
            ranks[arcs[arc, 1]] = arcs[arc, 2]
    # A task: size, parent, from, to, kind, first pair, pairs, pool top, parent's width, root type,
    # the set of the parent's nodes that had a frequent branch, and support.
    tasks[0, :], pending, labels[0] = 0, 1, first
    tasks[0, 1], tasks[0, 6], tasks[0, 11] = -1, len(seeds), len(seeds)
    while pending:
        pending -= 1
        task = tasks[pending]
        size, parent, source, target, kind = task[0], task[1], task[2], task[3], task[4]
        begin, count, base, before, root = task[5], task[6], task[7], task[8], task[9]
        fertile, unseen = task[10], task[11]
        width = max(before, target + 1)
        top, used[1] = base + count * width, used[1] + count
        if top > len(pool) or used[1] > budget or used[0] == len(found):
            return False
        me = used[0] if size else -1
        if size:
            code[size - 1, 0], code[size - 1, 1], chosen[size - 1] = source, target, kind
            code[size - 1, 2], code[size - 1, 3] = kinds[kind, 0], kinds[kind, 1]
            labels[target], used[0] = kinds[kind, 1], me + 1
            found[me, 0], found[me, 1], found[me, 2] = parent, size, first
            for column in range(4):
                found[me, 3 + column] = code[size - 1, column]
            bits[me, :] = 0
            for row in range(count):
                holder = U(graph_of[U(pairs[U(begin + row), 1])])
                bits[U(me), holder >> U(6)] |= U(1) << (holder & U(63))
        if size == most:
            continue
        # The rightmost path. A branch that sorts before the path's own edge is not minimal.
        path[0], lowest[0], depth, last = width - 1, 0, 1, width - 1
        closing = 0  # the set of nodes that a backward edge may reach
        for at in range(size - 1, -1, -1):
            if code[at, 0] < code[at, 1] and code[at, 1] == path[depth - 1]:
                path[depth], lowest[depth] = code[at, 0], chosen[at]
                closing |= (depth > 1) << code[at, 0]
                depth += 1
        if target < source:
            closing &= -2 << target
        # A branch that was rare in the parent is rare here, which rules out most of the path.
        searched = 1
        for step in range(1, depth):
            path[searched], lowest[searched] = path[step], lowest[step]
            searched += fertile >> path[step] & 1
        degree[:width] = 0
        for at in range(size):
            degree[code[at, 0]] += 1
            degree[code[at, 1]] += 1
        # Unsigned indices spare the inner loops a test for negative ones.
        total = distinct = graph = 0
        leaders[:searched] = 0
        for row in range(count):
            if graph_of[U(pairs[U(begin + row), 1])] + 1 != graph:
                if unseen < least:  # give up on nodes whose extensions can no longer be frequent
                    hopeful = 0
                    for step in range(searched):
                        to = U(hopeful)
                        path[to], lowest[to], leaders[to] = path[step], lowest[step], leaders[step]
                        hopeful += leaders[step] + unseen >= least
                    searched = hopeful
                    if not searched:
                        break
                graph, unseen = graph_of[U(pairs[U(begin + row), 1])] + 1, unseen - 1
            own, inherited, stamp = base + row * width, pairs[U(begin + row), 0], stamp + WIDTH
            for column in range(before):
                pool[U(own + column)] = node = pool[U(inherited + column)]
                place[U(node)] = stamp + column
            node = pairs[U(begin + row), 1]
            pool[U(own + target)], place[U(node)] = node, stamp + target
            for step in range(searched):
                origin, floor = path[U(step)], lowest[U(step)]
                node, ends = pool[U(own + origin)], closing * (origin == last)
                room = starts[U(node + 1)] - starts[U(node)]
                if room == degree[U(origin)]:  # all of them are in the pattern
                    continue
                if total + room > len(met):
                    return False
                for arc in range(U(starts[U(node)]), U(starts[U(node + 1)])):
                    other, kind = arcs[arc, 0], arcs[arc, 1]
                    column = place[U(other)] - stamp
                    if column < 0 and kind >= floor:
                        slot = 2 * origin
                    elif column >= 0 and ends >> column & 1:
                        slot = 2 * column + 1
                    else:
                        continue
                    if arcs[arc, 2] < root:
                        continue
                    cell = U(slot * len(kinds) + kind)
                    if tally[cell, 0] == 0:
                        touched[U(distinct)] = cell
                        distinct += 1
                    tally[cell, 0] += 1
                    tally[cell, 1] += tally[cell, 2] != graph
                    tally[cell, 2], leaders[U(step)] = graph, max(leaders[U(step)], tally[cell, 1])
                    met[U(total), 0], met[U(total), 1], met[U(total), 2] = cell, own, other
                    total += 1
        filled, fertile = begin, 0
        for at in range(distinct):
            if tally[touched[at], 1] >= least:
                slot = touched[at] // len(kinds)
                fertile |= (1 - slot % 2) << slot // 2
        for at in range(distinct):
            key = touched[at]
            slot, kind, tally[key, 2] = key // len(kinds), key % len(kinds), -1
            if tally[key, 1] < least:
                continue
            source, target = (last, slot // 2) if slot % 2 else (slot // 2, width)
            code[size, 0], code[size, 1], labels[target] = source, target, kinds[kind, 1]
            code[size, 2], code[size, 3] = kinds[kind, 0], kinds[kind, 1]
            verdict = minimise(code, size + 1, labels, True, maps, work)
            full = filled + tally[key, 0] > len(pairs) or pending == len(tasks)
            if verdict == TOO_SYMMETRIC or full:
                return False
            if verdict == MINIMAL:
                task = tasks[pending]
                task[0], task[1], task[2], task[3], task[4] = size + 1, me, source, target, kind
                task[5], task[6], task[7], task[8] = filled, tally[key, 0], top, width
                task[9], task[10], task[11] = root if size else ranks[kind], fertile, tally[key, 1]
                tally[key, 2], filled, pending = filled, filled + tally[key, 0], pending + 1
        for at in range(total if filled > begin else 0):
            spot = tally[U(met[at, 0]), 2]
            if spot >= 0:
                pairs[U(spot), 0], pairs[U(spot), 1] = met[at, 1], met[at, 2]
                tally[U(met[at, 0]), 2] = spot + 1
        for at in range(distinct):
            tally[touched[at], 0], tally[touched[at], 1], tally[touched[at], 2] = 0, 0, 0
    return True


def gspan(graphs: Graphs, least: int, most: int, budget: int) -> tuple[Array, Array] | None:
    """The patterns of up to `most` edges and who has them, or None if they are past the budget.

    A pattern is a row of (parent, size, label of node 0, and the last row of its code).
    """
    _, ranks = np.unique(graphs.edge_types, return_inverse=True)
    holders = np.unique(ranks * len(graphs) + graphs.edge_graph) // len(graphs)
    starts, targets, edges = adjacency(graphs, np.flatnonzero(np.bincount(holders)[ranks] >= least))
    keys = (graphs.edge_labels[edges].astype(np.int64) << 21) | graphs.node_labels[targets]
    keys, kind = np.unique(keys, return_inverse=True)
    kinds = np.column_stack([keys >> 21, keys & ((1 << 21) - 1)])
    arcs = np.column_stack([targets, kind, ranks[edges]]).astype(np.int32)
    words, linked = -(-len(graphs) // 64), np.diff(starts) > 0
    room = min(budget, POOL // max(words, 8))
    found, bits = np.empty((room, 7), dtype=np.int32), np.empty((room, words), dtype=np.uint64)
    areas = (
        np.empty(POOL, dtype=np.int32),
        np.empty((1 << 18, 12), dtype=np.int64),
        *work_areas(),
    )
    used = np.zeros(2, dtype=np.int64)
    for label in np.unique(graphs.node_labels[linked]):
        seeds = np.flatnonzero((graphs.node_labels == label) & linked)
        limits = np.array([least, min(most, MOST_EDGES), budget, label])
        if not _grow(
            seeds, graphs.node_graph, starts, arcs, kinds, limits, areas, found, bits, used
        ):
            return None
    return found[: used[0]].copy(), bits[: used[0]].copy()


@njit(cache=True, nogil=True)
def _match(
    code: Array, first: int, graph_of: Array, labels: Array, starts: Array, arcs: Array, has: Array
) -> None:
    """Mark the graphs that contain a DFS code, by backtracking."""
    image, cursor = np.empty(WIDTH, np.int64), np.empty(WIDTH, np.int64)
    for seed in range(len(labels)):
        if labels[seed] != first or has[graph_of[seed]]:
            continue
        image[0], cursor[0], at = seed, starts[seed], 0
        while 0 <= at < len(code):
            source, target, arc = code[at, 0], code[at, 1], cursor[at]
            if arc == starts[image[source] + 1]:
                at -= 1
                continue
            cursor[at], other = arc + 1, arcs[arc, 0]
            fits = arcs[arc, 1] == code[at, 2] and labels[other] == code[at, 3]
            if target < source:
                fits &= other == image[target]
            else:
                for node in range(target):
                    fits &= image[node] != other
            if fits:
                image[target], at = other, at + 1
                if at < len(code):
                    cursor[at] = starts[image[code[at, 0]]]
        has[graph_of[seed]] = at == len(code)


def contains(graphs: Graphs, patterns: Graphs) -> Array:
    """Graphs x patterns, for patterns whose edges are in the order of a DFS code."""
    starts, targets, edges = adjacency(graphs, np.arange(len(graphs.ends)))
    arcs = np.column_stack([targets, graphs.edge_labels[edges]])
    has = np.zeros((len(patterns), len(graphs)), dtype=bool)
    for row in range(len(patterns)):
        labels, ends, kinds = patterns.one(row)
        code = np.column_stack([ends, kinds, labels[ends[:, 1]]])
        _match(code, labels[0], graphs.node_graph, graphs.node_labels, starts, arcs, has[row])
    return has.T

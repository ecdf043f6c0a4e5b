"""From edge lists to a network, whose nodes are numbered in the order of their IDs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import combinations
from pathlib import Path

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError, listing
from brainmine.formats.tables import meaning, read_table
from brainmine.numerics.links.network import Network, Relation
from brainmine.pipeline.links.keys import Links, RelationKeys

MOST_BYTES = 200 << 20
LITTLE_OVERLAP = 0.1
USUAL_SHARE = 0.8
# Taken for an ID, one of these would be a hub whose links are easy to find.
NO_ID = ("-", "--", ".", "?", "null", "none", "\\N")
DATE = re.compile(r"\d\d?-(Mar|Sep|Oct|Dec)|\d{4}-\d\d-\d\d.*")

Pairs = set[tuple[str, str]]


@dataclass(frozen=True)
class Nodes:
    """The nodes of one type."""

    kind: str
    ids: list[str]
    names: list[str]

    def label(self, node: int) -> str:
        return self.names[node] or self.ids[node]

    def find(self, text: str) -> int:
        """The node with this ID or else this name, in any letter case."""
        if (text := text.strip()) in self.ids:
            return self.ids.index(text)
        spellings = defaultdict(set)
        for node, known in enumerate(zip(self.ids, self.names, strict=True)):
            for spelling in filter(None, known):
                spellings[spelling.casefold()].add(node)

        def described(keys: list[str]) -> str:
            nodes = dict.fromkeys(node for key in keys for node in sorted(spellings[key]))
            return listing((f"{self.ids[n]} ({self.label(n)})" for n in nodes), 8)

        if len(found := spellings.get(key := text.casefold(), set())) == 1:
            return found.pop()
        if found:
            raise InputError(f"'{text}' could be {described([key])}. Give the ID.")
        stem = key[:-1] if len(key) > 4 else key  # so that autism finds autistic
        near = sorted((s for s in spellings if stem in s), key=len)
        near += get_close_matches(key, spellings, n=5)
        hint = f"Near matches: {described(near)}." if near else "Give an ID from the edge lists."
        raise InputError(f"there is no {self.kind} '{text}'. {hint}")


@dataclass(frozen=True)
class Edges:
    """What the edge lists hold."""

    nodes: Mapping[str, Nodes]
    network: Network


def _read_relation(
    name: str, keys: RelationKeys, names: Mapping[str, Counter], notes: list[str]
) -> Pairs:
    """The distinct links. Each (ID, name) that is met is counted in `names`, by type."""
    rows: list[tuple[str, str]] = []
    for part in keys.file:
        path, columns = Path(part.file), part.columns or keys.columns or keys.between
        table = read_table(path, most_bytes=MOST_BYTES).without(NO_ID)
        try:
            first, second = map(table.position, columns)
        except InputError as error:
            raise InputError(
                f"{error} The file needs a header, and relation {name} names its two ID columns "
                "under `columns`."
            ) from None
        if first == second:
            raise InputError(f"relation {name} needs two different ID columns. Set `columns`.")
        whole = (table.cells[:, [first, second]] != "").all(axis=1)
        if not whole.all():
            notes.append(
                f"{path.name}: skipped for lack of an ID: line {listing(table.lines[~whole])}."
            )
        table = table[whole]
        rows += zip(*map(table.text, columns), strict=True)
        for kind, ids, labels in zip(keys.between, columns, part.names or keys.names, strict=True):
            if labels:
                names[kind].update(zip(table.text(ids), table.text(labels), strict=True))
    if keys.between[0] == keys.between[1]:
        if loops := sum(first == second for first, second in rows):
            notes.append(f"{name}: {loops:,} links from a node to itself were left out.")
        rows = [(a, b) if keys.directed or a < b else (b, a) for a, b in rows if a != b]
    if not rows:
        raise InputError(f"relation {name} has no links. Check its `columns`.")
    if repeats := len(rows) - len(pairs := set(rows)):
        notes.append(f"{name}: {repeats:,} rows repeat a link, which counts once.")
    return pairs


def _check_ids(kind: str, used: Mapping[str, set[str]]) -> Iterator[str]:
    """Refuse relations that share no IDs of a type, and note signs that they share too few."""
    apart = sorted(used)
    joined, seen = [apart[0]], set(used[apart.pop(0)])
    while apart:
        name = max(apart, key=lambda other: len(seen & used[other]))
        if not (shared := len(seen & used[name])):
            raise InputError(
                f"relations {listing(joined)} and {name} have no {kind} in common: the IDs are "
                f"like {listing(sorted(seen), 3)}, and like {listing(sorted(used[name]), 3)}. "
                "Check the order of `columns`, and use one system of IDs for each type."
            )
        if shared < LITTLE_OVERLAP * min(len(seen), len(used[name])):
            yield (
                f"only {shared:,} of the {len(used[name]):,} {kind} IDs of {name} are also in "
                f"{listing(joined)}. Do they use one system of IDs?"
            )
        apart.remove(name)
        joined.append(name)
        seen |= used[name]
    yield from _odd_ids(kind, sorted(seen))


def _odd_ids(kind: str, ids: list[str]) -> Iterator[str]:
    """Signs of a total row, a slip, or a spreadsheet's work."""
    shapes = [re.sub("[0-9]+", "0", node) for node in ids]
    ((usual, count),) = Counter(shapes).most_common(1)
    if USUAL_SHARE * len(ids) <= count < len(ids):
        odd = (node for node, shape in zip(ids, shapes, strict=True) if shape != usual)
        yield f"most {kind} IDs are like {ids[shapes.index(usual)]}, but not {listing(odd)}."
    if dates := list(filter(DATE.fullmatch, ids)):
        yield f"these {kind} IDs look like symbols that became dates: {listing(dates)}."
    alike = defaultdict(list)
    for node in ids:
        alike[meaning(node)].append(node)
    if twins := [" and ".join(group) for group in alike.values() if len(group) > 1]:
        yield f"IDs are text, so each of these is a {kind} of its own: {listing(twins, 3)}."


def _copies(links: Links, pairs: Mapping[str, Pairs]) -> Iterator[str]:
    """Say where links are hidden twice, since that wastes evidence which is no copy."""
    wanted, own = pairs[links.wanted], links.relations[links.wanted]
    for name, keys in links.relations.items():
        if name == links.wanted or own.independent or keys.independent:
            continue
        same = pairs[name] if keys.between == own.between else set()
        turned = {(b, a) for a, b in pairs[name]} if keys.between == own.between[::-1] else set()
        if shared := len(wanted & (same | turned)):
            yield (
                f"{shared:,} links of {links.wanted} are also in {name}, so they are hidden in "
                f"both. If the two have no common origin, give {name} `independent: true`."
            )


def _nodes(kind: str, ids: set[str], names: Counter) -> Nodes:
    """A node takes its most common name."""
    usual = {node: name for (node, name), _ in sorted(names.items(), key=lambda n: n[::-1]) if name}
    return Nodes(kind, sorted(ids), [usual.get(node, "") for node in sorted(ids)])


def read_edges(links: Links) -> tuple[Edges, list[str]]:
    """The network, with the predicted relation turned to start at `per`, and notes on the files."""
    names: dict[str, Counter] = defaultdict(Counter)
    used: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    notes: list[str] = []
    pairs = {}
    for name, keys in sorted(links.relations.items()):
        pairs[name] = _read_relation(name, keys, names, notes)
        for end, kind in enumerate(keys.between):
            used[kind][name].update(pair[end] for pair in pairs[name])
    for kind, other in combinations(sorted(used), 2):
        if kind.casefold().rstrip("s") == other.casefold().rstrip("s"):
            raise InputError(
                f"'{kind}' and '{other}' would be two types of node. Spell them alike."
            )
    nodes = {}
    for kind in sorted(used):
        notes += _check_ids(kind, used[kind])
        nodes[kind] = _nodes(kind, set().union(*used[kind].values()), names[kind])
    numbers = {kind: {node: at for at, node in enumerate(nodes[kind].ids)} for kind in nodes}
    numbered = {}
    for name in pairs:
        first, second = (numbers[kind] for kind in links.relations[name].between)
        numbered[name] = np.array([(first[a], second[b]) for a, b in pairs[name]])
        if _ends(links, name) != links.relations[name].between:
            numbered[name] = numbered[name][:, ::-1]
    return Edges(nodes, network_of(links, nodes, numbered)), [*notes, *_copies(links, pairs)]


def _ends(links: Links, name: str) -> tuple[str, str]:
    ends = links.relations[name].between
    return ends[::-1] if name == links.wanted and ends[0] != links.source else ends


def network_of(links: Links, nodes: Mapping[str, Nodes], pairs: Mapping[str, Array]) -> Network:
    relations = {}
    for name, keys in sorted(links.relations.items()):
        source, target = _ends(links, name)
        shape = len(nodes[source].ids), len(nodes[target].ids)
        relation = Relation.of((source, target), shape, pairs[name], keys.symmetric)
        relations[name] = replace(relation, independent=keys.independent)
    return Network(relations)

"""Typed nodes and the sparse relations between them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from brainmine.core.arrays import Array

BLOCK_VALUES = 1 << 20


@dataclass(frozen=True, eq=False)
class Relation:
    source: str
    target: str
    links: csr_array
    """Sources x targets. A symmetric relation holds each link both ways."""
    symmetric: bool = False
    independent: bool = False
    """Whether its links are known to be evidence of their own, not copies of another's."""

    @classmethod
    def of(
        cls, types: tuple[str, str], shape: tuple[int, int], pairs: Array, symmetric: bool = False
    ) -> "Relation":
        empty = cls(*types, csr_array(shape, dtype=np.float32), symmetric)
        return replace(empty, links=empty.matrix(pairs))

    @cached_property
    def pairs(self) -> Array:
        """Links x 2, sorted, with each link once."""
        pairs = np.column_stack(self.links.nonzero())
        return pairs[pairs[:, 0] < pairs[:, 1]] if self.symmetric else pairs

    def matrix(self, pairs: Array, weights: Array | None = None) -> csr_array:
        """Distinct pairs as a matrix like `links`."""
        values = np.ones(len(pairs)) if weights is None else weights
        matrix = csr_array((values, tuple(pairs.T)), shape=self.links.shape, dtype=np.float32)
        return (matrix + matrix.T).tocsr() if self.symmetric else matrix

    def less(self, pairs: csr_array) -> "Relation":
        return replace(self, links=self.links - self.links.multiply(pairs))

    def sample(self, share: float, most: int, rng: np.random.Generator) -> Array:
        """A random share of the pairs. Each brings its reverse, which would give it away."""
        pairs = self.pairs
        ends = np.sort(pairs, axis=1) if self.source == self.target else pairs
        distinct, couple = np.unique(ends @ [self.links.shape[1], 1], return_inverse=True)
        count = min(round(share * len(distinct)), most)
        return pairs[np.isin(couple, rng.choice(len(distinct), count, replace=False))]


class Step(NamedTuple):
    relation: str
    backward: bool = False


@dataclass(frozen=True, eq=False)
class Network:
    relations: Mapping[str, Relation]
    inferred: Mapping[str, csr_array] = field(default_factory=dict)
    """Weighted links that paths may follow, but whose pairs are still unknown."""

    def without(self, hidden: Mapping[str, Array]) -> "Network":
        """A pair also leaves the other relations between its types, where it may be a copy."""
        relations = dict(self.relations)
        for name, pairs in hidden.items():
            gone = (own := relations[name]).matrix(pairs)
            relations[name] = own.less(gone)
            for other, relation in self.relations.items():
                if other != name and not (own.independent or relation.independent):
                    for step, turned in ((Step(other), gone), (Step(other, True), gone.T)):
                        if self.ends(step) == (own.source, own.target):
                            relations[other] = relations[other].less(turned)
        return Network(relations)

    def ends(self, step: Step) -> tuple[str, str]:
        relation = self.relations[step.relation]
        ends = relation.source, relation.target
        return ends[::-1] if step.backward else ends

    def kinds(self, steps: Sequence[Step]) -> list[str]:
        """The types of the nodes along a path."""
        return [self.ends(steps[0])[0], *(self.ends(step)[1] for step in steps)]

    @cached_property
    def arrivals(self) -> dict[Step, csr_array]:
        """Each step's matrix, transposed: it carries counts of walks one step on."""
        steps = {}
        for name, relation in sorted(self.relations.items()):
            links = relation.links
            links = links + self.inferred[name] if name in self.inferred else links
            steps[Step(name)] = links.T.tocsr()
            if not relation.symmetric:
                steps[Step(name, backward=True)] = links
        return steps

    @cached_property
    def degrees(self) -> dict[str, Array]:
        """Each node's known links in all relations, by type."""
        degrees: dict[str, Array] = {}
        for relation in self.relations.values():
            for kind, axis in ((relation.source, 1), (relation.target, 0)):
                degrees[kind] = degrees.get(kind, 0) + relation.links.sum(axis=axis)
        return degrees

    def linked(self, name: str) -> tuple[Array, Array]:
        """Which of a relation's sources, and of its targets, have a link of any kind.

        The others are left out everywhere: only a hidden link can have named them.
        """
        relation = self.relations[name]
        return self.degrees[relation.source] > 0, self.degrees[relation.target] > 0

    def reachable(self, name: str, pairs: Array) -> Array:
        """The pairs whose two ends are linked."""
        sources, targets = self.linked(name)
        return pairs[sources[pairs[:, 0]] & targets[pairs[:, 1]]]

    def unknown_only(self, name: str, rows: Array, scores: Array) -> Array:
        """Scores of rows x targets, with minus infinity for each pair that is no candidate."""
        relation = self.relations[name]
        scores[:, ~self.linked(name)[1]] = -np.inf
        scores[relation.links[rows].nonzero()] = -np.inf
        if relation.source == relation.target:
            scores[np.arange(len(rows)), rows] = -np.inf
        return scores

    def blocks(self, rows: Array, width: int = 0) -> Iterator[Array]:
        """So few rows at a time that their values for every node of a type stay small."""
        size = max(1, BLOCK_VALUES // max(width, *map(len, self.degrees.values())))
        return (rows[at : at + size] for at in range(0, len(rows), size))

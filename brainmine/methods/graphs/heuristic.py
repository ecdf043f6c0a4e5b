"""Miners that select or evolve their patterns."""

from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field, PositiveInt

from brainmine.core.arrays import generator
from brainmine.core.layouts import Edges
from brainmine.methods.graphs.binary import Fraction
from brainmine.methods.graphs.mining import BinaryPatternModel, Task
from brainmine.numerics.subgraphs import graphsig, heuristics
from brainmine.numerics.subgraphs.scores import Name, Tabulated
from brainmine.numerics.subgraphs.search import Found, top_patterns

Share = Annotated[float, Field(ge=0, le=1)]


class Scored(BinaryPatternModel):
    statistic: ClassVar[Name] = "g-test"
    """What is reported and tested. The log ratio steers some searches, but is a poor test."""

    def scorer(self, task: Task) -> Tabulated:
        return Tabulated.named(self.statistic, task.positive, task.database.space.least)


class Leap(Scored):
    sigma: Share = 0.05
    """Skip the branch of a pattern whose supporters differ this little from a sibling's, in
    both classes. With 0 the search is exact."""

    statistic: ClassVar[Name] = "leap"

    def search(self, task: Task) -> Found:
        space, score = task.database.space, self.scorer(task)
        return heuristics.leap(
            space, score, task.positive, self.top, task.most, self.budget, self.sigma
        )


class Cork(Scored):
    def search(self, task: Task) -> Found:
        return heuristics.cork(task.database.space, task.positive, self.top, task.most, self.budget)


class Diversified(Scored):
    pool: int = Field(default=2000, ge=1, le=100_000)
    """How many of the best patterns by log ratio to choose from."""

    def search(self, task: Task) -> Found:
        space = task.database.space
        ratio = Tabulated.named("ratio", task.positive, space.least)
        pool = top_patterns(space, ratio, self.pool, task.most, self.budget)
        chosen = heuristics.diversify(space, pool.patterns, task.positive, self.top)
        return replace(pool, patterns=heuristics.ranked(space, self.scorer(task), chosen))


class Partial(Scored):
    """Sees a small part of the space, so its null repeats its own search."""

    @property
    def shares_null(self) -> bool:
        return False


class GraphSig(Partial):
    radius: int | None = Field(default=None, ge=1, le=10)
    """Of a node's neighbourhood, in edges. By default 1, or 3 in labelled graphs."""
    p_value: Fraction = 0.1
    """Mine the neighbourhoods whose shared profile has a lower binomial p-value."""
    profiles: PositiveInt = 200
    """The most profiles to mine, the most significant first."""

    def search(self, task: Task) -> Found:
        database, space = task.database, task.database.space
        radius = self.radius or (1 if isinstance(database.view.layout, Edges) else 3)
        limits = radius, self.p_value, self.profiles, task.most, self.budget
        found = task.training.share(
            ("graphsig", space, limits),
            lambda: graphsig.candidates(space, self.cut.graphs(database.view), *limits),
        )
        return heuristics.best_among(space, self.scorer(task), [found], self.top)

    def why_empty(self) -> str:
        return "No neighbourhood recurs more than chance allows. Raise `p_value`."


class Com(Partial):
    coverage_of_class: Fraction = 0.3
    """The least share of one class that a rule must fire for."""
    false_alarms: Share | None = None
    """The largest share of the other class that it may fire for. By default 0.05, or if no rule
    is that specific, the share of the most specific one."""

    def search(self, task: Task) -> Found:
        space, limits = task.database.space, (self.coverage_of_class, self.false_alarms)
        sides = [
            heuristics.cooccurrence_rules(space, wanted, self.top, task.most, *limits)
            for wanted in (task.positive, ~task.positive)
        ]
        return heuristics.best_among(space, self.scorer(task), sides, self.top)

    def why_empty(self) -> str:
        if self.false_alarms is None:
            return "No edge leans to one class and is that common in it. Lower `coverage_of_class`."
        return "No rule is that specific. Lower `coverage_of_class`, or raise `false_alarms`."


class Gaia(Partial):
    max_edges: int | None = Field(default=5, ge=1, le=59)
    """The largest pattern."""
    generations: int = Field(default=4, ge=1, le=100)
    """Rounds of breeding; each adds at most one edge to a pattern."""
    capacity: int = Field(default=10, ge=1, le=1000)
    """How many patterns each sample holds."""

    def search(self, task: Task) -> Found:
        space, rng = task.database.space, generator(task.training.seed, "gaia")
        sides = [
            heuristics.evolve(space, wanted, self.generations, self.capacity, task.most, rng)
            for wanted in (task.positive, ~task.positive)
        ]
        return heuristics.best_among(space, self.scorer(task), sides, self.top)

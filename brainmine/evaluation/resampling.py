"""Permutations, bootstraps and halves, all of which keep related samples together.

Each resample depends on the seed and its number alone, so blocks can run in any order.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from brainmine.core.arrays import Array, codes, generator, members, one_hot
from brainmine.core.cohort import Cohort
from brainmine.core.errors import InputError
from brainmine.core.target import Target
from brainmine.evaluation.splits import draw
from brainmine.numerics import projection
from brainmine.numerics.folds import deal

# Classes are shuffled among this many people whose covariates predict them alike.
MATCHED_SET = 6
LEAST_CELL = 4


def _alike(cohort: Cohort) -> Array:
    """Samples of one site that have the same views."""
    return codes(cohort.sites, *cohort.present.values())


def _is_constant_within(labels: Array, values: Array) -> bool:
    first = np.unique(labels, return_index=True)[1][codes(labels)]
    return np.array_equal(values, values[first], equal_nan=True)


class Exchange:
    """Which samples may swap targets.

    The unit is the widest of group, person and sample over which the target is constant.
    Units are shuffled within their block (a family's people; a person's samples), and blocks
    of the same make-up swap places. No unit leaves its stratum.
    """

    def __init__(self, cohort: Cohort, target: Target, strata: Array) -> None:
        rows = np.arange(len(cohort))
        if _is_constant_within(cohort.groups, target.values):
            units = blocks = cohort.groups
        elif _is_constant_within(cohort.people, target.values):
            units, blocks = cohort.people, cohort.groups
        else:
            units, blocks = rows, cohort.people
        self.unit = codes(units)
        self.first = np.unique(self.unit, return_index=True)[1]
        self.block, self.stratum = codes(blocks)[self.first], codes(strata)[self.first]
        family_size = np.bincount(cohort.groups)[cohort.groups]
        tied = (family_size > np.bincount(blocks)[blocks])[self.first]
        make_up = [
            f"{sorted(self.stratum[units].tolist())} {block if tied[units[0]] else ''}"
            for block, units in enumerate(members(self.block))
        ]
        self.kind = codes(np.array(make_up))[self.block]
        self.places = np.lexsort((self.stratum, self.block, self.kind))

    def order(self, rng: np.random.Generator) -> Array:
        """For each sample, the row whose target it takes."""
        blocks, units = rng.permutation(len(self.first)), rng.random(len(self.first))
        donors = np.empty_like(self.first)
        donors[self.places] = np.lexsort((units, self.stratum, blocks[self.block], self.kind))
        return self.first[donors][self.unit]


@dataclass(frozen=True, eq=False)
class Shuffler:
    """Targets under the null hypothesis that the views add nothing to site and `nuisance`.

    Scores keep their fit to the nuisance and swap residuals (Freedman-Lane). Classes have no
    residuals, so they are shuffled among samples matched on that fit instead.
    """

    target: Target
    exchange: Exchange
    fitted: Array
    seed: int
    _orders: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        target: Target,
        seed: int,
        nuisance: tuple[str, ...] = (),
        within: Array | None = None,
    ) -> "Shuffler":
        strata = _alike(cohort) if within is None else codes(_alike(cohort), within)
        fitted = np.zeros_like(target.values)
        if nuisance and target.classes:
            fit = _fit(cohort, nuisance, target.responses)
            strata = _matched_sets(cohort, strata, fit)
        elif nuisance:
            fitted = _fit(cohort, nuisance, target.values)
        return cls(target, Exchange(cohort, target, strata), fitted, seed)

    def order(self, number: int) -> Array:
        if number not in self._orders:
            self._orders[number] = self.exchange.order(generator(self.seed, "shuffle", number))
        return self._orders[number]

    def targets(self, numbers: Iterable[int]) -> list[Target]:
        target, residuals = self.target, self.target.values - self.fitted
        shuffled = (self.fitted + residuals[self.order(number)] for number in numbers)
        return [
            Target(target.kind, target.names, v, target.classes, target.ordered) for v in shuffled
        ]

    def can_shuffle(self) -> bool:
        """False where, for instance, each site holds one class."""
        real = self.target.values
        return not all(np.allclose(t.values, real, equal_nan=True) for t in self.targets(range(20)))


def _fit(cohort: Cohort, nuisance: tuple[str, ...], values: Array) -> Array:
    """Each column's least-squares fit to site and nuisance, from its observed rows."""
    design = np.hstack([one_hot(cohort.sites), cohort.design(nuisance)])
    known, values = ~np.isnan(values), np.nan_to_num(values)
    residuals = [
        projection.residuals(design, *task) for task in zip(values.T, known.T, strict=True)
    ]
    return values - np.column_stack(residuals)


def _matched_sets(cohort: Cohort, strata: Array, fit: Array) -> Array:
    """Halve each stratum, where its fit varies most, until the sets are small."""
    fit = fit.round(9)
    sets, pending = np.zeros(len(fit), dtype=int), members(strata)
    while pending:
        rows = pending.pop()
        values = fit[rows, fit[rows].var(axis=0).argmax()]
        cuts = np.unique(values)[1:]
        below = np.searchsorted(np.sort(values), cuts)
        if len(cuts) and len(set(cohort.people[rows])) > MATCHED_SET:
            lower = values < cuts[np.abs(below - len(rows) / 2).argmin()]
            pending += [rows[lower], rows[~lower]]
        else:
            sets[rows] = rows[0]
    return sets


def permutation_split(
    cohort: Cohort, split: Array, seed: int, matched: bool = False
) -> tuple[Array, Array | None]:
    """The folds for a permutation test, and the labels that shuffles must stay within.

    Folds that were balanced on the real target would favour it over shuffled ones. So
    shuffles stay inside each fold. Where that leaves them too little room, or people must be
    `matched` on confounds as well, the test draws folds without looking at the target, and
    scores the real target on those too.
    """
    cells = codes(_alike(cohort), split)
    people = np.array([len(set(cohort.groups[rows])) for rows in members(cells)])
    if not matched and np.median(people[cells]) >= LEAST_CELL:
        return split, split
    return draw(cohort, None, split.max() + 1, seed), None


def bootstrap_rows(cohort: Cohort, target: Target, seed: int, number: int) -> Array:
    """Whole groups drawn with replacement, again if a class is left with fewer than two."""
    rng, groups = generator(seed, "bootstrap", number), members(cohort.groups)
    for _ in range(1000):
        rows = np.concatenate(
            [groups[g] for g in np.sort(rng.integers(len(groups), size=len(groups)))]
        )
        drawn = [
            set(cohort.groups[rows][target.values[rows, 0] == c])
            for c in range(len(target.classes))
        ]
        if all(len(found) > 1 for found in drawn):
            return rows
    raise InputError("the classes are too small to bootstrap. Set `bootstraps: 0`.")


def bootstrap_weights(groups: Array, count: int, seed: int) -> Array:
    """Resamples x samples: how often each sample's group was drawn."""
    groups = codes(groups)
    size = groups.max() + 1
    drawn = generator(seed, "intervals").multinomial(size, np.full(size, 1 / size), count)
    return drawn[:, groups].astype(float)


def halves(cohort: Cohort, target: Target, seed: int, number: int) -> list[Array]:
    """The rows of two halves that match in target and site."""
    rng = generator(seed, "halves", number)
    return members(deal(cohort.groups, [target.strata(), cohort.sites], 2, rng))

"""What the tree models share: `Trees`, which keeps and probes their trees."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from brainmine.core.arrays import Array, generator
from brainmine.core.cohort import Cohort
from brainmine.core.target import Target
from brainmine.methods.base import Model, Predictor
from brainmine.methods.integration.columns import categories_of, effect_table, joined
from brainmine.methods.integration.held_out import CALIBRATION_FOLDS, inner_splits
from brainmine.methods.plain import PlainFit
from brainmine.methods.preparation import Scaling
from brainmine.methods.training import Training
from brainmine.numerics.logistic import class_probabilities

Share = Annotated[float, Field(gt=0, le=1)]
SHUFFLES = 3
ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Trees(Predictor, tag="trees"):
    """The sum of the leaves that a sample reaches. The nodes of all trees lie end to end."""

    views: tuple[str, ...]
    roots: Array
    features: Array
    """Each node's column of the joined views; negative at a leaf."""
    thresholds: Array
    children: Array
    """Nodes x 2: where values up to the threshold go, and where the others do."""
    values: Array
    """Nodes x outputs."""
    base: Array
    """Added to the sum; for `shares`, the weight of each class."""
    link: Literal["identity", "softmax", "shares"]

    @classmethod
    def of(
        cls,
        views: Sequence[str],
        trees: Sequence[Any],
        values: Sequence[Array],
        base: Array,
        link: Any,
    ) -> "Trees":
        """From trees in the form of scikit-learn's `tree_`, and what their nodes should add."""
        sizes = [len(tree.feature) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        features, thresholds, left, right = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("feature", "threshold", "children_left", "children_right")
        )
        children = np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]
        return cls(
            tuple(views), roots, features, thresholds, children, np.vstack(values), base, link
        )

    @classmethod
    def leaf(cls, views: Sequence[str], value: Array) -> "Trees":
        """The same outputs for everyone."""
        nodes = np.array([-2]), np.zeros(1), np.full((1, 2), -1)
        return cls(tuple(views), np.arange(1), *nodes, value[None], 0 * value, "identity")

    @property
    def nodes(self) -> tuple[Array, Array, Array]:
        return self.features, self.thresholds, self.children

    def reach(self, values: Array) -> Array:
        """Samples x trees x outputs."""
        from brainmine.numerics.tree_walk import leaves

        return self.values[leaves(self.roots, self.nodes, values)]

    def outputs(self, sums: Array) -> Array:
        if self.link == "shares":
            return sums * self.base / (sums @ self.base)[:, None]
        return class_probabilities(sums + self.base) if self.link == "softmax" else sums + self.base

    def predict(self, cohort: Cohort) -> Array:
        return self.outputs(self.reach(tree_inputs(cohort, self.views)).sum(axis=1))


def tree_inputs(cohort: Cohort, views: Sequence[str] = ()) -> Array:
    """The joined views in single precision, which scikit-learn's thresholds refer to."""
    return np.array(joined(cohort, views or cohort.views), dtype=np.float32, order="C")


def permutation_losses(
    trees: Trees,
    values: Array,
    truth: Array,
    sets: Array,
    rng: np.random.Generator,
    unseen: Array | None = None,
) -> Array:
    """How much the mean squared error grows when each set of columns is shuffled.

    Each row of `sets` divides up the columns, by giving each the number of its set. Given `unseen`
    (samples x trees), each tree of a forest is judged alone, on those samples.
    """
    from brainmine.numerics.tree_walk import detours

    count, losses = len(trees.roots), np.zeros(sets.max() + 1)
    shuffles = [rng.permutation(len(values)) for _ in range(SHUFFLES)]
    judged = np.ones((len(values), count), dtype=bool) if unseen is None else unseen
    judges = judged.sum(axis=0)
    for start in range(0, len(values), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        own, known, journeys = values[block], truth[block], np.argwhere(judged[block].T)
        reached = trees.reach(own)
        sums = reached.sum(axis=1)
        for shuffle, division in product(shuffles, sets):
            donors = values[shuffle[block]]
            tree, row, swapped, leaf = detours(
                trees.roots, trees.nodes, own, donors, division, journeys
            )
            old, new = reached[row, tree], trees.values[leaf]
            if unseen is None:
                pairs, pair = np.unique(swapped * len(own) + row, return_inverse=True)
                swapped, row = np.divmod(pairs, len(own))
                changed = sums[row]
                np.add.at(changed, pair, new - old)
                old, new, shares = trees.outputs(sums[row]), trees.outputs(changed), 1 / len(truth)
            else:
                old, new, shares = count * old, count * new, 1 / (count * judges[tree])
            rises = np.einsum("nk,nk->n", new - old, new + old - 2 * known[row])
            losses += np.bincount(swapped, shares * rises, len(losses))
    return losses / SHUFFLES


class TreeModel(Model):
    scaling: ClassVar[Scaling] = "none"

    @abstractmethod
    def grow(self, training: Training, target: Target) -> Trees: ...

    def _held_out_losses(self, training: Training, target: Target, sets: Array) -> Array:
        losses, rng = np.zeros(sets.max() + 1), generator(training.seed, "importance")
        for inner, known, test in inner_splits(training, target, CALIBRATION_FOLDS):
            if np.ptp(known.values):
                values, truth = tree_inputs(inner.prepare(training.raw[test])), target.outputs[test]
                grown = self.grow(inner, known)
                losses += permutation_losses(grown, values, truth, sets, rng) * len(test)
        return losses / len(target)

    def finish(
        self,
        training: Training,
        target: Target,
        trees: Trees,
        losses: Callable[[Array], Array] | None = None,
    ) -> PlainFit:
        """Importance is squared error over the target's variance; categories move whole."""
        cohort = training.cohort

        @cache
        def importance() -> list[Array]:
            widths = [view.width for view in cohort.views.values()]
            features = np.arange(width := sum(widths))
            for indicators in categories_of(cohort):
                features[indicators] = indicators[0]
            sets = np.array([features, width + np.repeat(np.arange(len(widths)), widths)])
            found = losses(sets) if losses else self._held_out_losses(training, target, sets)
            found /= target.outputs.var(axis=0).sum()
            return [found[features], found[width:]]

        def rank() -> pd.DataFrame:
            effect = importance()[0]
            return effect_table(cohort, target, np.arange(len(effect)), effect, importance=effect)

        def describe() -> dict[str, Any]:
            views = {"view": list(cohort.views), "importance": importance()[1]}
            return {"view_importance.tsv": pd.DataFrame(views)}

        return PlainFit(
            training=training, target=target, result=trees, rank=rank, describe=describe
        )


def random_state(training: Training) -> np.random.RandomState:
    return np.random.RandomState(generator(training.seed, "trees").integers(2**32))

"""Random forests and bagging."""

from typing import Literal

import numpy as np
from pydantic import PositiveInt

from brainmine.core.arrays import Array, codes, generator
from brainmine.core.errors import InputError
from brainmine.core.target import Target
from brainmine.methods.base import Fit
from brainmine.methods.integration.trees import (
    Share,
    TreeModel,
    Trees,
    permutation_losses,
    tree_inputs,
)
from brainmine.methods.training import Training


class Forest(TreeModel):
    """Full trees on resamples of the people or groups, averaged."""

    trees: PositiveInt = 500
    """How many trees."""
    features: Share | Literal["sqrt"] = "sqrt"
    """The share of the features tried at each split, or `sqrt` of their number. 1 is bagging."""
    leaf: PositiveInt = 3
    """The fewest samples in a leaf."""
    balanced: bool = False
    """Draw as many from each class as the smallest has. Probabilities keep the real shares."""
    importance: Literal["out-of-bag", "held-out", "impurity"] = "out-of-bag"
    """Shuffle each feature for each tree's `out-of-bag` samples, or in `held-out` inner folds. Or
    sum its splits' falls in (Gini) `impurity`, which is quick but gives noise some credit."""

    def bags(self, training: Training, target: Target) -> Array:
        """Trees x samples: how often each is drawn. Groups are drawn whole."""
        groups, rng = codes(training.raw.groups), generator(training.seed, "bags")
        size = groups.max() + 1
        pools = [np.arange(size)]
        if self.balanced:
            if not target.has_classes:
                raise InputError("`balanced` needs a target with classes; leave it out for scores.")
            pools = [np.unique(groups[target.labels == c]) for c in np.unique(target.labels)]
        drawn = np.hstack([rng.choice(p, (self.trees, min(map(len, pools)))) for p in pools])
        return np.array([np.bincount(row, minlength=size) for row in drawn], dtype=float)[:, groups]

    def grow(self, training: Training, target: Target) -> Trees:
        return self._grown(training, target)[0]

    def _grown(self, training: Training, target: Target) -> tuple[Trees, Array]:
        """The forest, and the mean fall in its trees' squared error that each column brings."""
        from brainmine.numerics.tree_growth import grow_trees

        values, truth = tree_inputs(training.cohort), target.outputs
        bags, width = self.bags(training, target), values.shape[1]
        tried = max(1, int(width**0.5 if self.features == "sqrt" else self.features * width))
        rng = generator(training.seed, "trees")
        trees = list(grow_trees(values, truth, bags, tried, self.leaf, rng))
        means, views = [tree.means / self.trees for tree in trees], list(training.raw.views)
        columns = np.concatenate([tree.feature for tree in trees])
        falls = np.concatenate([tree.falls for tree in trees])[columns >= 0]
        falls = np.bincount(columns[columns >= 0], falls / self.trees, width)
        base, link = np.zeros(truth.shape[1]), "identity"
        if self.balanced:
            base, link = truth.sum(axis=0) / np.maximum(bags.mean(axis=0) @ truth, 1e-9), "shares"
        return Trees.of(views, trees, means, base, link), falls

    def fit(self, training: Training, target: Target) -> Fit:
        (trees, falls), values = self._grown(training, target), tree_inputs(training.cohort)
        unseen = self.bags(training, target).T == 0

        def out_of_bag(sets: Array) -> Array:
            rng = generator(training.seed, "importance")
            return permutation_losses(trees, values, target.outputs, sets, rng, unseen)

        def impurity(sets: Array) -> Array:
            return np.bincount(sets.ravel(), np.tile(falls, len(sets)))

        losses = {"out-of-bag": out_of_bag, "impurity": impurity}.get(self.importance)
        fit = self.finish(training, target, trees, losses)
        # Once a site or confound is removed, the rows in the bag betray the others.
        if unseen.any(axis=1).all() and not (
            training.nuisance.size or training.controls is not None
        ):
            sums = np.einsum("ntk,nt->nk", trees.reach(values), unseen)
            fit.held_out = trees.outputs(sums * self.trees / unseen.sum(axis=1, keepdims=True))
        return fit

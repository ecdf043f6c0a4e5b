"""Least squares with norms on each feature's weights and on each view's weights for a task."""

from dataclasses import replace

import numpy as np

from brainmine.core.arrays import Array, members
from brainmine.numerics.sparse.admm import FusedSolver, Fusion
from brainmine.numerics.sparse.features import Features
from brainmine.numerics.sparse.losses import Squared
from brainmine.numerics.sparse.path import LEAST_CANDIDATES
from brainmine.numerics.sparse.penalty import Groups
from brainmine.numerics.sparse.solution import TOLERANCE, Solution


class StructuredSolver:
    """Minimises `loss + strength (l21(W) + ratio sum over views and tasks of |W[view, task]|)`.

    A view is too wide to enter the ADMM whole, so that works on chosen features. Its duality
    gap holds for all once no other feature's gradient is longer than `strength`.
    """

    def __init__(
        self,
        features: Features,
        free: Array,
        loss: Squared,
        views: Array,
        ratio: float,
        tolerance: float = TOLERANCE,
    ) -> None:
        self.features, self.free, self.loss = features, free, loss
        self.views, self.ratio, self.tolerance = views, ratio, tolerance
        roots = np.sqrt(loss.weights[:1].T)
        intercepts = np.linalg.lstsq(roots * free, roots * loss.targets.T)[0]
        nothing = np.zeros((0, len(loss.targets)))
        self.empty = Solution(0, np.zeros(0, int), nothing, intercepts, 0)
        self.norms, self.chosen = self._gradient_norms(self.empty), np.zeros(0, int)
        self.largest = float(self.norms.max())

    def _gradient_norms(self, solution: Solution) -> Array:
        gradient = self.loss.expand(solution.scores(self.features, self.free).T).gradient
        return np.linalg.norm(self.features.products(gradient), axis=1)

    def _enlist(self) -> None:
        """Double the chosen features, with those whose gradients are longest."""
        waiting = np.setdiff1d(np.arange(len(self.norms)), self.chosen)
        room = max(LEAST_CANDIDATES, len(self.chosen))
        self.chosen = np.union1d(self.chosen, waiting[np.argsort(-self.norms[waiting])[:room]])
        # The ADMM weighs a group by its size, so empty columns bring all views to one size.
        groups = members(self.views[self.chosen])
        self.size = max(map(len, groups))
        self.places = np.full((len(groups), self.size), -1)
        for places, group in zip(self.places, groups, strict=True):
            places[: len(group)] = self.chosen[group]
        columns = self.features.columns(self.places.ravel()) * (self.places.reshape(-1, 1) >= 0)
        labels = np.repeat(np.arange(len(groups)), self.size)
        fusion = Fusion(np.eye(len(self.loss.targets)), Groups.of(labels), 0)
        self.inner = FusedSolver(
            Features.of(columns.T), self.free, self.loss, fusion, self.tolerance
        )

    def solve(self, strength: float) -> Solution:
        if strength >= self.largest:
            return replace(self.empty, strength=strength)
        if not len(self.chosen):
            self._enlist()
        while True:
            by_view = self.ratio * strength / np.sqrt(self.size)
            self.inner.fusion = replace(self.inner.fusion, strength=by_view)
            found = self.inner.solve(strength)
            support = self.places.ravel()[found.support]
            weights = found.weights * (support >= 0)[:, None]
            solution = Solution.of(strength, support, weights, found.intercepts, found.gap)
            self.norms = self._gradient_norms(solution)
            if np.delete(self.norms, self.chosen).max(initial=0) <= strength:
                return solution
            self._enlist()

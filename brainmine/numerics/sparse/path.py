"""The path solver: proximal Newton steps on a working set, certified on all features."""

from dataclasses import replace

import numpy as np

from brainmine.core.arrays import Array
from brainmine.numerics.sparse import kernels
from brainmine.numerics.sparse.features import Features
from brainmine.numerics.sparse.losses import UNCOUPLED, Expansion, Loss
from brainmine.numerics.sparse.penalty import Penalty
from brainmine.numerics.sparse.solution import TOLERANCE, Solution

LEAST_CANDIDATES = 100
MAX_STEPS, MAX_HALVINGS, MAX_CYCLES = 200, 40, 200
# Far below the last strength, the solver gets there in rough stages, which is faster.
LONGEST_STRIDE, STAGE_TOLERANCE = 0.6, 0.03
FORESIGHT = 0.3
"""Groups are candidates within this share of a stride below the strength; 1 is the strong rule."""
ROUNDING = 1e-14


def _free_direction(free: Array, near: Expansion, slopes: Array) -> Array:
    """Newton's step in the free weights. `slopes` and the result are tasks x free columns."""
    hessian = (near.curvature[:, None] * free) @ free.T
    if near.coupling.size:
        coupled = (near.coupling[:, None] * free).reshape(slopes.size, -1)
        hessian = np.einsum("st,sab->satb", np.eye(len(slopes)), hessian)
        hessian = hessian.reshape(1, slopes.size, -1) - coupled @ coupled.T
    hessian += (1e-12 * np.abs(hessian).max() + 1e-300) * np.eye(hessian.shape[-1])
    return -np.linalg.solve(hessian, slopes.reshape(len(hessian), -1, 1)).reshape(slopes.shape)


class PathSolver:
    """Minimises `loss(X W + free B) + strength * penalty(W)`, each time from the last solution.

    It stops when the duality gap is under `tolerance` times the objective at W = 0. The working
    set holds the free columns, then the groups in use and those that are nearest to entering.
    """

    def __init__(
        self,
        features: Features,
        free: Array,
        loss: Loss,
        penalty: Penalty,
        tolerance: float = TOLERANCE,
    ) -> None:
        self.features, self.loss, self.penalty, self.tolerance = features, loss, penalty, tolerance
        self.fixed = free.shape[1]
        self.columns = np.array(free.T, float, order="C")
        self.chosen, self.ceilings = np.zeros(0, int), np.zeros(0)
        self.weights, self.earlier = np.zeros((2, self.fixed, len(loss.targets)))
        self.hessians = self._products(self.columns) if loss.is_quadratic else None
        self._describe()

        self.scores = np.zeros_like(loss.targets)
        self.near = loss.expand(self.scores)
        # Where the free columns leave nothing to explain, rounding sets the scale.
        least = 1e-6 * self.near.value + 1e-300
        self._settle_free(1e-12)
        self.null = max(self.near.value, least)
        self.norms = penalty.dual_norms(features.products(self.near.gradient))
        self.largest = float(self.norms.max())
        """The least strength at which every weight is zero."""
        self.strength = self.earlier_strength = self.largest
        self.empty = self._solution(self.largest, 0)

    def solve(self, strength: float) -> Solution:
        if strength >= self.largest:
            return replace(self.empty, strength=strength)
        while strength < LONGEST_STRIDE**2 * self.strength:
            self._solve(LONGEST_STRIDE * self.strength, max(self.tolerance, STAGE_TOLERANCE))
        return self._solve(strength, self.tolerance)

    def _solve(self, strength: float, tolerance: float) -> Solution:
        goal = tolerance * self.null
        self._enlist(strength - FORESIGHT * max(self.strength - strength, 0))
        self._extrapolate(strength)
        for step in range(MAX_STEPS + 1):
            self._settle_free(1e-3 * goal)
            slopes = self.columns @ self.near.gradient.T
            pulls = slopes + strength * self.penalty.ridge * self.weights
            norms = kernels.dual_norms(pulls, self.places, *self.terms[:3])
            gap = self._gap(strength, norms.max(initial=0))
            if gap <= goal or step == MAX_STEPS:
                self.norms = self.penalty.dual_norms(self.features.products(self.near.gradient))
                self.norms[self.chosen] = norms
                gap = self._gap(strength, self.norms.max())
                if gap <= goal or step == MAX_STEPS:
                    break
                self._enlist(strength)
                slopes = self.columns @ self.near.gradient.T
            # The gap is about the penalty's value times the relative error of the slopes.
            wanted = max(goal / 2, 0 if self.loss.is_quadratic else gap / 100)
            share = wanted / max(self._cost(strength, self.weights), 100 * wanted)
            self._newton_step(strength, slopes, strength * self.unit * share * 0.7**step)
        return self._solution(strength, gap / self.null)

    def _solution(self, strength: float, gap: float) -> Solution:
        intercepts, weights = self.weights[: self.fixed], self.weights[self.fixed :]
        return Solution.of(strength, self.groups.members, weights, intercepts, gap)

    def _cost(self, strength: float, weights: Array) -> float:
        return strength * kernels.penalty_value(weights, *self.terms)

    def _gap(self, strength: float, norm: float) -> float:
        """The dual point is the loss's gradient, shrunk until it is feasible."""
        scale, weights = strength / max(norm, strength), self.weights[self.fixed :]
        ridge = scale**2 * strength * self.penalty.ridge * np.vdot(weights, weights) / 2
        dual = self.loss.dual(scale * self.near.gradient) - ridge
        return self.near.value + self._cost(strength, self.weights) - dual

    def _settle_free(self, accuracy: float) -> None:
        """Make the free weights optimal, without which the dual point is not feasible."""
        free = self.columns[: self.fixed]
        for _ in range(MAX_HALVINGS):
            slopes = self.near.gradient @ free.T
            if np.abs(slopes).max(initial=0) <= accuracy:
                return
            direction = _free_direction(free, self.near, slopes)
            for _ in range(MAX_HALVINGS):
                scores = self.scores + direction @ free
                if (near := self.loss.expand(scores)).value <= self.near.value + ROUNDING:
                    self.weights[: self.fixed] += direction.T
                    self.scores, self.near = scores, near
                    break
                direction /= 2

    def _advance(self, strength: float, weights: Array, halvings: int) -> None:
        """Move towards `weights`, as far as lowers the objective."""
        objective = self.near.value + self._cost(strength, self.weights)
        scores = weights.T @ self.columns
        for _ in range(halvings + 1):
            near = self.loss.expand(scores)
            if near.value + self._cost(strength, weights) <= objective + ROUNDING:
                self.weights, self.scores, self.near = weights, scores, near
                return
            weights, scores = (weights + self.weights) / 2, (scores + self.scores) / 2

    def _extrapolate(self, strength: float) -> None:
        """Continue the path in a straight line, except through zero."""
        last, stride = self.weights.copy(), np.log(self.strength / self.earlier_strength)
        if stride:
            guess = last + (last - self.earlier) * np.log(strength / self.strength) / stride
            if self.entrywise_only:
                guess[self.fixed :] *= (guess * last > 0)[self.fixed :]
            else:
                guess[self.fixed :] *= (last != 0)[self.fixed :]
            self._advance(strength, guess, 0)
        self.earlier, self.earlier_strength, self.strength = last, self.strength, strength

    def _newton_step(self, strength: float, slopes: Array, accuracy: float) -> None:
        near, weights = self.near, self.weights.copy()
        if self.hessians is None:
            model, state = (self.columns, near.curvature, near.coupling), near.gradient.copy()
        else:
            stacked = self.hessians.reshape(-1, len(weights))
            model, state = (stacked, UNCOUPLED, UNCOUPLED), slopes.T.copy()
        starts, entrywise, groupwise, ridge = self.terms
        penalty = (starts, strength * entrywise, strength * groupwise, strength * ridge)
        ceilings = self.ceilings * near.curvature.max()
        kernels.descend(model, penalty, ceilings, state, weights, accuracy, MAX_CYCLES)
        self._advance(strength, weights, MAX_HALVINGS)

    def _enlist(self, threshold: float) -> None:
        """Let in the worst groups above the threshold, in place of idle ones below it."""
        outside = self.norms > threshold
        kept = outside[self.chosen]
        outside[self.chosen] = False
        if not len(new := np.flatnonzero(outside)):
            return
        used = self.groups.norms(self.weights[self.fixed :]).any(axis=1)
        kept |= used
        new = new[
            np.argsort(-self.norms[new], kind="stable")[: max(LEAST_CANDIDATES, used.sum() // 2)]
        ]
        rows = np.concatenate([np.ones(self.fixed, bool), np.repeat(kept, self.groups.sizes)])
        entering = self.penalty.groups.pick(new)
        columns = self.features.columns(entering.members)

        # The largest eigenvalue of a group bounds its curvature better than the trace does.
        ceilings = np.full(len(new), np.inf)
        for group in np.flatnonzero(entering.sizes > 1):
            block = columns[entering.starts[group] : entering.starts[group + 1]]
            ceilings[group] = np.linalg.svdvals(block)[0] ** 2
        self.chosen = np.concatenate([self.chosen[kept], new])
        self.ceilings = np.concatenate([self.ceilings[kept], ceilings])
        self.columns = np.concatenate([self.columns[rows], columns])
        zeros = np.zeros((len(columns), self.weights.shape[1]))
        self.weights = np.concatenate([self.weights[rows], zeros])
        self.earlier = np.concatenate([self.earlier[rows], zeros])
        if self.hessians is None or not self.loss.hessians_pay(len(self.columns)):
            self.hessians = None
        else:
            cross = self._products(columns)
            upper = np.dstack([self.hessians[:, rows][:, :, rows], cross[:, :, : rows.sum()].mT])
            self.hessians = np.ascontiguousarray(np.hstack([upper, cross]))
        self._describe()

    def _products(self, columns: Array) -> Array:
        """These columns' rows of each distinct Hessian."""
        return (columns * self.loss.distinct_weights[:, None]) @ self.columns.T

    def _describe(self) -> None:
        """The penalty on the working set, as the kernels take it."""
        penalty = self.penalty
        self.groups = groups = penalty.groups.pick(self.chosen)
        entrywise, groupwise = np.zeros_like(self.weights), penalty.groupwise[self.chosen]
        entrywise[self.fixed :] = penalty.entrywise[groups.members]
        self.places = np.arange(len(entrywise))
        self.terms = (groups.starts + self.fixed, entrywise, groupwise, penalty.ridge)
        units = entrywise[self.fixed :] + np.repeat(groupwise, groups.sizes)[:, None]
        self.unit, self.entrywise_only = units.min(initial=np.inf), not groupwise.any()

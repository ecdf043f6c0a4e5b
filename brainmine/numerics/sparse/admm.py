"""ADMM for least squares with two penalties whose groups overlap."""

from dataclasses import dataclass, replace

import numpy as np

from brainmine.core.arrays import Array
from brainmine.numerics.sparse.admm_steps import BURST, fit_residuals, iterate
from brainmine.numerics.sparse.features import Features
from brainmine.numerics.sparse.losses import Squared
from brainmine.numerics.sparse.path import LEAST_CANDIDATES
from brainmine.numerics.sparse.penalty import Groups
from brainmine.numerics.sparse.solution import TOLERANCE, Solution

MAX_ITERATIONS, BALANCED_UNTIL = 5000, 500
IMBALANCE, RHO_RANGE = 3.0, (1e-4, 1e4)
FUSION_WEIGHT = 8
"""Of the fused copy's primal residual. The gap is taken at the other copy, so it pays for this."""


@dataclass(frozen=True, eq=False)
class Fusion:
    """`strength * sum over groups g and columns e of sqrt(size of g) * |(W operator)[g, e]|`."""

    operator: Array
    """Tasks x columns."""
    groups: Groups
    strength: float


def _lengths(weights: Array) -> Array:
    return np.sqrt(np.einsum("tj,tj->j", weights, weights))


class FusedSolver:
    """Minimises `loss(X W + free B) + strength * l21(W) + fusion(W)`, like `PathSolver`.

    The working set holds whole groups. Idle ones leave only between strengths, so it cannot cycle.
    """

    def __init__(
        self,
        features: Features,
        free: Array,
        loss: Squared,
        fusion: Fusion,
        tolerance: float = TOLERANCE,
    ) -> None:
        self.features, self.loss, self.fusion, self.tolerance = features, loss, fusion, tolerance
        self.free = np.array(free.T, float, order="C")
        self.operator = np.array(fusion.operator, float, order="C")
        self.alone = 1.0 * (self.operator != 0) * (np.count_nonzero(self.operator, axis=0) == 1)
        weighted = loss.weights[:, None] * self.free
        self.regressors = np.linalg.pinv(weighted @ free, 1e-10, hermitian=True) @ weighted
        self.has_gaps = len(loss.distinct_weights) > 1
        self.task_spectrum, rotation = np.linalg.eigh(self.operator @ self.operator.T)
        self.rotation, self.rho = np.ascontiguousarray(rotation), np.ones(2)

        tasks, count = self.operator.shape
        self.chosen, self.columns = np.zeros(0, int), np.zeros((0, len(free)))
        self.groups = fusion.groups.pick(self.chosen)
        self.variables = tuple(np.zeros((n, 0)) for n in (tasks, tasks, count, tasks, count))
        nothing = np.zeros((1, len(free)))
        residuals, intercepts = fit_residuals(self._data(nothing), np.zeros((tasks, 1)))
        self.null = max(self._loss(residuals), 1e-6 * loss.expand(0 * residuals).value, 1e-300)
        self.start = features.products(residuals).T
        self.norms = self._outside_norms(self.start)
        self.largest = float(_lengths(self.start).max())
        """A strength at which every weight is zero, whatever the fusion."""
        self.empty = Solution(self.largest, self.chosen, np.zeros((0, tasks)), intercepts.T, 0)

    def _data(self, columns: Array) -> tuple:
        return columns, self.loss.targets, self.loss.weights, self.free, self.regressors

    def _loss(self, residuals: Array) -> float:
        weights = self.loss.weights
        return np.vdot(residuals, residuals / np.where(weights > 0, weights, 1)) / 2

    def solve(self, strength: float) -> Solution:
        floor = (strength + self.norms.max()) / 2  # halfway from the last strength
        if strength >= self.largest or not (self._enlist(strength, floor) or len(self.chosen)):
            return replace(self.empty, strength=strength)
        goal, done = self.tolerance * self.null, 0
        while True:
            data = self._data(self.columns)
            penalty = (self.operator, self.groups.starts, strength, float(self.fusion.strength))
            squares = iterate(data, self.has_gaps, self.factors, penalty, self.variables, self.rho)
            done += BURST
            sparse, v = self._weights(), self.variables[-1]
            residuals, intercepts = fit_residuals(data, sparse)
            norms = _lengths(residuals @ self.columns.T - self.rho[1] * self.operator @ v)
            gap = self._gap(strength, sparse, residuals, norms.max())
            if gap <= goal or done >= MAX_ITERATIONS:
                if len(norms) < self.features.width:
                    self.norms = self._outside_norms(self.features.products(residuals).T)
                    self.norms[self.groups.members] = norms
                    gap = self._gap(strength, sparse, residuals, self.norms.max())
                if gap <= goal or not self._enlist(strength):
                    members = self.groups.members
                    return Solution.of(strength, members, sparse.T, intercepts.T, gap / self.null)
                done = 0
            elif done <= BALANCED_UNTIL:
                self._balance(*np.sqrt(squares))

    def _weights(self) -> Array:
        """With the zeros of both copies; each only approaches those of the other's penalty.

        A column of the operator that holds a single task drops whole groups from that task.
        """
        _, sparse, fused, *_ = self.variables
        if not self.alone.any():
            return sparse
        return np.where(self.alone @ (fused == 0), 0, sparse)

    def _outside_norms(self, slopes: Array) -> Array:
        """What is left of each feature's slopes once the fusion has taken a share that it can bear.

        Any such share gives a valid certificate; without one, nearly every group would enter.
        """
        groups = self.fusion.groups
        shares = (np.linalg.pinv(self.operator, 1e-10) @ slopes).T[groups.members]
        limits = self.fusion.strength * np.sqrt(groups.sizes)[:, None]
        factors = limits / np.maximum(groups.norms(shares), limits + 1e-300)
        left = slopes.copy()
        left[:, groups.members] -= self.operator @ (shares * factors.repeat(groups.sizes, 0)).T
        return np.minimum(_lengths(left), _lengths(slopes))

    def _balance(self, primal: Array, dual: Array) -> None:
        """Give each copy a rho of its own, at which its two residuals are alike."""
        primal = primal * [1, FUSION_WEIGHT]
        factors = np.where(
            primal > IMBALANCE * dual, 2, np.where(dual > IMBALANCE * primal, 0.5, 1)
        )
        factors = np.clip(self.rho * factors, *RHO_RANGE) / self.rho
        self.rho *= factors
        for scaled, factor in zip(self.variables[3:], factors, strict=True):
            scaled /= factor

    def _gap(self, strength: float, sparse: Array, residuals: Array, norm: float) -> float:
        fused = np.sqrt(self.groups.sizes) @ self.groups.norms(sparse.T @ self.operator)
        penalty = strength * _lengths(sparse).sum() + self.fusion.strength * fused.sum()
        dual = self.loss.dual(-strength / max(norm, strength) * residuals)
        return self._loss(residuals) + penalty - dual

    def _enlist(self, strength: float, floor: float = -1) -> bool:
        """Let in more groups if any outside is wanted, in place of idle ones below the `floor`."""
        groups = self.fusion.groups
        norms = np.maximum.reduceat(self.norms[groups.members], groups.starts[:-1])
        used = self.groups.norms(self.variables[1].T).any(axis=1)
        kept = used | (norms[self.chosen] > floor)
        norms[self.chosen] = -1
        if not (wanted := np.count_nonzero(norms > strength)):
            return False
        room = max(LEAST_CANDIDATES, min(2 * used.sum(), wanted))
        new = np.argsort(-norms, kind="stable")[: min(room, (norms >= 0).sum())]
        rows = np.repeat(kept, self.groups.sizes)
        self.chosen = np.concatenate([self.chosen[kept], new])
        self.groups = groups.pick(self.chosen)
        columns = self.features.columns(groups.pick(new).members)
        self.columns = np.concatenate([self.columns[rows], columns])
        self.variables = tuple(
            np.hstack([old.compress(rows, axis=1), np.zeros((len(old), len(columns)))])
            for old in self.variables
        )
        self._factorise()
        return True

    def _factorise(self) -> None:
        roots = np.sqrt(self.loss.weights.max(axis=0))
        design, free = self.columns * roots, self.free * roots
        design -= (design @ np.linalg.pinv(free, 1e-10)) @ free
        wide = len(design) > design.shape[1]
        spectrum, vectors = np.linalg.eigh(design.T @ design if wide else design @ design.T)
        kept = spectrum >= 1e-12 * spectrum[-1]
        spectrum, axes = spectrum[kept], vectors[:, kept].T
        axes = axes @ design.T / np.sqrt(spectrum)[:, None] if wide else axes
        start = self.start[:, self.groups.members]
        hessians = np.zeros((0, 0, 0))
        if self.has_gaps and self.loss.hessians_pay(len(design)):
            centred = (self.columns - (self.columns @ r.T) @ self.free for r in self.regressors)
            hessians = np.array(
                [(c * w) @ c.T for c, w in zip(centred, self.loss.weights, strict=True)]
            )
        factors = (axes, spectrum, start, hessians, self.rotation, self.task_spectrum)
        self.factors = tuple(map(np.ascontiguousarray, factors))

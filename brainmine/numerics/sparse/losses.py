"""Weighted losses of scores. Every array is tasks x samples.

A weight of zero leaves a sample out of a task, and the weights carry any division by n.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import entr

from brainmine.core.arrays import Array

# Keeps a Newton step finite where the loss is flat.
LEAST_CURVATURE = 1e-6
MOST_HESSIAN_VALUES = 1 << 22
UNCOUPLED = np.zeros((0, 0))


@dataclass(frozen=True)
class Expansion:
    """A loss near some scores. A sample's Hessian is `diag(curvature) - coupling coupling'`."""

    value: float
    gradient: Array
    curvature: Array
    coupling: Array


@dataclass(frozen=True, eq=False)
class Loss(ABC):
    targets: Array
    weights: Array

    is_quadratic: ClassVar[bool] = False

    @classmethod
    def of(cls, targets: Array, weights: Array | float | None = None) -> Self:
        """From samples x tasks, with NaN for gaps. By default the loss is a mean over samples."""
        weights = ~np.isnan(targets) * (1 / len(targets) if weights is None else weights)
        return cls(*(np.array(a.T, float, order="C") for a in (np.nan_to_num(targets), weights)))

    @cached_property
    def distinct_weights(self) -> Array:
        """One row if all tasks weigh the samples alike, or else a row per task."""
        return self.weights if (self.weights != self.weights[0]).any() else self.weights[:1]

    def hessians_pay(self, width: int) -> bool:
        """Whether Hessians of this many features are cheaper to work with than residuals."""
        count, samples = self.distinct_weights.shape
        small = count == 1 or count * width**2 <= MOST_HESSIAN_VALUES
        return self.is_quadratic and width <= (2 if count == 1 else 1) * samples and small

    @abstractmethod
    def expand(self, scores: Array) -> Expansion: ...

    @abstractmethod
    def dual(self, gradient: Array) -> float:
        """Minus the conjugate, at a gradient or a fraction of one."""

    def _unweighted(self, gradient: Array) -> Array:
        return gradient / np.where(self.weights > 0, self.weights, 1)


class Squared(Loss):
    """`(y - z)^2 / 2`."""

    is_quadratic = True

    def expand(self, scores: Array) -> Expansion:
        errors = scores - self.targets
        gradient = self.weights * errors
        return Expansion(np.vdot(gradient, errors) / 2, gradient, self.weights, UNCOUPLED)

    def dual(self, gradient: Array) -> float:
        return -float(np.vdot(gradient, self.targets + self._unweighted(gradient) / 2))


class SquaredHinge(Squared):
    """`max(0, 1 - y z)^2 / 2`, for targets of -1 and 1."""

    is_quadratic = False

    def expand(self, scores: Array) -> Expansion:
        shortfall = np.maximum(1 - self.targets * scores, 0)
        weighted = self.weights * shortfall
        curvature = self.weights * np.where(shortfall > 0, 1, LEAST_CURVATURE)
        value = np.vdot(weighted, shortfall) / 2
        return Expansion(value, -self.targets * weighted, curvature, UNCOUPLED)


class Logistic(Loss):
    """`log(1 + exp(-y z))`, for targets of -1 and 1."""

    def expand(self, scores: Array) -> Expansion:
        margins = self.targets * scores
        rest = np.exp(-np.abs(margins))
        wrong = np.where(margins > 0, rest, 1) / (1 + rest)
        value = np.vdot(self.weights, np.log1p(rest) - np.minimum(margins, 0))
        curvature = self.weights * np.maximum(wrong * (1 - wrong), LEAST_CURVATURE**2)
        return Expansion(value, -self.weights * self.targets * wrong, curvature, UNCOUPLED)

    def dual(self, gradient: Array) -> float:
        wrong = np.minimum(np.abs(self._unweighted(gradient)), 1)
        return np.vdot(self.weights, entr(wrong) + entr(1 - wrong))


class Multinomial(Loss):
    """The softmax loss, for one-hot targets. A sample has one weight for all its classes."""

    def expand(self, scores: Array) -> Expansion:
        shifted = scores - scores.max(axis=0)
        shares = np.exp(shifted)
        total = shares.sum(axis=0)
        shares /= total
        return Expansion(
            np.vdot(self.weights * self.targets, np.log(total) - shifted),
            self.weights * (shares - self.targets),
            self.weights * (shares + LEAST_CURVATURE**2),
            np.sqrt(self.weights) * shares,
        )

    def dual(self, gradient: Array) -> float:
        return np.vdot(self.weights, entr(np.maximum(self.targets + self._unweighted(gradient), 0)))

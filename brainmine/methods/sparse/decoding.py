"""From the scores of a model's tasks to its outputs.

Each decoder gives a model without features exactly the training mean or shares. Otherwise the
small differences between folds would rank people, and move a pooled AUC without any signal.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from brainmine.core.arrays import Array
from brainmine.core.cohort import Cohort
from brainmine.core.stored import Stored
from brainmine.methods.linear.predictor import Linear
from brainmine.numerics.logistic import class_probabilities

TAIL = 0.01


class Decoder(Stored, ABC):
    @abstractmethod
    def outputs(self, scores: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class Rescale(Decoder, tag="rescale"):
    """Undoes the standardising of scores."""

    centre: Array
    spread: Array

    def outputs(self, scores: Array) -> Array:
        return self.centre + self.spread * scores


@dataclass(frozen=True, eq=False)
class LogOdds(Decoder, tag="log-odds"):
    exclusive: bool
    """Whether the tasks are classes, rather than labels that may occur together."""

    def outputs(self, scores: Array) -> Array:
        return class_probabilities(scores) if self.exclusive else expit(scores)


@dataclass(frozen=True, eq=False)
class Margins(Decoder, tag="margins"):
    """The squared loss and the squared hinge both estimate `2 p - 1` for targets of -1 and 1.

    Near 0 and 1 the line bends, so that it stays a probability and keeps its order.
    """

    exclusive: bool

    def outputs(self, scores: Array) -> Array:
        if self.exclusive and scores.shape[1] == 1:
            scores = np.hstack([-scores, scores])
        rarer = (1 - np.abs(scores)) / 2
        rarer = np.where(rarer < TAIL, TAIL**2 / (2 * TAIL - np.minimum(rarer, TAIL)), rarer)
        shares = np.where(scores > 0, 1 - rarer, rarer)
        return shares / shares.sum(axis=1, keepdims=True) if self.exclusive else shares


@dataclass(frozen=True, eq=False)
class OutputCode(Decoder, tag="output-code"):
    """A class is the likelier, the less logistic loss its code word has over its tasks."""

    code: Array
    """Classes x tasks, of -1, 0 and 1."""
    shifts: Array
    """Added to each class's log probability; all alike for equally common classes."""
    hamming: bool

    @classmethod
    def of(cls, code: Array, counts: Array, hamming: bool) -> "OutputCode":
        counts = np.maximum(counts, 1e-9)
        empty = np.log((counts @ (code > 0)) / (counts @ (code < 0)))
        plain = cls(code, np.zeros(len(code)), hamming)
        return replace(plain, shifts=np.log(counts / counts.sum()) + plain._losses(empty[None])[0])

    def _over_tasks(self, values: Array) -> Array:
        """The mean over each class's tasks, times the usual number of them."""
        used = np.abs(self.code)
        return (values * used).sum(axis=2) / used.sum(axis=1) * used.sum(axis=1).mean()

    def _losses(self, scores: Array) -> Array:
        return self._over_tasks(np.logaddexp(0, -scores[:, None] * self.code))

    def outputs(self, scores: Array) -> Array:
        shares = softmax(self.shifts - self._losses(scores), axis=1)
        if self.hamming:  # the nearest code word takes the top probability; the loss breaks ties
            distances = self._over_tasks(scores[:, None] * self.code <= 0)
            rows, top = np.arange(len(scores)), shares.argmax(axis=1)
            nearest = np.lexsort([-shares, distances])[:, 0]
            shares[rows, nearest], shares[rows, top] = shares[rows, top], shares[rows, nearest]
        return shares


@dataclass(frozen=True, eq=False)
class DecodedLinear(Linear, tag="decoded-linear"):
    """A linear score for each task, and then a decoder."""

    decoder: Decoder

    def predict(self, cohort: Cohort) -> Array:
        return self.decoder.outputs(self.scores(cohort))

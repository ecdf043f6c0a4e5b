"""From the scores of a model's tasks to its outputs.

Each decoder gives a model without features exactly the training mean or shares. Otherwise the
small differences between folds would rank people, and move a pooled AUC without any signal.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from brainmine.core.arrays import Array
from brainmine.core.cohort import Cohort
from brainmine.core.stored import Stored
from brainmine.methods.linear.predictor import Linear
from brainmine.numerics.logistic import class_probabilities

TAIL = 0.01
COUPLING_STEPS, LEAST_SHARE = 100, 1e-12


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
    """Calls the class with the nearest code word, and couples the tasks into probabilities."""

    code: Array
    """Classes x tasks, of -1, 0 and 1."""
    shares: Array
    """Of the classes among the training rows."""
    hamming: bool

    @classmethod
    def of(cls, code: Array, counts: Array, hamming: bool) -> "OutputCode":
        return cls(code, np.maximum(counts / counts.sum(), LEAST_SHARE), hamming)

    def _coupled(self, scores: Array) -> Array:
        """The class probabilities whose odds in each task best fit the scores.

        It is a Bradley-Terry model of teams (Huang, Weng and Lin 2006), fitted from the training
        shares by a fixed number of steps, so that no sample depends on another.
        """
        teams = np.hstack([self.code > 0, self.code < 0]).astype(float)
        playing, wins = np.abs(self.code), expit(np.hstack([scores, -scores])).clip(LEAST_SHARE)
        shares = np.tile(self.shares, (len(scores), 1))
        for _ in range(COUPLING_STEPS):
            shares *= ((wins / (shares @ teams)) @ teams.T) / ((1 / (shares @ playing)) @ playing.T)
        return shares / shares.sum(axis=1, keepdims=True)

    def _over_tasks(self, values: Array) -> Array:
        """The mean over each class's tasks."""
        used = np.abs(self.code)
        return (values * used).sum(axis=2) / used.sum(axis=1)

    def outputs(self, scores: Array) -> Array:
        """The nearest code word takes the top probability. Under Hamming, the loss breaks ties."""
        shares, margins = self._coupled(scores), scores[:, None] * self.code
        distances = [np.logaddexp(0, -margins), *[margins <= 0] * self.hamming]
        nearest = np.lexsort([self._over_tasks(each) for each in distances])[:, 0]
        rows, top = np.arange(len(scores)), shares.argmax(axis=1)
        shares[rows, nearest], shares[rows, top] = shares[rows, top], shares[rows, nearest]
        return shares


@dataclass(frozen=True, eq=False)
class DecodedLinear(Linear, tag="decoded-linear"):
    """A linear score for each task, and then a decoder."""

    decoder: Decoder

    def predict(self, cohort: Cohort) -> Array:
        return self.decoder.outputs(self.scores(cohort))

"""What a sparse solver returns."""

from dataclasses import dataclass

import numpy as np

from brainmine.core.arrays import Array
from brainmine.numerics.sparse.features import Features

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Solution:
    strength: float
    support: Array
    """The features with a weight in any task, in order."""
    weights: Array
    """Support x tasks."""
    intercepts: Array
    """Free columns x tasks."""
    gap: float
    """The duality gap, as a share of the objective of the model without features."""

    @classmethod
    def of(
        cls, strength: float, features: Array, weights: Array, intercepts: Array, gap: float
    ) -> "Solution":
        used = np.flatnonzero(weights.any(axis=1))
        used = used[np.argsort(features[used])]
        return cls(strength, features[used], weights[used], intercepts.copy(), max(float(gap), 0))

    def dense(self, width: int) -> Array:
        weights = np.zeros((width, self.weights.shape[1]))
        weights[self.support] = self.weights
        return weights

    def scores(self, features: Features, free: Array) -> Array:
        """Samples x tasks."""
        return features.columns(self.support).T @ self.weights + free @ self.intercepts

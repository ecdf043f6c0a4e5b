"""What a decomposition learns: a linear map from a sample's tensor to its scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from brainmine.core.arrays import Array
from brainmine.numerics.multilinear.stack import Stack, expand, project


@dataclass(frozen=True, eq=False, kw_only=True)
class Basis(ABC):
    details: dict[str, Any] = field(default_factory=dict)

    @abstractmethod
    def scores(self, stack: Stack) -> Array:
        """Samples x components, by least squares."""

    @abstractmethod
    def maps(self) -> Array:
        """Each component's tensor."""

    @abstractmethod
    def filters(self, weights: Array) -> Array:
        """The tensors whose inner products with a sample's are `scores @ weights`."""


@dataclass(frozen=True, eq=False)
class OuterProducts(Basis):
    factors: list[Array]
    unmixing: Array

    def scores(self, stack: Stack) -> Array:
        return stack.scores(self.factors) @ self.unmixing

    def _mixed(self, mixtures: Array) -> Array:
        first, *rest = self.factors
        return np.stack([expand([first * mixture, *rest]) for mixture in mixtures.T])

    def maps(self) -> Array:
        return self._mixed(np.eye(len(self.unmixing)))

    def filters(self, weights: Array) -> Array:
        return self._mixed(self.unmixing @ weights)


@dataclass(frozen=True, eq=False)
class Subspaces(Basis):
    bases: list[Array]
    slices: Array | None = None
    """Entries of the core x components; without it, each entry is a component."""

    def scores(self, stack: Stack) -> Array:
        cores = stack.map(lambda block: project(block, self.bases)).reshape(len(stack), -1)
        return cores.astype(float) if self.slices is None else cores @ self.slices

    def _expanded(self, cores: Array) -> Array:
        cores = cores.T.reshape(-1, *(basis.shape[1] for basis in self.bases))
        return project(cores, [basis.T for basis in self.bases])

    def maps(self) -> Array:
        assert self.slices is not None
        return self._expanded(self.slices)

    def filters(self, weights: Array) -> Array:
        return self._expanded(weights if self.slices is None else self.slices @ weights)

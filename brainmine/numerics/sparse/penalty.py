"""One penalty that holds the lasso, the elastic net, l2,1, and group and sparse-group lassos."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from brainmine.core.arrays import Array
from brainmine.numerics.sparse import kernels


@dataclass(frozen=True, eq=False)
class Groups:
    """A partition of the features."""

    members: Array
    """The features, group after group."""
    starts: Array
    """Where each group starts in `members`, and where the last one ends."""

    @classmethod
    def of(cls, labels: Array) -> "Groups":
        """From each feature's group, numbered from 0 without gaps."""
        return cls(np.argsort(labels, kind="stable"), np.r_[0, np.cumsum(np.bincount(labels))])

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    def pick(self, chosen: Array) -> "Groups":
        sizes = self.sizes[chosen]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        places = np.arange(starts[-1]) + np.repeat(self.starts[chosen] - starts[:-1], sizes)
        return Groups(self.members[places], starts)

    def norms(self, weights: Array) -> Array:
        """Groups x columns, for weights whose rows are in the order of `members`."""
        return np.sqrt(np.add.reduceat(weights**2, self.starts[:-1], axis=0))


@dataclass(frozen=True, eq=False)
class Penalty:
    """`sum(entrywise * |W|) + sum(groupwise * |W[group]|) + ridge * |W|^2 / 2`.

    An infinite `entrywise` value fixes its weight at zero.
    """

    entrywise: Array
    """Features x tasks."""
    groupwise: Array
    groups: Groups
    ridge: float

    @classmethod
    def of(
        cls,
        shape: tuple[int, int],
        entrywise: Array | float = 0.0,
        groupwise: Array | float = 0.0,
        labels: Array | None = None,
        ridge: float = 0.0,
    ) -> "Penalty":
        """For features x tasks. Without `labels`, each feature is a group across its tasks."""
        labels = np.arange(shape[0]) if labels is None else labels
        groups = Groups.of(labels)
        by_entry, by_group = np.full(shape, entrywise, float), np.zeros(len(groups.sizes))
        by_group += groupwise
        if not (by_entry + by_group[labels, None] > 0).all():
            raise ValueError("every weight needs a penalty; pass other columns as `free`")
        return cls(by_entry, by_group, groups, float(ridge))

    def dual_norms(self, products: Array) -> Array:
        """For each group, the least strength that holds it at zero against these gradients."""
        groups = self.groups
        return kernels.dual_norms(
            products, groups.members, groups.starts, self.entrywise, self.groupwise
        )

"""Samples and their views. A cohort holds no targets, so a test cohort cannot leak one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from brainmine.core.arrays import Array, codes
from brainmine.core.layouts import Columns
from brainmine.core.view import View


@dataclass(frozen=True, eq=False)
class Cohort:
    """Row-aligned views, and what is known of each sample besides its outcome."""

    views: Mapping[str, View]
    people: Array
    groups: Array
    """Samples of one group (a person, a family) are never split between training and test."""
    sites: Array
    """Site names; all empty when the study names none."""
    variables: View
    """Confounds and covariates."""
    present: Mapping[str, Array]
    """For each view, which samples have it."""

    @classmethod
    def of(
        cls,
        views: Mapping[str, View],
        *,
        people: Array | None = None,
        groups: Array | None = None,
        sites: Array | None = None,
        variables: View | None = None,
        present: Mapping[str, Array] | None = None,
    ) -> "Cohort":
        """A cohort that defaults to unrelated people, with one sample each, at one site."""
        size = len(next(iter(views.values())))
        people = np.arange(size) if people is None else codes(people)
        return cls(
            views,
            people,
            people if groups is None else codes(groups),
            np.full(size, "") if sites is None else np.asarray(sites, dtype=str),
            View.of(np.empty((size, 0)), Columns.named(())) if variables is None else variables,
            present or {name: np.ones(size, dtype=bool) for name in views},
        )

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, rows: Array) -> "Cohort":
        return Cohort(
            {name: view[rows] for name, view in self.views.items()},
            self.people[rows],
            self.groups[rows],
            self.sites[rows],
            self.variables[rows],
            {name: present[rows] for name, present in self.present.items()},
        )

    def with_views(self, views: Mapping[str, View]) -> "Cohort":
        return replace(self, views=views)

    def design(self, columns: Sequence[str]) -> Array:
        """The named variables as numbers, with categories as indicators."""
        layout = self.variables.layout
        assert isinstance(layout, Columns)
        chosen = [i for name in columns for i, s in enumerate(layout.sources) if s == name]
        return self.variables.values[:, chosen]

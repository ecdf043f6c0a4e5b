"""Discriminative subgraphs of uncertain graphs."""

from typing import Literal

import numpy as np
from pydantic import PositiveInt

from brainmine.core.errors import InputError
from brainmine.core.layouts import Edges, Layout
from brainmine.methods.graphs.mining import PatternModel, Task
from brainmine.numerics.subgraphs.uncertain import Measure, Uncertain

PHI_QUANTILE = 0.95


class Dug(PatternModel):
    score: Literal["hsic", "g-test", "ratio", "confidence"] = "hsic"
    """The score of a pattern in each graph that could be, as in `discriminative-subgraphs`."""
    measure: Measure = "expectation"
    """What ranks the score's distribution: its `expectation`, `median`, `mode`, or
    `phi-probability`, the chance of reaching `phi`."""
    phi: float | None = None
    """By default, the 95th percentile of the expected scores of single edges."""
    budget: PositiveInt = 1_000_000
    """The most patterns that one search evaluates. A size that does not fit is left out whole."""

    @property
    def cut(self) -> None:
        return None

    def form(self, layout: Layout) -> str | None:
        if not isinstance(layout, Edges) or layout.scale in ("matrix-log", "covariance"):
            raise InputError(
                "dug needs edge probabilities, which come from correlations, counts or "
                "`bootstrap`. Choose such a view with `views`."
            )
        return None if layout.scale in ("probability", "binary") else "probability"

    @property
    def shares_null(self) -> bool:
        return (self.score, self.measure) == ("hsic", "expectation")

    def scorer(self, task: Task) -> Uncertain:
        shared = task.database.probabilities, task.positive, self.least(len(task.positive))
        phi = self.phi
        if phi is None and self.measure == "phi-probability":
            expected = Uncertain(*shared, self.score, "expectation")
            singles = expected.values(expected.viable(task.database.space.roots()))
            phi = float(np.quantile(singles, PHI_QUANTILE)) if len(singles) else 0.0
        return Uncertain(*shared, self.score, self.measure, phi or 0.0)

    def why_empty(self) -> str:
        return "No edge is that probable on average. Lower `support`."

"""What each view adds to a model of several.

Many multi-view methods cannot be fitted to one view, so the same simple models stand beside
them all: `auto` on each view, on all and on all but each, and `ridge` on their concatenation.
"""

from collections.abc import Mapping
from typing import Any

from brainmine.core.layouts import Columns, Edges
from brainmine.core.voxels import Voxels
from brainmine.evaluation.metrics import primary_name
from brainmine.evaluation.summary import Estimates
from brainmine.pipeline.problem import Problem
from brainmine.pipeline.study import MethodSettings

Reference = tuple[str, tuple[str, ...]]
"""A method and its views."""


def references(problem: Problem, settings: MethodSettings) -> dict[Reference, MethodSettings]:
    """The models to set beside this one; none unless it has several views of numbers."""
    adjustment = problem.analysis.adjustment(settings)
    views = tuple(adjustment.views or problem.sources)
    layouts = (problem.sources[name].layout for name in views)
    if len(views) < 2 or not all(isinstance(one, Columns | Edges | Voxels) for one in layouts):
        return {}
    subsets = [views, *((name,) for name in views), *(_without(views, name) for name in views)]
    wanted = [("ridge", views), *(("auto", subset) for subset in subsets)]
    return {
        (method, subset): MethodSettings.model_validate(
            adjustment.model_dump() | {"method": method, "views": subset}
        )
        for method, subset in wanted
    }


def _without(views: tuple[str, ...], name: str) -> tuple[str, ...]:
    return tuple(view for view in views if view != name)


def describe(model: Estimates, scored: Mapping[Reference, Estimates]) -> dict[str, Any]:
    """Each reference's score and the model's gain over it, and what each view adds to the stack."""
    views, name = max((subset for _, subset in scored), key=len), primary_name(model.target)
    stacked = scored["auto", views]

    def beside(reference: Estimates) -> dict[str, Any]:
        values = reference.values[name]
        interval = reference.interval(name, values)
        return {"score": values[0], "interval": interval, "model_gain": model.versus(reference)}

    return {
        "alone": {view: beside(scored["auto", (view,)]) for view in views},
        "adds": {view: stacked.versus(scored["auto", _without(views, view)]) for view in views},
        "stacked": beside(stacked),
        "concatenated": beside(scored["ridge", views]),
    }

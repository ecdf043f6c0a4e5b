"""Views as stacks of tensors, and back."""

from math import prod

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.cohort import Cohort
from brainmine.core.errors import InputError, listing
from brainmine.core.layouts import Edges, Layout
from brainmine.core.view import View
from brainmine.core.voxels import Voxels
from brainmine.methods.blockwise import LARGE_VALUES
from brainmine.methods.training import Training
from brainmine.numerics.multilinear.stack import Stack


def only_view(cohort: Cohort) -> tuple[str, View]:
    if len(cohort.views) > 1:
        raise InputError(
            f"a tensor method takes one view, but it was given {listing(cohort.views)}. "
            "Choose one with `views`."
        )
    return next(iter(cohort.views.items()))


def shape_of(layout: Layout) -> tuple[int, ...]:
    if isinstance(layout, Edges):
        return len(layout.regions), len(layout.regions)
    if isinstance(layout, Voxels):
        return layout.shape
    raise InputError(
        "a tensor method needs images, or graphs on shared regions. Choose its view with `views`."
    )


def tensors_of(layout: Layout, values: Array) -> Array:
    """Images as boxes, and graphs as symmetric matrices with a zero diagonal."""
    if isinstance(layout, Voxels):
        return layout.tensors(values)
    assert isinstance(layout, Edges)
    places = layout.matrices(np.arange(1.0, values.shape[1] + 1)).astype(int)
    return np.pad(values, ((0, 0), (1, 0))).take(places, axis=1)


def weights_of(layout: Layout, tensors: Array) -> Array:
    """Features x tensors: weights that give a row the inner product of its tensor with each."""
    if isinstance(layout, Voxels):
        return layout.vectors(tensors).T
    assert isinstance(layout, Edges)
    return layout.vectors(tensors + tensors.mT).T


def stack_of(view: View) -> Stack:
    """In memory if it is small enough, and otherwise read anew for each pass."""
    shape = shape_of(view.layout)
    if len(view) * prod(shape) <= LARGE_VALUES:
        return Stack.of(tensors_of(view.layout, view.values))
    return Stack(lambda rows: tensors_of(view.layout, view[rows].values), len(view), shape)


def training_stack(training: Training) -> Stack:
    view = only_view(training.cohort)[1]
    return training.share("stack", lambda: stack_of(view))


def spread(training: Training) -> float:
    """The root mean square of the prepared features: one number, so that no rank changes."""
    view = only_view(training.cohort)[1]
    copies = 2 if isinstance(view.layout, Edges) else 1
    return (training_stack(training).energy / (copies * len(view) * view.width)) ** 0.5 or 1.0

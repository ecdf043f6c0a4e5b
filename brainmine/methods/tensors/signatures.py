"""Each scan's own CP factors. No other scan is involved, so they are made outside the folds."""

from weakref import WeakKeyDictionary

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.layouts import Layout
from brainmine.core.view import Matrix, View
from brainmine.core.voxels import Signatures
from brainmine.methods.tensors.views import shape_of, tensors_of
from brainmine.numerics.multilinear.cp import factorise
from brainmine.numerics.multilinear.dusk import signature

FORM = "factors-"

_MADE: WeakKeyDictionary[Matrix, dict[int, Matrix]] = WeakKeyDictionary()


def signature_layout(layout: Layout, rank: int) -> Signatures:
    return Signatures(layout, rank, sum(shape_of(layout)))


def signature_rows(layout: Layout, values: Array, rank: int) -> Array:
    """A missing value counts as 0, since a mean of other scans is not to be had."""
    tensors = tensors_of(layout, np.nan_to_num(values))
    return np.array([signature(factorise(t, rank)).ravel() for t in tensors], dtype=np.float32)


def as_signatures(view: View, rank: int) -> View:
    """The view itself if its source has converted it; otherwise converted once per matrix."""
    if isinstance(view.layout, Signatures):
        return view
    layout, made = signature_layout(view.layout, rank), _MADE.setdefault(view.matrix, {})
    if rank not in made:
        chunks = View.whole(view.matrix, view.layout).chunks(1 << 20)
        made[rank] = Matrix(np.vstack([signature_rows(view.layout, v, rank) for _, v in chunks]))
    return View(made[rank], layout, view.rows)


def original(view: View) -> View:
    """The scans behind a view that may hold their signatures."""
    if not isinstance(view.layout, Signatures):
        return view
    assert view.matrix.origin is not None
    return View(view.matrix.origin, view.layout.source, view.rows)

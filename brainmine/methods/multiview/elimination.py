"""Models that drop features recursively, and then fit an SVM to the survivors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError, listing
from brainmine.methods.kernels import KernelMachine
from brainmine.methods.multiview import tables
from brainmine.methods.multiview.predictors import linear
from brainmine.methods.multiview.products import Product, rank_one_machines
from brainmine.methods.multiview.sources import Source, product_machines
from brainmine.methods.multiview.tables import ByView
from brainmine.methods.multiview.tuning import Candidate, Learned, Margin, Split
from brainmine.methods.preparation import Scaling
from brainmine.numerics.grams import Gram, Kind
from brainmine.numerics.kernel_svm import Machines
from brainmine.numerics.multiview import elimination

SIZES = (2, 8, 32, 128, 512, 2048, 8192)
PAIRED_FEATURES, LISTED_PAIRS = 300, 100


def _ranks(order: Array) -> Array:
    return np.argsort(order) + 1


def _linear_machines(
    split: Split, values: ByView, ranks: ByView, kept: ByView, costs: Sequence[float]
) -> Iterator[Candidate]:
    """Ordinary linear SVMs on the survivors of all views, side by side."""
    joined = np.hstack([values[name].take(columns, axis=1) for name, columns in kept.items()])
    across = (joined @ joined.T).take(split.rows, axis=1).astype(float)
    kernel, machines = across[split.rows], Machines(split.target.responses)
    scale, cohort = Gram(kernel).scale, split.training.cohort

    def finish(duals: Array, slope: float, intercept: Array) -> Learned:
        weights = {name: np.zeros((len(rank), duals.shape[1])) for name, rank in ranks.items()}
        for name, columns in kept.items():
            weights[name][columns] = slope * (values[name].T @ duals)[columns]
        table = partial(tables.patterns, cohort, split.target, weights, True, rank=ranks)
        return Learned(linear(weights, intercept), table)

    for cost in costs:
        duals = machines.solve(kernel, cost * (scale or 1))
        yield Candidate({"cost": cost}, across @ duals, partial(finish, duals))


def _selecting(
    split: Split, candidates: Iterator[Candidate], ranks: ByView, kept: ByView, **tuned: Any
) -> Iterator[Candidate]:
    """The same candidates, with the record of the elimination."""

    def finish(candidate: Candidate, slope: float, intercept: Array) -> Learned:
        learned = candidate.finish(slope, intercept)

        def files() -> dict[str, Any]:
            table = tables.elimination(split.training.raw, ranks, kept)
            return learned.files() | {"elimination.tsv": table}

        details = learned.details | {"selected": sum(map(len, kept.values()))}
        return replace(learned, details=details, files=files, selects=True)

    for candidate in candidates:
        yield Candidate(tuned | candidate.tuned, candidate.scores, partial(finish, candidate))


class Eliminating(Margin):
    step: float = Field(default=0.1, gt=0, lt=1)
    """The share of features dropped in a round. From 100 down, they go one at a time."""
    elimination_cost: PositiveFloat = 1.0
    """The C of the SVMs that eliminate, for kernels of total variance 1."""

    scaling: ClassVar[Scaling] = "standardise"


class SvmRfe(Eliminating):
    """Drops the features of least squared weight, over all views and classes."""

    keep: PositiveInt | None = None
    """How many features to keep. Tuned, from 2 up by factors of 4, if not given."""

    def candidates(self, split: Split) -> Iterator[Candidate]:
        values = {name: split.values(name) for name in split.names}
        joined = np.hstack([part[split.rows] for part in values.values()])
        width = joined.shape[1]
        counts = sorted({min(count, width) for count in ((self.keep,) if self.keep else SIZES)})
        sizes = elimination.schedule(width, 1, self.step)
        order = elimination.svm_rfe(joined, split.target.responses, self.elimination_cost, sizes)
        ranks = tables.by_view(split.training.raw, _ranks(order))
        for count in counts:
            kept = {name: np.flatnonzero(rank <= count) for name, rank in ranks.items()}
            machines = _linear_machines(split, values, ranks, kept, self.costs)
            yield from _selecting(split, machines, ranks, kept, keep=count)


class ProductEliminating(Eliminating, Product):
    share: float = Field(default=0.5, gt=0, le=1)
    """The share of each view's features to keep."""

    inner_folds: ClassVar[int] = 3

    def _views(self, split: Split) -> tuple[dict[str, Array], list[Array], list[int]]:
        """All rows of each view, those to learn from, and how many features to keep."""
        values = {name: split.values(name) for name in split.names}
        keep = [ceil(round(self.share * part.shape[1], 6)) for part in values.values()]
        return values, [part[split.rows] for part in values.values()], keep


def _outcome(split: Split, orders: Sequence[Array], keep: Sequence[int]) -> tuple[ByView, ByView]:
    """Each view's ranks and survivors."""
    kept = (np.sort(order[:size]) for order, size in zip(orders, keep, strict=True))
    return dict(zip(split.names, map(_ranks, orders), strict=True)), dict(
        zip(split.names, kept, strict=True)
    )


class Tmvfs(ProductEliminating):
    """Drops, view by view, the features that add least to the rank-one multi-view SVM."""

    kernel: Kind = "linear"
    """Of each view: `linear`, or `rbf` with the median distance as its width."""
    classifier: Literal["linear", "product"] = "linear"
    """For the survivors: a `linear` SVM on them all, or the multi-view SVM, which can also use
    their products."""

    def candidates(self, split: Split) -> Iterator[Candidate]:
        values, views, keep = self._views(split)
        responses, cost = split.target.responses, self.elimination_cost
        orders = elimination.tmvfs(
            views, responses, cost, keep, self.step, self.kernel, self.constant
        )
        ranks, kept = _outcome(split, orders, keep)
        if self.classifier == "linear":
            machines = _linear_machines(split, values, ranks, kept, self.costs)
        else:
            sources = [Source.of(split, name, self.kernel, kept[name]) for name in split.names]
            machines = rank_one_machines(sources, self.costs, self.constant, rank=ranks)
        return _selecting(split, machines, ranks, kept)


class Tpfs(ProductEliminating):
    """Keeps the rows and columns of two views' interaction weights that hold most of them."""

    def candidates(self, split: Split) -> Iterator[Candidate]:
        if len(split.names) != 2:
            raise InputError(
                f"tpfs takes exactly two views, but has {listing(split.names)}. Name two under "
                "its `views`, or use tmvfs."
            )
        _, views, keep = self._views(split)
        responses, cost = split.target.responses, self.elimination_cost
        orders = elimination.tpfs(views, responses, cost, keep, self.step, self.constant)
        ranks, kept = _outcome(split, orders, keep)
        sources = [Source.of(split, name, columns=kept[name]) for name in split.names]

        def finish(candidate: Candidate, slope: float, intercept: Array) -> Learned:
            learned = candidate.finish(slope, intercept)
            assert isinstance(learned.predictor, KernelMachine)
            pairs = partial(_pairs, sources, ranks, learned.predictor.duals)
            return replace(learned, files=lambda: {"pairs.tsv": pairs()})

        machines = product_machines(sources, self.costs, self.constant, rank=ranks)
        paired = (replace(each, finish=partial(finish, each)) for each in machines)
        return _selecting(split, paired, ranks, kept)


def _pairs(sources: Sequence[Source], ranks: ByView, duals: Array) -> pd.DataFrame:
    """The largest weights, in log odds, of products of the two views' best features."""
    split, names, blocks = sources[0].split, [], []
    for source in sources:
        assert source.columns is not None
        best = np.argsort(ranks[source.view][source.columns])[:PAIRED_FEATURES]
        features = split.training.raw.views[source.view].layout.features
        names.append(features["name"].to_numpy()[source.columns[best]])
        blocks.append(source.gram.scale * source.features[:, best])
    weights = np.array([(blocks[0].T * column) @ blocks[1] for column in duals.T])
    top = np.argsort(-np.abs(weights), axis=None, kind="stable")[:LISTED_PAIRS]
    task, first, second = np.unravel_index(top, weights.shape)
    return pd.DataFrame(
        {
            "first_view": sources[0].view,
            "first": names[0][first],
            "second_view": sources[1].view,
            "second": names[1][second],
            "task": np.array(split.target.response_names)[task],
            "weight": weights.ravel()[top],
        }
    )

"""Ridge-penalised models, which all work on the views' principal components."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat

from brainmine.core.arrays import Array
from brainmine.core.cohort import Cohort
from brainmine.core.errors import InputError
from brainmine.core.layouts import Edges, Layout
from brainmine.core.settings import Several
from brainmine.core.target import Target
from brainmine.methods.base import Fit, Model
from brainmine.methods.blockwise import LARGE_VALUES, is_large
from brainmine.methods.linear.embedding import Embedding
from brainmine.methods.linear.predictor import LinearFit, link_for, outputs
from brainmine.methods.training import Training
from brainmine.numerics.calibration import calibrate, stacking_weights
from brainmine.numerics.logistic import log_loss, logistic_ridge
from brainmine.numerics.ridge import ridge_path
from brainmine.numerics.tuning import tune

# Kernels have a mean diagonal of 1, so one grid suits data of any size or unit.
ALPHAS = np.logspace(2, -2, 9)
# Weaker penalties leave residuals too small for single precision.
ROUGH_ALPHA = 0.05
# LAPACK counts the workspace of an eigendecomposition, twice this squared, in 32 bits.
MOST_AXES = 32_000

Solver = Callable[[Array, Array, Array, Array], tuple[Array, Array]]
"""(features, free columns, responses, penalties) to weights of the first two, per penalty."""


@dataclass
class Part:
    """One embedding's share of the scores. Arrays have a first axis of targets."""

    embedding: Embedding
    alphas: Array
    coefficients: Array
    held_out: Array

    def times(self, factors: Array) -> "Part":
        factors = factors[:, None, None]
        return Part(
            self.embedding, self.alphas, self.coefficients * factors, self.held_out * factors
        )


@dataclass
class Solution:
    parts: list[Part]
    free: Array
    """Targets x free columns x responses."""

    def scores(self, training: Training, test: Cohort) -> Array:
        shares = (_product(p.embedding.embed(training, test), p.coefficients) for p in self.parts)
        return sum(shares, training.free(test) @ self.free)


def _product(matrix: Array, stack: Array) -> Array:
    """`matrix @ stack` as one matrix product."""
    return np.tensordot(matrix, stack, (1, 1)).swapaxes(0, 1)


def _grid(alpha: float | None) -> Array:
    return ALPHAS if alpha is None else np.array([alpha])


def _calibrated(
    training: Training, target: Target, responses: Array, parts: list[Part]
) -> Solution:
    """Add the unpenalised terms; for classes, fit the scale of the held-out scores with them."""
    free = training.free()
    if not target.has_classes:
        return Solution(parts, free.T @ responses / len(free))
    slopes, weights = calibrate(np.sum([part.held_out for part in parts], axis=0), free, responses)
    return Solution([part.times(slopes) for part in parts], weights)


def _tuned_by_folds(
    training: Training,
    target: Target,
    solve: Solver,
    loss: Callable[[Array, Array], Array],
    grid: Array,
    extensions: int = 4,
) -> tuple[Part, Array]:
    """Tune on inner folds. `loss` takes held-out scores of the features and of the free terms."""
    embedding = Embedding.of(training)
    features, free, responses = embedding.components, training.free(), target.responses
    rough = features.astype(np.float32)  # twice as fast, and enough to compare penalties
    folds = [(a, b, training.recentre(rough, a)) for a, b in training.inner_folds(target)]
    held_out: dict[float, Array] = {}

    def losses(alphas: Array) -> Array:
        scores, offsets = np.zeros((2, len(alphas), *responses.shape))
        for train, test, inner in folds:
            weights, intercepts = solve(inner[train], free[train], responses[train], alphas)
            scores[:, test], offsets[:, test] = inner[test] @ weights, free[test] @ intercepts
        held_out.update(zip(alphas, scores, strict=True))
        return loss(scores, offsets)[:, None]

    alpha = tune(losses, grid, extensions)
    weights, intercepts = solve(features, free, responses, alpha)
    return Part(embedding, alpha, weights, held_out[alpha[0]][None]), intercepts


def _squared_error(responses: Array, scores: Array, offsets: Array) -> Array:
    return ((responses - scores - offsets) ** 2).sum(axis=(1, 2))


def _ridge_part(
    training: Training, targets: Sequence[Target], alpha: float | None, rescaled: bool
) -> Part:
    """Ridge for many targets at once, each tuned by exactly leaving out every group in turn.

    Scores that will be `rescaled` are judged at their best scale. Otherwise a strong penalty
    would lose for shrinking them, even where it ranks people better.
    """

    def loss(unexplained: Array, scores: Array, total: Callable[[Array, Array], Array]) -> Array:
        gain, size = total(unexplained, scores), total(scores, scores)
        scale = np.maximum(gain, 0) / np.where(size > 0, size, np.inf) if rescaled else 1
        return total(unexplained, unexplained) - 2 * scale * gain + scale**2 * size

    responses = np.hstack([target.responses for target in targets])
    if training.controls is not None:  # a confound model of controls has no closed form

        def fold_loss(scores: Array, offsets: Array) -> Array:
            return loss(responses - offsets, scores, partial(np.einsum, "ank,ank->a"))

        return _tuned_by_folds(training, targets[0], ridge_path, fold_loss, _grid(alpha))[0]

    embedding = Embedding.of(training)
    ridge, width = embedding.ridge, responses.shape[1] // len(targets)
    projected = ridge.project(responses)
    unexplained = ridge.residuals(responses, projected, np.inf)

    def total(left: Array, right: Array) -> Array:
        return np.einsum("ij,ij->j", left, right).reshape(-1, width).sum(axis=1)

    def losses(alphas: Array) -> Array:
        errors = (ridge.residuals(responses, projected, a, rough=a >= ROUGH_ALPHA) for a in alphas)
        return np.array(
            [loss(unexplained, np.subtract(unexplained, e, out=e), total) for e in errors]
        )

    alphas = tune(losses, _grid(alpha))
    each, held_out = np.repeat(alphas, width), unexplained
    for value in np.unique(alphas):
        columns = each == value
        held_out[:, columns] -= ridge.residuals(responses[:, columns], projected[:, columns], value)

    def by_target(array: Array) -> Array:
        return np.ascontiguousarray(array.reshape(len(array), len(targets), width).swapaxes(0, 1))

    coefficients = ridge.coefficients(projected, each)
    return Part(embedding, alphas, by_target(coefficients), by_target(held_out))


@dataclass(eq=False, kw_only=True)
class DenseFit(LinearFit):
    """Predicts through the embeddings, and maps back to features only when asked."""

    solution: Solution

    def predict(self, test: Cohort) -> Array:
        return outputs(self.solution.scores(self.training, test)[0], link_for(self.target))

    @cached_property
    def _weights(self) -> dict[str, Array]:
        parts = (p.embedding.weights(self.training, p.coefficients[0]) for p in self.solution.parts)
        return {name: weight for part in parts for name, weight in part.items()}

    def weights(self) -> tuple[dict[str, Array], Array]:
        return self._weights, self.solution.free[0]


def _axes(cohort: Cohort) -> int:
    return min(len(cohort), sum(view.width for view in cohort.views.values()))


class DenseModel(Model):
    @abstractmethod
    def solve(self, training: Training, targets: Sequence[Target]) -> Solution: ...

    def check(self, cohort: Cohort, target: Target | None) -> None:
        if _axes(cohort) > MOST_AXES:
            raise InputError(
                f"ridge-penalised models take at most {MOST_AXES:,} samples, or else at most that "
                "many features. Use a coarser atlas, or fit on a part chosen by `keep` and "
                "`predict` the rest."
            )

    def bytes_needed(self, cohort: Cohort) -> int:
        copied = (LARGE_VALUES if is_large(v) else len(v) * v.width for v in cohort.views.values())
        return 12 * max(copied) + 24 * len(cohort) * _axes(cohort)

    def record(self, solution: Solution) -> dict[str, Any]:
        """The `tuned` and `details` of a fit."""
        return {"tuned": {"alpha": float(solution.parts[0].alphas[0])}}

    def fit(self, training: Training, target: Target) -> Fit:
        solution = self.solve(training, [target])
        scores = sum((part.held_out for part in solution.parts), training.free() @ solution.free)
        return DenseFit(
            training=training,
            target=target,
            solution=solution,
            held_out=outputs(scores[0], link_for(target)),
            **self.record(solution),
        )

    def predict_many(self, training: Training, targets: Sequence[Target], test: Cohort) -> Array:
        return outputs(self.solve(training, targets).scores(training, test), link_for(targets[0]))


class Ridge(DenseModel):
    """Minimises `|y - Xw|^2 + alpha |w|^2`, with classes as indicators."""

    alpha: PositiveFloat | None = None
    """The penalty, for features scaled to a total variance of 1. Tuned if not given."""

    fits_many_at_once: ClassVar[bool] = True

    def solve(self, training: Training, targets: Sequence[Target]) -> Solution:
        responses = np.stack([target.responses for target in targets])
        part = _ridge_part(training, targets, self.alpha, rescaled=targets[0].has_classes)
        return _calibrated(training, targets[0], responses, [part])


class Auto(DenseModel):
    """One ridge per view, stacked with non-negative weights on their held-out scores."""

    alpha: Several[PositiveFloat] = ()
    """The penalty of all views, or of each in turn. Tuned if not given."""

    fits_many_at_once: ClassVar[bool] = True

    def form(self, layout: Layout) -> str | None:
        return "matrix-log" if isinstance(layout, Edges) and layout.scale == "fisher-z" else None

    def solve(self, training: Training, targets: Sequence[Target]) -> Solution:
        responses = np.stack([target.responses for target in targets])
        alphas = self.alpha or (None,)
        parts = [
            _ridge_part(training.only([name]), targets, alphas[index % len(alphas)], rescaled=True)
            for index, name in enumerate(training.raw.views)
        ]
        if len(parts) > 1 or not targets[0].has_classes:
            free = training.free()
            unexplained = responses - free @ (free.T @ responses) / len(free)
            weights = stacking_weights(np.stack([part.held_out for part in parts]), unexplained)
            parts = [part.times(weight) for part, weight in zip(parts, weights.T, strict=True)]
        return _calibrated(training, targets[0], responses, parts)

    def record(self, solution: Solution) -> dict[str, Any]:
        spreads = np.array([part.held_out.std() for part in solution.parts])
        views = [name for part in solution.parts for name in part.embedding.scales]
        shares = (spreads / (spreads.sum() or 1)).tolist()
        return {
            "tuned": {"alpha": tuple(float(part.alphas[0]) for part in solution.parts)},
            "details": {"view_shares": dict(zip(views, shares, strict=True))},
        }


class Logistic(DenseModel):
    """Minimises `sum of log losses + alpha |w|^2 / 2`; multinomial beyond two classes."""

    alpha: PositiveFloat | None = None
    """The penalty, for features scaled to a total variance of 1. Tuned if not given."""

    def solve(self, training: Training, targets: Sequence[Target]) -> Solution:
        (target,) = targets

        def loss(scores: Array, offsets: Array) -> Array:
            return log_loss(scores + offsets, target.responses)

        # The logistic loss is a quarter as curved as the squared one, or less. Weak penalties
        # are slow to solve, so they are tried only for as long as they help.
        grid = ALPHAS[:6] / 10 if self.alpha is None else _grid(self.alpha)
        part, free = _tuned_by_folds(training, target, logistic_ridge, loss, grid, extensions=7)
        return Solution([part], free)


class Svm(DenseModel):
    """A linear support vector machine: one against the rest for classes, SVR for scores."""

    alpha: PositiveFloat | None = None
    """1/C, for features scaled to a total variance of 1. Tuned if not given."""

    def solve(self, training: Training, targets: Sequence[Target]) -> Solution:
        from brainmine.numerics.svm import svm_path  # numba is slow to import

        (target,) = targets
        free, responses = training.free(), target.responses

        def calibrated_loss(scores: Array, offsets: Array) -> Array:
            slopes, weights = calibrate(scores, free, np.broadcast_to(responses, scores.shape))
            return log_loss(slopes[:, None, None] * scores + free @ weights, responses)

        loss = calibrated_loss if target.has_classes else partial(_squared_error, responses)
        solver = partial(svm_path, classify=target.has_classes)
        part, weights = _tuned_by_folds(training, target, solver, loss, _grid(self.alpha)[::2], 2)
        if target.has_classes:
            return _calibrated(training, target, responses[None], [part])
        return Solution([part], weights)

"""Many ridge-penalised logistic or softmax problems at once, by truncated Newton steps.

Scores have the shape problems x samples x columns: one column for two classes, else one
per class. `responses` are the matching 0/1 indicators.
"""

from typing import Protocol

import numpy as np

from brainmine.core.arrays import Array

MAX_NEWTON_STEPS = 100
MAX_HALVINGS = 30
# Keeps unpenalised terms finite when they separate the classes.
FAINT_PENALTY = 1e-6


class LinearMap(Protocol):
    """From parameters (problems x parameters) to scores."""

    def scores(self, parameters: Array) -> Array: ...

    def adjoint(self, gradient: Array) -> Array: ...

    def diagonal(self, curvature: Array) -> Array:
        """The diagonal of the Hessian, given its diagonal in the scores."""


class SharedDesign:
    """One design for all problems, so that they advance together in one matrix product."""

    def __init__(self, design: Array, columns: int) -> None:
        self.design, self.squares, self.columns = design, design**2, columns

    def scores(self, parameters: Array) -> Array:
        flat = parameters.reshape(-1, self.design.shape[1]).astype(self.design.dtype)
        return (flat @ self.design.T).astype(float).reshape(len(parameters), self.columns, -1).mT

    @staticmethod
    def _pull(values: Array, design: Array) -> Array:
        flat = values.mT.reshape(-1, len(design)).astype(design.dtype)
        return (flat @ design).astype(float).reshape(len(values), -1)

    def adjoint(self, gradient: Array) -> Array:
        return self._pull(gradient, self.design)

    def diagonal(self, curvature: Array) -> Array:
        return self._pull(curvature, self.squares)


def _softmax(scores: Array) -> tuple[Array, Array]:
    """Each column's probability, and each sample's log normaliser."""
    if scores.shape[-1] == 1:
        rest = np.exp(-np.abs(scores))
        top = np.maximum(scores, 0)
        return np.where(scores > 0, 1, rest) / (1 + rest), top + np.log1p(rest)
    top = scores.max(axis=-1, keepdims=True)
    weights = np.exp(scores - top)
    total = weights.sum(axis=-1, keepdims=True)
    return weights / total, top + np.log(total)


def class_probabilities(scores: Array) -> Array:
    """One column per class, also for two classes."""
    if scores.shape[-1] == 1:
        scores = np.concatenate([-scores, scores], axis=-1) / 2
    return _softmax(scores)[0]


def _fit_and_loss(scores: Array, responses: Array) -> tuple[Array, Array]:
    fitted, normaliser = _softmax(scores)
    return fitted, normaliser.sum(axis=(-2, -1)) - (scores * responses).sum(axis=(-2, -1))


def log_loss(scores: Array, responses: Array) -> Array:
    """Summed over samples, for each problem."""
    return _fit_and_loss(scores, responses)[1]


def _dot(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->i", left, right)[:, None]


def _newton_direction(model: LinearMap, fitted: Array, penalty: Array, gradient: Array) -> Array:
    """Preconditioned conjugate gradients, until the residual has fallen tenfold."""
    variance = fitted * (1 - fitted)
    conditioner = 1 / (model.diagonal(variance) + penalty)
    direction, residual = np.zeros_like(gradient), -gradient
    search = conditioner * residual
    size = _dot(residual, search)
    goal = 1e-2 * size
    for _ in range(2 * gradient.shape[1]):
        active = size > goal
        if not active.any():
            break
        change = model.scores(search)
        if change.shape[-1] == 1:
            change = variance * change
        else:
            change = fitted * (change - (fitted * change).sum(axis=-1, keepdims=True))
        curved = model.adjoint(change) + penalty * search
        step = active * size / np.where(active, _dot(search, curved), 1)
        direction += step * search
        residual = residual - step * curved
        previous, size = size, _dot(residual, conditioner * residual)
        search = conditioner * residual + active * size / np.where(active, previous, 1) * search
    return direction


def minimise(
    model: LinearMap, responses: Array, penalty: Array, start: Array, tolerance: float = 1e-9
) -> Array:
    """Minimise `log_loss + sum(penalty * parameters**2) / 2` for each problem.

    A problem stops after a step that promised less than `tolerance` of its objective.
    """

    def evaluate(parameters: Array, scores: Array) -> tuple[Array, Array]:
        fitted, loss = _fit_and_loss(scores, responses)
        return fitted, loss[:, None] + _dot(parameters, penalty * parameters) / 2

    parameters, scores = start, model.scores(start)
    fitted, objective = evaluate(parameters, scores)
    active = np.ones_like(objective, dtype=bool)
    for _ in range(MAX_NEWTON_STEPS):
        gradient = (model.adjoint(fitted - responses) + penalty * parameters) * active
        direction = _newton_direction(model, fitted, penalty, gradient)
        promise = -_dot(gradient, direction)
        change, step = model.scores(direction), active.astype(float)
        for _ in range(MAX_HALVINGS):
            trial = parameters + step * direction, scores + step[..., None] * change
            fitted, reached = evaluate(*trial)
            overshot = reached > objective * (1 + 1e-12) - 1e-4 * step * promise
            if not overshot.any():
                break
            step[overshot] /= 2
        (parameters, scores), objective = trial, reached
        active &= promise > tolerance * objective
        if not active.any():
            break
    return parameters


def prior_scores(responses: Array) -> Array:
    """The constant scores that fit best: log odds, or log shares."""
    share = responses.mean(axis=-2).clip(1e-9, 1 - 1e-9)
    return np.log(share / (1 - share)) if share.shape[-1] == 1 else np.log(share)


def logistic_ridge(
    features: Array, free: Array, responses: Array, alphas: Array
) -> tuple[Array, Array]:
    """Weights of `features` and of the unpenalised `free` columns, the first of them ones.

    Both results have the shape alphas x columns of the design x responses. Features in
    single precision get a rough solution, which is enough for tuning.
    """
    count, columns = free.shape[1], responses.shape[1]
    start = np.zeros((len(alphas), columns, count + features.shape[1]))
    start[:, :, 0] = prior_scores(responses)
    penalty = np.full_like(start, FAINT_PENALTY)
    penalty[:, :, count:] = alphas[:, None, None]
    model = SharedDesign(np.hstack([free, features], dtype=features.dtype), columns)
    flat, tolerance = (len(alphas), -1), 1e-10 if features.dtype == np.float64 else 1e-2
    solution = minimise(model, responses, penalty.reshape(flat), start.reshape(flat), tolerance)
    weights = solution.reshape(start.shape).mT
    return weights[:, count:], weights[:, :count]

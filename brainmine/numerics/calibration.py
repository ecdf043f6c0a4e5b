"""From held-out scores to probabilities, and to weights for stacking views."""

import numpy as np

from brainmine.core.arrays import Array
from brainmine.numerics.logistic import (
    FAINT_PENALTY,
    SharedDesign,
    class_probabilities,
    minimise,
    prior_scores,
)

# Slopes are in log odds per standard deviation of the score.
SLOPE_PRIOR_SD = 5.0
LEAST_SLOPE = 0.01
LEAST_STACK_WEIGHT = 1e-3


class _ScaledScores:
    """Each problem's own scores times one slope (parameter 0), plus a shared design."""

    def __init__(self, scores: Array, free: Array) -> None:
        self.given, self.free = scores, SharedDesign(free, scores.shape[-1])

    def scores(self, parameters: Array) -> Array:
        return parameters[:, :1, None] * self.given + self.free.scores(parameters[:, 1:])

    def adjoint(self, gradient: Array) -> Array:
        slope = np.einsum("bnk,bnk->b", gradient, self.given)
        return np.column_stack([slope, self.free.adjoint(gradient)])

    def diagonal(self, curvature: Array) -> Array:
        slope = np.einsum("bnk,bnk,bnk->b", curvature, self.given, self.given)
        return np.column_stack([slope, self.free.diagonal(curvature)])


def calibrate(scores: Array, free: Array, responses: Array) -> tuple[Array, Array]:
    """Fit `log odds = slope * scores + free @ weights` for each problem.

    `scores` and `responses` are problems x samples x columns, and the first column of
    `free` is ones. The slope stays positive: held-out scores of a useless model tend to
    point the wrong way, and turning them round would be fitting that artefact.
    """
    problems, _, columns = scores.shape
    weights = np.zeros((problems, columns, free.shape[1]))
    weights[:, :, 0] = prior_scores(responses)
    design, start = SharedDesign(free, columns), weights.reshape(problems, -1)
    if free.shape[1] > 1:
        start = minimise(design, responses, np.array(FAINT_PENALTY), start)
    unexplained = responses - class_probabilities(design.scores(start))[..., -columns:]
    helps = np.einsum("bnk,bnk->b", unexplained, scores) > 0
    spread = scores.std(axis=1).mean(axis=1)
    spread[spread == 0] = np.inf

    solution = np.column_stack([np.zeros(problems), start])
    if helps.any():
        model = _ScaledScores(scores[helps] / spread[helps, None, None], free)
        penalty = np.r_[SLOPE_PRIOR_SD**-2, np.full(start.shape[1], FAINT_PENALTY)]
        solution[helps] = minimise(model, responses[helps], penalty, solution[helps])
    slope = np.maximum(solution[:, 0], LEAST_SLOPE) / spread
    return slope, solution[:, 1:].reshape(weights.shape).mT


def stacking_weights(scores: Array, responses: Array) -> Array:
    """Non-negative least squares weights (problems x views) of each view's held-out scores.

    `scores` is views x problems x samples x columns. Where no view helps, all get a
    faint weight, so that the model still ranks its samples and features.
    """
    products = np.einsum("ubnk,vbnk->buv", scores, scores)
    gains = np.einsum("vbnk,bnk->bv", scores, responses)
    norms = np.einsum("bvv->bv", products)
    norms = np.where(norms > 0, norms, np.inf)
    weights = np.zeros_like(gains)
    for _ in range(10_000):
        before = weights.copy()
        for view in range(len(scores)):
            slack = gains[:, view] - np.einsum("bv,bv->b", products[:, view], weights)
            weights[:, view] = np.maximum(weights[:, view] + slack / norms[:, view], 0)
        if np.allclose(weights, before, rtol=1e-10, atol=0):
            break
    weights[~weights.any(axis=1)] = LEAST_STACK_WEIGHT
    return weights

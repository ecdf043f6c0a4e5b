"""Sparse models that alternate a lasso with a small step of their own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

from brainmine.core.arrays import Array
from brainmine.numerics.grams import squared_distances
from brainmine.numerics.kernel_svm import minimise_in_l1_ball
from brainmine.numerics.multiview.products import CHANGE, SWEEPS
from brainmine.numerics.sparse import kernels
from brainmine.numerics.sparse.losses import UNCOUPLED
from brainmine.numerics.sparse.path import LEAST_CANDIDATES, MAX_CYCLES

ACCURACY = 1e-4
"""Of a lasso's slopes, as a share of its least penalty."""
REWEIGHTINGS, SMOOTHING = 20, 1e-6


def lasso(
    columns: Array,
    shares: Array,
    targets: Array,
    penalties: Array,
    start: Array,
    tied: bool = False,
    ridge: float = 0.0,
    cycles: int = MAX_CYCLES,
    precision: float = ACCURACY,
    hessian: Array | None = None,
) -> Array:
    """The least `sum(shares (y - W'x)^2) / 2 + penalties'|W| + ridge |W|^2 / 2` from a start.

    `columns` are features x samples, and W is features x tasks. If `tied`, |W| is by rows.
    The loss's `hessian` makes each step cost as much as the features, instead of the samples.
    """
    weights, count = np.array(start, order="C"), len(columns)
    curvature = np.tile(shares, (targets.shape[1], 1))
    slopes = curvature * (weights.T @ columns - targets.T)
    entrywise = np.outer(penalties * (not tied), np.ones(targets.shape[1]))
    penalty = np.arange(count + 1), entrywise, penalties * tied, ridge
    model = columns, curvature, UNCOUPLED
    if hessian is not None:
        model, slopes = (hessian, UNCOUPLED, UNCOUPLED), slopes @ columns.T
    accuracy = precision * penalties.min(initial=1)
    kernels.descend(model, penalty, np.full(count, np.inf), slopes, weights, accuracy, cycles)
    return weights


def settled(objectives: Sequence[float]) -> bool:
    return len(objectives) > 1 and objectives[-2] - objectives[-1] <= CHANGE * objectives[-1]


class Composite:
    """`sum_v |T S - X_v W_v|^2 / 2n + strength sum over regions of sqrt(sum|W[feature]|)`.

    `columns` are the views' centred features x samples; `views` and `regions` number each
    feature's, with the views in order. The `codes` T of the classes are uncorrelated, with equal
    variances, and the orthonormal scores S turn them into a few directions that all views share.
    Every solution starts from ridge, as zero is a minimum.
    """

    def __init__(self, columns: Array, views: Array, regions: Array, codes: Array) -> None:
        self.columns, self.regions, self.codes = columns, regions, codes
        ends = np.cumsum(np.bincount(views))
        self.spans = [slice(*span) for span in zip([0, *ends], ends, strict=False)]
        blocks, count = [columns[span] for span in self.spans], len(codes)
        self.hessians = [b @ b.T / count if len(b) <= count else None for b in blocks]
        self.start = np.vstack(list(map(self._ridge, blocks, self.hessians)))

    def _ridge(self, block: Array, hessian: Array | None) -> Array:
        width, count = block.shape
        if hessian is not None:
            return np.linalg.solve(hessian + np.eye(width), block @ self.codes / count)
        return block @ np.linalg.solve(block.T @ block + count * np.eye(count), self.codes)

    def roots(self, weights: Array) -> Array:
        return np.sqrt(np.bincount(self.regions, np.linalg.norm(weights, axis=1)) + SMOOTHING)

    def step(self, weights: Array, targets: Array, strength: float) -> Array:
        """A lasso per view, under the tangent of the concave penalty."""
        penalties = strength / (2 * self.roots(weights)[self.regions])
        shares = np.full(len(targets), 1 / len(targets))
        return np.vstack(
            [
                lasso(self.columns[s], shares, targets, penalties[s], weights[s], True, hessian=h)
                for s, h in zip(self.spans, self.hessians, strict=True)
            ]
        )

    def projections(self, weights: Array) -> Array:
        """Views x samples x directions."""
        return np.array([self.columns[span].T @ weights[span] for span in self.spans])

    def solve(self, strength: float, directions: int = 1) -> tuple[Array, list[float]]:
        """The weights, and the objective after each step."""
        explained = self.codes.T @ self.projections(self.start).sum(axis=0)
        scores = np.linalg.eigh(explained)[1][:, : -directions - 1 : -1]
        weights, objectives = self.start @ scores, list[float]()
        while len(objectives) < REWEIGHTINGS and not settled(objectives):
            weights = self.step(weights, self.codes @ scores, strength)
            fitted = self.projections(weights)
            left, _, right = np.linalg.svd(self.codes.T @ fitted.sum(axis=0), full_matrices=False)
            scores = left @ right
            loss = np.square(fitted - self.codes @ scores).sum() / len(self.codes)
            objectives.append(loss / 2 + strength * self.roots(weights).sum())
        return weights, objectives


@dataclass(frozen=True)
class Sources:
    weights: Array
    """Of every view's features in turn."""
    mixing: Array
    """Profiles x views."""
    objectives: list[float]


class SourceSelection:
    """`mean over profiles of meanloss(y, sum_v a_tv X_v w_v + b_t) + strength |w|_1`, with
    `|a_t|_1 <= 1` and half the squared error as the loss.

    `profiles` is profiles x views, and `members` holds the rows that have each one's views.
    """

    def __init__(
        self, views: Sequence[Array], profiles: Array, members: Sequence[Array], target: Array
    ) -> None:
        self.views, self.profiles, self.members, self.target = views, profiles, members, target
        sizes, widths = np.array([len(rows) for rows in members]), [v.shape[1] for v in views]
        self.rows, self.group = np.concatenate(members), np.repeat(np.arange(len(sizes)), sizes)
        self.starts, self.sizes = np.cumsum(sizes) - sizes, sizes
        self.shares = 1 / (len(sizes) * sizes[self.group])
        self.view_of, self.joined = np.repeat(np.arange(len(views)), widths), np.hstack(views)
        self.stacked = self._centred(target[None, self.rows])[0]
        self.uniform = profiles / profiles.sum(axis=1, keepdims=True)
        self.weights = np.zeros(len(self.view_of))
        self.largest = float(np.abs(self._slopes(self.uniform, self.stacked)).max())

    def _centred(self, stacked: Array) -> Array:
        """Each profile has an intercept."""
        return stacked - (np.add.reduceat(stacked, self.starts, axis=1) / self.sizes)[:, self.group]

    def _slopes(self, mixing: Array, residuals: Array) -> Array:
        pulls = (self.shares * residuals) * mixing[self.group].T
        sums = (np.bincount(self.rows, pull, len(self.target)) for pull in pulls)
        return np.concatenate(
            [s.astype(v.dtype) @ v for s, v in zip(sums, self.views, strict=True)]
        )

    def feature_step(self, weights: Array, mixing: Array, strength: float) -> Array:
        """The lasso on the stacked design, of which only a working set is ever made."""
        weights, working = weights.copy(), np.flatnonzero(weights)
        while True:
            columns = self._centred(self.joined[:, working][self.rows].T.astype(float))
            columns = np.ascontiguousarray(columns * mixing[self.group].T[self.view_of[working]])
            penalties, start = np.full(len(working), strength), weights[working, None]
            found = lasso(columns, self.shares, self.stacked[:, None], penalties, start)[:, 0]
            weights[working] = found
            slopes = np.abs(self._slopes(mixing, self.stacked - found @ columns))
            slopes[working] = 0
            if not len(new := np.flatnonzero(slopes > (1 + ACCURACY) * strength)):
                return weights
            room = max(LEAST_CANDIDATES, len(working))
            working = np.concatenate([working, new[np.argsort(-slopes[new])[:room]]])

    def view_scores(self, weights: Array) -> Array:
        """Samples x views."""
        used = np.flatnonzero(weights)
        return self.joined[:, used] @ (
            weights[used, None] * np.eye(len(self.views))[self.view_of[used]]
        )

    def solve(self, strength: float) -> Sources:
        """The mixing starts afresh, since a view that it has dropped never returns."""
        mixing, objectives = self.uniform.copy(), list[float]()
        while len(objectives) < SWEEPS and not settled(objectives):
            self.weights = self.feature_step(self.weights, mixing, strength)
            scores = self.view_scores(self.weights)
            for at, (has, rows) in enumerate(zip(self.profiles, self.members, strict=True)):
                mixing[at, has] = source_weights(
                    scores[rows][:, has], self.target[rows], mixing[at, has]
                )
            fitted = self._centred((scores[self.rows] * mixing[self.group]).sum(axis=1)[None])[0]
            loss = self.shares @ (self.stacked - fitted) ** 2 / 2
            objectives.append(loss + strength * np.abs(self.weights).sum())
        return Sources(self.weights, mixing, objectives)


def source_weights(scores: Array, target: Array, start: Array) -> Array:
    """Least squares beside an intercept, with weights whose sizes add up to at most 1."""
    scores = scores - scores.mean(axis=0)
    return minimise_in_l1_ball(scores.T @ scores, scores.T @ target, start)


def neighbour_affinity(products: Array, neighbours: int) -> Array:
    """`I - L`, for the normalised Laplacian L of the symmetrised nearest-neighbour graph."""
    distances = squared_distances(products, np.diag(products), np.diag(products))
    graph = kneighbors_graph(distances, min(neighbours, len(products) - 1), metric="precomputed")
    graph = graph.maximum(graph.T)
    scale = sparse.diags_array(np.asarray(graph.sum(axis=1)).ravel() ** -0.5)
    return (scale @ graph @ scale).toarray()


def pseudo_labels(
    views: Sequence[Array], affinity: Array, clusters: int, coupling: float, sparsity: float
) -> tuple[Array, list[Array], list[float]]:
    """Orthonormal Z, each view's W, and the objective after each sweep, which is the views' mean
    of `tr(Z'LZ) + coupling (|XW - Z|^2 + beta l21(W))`.

    `affinity` is the mean of `I - L`; `sparsity` is beta's share of the least that empties a view.
    """
    labels = np.linalg.eigh(affinity)[1][:, : -clusters - 1 : -1]
    columns = [np.array(view.T, float, order="C") for view in views]
    emptying = [np.linalg.norm(block @ labels, axis=1).max() for block in columns]
    strength = sparsity * min((size for size in emptying if size > 0), default=1.0)
    weights, ones = [np.zeros((len(block), clusters)) for block in columns], np.ones(len(labels))
    objectives: list[float] = []
    while len(objectives) < SWEEPS and not settled(objectives):
        weights = [
            lasso(block, ones, labels, np.full(len(block), strength), start, tied=True)
            for block, start in zip(columns, weights, strict=True)
        ]
        fitted = np.array([block.T @ w for block, w in zip(columns, weights, strict=True)])
        pulled = labels + affinity @ labels + coupling * fitted.mean(axis=0)
        left, _, right = np.linalg.svd(pulled, full_matrices=False)
        labels, rows = left @ right, np.linalg.norm(np.vstack(weights), axis=1)
        misfit = (np.square(fitted - labels).sum() + 2 * strength * rows.sum()) / len(views)
        objectives.append(clusters - np.vdot(labels, affinity @ labels) + coupling * misfit)
    return labels, weights, objectives

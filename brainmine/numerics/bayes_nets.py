"""Structure and parameters of Bayesian networks with discrete and linear Gaussian nodes.

A structure is a boolean matrix whose entry (i, j) says that i is a parent of j. Node 0 is
the class. A Gaussian node has 0 levels, and cannot be the parent of a discrete one.
"""

from functools import cache

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import gammaln

from brainmine.core.arrays import Array
from brainmine.numerics.relevance import indicators, information_gain

LEAST_GAIN = 1e-6
MOST_CONFIGURATIONS = 10_000


def configurations(values: Array, levels: Array, nodes: Array) -> tuple[Array, int]:
    """Each row's joint level of the discrete ones among `nodes`, and how many there can be."""
    joint, count = np.zeros(len(values), dtype=int), 1
    for node in nodes[levels[nodes] > 0]:
        joint, count = joint * levels[node] + values[:, node].astype(int), count * levels[node]
    return joint, int(count)


class Families:
    """Scores and tables of a node given its parents, from one data set.

    Discrete nodes are scored by BDeu, and Gaussian ones by BIC. Each configuration's covariance
    gets `shrinkage` imaginary rows of uncorrelated features, so that small ones stay regular.
    """

    def __init__(
        self, values: Array, levels: Array, sample_size: float = 10, shrinkage: float = 1
    ) -> None:
        self.values, self.levels = values, levels
        self.sample_size, self.shrinkage = sample_size, shrinkage
        self.discrete = levels > 0
        self.indicators = indicators(values[:, self.discrete].astype(int))
        self.moments = cache(self._moments)

    def _moments(self, discrete: tuple[int, ...]) -> tuple[Array, Array, Array]:
        joint, count = configurations(self.values, self.levels, np.array(discrete, dtype=int))
        sizes, width = np.bincount(joint, minlength=count), len(self.levels)
        means, scatter = (
            np.tile(self.values.mean(axis=0), (count, 1)),
            np.zeros((count, width, width)),
        )
        for level in np.flatnonzero(sizes):
            rows = self.values[joint == level]
            means[level] = rows.mean(axis=0)
            scatter[level] = (rows - means[level]).T @ (rows - means[level])
        scatter += self.shrinkage * np.diag(self.values.var(axis=0))
        return sizes, means, scatter / (sizes + self.shrinkage)[:, None, None]

    def _regression(self, parents: Array) -> tuple[Array, Array, Array, Array]:
        """Per configuration: size, and all nodes' intercepts, slopes and residual covariance."""
        sizes, means, covariance = self.moments(tuple(parents[self.discrete[parents]]))
        given = parents[~self.discrete[parents]]
        slopes = np.linalg.solve(covariance[:, given][:, :, given], covariance[:, given])
        intercepts = means - (means[:, None, given] @ slopes)[:, 0]
        return sizes, intercepts, slopes, covariance - covariance[:, :, given] @ slopes

    def _counts(self, node: int, parents: Array) -> Array:
        joint, count = configurations(self.values, self.levels, np.append(parents, node))
        return np.bincount(joint, minlength=count).reshape(-1, self.levels[node])

    def _bdeu(self, counts: Array, count: Array) -> Array:
        """`counts` is candidates x configurations x levels; empty configurations add nothing."""
        prior = self.sample_size / count[:, None]
        each = prior[..., None] / counts.shape[-1]
        cells = (gammaln(counts + each) - gammaln(each)).sum(axis=(1, 2))
        return cells + (gammaln(prior) - gammaln(counts.sum(axis=2) + prior)).sum(axis=1)

    def _bic(self, sizes: Array, variances: Array, slopes: int) -> Array:
        fit = -sizes @ (np.log(2 * np.pi * variances) + 1) / 2
        return fit - len(sizes) * (slopes + 2) * np.log(len(self.values)) / 2

    def score(self, node: int, parents: Array) -> float:
        if self.discrete[node]:
            counts = self._counts(node, parents)
            return float(self._bdeu(counts[None], np.array([len(counts)]))[0])
        sizes, _, slopes, residual = self._regression(parents)
        return float(self._bic(sizes, residual[:, node, node], slopes.shape[1]))

    def extended(self, node: int, parents: Array) -> Array:
        """The score with each other node as a further parent; -inf where that is not allowed."""
        scores = np.full(len(self.levels), -np.inf)
        joint, count = configurations(self.values, self.levels, parents)
        free = count * self.levels <= MOST_CONFIGURATIONS
        free[node] = free[parents] = False
        if self.discrete[node]:
            seen, size = np.unique(joint, return_inverse=True)[1], self.levels[node]
            cell = seen * size + self.values[:, node].astype(int)
            cells = np.arange((seen.max() + 1) * size)[:, None] == cell
            counts = cells.astype(np.float32) @ self.indicators.reshape(len(cell), -1)
            counts = counts.reshape(-1, size, *self.indicators.shape[1:]).transpose(2, 0, 3, 1)
            scores[self.discrete] = self._bdeu(
                counts.reshape(len(counts), -1, size).astype(float),
                count * self.levels[self.discrete],
            )
            return np.where(free, scores, -np.inf)
        sizes, _, slopes, residual = self._regression(parents)
        others = np.flatnonzero(free & ~self.discrete)
        shared = residual[:, node, others] ** 2 / residual[:, others, others]
        scores[others] = self._bic(sizes, residual[:, [node], node] - shared, slopes.shape[1] + 1)
        # Each configuration has a regression of its own, which needs rows.
        for other in np.flatnonzero(free & self.discrete & (count * self.levels <= len(joint))):
            scores[other] = self.score(node, np.sort(np.append(parents, other)))
        return scores

    def table(self, node: int, parents: Array) -> Array:
        """A row per configuration: log probabilities, or variance, intercept and slopes."""
        if self.discrete[node]:
            counts = self._counts(node, parents) + 1
            return np.log(counts / counts.sum(axis=1, keepdims=True))
        _, intercepts, slopes, residual = self._regression(parents)
        return np.column_stack([residual[:, node, node], intercepts[:, node], slopes[..., node]])


def log_density(values: Array, levels: Array, node: int, parents: Array, table: Array) -> Array:
    """Of each row's value of a node given its parents; `table` may be flattened."""
    joint, count = configurations(values, levels, parents)
    rows = table.reshape(count, -1)[joint]
    if levels[node]:
        return rows[np.arange(len(rows)), values[:, node].astype(int)]
    mean = rows[:, 1] + (rows[:, 2:] * values[:, parents[levels[parents] == 0]]).sum(axis=1)
    return -(np.log(2 * np.pi * rows[:, 0]) + (values[:, node] - mean) ** 2 / rows[:, 0]) / 2


def naive_structure(size: int) -> Array:
    structure = np.zeros((size, size), dtype=bool)
    structure[0, 1:] = True
    return structure


def conditional_information(codes: Array, labels: Array) -> Array:
    """Features x features: their mutual information given the class."""
    levels, total = indicators(codes), np.zeros((codes.shape[1],) * 2)
    for label in np.unique(labels):
        flat = levels[labels == label].reshape(-1, levels[0].size)
        counts = (flat.T @ flat).reshape(levels.shape[1:] * 2).astype(int)
        # Counts are small whole numbers, so their logarithms are looked up.
        sizes = np.arange(len(flat) + 1)
        spread = sizes * np.log(np.maximum(sizes, 1))
        single = spread[flat.sum(axis=0).astype(int)].reshape(levels.shape[1:]).sum(axis=1)
        total += spread[counts].sum(axis=1).sum(axis=2) - single - single[:, None] + spread[-1]
    return total / len(labels)


def tree_augmented(values: Array) -> Array:
    """Naive Bayes plus the heaviest tree, directed away from the most informative feature."""
    labels, codes = values[:, 0].astype(int), values[:, 1:].astype(int)
    structure = naive_structure(values.shape[1])
    if codes.shape[1] > 1:
        weights = conditional_information(codes, labels)
        tree = minimum_spanning_tree(np.triu(weights.max() + 1 - weights, 1))  # 0 means no edge
        root = information_gain(codes, labels).argmax()
        order, parents = breadth_first_order(tree, root, directed=False)
        structure[parents[order[1:]] + 1, order[1:] + 1] = True
    return structure


def _detours(structure: Array) -> Array:
    """Whether a path of two or more arrows leads from one node to another."""
    arrows = structure.astype(np.float32)
    reach = arrows
    while not np.array_equal(further := np.minimum(reach + reach @ reach, 1), reach):
        reach = further
    return arrows @ reach > 0


def hill_climb(families: Families, most_parents: int) -> Array:
    """From naive Bayes, add, delete or reverse the best arrow until none improves the score."""
    structure = naive_structure(len(families.levels))
    gains = np.empty(structure.shape)  # of adding the arrow, or of deleting it if it is there

    def rescore(node: int) -> None:
        parents = np.flatnonzero(structure[:, node])
        gains[:, node] = (
            families.extended(node, parents) if len(parents) < most_parents else -np.inf
        )
        for parent in parents:
            gains[parent, node] = families.score(node, parents[parents != parent])
        gains[:, node] -= families.score(node, parents)

    for node in range(len(structure)):
        rescore(node)
    while True:
        detours = _detours(structure)
        toggles = np.where((structure | detours).T, -np.inf, gains)
        reversals = np.where(structure & ~detours, gains + gains.T, -np.inf)
        # Equivalent structures tie exactly, and rounding must not choose between them.
        moves = np.stack([toggles, reversals]).round(8)
        if moves.max() < LEAST_GAIN:
            return structure
        reverses, parent, child = map(int, np.unravel_index(moves.argmax(), moves.shape))
        structure[parent, child] ^= True
        rescore(child)
        if reverses:
            structure[child, parent] = True
            rescore(parent)


def markov_blanket(structure: Array) -> dict[str, Array]:
    """Which nodes are parents, children and other parents of children, of the class."""
    parents, children = structure[:, 0], structure[0]
    others = structure[:, children].any(axis=1) & ~parents & ~children
    others[0] = False
    return {"parent": parents, "child": children, "co-parent": others}

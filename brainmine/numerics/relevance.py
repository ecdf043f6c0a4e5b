"""Scores of single features against a target, for choosing some before a model is fitted."""

import numpy as np
from scipy.special import xlogy

from brainmine.core.arrays import Array, one_hot
from brainmine.numerics import projection

BLOCK = 512


def best(scores: Array, count: int | None) -> Array:
    """Positions of the highest scores, best first."""
    return np.argsort(-scores, kind="stable")[:count]


def explained(values: Array, responses: Array) -> Array:
    """The share of each feature's variance that the responses explain. It ranks as t or F does."""
    centred = values - values[0]
    centred -= centred.mean(axis=0)
    along = projection.basis(responses)[:, 1:].T.astype(values.dtype) @ centred
    total = np.einsum("ij,ij->j", centred, centred).astype(float)
    return (along**2).sum(axis=0) / np.where(total > 0, total, np.inf)


def quantile_cuts(values: Array, bins: int) -> Array:
    """Features x rising cuts. Ties leave fewer bins, and the spare cuts are infinite."""
    ordered = np.sort(values.T, axis=1).astype(float)
    at = ordered[:, np.ceil(np.arange(1, bins) * len(values) / bins).astype(int) - 1]
    # A quantile that is the maximum would cut nothing off, so it moves just below.
    below_top = np.where(ordered < ordered[:, -1:], ordered, -np.inf).max(axis=1, keepdims=True)
    cuts = np.minimum(at, below_top)
    spare = np.isinf(cuts)
    spare[:, 1:] |= cuts[:, 1:] == cuts[:, :-1]
    return np.sort(np.where(spare, np.inf, cuts), axis=1)


def binned(values: Array, cuts: Array) -> Array:
    """How many of its feature's cuts each value exceeds."""
    return sum((values > cut for cut in cuts.T), np.zeros(values.shape, dtype=np.int16))


def information(counts: Array) -> Array:
    """Mutual information, in nats, of the tables of counts on the last two axes."""

    def spread(axes: tuple[int, ...]) -> Array:
        sums = counts.sum(axis=axes, keepdims=True)
        return xlogy(sums, sums).sum(axis=(-2, -1))

    nats = spread(()) - spread((-1,)) - spread((-2,)) + spread((-2, -1))
    return np.maximum(nats, 0) / np.maximum(counts.sum(axis=(-2, -1)), 1)


def indicators(codes: Array) -> Array:
    """Samples x features x levels."""
    return (codes[..., None] == np.arange(codes.max() + 1)).astype(np.float32)


def _information_with(levels: Array, labels: Array) -> Array:
    counts = np.tensordot(one_hot(labels).astype(np.float32), levels, (0, 0))
    return information(counts.swapaxes(0, 1).astype(float))


def information_gain(codes: Array, labels: Array) -> Array:
    return _information_with(indicators(codes), labels)


def mrmr(codes: Array, labels: Array, count: int) -> tuple[Array, Array]:
    """Features in the order chosen, and each one's relevance less its mean redundancy then."""
    levels = indicators(codes)
    relevance, redundancy = _information_with(levels, labels), np.zeros(codes.shape[1])
    # A constant is redundant with nothing, and would otherwise beat informative features.
    relevance[np.ptp(codes, axis=0) == 0] = -np.log(len(codes))
    order, merits = [], []
    for chosen in range(min(count, codes.shape[1])):
        merit = relevance - redundancy / max(chosen, 1)
        order.append(merit.argmax())
        merits.append(merit.max())
        relevance[order[-1]] = -np.inf
        redundancy += _information_with(levels, codes[:, order[-1]])
    return np.array(order), np.array(merits)


def gini_gain(values: Array, labels: Array) -> Array:
    """The largest fall in Gini impurity that one threshold on each feature gives."""
    classes, left = one_hot(labels), np.arange(1, len(values))
    gains = []
    for start in range(0, values.shape[1], BLOCK):
        block = np.ascontiguousarray(values[:, start : start + BLOCK].T)
        order = np.argsort(block, axis=1)
        excess = sum(np.cumsum((c - c.mean())[order], axis=1)[:, :-1] ** 2 for c in classes.T)
        distinct = np.diff(np.take_along_axis(block, order, axis=1), axis=1) > 0
        gains.append((excess * distinct / (left * left[::-1])).max(axis=1))
    return np.concatenate(gains)


def manhattan(values: Array) -> Array:
    """Distances between rows, with each feature scaled to a range of 1."""
    from scipy.spatial.distance import pdist, squareform

    scaled = _unit_range(values)
    blocks = (scaled[:, start : start + BLOCK] for start in range(0, scaled.shape[1], BLOCK))
    return squareform(sum(pdist(block.astype(float), "cityblock") for block in blocks))


def _unit_range(values: Array) -> Array:
    span = np.ptp(values, axis=0)
    return values / np.where(span > 0, span, 1)


def relieff(values: Array, labels: Array, groups: Array, neighbours: int = 10) -> Array:
    """Mean difference to the nearest misses, weighted by class share, less that to the hits.

    Rows of one group are not each other's neighbours: a person's own scans would be all the hits.
    """
    distances, scaled = manhattan(values), _unit_range(values)
    distances[groups[:, None] == groups] = np.inf
    classes, scores = one_hot(labels).astype(bool), np.zeros(values.shape[1])
    shares = classes.mean(axis=0)
    for members, share in zip(classes.T, shares, strict=True):
        candidates = np.flatnonzero(members)
        weights = np.where(members, -1, share / np.maximum(1 - classes @ shares, 1e-12))
        for row, weight in enumerate(weights):
            nearest = candidates[best(-distances[row, candidates], neighbours)]
            if len(nearest := nearest[np.isfinite(distances[row, nearest])]):
                scores += weight * np.abs(scaled[nearest] - scaled[row]).mean(axis=0)
    return scores / len(values)

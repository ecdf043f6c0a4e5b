"""From region time series to a graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from brainmine.core.arrays import Array, generator
from brainmine.core.errors import InputError
from brainmine.core.layouts import Scale
from brainmine.numerics import spd

Kind = Literal[
    "correlation", "spearman", "spatial-sign", "shrunk", "partial", "tangent", "matrix-log"
]

# A region that varies less than this share of the median region carries no signal.
FLAT = 1e-3
LARGEST_CORRELATION = 1 - 1e-7
LOG_SHRINKAGE = 0.5
LEAST_SHRINKAGE = 1e-4


@dataclass(frozen=True)
class Graph:
    weights: Array
    """Symmetric, with a zero diagonal, and NaN for the edges of missing regions."""
    missing: Array
    perfect_edges: int
    shrinkage: float | None


def _centred(series: Array) -> tuple[Array, Array, Array]:
    """Centred series, their norms, and which regions are finite throughout and not flat."""
    with np.errstate(invalid="ignore", over="ignore"):
        means = np.add.reduce(series, dtype=float) / len(series)
        centred = series - means
        norms = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    usable = np.isfinite(norms) & (norms > 1e-12 * len(series) ** 0.5 * np.abs(means))
    varying = np.sort(norms[usable])
    if len(varying) and varying[0] < FLAT * varying[-1]:
        usable &= norms >= FLAT * np.median(varying)
    return centred, norms, usable


def usable_regions(series: Array) -> Array:
    return _centred(series)[2]


def ledoit_wolf(scores: Array, correlation: Array) -> float:
    """The optimal shrinkage towards the identity, for columns of mean 0 and norm 1."""
    frames, squares = len(scores), np.vdot(correlation, correlation)
    spread = squares - len(correlation)
    noise = np.sum(np.einsum("ij,ij->i", scores, scores) ** 2) - squares / frames
    return float(np.clip(noise / spread, LEAST_SHRINKAGE, 1)) if spread > 0 else 1.0


def shrink(correlation: Array, amount: float) -> Array:
    """In place."""
    correlation *= 1 - amount
    np.fill_diagonal(correlation, 1)
    return correlation


def matrix_log(correlation: Array) -> Array:
    """The logarithm of a correlation matrix, which is shrunk halfway to the identity in place."""
    return spd.logarithm(shrink(correlation, LOG_SHRINKAGE))


def fisher(correlation: Array) -> Array:
    """In place."""
    correlation.clip(-LARGEST_CORRELATION, LARGEST_CORRELATION, out=correlation)
    return np.arctanh(correlation, out=correlation)


def _partial(correlation: Array) -> Array:
    precision = np.linalg.inv(correlation)
    scale = np.sqrt(np.diag(precision))
    return fisher(-(precision + precision.T) / 2 / np.outer(scale, scale))


def _ranks(scores: Array) -> Array:
    from scipy.stats import rankdata  # slow to import

    return rankdata(scores, axis=0)


def _spatial_signs(scores: Array) -> Array:
    """Every frame at the same length, so that a few large ones cannot decide the graph."""
    lengths = np.linalg.norm(scores, axis=1, keepdims=True)
    return scores / np.where(lengths > 0, lengths, 1)


@dataclass(frozen=True)
class Measure:
    scale: Scale
    finish: Callable[[Array], Array]
    shrunk: bool = False
    robust: Callable[[Array], Array] | None = None
    """What to correlate in place of the standardised series."""


MEASURES: dict[Kind, Measure] = {
    "correlation": Measure("fisher-z", fisher),
    "spearman": Measure("fisher-z", fisher, robust=_ranks),
    "spatial-sign": Measure("fisher-z", fisher, robust=_spatial_signs),
    "shrunk": Measure("fisher-z", fisher, shrunk=True),
    "partial": Measure("partial-z", _partial, shrunk=True),
    "tangent": Measure("covariance", np.asarray, shrunk=True),
    "matrix-log": Measure("matrix-log", matrix_log),
}


def embed(weights: Array, usable: Array) -> Array:
    """Put a graph on some regions among all of them, with NaN for the rest."""
    if not usable.all():
        whole = np.full((len(usable), len(usable)), np.nan)
        whole[np.ix_(usable, usable)] = weights
        weights = whole
    np.fill_diagonal(weights, 0)
    return weights


def connect(series: Array, kind: Kind = "correlation") -> Graph:
    """The graph of a time x region array."""
    scores, norms, usable = _centred(series)
    if not usable.all():
        scores, norms = scores[:, usable], norms[usable]
    measure = MEASURES[kind]
    if measure.robust:
        scores, norms, _ = _centred(measure.robust(scores / norms))
    scores *= 1 / norms
    correlation = scores.T @ scores
    np.fill_diagonal(correlation, 0)
    perfect = 0
    if max(correlation.max(initial=0), -correlation.min(initial=0)) >= LARGEST_CORRELATION:
        perfect = int(np.count_nonzero(np.abs(correlation) >= LARGEST_CORRELATION)) // 2
    if measure.finish is fisher and not (measure.shrunk or perfect):  # nothing to clip
        return Graph(embed(np.arctanh(correlation, out=correlation), usable), ~usable, 0, None)
    np.fill_diagonal(correlation, 1)
    shrinkage = ledoit_wolf(scores, correlation) if measure.shrunk else None
    weights = measure.finish(correlation if shrinkage is None else shrink(correlation, shrinkage))
    return Graph(embed(weights, usable), ~usable, perfect, shrinkage)


def graph_of(weights: Array, scale: str) -> Array:
    """A matrix from elsewhere as a graph, in place. Correlations become Fisher z."""
    np.fill_diagonal(weights, 0)
    if scale in ("correlation", "fisher-z"):
        # No real signal is uncorrelated with every other: such a row stands for a lost region.
        lost = ~np.nan_to_num(weights).any(axis=0)
        weights[lost] = weights[:, lost] = np.nan
        np.fill_diagonal(weights, 0)
    return fisher(weights) if scale == "correlation" else weights


def average(graphs: Sequence[Array]) -> Array:
    """Each edge's mean over the runs that have it."""
    return (
        graphs[0] if len(graphs) == 1 else np.ma.masked_invalid(graphs).mean(axis=0).filled(np.nan)
    )


def edge_probabilities(
    series: Array, kind: Kind, threshold: float, resamples: int, block: int
) -> Graph:
    """How often each correlation passes a threshold, over circular block bootstraps."""
    if len(series) < 2 * block:
        raise InputError(f"{len(series)} frames are too few for runs of {block}. Lower `block`.")
    whole, frames, rng = connect(series, kind), len(series), generator(0, "frames")
    passes, sign = np.zeros_like(whole.weights), -1 if threshold < 0 else 1
    for starts in rng.integers(frames, size=(resamples, -(-frames // block), 1)):
        rows = (starts + np.arange(block)).ravel()[:frames] % frames
        passes += sign * connect(series[rows], kind).weights > np.arctanh(abs(threshold))
    return replace(whole, weights=np.where(np.isnan(whole.weights), np.nan, passes / resamples))

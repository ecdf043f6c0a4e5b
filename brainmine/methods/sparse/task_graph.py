"""Which tasks are alike, and the operators that pull their weights together.

A graph is a symmetric tasks x tasks matrix with a zero diagonal. A negative entry joins tasks
that move in opposite ways.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError, suggest

LEAST_PAIRS = 10


def correlated(values: Array, threshold: float) -> Array:
    """Pearson correlations that reach the threshold, each over the samples with both values."""
    found = pd.DataFrame(values).corr(min_periods=LEAST_PAIRS).fillna(0).to_numpy()
    return found * (np.abs(found) >= threshold) * (1 - np.eye(len(found)))


def chain(series: Sequence[Array]) -> Array:
    """Each visit of a score is joined to the next."""
    graph = np.zeros((sum(map(len, series)),) * 2)
    for visits in series:
        for first, second in pairwise(visits):
            graph[first, second] = 1
    return graph + graph.T


def kernel(series: Sequence[Array], bandwidth: float) -> Array:
    """All visits of a score are joined, by a weight that falls with their distance."""
    graph = np.zeros((sum(map(len, series)),) * 2)
    for visits in series:
        steps = np.subtract.outer(np.arange(len(visits)), np.arange(len(visits)))
        graph[np.ix_(visits, visits)] = (steps != 0) * np.exp(-((steps / bandwidth) ** 2))
    return graph


def supplied(links: Sequence[tuple[str, str, float]], names: Sequence[str]) -> Array:
    graph, position = np.zeros((len(names),) * 2), {name: at for at, name in enumerate(names)}
    for first, second, weight in links:
        for name in {first, second} - position.keys():
            raise InputError(f"`graph` names '{name}', which is no task. {suggest(name, names)}")
        graph[position[first], position[second]] = weight
    return graph + graph.T


def laplacian(graph: Array) -> Array:
    """Pulls each task towards the signed sum of its neighbours."""
    return np.diag(np.abs(graph).sum(axis=1)) - graph


def smoother(graph: Array) -> Array:
    """Pulls each task towards its neighbours' signed mean, however many they are."""
    degrees = np.abs(graph).sum(axis=0)
    return laplacian(graph) / np.where(degrees > 0, degrees, 1)


def edges(graph: Array) -> Array:
    """A column for each link, which fuses its two tasks."""
    first, second = np.nonzero(np.triu(graph))
    each, weights = np.eye(len(graph)), graph[first, second]
    return each[:, first] * np.abs(weights) - each[:, second] * weights


OPERATORS = {"laplacian": laplacian, "smoother": smoother, "edges": edges}


def table(graph: Array, names: Sequence[str]) -> pd.DataFrame:
    """The links, strongest first."""
    first, second = np.nonzero(np.triu(graph))
    tasks = np.array(names)
    links = pd.DataFrame(
        {"task": tasks[first], "other": tasks[second], "weight": graph[first, second]}
    )
    return links.sort_values("weight", key=abs, ascending=False, kind="stable")

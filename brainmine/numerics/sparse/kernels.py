"""Compiled inner loops. Weights are rows x tasks, and a group is a run of rows."""

import numpy as np
from numba import njit

from brainmine.core.arrays import Array

# Sums may be reordered, so that they vectorise; infinities keep their meaning.
OPTIONS: dict = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
compiled, inlined = njit(cache=True, **OPTIONS), njit(inline="always", **OPTIONS)
MEMORY = 5
"""Sweeps between two extrapolations."""


@compiled
def dual_norms(
    products: Array, members: Array, starts: Array, entrywise: Array, groupwise: Array
) -> Array:
    """Each group's root u of `|soft(products, u * entrywise)| = u * groupwise`."""
    norms = np.zeros(len(groupwise))
    for group in range(len(groupwise)):
        root = 0.0
        for _ in range(100):  # Newton's method, which rises to the root of a convex function
            squares = slope = largest = 0.0
            for place in range(starts[group], starts[group + 1]):
                row = members[place]
                for task in range(products.shape[1]):
                    size, unit = abs(products[row, task]), entrywise[row, task]
                    if groupwise[group] == 0:
                        largest = max(largest, size / unit)
                    elif unit < np.inf and size > root * unit:
                        squares += (size - root * unit) ** 2
                        slope += (size - root * unit) * unit
            if squares == 0:
                root = max(root, largest)
                break
            length = np.sqrt(squares)
            step = (length - root * groupwise[group]) / (slope / length + groupwise[group])
            root += step
            if slope == 0 or step <= 1e-14 * root:
                break
        norms[group] = root
    return norms


@compiled
def penalty_value(
    weights: Array, starts: Array, entrywise: Array, groupwise: Array, ridge: float
) -> float:
    """The rows before the first group are free."""
    total = 0.0
    for group in range(len(groupwise)):
        squares = 0.0
        for row in range(starts[group], starts[group + 1]):
            for task in range(weights.shape[1]):
                if weights[row, task] != 0:
                    total += entrywise[row, task] * abs(weights[row, task])
                    squares += weights[row, task] ** 2
        total += groupwise[group] * np.sqrt(squares) + ridge * squares / 2
    return total


@inlined
def _slope(columns: Array, curvature: Array, state: Array, row: int, task: int) -> float:
    if not len(curvature):
        return state[task, row]
    total = 0.0
    for sample in range(columns.shape[1]):
        total += columns[row, sample] * state[task, sample]
    return total


@inlined
def _move(
    columns: Array,
    curvature: Array,
    coupling: Array,
    state: Array,
    row: int,
    task: int,
    change: float,
) -> None:
    if not len(curvature):
        place = (task * columns.shape[1] + row) % len(columns)
        for other in range(columns.shape[1]):
            state[task, other] += change * columns[place, other]
        return
    for sample in range(columns.shape[1]):
        state[task, sample] += change * columns[row, sample] * curvature[task, sample]
    for other in range(len(coupling)):
        for sample in range(columns.shape[1]):
            shared = coupling[task, sample] * coupling[other, sample]
            state[other, sample] -= change * columns[row, sample] * shared


@compiled
def _sweep(
    model: tuple, penalty: tuple, bounds: Array, state: Array, weights: Array, active: Array
) -> float:
    """A proximal step in each active group. Returns the largest violation of optimality."""
    columns, curvature, coupling = model
    starts, entrywise, groupwise, ridge = penalty
    tasks, worst = weights.shape[1], 0.0
    pulls = np.empty_like(weights)
    for group in range(-starts[0], len(groupwise)):  # the free rows come first, one at a time
        free = group < 0
        if not (free or active[group]):
            continue
        first = starts[0] + group if free else starts[group]
        last = first + 1 if free else starts[group + 1]
        # Without a norm to tie them, weights are updated in turn, each with its own curvature.
        tied, squares, violation, used = not free and groupwise[group] > 0, 0.0, 0.0, False
        for row in range(first, last):
            for task in range(tasks):
                bound, weight = bounds[row, task], weights[row, task]
                pull = bound * weight - _slope(columns, curvature, state, row, task)
                pull = np.copysign(max(abs(pull) - entrywise[row, task], 0.0), pull)
                pulls[row, task] = pull
                squares += pull * pull
                if not tied and bound > 0:
                    change = pull / (bound + (0.0 if free else ridge)) - weight
                    if change != 0:
                        _move(columns, curvature, coupling, state, row, task, change)
                        weights[row, task] += change
                        violation = max(violation, (bound * change) ** 2)
                    used |= pull != 0
        if tied and bounds[first, 0] > 0:
            bound, used = bounds[first, 0], squares > groupwise[group] ** 2
            factor = (1 - groupwise[group] / np.sqrt(squares)) / (bound + ridge) if used else 0.0
            for row in range(first, last):
                for task in range(tasks):
                    change = factor * pulls[row, task] - weights[row, task]
                    if change != 0:
                        _move(columns, curvature, coupling, state, row, task, change)
                        weights[row, task] += change
                        violation += (bound * change) ** 2
        if not free:
            active[group] = used
        worst = max(worst, violation)
    return np.sqrt(worst)


@compiled
def _bounds(model: tuple, starts: Array, groupwise: Array, ceilings: Array) -> Array:
    """Each weight's curvature; in a tied group, a bound on that of the whole group."""
    columns, curvature, coupling, (rows, tasks) = model
    bounds, own = np.zeros((rows, tasks)), curvature.copy()
    for task in range(len(coupling)):
        for sample in range(columns.shape[1]):
            own[task, sample] -= coupling[task, sample] ** 2
    for row in range(rows):
        for task in range(tasks):
            total = 0.0 if len(own) else columns[(task * rows + row) % len(columns), row]
            for sample in range(own.shape[1]):
                total += columns[row, sample] ** 2 * own[task, sample]
            bounds[row, task] = total
    for group in range(len(groupwise)):
        if groupwise[group] > 0:
            bound = 0.0
            for task in range(tasks):
                trace = 0.0
                for row in range(starts[group], starts[group + 1]):
                    trace += bounds[row, task]
                bound = max(bound, trace)
            # Twice its diagonal dominates a softmax Hessian.
            bound = min(bound * (2 if len(coupling) else 1), ceilings[group])
            for row in range(starts[group], starts[group + 1]):
                for task in range(tasks):
                    bounds[row, task] = bound
    return bounds


@compiled
def _mixture(history: Array) -> Array:
    """Anderson's shares of the last iterates: those whose mixed step is shortest."""
    system, shares = np.zeros((MEMORY, MEMORY)), np.ones(MEMORY)
    for a in range(MEMORY):
        for b in range(a + 1):
            total = 0.0
            for i in range(history.shape[1]):
                total += (history[a + 1, i] - history[a, i]) * (history[b + 1, i] - history[b, i])
            system[a, b] = system[b, a] = total
        system[a, a] = system[a, a] * (1 + 1e-10) + 1e-300
    for pivot in range(MEMORY):  # Gauss-Jordan; LAPACK would double the time to compile
        for a in range(MEMORY):
            if a != pivot:
                factor = system[a, pivot] / system[pivot, pivot]
                shares[a] -= factor * shares[pivot]
                for b in range(MEMORY):
                    system[a, b] -= factor * system[pivot, b]
    total = 0.0
    for a in range(MEMORY):
        shares[a] /= system[a, a]
        total += shares[a]
    for a in range(MEMORY):
        shares[a] /= total
    return shares


@compiled
def _assign(values: Array, source: Array, share: float, keep: float) -> None:
    for i in range(len(values)):
        values[i] = keep * values[i] + share * source[i]


@compiled
def descend(
    model: tuple,
    penalty: tuple,
    ceilings: Array,
    state: Array,
    weights: Array,
    accuracy: float,
    cycles: int,
) -> None:
    """Minimise a quadratic plus the penalty, in place, by extrapolated block coordinate descent.

    `model` is the columns (rows x samples) and a loss's curvature and coupling, and `state` is
    the loss's gradient in the scores. With an empty curvature, they are instead the tasks'
    Hessians, stacked or as one for all, and the gradient in the weights (tasks x rows).
    """
    columns, curvature, coupling = model
    starts, entrywise, groupwise, ridge = penalty
    bounds = _bounds((columns, curvature, coupling, weights.shape), starts, groupwise, ceilings)
    flat, flat_state = weights.reshape(-1), state.reshape(-1)
    history, states = np.zeros((MEMORY + 1, flat.size)), np.zeros((MEMORY + 1, state.size))
    for _ in range(cycles):
        active = np.ones(len(groupwise), np.bool_)
        for sweep in range(MEMORY + 1):
            if _sweep(model, penalty, bounds, state, weights, active) <= accuracy:
                return
            _assign(history[sweep], flat, 1.0, 0.0)
            _assign(states[sweep], flat_state, 1.0, 0.0)
        shares = _mixture(history)
        trial, middle = np.zeros_like(weights), np.zeros_like(state)
        for sweep in range(MEMORY):
            _assign(trial.reshape(-1), history[sweep + 1], shares[sweep], 1.0)
            _assign(middle.reshape(-1), states[sweep + 1], shares[sweep] / 2, 1.0)
        _assign(middle.reshape(-1), flat_state, 0.5, 1.0)
        # A quadratic changes by the step times its slope halfway.
        rise = penalty_value(trial, starts, entrywise, groupwise, ridge)
        rise -= penalty_value(weights, starts, entrywise, groupwise, ridge)
        for row in range(len(weights)):
            for task in range(len(state)):
                change = trial[row, task] - weights[row, task]
                if change != 0:
                    rise += change * _slope(columns, curvature, middle, row, task)
        if rise < 0:
            _assign(flat, trial.reshape(-1), 1.0, 0.0)
            _assign(flat_state, middle.reshape(-1), 2.0, -1.0)

"""Support vector machines on a given kernel, solved again as it or the cost changes."""

import numpy as np
from numba import njit
from scipy.linalg.lapack import dpotrf

from brainmine.core.arrays import Array

TOLERANCE = 1e-4
ROUNDS = 1000
FLAT = 1e-12
MAGNITUDE = (1 << 63) - 1
"""The bits of a double, but for its sign."""
NEWTON_COST = 0.02
"""Of k free duals, over k^3, where a round of pair steps among n samples costs n^2."""
DAMPING = 1e-5
"""Of Newton's steps, as a share of the kernel's diagonal. It exceeds single precision's error."""


@njit(cache=True, nogil=True)
def _first_largest(values: Array) -> int:
    """`argmax`, on integers of the same order, since only their comparisons vectorise."""
    bits, count = values.view(np.int64), len(values)
    top, first = -MAGNITUDE - 1, count
    for at in range(count):
        top = max(top, bits[at] ^ (bits[at] >> 63 & MAGNITUDE))
    top ^= top >> 63 & MAGNITUDE
    for at in range(count):
        first = min(first, at if bits[at] == top else count)
    return first


@njit(cache=True, nogil=True, error_model="numpy")
def _pair_steps(
    kernel: Array, duals: Array, slack: Array, low: Array, high: Array, tol: float
) -> tuple[float, float]:
    """A step for each sample, with second-order choice of pairs (Fan, Chen and Lin 2005).

    Returns the highest slack of a dual that can rise, and the lowest of one that can fall.
    """
    count, diagonal = len(duals), np.diag(kernel).copy()
    rises, falls = np.where(duals < high, 0.0, -np.inf), np.where(duals > low, 0.0, np.inf)
    gains = np.empty(count)
    for _ in range(count):
        for at in range(count):
            gains[at] = slack[at] + rises[at]
        first = _first_largest(gains)
        top, row, own, violations = gains[first], kernel[first], diagonal[first], 0
        for at in range(count):
            gap = max(top - slack[at] - falls[at], 0.0)
            gains[at] = gap * gap / max(own + diagonal[at] - 2 * row[at], FLAT)
            violations += gap >= tol
        if not violations:
            break
        second = _first_largest(gains)
        other = kernel[second]
        room_up, room_down = high[first] - duals[first], duals[second] - low[second]
        curvature = max(own + diagonal[second] - 2 * row[second], FLAT)
        step = min((top - slack[second]) / curvature, room_up, room_down)
        duals[first] = high[first] if step == room_up else duals[first] + step
        duals[second] = low[second] if step == room_down else duals[second] - step
        for at in range(count):
            slack[at] -= step * (row[at] - other[at])
        for at in (first, second):
            rises[at] = 0.0 if duals[at] < high[at] else -np.inf
            falls[at] = 0.0 if duals[at] > low[at] else np.inf
    return (slack + rises).max(), (slack + falls).min()


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _newton_direction(root: Array, slack: Array, free: Array) -> Array:
    """It adds up to 0. `root` is an upper Cholesky factor, and `free` holds ones and zeros."""
    pulled, level = slack * free, free.copy()
    for at in range(len(free)):
        pulled[at] /= root[at, at]
        level[at] /= root[at, at]
        row, first, second = root[at, at + 1 :], pulled[at + 1 :], level[at + 1 :]
        own_pull, own_level = pulled[at], level[at]
        for later in range(len(row)):
            first[later] -= own_pull * row[later]
            second[later] -= own_level * row[later]
    direction = pulled - (pulled * level).sum() / (level * level).sum() * level
    for at in range(len(free) - 1, -1, -1):
        row, solved, total = root[at, at + 1 :], direction[at + 1 :], 0.0
        for later in range(len(row)):
            total += row[later] * solved[later]
        direction[at] = (direction[at] - total) / root[at, at]
    return direction - direction.sum() / free.sum() * free


@njit(cache=True, nogil=True)
def _leave_out(root: Array, gone: int) -> None:
    """Make a Cholesky factor that of the matrix with one row and column from the identity."""
    spare = root[gone].copy()
    for at in range(len(root)):
        root[gone, at] = root[at, gone] = 1.0 if at == gone else 0.0
    for at in range(gone + 1, len(root)):
        length = np.hypot(root[at, at], spare[at])
        cosine, sine, row, rest = (
            root[at, at] / length,
            spare[at] / length,
            root[at, at:],
            spare[at:],
        )
        for later in range(len(row)):
            own, other = row[later], rest[later]
            row[later], rest[later] = cosine * own + sine * other, cosine * other - sine * own


def _newton_steps(kernel: Array, duals: Array, slack: Array, low: Array, high: Array) -> Array:
    """Better values for duals within their bounds. Each that meets a bound stays there."""
    count, damping = len(duals), DAMPING * np.diag(kernel).max()
    root, failed = dpotrf(kernel + damping * np.eye(count), lower=True)
    free = np.ones(count)
    for _ in range(0 if failed else count - 1):
        direction = _newton_direction(root.T, slack, free)
        if not (gain := direction @ slack) > 0:
            break
        change, bounds = kernel @ direction, np.where(direction > 0, high, low)
        rooms = np.divide(bounds - duals, direction, np.full(count, np.inf), where=direction != 0)
        blocked, curvature = int(rooms.argmin()), direction @ change
        if curvature * rooms[blocked] > gain:
            return np.clip(duals + gain / curvature * direction, low, high)
        duals = np.clip(duals + rooms[blocked] * direction, low, high)
        slack, duals[blocked], free[blocked] = slack - rooms[blocked] * change, bounds[blocked], 0
        _leave_out(root.T, blocked)
    return duals


def solve_duals(
    kernel: Array, duals: Array, slack: Array, low: Array, high: Array, tol: float
) -> float:
    """Minimise in place, and return the offset.

    `duals` carry their label's sign, and `slack` is `labels - kernel @ duals`. Steps of pairs
    soon find which duals lie at a bound, but zigzag among the others, which Newton's do not.
    """
    work = 0.0
    for _ in range(ROUNDS):
        top, bottom = _pair_steps(kernel, duals, slack, low, high, tol)
        if top - bottom < tol:
            break
        free = np.flatnonzero((low < duals) & (duals < high))
        work += len(duals) ** 2
        if len(free) > 2 and work > NEWTON_COST * len(free) ** 3:
            rows, work = kernel[free], 0.0
            moved = _newton_steps(rows[:, free], duals[free], slack[free], low[free], high[free])
            slack -= (moved - duals[free]) @ rows
            duals[free] = moved
    return (top + bottom) / 2


class Machines:
    """One machine per column of `responses`, which marks a class against the rest.

    The constraints do not involve the kernel, so each solution starts the next.
    """

    def __init__(self, responses: Array, tolerance: float = TOLERANCE) -> None:
        self.signs = np.where(responses.T > 0, 1.0, -1.0).copy()
        self.tolerance, self.cost = tolerance, 1.0
        self.duals, self.intercepts = np.zeros_like(self.signs), np.zeros(len(self.signs))
        self.objective = 0.0
        """`sum|a| - a'Ka / 2`, over all machines."""

    def solve(self, kernel: Array, cost: float) -> Array:
        """Signed dual weights, samples x columns."""
        kernel = np.ascontiguousarray(kernel, dtype=float)
        low, high = np.minimum(cost * self.signs, 0), np.maximum(cost * self.signs, 0)
        self.duals, self.cost = np.clip(self.duals / self.cost * cost, low, high), cost
        slack = self.signs - self.duals @ kernel
        for at in np.flatnonzero(np.ptp(self.signs, axis=1)):
            arguments = self.duals[at], slack[at], low[at], high[at], self.tolerance
            self.intercepts[at] = solve_duals(kernel, *arguments)
        self.objective = float(np.vdot(self.duals, self.signs + slack)) / 2
        return self.duals.T.copy()


def solve_regression(
    kernel: Array, scores: Array, duals: Array, cost: float, margin: float, tol: float = TOLERANCE
) -> float:
    """Support vector regression, in place, of `scores` that vary. Returns the offset.

    With each dual kept to one side of 0, the problem is a classifier's. Between solutions, the
    duals at 0 change to the side of their error.
    """
    errors, offset = scores - duals @ kernel, float(scores.mean())
    for done in range(ROUNDS):
        idle = duals == 0
        if done and not (np.abs(errors[idle] - offset) > margin + tol).any():
            break
        sides = np.where(np.where(idle, errors - offset, duals) > 0, 1.0, -1.0)
        slack, bounds = errors - margin * sides, cost * sides
        offset = solve_duals(kernel, duals, slack, bounds.clip(max=0), bounds.clip(min=0), tol)
        errors = slack + margin * sides
    return offset


def minimise_in_l1_ball(hessian: Array, linear: Array, start: Array) -> Array:
    """The least `x'Hx / 2 - linear'x` with `sum|x| <= 1`.

    x mixes the ball's corners and its centre, with shares that add up to 1, as duals do.
    """
    corners = np.vstack([np.eye(len(start)), -np.eye(len(start)), np.zeros(len(start))])
    shares = np.maximum(corners @ start, 0)
    shares[-1] = max(1 - shares.sum(), 0)
    unit = max(hessian.max(), np.abs(linear).max(), 1e-300)
    kernel = corners @ hessian @ corners.T / unit
    slack = corners @ linear / unit - kernel @ shares
    solve_duals(kernel, shares, slack, np.zeros(len(shares)), np.ones(len(shares)), 1e-9)
    return shares @ corners

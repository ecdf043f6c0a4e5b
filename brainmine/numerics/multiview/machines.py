"""Support vector machines that are solved again and again as their kernel changes."""

import numpy as np

from brainmine.core.arrays import Array
from brainmine.numerics.kernel_svm import solve_duals

TOLERANCE = 1e-4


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

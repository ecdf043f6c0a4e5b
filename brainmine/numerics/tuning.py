"""Grid search that does not stop at the edge of its grid."""

from collections.abc import Callable

import numpy as np

from brainmine.core.arrays import Array

WORTHWHILE_GAIN = 1e-4


def tune(losses: Callable[[Array], Array], grid: Array, extensions: int = 4) -> Array:
    """The best value for each of several problems, on a geometric grid.

    `losses(values)` returns values x problems. Where the best value lies at an end, the
    grid grows that way, up to `extensions` steps, for as long as the loss keeps falling.
    The first of equal values wins, so put the simplest model first.
    """
    if len(grid) == 1:
        extensions = 0
    table = losses(grid)
    best, lowest = grid[table.argmin(axis=0)], table.min(axis=0)
    for edge, inside in ((grid[0], grid[1 % len(grid)]), (grid[-1], grid[-2 % len(grid)])):
        step, moving = edge / inside, best == edge
        for _ in range(extensions):
            if not moving.any():
                break
            edge = edge * step
            loss = losses(np.array([edge]))[0]
            moving &= loss < lowest - WORTHWHILE_GAIN * np.abs(lowest)
            best, lowest = np.where(moving, edge, best), np.where(moving, loss, lowest)
    return best

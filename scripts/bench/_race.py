"""Timing, and the record of one comparison."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


@dataclass(frozen=True)
class Race:
    """`ours` and `theirs` are costs, so the lead is their ratio."""

    work: str
    peer: str
    ours: float
    theirs: float
    target: float
    unit: str = "s"
    check: str = ""
    """The evidence that both gave the same answer."""

    def row(self) -> dict[str, str]:
        lead = self.theirs / self.ours
        return {
            "Work": self.work,
            "Peer": self.peer,
            "brainmine": f"{_digits(self.ours)} {self.unit}",
            "Peer's": f"{_digits(self.theirs)} {self.unit}",
            "Lead": f"{_digits(lead)}x",
            "Target": f"{self.target:g}x" + ("" if lead >= self.target else " (missed)"),
            "Agreement": self.check,
        }


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def timed(
    work: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, Any]:
    """The shortest time of several, and the result."""
    times = []
    for _ in range(repeats):
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), result


def at_best(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """A peer's time with one BLAS thread or with all, whichever is shorter."""
    outcomes = []
    for threads in {1, CORES}:
        with threadpool_limits(threads):
            outcomes.append(timed(work, repeats))
    return min(outcomes, key=lambda outcome: outcome[0])


def python(*arguments: object) -> tuple[float, str]:
    """The seconds that a new Python process takes, and its output."""
    command = [sys.executable, *map(str, arguments)]
    seconds, finished = timed(lambda: subprocess.run(command, capture_output=True, text=True))
    if finished.returncode:
        raise RuntimeError(f"{' '.join(command)} failed: {finished.stderr}")
    return seconds, finished.stdout

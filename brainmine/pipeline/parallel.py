"""Spreading work over cores, with one BLAS thread each so that results never depend on `-j`."""

import os
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

Outcome = TypeVar("Outcome")

WORKER_BYTES = 1 << 30
TRIAL_SECONDS = 1.0
# Starting processes costs each a second or two of imports, which less work would not repay.
WORTH_PROCESSES_SECONDS = 15.0


def memory() -> int:
    """The bytes that this process may use: the machine's, or its control group's."""
    limits = [
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if os.name == "posix" else 1 << 36
    ]
    group = Path("/sys/fs/cgroup/memory.max")
    if group.is_file() and (limit := group.read_text().strip()).isdigit():
        limits.append(int(limit))
    return min(limits)


def default_workers(bytes_each: int = 0) -> int:
    return max(1, min(cpu_count(), memory() // max(bytes_each, WORKER_BYTES)))


def spread(tasks: Sequence[Callable[[], Outcome]], workers: int) -> Iterator[Outcome]:
    """Outcomes as they finish. Work starts on threads, and moves to processes if it proves long."""
    waiting, start = deque(tasks), time.monotonic()

    def while_short() -> Iterator[object]:
        while waiting:
            spent, begun = time.monotonic() - start, len(tasks) - len(waiting)
            long = spent > TRIAL_SECONDS and spent * len(waiting) > WORTH_PROCESSES_SECONDS * begun
            if long and workers > 1 and begun >= workers and len(waiting) > 1:
                return
            yield delayed(waiting.popleft())()

    options = {"n_jobs": workers, "return_as": "generator_unordered"}
    with threadpool_limits(1):
        yield from Parallel(backend="threading", pre_dispatch=workers, **options)(while_short())
    if waiting:
        with parallel_config("loky", inner_max_num_threads=1), warnings.catch_warnings():
            # joblib replaces a worker whose memory grew, as a cached Gram matrix makes it.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            yield from Parallel(**options)(delayed(task)() for task in waiting)

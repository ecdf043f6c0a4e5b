"""Spreading work over cores, with one BLAS thread each so that results never depend on `-j`."""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from brainmine.core.threads import THREAD_LIMITS

Outcome = TypeVar("Outcome")

WORKER_BYTES = 1 << 30
TRIAL_SECONDS = 1.0
# Starting processes costs each a second or two of imports, which less work would not repay.
WORTH_PROCESSES_SECONDS = 15.0
RESTARTS = 2


def memory(system: Path = Path("/")) -> int:
    """The bytes that this process may use: the machine's, or its control group's."""
    limits = [
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if os.name == "posix" else 1 << 36
    ]
    for file in _limit_files(system):
        with suppress(OSError, ValueError):  # absent, or `max`
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files(system: Path) -> Iterator[Path]:
    """Of this process's control group and those above it, where a queue sets a job's limit."""
    mount = system / "sys/fs/cgroup"
    with suppress(OSError):
        for line in (system / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                if not controllers:  # version 2
                    yield mount / group / "memory.max"
                elif "memory" in controllers.split(","):
                    yield mount / "memory" / group / "memory.limit_in_bytes"


def default_workers(bytes_each: int = 0) -> int:
    return max(1, min(cpu_count(), memory() // max(bytes_each, WORKER_BYTES)))


@cache
def keep_to_one_thread() -> None:
    """Limit linear algebra for good, in libraries that are loaded and in those that will be."""
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    threadpool_limits(1)


def spread(
    tasks: Sequence[Callable[[], Outcome]], workers: int, bytes_each: int = 0
) -> Iterator[Outcome]:
    """Outcomes as they finish. Work starts on threads, and moves to processes if it proves long.

    Work on large arrays stays: it is seldom in Python, and threads share one Gram matrix.
    """
    waiting, start = deque(tasks), time.monotonic()
    may_move = workers > 1 and bytes_each <= WORKER_BYTES

    def while_short() -> Iterator[object]:
        while waiting:
            spent, begun = time.monotonic() - start, len(tasks) - len(waiting)
            long = spent > TRIAL_SECONDS and spent * len(waiting) > WORTH_PROCESSES_SECONDS * begun
            if long and may_move and begun >= workers and len(waiting) > 1:
                return
            yield delayed(waiting.popleft())()

    options = {"n_jobs": workers, "return_as": "generator_unordered"}
    with threadpool_limits(1):
        yield from Parallel(backend="threading", pre_dispatch=workers, **options)(while_short())
    if waiting:
        yield from _on_processes(dict(enumerate(waiting)), workers)


def _on_processes(tasks: dict[int, Callable[[], Outcome]], workers: int) -> Iterator[Outcome]:
    """If a worker is killed, most often for want of memory, half as many take up the rest."""
    setup = {"inner_max_num_threads": 1, "initializer": _serve, "initargs": (os.getpid(),)}
    for _ in range(RESTARTS + 1):
        # joblib would run a single job in this process, so a lone worker gets an idle partner.
        pool = {"n_jobs": max(workers, 2), "pre_dispatch": 2 * workers if workers > 1 else 1}
        calls = [delayed(_numbered)(*numbered) for numbered in tasks.items()]
        try:
            with parallel_config("loky", **setup), warnings.catch_warnings():
                # joblib replaces a worker whose memory grew, as a cached Gram matrix makes it.
                warnings.filterwarnings("ignore", "A worker stopped while some jobs")
                for number, outcome in Parallel(return_as="generator_unordered", **pool)(calls):
                    del tasks[number]
                    yield outcome
            return
        except BrokenExecutor:
            workers = max(1, workers // 2)
    raise OSError(
        f"workers were killed {RESTARTS + 1} times, probably for want of memory; "
        "lower -j or get more memory"
    )


def _numbered(number: int, task: Callable[[], Outcome]) -> tuple[int, Outcome]:
    return number, task()


def _serve(coordinator: int) -> None:
    """Make this worker leave Ctrl-C to its coordinator, and end when that does."""

    def watch() -> None:
        while os.getppid() == coordinator:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()

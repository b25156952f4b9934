"""Processes on this machine, from loky."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any

import loky

_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def usable_cpus() -> int:
    """Those that this process may run on, or fewer under a cgroup's CPU quota."""
    return int(loky.cpu_count())


def within_quota(workers: int) -> int:
    """More processes than a CPU quota allows would only take memory, and be throttled."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return workers if usable_cpus() == visible else min(workers, usable_cpus())


@contextmanager
def process_pool(workers: int) -> Iterator[Executor]:
    """Processes that end with the block, or with this process if it is killed.

    They take any function that cloudpickle can, and import as this process does. If one dies, the
    futures raise `concurrent.futures.process.BrokenProcessPool`.
    """
    pool = _executor(within_quota(workers))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _executor(workers: int) -> Any:
    variables = {name: os.environ.get(name, "1") for name in _THREADS}
    variables["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e18"  # or loky takes a large world for a leak
    return loky.ProcessPoolExecutor(
        workers, initializer=_follow_driver, initargs=(os.getpid(),), env=variables
    )


def _follow_driver(driver: int) -> None:
    def end_with_it() -> None:
        while os.getppid() == driver:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends Ctrl-C to all; the driver acts
    threading.Thread(target=end_with_it, daemon=True).start()

"""One world on several cores, in wall time: alone, beside other programs, and stopped by Ctrl-C.

Words on the command line pick among `speedups`, `crowded` and `interrupts`.
"""

import ctypes
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from evolution import constant, scaled
from numba import njit
from timing import print_table

from handaxe.agents.engine.team import usable_threads
from handaxe.envs import ForagingConfig
from handaxe.envs.compiler.kernels import address_of
from handaxe.envs.compiler.threads import Board, Task, new_board, run_alone
from handaxe.experiments import Evolution

os.environ.pop("OMP_NUM_THREADS", None)  # `make bench` sets it, and the default would obey

ROUNDS, SECONDS = 7, 1.5  # long beside the rest that follows a failed spell on several threads
LARGE = {
    "2,000 `deep`": (ForagingConfig(), "deep"),
    "2,000 `rbm`": (ForagingConfig(), "rbm"),
    "2,000 `recurrent`": (ForagingConfig(), "recurrent"),
    "200,000 perceptrons": (scaled(200_000), "perceptron"),
}
WORLDS = LARGE | {
    "20,000 perceptrons": (scaled(20_000), "perceptron"),
    "2,000 perceptrons": (ForagingConfig(), "perceptron"),
    "100 perceptrons": (constant(100), "perceptron"),
}
clock = ctypes.CFUNCTYPE(ctypes.c_long)(("clock", ctypes.CDLL(None)))  # CPU microseconds


def settled(name: str, threads: int | None) -> tuple[Evolution, int]:
    """A full world, and the steps that take about `SECONDS` on one core."""
    run = Evolution(*WORLDS[name], seed=1, threads=threads)
    run.advance(300)
    began = time.process_time()
    run.advance(50)
    return run, round(50 * SECONDS / (time.process_time() - began))


def seconds_for(run: Evolution, steps: int) -> float:
    began = time.perf_counter()
    run.advance(steps)
    return time.perf_counter() - began


def in_turn(name: str) -> tuple[list[float], list[float]]:
    """The seconds of the same stretches of one run, on one thread and by default."""
    (alone, steps), (shared, _) = settled(name, 1), settled(name, None)
    rounds = [(seconds_for(alone, steps), seconds_for(shared, steps)) for _ in range(ROUNDS)]
    assert alone.result().history.equals(shared.result().history)
    return [one for one, _ in rounds], [default for _, default in rounds]


@njit(_nrt=False)
def time_task(board: Board, task: Task, first: int, last: int, grain: int) -> None:
    """In place of `share_out`: add up the time of all that threads could have shared."""
    began = clock()
    run_alone(task, first, last)
    board.job[0] += clock() - began


def serial_share(name: str) -> float:
    (run, steps), board = settled(name, 1), new_board()
    run.world.core.team[:] = address_of(time_task, board, (0, 0), 0, 0, 0), board.address
    began = clock()
    run.advance(steps)
    return 1 - board.job[0] / (clock() - began)


def speedups() -> None:
    rows = []
    for name in WORLDS:
        gain = statistics.median(one / default for one, default in zip(*in_turn(name), strict=True))
        limits = ["", ""]
        if name in LARGE:
            serial = serial_share(name)
            limits = [f"{serial:.1%}", f"{1 / (serial + (1 - serial) / 16):.1f}"]
        rows.append([name, f"{gain:.2f}", *limits])
    header = ["world", f"on {usable_threads()} cores", "serial share", "at most, on 16"]
    print_table("The speed by default, against one thread", header, rows)


@contextmanager
def busy_cores() -> Iterator[None]:
    command = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(command) for _ in range(usable_threads())]
    try:
        yield
    finally:
        for other in others:
            other.kill()
            other.wait()


def crowded() -> None:
    with busy_cores():
        times = {name: in_turn(name) for name in LARGE}
    rows = [(name, f"{sum(one) / sum(default):.2f}") for name, (one, default) in times.items()]
    print_table("The same, while other programs want every core", ["world", "speed"], rows)


def wait_after_ctrl_c(run: Evolution) -> float:
    """Another process sends it, since no thread of this one runs while a kernel does."""
    due = time.time() + 0.5
    program = f"import os, time; time.sleep({due} - time.time()); "
    program += f"os.kill({os.getpid()}, {signal.SIGINT:d})"
    with subprocess.Popen([sys.executable, "-c", program]):
        try:
            run.advance(10**6)
        except KeyboardInterrupt:
            return time.time() - due
    raise RuntimeError("the run was not stopped")


def interrupts() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    rows = []
    for name in LARGE:
        run, _ = settled(name, None)
        rows.append((name, f"{max(wait_after_ctrl_c(run) for _ in range(ROUNDS)):.2f}"))
    print_table("From Ctrl-C until the run stops", ["world", "longest wait, seconds"], rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("speedups", "crowded", "interrupts"):
        globals()[part]()

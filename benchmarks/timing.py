"""What every benchmark shares: rounds that alternate between contenders, and one table."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping

ROUNDS = 5


def rate(job: Callable[[], float]) -> float:
    """The work per CPU second of one run of a job, which returns how much work it did."""
    began = time.process_time()
    return job() / (time.process_time() - began)


def rates(jobs: Mapping[str, Callable[[], float]], rounds: int = ROUNDS) -> dict[str, float]:
    """The median `rate` of each job.

    Every job runs once to warm up. The rounds then take the jobs in turn, so that a noisy machine
    slows them all alike.
    """
    samples: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            samples[name].append(rate(job))
    return {name: statistics.median(values[1:]) for name, values in samples.items()}


def run_python(*arguments: object, **variables: str) -> tuple[str, float]:
    """What `python arguments...` prints, and its CPU seconds."""
    command, before = [sys.executable, *map(str, arguments)], sum(os.times()[2:4])
    printed = subprocess.check_output(command, env=os.environ | variables, text=True)
    return printed, sum(os.times()[2:4]) - before


def print_table(title: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, ready for docs/performance.md."""
    header = list(header)
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")

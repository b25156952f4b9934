"""What studies cost: two workers against one, the driver's memory, tiny runs, the paper's scale.

Most parts run the real command, and count wall time from its start to its exit, the workers' start
included. It needs two idle cores and about six minutes; `--quick` only shows that it works.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from timing import print_table

from handaxe.experiments import load, run_study

HANDAXE = Path(sys.executable).with_name("handaxe")
SPEEDUP_ROUNDS = 3
SWEEP = '[sweep]\nlearner = ["reactive", "perceptron"]\nworld.season_length = [50, 3000]\n'
# The default world with ten times the cells and agents, full from the start.
PAPER_SCALE = """
[world]
size = 63
food_sources = 3969
initial_population = 20000
max_population = 20000
"""


def command(scratch: Path, spec: str, workers: int = 1) -> tuple[subprocess.Popen[bytes], Path]:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "study.toml").write_text(spec)
    arguments = [HANDAXE, "run", "study.toml", "--out", "out", "--workers", str(workers)]
    with (folder / "log").open("w") as log:
        return subprocess.Popen(arguments, cwd=folder, stdout=log, stderr=log), folder / "out"


def wait(process: subprocess.Popen[bytes], out: Path) -> None:
    if process.wait():
        sys.exit((out.parent / "log").read_text())


def timed(scratch: Path, specs: list[str], workers: int = 1) -> tuple[float, Path]:
    """Wall seconds for some studies at once, and the folder of the first."""
    began = time.perf_counter()
    started = [command(scratch, spec, workers) for spec in specs]
    for process, out in started:
        wait(process, out)
    return time.perf_counter() - began, started[0][1]


def speedup(scratch: Path, seconds: float, steps: int) -> None:
    def study(replicates: int, seed: int = 1) -> str:
        return f"seed = {seed}\nreplicates = {replicates}\nsteps = {steps}\n{SWEEP}"

    (few, _), (more, _) = (timed(scratch, [study(replicates)]) for replicates in (1, 5))
    half = max(round((1 + 4 * (seconds - few) / max(more - few, 1e-3)) / 2), 1)
    ways = {
        "one worker": ([study(2 * half)], 1),
        "two workers": ([study(2 * half)], 2),
        "two bare processes, half each": ([study(half, seed) for seed in (1, 2)], 1),
    }
    # In turn, so that a machine whose speed drifts slows them all alike.
    results = [[timed(scratch, *way) for way in ways.values()] for _ in range(SPEEDUP_ROUNDS)]
    (_, here), (_, on_workers), _ = results[0]
    assert load(here).equals(load(on_workers))
    taken = np.array([[seconds for seconds, _ in turn] for turn in results]).T
    rows = [
        (
            how,
            f"{rounds.mean():.1f}",
            f"{taken[0].sum() / rounds.sum():.2f}",
            ", ".join(f"{ratio:.2f}" for ratio in taken[0] / rounds),
        )
        for how, rounds in zip(ways, taken, strict=True)
    ]
    start, _ = timed(scratch, ["steps = 1\nreplicates = 2"], workers=2)
    print_table(
        f"A study of {8 * half:,} runs of {steps:,} steps",
        ["how", "mean seconds", "speed against one worker", "in each round"],
        [*rows, ("two workers, with next to nothing to do", f"{start:.1f}", "", "")],
    )


def memory(scratch: Path, counts: list[int]) -> None:
    rows = []
    for runs in counts:
        spec = f"replicates = {runs}\nsteps = 500\nrecord_every = 1\nworld.max_population = 200"
        process, out = command(scratch, spec, workers=2)
        driver, peak = psutil.Process(process.pid), 0
        while process.poll() is None:
            peak = max(peak, driver.memory_info().rss)
            time.sleep(0.05)
        wait(process, out)
        stored = sum(path.stat().st_size for path in out.rglob("*.*"))
        rows.append((f"{runs:,}", f"{peak / 1e6:.0f}", f"{stored / 1e6:.1f}"))
    print_table("The driver of two workers", ["runs", "peak memory, MB", "stored, MB"], rows)


def tiny_runs(scratch: Path, runs: int) -> None:
    """What a study adds to runs that take next to no time. These are done in this process."""
    study = {"steps": 10, "world.max_population": 200, "replicates": runs}
    run_study(study | {"replicates": 1}, scratch / "warm")
    began = time.perf_counter()
    run_study(study, scratch / "tiny")
    stored = time.perf_counter()
    summary = load(scratch / "tiny", "summary")
    load(scratch / "tiny")
    seconds = summary["seconds"].sum(), stored - began, time.perf_counter() - stored
    print_table(
        f"Milliseconds for each of {runs:,} runs of 10 steps",
        ["simulating", "in all", "to load the summary and the history"],
        [tuple(f"{1000 * taken / runs:.2f}" for taken in seconds)],
    )


def paper_scale(scratch: Path, steps: int) -> None:
    rows = []
    for learner in ("reactive", "perceptron"):
        seconds, out = timed(scratch, [f'learner = "{learner}"\nsteps = {steps}\n{PAPER_SCALE}'])
        run = load(out, "summary").iloc[0]
        rows.append((learner, f"{run['agent_steps']:,}", f"{run['seconds']:.1f}", f"{seconds:.1f}"))
    header = ["learner", "agent-steps", "seconds simulating", "seconds for the command"]
    print_table(f"20,000 agents for {steps:,} steps", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seconds", type=float, default=30, help="of the study, on one worker")
    parser.add_argument("--only", choices=["speedup", "memory", "tiny", "scale"])
    options = parser.parse_args()
    quick = options.quick
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        timed(scratch, [f"steps = 1\n{SWEEP}"])  # compiles, if that is still to do
        if options.only in (None, "speedup"):
            speedup(scratch, 0 if quick else options.seconds, steps=100 if quick else 5000)
        if options.only in (None, "memory"):
            memory(scratch, [10] if quick else [100, 1000])
        if options.only in (None, "tiny"):
            tiny_runs(scratch, 10 if quick else 2000)
        if options.only in (None, "scale"):
            paper_scale(scratch, steps=50 if quick else 5000)


if __name__ == "__main__":
    main()

"""How long a new process takes to be of use, with the kernels compiled and without."""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from timing import ROUNDS, print_table, run_python

HANDAXE = str(Path(sys.executable).with_name("handaxe"))
RESET = "import gymnasium; gymnasium.make('{}').reset(seed=1)"
PARALLEL = "import handaxe.envs, pettingzoo; pettingzoo.make('parallel', 'handaxe/{}').reset()"
PEER = "first `reset`, CartPole-v1"
COMMANDS = {
    PEER: [sys.executable, "-c", RESET.format("CartPole-v1")],
    "`handaxe --help`": [HANDAXE, "--help"],
    **{
        f"first `reset`, {name}": [
            sys.executable,
            "-c",
            RESET.format(f"handaxe.envs:handaxe/{name}"),
        ]
        for name in ("Forager-v0", "Artifact-v0")
    },
    "first `reset`, Foraging-v0": [sys.executable, "-c", PARALLEL.format("Foraging-v0")],
    "`handaxe demo`": [HANDAXE, "demo"],
}


def warm() -> None:
    samples: dict[str, list[float]] = {name: [] for name in COMMANDS}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(ROUNDS + 1):
            for name, command in COMMANDS.items():
                began = time.perf_counter()
                subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
                samples[name].append(time.perf_counter() - began)
    seconds = {name: statistics.median(values[1:]) for name, values in samples.items()}
    print_table(
        "A new process, from start to exit",
        ["", "seconds", "times CartPole"],
        [(name, f"{took:.2f}", f"{took / seconds[PEER]:.1f}") for name, took in seconds.items()],
    )


def cold() -> None:
    programs = {
        "first `reset`, Forager-v0": ["-c", RESET.format("handaxe.envs:handaxe/Forager-v0")],
        "`evolve(steps=10)`": ["-c", "from handaxe.experiments import evolve; evolve(steps=10)"],
        "`handaxe demo`": [HANDAXE, "demo"],
    }
    rows = []
    for name, arguments in programs.items():
        with tempfile.TemporaryDirectory() as empty, chdir(empty):
            rows.append((name, f"{run_python(*arguments, NUMBA_CACHE_DIR=empty)[1]:.1f}"))
    print_table("The first start, which compiles", ["", "CPU seconds"], rows)


if __name__ == "__main__":
    warm()
    cold()

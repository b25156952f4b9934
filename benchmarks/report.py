"""`handaxe report` beside the `handaxe run` that made its study, each as a whole command."""

import tempfile
from pathlib import Path

from timing import print_table, run_python

COSTS = """
steps = 1500
replicates = 8
sweep.world.parts.plasticity.cost = [0, 2, 5, 10, 15, 20]
"""
BLIND = """
learner = "frozen"
learner_settings.policy = [0.02, 0.02, 0.02, 0.02, 0.92]
"""
MANY = """
steps = 1000
replicates = 10
world = { size = 8, food_sources = 64, initial_population = 50, max_population = 100 }
sweep.world.season_length = { start = 10, stop = 500, count = 10, scale = "log" }
sweep.world.skill_gain = { start = 0.03, stop = 0.3, count = 10 }
"""
STUDIES = {
    "48 runs that sweep the cost of plasticity": (COSTS, []),
    "the same with blind foragers, and `--theory`": (COSTS + BLIND, ["--theory"]),
    "1,000 small runs": (MANY, []),
}


def cpu_seconds(*arguments):
    command = "from handaxe.experiments.cli import main; main()"
    return run_python("-c", command, *arguments)[1]


if __name__ == "__main__":
    rows = []
    for name, (text, options) in STUDIES.items():
        with tempfile.TemporaryDirectory() as folder:
            file, out = Path(folder, "study.toml"), Path(folder, "results")
            file.write_text(text)
            study = cpu_seconds("run", file, "--out", out, "--workers", "1")
            report = cpu_seconds("report", out, *options)
        rows.append((name, f"{study:.1f}", f"{report:.1f}", f"{report / study:.2f}"))
    print_table("CPU seconds, once the code is compiled", ["study", "run", "report", "ratio"], rows)

"""Score the baselines, and rewrite their tables in docs/scorecard.md and the picture there.

All of them take about a quarter of an hour of one core. Name some agents or tasks to score only
those again; scorecard.csv keeps the rest.
"""

import argparse
import re
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from timing import print_table, rates

from handaxe.agents.artifact.memoryless import RetracingAgent
from handaxe.envs.core.files import write_atomically
from handaxe.experiments import score
from handaxe.experiments.analysis.figures import as_png
from handaxe.experiments.scoring import BASELINES, TASKS, draw_scores
from handaxe.experiments.scoring.baselines import KEEP
from handaxe.experiments.scoring.catalogue import GROUPS
from handaxe.experiments.scoring.lookup import find_tasks
from handaxe.experiments.scoring.wording import interval, number

DOCS, STORED = Path(__file__).parents[1] / "docs", Path(__file__).with_suffix(".csv")
SEED, SEARCH_SEED = 1, 2
AGENTS = [name for name in BASELINES if name != "sb3-dqn"]  # a gradient step through SB3 each step
TOO_SLOW = {("deep", task) for task in GROUPS["population"]}


class NumpyAgent:
    """A noisy linear policy, whose code is the same for one observation and for a batch."""

    def __init__(self, observation_space, action_space, seed, count=None):
        self.generator = np.random.default_rng(seed)
        self.weights = self.generator.normal(0, 0.01, observation_space.shape + action_space.shape)

    def act(self, observation):
        mean = observation @ self.weights
        return np.clip(mean + self.generator.uniform(-0.3, 0.3, mean.shape), -1, 1)


class TorchAgent:
    """Two hidden layers of 64, as SB3's are."""

    def __init__(self, observation_space, action_space, seed, count=None):
        sizes = [*observation_space.shape, 64, 64, *action_space.shape]
        layers = map(torch.nn.Linear, sizes, sizes[1:])
        self.network = torch.nn.Sequential(
            *(x for layer in layers for x in (layer, torch.nn.Tanh()))
        )

    @torch.no_grad()
    def act(self, observation):
        return self.network(torch.from_numpy(observation)).numpy()


def time_batches():
    task = replace(TASKS["artifact-10"], name="timed", steps=1000)

    def job(agent):
        row = score(agent, task, SEED).iloc[0]
        assert not row.error
        return row.episodes * row.steps

    rows = []
    for name, agent in [("NumPy, linear", NumpyAgent), ("torch, 64 × 64", TorchAgent)]:
        batched = type("Batched", (agent,), {"batched": True})
        speed = rates({"alone": partial(job, agent), "batched": partial(job, batched)}, rounds=3)
        ratio = speed["batched"] / speed["alone"]
        rows.append([name, f"{speed['alone']:,.0f}", f"{speed['batched']:,.0f}", f"{ratio:.1f} ×"])
    header = ["agent", "one by one", "batched", "ratio"]
    print_table("Scoring on `artifact-10`, in steps a CPU second", header, rows)


def search_memoryless():
    """Train the memoryless artifact agent, on other worlds than those of the table."""
    shares, rows = [0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1.0], []
    for task in KEEP:
        found = [score(partial(RetracingAgent, keep=keep), task, SEARCH_SEED) for keep in shares]
        rows.append([task, *(number(each.score.item()) for each in found)])
    print_table(
        "`memoryless`, by the share of a probe that it keeps", ["task", *map(str, shares)], rows
    )


def read_stored():
    if not STORED.exists():
        return pd.DataFrame(columns=["agent", "task"])
    return pd.read_csv(STORED, dtype={"error": str}).fillna({"error": ""})


def score_again(agent, task):
    began = time.process_time()
    row = score(agent, task, SEED)
    seconds = time.process_time() - began
    print(f"{agent}, {task}: {row.score.item():.3f}, {seconds:.0f} CPU s", file=sys.stderr)
    stored = read_stored()
    kept = stored[(stored.agent != agent) | (stored.task != task)]
    scores = pd.concat([kept, row]) if len(kept) else row
    places = {name: place for place, name in enumerate([*AGENTS, *TASKS])}
    scores = scores.sort_values(["agent", "task"], key=lambda names: names.map(places))
    write_atomically(STORED, scores.to_csv(index=False, float_format="%.6g").encode())


def markdown(scores, tasks):
    rows = [["agent", *(f"`{task}`" for task in tasks)], ["---"] * (len(tasks) + 1)]
    for name, of_agent in scores[scores.task.isin(tasks)].groupby("agent", sort=False):
        cells = {
            row.task: f"{number(row.score)} ({interval(row)})" for row in of_agent.itertuples()
        }
        mark = " †" * bool(of_agent.privileged.any())
        rows.append([f"`{name}`{mark}", *(cells.get(task, "") for task in tasks)])
    ceilings = scores.groupby("task").ceiling.max()
    rows.append(["ceiling", *(number(ceilings.get(task, np.nan)) for task in tasks)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def rewrite_docs(scores):
    page = DOCS / "scorecard.md"
    text = page.read_text("utf-8")
    for group in ("artifact", "foraging", "memory", "population"):
        generated = f"(?s)(?<=<!-- {group} -->\n).*?(?=<!-- end -->)"
        text = re.sub(generated, markdown(scores, GROUPS[group]), text, count=1)
    write_atomically(page, text.encode())
    shown = scores[scores.task.isin(GROUPS["memory"])]
    write_atomically(DOCS / "images" / "scorecard.png", as_png(draw_scores(shown)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=AGENTS)
    parser.add_argument("--tasks", nargs="*", default=["all"])
    parser.add_argument("--missing", action="store_true", help="only rows that are not stored")
    parser.add_argument("--time", action="store_true", help="only time batched agents")
    parser.add_argument("--search", action="store_true", help="only tune the memoryless agent")
    options = parser.parse_args()
    torch.set_num_threads(1)
    if options.time:
        time_batches()
    elif options.search:
        search_memoryless()
    else:
        stored = read_stored()
        skipped = TOO_SLOW.union(
            zip(stored.agent, stored.task, strict=True) if options.missing else ()
        )
        for agent in options.agents:
            for task in (task for name in options.tasks for task in find_tasks(name)):
                if BASELINES[agent].plays(task) and (agent, task.name) not in skipped:
                    score_again(agent, task.name)
        rewrite_docs(read_stored())

"""Train and score the baselines, and rewrite their part of docs/results.md, with its pictures.

All of them take about half an hour of one core. Name some agents or tasks to score only those
again; scorecard.csv and curves.csv keep the rest.
"""

import argparse
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from results_page import DOCS, markdown, rewrite
from timing import print_table, rates
from trivial import candidates

from handaxe.agents.artifact.references import RetracingAgent
from handaxe.agents.registry import BRAINS
from handaxe.envs.core.files import write_atomically
from handaxe.experiments import score
from handaxe.experiments.analysis.figures import as_png
from handaxe.experiments.analysis.intervals import mean_of
from handaxe.experiments.analysis.plots import COLOURS
from handaxe.experiments.scoring import BASELINES, TASKS, Invasion, scales
from handaxe.experiments.scoring.baselines import KEEP, Q_LEARNERS
from handaxe.experiments.scoring.catalogue import GROUPS, least_squared_distances
from handaxe.experiments.scoring.lookup import find_tasks
from handaxe.experiments.scoring.wording import interval, number

SCORES = Path(__file__).with_suffix(".csv")
CURVES = SCORES.with_name("curves.csv")
SEED, SEARCH_SEED, TRAINING_SEEDS = 1, 100, range(1, 6)
TRIVIAL = ("blind", "reflex")
TUNED = {"tabular-tuned": ("tabular", {"learning_rate": 0.5, "epsilon": 0.03})}
# sb3-dqn takes a gradient step through SB3 in each step.
AGENTS = [*TRIVIAL, *(name for name in BASELINES if name != "sb3-dqn"), *TUNED]
LEARNED = [*Q_LEARNERS, *BRAINS, *TUNED, *(name for name in AGENTS if name.endswith("-pretrained"))]
_REVERSALS = [name for name in TASKS if "reversal" in name]
# The slow agents play these tasks, unless others are named.
USUAL_TASKS = {
    **{name: ["artifact", "tracking-10"] for name in ("trial-and-error", "insight", "fictitious")},
    **{name: ["foraging", "foraging-reversal", "population"] for name in BRAINS},
    "deep": [*GROUPS["foraging"], "foraging-reversal"],
    "recurrent-ppo-pretrained": _REVERSALS,
    "dqn-pretrained": [],
}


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
        agents = [partial(RetracingAgent, keep=keep, scaled_step=0.5) for keep in shares]
        found = [score(agent, task, SEARCH_SEED) for agent in agents]
        rows.append([task, *(number(each.score.item()) for each in found)])
    print_table(
        "`memoryless`, by the share of a probe that it keeps", ["task", *map(str, shares)], rows
    )


def read(path):
    return pd.read_csv(path) if path.exists() else pd.DataFrame(columns=["agent", "task", "seed"])


def store(path, rows):
    """Put the rows of one agent, task and seed in the place of any earlier ones."""
    key, stored = ["agent", "task", "seed"], read(path)
    kept = stored[(stored[key] != rows[key].iloc[0]).any(axis=1)]
    table = pd.concat([kept, rows]) if len(kept) else rows
    places = {name: place for place, name in enumerate([*AGENTS, *TASKS, *TRAINING_SEEDS])}
    table = table.sort_values(key, key=lambda names: names.map(places), kind="stable")
    write_atomically(path, table.to_csv(index=False, float_format="%.5g").encode())


def best_trivial(kind, task):
    """The best is chosen on other worlds than it is then scored on."""
    options = {"learner_settings": {"stateless": True}} if isinstance(task, Invasion) else {}
    episodes = 16 if options else 8 if task.view == "Commons" else None
    agents = candidates(task)[kind]
    found = {
        words: score(agent, task, SEARCH_SEED, episodes=episodes, **options).score.item()
        for words, agent in agents.items()
    }
    best = max(found, key=found.get)
    return score(agents[best], task, SEED, **options).assign(policy=best)


def score_again(agent, task, seed):
    began = time.process_time()
    if agent in TRIVIAL:
        row = best_trivial(agent, task)
    elif agent.endswith("-pretrained"):  # as `handaxe score` does it, but keeping the curve
        trained = BASELINES[agent].factory_for(task, seed)
        curve = pd.DataFrame(trained.curve, columns=["steps", "reward"])
        store(CURVES, curve.assign(agent=agent, task=task.name, seed=seed))
        row = score(trained, task, seed)
    else:
        learner, settings = TUNED.get(agent, (agent, None))
        row = score(learner, task, seed, learner_settings=settings)
    seconds = time.process_time() - began
    print(f"{agent}, {task.name}, {seed}: {row.score.item():.3f}, {seconds:.0f} s", file=sys.stderr)
    store(SCORES, row.assign(agent=agent).drop(columns=["error", "scale", "steps", "episodes"]))


def jobs(agents, task_names):
    for agent in agents:
        names = task_names or USUAL_TASKS.get(agent, ["all"])
        for task in (task for name in names for task in find_tasks(name)):
            if agent in TRIVIAL or BASELINES[TUNED.get(agent, [agent])[0]].plays(task):
                for seed in TRAINING_SEEDS if agent.endswith("-pretrained") else [SEED]:
                    yield agent, task, seed


def over_seeds(scores):
    """One row for each agent and task. Several training seeds give Student's interval.

    Five scores may agree by luck, so it is no narrower than the luck of their worlds allows.
    """
    rows = []
    for _, runs in scores.groupby(["agent", "task"], sort=False):
        rows.append(dict(runs.iloc[0]))
        if len(runs) > 1:
            mean = mean_of(runs.score)
            margin = max(mean.margin(), np.linalg.norm(runs.high - runs.low) / 2 / len(runs))
            rows[-1] |= {
                "score": mean.value,
                "low": mean.value - margin,
                "high": mean.value + margin,
            }
    return pd.DataFrame(rows)


def cell(row):
    return f"{number(row.score)} ({interval(row)})"


def resting_bound(task):
    """The ceiling for an agent that makes no trials once measuring begins."""
    if getattr(task, "scale", "") != "barrier" or "drift" in str(task.spec.kwargs):
        return ""
    return number(scales.marks(task)[1] / least_squared_distances(task)[task.unmeasured_steps])


def summary(scores):
    rows = []
    for name, task in TASKS.items():
        fair = scores[(scores.task == name) & scores.ceiling.notna()].sort_values("score")
        trivial, learned = (fair[fair.agent.isin(agents)].iloc[-1] for agents in (TRIVIAL, LEARNED))
        best = fair.iloc[-1]
        row = [f"`{name}-v{task.version}`", f"{best.floor:g}", cell(trivial)]
        row += [f"{cell(learned)} `{learned.agent}`", f"{number(best.score)} `{best.agent}`"]
        rows.append([*row, number(best.ceiling), resting_bound(task)])
    header = ["task", "floor", "best trivial", "best learned", "best of all", "ceiling", "at rest"]
    return markdown(header, rows)


def of_tasks(scores, tasks):
    rows = []
    for name, of_agent in scores[scores.task.isin(tasks)].groupby("agent", sort=False):
        cells = {row.task: cell(row) for row in of_agent.itertuples()}
        mark = " †" * bool(of_agent.privileged.any())
        rows.append([f"`{name}`{mark}", *(cells.get(task, "") for task in tasks)])
    return markdown(["agent", *(f"`{task}`" for task in tasks)], rows)


def trivial_policies(scores):
    words = scores[scores.agent.isin(TRIVIAL)].set_index(["task", "agent"]).policy
    words = words.str.replace(", else moves (on|any way)|with chance ", "", regex=True)
    by_policies = {}
    for task in TASKS:
        by_policies.setdefault(tuple(words[task, kind] for kind in TRIVIAL), []).append(f"`{task}`")
    rows = [[", ".join(tasks), *policies] for policies, tasks in by_policies.items()]
    return markdown(["task", *TRIVIAL], rows)


def draw_curves(curves):
    tasks, agents = [name for name in TASKS if name in set(curves.task)], curves.agent.unique()
    figure, keys = Figure((11, 2.1 * -(-len(tasks) // 4) + 0.7), layout="constrained"), {}
    for place, task in enumerate(tasks, 1):
        axes = figure.add_subplot(-(-len(tasks) // 4), 4, place, title=task, xscale="log")
        for (agent, _), run in curves[curves.task == task].groupby(["agent", "seed"]):
            colour = COLOURS[list(agents).index(agent)]
            (keys[agent],) = axes.plot(run.steps, run.reward, color=colour, lw=0.8, alpha=0.8)
        if TASKS[task].scale == "barrier":
            axes.set_yscale("symlog", linthresh=1e-3)
            axes.set_yticks([-1, -0.1, -0.01], ["−1", "−0.1", "−0.01"])
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.tick_params(which="minor", labelbottom=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(keys.values(), keys, loc="outside upper center", ncols=4, frameon=False)
    figure.supxlabel("steps of training")
    figure.supylabel("mean reward a step")
    return figure


def rewrite_docs():
    scores = over_seeds(read(SCORES))
    groups = {name: tasks for name, tasks in GROUPS.items() if name != "all"}
    groups |= {"ladders": groups["ladders"][:3], "artifact ladder": groups["ladders"][3:]}
    tables = {
        "summary": summary(scores),
        "baselines": "\n".join(of_tasks(scores, tasks) for tasks in groups.values()),
        "trivial": trivial_policies(scores),
    }
    rewrite(tables)
    write_atomically(DOCS / "images" / "curves.png", as_png(draw_curves(read(CURVES))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=AGENTS)
    parser.add_argument("--tasks", nargs="*")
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
        done = set(read(SCORES)[["agent", "task", "seed"]].itertuples(index=False, name=None))
        for agent, task, seed in jobs(options.agents, options.tasks):
            if not (options.missing and (agent, task.name, seed) in done):
                score_again(agent, task, seed)
        rewrite_docs()

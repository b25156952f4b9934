"""Speed and memory of `evolve`, on one core, with a row of history every 10 steps."""

import json
import math
import resource
import sys
import tracemalloc
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from timing import print_table, rates, run_python

from handaxe.envs import ForagingConfig
from handaxe.experiments import Evolution, evolve


def scaled(agents: int) -> ForagingConfig:
    """The default world with its grid, food and founders scaled to hold `agents`."""
    size = round(math.sqrt(agents / 5))
    return ForagingConfig(
        size=size, food_sources=size**2, initial_population=agents // 20, max_population=agents
    )


def constant(agents: int, **fields: Any) -> ForagingConfig:
    """A world that replaces its dead, since so few would otherwise die out."""
    return ForagingConfig(min_population=agents, max_population=agents, **fields)


def whole_run(learner: str) -> Callable[[], float]:
    return lambda: evolve(learner=learner, steps=3001, seed=1, threads=1).agent_steps


def settled(config: ForagingConfig, agent_steps: float = 1e7) -> Callable[[], float]:
    """More steps of a perceptron population that has had time to fill its world."""
    evolution = Evolution(config, seed=1, threads=1)
    evolution.advance(400)
    steps = max(round(agent_steps / evolution.world.population), 50)

    def job() -> float:
        before = evolution.world.agent_steps
        evolution.advance(steps)
        return evolution.world.agent_steps - before

    return job


def with_feature(**keywords: Any) -> Callable[[], float]:
    return lambda: evolve(steps=3001, seed=1, threads=1, **keywords).agent_steps


def cartpoles() -> Callable[[], float]:
    envs = gymnasium.make_vec("CartPole-v1", 1024, vectorization_mode="vector_entry_point")
    envs.reset(seed=1)
    actions = np.random.default_rng(1).integers(2, size=(2000, 1024))
    return lambda: sum(len(envs.step(row)[1]) for row in actions)


def learners() -> None:
    peer = "CartPole-v1, native vector of 1,024, no learner"
    jobs = {f"`{name}`": whole_run(name) for name in ("reactive", "perceptron", "tabular")}
    measured = rates(jobs | {peer: cartpoles()})
    print_table(
        "Evolution in the default world, 3,001 steps",
        ["", "million agent-steps a second", "times CartPole"],
        [
            (name, f"{rate / 1e6:.1f}", f"{rate / measured[peer]:.2f}")
            for name, rate in measured.items()
        ],
    )


def features() -> None:
    def parts(**own: Any) -> dict[str, Any]:
        return {"config": ForagingConfig(parts=own)}

    def learner(name: str, **own: Any) -> dict[str, Any]:
        return {"learner": name, "learner_settings": own}

    lengths = {step: {"season_length": 50 + step // 100 % 2} for step in range(100, 3000, 100)}
    cases = {
        "none": {},
        "a measure": {"measures": {"richest": lambda living: living["energy"].max()}},
        "a schedule, with a change every 100 steps": {"schedule": lengths},
        "`genealogy`": {"genealogy": True},
        "`selection`, of one trait": {"selection": ["aptitude"]},
        "random `seasons`": parts(seasons={"lengths": [30, 70], "random": True}),
        "`sex`, random mating": parts(sex={}),
        "`sex`, strict assortment": parts(sex={"assortment": 1.0}),
        "heritable `epsilon`": learner("perceptron", heritable={"epsilon": 0.02}),
        "`mixture` with `reactive`": learner(
            "mixture", shares={"reactive": 0.5, "perceptron": 0.5}
        ),
    }
    measured = rates({name: with_feature(**keywords) for name, keywords in cases.items()})
    print_table(
        "Perceptrons in the default world, 3,001 steps",
        ["feature", "million agent-steps a second", "times none"],
        [
            (k, f"{rate / 1e6:.1f}", f"{rate / measured['none']:.2f}")
            for k, rate in measured.items()
        ],
    )


def long_genealogy() -> dict[str, float]:
    run = evolve(steps=100_000, seed=1, genealogy=True)
    nodes, peak = run.tree_sequence().num_nodes, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"births": int(run.history["births"].iloc[-1]), "nodes": nodes, "MB": peak // 1000}


def genealogy() -> None:
    figures = json.loads(run_python(__file__, "long_genealogy")[0])
    print_table(
        "The genealogy of 2,000 agents over 100,000 steps",
        ["births", "nodes kept", "peak MB of the whole process"],
        [[f"{figure:,}" for figure in figures.values()]],
    )


def sizes() -> None:
    worlds = {
        "2,000 agents": ForagingConfig(),
        "100 agents in the same grid": constant(100),
        "2,000 agents, food in 100 of 400 cells": ForagingConfig(food_sources=100),
        "100 agents, 1 to 10 units in 40 cells": constant(100, food_sources=40, max_food=10),
        "20,000 agents": scaled(20_000),
        "300,000 agents": scaled(300_000),
    }
    measured = rates({name: settled(config) for name, config in worlds.items()})
    base = measured["2,000 agents"]
    print_table(
        "Cost by world, perceptrons, view radius 3",
        ["world", "ns an agent-step", "times 2,000 agents"],
        [(name, f"{1e9 / rate:.1f}", f"{base / rate:.2f}") for name, rate in measured.items()],
    )


def memory() -> None:
    rows = []
    for learner, agents in [("perceptron", 1_000_000), ("tabular", 20_000)]:
        tracemalloc.start()
        run = evolve(scaled(agents), learner, steps=400, seed=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        living = len(run.individuals)
        rows.append((f"`{learner}`", f"{living:,}", f"{peak / 1e6:,.0f}", f"{peak / living:,.0f}"))
    print_table(
        "Peak memory allocated by a run, its result included",
        ["", "agents", "MB", "bytes an agent"],
        rows,
    )


if __name__ == "__main__":
    everything = "learners", "features", "genealogy", "sizes", "memory"
    for part in sys.argv[1:] or everything:
        if figures := globals()[part]():
            print(json.dumps(figures))

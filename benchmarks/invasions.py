"""How often intervals cover and classes are right, and three predictions beside what evolves."""

import math
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from timing import print_table

from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Individual, Part, State, Trait, World
from handaxe.experiments import RunSpec, evolve, invade, pairwise_invasibility
from handaxe.experiments.analysis.intervals import Estimate, margin_text, mean_of
from handaxe.experiments.analysis.plots import panels, styled

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "examples"))


class Body(Part):
    mass = Trait(low=0.1, high=4, initial=1, mutation=0.05)

    def each_step(self, me: Individual, world: World) -> None:
        me.energy -= me.mass

    def success_chance(self, me: Individual, world: World, chance: float) -> float:
        return float(chance * me.mass**0.5)


class Advantage(Part):
    x = Trait(low=0, high=2, initial=1, mutation=0.1)

    def fitness(self, me: Individual, world: World, fitness: float) -> float:
        return float(me.x)


class Game(Part):
    """Its singular value is 0, and the gradient of fitness at x is -`pull` · x."""

    curvature: float = 0.0
    pull: float = 0.0

    x = Trait(low=-1, high=1, initial=0, mutation=0.1)
    mean = State()

    def before_step(self, world: World) -> None:
        total = 0.0
        for each in world.everyone():
            total += each.x
        self.mean = total / world.population

    def fitness(self, me: Individual, world: World, fitness: float) -> float:
        crowding = (self.curvature + self.pull) * self.mean
        return math.exp(me.x * (self.curvature * me.x / 2 - crowding))


GAMES = {
    "stable": {"curvature": -4, "pull": 4},
    "branching": {"curvature": 4, "pull": 12},
    "repelling": {"curvature": -4, "pull": -4},
    "neutral": {"curvature": 0, "pull": 0},
}

# Each trait with its model, and the values that are tried.
MODELS = {
    "mass": (RunSpec(world=ForagingConfig(parts={Body: {}})), np.linspace(0.6, 2.4, 7)),
    "resistance": (
        RunSpec(world=ForagingConfig(parts={"disease:Disease": {}})),
        np.linspace(0.1, 0.9, 5),
    ),
    "epsilon": (
        RunSpec(learner_settings={"heritable": {"epsilon": 0.02}}),
        np.linspace(0, 0.12, 5),
    ),
}


def wright_fisher(size: int, parts: dict) -> ForagingConfig:
    generations = {"life_cycle": "wright_fisher", "generation_steps": 1, "food_sources": 0}
    return ForagingConfig(**generations, max_population=size, parts=parts)


def coverage(trials: int = 100) -> None:
    rows = []
    for size, fitness in [(100, 0.7), (1000, 1.1)]:
        config = wright_fisher(size, {Advantage: {}})
        found = [
            invade(config, mutant={"x": fitness}, steps=100, settle=2, replicates=4, seed=seed)
            for seed in range(trials)
        ]
        exact, mean = math.log(fitness), mean_of([growth.estimate for growth in found])
        covered = sum(growth.low <= exact <= growth.high for growth in found)
        rows.append((size, f"{exact:.4f}", margin_text(mean.value, mean.margin()), covered))
    header = ["population", "ln(w'/w)", "mean estimate", f"intervals of {trials} that cover"]
    print_table("Under Wright-Fisher", header, rows)


def classes(trials: int = 15) -> None:
    rows = []
    for truth, settings in GAMES.items():
        config, values = wright_fisher(500, {Game: settings}), [-0.35, -0.1, 0.2, 0.4]
        short = {"steps": 100, "settle": 2, "replicates": 4}
        tables = (
            pairwise_invasibility(config, trait="x", values=values, seed=seed, **short)
            for seed in range(trials)
        )
        found = [point for table in tables for point in table.singular_values()]
        kinds = Counter(point.kind for point in found)
        covered = sum(point.low <= 0 <= point.high for point in found)
        rows.append((truth, ", ".join(f"{n} {kind}" for kind, n in kinds.items()), covered))
    print_table("Known games", ["game", f"found in {trials} tables", "intervals that cover"], rows)


def evolved_mean(spec: RunSpec, trait: str) -> Estimate:
    runs = (evolve(spec, steps=20_000, seed=seed) for seed in range(3))
    return mean_of([run.late[f"mean_{trait}"] for run in runs])


def predictions() -> None:
    rows = []
    with styled():
        figure, axes = panels(3, columns=3, width=13, height=3.2)
        for ax, (trait, (spec, values)) in zip(axes, MODELS.items(), strict=True):
            began = time.process_time()
            table = pairwise_invasibility(spec, trait=trait, values=values, steps=5000)
            seconds, evolved = time.process_time() - began, evolved_mean(spec, trait)
            found = [
                f"{point.value:.3g} [{point.low:.3g}, {point.high:.3g}], {point.kind}"
                for point in table.singular_values()
            ]
            late_text = margin_text(evolved.value, evolved.margin())
            rows.append((trait, "; ".join(found) or "none", late_text, f"{seconds:.0f}"))
            table.plot(ax).axvline(evolved.value, color="black", linestyle="dashed")
        figure.savefig(ROOT / "docs" / "images" / "why.png", dpi=80)
    finer = evolved_mean(RunSpec(learner_settings={"heritable": {"epsilon": 0.005}}), "epsilon")
    rows.append(("epsilon, mutating by 0.005", "", margin_text(finer.value, finer.margin()), ""))
    print_table("Predictions", ["trait", "predicted", "evolved", "CPU seconds"], rows)


if __name__ == "__main__":
    predictions()
    coverage()
    classes()

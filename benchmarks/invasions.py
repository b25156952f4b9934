"""How often the interval of `invade` covers, and three predictions beside what evolves."""

import math
import sys
import time
from pathlib import Path

import numpy as np
from timing import print_table

from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Individual, Part, Trait, World
from handaxe.experiments import RunSpec, evolve, invade, pairwise_invasibility
from handaxe.experiments.analysis.intervals import margin_text, mean_of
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


def coverage(trials: int = 100) -> None:
    rows = []
    for size, fitness in [(100, 0.7), (1000, 1.1)]:
        config = ForagingConfig(
            life_cycle="wright_fisher",
            generation_steps=1,
            food_sources=0,
            max_population=size,
            parts={Advantage: {}},
        )
        found = [
            invade(config, mutant={"x": fitness}, steps=100, settle=2, replicates=4, seed=seed)
            for seed in range(trials)
        ]
        exact, mean = math.log(fitness), mean_of([growth.estimate for growth in found])
        covered = sum(growth.low <= exact <= growth.high for growth in found)
        rows.append((size, f"{exact:.4f}", margin_text(mean.value, mean.margin()), covered))
    header = ["population", "ln(w'/w)", "mean estimate", f"intervals of {trials} that cover"]
    print_table("Under Wright-Fisher", header, rows)


def predictions() -> None:
    rows = []
    with styled():
        figure, axes = panels(3, columns=3, width=13, height=3.2)
        for ax, (trait, (spec, values)) in zip(axes, MODELS.items(), strict=True):
            late = [
                evolve(spec, steps=20_000, seed=seed).late[f"mean_{trait}"] for seed in range(3)
            ]
            began = time.process_time()
            table = pairwise_invasibility(spec, trait=trait, values=values, steps=5000)
            seconds, evolved = time.process_time() - began, mean_of(late)
            found = [
                f"{point.value:.3g} [{point.low:.3g}, {point.high:.3g}], {point.kind}"
                for point in table.singular_values()
            ]
            late_text = margin_text(evolved.value, evolved.margin())
            rows.append((trait, "; ".join(found) or "none", late_text, f"{seconds:.0f}"))
            table.plot(ax).axvline(evolved.value, color="black", linestyle="dashed")
        figure.savefig(ROOT / "docs" / "images" / "why.png", dpi=80)
    print_table("Predictions", ["trait", "predicted", "evolved", "CPU seconds"], rows)


if __name__ == "__main__":
    coverage()
    predictions()

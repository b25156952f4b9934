"""The built-in tasks. `handaxe.envs.tasks` has the settings of their environments."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import gymnasium
import numpy as np

from handaxe.agents.scripted import Random, Seeker, specialist
from handaxe.envs.foraging.config import HIGHEST_SKILL, ForagingConfig
from handaxe.envs.foraging.parts.regrowth import greatest_sustainable_yield
from handaxe.envs.foraging.views.commons import FORAGERS, WORLD
from handaxe.envs.tasks import HELD_OUT, TASK_IDS
from handaxe.experiments.scoring.tasks import AnyTask, Invasion, Task
from handaxe.theory.artifact.ceilings import least_squared_distance
from handaxe.theory.foragers.reversal import reversal_ceiling


def _squared_distance(reward: Any, info: Mapping[str, Any]) -> Any:
    return info["distance"] ** 2


def _payoff(reward: Any, info: Mapping[str, Any]) -> Any:
    return info["payoff"]


def _typical_worlds(options: Mapping[str, Any]) -> Iterator[tuple[float, dict[str, Any]]]:
    """Weights and settings for a mean over the ranges of `vary`, by Gauss's quadrature."""
    fixed = {name: value for name, value in options.items() if name not in ("vary", "scaled")}
    ranges = options.get("vary") or {}
    for nodes in product(zip(*np.polynomial.legendre.leggauss(3), strict=True), repeat=len(ranges)):
        weight, world = 1.0, dict(fixed)
        for (name, ends), (place, node_weight) in zip(ranges.items(), nodes, strict=True):
            world[name] = np.interp(place, (-1, 1), ends)
            weight *= node_weight / 2
        yield weight, world


def least_squared_distances(task: Task) -> Any:
    """At each step of an artifact task. They hold even for an agent who is told the settings."""
    worlds = _typical_worlds(task.spec.kwargs)
    return sum(weight * least_squared_distance(task.steps, **world) for weight, world in worlds)


def _least_squared_distance(task: Task) -> float:
    return float(least_squared_distances(task)[task.unmeasured_steps + 1 :].mean())


def _most_intake(task: Task) -> float:
    """Of a forager who always has food to eat, at the highest skill."""
    world = task.make_env().get_wrapper_attr("config")
    return float(world.food_energy * HIGHEST_SKILL**world.success_exponent)


@cache
def _most_under_reversals(task: Task) -> float:
    steps, worlds = task.steps - task.unmeasured_steps, _typical_worlds(task.spec.kwargs)
    return sum(weight * reversal_ceiling(steps, **world) for weight, world in worlds)


def _most_of_the_commons(task: Task) -> float:
    """For each player: all that can grow, and all that can be standing when measuring begins."""
    standing = _COMMONS_WORLD.food_sources * _COMMONS_WORLD.max_food
    return (_YIELD + standing / (task.steps - task.unmeasured_steps)) / task.players


def _task(name: str, **rest: Any) -> Task:
    spec = gymnasium.spec(TASK_IDS[name])
    budget: dict[str, Any] = {"version": spec.version, "steps": spec.max_episode_steps}
    if name in HELD_OUT:
        rest["held_out"] = {"vary": HELD_OUT[name]}
    return Task(name=name, env=spec.id, options=spec.kwargs, unmeasured_share=0.5, **budget, **rest)


def _artifact(name: str) -> Task:
    # The reward tells the true distance, a few readings of which locate the optimum.
    measured = {"measure": _squared_distance, "bound": _least_squared_distance}
    return _task(name, gives_rewards=False, scale="barrier", **measured)


def _foraging(name: str) -> Task:
    return _task(name, zero=Random, one=Seeker, bound=_most_intake, scale="script")


def _reversal(name: str, reliability: Any) -> Task:
    # A forager who is told eats in half of the steps, and gains 2·reliability - 1 each time.
    told = round(float(np.mean(reliability)) - 0.5, 6)
    return _task(name, one=told, bound=_most_under_reversals, scale="told")


_ARTIFACT = [_artifact(f"artifact-{dimensions}") for dimensions in (2, 10, 50)]
_FORAGING = [_foraging(f"foraging-{name}") for name in ("dense", "sparse", "recovery")]
_MEMORY = [
    _artifact("tracking-10"),
    _artifact("artifact-10-hard"),
    _task(
        "artifact-rugged",
        gives_rewards=False,
        measure=_payoff,
        zero=Random,
        one=0.0,
        bound=0.0,
        scale="peak",
    ),
    _reversal("foraging-reversal", 0.8),
]
_LADDERS = [
    _reversal(name, ranges["reliability"]) if "reliability" in ranges else _artifact(name)
    for name, ranges in HELD_OUT.items()
]
_COMMONS_WORLD = ForagingConfig(**WORLD)
_YIELD = greatest_sustainable_yield(_COMMONS_WORLD)
_COMMONS = _task("commons", one=_YIELD / FORAGERS, bound=_most_of_the_commons, scale="yield")
_SOCIAL = [_COMMONS, replace(_COMMONS, name="commons-strangers", held_out={"players": 4})]
# No observation shows which food harms an individual, so no fixed policy can do well.
_MIXED_DIET = {
    "seasonal_share": 0.5,
    "max_food": 10,
    "success_exponent": 0,
    "max_age": 5000,
    "max_energy": 3000,
    "initial_population": 200,
    "max_population": 1000,
}


def _invasion(name: str, parts: dict[str, Any], resident: str, **settings: Any) -> Invasion:
    sides: dict[str, Any] = {"resident": resident, "resident_settings": settings}
    return Invasion(name=name, version=2, steps=1000, world=_MIXED_DIET | {"parts": parts}, **sides)


_POPULATION = [
    _invasion("invasion", {"intolerance": {}}, "tabular"),
    # Without mixing, a policy that merely strays from its crowded family beats the script.
    _invasion(
        "invasion-specialists",
        {"intolerance": {}, "mixing": {}},
        "frozen",
        policy=specialist,
        stateless=True,
    ),
    _invasion(
        "invasion-seasons",
        {"intolerance": {"seasonal": True}, "seasons": {"lengths": [20, 200], "random": True}},
        "tabular",
    ),
]

_ALL: list[AnyTask] = [*_ARTIFACT, *_FORAGING, *_MEMORY, *_LADDERS, *_SOCIAL, *_POPULATION]
TASKS = {task.name: task for task in _ALL}
GROUPS = {
    "artifact": [task.name for task in _ARTIFACT],
    "foraging": [task.name for task in _FORAGING],
    "memory": [task.name for task in _MEMORY],
    "ladders": [task.name for task in _LADDERS],
    "social": [task.name for task in _SOCIAL],
    "population": [task.name for task in _POPULATION],
    "all": list(TASKS),
}

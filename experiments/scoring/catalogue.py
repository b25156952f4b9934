"""The built-in tasks. `handaxe.envs.tasks` has the settings of their environments."""

from collections.abc import Mapping
from typing import Any

import gymnasium

from handaxe.agents.scripted import GRAZING, Random, Seeker, specialist
from handaxe.envs.foraging.config import HIGHEST_SKILL
from handaxe.envs.foraging.views.reversal import FOOD_ENERGY
from handaxe.envs.tasks import TASK_IDS
from handaxe.experiments.scoring.tasks import AnyTask, Invasion, Task
from handaxe.theory.artifact.ceilings import least_squared_distance
from handaxe.theory.foragers.reversal import reversal_ceiling


def _squared_distance(reward: Any, info: Mapping[str, Any]) -> Any:
    return info["distance"] ** 2


def _payoff(reward: Any, info: Mapping[str, Any]) -> Any:
    return info["payoff"]


def _least_squared_distance(task: Task) -> float:
    bounds = least_squared_distance(task.steps, **task.spec.kwargs)
    return float(bounds[task.unmeasured_steps + 1 :].mean())


def _most_intake(task: Task) -> float:
    """Of a forager who always has food to eat, at the highest skill."""
    world = task.make_env().get_wrapper_attr("config")
    return float(world.food_energy * HIGHEST_SKILL**world.success_exponent)


def _most_under_reversals(task: Task) -> float:
    return FOOD_ENERGY * reversal_ceiling(task.steps - task.unmeasured_steps, **task.spec.kwargs)


def _task(name: str, **rest: Any) -> Task:
    spec = gymnasium.spec(TASK_IDS[name])
    budget: dict[str, Any] = {"version": spec.version, "steps": spec.max_episode_steps}
    return Task(name=name, env=spec.id, options=spec.kwargs, unmeasured_share=0.5, **budget, **rest)


def _artifact(name: str) -> Task:
    # The reward is the true gain, a few readings of which locate the optimum.
    measured = {"measure": _squared_distance, "bound": _least_squared_distance}
    return _task(name, gives_rewards=False, scale="barrier", **measured)


def _foraging(name: str) -> Task:
    return _task(name, zero=Random, one=Seeker, bound=_most_intake, scale="script")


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
    # A forager who is told eats in half of the steps, and gains 0.8 - 0.2 units each time.
    _task("foraging-reversal", one=0.3 * FOOD_ENERGY, bound=_most_under_reversals, scale="told"),
]
_POPULATION = [
    Invasion(name="invasion", resident="perceptron", steps=1000),
    # The specialists' food is the common one, so a newcomer must also beat them at it.
    Invasion(
        name="invasion-specialists",
        resident="frozen",
        resident_settings={"policy": specialist, "stateless": True, "gains_skill": False},
        world={"initial_aptitude": HIGHEST_SKILL, "fixed_season": 0, "seasonal_share": 0.8},
        steps=1000,
    ),
    Invasion(
        name="invasion-seasons",
        resident="frozen",
        resident_settings={"policy": GRAZING},
        world={"parts": {"seasons": {"lengths": [20, 200], "random": True}}},
        steps=1000,
    ),
]

_ALL: list[AnyTask] = [*_ARTIFACT, *_FORAGING, *_MEMORY, *_POPULATION]
TASKS = {task.name: task for task in _ALL}
GROUPS = {
    "artifact": [task.name for task in _ARTIFACT],
    "foraging": [task.name for task in _FORAGING],
    "memory": [task.name for task in _MEMORY],
    "population": [task.name for task in _POPULATION],
    "all": list(TASKS),
}

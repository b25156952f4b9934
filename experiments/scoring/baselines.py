"""The built-in agents, by name."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from handaxe.agents import Experience, LearnerSpec, make_learner
from handaxe.agents.artifact.gym_agents import FictitiousAgent, TrialAndErrorAgent
from handaxe.agents.artifact.regression import RegressionAgent
from handaxe.agents.extras import needing_deep_extra
from handaxe.agents.scripted import Random, Seeker, Still
from handaxe.envs.foraging import ForagingConfig
from handaxe.experiments.scoring.contestant import Contestant
from handaxe.experiments.scoring.episodes import play_one_by_one, play_together
from handaxe.experiments.scoring.intervals import Floats
from handaxe.experiments.scoring.tasks import WORLDS, Task, find_tasks

INSIGHT, ACCURACY = 0.05, 1.0
_SEES = "sees where the optimum is"
_TRAINED = "was trained beforehand on true rewards, outside the budget"


def step_size(task: Task) -> float:
    """The paper's usual σ of 0.1, or less where the environment would often shorten such steps."""
    return min(0.1, 0.7 * float(task.options["max_step"]) / math.sqrt(task.options["dimensions"]))


class _Brains:
    """A population learner as a team: each episode has a founder's brain to itself."""

    def __init__(self, name: str, action_space: Any, count: int, seed: int) -> None:
        inputs, actions = ForagingConfig().inputs, int(action_space.n)
        spec = LearnerSpec(slots=count, inputs=inputs, actions=actions, seed=seed)
        self._learner, self._everyone = make_learner(name, spec), np.ones(count, np.bool_)
        self._learner.inherit(np.arange(count), np.arange(count))

    def act(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        return np.array(self._learner.act(observations, self._everyone), np.int64)

    def learn(self, before: Any, actions: Any, rewards: Any, after: Any, terminated: Any) -> None:
        rewards = rewards.astype(np.float32)
        self._learner.learn(Experience(before, actions, rewards, after, self._everyone, terminated))


def _gaussian(insight: float, task: Task, seed: int) -> Floats:
    def make_agent(sees: Space[Any], does: Space[Any], own_seed: int) -> TrialAndErrorAgent:
        return TrialAndErrorAgent(sees, does, own_seed, step_size=step_size(task), insight=insight)

    return play_one_by_one(make_agent, _revealed(task) if insight else task, seed)


def _fictitious(task: Task, seed: int) -> Floats:
    return play_one_by_one(partial(FictitiousAgent, accuracy=ACCURACY), _revealed(task), seed)


def _revealed(task: Task) -> Task:
    return replace(task, options={**task.options, "tier": "easy"})


def _pretrained(algorithm: str, task: Task, seed: int) -> Floats:
    with needing_deep_extra(f"the agent {algorithm}-pretrained"):
        from handaxe.experiments.scoring.models import train_and_play
    return train_and_play(algorithm, task, seed)


def _baseline(
    name: str, world: str | None, play: Callable[[Task, int], Floats], privilege: str = ""
) -> Contestant:
    tasks = tuple(task.name for task in find_tasks(world or WORLDS))
    return Contestant(name=name, play=play, tasks=tasks, privilege=privilege)


BASELINES = {
    baseline.name: baseline
    for baseline in [
        _baseline("still", "artifact", partial(play_together, Still)),
        _baseline("random", None, partial(play_together, Random)),
        _baseline("trial-and-error", "artifact", partial(_gaussian, 0.0)),
        _baseline("insight", "artifact", partial(_gaussian, INSIGHT), _SEES),
        _baseline("fictitious", "artifact", _fictitious, _SEES),
        _baseline("regression", "artifact", partial(play_one_by_one, RegressionAgent)),
        _baseline("scripted", "foraging", partial(play_together, Seeker)),
        *(
            _baseline(name, "foraging", partial(play_together, partial(_Brains, name)))
            for name in ("perceptron", "tabular", "rbm", "deep", "sb3-dqn")
        ),
        _baseline("ppo-pretrained", None, partial(_pretrained, "ppo"), _TRAINED),
        _baseline("dqn-pretrained", None, partial(_pretrained, "dqn"), _TRAINED),
    ]
}

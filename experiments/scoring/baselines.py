"""The built-in agents, by name."""

import math
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from handaxe.agents.artifact.gym_agents import FictitiousAgent, TrialAndErrorAgent
from handaxe.agents.artifact.references import (
    BayesianAgent,
    MappingAgent,
    RegressionAgent,
    RetracingAgent,
)
from handaxe.agents.brain import is_brain
from handaxe.agents.registry import BRAINS
from handaxe.agents.scripted import ByAppetite, ByBelief, Random, Seeker, Still
from handaxe.agents.single import SingleAgent, encoding_for
from handaxe.experiments.scoring.episodes import PrivateBrains
from handaxe.experiments.scoring.tasks import AgentFactory, Contestant, Task
from handaxe.experiments.scoring.training import trained
from handaxe.theory.artifact.ceilings import least_squared_distance
from handaxe.theory.foragers.reversal import best_memoryless

INSIGHT, ACCURACY = 0.05, 1.0
Q_LEARNERS = ("perceptron", "tabular", "rbm", "deep", "sb3-dqn")
# The best values of `keep` that `benchmarks/scorecard.py --search` finds.
KEEP = {
    "artifact-2": 0.05,
    "artifact-10": 0.15,
    "artifact-50": 0.7,
    "tracking-10": 0.2,
    "artifact-10-hard": 0.2,
    "artifact-rugged": 1.0,
    "artifact-easy": 0.1,
    "artifact-medium": 0.3,
    "artifact-hard": 0.15,
}
_SEES = "sees where the optimum is"
_TRAINED = "was trained beforehand on true rewards, outside the budget"
_NOT_ALONE = (
    "alone, a learner needs discrete actions, observations that it can read, and no traits or "
    "heritable settings; and where the task gives skill, it cannot have gains_skill=False"
)
_ARRIVAL = 10  # steps in which an agent all but surely reaches a place that is one step away


def of_learner(name: str, learner: Any, settings: Mapping[str, Any]) -> Contestant:
    """A learner as `evolve` takes it. It plays as a population, and alone where it can."""
    member = {**settings, "learner": learner}
    if isinstance(learner, str) and learner not in (*Q_LEARNERS, *BRAINS):
        return Contestant(name=name, member=member)
    if isinstance(learner, str) or is_brain(learner):
        factory: AgentFactory = partial(PrivateBrains, learner, settings)
    else:  # its slots may share what they learn, so each episode gets a learner of its own
        factory = partial(SingleAgent, learner, **settings)
    fits = partial(_plays_alone, learner, settings)
    return _baseline(name, fits, lambda *_: factory, member=member, refusal=_NOT_ALONE)


def _plays_alone(learner: Any, settings: Mapping[str, Any], task: Task) -> bool:
    gains_skill = settings.get("gains_skill", getattr(learner, "gains_skill", True))
    with closing(task.make_env()) as env:
        if not gains_skill and _gives_skill(env):
            return False
        try:
            encoding_for(learner, env.observation_space, env.action_space)
        except ValueError:
            return False
    return not settings.get("heritable")


def _gives_skill(env: Any) -> bool:
    return bool(env.has_wrapper_attr("skill_gain") and np.any(env.get_wrapper_attr("skill_gain")))


def _gaussian(insight: float, task: Task, seed: int) -> AgentFactory:
    """The paper's usual σ of 0.1, or less where the environment would often shorten such steps."""
    dimensions = math.prod(task.make_env().action_space.shape or ())
    step_size = min(0.1, 0.7 * _max_step(task) / math.sqrt(dimensions))
    return partial(TrialAndErrorAgent, step_size=step_size, insight=insight)


def _known(task: Task) -> dict[str, Any]:
    """The settings of a task, with the middle of each range for training."""
    options = dict(replace(task, held_out={}).spec.kwargs)
    ranges = options.pop("vary", None) or {}
    return options | {name: float(np.mean(ends)) for name, ends in ranges.items()}


def _max_step(task: Task) -> float:
    return float(np.mean(task.make_env().get_wrapper_attr("max_step")))


def _maker(agent: Any, task: Task, **settings: Any) -> AgentFactory:
    """An agent for artifacts, which is told the longest step where the observations hide it."""
    if task.is_scaled:
        settings["scaled_step"] = _max_step(task)
    return partial(agent, **settings)


def _bayesian(task: Task, seed: int) -> AgentFactory:
    options = _known(task)
    if task.view == "Reversal":
        return partial(ByBelief, **options)
    if task.view == "Rugged":
        return _maker(MappingAgent, task, commit_at=task.unmeasured_steps)
    known = ("sensitivity", "optimum_spread", "optimum_drift")
    beliefs = {name: options[name] for name in known if name in options}
    return _maker(BayesianAgent, task, commit_at=_time_to_commit(task), **beliefs)


def _time_to_commit(task: Task) -> float:
    """A hop that is measured adds m²/4 to one z², and takes a little from all later ones."""
    options = _known(task)
    if options.get("optimum_drift"):
        return math.inf
    names = ("dimensions", "sensitivity", "max_step", "optimum_spread")
    known = {name: options[name] for name in names if name in options}
    known["tier"] = "standard" if _shows_gains(task) else "hard"
    savings = -np.diff(least_squared_distance(task.steps, **known)) * np.arange(task.steps)[::-1]
    worthwhile = int((savings > _max_step(task) ** 2 / 4).sum())
    return max(worthwhile, task.unmeasured_steps - _ARRIVAL)


def _memoryless(task: Task, seed: int) -> AgentFactory:
    if task.view == "Reversal":
        return partial(ByAppetite, appetites=best_memoryless(**_known(task)).appetites)
    return _maker(RetracingAgent, task, keep=KEEP.get(task.name, KEEP["artifact-10"]))


def _in(*views: str) -> Callable[[Task], bool]:
    return lambda task: task.view in views


def _shows_gains(task: Task) -> bool:
    return task.view in _ARTIFACTS and task.spec.kwargs.get("tier") != "hard"


def _can_reveal(task: Task) -> bool:
    return task.view == "Artifact" and _shows_gains(task)


def _baseline(
    name: str, fits: Callable[[Task], bool], factory_for: Callable[..., AgentFactory], **rest: Any
) -> Contestant:
    return Contestant(name=name, fits=fits, factory_for=factory_for, **rest)


_ARTIFACTS = ("Artifact", "Rugged")
_PLAIN = {"scaled": False}  # the paper's learners take the actions of `Artifact-v0`
_TRAINS_ON = {
    "ppo": lambda task: True,
    "recurrent-ppo": lambda task: True,
    "dqn": _in("Artifact", "Forager", "Reversal", "Commons"),
    "evolved": lambda task: task.view in ("Reversal", "Commons") or task.is_scaled,
}
_REVEALED: dict[str, Any] = {"options": _PLAIN | {"tier": "easy"}, "privilege": _SEES}
BASELINES = {
    baseline.name: baseline
    for baseline in [
        _baseline("still", _in(*_ARTIFACTS), lambda *_: Still),
        _baseline(
            "random",
            lambda task: True,
            lambda *_: Random,
            member={"learner": "frozen", "policy": [0.2] * 5},
        ),
        _baseline("trial-and-error", _in("Artifact"), partial(_gaussian, 0.0), options=_PLAIN),
        _baseline("insight", _can_reveal, partial(_gaussian, INSIGHT), **_REVEALED),
        _baseline(
            "fictitious",
            _can_reveal,
            lambda *_: partial(FictitiousAgent, accuracy=ACCURACY),
            **_REVEALED,
        ),
        _baseline("memoryless", _in(*_ARTIFACTS, "Reversal"), _memoryless),
        _baseline("regression", _shows_gains, lambda task, _: _maker(RegressionAgent, task)),
        _baseline("bayesian", _in(*_ARTIFACTS, "Reversal"), _bayesian),
        _baseline("scripted", _in("Forager"), lambda *_: Seeker),
        *(of_learner(name, name, {}) for name in (*Q_LEARNERS, *BRAINS)),
        *(
            _baseline(f"{name}-pretrained", fits, partial(trained, name), privilege=_TRAINED)
            for name, fits in _TRAINS_ON.items()
        ),
    ]
}

"""Stable-Baselines3 models as contestants. Importing this needs the `deep` extra."""

import copy
import math
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from handaxe.agents.sb3.policies import load_policy
from handaxe.agents.sb3.pretrained import PolicyAgent, saved_exploration_rate, train
from handaxe.envs.core.files import sha256
from handaxe.envs.core.identity import digest
from handaxe.experiments.scoring.catalogue import TASKS
from handaxe.experiments.scoring.episodes import describe
from handaxe.experiments.scoring.tasks import TRAINED, AgentFactory, Contestant, Task

TRAINING_STEPS = 64_000
# Steps in a training episode. Nearly all of an episode's reward on an artifact comes this early.
_TRAINING_EPISODE = {"Artifact": 200, "Rugged": 200}


def saved_model(path: Path, deterministic: bool) -> Contestant:
    code = {f"file {path.name}": sha256(path.read_bytes())[:12]}
    try:
        policy, exploration_rate = load_policy(path), saved_exploration_rate(path)
    except Exception as error:  # zipfile, pickle and torch each have errors of their own
        problem = describe(error).rpartition(" (")[0] or describe(error)
        raise ValueError(f"{path} cannot be loaded as an SB3 model: {problem}") from error
    return _contestant(path.name, policy, exploration_rate, deterministic, code)


def live_model(model: Any, deterministic: bool) -> Contestant:
    policy = model.policy if model.device.type == "cpu" else copy.deepcopy(model.policy).cpu()
    code = {"weights": digest([array.numpy() for array in policy.state_dict().values()])[:12]}
    exploration_rate = getattr(model, "exploration_rate", 0.0)
    return _contestant(type(model).__name__, policy, exploration_rate, deterministic, code)


def trained_for(algorithm: str, task: Task, seed: int) -> AgentFactory:
    """Train once, with true rewards and on other episodes than those that are scored."""
    spec, length = task.spec, _TRAINING_EPISODE.get(task.view, task.steps)
    make = partial(gymnasium.make, spec, length)
    if (algorithm, task.view) == ("dqn", "Artifact"):
        make = partial(gymnasium.make, "handaxe/ArtifactDiscrete-v0", length, **spec.kwargs)
    model = train(algorithm, make, TRAINING_STEPS, task.seed_of(seed, "training"))
    return partial(_Model, model.policy, getattr(model, "exploration_rate", 0.0), False)


def _contestant(
    name: str, policy: Any, exploration_rate: float, deterministic: bool, code: dict[str, str]
) -> Contestant:
    if not all(weights.isfinite().all() for weights in policy.parameters()):
        raise ValueError(f"{name} has diverged: one of its weights is not finite")
    fits = partial(_fits, policy)
    fitting = [task.name for task in TASKS.values() if isinstance(task, Task) and fits(task)]
    spaces = f"observations of shape {policy.observation_space.shape} and {policy.action_space}"
    which = f"only {', '.join(fitting)}" if fitting else "none of the built-in tasks"
    member = {"learner": "frozen", "policy": policy, "deterministic": deterministic}
    member["epsilon"] = 0.0 if deterministic else exploration_rate
    return Contestant(
        name=name,
        fits=fits,
        factory_for=lambda *_: partial(_Model, policy, exploration_rate, deterministic),
        member=member if "foraging-dense" in fitting else None,
        privilege=TRAINED,
        code=code,
        refusal=f"the model has {spaces}, which fit {which}",
        is_model=True,
    )


def _fits(policy: Any, task: Task) -> bool:
    env = task.make_env()
    actions = [env.action_space]
    if task.view == "Artifact":
        actions.append(Discrete(2 * env.get_wrapper_attr("config").dimensions + 1))
    # The bounds tell an artifact's six inputs from a forager's, and show `max_step`.
    return bool(
        policy.observation_space == env.observation_space and policy.action_space in actions
    )


class _Model(PolicyAgent):
    """Turns the actions of `ArtifactDiscrete-v0` into the same changes in `Artifact-v0`."""

    def act(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        actions = super().act(observations)
        if self.policy.action_space == self.action_space:
            return actions
        axes = np.eye(math.prod(self.action_space.shape or ()))
        changes = np.zeros((2 * len(axes) + 1, len(axes)))
        changes[1::2], changes[2::2] = axes, -axes
        return np.asarray(changes[actions])

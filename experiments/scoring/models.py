"""Stable-Baselines3 models as contestants. Importing this needs the `deep` extra."""

import copy
import math
import os
import pickle
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TransformObservation
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecNormalize

from handaxe.agents.sb3.policies import load_model
from handaxe.agents.sb3.pretrained import PolicyAgent
from handaxe.envs.core.checks import user_path
from handaxe.envs.core.files import sha256
from handaxe.envs.core.identity import digest
from handaxe.experiments.scoring.catalogue import TASKS
from handaxe.experiments.scoring.episodes import describe
from handaxe.experiments.scoring.tasks import (
    GRID,
    SEES_GRID,
    TRAINED,
    AgentFactory,
    Contestant,
    Task,
    Use,
)
from handaxe.experiments.scoring.wrapping import Wrappers, wrapped

_PLAIN = {"scaled": False}  # the interface of `Artifact-v0`


def saved_model(path: Path, use: Use) -> Contestant:
    code = {f"file {path.name}": sha256(path.read_bytes())[:12]}
    try:
        policy, attributes = load_model(path)
    except Exception as error:  # zipfile, pickle and torch each have errors of their own
        problem = describe(error).rpartition(" (")[0] or describe(error)
        raise ValueError(f"{path} cannot be loaded as an SB3 model: {problem}") from error
    return _contestant(path.name, policy, attributes, use, code)


def live_model(model: Any, use: Use) -> Contestant:
    policy = model.policy if model.device.type == "cpu" else copy.deepcopy(model.policy).cpu()
    code = {"weights": digest([array.numpy() for array in policy.state_dict().values()])[:12]}
    if use.vec_normalize is None:
        use = use._replace(vec_normalize=model.get_vec_normalize_env())
    return _contestant(type(model).__name__, policy, vars(model), use, code)


def factory_of(model: Any) -> AgentFactory:
    return partial(_Model, None, model.policy, getattr(model, "exploration_rate", 0.0), False)


def _contestant(
    name: str, policy: Any, attributes: Mapping[str, Any], use: Use, code: dict[str, str]
) -> Contestant:
    if not all(weights.isfinite().all() for weights in policy.parameters()):
        raise ValueError(f"{name} has diverged: one of its weights is not finite")
    normalizer = _normalizer(use.vec_normalize)
    if normalizer:
        code["normalizer"] = digest(pickle.dumps(normalizer.obs_rms))[:12]
    elif _was_normalized(attributes, policy.observation_space):
        raise ValueError(f"{name} was trained on normalized observations: give its vec_normalize")
    beneath: tuple[Any, ...] = ()
    if normalizer and normalizer.observation_space.shape != policy.observation_space.shape:
        if not use.wrappers:
            raise ValueError(
                f"vec_normalize is for the shape {normalizer.observation_space.shape}, and {name} "
                f"for {policy.observation_space.shape}: give its own, and any wrappers between them"
            )
        beneath, normalizer = (partial(_normalized_beneath, normalizer),), None
    wrappers = *use.wrappers, *beneath
    options = _interface(policy, wrappers)
    fits = partial(_fits, policy, wrappers, options)
    fitting = _built_in_tasks(fits)
    spaces = f"observations of shape {policy.observation_space.shape} and {policy.action_space}"
    which = f"only {', '.join(fitting)}" if fitting else "no built-in task with the wrappers given"
    forages = "foraging-dense" in fitting and options != GRID
    exploration_rate = 0.0 if use.deterministic else attributes.get("exploration_rate", 0.0)
    member = {"learner": "frozen", "policy": policy, "deterministic": use.deterministic}
    member["epsilon"] = exploration_rate
    factory = partial(_Model, normalizer, policy, exploration_rate, use.deterministic)
    return Contestant(
        name=name,
        fits=fits,
        factory_for=lambda *_: factory,
        member=member if forages and not normalizer else None,
        options=options,
        wrappers=beneath,
        privilege=f"{SEES_GRID}, and {TRAINED}" if options == GRID else TRAINED,
        code=code,
        refusal=f"the model has {spaces}, which fit {which}"
        + ", and a population cannot normalize them" * bool(forages and normalizer),
        is_model=True,
    )


def _normalizer(given: Any) -> VecNormalize | None:
    """A copy without its environments, or None if observations pass as they are."""
    if given is None:
        return None
    is_path = isinstance(given, str | os.PathLike)
    content = user_path(given).read_bytes() if is_path else pickle.dumps(given)
    try:
        found = pickle.loads(content)
    except Exception as error:  # any can come of a file that is no pickle
        raise ValueError(f"{given} is no saved VecNormalize: {describe(error)}") from error
    if not isinstance(found, VecNormalize):
        raise ValueError(f"vec_normalize must be the model's VecNormalize or its file, got {given}")
    vars(found).update(class_attributes={}, returns=None)  # which it drops when it is pickled
    return found if found.norm_obs else None


def _normalized_beneath(normalizer: VecNormalize, env: Any) -> Any:
    """Normalize under the wrappers that change the shape, as in VecFrameStack(VecNormalize)."""
    layer = env
    while hasattr(layer, "env"):
        if layer.env.observation_space.shape == normalizer.observation_space.shape:
            layer.env = TransformObservation(layer.env, normalizer.normalize_obs, None)
            return env
        layer = layer.env
    raise ValueError("vec_normalize is for other observations than those beneath the wrappers")


def _was_normalized(attributes: Mapping[str, Any], space: Any) -> bool:
    """SB3 saves no `VecNormalize` with a model, but does keep the last observations that it saw."""
    last = attributes.get("_last_obs")
    if attributes.get("_last_original_obs") is None or last is None or not isinstance(space, Box):
        return False
    return bool(((last < space.low) | (last > space.high)).any())


def _interface(policy: Any, wrappers: Wrappers) -> Mapping[str, Any]:
    """The options by which the worlds are shown as they were in training."""
    interfaces: list[Mapping[str, Any]] = [{}, _PLAIN, GRID]
    fitting = (way for way in interfaces if _built_in_tasks(partial(_fits, policy, wrappers, way)))
    return next(fitting, _PLAIN)


def _built_in_tasks(fits: Callable[[Task], bool]) -> list[str]:
    return [name for name, task in TASKS.items() if isinstance(task, Task) and fits(task)]


def _fits(policy: Any, wrappers: Wrappers, options: Mapping[str, Any], task: Task) -> bool:
    bare = task.shown_with(options).make_env()
    try:
        env = wrapped(bare, wrappers, task.steps)
    except (AssertionError, TypeError, ValueError):  # how wrappers refuse a space
        return False
    actions = [env.action_space]
    if task.view == "Artifact" and env.action_space == bare.action_space:
        actions.append(Discrete(2 * env.get_wrapper_attr("dimensions") + 1))
    # The bounds tell an artifact's six inputs from a forager's, and scaled ones from plain.
    return bool(
        policy.observation_space == env.observation_space and policy.action_space in actions
    )


class _Model(PolicyAgent):
    """Normalizes observations, and turns the actions of `ArtifactDiscrete-v0` into changes."""

    def __init__(self, normalizer: VecNormalize | None, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._normalizer = normalizer

    def act(self, observations: Any) -> NDArray[Any]:
        if self._normalizer:
            observations = self._normalizer.normalize_obs(observations)
        actions = super().act(observations)
        if self.policy.action_space == self.action_space:
            return actions
        axes = np.eye(math.prod(self.action_space.shape or ()))
        changes = np.zeros((2 * len(axes) + 1, len(axes)))
        changes[1::2], changes[2::2] = axes, -axes
        return np.asarray(changes[actions])

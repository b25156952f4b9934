"""All that `frozen` takes as a policy, made into a function of observations."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from handaxe.agents.brain import Brain, is_brain
from handaxe.agents.extras import needing_deep_extra
from handaxe.agents.protocol import LearnerSpec
from handaxe.agents.registry import names_code
from handaxe.agents.sampling import greedy
from handaxe.agents.single import SingleAgent
from handaxe.envs.core.arrays import pack_bits
from handaxe.envs.core.names import resolve

# From observations [agent, input] to actions [agent], or to their probabilities [agent, action].
Policy = Callable[..., ArrayLike]


def as_function(policy: Any, spec: LearnerSpec) -> tuple[Policy, bool]:
    """The function, and whether it is known to depend on the observation alone."""
    policy = _found(policy)
    if isinstance(policy, list | tuple | np.ndarray):
        return partial(_looked_up, _checked_table(policy, spec)), True
    if is_brain(policy) or isinstance(policy, Brain):
        raise ValueError(
            "a brain is no frozen policy, since each individual has its own weights; run it as "
            "the learner, with learning=False"
        )
    if isinstance(policy, SingleAgent):
        _check_agent(policy, spec)
        return partial(_greedy_chances, policy), True
    if hasattr(policy, "predict"):
        if "stable_baselines3" in sys.modules:
            from handaxe.agents.sb3.policies import policy_of

            if model := policy_of(policy, spec):
                return model, model.memory_shape is None
        return partial(_predicted, policy), False
    if hasattr(policy, "act"):
        return partial(_one_by_one, policy), False
    if not callable(policy):
        raise ValueError(
            "learner 'frozen' needs the setting policy: a function, a list of probabilities, an "
            f"SB3 model, an agent, or the path of a saved one, got {policy!r}"
        )
    return policy, False


def _found(policy: Any) -> Any:
    """What a path or a `module:name` stands for."""
    if not isinstance(policy, str | os.PathLike):
        return policy
    if names_code(policy):
        return resolve("policy", str(policy))
    if Path(policy).suffix.lower() == ".zip":
        with needing_deep_extra(f"the policy {policy}"):
            from handaxe.agents.sb3.policies import load_policy
        return load_policy(Path(policy))
    return SingleAgent.load(policy)


def _checked_table(policy: Any, spec: LearnerSpec) -> NDArray[np.float64]:
    shapes = (spec.actions,), (2**spec.inputs, spec.actions)
    try:
        table = np.array(policy, float)
    except (TypeError, ValueError):
        table = np.zeros(0)
    if table.shape not in shapes or not np.isfinite(table).all():
        raise ValueError(
            f"as a list, policy must hold the probabilities of the {spec.actions} actions, or "
            f"{shapes[1][0]} such lists, one for each observation"
        )
    return table


def _check_agent(agent: SingleAgent, spec: LearnerSpec) -> None:
    if not hasattr(agent.learner, "values"):
        raise ValueError(
            f"a frozen agent is followed by its Q values, which {agent.name} does not have; give "
            "as the policy a function that uses its `arrays`"
        )
    space = agent.action_space
    if (agent.encoding.shape, space.start, space.n) != ((spec.inputs,), 0, spec.actions):
        raise ValueError(
            f"the policy must take {spec.inputs} inputs and choose from Discrete({spec.actions}), "
            f"got an agent for observations of shape {agent.encoding.shape} and {space}"
        )


def _looked_up(table: NDArray[np.float64], observations: NDArray[np.float32]) -> ArrayLike:
    if table.ndim == 1:
        return np.tile(table, (len(observations), 1))
    return table[pack_bits("observations", observations, *observations.shape)]


def _greedy_chances(agent: SingleAgent, observations: NDArray[np.float32]) -> ArrayLike:
    return greedy(np.array([agent.values(row) for row in observations]))


def _predicted(model: Any, observations: NDArray[np.float32]) -> Any:
    actions, memory = model.predict(observations, deterministic=True)[:2]
    if memory is not None:
        raise ValueError(
            "the policy's predict returns a state, which 'frozen' can keep for each agent only "
            "if it is that of sb3-contrib's RecurrentPPO"
        )
    return actions


def _one_by_one(agent: Any, observations: NDArray[np.float32]) -> ArrayLike:
    return [agent.act(row) for row in observations]

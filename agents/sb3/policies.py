"""SB3 policies as action probabilities, since their `predict` draws from global generators."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.dqn.policies import DQNPolicy

from handaxe.agents.protocol import LearnerSpec
from handaxe.agents.sampling import greedy


def load_policy(path: Path) -> BasePolicy:
    """The policy of a model saved by any algorithm. SB3's files hold pickles, which can run code.

    An algorithm's own `load` would reseed the global generators.
    """
    with path.open("rb") as file:
        data, parameters, _ = load_from_zip_file(file, device="cpu")
    if not data or "policy_class" not in data:
        raise ValueError(f"{path} is not a saved Stable-Baselines3 model")
    with torch.random.fork_rng(devices=[]):
        policy: BasePolicy = data["policy_class"](
            data["observation_space"],
            data["action_space"],
            ConstantSchedule(0.0),
            **data["policy_kwargs"],
        )
    policy.load_state_dict(parameters["policy"])  # type: ignore[arg-type]
    return policy


def chances_function(model: Any, spec: LearnerSpec) -> Callable[..., NDArray[Any]] | None:
    """From observations to probabilities, for DQN, PPO and A2C or their policies; else None."""
    policy = getattr(model, "policy", model)
    if not isinstance(policy, DQNPolicy | ActorCriticPolicy):
        return None
    sees, does = policy.observation_space, policy.action_space
    if sees.shape != (spec.inputs,) or does != spaces.Discrete(spec.actions):
        raise ValueError(
            f"the policy must take {spec.inputs} inputs and choose from Discrete({spec.actions}), "
            f"got one for {sees} and {does}"
        )
    if not all(weights.isfinite().all() for weights in policy.parameters()):
        raise FloatingPointError("the frozen policy has diverged: a weight is not finite")
    return partial(_chances, policy)


def _chances(policy: Any, observations: NDArray[np.float32]) -> NDArray[Any]:
    policy.set_training_mode(False)
    with torch.no_grad():
        inputs = policy.obs_to_tensor(observations)[0]
        if isinstance(policy, DQNPolicy):
            return greedy(policy.q_net(inputs).cpu().numpy())
        return np.asarray(policy.get_distribution(inputs).distribution.probs.cpu().numpy())

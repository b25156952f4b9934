"""SB3 policies as action probabilities, since their `predict` draws from global generators."""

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
from handaxe.envs.core.checks import user_path


def load_policy(path: Path) -> BasePolicy:
    return load_model(path)[0]


def load_model(path: Path) -> tuple[BasePolicy, dict[str, Any]]:
    """The policy and the attributes of a model saved by any algorithm.

    An algorithm's own `load` would reseed the global generators. SB3's files hold pickles, which
    can run code.
    """
    with user_path(path).open("rb") as file:
        data, parameters, _ = load_from_zip_file(file, device="cpu")
    if not data or "policy_class" not in data:
        raise ValueError(f"{path} is not a saved Stable-Baselines3 model")
    # PPO and A2C keep this setting beside their policy's own.
    options = ({"use_sde": True} if data.get("use_sde") else {}) | data["policy_kwargs"]
    with torch.random.fork_rng(devices=[]):
        policy: BasePolicy = data["policy_class"](
            data["observation_space"],
            data["action_space"],
            ConstantSchedule(0.0),
            **options,
        )
    policy.load_state_dict(parameters["policy"])  # type: ignore[arg-type]
    return policy, data


class ModelPolicy:
    """From observations to probabilities, or to actions if the algorithm gives none.

    A recurrent policy has a `memory_shape`. It takes each agent's memory too, and changes it.
    """

    def __init__(self, policy: BasePolicy, spec: LearnerSpec) -> None:
        sees, does = policy.observation_space, policy.action_space
        if sees.shape != (spec.inputs,) or does != spaces.Discrete(spec.actions):
            raise ValueError(
                f"the policy must take {spec.inputs} inputs and choose from "
                f"Discrete({spec.actions}), got one for {sees} and {does}"
            )
        if not all(weights.isfinite().all() for weights in policy.parameters()):
            raise FloatingPointError("the frozen policy has diverged: a weight is not finite")
        self.policy: Any = policy
        lstm = getattr(policy, "lstm_actor", None)
        self.memory_shape = None if lstm is None else (2, lstm.num_layers, lstm.hidden_size)

    def __call__(
        self, observations: NDArray[np.float32], memory: NDArray[np.float32] | None = None
    ) -> NDArray[Any]:
        policy = self.policy
        if not isinstance(policy, DQNPolicy | ActorCriticPolicy):
            return np.asarray(policy.predict(observations, deterministic=True)[0])
        policy.set_training_mode(False)
        with torch.no_grad():
            inputs: Any = policy.obs_to_tensor(observations)[0]
            if isinstance(policy, DQNPolicy):
                return greedy(policy.q_net(inputs).cpu().numpy())
            law = (
                policy.get_distribution(inputs) if memory is None else self._recall(inputs, memory)
            )
            return np.asarray(law.distribution.probs.cpu().numpy())  # type: ignore[union-attr]

    def _recall(self, inputs: torch.Tensor, memory: NDArray[np.float32]) -> Any:
        states = torch.from_numpy(memory).permute(1, 2, 0, 3).contiguous().to(inputs.device)
        going_on = torch.zeros(len(memory), device=inputs.device)
        law, after = self.policy.get_distribution(inputs, tuple(states), going_on)
        memory[...] = torch.stack(after).permute(2, 0, 1, 3).cpu().numpy()
        return law


def policy_of(model: Any, spec: LearnerSpec) -> ModelPolicy | None:
    """For an SB3 model or its policy, and None for anything else."""
    policy = getattr(model, "policy", model)
    return ModelPolicy(policy, spec) if isinstance(policy, BasePolicy) else None

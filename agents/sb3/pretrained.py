"""Train an SB3 model on one of our Gymnasium envs, and play a trained policy in many at once."""

import json
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import DummyVecEnv

from handaxe.envs.core.names import resolve

_ENVS = 16
_SHARED = {"gamma": 0.9, "learning_rate": 1e-3, "batch_size": 256}
_ON_POLICY = _SHARED | {"n_steps": 64, "n_epochs": 5}
_SMALL_MEMORY = {"lstm_hidden_size": 32, "net_arch": [32]}
ALGORITHMS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "ppo": ("stable_baselines3:PPO", "MlpPolicy", _ON_POLICY),
    "recurrent-ppo": (
        "sb3_contrib:RecurrentPPO",
        "MlpLstmPolicy",
        _ON_POLICY | {"learning_rate": 3e-3, "policy_kwargs": _SMALL_MEMORY},
    ),
    "dqn": (
        "stable_baselines3:DQN",
        "MlpPolicy",
        _SHARED | {"train_freq": 2, "target_update_interval": 2000},
    ),
}


def train(
    algorithm: str, make_env: Callable[[], gymnasium.Env[Any, Any]], steps: int, seed: int
) -> BaseAlgorithm:
    """A model trained on the env's own rewards for `steps` steps over 16 envs."""
    name, policy, settings = ALGORITHMS[algorithm]
    kind = resolve("algorithm", name)
    if algorithm == "dqn":
        settings = settings | {"buffer_size": steps}
    with _global_generators_restored(), _one_thread():
        envs = DummyVecEnv([make_env] * _ENVS)
        model: BaseAlgorithm = kind(policy, envs, seed=seed, device="cpu", **settings)
        model.set_logger(Logger(None, []))
        return model.learn(steps)


def saved_exploration_rate(path: Path) -> float:
    """The share of random actions that a saved DQN takes. Other algorithms take none."""
    with ZipFile(path) as archive:
        return float(json.loads(archive.read("data")).get("exploration_rate", 0.0))


class PolicyAgent:
    """Acts as a model's `predict` would, but by `seed`, and leaves the global generators alone.

    It is a batched agent, whose episodes each have their own memory and their own noise. The policy
    must be on the CPU.
    """

    batched = True

    def __init__(
        self,
        policy: BasePolicy,
        exploration_rate: float,
        deterministic: bool,
        observation_space: gymnasium.Space[Any],
        action_space: gymnasium.Space[Any],
        seed: int,
        count: int,
    ) -> None:
        self.policy: Any = policy
        self.action_space, self.count, self.deterministic = action_space, count, deterministic
        self.exploration_rate = 0.0 if deterministic else exploration_rate
        self._generator = np.random.default_rng(seed)
        self._memory: Any = None  # of a recurrent policy
        self._noisy = getattr(getattr(policy, "actor", policy), "use_sde", False)

    def act(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        with torch.random.fork_rng(devices=[]), _one_thread():
            torch.default_generator.manual_seed(int(self._generator.integers(2**63)))
            if self._noisy:  # else all episodes would share, for ever, the noise of some past step
                with torch.no_grad():
                    self.policy.reset_noise(self.count)
            actions, self._memory = self.policy.predict(
                observations, self._memory, deterministic=self.deterministic
            )
        if self.exploration_rate and isinstance(
            space := self.policy.action_space, gymnasium.spaces.Discrete
        ):
            exploring = self._generator.random(len(actions)) < self.exploration_rate
            actions[exploring] = self._generator.integers(int(space.n), size=exploring.sum())
        return np.asarray(actions)


@contextmanager
def _global_generators_restored() -> Iterator[None]:
    """SB3 seeds the global generators, and draws from them."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


@contextmanager
def _one_thread() -> Iterator[None]:
    """Sums then keep one order in every process, and small networks are no slower."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)

"""Train an SB3 model on one of our Gymnasium envs, and play a trained policy in many at once."""

import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box
from numpy.typing import NDArray
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from handaxe.envs.core.names import resolve

_ALGORITHMS = {
    "ppo": ("stable_baselines3:PPO", "MlpPolicy"),
    "recurrent-ppo": ("sb3_contrib:RecurrentPPO", "MlpLstmPolicy"),
    "dqn": ("stable_baselines3:DQN", "MlpPolicy"),
}
_CURVE_POINTS = 20
_TRAIT_INPUTS = 4
_TRACE_KEPT = 0.995  # so that a trace sums some 200 trials
_MOVE_WEIGHT, _EVIDENCE_WEIGHT = 0.5, 0.1  # which make both traces of order 1


def train(
    algorithm: str,
    envs: VecEnv,
    steps: int,
    seed: int,
    settings: dict[str, Any],
    *,
    by_gains: bool,
    by_trait: bool,
) -> tuple[BaseAlgorithm, list[tuple[int, float]]]:
    """A trained model, and its learning curve: steps, and the mean reward before each point."""
    name, policy = _ALGORITHMS[algorithm]
    recorded = _Recorded(envs, by_gains)
    shown = _ByTrait(recorded) if by_trait else recorded
    with _global_generators_restored(), _one_thread():
        model = resolve("algorithm", name)(policy, shown, seed=seed, device="cpu", **settings)
        model.set_logger(Logger(None, []))
        if by_trait:  # a myopic policy would give up the noise that informs its traces
            model.policy.log_std.requires_grad_(False)
        model.learn(steps)
    spans = np.array_split(recorded.rewards, min(_CURVE_POINTS, len(recorded.rewards)))
    ends = envs.num_envs * np.cumsum([len(span) for span in spans])
    return model, [(int(end), float(span.mean())) for end, span in zip(ends, spans, strict=True)]


class _Recorded(VecEnvWrapper):
    """Keeps each step's mean reward. With `by_gains` the model is taught the change in reward.

    That ranks policies as the reward does, and spares the critic a level that it cannot see.
    """

    def __init__(self, envs: VecEnv, by_gains: bool) -> None:
        super().__init__(envs)
        self.rewards: list[float] = []
        self._by_gains, self._last = by_gains, np.full(envs.num_envs, np.nan)
        # A gain shrinks with the number of traits.
        self._scale = math.prod(envs.observation_space.shape or ())

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        self.rewards.append(float(rewards.mean()))
        if self._by_gains:
            gains = np.nan_to_num(rewards - self._last) * self._scale
            rewards, self._last = gains, np.where(dones, np.nan, rewards)
        return observations, rewards, dones, infos


class _Traces:
    """Shows scaled artifacts trait by trait, so that all traits share one small policy.

    A trait's row has its move, its action, and leaky sums of its moves and of its actions times
    their outcomes. The direction of the optimum is linear in those sums.
    """

    def __init__(self, count: int, traits: int) -> None:
        self.rows = np.zeros((count, traits, _TRAIT_INPUTS), np.float32)

    def after(self, seen: NDArray[np.float32]) -> NDArray[np.float32]:
        traits = self.rows.shape[1]
        moves, actions = seen[:, :traits], seen[:, traits : 2 * traits]
        self.rows[..., 0], self.rows[..., 1] = moves, actions
        self.rows[..., 2:] *= _TRACE_KEPT
        self.rows[..., 2] += _MOVE_WEIGHT * moves
        self.rows[..., 3] += _EVIDENCE_WEIGHT * actions * seen[:, -1:]
        return self.rows.reshape(-1, _TRAIT_INPUTS).copy()


class _ByTrait(VecEnvWrapper):
    """Each trait is a row, and gets its artifact's reward. Endings are not bootstrapped."""

    def __init__(self, envs: Any) -> None:
        super().__init__(envs, Box(-np.inf, np.inf, (_TRAIT_INPUTS,)), Box(-1, 1, (1,)))
        self._traits = envs.action_space.shape[0]
        self._traces = _Traces(envs.num_envs, self._traits)
        self.num_envs *= self._traits

    def reset(self) -> Any:
        return self._traces.after(np.asarray(self.venv.reset()))

    def step_async(self, actions: NDArray[Any]) -> None:
        self.venv.step_async(actions.reshape(-1, self._traits))

    def step_wait(self) -> Any:
        seen, rewards, dones, _ = self.venv.step_wait()
        self._traces.rows[dones] = 0
        rows, traits = self._traces.after(np.asarray(seen)), self._traits
        return rows, rewards.repeat(traits), dones.repeat(traits), [{}] * self.num_envs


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


class ByTraitAgent(PolicyAgent):
    """Plays a policy that was trained `by_trait`."""

    def __init__(self, policy: BasePolicy, sees: Any, does: Any, seed: int, count: int) -> None:
        super().__init__(policy, 0.0, False, sees, does, seed, count)
        self._traces = _Traces(count, does.shape[0])

    def act(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        return super().act(self._traces.after(observations)).reshape(self.count, -1)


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

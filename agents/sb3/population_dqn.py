"""SB3's DQN, made fit for a population in which slots are empty now and then."""

from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3 import DQN
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.type_aliases import MaybeCallback, ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from handaxe.agents.sampling import choose_actions
from handaxe.envs.core.checks import positive


class ValidReplayBuffer(ReplayBuffer):
    """One ring of transitions, which leaves out rows whose `info["valid"]` is false."""

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        device: torch.device | str = "auto",
        n_envs: int = 1,
        optimize_memory_usage: bool = False,
        handle_timeout_termination: bool = True,
    ) -> None:
        if optimize_memory_usage:
            raise ValueError("optimize_memory_usage must be false: rows here are not consecutive")
        super().__init__(
            buffer_size,
            observation_space,
            action_space,
            device,
            handle_timeout_termination=handle_timeout_termination,
        )
        self.generator = np.random.default_rng()

    def add(
        self,
        obs: NDArray[Any],
        next_obs: NDArray[Any],
        action: NDArray[Any],
        reward: NDArray[Any],
        done: NDArray[Any],
        infos: list[dict[str, Any]],
    ) -> None:
        rows = np.flatnonzero([info.get("valid", True) for info in infos])
        cut_short = np.array([infos[row].get("TimeLimit.truncated", False) for row in rows], bool)
        self.add_rows(
            observations=obs[rows],
            next_observations=next_obs[rows],
            actions=action[rows],
            rewards=reward[rows],
            dones=done[rows],
            timeouts=cut_short & self.handle_timeout_termination,
        )

    def add_rows(self, **fields: NDArray[Any]) -> None:
        """Store transitions, given under the names of this buffer's arrays."""
        count = len(fields["rewards"])
        kept = np.arange(count)
        if count > self.buffer_size:
            # Keeping the last would favour the high slots.
            kept = self.generator.permutation(count)[: self.buffer_size]
        places = (self.pos + np.arange(kept.size)) % self.buffer_size
        for name, field in fields.items():
            stored = getattr(self, name)
            stored[places] = field[kept].reshape(-1, *stored.shape[1:])
        self.full = self.full or self.pos + count >= self.buffer_size
        self.pos = (self.pos + count) % self.buffer_size

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> ReplayBufferSamples:
        """As SB3's, but from this buffer's own generator."""
        rows = self.generator.integers(self.size(), size=batch_size)
        fields: tuple[Any, ...] = (
            self._normalize_obs(self.observations[rows, 0], env),
            self.actions[rows, 0],
            self._normalize_obs(self.next_observations[rows, 0], env),
            self.dones[rows] * (1 - self.timeouts[rows]),
            self._normalize_reward(self.rewards[rows], env),
        )
        return ReplayBufferSamples(*map(self.to_torch, fields))


class PopulationDQN(DQN):
    """One policy for all rows of a `VecEnv`, with the arguments and the training of `DQN`.

    Each row explores on its own: ε-greedily, or by softmax if a `temperature` is given. Rows whose
    `info["valid"]` is false are never stored. The global generators are neither seeded nor used.

    SB3 counts each row as a timestep, so three defaults differ: a gradient step follows each step
    of the `VecEnv`, the target network is refreshed after every 100 of those, and the log is
    written after four episodes a row.
    """

    def __init__(
        self,
        policy: Any,
        env: Any,
        *,
        temperature: float | None = None,
        train_freq: int | tuple[int, str] = 1,
        target_update_interval: int | None = None,
        **keywords: Any,
    ) -> None:
        if keywords.get("n_steps", 1) != 1:
            raise ValueError(f"n_steps must be 1, got {keywords['n_steps']!r}")
        self.temperature = None if temperature is None else positive("temperature", temperature)
        if target_update_interval is None:
            target_update_interval = 100 * getattr(env, "num_envs", 1)
        super().__init__(
            policy,
            env,
            train_freq=train_freq,
            target_update_interval=target_update_interval,
            **keywords,
        )

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = None,
        *arguments: Any,
        **keywords: Any,
    ) -> Self:
        if log_interval is None:
            log_interval = 4 * self.n_envs
        return super().learn(total_timesteps, callback, log_interval, *arguments, **keywords)

    def set_random_seed(self, seed: int | None = None) -> None:
        self.use_generator(np.random.default_rng(seed))
        if seed is not None:
            self.action_space.seed(seed)
            if self.env is not None:
                self.env.seed(seed)

    def use_generator(self, generator: np.random.Generator) -> None:
        """Draw exploration and replay from `generator`."""
        self.generator = generator
        if isinstance(self.replay_buffer, ValidReplayBuffer):
            self.replay_buffer.generator = generator

    def _setup_model(self) -> None:
        if isinstance(self.observation_space, spaces.Dict):
            raise ValueError("Dict observations must be flattened for PopulationDQN")
        if self.replay_buffer_class in (None, ReplayBuffer):  # the latter from a plain DQN's file
            self.replay_buffer_class = ValidReplayBuffer
        # torch's layers can only start from its global generator, so it is borrowed and put back.
        with torch.random.fork_rng(devices=[]):
            seed = np.random.SeedSequence(self.seed).generate_state(1)[0]
            torch.default_generator.manual_seed(int(seed))
            super()._setup_model()
        self.use_generator(self.generator)

    def values(self, observation: Any) -> NDArray[np.float32]:
        """Q as [row, action]."""
        self.policy.set_training_mode(False)
        with torch.no_grad():
            return np.asarray(self.q_net(self.policy.obs_to_tensor(observation)[0]).cpu().numpy())

    def predict(
        self,
        observation: Any,
        state: tuple[NDArray[Any], ...] | None = None,
        episode_start: NDArray[Any] | None = None,
        deterministic: bool = False,
    ) -> tuple[NDArray[Any], tuple[NDArray[Any], ...] | None]:
        values = self.values(observation)
        if not np.isfinite(values).all():
            raise FloatingPointError(
                "the weights of the DQN have diverged: a Q value is not finite. "
                f"Try a learning_rate below {self.learning_rate}"
            )
        if deterministic:
            actions = values.argmax(axis=1)
        else:
            luck = self.generator.random((2, len(values)))
            actions = choose_actions(values, luck, self.exploration_rate, self.temperature)
        batched = self.policy.is_vectorized_observation(np.asarray(observation))
        return (actions if batched else actions.squeeze(0)), state

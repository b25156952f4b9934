"""Play through the wrappers that an agent was trained with. They get only what the agent would."""

import copy
import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import SyncVectorEnv

from handaxe.envs.artifact.config import Floats
from handaxe.experiments.scoring.episodes import AgentFailed, play_rows
from handaxe.experiments.scoring.tasks import AgentFactory, Task

Env = gymnasium.Env[Any, Any]
Wrappers = Sequence[Callable[[Env], Env]]


def wrapped(env: Env, wrappers: Wrappers, steps: int) -> Env:
    # Wrappers such as TimeAwareObservation read the length of an episode here.
    env.unwrapped.spec = EnvSpec("scored-v0", max_episode_steps=steps)
    for wrapper in wrappers:
        env = wrapper(env)
    return env


def play_wrapped(
    make_agent: AgentFactory, wrappers: Wrappers, task: Task, seed: int, episodes: range
) -> Floats:
    """The measurements of the episodes that `play` would give the agent."""
    fences = [_Fence(task, task.world_seed(seed, episode)) for episode in episodes]
    makers = [partial(wrapped, fence, wrappers, task.steps) for fence in fences]
    with closing(SyncVectorEnv(makers)) as envs:
        unmeasured = replace(task, measure=lambda reward, info: 0.0)
        play_rows(make_agent, envs, envs.reset(seed=0)[0], unmeasured, seed, episodes)
    if not all(fence.over for fence in fences):
        problem = "a wrapper ended the episode before the task did: leave out time limits"
        raise AgentFailed(task.name, episodes, None, problem)
    return np.array([fence.total / (task.steps - task.unmeasured_steps) for fence in fences])


class _Fence(Env):
    """One episode, which is measured here. It shows no info, and no reset begins it again."""

    def __init__(self, task: Task, seed: int) -> None:
        self._task, self._env = task, task.make_env()
        self.observation_space = copy.deepcopy(self._env.observation_space)
        self.action_space = copy.deepcopy(self._env.action_space)
        self._observation = self._env.reset(seed=seed)[0]
        self._steps, self.total, self.over = 0, 0.0, False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._observation, {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self.over:
            return self._observation, 0.0, False, True, {}
        self._observation, reward, terminated, truncated, info = self._env.step(action)
        self._steps += 1
        if self._steps > self._task.unmeasured_steps:
            self.total += self._task.measure(reward, info)
        truncated = truncated or self._steps == self._task.steps
        self.over = terminated or truncated
        # A wrapper that needs a reward which is kept back should fail, and not go quietly wrong.
        shown = reward if self._task.gives_rewards else math.nan
        return self._observation, shown, terminated, truncated, {}

    def close(self) -> None:
        self._env.close()

"""Gymnasium's vector interface, over any batch of independent one-agent worlds."""

import inspect
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from handaxe.envs.core.checks import choice, whole
from handaxe.envs.interfaces.batch import BatchView, Info, Mask, Observations
from handaxe.envs.interfaces.configurable import Unassignable, check_assignable
from handaxe.envs.interfaces.display import METADATA
from handaxe.envs.interfaces.inputs import (
    checked_generator,
    fresh_seed,
    not_started,
    numbers,
    reset_changes,
)

_SHARED = "the worlds of a native vector environment share their settings"


class VectorView(BatchView, VectorEnv[Observations, Any, NDArray[Any]]):
    """Many worlds in one call. It gives what `SyncVectorEnv` would, in every autoreset mode."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.num_envs = count = whole("num_envs", num_envs, 1)
        self._open(count, render_mode, options)
        self.max_episode_steps = max_episode_steps
        if not isinstance(autoreset_mode, AutoresetMode):
            modes = [mode.value for mode in AutoresetMode]
            autoreset_mode = AutoresetMode(choice("autoreset_mode", autoreset_mode, modes))
        self._autoreset = autoreset_mode
        self.metadata = METADATA | {"autoreset_mode": autoreset_mode}
        self.single_observation_space = self.setup.observation_space
        self.single_action_space = self.setup.action_space
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self._everyone = np.ones(count, np.bool_)
        self._time = 0  # steps of the whole vector
        self._began = np.zeros(count, np.int64)
        self._oldest = 0  # the least of those, by which most steps need not look for endings
        self._ended: Mask | None = None  # the worlds that wait for a reset, if any do

    @property
    def autoreset_mode(self) -> AutoresetMode:
        return self._autoreset

    @property
    def max_episode_steps(self) -> int | None:
        return self._limit

    @max_episode_steps.setter
    def max_episode_steps(self, steps: int | None) -> None:
        self._set_limit("max_episode_steps", steps)

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        """World `i` takes `seed + i`, or `seed[i]`.

        `options["reset_mask"]` picks out worlds. Other options are changes for `reconfigure`.
        """
        seeds, chosen = self._each(seed), self._everyone
        if options and "reset_mask" in options:
            chosen = numbers("reset_mask", options["reset_mask"], (self.num_envs,)).astype(np.bool_)
        if not chosen.all():
            if not self._started:
                raise not_started()
            if len(options or ()) > 1 or self._upcoming is not self.setup:
                raise ValueError(f"{_SHARED}, so they change only when all are reset together")
        super().reconfigure(**reset_changes(options, besides="reset_mask"))
        super().reset(seed=seeds[0])
        self._renew()
        for index in np.flatnonzero(chosen).tolist():
            self._seed(index, seeds[index])
        self._begin(chosen)
        self._started = True
        if self._display.mode == "human":
            self.render()
        return self.setup.observations(), self._infos(chosen)

    def step(self, actions: Any) -> tuple[Observations, NDArray[Any], Mask, Mask, Info]:
        if not self._started:
            raise not_started()
        actions = numbers("actions", actions, self.action_space.shape or ())
        if (restarting := self._ended) is None:
            rewards = self.setup.step(actions, self._everyone)
            self._time += 1
        elif self._autoreset is AutoresetMode.DISABLED:
            raise ResetNeeded(f"the episode of env {restarting.argmax()} is over: reset it")
        else:
            actions = actions.copy()
            actions[restarting] = 0
            rewards = self.setup.step(actions, ~restarting)
            self._time += 1
            self._begin(restarting)
        infos = {}
        if self._limit is None or self._time - self._oldest < self._limit:
            truncated = np.zeros(self.num_envs, np.bool_)
        else:
            truncated = self._time - self._began >= self._limit
            self._ended = truncated.copy()
            if self._autoreset is AutoresetMode.SAME_STEP:
                infos = self._final(truncated)
                self._begin(truncated)
        if self._display.mode == "human":
            self.render()
        infos |= self._infos(self._everyone)
        terminated = np.zeros(self.num_envs, np.bool_)
        return self.setup.observations(), rewards, terminated, truncated, infos

    def reconfigure(self, **changes: Any) -> None:
        """Change the settings of all worlds, from their next episodes, which begin together."""
        if changes and self._began.max() > self._oldest:
            raise ValueError(f"{_SHARED}, and are out of step: give the changes to reset(options=)")
        super().reconfigure(**changes)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """What each world answers. A method, such as `reconfigure`, is called once for all."""
        if name in ("reset", "step", "close"):
            raise ValueError(f"call {name} on the vector environment itself")
        found = getattr(self, f"single_{name}" if name.endswith("_space") else name)
        answer = found(*args, **kwargs) if inspect.ismethod(found) else found
        if name == "render" and answer is not None:
            return tuple(answer)
        return (answer,) * self.num_envs

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Assign one value, or a list with one for each world. Only `np_random` may differ."""
        check_assignable(self, name)
        if not isinstance(values, list | tuple):
            return setattr(self, name, values)
        if len(values) != self.num_envs:
            raise ValueError(f"{name} needs one value or {self.num_envs}, got {len(values)}")
        if name == "np_random":
            for index, generator in enumerate([*map(checked_generator, values)]):
                self._seed(index, fresh_seed(generator))
            self._np_random, self._np_random_seed = values[0], -1
        elif all(value is values[0] or np.array_equal(value, values[0]) for value in values):
            setattr(self, name, values[0])
        else:
            raise Unassignable(f"{_SHARED}, so {name} cannot differ: draw it for each with vary=")
        return None

    def render(self) -> Any:
        """A frame for each world. A window shows the first world only."""
        if not self._started:
            raise not_started()
        if self.render_mode in ("human", None):
            return self._display.render(self.setup.scene(0))
        scenes = map(self.setup.scene, range(self.num_envs))
        return tuple(map(self._display.render, scenes))

    def close_extras(self, **kwargs: Any) -> None:
        self._display.close()

    def _each(self, seed: Any) -> list[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if np.ndim(seed) == 0:
            first = whole("seed", seed)
            return list(range(first, first + self.num_envs))
        if len(seed) != self.num_envs:
            raise ValueError(f"seed must be one number or {self.num_envs}, got {len(seed)}")
        return [None if given is None else whole("seed", given) for given in seed]

    def _begin(self, chosen: Mask) -> None:
        self._renew()
        self.setup.begin(chosen)
        self._began[chosen] = self._time
        self._oldest = int(self._began.min())
        if self._ended is not None:
            waiting = self._ended & ~chosen
            self._ended = waiting if waiting.any() else None

    def _infos(self, chosen: Mask) -> Info:
        infos: Info = {}
        for name, values in self.setup.infos().items():
            if chosen is not self._everyone:
                values[~chosen] = 0
            infos[name], infos["_" + name] = values, chosen.copy()
        return infos

    def _final(self, ended: Mask) -> Info:
        last, observations = np.full(self.num_envs, None), self.setup.observations()
        for index in np.flatnonzero(ended):
            last[index] = observations[index]
        return {
            "final_obs": last,
            "_final_obs": ended.copy(),
            "final_info": self._infos(ended),
            "_final_info": ended.copy(),
        }

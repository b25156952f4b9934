"""The living population of a foraging world, as Stable-Baselines3 wants its environments."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from handaxe.envs.core.arrays import checked_actions
from handaxe.envs.foraging import ForagingConfig, ForagingWorld, Step
from handaxe.envs.foraging.views.episodes import Episodes, WorldSetup
from handaxe.envs.foraging.views.observing import Observer
from handaxe.envs.foraging.views.scene import ForagingScene
from handaxe.envs.interfaces.configurable import Keywords, Unassignable, check_assignable
from handaxe.envs.interfaces.display import METADATA, Display
from handaxe.envs.interfaces.inputs import numbers, reset_changes
from handaxe.envs.interfaces.parallel import Seeded
from handaxe.envs.registry import EPISODE_STEPS


class ForagingVecEnv(Seeded, VecEnv):
    """One row for each slot of one world. A row's episode is a life.

    A death is a termination. At `max_episode_steps` the survivors are truncated; then, and at
    extinction, a new world begins within the same step. `info["valid"]` is False where nobody
    acted, and such a row is never done. Give a `config`, or its fields as keywords, and any
    `schedule` or `observation`.
    """

    keywords = Keywords(WorldSetup, config=ForagingConfig)
    lasting = (*Seeded.lasting, "max_population", "life_cycle")

    def __init__(
        self,
        config: ForagingConfig | None = None,
        *,
        max_episode_steps: int | None = EPISODE_STEPS,
        render_mode: str | None = None,
        **fields: Any,
    ) -> None:
        if config is not None:
            if fields.keys() & self.keywords.group_of or not isinstance(config, ForagingConfig):
                raise ValueError(
                    f"give a ForagingConfig or its fields, got {config!r} and {fields}"
                )
            fields |= {name: getattr(config, name) for name in self.keywords.group_of}
        self._configure(fields, render_mode)
        self.max_episode_steps = max_episode_steps
        self._episodes = Episodes()
        self._actions: NDArray[Any] | None = None
        slots = self.setup.config.slots
        self._returns, self._lengths = np.zeros(slots), np.zeros(slots, np.int64)
        self._lives = np.zeros(slots, np.int64)  # that have ended in each row since the reset
        self._lives_before = self._lives.copy()  # the same, when this world began
        super().__init__(slots, self.setup.observation_space, self.setup.action_space)
        self.metadata = dict(METADATA)

    @property
    def max_episode_steps(self) -> int | None:
        return self._limit

    @max_episode_steps.setter
    def max_episode_steps(self, steps: int | None) -> None:
        self._set_limit("max_episode_steps", steps)

    @property
    def world(self) -> ForagingWorld:
        return self._episodes.world

    def reset(self) -> NDArray[np.float32]:
        options, *others = self._options
        self._reset_options()
        if any(other != options for other in others):
            raise ValueError("the rows share one world, so set_options needs one dict for all")
        self._prepare(self._seeds[0], reset_changes(options))
        self._reset_seeds()
        self._lives[:] = 0
        return self._begin(spread=False)

    def step_async(self, actions: NDArray[Any]) -> None:
        alive = self.world.alive
        given = numbers("actions", actions, alive.shape)
        self._actions = checked_actions(given, alive, len(self.world.config.actions))

    def step_wait(self) -> VecEnvStepReturn:
        world, actions, self._actions = self.world, self._actions, None
        if actions is None:
            raise ValueError("step_wait needs actions: call step_async first")
        acted = world.alive
        step = self._episodes.step(actions)
        self._returns += step.rewards * acted
        self._lengths += acted
        over = world.population == 0 or world.time >= (self.max_episode_steps or np.inf)
        dones = acted & (step.died | over)
        observations = self._observe()
        infos = self._infos(step, observations, acted, dones)
        self._returns[dones] = self._lengths[dones] = 0
        self._lives += dones
        if over:
            observations = self._begin(spread=bool((self._lives == self._lives_before).any()))
        if self.render_mode == "human":
            self.render()
        return observations, step.rewards, dones, infos

    def render(self, mode: str | None = None) -> Any:
        """One frame of the whole world, in `render_mode` unless another mode is given."""
        display = self._display if mode in (None, self.render_mode) else Display(mode)
        return display.render(ForagingScene.of(self.world))

    def get_images(self) -> Sequence[NDArray[np.uint8]]:
        return [ForagingScene.of(self.world).picture()]

    def close(self) -> None:
        self._display.close()

    # The rows share one world, so an attribute or a method of a row is that of this object.

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        check_assignable(self, attr_name)
        self._check_all_rows(attr_name, indices)
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "reconfigure":
            self._check_all_rows(method_name, indices)
        result = getattr(self, method_name)(*args, **kwargs)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]], indices: Any = None
    ) -> list[bool]:
        # As from a Monitor, info["episode"] is a life's length without the row's empty steps.
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _check_all_rows(self, name: str, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise Unassignable(f"the rows share one world, so {name} cannot be for some alone")

    def _seed(self, seed: int) -> None:
        self._episodes.seed(seed)

    def _begin(self, spread: bool) -> NDArray[np.float32]:
        """With `spread`, the founders take the rows that have had the fewest lives.

        `evaluate_policy` waits for lives in certain rows, the last above all, and a population
        that stays small would never reach them.
        """
        self._returns[:] = self._lengths[:] = 0
        self._actions, self._lives_before = None, self._lives.copy()
        self._renew()
        world = self._episodes.begin(self.setup)
        if spread:
            rows = np.lexsort((-np.arange(self.num_envs), self._lives))[: world.population]
            world.immigrate(world.emigrate(np.flatnonzero(world.alive)), np.sort(rows))
        return self._observe()

    def _observe(self) -> NDArray[np.float32]:
        observer: Observer = self.setup.observer
        return observer.of_slots(self.world.core, np.arange(self.num_envs))

    def _infos(
        self, step: Step, seen: NDArray[Any], acted: NDArray[np.bool_], dones: NDArray[np.bool_]
    ) -> list[dict[str, Any]]:
        infos = [{"valid": valid, "TimeLimit.truncated": False} for valid in acted.tolist()]
        ended = np.flatnonzero(dones)
        # The dead see nothing: what their slot now shows may be a newborn's.
        last = seen[ended]
        last[step.died[ended]] = 0
        for slot, observation in zip(ended.tolist(), last, strict=True):
            infos[slot] |= {
                "terminal_observation": observation,
                "TimeLimit.truncated": not step.died[slot],
                "episode": {"r": float(self._returns[slot]), "l": int(self._lengths[slot])},
            }
        return infos

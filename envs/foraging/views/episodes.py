"""One foraging world after another, all following from one seed."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike

from handaxe.envs.core.checks import known_keywords
from handaxe.envs.foraging import ForagingConfig, ForagingWorld, Step
from handaxe.envs.foraging.declared import MATE
from handaxe.envs.foraging.part_table import PartSettings
from handaxe.envs.foraging.schedule import Schedule
from handaxe.envs.foraging.state import obituary_of
from handaxe.envs.foraging.views.observing import Observer
from handaxe.envs.interfaces.configurable import Keywords
from handaxe.envs.interfaces.inputs import fresh_seed, not_started

Changes = Mapping[Any, Any] | None


class WorldKeywords(Keywords):
    """The named parameters of `build`, and the fields of `ForagingConfig`.

    Those that the view has `fixed` are not offered, and `build` says why they cannot change.
    """

    def __init__(self, build: Callable[..., Any], fixed: Collection[str] = ()) -> None:
        super().__init__(build, config=ForagingConfig)
        self._fixed = fixed

    def check_known(self, owner: str, options: Mapping[str, Any]) -> None:
        offered = [name for name in self.names if name not in self._fixed]
        known_keywords(owner, [name for name in options if name not in self._fixed], offered)

    def with_setting(self, keyword: str, table: Any, path: str, value: Any) -> Any:
        if keyword == "parts":
            return PartSettings.of(table or {}).changed(path, value)
        return super().with_setting(keyword, table, path, value)


class WorldSetup:
    """The checked keywords of a foraging view. A schedule starts anew in each episode."""

    def __init__(self, schedule: Changes = None, observation: str = "bits", **fields: Any) -> None:
        self.config = config = ForagingConfig(**fields)
        self.schedule = Schedule(config, schedule)
        given = [key for key in config.differences(ForagingConfig()) if "." not in key]
        self.schedule.idleness().refuse_given(given)
        self.configs = self.schedule.configs
        self.last_change = max(self.schedule.changes, default=0)
        if any(later.inputs != config.inputs for later in self.configs):
            raise ValueError("schedule cannot add or take away a part that agents observe")
        self.max_population, self.life_cycle = config.max_population, config.life_cycle
        self.observer = Observer(config, observation, config.slots)
        self.observation_space = self.observer.space
        self.action_space: Discrete[Any] = Discrete(len(config.actions))


def further_traits(world: ForagingWorld) -> list[str]:
    """The traits that parts and learners have added."""
    added = world.obituary_columns[len(obituary_of(world.config)) :]
    return [name for name in added if name != MATE]


class Episodes:
    """The first world after `seed(s)` is `ForagingWorld(config, s)`."""

    def __init__(self) -> None:
        self._world: ForagingWorld | None = None
        self._generator = np.random.default_rng()
        self._seed: int | None = None
        self.next_change: int | None = None

    @property
    def world(self) -> ForagingWorld:
        if self._world is None:
            raise not_started()
        return self._world

    def seed(self, seed: int) -> None:
        self._seed, self._generator = seed, np.random.default_rng(seed)
        if self._world is not None:
            self._world.reseed(np.random.SeedSequence(seed).spawn(1)[0])

    def fresh_seed(self) -> int:
        return fresh_seed(self._generator)

    def begin(
        self,
        setup: WorldSetup,
        make: Callable[[ForagingConfig, int], ForagingWorld] = ForagingWorld,
    ) -> ForagingWorld:
        seed, self._seed = self.fresh_seed() if self._seed is None else self._seed, None
        self._world = make(setup.schedule.config_at(0), seed)
        self._schedule, self.next_change = setup.schedule, setup.schedule.next_change(0)
        return self._world

    def step(self, actions: ArrayLike) -> Step:
        step = self.world.step(actions)
        self.follow_schedule()
        return step

    def follow_schedule(self) -> None:
        """Call this after each step, so that the world shows the season that the next brings."""
        if self.next_change is not None and (time := self.world.time) >= self.next_change:
            self.world.reconfigure(self._schedule.config_at(time))
            self.next_change = self._schedule.next_change(time)

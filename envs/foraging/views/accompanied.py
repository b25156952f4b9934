"""Foraging worlds in which slot 0 is the user's, and learners fill the others."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from handaxe.envs.core.arrays import Arrays, unpack_bits
from handaxe.envs.core.checks import fits_in_memory
from handaxe.envs.core.names import resolve
from handaxe.envs.foraging import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.census import NO_CENSUS
from handaxe.envs.foraging.state import SEASON
from handaxe.envs.foraging.stepping import step_once
from handaxe.envs.foraging.views.episodes import Episodes, WorldSetup, further_traits
from handaxe.envs.foraging.views.scene import ForagingScene
from handaxe.envs.interfaces.inputs import many_choices, one_choice

# Learners build on the worlds, so the worlds know of them only by this name.
_COMPANIONS = "handaxe.agents.companions:Companions"
_BYTES_PER_WORLD = 20_000  # of its Python objects


class Nobody:
    """In place of companions, for a forager who is alone with parts or a schedule."""

    memory = 0

    def begin(self, config: ForagingConfig, seed: int, learner_seed: int) -> ForagingWorld:
        return ForagingWorld(config, seed)

    def step(self, world: ForagingWorld, action: int) -> None:
        world.core.agents.action[0] = action
        with world.stepping():
            step_once(world.core, NO_CENSUS, -1)


class AccompaniedForagers:
    """A `Batch` with one `ForagingWorld` for each episode. The companions start each one afresh."""

    def __init__(
        self, count: int, setup: WorldSetup, learner: Any, settings: Mapping[str, Any] | None
    ) -> None:
        self.count, self._setup, self.last_change = count, setup, setup.last_change
        self.config = config = setup.config
        self.observation_space: Space[Any] = setup.observation_space
        self.action_space: Space[Any] = setup.action_space
        self._choices = len(config.actions)
        adapter: Callable[[], Any] = Nobody
        if learner is not None:
            # Brains must be built for the largest rewards that they will meet.
            richest = max(setup.configs, key=lambda config: config.food_energy)
            adapter = partial(resolve("companions", _COMPANIONS), richest, learner, settings)
        size = count * (config.memory + adapter().memory + _BYTES_PER_WORLD)
        fits_in_memory(size, num_envs=count, companions=config.max_population - 1)
        self.episodes = [Episodes() for _ in range(count)]
        self.companions = [adapter() for _ in range(count)]
        self._told: list[str] = []  # what `info` holds, besides skill and season
        plain = not (config.parts or setup.schedule.changes or setup.observer.is_grid)
        self._joins = plain and learner is not None
        self._together: Any = None  # which holds addresses, from the first step of these worlds

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_together": None}

    def refuse_idle(self, names: Iterable[str]) -> None:
        self._setup.schedule.idleness().refuse(names)

    def seed(self, index: int, seed: int) -> None:
        self.episodes[index].seed(seed)

    def begin(self, chosen: NDArray[np.bool_]) -> None:
        together, self._together = self._together, None
        for index in np.flatnonzero(chosen).tolist():
            world = self.episodes[index].begin(self._setup, partial(self._people, index))
            if self.config.parts:
                self._told = ["energy", *further_traits(world)]
        if together and together.worlds == [each.world for each in self.episodes]:
            together.step(np.zeros(self.count, np.int64), np.zeros(self.count, np.bool_))  # to look
            self._together = together

    def step(self, actions: NDArray[Any], active: NDArray[np.bool_]) -> NDArray[np.float64]:
        checked = many_choices(actions, self._choices, "env {}".format)
        if self._joins and self._together is None:
            worlds = [each.world for each in self.episodes]
            self._together = self.companions[0].together(self.companions, worlds)
        if self._together is not None:
            self._together.step(checked, active)
            return np.array(self._together.firsts.reward)
        rewards = np.zeros(self.count)
        for index in np.flatnonzero(active).tolist():
            rewards[index] = self._step(index, checked.item(index)).core.agents.reward[0]
        return rewards

    def step_one(self, action: Any) -> tuple[NDArray[np.float32], float, dict[str, Any]]:
        world = self._step(0, one_choice(action, self._choices))
        agents, tally = world.core.agents, world.core.tally
        info = {"skill": agents.skill.item(0), "season": tally.item(SEASON)}
        for name in self._told:
            info[name] = world.trait_array(name).item(0)
        return self._observe(world), agents.reward.item(0), info

    def observations(self) -> NDArray[np.float32]:
        if self._together is not None:
            return unpack_bits(self._together.firsts.observation, self.config.inputs)
        return np.array([self._observe(each.world) for each in self.episodes])

    def infos(self) -> Arrays:
        if self._together is not None:
            firsts = self._together.firsts
            return {"skill": firsts.skill.copy(), "season": firsts.season.copy()}
        worlds = [each.world for each in self.episodes]
        traits = {
            name: np.array([world.trait_array(name).item(0) for world in worlds])
            for name in ("skill", *self._told)
        }
        return traits | {"season": np.array([world.season for world in worlds])}

    def scene(self, index: int) -> ForagingScene:
        return ForagingScene.of(self.episodes[index].world, yours=0)

    def _observe(self, world: ForagingWorld) -> NDArray[np.float32]:
        bits = world.core.agents.observation.item(0)
        return np.asarray(self._setup.observer.of_first(world.core, bits))

    def _people(self, index: int, config: ForagingConfig, seed: int) -> Any:
        return self.companions[index].begin(config, seed, self.episodes[index].fresh_seed())

    def _step(self, index: int, action: int) -> ForagingWorld:
        episodes = self.episodes[index]
        self.companions[index].step(world := episodes.world, action)
        if episodes.next_change is not None:
            episodes.follow_schedule()
        return world

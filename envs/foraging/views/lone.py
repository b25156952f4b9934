"""Many foraging worlds with one immortal forager each, stepped in one call.

They are a stack of the core's worlds, in which a group of lanes is one slot. So the rules are the
core's, and a seed gives the very trajectory of a `ForagingWorld`.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.lanes import padded
from handaxe.envs.compiler.pinning import row_of, table_at
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import fits_in_memory
from handaxe.envs.foraging.config import ForagingConfig
from handaxe.envs.foraging.part import Programs
from handaxe.envs.foraging.schedule import Schedule
from handaxe.envs.foraging.sight import food_by_type
from handaxe.envs.foraging.state import SEASON, STEP, World
from handaxe.envs.foraging.stepping import forage, look_ahead
from handaxe.envs.foraging.views.abreast import abreast_of, can_go_abreast, step_abreast
from handaxe.envs.foraging.views.observing import Observer
from handaxe.envs.foraging.views.scene import ForagingScene
from handaxe.envs.foraging.views.stack import Stack
from handaxe.envs.interfaces.inputs import many_choices, one_choice
from handaxe.envs.streams import seed_sequence

Mask = NDArray[np.bool_]

_ENV = "env {}".format
_BYTES_FOR_HOOKS = 10_000  # of the tables of one part in one world
_ADJUSTABLE = {  # the settings on which no array of an empty world depends
    *("season_length", "seasonal_share", "food_sources", "max_food", "food_energy"),
    *("view_radius", "initial_aptitude", "skill_gain", "success_exponent"),
}


class LoneForagers:
    """A `Batch`. Each array of `worlds` has the world as its first axis, with some to spare."""

    def __init__(
        self,
        count: int,
        config: ForagingConfig,
        observation: str = "bits",
        programs: Programs | None = None,
    ) -> None:
        goes_abreast = can_go_abreast(count, config)
        rows = padded(count) if goes_abreast else count
        room = 512 + (_BYTES_FOR_HOOKS * len(config.parts))
        fits_in_memory(rows * (config.memory + room), num_envs=count, size=config.size)
        self.count, self.config, self._choices = count, config, len(config.actions)
        self._observation, self._observer = observation, Observer(config, observation, count)
        self.observation_space: Space[Any] = self._observer.space
        self.action_space: Space[Any] = Discrete(self._choices)
        self._programs = Programs() if programs is None else programs
        self._stack = stack = Stack(rows, config, self._programs)
        self.worlds = worlds = stack.worlds
        self._abreast = abreast_of(stack, config) if goes_abreast else None
        self._configs: dict[int, ForagingConfig] = {}  # of the worlds that have their own
        told = {"skill": worlds.agents.skill[:, 0], "season": worlds.tally[:, SEASON]}
        self._told = {name: values[:count] for name, values in (told | stack.traits).items()}

    def __getstate__(self) -> tuple[Any, ...]:
        arrays = [rows for _, rows in self._stack.copies]
        return self.count, self.config, self._observation, self._programs, self._configs, arrays

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        LoneForagers.__init__(self, *saved[:-2])
        for index, config in saved[-2].items():
            self._configure(index, config)
        for (_, rows), saved_rows in zip(self._stack.copies, saved[-1], strict=True):
            rows[...] = saved_rows

    def seed(self, index: int, seed: int) -> None:
        streams = seed_sequence(seed).generate_state(2, np.uint64)
        self.worlds.stream[index], self.worlds.parts.stream[index] = streams

    def refuse_idle(self, names: Iterable[str]) -> None:
        Schedule(self.config).idleness().refuse(names)

    def can_adjust(self, names: Iterable[str]) -> bool:
        """Hooks have one copy of the settings that they read. They and grids use `max_food`."""
        shared = set() if self.is_plain else {"max_food"}
        for call in self._stack.hooks.calls.values() if self._stack.hooks else ():
            shared |= call.table.records["world"].settings.keys()
        return set(names) <= _ADJUSTABLE - shared

    def adjust(self, index: int, values: Mapping[str, float]) -> None:
        self._configure(index, self.config.changed(values))

    def _configure(self, index: int, config: ForagingConfig) -> None:
        self._configs[index], self._abreast = config, None
        self._stack.set_rules(index, config)

    def begin(self, chosen: Mask) -> None:
        self._stack.begin(chosen)

    def step(self, actions: NDArray[Any], active: Mask) -> NDArray[np.float64]:
        checked, rewards = many_choices(actions, self._choices, _ENV), np.empty(self.count)
        self._stack.check_whole()
        self._stack.run(self.stepper(checked, active, rewards))
        return rewards

    def stepper(self, *arrays: NDArray[Any]) -> partial[None]:
        """The kernel of a step, for these checked actions, active worlds and room for rewards."""
        if self._abreast is None:
            return partial(_step_each, self.worlds, self._stack.addresses, *arrays)
        return partial(_step_all, self._abreast, self.worlds, *arrays)

    @property
    def is_plain(self) -> bool:
        """Whether that kernel is all of a step, and the worlds' bits are what is observed."""
        return not (self._stack.hooks or self._observer.is_grid)

    def step_one(self, action: Any) -> tuple[NDArray[np.float32], float, dict[str, Any]]:
        action, stack = one_choice(action, self._choices), self._stack
        table = stack.addresses.item(0)
        if stack.hooks:
            stack.check_whole()
            seen, reward, _, _ = stack.run(_step_first, self.worlds, table, action)
            info = {name: values.item(0) for name, values in self._told.items()}
        else:
            seen, reward, skill, season = _step_first(self.worlds, table, action)
            info = {"skill": skill, "season": season}
        return self._observer.of_first(self.worlds, seen), reward, info

    def observations(self) -> NDArray[np.float32]:
        return self._observer.of_stack(self.worlds, self.count)

    def infos(self) -> Arrays:
        return {name: values.copy() for name, values in self._told.items()}

    def scene(self, index: int) -> ForagingScene:
        grid, agents = self.worlds.grid, self.worlds.agents._asdict()
        names = ("id", "row", "column", "aptitude", "skill")
        return ForagingScene(
            self._configs.get(index, self.config),
            time=self.worlds.tally[index, STEP].item(),
            season=self.worlds.tally[index, SEASON].item(),
            food=food_by_type(self.config, grid.food[index], grid.visible[index]),
            agents={name: agents[name][index, :1].copy() for name in names},
            yours=0,
        )


@inline
def _step(world: World, action: int) -> float:
    world.agents.action[0] = action
    forage(world)
    look_ahead(world)
    return float(world.agents.reward[0])


@kernel
def _step_each(
    worlds: World, tables: NDArray[np.int64], actions: NDArray[np.int64], active: Mask, rewards: Any
) -> None:
    for index in range(active.size):
        world = row_of(table_at(worlds, tables[index]), index)
        rewards[index] = _step(world, actions[index]) if active[index] else 0.0


@kernel
def _step_all(
    abreast: World, worlds: World, actions: NDArray[np.int64], active: Mask, rewards: Any
) -> None:
    agents = abreast.agents
    for index in range(active.size):
        agents.action[index], agents.alive[index] = actions[index], active[index]
    step_abreast(abreast, worlds)
    for index in range(active.size):
        rewards[index] = agents.reward[index]


@kernel
def _step_first(worlds: World, table: int, action: int) -> tuple[int, float, float, int]:
    world = table_at(worlds, table)
    reward = _step(world, action)
    return world.agents.observation[0], reward, world.agents.skill[0], world.tally[SEASON]

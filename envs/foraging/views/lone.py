"""Many foraging worlds with one immortal forager each, stepped in one call.

They are a stack of the core's worlds, in which a group of lanes is one slot. So the rules are the
core's, and a seed gives the very trajectory of a `ForagingWorld`.
"""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.pinning import row_of
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import fits_in_memory
from handaxe.envs.foraging.config import ACTIONS, ForagingConfig
from handaxe.envs.foraging.sight import food_by_type
from handaxe.envs.foraging.state import SEASON, STEP, World, empty_world
from handaxe.envs.foraging.stepping import forage, look_ahead, populate
from handaxe.envs.foraging.views.observing import Observer
from handaxe.envs.foraging.views.scene import ForagingScene
from handaxe.envs.interfaces.inputs import many_choices, one_choice
from handaxe.envs.streams import new_stream

Mask = NDArray[np.bool_]


class LoneForagers:
    """A `Batch` of worlds without parts. Each array of `worlds` has the world as its first axis."""

    def __init__(self, count: int, config: ForagingConfig, observation: str = "bits") -> None:
        fits_in_memory(count * (config.memory + 512), num_envs=count, size=config.size)
        self.count, self.config = count, config
        self._observation, self._observer = observation, Observer(config, observation, count)
        self.observation_space: Space[Any] = self._observer.space
        self.action_space: Space[Any] = Discrete(len(ACTIONS))
        self._blank = empty_world(config, 1)
        self.worlds = self._blank.stacked(count)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.count, self.config, self._observation, self.worlds.arrays()

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        LoneForagers.__init__(self, *saved[:-1])
        for array, saved_array in zip(self.worlds.arrays(), saved[-1], strict=True):
            array[...] = saved_array

    def seed(self, index: int, seed: int) -> None:
        self.worlds.stream[index] = new_stream(seed)

    def begin(self, chosen: Mask) -> None:
        for array, blank in zip(self.worlds.arrays(), self._blank.arrays(), strict=True):
            if array.size and array is not self.worlds.stream:
                array[chosen] = blank
        _begin(self.worlds, chosen)

    def step(self, actions: NDArray[Any], active: Mask) -> NDArray[np.float64]:
        rewards = np.zeros(self.count)
        _step_all(
            self.worlds, many_choices(actions, len(ACTIONS), "env {}".format), active, rewards
        )
        return rewards

    def step_one(self, action: Any) -> tuple[NDArray[np.float32], float, dict[str, Any]]:
        seen, reward, skill, season = _step_first(self.worlds, one_choice(action, len(ACTIONS)))
        return (
            self._observer.of_first(self.worlds, seen),
            reward,
            {"skill": skill, "season": season},
        )

    def observations(self) -> NDArray[np.float32]:
        return self._observer.of_stack(self.worlds)

    def infos(self) -> Arrays:
        skills, seasons = self.worlds.agents.skill[:, 0], self.worlds.tally[:, SEASON]
        return {"skill": skills.copy(), "season": seasons.copy()}

    def scene(self, index: int) -> ForagingScene:
        grid, agents = self.worlds.grid, self.worlds.agents._asdict()
        names = ("id", "row", "column", "aptitude", "skill")
        return ForagingScene(
            self.config,
            time=self.worlds.tally[index, STEP].item(),
            season=self.worlds.tally[index, SEASON].item(),
            food=food_by_type(self.config, grid.food[index], grid.visible[index]),
            agents={name: agents[name][index].copy() for name in names},
            yours=0,
        )


@inline
def _step(world: World, action: int) -> float:
    world.agents.action[0] = action
    forage(world)
    look_ahead(world)
    return float(world.agents.reward[0])


@kernel
def _begin(worlds: World, chosen: Mask) -> None:
    for index in range(chosen.size):
        if chosen[index]:
            populate(row_of(worlds, index), 1)


@kernel
def _step_all(worlds: World, actions: NDArray[np.int64], active: Mask, rewards: Any) -> None:
    for index in range(active.size):
        if active[index]:
            rewards[index] = _step(row_of(worlds, index), actions[index])


@kernel
def _step_first(world: World, action: int) -> tuple[int, float, float, int]:
    reward = _step(world, action)
    return world.agents.observation[0], reward, world.agents.skill[0], world.tally[SEASON]

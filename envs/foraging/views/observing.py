"""What an agent of a view observes: the world's bits, or the grid of cells in its view."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.pinning import row_of
from handaxe.envs.core.arrays import bit_rows, unpack_bits
from handaxe.envs.core.checks import choice, fits_in_memory
from handaxe.envs.foraging.config import ForagingConfig
from handaxe.envs.foraging.sight import FOOD_HERE
from handaxe.envs.foraging.state import EXTENT, World

Observations = NDArray[np.float32]


class Observer:
    """Each method gives new arrays, with zeros for an empty slot.

    A grid is [row, column, channel], with the agent in the middle. Its channels are each food, as a
    share of `max_food`; whether another agent is there; and each cue, which fills its channel.
    """

    def __init__(self, config: ForagingConfig, observation: str, count: int) -> None:
        self.is_grid = choice("observation", observation, ("bits", "grid")) == "grid"
        self._inputs, side = config.inputs, 2 * config.view_radius + 1
        self.shape: tuple[int, ...] = (config.inputs,)
        if self.is_grid:
            if config.skill_needed_to != "eat":
                raise ValueError(
                    "observation='grid' shows all the food in view, so it cannot have "
                    f"skill_needed_to={config.skill_needed_to!r}"
                )
            foods = 1 if config.types_look_alike else config.food_types
            self.shape = side, side, foods + 1 + config.parts.cues
            size = 4 * count * int(np.prod(self.shape))
            fits_in_memory(size, agents=count, view_radius=config.view_radius)
        self.space = Box(0, 1, self.shape, np.float32)
        self._cells = config.size**2

    def of_slots(self, world: World, slots: Any) -> Observations:
        if not self.is_grid:
            return unpack_bits(world.agents.observation[slots], self._inputs)
        grids = np.zeros((len(slots), *self.shape), np.float32)
        _draw_slots(world, np.asarray(slots, np.int64), np.zeros(self._cells, np.uint8), grids)
        return grids

    def of_first(self, world: World, bits: int) -> Any:
        """Of slot 0, whose bits the caller has at hand, with the least work."""
        if not self.is_grid:
            return bit_rows(self._inputs)[bits].copy()
        grids = self.of_stack(world, 1) if world.tally.ndim > 1 else self.of_slots(world, [0])
        return grids[0]

    def of_stack(self, worlds: World, count: int) -> Observations:
        """Of the one agent in each of the first worlds."""
        codes = worlds.agents.observation[:count, 0]
        if not self.is_grid:
            return unpack_bits(codes, self._inputs)
        _draw_stack(worlds, grids := np.zeros((len(codes), *self.shape), np.float32))
        return grids


@inline
def _draw(world: World, slot: int, crowds: Any, grid: Observations) -> None:
    rules, agents, cues = world.rules, world.agents, world.parts.cues
    size, radius, of_others = rules.size, rules.view_radius, grid.shape[2] - 1 - len(cues)
    for down in range(len(grid)):
        row = (agents.row[slot] + down - radius) % size
        for across in range(len(grid)):
            cell = row * size + (agents.column[slot] + across - radius) % size
            channels, is_here = grid[down, across], down == radius and across == radius
            shown = world.grid.visible[cell] & FOOD_HERE
            if shown and (is_here or rules.see_distant_food):
                share = min(world.grid.food[cell] / rules.max_food, 1.0)
                channels[0 if rules.types_look_alike else shown - 1] = share
            if crowds is not None:
                channels[of_others] = crowds[cell] > is_here
            for cue in range(len(cues)):
                channels[of_others + 1 + cue] = agents.observation[slot] >> cues[cue, 1] & 1


@kernel
def _draw_slots(
    world: World, slots: NDArray[np.int64], crowds: NDArray[np.uint8], grids: Observations
) -> None:
    agents = world.agents
    for slot in range(world.tally[EXTENT]):
        if agents.alive[slot]:
            cell = agents.row[slot] * world.rules.size + agents.column[slot]
            crowds[cell] = min(crowds[cell] + 1, 2)
    for index in range(slots.size):
        if agents.alive[slots[index]]:
            _draw(world, slots[index], crowds, grids[index])


@kernel
def _draw_stack(worlds: World, grids: Observations) -> None:
    for index in range(len(grids)):
        _draw(row_of(worlds, index), 0, None, grids[index])

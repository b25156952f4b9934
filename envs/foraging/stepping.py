"""The order of events. Every view and the compiled evolution loop go through these."""

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.foraging.acting import act
from handaxe.envs.foraging.census import Censuses, take_census
from handaxe.envs.foraging.food import age_season, refill
from handaxe.envs.foraging.life_cycle import (
    AFTER_STEP,
    AT_START,
    BEFORE_STEP,
    EACH_STEP,
    call,
    tell_watcher,
)
from handaxe.envs.foraging.sight import observe, show_food
from handaxe.envs.foraging.state import STEP, World
from handaxe.envs.foraging.turnover import found, shrink_extent, turn_over


@inline
def step(world: World, censuses: Censuses, row: int) -> None:
    """Take the actions in `Agents.action`, with a census into `row` unless that is negative."""
    forage(world)
    if row >= 0:
        take_census(world, censuses, row)
        tell_watcher(world)
    turn_over(world)
    look_ahead(world)
    shrink_extent(world)


@inline
def forage(world: World) -> None:
    """A step up to its census."""
    call(world, BEFORE_STEP)
    call(world, EACH_STEP)
    refill(world, act(world))


@inline
def look_ahead(world: World) -> None:
    """A step after its deaths and births."""
    call(world, AFTER_STEP)
    age_season(world)
    world.tally[STEP] += 1
    observe(world)


@inline
def populate(world: World, founders: int) -> None:
    """Stock and people an empty world."""
    call(world, AT_START)
    refill(world, 0)
    found(world, founders)
    observe(world)


@kernel
def begin(world: World, founders: int) -> None:
    populate(world, founders)


@kernel
def step_once(world: World, censuses: Censuses, row: int) -> None:
    step(world, censuses, row)


@kernel
def look_again(world: World, food_here: NDArray[np.int64]) -> None:
    """Observe a world that was changed between steps. `food_here` is for every cell, or empty."""
    for cell in range(food_here.size):
        show_food(world.rules, world.grid, cell, food_here[cell])
    observe(world)


@kernel
def count(world: World, censuses: Censuses) -> None:
    take_census(world, censuses, 0)

"""A stack of worlds seen as one, whose slots are the foragers and whose grid is all the grids.

The rules then move, feed and show sixteen worlds at a time, as they do sixteen agents. Only
seasons, refills and hooks go world by world.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import address_of, inline, kernel
from handaxe.envs.compiler.lanes import WIDTH, as_bits, load, lowest_bit, store
from handaxe.envs.compiler.pinning import row_of, table_at
from handaxe.envs.foraging.acting import act
from handaxe.envs.foraging.config import ForagingConfig
from handaxe.envs.foraging.food import age_season, refill
from handaxe.envs.foraging.life_cycle import (
    AFTER_STEP,
    BEFORE_STEP,
    EACH_STEP,
    POINTS,
    REFILL,
    SETTLE_FOOD,
    call,
    call_with,
    hooked,
)
from handaxe.envs.foraging.part import names_read
from handaxe.envs.foraging.sight import observe
from handaxe.envs.foraging.state import EXTENT, STEP, World, empty_world, groups
from handaxe.envs.foraging.views.stack import Stack


def can_go_abreast(count: int, config: ForagingConfig) -> bool:
    """Not if the rules or the parts need arrays whose rows do not join into one."""
    counts_meals = any(names_read(part) & set(config.eaten) for part in config.parts.made.values())
    sees_more = config.see_agents or config.skill_needed_to != "eat" or config.parts.cues
    fits = count >= WIDTH and (count + WIDTH) * config.size**2 < 2**31
    return fits and not (counts_meals or sees_more or config.parts.have("at_birth"))


def abreast_of(stack: Stack, config: ForagingConfig) -> World:
    """It shares the arrays of the stack, which must fill whole groups of lanes."""
    worlds, joined = stack.worlds, empty_world(config, stack.count)

    def flat(arrays: Any, names: Any) -> dict[str, NDArray[Any]]:
        return {name: getattr(arrays, name).reshape(-1) for name in names}

    hooks = np.zeros((len(POINTS), 1, 2), np.int64)
    for point in range(len(POINTS)):
        if worlds.parts.points >> point & 1:
            hooks[point] = address_of(_in_each_world(point), worlds, 0, 0, 0, 0), worlds.address
    answers = worlds.parts.answers.reshape(-1)
    joined.tally[EXTENT] = stack.count
    return joined.changed(
        grid=joined.grid._replace(**flat(worlds.grid, ("food", "unlocked", "visible"))),
        agents=joined.agents._replace(**flat(worlds.agents, {*joined.agents._fields} - {"eaten"})),
        scratch=joined.scratch._replace(**flat(worlds.scratch, ("food_here", "fed"))),
        parts=joined.parts._replace(points=worlds.parts.points, hooks=hooks, answers=answers),
        ran_out=np.zeros(stack.count, np.bool_),
        first_cells=np.arange(stack.count, dtype=np.int32) * np.int32(config.size**2),
        # Each world's stream is its word here, advanced as far as `stream` is from 0.
        streams=worlds.stream.reshape(-1),
    )


@cache
def _in_each_world(point: int) -> Any:
    """The one hook of the joined world at this point. It calls those of each world."""

    def hook(like: Any, stack: int, first: int, second: int, third: int) -> None:
        worlds = table_at(like, stack)  # all tables are passed alike, so `like` gives only a type
        for index in range(worlds.count):
            world = row_of(worlds, index)
            if world.agents.alive[0]:
                call_with(world, point, first, second, third)

    return kernel(hook)


@inline
def _hand_out_draws(abreast: Any) -> None:
    streams, alive, drawn = abreast.streams, abreast.agents.alive, abreast.stream[0]
    for index in range(streams.size):
        streams[index] += drawn * np.uint64(alive[index])
    abreast.stream[0] = 0


@inline
def _refill_each(abreast: Any, worlds: World, exhausted: int) -> None:
    ran_out = abreast.ran_out
    for start in groups(abreast):
        store(ran_out, start, False)
    for cell in abreast.scratch.exhausted[:exhausted]:
        index, own_cell = divmod(np.int64(cell), worlds.grid.food.size)
        row_of(worlds, index).scratch.exhausted[0], ran_out[index] = own_cell, True
    # Under these hooks, a world may lack sources though none has just run out.
    always = hooked(abreast, REFILL) or hooked(abreast, SETTLE_FOOD)
    for start in groups(abreast):
        due = as_bits(load(abreast.agents.alive if always else ran_out, start))
        while due:
            index, due = start + lowest_bit(due), due & due - 1
            refill(row_of(worlds, index), 1 * ran_out[index])


@inline
def step_abreast(abreast: World, worlds: World) -> None:
    """`stepping.step`, for the worlds whose forager is marked as alive."""
    abreast.stream[0] = 0  # a hook that failed may have left draws here
    call(abreast, BEFORE_STEP)
    call(abreast, EACH_STEP)
    exhausted = act(abreast)
    _hand_out_draws(abreast)
    _refill_each(abreast, worlds, exhausted)
    call(abreast, AFTER_STEP)
    for index in range(abreast.tally[EXTENT]):
        world = row_of(worlds, index)
        if world.agents.alive[0]:
            age_season(world)
            world.tally[STEP] += 1
    observe(abreast)
    _hand_out_draws(abreast)

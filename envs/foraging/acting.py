"""Moving and eating."""

from typing import Any

import numpy as np
from numba.extending import overload

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import (
    Lanes,
    as_bits,
    convert,
    count_bits,
    in_lane,
    lane_numbers,
    load,
    store,
    where,
    width,
)
from handaxe.envs.foraging.life_cycle import (
    AFTER_EATING,
    SETTLE_FOOD,
    SKILL_GAIN,
    SUCCESS_CHANCE,
    call,
    call_with,
    hooked,
)
from handaxe.envs.foraging.sight import cells_of, crowd_around
from handaxe.envs.foraging.skill import competence, practised, success_chance
from handaxe.envs.foraging.state import (
    AGENT_STEPS,
    EAST,
    EAT,
    EXTENT,
    NORTH,
    POPULATION,
    SOUTH,
    WEST,
    World,
    groups,
    groups_within,
    share_slots,
)
from handaxe.envs.streams import below, bits_at, lane_bits, next_bits, two_units


@inline
def _moved(position: Lanes, back: Lanes, forward: Lanes, size: int) -> Lanes:
    """A row or column after a step back or forward, round the edge if need be."""
    position = where(back, where(position == 0, size, position) - 1, position)
    return where(forward, where(position == size - 1, -1, position) + 1, position)


@inline
def act(world: World) -> int:
    """Carry out `Agents.action`, and return how many cells ran out."""
    if hooked(world, SETTLE_FOOD):
        call_with(world, SETTLE_FOOD, True, 0, 0)
    if hooked(world, SUCCESS_CHANCE):
        for start in groups(world):
            store(world.scratch.fed, start, _trying(world, start))
            store(world.parts.answers, start, _eating_chance(world, start))
        call(world, SUCCESS_CHANCE)
    share_slots(world, _move_and_try, next_bits(world.stream))
    exhausted = _serve(world, _join_queues(world))
    if hooked(world, SKILL_GAIN):
        for start in groups(world):
            store(world.parts.answers, start, world.rules.skill_gain)
        call(world, SKILL_GAIN)
    share_slots(world, _digest, 0)
    _count_meals(world)
    call(world, AFTER_EATING)
    world.tally[AGENT_STEPS] += world.tally[POPULATION]
    return exhausted


@inline
def _trying(world: World, start: int) -> Lanes:
    """Who eats where there is food."""
    eating = load(world.agents.alive, start) & (load(world.agents.action, start) == EAT)
    return eating & (load(world.scratch.food_here, start) != 0)


@inline
def _eating_chance(world: World, start: int) -> Lanes:
    skill, food_type = load(world.agents.skill, start), load(world.scratch.food_here, start) - 1
    for_type = competence(world.rules, skill, food_type)
    chance = success_chance(world.rules, for_type, crowd_around(world, start))
    return where(world.rules.skill_to_eat, chance, 1.0)


def _luck(world: World, key: Any, start: int) -> Lanes:
    """Bits for these slots, from the key just drawn. In `views/abreast.py` each has its own key."""
    raise NotImplementedError("this is for compiled code")


@overload(_luck, strict=False, jit_options={"_nrt": False, "forceinline": True})
def _luck_in(world: Any, key: Any, start: Any) -> Any:
    def of_each_world(world: Any, key: Any, start: int) -> Lanes:
        keys = bits_at(load(world.streams, start) + world.stream[0], np.uint64(0))
        return bits_at(keys, np.uint64(0))

    if "streams" in world.fields:
        return of_each_world
    return lambda world, key, start: lane_bits(key, start)


@inline
def _move_and_try(first: int, last: int, thread: int, world: World, key: Any) -> None:
    """Move the movers, and queue the eaters who may get something, from the place `first` on."""
    rules, agents, scratch = world.rules, world.agents, world.scratch
    queued = first
    for start in groups_within(world, first, last):
        if hooked(world, SUCCESS_CHANCE):
            chance = load(world.parts.answers, start)
        else:
            chance = _eating_chance(world, start)
        trying = _trying(world, start)
        skilled = trying & (two_units(_luck(world, key, start))[0] < chance)
        store(scratch.fed, start, skilled)

        cells = convert(cells_of(world, start), np.uint64)
        action = where(load(agents.alive, start), load(agents.action, start), -1)
        row, column = load(agents.row, start), load(agents.column, start)
        store(agents.row, start, _moved(row, action == NORTH, action == SOUTH, rules.size))
        store(agents.column, start, _moved(column, action == WEST, action == EAST, rules.size))

        hopeful = as_bits(trying if rules.locked_sources else skilled)
        entries = cells << np.uint64(32) | lane_numbers(start) + np.uint64(start)
        for lane in range(width(start)):
            scratch.eaters[np.uint64(queued)] = in_lane(entries, lane)
            queued += hopeful >> lane & 1
    scratch.queue[first], scratch.queue[first + 1] = queued, last


@inline
def _join_queues(world: World) -> int:
    """Each share has noted where its eaters end, and where it ends. Returns their number."""
    eaters, ends = world.scratch.eaters, world.scratch.queue
    queued, first = np.int64(ends[0]), np.int64(ends[1])
    while first < world.tally[EXTENT]:
        for entry in eaters[first : ends[first]]:
            eaters[np.uint64(queued)] = entry
            queued += 1
        first = np.int64(ends[first + 1])
    return int(queued)


@inline
def _serve(world: World, queued: int) -> int:
    """Hand out food in a fresh random order, leaving in `Scratch.fed` who got some."""
    rules, grid, scratch = world.rules, world.grid, world.scratch
    key = next_bits(world.stream)
    exhausted = 0
    for turn in range(queued):
        place = np.uint64(turn + below(bits_at(key, np.uint64(turn)), queued - turn))
        entry, scratch.eaters[place] = scratch.eaters[place], scratch.eaters[np.uint64(turn)]
        slot, cell = np.uint32(entry), entry >> np.uint64(32)
        units = grid.food[cell]
        fed = units > 0
        if rules.locked_sources:
            grid.unlocked[cell] |= scratch.fed[slot]
            fed &= grid.unlocked[cell]
        scratch.fed[slot] = fed
        grid.food[cell] = units - fed
        scratch.exhausted[np.uint64(exhausted)] = cell
        exhausted += fed & (units == 1)
    return exhausted


@inline
def _digest(first: int, last: int, thread: int, world: World, _: int) -> None:
    rules, agents = world.rules, world.agents
    for start in groups_within(world, first, last):
        fed = load(world.scratch.fed, start)
        food_type = load(world.scratch.food_here, start) - 1
        energy, skill = load(agents.energy, start), load(agents.skill, start)
        store(agents.reward, start, where(fed, rules.food_energy, 0.0))
        store(agents.energy, start, where(fed, energy + rules.food_energy, energy))
        if hooked(world, SKILL_GAIN):
            trained = practised(rules, skill, load(world.parts.answers, start), food_type)
        else:
            trained = practised(rules, skill, rules.skill_gain, food_type)
        store(agents.skill, start, where(fed & load(agents.gains_skill, start), trained, skill))
        _add_one(agents.age, start, load(agents.alive, start))
        store(agents.last_observation, start, load(agents.observation, start))


@inline
def _count_meals(world: World) -> None:
    for counted in range(world.rules.food_types):
        eaten, meals = world.agents.eaten[counted], 0
        for start in groups(world):
            of_type = load(world.scratch.food_here, start) == 1 + counted
            meals += _add_one(eaten, start, load(world.scratch.fed, start) & of_type)
        world.grid.consumed[counted] += meals


@inline
def _add_one(counts: Lanes, start: int, mask: Lanes) -> int:
    """Raise the counts of the slots in `mask`, and return how many those are."""
    before = load(counts, start)
    store(counts, start, where(mask, before + 1, before))
    return int(count_bits(as_bits(mask)))

"""The loops that take a hook to everyone whom it concerns."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from handaxe.envs.compiler.calling import call_user
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.lanes import as_bits, load, lowest_bit
from handaxe.envs.foraging.state import EXTENT, NEWBORN, World, groups
from handaxe.envs.streams import below, bits_at, next_bits

Loop = Callable[[World, int, int, int, int], None]


@cache
def loop_for(name: str, hook: Any, shuffled: bool) -> Loop:
    """A kernel for `life_cycle.call_with`. `hook` is the kind of a `Call`."""
    of_eaters = name in ("success_chance", "skill_gain", "after_eating")
    of_births = name == "birth_chance"
    answers = of_births or name in ("success_chance", "skill_gain", "death_chance", "fitness")
    of_fitness = name == "fitness"

    def once(world: World, call: int, _: int, __: int, ___: int) -> None:
        call_user(hook, call, (0, 0))

    def each(world: World, call: int, _: int, __: int, ___: int) -> None:
        asked = world.scratch.fed if of_eaters else world.agents.alive
        given = world.parts.birth_chances if of_births else world.parts.answers
        given = world.scratch.fitness if of_fitness else given

        def visit(slot: Any) -> None:
            if answers:
                given[slot] = call_user(hook, call, (0, slot, 0, given[slot]))
            else:
                call_user(hook, call, (0, slot, 0))

        if shuffled:
            for turn in range(_queue_at_random(world, asked)):
                visit(np.uint64(world.scratch.queue[turn]))
        else:
            for start in groups(world):
                bits = as_bits(load(asked, start))
                while bits:
                    visit(np.uint64(np.int64(start) + lowest_bit(bits)))
                    bits &= bits - 1

    def refill(world: World, call: int, _: int, __: int, ___: int) -> None:
        call_user(hook, call, (0, 0, 0))

    def choose_mate(world: World, call: int, _: int, __: int, ___: int) -> None:
        scratch = world.scratch
        if shuffled:
            _queue_births(world)
        for turn in range(world.tally[NEWBORN]):
            birth = np.int64(scratch.queue[turn]) if shuffled else turn
            scratch.mates[birth] = call_user(hook, call, (0, scratch.parents[birth], 0))

    def at_birth(world: World, call: int, child: int, parent: int, mate: int) -> None:
        call_user(hook, call, (0, child, parent, mate, 0))

    def season_ends(world: World, call: int, _: int, __: int, ___: int) -> None:
        world.parts.answers[0] = call_user(hook, call, (0, 0, world.parts.answers[0] != 0))

    loops: dict[str, Loop] = {"at_start": once, "before_step": once}
    loops |= {loop.__name__: loop for loop in (refill, choose_mate, at_birth, season_ends)}
    return kernel(loops.get(name, each), allocates=True)


@inline
def _shuffle(world: World, count: int) -> None:
    queue, key = world.scratch.queue, next_bits(world.parts.stream)
    for last in range(1, count):
        place = np.uint64(below(bits_at(key, np.uint64(last)), last + 1))
        queue[place], queue[np.uint64(last)] = queue[np.uint64(last)], queue[place]


@inline
def _queue_at_random(world: World, asked: Any) -> int:
    queue, count = world.scratch.queue, 0
    for slot in range(world.tally[EXTENT]):  # most are asked, which `list_slots` does not suit
        queue[np.uint64(count)] = slot
        count += asked[np.uint64(slot)]
    _shuffle(world, count)
    return count


@inline
def _queue_births(world: World) -> None:
    for birth in range(world.tally[NEWBORN]):
        world.scratch.queue[birth] = birth
    _shuffle(world, world.tally[NEWBORN])


@kernel
def order_births(world: World, _: int, __: int, ___: int, ____: int) -> None:
    _queue_births(world)


@kernel
def check_fitness(world: World, _: int, __: int, ___: int, ____: int) -> None:
    for fitness in world.scratch.fitness[: world.tally[EXTENT]]:
        if fitness > 0:
            return
    raise ValueError("everyone has a fitness of 0, so nobody can be a parent; add a baseline")


@kernel
def list_living(world: World, _: int, __: int, ___: int, ____: int) -> None:
    living, rank, count = world.parts.living, world.parts.rank, 0
    for slot in range(world.tally[EXTENT]):
        living[np.uint64(1 + count)], rank[slot] = slot, count
        count += world.agents.alive[slot]
    living[0] = count
    world.parts.listings[0] += 1


@kernel
def list_by_id(world: World, _: int, __: int, ___: int, ____: int) -> None:
    """A hash table with chains. Each entry is a slot, or -1 at the end of a chain.

    `by_id` has what follows each slot, then what starts each chain, and last the mask of the ids.
    """
    agents, chains, count = world.agents, world.parts.by_id, 1
    while count < world.tally[EXTENT]:
        count *= 2
    starts, chains[-1] = chains[agents.alive.size :], count - 1
    for chain in range(count):
        starts[chain] = -1
    for slot in range(world.tally[EXTENT]):
        if agents.alive[slot]:
            joined = np.uint64(agents.id[slot] & (count - 1))
            chains[slot], starts[joined] = starts[joined], slot


@kernel
def list_by_cell(world: World, _: int, __: int, ___: int, ____: int) -> None:
    """List the living cell by cell, at a cost that does not depend on the size of the grid."""
    agents, size = world.agents, world.rules.size
    order, place, cells = world.parts.order, world.parts.place, world.parts.cells
    occupied = world.parts.occupied[1:]
    for index in range(world.parts.occupied[0]):
        cells[np.uint32(occupied[index]), 1] = 0
    count = 0
    for slot in range(world.tally[EXTENT]):
        if agents.alive[slot]:
            cell = np.uint32(agents.row[slot] * size + agents.column[slot])
            occupied[np.uint64(count)], place[slot] = cell, cells[cell, 1]
            count += cells[cell, 1] == 0
            cells[cell, 1] += 1
    living = 0
    for index in range(count):
        cell = np.uint32(occupied[index])
        cells[cell, 0] = living
        living += cells[cell, 1]
    for slot in range(world.tally[EXTENT]):
        if agents.alive[slot]:
            place[slot] += cells[np.uint32(agents.row[slot] * size + agents.column[slot]), 0]
            order[np.uint32(place[slot])] = slot
    world.parts.occupied[0] = count

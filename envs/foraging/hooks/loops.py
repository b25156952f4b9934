"""The loops that take a hook to everyone whom it concerns."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.lanes import as_bits, load, lowest_bit
from handaxe.envs.foraging.hooks.proxies import Proxy, proxy, slot_of
from handaxe.envs.foraging.state import EXTENT, NEWBORN, World, groups

Loop = Callable[[World, int, int, int, int], None]


class Proxies(NamedTuple):
    part: Proxy
    individual: Proxy
    world: Proxy
    source: Proxy


def loop_for(name: str, hook: Any, proxies: Proxies) -> Loop:
    """A function for `life_cycle.call_with`, yet to be compiled."""
    part, individual, seen, source = proxies
    of_eaters = name in ("success_chance", "skill_gain", "after_eating")
    of_births = name == "birth_chance"

    def once(world: World, table: int, _: int, __: int, ___: int) -> None:
        hook(proxy(part, table, 0), proxy(seen, table, 0))

    def each(world: World, table: int, _: int, __: int, ___: int) -> None:
        for start in groups(world):
            asked = as_bits(load(world.scratch.fed if of_eaters else world.agents.alive, start))
            while asked:
                me, asked = proxy(individual, table, start + lowest_bit(asked)), asked & (asked - 1)
                hook(proxy(part, table, 0), me, proxy(seen, table, 0))

    def each_answers(world: World, table: int, _: int, __: int, ___: int) -> None:
        answers = world.parts.birth_chances if of_births else world.parts.answers
        for start in groups(world):
            asked = as_bits(load(world.scratch.fed if of_eaters else world.agents.alive, start))
            while asked:
                slot, asked = np.uint64(start + lowest_bit(asked)), asked & (asked - 1)
                me, given = proxy(individual, table, slot), answers[slot]
                answer = hook(proxy(part, table, 0), me, proxy(seen, table, 0), given)
                answers[slot] = _number(answer)

    def refill(world: World, table: int, _: int, __: int, ___: int) -> None:
        hook(proxy(part, table, 0), proxy(source, table, 0), proxy(seen, table, 0))

    def choose_mate(world: World, table: int, _: int, __: int, ___: int) -> None:
        for birth in range(world.tally[NEWBORN]):
            me = proxy(individual, table, world.scratch.parents[birth])
            mate = hook(proxy(part, table, 0), me, proxy(seen, table, 0))
            world.scratch.mates[birth] = slot_of(mate)

    def at_birth(world: World, table: int, child: int, parent: int, mate: int) -> None:
        young, old = proxy(individual, table, child), proxy(individual, table, parent)
        other = proxy(individual, table, mate)
        hook(proxy(part, table, 0), young, old, other, proxy(seen, table, 0))

    def season_ends(world: World, table: int, _: int, __: int, ___: int) -> None:
        ends = hook(proxy(part, table, 0), proxy(seen, table, 0), world.parts.answers[0] != 0)
        world.parts.answers[0] = _number(ends)

    loops: dict[str, Loop] = {
        **dict.fromkeys(("at_start", "before_step"), once),
        **dict.fromkeys(("each_step", "after_eating", "after_step", "observe"), each),
        **{own.__name__: own for own in (refill, choose_mate, at_birth, season_ends)},
    }
    return loops.get(name, each_answers)


@inline
def _number(answer: Any) -> float:
    number = float(answer * 1.0)
    if number != number:
        raise ValueError("it returned nan")
    return number


@kernel
def list_living(world: World, _: int, __: int, ___: int, ____: int) -> None:
    living, rank, count = world.parts.living, world.parts.rank, 0
    for slot in range(world.tally[EXTENT]):
        living[np.uint64(1 + count)], rank[slot] = slot, count
        count += world.agents.alive[slot]
    living[0] = count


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

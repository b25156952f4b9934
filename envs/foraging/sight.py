"""What agents see.

Each cell keeps a count of the cells in each sector of its view that hold food, or agents. Counts
change only when a source or a crowd comes or goes, so observing is one look-up in `Grid.visible`:

    bits 0, 1   type 0 here, type 1 here
    bits 2-5    food to the north, west, east, south (type 0 alone if skill is needed to see)
    bits 7-10   agents in those sectors
    bits 12-15  type 1 in those sectors, if skill is needed to see
"""

from typing import Any

import numpy as np

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import (
    Lanes,
    convert,
    gather,
    load,
    minimum,
    store,
    where,
)
from handaxe.envs.foraging.life_cycle import OBSERVE, call
from handaxe.envs.foraging.skill import success_chance
from handaxe.envs.foraging.state import EAST, EXTENT, NORTH, SOUTH, WEST, Grid, Rules, World, groups
from handaxe.envs.streams import lane_bits, next_bits, two_units

FOOD_HERE = 0b11
_FOOD_LAYER, _AGENT_LAYER, _TYPE_1_LAYER = range(3)
_FOOD_SECTORS, _AGENT_SECTORS = 0b1111 << 2, 0b1111 << 7
_AGENT_HERE = 1 << 6


@inline
def _wrapped(position: int, size: int) -> int:
    return position + (size if position < 0 else 0) - (size if position >= size else 0)


@inline
def _announce(rules: Rules, grid: Grid, layer: int, cell: Any, change: int) -> None:
    """Tell every cell that can see `cell` that something there has come (1) or gone (-1)."""
    size, radius = rules.size, rules.view_radius
    row, column = divmod(cell, size)
    for south in range(-radius, radius + 1):
        row_start = _wrapped(row - south, size) * size
        for east in range(-radius, radius + 1):
            if south == 0 and east == 0:
                continue
            if abs(south) >= abs(east):
                sector = NORTH if south < 0 else SOUTH
            else:
                sector = WEST if east < 0 else EAST
            viewer = np.uint64(row_start + _wrapped(column - east, size))
            count = grid.in_sight[layer, viewer, sector] + change
            grid.in_sight[layer, viewer, sector] = count
            bit = 1 << (2 + 5 * layer + sector)
            grid.visible[viewer] = grid.visible[viewer] & ~bit | (bit if count else 0)


@inline
def show_food(rules: Rules, grid: Grid, cell: int, food_here: int) -> None:
    """Make `cell` show no food (0), type 0 (1) or type 1 (2)."""
    shown = grid.visible[cell] & FOOD_HERE
    grid.visible[cell] += food_here - shown
    if not rules.see_distant_food:
        return
    for food_type in range(2 if rules.skill_to_see else 1):
        types = 1 << food_type if rules.skill_to_see else FOOD_HERE
        change = (food_here & types != 0) - (shown & types != 0)
        if change != 0:
            layer = _TYPE_1_LAYER if food_type else _FOOD_LAYER
            _announce(rules, grid, layer, np.int64(cell), change)  # one type, so one compilation


@inline
def _count_crowds(world: World) -> None:
    """Bring `Grid.crowd` up to date, at a cost that does not depend on the size of the grid."""
    rules, grid, agents = world.rules, world.grid, world.agents
    if not rules.see_agents and rules.crowding == 0:
        return
    for slot in range(world.tally[EXTENT]):
        left = world.scratch.counted_in[slot]
        entered = agents.row[slot] * rules.size + agents.column[slot] if agents.alive[slot] else -1
        if left == entered:
            continue
        world.scratch.counted_in[slot] = entered
        for change in range(-1, 2, 2):
            cell = entered if change > 0 else left
            if cell >= 0:
                grid.crowd[cell] += change
                if rules.see_agents and grid.crowd[cell] == max(change, 0):
                    _announce(rules, grid, _AGENT_LAYER, cell, change)


@inline
def _cells(world: World, start: int) -> Lanes:
    return load(world.agents.row, start) * world.rules.size + load(world.agents.column, start)


@inline
def crowd_around(world: World, start: int) -> Lanes:
    """How many are in the cell of each of these slots. It is 1 where no rule minds."""
    cells = _cells(world, start)
    if world.rules.see_agents or world.rules.crowding != 0:
        return gather(world.grid.crowd, cells)
    return convert(cells & 0 | 1, np.int32)


@inline
def _perceived(rules: Rules, view: Lanes, skill: Lanes, crowd: Lanes, bits: Lanes) -> Lanes:
    """The observation of an agent whose cell has this view, given 64 random bits."""
    seen = view & (FOOD_HERE | _FOOD_SECTORS)
    if rules.skill_to_see:
        first, second = two_units(bits)
        type_0, type_1 = view & (1 | _FOOD_SECTORS), view & 2 | (view >> 10) & _FOOD_SECTORS
        seen = where(first < success_chance(rules, skill, crowd), type_0, 0)
        seen |= where(second < success_chance(rules, 1.0 - skill, crowd), type_1, 0)
    if rules.see_agents:
        seen |= view & _AGENT_SECTORS
        seen = where(crowd > 1, seen | _AGENT_HERE, seen)
    if rules.types_look_alike:
        seen = seen >> 1 | minimum(seen & FOOD_HERE, 1)
    return seen


@inline
def observe(world: World) -> None:
    """Fill in every agent's observation."""
    agents, cues = world.agents, world.parts.cues
    _count_crowds(world)
    key = next_bits(world.stream)
    for start in groups(world):
        view = convert(gather(world.grid.visible, _cells(world, start)), np.int32)
        skill, crowd = load(agents.skill, start), crowd_around(world, start)
        seen = _perceived(world.rules, view, skill, crowd, lane_bits(key, start))
        store(agents.observation, start, where(load(agents.alive, start), seen, 0))
        store(world.scratch.food_here, start, view & FOOD_HERE)
    call(world, OBSERVE)
    for cue in range(len(cues)):
        for start in groups(world):
            lit = load(agents.alive, start) & (load(world.parts.traits[cues[cue, 0]], start) != 0)
            seen = load(agents.observation, start)
            store(agents.observation, start, where(lit, seen | 1 << cues[cue, 1], seen))

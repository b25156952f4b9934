"""What agents see.

Each cell keeps a count of the cells in each sector of its view that hold food, or agents. Counts
change only when a source or a crowd comes or goes, so observing is one look-up in `Grid.visible`:

    bits 0-3    0 for no food here, or 1 + its type
    bits 4-7    food to the north, west, east, south (type 0 alone if skill is needed to see)
    bits 8-11   agents in those sectors
    bits 12-    four more for each further type, if skill is needed to see
"""

from typing import Any

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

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
from handaxe.envs.foraging.config import ForagingConfig
from handaxe.envs.foraging.life_cycle import OBSERVE, SETTLE_FOOD, call
from handaxe.envs.foraging.skill import competence, success_chance
from handaxe.envs.foraging.state import (
    EAST,
    EXTENT,
    NORTH,
    SOUTH,
    WEST,
    Grid,
    Rules,
    World,
    groups,
    groups_within,
    share_slots,
)
from handaxe.envs.streams import lane_bits, next_bits, skipped, two_units

FOOD_HERE = 0b1111
_FOOD_LAYER, _AGENT_LAYER = range(2)


def food_by_type(config: ForagingConfig, food: NDArray[Any], visible: NDArray[Any]) -> NDArray[Any]:
    """Units as [type, row, column], from the arrays of a `Grid`."""
    of_type = visible & FOOD_HERE == 1 + np.arange(config.food_types)[:, None]
    return np.where(of_type, food, 0).reshape(-1, config.size, config.size)


@inline
def _layer_of(food_type: int) -> int:
    return _AGENT_LAYER + food_type if food_type else _FOOD_LAYER


@inline
def _sectors(view: Lanes, layer: int) -> Lanes:
    return view >> 4 * (1 + layer) & 0b1111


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
        reach = abs(south)
        _tell(grid, layer, WEST, row_start, size, column + reach + 1, column + radius, change)
        _tell(grid, layer, EAST, row_start, size, column - radius, column - reach - 1, change)
        if south:
            sector = NORTH if south < 0 else SOUTH
            _tell(grid, layer, sector, row_start, size, column - reach, column + reach, change)


@inline
def _tell(
    grid: Grid,
    layer: int,
    sector: int,
    row_start: int,
    size: int,
    first: int,
    last: int,
    change: int,
) -> None:
    """For the viewers in one row, from the column `first` to `last`, which may be past its ends."""
    counts, place = grid.in_sight[layer], np.uint64(sector)
    bit = 1 << (4 * (1 + layer) + sector)
    for column in range(first, last + 1):
        viewer = np.uint64(row_start + _wrapped(column, size))
        counts[viewer, place] = count = counts[viewer, place] + change
        grid.visible[viewer] = grid.visible[viewer] & ~bit | (bit if count else 0)


@inline
def show_food(rules: Rules, grid: Grid, cell: int, food_here: int) -> None:
    """Make `cell` show no food (0), or 1 + a type."""
    shown = grid.visible[cell] & FOOD_HERE
    grid.visible[cell] += food_here - shown
    if not rules.see_distant_food:
        return
    for food_type in range(rules.food_types if rules.skill_to_see else 1):
        change = (food_here != 0) - (shown != 0)
        if rules.skill_to_see:
            change = (food_here == 1 + food_type) - (shown == 1 + food_type)
        if change != 0:  # the cell has one type of number, so that this is compiled once
            _announce(rules, grid, _layer_of(food_type), np.int64(cell), change)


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


def _first_cells(world: World, start: int) -> Lanes:
    """Where the grid of each of these slots begins. It is 0, but for `views/abreast.py`."""
    raise NotImplementedError("this is for compiled code")


@overload(_first_cells, strict=False, jit_options={"_nrt": False, "forceinline": True})
def _first_cells_in(world: Any, start: Any) -> Any:
    if "first_cells" in world.fields:
        return lambda world, start: load(world.first_cells, start)
    return lambda world, start: 0


@inline
def cells_of(world: World, start: int) -> Lanes:
    row, column = load(world.agents.row, start), load(world.agents.column, start)
    return row * world.rules.size + column + _first_cells(world, start)


@inline
def look_underfoot(world: World) -> None:
    """Bring `Scratch.food_here` up to date, after food has changed since the observations."""
    for start in groups(world):
        view = gather(world.grid.visible, cells_of(world, start))
        store(world.scratch.food_here, start, view & FOOD_HERE)


@inline
def crowd_around(world: World, start: int) -> Lanes:
    """How many are in the cell of each of these slots. It is 1 where no rule minds."""
    cells = cells_of(world, start)
    if world.rules.see_agents or world.rules.crowding != 0:
        return gather(world.grid.crowd, cells)
    return convert(cells & 0 | 1, np.int32)


@inline
def _noticed(world: World, start: int, view: Lanes, key: Any) -> Lanes:
    """The view without the types that each agent's skill misses, and with the rest as one layer."""
    rules, here = world.rules, view & FOOD_HERE
    skill, crowd = load(world.agents.skill, start), crowd_around(world, start)
    noticed = view & 0b1111 << 4 * (1 + _AGENT_LAYER)
    for food_type in range(rules.food_types):
        # Each word of luck serves two types. No two pairs of types draw from the same stretch.
        luck = two_units(lane_bits(skipped(key, food_type // 2 << 32), start))[food_type % 2]
        chance = success_chance(rules, competence(rules, skill, here & 0 | food_type), crowd)
        of_type = where(here == 1 + food_type, here, 0) | _sectors(view, _layer_of(food_type)) << 4
        noticed |= where(luck < chance, of_type, 0)
    return noticed


@inline
def _observation(world: World, start: int, view: Lanes) -> Lanes:
    rules, here = world.rules, view & FOOD_HERE
    if rules.types_look_alike:
        underfoot, length = minimum(here, 1), 1
    else:
        underfoot, length = 1 << here >> 1, rules.food_types
    around = _sectors(view, _FOOD_LAYER)
    if rules.see_agents:
        around = where(crowd_around(world, start) > 1, around | 1 << 4, around)
        around |= _sectors(view, _AGENT_LAYER) << 5
    return underfoot | around << length


@inline
def _look(first: int, last: int, thread: int, world: World, key: Any) -> None:
    agents = world.agents
    for start in groups_within(world, first, last):
        view = gather(world.grid.visible, cells_of(world, start))
        store(world.scratch.food_here, start, view & FOOD_HERE)
        if world.rules.skill_to_see:
            view = _noticed(world, start, view, key)
        seen = _observation(world, start, convert(view, np.int32))
        store(agents.observation, start, where(load(agents.alive, start), seen, 0))


@inline
def observe(world: World) -> None:
    """Fill in every agent's observation."""
    agents, cues = world.agents, world.parts.cues
    call(world, SETTLE_FOOD)
    _count_crowds(world)
    share_slots(world, _look, next_bits(world.stream))
    call(world, OBSERVE)
    for cue in range(len(cues)):
        for start in groups(world):
            lit = load(agents.alive, start) & (load(world.parts.traits[cues[cue, 0]], start) != 0)
            seen = load(agents.observation, start)
            store(agents.observation, start, where(lit, seen | 1 << cues[cue, 1], seen))

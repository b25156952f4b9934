"""What a hook can ask of `world` and of an individual, in the same Python as the hook."""

from typing import Any

import numpy as np

from handaxe.envs.compiler.groups import group, is_in_slot_order, square_group, survey
from handaxe.envs.compiler.records import field_of, slot_of
from handaxe.envs.compiler.refined import is_text
from handaxe.envs.core import luck
from handaxe.envs.foraging.generations import spin
from handaxe.envs.foraging.saved_state import MOST_FOOD
from handaxe.envs.foraging.sight import FOOD_HERE

_TRIES = 20  # to draw someone other than the one who is left out of a group


def everyone(world: Any) -> Any:
    return group(world, world._living[1 : 1 + int(world._living[0])], -1)


def all_others(world: Any, me: Any) -> Any:
    living, place = world._living[1 : 1 + int(world._living[0])], int(world._rank[slot_of(me)])
    listed = place < len(living) and living[place] == slot_of(me)
    return group(world, living, place if listed else -1)


def random_mate(world: Any, me: Any) -> Any:
    """Where there are generations, anyone, by fitness. Otherwise any other, if there is one."""
    if len(world._wheel):
        living = everyone(world)
        return living[int(spin(world._wheel, world._guide, len(living), world.stream))]
    candidates = all_others(world, me)
    return luck.choice(world, candidates) if candidates else me


def others(world: Any, me: Any) -> Any:
    first, count = int(world._cells[me.row, me.column, 0]), int(world._cells[me.row, me.column, 1])
    here, place = world._order[first : first + count], int(world._place[slot_of(me)]) - first
    listed = 0 <= place < len(here) and here[place] == slot_of(me)
    return group(world, here, place if listed else -1)


def near(world: Any, me: Any, radius: int) -> Any:
    """The others within so many rows and columns."""
    if not (radius >= 0 and radius == int(radius)):
        raise ValueError("near needs a whole number of cells, 0 or more, as its radius")
    size, reach = world.size, int(min(radius, world.size))
    square = (me.row - reach) % size, (me.column - reach) % size, min(2 * reach + 1, size)
    place = int(world._place[slot_of(me)])
    count, mine = survey(world._cells, square, place if world._order[place] == slot_of(me) else -1)
    return square_group(world, world._order, world._cells, square, count, mine)


def individual(world: Any, id: int) -> Any:
    """The living individual with this id, or None."""
    if id != int(id):
        raise ValueError("individual needs an id, which is a whole number")
    chains = world._by_id
    link = len(world._rank) + (int(id) & int(chains[-1]))
    while chains[link] >= 0:
        found = group(world, chains[link : link + 1], -1)[0]
        if found.id == id:
            return found
        link = int(chains[link])
    return None


def choice(world: Any, options: Any, weights: Any = None, *, p: Any = None) -> Any:
    """As `luck.choice`, but `weights` may also name something that each of a group has."""
    if not is_text(weights):
        return luck.choice(world, options, weights, p=p)
    if is_in_slot_order(options) and len(options) >= max(len(everyone(world)) - 1, 1):
        living, totals = everyone(world), _running_totals(world, weights)
        for _ in range(_TRIES if 0 < totals[-1] < np.inf else 0):
            place = int(np.searchsorted(totals, totals[-1] * luck.random(world), "right"))
            for there in (place - 1, place):  # as one may be left out
                if 0 <= there < len(options) and options[there] == living[place]:
                    return options[there]
    return luck.choice(world, options, [field_of(one, "", weights) for one in options], p=p)


def _running_totals(world: Any, name: str) -> Any:
    """Over the living. They are made once for each listing, so that a draw need not visit all."""
    living, totals = everyone(world), field_of(world, "_totals_of_", name)
    if totals[-1] != world._listings:
        total, totals[-1] = 0.0, world._listings
        for place, one in enumerate(living):
            weight = field_of(one, "", name)
            total += weight if weight >= 0 else np.inf  # which leaves the refusal to `luck`
            totals[place] = total
    return totals[: len(living)]


def food_type(world: Any, row: int, column: int) -> int:
    return _food_here(world, _cell(world, row, column)) - 1


def set_food(world: Any, row: int, column: int, food_type: int, units: int) -> None:
    """Replace what a cell holds. `food.settle_food` finishes the job."""
    if not (0 <= units <= MOST_FOOD and units == int(units)):
        raise ValueError("set_food needs a whole number of units, from 0 to 10**9")
    if units and not (0 <= food_type < world.food_types and food_type == int(food_type)):
        raise ValueError("set_food needs a whole food_type, from 0 to food_types - 1")
    cell, wanted = _cell(world, row, column), 1 + int(food_type) if units else 0
    world._food[cell] = int(units)
    if wanted != _food_here(world, cell):
        if not world._placed[cell]:
            world._changed[0] += 1
            world._changed[world._changed[0]] = cell
        world._placed[cell] = 1 + wanted


def too_late_for_food(world: Any, row: int, column: int, food_type: int, units: int) -> None:
    raise ValueError("set_food cannot be called in observe, or in refill, which sets its source")


def _cell(world: Any, row: int, column: int) -> Any:
    size = world.size
    if 0 <= row < size and 0 <= column < size:  # as a rule, which saves two divisions
        return row * size + column
    return row % size * size + column % size


def _food_here(world: Any, cell: int) -> int:
    placed = int(world._placed[cell])
    return placed - 1 if placed else int(world._visible[cell]) & FOOD_HERE


def _food_underfoot(me: Any) -> Any:
    return me._food_here - 1


WORLD_METHODS = luck.RANDOM_METHODS | {
    method.__name__: method
    for method in (everyone, all_others, others, near, individual, choice, food_type, set_food)
}
INDIVIDUAL_METHODS = {"food_type": property(_food_underfoot)}

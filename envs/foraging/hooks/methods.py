"""What a hook can ask of `world` and of an individual, in the same Python as the hook."""

from typing import Any

from handaxe.envs.compiler.groups import group
from handaxe.envs.compiler.records import slot_of
from handaxe.envs.core.luck import RANDOM_METHODS, choice
from handaxe.envs.foraging.generations import spin
from handaxe.envs.foraging.sight import FOOD_HERE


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
    return choice(world, candidates) if candidates else me


def others(world: Any, me: Any) -> Any:
    cell = me.row * world.size + me.column
    first, count = int(world._cells[cell, 0]), int(world._cells[cell, 1])
    here, place = world._order[first : first + count], int(world._place[slot_of(me)]) - first
    listed = 0 <= place < len(here) and here[place] == slot_of(me)
    return group(world, here, place if listed else -1)


def food_type(world: Any, row: int, column: int) -> int:
    return (int(world._visible[row % world.size, column % world.size]) & FOOD_HERE) - 1


def _food_underfoot(me: Any) -> Any:
    return me._food_here - 1


WORLD_METHODS = RANDOM_METHODS | {
    method.__name__: method for method in (everyone, all_others, others, food_type)
}
INDIVIDUAL_METHODS = {"food_type": property(_food_underfoot)}

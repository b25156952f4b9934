"""Seasons, and the sources that they bring."""

from typing import Any

from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.foraging.life_cycle import REFILL, SEASON_ENDS, SETTLE_FOOD, call, hooked
from handaxe.envs.foraging.sight import FOOD_HERE, look_underfoot, show_food
from handaxe.envs.foraging.state import SEASON, SEASON_AGE, World
from handaxe.envs.streams import below, next_bits


@inline
def age_season(world: World) -> None:
    """Count a step of this season, and turn to the next if it is over."""
    tally = world.tally
    if world.rules.fixed_season >= 0:
        return
    tally[SEASON_AGE] += 1
    ends = tally[SEASON_AGE] >= world.rules.season_length
    if hooked(world, SEASON_ENDS):
        world.parts.answers[0] = ends
        call(world, SEASON_ENDS)
        ends = world.parts.answers[0] != 0
    if ends:
        tally[SEASON], tally[SEASON_AGE] = (tally[SEASON] + 1) % world.rules.food_types, 0


@inline
def refill(world: World, exhausted: int) -> None:
    """Clear that many of `Scratch.exhausted`. Put new sources on uniformly chosen empty cells."""
    rules, grid, stream, cleared = world.rules, world.grid, world.stream, world.scratch.exhausted
    call(world, SETTLE_FOOD)
    vacant = _count_vacant(world)
    for cell in cleared[:exhausted]:
        shown = grid.visible[cell] & FOOD_HERE
        if shown and grid.food[cell] == 0:  # unless a hook has since set its food
            grid.sources[shown - 1] -= 1
            grid.unlocked[cell] = False
            _list_as_empty(world, vacant, cell)
            vacant += 1
    untried = vacant  # the cells that a hook has not allowed wait behind these
    while untried and grid.food.size - vacant < rules.food_sources:
        place = below(next_bits(stream), untried)
        untried -= 1
        cell = grid.empty[place]
        _list_as_empty(world, place, grid.empty[untried])
        food_type, units = _type_wanted(world), 1 + below(next_bits(stream), rules.max_food)
        if hooked(world, REFILL):
            source = world.parts.source
            source[0], source[1] = cell // rules.size, cell % rules.size
            source[2], source[3], source[4] = food_type, units, True
            call(world, REFILL)
            if not source[4]:
                _list_as_empty(world, untried, cell)
                continue
            food_type, units = source[2], source[3]
        vacant -= 1
        if untried < vacant:
            _list_as_empty(world, untried, grid.empty[vacant])
        grid.sources[food_type] += 1
        grid.food[cell] = units
        show_food(rules, grid, cell, 1 + food_type)
    # Done last, because a cell that was refilled at once need not be announced to its neighbours.
    for cell in cleared[:exhausted]:
        if grid.food[cell] == 0:
            show_food(rules, grid, cell, 0)


@inline
def _type_wanted(world: World) -> Any:
    """The season's until that has its share, and then the rarest other: of those, the next due."""
    sources, season, types = world.grid.sources, world.tally[SEASON], world.rules.food_types
    if sources[season] < world.rules.seasonal_sources:
        return season
    rarest = (season + 1) % types
    for later in range(2, types):
        if sources[(season + later) % types] < sources[rarest]:
            rarest = (season + later) % types
    return rarest


@inline
def _count_vacant(world: World) -> Any:
    vacant = world.grid.food.size
    for count in world.grid.sources:
        vacant -= count
    return vacant


@inline
def _list_as_empty(world: World, place: int, cell: Any) -> None:
    world.grid.empty[place] = cell
    if hooked(world, SETTLE_FOOD):
        world.parts.place_in_empty[cell] = place


@kernel
def settle_food(world: World, _: int, before_meal: int, __: int, ___: int) -> None:
    """`world.set_food` wrote units, and listed the cells whose type changed. Do all the rest."""
    grid, parts, vacant = world.grid, world.parts, _count_vacant(world)
    for cell in parts.changed[1 : 1 + parts.changed[0]]:
        before = grid.visible[cell] & FOOD_HERE
        after = parts.placed[cell] - 1 if grid.food[cell] else 0
        parts.placed[cell] = 0
        if before == after:
            continue
        if before:
            grid.sources[before - 1] -= 1
        else:
            place = _find_in_empty(world, cell, vacant)
            vacant -= 1
            _list_as_empty(world, place, grid.empty[vacant])
        if after:
            grid.sources[after - 1] += 1
        else:
            _list_as_empty(world, vacant, cell)
            vacant += 1
        grid.unlocked[cell] = False
        show_food(world.rules, grid, cell, after)
    if before_meal and parts.changed[0]:
        look_underfoot(world)
    parts.changed[0] = 0


@inline
def _find_in_empty(world: World, cell: Any, vacant: int) -> Any:
    """The index of places is not saved, so it is made again whenever it proves out of date."""
    empty, places = world.grid.empty, world.parts.place_in_empty
    if places[cell] >= vacant or empty[places[cell]] != cell:
        for place in range(vacant):
            places[empty[place]] = place
    return places[cell]

"""Seasons, and the sources that they bring."""

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.foraging.life_cycle import REFILL, SEASON_ENDS, call, hooked
from handaxe.envs.foraging.sight import FOOD_HERE, show_food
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
        tally[SEASON], tally[SEASON_AGE] = 1 - tally[SEASON], 0


@inline
def refill(world: World, exhausted: int) -> None:
    """Clear that many of `Scratch.exhausted`. Put new sources on uniformly chosen empty cells."""
    rules, grid, stream, cleared = world.rules, world.grid, world.stream, world.scratch.exhausted
    cells, season = grid.food.size, world.tally[SEASON]
    vacant = cells - grid.sources[0] - grid.sources[1]
    for index in range(exhausted):
        cell = cleared[index]
        grid.sources[(grid.visible[cell] & FOOD_HERE) - 1] -= 1
        grid.unlocked[cell] = False
        grid.empty[vacant] = cell
        vacant += 1
    while cells - vacant < rules.food_sources:
        place = below(next_bits(stream), vacant)
        vacant -= 1
        cell, grid.empty[place] = grid.empty[place], grid.empty[vacant]
        food_type = season if grid.sources[season] < rules.seasonal_sources else 1 - season
        units = 1 + below(next_bits(stream), rules.max_food)
        if hooked(world, REFILL):
            source = world.parts.source
            source[0], source[1] = cell // rules.size, cell % rules.size
            source[2], source[3] = food_type, units
            call(world, REFILL)
            food_type, units = source[2], source[3]
        grid.sources[food_type] += 1
        grid.food[cell] = units
        show_food(rules, grid, cell, 1 + food_type)
    # Done last, because a cell that was refilled at once need not be announced to its neighbours.
    for index in range(exhausted):
        if grid.food[cleared[index]] == 0:
            show_food(rules, grid, cleared[index], 0)

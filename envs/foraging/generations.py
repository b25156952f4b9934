"""Who breeds and who dies under the life cycles of Wright and Fisher, and of Moran.

The two differ in one number, `Rules.replaced`: at the end of a generation all die, or one does. The
world has that many spare slots, so the dying stay whole until every child has been made.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import WIDTH, as_bits, load, store, where
from handaxe.envs.foraging.life_cycle import FITNESS, call
from handaxe.envs.foraging.state import POPULATION, STEP, World, groups
from handaxe.envs.streams import Stream, below, next_bits, unit


@inline
def draw_generation(world: World) -> tuple[int, int]:
    """Mark the dying, and list the parents. Returns the numbers of deaths and births."""
    rules, agents, scratch = world.rules, world.agents, world.scratch
    population = world.tally[POPULATION]
    ends = population > 0 and (world.tally[STEP] + 1) % rules.generation_steps == 0
    deaths = min(rules.replaced, population) if ends else 0
    for start in groups(world):
        store(agents.died, start, load(agents.alive, start) & (deaths == population))
    if not ends:
        return 0, 0
    for start in groups(world):
        energy = load(agents.energy, start)
        store(scratch.fitness, start, where(load(agents.alive, start) & (energy > 0), energy, 0.0))
    call(world, FITNESS)
    _build_wheel(world)
    births = rules.max_population - population + deaths
    for birth in range(births):
        place = spin(scratch.wheel, scratch.guide, population, world.stream)
        scratch.parents[birth] = scratch.queue[place]
    if deaths < population:
        agents.died[scratch.queue[below(next_bits(world.stream), population)]] = True
    return deaths, births


@inline
def end_generation(world: World) -> None:
    """The dying leave, and any survivors begin to gather anew."""
    agents = world.agents
    for start in groups(world):
        alive = load(agents.alive, start) & ~load(agents.died, start)
        store(agents.alive, start, alive)
        survives = alive & (load(agents.age, start) > 0)
        store(agents.energy, start, where(survives, 0.0, load(agents.energy, start)))


@inline
def _build_wheel(world: World) -> None:
    """List the living in `Scratch.queue`, and give each its stretch of the roulette wheel.

    `wheel` has the running totals of fitness, scaled to end at the size of the population.
    `guide[k]` is the first place whose total is above k, from which a search has few steps to go.
    """
    scratch, count, total = world.scratch, 0, 0.0
    wheel, guide = scratch.wheel, scratch.guide
    for start in groups(world):
        if as_bits(load(world.agents.alive, start)):
            for slot in range(start, start + WIDTH):
                total += scratch.fitness[np.uint64(slot)]
                scratch.queue[np.uint64(count)], wheel[np.uint64(count)] = slot, total
                count += world.agents.alive[np.uint64(slot)]
    for place in range(count):  # if nobody has gathered anything, all are equal
        wheel[place] = wheel[place] / total * count if total else place + 1.0
        guide[place] = 0
    for place in range(count):
        guide[np.uint64(np.ceil(wheel[place]))] = place + 1
    furthest = 0
    for point in range(count):
        guide[point] = furthest = max(furthest, guide[point])


@inline
def spin(wheel: NDArray[np.float64], guide: NDArray[np.int32], count: int, stream: Stream) -> Any:
    """The place, among the `count` living, of one who is drawn in proportion to fitness."""
    point = unit(next_bits(stream)) * count
    place = np.uint64(guide[np.uint64(point)])
    place += np.uint64(wheel[place] <= point)  # the usual step, with no branch to mispredict
    while wheel[place] <= point:
        place += np.uint64(1)
    return np.int64(place)

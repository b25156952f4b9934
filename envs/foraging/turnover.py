"""Deaths, births and the cull.

In the continuous life cycle the cull is decided before any newborn gets a slot, so no brain is
copied for a child that would not live. In no life cycle does a child take the slot of another
child's parent, so a learner may copy brains one by one or all at once.
"""

from typing import Any

import numpy as np

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import (
    WIDTH,
    as_bits,
    convert,
    count_bits,
    load,
    lowest_bit,
    prefetch,
    store,
    where,
)
from handaxe.envs.foraging.generations import draw_generation, end_generation
from handaxe.envs.foraging.heredity import bear
from handaxe.envs.foraging.life_cycle import (
    BEFORE_BIRTHS,
    BEFORE_CULL,
    BIRTH_CHANCE,
    CHOOSE_MATE,
    DEATH_CHANCE,
    ORDER_BIRTHS,
    call,
    call_with,
    hooked,
)
from handaxe.envs.foraging.loci import genotype
from handaxe.envs.foraging.state import (
    BIRTHS,
    CACHED_SLOTS,
    CULLED,
    DEATHS,
    EXTENT,
    NEWBORN,
    NEXT_ID,
    NOBODY,
    OBITUARIES,
    POPULATION,
    STEP,
    World,
    groups,
    list_slots,
)
from handaxe.envs.streams import Stream, below, lane_bits, next_bits, skipped, two_units

FOUNDER_ENERGY = 50  # at most
_BIRTHS_AHEAD = 12  # whose parents and slots are on their way from memory


@inline
def turn_over(world: World) -> None:
    """Flag the dead in `Agents.died`. List the births in `Scratch.children`, `parents`, `mates`."""
    rules, tally = world.rules, world.tally
    tally[NEWBORN] = 0
    if rules.immortal:
        return
    deaths, births = draw_generation(world) if rules.replaced else _draw_fates(world)
    if rules.replaced and not births:
        return
    population = tally[POPULATION] - deaths + births
    surplus = max(population - rules.max_population, 0)
    shortfall = min(max(rules.min_population - population, 0), deaths)
    if hooked(world, BEFORE_CULL):
        call_with(world, BEFORE_CULL, births, 0, 0)
    _cull(world, births, surplus)
    if world.obituaries.size:
        _write_obituaries(world)
    if hooked(world, BEFORE_BIRTHS):
        call_with(world, BEFORE_BIRTHS, surplus, 0, 0)
    newborn = _reuse_parents_slots(world, births)
    if shortfall:
        _replace_the_dead(world, newborn, shortfall)
    _find_slots(world, newborn + shortfall)
    tally[NEWBORN] = newborn + shortfall
    call(world, CHOOSE_MATE)
    _give_birth(world, newborn)
    if rules.replaced:
        end_generation(world)
    tally[POPULATION] = population - surplus + shortfall
    tally[BIRTHS] += births + shortfall
    tally[DEATHS] += deaths
    tally[CULLED] += surplus


@inline
def _give_birth(world: World, of_own_parents: int) -> None:
    """Parts may ask for a random order. Each child gets the same id and mutation in any order."""
    scratch, tally, count = world.scratch, world.tally, world.tally[NEWBORN]
    first_id, luck = tally[NEXT_ID], world.stream[0]
    call(world, ORDER_BIRTHS)
    for turn in range(count):
        if world.rules.slots > CACHED_SLOTS:
            ahead = min(turn + _BIRTHS_AHEAD, count - 1)
            _fetch(world, np.int64(scratch.parents[ahead]), np.int64(scratch.children[ahead]))
        birth = np.int64(scratch.queue[turn]) if hooked(world, ORDER_BIRTHS) else turn
        tally[NEXT_ID], world.stream[0] = first_id + birth, skipped(luck, birth)
        child, parent = np.int64(scratch.children[birth]), np.int64(scratch.parents[birth])
        energy = world.agents.energy[np.uint64(parent if birth < of_own_parents else child)]
        energy = 0.0 if world.rules.replaced else energy
        bear(world, child, parent, np.int64(scratch.mates[birth]), energy)
    tally[NEXT_ID], world.stream[0] = first_id + count, skipped(luck, count)


@inline
def _fetch(world: World, parent: Any, child: Any) -> None:
    agents = world.agents
    for slot in (parent, child):
        for place in (agents.row, agents.column):
            prefetch(place, slot)
        for amounts in (agents.energy, agents.aptitude):
            prefetch(amounts, slot)
        prefetch(agents.id, slot)
    prefetch(agents.skill, child)
    prefetch(agents.parent, child)


@inline
def found(world: World, founders: int) -> None:
    """Fill the first slots of an empty world."""
    rules, agents = world.rules, world.agents
    for slot in range(founders):
        agents.aptitude[slot] = agents.skill[slot] = rules.initial_aptitude
        agents.energy[slot] = 0 if rules.replaced else _founder_energy(world.stream)
        agents.row[slot] = below(next_bits(world.stream), rules.size)
        agents.column[slot] = below(next_bits(world.stream), rules.size)
        bear(world, slot, slot, slot, agents.energy[slot])
    world.tally[POPULATION] = founders
    world.tally[EXTENT] = min(-(-founders // WIDTH) * WIDTH, agents.alive.size)


@inline
def _founder_energy(stream: Stream) -> Any:
    return 1 + below(next_bits(stream), FOUNDER_ENERGY)


@inline
def _draw_fates(world: World) -> tuple[int, int]:
    """Kill those who die of age, and list the survivors who give birth. Returns both counts."""
    rules, agents, parts = world.rules, world.agents, world.parts
    asked = hooked(world, DEATH_CHANCE) or hooked(world, BIRTH_CHANCE)
    if asked:
        for start in groups(world):
            age = convert(load(agents.age, start), np.float64)
            store(parts.answers, start, age / rules.max_age)
            store(parts.birth_chances, start, load(agents.energy, start) / rules.max_energy)
        call(world, DEATH_CHANCE)
        call(world, BIRTH_CHANCE)
    key = next_bits(world.stream)
    deaths = births = 0
    for start in groups(world):
        for_death, for_birth = two_units(lane_bits(key, start))
        alive, energy = load(agents.alive, start), load(agents.energy, start)
        if asked:
            dies = for_death < load(parts.answers, start)
            breeds = for_birth < load(parts.birth_chances, start)
        else:  # the same, without dividing
            dies = for_death * rules.max_age < convert(load(agents.age, start), np.float64)
            breeds = for_birth * rules.max_energy < energy
        dies, survives = alive & dies, alive & ~dies
        breeds &= survives & (energy > 1.0)
        store(agents.alive, start, survives)
        store(agents.died, start, dies)
        store(agents.energy, start, where(breeds, energy * 0.5, energy))
        deaths += count_bits(as_bits(dies))
        births = list_slots(world.scratch.parents, births, start, as_bits(breeds))
    return deaths, births


@inline
def _cull(world: World, births: int, surplus: int) -> None:
    """Kill uniformly among survivors and newborns, drawing again on a miss."""
    agents, parents, extent = world.agents, world.scratch.parents, world.tally[EXTENT]
    while surplus > 0:
        victim = below(next_bits(world.stream), extent + births)
        if victim >= extent:
            surplus -= parents[victim - extent] != NOBODY
            parents[victim - extent] = NOBODY
        elif agents.alive[victim]:
            agents.alive[victim], agents.died[victim] = False, True
            surplus -= 1


@inline
def _write_obituaries(world: World) -> None:
    agents, traits, types = world.agents, world.parts.traits, world.rules.food_types
    for start in groups(world):
        dead = as_bits(load(agents.died, start))
        while dead:
            slot, dead = start + lowest_bit(dead), dead & (dead - 1)
            row = world.obituaries[world.tally[OBITUARIES]]
            row[0], row[1] = agents.id[slot], agents.parent[slot]
            row[2], row[3], row[4] = agents.aptitude[slot], agents.skill[slot], agents.age[slot]
            for food_type in range(types):
                row[5 + food_type] = agents.eaten[food_type, slot]
            row[5 + types] = world.tally[STEP]
            for column in range(len(traits)):
                row[6 + types + column] = traits[column, slot]
            column = 6 + types + len(traits)
            for locus in range(len(world.parts.loci)):
                for allele in world.parts.alleles[genotype(world, locus, slot)]:
                    row[column], column = allele, column + 1
            world.tally[OBITUARIES] += 1


@inline
def _reuse_parents_slots(world: World, births: int) -> int:
    """Drop the culled newborns, and give each orphan its parent's slot. Returns those left."""
    alive, children, parents = world.agents.alive, world.scratch.children, world.scratch.parents
    newborn = 0
    for birth in range(births):
        parent = parents[birth]
        if parent != NOBODY:
            parents[newborn] = parent
            children[newborn] = where(alive[parent], NOBODY, np.int64(parent))
            alive[parent] = True
            newborn += 1
    return newborn


@inline
def _replace_the_dead(world: World, first: int, shortfall: int) -> None:
    """List `shortfall` more births, from `first` on, each in a dead one's slot.

    The parents are drawn uniformly among the survivors who had a chance of a birth, or failing
    that among all survivors. Only if nobody has survived are the dead themselves the parents.
    Each child's energy, which is a founder's, is left in its slot.
    """
    agents, scratch = world.agents, world.scratch
    candidates = _list_survivors(world, True)
    if candidates == 0:
        candidates = _list_survivors(world, False)
    if candidates:
        for birth in range(first, first + shortfall):
            scratch.parents[birth] = scratch.queue[below(next_bits(world.stream), candidates)]
    dead = 0
    for start in groups(world):
        dead = list_slots(scratch.queue, dead, start, as_bits(load(agents.died, start)))
    for taken in range(shortfall):
        place = taken + below(next_bits(world.stream), dead - taken)
        slot, scratch.queue[place] = scratch.queue[place], scratch.queue[taken]
        scratch.children[first + taken] = slot
        if candidates == 0:
            scratch.parents[first + taken] = slot
        agents.alive[slot] = True
        agents.energy[slot] = _founder_energy(world.stream)


@inline
def _list_survivors(world: World, only_fertile: bool) -> int:
    """Put their slots into `Scratch.queue`, and return how many they are."""
    fertility = world.parts.birth_chances if hooked(world, BIRTH_CHANCE) else world.agents.energy
    count = 0
    for start in groups(world):
        chosen = load(world.agents.alive, start)
        if only_fertile:
            chosen &= load(fertility, start) > 0.0
        count = list_slots(world.scratch.queue, count, start, as_bits(chosen))
    return count


@inline
def _find_slots(world: World, newborn: int) -> None:
    """Give the other children the lowest free slots, which keeps a small population compact."""
    children, free = world.scratch.children, world.scratch.queue
    listed = start = 0
    while listed < newborn and start < world.rules.slots:
        listed = list_slots(free, listed, start, as_bits(~load(world.agents.alive, start)))
        start += WIDTH
    taken = 0
    for birth in range(newborn):
        needs_slot = children[birth] == NOBODY
        children[birth] = where(needs_slot, free[taken], children[birth])
        taken += needs_slot
    if taken:
        world.tally[EXTENT] = max(world.tally[EXTENT], (free[taken - 1] // WIDTH + 1) * WIDTH)


@inline
def shrink_extent(world: World) -> None:
    """Stop visiting the last slots once nobody is in them, and their deaths have been reported."""
    agents = world.agents
    while world.tally[EXTENT] > 0:
        start = world.tally[EXTENT] - WIDTH
        if as_bits(load(agents.alive, start) | load(agents.died, start)):
            return
        world.tally[EXTENT] = start

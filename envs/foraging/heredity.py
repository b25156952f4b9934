"""What a child gets from its parents."""

from typing import Any

import numpy as np

from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.core.draws import normal
from handaxe.envs.foraging.life_cycle import AT_BIRTH, call_with, hooked
from handaxe.envs.foraging.loci import genotype, inherit_loci
from handaxe.envs.foraging.skill import clipped
from handaxe.envs.foraging.state import (
    ACQUIRED,
    HERITABLE,
    MATERNAL,
    MATES_ID,
    NEXT_ID,
    UNIFORM,
    World,
)
from handaxe.envs.foraging.traits import BOUNDS
from handaxe.envs.streams import Stream, next_bits, unit

_REFLECT, _WRAP = map(BOUNDS.index, ("reflect", "wrap"))


@inline
def bear(world: World, child: Any, parent: Any, mate: Any, energy: float) -> None:
    """Make a newborn in the slot `child`, which may be its parent's.

    Without sex, `mate` is the parent again.
    """
    rules, agents = world.rules, world.agents
    if hooked(world, AT_BIRTH) and child == parent:
        spare = agents.alive.size - 1
        _copy(world, parent, spare)
        parent, mate = spare, spare if mate == parent else mate
    _inherit_traits(world, child, parent, mate)
    if len(world.parts.loci) and agents.id[parent] >= 0:  # founders have been dealt their alleles
        inherit_loci(world, child, parent, mate)
    source = agents.skill if rules.lamarckian and not rules.neutral_aptitude else agents.aptitude
    inherited = (source[np.uint64(parent)] + source[np.uint64(mate)]) / 2
    aptitude = clipped(_mutated(inherited, rules.aptitude_mutation, world.stream))
    young, old = np.uint64(child), np.uint64(parent)
    agents.aptitude[young] = aptitude
    agents.skill[young] = skill = rules.initial_aptitude if rules.neutral_aptitude else aptitude
    agents.energy[young] = energy
    agents.gains_skill[young] = agents.gains_skill[old]
    agents.row[young], agents.column[young] = agents.row[old], agents.column[old]
    agents.age[young] = 0
    for food_type in range(rules.food_types):
        agents.eaten[food_type, young] = 0
    agents.parent[young] = agents.id[old]
    agents.id[young] = world.tally[NEXT_ID]
    world.tally[NEXT_ID] += 1
    agents.alive[young] = True
    if hooked(world, AT_BIRTH):
        call_with(world, AT_BIRTH, child, parent, mate)
        if agents.skill[young] == skill and not rules.neutral_aptitude:
            agents.skill[young] = agents.aptitude[young]  # which a hook may have changed


@kernel
def breed_true(world: World, _: int, child: int, __: int, ___: int) -> None:
    """Give a newborn the values of its line. This is linked before and after the parts' `at_birth`.

    A row of `Parts.true_types` has the row of the trait that tells the line, a column among the
    traits and then the alleles (or -1 for aptitude), and that column's value in each line.
    """
    agents, parts = world.agents, world.parts
    for row in range(len(parts.true_types)):
        line, column = int(parts.true_types[row, 0]), int(parts.true_types[row, 1])
        value = parts.true_types[row, 2 + int(parts.traits[line, child])]
        if column < 0:
            if agents.skill[child] == agents.aptitude[child] and not world.rules.neutral_aptitude:
                agents.skill[child] = value
            agents.aptitude[child] = value
        elif column < len(parts.traits):
            parts.traits[column, child] = value
        else:
            place = column - len(parts.traits)
            for locus in range(len(parts.loci)):
                copies = genotype(world, locus, child)
                if 0 <= place < copies.stop - copies.start:
                    parts.alleles[copies.start + place] = value
                place -= copies.stop - copies.start


@inline
def _mutated(value: float, size: float, stream: Stream) -> Any:
    return value + size * (2.0 * unit(next_bits(stream)) - 1.0)


@inline
def _inherit_traits(world: World, child: int, parent: int, mate: int) -> None:
    traits, heredity, stream = world.parts.traits, world.parts.heredity, world.parts.stream
    donor = parent
    for column in range(len(traits)):
        rule, value = heredity[column, 0], traits[column, parent]
        if rule == ACQUIRED:
            value = heredity[column, 1]
        elif rule == MATES_ID:
            value = world.agents.id[mate]
        elif rule != MATERNAL:
            if rule == HERITABLE:
                either = mate != parent and not lacks(world, mate, column)
                donor = mate if either and unit(next_bits(stream)) < 0.5 else parent
            value, size, rate = traits[column, donor], heredity[column, 2], heredity[column, 5]
            if rate == UNIFORM:
                value = _mutated(value, size, stream)
            elif rate == 1 or unit(next_bits(stream)) < rate:
                value += size * normal(stream)
            value = bounded(value, heredity[column, 3], heredity[column, 4], heredity[column, 6])
        traits[column, child] = value


@inline
def bounded(value: float, low: float, high: float, bounds: float) -> float:
    span = high - low
    if bounds == _WRAP and not low <= value <= high:
        value = low + (value - low) % span
    elif bounds == _REFLECT and span > 0 and not low <= value <= high:
        # Measured from the end that was passed, since the other may be too far off to be exact.
        past = max(low - value, value - high) % (2 * span)
        inside = min(past, 2 * span - past)
        value = low + inside if value < low else high - inside
    return min(max(value, low), high)


@inline
def lacks(world: World, slot: int, column: int) -> Any:
    parts = world.parts
    if parts.lacking.size == 0:
        return False
    return parts.lacking[column, int(parts.traits[parts.kind_column, slot])]


@inline
def _copy(world: World, old: int, new: int) -> None:
    """All that a hook can read of an individual."""
    agents, traits = world.agents, world.parts.traits
    for counts in (agents.row, agents.column, agents.age):
        counts[new] = counts[old]
    for food_type in range(world.rules.food_types):
        agents.eaten[food_type, new] = agents.eaten[food_type, old]
    for amounts in (agents.energy, agents.aptitude, agents.skill):
        amounts[new] = amounts[old]
    agents.id[new], agents.parent[new] = agents.id[old], agents.parent[old]
    agents.action[new], agents.reward[new] = agents.action[old], agents.reward[old]
    agents.gains_skill[new] = agents.gains_skill[old]
    world.scratch.food_here[new] = world.scratch.food_here[old]
    for column in range(len(traits)):
        traits[column, new] = traits[column, old]
    for locus in range(len(world.parts.loci)):
        source, target = genotype(world, locus, old), genotype(world, locus, new)
        for place in range(source.stop - source.start):
            world.parts.alleles[target.start + place] = world.parts.alleles[source.start + place]

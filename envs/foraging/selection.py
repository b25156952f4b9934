"""Price's equation: how far deaths, births, the cull and migration have each moved a mean.

A mean is taken anew after each event, with every newborn at its parents' value, and what the event
has added goes into `Parts.ledger`. Whatever else moves the mean is transmission. The kernels are
linked as hooks are, so a world that follows no trait never calls or compiles them.
"""

from typing import Any

import numpy as np

from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.lanes import as_bits, count_bits, load, lowest_bit, spread, total, where
from handaxe.envs.foraging.census import carriers
from handaxe.envs.foraging.heredity import lacks
from handaxe.envs.foraging.loci import genotype
from handaxe.envs.foraging.state import NEWBORN, NOBODY, World, groups

# The columns of `Parts.ledger`: four running totals, and the mean after the latest event.
LEDGER = ("survival", "fecundity", "cull", "migration", "latest")
SURVIVAL, FECUNDITY, CULL, MIGRATION, LATEST = range(len(LEDGER))
NO_TERM = -1
# The columns of `Parts.followed`. A share has a VALUE, the allele or kind that counts; a mean has
# -1. The last three last for one step.
FOLLOWED = SOURCE, PLACE, VALUE, SURVIVORS_SUM, SURVIVORS, CONCEIVED = range(6)
APTITUDE, TRAIT, LOCUS = range(3)  # the sources. PLACE is a row of the traits, or a locus.


@kernel
def before_cull(world: World, _: int, births: int, __: int, ___: int) -> None:
    for row in range(len(world.parts.followed)):
        living_sum, living = _add_up(world, row, False)
        dead_sum, dead = _add_up(world, row, True)
        if not world.rules.replaced:  # under generations the dying still count as alive
            living_sum, living = living_sum + dead_sum, living + dead
        _book(world, row, NO_TERM, living_sum, living)
        followed = world.parts.followed[row]
        followed[SURVIVORS_SUM], followed[SURVIVORS] = living_sum - dead_sum, living - dead
        followed[CONCEIVED] = births
        _book(world, row, SURVIVAL, followed[SURVIVORS_SUM], followed[SURVIVORS])
        _book_with_children(world, row, FECUNDITY, births, world.scratch.parents)


@kernel
def after_cull(world: World, _: int, surplus: int, __: int, ___: int) -> None:
    for row in range(len(world.parts.followed) if surplus else 0):
        followed = world.parts.followed[row]
        followed[SURVIVORS_SUM], followed[SURVIVORS] = _add_up(world, row, False)
        _book_with_children(world, row, CULL, int(followed[CONCEIVED]), world.scratch.parents)


@kernel
def after_mating(world: World, _: int, __: int, ___: int, ____: int) -> None:
    """Half of a child is now its second parent's, and `min_population` may have added children."""
    if world.rules.sexual or world.rules.min_population:
        for row in range(len(world.parts.followed)):
            _book_with_children(world, row, FECUNDITY, world.tally[NEWBORN], world.scratch.mates)


@kernel
def between_steps(world: World, term: int) -> None:
    for row in range(len(world.parts.followed)):
        living_sum, living = _add_up(world, row, False)
        _book(world, row, term, living_sum, living)


@inline
def _book(world: World, row: int, term: int, values: float, count: float) -> None:
    """A mean of nobody stays where it was. So when all die, no trait has helped to survive."""
    ledger = world.parts.ledger[row]
    if count > 0:
        if term != NO_TERM:
            ledger[term] += values / count - ledger[LATEST]
        ledger[LATEST] = values / count


@inline
def _book_with_children(world: World, row: int, term: int, births: int, mates: Any) -> None:
    followed = world.parts.followed[row]
    source, place, value = int(followed[SOURCE]), int(followed[PLACE]), followed[VALUE]
    values, count = followed[SURVIVORS_SUM], followed[SURVIVORS]
    maternal = source == TRAIT and value >= 0  # a kind follows the parent who bore the child
    for birth in range(births):
        parent, mate = world.scratch.parents[birth], mates[birth]
        if parent == NOBODY or (source == TRAIT and lacks(world, parent, place)):
            continue
        inherited = _value_of(world, source, place, value, parent)
        if not (mate == parent or maternal or (source == TRAIT and lacks(world, mate, place))):
            inherited = (inherited + _value_of(world, source, place, value, mate)) / 2
        values, count = values + inherited, count + 1
    _book(world, row, term, values, count)


@inline
def _add_up(world: World, row: int, of_the_dead: bool) -> tuple[float, float]:
    """The sum of the values of the living, or of this step's dead, and how many have one."""
    followed, agents = world.parts.followed[row], world.agents
    source, place, value = int(followed[SOURCE]), int(followed[PLACE]), followed[VALUE]
    flags = agents.died if of_the_dead else agents.alive
    numbers = world.parts.traits[place] if source == TRAIT else agents.aptitude
    sums, shares, count = spread(0.0), 0.0, 0
    for start in groups(world):
        chosen = load(flags, start)
        if source == TRAIT:
            chosen = carriers(world, place, start, chosen)
        bits = as_bits(chosen)
        count += count_bits(bits)
        if value < 0:
            sums += where(chosen, load(numbers, start), 0.0)
        while bits and value >= 0:
            shares += _value_of(world, source, place, value, start + lowest_bit(bits))
            bits &= bits - 1
    return total(sums) + shares, float(count)


@inline
def _value_of(world: World, source: int, place: int, value: float, slot: Any) -> Any:
    if source == APTITUDE:
        return world.agents.aptitude[np.uint64(slot)]
    if source == TRAIT:
        number = world.parts.traits[place, np.uint64(slot)]
        return number if value < 0 else 1.0 * (number == value)
    copies, matches = genotype(world, place, np.int64(slot)), 0
    for copy in range(copies.start, copies.stop):
        matches += world.parts.alleles[np.uint64(copy)] == value
    return matches / (copies.stop - copies.start)

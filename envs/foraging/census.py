"""Statistics of the living, taken after the refill and before the deaths."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import (
    WIDTH,
    Lanes,
    as_bits,
    convert,
    count_bits,
    load,
    lowest_bit,
    maximum,
    spread,
    total,
    where,
)
from handaxe.envs.foraging.config import EATEN, ForagingConfig
from handaxe.envs.foraging.loci import ALLELES, RECORDED, count_alleles
from handaxe.envs.foraging.state import (
    AGENT_STEPS,
    APTITUDE_BINS,
    CULLED,
    EXTENT,
    POPULATION,
    SEASON,
    STEP,
    World,
    groups,
    list_slots,
)

# `split` is the specialization that the shift of the mean aptitude from 0.5 leaves unexplained.
MEANS = ("mean_aptitude", "mean_skill", "specialization", "mean_energy", "mean_age", "split")
RUNNING_TOTALS = ("agent_steps", "births", "deaths", "culled", *EATEN)
COUNTS = ("step", "population", "season", *RUNNING_TOTALS)  # of a world with the most types
_FIRST_EATEN = COUNTS.index(EATEN[0])
_USUAL_COUNTS = _FIRST_EATEN + ForagingConfig.food_types
MIDDLES = (np.arange(APTITUDE_BINS) + 0.5) / APTITUDE_BINS  # of the bins of aptitude


class Censuses(NamedTuple):
    """One row for each census."""

    counts: NDArray[np.int64]  # [census, `counts_of`]
    means: NDArray[np.float64]  # [census, `ForagingWorld.means`], which start with MEANS
    histogram: NDArray[np.int32]  # [census, bin] agents, for each of `ForagingWorld.histograms`


BYTES_PER_CENSUS = 8 * (_USUAL_COUNTS + len(MEANS)) + 4 * APTITUDE_BINS  # without traits' columns


def counts_of(config: ForagingConfig) -> tuple[str, ...]:
    return COUNTS[: _FIRST_EATEN + config.food_types]


def blank_censuses(
    rows: int, means: int = len(MEANS), counts: int = _USUAL_COUNTS, bins: int = APTITUDE_BINS
) -> Censuses:
    return Censuses(
        np.zeros((rows, counts), np.int64),
        np.zeros((rows, means)),
        np.zeros((rows, bins), np.int32),
    )


NO_CENSUS = blank_censuses(0)


@inline
def take_census(world: World, censuses: Censuses, row: int) -> None:
    agents, tally = world.agents, world.tally
    counts, means = censuses.counts[row], censuses.means[row]
    counts[0], counts[1], counts[2] = tally[STEP], tally[POPULATION], tally[SEASON]
    for place in range(AGENT_STEPS, CULLED + 1):
        counts[3 + place - AGENT_STEPS] = tally[place]
    for food_type in range(world.rules.food_types):
        counts[_FIRST_EATEN + food_type] = world.grid.consumed[food_type]

    aptitude = skill = specialization = energy = age = spread(0.0)
    for start in groups(world):
        alive, aptitudes = load(agents.alive, start), load(agents.aptitude, start)
        aptitude += where(alive, aptitudes, 0.0)
        skill += where(alive, load(agents.skill, start), 0.0)
        specialization += where(alive, maximum(aptitudes - 0.5, 0.5 - aptitudes), 0.0)
        energy += where(alive, load(agents.energy, start), 0.0)
        age += where(alive, convert(load(agents.age, start), np.float64), 0.0)
    sums = (total(aptitude), total(skill), total(specialization), total(energy), total(age))
    for column in range(len(sums)):
        means[column] = sums[column] / tally[POPULATION]
    means[len(sums)] = max(means[2] - abs(means[0] - 0.5), 0.0) if tally[POPULATION] else np.nan
    _count_aptitudes(world, censuses.histogram[row])
    _count_bins(world, censuses.histogram[row][APTITUDE_BINS:])
    place, parts = _count_traits(world, means), world.parts
    for locus in range(len(parts.loci)):
        if parts.loci[locus, RECORDED]:
            first, place = place, place + int(parts.loci[locus, ALLELES])
            count_alleles(world, locus, means[first:place])
    for number in range(parts.recorded.size):
        means[place + number] = parts.recorded[number]


@inline
def _count_aptitudes(world: World, histogram: NDArray[np.int32]) -> None:
    """Few slots change their bin from one census to the next, so only those are counted again."""
    agents, scratch, counted, changed = world.agents, world.scratch, world.scratch.histogram, 0
    for start in range(0, max(world.tally[EXTENT], counted[-1]), WIDTH):
        bins = _bin(load(agents.alive, start), load(agents.aptitude, start))
        moved = as_bits(bins != load(scratch.binned, start))
        changed = list_slots(scratch.queue, changed, start, moved)
    for slot in scratch.queue[:changed]:
        counted[np.uint32(scratch.binned[slot])] -= 1
        scratch.binned[slot] = _bin(agents.alive[slot], agents.aptitude[slot])
        counted[np.uint32(scratch.binned[slot])] += 1
    counted[-1] = world.tally[EXTENT]
    for place in range(1, APTITUDE_BINS):
        histogram[place] = counted[place]


@inline
def _bin(alive: Lanes, aptitude: Lanes) -> Lanes:
    """No aptitude is as low as the first bin, so that is where the dead go."""
    return where(alive, convert(aptitude * APTITUDE_BINS, np.int32), 0)


@inline
def _count_bins(world: World, histogram: NDArray[np.int32]) -> None:
    """The histograms of traits, one after another."""
    parts, first = world.parts, 0
    for place in range(histogram.size):
        histogram[place] = 0
    for counted in range(len(parts.histograms)):
        column, bins = parts.histograms[counted, 0], parts.histograms[counted, 1]
        low, high = parts.heredity[column, 3], parts.heredity[column, 4]
        for start in groups(world):
            bits = as_bits(carriers(world, column, start, load(world.agents.alive, start)))
            while bits:
                value = parts.traits[column, start + lowest_bit(bits)]
                place = (
                    int(min((value - low) / (high - low) * bins, bins - 1)) if value > low else 0
                )
                histogram[first + place] += 1
                bits &= bits - 1
        first += bins


@inline
def _count_traits(world: World, means: NDArray[np.float64]) -> int:
    """Returns the first place in `means` after those of the traits."""
    counted, place = world.parts.counted, len(MEANS)
    for statistic in range(len(counted)):
        column, kind = counted[statistic, 0], counted[statistic, 1]
        trait, sums, count = world.parts.traits[column], spread(0.0), 0
        for start in groups(world):
            chosen = carriers(world, column, start, load(world.agents.alive, start))
            values = load(trait, start)
            terms = values if kind < 0 else where(values == kind, 1.0, 0.0)
            sums += where(chosen, terms, 0.0)
            count += count_bits(as_bits(chosen))
        means[place] = mean = total(sums) / count
        place += 1
        if kind < 0:
            sums = spread(0.0)
            for start in groups(world):
                chosen = carriers(world, column, start, load(world.agents.alive, start))
                deviations = where(chosen, load(trait, start) - mean, 0.0)
                sums += deviations * deviations
            means[place] = np.sqrt(total(sums) / count)
            place += 1
    return place


@inline
def carriers(world: World, column: int, start: int, among: Lanes) -> Lanes:
    """Those whose kind has this trait."""
    parts = world.parts
    for kind in range(parts.lacking.shape[1]):
        if parts.lacking[column, kind]:
            among &= load(parts.traits[parts.kind_column], start) != kind
    return among

"""Whether a rare mutant can spread among residents who breed true."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import optimize

from handaxe.envs.core.progress import progress_bar
from handaxe.envs.foraging.config import HIGHEST_SKILL, LOWEST_SKILL
from handaxe.theory.arguments import Floats
from handaxe.theory.foragers.community import Community
from handaxe.theory.foragers.habitat import TINY
from handaxe.theory.foragers.invasibility import (
    Invasibility,
    SingularAptitude,
    pairwise,
    singular_values,
)
from handaxe.theory.foragers.life import Genotypes, Resolution, genotypes
from handaxe.theory.foragers.settings import NotModelled, Settings

LONGEST_CYCLE = 20_000  # steps
_PATIENCE = 200  # stretches of whole cycles, in which a community has to settle
# A mutant may dwindle for a whole season, so its survival curve has to be right far into the tail.
_RESOLUTION = Resolution(energies=10, age_modes=5, skill_spacing=0.1)
_SETTLED = 2e-6  # a change of growth rate
_NEAR = 0.025  # the step in aptitude over which slopes and curvatures are taken
_GAINS_TRIED = (0.01, 0.05, 0.1, 0.15, 0.225, 0.3, 0.45, 0.9)


class ResidentsDieOut(ValueError):
    """The residents cannot persist, so there is nothing to invade."""


def growth_rates(settings: Settings, mutants: Genotypes, residents: Genotypes) -> Floats:
    """The logarithm of each mutant's growth over a cycle of seasons, divided by its steps.

    The mutants live beside the residents without harming them until both have settled into the
    cycle, which is a power iteration for the leading Floquet multiplier. A growing line
    would end as one clump that starves itself. Its kin are therefore counted as if it did not
    grow, which gives the rate with which it sets out.
    """
    if settings.cycle > LONGEST_CYCLE:
        raise NotModelled(f"invasion is not modelled at a season_length over {LONGEST_CYCLE // 2}")
    rare = np.repeat([True, False], [mutants.gains.size, residents.gains.size])
    # Starting at the cap, or at a hundred to a cell, settles sooner than starting from founders.
    start = min(settings.max_population, 100 * settings.cells) / residents.gains.size
    everyone = Genotypes._make(map(np.concatenate, zip(mutants, residents, strict=True)))
    community = Community(settings, everyone, np.full(rare.size, start), _RESOLUTION, rare=rare)
    stretch = settings.stretch(100)
    rates, lost = np.full(rare.size, np.inf), np.zeros(rare.size, bool)
    with progress_bar("Settling", 0) as advance:
        advance.counted = False
        for done in range(_PATIENCE):
            advance.total = max(done + 1, 4) * stretch  # how many it takes is not known
            before, logs = community.numbers[~rare].sum(), np.zeros(rare.size)
            for _ in range(stretch):
                community.feed()
                community.renew(community.life_cycle.turn_over())
                numbers = community.numbers
                if numbers[~rare].sum() < 1:
                    raise ResidentsDieOut(f"residents of aptitude {residents.aptitudes} die out")
                lost |= numbers == 0
                factors = np.where(rare & ~lost, start / np.maximum(numbers, TINY), 1.0)
                community.scale(factors)
                logs -= np.log(factors)
                advance(1)
            resident_growth = np.log(community.numbers[~rare].sum() / before)
            # The residents' growth ends at 0. Taking it off cancels much that is yet to settle.
            earlier, rates = rates, np.where(rare & ~lost, logs - resident_growth, 0) / stretch
            if np.isfinite(earlier).all():  # the first stretch shows the start, and no trend
                community.trend = np.exp(np.maximum(rates, 0))
            steady = abs(resident_growth) < 10 * _SETTLED * stretch
            if steady and np.allclose(earlier, rates, 5e-3, _SETTLED):
                return np.where(lost[rare], -np.inf, rates[rare])
    raise NotModelled(f"residents of aptitude {residents.aptitudes} settle into no regular cycle")


def invasibility(settings: Settings, points: int) -> Invasibility:
    return pairwise(partial(_among, settings), np.linspace(LOWEST_SKILL, HIGHEST_SKILL, points))


def singular_aptitudes(settings: Settings) -> list[SingularAptitude]:
    tried = np.linspace(LOWEST_SKILL + _NEAR, HIGHEST_SKILL - _NEAR, 10)
    return singular_values(partial(_among, settings), tried, _NEAR)


def critical_cost(settings: Settings) -> float:
    rigid = replace(settings, skill_gain=0.0, plasticity=None)
    stable = [point.aptitude for point in singular_aptitudes(rigid) if point.kind == "stable"]
    residents = genotypes(rigid, stable or [LOWEST_SKILL, HIGHEST_SKILL], 0.0)
    aptitudes = np.union1d(np.linspace(LOWEST_SKILL, HIGHEST_SKILL, 5), stable)
    mutants = genotypes(rigid, aptitudes[:, None], _GAINS_TRIED)

    @cache
    def best(cost: float) -> float:
        nonlocal mutants
        rates = growth_rates(rigid, mutants._replace(costs=cost * mutants.gains), residents)
        highest = max((rates / mutants.gains).max(), -1)
        advance(1)
        if highest > 0:  # only dearer costs are still to be tried, at which the others fail too
            mutants = Genotypes._make(array[rates > 0] for array in mutants)
        return float(highest)

    with progress_bar("Critical cost", 8) as advance:  # about so many costs are tried
        advance.counted = False
        low = settings.food_energy
        if best(low) <= 0:
            low = 0.0
        if best(low) <= _SETTLED:
            return low
        high = 2 * low or settings.food_energy
        while best(high) > 0:
            low, high = high, 2 * high
        return float(f"{optimize.brentq(best, low, high, rtol=5e-3):.3g}")


def _among(settings: Settings, mutants: Floats, resident: float) -> Floats:
    both = (genotypes(settings, group, settings.initial_gain) for group in (mutants, resident))
    try:
        return growth_rates(settings, *both)
    except ResidentsDieOut:
        return np.full(mutants.size, np.nan)

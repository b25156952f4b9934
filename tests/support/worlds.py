"""Small constructed foraging worlds, and exact tests of counts."""

import numpy as np
from scipy import stats

from handaxe.envs import ForagingConfig, ForagingWorld

NORTH, WEST, EAST, SOUTH, EAT = range(5)
FALSE_ALARM = 1e-6


def built(agents=1, food=(), seed=0, traits=None, **fields):
    """Immortals at (4, 4) of a 9 × 9 grid with no refills. Food is (type, row, column, units)."""
    defaults = {"size": 9, "food_sources": 0, "immortal": True, "max_population": agents}
    world = ForagingWorld(ForagingConfig(initial_population=agents, **defaults | fields), seed)
    units = np.zeros_like(world.food())
    for *place, amount in food:
        units[tuple(place)] = amount
    world.set_food(units)
    middle = min(4, world.config.size - 1)
    world.set_traits(np.arange(agents), **{"row": middle, "column": middle} | (traits or {}))
    return world


def all_do(world, action):
    return world.step(np.full(world.slots, action))


def assert_binomial(count, trials, chance, *, not_chance):
    """`count` fits `chance`, in a test that would almost surely fail under `not_chance`."""
    low, high = stats.binom(trials, chance).interval(1 - FALSE_ALARM)
    assert low <= count <= high
    wrong = stats.binom(trials, not_chance)
    assert wrong.cdf(high) - wrong.cdf(low - 1) < 1e-3


def assert_uniform(counts):
    assert stats.chisquare(np.ravel(counts)).pvalue > FALSE_ALARM


def still(part, count=4, **world):
    sizes = {"initial_population": count, "max_population": count}
    return ForagingConfig(parts={part: {}}, immortal=True, food_sources=0, **sizes | world)

"""The analytic model of Aguilar, Bennati & Helbing (2019), section G of their supplement."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from handaxe.envs.core.checks import real
from handaxe.theory.arguments import numbers


class Optimum(NamedTuple):
    aptitude: float
    plasticity: float
    fitness: float


def fitness(
    aptitude: ArrayLike,
    plasticity: ArrayLike,
    *,
    success_exponent: float = 2.0,
    cost: float = 0.0,
    season_share: float = 0.5,
) -> Any:
    """W = π₀·min(1, α + δ)^q + (1 - π₀)·min(1, 1 - α + δ)^q - c·δ.

    Args:
        aptitude: α, the inborn skill with the first resource; 1 - α is that with the second.
        plasticity: δ, how much skill is learned on top of either.
        success_exponent: q; foraging succeeds with probability skill^q.
        cost: c, for each unit of plasticity.
        season_share: π₀, the share of time in which the first resource grows.
    """
    inborn, learned = numbers("aptitude", aptitude, 0, 1), numbers("plasticity", plasticity, 0, 1)
    exponent, cost, share = _checked(success_exponent, cost, season_share)
    first = np.minimum(1, inborn + learned) ** exponent
    second = np.minimum(1, 1 - inborn + learned) ** exponent
    return share * first + (1 - share) * second - cost * learned


def fitness_optima(
    *, success_exponent: float = 2.0, cost: float = 0.0, season_share: float = 0.5
) -> list[Optimum]:
    """Every genotype at which `fitness` is greatest, in order of aptitude.

    Where a whole edge ties, its ends stand for it. Plasticity that would lift a skill past 1 is
    left out: it is wasted, and ties only when it is free.
    """
    exponent, cost, share = _checked(success_exponent, cost, season_share)
    if 0 < exponent < 1 and 0 < share < 1 and cost > 0:
        candidates = [_concave_optimum(exponent, cost, share)]
    else:
        # W is convex in the two skills, or rises with each, so it peaks at a corner of their range.
        candidates = [(0.0, 0.0), (0.5, 0.5), (1.0, 0.0)]
    settings = {"success_exponent": exponent, "cost": cost, "season_share": share}
    optima = [Optimum(*genes, float(fitness(*genes, **settings))) for genes in candidates]
    best = max(optimum.fitness for optimum in optima)
    return [optimum for optimum in optima if optimum.fitness >= best - 1e-14]


def _concave_optimum(exponent: float, cost: float, share: float) -> tuple[float, float]:
    # Each skill rises until its marginal gain falls to its marginal cost, c/2, or it reaches 1.
    log_ratio = math.log(2 * exponent) - math.log(cost)
    first, second = (
        math.exp(min(0, (log_ratio + math.log(time)) / (1 - exponent)))
        for time in (share, 1 - share)
    )
    if first + second < 1:  # aptitude alone, which is free, already gives more than that
        return float(special.expit(special.logit(share) / (1 - exponent))), 0.0
    return (1 + first - second) / 2, (first + second - 1) / 2


def _checked(exponent: float, cost: float, share: float) -> tuple[float, float, float]:
    return (
        real("success_exponent", exponent),
        real("cost", cost),
        real("season_share", share, 0, 1),
    )

"""Appendix D: trial and error on landscapes that are not spherical."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from handaxe.envs.artifact.config import LANDSCAPES, MAX_LENGTH, ArtifactConfig, length
from handaxe.envs.core.checks import choice, real
from handaxe.theory.arguments import Floats, numbers
from handaxe.theory.artifact.laws import Law, NoStationaryLaw, require_settling
from handaxe.theory.artifact.process import acceptance

_REACH = 9  # step sizes, on each side of the trials' mean
_SEARCH_NODES, _NODES = 64, 600  # along each trait


def mean_change(
    position: ArrayLike,
    *,
    sensitivity: float = 1.0,
    step_size: float = 0.1,
    insight: float = 0.0,
    landscape: str | Callable[[Floats], float] = "quadratic",
    shape: float | None = None,
    exponentiated: bool = False,
) -> float:
    """Eq. D-1: the mean change in distance over one trial from `position`, which has two traits."""
    point = numbers("position", position, -MAX_LENGTH, MAX_LENGTH)
    if point.shape != (2,):
        raise ValueError(f"position must have two traits, got shape {point.shape}")
    step = length("step_size", step_size)
    centre = (1 - real("insight", insight, 0, 1)) * point
    world = ArtifactConfig(
        dimensions=2, landscape=landscape, shape=shape, exponentiated=exponentiated
    )
    gain = _gain(point, world)

    def adopted(low: Floats, high: Floats, nodes: int) -> tuple[Floats, Floats]:
        """The midpoints of a box's cells, and the chance of moving to each."""
        axes = low + (high - low) * (np.arange(nodes)[:, None] + 0.5) / nodes
        trials = np.stack(np.meshgrid(*axes.T), axis=-1).reshape(-1, 2)
        density = np.exp(-(((trials - centre) / step) ** 2).sum(axis=1) / 2) / (2 * np.pi * step**2)
        chance = acceptance(gain(trials), sensitivity=sensitivity)
        return trials, density * chance * np.prod((high - low) / nodes)

    low, high = centre - _REACH * step, centre + _REACH * step
    # Near the optimum, a discerning learner accepts only a small patch. Close in on it, keeping
    # hold of the optimum and the artifact, which bound a patch that is too thin to be seen yet.
    for _ in range(0 if world.function else 12):
        trials, chances = adopted(low, high, _SEARCH_NODES)
        patch = np.vstack([trials[chances > 1e-16 * chances.max()], point, -point])
        pad = (high - low) / 8
        low = np.maximum(low, np.minimum(patch.min(axis=0) - pad, high - pad))
        high = np.minimum(high, np.maximum(patch.max(axis=0) + pad, low + pad))
    trials, chances = adopted(low, high, _NODES)
    return float(chances @ (np.hypot(*trials.T) - math.hypot(*point)))


def stationary_loss(
    *,
    dimensions: int = 10,
    sensitivity: float = 1.0,
    landscape: str = "quadratic",
    shape: float | None = None,
    exponentiated: bool = False,
) -> Law:
    """The exact stationary law of minus the payoff, for blind trials of any symmetric law.

    Artifacts then have a density ∝ exp(λu). Where -u grows as the p-th power of the distance in
    every direction, it so has a gamma law of shape n/p and rate λ.
    """
    world = ArtifactConfig(
        dimensions=dimensions,
        sensitivity=sensitivity,
        landscape=choice("landscape", landscape, LANDSCAPES),
        shape=shape,
        exponentiated=exponentiated,
    )
    if world.exponentiated and world.sensitivity < math.inf:
        raise NoStationaryLaw(
            "there is no stationary law: exponentiated payoffs are bounded, so far from the "
            "optimum choice is a coin toss and a blind learner wanders off"
        )
    require_settling(world.sensitivity)
    power = 1 if world.landscape == "norm" else 2
    return stats.gamma(world.dimensions / power, scale=1 / world.sensitivity)


def _gain(point: Floats, world: ArtifactConfig) -> Callable[[Floats], Any]:
    """How much more each row of two traits pays than `point`."""
    payoff = _payoff(world)

    def gain(rows: Floats) -> Any:
        new, old = payoff(rows), payoff(point[None])
        if not world.exponentiated:
            return new - old
        # exp(u) rounds to 0 far out and to 1 near the peak, where a gain must still keep its sign.
        size = np.exp(np.maximum(new, old)) * -np.expm1(-np.abs(new - old))
        return np.sign(new - old) * np.maximum(size, math.ulp(0))

    return gain


def _payoff(world: ArtifactConfig) -> Callable[[Floats], Any]:
    """The payoff u of each row of two traits, before it is exponentiated."""
    if function := world.function:
        return lambda rows: numbers("the payoffs of landscape", list(map(function, rows)), -1e100)
    landscape, beta = world.landscape, world.shape or 0.0

    def payoff(rows: Floats) -> Any:
        first, second = rows.T
        if landscape == "weighted":
            loss = beta * first**2 + (1 - beta) * second**2
        elif landscape in ("quadratic", "coupled"):
            loss = first**2 + 2 * beta * first * second + second**2
        else:
            with np.errstate(divide="ignore"):
                log_norm = np.logaddexp(*(beta * np.log(np.abs(rows.T)))) / beta
            loss = np.exp(log_norm if landscape == "norm" else 2 * log_norm)
        return -loss

    return payoff

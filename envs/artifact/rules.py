"""Trial, choice and drift: the rules of the artifact world, as building blocks for any kernel.

`payoffs` has what artifacts pay, and `transmission` how they are copied.
"""

import math
from typing import Any, NamedTuple

from handaxe.envs.artifact.config import Floats
from handaxe.envs.artifact.payoffs import Parameters, failed, payoff, payoff_gain, squared_distance
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.core.draws import gamma, normal, uniform
from handaxe.envs.streams import Stream

__all__ = [
    "Judgement",
    "Parameters",
    "acceptance",
    "accepts",
    "adopt",
    "compare",
    "drift",
    "failed",
    "gaussian_trial",
    "payoff",
    "payoff_gain",
    "perceived_gain",
    "squared_distance",
    "tried_trait",
    "try_out",
]


class Judgement(NamedTuple):
    """How one artifact fared against the one that was held."""

    adopted: bool
    gain: float
    weight: float  # as in `acceptance`
    chance: float  # of adoption
    luck: float  # the uniform number that decided


@inline
def acceptance(sensitivity: float, gain: float, weight: float = 1.0) -> float:
    """Eq. 1: the chance of adopting an artifact that pays `gain` more than the current one.

    With a `weight`, it is the chance of adopting one of so many artifacts like it.
    """
    if sensitivity == 0 or gain == 0:
        return weight / (weight + 1)
    return weight / (weight + math.exp(-sensitivity * gain))  # an overflow rightly gives 0


@inline
def compare(stream: Stream, sensitivity: float, gain: float, weight: float = 1.0) -> Judgement:
    luck, chance = uniform(stream), acceptance(sensitivity, gain, weight)
    return Judgement(luck < chance, gain, weight, chance, luck)


@inline
def accepts(stream: Stream, sensitivity: float, gain: float) -> bool:
    return compare(stream, sensitivity, gain, 1.0).adopted


@inline
def perceived_gain(sensitivity: float, comparison: Judgement) -> float:
    """How much better the new artifact seemed, with a Gumbel error added to each payoff.

    The difference of two such errors is logistic, so the number that decided the choice is also the
    quantile of that difference. Without sensitivity the errors would be infinite, and then the
    noise is given alone, at scale 1.
    """
    noise = math.log(comparison.weight * (1 - comparison.luck) / max(comparison.luck, 2.0**-54))
    return noise if sensitivity == 0 else comparison.gain + noise / sensitivity


@inline
def adopt(positions: Floats, payoffs: Floats, slot: int, point: Floats, value: float) -> None:
    for trait in range(point.size):
        positions[slot, trait] = point[trait]
    payoffs[slot] = value


@inline
def try_out(
    stream: Stream,
    parameters: Parameters,
    positions: Floats,
    payoffs: Floats,
    slot: int,
    trial: Floats,
) -> Judgement:
    """One trial: the individual in `slot` adopts the artifact `trial`, or not, by Eq. 1."""
    value = payoff(parameters, trial)
    gain = payoff_gain(parameters, trial, value, positions[slot], payoffs[slot])
    comparison = compare(stream, parameters.sensitivity, gain, 1.0)
    if comparison.adopted and not failed(parameters):
        adopt(positions, payoffs, slot, trial, value)
    return comparison


@inline
def tried_trait(step_size: float, insight: float, held: Any, noise: Any) -> Any:
    """Eq. A-9: a trait of the artifact that is tried next, given a standard normal `noise`."""
    return (1 - insight) * held + step_size * noise


@inline
def gaussian_trial(
    stream: Stream, dimensions: int, step_size: float, insight: float, point: Floats, trial: Floats
) -> None:
    """Fill `trial`. If `point` is a bare distance then so is the trial, at a fixed cost."""
    for trait in range(point.size):
        trial[trait] = tried_trait(step_size, insight, point[trait], normal(stream))
    if point.size < dimensions:
        # The traits at right angles to the artifact add a chi-squared sum.
        sideways = 2 * step_size**2 * gamma(stream, (dimensions - 1) / 2)
        trial[0] = math.sqrt(trial[0] ** 2 + sideways)


@inline
def drift(stream: Stream, parameters: Parameters, offset: Floats) -> None:
    """Let the optimum take its step, as seen from a point at this `offset` from it."""
    gaussian_trial(stream, parameters.dimensions, parameters.optimum_drift, 0.0, offset, offset)

"""Copying: whom an individual looks at, which of them it follows, and what it ends up with."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.artifact.config import Culture, Floats
from handaxe.envs.artifact.payoffs import Parameters, failed, payoff, payoff_gain
from handaxe.envs.artifact.rules import Judgement, acceptance, adopt, compare, gaussian_trial
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.pinning import Pinned
from handaxe.envs.core.draws import uniform
from handaxe.envs.core.networks import Weights
from handaxe.envs.streams import Stream, below, next_bits

Indices = NDArray[np.int64]


class Links(NamedTuple):
    """Individual i can look at `neighbours[starts[i]:starts[i + 1]]`."""

    starts: NDArray[np.int32]  # empty if everyone can look at everyone
    neighbours: NDArray[np.int32]
    weights: Floats  # one for each neighbour, or empty if all are equal


def links_of(network: Weights | None) -> Links:
    """New arrays, from what `read_network` gave."""
    if network is None:
        return Links(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
    # The memory limit on links keeps their number within 32 bits.
    starts, neighbours = network.indptr.astype(np.int32), network.indices.astype(np.int32)
    weighted = (network.data != 1).any()
    return Links(starts, neighbours, network.data.copy() if weighted else np.empty(0))


@inline
def _neighbourhood(links: Links, population: int, learner: int) -> tuple[Any, Any]:
    """Where a learner's neighbours begin, and how many they are."""
    if not links.starts.size:
        return 0, population - 1
    first = np.int64(links.starts[learner])
    return first, links.starts[learner + 1] - first


@inline
def _neighbour(links: Links, learner: int, first: int, place: int) -> int:
    return links.neighbours[first + place] if links.starts.size else place + (place >= learner)


@inline
def any_neighbour(stream: Stream, links: Links, population: int, learner: int) -> int:
    """`look_around` for one model and equal weights. With nobody to look at, it gives -1."""
    first, degree = _neighbourhood(links, population, learner)
    return _neighbour(links, learner, first, below(next_bits(stream), degree)) if degree else -1


@inline
def look_around(
    stream: Stream, links: Links, population: int, learner: int, models: Indices, taken: Any
) -> int:
    """Fill `models` with different neighbours, or as many as there are, and say how many.

    `taken` has a flag for each individual. They are all False before and after.
    """
    first, degree = _neighbourhood(links, population, learner)
    count = min(models.size, degree)
    for index in range(count):
        if links.weights.size:
            place = _weighted_place(stream, links.weights, first, degree, taken)
        else:  # Floyd's sample, which takes one draw for each model
            last = degree - count + index
            place = below(next_bits(stream), last + 1)
            if taken[place]:
                place = last
        models[index], taken[place] = place, True
    for index in range(count):
        taken[models[index]] = False
        models[index] = _neighbour(links, learner, first, models[index])
    return count


@inline
def _weighted_place(stream: Stream, weights: Floats, first: int, degree: int, taken: Any) -> int:
    total = 0.0
    for place in range(degree):
        if not taken[place]:
            total += weights[first + place]
    left, found = total * uniform(stream), 0
    for place in range(degree):
        if not taken[place] and left >= 0:
            left, found = left - weights[first + place], place
    return found


class Copying(Pinned):
    """The part of a `Culture` that concerns copying, in the form that kernels take."""

    by_payoff: bool
    error: float
    links: Links
    models: Indices  # room for those whom one individual looks at
    taken: NDArray[np.bool_]  # for `look_around`


def copying_rules(culture: Culture) -> Copying:
    return Copying(
        by_payoff=culture.copying == "payoff",
        error=culture.copy_error,
        links=links_of(culture.weights),
        models=np.zeros(culture.models, np.int64),
        taken=np.zeros(culture.population, np.bool_),
    )


@inline
def find_models(stream: Stream, copying: Copying, population: int, learner: int) -> int:
    """Fill `copying.models` with those whom the learner looks at, and say how many they are."""
    return look_around(stream, copying.links, population, learner, copying.models, copying.taken)


@inline
def choose_model(
    stream: Stream,
    parameters: Parameters,
    positions: Floats,
    payoffs: Floats,
    models: Indices,
    count: int,
) -> tuple[int, float]:
    """One of the first `count` models, with a chance ∝ exp(λu), and their weight in its units."""
    chosen, weight = models[0], 1.0
    for index in range(1, count):
        rival = models[index]
        gain = payoff_gain(
            parameters, positions[chosen], payoffs[chosen], positions[rival], payoffs[rival]
        )
        staying = acceptance(parameters.sensitivity, gain, weight)
        if uniform(stream) < staying:
            weight /= staying
        else:
            chosen, weight = rival, 1 / (1 - staying)
    return chosen, weight


@inline
def judge_model(
    stream: Stream,
    parameters: Parameters,
    copying: Copying,
    positions: Floats,
    payoffs: Floats,
    learner: int,
    choice: tuple[int, float],
) -> Judgement:
    """Whether the learner follows the chosen model, whose artifact it judges as it is."""
    model, weight = choice
    gain = payoff_gain(
        parameters, positions[model], payoffs[model], positions[learner], payoffs[learner]
    )
    if copying.by_payoff:
        return compare(stream, parameters.sensitivity, gain, weight)
    return Judgement(True, gain, weight, 1.0, 0.5)


@inline
def try_copying(
    stream: Stream,
    parameters: Parameters,
    copying: Copying,
    positions: Floats,
    payoffs: Floats,
    learner: int,
    choice: tuple[int, float],
    trial: Floats,
) -> Judgement:
    """Judge the model, and then make a copy, with its errors."""
    comparison = judge_model(stream, parameters, copying, positions, payoffs, learner, choice)
    if comparison.adopted:
        point, value = positions[choice[0]], payoffs[choice[0]]
        if copying.error > 0:
            gaussian_trial(stream, parameters.dimensions, copying.error, 0.0, point, trial)
            point, value = trial, payoff(parameters, trial)
        if not failed(parameters):
            adopt(positions, payoffs, learner, point, value)
    return comparison

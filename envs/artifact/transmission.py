"""Copying: whom an individual looks at, which of them it follows, and what it ends up with."""

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.artifact.config import Culture, Floats
from handaxe.envs.artifact.network import Indices, Links, links_of, look_around
from handaxe.envs.artifact.payoffs import Parameters, failed, payoff, payoff_gain
from handaxe.envs.artifact.rules import Judgement, acceptance, adopt, compare, gaussian_trial
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.pinning import Pinned
from handaxe.envs.core.draws import uniform
from handaxe.envs.streams import Stream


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

"""Populations of trial-and-error learners who also copy each other (Appendix C)."""

import math
from typing import NamedTuple

import numpy as np

from handaxe.agents.artifact.chains import (
    ArtifactProcess,
    Chain,
    Chains,
    Timetable,
    chain_kernel,
    offset_of,
)
from handaxe.envs.artifact.config import ArtifactConfig, Culture, Floats, Share
from handaxe.envs.artifact.landscape import Landscape
from handaxe.envs.artifact.rules import (
    Parameters,
    acceptance,
    adopt,
    failed,
    gaussian_trial,
    payoff,
    payoff_gain,
    try_out,
)
from handaxe.envs.artifact.transmission import (
    Copying,
    any_neighbour,
    choose_model,
    copying_rules,
    find_models,
    judge_model,
    try_copying,
)
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.core.draws import uniform
from handaxe.envs.core.settings import settings
from handaxe.envs.streams import Stream, below, next_bits


@settings
class Social(Culture, ArtifactProcess):
    """A population that innovates by trial and error and spreads artifacts by copying.

    Without an `innovation_rate` this is the substitution chain (Eq. C-1): all share one artifact,
    and a trial is one innovation, which is lost or taken up by everyone. With one it is the Moran
    process: in a trial one random individual innovates with that probability, and otherwise looks
    at others.
    """

    innovation_rate: Share | None = None  # μ

    def __post_init__(self) -> None:
        super().__post_init__()
        changed = {"network": not self.well_mixed, "models": self.models > 1}
        for name, given in (changed | {"copy_error": self.copy_error > 0}).items():
            if given and self.innovation_rate is None:
                raise ValueError(
                    f"{name} needs an innovation_rate: without one, all share a single artifact "
                    "and no copying is simulated"
                )

    @property
    def individuals(self) -> int:
        return 1 if self.innovation_rate is None else self.population

    def needs_traits(self, config: ArtifactConfig) -> str | None:
        shared = self.individuals > 1 and config.optimum_drift > 0
        return "a population shares each step of optimum_drift" if shared else None

    def run(self, landscape: Landscape, chains: Chains, timetable: Timetable) -> None:
        if self.innovation_rate is None:
            learner = self.step_size, self.insight, self.population, self.copying == "payoff"
            _substitute(landscape, learner, chains, timetable)
            return
        moran = _Moran(self.step_size, self.insight, self.innovation_rate, copying_rules(self))
        if chains.shifts.size:
            width = self.models + 1
            offsets, payoffs = np.empty((width, chains.shifts.shape[1])), np.empty(width)
            _follow_drift(landscape, (moran, offsets, payoffs), chains, timetable)
        elif self.models > 1 or self.copy_error or moran.copying.links.weights.size:
            _update(landscape, moran, chains, timetable)
        else:
            _update_simply(landscape, moran, chains, timetable)


class _Moran(NamedTuple):
    step_size: float
    insight: float
    innovation_rate: float
    copying: Copying


@inline
def _fixation(sensitivity: float, gain: float, population: int) -> float:
    """Eq. C-3, written so that no exponential overflows."""
    advantage = 0.0 if sensitivity == 0 or gain == 0 else sensitivity * gain
    if abs(advantage) < 1e-300 or population == 1:
        return 1 / population
    chance = math.expm1(-abs(advantage)) / math.expm1(-population * abs(advantage))
    return chance if advantage > 0 else chance * math.exp((population - 1) * advantage)


@chain_kernel
@inline
def _substitute(
    stream: Stream, parameters: Parameters, learner: tuple[float, float, int, bool], chain: Chain
) -> int:
    positions, payoffs, _, trial = chain
    step_size, insight, population, by_payoff = learner
    gaussian_trial(stream, parameters.dimensions, step_size, insight, positions[0], trial)
    value = payoff(parameters, trial)
    gain = payoff_gain(parameters, trial, value, positions[0], payoffs[0])
    chance = acceptance(parameters.sensitivity, gain, 1.0)
    chance *= _fixation(parameters.sensitivity if by_payoff else 0.0, gain, population)
    if uniform(stream) < chance and not failed(parameters):
        adopt(positions, payoffs, 0, trial, value)
        return 1
    return 0


@inline
def _whose_turn(stream: Stream, moran: _Moran, chain: Chain) -> tuple[int, bool]:
    """Who is next, and whether it innovates."""
    learner = below(next_bits(stream), chain.payoffs.size)
    return learner, uniform(stream) < moran.innovation_rate


@inline
def _innovate(
    stream: Stream, parameters: Parameters, moran: _Moran, chain: Chain, learner: int
) -> int:
    positions, payoffs, _, trial = chain
    step_size, insight, _, _ = moran
    gaussian_trial(stream, parameters.dimensions, step_size, insight, positions[learner], trial)
    return int(try_out(stream, parameters, positions, payoffs, learner, trial).adopted)


@inline
def _copy(
    stream: Stream, parameters: Parameters, copying: Copying, chain: Chain, learner: int, count: int
) -> int:
    """Look at the first `count` of `copying.models`."""
    positions, payoffs, _, trial = chain
    if count == 0:
        return 0
    choice = choose_model(stream, parameters, positions, payoffs, copying.models, count)
    copy = try_copying(stream, parameters, copying, positions, payoffs, learner, choice, trial)
    return int(copy.adopted)


@chain_kernel
@inline
def _update(stream: Stream, parameters: Parameters, moran: _Moran, chain: Chain) -> int:
    learner, innovates = _whose_turn(stream, moran, chain)
    if innovates:
        return _innovate(stream, parameters, moran, chain, learner)
    count = find_models(stream, moran.copying, chain.payoffs.size, learner)
    return _copy(stream, parameters, moran.copying, chain, learner, count)


@chain_kernel
@inline
def _update_simply(stream: Stream, parameters: Parameters, moran: _Moran, chain: Chain) -> int:
    """`_update` for one model, equal weights and exact copies, at twice the speed."""
    learner, innovates = _whose_turn(stream, moran, chain)
    if innovates:
        return _innovate(stream, parameters, moran, chain, learner)
    positions, payoffs, copying = chain.positions, chain.payoffs, moran.copying
    model = any_neighbour(stream, copying.links, payoffs.size, learner)
    if model < 0:
        return 0
    if not judge_model(stream, parameters, copying, positions, payoffs, learner, (model, 1.0))[0]:
        return 0
    adopt(positions, payoffs, learner, positions[model], payoffs[model])
    return 1


@chain_kernel
@inline
def _follow_drift(
    stream: Stream, parameters: Parameters, arguments: tuple[_Moran, Floats, Floats], chain: Chain
) -> int:
    """`_update` for a drifting optimum. Only the learner's and its models' offsets are computed."""
    moran, offsets, payoffs = arguments
    learner, innovates = _whose_turn(stream, moran, chain)
    count = 0 if innovates else find_models(stream, moran.copying, chain.payoffs.size, learner)
    models = moran.copying.models
    for row in range(1 + count):
        offset_of(chain, models[row - 1] if row else learner, offsets[row])
        payoffs[row] = payoff(parameters, offsets[row])
    for index in range(count):
        models[index] = index + 1
    few = Chain(offsets, payoffs, chain.shift, chain.trial)
    if innovates:
        adopted = _innovate(stream, parameters, moran, few, 0)
    else:
        adopted = _copy(stream, parameters, moran.copying, few, 0, count)
    if adopted and not failed(parameters):
        for trait in range(chain.shift.size):
            chain.positions[learner, trait] = offsets[0, trait] - chain.shift[trait]
    return adopted

"""QL: a table with one entry for each observation and action."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.exploration import Values
from handaxe.agents.engine.lane_learner import LaneLearner, q_kernels, room_for_values
from handaxe.agents.engine.loop import Genes
from handaxe.agents.engine.mutation import MutatingSettings, Mutation, copy_row, mutate
from handaxe.agents.engine.settings import Size
from handaxe.agents.protocol import LearnerSpec
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import WIDTH, Lanes, as_bits, in_lane, padded
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.settings import Between, settings
from handaxe.envs.streams import Stream

_FEW_INPUTS = 8


@settings
class TabularSettings(MutatingSettings):
    mutations: Annotated[int, Between(0, 10**6)] = 32
    zero_scale: Size = 0.00015


class TabularBrains(NamedTuple):
    genome: NDArray[np.float32]  # [slot, observation * actions + action]
    weights: NDArray[np.float32]  # likewise
    # [slot, observation] whose weights are yet to be set from the genome. A life meets few of a
    # large table's observations, and copying them all would be half the cost of a birth.
    # A small table is copied at once, and then this is empty.
    unmet: NDArray[np.bool_]
    actions: int
    mutation: Mutation
    values: Values


@inline
def _meet(brains: TabularBrains, start: int, observations: Lanes) -> None:
    for lane in range(WIDTH if brains.unmet.size else 0):
        slot, observation = start + lane, in_lane(observations, lane)
        if brains.unmet[slot, observation]:
            brains.unmet[slot, observation] = False
            for place in range(observation * brains.actions, (observation + 1) * brains.actions):
                brains.weights[slot, place] = brains.genome[slot, place]


@inline
def _evaluate(brains: TabularBrains, start: int, observations: Lanes, values: Values) -> None:
    _meet(brains, start, observations)
    weights, firsts = brains.weights, observations * brains.actions
    for action in range(brains.actions):
        for lane in range(WIDTH):
            values[action, lane] = weights[start + lane, np.uint64(in_lane(firsts, lane) + action)]


@inline
def _update(
    brains: TabularBrains,
    start: int,
    observations: Lanes,
    actions: Lanes,
    targets: Lanes,
    rates: Lanes,
    mask: Lanes,
) -> None:
    _meet(brains, start, observations)
    places, learners = observations * brains.actions + actions, as_bits(mask)
    weights = brains.weights
    for lane in range(WIDTH):
        if learners >> lane & 1:
            table, place = weights[start + lane], np.uint64(in_lane(places, lane))
            error = in_lane(targets, lane) - table[place]
            table[place] += in_lane(rates, lane) * error


@inline
def _learned(brains: TabularBrains, slot: int, genes: Genes) -> None:
    copy_row((brains.genome if brains.unmet.size else brains.weights)[slot], genes)
    for observation, unmet in enumerate(brains.unmet[slot]):
        if not unmet:
            row = slice(observation * brains.actions, (observation + 1) * brains.actions)
            copy_row(brains.weights[slot, row], genes[row])


@inline
def _develop(brains: TabularBrains, child: int, stream: Stream) -> None:
    mutate(brains.genome[child], brains.mutation, stream)
    if not brains.unmet.size:
        copy_row(brains.genome[child], brains.weights[child])
    for observation in range(brains.unmet.shape[1]):
        brains.unmet[child, observation] = True


class Tabular(LaneLearner):
    """Takes the fields of `TabularSettings` as keywords."""

    kernels, all_values = q_kernels(_evaluate, _update, _learned, _develop)
    encoding_needs = "index"

    def __init__(self, spec: LearnerSpec, **settings: Any) -> None:
        checked, values = TabularSettings(**settings), room_for_values(spec)
        shape = (padded(spec.slots), spec.actions * 2**spec.inputs)
        spec.require_memory(8 * shape[1] * shape[0] / spec.slots, "tabular")
        brains = TabularBrains(
            np.zeros(shape, np.float32),
            np.zeros(shape, np.float32),
            np.zeros((shape[0], 2**spec.inputs * (spec.inputs > _FEW_INPUTS)), np.bool_),
            spec.actions,
            checked.mutation,
            values,
        )
        super().__init__(spec, checked, brains)

    def _arrays(self) -> Arrays:
        genome, weights, unmet = self.core.brains[:3]
        for slot in np.flatnonzero(unmet.any(axis=1)):
            np.copyto(weights[slot], genome[slot], where=unmet[slot].repeat(self.spec.actions))
            unmet[slot] = False
        return super()._arrays()

"""PQL: Q is linear in the observation, with no bias, as in the authors' simulator."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.exploration import Values
from handaxe.agents.engine.lane_learner import LaneLearner, q_kernels, room_for_values
from handaxe.agents.engine.loop import Genes, fetch_genome
from handaxe.agents.engine.mutation import MutatingSettings, Mutation, copy_row, mutate
from handaxe.agents.protocol import LearnerSpec
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    as_bits,
    load,
    lowest_bit,
    padded,
    prefetch,
    spread,
    store,
    where,
)
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.foraging.state import CACHED_SLOTS
from handaxe.envs.streams import Stream

Weights = NDArray[np.float32]  # those of one group of lanes
Axes = tuple[Sequence[int], Sequence[int]]  # the inputs and the actions

# The same code runs faster on these than on ranges, because loops over tuples are unrolled.
_USUAL = (0, 1, 2, 3, 4, 5), (0, 1, 2, 3, 4)
_AHEAD = 2  # groups whose weights are on their way from memory
_NEWBORN_AHEAD = 4 * WIDTH  # slots, likewise for the genomes of newborns


class PerceptronBrains(NamedTuple):
    genome: NDArray[np.float32]  # [slot, input * actions + action]
    weights: NDArray[np.float32]  # [group, (input * actions + action) * WIDTH + lane]
    # [slot] whose weights are yet to be set from their genome. One slot's weights lie in thirty
    # cache lines, so this waits until its group is evaluated, and those lines are at hand.
    newborn: NDArray[np.bool_]
    inputs: int
    actions: int
    mutation: Mutation
    values: Values


@inline
def _evaluate(brains: PerceptronBrains, start: int, observations: Lanes, values: Values) -> None:
    weights = brains.weights[start // WIDTH]
    if brains.newborn.size > CACHED_SLOTS:
        ahead = min(start + _NEWBORN_AHEAD, brains.newborn.size - WIDTH)
        newborn = as_bits(load(brains.newborn, ahead))
        while newborn:
            fetch_genome(brains.genome, ahead + lowest_bit(newborn))
            newborn &= newborn - 1
    newborn = as_bits(load(brains.newborn, start))
    while newborn:
        lane = lowest_bit(newborn)
        newborn &= newborn - 1
        brains.newborn[start + lane] = False
        genome = brains.genome[start + lane]
        for place in range(genome.size):
            weights[np.uint64(place * WIDTH + lane)] = genome[place]
    inputs, actions = brains.inputs, brains.actions
    if (inputs, actions) == (len(_USUAL[0]), len(_USUAL[1])):
        _sum_active(weights, _USUAL, observations, values)
    else:
        _sum_active(weights, (range(inputs), range(actions)), observations, values)


@inline
def _sum_active(weights: Weights, axes: Axes, observations: Lanes, values: Values) -> None:
    for action in axes[1]:
        for bit in axes[0]:
            prefetch(weights, _place(axes, bit + _AHEAD * len(axes[0]), action))
        store(values, (action, 0), _value(weights, axes, observations, action))


@inline
def _place(axes: Axes, bit: int, action: int) -> int:
    return (bit * len(axes[1]) + action) * WIDTH


@inline
def _value(weights: Weights, axes: Axes, observations: Lanes, action: int) -> Lanes:
    value = spread(np.float32(0))
    for bit in axes[0]:
        active = observations & (1 << bit) != 0
        value = where(active, value + load(weights, _place(axes, bit, action)), value)
    return value


@inline
def _update(
    brains: PerceptronBrains,
    start: int,
    observations: Lanes,
    actions: Lanes,
    targets: Lanes,
    rate: Lanes,
    mask: Lanes,
) -> None:
    weights = brains.weights[start // WIDTH]
    inputs, choices = brains.inputs, brains.actions
    taken = where(mask, actions, -1)
    if (inputs, choices) == (len(_USUAL[0]), len(_USUAL[1])):
        _descend(weights, _USUAL, observations, taken, targets, rate)
    else:
        _descend(weights, (range(inputs), range(choices)), observations, taken, targets, rate)


@inline
def _descend(
    weights: Weights, axes: Axes, observations: Lanes, taken: Lanes, targets: Lanes, rate: Lanes
) -> None:
    for action in axes[1]:
        inputs = where(taken == action, observations, 0)
        change = (targets - _value(weights, axes, inputs, action)) * rate
        for bit in axes[0]:
            place, active = _place(axes, bit, action), inputs & (1 << bit) != 0
            # Adding 0, where choosing the old weight would become a masked store: AVX2's is slow.
            store(weights, place, load(weights, place) + where(active, change, 0))


@inline
def _learned(brains: PerceptronBrains, slot: int, genes: Genes) -> None:
    if brains.newborn[slot]:
        copy_row(brains.genome[slot], genes)
    else:
        for place in range(brains.genome.shape[1]):
            genes[place] = brains.weights[slot // WIDTH, place * WIDTH + slot % WIDTH]


@inline
def _develop(brains: PerceptronBrains, child: int, stream: Stream) -> None:
    mutate(brains.genome[child], brains.mutation, stream)
    brains.newborn[child] = True


class Perceptron(LaneLearner):
    """Takes the fields of `MutatingSettings` as keywords."""

    settings_type = MutatingSettings
    kernels, all_values = q_kernels(_evaluate, _update, _learned, _develop)
    by_lane = ("weights",)

    def __init__(self, spec: LearnerSpec, **settings: Any) -> None:
        checked, values = self.settings_type(**settings), room_for_values(spec)
        spec.require_memory(8 * spec.inputs * spec.actions, type(self).__name__.lower())
        slots = padded(spec.slots)
        brains = PerceptronBrains(
            np.zeros((slots, spec.inputs * spec.actions), np.float32),
            aligned_zeros((slots // WIDTH, spec.inputs * spec.actions * WIDTH), np.float32),
            np.zeros(slots, np.bool_),
            spec.inputs,
            spec.actions,
            checked.mutation,
            values,
        )
        super().__init__(spec, checked, brains, highest_rate=1.5 / max(spec.inputs, 1.5))

    def _arrays(self) -> Arrays:
        genome, flat, newborn, *shape = self.core.brains[:5]
        weights, slots = flat.reshape(-1, *shape, WIDTH), np.flatnonzero(newborn)
        weights[self._index("weights", slots)] = genome[slots].reshape(-1, *shape)
        newborn[:] = False
        return {"genome": genome, "weights": weights}

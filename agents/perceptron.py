"""PQL: Q is linear in the observation, with no bias, as in the authors' simulator."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.compiled import CompiledLearner
from handaxe.agents.exploration import Values
from handaxe.agents.kernels import q_kernels
from handaxe.agents.mutation import MutatingSettings, Mutation, mutate
from handaxe.agents.protocol import LearnerSpec
from handaxe.envs.compiling import inline
from handaxe.envs.lanes import WIDTH, Lanes, load, padded, spread, store, where
from handaxe.envs.streams import Stream


class PerceptronBrains(NamedTuple):
    genome: NDArray[np.float32]  # [slot, input * actions + action]
    weights: NDArray[np.float32]  # [group, input, action, lane]
    learning_rate: float
    lamarckian: bool
    mutation: Mutation


@inline
def _evaluate(brains: PerceptronBrains, start: int, observations: Lanes, values: Values) -> None:
    weights = brains.weights[start // WIDTH]
    for action in range(weights.shape[1]):
        value = spread(np.float32(0))
        for bit in range(weights.shape[0]):
            active = observations & (1 << bit) != 0
            value = where(active, value + load(weights, (bit, action, 0)), value)
        store(values, (action, 0), value)


@inline
def _update(
    brains: PerceptronBrains,
    start: int,
    observations: Lanes,
    actions: Lanes,
    targets: Lanes,
    mask: Lanes,
) -> None:
    weights = brains.weights[start // WIDTH]
    for action in range(weights.shape[1]):
        inputs = where(mask & (actions == action), observations, 0)
        value = spread(np.float32(0))
        for bit in range(weights.shape[0]):
            value = where(inputs & (1 << bit) != 0, value + load(weights, (bit, action, 0)), value)
        change = (targets - value) * brains.learning_rate
        for bit in range(weights.shape[0]):
            weight = load(weights, (bit, action, 0))
            store(
                weights, (bit, action, 0), where(inputs & (1 << bit) != 0, weight + change, weight)
            )


@inline
def _inherit(brains: PerceptronBrains, child: int, parent: int, stream: Stream) -> None:
    genome, weights = brains.genome[child], brains.weights
    inputs, actions = weights.shape[1], weights.shape[2]
    if brains.lamarckian:
        for place in range(genome.size):
            bit, action = divmod(place, actions)
            genome[place] = weights[parent // WIDTH, bit, action, parent % WIDTH]
    else:
        for place in range(genome.size):
            genome[place] = brains.genome[parent, place]
    mutate(genome, brains.mutation, stream)
    group, lane = weights[child // WIDTH], child % WIDTH
    for bit in range(inputs):
        for action in range(actions):
            group[bit, action, lane] = genome[np.uint64(bit * actions + action)]


class Perceptron(CompiledLearner):
    """Takes the fields of `MutatingSettings` as keywords."""

    kernels = q_kernels(_evaluate, _update, _inherit)
    by_lane = ("weights",)

    def __init__(self, spec: LearnerSpec, **settings: Any) -> None:
        checked = MutatingSettings.from_keywords(**settings)
        spec.require_memory(8 * spec.inputs * spec.actions, type(self).__name__.lower())
        slots = padded(spec.slots)
        brains = PerceptronBrains(
            np.zeros((slots, spec.inputs * spec.actions), np.float32),
            np.zeros((slots // WIDTH, spec.inputs, spec.actions, WIDTH), np.float32),
            checked.learning_rate,
            spec.lamarckian,
            checked.mutation,
        )
        super().__init__(spec, checked, brains)

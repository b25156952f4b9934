"""DRL: a private Q-network and replay memory for everyone. Each transition brings a gradient step.

It draws the same random numbers as its twin in torch, `deep-torch`, and has the same state.
"""

import numpy as np

from handaxe.agents.engine import backprop
from handaxe.agents.engine.backprop import best_output, output, show
from handaxe.agents.engine.compiled import LearnerCore
from handaxe.agents.engine.exploration import in_slot
from handaxe.agents.engine.loop import Genes
from handaxe.agents.engine.mutation import copy_row
from handaxe.agents.engine.network_learner import Brains, NetworkLearner, network_kernels
from handaxe.agents.engine.replay import draw_sample
from handaxe.agents.sampling import next_noise
from handaxe.envs.compiler.kernels import inline


@inline
def _train(core: LearnerCore, slot: int) -> None:
    """One step down the mean loss of a sample from the memory."""
    brains: Brains = core.brains
    memories, batch, weights = brains.memories, brains.batch, brains.weights[slot]
    memories.updates[slot] += 1
    has_target = brains.target_interval > 1
    judge = brains.target[slot] if has_target else weights
    if has_target and memories.updates[slot] % brains.target_interval == 0:
        copy_row(weights, judge)

    discount = np.float32(in_slot(core.rates.discount, slot))
    for drawn in range(draw_sample(memories, slot, brains.batch_size, brains.sample, core.stream)):
        place = np.uint64(brains.sample.places[drawn])
        target = memories.rewards[slot, place]
        if not memories.dones[slot, place]:
            after = show(batch, judge, memories.next_observations[slot, place], has_target)
            target += discount * best_output(batch, after, brains.max_value)
        example = show(batch, weights, memories.observations[slot, place], False)
        action = memories.actions[slot, place]
        error = output(batch, example, action) - target
        slope = min(max(error, -1.0), 1.0) if brains.huber else 2.0 * error
        share = brains.sample.times[place] / brains.batch_size
        backprop.add_slope(batch, example, action, share * slope)

    backprop.find_gradient(batch, weights)
    norm, rate = backprop.norm(batch.gradient), in_slot(core.rates.learning_rate, slot)
    if not np.isfinite(norm):  # Adam would answer an overflow by quietly standing still
        raise FloatingPointError
    scale = min(brains.max_gradient_norm / (norm + 1e-6), 1.0)
    if len(brains.exp_avg):
        moments = brains.exp_avg[slot], brains.exp_avg_sq[slot]
        backprop.adam(weights, *moments, batch.gradient, scale, rate, memories.updates[slot])
    else:
        backprop.descend(weights, batch.gradient, scale * rate)


@inline
def _mutate(core: LearnerCore, genome: Genes) -> None:
    size = np.float32(core.brains.mutation_size)
    if size:
        for place in core.brains.places:
            genome[np.uint64(place)] += next_noise(core.stream) * size


class Deep(NetworkLearner):
    """Takes the fields of `DeepSettings` as keywords."""

    kernels = network_kernels(_train, _mutate)

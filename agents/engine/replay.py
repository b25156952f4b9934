"""The replay memories of the compiled networks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.backprop import Row
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.streams import Stream, below, next_bits


class Memories(NamedTuple):
    """The arrays of `Architecture.memories`, as [slot, place, ...] or [slot]."""

    observations: NDArray[np.float32]
    actions: NDArray[np.int32]
    rewards: NDArray[np.float32]
    next_observations: NDArray[np.float32]
    dones: NDArray[np.bool_]
    remembered: NDArray[np.int64]
    updates: NDArray[np.int64]
    largest_reward: NDArray[np.float32]


class Sample(NamedTuple):
    places: NDArray[np.int64]  # lists the distinct places that were drawn
    times: NDArray[np.int64]  # [place] how often


@inline
def remember(
    memories: Memories, slot: int, before: Row, action: int, reward: float, after: Row, done: bool
) -> None:
    place = np.uint64(memories.remembered[slot]) % np.uint64(memories.actions.shape[1])
    for entry in range(before.size):
        memories.observations[slot, place, entry] = before[entry]
        memories.next_observations[slot, place, entry] = after[entry]
    memories.actions[slot, place], memories.rewards[slot, place] = action, reward
    memories.dones[slot, place] = done
    memories.remembered[slot] += 1
    memories.largest_reward[slot] = max(memories.largest_reward[slot], abs(reward))


@inline
def draw_sample(memories: Memories, slot: int, size: int, sample: Sample, stream: Stream) -> int:
    """Draw `size` of a slot's transitions with replacement, and return how many are distinct."""
    held, distinct = min(memories.remembered[slot], memories.actions.shape[1]), 0
    for place in range(held):
        sample.times[place] = 0
    for _ in range(size):
        place = np.uint64(below(next_bits(stream), held))  # type: ignore[assignment]
        sample.places[distinct] = place
        distinct += sample.times[place] == 0
        sample.times[place] += 1
    return distinct


@inline
def erase(memories: Memories, slot: int) -> None:
    for place in range(min(memories.remembered[slot], memories.actions.shape[1])):
        for entry in range(memories.observations.shape[2]):
            memories.observations[slot, place, entry] = 0
            memories.next_observations[slot, place, entry] = 0
        memories.actions[slot, place], memories.rewards[slot, place] = 0, 0
        memories.dones[slot, place] = False
    memories.remembered[slot] = memories.updates[slot] = 0

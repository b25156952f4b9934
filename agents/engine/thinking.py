"""The kernels round a user's `Brain`: its turns to learn and act, and its births.

All of an individual's numbers lie in one row: first its weights, and then its memory.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.exploration import clear_actions_of_the_dead
from handaxe.agents.engine.loop import Kernels, breeding
from handaxe.agents.engine.mutation import copy_row
from handaxe.envs.compiler.calling import Answer, call_user
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.lanes import (
    WIDTH,
    as_bits,
    convert,
    lane_numbers,
    load,
    lowest_bit,
    store,
)
from handaxe.envs.core import draws
from handaxe.envs.foraging.state import EXTENT, World, list_slots
from handaxe.envs.streams import Stream, bits_at, lane_bits, next_bits, two_units

Rows = NDArray[np.float64]
SIZE, RATE, IS_NORMAL, LOW, HIGH = range(5)  # the rows of `Brains.mutation`
_FOR_LEARNING = np.uint64(2**40)  # far from the numbers that acting takes from the stream


class Brains(NamedTuple):
    genome: Rows  # [slot, gene] the weights at birth
    rows: Rows  # [slot, number]
    newborn: Rows  # [number] a row at birth, but for its weights
    mutation: Rows  # [SIZE and so on, gene], padded to whole lanes
    calls: NDArray[np.int64]  # the addresses of those of `act` and `learn`
    # Room to work in.
    learning: NDArray[np.bool_]  # one flag, which the brain can read
    luck: Stream  # the stream of the individual whose turn it is
    seen: Rows  # its last observation and its present one
    held: Rows  # [gene] its weights, while they must not change
    hit: NDArray[np.uint32]  # the genes that mutate


def _action(returned: Any, actions: int) -> int:
    if not (0 <= returned < actions and returned == int(returned)):
        raise ValueError("act must return a whole number from 0 to self.actions - 1")
    return int(returned)


ACTION = Answer(_action, "act must return one action, as a whole number")


@inline
def _unpack(bits: Any, seen: Rows, row: int) -> None:
    for start in range(0, seen.shape[1], WIDTH):
        lanes = np.uint64(bits) >> (lane_numbers(start) + np.uint64(start)) & np.uint64(1)
        store(seen, (row, start), convert(convert(lanes, np.int32), np.float64))


@cache
def kernels_for(acting: Any, learning: Any, actions: int) -> Kernels:
    """`acting` and `learning` are the kinds of the two calls. Each individual has its own luck."""
    can_learn = learning is not None

    @partial(inline, allocates=True)
    def choose(brains: Brains, slot: Any, seen: Rows, key: Any, may_learn: bool) -> int:
        brains.luck[0] = bits_at(key, slot)
        if not may_learn:
            copy_row(brains.rows[slot, : brains.held.size], brains.held)
        action = call_user(acting, brains.calls[0], (slot, slot, seen, 0, actions))
        if not may_learn:
            copy_row(brains.held, brains.rows[slot])
        return int(action)

    @partial(inline, allocates=True)
    def teach(brains: Brains, slot: Any, key: Any, transition: Any) -> None:
        if can_learn:
            brains.luck[0] = bits_at(key, slot)
            call_user(learning, brains.calls[1], (slot, slot, *transition, 0))

    def think(core: Any, world: World, active: Any, may_learn: bool) -> None:
        agents, brains, key_to_learn = (
            world.agents,
            core.brains,
            bits_at(core.stream[0], _FOR_LEARNING),
        )
        before, now, key = brains.seen[0], brains.seen[1], next_bits(core.stream)
        brains.learning[0] = may_learn = may_learn and core.learning
        clear_actions_of_the_dead(agents, world.tally[EXTENT])
        for start in range(0, world.tally[EXTENT], WIDTH):
            waiting = as_bits(load(active, start))
            while waiting:
                slot = np.uint64(start + lowest_bit(waiting))
                waiting &= waiting - 1
                _unpack(agents.observation[slot], brains.seen, 1)
                if can_learn and may_learn and agents.age[slot] > 0:
                    _unpack(agents.last_observation[slot], brains.seen, 0)
                    taken, reward = np.int64(agents.action[slot]), np.float64(agents.reward[slot])
                    teach(brains, slot, key_to_learn, (before, taken, reward, now, False))
                agents.action[slot] = choose(brains, slot, now, key, may_learn)

    def act(core: Any, slots: Any, observations: Rows, chosen: Any, may_learn: bool) -> None:
        core.brains.learning[0], key = may_learn, next_bits(core.stream)
        for slot in slots:
            chosen[slot] = choose(core.brains, np.uint64(slot), observations[slot], key, may_learn)

    def learn(
        core: Any, slots: Any, before: Rows, taken: Any, rewards: Rows, after: Rows, ended: Any
    ) -> None:
        core.brains.learning[0], key = True, bits_at(core.stream[0], _FOR_LEARNING)
        for slot in slots:
            transition = before[slot], taken[slot], rewards[slot], after[slot], ended[slot]
            teach(core.brains, np.uint64(slot), key, transition)

    think, act, learn = (kernel(turns, allocates=True) for turns in (think, act, learn))
    return Kernels(think, breed, act, learn)


@inline
def _learned(core: Any, slot: int, genes: Rows) -> None:
    copy_row(core.brains.rows[slot, : core.brains.genome.shape[1]], genes)


@inline
def _develop(core: Any, child: int, parent: int) -> None:
    brains, stream = core.brains, core.stream
    genome, mutation = brains.genome[child], brains.mutation
    key, count = next_bits(stream), 0
    for start in range(0, genome.size, WIDTH):
        hits = two_units(lane_bits(key, start))[0] < load(mutation, (RATE, start))
        count = list_slots(brains.hit, count, start, as_bits(hits))
    for gene in brains.hit[:count]:
        noise = draws.normal(stream) if mutation[IS_NORMAL, gene] else 2 * draws.uniform(stream) - 1
        # A learned weight beyond the limits, inherited by Lamarck's rule, is brought back.
        changed = genome[gene] + mutation[SIZE, gene] * noise
        genome[gene] = min(max(changed, mutation[LOW, gene]), mutation[HIGH, gene])
    row = brains.rows[child]
    copy_row(genome, row)
    copy_row(brains.newborn[genome.size :], row[genome.size :])


breed = breeding(_learned, _develop)

"""The kernels round a user's `Brain`: its turns to learn and act, and its births.

All of an individual's numbers lie in one row: first its weights, and then its memory.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.exploration import clear_actions_of_the_dead
from handaxe.agents.engine.loop import TOGETHER, Kernels, Twins, breeding, of_thread
from handaxe.agents.engine.mutation import copy_row, normal_lanes
from handaxe.envs.compiler.calling import Answer, call_user
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.lanes import (
    WIDTH,
    as_bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    prefetch,
    store,
    where,
)
from handaxe.envs.compiler.threads import as_task, in_shares
from handaxe.envs.foraging.state import EXTENT, STEP, World
from handaxe.envs.streams import Stream, lane_bits, next_bits, skipped, two_units

Rows = NDArray[np.float64]
MUTATION_ROWS = 6
SIZE, RATE, PER_RATE, IS_NORMAL, LOW, HIGH = range(MUTATION_ROWS)  # those of `Brains.mutation`
_DRAWS_APART = np.uint64(32)  # in bits: where each slot's luck begins in one long stream
LINE = 8  # numbers in a cache line, at the start of which each row begins
_SLOTS_AHEAD = 3  # whose rows are on their way from memory


class Brains(NamedTuple):
    genome: Rows  # [slot, gene] the weights at birth, padded to whole lanes
    rows: Rows  # [slot, number]
    newborn: Rows  # [number] a row at birth, but for its weights
    mutation: Rows  # [SIZE and so on, gene]
    seen: Rows  # [packed observation, input] in a world
    calls: NDArray[np.int64]  # the addresses of those of `act` and `learn`
    # Room to work in.
    learning: NDArray[np.bool_]  # one flag, which the brain can read
    luck: Stream  # the stream of the individual whose turn it is
    held: Rows  # [gene] its weights, while they must not change


def _action(returned: Any, actions: int) -> int:
    if not (0 <= returned < actions and returned == int(returned)):
        raise ValueError("act must return a whole number from 0 to self.actions - 1")
    return int(returned)


ACTION = Answer(_action, "act must return one action, as a whole number")


@inline
def _fetch_row(rows: Rows, slot: Any) -> None:
    """The processor foresees short rows by itself, and long ones are seldom read whole."""
    length = rows.shape[1]
    if 64 < length <= 512:
        for place in range(0, length, LINE):
            prefetch(rows, slot * length + place)


@cache
def kernels_for(acting: Any, learning: Any, actions: int) -> Kernels:
    """`acting` and `learning` are the kinds of the two calls. Each individual has its own luck."""
    can_learn = learning is not None

    @partial(inline, allocates=True)
    def choose(brains: Brains, slot: Any, seen: Rows, key: Any, may_learn: bool) -> int:
        brains.luck[0] = skipped(key, slot << _DRAWS_APART)
        if not may_learn:
            copy_row(brains.rows[slot, : brains.held.size], brains.held)
        action = call_user(acting, brains.calls[0], (slot, slot, seen, 0, actions))
        if not may_learn:
            copy_row(brains.held, brains.rows[slot])
        return int(action)

    @partial(inline, allocates=True)
    def teach(brains: Brains, slot: Any, key: Any, transition: Any) -> None:
        if can_learn:
            brains.luck[0] = skipped(key, slot << _DRAWS_APART)
            call_user(learning, brains.calls[1], (slot, slot, *transition, 0))

    def think(core: Any, twins: Twins, world: World, active: Any, may_learn: bool) -> None:
        core.brains.learning[0] = may_learn = may_learn and core.learning
        # These are the draws that `learn` and `act` would take, if Python called them.
        learns = can_learn and may_learn and world.tally[STEP] > 0
        key_to_learn = next_bits(core.stream) if learns else np.uint64(0)
        step = active, may_learn, learns, key_to_learn, next_bits(core.stream)
        task = as_task(take_turns, (core, twins, world, step))
        in_shares(world.team, task, 0, world.tally[EXTENT], TOGETHER)

    @partial(inline, allocates=True)
    def take_turns(
        first: int, last: int, thread: int, core: Any, twins: Twins, world: World, step: Any
    ) -> None:
        """Some slots all learn, and then all act, so that their work overlaps in time."""
        agents, brains, seen = world.agents, of_thread(core, twins, thread).brains, core.brains.seen
        active, may_learn, learns, key_to_learn, key = step
        clear_actions_of_the_dead(agents, first, last)
        for start in range(first, last, TOGETHER):
            waiting = learners = 0
            for group in range(start, min(start + TOGETHER, last), WIDTH):
                waiting |= as_bits(load(active, group)) << group - start
                learners |= as_bits(load(agents.age, group) > 0) << group - start
            learners &= waiting if learns else 0
            while learners:
                slot, learners = np.uint64(start + lowest_bit(learners)), learners & learners - 1
                before = seen[np.uint32(agents.last_observation[slot])]
                taken, reward = np.int64(agents.action[slot]), np.float64(agents.reward[slot])
                now = seen[np.uint32(agents.observation[slot])]
                teach(brains, slot, key_to_learn, (before, taken, reward, now, False))
            while waiting:
                slot, waiting = np.uint64(start + lowest_bit(waiting)), waiting & waiting - 1
                now = seen[np.uint32(agents.observation[slot])]
                if not can_learn:  # or else learning has just fetched the rows
                    _fetch_row(brains.rows, np.int64(slot) + _SLOTS_AHEAD)
                agents.action[slot] = choose(brains, slot, now, key, may_learn)

    def act(core: Any, slots: Any, observations: Rows, chosen: Any, may_learn: bool) -> None:
        core.brains.learning[0], key = may_learn, next_bits(core.stream)
        for slot in slots:
            chosen[slot] = choose(core.brains, np.uint64(slot), observations[slot], key, may_learn)

    def learn(
        core: Any, slots: Any, before: Rows, taken: Any, rewards: Rows, after: Rows, ended: Any
    ) -> None:
        core.brains.learning[0], key = True, next_bits(core.stream)
        for slot in slots:
            transition = before[slot], taken[slot], rewards[slot], after[slot], ended[slot]
            teach(core.brains, np.uint64(slot), key, transition)

    allocating = partial(kernel, allocates=True)
    return Kernels(allocating(think), breed, allocating(act), allocating(learn))


@inline
def _learned(core: Any, slot: int, genes: Rows) -> None:
    copy_row(core.brains.rows[slot, : core.brains.held.size], genes)


@inline
def _develop(core: Any, child: int, parent: int) -> None:
    brains, key = core.brains, next_bits(core.stream)
    genome, mutation, row = brains.genome[child], brains.mutation, brains.rows[child]
    for start in range(0, genome.size, WIDTH):
        # While this computes, memory fetches the child's row.
        prefetch(row, start)
        prefetch(row, start + LINE)
        for_hit, uniform = two_units(lane_bits(key, start))
        hits = for_hit < load(mutation, (RATE, start))
        if as_bits(hits):
            normal = normal_lanes(uniform, for_hit * load(mutation, (PER_RATE, start)))
            noise = where(load(mutation, (IS_NORMAL, start)) != 0.0, normal, 2.0 * uniform - 1.0)
            genes = load(genome, start)
            changed = genes + load(mutation, (SIZE, start)) * noise
            changed = maximum(changed, load(mutation, (LOW, start)))
            store(
                genome, start, where(hits, minimum(changed, load(mutation, (HIGH, start))), genes)
            )
    genes = brains.held.size
    copy_row(genome[:genes], row)
    copy_row(brains.newborn[genes:], row[genes:])


breed = breeding(_learned, _develop)

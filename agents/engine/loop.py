"""Many steps of a world and its learners in one call of compiled code.

A learner's `core` is the pinned arrays and numbers on which its kernels work. The loop calls those,
and the world's step, by address. So each is compiled once, whatever it is combined with.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.mutation import copy_row, cross
from handaxe.envs.compiler.kernels import call_at, inline, kernel
from handaxe.envs.compiler.lanes import WIDTH, load, prefetch, store
from handaxe.envs.compiler.pinning import Pinned, table_at
from handaxe.envs.compiler.threads import Team, as_task, in_shares, run_alone
from handaxe.envs.foraging.census import Censuses
from handaxe.envs.foraging.state import EXTENT, NEWBORN, OBITUARIES, POPULATION, World
from handaxe.envs.streams import Stream, next_bits

Genes = NDArray[Any]
Slots = NDArray[np.uint32]
Twins = NDArray[np.int64]  # [thread] the address of a core with its own room to work in, or 0

CORE, THINK, BREED = range(3)  # the columns of `Members.addresses`
TOGETHER = 64  # slots that one thread thinks for, at least: a cache line of their flags
_BIRTHS_TOGETHER = 8
_BIRTHS_AHEAD = 4  # whose genomes are on their way from memory
_GENES_AHEAD = 192


class Members(Pinned):
    """The learners that share a world. Usually there is one.

    `think(core, twins, world, active, learning)`
        has the `active` slots learn from their last actions, and choose their next.
    `breed(core, members, kind, children, parents, mates)`
        gives the children of this kind their brains. `breeding` makes one.
    """

    addresses: NDArray[np.int64]  # [kind, CORE and so on]
    kinds: NDArray[np.float64]  # [slot], or empty if there is one member
    families: NDArray[np.int64]  # [kind] equal where genomes can be crossed
    active: NDArray[np.bool_]  # [slot] the living of the kind that thinks
    thinking: NDArray[np.int64]  # the kind that is at work, or -1
    twins: NDArray[np.int64]  # [kind, thread]
    midwives: Team  # the world's, if all births draw as many numbers: without sex or kinds
    stride: Stream  # how far a birth moves the stream


class Kernels(NamedTuple):
    """Those of one learner, each compiled when it is first called. Python calls the last two."""

    think: Any
    breed: Any = None
    act: Any = None
    learn: Any = None


@inline
def of_thread(core: Any, twins: Twins, thread: int) -> Any:
    return table_at(core, twins[thread]) if twins[thread] else core


@inline
def fetch_genome(genomes: Genes, slot: Any) -> None:
    """Ask for the start of a genome early. The processor foresees the rest by itself."""
    genes = min(genomes.shape[1], _GENES_AHEAD)
    for gene in range(0, genes, 64 // genomes.itemsize):
        prefetch(genomes, slot * genomes.shape[1] + gene)
    prefetch(genomes, slot * genomes.shape[1] + genes - 1)  # a row need not begin a cache line


def breeding(learned: Callable[..., None], develop: Callable[..., None]) -> Callable[..., None]:
    """The heredity of all compiled learners, whose `core.brains` has a `genome` as [slot, gene].

    `learned(core, slot, genes)`
        writes a slot's present weights into `genes`, in the order of its genome.
    `develop(core, child, parent)`
        mutates a newborn's genome, and starts its brain from that. It always draws as many numbers.
    """

    @inline
    def bequeath(core: Any, slot: Any, genes: Genes) -> None:
        if core.lamarckian:
            learned(core, slot, genes)
        else:
            copy_row(core.brains.genome[slot], genes)

    @inline
    def bear(
        first: int, last: int, thread: int, core: Any, members: Members, kind: int, births: Any
    ) -> None:
        word, kinds = core.stream[0], members.kinds
        core = of_thread(core, members.twins[kind], thread)
        core.stream[0] = word + np.uint64(first) * members.stride[0]
        children, parents, mates = births
        for birth in range(first, last):
            ahead = min(birth + _BIRTHS_AHEAD, children.size - 1)
            fetch_genome(core.brains.genome, np.int64(parents[ahead]))
            fetch_genome(core.brains.genome, np.int64(children[ahead]))
            child, parent = np.int64(children[birth]), np.int64(parents[birth])
            mate, of_mate = np.int64(mates[birth]), core
            if kinds.size:
                if kinds[child] != kind:
                    continue
                of_mate = table_at(core, members.addresses[int(kinds[mate]), CORE])
                if members.families[int(kinds[mate])] != members.families[kind]:
                    mate = parent
            genome = core.brains.genome[child]
            bequeath(core, parent, genome)
            if mate != parent:
                bequeath(of_mate, mate, core.genes)
                cross(genome, core.genes, next_bits(core.stream))
            develop(core, child, parent)

    @kernel
    def breed(
        core: Any, members: Members, kind: int, children: Slots, parents: Slots, mates: Slots
    ) -> None:
        task = as_task(bear, (core, members, kind, (children, parents, mates)))
        word, leader = core.stream[0], of_thread(core, members.twins[kind], 0)
        if members.midwives[0] and children.size:
            run_alone(task, 0, 1)  # which shows how far each birth moves the stream
            members.stride[0] = leader.stream[0] - word
            in_shares(members.midwives, task, 1, children.size, _BIRTHS_TOGETHER)
            core.stream[0] = word + np.uint64(children.size) * members.stride[0]
        else:
            run_alone(task, 0, children.size)
            core.stream[0] = leader.stream[0]

    return breed


@inline
def _mark_active(members: Members, world: World, kind: int) -> None:
    for start in range(0, world.tally[EXTENT] if members.kinds.size else 0, WIDTH):
        chosen = load(world.agents.alive, start) & (load(members.kinds, start) == kind)
        store(members.active, start, chosen)


@kernel
def live(
    step_once: int,
    members: Members,
    world: World,
    censuses: Censuses,
    steps: int,
    learning: bool,
    overruled: int,
) -> None:
    """Take steps, with a census for each if there are rows.

    It stops early at extinction, or when another step's obituaries might not fit. Slot 0 takes the
    action `overruled`, unless that is negative.
    """
    addresses, scratch, tally = members.addresses, world.scratch, world.tally
    for step in range(steps):
        room = len(world.obituaries) - tally[OBITUARIES]
        if tally[POPULATION] == 0 or (world.obituaries.size and room < tally[POPULATION]):
            break
        # All tables are passed alike, so the loop need not know the type of a core.
        for kind in range(len(addresses)):
            members.thinking[0], core = kind, table_at(members, addresses[kind, CORE])
            _mark_active(members, world, kind)
            twins = members.twins[kind]
            call_at(addresses[kind, THINK], (core, twins, world, members.active, learning))
        members.thinking[0] = -1
        if overruled >= 0:
            world.agents.action[0] = overruled
        call_at(step_once, (world, censuses, step if len(censuses.counts) else -1))
        born = tally[NEWBORN]
        children, parents, mates = (
            scratch.children[:born],
            scratch.parents[:born],
            scratch.mates[:born],
        )
        for kind in range(len(addresses)):
            if addresses[kind, BREED]:
                core = table_at(members, addresses[kind, CORE])
                call_at(addresses[kind, BREED], (core, members, kind, children, parents, mates))

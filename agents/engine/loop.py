"""Many steps of a world and its learner in one call of compiled code.

A learner's `core` is the pinned arrays and numbers on which its `Blocks` work. The world's step and
the learner's births are kernels of their own, which the loop calls by address, so that the world is
compiled once and not again for every learner.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import address_of, call_at, inline, kernel, specialised
from handaxe.envs.compiler.lanes import WIDTH, prefetch
from handaxe.envs.foraging.census import NO_CENSUS, Censuses
from handaxe.envs.foraging.state import EXTENT, NEWBORN, OBITUARIES, POPULATION, World
from handaxe.envs.foraging.stepping import step_once

Genes = NDArray[np.float32]
Slots = NDArray[np.uint32]

_BIRTHS_AHEAD = 4  # whose genomes are on their way from memory


@inline
def fetch_genome(core: Any, slot: int) -> None:
    """Ask for the start of a genome early. The processor foresees the rest by itself."""
    genomes = core.brains.genome
    for line in range(3):
        prefetch(genomes, slot * genomes.shape[1] + line * WIDTH)


@inline
def _fetch_nothing(core: Any, slot: int) -> None:
    pass


class Blocks(NamedTuple):
    """What a learner does in the loop.

    `think(core, agents, active, extent, learning)`
        has the `active` slots choose their actions, and learn from their last ones. It returns
        false if a Q value has diverged.
    `bequeath(core, slot, genes)`
        writes what a slot passes on into `genes`.
    `bear(core, child, parent, mate, genes)`
        gives a child its brain. `genes` are the mate's, unless the mate is the parent.
    `fetch(core, slot)`
        is told of a slot that will soon take part in a birth.
    """

    think: Callable[..., bool]
    bequeath: Callable[..., None]
    bear: Callable[..., None]
    fetch: Callable[..., None] = _fetch_nothing


@cache
def breeding(blocks: Blocks) -> Any:
    """The kernel that gives newborns their brains."""
    _, bequeath, bear, fetch = blocks

    @kernel
    def breed(core: Any, children: Slots, parents: Slots, mates: Slots) -> None:
        for birth in range(children.size):
            ahead = min(birth + _BIRTHS_AHEAD, children.size - 1)
            fetch(core, np.int64(parents[ahead]))
            fetch(core, np.int64(children[ahead]))
            parent, mate = np.int64(parents[birth]), np.int64(mates[birth])
            if mate != parent:
                bequeath(core, mate, core.genes)
            bear(core, np.int64(children[birth]), parent, mate, core.genes)

    return breed


@cache
def _living(think: Callable[..., bool]) -> Any:
    @kernel
    def live(
        addresses: tuple[int, int],
        core: Any,
        world: World,
        censuses: Censuses,
        steps: int,
        learning: bool,
        overruled: int,
    ) -> bool:
        """Take steps, with a census for each if there are rows. False if a Q value has diverged.

        It stops early at extinction, or when another step's obituaries might not fit. Slot 0 takes
        the action `overruled`, unless that is negative.
        """
        agents, scratch, tally = world.agents, world.scratch, world.tally
        for step in range(steps):
            room = len(world.obituaries) - tally[OBITUARIES]
            if tally[POPULATION] == 0 or (world.obituaries.size and room < tally[POPULATION]):
                break
            if not think(core, agents, agents.alive, tally[EXTENT], learning):
                return False
            if overruled >= 0:
                agents.action[0] = overruled
            call_at(addresses[0], (world, censuses, step if len(censuses.counts) else -1))
            born = tally[NEWBORN]
            children, parents = scratch.children[:born], scratch.parents[:born]
            call_at(addresses[1], (core, children, parents, scratch.mates[:born]))
        return True

    return live


def linked(blocks: Blocks, mind: Any, world: World) -> Callable[..., bool]:
    """The loop for arguments of just these types, which it does not look at again."""
    slots = np.zeros(0, np.uint32)
    addresses = (
        address_of(step_once, world, NO_CENSUS, 0),
        address_of(breeding(blocks), mind, slots, slots, slots),
    )
    live = specialised(_living(blocks.think), addresses, mind, world, NO_CENSUS, 0, True, 0)
    return partial(live, addresses)

"""The blocks of two compiled learners, joined into those of one. Either may be a pair itself."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.loop import Blocks, Genes
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import WIDTH, load, store
from handaxe.envs.foraging.state import Agents


class Pair(NamedTuple):
    first: Any  # the core of the kinds below `split`
    second: Any
    split: int
    kinds: NDArray[np.float64]  # [slot]
    families: NDArray[np.int64]  # [kind] equal where genomes can be crossed
    active: NDArray[np.bool_]  # [side, slot]
    genes: Genes


@cache
def paired(first: Blocks, second: Blocks) -> Blocks:
    think_first, bequeath_first, bear_first, _ = first
    think_second, bequeath_second, bear_second, _ = second

    @inline
    def think(pair: Pair, agents: Agents, active: Any, extent: int, learning: bool) -> bool:
        for start in range(0, extent, WIDTH):
            below = load(pair.kinds, start) < pair.split
            store(pair.active, (0, start), load(active, start) & below)
            store(pair.active, (1, start), load(active, start) & ~below)
        sound = think_first(pair.first, agents, pair.active[0], extent, learning)
        return sound and think_second(pair.second, agents, pair.active[1], extent, learning)

    @inline
    def bequeath(pair: Pair, slot: int, genes: Genes) -> None:
        if pair.kinds[slot] < pair.split:
            bequeath_first(pair.first, slot, genes)
        else:
            bequeath_second(pair.second, slot, genes)

    @inline
    def bear(pair: Pair, child: int, parent: int, mate: int, genes: Genes) -> None:
        if pair.families[int(pair.kinds[mate])] != pair.families[int(pair.kinds[child])]:
            mate = parent
        if pair.kinds[child] < pair.split:
            bear_first(pair.first, child, parent, mate, genes)
        else:
            bear_second(pair.second, child, parent, mate, genes)

    return Blocks(think, bequeath, bear)

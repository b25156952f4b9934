"""Linear maps that differ from genotype to genotype, done for sixteen genotypes at a time.

An array "in blocks" has the genotypes split between its first axis and its last, which has sixteen.
"""

from typing import Any

import numpy as np

from handaxe.envs.compiler.kernels import kernel
from handaxe.envs.compiler.lanes import WIDTH, aligned_zeros, load, padded, spread, store
from handaxe.theory.arguments import Floats


def in_blocks(array: Floats) -> Floats:
    """From [genotype, ...]. Zeros fill the last block."""
    whole = np.zeros((padded(len(array)), array[0].size))
    whole[: len(array)] = array.reshape(len(array), -1)
    blocks = whole.reshape(-1, WIDTH, whole.shape[1]).swapaxes(1, 2)
    return np.ascontiguousarray(blocks).reshape(-1, *array.shape[1:], WIDTH)


def by_genotype(blocks: Floats, count: int) -> Floats:
    """Undoes `in_blocks`, as [genotype, all the rest]."""
    rows = blocks.reshape(len(blocks), -1, WIDTH).swapaxes(1, 2)
    return rows.reshape(len(blocks) * WIDTH, -1)[:count]


class Map:
    """A sparse matrix for each genotype, which acts along one axis of an array in blocks.

    `matrices` is [genotype, slice, to, from]. There is a slice for each index of the axes before
    the one acted on, or one for all. `inner` is the size of the axes after it.
    """

    def __init__(self, matrices: Floats, inner: int) -> None:
        blocks = in_blocks(matrices)
        used = blocks.any(axis=-1)
        self.weights = aligned_zeros((used.sum(), WIDTH), float)  # may be changed in place
        self.weights[:] = blocks[used]
        self._sources = np.nonzero(used)[-1].copy()
        counts = used.sum(axis=-1)
        self._ends = counts.cumsum().reshape(counts.shape)
        self._starts = self._ends - counts
        self._to, self._from = ((len(blocks), -1, size, inner, WIDTH) for size in used.shape[2:])

    def apply(self, source: Floats, target: Floats, add: bool = False) -> Floats:
        arrays = source.reshape(self._from), target.reshape(self._to)
        _apply(self.weights, self._sources, self._starts, self._ends, *arrays, add)
        return target


@kernel
def _apply(
    weights: Floats, sources: Any, starts: Any, ends: Any, source: Floats, target: Floats, add: bool
) -> None:
    blocks, outer, rows, inner, _ = target.shape
    for block in range(blocks):
        for before in range(outer):
            matrix = min(before, starts.shape[1] - 1)
            for row in range(rows):
                start, end = starts[block, matrix, row], ends[block, matrix, row]
                for after in range(inner):
                    place = block, before, row, after, 0
                    total = load(target, place) if add else spread(0.0)
                    for entry in range(start, end):
                        value = load(source, (block, before, sources[entry], after, 0))
                        total += load(weights, (entry, 0)) * value
                    store(target, place, total)

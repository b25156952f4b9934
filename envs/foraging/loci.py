"""The alleles of all loci: where they are kept, how they are passed on, and their shares.

`Parts.alleles` has one block for each `Locus`, as [slot, locus, copy].
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import where
from handaxe.envs.foraging.state import EXTENT, POPULATION, World
from handaxe.envs.foraging.traits import ONE_POINT, Locus
from handaxe.envs.streams import Stream, below, next_bits, unit

# The columns of `Parts.loci`. WIDTH is the number of alleles that one individual has.
FIRST, WIDTH, PLOIDY, ALLELES, MUTATION, RECOMBINATION, RECORDED = range(7)
_ONE_CUT = -1  # in place of a chance of recombination


def described(locus: Locus, first: int) -> tuple[Any, ...]:
    """A row of `Parts.loci`, for a block that begins at `first`."""
    chances = locus.mutation, _ONE_CUT if locus.recombination == ONE_POINT else locus.recombination
    return first, math.prod(locus.shape), locus.ploidy, locus.alleles, *chances, locus.recorded


def draw_founders(locus: Locus, block: NDArray[np.int32], generator: np.random.Generator) -> None:
    """At each locus an allele gets its share of the copies, rounded by lot, in a random order."""
    founders, loci = len(block), int(locus.size or 1)
    copies = founders * int(locus.ploidy)
    points = (np.arange(copies) + generator.random((loci, 1))) / copies
    edges = np.cumsum(np.array(locus.initial, float))
    alleles = generator.permuted(np.searchsorted(edges / edges[-1], points, "right"), axis=1)
    block[:] = alleles.reshape(loci, founders, -1).swapaxes(0, 1).reshape(block.shape)


@inline
def genotype(world: World, locus: int, slot: Any) -> slice:
    """Where in `Parts.alleles` one individual's share of one block is."""
    width = int(world.parts.loci[locus, WIDTH])
    start = int(world.parts.loci[locus, FIRST]) + slot * width
    return slice(start, start + width)


@inline
def inherit_loci(world: World, child: int, parent: int, mate: int) -> None:
    """Without sex the child is a clone. It may have its parent's slot."""
    alleles, loci, stream = world.parts.alleles, world.parts.loci, world.parts.stream
    for locus in range(len(loci)):
        young, chance = alleles[genotype(world, locus, child)], loci[locus, RECOMBINATION]
        first, second = (
            alleles[genotype(world, locus, parent)],
            alleles[genotype(world, locus, mate)],
        )
        if world.rules.sexual and loci[locus, PLOIDY] == 2:
            _join_gametes(young, first, second, chance, stream)
        elif world.rules.sexual:
            _recombine(young, first, second, chance, stream)
        else:
            for place in range(young.size):
                young[place] = first[place]
        if loci[locus, MUTATION] > 0:
            _mutate(young, int(loci[locus, ALLELES]), loci[locus, MUTATION], stream)


@inline
def _happens(chance: float, stream: Stream) -> Any:
    return unit(next_bits(stream)) < chance


@inline
def _begin_meiosis(loci: int, chance: float, stream: Stream) -> tuple[Any, Any]:
    """The strand, 0 or 1, that a gamete follows first, and the locus of its one cut, if any."""
    bits = next_bits(stream)
    return np.int64(bits & np.uint64(1)), below(bits, loci + 1) if chance == _ONE_CUT else loci


@inline
def _recombine(young: Any, first: Any, second: Any, chance: float, stream: Stream) -> None:
    """Haploid parents are the two strands."""
    strand, cut = _begin_meiosis(young.size, chance, stream)
    for place in range(young.size):
        if chance > 0:
            strand ^= _happens(chance, stream)
        young[place] = where(strand != (place >= cut), second[place], first[place])


@inline
def _join_gametes(young: Any, first: Any, second: Any, chance: float, stream: Stream) -> None:
    """Diploid parents: copy 0 comes from the two of the first, and copy 1 from the second's."""
    first_strand, first_cut = _begin_meiosis(young.size // 2, chance, stream)
    second_strand, second_cut = _begin_meiosis(young.size // 2, chance, stream)
    for locus in range(young.size // 2):
        if chance > 0:
            first_strand ^= _happens(chance, stream)
            second_strand ^= _happens(chance, stream)
        of_first = first[2 * locus + (first_strand ^ (locus >= first_cut))]
        of_second = second[2 * locus + (second_strand ^ (locus >= second_cut))]
        young[2 * locus], young[2 * locus + 1] = of_first, of_second


@inline
def _mutate(young: Any, alleles: int, chance: float, stream: Stream) -> None:
    for place in range(young.size):
        if _happens(chance, stream):
            young[place] = (young[place] + 1 + below(next_bits(stream), alleles - 1)) % alleles


@inline
def count_alleles(world: World, locus: int, shares: NDArray[np.float64]) -> None:
    """Each allele's share of all copies at all loci of a block, among the living."""
    loci, alive, extent = world.parts.loci, world.agents.alive, world.tally[EXTENT]
    first, width = int(loci[locus, FIRST]), int(loci[locus, WIDTH])
    for allele in range(shares.size):
        shares[allele] = 0.0
    start = 0
    for slot in range(extent + 1):  # an unbroken run of the living is counted at once
        if slot == extent or not alive[slot]:
            if start < slot:
                run = world.parts.alleles[first + start * width : first + slot * width]
                for allele in range(shares.size):
                    shares[allele] += _occurrences(run, np.int32(allele))
            start = slot + 1
    for allele in range(shares.size):
        shares[allele] /= world.tally[POPULATION] * width


@inline
def _occurrences(run: NDArray[np.int32], allele: Any) -> int:
    count = 0
    for place in range(run.size):
        count += run[place] == allele
    return count

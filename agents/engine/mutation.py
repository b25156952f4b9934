"""Copying and crossing genomes, and the mutation that the perceptron and the table share."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.settings import QSettings, Size
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import (
    WIDTH,
    convert,
    in_lane,
    lane_numbers,
    load,
    maximum,
    minimum,
    store,
    where,
)
from handaxe.envs.core.settings import Between, settings
from handaxe.envs.streams import Stream, bits_at, lane_bits, next_bits


class Mutation(NamedTuple):
    times: int
    size: float
    zero_scale: float
    limit: float


@settings
class MutatingSettings(QSettings):
    of_births = ("mutations", "mutation_size", "zero_scale", "weight_limit")

    mutations: Annotated[int, Between(0, 10**6)] = 15  # weights hit at a birth, chosen uniformly
    mutation_size: Size = 0.05  # a weight w gains u·w, with u uniform(±this)
    zero_scale: Size = 0.15  # and a weight of 0 gains u times this
    weight_limit: Size = 0.15  # no mutation takes a weight beyond ±this

    @property
    def mutation(self) -> Mutation:
        return Mutation(self.mutations, self.mutation_size, self.zero_scale, self.weight_limit)


@inline
def copy_row(source: NDArray[np.float32], target: NDArray[np.float32]) -> None:
    if source.size < WIDTH:
        for place in range(source.size):
            target[place] = source[place]
    else:
        for start in range(0, source.size, WIDTH):
            start = min(start, source.size - WIDTH)  # the last group overlaps the one before
            store(target, start, load(source, start))


@inline
def cross(genome: NDArray[np.float32], mates: NDArray[np.float32], key: Any) -> None:
    """Each gene becomes the mate's with chance ½, independently of the others."""
    for first in range(0, genome.size, 64):
        coins = bits_at(key, np.uint64(first))
        end = min(first + 64, genome.size)
        if end - first < WIDTH:
            for place in range(first, end):
                taken = coins >> np.uint64(place - first) & np.uint64(1) != 0
                genome[place] = where(taken, mates[place], genome[place])
        else:
            for start in range(first, end, WIDTH):
                start = min(start, end - WIDTH)  # the last group overlaps the one before
                mask = coins >> np.uint64(start - first) >> lane_numbers(start) & 1 != 0
                store(genome, start, where(mask, load(mates, start), load(genome, start)))


@inline
def mutate(genome: NDArray[np.float32], mutation: Mutation, stream: Stream) -> None:
    key, times = next_bits(stream), mutation.times
    zero_scale, least_limit = np.float32(mutation.zero_scale), np.float32(mutation.limit)
    for first in range(0, times, WIDTH):
        bits = lane_bits(key, first)
        places = (bits >> 32) * np.uint32(genome.size) >> 32
        changes = convert(convert(bits, np.int32), np.float32) * (mutation.size * 2.0**-31)
        for lane in range(WIDTH):
            if first + lane < times:
                place = in_lane(places, lane)
                weight = genome[place]
                scale = where(weight == 0, zero_scale, weight)
                # A learned weight beyond the limit, inherited by Lamarck's rule, is not cut back.
                limit = maximum(abs(weight), least_limit)
                weight += in_lane(changes, lane) * scale
                genome[place] = minimum(maximum(weight, -limit), limit)

"""Copying and crossing genomes, and the mutation that the perceptron and the table share."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.settings import QSettings, Size
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import (
    WIDTH,
    Lanes,
    convert,
    in_lane,
    lane_numbers,
    load,
    maximum,
    minimum,
    reinterpret,
    sqrt,
    store,
    where,
)
from handaxe.envs.core.settings import Between, settings
from handaxe.envs.streams import Stream, bits_at, lane_bits, next_bits

_ONE_BITS, _ROOT_HALF_BITS = np.array([1, 0.5**0.5], np.float32).view(np.int32).tolist()
_LN_2 = math.log(2)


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

    def unused(self) -> dict[str, str]:
        sizes = () if self.mutations else ("mutation_size", "zero_scale", "weight_limit")
        return super().unused() | self.changed("mutations is 0", sizes)

    @property
    def mutation(self) -> Mutation:
        return Mutation(self.mutations, self.mutation_size, self.zero_scale, self.weight_limit)


@inline
def copy_row(source: NDArray[Any], target: NDArray[Any]) -> None:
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
def normal_lanes(for_radius: Lanes, for_angle: Lanes) -> Lanes:
    """Box and Muller's normal numbers from two uniform ones, in single precision.

    The series stand in for log and cos, which would take one lane at a time.
    """
    bits = reinterpret(convert(for_radius + 2.0**-33, np.float32), np.int32)
    doublings = (bits + (_ONE_BITS - _ROOT_HALF_BITS) >> 23) - 127
    mantissa = reinterpret(bits - (doublings << 23), np.float32)  # from 0.71 to 1.41
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = 2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9))))
    radius = sqrt((convert(doublings, np.float32) * _LN_2 + ratio * series) * -2.0)
    angle = convert((for_angle - 0.5) * math.pi, np.float32)
    square = angle * angle
    tail = 1 / 120 - square * (1 / 5040 - square * (1 / 362880 - square * (1 / 39916800)))
    return convert(radius * angle * (1.0 - square * (1 / 6 - square * tail)), np.float64)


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

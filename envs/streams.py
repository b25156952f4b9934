"""Random streams that are plain arrays, for use in compiled code.

A stream is one 64-bit word, advanced by SplitMix64 (Steele, Lea & Flood 2014). Its n-th output
does not depend on the earlier ones, so a kernel can take one output as a key and then draw for
every slot at once with `bits_at(key, slot)`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import Lanes, convert, lane_numbers
from handaxe.envs.core.checks import whole

__all__ = ["below", "new_stream", "next_bits", "unit"]

Stream = NDArray[np.uint64]
Seed = int | np.random.SeedSequence | None

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def seed_sequence(seed: Seed) -> np.random.SeedSequence:
    """Check a seed. None takes a fresh one from the operating system."""
    if isinstance(seed, np.random.SeedSequence):
        return seed
    return np.random.SeedSequence(None if seed is None else whole("seed", seed))


def new_stream(seed: Seed) -> Stream:
    return np.asarray(seed_sequence(seed).generate_state(1, np.uint64), np.uint64)


@inline
def bits_at(key: Any, index: Any) -> Any:
    """The 64 random bits at an unsigned `index` of the sequence that starts at `key`."""
    word = index * _GOLDEN + key
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline
def next_bits(stream: Stream) -> Any:
    stream[0] += _GOLDEN
    return bits_at(stream[0], np.uint64(0))


@inline
def skipped(word: Any, draws: Any) -> Any:
    """The word of a stream after so many more draws."""
    return word + np.uint64(draws) * _GOLDEN


@inline
def unit(bits: Any) -> Any:
    """64 random bits as a uniform number in [0, 1)."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@inline
def below(bits: Any, count: Any) -> Any:
    """64 random bits as a uniform whole number under `count`, which must be under 2**32."""
    count = np.uint64(count)
    # Two half-width products: the top half alone would favour some values when count is large.
    carry = ((bits & np.uint64(0xFFFFFFFF)) * count) >> np.uint64(32)
    return np.int64(((bits >> np.uint64(32)) * count + carry) >> np.uint64(32))


@inline
def lane_bits(key: Any, start: int) -> Lanes:
    """`bits_at` for the sixteen indices from `start`."""
    return bits_at(key + np.uint64(start) * _GOLDEN, lane_numbers(start))


@inline
def two_units(bits: Any) -> tuple[Any, Any]:
    """64 random bits as two independent uniform numbers in [0, 1), of 32 bits each."""
    high, low = convert(bits >> np.uint64(32), np.uint32), convert(bits, np.uint32)
    return convert(high, np.float64) * 2.0**-32, convert(low, np.float64) * 2.0**-32

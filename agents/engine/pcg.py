"""NumPy's default generator, PCG64, on the six words of `sampling.generator_state`.

A compiled learner draws with these just what its twin in NumPy or torch would draw.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.streams import Stream, unit

# Numbers of 128 bits are pairs, with the high half first.
_MULTIPLIER = np.uint64(0x2360ED051FC65DA4), np.uint64(0x4385DF649FCCF645)
_ZERO = np.uint64(0), np.uint64(0)
_LOW_HALF = np.uint64(0xFFFFFFFF)
_HAS_SPARE, _SPARE = 4, 5  # the unused half of the last draw of 32 bits


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_add(typing: Any, first: Any, second: Any, addend: Any) -> Any:
    half, whole, pair = ir.IntType(64), ir.IntType(128), types.UniTuple(types.uint64, 2)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def joined(halves: Any) -> Any:
            high, low = (builder.zext(builder.extract_value(halves, i), whole) for i in (0, 1))
            return builder.or_(builder.shl(high, whole(64)), low)

        left, right, rest = map(joined, values)
        result = builder.add(builder.mul(left, right), rest)
        halves = builder.lshr(result, whole(64)), result
        return context.make_tuple(builder, pair, [builder.trunc(part, half) for part in halves])

    return pair(pair, pair, pair), emit


@inline
def draw_bits(words: Stream) -> Any:
    high, low = _multiply_add((words[0], words[1]), _MULTIPLIER, (words[2], words[3]))
    words[0], words[1] = high, low
    bits, turn = high ^ low, high >> np.uint64(58)
    return (bits >> turn) | (bits << ((np.uint64(64) - turn) & np.uint64(63)))


@inline
def draw_unit(words: Stream) -> Any:
    """`generator.random()`."""
    return unit(draw_bits(words))


@inline
def _draw_half(words: Stream) -> Any:
    if words[_HAS_SPARE]:
        words[_HAS_SPARE] = 0
        return words[_SPARE]
    bits = draw_bits(words)
    words[_HAS_SPARE], words[_SPARE] = 1, bits >> np.uint64(32)
    return bits & _LOW_HALF


@inline
def draw_single(words: Stream) -> Any:
    """`generator.random(dtype=np.float32)`."""
    return np.float32(np.int32(_draw_half(words) >> np.uint64(8))) * np.float32(2.0**-24)


@inline
def draw_below(words: Stream, count: int) -> Any:
    """`generator.integers(count)`, for a count under 2**32, by Lemire's method."""
    size = np.uint64(count)
    while count > 1:
        scaled = _draw_half(words) * size
        rest = scaled & _LOW_HALF
        if rest >= size or rest >= np.uint64(2**32) % size:
            return np.int64(scaled >> np.uint64(32))
    return 0


@inline
def skip(words: Stream, draws: int) -> None:
    """Pass over draws of 64 bits, in as many steps as their count has binary digits."""
    state, times, plus = (words[0], words[1]), _MULTIPLIER, (words[2], words[3])
    while draws:
        if draws & 1:
            state = _multiply_add(state, times, plus)
        times, plus = _multiply_add(times, times, _ZERO), _multiply_add(times, plus, plus)
        draws >>= 1
    words[0], words[1] = state


@inline
def skip_singles(words: Stream, draws: int) -> None:
    """Pass over draws of 32 bits."""
    pairs = max(draws - 2, 0) // 2  # the last two are drawn, which renews any spare half
    skip(words, pairs)
    for _ in range(draws - 2 * pairs):
        _draw_half(words)


@inline
def set_aside(words: Stream, draws: int, aside: Stream) -> None:
    """Leave the next draws to `aside`, so that one loop can take what NumPy takes in several."""
    for place in range(words.size):
        aside[place] = words[place]
    skip(words, draws)

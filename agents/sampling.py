"""Random choices for learners written in NumPy or torch.

The `draw_` functions take from a stream just what the compiled learners take from theirs.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.streams import Stream, below, bits_at, next_bits, two_units, unit

__all__ = ["generator_state", "set_generator_state"]


@inline
def luck_of(key: Any, slot: int) -> tuple[Any, Any]:
    """Two uniform numbers for one slot: whether it explores, and which action it takes."""
    luck: tuple[Any, Any] = two_units(bits_at(key, np.uint64(slot)))
    return luck


@inline
def next_noise(stream: Stream) -> Any:
    """Uniform(±1), in single precision."""
    return np.float32(2.0 * unit(next_bits(stream)) - 1.0)


def draw_luck(stream: Stream, slots: NDArray[np.int64]) -> NDArray[np.float64]:
    """`luck_of` each of these slots in one step, as [2, slot]."""
    luck = np.empty((2, slots.size))
    _fill_luck(stream, slots, luck)
    return luck


def draw_noise(stream: Stream, shape: tuple[int, ...]) -> NDArray[np.float32]:
    noise = np.empty(shape, np.float32)
    _fill_noise(stream, noise.reshape(-1))
    return noise


def draw_below(stream: Stream, counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """A whole number under each of `counts`."""
    numbers = np.array(counts, np.int64, order="C")
    _replace_counts(stream, numbers.reshape(-1))
    return numbers


@kernel
def _fill_luck(stream: Stream, slots: NDArray[np.int64], luck: NDArray[np.float64]) -> None:
    key = next_bits(stream)
    for place in range(slots.size):
        luck[0, place], luck[1, place] = luck_of(key, slots[place])


@kernel
def _fill_noise(stream: Stream, noise: NDArray[np.float32]) -> None:
    for place in range(noise.size):
        noise[place] = next_noise(stream)


@kernel
def _replace_counts(stream: Stream, counts: NDArray[np.int64]) -> None:
    for place in range(counts.size):
        counts[place] = below(next_bits(stream), counts[place])


def weighted_actions(weights: NDArray[Any], points: NDArray[Any]) -> NDArray[np.int64]:
    """An action for each row of [row, action], in proportion to its weight, by uniform `points`."""
    cumulative = np.cumsum(weights, axis=1, dtype=np.float64)
    passed = cumulative[:, :-1] <= points[:, None] * cumulative[:, -1:]
    return np.asarray(passed.sum(axis=1), np.int64)


def choose_actions(
    values: NDArray[Any], luck: NDArray[Any], epsilon: float, temperature: float | None
) -> NDArray[np.int64]:
    """Softmax at a `temperature`, or without one ε-greedy, with ties broken uniformly."""
    for_exploring, for_action = luck
    gaps = values.astype(np.float64) - values.max(axis=1, keepdims=True)
    if temperature is not None:
        return weighted_actions(np.exp(gaps / temperature), for_action)
    return weighted_actions((gaps == 0) | (for_exploring[:, None] < epsilon), for_action)


def greedy(values: NDArray[Any]) -> NDArray[np.float64]:
    """Probabilities shared evenly by the best of each row, and NaN in a row that is not finite."""
    best = np.where(np.isfinite(values), values == values.max(axis=1, keepdims=True), np.nan)
    return np.asarray(best / best.sum(axis=1, keepdims=True))


def generator_state(generator: np.random.Generator) -> NDArray[np.uint64]:
    """The state of a PCG64 generator, which is what `default_rng` makes, as six words."""
    state = generator.bit_generator.state
    halves = [half for name in ("state", "inc") for half in divmod(state["state"][name], 2**64)]
    return np.array([*halves, state["has_uint32"], state["uinteger"]], np.uint64)


def set_generator_state(generator: np.random.Generator, words: NDArray[np.uint64]) -> None:
    high, low, increment_high, increment_low, has_spare, spare = words.tolist()
    generator.bit_generator.state = {
        "bit_generator": "PCG64",
        "state": {"state": high << 64 | low, "inc": increment_high << 64 | increment_low},
        "has_uint32": has_spare,
        "uinteger": spare,
    }

"""The random methods that users' code calls on `world` or `rng`, in the same Python as theirs."""

from typing import Any

from handaxe.envs.core import draws
from handaxe.envs.streams import below, next_bits


def random(source: Any) -> float:
    return float(draws.uniform(source.stream))


def uniform(source: Any, low: float = 0.0, high: float = 1.0) -> float:
    return low + (high - low) * random(source)


def normal(source: Any, mean: float = 0.0, sd: float = 1.0) -> float:
    if not sd >= 0:
        raise ValueError("normal needs an sd of 0 or more")
    return mean + sd * float(draws.normal(source.stream))


def integers(source: Any, count: int) -> int:
    if not (1 <= count < 2**32 and count == int(count)):
        raise ValueError("integers needs a whole number from 1 to 2**32 - 1")
    return int(below(next_bits(source.stream), int(count)))


def choice(source: Any, options: Any) -> Any:
    if len(options) == 0:
        raise IndexError("choice has nothing to choose from")
    return options[int(below(next_bits(source.stream), len(options)))]


RANDOM_METHODS = {method.__name__: method for method in (random, uniform, normal, integers, choice)}

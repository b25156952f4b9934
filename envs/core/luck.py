"""The random methods that users' code calls on `world` or `rng`, in the same Python as theirs.

With a `size`, each gives an array of that shape.
"""

import math
from typing import Any

import numpy as np

from handaxe.envs.compiler.refined import is_count, is_given
from handaxe.envs.core import draws
from handaxe.envs.streams import below, next_bits

_LARGEST_MEAN = 1e9  # beyond it, rounding would begin to bend the Poisson law


def random(source: Any, size: Any = None) -> Any:
    if not is_given(size):
        return float(draws.uniform(source.stream))
    drawn = np.empty(size)
    draws.fill_uniform(source.stream, drawn)
    return drawn


def uniform(source: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    if not is_given(size):
        return _single(low) + (_single(high) - low) * random(source)
    return low + (high - low) * random(source, size)


def normal(source: Any, mean: Any = 0.0, sd: float = 1.0, size: Any = None) -> Any:
    if not _single(sd) >= 0:
        raise ValueError("normal needs an sd of 0 or more")
    if not is_given(size):
        return _single(mean) + sd * float(draws.normal(source.stream))
    drawn = np.empty(size)
    draws.fill_normal(source.stream, drawn)
    return mean + sd * drawn


def _single(number: Any) -> float:
    """An array is refused, since all its elements would get the same luck."""
    return float(number)


def integers(source: Any, count: int) -> int:
    if not (1 <= count < 2**32 and count == int(count)):
        raise ValueError("integers needs a whole number from 1 to 2**32 - 1")
    return int(below(next_bits(source.stream), int(count)))


def poisson(source: Any, mean: float) -> int:
    if not 0 <= mean <= _LARGEST_MEAN:
        raise ValueError("poisson needs a mean from 0 to 1e9")
    return int(draws.poisson(source.stream, float(mean)))


def choice(source: Any, options: Any, weights: Any = None, *, p: Any = None) -> Any:
    """One of `options`, or a whole number under it. `p` are weights that sum to 1."""
    count = int(options) if is_count(options) else len(options)
    if count < 1:
        raise IndexError("choice has nothing to choose from")
    if is_given(p):
        if is_given(weights):
            raise ValueError("choice takes weights or p, and not both")
        if not abs(_total(p, count) - 1) < 1e-6:
            raise ValueError("choice needs a p that sums to 1; other numbers can be its weights")
        place = _weighted_place(source, p, count)
    elif is_given(weights):
        place = _weighted_place(source, weights, count)
    else:
        place = integers(source, count)
    return place if is_count(options) else options[place]


def _total(weights: Any, count: int) -> float:
    if len(weights) != count:
        raise ValueError("choice needs one weight for each option")
    total = 0.0
    for weight in weights:
        if not weight >= 0:
            raise ValueError("choice got a weight that is negative or nan")
        total += float(weight)
    if not 0 < total < math.inf:
        raise ValueError("choice needs weights whose sum is above 0, and finite")
    return total


def _weighted_place(source: Any, weights: Any, count: int) -> int:
    """How many running sums a random point passes. Counting has no branch to mispredict."""
    total = _total(weights, count)
    point, passed, chosen = total * random(source), 0.0, 0
    for weight in weights:
        passed += float(weight)
        chosen += int(passed <= point) & int(passed < total)
    return chosen


RANDOM_METHODS = {
    method.__name__: method for method in (random, uniform, normal, integers, poisson, choice)
}

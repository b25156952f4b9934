"""The random methods that users' code calls on `world` or `rng`, in the same Python as theirs.

They are NumPy's, as far as they go. With a `size`, or arrays as parameters, they give arrays.
"""

import math
from typing import Any

import numpy as np

from handaxe.envs.compiler.refined import is_count, is_given, is_single
from handaxe.envs.core import draws
from handaxe.envs.streams import below, next_bits

_LARGEST_MEAN = 1e9  # beyond it, rounding would begin to bend the Poisson law
_TINY = 1e-300  # keeps a logarithm finite


def random(source: Any, size: Any = None) -> Any:
    if not is_given(size):
        return float(draws.uniform(source.stream))
    drawn = np.empty(size)
    draws.fill_uniform(source.stream, drawn)
    return drawn


def standard_normal(source: Any, size: Any = None) -> Any:
    if not is_given(size):
        return float(draws.normal(source.stream))
    drawn = np.empty(size)
    draws.fill_normal(source.stream, drawn)
    return drawn


def uniform(source: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    return _moved(random(source, _size(size, low + high)), low, high - low)


def normal(source: Any, mean: Any = 0.0, sd: Any = 1.0, size: Any = None) -> Any:
    if not _least(sd) >= 0:
        raise ValueError("normal needs an sd of 0 or more")
    return _moved(standard_normal(source, _size(size, mean + sd)), mean, sd)


def exponential(source: Any, scale: Any = 1.0, size: Any = None) -> Any:
    if not _least(scale) >= 0:
        raise ValueError("a scale must be 0 or more")
    return _moved(-np.log(1.0 - random(source, _size(size, scale))), 0.0, scale)


def gumbel(source: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    if not _least(scale) >= 0:
        raise ValueError("a scale must be 0 or more")
    waited = exponential(source, 1.0, _size(size, loc + scale))
    return _moved(-np.log(waited + _TINY), loc, scale)


def beta(source: Any, a: Any, b: Any) -> Any:
    if not (_least(a) > 0 and _least(b) > 0):
        raise ValueError("beta needs an a and a b above 0")
    if is_single(a) and is_single(b):
        return float(draws.beta(source.stream, float(a), float(b)))
    drawn, second = a + 0.0 * b, b + 0.0 * a
    for place in range(len(drawn)):
        drawn[place] = draws.beta(source.stream, drawn[place], second[place])
    return drawn


def _size(size: Any, parameter: Any) -> Any:
    """Each element of an array of parameters gets a draw of its own."""
    if is_given(size) or is_single(parameter):
        return size
    return parameter.shape


def _moved(drawn: Any, start: Any, scale: Any) -> Any:
    """In place, so that parameters which outnumber the draws are refused."""
    drawn *= scale
    drawn += start
    return drawn


def _least(parameter: Any) -> Any:
    return parameter if is_single(parameter) else parameter.min()


def integers(source: Any, low: int, high: Any = None) -> int:
    """From `low` up to but without `high`, or under `low` if it is alone."""
    if not is_given(high):
        return _under(source, low)
    if low != int(low):
        raise ValueError("integers needs whole numbers")
    return int(low) + _under(source, high - low)


def _under(source: Any, count: int) -> int:
    if not (1 <= count < 2**32 and count == int(count)):
        raise ValueError("integers needs from 1 to 2**32 - 1 whole numbers to draw from")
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
        place = _under(source, count)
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


_OF_REALS = random, standard_normal, uniform, normal, exponential, gumbel, beta
RANDOM_METHODS = {method.__name__: method for method in (*_OF_REALS, integers, poisson, choice)}

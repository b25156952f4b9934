"""Functions of Python and NumPy that numba lacks, written as a user would write them."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np
from numba import types

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.refined import Value
from handaxe.envs.compiler.writer import STAND_INS, Writer, rule


def _sum(values: Any, start: Any = 0) -> Any:
    for value in values:
        start = start + value
    return start


def _sum_of_arrays(values: Any) -> Any:
    return _sum(values, values[0] * 0)


def _max(values: Any) -> Any:
    return max_by(values, _itself)


def _min(values: Any) -> Any:
    return min_by(values, _itself)


def _itself(value: Any) -> Any:
    return value


def max_by(values: Any, key: Any) -> Any:
    if len(values) == 0:
        raise ValueError("max() of nothing")
    best = values[0]
    most = key(best)
    for place in range(1, len(values)):
        size = key(values[place])
        if size > most:
            best, most = values[place], size
    return best


def min_by(values: Any, key: Any) -> Any:
    if len(values) == 0:
        raise ValueError("min() of nothing")
    best = values[0]
    least = key(best)
    for place in range(1, len(values)):
        size = key(values[place])
        if size < least:
            best, least = values[place], size
    return best


def sorted_by(values: Any, key: Any, reverse: Any = False) -> Any:
    sizes = []
    for value in values:
        sizes.append(key(value))  # a comprehension would hide the lambda
    order = _stable_order(sizes, reverse)
    return [values[place] for place in order]


def _stable_order(sizes: Any, reverse: Any) -> Any:
    return np.argsort(np.array(sizes) * (-1.0 if reverse else 1.0), kind="mergesort")


def _any(values: Any) -> bool:
    for value in values:  # noqa: SIM110
        if value:
            return True
    return False


def _all(values: Any) -> bool:
    for value in values:  # noqa: SIM110
        if not value:
            return False
    return True


def _contains(values: Any, wanted: Any) -> bool:
    for value in values:  # noqa: SIM110
        if value == wanted:
            return True
    return False


_LOOPS = {sum: _sum, max: _max, min: _min, any: _any, all: _all, operator.contains: _contains}
BY_KEY = {max: max_by, min: min_by, sorted: sorted_by}  # which are inlined, with their lambda


@rule(*_LOOPS)
def _loop(function: Any, writer: Writer, values: Value, *rest: Value) -> Value | None:
    kind = types.unliteral(values.kind)
    if not isinstance(kind, types.IterableType | types.BaseTuple) or getattr(kind, "ndim", 1) != 1:
        return None
    if isinstance(kind, types.UnicodeType) or (rest and function in (min, max)):
        return None
    if function is sum and not rest and isinstance(getattr(kind, "dtype", None), types.Array):
        return writer.apply(_sum_of_arrays, values)
    return writer.apply(_LOOPS[function], values, *rest)


def _in_range(numbers: Any, place: int) -> int:
    if not -len(numbers) <= place < len(numbers):
        raise IndexError("range index out of range")
    return int(numbers.start + place % len(numbers) * numbers.step)


@rule(operator.getitem)
def _of_range(writer: Writer, numbers: Value, place: Value) -> Value | None:
    is_range = isinstance(numbers.kind, types.RangeType)
    return writer.apply(_in_range, numbers, place) if is_range else None


def _reversed(values: Any) -> Any:
    return [values[place] for place in range(len(values) - 1, -1, -1)]


def _diff(values: Any) -> Any:
    if values.ndim != 1:
        raise ValueError("diff is compiled for a vector")
    return values[1:] - values[:-1]


def _factorial(count: int) -> int:
    if count < 0:
        raise ValueError("factorial() of a negative number")
    product = 1
    for factor in range(2, count + 1):
        product *= factor
    return product


def _comb(count: int, chosen: int) -> int:
    if count < 0 or chosen < 0:
        raise ValueError("comb() of a negative number")
    ways = int(chosen <= count)
    for taken in range(min(chosen, count - chosen)):
        ways = ways * (count - taken) // (taken + 1)
    return ways


def _dist(first: Any, second: Any) -> Any:
    return np.linalg.norm(np.array(first, float) - np.array(second, float))


def _roll(grid: Any, shift: int, axis: int) -> Any:
    if grid.ndim != 2 or not -2 <= axis < 2:
        raise ValueError("roll is compiled along an axis of a grid")
    rolled = np.zeros_like(grid)
    source, target = (grid.T, rolled.T) if axis % 2 else (grid, rolled)
    for row in range(len(source)):
        target[(row + shift) % len(source)] = source[row]
    return rolled


def _max_along(grid: Any, axis: int) -> Any:
    if grid.ndim != 2 or not -2 <= axis < 2:
        raise ValueError("max is compiled along an axis of a grid")
    return np.array([row.max() for row in (grid if axis % 2 else grid.T)])


def _min_along(grid: Any, axis: int) -> Any:
    return -_max_along(-grid, axis)


def _mean_along(values: Any, axis: int) -> Any:
    return np.sum(values * 1.0, axis=axis) / values.shape[axis]


def _var(values: Any, *, ddof: int) -> Any:
    return np.var(values) * values.size / (values.size - ddof)


def _std(values: Any, *, ddof: int) -> Any:
    return np.sqrt(_var(values, ddof=ddof))


STAND_INS |= {reversed: _reversed, math.factorial: _factorial, math.comb: _comb, math.dist: _dist}
STAND_INS |= {np.roll: _roll, np.max: _max_along, np.min: _min_along, np.mean: _mean_along}
STAND_INS |= {np.var: _var, np.std: _std, np.diff: _diff}


@partial(inline, allocates=True)
def _numbas_integers(generator: Any, low: int, high: int, size: Any) -> Any:
    return generator.integers(low, high, size)


def _integers(generator: Any, low: int, high: Any = None, size: Any = None) -> Any:
    if high is None:
        return _numbas_integers(generator, 0, low, size)
    return _numbas_integers(generator, low, high, size)


def _choice(generator: Any, count: int, size: Any = None) -> Any:
    return _numbas_integers(generator, 0, count, size)


# numba's `integers` needs both ends, and it has no `choice`. NumPy's draws just as `integers` does.
OF_GENERATORS = {"integers": _integers, "choice": _choice}

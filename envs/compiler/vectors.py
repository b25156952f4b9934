"""Arithmetic and comparisons on arrays of floats, without allocation. The rest are numba's."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numba import types

from handaxe.envs.compiler import indexing, views
from handaxe.envs.compiler.elementary import OF_FLOATS, TO_FLOATS
from handaxe.envs.compiler.numbers import COMPARISONS, IN_PLACE
from handaxe.envs.compiler.refined import (
    Method,
    Refusal,
    Value,
    is_number,
    is_whole,
    literal,
    plain,
)
from handaxe.envs.compiler.views import is_array, reals, spread, view_of
from handaxe.envs.compiler.writer import WHOLE, Writer, rule

_METHODS = (
    *("sum", "mean", "max", "min", "argmax", "argmin", "any", "all"),
    *("dot", "copy", "clip", "var", "std"),
)
_OPERATORS = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.divide,
    operator.pow: np.power,
    operator.neg: np.negative,
    abs: np.absolute,
}
_LOGIC = {operator.and_: "and_", operator.or_: "or_", operator.xor: "xor", operator.invert: "not_"}

# How many arguments come before `out`.
_WITH_OUT: dict[Any, int] = {
    ufunc: ufunc.nin for ufunc in vars(np).values() if isinstance(ufunc, np.ufunc)
}
_WITH_OUT |= {np.dot: 2, np.outer: 2, np.round: 2, np.around: 2, np.clip: 3}


def _dtype(value: Value) -> Any:
    if isinstance(value.kind, types.BaseTuple):
        dtypes = [_dtype(Value(kind, None)) for kind in value.kind]
        return types.float64 if types.float64 in dtypes else types.int64
    return types.unliteral(getattr(value.kind, "dtype", plain(value.kind)))


def numeric(*values: Value) -> bool:
    return all(is_number(_dtype(value)) for value in values)


def gives_floats(*values: Value) -> bool:
    return numeric(*values) and types.float64 in map(_dtype, values)


def elementwise(writer: Writer, dtype: Any, values: Any, compute: Callable[..., Any]) -> Value:
    values = [indexing.as_operand(writer, value) for value in values]
    if any(map(is_array, values)):
        return views.computed(writer, dtype, values, compute)
    lanes = compute(*(spread(writer, writer.real(value), 1) for value in values))
    return Value(dtype, writer.builder.extract_element(lanes, WHOLE(0)))


@rule(*OF_FLOATS, *TO_FLOATS, *_OPERATORS)
def _arithmetic(function: Any, writer: Writer, *values: Value) -> Value | None:
    if function in _OPERATORS and not any(map(is_array, values)):
        return None
    ufunc = _OPERATORS.get(function, function)
    applies = numeric if ufunc in TO_FLOATS else gives_floats
    if len(values) != ufunc.nin or not applies(*values):
        return None
    write = (OF_FLOATS | TO_FLOATS)[ufunc]

    def compute(*lanes: Any) -> Any:
        return write(writer, *(reals(writer, operand) for operand in lanes))

    return elementwise(writer, types.float64, values, compute)


def _whole_powers(base: int, exponents: Any) -> Any:
    powers = np.arange(len(exponents))
    for place in range(len(exponents)):
        if exponents[place] < 0:
            raise ValueError("for negative powers, make the base a float, as in 2.0 ** n")
        power = 1
        for _ in range(exponents[place]):
            power *= base
        powers[place] = power
    return powers


@rule(operator.pow, np.power, operator.lshift)
def _place_values(function: Any, writer: Writer, base: Value, exponents: Value) -> Value | None:
    """As in `seen @ 2 ** np.arange(n)`, by which a table is indexed."""
    if function is operator.lshift:
        base = writer.constant(2 if literal(base) == 1 else 0)
    is_vector = is_array(exponents) and exponents.kind.ndim == 1
    if not (is_vector and _dtype(exponents) == types.int64 and (literal(base) or 0) >= 2):
        return None
    return writer.apply(_whole_powers, base, exponents)


@rule(operator.pow, np.power)
def _power_of_wholes(function: Any, writer: Writer, base: Value, exponent: Value) -> Value | None:
    """NumPy refuses a negative exponent here, and numba gives 0."""
    if not (is_whole(_dtype(base)) and is_whole(_dtype(exponent))):
        return None
    least = writer.native(np.min, exponent) if is_array(exponent) else exponent
    holds = writer.apply(operator.ge, least, writer.constant(0)).llvm
    writer.require(holds, ValueError, "for negative powers, make the base a float, as in 2.0 ** n")
    return writer.native(np.power, base, exponent)


@rule(*_WITH_OUT)
def _into(function: Any, writer: Writer, *values: Value, out: Value | None = None) -> Value | None:
    """numba would write into `out` while it still reads from it, whatever its shape."""
    count = _WITH_OUT[function]
    if out is None and len(values) != count + 1:
        return None
    return _written_to(writer, out or values[count], writer.apply(function, *values[:count]))


def _written_to(writer: Writer, out: Value, result: Value) -> Value:
    if isinstance(_dtype(result), types.Float) and not isinstance(_dtype(out), types.Float):
        raise Refusal("this array cannot hold floats; start it with floats")
    writer.apply(operator.setitem, out, writer.constant(...), result)
    return out


@rule(*COMPARISONS)
def _compare(function: Any, writer: Writer, left: Value, right: Value) -> Value | None:
    # Small whole numbers, such as alleles, compare as floats just as they do as integers.
    exact = {types.float64, types.int32} & {_dtype(left), _dtype(right)}
    if not ((is_array(left) or is_array(right)) and exact and numeric(left, right)):
        return None
    builder, sign = writer.builder, COMPARISONS[function]
    compare = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered

    def compute(first: Any, second: Any) -> Any:
        return compare(sign, reals(writer, first), reals(writer, second))

    return elementwise(writer, types.boolean, (left, right), compute)


@rule(*_LOGIC)
def _logic(function: Any, writer: Writer, *values: Value) -> Value | None:
    if not any(map(is_array, values)) or {*map(_dtype, values)} != {types.boolean}:
        return None
    return elementwise(writer, types.boolean, values, getattr(writer.builder, _LOGIC[function]))


@rule(np.where)
def _where(writer: Writer, mask: Value, chosen: Value, otherwise: Value) -> Value | None:
    if not (is_array(mask) and _dtype(mask) == types.boolean and gives_floats(chosen, otherwise)):
        return None

    def compute(holds: Any, first: Any, second: Any) -> Any:
        return writer.builder.select(holds, reals(writer, first), reals(writer, second))

    return elementwise(writer, types.float64, (mask, chosen, otherwise), compute)


@rule(np.clip)
def _clip(writer: Writer, a: Value, a_min: Value, a_max: Value) -> Value:
    if a_min.kind == a_max.kind == types.none:
        return writer.apply(np.copy, a) if is_array(a) else a
    for function, end in ((np.maximum, a_min), (np.minimum, a_max)):
        a = a if end.kind == types.none else writer.apply(function, a, end)
    return a


@rule(*IN_PLACE)
def _in_place(function: Any, writer: Writer, target: Value, operand: Value) -> Value | None:
    if not is_array(target):
        return None
    return _written_to(writer, target, writer.apply(IN_PLACE[function], target, operand))


@rule(len)
def _length(writer: Writer, array: Value) -> Value | None:
    return views.lengths(writer, view_of(writer, array))[0] if is_array(array) else None


def attribute(writer: Writer, array: Value, name: str) -> Value | None:
    view = view_of(writer, array)
    if name == "shape":
        return writer.pack(*views.lengths(writer, view))
    if name == "size":
        lengths = views.lengths(writer, view)
        return reduce(lambda size, length: writer.apply(operator.mul, size, length), lengths)
    if name == "flat":
        raise Refusal("flat cannot be compiled; use ravel()")
    if name == "reshape" and view.kind.layout != "C":
        raise Refusal("only a copy of this array can be reshaped; write .copy().reshape(...)")
    if name == "T":
        return indexing.transposed(view).value(writer)
    if name in _METHODS:
        return Value(Method(array.kind, getattr(np, name)), array.llvm)
    if name == "astype":
        return Value(Method(array.kind, np.ndarray.astype), array.llvm)
    return None

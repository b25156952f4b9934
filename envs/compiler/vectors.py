"""NumPy's functions on arrays of floats, without allocation or BLAS. The rest are numba's."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from handaxe.envs.compiler import views
from handaxe.envs.compiler.kernels import inline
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

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10  # they sum to ln 2
_METHODS = (
    *("sum", "mean", "max", "min", "argmax", "argmin", "any", "all"),
    *("dot", "copy", "clip", "var", "std"),
)


def _like(lanes: Any, number: float) -> Any:
    return lanes.type([number] * lanes.type.count)


def _exponential_parts(writer: Writer, x: Any) -> tuple[Any, Any]:
    """k and p, where exp(x) = 2**k * (1 + p). The C library would take one number at a time."""
    builder = writer.builder
    k = writer.intrinsic("rint", builder.fmul(x, _like(x, 1 / math.log(2))))
    for piece in (_LN2_HIGH, _LN2_LOW):
        x = writer.intrinsic("fma", k, _like(x, -piece), x)
    # Taylor's series, to the last digit, with its terms paired off so that they overlap in time.
    terms, power = [_like(x, 1 / math.factorial(order)) for order in range(2, 14)], x
    while len(terms) > 1:
        pairs = zip(terms[1::2], terms[::2], strict=False)
        paired = [writer.intrinsic("fma", high, power, low) for high, low in pairs]
        terms, power = paired + terms[2 * len(paired) :], builder.fmul(power, power)
    return k, writer.intrinsic("fma", builder.fmul(x, x), terms[0], x)


def _two_to_the(writer: Writer, k: Any) -> Any:
    """Adding 2**52 moves a whole number into the low bits, from where it becomes an exponent."""
    builder = writer.builder
    biased = builder.fadd(k, _like(k, 2.0**52 + 1023))
    bits = builder.bitcast(biased, ir.VectorType(WHOLE, k.type.count))
    return builder.bitcast(builder.shl(bits, _like(bits, 52)), k.type)


def _bounded(writer: Writer, x: Any, limit: float) -> Any:
    """A nan stays one."""
    builder = writer.builder
    for sign, end in ((">", _like(x, limit)), ("<", _like(x, -limit))):
        x = builder.select(builder.fcmp_ordered(sign, x, end), end, x)
    return x


def _exp(writer: Writer, x: Any) -> Any:
    builder = writer.builder
    k, p = _exponential_parts(writer, _bounded(writer, x, 750))
    # In two halves, so that the result can overflow and underflow as it should.
    half = writer.intrinsic("floor", builder.fmul(k, _like(k, 0.5)))
    scales = [_two_to_the(writer, part) for part in (half, builder.fsub(k, half))]
    return reduce(builder.fmul, scales, builder.fadd(p, _like(p, 1)))


def _tanh(writer: Writer, x: Any) -> Any:
    builder, size = writer.builder, _bounded(writer, writer.intrinsic("fabs", x), 20)
    k, p = _exponential_parts(writer, builder.fadd(size, size))
    scale = _two_to_the(writer, k)
    less_one = writer.intrinsic("fma", scale, p, builder.fsub(scale, _like(x, 1)))
    ratio = builder.fdiv(less_one, builder.fadd(less_one, _like(x, 2)))
    return writer.intrinsic("copysign", ratio, x)


def _extreme(sign: str) -> Callable[..., Any]:
    """NumPy's maximum or minimum, which is nan if either is."""

    def write(writer: Writer, first: Any, second: Any) -> Any:
        builder = writer.builder
        best = builder.select(builder.fcmp_ordered(sign, first, second), first, second)
        return builder.select(builder.fcmp_unordered("uno", first, first), first, best)

    return write


def _sign(writer: Writer, x: Any) -> Any:
    builder = writer.builder
    unit = writer.intrinsic("copysign", _like(x, 1), x)
    return builder.select(builder.fcmp_ordered("!=", x, _like(x, 0)), unit, x)


def _instruction(name: str) -> Callable[..., Any]:
    return lambda writer, *lanes: getattr(writer.builder, name)(*lanes)


def _intrinsic(name: str) -> Callable[..., Any]:
    return lambda writer, *lanes: writer.intrinsic(name, *lanes)


# These keep NumPy's whole numbers whole, which is left to numba.
_OF_FLOATS: dict[Any, Callable[..., Any]] = {
    np.add: _instruction("fadd"),
    np.subtract: _instruction("fsub"),
    np.multiply: _instruction("fmul"),
    np.negative: _instruction("fneg"),
    np.power: _intrinsic("pow"),
    np.absolute: _intrinsic("fabs"),
    np.floor: _intrinsic("floor"),
    np.ceil: _intrinsic("ceil"),
    np.maximum: _extreme(">"),
    np.minimum: _extreme("<"),
    np.sign: _sign,
    np.square: lambda writer, x: writer.builder.fmul(x, x),
}
# These give floats whatever they are given.
_TO_FLOATS: dict[Any, Callable[..., Any]] = {
    np.divide: _instruction("fdiv"),
    np.exp: _exp,
    np.tanh: _tanh,
    **{getattr(np, name): _intrinsic(name) for name in ("sqrt", "log", "log2", "sin", "cos")},
}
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


def _numeric(*values: Value) -> bool:
    return all(is_number(_dtype(value)) for value in values)


def _gives_floats(*values: Value) -> bool:
    return _numeric(*values) and types.float64 in map(_dtype, values)


def _elementwise(writer: Writer, dtype: Any, values: Any, compute: Callable[..., Any]) -> Value:
    values = [views.as_operand(writer, value) for value in values]
    if any(map(is_array, values)):
        return views.computed(writer, dtype, values, compute)
    lanes = compute(*(spread(writer, writer.real(value), 1) for value in values))
    return Value(dtype, writer.builder.extract_element(lanes, WHOLE(0)))


@rule(*_OF_FLOATS, *_TO_FLOATS, *_OPERATORS)
def _arithmetic(function: Any, writer: Writer, *values: Value) -> Value | None:
    if function in _OPERATORS and not any(map(is_array, values)):
        return None
    ufunc = _OPERATORS.get(function, function)
    applies = _numeric if ufunc in _TO_FLOATS else _gives_floats
    if len(values) != ufunc.nin or not applies(*values):
        return None
    write = (_OF_FLOATS | _TO_FLOATS)[ufunc]

    def compute(*lanes: Any) -> Any:
        return write(writer, *(reals(writer, operand) for operand in lanes))

    return _elementwise(writer, types.float64, values, compute)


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
    if not ((is_array(left) or is_array(right)) and exact and _numeric(left, right)):
        return None
    builder, sign = writer.builder, COMPARISONS[function]
    compare = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered

    def compute(first: Any, second: Any) -> Any:
        return compare(sign, reals(writer, first), reals(writer, second))

    return _elementwise(writer, types.boolean, (left, right), compute)


@rule(*_LOGIC)
def _logic(function: Any, writer: Writer, *values: Value) -> Value | None:
    if not any(map(is_array, values)) or {*map(_dtype, values)} != {types.boolean}:
        return None
    return _elementwise(writer, types.boolean, values, getattr(writer.builder, _LOGIC[function]))


@rule(np.where)
def _where(writer: Writer, mask: Value, chosen: Value, otherwise: Value) -> Value | None:
    if not (is_array(mask) and _dtype(mask) == types.boolean and _gives_floats(chosen, otherwise)):
        return None

    def compute(holds: Any, first: Any, second: Any) -> Any:
        return writer.builder.select(holds, reals(writer, first), reals(writer, second))

    return _elementwise(writer, types.float64, (mask, chosen, otherwise), compute)


@rule(np.clip)
def _clip(writer: Writer, a: Value, a_min: Value, a_max: Value) -> Value:
    for function, end in ((np.maximum, a_min), (np.minimum, a_max)):
        a = a if end.kind == types.none else writer.apply(function, a, end)
    return a


@rule(*IN_PLACE)
def _in_place(function: Any, writer: Writer, target: Value, operand: Value) -> Value | None:
    if not is_array(target):
        return None
    return _written_to(writer, target, writer.apply(IN_PLACE[function], target, operand))


def _is_float(dtype: Value | None) -> bool:
    return dtype is None or getattr(dtype.kind, "thing", None) in (float, np.float64)


@rule(np.full)
def _full(
    writer: Writer, shape: Value, fill_value: Value, dtype: Value | None = None
) -> Value | None:
    lengths = writer.items(shape)
    of_floats = _is_float(dtype) and (dtype or _gives_floats(fill_value))
    if not (lengths and of_floats and all(is_number(length.kind) for length in lengths)):
        return None
    sizes = [writer.whole(length) for length in lengths]
    for size in sizes:
        fits = writer.builder.icmp_unsigned("<", size, WHOLE(2 ** (60 // len(sizes))))
        writer.require(fits, ValueError, "the length of an array is negative or too large")
    known = tuple(None if (literal(length) or 0) <= 0 else literal(length) for length in lengths)
    made = views.allocate(writer, types.float64, known, sizes)
    views.fill(writer, made, [views.as_operand(writer, fill_value)], lambda lanes: lanes)
    return made.value(writer)


@rule(np.zeros, np.empty, np.ones)
def _filled(
    function: Any, writer: Writer, shape: Value, dtype: Value | None = None
) -> Value | None:
    return _full(writer, shape, writer.constant(float(function is np.ones)), dtype)


@rule(np.arange)
def _arange(writer: Writer, stop: Value) -> Value | None:
    count = literal(stop)
    if not (is_whole(stop.kind) and count and 0 < count < 2**31):
        return None
    made = views.allocate(writer, types.int64, (count,), [WHOLE(count)])
    numbers = writer.builder.bitcast(made.data, WHOLE.as_pointer())
    with cgutils.for_range(writer.builder, WHOLE(count)) as loop:
        writer.builder.store(loop.index, writer.builder.gep(numbers, [loop.index]))
    return made.value(writer)


def _places_of(mask: Any) -> Any:
    places, count = np.arange(len(mask)), 0
    for place in range(len(mask)):
        places[count] = place
        count += int(mask[place] != 0)
    return places[:count]


@rule(np.flatnonzero, np.nonzero, np.where)
def _nonzero(function: Any, writer: Writer, mask: Value) -> Value | None:
    """As in `rng.choice(np.flatnonzero(q == q.max()))`, by which ties are broken."""
    if not (is_array(mask) and mask.kind.ndim == 1):
        return None
    places = writer.apply(_places_of, mask)
    return places if function is np.flatnonzero else writer.pack(places)


def _identity(size: int) -> Any:
    matrix = np.zeros((size, size))
    for place in range(size):
        matrix[place, place] = 1
    return matrix


@rule(np.eye, np.identity)
def _eye(function: Any, writer: Writer, size: Value) -> Value:
    return writer.apply(_identity, size)


@rule(np.zeros_like, np.empty_like, np.ones_like)
def _filled_like(function: Any, writer: Writer, array: Value) -> Value | None:
    if not (is_array(array) and _gives_floats(array)):
        return None
    shape = writer.pack(*views.lengths(writer, view_of(writer, array)))
    return _full(writer, shape, writer.constant(float(function is np.ones_like)))


@rule(np.array, np.copy)
def _array(function: Any, writer: Writer, given: Value, dtype: Value | None = None) -> Value | None:
    of_floats = _is_float(dtype) and (_numeric(given) if dtype else _gives_floats(given))
    if not of_floats or is_number(given.kind):
        return None
    return _elementwise(writer, types.float64, [given], lambda lanes: lanes)


@rule(np.ndarray.astype)
def _astype(writer: Writer, array: Value, dtype: Value) -> Value:
    return _array(np.array, writer, array, dtype) or writer.native(_numbas_astype, array, dtype)


@partial(inline, allocates=True)
def _numbas_astype(array: Any, dtype: Any) -> Any:
    return array.astype(dtype)


@rule(np.concatenate, np.hstack)
def _concatenate(function: Any, writer: Writer, arrays: Value) -> Value | None:
    pieces = writer.items(arrays)
    flat = all(getattr(piece.kind, "ndim", 1) == 1 for piece in pieces)
    if not (isinstance(arrays.kind, types.BaseTuple) and flat and _gives_floats(*pieces)):
        return None
    pieces = [writer.pack(piece) if is_number(piece.kind) else piece for piece in pieces]
    pieces = [views.as_operand(writer, piece) for piece in pieces]
    ends = [writer.constant(0)]
    for piece in pieces:
        ends.append(writer.apply(operator.add, ends[-1], writer.apply(len, piece)))
    made = views.allocate(writer, types.float64, (literal(ends[-1]),), [ends[-1].llvm])
    for piece, start, end in zip(pieces, ends, ends[1:], strict=False):
        stretch = views.indexed(writer, made, [writer.apply(slice, start, end)])
        views.fill(writer, stretch, [piece], lambda lanes: lanes)
    return made.value(writer)


@rule(np.append)
def _append(writer: Writer, arr: Value, values: Value) -> Value | None:
    return _concatenate(np.hstack, writer, writer.pack(arr, values))


@rule(np.outer)
def _outer(writer: Writer, a: Value, b: Value) -> Value | None:
    if not (is_array(a) and is_array(b) and _gives_floats(a, b)):
        return None
    column, row = (views.flattened(writer, view_of(writer, value)) for value in (a, b))
    column = views.indexed(writer, column, [writer.constant(...), writer.constant(None)])
    return writer.apply(np.multiply, column.value(writer), row.value(writer))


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
    if name == "T":
        return views.transposed(view).value(writer)
    if name in _METHODS:
        return Value(Method(array.kind, getattr(np, name)), array.llvm)
    if name == "astype":
        return Value(Method(array.kind, np.ndarray.astype), array.llvm)
    return None

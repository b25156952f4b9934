"""Arithmetic on single numbers, which gives Python's answer or raises.

numba's whole numbers wrap round, its `2 ** -1` is 0, and its `math.sqrt(-1)` is nan.
"""

import math
import operator
from functools import reduce
from typing import Any

from numba import types
from numba.core.registry import cpu_target

from handaxe.envs.compiler.refined import (
    POWER,
    Refusal,
    Value,
    is_number,
    is_whole,
    literal,
    plain,
    unified,
)
from handaxe.envs.compiler.writer import BIT, REAL, WHOLE, Writer, rule

# Facts for which code that uses NumPy is refused, since compiled code has one type of bool.
ADDS_BOOLS = "True + True is 2 in Python, and True in NumPy; put int() round each"
BOOL_IS_BOOL = "NumPy's True is not Python's True; use == in place of `is`"
_UPDATES = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
IN_PLACE = {
    getattr(operator, f"__i{name}__"): getattr(operator, f"__{name}__") for name in _UPDATES.split()
}
COMPARISONS = {
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "==",
    operator.ne: "!=",
}
_RING = {operator.add: "add", operator.sub: "sub", operator.mul: "mul"}
_ROUNDINGS = {int: "trunc", math.trunc: "trunc", math.floor: "floor", math.ceil: "ceil"}
_ROUNDINGS[round] = "rint"
_MATH = [function for function in vars(math).values() if callable(function)]
_EXACT = 2.0**53  # a float holds every whole number below this
_TOO_LARGE = "the whole number is too large for compiled code; use floats, as in 2.0 ** n"


def _numbers(*values: Value) -> bool:
    return all(is_number(value.kind) for value in values)


def _wholes(*values: Value) -> bool:
    return all(is_whole(value.kind) for value in values)


def _may_be_whole(*values: Value) -> bool:
    return all(is_whole(value.kind) or value.kind == POWER for value in values)


def _below(writer: Writer, number: Any, limit: float) -> Any:
    return writer.builder.fcmp_ordered("<", writer.intrinsic("fabs", number), REAL(limit))


def _real_result(writer: Writer, number: Any, *operands: Value) -> Value:
    """A float, which stands for a whole number if Python might have made one of the operands."""
    if not _may_be_whole(*operands):
        return Value(types.float64, number)
    writer.require(_below(writer, number, _EXACT), OverflowError, _TOO_LARGE)
    return Value(POWER, number)


def _whole_result(writer: Writer, number: Any, *operands: Value) -> Value:
    """Beside a short integer of NumPy's, the result is one too."""
    kinds = [value.kind for value in operands if isinstance(value.kind, types.Integer)]
    short = [kind for kind in kinds if kind.bitwidth < 64]
    if not short:
        return Value(types.int64, number)
    kind = cpu_target.typing_context.unify_types(*short)
    return Value(kind, writer.cast(Value(types.int64, number), kind))


@rule(*IN_PLACE)
def _in_place(function: Any, writer: Writer, left: Value, right: Value) -> Value | None:
    if isinstance(left.kind, types.Array | types.List):
        return None
    return writer.apply(IN_PLACE[function], left, right)


@rule(*IN_PLACE.values(), *COMPARISONS)
def _unsigned(function: Any, writer: Writer, left: Value, right: Value) -> None:
    kinds = left.kind, right.kind
    if types.uint64 in kinds and any(map(is_whole, kinds)):
        raise Refusal("a uint64 can be combined only with another; use np.uint64() or int()")


@rule(*_RING)
def _ring(function: Any, writer: Writer, left: Value, right: Value) -> Value | None:
    if not _numbers(left, right):
        return None
    builder, name = writer.builder, _RING[function]
    if None not in (literal(left), literal(right)):
        return writer.constant(function(literal(left), literal(right)))
    if not _wholes(left, right):
        number = getattr(builder, f"f{name}")(writer.real(left), writer.real(right))
        return _real_result(writer, number, left, right)
    if name == "add" and all(isinstance(value.kind, types.Boolean) for value in (left, right)):
        writer.facts[ADDS_BOOLS] = writer.place
    result = getattr(builder, f"s{name}_with_overflow")(writer.whole(left), writer.whole(right))
    writer.require(builder.not_(builder.extract_value(result, 1)), OverflowError, _TOO_LARGE)
    return _whole_result(writer, builder.extract_value(result, 0), left, right)


@rule(operator.truediv)
def _divide(writer: Writer, left: Value, right: Value) -> Value | None:
    if not _numbers(left, right):
        return None
    divisor = writer.real(right)
    writer.require(_truth(writer, right), ZeroDivisionError, "division by zero")
    return Value(types.float64, writer.builder.fdiv(writer.real(left), divisor))


@rule(operator.floordiv, operator.mod)
def _floor_divide(function: Any, writer: Writer, left: Value, right: Value) -> Value | None:
    if not _numbers(left, right):
        return None
    if literal(left) is not None and literal(right):
        return writer.constant(function(literal(left), literal(right)))
    builder = writer.builder
    if _wholes(left, right):
        pair = [Value(types.int64, writer.whole(value)) for value in (left, right)]
        negatable = builder.icmp_signed("!=", pair[0].llvm, WHOLE(-(2**63)))
        writer.require(negatable, OverflowError, _TOO_LARGE)
        return _whole_result(writer, writer.native(function, *pair).llvm, left, right)
    pair = [Value(types.float64, writer.real(value)) for value in (left, right)]
    if function is operator.mod:
        # A variable that is sometimes a float is always held as one, and loses its last digits.
        size = writer.intrinsic("fabs", pair[0].llvm)
        exact = builder.fcmp_unordered("<", size, REAL(_EXACT))
        writer.require(exact, OverflowError, "% of so large a float would not be exact")
    return _real_result(writer, writer.native(function, *pair).llvm, left, right)


@rule(divmod)
def _divmod(writer: Writer, left: Value, right: Value) -> Value:
    parts = (writer.apply(function, left, right) for function in (operator.floordiv, operator.mod))
    return writer.pack(*parts)


@rule(operator.pow, pow)
def _power(function: Any, writer: Writer, base: Value, exponent: Value) -> Value | None:
    if not _numbers(base, exponent):
        return None
    times = literal(exponent)
    if _wholes(base) and times is not None and times >= 0:
        result = writer.constant(1)
        for digit in bin(times)[2:]:
            result = writer.apply(operator.mul, result, result)
            result = writer.apply(operator.mul, result, base) if digit == "1" else result
        return result

    builder, pair = writer.builder, (writer.real(base), writer.real(exponent))
    number = writer.intrinsic("pow", *pair)
    with builder.if_then(builder.not_(_below(writer, number, math.inf)), likely=False):
        special = builder.not_(builder.and_(*(_below(writer, x, math.inf) for x in pair)))
        nonzero, real = _truth(writer, base), builder.fcmp_ordered("ord", number, number)
        writer.require(builder.or_(special, nonzero), ZeroDivisionError, "0 to a negative power")
        writer.require(builder.or_(special, real), ValueError, "the power is a complex number")
        writer.require(special, OverflowError, "the power is too large for a float")
    if _wholes(exponent) and times is None:
        writer.require(_below(writer, pair[1], _EXACT), OverflowError, _TOO_LARGE)
    if times is not None and times < 0:
        return Value(types.float64, number)
    if _wholes(base, exponent):  # the C library may be off in the last digit
        whole = builder.fcmp_ordered(">=", pair[1], REAL(0))
        number = builder.select(whole, writer.intrinsic("rint", number), number)
    return _real_result(writer, number, base, exponent)


@rule(operator.and_, operator.or_, operator.xor)
def _bitwise(function: Any, writer: Writer, left: Value, right: Value) -> Value | None:
    if not _may_be_whole(left, right):
        return None
    write = getattr(writer.builder, function.__name__)
    if all(isinstance(value.kind, types.Boolean) for value in (left, right)):
        return Value(types.boolean, write(left.llvm, right.llvm))
    return _whole_result(writer, write(writer.whole(left), writer.whole(right)), left, right)


@rule(operator.lshift, operator.rshift)
def _shift(function: Any, writer: Writer, left: Value, right: Value) -> Value | None:
    if not _may_be_whole(left, right):
        return None
    builder, number, count = writer.builder, writer.whole(left), writer.whole(right)
    writer.require(builder.icmp_signed(">=", count, WHOLE(0)), ValueError, "negative shift count")
    within = builder.icmp_signed("<", count, WHOLE(64))
    count = builder.select(within, count, WHOLE(63))
    if function is operator.rshift:
        return _whole_result(writer, builder.ashr(number, count), left, right)
    shifted = builder.shl(number, count)
    kept = builder.icmp_signed("==", builder.ashr(shifted, count), number)
    writer.require(builder.and_(within, kept), OverflowError, _TOO_LARGE)
    return _whole_result(writer, shifted, left, right)


@rule(operator.invert)
def _invert(writer: Writer, value: Value) -> Value | None:
    if isinstance(value.kind, types.Boolean):
        raise Refusal("~True is -2 in Python, and False in NumPy; write not")
    return None


@rule(operator.neg, operator.pos, abs)
def _signed(function: Any, writer: Writer, value: Value) -> Value | None:
    if not _numbers(value):
        return None
    if _wholes(value):
        same = writer.apply(operator.add, writer.constant(0), value)
        if function is operator.pos:
            return same
        negated = writer.apply(operator.sub, writer.constant(0), value)
        return negated if function is operator.neg else writer.apply(max, same, negated)
    number = writer.real(value)
    if function is not operator.pos:
        number = (
            writer.intrinsic("fabs", number) if function is abs else writer.builder.fneg(number)
        )
    return Value(POWER if value.kind == POWER else types.float64, number)


@rule(*COMPARISONS)
def _compare(function: Any, writer: Writer, left: Value, right: Value) -> Value | None:
    if not _numbers(left, right):
        return None
    builder, sign = writer.builder, COMPARISONS[function]
    if _wholes(left, right):
        holds = builder.icmp_signed(sign, writer.whole(left), writer.whole(right))
    else:
        compare = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered
        holds = compare(sign, writer.real(left), writer.real(right))
    return Value(types.boolean, holds)


def _truth(writer: Writer, value: Value) -> Any:
    return writer.apply(operator.ne, value, writer.constant(0)).llvm


@rule(bool)
def _bool(writer: Writer, value: Value) -> Value | None:
    there, content = writer.optional(value)
    if not _numbers(content):
        return None
    return Value(types.boolean, writer.builder.and_(there, _truth(writer, content)))


@rule(operator.not_)
def _not(writer: Writer, value: Value) -> Value:
    return Value(types.boolean, writer.builder.not_(writer.apply(bool, value).llvm))


@rule(float)
def _float(writer: Writer, value: Value) -> Value | None:
    if isinstance(value.kind, types.StringLiteral):
        return writer.constant(float(value.kind.literal_value))
    return Value(types.float64, writer.real(value)) if _numbers(value) else None


@rule(*_ROUNDINGS)
def _to_whole(function: Any, writer: Writer, value: Value) -> Value | None:
    if not _numbers(value):
        return None
    if _wholes(value):
        return value if literal(value) is not None else Value(types.int64, writer.whole(value))
    builder, number = writer.builder, writer.real(value)
    with builder.if_then(builder.not_(_below(writer, number, 2.0**63)), likely=False):
        writer.require(builder.fcmp_ordered("ord", number, number), ValueError, "nan is no integer")
        writer.require(BIT(0), OverflowError, _TOO_LARGE)
    return Value(types.int64, builder.fptosi(writer.intrinsic(_ROUNDINGS[function], number), WHOLE))


@rule(round)
def _round_to_digits(writer: Writer, value: Value, ndigits: Value) -> Value | None:
    """Python rounds the exact value: 0.15 is a little less than it looks, and becomes 0.1."""
    if not _numbers(value) or not _wholes(ndigits):
        return None
    builder, number, digits = writer.builder, writer.real(value), writer.whole(ndigits)
    few = builder.icmp_unsigned("<=", digits, WHOLE(22))
    writer.require(few, ValueError, "round is compiled for 0 to 22 digits")
    if _wholes(value):
        return Value(types.int64, writer.whole(value))
    scale = writer.intrinsic("rint", writer.intrinsic("pow", REAL(10), writer.real(ndigits)))
    scaled = builder.fmul(number, scale)
    lost = writer.intrinsic("fma", number, scale, builder.fneg(scaled))
    tied = builder.fcmp_ordered(
        "==", builder.fsub(scaled, writer.intrinsic("floor", scaled)), REAL(0.5)
    )
    tipped = builder.and_(tied, builder.fcmp_ordered("!=", lost, REAL(0)))
    nudged = builder.fadd(scaled, writer.intrinsic("copysign", REAL(0.5), lost))
    rounded = builder.fdiv(writer.intrinsic("rint", builder.select(tipped, nudged, scaled)), scale)
    return Value(types.float64, builder.select(_below(writer, scaled, _EXACT), rounded, number))


@rule(min, max)
def _extreme(function: Any, writer: Writer, *values: Value) -> Value | None:
    """The first of the best, which decides what becomes of a nan."""
    if len(values) == 1 and isinstance(values[0].kind, types.BaseTuple):
        values = tuple(writer.items(values[0]))
    elif len(values) == 1:
        return None
    if not values or not _numbers(*values):
        return None
    beats = operator.lt if function is min else operator.gt

    def better(best: Value, other: Value) -> Value:
        kind = types.unliteral(best.kind) if best.kind != POWER else POWER
        kind = unified(cpu_target.typing_context, kind, other.kind)
        pair = [writer.cast(value, kind) for value in (other, best)]
        return Value(kind, writer.builder.select(writer.apply(beats, other, best).llvm, *pair))

    return reduce(better, values)


@rule(math.log)
def _log_to_a_base(writer: Writer, value: Value, base: Value) -> Value:
    logs = (writer.apply(math.log, number) for number in (value, base))
    return writer.apply(operator.truediv, *logs)


@rule(*_MATH)
def _math(function: Any, writer: Writer, *values: Value) -> Value | None:
    """Where C gives nan or infinity for ordinary numbers, Python raises."""
    if not values or not _numbers(*values) or function in (math.factorial, math.comb):
        return None
    if function not in (math.gcd, math.ldexp):
        values = tuple(Value(types.float64, writer.real(value)) for value in values)
    result, builder = writer.native(function, *values), writer.builder
    if plain(result.kind) != types.float64:
        return result
    with builder.if_then(builder.not_(_below(writer, result.llvm, math.inf)), likely=False):
        given = [writer.real(value) for value in values]
        had_nan = reduce(builder.or_, (builder.fcmp_unordered("uno", x, x) for x in given))
        is_real = builder.fcmp_ordered("ord", result.llvm, result.llvm)
        writer.require(builder.or_(had_nan, is_real), ValueError, "math domain error")
        finite = reduce(builder.and_, (_below(writer, x, math.inf) for x in given))
        if "log" in function.__name__ or function is math.atanh:
            writer.require(builder.not_(finite), ValueError, "math domain error")
        writer.require(builder.not_(finite), OverflowError, "math range error")
    return result

"""NumPy's elementary functions, on several floats at once."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir

from handaxe.envs.compiler.writer import WHOLE, Writer

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10  # they sum to ln 2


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
OF_FLOATS: dict[Any, Callable[..., Any]] = {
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
TO_FLOATS: dict[Any, Callable[..., Any]] = {
    np.divide: _instruction("fdiv"),
    np.exp: _exp,
    np.tanh: _tanh,
    **{getattr(np, name): _intrinsic(name) for name in ("sqrt", "log", "log2", "sin", "cos")},
}

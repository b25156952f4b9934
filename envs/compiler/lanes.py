"""Sixteen slots at a time: a short vector type for compiled code.

numba's own vectoriser gives up on loops that touch many arrays, so the kernels ask for vectors
outright, and LLVM maps them onto whatever the processor has. Lanes take the usual operators, and a
number beside them is converted to their type. Nearly all the functions take plain numbers too, and
`load` gives one when its index is `alone()`, so one rule serves sixteen slots or one.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

WIDTH = 16
_CACHE_LINE = 64  # bytes

Lanes = Any  # exists only inside compiled code


def padded(count: int) -> int:
    """The length of an array that holds `count` slots in whole groups of lanes."""
    return -(-count // WIDTH) * WIDTH


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line. Any array gives the same results, but more slowly."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + _CACHE_LINE, np.uint8)
    skipped = -buffer.ctypes.data % _CACHE_LINE
    return buffer[skipped : skipped + size].view(dtype).reshape(shape)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


class _AloneType(types.Integer):  # type: ignore[misc]
    """The index 0, where there is one slot and no more."""

    def can_convert_to(self, typing: Any, other: Any) -> Any:
        return typing.can_convert(types.int64, other) and Conversion.unsafe


_ALONE = _AloneType("alone", 64, True)
register_model(_AloneType)(models.IntegerModel)


@intrinsic
def alone(typing: Any) -> Any:
    return _ALONE(), lambda *_: cgutils.intp_t(0)


@intrinsic
def width(typing: Any, start: Any) -> Any:
    """How many slots `load` reads from `start`."""
    return types.intp(start), lambda *_: cgutils.intp_t(1 if start == _ALONE else WIDTH)


def _element(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, _LanesType) else types.unliteral(kind)


def _common(first: Any, second: Any) -> Any:
    """The type in which two operands meet. Lanes of two types need an explicit `convert`."""
    vectors = {kind for kind in (first, second) if isinstance(kind, _LanesType)}
    return vectors.pop() if len(vectors) == 1 else None


def _cast(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    if not isinstance(target, _LanesType):
        return context.cast(builder, value, source, target)
    wanted = context.get_value_type(target)
    if not isinstance(source, _LanesType):
        value = context.cast(builder, value, source, target.dtype)
        first = builder.insert_element(wanted(ir.Undefined), value, cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))
    old, new = source.dtype, target.dtype
    signed = getattr(old, "signed", False)
    if isinstance(old, types.Float) and isinstance(new, types.Float):
        change = builder.fpext if old.bitwidth < new.bitwidth else builder.fptrunc
    elif isinstance(old, types.Float):
        change = builder.fptosi
    elif isinstance(new, types.Float):
        change = builder.sitofp if signed else builder.uitofp
    elif value.type.element.width > wanted.element.width:
        change = builder.trunc
    else:
        change = builder.sext if signed else builder.zext
    return value if value.type == wanted else change(value, wanted)


def _define(symbols: list[Any], emit: Callable[..., Any], *, compares: bool = False) -> None:
    def typer(first: Any, second: Any) -> Any:
        kind = _common(first, second)
        return _LanesType(types.boolean) if compares and kind is not None else kind

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _common(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, kind.dtype, *(_cast(context, builder, *pair, kind) for pair in pairs))

    for symbol in symbols:
        type_callable(symbol)(lambda context: typer)
        lower_builtin(symbol, _LanesType, _LanesType)(lower)
        for scalar in (types.Number, types.Boolean):
            lower_builtin(symbol, _LanesType, scalar)(lower)
            lower_builtin(symbol, scalar, _LanesType)(lower)


def _instruction(for_integers: str, for_floats: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, first: Any, second: Any) -> Any:
        name = for_floats if isinstance(dtype, types.Float) else for_integers
        return getattr(builder, name)(first, second)

    return emit


def _comparison(sign: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, first: Any, second: Any) -> Any:
        if isinstance(dtype, types.Float):
            compare = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if dtype.signed else builder.icmp_unsigned
        return compare(sign, first, second)

    return emit


for _name, _integers, _floats in [
    ("add", "add", "fadd"),
    ("sub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("truediv", "", "fdiv"),
    ("and", "and_", ""),
    ("or", "or_", ""),
    ("xor", "xor", ""),
    ("lshift", "shl", ""),
    ("rshift", "lshr", ""),  # shifts in zeros, whatever the sign
]:
    _symbols = [getattr(operator, f"__{prefix}{_name}__") for prefix in ("", "i")]
    _define(_symbols, _instruction(_integers, _floats))

for _name, _sign in dict(lt="<", le="<=", gt=">", ge=">=", eq="==", ne="!=").items():  # noqa: C408
    _define([getattr(operator, _name)], _comparison(_sign), compares=True)


@type_callable(operator.invert)
def _type_invert(context: Any) -> Any:
    return lambda mask: mask if isinstance(mask, _LanesType) else None


@lower_builtin(operator.invert, _LanesType)
def _lower_invert(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.not_(values[0])


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: list[Any]) -> Any:
    structure = context.make_array(kind)(context, builder, array)
    checked = context.enable_boundscheck
    return cgutils.get_item_pointer(context, builder, kind, structure, index, boundscheck=checked)


def _vector_pointer(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """The address of WIDTH elements along the last axis, from (array, index) arguments."""
    parts = [(values[1], kinds[1])]
    if isinstance(kinds[1], types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True))
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    if context.enable_boundscheck:
        last = builder.add(index[-1], cgutils.intp_t(WIDTH - 1))
        _pointer(context, builder, kinds[0], values[0], [*index[:-1], last])
    first = _pointer(context, builder, kinds[0], values[0], index)
    stored = ir.VectorType(context.get_data_type(kinds[0].dtype), WIDTH)
    return builder.bitcast(first, stored.as_pointer()), stored


def _as_numba_does(symbol: Any, plain: Any, *kinds: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_function(symbol, plain)(builder, values)

    return plain.return_type(*kinds), emit


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The lanes of a C-contiguous array that start at `index`, along its last axis."""
    if index == _ALONE:
        return _as_numba_does(operator.getitem, array.dtype(array, types.intp), array, index)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, _ = _vector_pointer(context, builder, signature.args, values)
        loaded = builder.load(pointer, align=1)
        return builder.trunc(loaded, context.get_value_type(signature.return_type))

    return (_LanesType(array.dtype)(array, index), emit) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write lanes, or one number sixteen times, where `load` would read."""
    if index == _ALONE:
        plain = types.none(array, types.intp, lanes)
        return _as_numba_does(operator.setitem, plain, array, index, lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, stored = _vector_pointer(context, builder, signature.args, values)
        value = _cast(context, builder, values[2], lanes, _LanesType(array.dtype))
        builder.store(builder.zext(value, stored), pointer, align=1)

    writable = array.layout == "C" and array.mutable
    return (types.none(array, index, lanes), emit) if writable else None


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to fetch the element at a flat `offset`. This is a hint, so any offset is safe."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        # For reading, into every level of cache, as data.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.none(array, types.intp), emit


@intrinsic
def gather(typing: Any, array: Any, indices: Any) -> Any:
    """`array[indices]`, for a one-dimensional array of numbers."""
    if not isinstance(indices, _LanesType):
        return _as_numba_does(operator.getitem, array.dtype(array, types.uintp), array, types.uintp)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = context.get_value_type(signature.return_type)(ir.Undefined)
        for lane in map(cgutils.int32_t, range(WIDTH)):
            index = builder.zext(builder.extract_element(values[1], lane), cgutils.intp_t)
            element = builder.load(_pointer(context, builder, array, values[0], [index]))
            result = builder.insert_element(result, element, lane)
        return result

    return _LanesType(array.dtype)(array, indices), emit


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """One number in every lane."""
    kind = _LanesType(_element(number))
    return kind(number), lambda context, builder, _, values: _cast(
        context, builder, values[0], number, kind
    )


@intrinsic
def lane_numbers(typing: Any, start: Any) -> Any:
    """0, 1, ..., 15, as uint64, for the slots from `start`."""
    if start == _ALONE:
        return types.uint64(start), lambda *_: cgutils.intp_t(0)
    numbers = ir.VectorType(ir.IntType(64), WIDTH)(list(range(WIDTH)))
    return _LanesType(types.uint64)(start), lambda *_: numbers


@intrinsic
def in_lane(typing: Any, lanes: Any, lane: Any) -> Any:
    """The number in one lane."""
    if not isinstance(lanes, _LanesType):
        return lanes(lanes, types.intp), lambda _, __, ___, values: values[0]
    return lanes.dtype(lanes, types.intp), lambda _, builder, __, values: builder.extract_element(
        *values
    )


@intrinsic
def convert(typing: Any, value: Any, dtype: Any) -> Any:
    """`value.astype(dtype)`."""
    kind = _LanesType(dtype.dtype) if isinstance(value, _LanesType) else dtype.dtype
    return kind(value, dtype), lambda context, builder, _, values: _cast(
        context, builder, values[0], value, kind
    )


@intrinsic
def reinterpret(typing: Any, lanes: Any, dtype: Any) -> Any:
    """`lanes.view(dtype)`, for a type of the same size."""
    kind = _LanesType(dtype.dtype)
    return kind(lanes, dtype), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(kind)
    )


def _unified(typing: Any, first: Any, second: Any) -> Any:
    return _common(first, second) or typing.unify_pairs(_element(first), _element(second))


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """As `numpy.where`, without a branch."""
    kind = _unified(typing, chosen, otherwise)
    if isinstance(mask, _LanesType):
        kind = _LanesType(_element(kind))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _cast(context, builder, values[1], chosen, kind)
        return builder.select(values[0], first, _cast(context, builder, values[2], otherwise, kind))

    return kind(mask, chosen, otherwise), emit


def _extreme(sign: str) -> Any:
    def typer(typing: Any, first: Any, second: Any) -> Any:
        kind = _unified(typing, first, second)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            left = _cast(context, builder, values[0], first, kind)
            right = _cast(context, builder, values[1], second, kind)
            wins = _comparison(sign)(builder, _element(kind), left, right)
            return builder.select(wins, left, right)

        return kind(first, second), emit

    return intrinsic(typer)


minimum, maximum = _extreme("<"), _extreme(">")


def _call(builder: Any, name: str, kind: Any, values: list[Any]) -> Any:
    suffix = f"v{WIDTH}" * isinstance(kind, _LanesType) + f"f{_element(kind).bitwidth}"
    shape = ir.FunctionType(values[0].type, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _elementary(name: str) -> Any:
    def typer(typing: Any, value: Any) -> Any:
        return value(value), lambda _, builder, __, values: _call(builder, name, value, values)

    return intrinsic(typer)


log, exp = _elementary("log"), _elementary("exp")


@intrinsic
def power(typing: Any, base: Any, exponent: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        second = _cast(context, builder, values[1], exponent, base)
        return _call(builder, "pow", base, [values[0], second])

    return base(base, exponent), emit


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, taken in order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        add = builder.fadd if isinstance(lanes.dtype, types.Float) else builder.add
        result = builder.extract_element(values[0], cgutils.int32_t(0))
        for lane in map(cgutils.int32_t, range(1, WIDTH)):
            result = add(result, builder.extract_element(values[0], lane))
        return result

    return lanes.dtype(lanes), emit


@intrinsic
def sqrt(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape = ir.FunctionType(values[0].type, [values[0].type])
        name = f"llvm.sqrt.v{WIDTH}f{lanes.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)

    return lanes(lanes), emit


@intrinsic
def folded(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, by adding halves: four additions, where `total` takes fifteen."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rest, size = values[0], WIDTH
        while size := size // 2:
            places = ir.VectorType(cgutils.int32_t, size)
            halves = (places(list(range(first, first + size))) for first in (0, size))
            rest = builder.fadd(*(builder.shuffle_vector(rest, rest, half) for half in halves))
        return builder.extract_element(rest, cgutils.int32_t(0))

    return lanes.dtype(lanes), emit


@intrinsic
def as_bits(typing: Any, mask: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = WIDTH if isinstance(mask, _LanesType) else 1
        return builder.zext(builder.bitcast(values[0], ir.IntType(count)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set, or 64."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(
        values[0], cgutils.false_bit
    )


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])

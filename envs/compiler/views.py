"""Arrays in a user's code: where they lie, and the loop that fills one.

An array that a user's code computes lives in an arena on the stack until the call ends, and only
what does not fit there is allocated. Shapes are mostly known, so LLVM unrolls these loops and keeps
small arrays in registers.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from handaxe.envs.compiler.pinning import array_at
from handaxe.envs.compiler.refined import (
    ANYWHERE,
    FRESH,
    Refusal,
    Shape,
    Value,
    Vector,
    as_vector,
    plain,
)
from handaxe.envs.compiler.writer import ARENA, ARENA_USED, BIT, REAL, WHOLE, Writer

ARENA_BYTES, ALIGNMENT = 2**17, 64
LANES = 8  # numbers that are worked on at once. Sums go by lanes, so this is the same everywhere.
REALS = ir.VectorType(REAL, LANES)
_LANE = cgutils.int32_t


class View(NamedTuple):
    kind: Vector
    data: Any  # a pointer to bytes
    shape: list[Any]
    strides: list[Any]  # in bytes
    owner: Any  # numba's record of allocated memory, or null

    def value(self, writer: Writer) -> Value:
        held = array_at(writer.context, writer.builder, self.kind.base, *self[1:])
        return Value(self.kind, held)


def is_array(value: Value) -> bool:
    return isinstance(value.kind, types.Array) and value.kind.ndim > 0


def view_of(writer: Writer, value: Value) -> View:
    kind, builder = as_vector(value.kind), writer.builder
    array = writer.context.make_array(plain(value.kind))(writer.context, builder, value.llvm)
    lengths = zip(kind.shape, cgutils.unpack_tuple(builder, array.shape), strict=True)
    shape = [length if known is None else WHOLE(known) for known, length in lengths]
    strides = cgutils.unpack_tuple(builder, array.strides)
    if kind.layout == "C":
        strides = dense_strides(writer, kind.dtype, shape)[1:]
    return View(kind, builder.bitcast(array.data, cgutils.voidptr_t), shape, strides, array.meminfo)


def dense_strides(writer: Writer, dtype: Any, shape: list[Any]) -> list[Any]:
    """The size of the whole in bytes, and then the stride of each axis."""
    strides = [WHOLE(writer.context.get_abi_sizeof(writer.context.get_data_type(dtype)))]
    for length in reversed(shape):
        strides.insert(0, writer.builder.mul(strides[0], length))
    return strides


def allocate(writer: Writer, dtype: Any, known: Shape, shape: list[Any]) -> View:
    builder, kind = writer.builder, Vector(dtype, known, True, FRESH)
    size, *strides = dense_strides(writer, dtype, shape)
    if writer.dry:
        return View(kind, cgutils.voidptr_t(None), shape, strides, cgutils.voidptr_t(None))
    used = builder.load(writer.in_frame(ARENA_USED))
    end = builder.add(
        used, builder.and_(builder.add(size, WHOLE(ALIGNMENT - 1)), WHOLE(-ALIGNMENT))
    )
    data, owner = (cgutils.alloca_once(builder, cgutils.voidptr_t, zfill=True) for _ in range(2))
    fits = builder.icmp_unsigned("<=", end, WHOLE(ARENA_BYTES))
    with builder.if_else(fits, likely=True) as (in_arena, on_heap):
        with in_arena:
            builder.store(end, writer.in_frame(ARENA_USED))
            builder.store(builder.gep(builder.load(writer.in_frame(ARENA)), [used]), data)
        with on_heap:
            memory = writer.context.nrt.meminfo_alloc_aligned(builder, size, ALIGNMENT)
            builder.store(memory, owner)
            builder.store(writer.context.nrt.meminfo_data(builder, memory), data)
    view = View(kind, builder.load(data), shape, strides, builder.load(owner))
    writer.owned(view.value(writer))
    return view


def lengths(writer: Writer, view: View) -> list[Value]:
    return [
        Value(types.int64, length) if known is None else writer.constant(known)
        for known, length in zip(view.kind.shape, view.shape, strict=True)
    ]


def chunks(writer: Writer, known: int | None, length: Any) -> Iterator[tuple[Any, int]]:
    """Emit loops along an axis. Each start and width is yielded while its loop's body is open."""
    builder = writer.builder
    covered = builder.and_(length, WHOLE(-LANES))
    if known is None or known >= LANES:
        with cgutils.for_range_slice(builder, WHOLE(0), covered, WHOLE(LANES)) as (start, _):
            yield start, LANES
    if known is None:
        with cgutils.for_range_slice(builder, covered, length, WHOLE(1)) as (start, _):
            yield start, 1
    elif known % LANES:
        yield covered, known % LANES


def places(writer: Writer, view: View) -> Iterator[tuple[list[Any], int]]:
    """The same over a whole array: the index of each chunk of its last axis, and the width."""
    with cgutils.loop_nest(writer.builder, view.shape[:-1], WHOLE) as outer:
        for start, width in chunks(writer, view.kind.shape[-1], view.shape[-1]):
            yield [*outer, start], width


def _pointer(writer: Writer, view: View, index: list[Any], kind: Any) -> Any:
    builder = writer.builder
    offset = reduce(builder.add, map(builder.mul, index, view.strides), WHOLE(0))
    return builder.bitcast(builder.gep(view.data, [offset], inbounds=True), kind.as_pointer())


def _lane_pointers(writer: Writer, view: View, index: list[Any], width: int) -> Iterator[Any]:
    stored = writer.context.get_data_type(view.kind.dtype)
    for lane in range(width):
        last = writer.builder.add(index[-1], WHOLE(lane))
        yield _pointer(writer, view, [*index[:-1], last], stored)


def load(writer: Writer, view: View, index: list[Any], width: int) -> Any:
    """Lanes of floats, or of bits from an array of bools."""
    builder, dtype = writer.builder, view.kind.dtype
    stored = ir.VectorType(writer.context.get_data_type(dtype), width)
    if view.kind.layout == "C" and width.bit_count() > 1 and _is_kept(view):
        lanes = shuffled(writer, load_padded(writer, view, index, width), range(width))
    elif view.kind.layout == "C":
        lanes = builder.load(_pointer(writer, view, index, stored), align=1)
    else:
        lanes = stored(ir.Undefined)
        for lane, pointer in enumerate(_lane_pointers(writer, view, index, width)):
            lanes = builder.insert_element(lanes, builder.load(pointer), _LANE(lane))
    if dtype == types.boolean:
        return builder.trunc(lanes, ir.VectorType(BIT, width))
    if isinstance(dtype, types.Integer):
        convert = builder.sitofp if dtype.signed else builder.uitofp
        return convert(lanes, ir.VectorType(REAL, width))
    return lanes if dtype == types.float64 else builder.fpext(lanes, ir.VectorType(REAL, width))


def load_padded(writer: Writer, view: View, index: list[Any], width: int) -> Any:
    """All `LANES` floats, with zeros past the width. From kept memory, that is one instruction."""
    if not (view.kind.layout == "C" and width < LANES and _is_kept(view)):
        lanes = reals(writer, load(writer, view, index, width))
        return shuffled(
            writer, lanes, [min(lane, width) for lane in range(LANES)], lanes.type(None)
        )
    mask = ir.VectorType(BIT, LANES)([lane < width for lane in range(LANES)])
    operands = _pointer(writer, view, index, REALS), _LANE(8), mask, REALS(None)
    shape = ir.FunctionType(REALS, [operand.type for operand in operands])
    name = f"llvm.masked.load.v{LANES}f64.p0"
    return writer.builder.call(
        cgutils.get_or_insert_function(writer.builder.module, shape, name), operands
    )


def _is_kept(view: View) -> bool:
    """Floats that outlast the call. Those in the arena had better stay in registers."""
    return view.kind.origin not in (FRESH, ANYWHERE) and view.kind.dtype == types.float64


def shuffled(writer: Writer, lanes: Any, picks: Sequence[int], more: Any = None) -> Any:
    """The lanes with these numbers, counting on through `more`."""
    mask = ir.VectorType(_LANE, len(picks))(list(picks))
    return writer.builder.shuffle_vector(lanes, more or lanes, mask)


def store(writer: Writer, view: View, index: list[Any], lanes: Any) -> None:
    builder, width = writer.builder, lanes.type.count
    if view.kind.dtype == types.boolean:
        lanes = builder.zext(lanes, ir.VectorType(cgutils.int8_t, width))
    else:
        lanes = reals(writer, lanes)
        if view.kind.origin not in (FRESH, ANYWHERE):
            numbers = every(writer, builder.fcmp_ordered("ord", lanes, lanes))
            writer.require(numbers, ValueError, f"{view.kind.origin} is set to nan")
    if view.kind.layout == "C":
        builder.store(lanes, _pointer(writer, view, index, lanes.type), align=1)
    else:
        for lane, pointer in enumerate(_lane_pointers(writer, view, index, width)):
            builder.store(builder.extract_element(lanes, _LANE(lane)), pointer)


def reals(writer: Writer, lanes: Any) -> Any:
    wanted = ir.VectorType(REAL, lanes.type.count)
    return lanes if lanes.type == wanted else writer.builder.uitofp(lanes, wanted)


def spread(writer: Writer, number: Any, width: int) -> Any:
    builder, kind = writer.builder, ir.VectorType(number.type, width)
    first = builder.insert_element(kind(ir.Undefined), number, _LANE(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_LANE, width)(None))


def every(writer: Writer, mask: Any) -> Any:
    bits = writer.builder.bitcast(mask, ir.IntType(mask.type.count))
    return writer.builder.icmp_signed("==", bits, bits.type(-1))


def fill(writer: Writer, target: View, operands: list[Value], compute: Callable[..., Any]) -> None:
    """Set each element of `target` from those of the operands, broadcast as NumPy does."""
    sources = [
        _stretched(writer, view_of(writer, value), target) if is_array(value) else value
        for value in operands
    ]

    def lanes_of(source: View | Value, index: list[Any], width: int) -> Any:
        if isinstance(source, View):
            return load(writer, source, index[-source.kind.ndim :], width)
        number = source.llvm if isinstance(source.kind, types.Boolean) else writer.real(source)
        return spread(writer, number, width)

    for index, width in places(writer, target):
        store(writer, target, index, compute(*(lanes_of(one, index, width) for one in sources)))


def computed(
    writer: Writer, dtype: Any, operands: list[Value], compute: Callable[..., Any]
) -> Value:
    """A new array, in the shape to which the operands broadcast."""
    views = [view_of(writer, value) for value in operands if is_array(value)]
    known: list[int | None] = [1] * max(view.kind.ndim for view in views)
    shape = [WHOLE(1)] * len(known)
    for view in views:
        for axis in range(-view.kind.ndim, 0):
            length = view.kind.shape[axis]
            if known[axis] == 1 or (known[axis] is None and length not in (None, 1)):
                known[axis], shape[axis] = length, view.shape[axis]
            elif known[axis] is None:
                single = writer.builder.icmp_signed("==", shape[axis], WHOLE(1))
                shape[axis] = writer.builder.select(single, view.shape[axis], shape[axis])
    result = allocate(writer, dtype, tuple(known), shape)
    fill(writer, result, operands, compute)
    return result.value(writer)


def copied(writer: Writer, value: Value) -> Value:
    dtype = types.boolean if value.kind.dtype == types.boolean else types.float64
    return computed(writer, dtype, [value], lambda lanes: lanes)


def _stretched(writer: Writer, view: View, target: View) -> View:
    """`view`, with a stride of 0 along each axis that is repeated."""
    builder, kind, strides = writer.builder, view.kind, list(view.strides)
    mismatch = Refusal(f"the shapes do not match: {kind} and {target.kind}")
    if kind.ndim > target.kind.ndim:
        raise mismatch
    for axis in range(-kind.ndim, 0):
        length, wanted = kind.shape[axis], target.kind.shape[axis]
        if None not in (length, wanted) and length not in (1, wanted):
            raise mismatch
        if length is None or length != wanted:
            single = builder.icmp_signed("==", view.shape[axis], WHOLE(1))
            same = builder.icmp_signed("==", view.shape[axis], target.shape[axis])
            writer.require(builder.or_(single, same), ValueError, "the shapes do not match")
            strides[axis] = builder.select(single, WHOLE(0), strides[axis])
    last_is_whole = kind.shape[-1] is not None and kind.shape[-1] == target.kind.shape[-1]
    dense = kind.layout == "C" and last_is_whole
    return view._replace(kind=Vector(kind.dtype, kind.shape, dense, kind.origin), strides=strides)


def differs(writer: Writer, view: View, other: Value) -> Any:
    """Whether `other` is anything but the very same elements in the same order."""
    if not is_array(other) or other.kind.ndim != view.kind.ndim:
        return BIT(1)
    extents = ([one.data, *one.shape, *one.strides] for one in (view, view_of(writer, other)))
    unequal = (writer.builder.icmp_unsigned("!=", *pair) for pair in zip(*extents, strict=True))
    return reduce(writer.builder.or_, unequal)


def element(writer: Writer, view: View) -> Any:
    """A pointer to the number that a view with no axes stands for."""
    return _pointer(writer, view, [], writer.context.get_data_type(view.kind.dtype))

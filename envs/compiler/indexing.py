"""Indexing, slicing and assigning to the arrays in a user's code."""

import math
import operator
from functools import reduce
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.cpython import slicing

from handaxe.envs.compiler.refined import (
    ANYWHERE,
    FRESH,
    POWER,
    FixedSlice,
    Refusal,
    Value,
    Vector,
    as_vector,
    is_number,
    is_whole,
    literal,
    plain,
)
from handaxe.envs.compiler.views import (
    View,
    allocate,
    copied,
    differs,
    element,
    fill,
    is_array,
    spread,
    store,
    view_of,
)
from handaxe.envs.compiler.writer import WHOLE, Writer, rule


@rule(slice)
def _slice(writer: Writer, *parts: Value) -> Value:
    made = writer.native(slice, *parts)
    if not all(part.kind == types.none or literal(part) is not None for part in parts):
        return made
    fixed = slice(*map(literal, parts))
    return Value(FixedSlice(made.kind, fixed.start, fixed.stop, fixed.step), made.llvm)


def _is_basic(index: Value) -> bool:
    """Whether it indexes without copying."""
    if isinstance(index.kind, types.Boolean):
        raise Refusal("NumPy takes True or False as a mask, not as an index; use int()")
    if is_number(index.kind) and not (is_whole(index.kind) or index.kind == POWER):
        raise Refusal("an index must be a whole number, got a float; use int()")
    kinds = types.SliceType | types.NoneType | types.EllipsisType
    return is_number(index.kind) or isinstance(plain(index.kind), kinds)


def indexed(writer: Writer, view: View, indices: list[Value]) -> View:
    builder, kind = writer.builder, view.kind
    taken = sum(index.kind not in (types.none, types.ellipsis) for index in indices)
    if taken > kind.ndim:
        raise Refusal(f"{taken} indices are too many for an {kind}")
    if types.ellipsis not in [index.kind for index in indices]:
        indices = [*indices, writer.constant(...)]
    axes = list(zip(kind.shape, view.shape, view.strides, strict=True))
    kept: list[tuple[int | None, Any, Any]] = []
    offset, dense = WHOLE(0), kind.layout == "C"
    for index in indices:
        if index.kind == types.none:
            kept.append((1, WHOLE(1), WHOLE(0)))
        elif index.kind == types.ellipsis:
            kept += [axes.pop(0) for _ in range(kind.ndim - taken)]
        else:
            known, length, stride = axes.pop(0)
            is_first = all(axis[0] == 1 for axis in kept)
            if is_number(index.kind):
                start = position(writer, writer.whole(index), length, "index out of range")
                dense &= is_first
            else:
                parts = getattr(index.kind, "parts", None)
                cut = writer.context.make_helper(builder, plain(index.kind), index.llvm)
                writer.require(cgutils.is_not_null(builder, cut.step), ValueError, "a step of 0")
                slicing.fix_slice(builder, cut, length)
                if known is not None:
                    known = len(range(known)[slice(*parts)]) if parts and parts[2] != 0 else None
                count = slicing.get_slice_length(builder, cut)
                kept.append((known, count, builder.mul(stride, cut.step)))
                unbroken = parts[2] in (None, 1) if parts else not index.kind.has_step
                dense &= parts == (None, None, None) or (is_first and unbroken)
                start = cut.start
            offset = builder.add(offset, builder.mul(start, stride))
    shape = tuple(axis[0] for axis in kept)
    kind = Vector(kind.dtype, shape, dense, kind.origin, not kind.mutable)
    data = builder.gep(view.data, [offset])
    return View(kind, data, [axis[1] for axis in kept], [axis[2] for axis in kept], view.owner)


def position(writer: Writer, index: Any, length: Any, message: str) -> Any:
    """An index that may count from the end, checked."""
    builder = writer.builder
    index = slicing.fix_index(builder, index, length)
    writer.require(builder.icmp_unsigned("<", index, length), IndexError, message)
    return index


@rule(operator.getitem, operator.setitem)
def _check_picks(function: Any, writer: Writer, array: Value, index: Value, *source: Value) -> None:
    """numba takes a mask of any length."""
    picks = writer.items(index) if is_array(array) else []
    axis = 0
    for pick in picks:
        is_mask = is_array(pick) and pick.kind.dtype == types.boolean
        if is_mask and types.ellipsis in [other.kind for other in picks]:
            raise Refusal("a mask cannot be compiled beside ...; write : for each axis")
        for length in view_of(writer, pick).shape if is_mask else ():
            same = writer.builder.icmp_signed("==", length, view_of(writer, array).shape[axis])
            writer.require(same, IndexError, "the mask does not have the shape of the array")
            axis += 1
        axis += not is_mask and pick.kind != types.none


@rule(operator.getitem)
def _get(writer: Writer, array: Value, index: Value) -> Value | None:
    if not is_array(array) or not all(map(_is_basic, writer.items(index))):
        return None
    view = indexed(writer, view_of(writer, array), writer.items(index))
    if view.kind.ndim:
        return view.value(writer)
    dtype = view.kind.dtype
    return Value(dtype, writer.context.unpack_value(writer.builder, dtype, element(writer, view)))


@rule(operator.setitem)
def _set(writer: Writer, array: Value, index: Value, source: Value) -> Value | None:
    if not is_array(array):
        return None
    if not array.kind.mutable:
        raise Refusal("this array cannot be changed; work on a copy, from .copy()")
    if array.kind.dtype != types.float64 or not all(map(_is_basic, writer.items(index))):
        if as_vector(array.kind).origin not in (FRESH, ANYWHERE) and is_whole(array.kind.dtype):
            _require_whole(writer, array.kind.origin, source)
        # numba would read the source while it writes, even from the same memory.
        source = writer.apply(np.copy, source) if is_array(source) else source
        return writer.native(operator.setitem, array, index, source)
    view = indexed(writer, view_of(writer, array), writer.items(index))
    if view.kind.ndim:
        _assign(writer, view, as_operand(writer, source))
    elif is_number(source.kind):
        kind = Vector(types.float64, (1,), True, view.kind.origin)
        single = View(kind, view.data, [WHOLE(1)], [WHOLE(8)], view.owner)
        store(writer, single, [WHOLE(0)], spread(writer, writer.real(source), 1))
    else:
        raise Refusal("an element can be set only to a number")
    return writer.constant(None)


def _assign(writer: Writer, target: View, source: Value) -> None:
    """`target[...] = source` for floats, as if all of the source were read first."""
    if not is_array(source):
        fill(writer, target, [source], lambda lanes: lanes)
        return
    origins = {as_vector(source.kind).origin, target.kind.origin}
    with writer.only_if(differs(writer, target, source)):  # `a[i] += b` ends with a[i] = a[i]
        may_overlap = len(origins) == 1 or ANYWHERE in origins
        fill(writer, target, [copied(writer, source) if may_overlap else source], lambda x: x)


def _require_whole(writer: Writer, name: str, source: Value) -> None:
    """NumPy would drop the fraction of an allele, which is never what was meant."""
    if not is_whole(getattr(source.kind, "dtype", source.kind)):
        source = as_operand(writer, source)
        same = writer.apply(operator.eq, source, writer.apply(np.floor, source))
        same = writer.apply(np.all, same) if is_array(same) else same
        writer.require(same.llvm, ValueError, not_whole(name))


def not_whole(name: str) -> str:
    return f"{name} must be a whole number, got a fraction; use round()"


def as_operand(writer: Writer, value: Value) -> Value:
    """A number or an array as it is, and a tuple or a list as an array of floats."""
    if isinstance(value.kind, types.List):
        return writer.native(np.array, value)
    if not isinstance(value.kind, types.BaseTuple):
        if not (is_number(value.kind) or is_array(value)):
            raise Refusal("a number or an array is needed here")
        return value
    rows = [as_operand(writer, item) for item in writer.items(value)]
    first = view_of(writer, rows[0]) if rows and is_array(rows[0]) else None
    known, shape = (first.kind.shape, first.shape) if first else ((), [])
    if len({getattr(row.kind, "shape", None) or is_array(row) for row in rows}) > 1:
        raise Refusal("the rows of an array must have one shape")
    made = allocate(writer, types.float64, (len(rows), *known), [WHOLE(len(rows)), *shape])
    for number, row in enumerate(rows):
        _set(writer, made.value(writer), writer.constant(number), row)
    return made.value(writer)


def flattened(writer: Writer, view: View) -> View:
    """One axis. It is a copy unless the elements lie in order."""
    if view.kind.ndim == 1:
        return view
    if view.kind.layout != "C":
        view = view_of(writer, copied(writer, view.value(writer)))
    kind = view.kind
    known = None if None in kind.shape else math.prod(kind.shape)  # type: ignore[arg-type]
    flat = Vector(kind.dtype, (known,), True, kind.origin, not kind.mutable)
    size = reduce(writer.builder.mul, view.shape)
    return View(flat, view.data, [size], view.strides[-1:], view.owner)


def transposed(view: View) -> View:
    kind = view.kind
    dense = kind.layout == "C" and kind.ndim == 1
    turned = Vector(kind.dtype, kind.shape[::-1], dense, kind.origin, not kind.mutable)
    return View(turned, view.data, view.shape[::-1], view.strides[::-1], view.owner)

"""NumPy's functions that make new arrays, without allocation. The rest are numba's."""

import operator
from functools import partial
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from handaxe.envs.compiler import indexing, views
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.refined import (
    Value,
    is_number,
    is_whole,
    literal,
)
from handaxe.envs.compiler.vectors import elementwise, gives_floats, numeric
from handaxe.envs.compiler.views import is_array, view_of
from handaxe.envs.compiler.writer import WHOLE, Writer, rule


def _is_float(dtype: Value | None) -> bool:
    return dtype is None or getattr(dtype.kind, "thing", None) in (float, np.float64)


@rule(np.full)
def _full(
    writer: Writer, shape: Value, fill_value: Value, dtype: Value | None = None
) -> Value | None:
    lengths = writer.items(shape)
    of_floats = _is_float(dtype) and (dtype or gives_floats(fill_value))
    if not (lengths and of_floats and all(is_number(length.kind) for length in lengths)):
        return None
    sizes = [writer.whole(length) for length in lengths]
    for size in sizes:
        fits = writer.builder.icmp_unsigned("<", size, WHOLE(2 ** (60 // len(sizes))))
        writer.require(fits, ValueError, "the length of an array is negative or too large")
    known = tuple(None if (literal(length) or 0) <= 0 else literal(length) for length in lengths)
    made = views.allocate(writer, types.float64, known, sizes)
    views.fill(writer, made, [indexing.as_operand(writer, fill_value)], lambda lanes: lanes)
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
    if not (is_array(array) and gives_floats(array)):
        return None
    shape = writer.pack(*views.lengths(writer, view_of(writer, array)))
    return _full(writer, shape, writer.constant(float(function is np.ones_like)))


@rule(np.array, np.copy)
def _array(function: Any, writer: Writer, given: Value, dtype: Value | None = None) -> Value | None:
    of_floats = _is_float(dtype) and (numeric(given) if dtype else gives_floats(given))
    if not of_floats or is_number(given.kind):
        return None
    return elementwise(writer, types.float64, [given], lambda lanes: lanes)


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
    if not (isinstance(arrays.kind, types.BaseTuple) and flat and gives_floats(*pieces)):
        return None
    pieces = [writer.pack(piece) if is_number(piece.kind) else piece for piece in pieces]
    pieces = [indexing.as_operand(writer, piece) for piece in pieces]
    ends = [writer.constant(0)]
    for piece in pieces:
        ends.append(writer.apply(operator.add, ends[-1], writer.apply(len, piece)))
    made = views.allocate(writer, types.float64, (literal(ends[-1]),), [ends[-1].llvm])
    for piece, start, end in zip(pieces, ends, ends[1:], strict=False):
        stretch = indexing.indexed(writer, made, [writer.apply(slice, start, end)])
        views.fill(writer, stretch, [piece], lambda lanes: lanes)
    return made.value(writer)


@rule(np.append)
def _append(writer: Writer, arr: Value, values: Value) -> Value | None:
    return _concatenate(np.hstack, writer, writer.pack(arr, values))


@rule(np.outer)
def _outer(writer: Writer, a: Value, b: Value) -> Value | None:
    if not (is_array(a) and is_array(b) and gives_floats(a, b)):
        return None
    column, row = (indexing.flattened(writer, view_of(writer, value)) for value in (a, b))
    column = indexing.indexed(writer, column, [writer.constant(...), writer.constant(None)])
    return writer.apply(np.multiply, column.value(writer), row.value(writer))

"""Sums, extremes and matrix products of arrays of floats."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from handaxe.envs.compiler import indexing, views
from handaxe.envs.compiler.refined import Refusal, Value, is_number, is_whole, literal
from handaxe.envs.compiler.views import (
    LANES,
    REALS,
    View,
    chunks,
    is_array,
    load,
    load_padded,
    reals,
    shuffled,
    spread,
    view_of,
)
from handaxe.envs.compiler.writer import BIT, REAL, WHOLE, Writer, rule

# How two rows of lanes are folded into one, three times over: neighbours first, and then pairs of
# them, since processors have quick instructions for just these.
_NEIGHBOURS = [[0, 8, 2, 10, 4, 12, 6, 14], [1, 9, 3, 11, 5, 13, 7, 15]]
_PAIRS = [[0, 1, 4, 5, 8, 9, 12, 13], [2, 3, 6, 7, 10, 11, 14, 15]]


def _is_real_array(value: Value) -> bool:
    return is_array(value) and value.kind.dtype == types.float64


def _reduced(writer: Writer, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """One lane from all, by halves. Their number is a power of 2."""
    while (count := lanes.type.count) > 1:
        halves = range(count // 2), range(count // 2, count)
        lanes = combine(*(shuffled(writer, lanes, half) for half in halves))
    return lanes


def _totals(writer: Writer, rows: list[Any]) -> Any:
    """Lane i of the result is the sum of the lanes of `rows[i]`."""
    count, add = len(rows), writer.builder.fadd
    if count == 1:
        return _reduced(writer, rows[0], add)
    for folds in (_NEIGHBOURS, _PAIRS, _PAIRS):
        rows += rows[-1:] * (len(rows) % 2)
        rows = [
            add(*(shuffled(writer, first, picks, second) for picks in folds))
            for first, second in zip(rows[::2], rows[1::2], strict=True)
        ]
    return shuffled(writer, rows[0], range(count))


def _first(writer: Writer, lanes: Any) -> Any:
    return writer.builder.extract_element(lanes, WHOLE(0))


def _row_sums(writer: Writer, rows: list[View], weights: View | None) -> Any:
    """One lane for each row: its sum, or its product with `weights`."""
    builder = writer.builder
    # Adding -0.0 changes nothing at all, so LLVM leaves the first addition out.
    totals = [cgutils.alloca_once_value(builder, REALS([-0.0] * LANES)) for _ in rows]
    known = rows[0].kind.shape[0] if weights is None else _same_length(writer, rows[0], weights)
    for start, width in chunks(writer, known, rows[0].shape[0]):
        for row, total in zip(rows, totals, strict=True):
            terms = load_padded(writer, row, [start], width)
            if weights is not None:
                terms = builder.fmul(terms, load_padded(writer, weights, [start], width))
            builder.store(builder.fadd(builder.load(total), terms), total)
    return _totals(writer, [builder.load(total) for total in totals])


def _same_length(writer: Writer, left: View, right: View) -> int | None:
    """The length along which a product sums, if it is known."""
    known = {left.kind.shape[-1], right.kind.shape[0]} - {None}
    if len(known) > 1:
        raise Refusal(f"the shapes do not match for a product: {left.kind} and {right.kind}")
    same = writer.builder.icmp_signed("==", left.shape[-1], right.shape[0])
    writer.require(same, ValueError, "the shapes do not match for a product")
    return next(iter(known), None)


def _row(writer: Writer, matrix: View, number: Any) -> View:
    """Unchecked, for our own loops."""
    kind = matrix.kind
    row = type(kind)(kind.dtype, kind.shape[1:], kind.layout == "C", kind.origin)
    data = writer.builder.gep(matrix.data, [writer.builder.mul(number, matrix.strides[0])])
    return View(row, data, matrix.shape[1:], matrix.strides[1:], matrix.owner)


def _matrix_times(writer: Writer, matrix: View, weights: View | None) -> Value:
    made = views.allocate(writer, types.float64, matrix.kind.shape[:1], matrix.shape[:1])
    for start, width in chunks(writer, made.kind.shape[0], made.shape[0]):
        numbers = [writer.builder.add(start, WHOLE(lane)) for lane in range(width)]
        rows = [_row(writer, matrix, number) for number in numbers]
        views.store(writer, made, [start], _row_sums(writer, rows, weights))
    return made.value(writer)


def _times_matrix(writer: Writer, left: View, matrix: View) -> Value:
    builder = writer.builder
    known, shape = (
        (*left.kind.shape[:-1], matrix.kind.shape[1]),
        [*left.shape[:-1], matrix.shape[1]],
    )
    made = views.allocate(writer, types.float64, known, shape)
    for index, width in views.places(writer, made):
        total = cgutils.alloca_once_value(builder, ir.VectorType(REAL, width)(None))
        with cgutils.for_range(builder, matrix.shape[0]) as loop:
            weight = reals(writer, load(writer, left, [*index[:-1], loop.index], 1))
            terms = reals(writer, load(writer, matrix, [loop.index, index[-1]], width))
            terms = builder.fmul(spread(writer, _first(writer, weight), width), terms)
            builder.store(builder.fadd(builder.load(total), terms), total)
        views.store(writer, made, index, builder.load(total))
    return made.value(writer)


def _product_of_wholes(first: Any, second: Any) -> int:
    if len(first) != len(second):
        raise ValueError("the shapes do not match")
    total = 0
    for place in range(len(first)):
        total += int(first[place]) * int(second[place])
    return total


@rule(operator.matmul, np.matmul, np.dot)
def _product(function: Any, writer: Writer, first: Value, second: Value) -> Value | None:
    pair = first, second
    if not all(is_array(x) and x.kind.ndim <= 2 and is_number(x.kind.dtype) for x in pair):
        return None
    left, right = view_of(writer, first), view_of(writer, second)
    if not any(map(_is_real_array, pair)):
        are_vectors = all(x.kind.ndim == 1 and is_whole(x.kind.dtype) for x in pair)
        counts = are_vectors and any(x.kind.dtype != types.boolean for x in pair)
        return writer.apply(_product_of_wholes, *pair) if counts else None
    _same_length(writer, left, right)
    if right.kind.ndim == 2:
        return _times_matrix(writer, left, right)
    if left.kind.ndim == 2:
        return _matrix_times(writer, left, right)
    return Value(types.float64, _first(writer, _row_sums(writer, [left], right)))


@rule(np.sum)
def _sum(writer: Writer, a: Value, axis: Value | None = None) -> Value | None:
    if not _is_real_array(a):
        return None
    view = view_of(writer, a)
    if axis is None or (view.kind.ndim == 1 and literal(axis) in (0, -1)):
        total = _row_sums(writer, [indexing.flattened(writer, view)], None)
        return Value(types.float64, _first(writer, total))
    if view.kind.ndim != 2 or literal(axis) not in (0, 1, -1):
        return None
    return _matrix_times(writer, view if literal(axis) else indexing.transposed(view), None)


@rule(np.sum, np.count_nonzero, np.any, np.all)
def _count(function: Any, writer: Writer, a: Value, axis: Value | None = None) -> Value | None:
    if axis is not None or not (is_array(a) and a.kind.dtype == types.boolean):
        return None
    builder, view = writer.builder, indexing.flattened(writer, view_of(writer, a))
    total = cgutils.alloca_once_value(builder, WHOLE(0))
    for start, width in chunks(writer, view.kind.shape[0], view.shape[0]):
        bits = builder.bitcast(load(writer, view, [start], width), ir.IntType(width))
        trues = builder.ctpop(builder.zext(bits, WHOLE))
        builder.store(builder.add(builder.load(total), trues), total)
    count = Value(types.int64, builder.load(total))
    if function is np.all:
        return writer.apply(operator.eq, count, views.lengths(writer, view)[0])
    return writer.apply(bool, count) if function is np.any else count


@rule(np.mean)
def _mean(writer: Writer, a: Value, axis: Value | None = None) -> Value | None:
    total = _sum(writer, a, axis)
    if total is None:
        return None
    view = view_of(writer, a)
    view, along = (view, literal(axis) or 0) if axis else (indexing.flattened(writer, view), 0)
    return writer.apply(operator.truediv, total, views.lengths(writer, view)[along])


@rule(np.var, np.std)
def _spread(function: Any, writer: Writer, a: Value) -> Value | None:
    if not _is_real_array(a):
        return None
    deviations = writer.apply(np.subtract, a, writer.apply(np.mean, a))
    variance = writer.apply(np.mean, writer.apply(np.square, deviations))
    return variance if function is np.var else writer.apply(np.sqrt, variance)


@rule(np.linalg.norm)
def _norm(writer: Writer, x: Value) -> Value | None:
    if not _is_real_array(x):
        return None
    return writer.apply(np.sqrt, writer.apply(np.sum, writer.apply(np.square, x)))


def _best(writer: Writer, view: View, largest: bool) -> Any:
    builder, sign = writer.builder, ">" if largest else "<"
    worst = -np.inf if largest else np.inf
    writer.require(cgutils.is_not_null(builder, view.shape[0]), ValueError, "the array is empty")

    def better(first: Any, second: Any) -> Any:
        return builder.select(builder.fcmp_ordered(sign, first, second), first, second)

    best = cgutils.alloca_once_value(builder, REALS([worst] * LANES))
    no_nan = cgutils.alloca_once_value(builder, BIT(1))
    for start, width in chunks(writer, view.kind.shape[0], view.shape[0]):
        lanes = load(writer, view, [start], width)
        # Lanes that are missing repeat others, which changes no extreme.
        filled = shuffled(
            writer,
            lanes,
            [n if n < width else n % (1 << width.bit_length() - 1) for n in range(LANES)],
        )
        single = view.kind.shape[0] == width
        builder.store(filled if single else better(filled, builder.load(best)), best)
        numbers = views.every(writer, builder.fcmp_ordered("ord", lanes, lanes))
        builder.store(builder.and_(builder.load(no_nan), numbers), no_nan)
    number = _first(writer, _reduced(writer, builder.load(best), better))
    return builder.select(builder.load(no_nan), number, REAL(np.nan))


@rule(np.max, np.amax, np.min, np.amin, np.argmax, np.argmin)
def _extreme(function: Any, writer: Writer, a: Value) -> Value | None:
    if not _is_real_array(a):
        return None
    builder, view = writer.builder, indexing.flattened(writer, view_of(writer, a))
    best = _best(writer, view, largest=function.__name__.endswith("max"))
    if function not in (np.argmax, np.argmin):
        return Value(types.float64, best)
    found = cgutils.alloca_once_value(builder, WHOLE(-1))
    for start, width in chunks(writer, view.kind.shape[0], view.shape[0]):
        lanes = load(writer, view, [start], width)
        equal = builder.fcmp_ordered("==", lanes, spread(writer, best, width))
        wins = builder.or_(equal, builder.fcmp_unordered("uno", lanes, lanes))
        bits = builder.zext(builder.bitcast(wins, ir.IntType(width)), WHOLE)
        place, before = builder.add(start, builder.cttz(bits, BIT(0))), builder.load(found)
        earlier = builder.and_(
            cgutils.is_not_null(builder, bits), builder.icmp_unsigned("<", place, before)
        )
        builder.store(builder.select(earlier, place, before), found)
    return Value(types.int64, builder.load(found))

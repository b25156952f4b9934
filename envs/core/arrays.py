"""Checks and conversions for arrays on their way into or out of a kernel."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from handaxe.envs.compiler.kernels import kernel
from handaxe.envs.compiler.lanes import WIDTH, convert, lane_numbers, spread, store

Arrays = dict[str, NDArray[Any]]


def checked_actions(actions: ArrayLike, alive: NDArray[np.bool_], count: int) -> NDArray[Any]:
    """One action under `count` for each slot, with 0 for the empty ones."""
    given = np.asarray(actions)
    if given.shape != alive.shape:
        raise ValueError(f"actions must have shape {alive.shape}, one a slot, got {given.shape}")
    if given.dtype.kind not in "iuf":
        raise ValueError(f"actions must be whole numbers, got {given.dtype}")
    given = np.where(alive, given, 0)
    if given.dtype.kind != "f" and all_below(given.astype(np.int64, copy=False), count):
        return given
    good = (given >= 0) & (given < count)
    if given.dtype.kind == "f":
        good &= given == np.floor(given)
    if not good.all():
        slot = np.argmin(good)
        raise ValueError(
            f"the action of slot {slot} must be a whole number from 0 to {count - 1}, "
            f"got {given[slot]}"
        )
    return given


@kernel
def all_below(actions: NDArray[np.int64], count: int) -> bool:
    """From 0 on. NumPy's `min` and `max` would take longer than a step of many worlds."""
    bad = 0
    for index in range(actions.size):
        bad += int(np.uint64(actions[index]) >= np.uint64(count))
    return bad == 0


def checked_slots(name: str, slots: ArrayLike, count: int) -> NDArray[np.int64]:
    given = np.atleast_1d(slots)
    if given.size and not (
        given.ndim == 1 and given.dtype.kind in "iu" and given.min() >= 0 and given.max() < count
    ):
        raise ValueError(f"{name} must be a list of slots from 0 to {count - 1}, got {slots!r}")
    return given.astype(np.int64).ravel()


def per_slot(name: str, given: ArrayLike, dtype: Any, *shape: int) -> NDArray[Any]:
    """A copy, which must be finite and have this shape."""
    array = np.array(given, dtype, order="C")
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    if array.dtype.kind == "f" and np.count_nonzero(finite := np.isfinite(array)) < array.size:
        raise ValueError(f"{name} must be finite, got {array[~finite][0]}")
    return array


def checked_births(
    children: ArrayLike, parents: ArrayLike, count: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    young = checked_slots("children", children, count)
    old = checked_slots("parents", parents, count)
    if young.size != old.size:
        raise ValueError(f"{young.size} children need as many parents, got {old.size}")
    return young, old


def within(name: str, values: Any, low: float, high: float, dtype: Any = None) -> NDArray[Any]:
    """Numbers from `low` to `high`, as `dtype`. They must be whole if that is."""
    given = np.asarray(values)
    if given.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be numbers, got {given.dtype}")
    whole = np.dtype(dtype or given.dtype).kind != "f"
    good = (low <= given) & (given <= high)
    if whole and given.dtype.kind == "f":
        good &= given == np.floor(given)
    if not good.all():
        kind = "whole numbers" if whole else "numbers"
        raise ValueError(f"{name} must be {kind} from {low} to {high}, got {given[~good].flat[0]}")
    return given.astype(dtype or given.dtype, copy=False)


def unpack_bits(codes: NDArray[Any], inputs: int) -> NDArray[np.float32]:
    """Integers as rows of 0 and 1, lowest bit first."""
    flat = np.empty(len(codes) * inputs + WIDTH, np.float32)
    _unpack(codes, inputs, flat)
    return flat[:-WIDTH].reshape(-1, inputs)


@kernel
def _unpack(codes: NDArray[Any], inputs: int, flat: NDArray[np.float32]) -> None:
    """Each row is written a little past its end, and the next then covers that."""
    for row in range(codes.size):
        for bit in range(0, inputs, WIDTH):
            bits = spread(np.int32(codes[row] >> bit)) >> convert(lane_numbers(0), np.int32) & 1
            store(flat, row * inputs + bit, convert(bits, np.float32))


def pack_bits(name: str, rows: ArrayLike, slots: int, inputs: int) -> NDArray[np.int32]:
    """The reverse of `unpack_bits`."""
    given = np.asarray(rows)
    if given.shape != (slots, inputs):
        raise ValueError(f"{name} must have shape {(slots, inputs)}, got {given.shape}")
    codes = np.empty(slots, np.int32)
    if not _pack(np.ascontiguousarray(given, np.float64), codes):
        raise ValueError(f"{name} must hold only 0 and 1, got {given[~np.isin(given, (0, 1))][0]}")
    return codes


@kernel
def _pack(rows: NDArray[np.float64], codes: NDArray[np.int32]) -> bool:
    good = True
    for slot in range(codes.size):
        code = 0
        for bit in range(rows.shape[1]):
            code |= (rows[slot, bit] == 1) << bit
            good &= (rows[slot, bit] == 1) | (rows[slot, bit] == 0)
        codes[slot] = code
    return good


def check_fit(targets: Mapping[str, NDArray[Any]], sources: Mapping[str, NDArray[Any]]) -> None:
    """Refuse sources that differ from the targets in their names, shapes or types."""
    if odd := set(targets) ^ set(sources):
        raise ValueError(f"the saved state does not fit: it lacks or adds {', '.join(sorted(odd))}")
    for name, target in targets.items():
        source = sources[name]
        if (source.shape, source.dtype) != (target.shape, target.dtype):
            raise ValueError(
                f"the saved {name} must be {target.dtype} of shape {target.shape}, "
                f"got {source.dtype} of shape {source.shape}"
            )


def copy_into(targets: Mapping[str, NDArray[Any]], sources: Mapping[str, NDArray[Any]]) -> None:
    """Overwrite each target with the source of its name, or none of them if any does not fit."""
    check_fit(targets, sources)
    for name, target in targets.items():
        target[...] = sources[name]


@cache
def bit_rows(inputs: int) -> NDArray[np.float32]:
    return (np.arange(2**inputs)[:, None] >> np.arange(inputs) & 1).astype(np.float32)

"""The records as ordinary Python objects, for `compiled=False`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.indexing import not_whole
from handaxe.envs.compiler.program import without_numba
from handaxe.envs.compiler.records import (
    Field,
    Record,
    Table,
    cannot_set,
    no_attribute,
    out_of_range,
)


class Visit:
    """One call of a user's function, in which each individual is one object.

    Arrays that can be changed are handed out as copies, which `leave` writes back. So `me.w = ...`
    leaves an earlier `old = me.w` as it was, just as with any other attribute.
    """

    def __init__(self, table: Table, owner: type) -> None:
        self.table, self.owner = table, owner
        self._objects: dict[tuple[str, int], RecordObject] = {}

    def record(self, name: str, slot: int) -> "RecordObject":
        if (name, slot) not in self._objects:
            self._objects[name, slot] = RecordObject(self, self.table.records[name], slot)
        return self._objects[name, slot]

    def argument(self, parameter: Any, given: Any) -> Any:
        if isinstance(parameter, str):
            return self.record(parameter, given)
        if isinstance(given, np.ndarray):
            given = given[: parameter and parameter[0]].copy()  # the kernel reuses its memory
            given.flags.writeable = parameter is None
        return given

    def leave(self) -> None:
        for thing in self._objects.values():
            for name, array in thing._arrays.items():
                if np.isnan(array).any():
                    raise ValueError(f"{name} is set to nan")
                _share(thing._record.fields[name], thing._slot)[...] = array


class RecordObject:
    _visit: Visit
    _record: Record
    _slot: int
    _arrays: dict[str, NDArray[Any]]

    def __init__(self, visit: Visit, record: Record, slot: int) -> None:
        vars(self).update(_visit=visit, _record=record, _slot=slot, _arrays={})

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `super()` takes this for an instance of the user's class."""
        return self._visit.owner if self._record.is_self else RecordObject

    def __dir__(self) -> list[str]:
        record = self._record
        names = (*record.fields, *record.settings, *record.constants, *record.methods)
        return [name for name in names if not name.startswith("_")]

    def __repr__(self) -> str:
        numbers = (name for name in dir(self) if name in self._record.fields)
        shown = (f"{name}={getattr(self, name)!r}" for name in numbers)
        return f"<{self._record.noun}: {', '.join(shown)}>"

    def __getattr__(self, name: str) -> Any:
        record = self._record
        if name in record.fields:
            return self._read(name, record.fields[name])
        if name in (settings := {**record.settings, **record.constants}):
            return settings[name]
        classes = self._visit.owner.__mro__ if record.is_self else ()
        for members in (record.methods, *map(vars, classes)):
            if name in members:
                member = without_numba(members[name])
                return (
                    member.__get__(self, self.__class__) if hasattr(member, "__get__") else member
                )
        raise AttributeError(no_attribute(record, name))

    def __setattr__(self, name: str, value: Any) -> None:
        if problem := cannot_set(self._record, name):
            raise AttributeError(problem)
        field = self._record.fields[name]
        share = _share(field, self._slot)
        if not field.shape:
            share[...] = _in_range(name, field, value)
        elif value is not self._arrays.get(name):
            self._arrays[name] = np.broadcast_to(value, share.shape).astype(share.dtype)
            if share.dtype.kind != "f" and (self._arrays[name] != value).any():
                raise ValueError(not_whole(name))

    def _read(self, name: str, field: Field) -> Any:
        share = _share(field, self._slot)
        if not field.shape:
            return share.item()
        if field.writes and name.startswith("_"):
            return share  # our own methods change it in place
        if field.writes:
            return self._arrays.setdefault(name, share.copy())
        share.flags.writeable = False
        return share


def _share(field: Field, slot: int) -> NDArray[Any]:
    if field.slot_axis is None:
        return field.array[...] if field.shape else field.array.reshape(())
    if field.start is not None:
        return field.array[slot, field.start :][: math.prod(field.shape)].reshape(field.shape)  # type: ignore[arg-type]
    return np.moveaxis(field.array, field.slot_axis, 0)[slot, ...]


def _in_range(name: str, field: Field, value: Any) -> Any:
    if not isinstance(value, int | float | np.number | np.bool_):
        raise TypeError(f"{name} must be set to a number, got {value!r}")
    if math.isnan(value):
        raise ValueError(f"{name} is set to nan")
    if field.array.dtype.kind != "f" and value != int(value):
        raise ValueError(not_whole(name))
    if field.writes == "wrap":
        return int(value) % (int(field.high) + 1)
    if field.writes == "refuse" and not field.low <= value <= field.high:
        raise ValueError(out_of_range(name))
    return min(max(float(value), field.low), field.high)

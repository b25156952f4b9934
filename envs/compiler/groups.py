"""Some individuals, as a user's code sees them. A group copies nothing, so it costs little to make.

It is a stretch of a list of slots, or the stretches that belong to a square of cells.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from handaxe.envs.compiler import indexing, views
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.records import RecordType, record_at
from handaxe.envs.compiler.refined import ASKED_OF_TYPES, Value, is_number
from handaxe.envs.compiler.writer import WHOLE, Writer, rule

Square = tuple[int, int, int]  # its first row and column, and its side. It may wrap round.
Cursor = tuple[int, int, int]  # rows and columns into a square, and how many were in earlier cells

_THREE = types.UniTuple(types.int64, 3)
_CELLS = types.Array(types.int32, 3, "C", readonly=True)  # [row, column, (first place, count)]


class Group(types.SimpleIterableType):  # type: ignore[misc]
    noun = "a group"

    def __init__(self, member: RecordType, in_square: bool) -> None:
        self.member, self.in_square = member, in_square
        super().__init__(f"Group({member}, {in_square})", _Members(member, in_square))


class _Members(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, member: RecordType, in_square: bool) -> None:
        self.member, self.in_square = member, in_square
        super().__init__(f"Members({member}, {in_square})", member)


@register_model(Group)
@register_model(_Members)
class _GroupModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        members = [("table", types.voidptr), ("slots", types.CPointer(types.int32))]
        members += [("count", types.intp), ("skipped", types.intp)]
        if kind.in_square:
            members += [("cells", _CELLS), ("square", _THREE), ("cursor", types.CPointer(_THREE))]
        super().__init__(manager, kind, [*members, ("next", types.CPointer(types.intp))])


class _InPython(Sequence[Any]):
    def __init__(self, world: Any, slots: Any, skipped: int) -> None:
        self._visit, self._slots = world._visit, slots
        self._skipped = skipped if skipped >= 0 else len(slots)

    def __len__(self) -> int:
        return len(self._slots) - (self._skipped < len(self._slots))

    def __getitem__(self, index: Any) -> Any:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError("the group has nobody there")
        place = index % len(self)
        return self._visit.record("individual", int(self._slots[place + (place >= self._skipped)]))


def is_in_slot_order(argument: Any) -> bool:
    """Whether it comes from `group`."""
    return isinstance(argument, _InPython)


ASKED_OF_TYPES[is_in_slot_order] = lambda kind: isinstance(kind, Group) and not kind.in_square


def group(world: Any, slots: Any, skipped: int) -> Any:
    """The individuals in `slots`, but for the one at the place `skipped`, if there is one."""
    return _InPython(world, slots, skipped)


def square_group(
    world: Any, slots: Any, cells: Any, square: Square, count: int, skipped: int
) -> Any:
    """Likewise for a square of `cells`, with what `survey` says of it."""
    places, cursor = [], (0, 0, 0)
    for index in range(count):
        place, cursor = _seek(cells, square, index, cursor)
        places.append(place)
    return tuple(_InPython(world, slots[np.array(places, int)], skipped))


@inline
def _stretch(cells: Any, square: Square, down: int, across: int) -> tuple[int, int]:
    size, row, column = len(cells), square[0] + down, square[1] + across
    row, column = row - size * (row >= size), column - size * (column >= size)
    stretch = cells[np.uint64(row), np.uint64(column)]
    return int(stretch[0]), int(stretch[1])


@inline
def survey(cells: Any, square: Square, place: int) -> tuple[int, int]:
    """How many are in a square, and which of them is at `place` in the list of slots, or -1."""
    total, index = 0, -1
    for down in range(square[2]):
        for across in range(square[2]):
            first, count = _stretch(cells, square, down, across)
            if first <= place < first + count:
                index = total + place - first
            total += count
    return total, index


@inline
def _seek(cells: Any, square: Square, index: int, cursor: Cursor) -> tuple[int, Cursor]:
    """The place of one of a square's individuals in the list, searching on from `cursor`."""
    down, across, passed = cursor
    while True:
        first, count = _stretch(cells, square, down, across)
        if index < passed + count:
            return first + index - passed, (down, across, passed)
        passed += count
        down, across = (down, across + 1) if across + 1 < square[2] else (down + 1, 0)


@rule(group)
def _group(writer: Writer, world: Value, slots: Value, skipped: Value) -> Value:
    kind = Group(world.kind.other("individual"), in_square=False)
    made = _made(writer, kind, world, slots, views.view_of(writer, slots).shape[0], skipped)
    return Value(kind, made._getvalue())


@rule(square_group)
def _square_group(
    writer: Writer,
    world: Value,
    slots: Value,
    cells: Value,
    square: Value,
    count: Value,
    skipped: Value,
) -> Value:
    kind = Group(world.kind.other("individual"), in_square=True)
    made = _made(writer, kind, world, slots, writer.whole(count), skipped)
    made.cells, made.square = writer.cast(cells, _CELLS), writer.cast(square, _THREE)
    return Value(kind, made._getvalue())


def _made(
    writer: Writer, kind: Group, world: Value, slots: Value, count: Any, skipped: Value
) -> Any:
    builder, made = (
        writer.builder,
        cgutils.create_struct_proxy(kind)(writer.context, writer.builder),
    )
    made.table, made.skipped = builder.extract_value(world.llvm, 0), writer.whole(skipped)
    made.slots = builder.bitcast(views.view_of(writer, slots).data, cgutils.int32_t.as_pointer())
    skips = builder.icmp_unsigned("<", made.skipped, count)
    made.count = builder.sub(count, builder.zext(skips, WHOLE))
    return made


def _member(writer: Writer, kind: Any, listed: Any, index: Any) -> Value:
    builder = writer.builder
    past = builder.zext(builder.icmp_unsigned(">=", index, listed.skipped), WHOLE)
    place = builder.add(index, past)
    if kind.in_square:
        given = (_CELLS, listed.cells), (_THREE, listed.square), (types.int64, place)
        cursor = Value(_THREE, builder.load(listed.cursor))
        found, cursor = writer.items(writer.native(_seek, *(Value(*x) for x in given), cursor))
        builder.store(cursor.llvm, listed.cursor)
        place = found.llvm
    slot = builder.load(builder.gep(listed.slots, [place]))
    return record_at(writer, kind.member, listed.table, builder.zext(slot, WHOLE))


def _rewound(context: Any, builder: Any, kind: Any, held: Any) -> Any:
    """A group's fields, ready for a search from its start."""
    listed = context.make_helper(builder, kind, held)
    listed.next = cgutils.alloca_once_value(builder, WHOLE(0))
    if kind.in_square:
        listed.cursor = cgutils.alloca_once_value(builder, context.get_constant_null(_THREE))
    return listed


@rule(len, bool)
def _count(function: Any, writer: Writer, some: Value) -> Value | None:
    if not isinstance(some.kind, Group):
        return None
    count = Value(
        types.int64, writer.context.make_helper(writer.builder, some.kind, some.llvm).count
    )
    return count if function is len else writer.apply(bool, count)


@rule(operator.getitem)
def _pick(writer: Writer, some: Value, index: Value) -> Value | None:
    if not (isinstance(some.kind, Group) and is_number(index.kind)):
        return None
    listed = _rewound(writer.context, writer.builder, some.kind, some.llvm)
    place = indexing.position(
        writer, writer.whole(index), listed.count, "the group has nobody there"
    )
    return _member(writer, some.kind, listed, place)


@lower_builtin("getiter", Group)
def _begin(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _rewound(context, builder, signature.return_type, values[0])._getvalue()


@lower_builtin("iternext", _Members)
@iternext_impl(RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    (kind,) = signature.args
    members = context.make_helper(builder, kind, values[0])
    index = builder.load(members.next)
    result.set_valid(more := builder.icmp_signed("<", index, members.count))
    with builder.if_then(more):
        result.yield_(_member(Writer(None, context, builder), kind, members, index).llvm)
        builder.store(builder.add(index, WHOLE(1)), members.next)

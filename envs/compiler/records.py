"""What `self`, `me` and `world` are in a user's code: records of arrays, compiled or in Python.

A compiled record is a pointer to a pinned table, and a slot. So numbers among the settings, and
sizes, can change without a new compilation, and no assignment can leave a value out of its range.
"""

import math
import operator
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import register_model
from numpy.typing import NDArray

from handaxe.envs.compiler import indexing, views
from handaxe.envs.compiler.pinning import Pinned, TableModel, read_field
from handaxe.envs.compiler.refined import (
    Method,
    Refusal,
    Shape,
    Super,
    Value,
    Vector,
    described,
    is_number,
    is_whole,
)
from handaxe.envs.compiler.writer import WHOLE, Writer, rule
from handaxe.envs.core.checks import hint
from handaxe.envs.core.identity import digest

PYTHON, FAILED_AT = range(2)  # the first words of a table
Writes = Literal["", "clip", "wrap", "refuse"]


class Field(NamedTuple):
    """An attribute. `writes` says what becomes of a number past its range, if it can be set."""

    array: NDArray[Any]
    slot_axis: int | None = None  # the first or the last, if each individual has its own
    shape: Shape = ()  # of an individual's share, or of all. A single number is an array of one.
    writes: Writes = ""
    low: float = -math.inf
    high: float = math.inf
    start: int | None = (
        None  # where it begins in the rows of `array`, if they hold other fields too
    )


class Record(NamedTuple):
    noun: str  # for messages
    fields: Mapping[str, Field] = {}
    settings: Mapping[str, Any] = {}  # read-only. Numbers among them are not compiled in.
    constants: Mapping[str, Any] = {}  # settings that are
    methods: Mapping[str, Any] = {}  # functions and properties
    is_self: bool = False  # it also has the members of the user's class
    others: tuple[str, ...] = ()  # names that were left out, to suggest after a misspelling


class Table:
    """Records by name, pinned. Its `address` is good while it lives."""

    def __init__(self, records: Mapping[str, Record], python: object) -> None:
        self.records = records
        self.failed_at = np.zeros(2, np.int64)  # the innermost and the outermost place of an error
        entries: dict[str, Any] = {"python": id(python), "failed_at": self.failed_at}
        for owner, record in records.items():
            for name, field in record.fields.items():
                entries[f"{owner}.{name}"] = field.array
                entries[f"{owner}.{name}.low"] = float(field.low)
                entries[f"{owner}.{name}.high"] = float(field.high)
            for name, value in record.settings.items():
                if _is_numeric(value):
                    entries[f"{owner}.{name}"] = np.array(value) if np.ndim(value) else value
        self.pinned = Pinned(**entries)
        self.address: int = self.pinned.address
        outline = {name: _outline(record) for name, record in records.items()}
        layout = numba.typeof(self.pinned)
        facts = [
            repr((one.noun, one.fields, one.settings, [*one.methods])) for one in outline.values()
        ]
        # numba keeps one type of each name, so another function under a known key must change it.
        functions = (method for one in outline.values() for method in one.methods.values())
        facts += [getattr(function, "__qualname__", "") for function in functions]
        label = digest(*facts, *(one.constants for one in outline.values()), layout)[:16]
        self.kinds = {name: RecordType(name, outline, layout, label) for name in records}


def _is_numeric(setting: Any) -> bool:
    """Whether it is a number, or a tuple of numbers of one type."""
    items = setting if isinstance(setting, tuple) else (setting,)
    return {type(item) for item in items} in ({bool}, {int}, {float})


def _frozen(setting: Any) -> Any:
    if isinstance(setting, list | tuple):
        return tuple(map(_frozen, setting))
    return setting.copy() if isinstance(setting, np.ndarray) else setting


def _outline(record: Record) -> Record:
    """All that is compiled in."""
    fields = {}
    for name, field in record.fields.items():
        row = field.array.shape[1:] if field.slot_axis == 0 else ()
        fields[name] = field._replace(array=np.zeros((0, *row)), low=0, high=0)
    numeric = {name: value for name, value in record.settings.items() if _is_numeric(value)}
    constants = {name: value for name, value in record.settings.items() if name not in numeric}
    constants = {name: _frozen(value) for name, value in constants.items()}
    shapes = {name: np.shape(value) for name, value in numeric.items()}
    return record._replace(
        fields=fields, settings=shapes, constants=constants | {**record.constants}
    )


class RecordType(types.Type):  # type: ignore[misc]
    def __init__(self, record: str, outline: Mapping[str, Record], table: Any, label: str) -> None:
        self.record, self.outline, self.table, self.label = record, outline, table, label
        self.noun, self.constants = outline[record].noun, outline[record].constants
        super().__init__(f"{record}_{label}")

    def other(self, record: str) -> "RecordType":
        """Another record of the same table."""
        return RecordType(record, self.outline, self.table, self.label)


register_model(RecordType)(TableModel)


def record_at(writer: Writer, kind: RecordType, table: Any, slot: Any) -> Value:
    made = cgutils.create_struct_proxy(kind)(writer.context, writer.builder)
    made.table, made.row = table, slot
    return Value(kind, made._getvalue())


def slot_of(individual: Any) -> int:
    """The slot of an individual, for our own methods."""
    slot: int = individual._slot
    return slot


@rule(slot_of)
def _slot(writer: Writer, individual: Value) -> Value:
    kind = individual.kind
    fields = kind.outline[kind.record].fields.values() if isinstance(kind, RecordType) else ()
    if all(field.slot_axis is None for field in fields):
        raise Refusal(f"an individual is needed here, got {described(kind)}")
    return Value(types.int64, writer.builder.extract_value(individual.llvm, 1))


def field_of(record: Any, prefix: str, name: str) -> Any:
    """An attribute whose name is text that is known while compiling, for our own methods."""
    return getattr(record, prefix + name)


@rule(field_of)
def _field_of(writer: Writer, record: Value, prefix: Value, name: Value) -> Value:
    if not isinstance(record.kind, RecordType):
        raise Refusal(f"an individual is needed here, got {described(record.kind)}")
    return read(writer, record, prefix.kind.literal_value + name.kind.literal_value)


@rule(operator.eq, operator.ne)
def _same(function: Any, writer: Writer, left: Value, right: Value) -> Value | None:
    kinds = [writer.optional(value)[1].kind for value in (left, right)]
    if not any(isinstance(kind, RecordType) for kind in kinds):
        return None
    if left.kind != right.kind or not isinstance(left.kind, RecordType):
        if types.none not in kinds and kinds[0] != kinds[1]:
            raise Refusal(f"{described(kinds[0])} cannot be compared with {described(kinds[1])}")
        return writer.apply(
            operator.is_ if function is operator.eq else operator.is_not, left, right
        )
    slots = (Value(types.int64, writer.builder.extract_value(x.llvm, 1)) for x in (left, right))
    return writer.apply(function, *slots)


@rule(bool)
def _exists(writer: Writer, value: Value) -> Value | None:
    there, content = writer.optional(value)
    return Value(types.boolean, there) if isinstance(content.kind, RecordType) else None


@rule(super)
def _super(writer: Writer, after: Value, receiver: Value) -> Value:
    kind = receiver.kind
    if not (isinstance(kind, RecordType) and kind.outline[kind.record].is_self):
        raise Refusal("super() is compiled only in the methods of the class itself")
    return Value(Super(kind, after.kind.thing), receiver.llvm)


def _entry(writer: Writer, record: Value, name: str) -> Value:
    table, key = record.kind.table, f"{record.kind.record}.{name}"
    return Value(
        table.field(key), read_field(writer.context, writer.builder, table, record.llvm, key)
    )


def field_view(writer: Writer, record: Value, name: str) -> views.View:
    """The share of a field that belongs to this record's slot."""
    field = record.kind.outline[record.kind.record].fields[name]
    whole = views.view_of(writer, _entry(writer, record, name))
    builder, data, shape, strides = writer.builder, whole.data, whole.shape, whole.strides
    if field.slot_axis is not None:
        del shape[field.slot_axis], strides[field.slot_axis]
    shape = [
        shape[axis] if known is None else WHOLE(known) for axis, known in enumerate(field.shape)
    ]
    if field.slot_axis is not None:
        # A slot's share is a number, a column, or a stretch of a row whose length is known.
        place = builder.mul(
            builder.extract_value(record.llvm, 1), WHOLE(math.prod(field.array.shape[1:]))
        )
        size = views.dense_strides(writer, whole.kind.dtype, [])[0]
        offset = builder.mul(builder.add(place, WHOLE(field.start or 0)), size)
        data = builder.gep(data, [offset], inbounds=True)
    dense = field.slot_axis != -1
    if dense:
        strides = views.dense_strides(writer, whole.kind.dtype, shape)[1:]
    kind = Vector(whole.kind.dtype, field.shape, dense, name, not field.writes)
    return views.View(kind, data, shape, strides, whole.owner)


def read(writer: Writer, value: Value, name: str) -> Value:
    """`value.name`, where the value is a record or `super()`."""
    after = value.kind.after if isinstance(value.kind, Super) else None
    value = Value(value.kind.base, value.llvm) if after else value
    record = value.kind.outline[value.kind.record]
    if not after:
        if name in record.fields:
            return _read_field(writer, field_view(writer, value, name))
        if name in record.constants:
            return writer.constant(record.constants[name])
        if name in record.settings:
            return _read_setting(writer, _entry(writer, value, name), record.settings[name])
        if name in record.methods:
            return _bound(writer, value, record.methods[name])
    program = writer.translator.program
    if record.is_self and any(name == member for _, member in program.members):
        try:
            return _bound(writer, value, program.member(name, after))
        except KeyError:
            pass
    if after:
        raise Refusal(f"no class after {after.__name__} has {name!r}")
    raise Refusal(no_attribute(record, name, dir(program.owner) if record.is_self else ()))


def _read_field(writer: Writer, view: views.View) -> Value:
    if view.kind.ndim:
        return view.value(writer)
    stored = view.kind.dtype
    held = writer.context.unpack_value(writer.builder, stored, views.element(writer, view))
    kind = {types.Float: types.float64, types.Integer: types.int64}.get(type(stored), stored)
    return Value(kind, writer.cast(Value(stored, held), kind))


def _read_setting(writer: Writer, entry: Value, shape: tuple[int, ...]) -> Value:
    if not shape:
        return entry
    numbers = map(writer.constant, range(shape[0]))
    return writer.pack(*(writer.apply(operator.getitem, entry, number) for number in numbers))


def _bound(writer: Writer, receiver: Value, member: Any) -> Value:
    if isinstance(member, property):
        return writer.apply(member.fget, receiver)
    if isinstance(member, staticmethod):
        return writer.constant(member.__func__)
    if hasattr(member, "__code__"):
        return Value(Method(receiver.kind, member), receiver.llvm)
    if hasattr(member, "__get__") or type(member).__module__.startswith("handaxe."):
        kind = type(member).__name__
        raise Refusal(f"a {kind} cannot be used on self here; a trait belongs to me, as in me.size")
    return writer.constant(member)


def no_attribute(record: Record, name: str, members: Any = ()) -> str:
    names = [*record.fields, *record.settings, *record.constants, *record.methods]
    names = [known for known in names if not known.startswith("_")]
    ending = (
        hint(name, [*names, *members, *record.others])
        or f"; it has {', '.join(names[:30]) or 'nothing'}"
    )
    return f"{record.noun} has no {name!r}{ending}"


def cannot_set(record: Record, name: str) -> str:
    """Why an attribute cannot be set, or nothing if it can."""
    if name in record.fields and record.fields[name].writes:
        return ""
    if name in (*record.fields, *record.settings, *record.constants, *record.methods):
        return f"the {name} of {record.noun} cannot be set here"
    return no_attribute(record, name)


def write(writer: Writer, target: Value, name: str, value: Value) -> None:
    """`target.name = value`."""
    record = target.kind.outline[target.kind.record]
    if problem := cannot_set(record, name):
        raise Refusal(problem)
    view, writes, value = (
        field_view(writer, target, name),
        record.fields[name].writes,
        writer.present(value),
    )
    if view.kind.ndim:
        source = indexing.as_operand(writer, value)
        writer.apply(operator.setitem, view.value(writer), writer.constant(...), source)
        return
    if not is_number(value.kind):
        raise Refusal(f"{name} must be set to a number, got {described(value.kind)}")

    builder, stored = writer.builder, view.kind.dtype
    low, high = (_entry(writer, target, f"{name}.{end}") for end in ("low", "high"))
    if not is_whole(value.kind):
        number = writer.real(value)
        writer.require(
            builder.fcmp_ordered("ord", number, number), ValueError, f"{name} is set to nan"
        )
    if is_whole(stored):
        given, value = value, writer.apply(int, value)
        low, high = (Value(types.int64, builder.fptosi(end.llvm, WHOLE)) for end in (low, high))
        writer.require(
            writer.apply(operator.eq, given, value).llvm, ValueError, indexing.not_whole(name)
        )
    inside = builder.and_(
        *(writer.apply(operator.le, *pair).llvm for pair in ((low, value), (value, high)))
    )
    if writes == "refuse":
        writer.require(inside, ValueError, out_of_range(name))
    elif writes == "wrap":
        held = cgutils.alloca_once_value(builder, writer.whole(value))
        with builder.if_then(builder.not_(inside), likely=False):
            size = writer.apply(operator.add, high, writer.constant(1))
            builder.store(writer.apply(operator.mod, value, size).llvm, held)
        value = Value(types.int64, builder.load(held))
    else:
        value = writer.apply(min, writer.apply(max, value, low), high)
    number = writer.context.cast(builder, value.llvm, value.kind, stored)
    writer.context.pack_value(builder, stored, number, views.element(writer, view))


def out_of_range(name: str) -> str:
    return f"{name} is set to a number that it cannot take"

"""What `self`, `me`, `world` and `source` are inside a compiled hook.

Each is a pointer to its part's table, and a slot. For every attribute the table holds an address, a
range, a shape and strides. So settings and sizes can change without a new compilation, and no
assignment can leave the world in a state that its kernels would trip on.
"""

import hashlib
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, errors
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    overload,
    register_model,
)

from handaxe.envs.compiler.pinning import TableModel, array_at, word
from handaxe.envs.core.checks import hint

ADDRESS, LOW, HIGH, SHAPE = range(4)  # places in a field's entry; the strides follow the shape


class Field(NamedTuple):
    place: int  # in the table
    dtype: str
    axes: int = 0
    writes: str = ""  # "clip" or "wrap" into the range; nothing if it cannot be set
    missing: bool = False  # a setting that is None


def refusal(message: str) -> Exception:
    """Marked, so that it can be found again in the pages that numba wraps round it."""
    return errors.TypingError(f"«{message}»")  # type: ignore[no-any-return]


class Proxy(types.Type):  # type: ignore[misc]
    """A field that is text stands for itself. `methods` are defined elsewhere."""

    noun = "a source"

    def __init__(
        self, fields: Mapping[str, Field | str], methods: tuple[str, ...] = (), extra: Any = None
    ) -> None:
        self.fields, self.methods, self.extra = dict(fields), methods, extra
        facts = repr((self.fields, methods, str(extra))).encode()
        super().__init__(type(self).__name__ + hashlib.sha256(facts).hexdigest()[:12])

    def type_of(self, name: str) -> Any:
        field = self.fields[name]
        if isinstance(field, str):
            return types.literal(field)
        stored = numba.from_dtype(np.dtype(field.dtype))
        if field.axes:
            kind = types.Array(stored, field.axes, "A", readonly=not field.writes)
        else:
            kind = {"f": types.float64, "b": types.boolean}.get(field.dtype[0], types.int64)
        return types.Optional(kind) if field.missing else kind


class PartProxy(Proxy):
    noun = "this part"


class IndividualProxy(Proxy):
    noun = "an individual"


class WorldProxy(Proxy):
    """`extra` is the type of its individuals."""

    noun = "the world"


for _kind in (Proxy, PartProxy, IndividualProxy, WorldProxy):
    register_model(_kind)(TableModel)


@intrinsic
def proxy(typing: Any, kind: Any, table: Any, slot: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        made = cgutils.create_struct_proxy(kind.instance_type)(context, builder)
        made.table, made.row = builder.inttoptr(values[1], cgutils.voidptr_t), values[2]
        return made._getvalue()

    return kind.instance_type(kind, types.intp, types.intp), emit


@intrinsic
def slot_of(typing: Any, individual: Any) -> Any:
    if not isinstance(individual, IndividualProxy):
        raise refusal(f"an individual is needed here, got {individual}")
    return types.intp(individual), lambda _, builder, __, own: builder.extract_value(own[0], 1)


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = Proxy

    def generic_resolve(self, owner: Proxy, name: str) -> Any:
        if name in owner.fields:
            return owner.type_of(name)
        if name in owner.methods:
            return None
        known = [own for own in (*owner.fields, *owner.methods) if not own.startswith("_")]
        ending = hint(name, known) or f"; it has {', '.join(known) or 'nothing'}"
        raise refusal(f"{owner.noun} has no {name!r}{ending}")


def _pointer(context: Any, builder: Any, field: Field, value: Any) -> Any:
    stored = context.get_data_type(numba.from_dtype(np.dtype(field.dtype)))
    address = word(builder, builder.extract_value(value, 0), field.place + ADDRESS)
    first = builder.inttoptr(address, stored.as_pointer())
    return builder.gep(first, [builder.extract_value(value, 1)])


@lower_getattr_generic(Proxy)
def _read(context: Any, builder: Any, owner: Proxy, value: Any, name: str) -> Any:
    field, kind = owner.fields[name], owner.type_of(name)
    if isinstance(field, str):
        return context.get_constant_generic(builder, kind, field)
    if field.missing:
        return context.make_optional_none(builder, kind.type)
    pointer, stored = (
        _pointer(context, builder, field, value),
        numba.from_dtype(np.dtype(field.dtype)),
    )
    if not field.axes:
        return context.cast(builder, context.unpack_value(builder, stored, pointer), stored, kind)
    table = builder.extract_value(value, 0)
    sizes = [word(builder, table, field.place + SHAPE + n) for n in range(2 * field.axes)]
    address = builder.ptrtoint(pointer, cgutils.intp_t)
    return array_at(context, builder, kind, address, sizes[: field.axes], sizes[field.axes :])


def _assign(target: Any, source: Any) -> None:
    target[:] = source


@lower_setattr_generic(Proxy)
def _write(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    (owner, kind), (target, value) = signature.args, values
    field = owner.fields[name]
    if isinstance(field, str) or not field.writes:
        raise refusal(f"the {name} of {owner.noun} cannot be set here")
    if field.axes:
        arrays = [_read(context, builder, owner, target, name), value]
        context.compile_internal(builder, _assign, types.none(kind, kind), arrays)
        return
    table, double = builder.extract_value(target, 0), ir.DoubleType()
    low, high = (word(builder, table, field.place + end, double) for end in (LOW, HIGH))
    if field.writes == "wrap":
        size = builder.add(builder.fptosi(high, value.type), value.type(1))
        held = cgutils.alloca_once_value(builder, value)
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", value, size)):
            remainder = context.get_function(operator.mod, kind(kind, kind))
            builder.store(remainder(builder, [value, size]), held)
        value = builder.load(held)
    elif not name.startswith("_"):
        number = context.cast(builder, value, kind, types.float64)
        with cgutils.if_unlikely(builder, builder.fcmp_unordered("uno", number, number)):
            context.call_conv.return_user_exc(builder, ValueError, (f"{name} is set to nan",))
        number = builder.select(builder.fcmp_ordered("<", number, low), low, number)
        number = builder.select(builder.fcmp_ordered(">", number, high), high, number)
        value = context.cast(builder, number, types.float64, kind)
    stored = numba.from_dtype(np.dtype(field.dtype))
    pointer = _pointer(context, builder, field, target)
    context.pack_value(builder, stored, context.cast(builder, value, kind, stored), pointer)


class Group(types.SimpleIterableType):  # type: ignore[misc]
    """Some individuals: a stretch of a list of slots, in which one place may be skipped."""

    def __init__(self, member: IndividualProxy) -> None:
        self.member = member
        super().__init__(f"Group({member})", _Members(member))


class _Members(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, member: IndividualProxy) -> None:
        super().__init__(f"Members({member})", member)


@register_model(Group)
@register_model(_Members)
class _GroupModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        members = [("table", types.voidptr), ("slots", types.CPointer(types.int32))]
        members += [("count", types.intp), ("skipped", types.intp)]
        super().__init__(manager, kind, [*members, ("next", types.CPointer(types.intp))])


@intrinsic
def group(typing: Any, world: Any, slots: Any, skipped: Any) -> Any:
    """The individuals in `slots`, but for the one at the place `skipped`, if there is one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        made = cgutils.create_struct_proxy(signature.return_type)(context, builder)
        array = context.make_array(slots)(context, builder, values[1])
        skips = builder.icmp_unsigned("<", values[2], array.nitems)
        made.table, made.slots = builder.extract_value(values[0], 0), array.data
        made.count = builder.sub(array.nitems, builder.zext(skips, cgutils.intp_t))
        made.skipped = values[2]
        return made._getvalue()

    return Group(world.extra)(world, slots, types.intp), emit


def _member(context: Any, builder: Any, kind: Any, listed: Any, index: Any) -> Any:
    past = builder.zext(builder.icmp_unsigned(">=", index, listed.skipped), index.type)
    slot = builder.load(builder.gep(listed.slots, [builder.add(index, past)]))
    made = cgutils.create_struct_proxy(kind)(context, builder)
    made.table, made.row = listed.table, builder.zext(slot, index.type)
    return made._getvalue()


@intrinsic
def _count(typing: Any, some: Any) -> Any:
    return types.intp(some), lambda _, builder, __, values: builder.extract_value(values[0], 2)


@intrinsic
def _pick(typing: Any, some: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        listed = context.make_helper(builder, some, values[0])
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", values[1], listed.count)):
            context.call_conv.return_user_exc(builder, IndexError, ("the group has nobody there",))
        return _member(context, builder, some.member, listed, values[1])

    return some.member(some, types.intp), emit


@overload(len, strict=False, jit_options={"forceinline": True})
def _length(some: Any) -> Any:
    return (lambda some: _count(some)) if isinstance(some, Group) else None


@overload(bool, strict=False, jit_options={"forceinline": True})
def _anybody(some: Any) -> Any:
    return (lambda some: _count(some) > 0) if isinstance(some, Group) else None


@overload(operator.getitem, strict=False, jit_options={"forceinline": True})
def _item(some: Any, index: Any) -> Any:
    if isinstance(some, Group) and isinstance(index, types.Integer):
        return lambda some, index: _pick(some, index + _count(some) * (index < 0))
    return None


@lower_builtin("getiter", Group)
def _begin(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    members = context.make_helper(builder, signature.return_type, values[0])
    members.next = cgutils.alloca_once_value(builder, cgutils.intp_t(0))
    return members._getvalue()


@lower_builtin("iternext", _Members)
@iternext_impl(RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    (kind,) = signature.args
    members = context.make_helper(builder, kind, values[0])
    index = builder.load(members.next)
    result.set_valid(more := builder.icmp_signed("<", index, members.count))
    with builder.if_then(more):
        result.yield_(_member(context, builder, kind.yield_type, members, index))
        builder.store(builder.add(index, index.type(1)), members.next)

"""Some individuals, as a user's code sees them: a stretch of a list of slots."""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from handaxe.envs.compiler import views
from handaxe.envs.compiler.records import RecordType, record_at
from handaxe.envs.compiler.refined import Value, is_number
from handaxe.envs.compiler.writer import WHOLE, Writer, rule


class Group(types.SimpleIterableType):  # type: ignore[misc]
    noun = "a group"

    def __init__(self, member: RecordType) -> None:
        self.member = member
        super().__init__(f"Group({member})", _Members(member))


class _Members(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, member: RecordType) -> None:
        super().__init__(f"Members({member})", member)


@register_model(Group)
@register_model(_Members)
class _GroupModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        members = [("table", types.voidptr), ("slots", types.CPointer(types.int32))]
        members += [("count", types.intp), ("skipped", types.intp)]
        super().__init__(manager, kind, [*members, ("next", types.CPointer(types.intp))])


def group(world: Any, slots: Any, skipped: int) -> Any:
    """The individuals in `slots`, but for the one at the place `skipped`, if there is one."""
    kept = (slot for place, slot in enumerate(slots.tolist()) if place != skipped)
    return tuple(world._visit.record("individual", slot) for slot in kept)


@rule(group)
def _group(writer: Writer, world: Value, slots: Value, skipped: Value) -> Value:
    builder, kind = writer.builder, Group(world.kind.other("individual"))
    made, view = (
        cgutils.create_struct_proxy(kind)(writer.context, builder),
        views.view_of(writer, slots),
    )
    made.table, made.skipped = builder.extract_value(world.llvm, 0), writer.whole(skipped)
    made.slots = builder.bitcast(view.data, cgutils.int32_t.as_pointer())
    skips = builder.icmp_unsigned("<", made.skipped, view.shape[0])
    made.count = builder.sub(view.shape[0], builder.zext(skips, WHOLE))
    return Value(kind, made._getvalue())


def _member(writer: Writer, kind: RecordType, listed: Any, index: Any) -> Value:
    builder = writer.builder
    past = builder.zext(builder.icmp_unsigned(">=", index, listed.skipped), WHOLE)
    slot = builder.load(builder.gep(listed.slots, [builder.add(index, past)]))
    return record_at(writer, kind, listed.table, builder.zext(slot, WHOLE))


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
    listed = writer.context.make_helper(writer.builder, some.kind, some.llvm)
    place = views.position(writer, writer.whole(index), listed.count, "the group has nobody there")
    return _member(writer, some.kind.member, listed, place)


@lower_builtin("getiter", Group)
def _begin(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    members = context.make_helper(builder, signature.return_type, values[0])
    members.next = cgutils.alloca_once_value(builder, WHOLE(0))
    return members._getvalue()


@lower_builtin("iternext", _Members)
@iternext_impl(RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    (kind,) = signature.args
    members = context.make_helper(builder, kind, values[0])
    index = builder.load(members.next)
    result.set_valid(more := builder.icmp_signed("<", index, members.count))
    with builder.if_then(more):
        result.yield_(_member(Writer(None, context, builder), kind.yield_type, members, index).llvm)
        builder.store(builder.add(index, WHOLE(1)), members.next)

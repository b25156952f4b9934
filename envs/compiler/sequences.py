"""Tuples, lists, text, and `is`."""

import operator
from typing import Any

from numba import types
from numba.core.registry import cpu_target
from numba.cpython.printimpl import print_varargs_impl

from handaxe.envs.compiler.numbers import BOOL_IS_BOOL
from handaxe.envs.compiler.program import printing
from handaxe.envs.compiler.refined import FixedSlice, Refusal, Value, is_number, literal, plain
from handaxe.envs.compiler.writer import Writer, rule


def _uniform(writer: Writer, value: Value) -> Value:
    """numba can loop over a tuple, or index it by a variable, only if its items have one type."""
    kinds = [types.unliteral(kind) for kind in value.kind]
    common = cpu_target.typing_context.unify_types(*kinds) if kinds else types.int64
    if common is None:
        raise Refusal("the items of this tuple are of different kinds")
    items = [writer.cast(item, common) for item in writer.items(value)]
    kind = types.UniTuple(common, len(items))
    return Value(kind, writer.context.make_tuple(writer.builder, kind, items))


@rule("getiter", enumerate, zip)
def _iterate(function: Any, writer: Writer, *values: Value) -> Value:
    uniform = (_uniform(writer, x) if isinstance(x.kind, types.BaseTuple) else x for x in values)
    return writer.native(function, *uniform)


@rule(operator.getitem)
def _item(writer: Writer, sequence: Value, index: Value) -> Value | None:
    if not isinstance(sequence.kind, types.BaseTuple):
        return None
    items, number = writer.items(sequence), literal(index)
    if isinstance(index.kind, FixedSlice):
        return writer.pack(*items[slice(*index.kind.parts)])
    if number is not None and -len(items) <= number < len(items):
        return items[number]
    if not is_number(index.kind):
        return None
    whole = Value(types.int64, writer.whole(index))
    return writer.native(operator.getitem, _uniform(writer, sequence), whole)


@rule(len)
def _length(writer: Writer, sequence: Value) -> Value | None:
    is_tuple = isinstance(sequence.kind, types.BaseTuple)
    return writer.constant(len(sequence.kind)) if is_tuple else None


@rule(sorted)
def _sorted(writer: Writer, values: Value, *, reverse: Value) -> Value:
    """numba's fails on a True that is written out."""
    flag = Value(types.boolean, writer.apply(bool, reverse).llvm)
    return writer.native(sorted, values, reverse=flag)


@rule(operator.is_)
def _is(writer: Writer, left: Value, right: Value) -> Value:
    builder = writer.builder
    (left_there, left), (right_there, right) = writer.optional(left), writer.optional(right)
    neither = builder.not_(builder.or_(left_there, right_there))
    kinds = left.kind, right.kind
    if types.none in kinds:
        return Value(types.boolean, neither)
    if not all(isinstance(kind, types.Boolean) or hasattr(kind, "noun") for kind in kinds):
        raise Refusal("`is` is compiled for individuals, None, True and False; use ==")
    if isinstance(left.kind, types.Boolean):
        writer.facts[BOOL_IS_BOOL] = writer.place
    both = builder.and_(left_there, right_there)
    same = builder.and_(both, writer.apply(operator.eq, left, right).llvm)
    return Value(types.boolean, builder.or_(neither, same))


@rule(operator.is_not)
def _is_not(writer: Writer, left: Value, right: Value) -> Value:
    return writer.apply(operator.not_, writer.apply(operator.is_, left, right))


@rule(str, repr)
def _text(function: Any, writer: Writer, value: Value) -> Value | None:
    """numba would write `<object type:float64>`. This thread may lack the interpreter's lock."""
    kind = types.unliteral(plain(value.kind))
    if isinstance(kind, types.UnicodeType):
        return None
    if not is_number(kind):
        raise Refusal("only numbers can be made into text; give other things to print as they are")
    if writer.dry:
        return writer.undefined(types.unicode_type)
    python = writer.context.get_python_api(writer.builder)
    lock = python.gil_ensure()
    number = python.from_native_value(kind, value.llvm)
    text = python.object_str(number)
    made = Value(types.unicode_type, python.to_native_value(types.unicode_type, text).value)
    python.decref(number)
    python.decref(text)
    python.gil_release(lock)
    return writer.owned(made)


@rule(printing)
def _print(writer: Writer, *values: Value, **keywords: Value) -> Value:
    if keywords:
        raise Refusal("a compiled print takes no keywords")
    if not all(_is_printable(value.kind) for value in values):
        raise Refusal("only numbers, text, and arrays or lists of them can be printed")
    if not writer.dry:
        signature = types.none(*(plain(value.kind) for value in values))
        held = [value.llvm for value in values]
        print_varargs_impl(writer.context, writer.builder, signature, held)
    return writer.constant(None)


def _is_printable(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return all(map(_is_printable, kind))
    if isinstance(kind, types.List):
        return _is_printable(kind.dtype)
    if isinstance(kind, types.Optional):
        return _is_printable(kind.type)
    is_text = types.unliteral(kind) == types.unicode_type
    return is_number(kind) or is_text or kind == types.none or isinstance(kind, types.Array)


@rule(getattr, hasattr, setattr, isinstance, type, hash, id, set, dict, breakpoint)
def _refused(function: Any, writer: Writer, *values: Value) -> None:
    raise Refusal(f"{function.__name__} cannot be compiled; it works with compiled=False")

"""Many arrays and numbers as one argument of a kernel.

numba takes a nested tuple apart at every call, and hands on each piece to every function inside.
A `Pinned` is laid out once, as a table of numbers and addresses, and a kernel gets only a pointer.
"""

import hashlib
from collections.abc import Iterable
from functools import cache, reduce
from typing import Any, NoReturn, Self

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)
from numpy.typing import NDArray

# For each field its name, its place in the table, and a dtype with its axes or another layout.
Layout = tuple[tuple[str, int, Any], ...]


class Pinned:
    """Its fields are C-contiguous arrays, numbers, and named tuples of those.

    Kernels read them as attributes, as Python does. The arrays may be written to, but no field can
    be replaced.
    """

    address: int  # of the table
    _fields: dict[str, Any]
    _table: NDArray[np.int64]
    _numba_type_: "PinnedType"

    def __init__(self, stacked: bool = False, /, **fields: Any) -> None:
        words: list[int] = []
        kind = _type_of(_lay_out(fields.items(), words, stacked), stacked)
        table = np.array(words, np.int64)
        vars(self).update(fields, _fields=fields, _table=table, address=table.ctypes.data)
        vars(self).update(_numba_type_=kind)

    def changed(self, **fields: Any) -> Self:
        return type(self)(self._numba_type_.stacked, **self._fields | fields)

    def stacked(self, count: int) -> Self:
        """Copies along an added first axis of every array, from which `row_of` picks one."""

        def repeated(value: Any) -> Any:
            if isinstance(value, tuple):
                return type(value)(*map(repeated, value))
            return np.repeat(value[None], count, 0) if isinstance(value, np.ndarray) else value

        return type(self)(True, **{name: repeated(value) for name, value in self._fields.items()})

    def arrays(self) -> list[NDArray[Any]]:
        found = list(self._fields.values())
        for value in found:
            found += value if isinstance(value, tuple) else ()
        return [value for value in found if isinstance(value, np.ndarray)]

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{name} is pinned, and cannot be replaced")

    def __reduce__(self) -> NoReturn:
        raise TypeError("what is pinned holds addresses: copy its arrays, and pin those")


def _lay_out(fields: Iterable[tuple[str, Any]], words: list[int], stacked: bool) -> Layout:
    layout: list[tuple[str, int, Any]] = []
    for name, value in fields:
        place = len(words)
        if isinstance(value, tuple):
            inner = _lay_out(value._asdict().items(), words, stacked)  # type: ignore[attr-defined]
            layout.append((name, place, inner))
        elif isinstance(value, np.ndarray):
            if not (value.flags.c_contiguous and value.flags.writeable):
                raise ValueError(f"{name} must be contiguous and writable to be pinned")
            words += [value.ctypes.data, *value.shape[stacked:]]
            layout.append((name, place, f"{value.dtype.char}{value.ndim - stacked}"))
        else:
            real = isinstance(value, float)
            words.append(int(np.float64(value).view(np.int64)) if real else int(value))
            layout.append((name, place, "d" if real else "?" if isinstance(value, bool) else "q"))
    return tuple(layout)


class PinnedType(types.Type):  # type: ignore[misc]
    def __init__(self, layout: Layout, stacked: bool) -> None:
        self.stacked, self.fields = stacked, {name: (place, held) for name, place, held in layout}
        super().__init__(
            f"Pinned{hashlib.sha256(repr((layout, stacked)).encode()).hexdigest()[:12]}"
        )

    def field(self, name: str) -> Any:
        content = self.fields[name][1]
        if isinstance(content, tuple):
            return _type_of(content, self.stacked)
        element = numba.from_dtype(np.dtype(content[0]))
        return types.Array(element, int(content[1:]), "C") if content[1:] else element


_type_of = cache(PinnedType)


@register_model(PinnedType)
class TableModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("table", types.voidptr), ("row", types.intp)])


def word(builder: Any, table: Any, place: int, kind: Any = cgutils.intp_t) -> Any:
    """Load one entry of a table, which LLVM may take to be constant."""
    entries = builder.bitcast(table, kind.as_pointer())
    loaded = builder.load(builder.gep(entries, [cgutils.intp_t(place)]))
    loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
    return loaded


def array_at(
    context: Any, builder: Any, kind: Any, data: Any, shape: Any, strides: Any, owner: Any = None
) -> Any:
    """An array over the memory at the pointer `data`. `owner` is numba's, if it allocated that."""
    model = context.data_model_manager[kind]
    array = model.get_value_type()(None)
    element = context.get_data_type(kind.dtype)
    pieces = {
        "meminfo": owner or cgutils.voidptr_t(None),
        "nitems": reduce(builder.mul, shape),
        "itemsize": cgutils.intp_t(context.get_abi_sizeof(element)),
        "data": builder.bitcast(data, element.as_pointer()),
        "shape": cgutils.pack_array(builder, shape),
        "strides": cgutils.pack_array(builder, strides),
    }
    for name, piece in pieces.items():
        array = model.set(builder, array, piece, name)
    return array


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = PinnedType

    def generic_resolve(self, pinned: PinnedType, name: str) -> Any:
        return pinned.field(name) if name in pinned.fields else None


@lower_getattr_generic(PinnedType)
def read_field(context: Any, builder: Any, pinned: PinnedType, value: Any, name: str) -> Any:
    kind, place = pinned.field(name), pinned.fields[name][0]
    if isinstance(kind, PinnedType):
        return value
    table, row = builder.extract_value(value, 0), builder.extract_value(value, 1)
    if kind == types.float64:
        return word(builder, table, place, ir.DoubleType())
    entry = word(builder, table, place)
    if not isinstance(kind, types.Array):
        return builder.trunc(entry, context.get_value_type(kind))
    shape = [word(builder, table, place + 1 + axis) for axis in range(kind.ndim)]
    strides = [cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in reversed(shape):
        strides.insert(0, builder.mul(strides[0], length))
    if pinned.stacked:
        entry = builder.add(entry, builder.mul(row, strides[0]))
    data = builder.inttoptr(entry, cgutils.voidptr_t)
    return array_at(context, builder, kind, data, shape, strides[1:])


@unbox(PinnedType)
def _unbox(kind: PinnedType, pinned: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(pinned, "address")
    made = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    made.table = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(made._getvalue())


@intrinsic
def row_of(typing: Any, stack: Any, row: Any) -> Any:
    """One of a stack. A stack as it comes from Python stands for its first."""
    return stack(stack, types.intp), lambda _, builder, __, values: builder.insert_value(*values, 1)


@intrinsic
def table_at(typing: Any, like: Any, address: Any) -> Any:
    """Another table that is laid out as this one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.insert_value(values[0], builder.inttoptr(values[1], cgutils.voidptr_t), 0)

    return like(like, types.intp), emit


@intrinsic
def of_width(typing: Any, array: Any, width: Any) -> Any:
    """The same array, whose last length the compiler then knows."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        made = context.make_array(array)(context, builder, values[0])
        made.shape = builder.insert_value(made.shape, values[1], array.ndim - 1)
        return made._getvalue()

    return array(array, types.intp), emit


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any, size: Any) -> Any:
    """From one address to another."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = (builder.inttoptr(address, cgutils.voidptr_t) for address in values[:2])
        cgutils.raw_memcpy(builder, *pointers, values[2], 1)

    return types.none(target, source, size), emit

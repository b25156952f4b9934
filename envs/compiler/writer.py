"""Writes the machine code of one operation of a user's function, by the first rule that fits.

A rule is a function `(writer, *values)` that emits code and returns the result, or returns None,
before it has emitted anything, to leave the operation to the next rule and at last to numba. Each
rule is also run dry, into code that is thrown away, to learn the type of its result.
"""

import inspect
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, typing
from numba.core.registry import cpu_target

from handaxe.envs.compiler.kernels import BUILDING_BLOCKS
from handaxe.envs.compiler.program import (
    CodeError,
    is_library,
    is_named_tuple,
    is_users_function,
    overridden_in,
    printing,
)
from handaxe.envs.compiler.refined import (
    FRESH,
    POWER,
    Known,
    Method,
    Refusal,
    Super,
    Value,
    Vector,
    described,
    is_whole,
    plain,
)

Rule = TypeVar("Rule", bound=Callable[..., Value | None])

BIT, WHOLE, REAL = ir.IntType(1), ir.IntType(64), ir.DoubleType()
# What all the functions of one call share. LLVM keeps it in registers.
FRAME = ir.LiteralStructType([WHOLE, WHOLE, WHOLE, cgutils.voidptr_t])
INNER_PLACE, OUTER_PLACE, ARENA_USED, ARENA = range(4)

_RULES: defaultdict[Any, list[Callable[..., Value | None]]] = defaultdict(list)
STAND_INS: dict[Any, Callable[..., Any]] = {}  # in Python, for what numba then refuses
_TAKE_NONE = (
    operator.is_,
    operator.is_not,
    operator.eq,
    operator.ne,
    operator.not_,
    bool,
    printing,
)


def rule(*functions: Any) -> Callable[[Rule], Rule]:
    """With several functions, the rule is told which one before the writer."""

    def register(write: Rule) -> Rule:
        BUILDING_BLOCKS.update(functions)
        for function in functions:
            _RULES[function].append(partial(write, function) if len(functions) > 1 else write)
        return write

    return register


class Writer:
    """`translator` compiles the functions that the operation calls."""

    def __init__(self, translator: Any, context: Any, builder: Any = None, frame: Any = None):
        self.dry = builder is None
        if self.dry:
            shape = context.call_conv.get_function_type(types.none, [])
            function = ir.Function(context.create_module("dry"), shape, "dry")
            builder, frame = ir.IRBuilder(function.append_basic_block()), cgutils.voidptr_t(None)
        self.translator, self.context, self.builder, self.frame = (
            translator,
            context,
            builder,
            frame,
        )
        self.place = 0  # in the user's code, as `Program.numbered` gives it
        self.facts: dict[Any, int] = {}  # what callers must know of, each with its place
        self._references: list[Value] = []  # made by this operation, and released at its end

    def apply(self, function: Any, *values: Value, **keywords: Value) -> Value:
        if is_users_function(function):
            called: Value = self.translator.call(self, function, values, keywords)
            return called
        if is_named_tuple(function):  # numba would leave out the fields that have defaults
            return self.pack(*self.bound(function, values, keywords), named=function)
        if function not in _TAKE_NONE:
            values = tuple(map(self.present, values))
        if _is_numpys(function) or function is np.ndarray.astype:
            values = tuple(map(self._as_dtype, values))
            keywords = {name: self._as_dtype(value) for name, value in keywords.items()}
        for write in _RULES.get(function, ()):
            try:
                inspect.signature(write).bind(self, *values, **keywords)
            except TypeError:
                continue
            if (result := write(self, *values, **keywords)) is not None:
                return result
        return self._by_numba(function, values, keywords)

    def bound(self, function: Any, values: Any, keywords: Mapping[str, Value]) -> list[Value]:
        """The arguments of a call in the order of its parameters, with their defaults."""
        signature = inspect.signature(function)
        try:
            given = signature.bind(*values, **keywords).arguments
        except TypeError as error:
            raise Refusal(f"{function.__name__}(): {error}") from None
        bound = []
        for parameter in signature.parameters.values():
            if parameter.kind == parameter.VAR_POSITIONAL:
                bound.append(self.pack(*given.get(parameter.name, ())))
            else:
                bound.append(given.get(parameter.name) or self.constant(parameter.default))
        return bound

    def _as_dtype(self, value: Value) -> Value:
        """numba knows `int` and `bool` as types of array only under NumPy's names."""
        thing = getattr(value.kind, "thing", None)
        return self.constant(np.dtype(thing).type) if thing is int or thing is bool else value

    def _by_numba(self, function: Any, values: Any, keywords: dict[str, Value]) -> Value:
        try:
            _numbas_signature(function, values, keywords)
        except Refusal as refusal:
            is_sequence = values and isinstance(values[0].kind, types.List | types.BaseTuple)
            if is_sequence and _is_numpys(function) and function is not np.array:
                return self.apply(
                    function, self.apply(np.array, values[0]), *values[1:], **keywords
                )
            if function not in STAND_INS:
                raise
            try:
                return self.apply(STAND_INS[function], *values, **keywords)
            except (Refusal, CodeError):
                raise refusal from None
        return self.native(function, *values, **keywords)

    def native(self, function: Any, *values: Value, **keywords: Value) -> Value:
        """As numba does it."""
        callee, signature = _numbas_signature(function, values, keywords)
        if isinstance(signature.return_type, types.Phantom):  # an exception, which `raise` builds
            return self.undefined(signature.return_type)
        operands = list(values)
        if signature.pysig:
            operands = typing.fold_arguments(
                signature.pysig,
                values,
                keywords,
                lambda index, parameter, value: value,
                lambda index, parameter, default: Value(types.Omitted(default), None),
                lambda index, parameter, rest: self.pack(*rest),
            )
        casts = [self.cast(*pair) for pair in zip(operands, signature.args, strict=False)]
        if self.dry:
            return self.undefined(signature.return_type)
        result = self.context.get_function(callee, signature)(self.builder, casts)
        result = self.context.get_dummy_value() if result is None else result
        return self.owned(Value(signature.return_type, result))

    def constant(self, value: Any) -> Value:
        kind = constant_kind(value)
        if self.dry and not isinstance(value, int | float):
            return self.undefined(kind)
        return Value(kind, self.context.get_constant_generic(self.builder, plain(kind), value))

    def undefined(self, kind: Any) -> Value:
        return Value(kind, self.context.get_constant_null(plain(kind)))

    def pack(self, *items: Value, named: Any = None) -> Value:
        kind = types.BaseTuple.from_types([item.kind for item in items], named)
        held = self.context.make_tuple(self.builder, plain(kind), [item.llvm for item in items])
        return Value(kind, held)

    def items(self, value: Value) -> list[Value]:
        """Those of a tuple, or else the value alone."""
        if not isinstance(value.kind, types.BaseTuple):
            return [value]
        held = cgutils.unpack_tuple(self.builder, value.llvm, len(value.kind))
        return list(map(Value, value.kind, held))

    def present(self, value: Value) -> Value:
        """A value that might be None, where None would be an error."""
        if not isinstance(value.kind, types.Optional):
            return value
        there, content = self.optional(value)
        self.require(there, TypeError, "a value is needed here, got None")
        return content

    def optional(self, value: Value) -> tuple[Any, Value]:
        """Whether a value is other than None, and what it then is."""
        if not isinstance(value.kind, types.Optional):
            return BIT(value.kind != types.none), value
        held = self.context.make_helper(self.builder, plain(value.kind), value.llvm)
        return cgutils.as_bool_bit(self.builder, held.valid), Value(value.kind.type, held.data)

    def cast(self, value: Value, kind: Any) -> Any:
        """Convert where numba would, but never so that something is lost."""
        source, target, builder = plain(value.kind), plain(kind), self.builder
        if isinstance(source, types.Omitted):
            return self.context.get_constant_generic(builder, target, source.value)
        if isinstance(source, types.Float) and isinstance(target, types.Integer):
            if value.kind != POWER:
                raise Refusal(
                    "a whole number is needed here, got a float; use int(), "
                    "or start the list or array with floats"
                )
            exact = builder.fcmp_ordered("==", self.intrinsic("trunc", value.llvm), value.llvm)
            self.require(exact, TypeError, "a whole number is needed here, got a fraction")
        elif isinstance(source, types.Number) and isinstance(target, types.Boolean):
            if getattr(source, "literal_value", None) not in (0, 1):
                raise Refusal("True or False is needed here, got a number")
            return BIT(source.literal_value)
        elif is_whole(source) and is_whole(target):
            self.require_fit(self.context.cast(builder, value.llvm, source, types.int64), target)
        if self.dry and not isinstance(target, types.Number | types.Boolean):
            return self.undefined(target).llvm
        return self.context.cast(builder, value.llvm, source, target)

    def whole(self, value: Value) -> Any:
        return self.cast(value, types.int64)

    def real(self, value: Value) -> Any:
        return self.cast(value, types.float64)

    def require(self, holds: Any, error: type[Exception], message: str) -> None:
        if not self.dry:
            with cgutils.if_unlikely(self.builder, self.builder.not_(holds)):
                self.context.call_conv.return_user_exc(self.builder, error, (message,))

    def require_fit(self, number: Any, kind: Any) -> None:
        """NumPy's short integers would wrap round."""
        if isinstance(kind, types.Integer) and kind.bitwidth < 64:
            above_least = self.builder.sub(number, WHOLE(kind.minval))
            fits = self.builder.icmp_unsigned("<=", above_least, WHOLE(kind.maxval - kind.minval))
            self.require(fits, OverflowError, f"the number does not fit in NumPy's {kind}")

    def intrinsic(self, name: str, *operands: Any, result: Any = None) -> Any:
        """One of LLVM's functions of floats, or of lanes of them."""
        kind = operands[0].type
        suffix = f"v{kind.count}f64" if isinstance(kind, ir.VectorType) else "f64"
        shape = ir.FunctionType(result or kind, [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(
            self.builder.module, shape, f"llvm.{name}.{suffix}"
        )
        return self.builder.call(function, operands)

    def failing(self) -> None:
        """A function that this operation called has raised."""
        if self.place:
            self.builder.store(WHOLE(self.place), self.in_frame(OUTER_PLACE))

    def in_frame(self, entry: int) -> Any:
        frame = self.builder.bitcast(self.frame, FRAME.as_pointer())
        return cgutils.gep_inbounds(self.builder, frame, 0, entry)

    def owned(self, value: Value) -> Value:
        """Take note of a new reference to something that numba counts references to."""
        self._references.append(value)
        return value

    def finish(self, result: Value) -> None:
        """Release all that the operation made, but for its result."""
        if self.dry:
            return
        kept = [made for made in self._references if made.llvm is result.llvm]
        if not kept:
            self.count("incref", plain(result.kind), result.llvm)
        for made in self._references:
            if made.llvm is not result.llvm:
                self.count("decref", plain(made.kind), made.llvm)
        self._references.clear()

    def count(self, change: str, kind: Any, held: Any) -> None:
        """Most arrays are in the arena or the world. Then this folds away, call and all."""
        count = getattr(self.context.nrt, change)
        if not isinstance(kind, types.Array):
            count(self.builder, kind, held)
            return
        owner = self.context.data_model_manager[kind].get(self.builder, held, "meminfo")
        with cgutils.if_unlikely(self.builder, cgutils.is_not_null(self.builder, owner)):
            count(self.builder, kind, held)

    @contextmanager
    def only_if(self, holds: Any) -> Iterator[None]:
        """A branch that gives no result."""
        outer, self._references = self._references, []
        with self.builder.if_then(holds):
            yield
            self.finish(self.undefined(types.none))
        self._references = outer


def constant_kind(value: Any) -> Any:
    typing_context = cpu_target.typing_context
    if overridden := overridden_in(value):
        raise Refusal(f"this cannot be compiled, since {overridden}; use plain tuples or arrays")
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        dtype = typing_context.resolve_value_type(value).dtype
        return Vector(dtype, value.shape, True, FRESH, readonly=True)
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([constant_kind(item) for item in value], type(value))
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise Refusal(f"{value:.3g} is too large for a compiled whole number; write it as a float")
    if isinstance(value, bool | int | str) and types.maybe_literal(value):
        return types.literal(value)
    if isinstance(value, int | float | np.number | np.bool_ | None) or value is ...:
        return typing_context.resolve_value_type(value)
    if _is_numbas(value):
        try:
            return Known(typing_context.resolve_value_type(value), value)
        except ValueError:
            pass  # numba does not know it, but a rule may
    return Known(types.none, value)


def _is_numpys(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("numpy")


def _is_numbas(value: Any) -> bool:
    if isinstance(value, type) and issubclass(value, BaseException):
        return True
    return isinstance(value, np.dtype) or (callable(value) and is_library(value))


def _numbas_signature(function: Any, values: Any, keywords: Any) -> tuple[Any, Any]:
    given = [*values, *keywords.values()]
    callee = function if isinstance(function, str) else constant_kind(function).base
    usable = callee != types.none and not any(_is_ours_alone(value.kind) for value in given)
    # A power is a float where that will do, and else a whole number.
    for power in (types.float64, types.int64) if usable else ():
        kinds = [power if value.kind == POWER else plain(value.kind) for value in given]
        named = dict(zip(keywords, kinds[len(values) :], strict=True))
        try:
            resolve = cpu_target.typing_context.resolve_function_type
            signature = resolve(callee, tuple(kinds[: len(values)]), named)
        except Exception:  # numba has many kinds, and lets some of Python's through
            signature = None
        if signature is not None and (signature.pysig or not keywords):
            return callee, signature
    name: Any = "loop over " if function == "getiter" else getattr(function, "__name__", function)
    operands = ", ".join(described(value.kind) for value in given)
    raise Refusal(f"this cannot be compiled: there is no {name}({operands})")


def _is_ours_alone(kind: Any) -> bool:
    """Whether numba would take it for the plain value in which it is held."""
    if isinstance(kind, types.BaseTuple):
        return any(map(_is_ours_alone, kind))
    return isinstance(kind, Method | Super) or (isinstance(kind, Known) and kind.base == types.none)

"""The one way in which a kernel calls a user's function: compiled into it, or back in Python."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from handaxe.envs.compiler import lowering, records
from handaxe.envs.compiler.interpreting import Visit
from handaxe.envs.compiler.kernels import file_digest
from handaxe.envs.compiler.numbers import ADDS_BOOLS, BOOL_IS_BOOL
from handaxe.envs.compiler.pinning import word
from handaxe.envs.compiler.program import CodeError, Program, without_numba
from handaxe.envs.compiler.records import Record, Table
from handaxe.envs.compiler.refined import Refusal, Value, Vector
from handaxe.envs.compiler.translating import USES_NUMPY, Translator
from handaxe.envs.compiler.views import ALIGNMENT, ARENA_BYTES
from handaxe.envs.compiler.writer import ARENA, FRAME, INNER_PLACE, OUTER_PLACE, WHOLE, Writer
from handaxe.envs.core.declaring import function_of
from handaxe.envs.core.identity import digest

# A parameter is the name of a record, for which the kernel gives a slot; or the length of a
# read-only vector, in a tuple; or None for a value that is passed as it is.
Parameter = str | tuple[int, ...] | None


class Answer(NamedTuple):
    """`take(returned, *rest)` checks what was returned, in the same Python, and gives a number."""

    take: Callable[..., Any]
    wanted: str  # as in "it must return a number"


def _nothing(returned: Any) -> int:
    return 0


def _number(returned: Any) -> float:
    number = float(returned * 1.0)
    if number != number:
        raise ValueError("it returned nan")
    return number


NOTHING, NUMBER = Answer(_nothing, ""), Answer(_number, "it must return a number")


class Call:
    """A user's function, linked to some records. It works while this object lives.

    A kernel calls it by `call_user(call.kind, call.address, arguments)`. `function` is one of the
    program's, or the name of a method of its class, whose first parameter is then `self`. The
    settings of the record `keywords`, if there is one, are passed by name. So are the last
    parameters, under the names `by_name`, or not at all for an empty one.
    """

    def __init__(
        self,
        program: Program,
        function: Any,
        records: Mapping[str, Record],
        parameters: tuple[Parameter, ...],
        answer: Answer = NOTHING,
        compiled: bool = True,
        by_name: Sequence[str] = (),
    ) -> None:
        self.program, self.function, self.by_name = program, function, tuple(by_name)
        self.parameters, self.answer, self.compiled = parameters, answer, compiled
        self.table = Table(records, python=self)
        self.address = self.table.address
        self.kind = _Entry(self) if compiled else _IN_PYTHON
        if not compiled and isinstance(function, str):
            program.refuse_unseeded(_written(program, function).__code__.co_filename)

    def __call__(self, *arguments: Any) -> float:
        """As Python, for `compiled=False`."""
        visit, count = Visit(self.table, self.program.owner), len(self.parameters)
        given = list(map(visit.argument, self.parameters, arguments))
        function = self.function
        if isinstance(function, str):
            function = getattr(given.pop(0), function)
        keywords = _keywords(given, self.by_name)
        if "keywords" in self.table.records:
            keywords |= self.table.records["keywords"].settings
        with np.errstate(over="ignore"):  # our random streams wrap round
            returned = function(*given, **keywords)
        try:
            visit.leave()
            return float(self.answer.take(returned, *arguments[count:]))
        except (TypeError, AttributeError):
            problem = f"{self.answer.wanted}, got {returned!r}"
        except ValueError as error:
            problem = f"ValueError: {error}"
        raise self.program.error.at(_written(self.program, self.function), problem)

    @property
    def failed(self) -> bool:
        """Whether compiled code has raised an error that is yet to be explained."""
        return bool(self.table.failed_at.any())

    def explained(self, error: Exception) -> Exception:
        """An error that passed through the kernel, with the user's line. Python's has its own."""
        if not self.compiled:
            return error
        inner, outer = (self.program.at(place) for place in self.table.failed_at.tolist())
        self.table.failed_at[:] = 0
        function, line = inner or (_written(self.program, self.function), 0)
        return self.program.error.at(function, f"{type(error).__name__}: {error}", line, outer)


def _keywords(given: list[Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Take the last arguments out of `given`."""
    taken = {name: given.pop() for name in reversed(names)}
    return {name: value for name, value in taken.items() if name}


def _written(program: Program, function: Any) -> Any:
    """The function to point at."""
    return function_of(getattr(program.owner, function) if isinstance(function, str) else function)


class _Entry(types.Dummy):  # type: ignore[misc]
    """A compiled call, as a constant of the kernel. It is named after all that goes into it."""

    def __init__(self, call: Call) -> None:
        self.program, self.function, self.by_name = call.program, call.function, call.by_name
        self.parameters, self.answer, self.kinds = call.parameters, call.answer, call.table.kinds
        self.translator = Translator(call.program)
        methods = (
            method for record in call.table.records.values() for method in record.methods.values()
        )
        facts = call.program.digest, isinstance(call.function, str) and call.function, call.by_name
        ours = _digest_of_ours(call.answer.take, *methods)
        super().__init__(
            f"call_{digest(facts, call.parameters, (*self.kinds.values(),), ours)[:24]}"
        )

    def write(self, writer: Writer, table: Any, arguments: list[Value]) -> Value:
        given = list(map(partial(self._argument, writer, table), self.parameters, arguments))
        keywords = _keywords(given, self.by_name)
        if "keywords" in self.kinds:
            holder = records.record_at(writer, self.kinds["keywords"], table, WHOLE(0))
            names = (*holder.kind.outline["keywords"].settings, *holder.kind.constants)
            keywords |= {name: records.read(writer, holder, name) for name in names}
        if isinstance(self.function, str):
            callee = records.read(writer, given.pop(0), self.function)
        else:
            callee = writer.constant(without_numba(self.function))
        returned = lowering.call(writer, callee, *given, **keywords)
        for problem in (ADDS_BOOLS, BOOL_IS_BOOL):
            if problem in writer.facts and USES_NUMPY in writer.facts:
                function, line = self.program.at(writer.facts[problem])
                raise CodeError.at(function, problem, line)
        if not writer.dry:  # what goes wrong from here on is about the last line that ran
            writer.builder.store(WHOLE(0), writer.in_frame(OUTER_PLACE))
        try:
            taken = writer.apply(self.answer.take, returned, *arguments[len(self.parameters) :])
        except CodeError:
            raise Refusal(self.answer.wanted) from None
        return Value(types.float64, writer.real(taken))

    def check(self, kinds: Any) -> None:
        """Translate the function, or raise the reason why that cannot be done."""
        writer = Writer(self.translator, cpu_target.target_context)
        try:
            self.write(writer, cgutils.voidptr_t(None), list(map(writer.undefined, kinds)))
        except Refusal as refusal:
            raise self.program.error.at(
                _written(self.program, self.function), refusal.msg
            ) from None
        except CodeError as error:
            raise self.program.error(*error.args) from None

    def _argument(self, writer: Writer, table: Any, parameter: Parameter, given: Value) -> Value:
        if isinstance(parameter, str):
            slot = writer.context.cast(writer.builder, given.llvm, given.kind, types.int64)
            return records.record_at(writer, self.kinds[parameter], table, slot)
        if parameter is None:
            return Value(types.unliteral(given.kind), given.llvm)
        return Value(Vector(given.kind.dtype, parameter, True, "seen", readonly=True), given.llvm)


_IN_PYTHON = types.Dummy("in_python")


@cache
def _digest_of_ours(*functions: Any) -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return digest(functions, tuple(file_digest(str(path)) for path in sources))


@intrinsic
def call_user(typing: Any, kind: Any, address: Any, arguments: Any) -> Any:
    """Returns the answer, as a float. What the function raises passes through."""
    entry = kind.instance_type
    if entry != _IN_PYTHON:
        entry.check(arguments)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = builder.inttoptr(values[1], cgutils.voidptr_t)
        if entry == _IN_PYTHON:
            return _call_python(context, builder, table, Value(arguments, values[2]))
        with builder.goto_entry_block():  # numba's own way would fill it with zeros
            arena = builder.alloca(ir.ArrayType(cgutils.int8_t, ARENA_BYTES))
        arena.align = ALIGNMENT
        frame = cgutils.alloca_once(builder, FRAME, zfill=True)
        writer = _EntryWriter(
            entry.translator, context, builder, builder.bitcast(frame, table.type)
        )
        writer.table = table
        builder.store(builder.bitcast(arena, table.type), writer.in_frame(ARENA))
        answer = entry.write(writer, table, writer.items(Value(arguments, values[2])))
        writer.finish(answer)
        return answer.llvm

    return types.float64(kind, types.intp, arguments), emit


class _EntryWriter(Writer):
    table: Any

    def failing(self) -> None:
        """Only now do the places leave the frame, so that keeping them costs nothing."""
        builder = self.builder
        places = builder.inttoptr(word(builder, self.table, records.FAILED_AT), WHOLE.as_pointer())
        for number, entry in enumerate((INNER_PLACE, OUTER_PLACE)):
            builder.store(builder.load(self.in_frame(entry)), builder.gep(places, [WHOLE(number)]))


def _call_python(context: Any, builder: Any, table: Any, arguments: Value) -> Any:
    """A kernel holds the interpreter's lock, so it may."""
    python = context.get_python_api(builder)
    context.nrt.incref(builder, *arguments)  # boxing takes a reference away
    boxed = python.from_native_value(*arguments, context.get_env_manager(builder))
    answer = python.call(
        builder.inttoptr(word(builder, table, records.PYTHON), python.pyobj), boxed
    )
    python.decref(boxed)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, answer)):
        context.call_conv.return_exc(builder)
    number = python.float_as_double(answer)
    python.decref(answer)
    return number

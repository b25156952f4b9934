"""Compiles a user's functions so that they do what Python would, or refuses them with the line.

numba reads the bytecode, infers the types and links. Every operation goes through our rules.
"""

import inspect
import operator
import re
from collections.abc import Mapping
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils, compiler, errors, typed_passes, untyped_passes
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.imputils import fix_returning_optional
from numba.core.registry import cpu_target
from numba.core.typing import signature

from handaxe.envs.compiler import lowering
from handaxe.envs.compiler.kernels import block_library
from handaxe.envs.compiler.preparing import prepare
from handaxe.envs.compiler.program import CodeError, Program
from handaxe.envs.compiler.reading import Reader
from handaxe.envs.compiler.refined import Known, Refusal, Value, plain, unified
from handaxe.envs.compiler.writer import Writer, constant_kind

USES_NUMPY = "uses NumPy"


class Routine(NamedTuple):
    """A function, compiled for some types of argument."""

    compiled: Any
    result: Any  # the refined type
    facts: Mapping[Any, int]


class Translator:
    """For one program. Errors in `ours` are reported at the user's line that called it."""

    def __init__(self, program: Program, ours: bool = False) -> None:
        self.program, self.ours = program, ours
        self._routines: dict[tuple[Any, ...], Routine | CodeError] = {}
        self._under_way: list[FunctionType] = []

    def call(
        self, writer: Writer, function: FunctionType, values: Any, keywords: Mapping[str, Value]
    ) -> Value:
        translator = self if function in self.program.functions else _of_ours(function)
        arguments = translator._bound(writer, function, values, keywords)
        routine = translator.routine(function, tuple(value.kind for value in arguments))
        writer.facts |= routine.facts
        if writer.dry:
            return writer.undefined(routine.result)

        context, builder, compiled = writer.context, writer.builder, routine.compiled
        context.add_linking_libs([compiled.library])
        held = [*(value.llvm for value in arguments), writer.frame]
        status, result = context.call_internal_no_propagate(
            builder, compiled.fndesc, compiled.signature, held
        )
        with cgutils.if_unlikely(builder, status.is_error):
            writer.failing()
            context.call_conv.return_status_propagate(builder, status)
        result = fix_returning_optional(context, builder, compiled.signature, status, result)
        return writer.owned(Value(routine.result, result))

    def routine(self, function: FunctionType, kinds: tuple[Any, ...]) -> Routine:
        if function in self._under_way:  # it could overflow the stack, which is a crash
            raise Refusal("it calls itself; use a loop")
        key = function, kinds
        if key not in self._routines:
            self._under_way.append(function)
            try:
                self._routines[key] = self._compiled(function, kinds)
            except CodeError as error:
                self._routines[key] = error
            finally:
                self._under_way.pop()
        if isinstance(routine := self._routines[key], CodeError):
            raise routine
        return routine

    def _bound(
        self, writer: Writer, function: FunctionType, values: Any, keywords: Mapping[str, Value]
    ) -> list[Value]:
        """The arguments in the order of the function's variables."""
        frozen = self.program.functions[function]
        parameters = inspect.signature(frozen).parameters.values()
        if inspect.Parameter.VAR_KEYWORD in [parameter.kind for parameter in parameters]:
            problem = "**keywords cannot be compiled; name each parameter"
            raise CodeError.at(function, problem, function.__code__.co_firstlineno)
        if function in self.program.elementwise and any(
            isinstance(value.kind, types.Array) for value in values
        ):
            raise Refusal("a vectorized function is compiled for single numbers; use a loop")
        return writer.bound(frozen, values, keywords)

    def _compiled(self, function: FunctionType, kinds: tuple[Any, ...]) -> Routine:
        if function in self.program.problems:
            raise CodeError.at(function, *self.program.problems[function])
        frozen = self.program.functions[function]
        number = self.program.numbered(function, 0)  # machine code is found by name
        frozen.__qualname__ = f"{function.__name__}_{number}_{self.program.digest}"
        flags = compiler.Flags()
        flags.nrt = flags.boundscheck = flags.forceinline = True
        flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        contexts = cpu_target.typing_context, cpu_target.target_context
        pipeline = _Pipeline(*contexts, block_library(), kinds, None, flags, {})
        notes = pipeline.state.metadata
        notes.update(translator=self, function=function, facts={}, refusals=[], line=0)
        try:
            compiled = pipeline.compile_extra(frozen)
        except Exception as error:  # numba has many kinds, and lets some of Python's through
            raise _explained(function, error, notes) from None
        if not self.ours and any(map(_is_numpys, notes["kinds"].values())):
            notes["facts"][USES_NUMPY] = 0
        return Routine(compiled, notes["result"], notes["facts"])


@cache
def _of_ours(function: FunctionType) -> Translator:
    return Translator(Program([function]), ours=True)


def _is_numpys(kind: Any) -> bool:
    module = getattr(kind.thing, "__module__", "") if isinstance(kind, Known) else ""
    return isinstance(kind, types.Array) or str(module).startswith("numpy")


def _explained(function: FunctionType, error: Exception, notes: dict[str, Any]) -> CodeError:
    text = re.sub(r"\x1b\[\d+m", "", str(error))
    line = getattr(getattr(error, "loc", None), "line", 0) or notes["line"]
    if marked := re.search(r"«(\d+)»", text):
        error = notes["refusals"][int(marked[1])]
    if isinstance(error, CodeError):  # from a function that this one calls
        callee, callees_line = error.place
        if callee not in notes["translator"].program.functions:
            return CodeError.at(function, error.problem, line)
        return CodeError.at(callee, error.problem, callees_line, (function, line))
    if isinstance(error, Refusal):
        return CodeError.at(function, error.msg, line)
    if found := re.search(r"line (\d+)", text):
        line = line or int(found[1])
    said = [part for part in text.splitlines() if part.strip() and "Failed in" not in part]
    if unify := re.search(r"Cannot unify .* for '(\$?\w+)", text):
        holder = "this expression" if unify[1].startswith("$") else unify[1]
        said = [f"{holder} holds different kinds of thing at different times"]
    return CodeError.at(
        function, f"this cannot be compiled: {(said or [repr(error)])[0][:200]}", line
    )


class _Typing:
    """Stands in for numba's typing context, and answers from a dry run of the rules."""

    def __init__(self, translator: Translator, refusals: list[Exception]) -> None:
        self._translator, self._refusals = translator, refusals
        self._numbas = cpu_target.typing_context
        self._dry_run = cache(self._dry_run)  # type: ignore[method-assign]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._numbas, name)

    def _dry_run(self, write: Any, kinds: Any, keywords: Any = ()) -> Any:
        writer = Writer(self._translator, cpu_target.target_context)
        values = [kind if isinstance(kind, str) else writer.undefined(kind) for kind in kinds]
        try:
            result = write(
                writer, *values, **{name: writer.undefined(kind) for name, kind in keywords}
            )
        except (Refusal, CodeError) as refusal:
            # Types may yet widen, so numba must go on. It keeps only the text of an error.
            self._refusals.append(refusal)
            raise errors.TypingError(f"«{len(self._refusals) - 1}»") from None
        return result and result.kind

    def resolve_value_type(self, value: Any) -> Any:
        return constant_kind(value)

    def resolve_function_type(self, callee: Any, kinds: Any, keywords: Any) -> Any:
        if callee == "iternext" or lowering.is_numbas_method(callee):
            named = {name: plain(kind) for name, kind in keywords.items()}
            return self._numbas.resolve_function_type(callee, tuple(map(plain, kinds)), named)
        if callee == "getiter":
            return signature(self._dry_run(Writer.apply, (callee, *kinds)), *kinds)
        callee = callee if isinstance(callee, types.Type) else constant_kind(callee)
        result = self._dry_run(lowering.call, (callee, *kinds), tuple(keywords.items()))
        return signature(result, *kinds)

    def resolve_getattr(self, kind: Any, name: str) -> Any:
        found = self._dry_run(lowering.attribute, (kind, name))
        return self._numbas.resolve_getattr(plain(kind), name) if found is None else found

    def resolve_setattr(self, target: Any, name: str, value: Any) -> Any:
        self._dry_run(lowering.set_attribute, (target, name, value))
        return signature(types.none, target, value)

    def resolve_setitem(self, *kinds: Any) -> Any:
        return self.resolve_function_type(operator.setitem, kinds, {})

    def unify_pairs(self, first: Any, second: Any) -> Any:
        return unified(self._numbas, first, second)

    def unify_types(self, *kinds: Any) -> Any:
        result = kinds[0]
        for kind in kinds[1:]:
            result = result and self.unify_pairs(result, kind)
        return result


@register_pass(mutates_CFG=True, analysis_only=False)
class _Prepare(FunctionPass):  # type: ignore[misc]
    _name = "handaxe_prepare"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        state.func_ir = Reader(state.func_id).interpret(state.bc)
        prepare(state.func_ir, state.metadata["translator"].program, state.args)
        return True


@register_pass(mutates_CFG=False, analysis_only=False)
class _Infer(FunctionPass):  # type: ignore[misc]
    _name = "handaxe_infer"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        code, notes = state.func_ir, state.metadata
        # The frame is one more argument, which the user's code never names.
        code.arg_names, code.arg_count = (*code.arg_names, "$frame"), code.arg_count + 1
        kinds = (*state.args, types.voidptr)
        typing = _Typing(notes["translator"], notes["refusals"])
        state.typemap, notes["result"], state.calltypes, _ = typed_passes.type_inference_stage(
            typing, state.targetctx, code, kinds, None
        )
        state.args, state.return_type = tuple(map(plain, kinds)), plain(notes["result"])
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lower(typed_passes.BaseNativeLowering):  # type: ignore[misc]
    _name = "handaxe_lower"
    lowering_class = lowering.UsersLower

    def run_pass(self, state: Any) -> bool:
        state.metadata["kinds"] = kinds = state.typemap
        state.typemap = {name: plain(kind) for name, kind in kinds.items()}
        return bool(super().run_pass(state))


class _Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        passes = PassManager("handaxe")
        for step in (
            _Prepare,
            untyped_passes.ReconstructSSA,
            _Infer,
            typed_passes.PreLowerStripPhis,
            typed_passes.IRLegalization,
            _Lower,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(step)
        passes.finalize()
        return [passes]

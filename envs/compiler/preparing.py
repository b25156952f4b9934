"""Changes to numba's intermediate form of a user's function, before its types are inferred."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types
from numba.core import analysis, ir, ir_utils, postproc
from numba.core.inline_closurecall import inline_closure_call

from handaxe.envs.compiler.library import BY_KEY
from handaxe.envs.compiler.program import Program
from handaxe.envs.compiler.refined import ASKED_OF_TYPES, Known, Refusal, Value
from handaxe.envs.compiler.writer import Writer, constant_kind, rule

_MOST_INLINED = 200
_UNKNOWN = object()
_FOLDED = (bool, operator.not_, operator.is_, operator.is_not, operator.eq, operator.ne)
_TAKE_SEQUENCES = (np.array, np.concatenate, np.hstack, np.append, np.zeros, np.ones, min, max)


def prepare(code: Any, program: Program, arguments: tuple[Any, ...]) -> None:
    _refresh(code)
    _inline_inner_functions(code)
    _check_assignment(code)
    _fold_constants(code, program, arguments)
    for block in code.blocks.values():
        block.body = [new for old in block.body for new in _rewritten(code, block, old)]
    _refresh(code)


def _refresh(code: Any) -> None:
    for label in analysis.compute_cfg_from_blocks(code.blocks).dead_nodes():
        del code.blocks[label]
    ir_utils.fixup_var_define_in_scope(code.blocks)
    code._definitions = ir_utils.build_definitions(code.blocks)
    postproc.PostProcessor(code).run()


def _assignments(code: Any) -> Iterator[tuple[Any, Any]]:
    for block in list(code.blocks.values()):
        for statement in block.find_insts(ir.Assign):
            yield block, statement


def _definition(code: Any, variable: Any) -> Any:
    """What a variable is always set to, or None."""
    return ir_utils.guard(ir_utils.get_definition, code, variable)


def _operation(value: Any) -> str:
    return value.op if isinstance(value, ir.Expr) else ""


def _constant(code: Any, variable: Any) -> Any:
    definition = _definition(code, variable)
    return (
        definition.value if isinstance(definition, ir.Const | ir.Global | ir.FreeVar) else _UNKNOWN
    )


def _to_inline(code: Any, call: Any) -> Any:
    """The inner function that is called, or our own for a built-in that is given a key."""
    if _operation(call) != "call":
        return None
    if "key" in dict(call.kws):
        function = _constant(code, call.func)
        return next((ours for theirs, ours in BY_KEY.items() if theirs is function), None)
    function = _definition(code, call.func)
    return function if _operation(function) == "make_function" else None


def _is_simple(code: Any, call: Any, function: Any) -> bool:
    defaults = function.defaults
    names = [] if defaults is None else [defaults] if isinstance(defaults, ir.Var) else defaults
    return not call.kws and all(_constant(code, name) is not _UNKNOWN for name in names)


def _inline_inner_functions(code: Any) -> None:
    """Comprehensions are among them. numba's own pass would also drop code that can raise."""
    for inlined in range(_MOST_INLINED + 1):
        calls = ((block, s, _to_inline(code, s.value)) for block, s in _assignments(code))
        first = next((call for call in calls if call[2]), None)
        if first is None:
            break
        block, statement, function = first
        is_ours = not isinstance(function, ir.Expr)
        if inlined == _MOST_INLINED or not (is_ours or _is_simple(code, statement.value, function)):
            problem = (
                "an inner function cannot take keywords, have variables as defaults, or call itself"
            )
            raise Refusal(f"{problem}; move it out", loc=statement.loc)
        index = next(n for n, other in enumerate(block.body) if other is statement)
        added, _ = inline_closure_call(code, code.func_id.func.__globals__, block, index, function)
        for new in added.values() if is_ours else ():
            for part in new.body:
                part.loc = statement.loc
                if isinstance(getattr(part, "value", None), ir.Expr):
                    part.value.loc = statement.loc
        ir_utils.remove_dels(code.blocks)
        code._definitions = ir_utils.build_definitions(code.blocks)

    # What made those functions is now idle, and would seem to read variables before they are set.
    idle = [s for _, s in _assignments(code) if _operation(s.value) == "make_function"]
    cells = {s.value.closure.name for s in idle if isinstance(s.value.closure, ir.Var)}
    idle += [s for _, s in _assignments(code) if s.target.name in cells]
    for statement in idle:
        statement.value = ir.Global("inner function", _UNKNOWN, statement.loc)
    _refresh(code)


def _assigned(name: str, is_set: bool) -> None:
    """Stands for the check that a variable has a value."""


@rule(_assigned)
def _require_assigned(writer: Writer, name: Value, is_set: Value) -> Value:
    message = f"the variable {name.kind.literal_value!r} has no value yet"
    writer.require(is_set.llvm, UnboundLocalError, message)
    return writer.constant(None)


def _read_before_set(code: Any) -> set[str]:
    """The variables that some path from the start reads before it sets them."""
    graph, uses = code.variable_lifetime.cfg, analysis.compute_use_defs(code.blocks)
    needed = {label: set(names) for label, names in uses.usemap.items()}
    waiting = list(needed)
    while waiting:
        label = waiting.pop()
        for earlier, _ in graph.predecessors(label):
            if more := needed[label] - uses.defmap[earlier] - needed[earlier]:
                needed[earlier] |= more
                waiting.append(earlier)
    return needed[min(needed)]


def _check_assignment(code: Any) -> None:
    """numba reads 0 from a variable that was never set. Give each that may be so a flag."""
    entry = code.blocks[min(code.blocks)]
    scope, start = entry.scope, entry.loc
    unset = sorted(_read_before_set(code))
    flags = {name: scope.redefine(f"$is_set_{name}", start) for name in unset}
    for block in code.blocks.values() if flags else ():
        statements, block.body = block.body, []
        for statement in statements:
            place, is_assignment = statement.loc, isinstance(statement, ir.Assign)
            read = statement.list_vars()
            if is_assignment:
                read.remove(statement.target)
            for name in sorted({variable.name for variable in read} & set(flags)):
                check = [ir.Global("assigned", _assigned, place), ir.Const(name, place)]
                check, text = (_store(block.body, scope, value) for value in check)
                _store(block.body, scope, ir.Expr.call(check, [text, flags[name]], (), place))
            block.body.append(statement)
            if is_assignment and statement.target.name in flags:
                block.append(ir.Assign(ir.Const(True, place), flags[statement.target.name], place))
    entry.body[:0] = [ir.Assign(ir.Const(False, start), flag, start) for flag in flags.values()]
    _refresh(code)


def _store(statements: list[Any], scope: Any, value: Any) -> Any:
    variable = scope.make_temp(value.loc)
    statements.append(ir.Assign(value, variable, value.loc))
    return variable


def _fold_constants(code: Any, program: Program, arguments: tuple[Any, ...]) -> None:
    """Drop the branches that settings rule out, since they may not compile, as with None."""
    changed = True
    while changed:
        changed = False
        for _, statement in _assignments(code):
            value = _folded(code, program, arguments, statement.value)
            if value is not _UNKNOWN:
                definitions = code._definitions[statement.target.name]
                definitions[:] = [other for other in definitions if other is not statement.value]
                statement.value, changed = ir.Global("folded", value, statement.loc), True
                definitions.append(statement.value)
        for block in code.blocks.values():
            last = block.terminator
            if isinstance(last, ir.Branch) and isinstance(test := _constant(code, last.cond), bool):
                block.body[-1] = ir.Jump(last.truebr if test else last.falsebr, last.loc)
                changed = True
        _refresh(code)


def _folded(code: Any, program: Program, arguments: tuple[Any, ...], value: Any) -> Any:
    def known(variable: Any) -> Any:
        definition = _definition(code, variable)
        if not isinstance(definition, ir.Arg):
            return _constant(code, variable)
        kind = arguments[definition.index]
        return None if kind == types.none else getattr(kind, "literal_value", _UNKNOWN)

    operation = _operation(value)
    if operation == "getattr":
        owner = _definition(code, value.value)
        if isinstance(owner, ir.Arg):
            return getattr(arguments[owner.index], "constants", {}).get(value.attr, _UNKNOWN)
        return program.attributes.get((id(known(value.value)), value.attr), _UNKNOWN)
    if operation == "call" and not value.kws and not value.vararg:
        function, operands = known(value.func), [known(operand) for operand in value.args]
        if any(function is question for question in ASKED_OF_TYPES):
            return ASKED_OF_TYPES[function](arguments[_definition(code, value.args[0]).index])
    elif operation in ("binop", "unary"):
        function = value.fn
        operands = (
            [known(value.value)] if operation == "unary" else [known(value.lhs), known(value.rhs)]
        )
    else:
        return _UNKNOWN
    if any(function is other for other in _FOLDED) and all(
        isinstance(operand, str | bool | None) for operand in operands
    ):
        return function(*operands)
    return _UNKNOWN


def _rewritten(code: Any, block: Any, statement: Any) -> list[Any]:
    statements: list[Any] = []
    value: Any = getattr(statement, "value", None)
    if isinstance(statement, ir.Raise):
        statement = _raising(code, statement)
    elif isinstance(value, ir.Const | ir.Global | ir.FreeVar):
        _check_constant(value)
    elif _operation(value) == "call":
        function = _constant(code, value.func)
        if function is super and not value.args:
            owner = dict(_enclosed(code.func_id.func)).get("__class__")
            first = block.scope.get_exact(code.arg_names[0])
            value.args = [_store(statements, block.scope, ir.Global("", owner, value.loc)), first]
        elif any(function is other for other in _TAKE_SEQUENCES):
            for operand in value.args:
                _make_tuple(code, operand)
    return [*statements, statement]


def _enclosed(function: Any) -> Iterator[tuple[str, Any]]:
    cells = function.__closure__ or ()
    return zip(function.__code__.co_freevars, (cell.cell_contents for cell in cells), strict=True)


def _check_constant(definition: Any) -> None:
    try:
        kind = constant_kind(definition.value)
    except Refusal as refusal:
        raise Refusal(refusal.msg, loc=definition.loc) from None
    if isinstance(kind, Known) and isinstance(kind.thing, dict | set | frozenset):
        name = getattr(definition, "name", "this")
        problem = f"{name} cannot be compiled: use a tuple or an array for a dict or a set"
        raise Refusal(problem, loc=definition.loc)


def _make_tuple(code: Any, variable: Any) -> None:
    """A list that is written out as an argument need not be allocated."""
    definitions = code._definitions[variable.name]
    is_written_out = _operation(definitions[0]) in ("build_list", "build_tuple")
    if variable.is_temp and len(definitions) == 1 and is_written_out:
        uses = [
            s for block in code.blocks.values() for s in block.body if variable in s.list_vars()
        ]
        if len(uses) == 2 and definitions[0].items:
            definitions[0].op = "build_tuple"
            for item in definitions[0].items:
                _make_tuple(code, item)


def _raising(code: Any, statement: Any) -> Any:
    call: Any = _definition(code, statement.exception) if statement.exception else None
    is_call = _operation(call) == "call"
    kind = _constant(code, call.func if is_call else statement.exception) if call else None
    if not (isinstance(kind, type) and issubclass(kind, Exception)):
        raise Refusal("write the exception out, as in raise ValueError(...)", loc=statement.loc)
    given = [(operand, _constant(code, operand)) for operand in (call.args if is_call else ())]
    operands = tuple(operand if known is _UNKNOWN else known for operand, known in given)
    is_static = all(known is not _UNKNOWN for _, known in given)
    return (ir.StaticRaise if is_static else ir.DynamicRaise)(kind, operands, statement.loc)

"""numba's reader of bytecode, mended where it would misread a user's function."""

import dis
from typing import Any

from numba.core import byteflow, ir
from numba.core.bytecode import _FIXED_OFFSET
from numba.core.interpreter import Interpreter


class Reader(Interpreter):  # type: ignore[misc]
    """From Python 3.12 on, a comprehension borrows its variables from the function around it.

    It saves their values and puts them back, so one variable would need two types. Here each
    comprehension gets variables of its own, and nothing is saved.
    """

    def __init__(self, identity: Any) -> None:
        super().__init__(identity)
        self._offset = 0  # of the instruction that is being read
        self._borrowed = _borrowed_variables(identity.code)
        self._saved: set[str] = set()  # the places on the stack that would hold saved values

    def interpret(self, bytecode: Any) -> Any:
        bytecode.exception_entries = ()  # `try` is refused, so these only put saved values back
        return super().interpret(bytecode)

    def _dispatch(self, instruction: Any, operands: Any) -> Any:
        self._offset = instruction.offset
        return super()._dispatch(instruction, operands)

    def _meant(self, name: str) -> str:
        loops = (loop for variable, loop in self._borrowed if variable == name)
        starts = [loop.start for loop in loops if self._offset in loop]
        return f"{name}${max(starts)}" if starts else name

    def get(self, name: str) -> Any:
        return super().get(self._meant(name))

    def store(self, value: Any, name: str, redefine: bool = False) -> Any:
        if isinstance(value, ir.Var) and value.unversioned_name in self._saved:
            return None
        return super().store(value, self._meant(name), redefine)

    def op_LOAD_FAST_AND_CLEAR(self, instruction: Any, res: str) -> None:
        self.store(ir.Const(None, self.loc), res)
        self._saved.add(res)

    def _insert_outgoing_phis(self) -> None:
        passed_on = self.dfainfo.outgoing_phis
        self._saved |= {target for target, source in passed_on.items() if source in self._saved}
        super()._insert_outgoing_phis()

    def op_LOAD_SUPER_ATTR(self, instruction: Any, item: str, res: str, given: list[str]) -> None:
        call = ir.Expr.call(self.get(item), list(map(self.get, given)), (), self.loc)
        proxy = self.store(call, f"$super{instruction.offset}")
        self.store(ir.Expr.getattr(proxy, self.code_names[instruction.arg >> 2], self.loc), res)

    def _remove_unused_temporaries(self) -> None:
        """numba also renames some that are still in use, as after `if x := f():`."""
        block, unused = self.current_block, self.assigner.unused_dests
        idle = [
            s for s in block.find_insts(ir.Assign) if s.target.is_temp and s.target.name in unused
        ]
        block.body = [s for s in block.body if not any(s is other for other in idle)]


def _borrowed_variables(code: Any) -> list[tuple[str, range]]:
    """Each with the offsets of its comprehension's loop, as numba counts them."""
    found, waiting = [], []
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_FAST_AND_CLEAR":
            waiting.append(step.argval)
        elif step.opname == "FOR_ITER":
            loop = range(step.offset + _FIXED_OFFSET, step.argval + _FIXED_OFFSET)
            found += [(name, loop) for name in waiting]
            waiting = []
    return found


def _trace_super(tracer: Any, state: Any, instruction: Any) -> None:
    """numba lacks the instruction with which Python 3.12 and later do `super().name`."""
    instance, owner = state.pop(), state.pop()
    tracer.op_LOAD_ATTR(state, instruction)
    state.instructions[-1][1]["given"] = [owner, instance]


byteflow.TraceRunner.op_LOAD_SUPER_ATTR = _trace_super

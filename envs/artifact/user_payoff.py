"""A user's own payoff function, which kernels call through a mailbox."""

import math
from functools import cache
from typing import Any

from handaxe.envs.artifact.config import Floats, PayoffFunction
from handaxe.envs.artifact.payoffs import POINT, RESULT
from handaxe.envs.compiler.calling import Answer, Call, call_user
from handaxe.envs.compiler.kernels import address_of, kernel
from handaxe.envs.compiler.program import Program, without_numba


def _as_number(payoff: Any) -> float:
    return float(payoff * 1.0)


_PAYOFF = Answer(_as_number, "landscape must return one number")


class UserPayoff:
    """A function under `numba.njit` is compiled. An error leaves nan, for the kernel to stop at."""

    def __init__(self, function: PayoffFunction, mailbox: Floats, compiled: bool) -> None:
        self._function, self._mailbox = without_numba(function), mailbox
        self._errors: list[BaseException] = []
        if compiled and self._function is not function:
            self.call = Call(Program([function]), function, {}, (None,), _PAYOFF)
        else:
            self.call = Call(Program([]), self._in_python, {}, (None,), _PAYOFF, compiled=False)
        self.caller = address_of(_caller(self.call.kind), 0, mailbox)

    def raise_error(self) -> None:
        """Raise what went wrong in the last call, unless it merely returned no finite number."""
        if self.call.compiled:
            self._in_python(self._mailbox[POINT:].copy())  # which has a traceback to show
        if self._errors:
            raise self._errors.pop()
        if self.call.failed:
            raise self.call.explained(ArithmeticError("this fails only when it is compiled"))

    def _in_python(self, artifact: Floats) -> float:
        try:
            payoff = self._function(artifact)
        except BaseException as error:  # the kernel must first put the trial back
            self._errors.append(error)
            return math.nan
        try:
            return float(payoff)
        except (TypeError, ValueError):
            self._errors.append(ValueError(f"{_PAYOFF.wanted}, got {payoff!r}"))
            return math.nan


@cache
def _caller(function: Any) -> Any:
    def ask(call: int, mailbox: Floats) -> None:
        try:
            mailbox[RESULT] = call_user(function, call, (mailbox[POINT:],))
        except Exception:
            mailbox[RESULT] = math.nan

    return kernel(ask, allocates=True)

"""A user's code, with all that it refers to, as it is at one moment."""

import builtins
import dis
import inspect
import linecache
import random
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, Self

import numpy as np
from numba.extending import is_jitted
from numba.np.ufunc.dufunc import DUFunc

from handaxe.envs.compiler.kernels import is_building_block
from handaxe.envs.core.declaring import function_of, settings_of
from handaxe.envs.core.identity import digest, instructions, names_in, quoted_names

_UNSEEDED = (
    "these random numbers would not follow the run's seed; "
    "draw them from the world or the rng that is handed in"
)
_GLOBAL_LUCK = (random.Random, np.random.RandomState, np.random.Generator)
_LIBRARIES = ("builtins", "math", "numpy", "operator", "_operator")
_NUMBERS = (bool, int, float, np.number, np.bool_)
_DATA = (*_NUMBERS, str, tuple, list, np.ndarray)
_WRITE_CLASSES = ("collections", "namedtuple_", "enum", "typing")  # and keep their data plain
_NO_DICTS = "a dict or a set cannot be compiled; use a tuple, a list or an array"
_NO_STATE = "only a declared trait, state or memory can keep a value from call to call"
# What numba would refuse obscurely, or compile to something else.
_REFUSED_INSTRUCTIONS = {
    "PUSH_EXC_INFO": "try and with cannot be compiled; test with if",
    "RETURN_GENERATOR": "a generator cannot be compiled; write a list, as in sum([... for ...])",
    "IMPORT_NAME": "an import cannot be compiled; move it to the top of the file",
    "UNPACK_EX": "a starred name cannot be compiled; use a slice",
    "DELETE_FAST": "del cannot be compiled",
    "STORE_GLOBAL": f"a global variable cannot be set: {_NO_STATE}",
    **dict.fromkeys(("BUILD_MAP", "BUILD_CONST_KEY_MAP", "BUILD_SET"), _NO_DICTS),
}


Place = tuple[FunctionType, int]  # a function, and a line of it


class CodeError(ValueError):
    """A mistake in a user's code, or code that cannot be compiled, with its file and line."""

    place: Place
    problem: str

    @classmethod
    def at(cls, function: Any, problem: str, line: int = 0, caller: Place | None = None) -> Self:
        source = linecache.getline(function.__code__.co_filename, line).strip()
        message = f"{_spelt(function, line)}: {problem}" + f"\n    {source}" * bool(source)
        error = cls(message + (f"\n  called from {_spelt(*caller)}" if caller else ""))
        error.place, error.problem = (function, line), problem
        return error

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args


def _spelt(function: Any, line: int) -> str:
    code, name = function.__code__, function.__qualname__.rpartition("<locals>.")[2]
    return f'File "{code.co_filename}", line {line or code.co_firstlineno}, in {name}'


def printing(*values: object) -> None:
    """Stands for the built-in `print`, which Ray replaces with a function of its own."""


class Program:
    """Some functions, or methods of the class `owner` by name, and all that they use.

    Global variables, and attributes of modules, are read once, here. What is compiled later is
    compiled from these copies, and `digest` covers them all.
    """

    def __init__(
        self, roots: Iterable[Any], owner: type = object, error: type[CodeError] = CodeError
    ) -> None:
        self.roots, self.owner, self.error = tuple(roots), owner, error
        self.functions: dict[FunctionType, FunctionType] = {}  # each with its frozen copy
        self.problems: dict[FunctionType, tuple[str, int]] = {}  # why one cannot be compiled
        self.elementwise: set[FunctionType] = set()  # those under `numba.vectorize`
        self.attributes: dict[tuple[int, str], Any] = {}  # by the id of a module or other object
        self.members: dict[tuple[type, str], Any] = {}  # by the class that defines each
        self._calls: dict[Any, list[FunctionType]] = {}  # by function or root
        self._settings = settings_of(owner)  # whose defaults are no part of the code
        self.texts: set[str] = set()  # all that is written in quotes, or found in constants
        self._facts: list[object] = [[base.__qualname__ for base in owner.__mro__]]
        for root in self.roots:
            calls: list[FunctionType] = []
            self._take_members(root, calls) if isinstance(root, str) else self._frozen(root, calls)
            self._calls.setdefault(root, calls)
        self.digest = digest(*self._facts)[:24]

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.roots, self.owner, self.error)  # another process reads it anew

    def member(self, name: str, after: type | None = None) -> Any:
        """As `self.name` finds it, or `super().name` in the class `after`. Raises KeyError."""
        bases = self.owner.__mro__
        for base in bases[bases.index(after) + 1 if after else 0 :]:
            if (base, name) in self.members:
                return self.members[base, name]
        raise KeyError(name)

    def names(self, root: Any, instruction: str = "") -> set[str]:
        """The names and attributes in a root and all that it may call, or in one instruction."""
        reached = list(self._calls[root])
        for function in reached:
            reached += [other for other in self._calls[function] if other not in reached]
        steps = (step for function in reached for step in instructions(function.__code__))
        named = (step for step in steps if step.opcode in dis.hasname)
        names = {step.argval for step in named if step.opname.startswith(instruction)}
        for function in reached:
            code = function.__code__
            names |= quoted_names(code, ["setattr"]) if instruction else quoted_names(code)
        return names

    def numbered(self, function: FunctionType, line: int) -> int:
        """A place as one number, which is never 0."""
        return list(self.functions).index(function) << 32 | line

    def at(self, number: int) -> Any:
        return (list(self.functions)[number >> 32], number & 0xFFFFFFFF) if number else None

    def refuse_unseeded(self, file: str) -> None:
        """For code that runs as Python, where all else is allowed."""
        for function, (problem, line) in self.problems.items():
            if problem == _UNSEEDED and function.__code__.co_filename == file:
                raise self.error.at(function, problem, line)

    def _frozen(self, value: Any, calls: list[Any]) -> Any:
        """A copy that cannot change, and is part of the digest. Functions go into `calls`."""
        if isinstance(value, DUFunc):
            value = value._dispatcher.py_func
            self.elementwise.add(value)
        value = int(value) if isinstance(value, IntEnum) else value
        value = without_numba(value)  # so that it too means what its Python does
        if isinstance(value, staticmethod):
            self._facts.append("static")
            return staticmethod(self._frozen(value.__func__, calls))
        if isinstance(value, property):
            self._facts.append("property")
            return property(self._frozen(value.fget, calls))
        if overridden := overridden_in(value):  # it is refused where it is used
            self._facts.append(overridden)
            return value
        if is_named_tuple(value):
            self._frozen(value.__new__.__defaults__, calls)
        if isinstance(value, tuple | list):
            self._facts.append((len(value), getattr(value, "_fields", None)))
            items = [self._frozen(item, calls) for item in value]
            return value._make(items) if hasattr(value, "_make") else tuple(items)
        if is_users_function(value):
            calls.append(value)
            self._take(value)
            self._facts.append(list(self.functions).index(value))
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            value = np.array(value, order="C")
            value.flags.writeable = False
            self._facts.append(value)
        elif isinstance(value, (*_NUMBERS, str, type(None))) or is_building_block(value):
            self._facts.append(value)
            self.texts |= {value} if isinstance(value, str) else set()
        else:
            label = (getattr(value, name, "") for name in ("__module__", "__name__", "_fields"))
            self._facts.append(repr([type(value), *label]))
        return value

    def _take(self, function: FunctionType) -> None:
        if function in self.functions:
            return
        self.functions[function] = function  # for now, in case it calls itself
        calls = self._calls[function] = []
        code = function.__code__
        self._facts += [code, str(inspect.signature(FunctionType(code, {}, closure=_cells(code))))]
        self._facts.append(tuple(map(_line, instructions(code))))  # for errors

        enclosed = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if cell != CellType():
                enclosed[name] = self._frozen(cell.cell_contents, calls)
        scope = self._read_globals(function, enclosed, calls)
        defaults = self._frozen(function.__defaults__, calls)
        copy = FunctionType(code, scope, function.__name__, defaults, _cells(code, enclosed))
        # numba imports this module when it loads cached code, so it must not be the user's script.
        copy.__module__ = __name__
        keywords = function.__kwdefaults__ or {}
        copy.__kwdefaults__ = {name: self._frozen(keywords[name], calls) for name in keywords}
        self.functions[function] = copy

        for name in names_in(code):
            self._take_members(name, calls)

    def _take_members(self, name: str, calls: list[Any]) -> None:
        """Those of this name in every class, since `super()` can reach them all."""
        for depth, base in enumerate(self.owner.__mro__):
            if name in vars(base) and not name.startswith("__"):
                self._facts.append((depth, name))
                member = vars(base)[name]
                is_default = isinstance(member, _NUMBERS) and name in self._settings
                self.members[base, name] = member if is_default else self._frozen(member, calls)

    def _read_globals(
        self, function: FunctionType, enclosed: dict[str, Any], calls: list[Any]
    ) -> dict[str, Any]:
        """Follow each outside name through its attributes, as `np`, `np.linalg` and so on."""
        visible = vars(builtins) | {"print": printing} | function.__globals__
        scope: dict[str, Any] = {}
        value = None
        for step in instructions(function.__code__):
            name, problem = step.argval, _REFUSED_INSTRUCTIONS.get(step.opname)
            if step.opname == "LOAD_GLOBAL":
                if name not in visible:
                    problem = f"name {name!r} is not defined"
                value = scope[name] = self._frozen(visible.get(name), calls)
            elif step.opname == "LOAD_DEREF":
                value = enclosed.get(name)
                if name in function.__code__.co_freevars and name not in enclosed:
                    problem = f"name {name!r} is not defined"
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and is_namespace(value):
                if not hasattr(value, name):
                    problem = f"{getattr(value, '__name__', type(value).__name__)} has no {name!r}"
                found = self._frozen(getattr(value, name, None), calls)
                self.attributes[id(value), name] = found
                self._facts.append(name)
                value = found
            elif step.opname != "EXTENDED_ARG":
                value = None
                if step.opname == "STORE_DEREF" and name in function.__code__.co_freevars:
                    problem = f"a nonlocal variable cannot be set: {_NO_STATE}"
            if step.opname == "LOAD_CONST" and isinstance(name, str):
                self.texts.add(name)
            if _is_unseeded(value):
                self.problems[function] = _UNSEEDED, _line(step)
            elif problem:
                self.problems.setdefault(function, (problem, _line(step)))
        return scope


def without_numba(function: Any) -> Any:
    return function.py_func if is_jitted(function) else function


def is_library(value: Any) -> bool:
    """Whether numba's own version of a function or class may be used."""
    module = getattr(value, "__module__", None) or type(value).__module__
    return str(module).partition(".")[0] in _LIBRARIES or is_building_block(value)


def is_users_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and not is_library(value)


def is_named_tuple(value: Any) -> bool:
    """Whether it is the class of one."""
    return isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields")


def overridden_in(value: Any) -> str:
    """A method or field by which a value differs from the plain data that would be compiled.

    A masked array has such methods, and so does a named tuple that can be added like a vector.
    """
    kind: Any = value if is_named_tuple(value) else type(value)
    return _overridden(kind)


@lru_cache
def _overridden(kind: type) -> str:
    if kind is np.memmap or not issubclass(kind, _DATA):
        return ""
    for base in kind.__mro__:
        for name, member in vars(base).items():
            function = member.fget if isinstance(member, property) else function_of(member)
            if not function or str(function.__module__).startswith(_WRITE_CLASSES):
                continue
            is_operator = name.startswith("__") and hasattr(np.ndarray, name)
            is_inherited = any(name in vars(other) for other in base.__mro__[1:])
            if (is_operator or is_inherited) and name not in ("__repr__", "__str__"):
                return f"{kind.__name__} has its own {name}"
    return ""


def is_namespace(value: Any) -> bool:
    """Whether a global's attributes are read at once: a module, class or object of settings."""
    data = (*_NUMBERS, str, tuple, np.ndarray, FunctionType, type(None))
    return not isinstance(value, data)


def _is_unseeded(value: Any) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    if str(module).startswith("numpy.random") or module in ("random", "secrets"):
        return True
    return isinstance(getattr(value, "__self__", value), _GLOBAL_LUCK)


def _line(step: Any) -> int:
    return step.positions.lineno or 0


def _cells(code: CodeType, values: dict[str, Any] | None = None) -> tuple[CellType, ...]:
    return tuple(CellType((values or {}).get(name)) for name in code.co_freevars)

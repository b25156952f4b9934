"""Which code is this? Answered from what Python has loaded, since a file may have changed since."""

import dis
import hashlib
import site
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numba
import numpy as np

_COMPILER = "handaxe.envs.compiler."  # whose files go into a kernel's name instead
_READS_A_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_TAKE_A_NAME = ("getattr", "hasattr", "setattr")
_PLAIN = (
    type(None),
    type(...),
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    range,
    np.dtype,
    numba.types.Type,
)
# What Python and dataclasses put into a class, and which says nothing of what it does.
_BOOKKEEPING = {"__dict__", "__weakref__", "__doc__", "__firstlineno__", "_abc_impl"}
_BOOKKEEPING |= {"__annotations__", "__dataclass_fields__", "__dataclass_params__", "__slotnames__"}


class CodeWalk:
    """Some functions, classes or data, and all that they refer to, as far as installed libraries.

    A library counts by its name and version. handaxe and the roots' own packages are no libraries.
    """

    def __init__(self, *roots: object) -> None:
        self.functions: list[FunctionType] = []  # all that were reached, outside libraries
        self._our_packages = {
            "handaxe",
            *(_package(getattr(root, "__module__", "")) for root in roots),
        }
        self._seen: dict[int, tuple[int, object]] = {}
        self._hash = hashlib.sha256()
        waiting = list(roots)
        while waiting:
            waiting.extend(self._visit(waiting.pop()))
        self.digest = self._hash.hexdigest()

    def _note(self, *facts: object) -> None:
        self._hash.update(repr(facts).encode())

    def _is_library(self, module: object) -> bool:
        package = _package(module)
        if str(module).startswith(_COMPILER):
            return True
        if package in sys.stdlib_module_names or (
            package not in self._our_packages and _installed(package)
        ):
            self._note(module, getattr(sys.modules.get(package), "__version__", None))
            return True
        return False

    def _visit(self, thing: Any) -> Iterator[object]:
        """Note what is particular to `thing`, and yield what it refers to."""
        if isinstance(thing, _PLAIN):
            self._note(thing)
        elif isinstance(thing, np.ndarray | np.generic) and not thing.dtype.hasobject:
            content = np.asarray(thing).tobytes()
            self._note(thing.dtype, thing.shape, hashlib.sha256(content).digest())
        elif isinstance(thing, set | frozenset):
            self._note(sorted(CodeWalk(item).digest for item in thing))
        elif isinstance(thing, tuple):
            self._note(len(thing), getattr(thing, "_fields", None))
            yield from thing
        elif id(thing) in self._seen:
            self._note("again", self._seen[id(thing)][0])
        else:
            self._seen[id(thing)] = len(self._seen), thing
            self._note(type(thing).__name__)
            yield from self._contents(thing)

    def _contents(self, thing: Any) -> Iterator[object]:
        if isinstance(thing, list | np.ndarray):
            yield tuple(thing)
        elif isinstance(thing, Mapping):
            yield tuple(thing.items())
        elif isinstance(thing, CodeType):
            self._note(thing.co_code, thing.co_names, thing.co_varnames, thing.co_freevars)
            yield thing.co_consts
        elif isinstance(thing, ModuleType):
            self._note(thing.__name__, self._is_library(thing.__name__))
        elif isinstance(thing, partial):
            yield thing.func, thing.args, thing.keywords
        elif isinstance(thing, MethodType):
            yield thing.__func__, thing.__self__
        elif isinstance(thing, property):
            yield thing.fget, thing.fset
        elif isinstance(thing, cached_property):
            yield thing.func
        elif isinstance(thing, FunctionType | type):
            self._note(thing.__name__)
            if not self._is_library(thing.__module__):
                yield from self._class(thing) if isinstance(thing, type) else self._function(thing)
        elif hasattr(type(thing), "__get__") and hasattr(thing, "__wrapped__"):
            yield thing.__wrapped__  # a static method, or a function that is cached or compiled
        elif callable(thing) and "__wrapped__" in getattr(thing, "__dict__", ()):
            yield thing.__wrapped__
        elif self._is_library(type(thing).__module__):
            self._note(getattr(thing, "__name__", None))
        else:
            slots = getattr(thing, "__slots__", ())
            yield type(thing), getattr(thing, "__dict__", None)
            yield tuple(getattr(thing, name, None) for name in slots)

    def _class(self, kind: type) -> Iterator[object]:
        yield kind.__bases__
        yield tuple(item for item in vars(kind).items() if item[0] not in _BOOKKEEPING)

    def _function(self, function: FunctionType) -> Iterator[object]:
        self.functions.append(function)
        yield function.__code__, function.__defaults__, function.__kwdefaults__
        names, found = names_in(function.__code__), list(_referred_to(function).values())
        modules: set[str] = set()
        for value in found:  # which grows by what is taken from our modules, as in `mine.rule`
            yield value
            if isinstance(value, ModuleType) and value.__name__ not in modules:
                modules.add(value.__name__)
                if not self._is_library(value.__name__):
                    found += [vars(value)[name] for name in names if name in vars(value)]


def digest(*roots: object) -> str:
    """Changes with the code and data that `roots` reach, but not with comments or layout."""
    return CodeWalk(*roots).digest


def names_in(code: CodeType) -> list[str]:
    """The global names and attributes that a function uses, or any function inside it."""
    inner = (names_in(item) for item in code.co_consts if isinstance(item, CodeType))
    return sorted(set(code.co_names).union(*inner, quoted_names(code)))


def quoted_names(code: CodeType, takers: Iterable[str] = _TAKE_A_NAME) -> set[str]:
    """The texts in a function that may name attributes, as in `getattr(me, "mass")`."""
    if not set(takers) & set(code.co_names):
        return set()
    groups = (item if isinstance(item, tuple) else [item] for item in code.co_consts)
    return {text for group in groups for text in group if isinstance(text, str)}


@cache  # each new world with parts reads their code again
def instructions(code: CodeType) -> tuple[dis.Instruction, ...]:
    """With those of the functions and comprehensions inside it."""
    inner = (instructions(item) for item in code.co_consts if isinstance(item, CodeType))
    return sum(inner, tuple(dis.get_instructions(code)))


@cache
def _globals_in(code: CodeType) -> list[str]:
    """`me.energy` does not refer to a script's own `energy`."""
    reads = (step for step in instructions(code) if step.opname in _READS_A_GLOBAL)
    return sorted({step.argval for step in reads})


def _referred_to(function: FunctionType) -> dict[str, Any]:
    """The values of the global and enclosing variables that a function may use."""
    scope = function.__globals__
    found = {name: scope[name] for name in _globals_in(function.__code__) if name in scope}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:
            continue  # not assigned yet
    return found


def _package(module: object) -> str:
    return str(module).partition(".")[0]


@cache
def _installed(package: str) -> bool:
    module = sys.modules.get(package)
    place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
    libraries = [*site.getsitepackages(), site.getusersitepackages()]
    if "site-packages" in Path(place).parts or any(map(Path(place).is_relative_to, libraries)):
        return True
    return any(Path(place).parent.parent.glob(f"{package}-*.dist-info"))  # as by `pip --target`

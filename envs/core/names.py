"""The one place where a name such as "perceptron" or "mine:Body" becomes an object."""

import importlib
import pkgutil
import traceback
from collections.abc import Mapping
from typing import Any

from handaxe.envs.core.checks import hint


class UnknownName(ValueError):
    """A name that is neither built in, nor a `module:name` that can be imported."""


def canonical(what: str, name: str, built_in: Mapping[str, str]) -> str:
    """A built-in name in its own letter case, or a `module:name` as it is. Imports nothing."""
    if ":" in name:
        return name
    for known in built_in:
        if known.casefold() == name.casefold():
            return known
    listed = f"one of {', '.join(built_in)}, or " if built_in else ""
    raise UnknownName(f"{what} must be {listed}a module:name, got {name!r}{hint(name, built_in)}")


def resolve(what: str, name: str, built_in: Mapping[str, str] | None = None) -> Any:
    """The object behind a name. `built_in` gives the `module:name` of each of our own."""
    built_in = built_in or {}
    name = canonical(what, name, built_in)
    try:
        if "<locals>" in name:
            return _made_by_a_function(name)
        return pkgutil.resolve_name(built_in.get(name, name))
    except Exception as error:  # importing a user's module runs the user's code
        problem = f"{type(error).__name__}: {error}{_place_in_module(error)}"
        raise UnknownName(f"{what} {name!r} cannot be imported: {problem}") from error


def name_of(thing: Any) -> str:
    """The `module:name` of a class or a function."""
    return f"{thing.__module__}:{thing.__qualname__}"


def _made_by_a_function(name: str) -> Any:
    """No path leads to such a class, but a variable of its module may hold it."""
    module = importlib.import_module(name.partition(":")[0])
    classes = (value for value in vars(module).values() if isinstance(value, type))
    found = {kind for kind in classes if name_of(kind) == name}
    if len(found) != 1:
        raise AttributeError(
            f"a function made this class, so one variable at the top of {module.__name__} must "
            f"hold it, but {len(found)} such classes are there"
        )
    return found.pop()


def _place_in_module(error: Exception) -> str:
    """The last line that ran in the module that was being imported, if any did."""
    frames = traceback.extract_tb(error.__traceback__)
    files = [frame.filename for frame in frames if frame.name == "<module>"]
    if not files:
        return ""
    last = [frame for frame in frames if frame.filename == files[0]][-1]
    return f' (File "{last.filename}", line {last.lineno})'

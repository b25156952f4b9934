"""Settings as one flat table of plain values, under dotted keys."""

import dataclasses
import inspect
import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from handaxe.envs.core.checks import nearest
from handaxe.envs.core.networks import adjacency_matrix

Settings = dict[str, Any]
# The keys of these tables may be a `package.module:Name`, whose dots do not start a new table.
_TABLES_OF_NAMES = ("parts", "shares", "members", "settings", "measures")
_OF_NETWORKS = ("networkx", "scipy.sparse")
_MOST_NODES = 1000  # of a graph, which is stored as its adjacency matrix


def flatten(table: Mapping[str, Any]) -> Settings:
    """`{"world": {"size": 5}}` and `{"world.size": 5}` both give the latter.

    An empty table stays as a value.
    """
    flat: Settings = {}
    for key, value in _leaves(table, ""):
        if key in flat:
            raise ValueError(f"{key} is given twice")
        flat[key] = value
    return flat


def split(key: str) -> list[str]:
    """The tables on the way to a setting, and its name."""
    words: list[str] = []
    start = None  # of what may turn out to be a module's name
    for word in key.split("."):
        words.append(word)
        if ":" in word and start is not None:
            words[start:], start = [".".join(words[start:])], None
        elif word in _TABLES_OF_NAMES and start is None:
            start = len(words)
    return words


def section(settings: Settings, name: str = "") -> Settings:
    """The keys under `name`, or all of them, as nested tables again. The values are copies."""
    nested: Settings = {}
    depth = len(split(name)) if name else 0
    for key, value in settings.items():
        if name and not key.startswith(f"{name}."):
            continue
        table, words = nested, split(key)[depth:]
        for word in words if isinstance(value, Mapping) else words[:-1]:
            table = table.setdefault(word, {})
            if not isinstance(table, dict):
                raise ValueError(f"{key} is given, but {word} is {table!r} and no table")
        if isinstance(value, Mapping):
            table |= plain(key, value)
        elif words[-1] in table:
            raise ValueError(f"{key} is given both as a table and as {value!r}")
        else:
            table[words[-1]] = plain(key, value)
    return nested


def defaults_of(maker: Any, prefix: str = "") -> Settings:
    """The keywords of a dataclass or a function, each with its default or `declaring.REQUIRED`."""
    found = {
        name: parameter.default
        for name, parameter in inspect.signature(maker).parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    for field in dataclasses.fields(maker) if dataclasses.is_dataclass(maker) else ():
        if field.default_factory is not dataclasses.MISSING:
            found[field.name] = field.default_factory()
    return {prefix + name: default for name, default in found.items()}


def plain(key: str, value: Any) -> Any:
    """A value as a stored file will give it back."""
    if type(value) in (int, bool, str):
        return value
    # Told by the names of modules, since importing them all to ask `isinstance` would be slow.
    networks = (*_OF_NETWORKS, "pandas") if key == "network" else _OF_NETWORKS
    if any(cls.__module__.startswith(networks) for cls in type(value).__mro__):
        value = _matrix(key, value)
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers, and pandas' series
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(key, item) for item in value]
    if isinstance(value, Mapping):
        return {str(name): plain(key, item) for name, item in value.items()}
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, float) and math.isnan(value):
        raise ValueError(f"{key} must not be nan")
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise ValueError(f"{key} must be a number, text, true, false or a list of them, got {value!r}")


def describe(settings: Settings) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in settings.items())


def unknown_key(key: str, known: Collection[str]) -> ValueError:
    """Name the key that was meant, also where a right word stands in the wrong table."""
    if inside := [name for name in known if name.startswith(f"{key}.")]:
        example = "" if inside[0].endswith("*") else f", with keys such as {inside[0]}"
        return ValueError(f"{key} must be a table{example}")
    first, dot, rest = key.partition(".")
    tables = {name.partition(".")[0] for name in known if name.endswith(".*")}
    names = [name for name in known if not name.endswith("*")]
    word = nearest(key.rpartition(".")[2], {name.rpartition(".")[2]: name for name in names})
    alike = [name for name in names if name.rpartition(".")[2] == word]
    if dot and first not in tables and (table := nearest(first, sorted(tables))):
        alike = [f"{table}.{rest}"]
    if not alike:
        return ValueError(f"unknown key {key!r}")
    return ValueError(f"unknown key {key!r}; did you mean {nearest(key, alike) or alike[0]!r}?")


def _matrix(key: str, graph: Any) -> Any:
    matrix = adjacency_matrix(graph)
    if (nodes := max(matrix.shape)) > _MOST_NODES:
        raise ValueError(
            f"{key} has {nodes:,} nodes, and a study stores up to {_MOST_NODES:,}; give a larger "
            "one as 'module:name'"
        )
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def _leaves(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value

"""A study's settings as one flat table of plain values, under dotted keys."""

import difflib
import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

Settings = dict[str, Any]


def flatten(table: Mapping[str, Any]) -> Settings:
    """`{"world": {"size": 5}}` and `{"world.size": 5}` both give the latter."""
    flat: Settings = {}
    for key, value in _leaves(table, ""):
        if key in flat:
            raise ValueError(f"{key} is given twice")
        flat[key] = value
    return flat


def section(settings: Settings, name: str) -> Settings:
    """The keys under `name`, as nested tables again."""
    nested: Settings = {}
    for key, value in settings.items():
        first, *rest = key.split(".")
        if first == name:
            table = nested
            for part in rest[:-1]:
                table = table.setdefault(part, {})
            table[rest[-1]] = plain(key, value)  # a copy, since a learner may change it
    return nested


def plain(key: str, value: Any) -> Any:
    """A value as the manifest will give it back. A class or function becomes its `module:name`."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(key, item) for item in value]
    if isinstance(value, Mapping):
        return {str(name): plain(key, item) for name, item in value.items()}
    if isinstance(value, PurePath):
        return str(value)
    if key in ("learner", "landscape") and "<" not in getattr(value, "__qualname__", "<"):
        return f"{value.__module__}:{value.__qualname__}"
    if isinstance(value, float) and math.isnan(value):
        raise ValueError(f"{key} must not be nan")
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise ValueError(f"{key} must be a number, text, true, false or a list of them, got {value!r}")


def unknown_key(key: str, known: Collection[str]) -> ValueError:
    """Name the nearest right key, also where a right word stands in the wrong table."""
    if inside := [name for name in known if name.startswith(f"{key}.")]:
        return ValueError(f"{key} must be a table, with keys such as {inside[0]}")

    table, _, rest = key.partition(".")
    if (
        rest
        and "sweep" in known
        and difflib.get_close_matches(table.lower(), ["sweep"], cutoff=0.7)
    ):
        return ValueError(f"unknown key {key!r}; did you mean 'sweep.{rest}'?")

    def likeness(name: str) -> tuple[float, float]:
        whole, last = (
            difflib.SequenceMatcher(None, a.lower()[:100], b).ratio()
            for a, b in [(key, name), (key.rpartition(".")[2], name.rpartition(".")[2])]
        )
        return last, whole

    return ValueError(f"unknown key {key!r}; did you mean {max(known, key=likeness)!r}?")


def _leaves(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value

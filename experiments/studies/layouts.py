"""What a study varies, in short words, and which visual channel shows each swept key.

The channels are position, colour, and then small panels. Keys that vary together share one.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.experiments.storage.keys import Settings, flatten

_MOST_COLOURS = 7  # of values that have no order
_MOST_CASES = 10  # that are told apart by name; more are taken to be a sample
_MOST_PANELS = 16
_LEAST_FOR_MAP = 4  # values of each key
_ABSENT = "–"  # the label of a key in a condition that lacks it


@dataclass(frozen=True, eq=False)
class Factor:
    """One swept key, or several as one. Its distinct values are its levels."""

    title: str
    levels: NDArray[np.int64]  # [condition]
    labels: list[str]  # [level] for an axis that has the title
    names: list[str]  # [level] such as "size=8"
    numbers: NDArray[np.float64] | None = None  # [level] rising, if they can make an axis

    def __len__(self) -> int:
        return len(self.names)


class Panel(NamedTuple):
    title: str
    conditions: NDArray[np.int64]
    position: Factor


class Layout(NamedTuple):
    """In a map, `colour` is the vertical axis."""

    panels: list[Panel]
    colour: Factor
    style: Literal["lines", "scatter", "map"]


class Design:
    """The swept keys of a study, given the swept values of each condition."""

    def __init__(self, varied: Sequence[Settings]) -> None:
        self.size = len(varied)
        names = list(dict.fromkeys(key for values in varied for key in values))
        titles = _first_distinct(map(_short_key, names), names)
        keys = [
            _factor(title, [values.get(key, _ABSENT) for values in varied])
            for key, title in zip(names, titles, strict=True)
        ]
        self.keys = [key for key in keys if len(key) > 1]
        self.conditions = self._joined(self.keys)
        groups = _uncrossed_groups(self.keys)
        factors = [self._joined(group) for group in groups]
        self.sampled = any(
            len(factor) > _MOST_CASES and factor.numbers is None and len(group) > 1
            for factor, group in zip(factors, groups, strict=True)
        )
        # The best axis comes last: numbers before names, and many values before few.
        self._factors = sorted(factors, key=lambda key: (key.numbers is not None, len(key)))

    def name(self, condition: int) -> str:
        return self.conditions.names[int(self.conditions.levels[condition])]

    def against_keys(self, *, maps: bool = True, one_panel: bool = False) -> Layout:
        """For one number from each condition."""
        *others, position = self._factors or [self.conditions]
        mapped = maps and others and not (one_panel and others[1:])
        if mapped and others[-1].numbers is not None and len(others[-1]) >= _LEAST_FOR_MAP:
            layout = Layout(self._panels(others[:-1], position), others[-1], "map")
        else:
            layout = self._lines(others, position, one_panel)
        if not self.sampled and len(layout.panels) <= _MOST_PANELS:
            return layout
        few = [key for key in self.keys if key.numbers is None and len(key) <= _MOST_COLOURS]
        colour = self._joined(few[:1])
        axes = [key for key in self.keys if key is not colour][: 1 if one_panel else _MOST_PANELS]
        return Layout([Panel("", np.arange(self.size), key) for key in axes], colour, "scatter")

    def over_time(self, *, one_panel: bool = False) -> Layout:
        """For a curve from each condition. Colours mean what they do in `against_keys`."""
        layout = self._lines(self._factors, self.conditions, one_panel)
        if not self.sampled and len(layout.panels) <= _MOST_PANELS:
            return layout
        colour = max(self.keys, key=lambda key: (key.numbers is not None, len(key)))
        return Layout(self._panels([], self.conditions), colour, "lines")

    def _lines(self, factors: list[Factor], position: Factor, one_panel: bool) -> Layout:
        clear = [key for key in factors if key.numbers is not None or len(key) <= _MOST_COLOURS]
        coloured = factors if one_panel else clear[:1]
        others = [key for key in factors if key not in coloured]
        return Layout(self._panels(others, position), self._joined(coloured), "lines")

    def _panels(self, factors: list[Factor], position: Factor) -> list[Panel]:
        both = self._joined(factors)
        return [
            Panel(name, np.flatnonzero(both.levels == level), position)
            for level, name in enumerate(both.names)
        ]

    def _joined(self, keys: list[Factor]) -> Factor:
        """One factor, with a level for each combination that occurs."""
        if len(keys) == 1:
            return keys[0]
        if not keys:
            return Factor("", np.zeros(self.size, np.int64), [""], [""])
        rows, levels = np.unique([key.levels for key in keys], axis=1, return_inverse=True)
        names = [
            ", ".join(filter(None, (key.names[at] for key, at in zip(keys, row, strict=True))))
            or "defaults"
            for row in rows.T
        ]
        first, *others = keys
        in_step = all((steps >= 0).all() or (steps <= 0).all() for steps in np.diff(rows))
        if first.numbers is not None and len(first) == len(names) and in_step:
            title = f"{first.title} (with {', '.join(key.title for key in others)})"
            return replace(first, title=title, names=names)
        return Factor("", levels.ravel(), names, names)


def shown(value: object) -> str:
    """A setting as a study file would have it."""
    if value is None:
        return "None"
    return value if value and isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def label_of(varied: Settings) -> str:
    return ", ".join(f"{_short_key(key)}={_short_value(value)}" for key, value in varied.items())


def _factor(title: str, values: list[Any]) -> Factor:
    texts = [json.dumps(value, ensure_ascii=False) for value in values]
    distinct = dict(zip(texts, values, strict=True))
    numeric = all(type(value) in (int, float) for value in values)
    order = sorted(distinct, key=distinct.__getitem__) if numeric else list(distinct)
    places = {text: level for level, text in enumerate(order)}
    ordered = [distinct[text] for text in order]
    labels = _first_distinct(map(_short_value, ordered), map(shown, ordered), order)
    names = [f"{title}={label}" * (label.strip('"') != _ABSENT) for label in labels]
    numbers = None
    if numeric and len(order) > 2 and all(map(math.isfinite, distinct.values())):
        numbers = np.array(ordered, float)
    return Factor(title, np.array([places[text] for text in texts]), labels, names, numbers)


def _uncrossed_groups(keys: Iterable[Factor]) -> list[list[Factor]]:
    """Two keys vary together if at most half of the pairs of their values occur."""

    def together(one: Factor, other: Factor) -> bool:
        pairs = np.unique(one.levels * len(other) + other.levels).size
        return 2 * pairs <= len(one) * len(other)

    groups: list[list[Factor]] = []
    for key in keys:
        linked = [group for group in groups if any(together(key, other) for other in group)]
        groups = [group for group in groups if group not in linked]
        groups.append([*(other for group in linked for other in group), key])
    return groups


def _first_distinct(*spellings: Iterable[str]) -> list[str]:
    """The first in which no two texts are alike. The last must be such."""
    return next(texts for texts in map(list, spellings) if len(set(texts)) == len(texts))


def _short_key(key: str) -> str:
    return re.sub(r"^(world\.parts\.|world\.|learner_settings\.)?([\w.]+:)?", "", key)


def _short_value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, Mapping):  # a table without settings, such as a part, is just its name
        pairs = [label_of({key: item}) for key, item in flatten(value).items()]
        return " + ".join(pair.removesuffix("=none") for pair in pairs) or "none"
    return re.sub(r"^[\w.]+:(?=[\w.]+$)", "", shown(value))

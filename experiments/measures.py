"""A user's own columns of a history."""

import reprlib
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any

import numpy as np

from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.names import resolve
from handaxe.envs.core.settings import ReadOnlyDict

# From one array for each trait, with a row for each individual, to one number.
Measure = Callable[[Arrays], Any]
GivenMeasures = Mapping[str, Measure | str] | None


def checked_measures(given: GivenMeasures) -> ReadOnlyDict:
    """The table as it was given. Nothing is imported yet."""
    if not isinstance(given, Mapping | None):
        raise ValueError(
            f"measures must map the name of a column to a function, got {reprlib.repr(given)}"
        )
    for name in given or ():
        if not (isinstance(name, str) and name.strip()):
            raise ValueError(f"a measure's name must be text, got {name!r}")
    return ReadOnlyDict(given or {})


class Living(dict[str, Any]):
    """What a measure is given: a copy of each trait's array.

    A `State`, and an array of the learner's, are found by their names too. They are not among the
    keys, so that the rest is a table with a row for each individual.
    """

    def __init__(self, traits: Arrays, states: Arrays, brains: Callable[[], Arrays]) -> None:
        super().__init__({name: array.copy() for name, array in traits.items()})
        self.states, self.brains = states, brains

    def __missing__(self, name: str) -> Any:
        found = self.states if name in self.states else self.brains()
        return found[name].copy()[()]  # a single number comes as a float


class Measures:
    """Functions by the name of their column. Each may be given as a `module:name`.

    `taken` are the names that the tables already use.
    """

    def __init__(self, given: GivenMeasures, taken: Collection[str] = ()) -> None:
        self.given = checked_measures(given)
        self.names = tuple(self.given)
        for name in self.names:
            if name in taken or name == "replicate":
                raise ValueError(f"measure {name!r} needs another name: a column has that one")
        self._functions = {name: _found(name, measure) for name, measure in self.given.items()}

    def __call__(
        self, individuals: Arrays, states: Arrays | None = None, brains: Callable[[], Arrays] = dict
    ) -> list[float]:
        """The value of each. Each gets its own copy of the arrays, and may do as it likes.

        `brains` gives the learner's arrays, and is called only if a measure asks for one.
        """
        values, states, brains = [], states or {}, cache(brains)
        for name, function in self._functions.items():
            try:
                value = function(Living(individuals, states, brains))
            except Exception as error:
                problem = f"measure {name!r} raised {type(error).__name__}: {error}"
                if isinstance(error, KeyError):
                    problem += f"; it is given {', '.join([*individuals, *states, *brains()])}"
                raise ValueError(problem) from error
            values.append(_number(name, value))
        return values


def _found(name: str, measure: object) -> Measure:
    found = resolve(f"measures.{name}", measure) if isinstance(measure, str) else measure
    if not callable(found):
        raise ValueError(
            f"measure {name!r} must be a function or its 'module:name', got {reprlib.repr(measure)}"
        )
    return found  # type: ignore[no-any-return]


def _number(name: str, value: Any) -> float:
    single = np.isscalar(value) or getattr(value, "ndim", None) == 0
    if single and np.asarray(value).dtype.kind in "biuf":
        return float(value)
    raise ValueError(f"measure {name!r} must return one number, got {reprlib.repr(value)}")

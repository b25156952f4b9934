"""What a part, or a learner, can declare that individuals and the world have."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from handaxe.envs.core.checks import real, whole
from handaxe.envs.core.declaring import Declaration

LARGEST = 1e18  # no trait or state goes beyond plus or minus this, so sums and squares are finite
MOST_COLUMNS, MOST_ACTIONS = 100_000, 1000
KIND = "kind"  # the trait of a mixture that says which learner an individual has


@dataclasses.dataclass(frozen=True)
class Normal:
    """A mutation: with the chance `rate`, a number gets Gaussian noise of deviation `sd`.

    Either may be the name of a setting.
    """

    sd: float | str
    rate: float | str = 1.0

    def resolved(self, name: str, settings: Mapping[str, Any]) -> "Normal":
        """With numbers in place of names, and checked. `name` is of what mutates."""
        return Normal(
            real(f"sd of the mutation of {name}", _number(name, self.sd, settings), 0, LARGEST),
            real(f"rate of the mutation of {name}", _number(name, self.rate, settings), 0, 1),
        )


@dataclasses.dataclass(frozen=True)
class Trait(Declaration):
    """A number that each individual has, or `size` of them.

    With a `mutation`, even one of 0, it is heritable: a child gets its parent's value plus
    uniform(±mutation), and founders get `initial`, mutated once. Without, it is acquired, and all
    are born with `initial`. Any of these may be the name of one of the part's settings.
    """

    low: float | str = -LARGEST
    high: float | str = LARGEST
    initial: float | str = 0.0
    mutation: float | str | None = None
    size: int | str | None = None
    recorded: bool = True  # it has columns in the history
    # The trait is an index into these. It follows the parent who bore the child, and never mutates.
    kinds: tuple[str, ...] = ()
    # The kinds of a mixture that have no use for this trait. They neither count nor pass it on.
    lacked_by: tuple[int, ...] = ()

    def resolved(self, name: str, settings: Mapping[str, Any]) -> Self:
        """With numbers in place of names, and checked."""
        low, high = (0, len(self.kinds) - 1) if self.kinds else (self.low, self.high)
        low, high = _number(name, low, settings), _number(name, high, settings)
        low = real(f"low of {name}", max(low, -LARGEST), -LARGEST, LARGEST)
        high = real(f"high of {name}", min(high, LARGEST), low, LARGEST)
        initial = real(f"initial of {name}", _number(name, self.initial, settings), low, high)
        mutation, size = _number(name, self.mutation, settings), _number(name, self.size, settings)
        return dataclasses.replace(
            self,
            low=low,
            high=high,
            initial=initial,
            mutation=None
            if mutation is None
            else real(f"mutation of {name}", mutation, 0, LARGEST),
            size=None if size is None else whole(f"size of {name}", size, 1, MOST_COLUMNS),
        )

    def columns(self, name: str) -> list[str]:
        return [name] if self.size is None else [f"{name}_{i}" for i in range(int(self.size))]


@dataclasses.dataclass(frozen=True)
class Cue(Trait):
    """One more bit of the observation, which the part sets in its `observe`."""

    low: float | str = 0.0
    high: float | str = 1.0


@dataclasses.dataclass(frozen=True)
class State(Declaration):
    """A number that a part keeps about the world, or an array of them of this `shape`.

    A name stands for one of the part's settings, or for a field of the config, such as "size".
    """

    initial: float | str = 0.0
    shape: tuple[int | str, ...] = ()

    def resolved(self, name: str, settings: Mapping[str, Any]) -> Self:
        lengths = self.shape if isinstance(self.shape, tuple | list) else (self.shape,)
        initial = _number(name, self.initial, settings)
        return dataclasses.replace(
            self,
            initial=real(f"initial of {name}", initial, -LARGEST, LARGEST),
            shape=tuple(whole(f"shape of {name}", _number(name, n, settings), 1) for n in lengths),
        )

    @property
    def count(self) -> int:
        return math.prod(map(int, self.shape))


@dataclasses.dataclass(frozen=True)
class Action(Declaration):
    """One more action, or `size` of them, which does nothing but what the part's hooks make of it.

    In a hook, `self.name` is its number, or that of the first.
    """

    size: int | str | None = None

    def names(self, name: str, settings: Mapping[str, Any]) -> list[str]:
        if self.size is None:
            return [name]
        size = whole(f"size of {name}", _number(name, self.size, settings), 1, MOST_ACTIONS)
        return [f"{name}_{i}" for i in range(size)]


class Placed(NamedTuple):
    """A resolved trait, and the first of its rows in `Parts.traits`."""

    trait: Trait
    column: int


def _number(owner: str, value: Any, settings: Mapping[str, Any]) -> Any:
    if isinstance(value, str) and value not in settings:
        raise ValueError(f"{owner} refers to {value!r}, which is not a setting")
    return settings[value] if isinstance(value, str) else value

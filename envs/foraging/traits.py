"""What a part, or a learner, can declare that individuals and the world have."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from handaxe.envs.core.checks import choice, flag, real, whole
from handaxe.envs.core.declaring import Declaration

LARGEST = 1e18  # no trait or state goes beyond plus or minus this, so sums and squares are finite
MOST_COLUMNS, MOST_ACTIONS = 100_000, 1000
MOST_BINS, MOST_ALLELES = 1000, 256
BOUNDS = ("clip", "reflect", "wrap")  # what a mutation past the end of a range does
ONE_POINT = "one_point"  # exactly one crossover, anywhere, which includes both ends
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
    uniform(±mutation) or a `Normal`, and founders get `initial`, mutated once. Without, it is
    acquired, and all are born with `initial`. Any number may be the name of a setting.
    """

    low: float | str = -LARGEST
    high: float | str = LARGEST
    initial: float | str = 0.0
    mutation: float | str | Normal | None = None
    size: int | str | None = None
    recorded: bool = True  # it has columns in the history
    # The trait is an index into these. It follows the parent who bore the child, and never mutates.
    kinds: tuple[str, ...] = ()
    # The kinds of a mixture that have no use for this trait. They neither count nor pass it on.
    lacked_by: tuple[int, ...] = ()
    bounds: str | None = None  # one of BOUNDS. By default a Normal reflects, and the other clips.
    histogram: int | str | None = None  # the number of bins, of equal width from low to high

    def resolved(self, name: str, settings: Mapping[str, Any]) -> Self:
        """With numbers in place of names, and checked."""
        low, high = (0, len(self.kinds) - 1) if self.kinds else (self.low, self.high)
        low, high = _number(name, low, settings), _number(name, high, settings)
        low = real(f"low of {name}", max(low, -LARGEST), -LARGEST, LARGEST)
        high = real(f"high of {name}", min(high, LARGEST), low, LARGEST)
        initial = real(f"initial of {name}", _number(name, self.initial, settings), low, high)
        mutation = _number(name, self.mutation, settings)
        if isinstance(mutation, Normal):
            mutation = mutation.resolved(name, settings)
        elif mutation is not None:
            mutation = real(f"mutation of {name}", mutation, 0, LARGEST)
        bounds = settings.get(self.bounds or "", self.bounds)
        if bounds is not None:
            bounds = choice(f"bounds of {name}", bounds, BOUNDS)
            if mutation is None:
                raise ValueError(f"bounds of {name} would have no effect, since it has no mutation")
        bins = _count(f"histogram of {name}", self.histogram, settings, MOST_BINS)
        if (bins or bounds == "wrap") and not -LARGEST < low < high < LARGEST:
            need = "a histogram" if bins else "bounds='wrap'"
            raise ValueError(f"{name} has {need}, so it needs a low, and a high above that")
        return dataclasses.replace(
            self,
            low=low,
            high=high,
            initial=initial,
            mutation=mutation,
            size=_count(f"size of {name}", self.size, settings, MOST_COLUMNS),
            bounds=bounds,
            histogram=bins,
        )

    def columns(self, name: str) -> list[str]:
        return [name] if self.size is None else [f"{name}_{i}" for i in range(int(self.size))]


@dataclasses.dataclass(frozen=True)
class Cue(Trait):
    """One more bit of the observation, which the part sets in its `observe`."""

    low: float | str = 0.0
    high: float | str = 1.0


@dataclasses.dataclass(frozen=True)
class Locus(Declaration):
    """A gene whose alleles are 0, 1, 2..., or a chromosome of `size` such genes.

    `me.name` is a whole number, or an array of them by locus and, in diploids, by copy. Any number
    may be the name of a setting.
    """

    alleles: int | str = 2
    # Each allele's share among the founders; equal by default. Of two, that of allele 1 will do.
    initial: tuple[float | str, ...] | float | str | None = None
    size: int | str | None = None
    ploidy: int | str = 1
    mutation: float | str = 0.0  # the chance that a copy becomes another allele, any of them alike
    # The chance of a crossover between neighbouring loci, or ONE_POINT.
    recombination: float | str = 0.5
    recorded: bool = True  # each allele's share is a column of the history

    def resolved(self, name: str, settings: Mapping[str, Any]) -> Self:
        def checked(field: str, check: Any, low: float, high: float) -> Any:
            value = _number(name, getattr(self, field), settings)
            return check(f"{field} of {name}", value, low, high)

        alleles = checked("alleles", whole, 2, MOST_ALLELES)
        if self.size is None and self.recombination != Locus.recombination:
            raise ValueError(f"recombination of {name} needs several loci: give it a size")
        one_point = ONE_POINT in (self.recombination, settings.get(str(self.recombination)))
        return dataclasses.replace(
            self,
            alleles=alleles,
            initial=self._shares(name, alleles, settings),
            size=_count(f"size of {name}", self.size, settings, MOST_COLUMNS),
            ploidy=checked("ploidy", whole, 1, 2),
            mutation=checked("mutation", real, 0, 1),
            recombination=ONE_POINT if one_point else checked("recombination", real, 0, 0.5),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """That of one individual's alleles."""
        loci = () if self.size is None else (int(self.size),)
        return loci if self.ploidy == 1 else (*loci, 2)

    def columns(self, name: str) -> list[str]:
        return numbered(name, self.shape)

    def _shares(self, name: str, alleles: int, settings: Mapping[str, Any]) -> tuple[float, ...]:
        given, label = _number(name, self.initial, settings), f"initial of {name}"
        if given is None:
            return (1 / alleles,) * alleles
        if alleles == 2 and np.ndim(given) == 0:
            return 1 - real(label, given, 0, 1), float(given)
        if np.shape(given) != (alleles,):
            raise ValueError(f"{label} must be {alleles} shares, one for each allele, got {given}")
        shares = tuple(real(label, _number(name, share, settings), 0, 1) for share in given)
        if not math.isclose(sum(shares), 1, abs_tol=1e-6):
            raise ValueError(f"{label} must add up to 1, got {shares}, which is {sum(shares):g}")
        return shares


@dataclasses.dataclass(frozen=True)
class State(Declaration):
    """A number that a part keeps about the world, or an array of them of this `shape`.

    A name stands for one of the part's settings, or for a field of the config, such as "size".
    """

    initial: float | str = 0.0
    shape: tuple[int | str, ...] = ()
    recorded: bool = False  # each of its numbers is a column of the history

    def resolved(self, name: str, settings: Mapping[str, Any]) -> Self:
        lengths = self.shape if isinstance(self.shape, tuple | list) else (self.shape,)
        initial = _number(name, self.initial, settings)
        shape = tuple(whole(f"shape of {name}", _number(name, n, settings), 1) for n in lengths)
        if flag(f"recorded of {name}", self.recorded) and math.prod(shape) > MOST_BINS:
            raise ValueError(f"{name} has more than {MOST_BINS:,} numbers, too many to be recorded")
        initial = real(f"initial of {name}", initial, -LARGEST, LARGEST)
        return dataclasses.replace(self, initial=initial, shape=shape)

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


def numbered(name: str, shape: tuple[Any, ...]) -> list[str]:
    """A column for each element of an array, such as `name_2_0`, or just `name` for a number."""
    return ["_".join([name, *map(str, index)]) for index in np.ndindex(*shape)]


def settings_named(declaration: Any) -> set[str]:
    """The names that stand for numbers in a declaration, or in one of its fields."""
    if isinstance(declaration, Declaration | Normal):
        declaration = tuple(vars(declaration).values())
    if isinstance(declaration, tuple | list):
        return {name for value in declaration for name in settings_named(value)}
    return {declaration} if isinstance(declaration, str) else set()


def _count(label: str, value: Any, settings: Mapping[str, Any], most: int) -> int | None:
    value = _number(label, value, settings)
    return None if value is None else whole(label, value, 1, most)


def _number(owner: str, value: Any, settings: Mapping[str, Any]) -> Any:
    if isinstance(value, str) and value not in settings:
        raise ValueError(f"{owner} refers to {value!r}, which is not a setting")
    return settings[value] if isinstance(value, str) else value

"""The parameters and variants of the foraging world."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from handaxe.envs.core.checks import choice, fits_in_memory
from handaxe.envs.core.settings import Between, settings
from handaxe.envs.foraging.part import names_read, of_the_start
from handaxe.envs.foraging.part_table import NO_PARTS, PartSettings

LOWEST_SKILL, HIGHEST_SKILL = 0.05, 0.95  # aptitude and skill are clipped to these
LONGEST_RUN = 10**9  # steps; ages and diets are 32-bit counts

ACTIONS = ("north", "west", "east", "south", "eat")  # before those of parts
MOST_FOOD_TYPES = 8
EATEN = tuple(f"eaten_{food_type}" for food_type in range(MOST_FOOD_TYPES))
MOST_INPUTS = 17  # bits, which the most types of food need with `see_agents`

_BYTES_PER_CELL, _BYTES_PER_SLOT = 46, 132  # with two types of food
# What shapes the arrays, or the observations that agents have already made.
_STRUCTURE = (
    *("size", "max_population", "view_radius", "see_agents", "see_distant_food"),
    *("types_look_alike", "skill_needed_to", "crowding", "food_types", "life_cycle"),
)
_OF_HAZARDS = ("max_age", "max_energy", "min_population")
_OF_TURNOVER = (*_OF_HAZARDS, "lamarckian")
_OF_ACTING = {"action", "row", "column", "others", "near", "set_food"}  # in the code of hooks
_SIZES = ("initial_population", "max_population")


class Idle(NamedTuple):
    """Why a setting has no effect."""

    reason: str
    # Its rule was switched off on purpose. It may then keep any value, but cannot be varied.
    switched_off: bool = True


IdleSettings = dict[str, Idle]  # by dotted key, which may name a whole table


@settings
class ForagingConfig:
    """The defaults are the world of Aguilar, Bennati & Helbing (2019) with short seasons."""

    size: Annotated[int, Between(1, 40_000)] = 20  # side of the square grid, which wraps round
    food_types: Annotated[int, Between(1, MOST_FOOD_TYPES)] = 2  # the seasons go round them
    # Cells that hold food after each refill.
    food_sources: Annotated[int, Between(0, 2**31 - 1)] = 400
    max_food: Annotated[int, Between(1, 10**9)] = 50  # a new source holds from 1 to this many units
    # Share of the sources meant to be of the season's type.
    seasonal_share: Annotated[float, Between(0, 1)] = 1.0
    season_length: Annotated[int, Between(1, 10**18)] = 50  # steps
    food_energy: Annotated[float, Between(0, 10**9)] = 10.0  # energy, and reward, for one unit
    view_radius: Annotated[int, Between(0, 50)] = 3  # cells
    initial_population: Annotated[int, Between(1, 10**9)] = 100
    max_population: Annotated[int, Between(1, 10**9)] = 2000
    initial_aptitude: Annotated[float, Between(LOWEST_SKILL, HIGHEST_SKILL)] = 0.7
    max_age: Annotated[int, Between(1, 10**18)] = 1000  # age at which death is certain
    # Energy at which a birth is certain; None means max_age.
    max_energy: Annotated[float, Between(1)] | None = None
    # A child's aptitude is its parent's plus uniform(±this).
    aptitude_mutation: Annotated[float, Between(0, 1)] = 0.05
    # ΔS, the change of skill after each unit eaten.
    skill_gain: Annotated[float, Between(0, 1)] = 0.2
    # Q: foraging succeeds with probability skill**q.
    success_exponent: Annotated[float, Between(0, 1000)] = 2.0
    immortal: bool = False  # no deaths and no births

    # In the other two the population is constant, and parents are drawn by fitness.
    life_cycle: Literal["continuous", "wright_fisher", "moran"] = "continuous"
    # After so many steps, wright_fisher replaces everyone, and moran replaces one.
    generation_steps: Annotated[int, Between(1, LONGEST_RUN)] = 100

    # The authors' variants.
    see_agents: bool = False  # five more bits: another agent here, and in each sector
    see_distant_food: bool = True  # if not, the four sector bits stay 0
    types_look_alike: bool = False  # one bit for "food here" in place of one for each type
    skill_needed_to: Literal["eat", "see", "both"] = "eat"
    locked_sources: bool = False  # once someone succeeds at a source, it is free to all
    crowding: Literal["none", "hinders", "helps"] = "none"

    # Controls for experiments.
    # That type of food is always in season.
    fixed_season: Annotated[int, Between(0, MOST_FOOD_TYPES - 1)] | None = None
    # Below this, the dead are replaced by children of the survivors.
    min_population: Annotated[int, Between(0, 10**9)] = 0
    lamarckian: bool = False  # children inherit their parent's skill and learned weights
    neutral_aptitude: bool = False  # aptitude drifts: all are born with initial_aptitude as skill

    # Further rules: the settings of each, under a built-in name or a "module:Name".
    parts: Any = NO_PARTS

    @staticmethod
    def completed(given: dict[str, Any]) -> dict[str, Any]:
        """A constant population has one size, which may be given under either name."""
        if given.get("life_cycle", "continuous") == "continuous":
            return given
        sizes = [given[name] for name in _SIZES if name in given]
        return dict.fromkeys(_SIZES, [*sizes, ForagingConfig.initial_population][0]) | given

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", PartSettings.of(self.parts))
        if self.replaced and self.immortal:
            raise ValueError(f"life_cycle={self.life_cycle!r} cannot hold in an immortal world")
        if self.replaced and self.initial_population != self.max_population:
            raise ValueError(
                f"life_cycle={self.life_cycle!r} keeps the population constant, so "
                f"initial_population={self.initial_population} must equal "
                f"max_population={self.max_population}"
            )
        for name, limit, reason in [
            ("food_sources", self.size**2, f"the cells of a grid of size={self.size}"),
            ("view_radius", (self.size - 1) // 2, f"the widest view that fits size={self.size}"),
            ("initial_population", self.max_population, "max_population"),
            ("min_population", self.initial_population, "initial_population"),
        ]:
            if (value := getattr(self, name)) > limit:
                raise ValueError(f"{name} must be at most {limit} ({reason}), got {value}")
        if (self.fixed_season or 0) >= self.food_types:
            raise ValueError(
                f"fixed_season must be below food_types={self.food_types}, got {self.fixed_season}"
            )
        if self.locked_sources and self.skill_needed_to == "see":
            raise ValueError(
                "locked_sources=True means nothing with skill_needed_to='see', "
                "where eating always succeeds"
            )
        self.parts.check(self)
        if self.inputs > MOST_INPUTS:
            raise ValueError(
                f"parts make an observation of {self.inputs} bits; the limit is {MOST_INPUTS}"
            )
        for name in self.parts.actions:
            if self.actions.count(name) > 1:
                raise ValueError(f"parts would give the world two actions called {name}")
        causes = {"size": self.size, "max_population": self.max_population}
        fits_in_memory(self.memory, **causes | ({"parts": self.parts} if self.parts else {}))

    def __repr__(self) -> str:
        given = (f"{k}={v!r}" for k, v in vars(self).items() if v != getattr(ForagingConfig, k))
        return f"ForagingConfig({', '.join(given)})"

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with other values. Parts keep the settings that are not mentioned.

        One is named as `{"parts": {"sex": {"assortment": 1}}}` or `{"parts.sex.assortment": 1}`.
        None in place of a part's settings takes that part away.
        """
        if not isinstance(changes, Mapping):
            raise ValueError(f"changes to a world must be a dict of settings, got {changes!r}")
        fields, parts = {}, self.parts
        for key, value in changes.items():
            first, _, rest = str(key).partition(".")
            if first == "parts":
                parts = parts.changed(rest, value)
            else:
                fields[choice("a setting of the world", key, vars(self))] = value
        if fields.keys() & _SIZES:
            fields = self.completed({"life_cycle": self.life_cycle} | fields)
        return dataclasses.replace(self, **{"parts": parts} | fields)

    def check_change(self, new: "ForagingConfig") -> None:
        """Refuse a config under which a running world cannot go on."""
        for name in _STRUCTURE:
            if (now := getattr(new, name)) != (before := getattr(self, name)):
                raise ValueError(f"{name} cannot change in a running world, from {before} to {now}")
        if new.actions != self.actions:
            raise ValueError("parts cannot add or take away an action in a running world")
        for name in {**self.parts, **new.parts}:
            if self.parts.holdings(name, self) != new.parts.holdings(name, new):
                raise ValueError(
                    f"parts.{name} has traits or state, so in a running world it cannot come, go, "
                    "or change their sizes or ranges"
                )

    def differences(self, other: "ForagingConfig") -> list[str]:
        """The dotted keys of what is not as in `other`. A new part is set against its defaults."""
        keys = [k for k, value in vars(self).items() if k != "parts" and value != vars(other)[k]]
        for part, values in self.parts.items():
            if part not in other.parts:
                keys.append(f"parts.{part}")
            before = other.parts.get(part) or {k: getattr(part.kind, k, None) for k in values}
            keys += [f"parts.{part}.{k}" for k, value in values.items() if value != before.get(k)]
        return keys

    def idle(self, previous: "ForagingConfig | None" = None) -> IdleSettings:
        """The settings that have no effect here, at any value.

        `previous` is the config under which the world has been running, if it has begun.
        """
        reasons: dict[str, str] = {}
        if self.immortal:
            names = (*_OF_TURNOVER, "aptitude_mutation") if previous else _OF_TURNOVER
            reasons |= dict.fromkeys(names, "nobody dies or is born")
        of_others = _OF_HAZARDS if self.replaced else ("generation_steps",)
        reasons |= dict.fromkeys(of_others, f"life_cycle is {self.life_cycle!r}")
        if self.fixed_season is not None:
            reasons |= dict.fromkeys(("season_length", "parts.seasons"), "the season is fixed")
        if self.food_types == 1:
            names = ("season_length", "seasonal_share", "types_look_alike", "parts.seasons")
            reasons |= dict.fromkeys(names, "there is one type of food")
        if not self.food_sources:
            reasons |= dict.fromkeys(("max_food", "seasonal_share"), "there are no food sources")
        if not self.success_exponent:
            reasons["crowding"] = "success_exponent=0 makes success certain"
        if not (self.see_distant_food or self.see_agents):
            reasons["view_radius"] = "nothing is seen at a distance"
        if previous and not self.neutral_aptitude:
            reasons["initial_aptitude"] = "it concerns the founders alone"
        if previous and self.min_population == previous.min_population:  # which it must not pass
            reasons["initial_population"] = "it concerns the founders alone"
        for name, part in self.parts.made.items() if reasons else ():
            if ":" in name:  # a user's hooks may put a setting of the world to other uses
                read = names_read(part)
                reasons = {key: reason for key, reason in reasons.items() if key not in read}
        idle = {key: Idle(why, switched_off=key not in of_others) for key, why in reasons.items()}
        return self._idle_in_parts(previous) | idle

    def _idle_in_parts(self, previous: "ForagingConfig | None") -> IdleSettings:
        idle = {}
        for name, part in self.parts.made.items():
            if reasons := part.idle_settings(self):
                required = {k: v for k, v in vars(part).items() if not hasattr(type(part), k)}
                by_default = type(part)(**required).idle_settings(self)
                for key, reason in reasons.items():
                    idle[f"parts.{name}.{key}"] = Idle(reason, switched_off=key not in by_default)
            if previous and name in previous.parts:
                for key in of_the_start(part):
                    idle[f"parts.{name}.{key}"] = Idle("it concerns the start alone")
        return idle

    @property
    def replaced(self) -> int:
        """How many are replaced at the end of a generation; 0 if there are no generations."""
        return {"continuous": 0, "wright_fisher": self.max_population, "moran": 1}[self.life_cycle]

    @property
    def slots(self) -> int:
        """The length of the arrays of individuals. A new generation is made beside the old one."""
        return self.max_population + self.replaced

    @property
    def actions_matter(self) -> bool:
        """False in a model of generations with no food, whose parts ignore actions and places."""
        if self.food_sources or self.parts.actions or not self.replaced:
            return True
        return any(names_read(part) & _OF_ACTING for part in self.parts.made.values())

    @property
    def sexual(self) -> bool:
        """Whether a part gives children a second parent."""
        return bool(self.parts.have("choose_mate"))

    @property
    def actions(self) -> tuple[str, ...]:
        """The names of the actions, in the order of their numbers."""
        return (*ACTIONS, *self.parts.actions)

    @property
    def eaten(self) -> tuple[str, ...]:
        """The columns that count the units eaten of each type."""
        return EATEN[: self.food_types]

    @property
    def inputs(self) -> int:
        """The number of bits in an observation."""
        underfoot = 1 if self.types_look_alike else self.food_types
        return underfoot + 4 + 5 * self.see_agents + int(self.parts.cues)

    @property
    def memory(self) -> int:
        """Bytes that the world takes, without its learners."""
        further = max(self.food_types - 2, 0)
        cell, slot = _BYTES_PER_CELL + 8 * further, _BYTES_PER_SLOT + 4 * further
        plain = cell * self.size**2 + slot * self.slots
        return plain + int(self.parts.memory(self))

"""The settings of the foraging world that the theory reads, and those that it refuses."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from handaxe.envs.core.checks import flag, real, whole
from handaxe.envs.foraging.config import ForagingConfig

HIGHEST_PLASTICITY = 0.9
FOUNDER_ENERGY = 50  # at most
MAX_FOOD = 5000  # the law of the units left at a source is held whole
MOVE_CHANCE = 0.08  # of ε-greedy eaters at ε = 0.1

# What only changes observations cannot matter to foragers who do not look.
_UNSEEN = ("view_radius", "see_agents", "see_distant_food", "types_look_alike")
_PARTS = ("mixing", "plasticity", "seasons")


class NotModelled(ValueError):
    """The world is a valid one, but the theory does not cover one of its settings."""


@dataclass(frozen=True, kw_only=True)
class EvolvingPlasticity:
    initial: float
    mutation: float
    cost: float


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A world and a policy. Fields that `ForagingConfig` has too mean the same here."""

    size: int
    food_sources: int
    max_food: int
    seasonal_share: float
    season_lengths: tuple[int, int]
    fixed_season: int | None
    food_energy: float
    initial_population: int
    max_population: int
    initial_aptitude: float
    max_age: int
    max_energy: float
    aptitude_mutation: float
    skill_gain: float
    success_exponent: float
    plasticity: EvolvingPlasticity | None
    well_mixed: bool
    move_chance: float

    @property
    def cells(self) -> int:
        return self.size**2

    @property
    def kinds(self) -> int:
        """Of what can be underfoot: either type of food and, if some cells are empty, nothing."""
        return 2 if self.food_sources == self.cells else 3

    @property
    def initial_gain(self) -> float:
        return self.plasticity.initial if self.plasticity else self.skill_gain

    @property
    def cost(self) -> float:
        """Energy a step, for each unit of skill gain."""
        return self.plasticity.cost if self.plasticity else 0.0

    @property
    def cycle(self) -> int:
        """The steps after which the seasons repeat."""
        return sum(self.season_lengths) if self.fixed_season is None else 1

    def stretch(self, least: int) -> int:
        """The fewest steps, from `least` on, that are whole cycles."""
        return -(-least // self.cycle) * self.cycle

    def season(self, step: int) -> int:
        """The type of food that the refill of this step favours."""
        if self.fixed_season is not None:
            return self.fixed_season
        return int(step % self.cycle >= self.season_lengths[0])

    def changes(self) -> dict[str, Any]:
        """The settings that are not at their defaults."""
        defaults = vars(read_settings({}, False, MOVE_CHANCE))
        return {name: value for name, value in vars(self).items() if value != defaults[name]}


def read_settings(world: Mapping[str, Any], well_mixed: bool, move_chance: float) -> Settings:
    """Check the keywords of `theory.foraging`."""
    if str(life_cycle := world.get("life_cycle", "continuous")).lower() != "continuous":
        raise NotModelled(f"the theory does not model life_cycle={life_cycle!r}, only 'continuous'")
    # Parts are refused by name first, since a config would import a user's part.
    for name in world["parts"] if isinstance(world.get("parts"), Mapping) else ():
        if str(name).lower() not in _PARTS:
            raise NotModelled(
                f"the theory does not model the part {name!r}, only {', '.join(_PARTS)}"
            )
    # The theory needs no view that fits the grid, and no memory for a large population.
    cap = whole("max_population", world.get("max_population", ForagingConfig.max_population), 1)
    config = ForagingConfig(**{"view_radius": 0, **world, "max_population": min(cap, 10**7)})
    if config.max_food > MAX_FOOD:
        raise NotModelled(f"the theory does not model max_food above {MAX_FOOD}")
    seasons = config.parts.get("seasons", {})
    if seasons.get("random"):
        raise NotModelled("the theory does not model seasons.random=True, only fixed lengths")
    plasticity = config.parts.get("plasticity")
    if plasticity and config.skill_gain == 0:
        raise NotModelled("the theory does not model the part plasticity where no skill is gained")

    read = {}
    for field in fields(config):
        name, value = field.name, getattr(config, field.name)
        if name in Settings.__dataclass_fields__:
            read[name] = value
        elif name not in ("season_length", "parts", *_UNSEEN) and value != field.default:
            raise NotModelled(f"the theory does not model {name}={value!r}, only {field.default!r}")
    read["max_population"] = cap
    read["plasticity"] = EvolvingPlasticity(**plasticity) if plasticity else None
    read["season_lengths"] = tuple(seasons.get("lengths") or [config.season_length] * 2)
    read["max_energy"] = float(config.max_energy or config.max_age)
    read["well_mixed"] = flag("well_mixed", well_mixed) or "mixing" in config.parts
    return Settings(**read, move_chance=real("move_chance", move_chance, 0, 1))

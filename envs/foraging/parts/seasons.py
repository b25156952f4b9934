"""A length of season for each type of food, fixed or random."""

from typing import Annotated

from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Between, Part, World

Length = Annotated[int, Between(1, 10**18)]


class Seasons(Part):
    lengths: tuple[Length, ...] | None = None  # steps, by type; None takes season_length for all
    random: bool = False  # each length is geometric, with that mean

    def season_ends(self, world: World, ends: bool) -> bool:
        length = world.season_length if self.lengths is None else self.lengths[world.season]
        if self.random:
            return bool(world.random() * length < 1)
        return bool(world.season_age >= length)

    def check(self, config: ForagingConfig) -> None:
        if self.lengths is not None and len(self.lengths) != config.food_types:
            types = config.food_types
            raise ValueError(f"lengths must have one for each of {types} types, got {self.lengths}")
        if self.lengths and config.season_length != ForagingConfig.season_length:
            raise ValueError(f"lengths replaces season_length={config.season_length}; give one")

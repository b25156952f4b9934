"""Each source is a stock that grows logistically up to `max_food`, and is lost if eaten bare."""

from typing import Annotated, Any

from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Between, Part, World


class Regrowth(Part):
    rate: Annotated[float, Between(0, 1)] = 0.5  # of growth in a step, while a stock is small
    # The chance in a step that an empty cell gets a new source, while any are missing.
    reseeding: Annotated[float, Between(0, 1)] = 0.0

    def before_step(self, world: World) -> None:
        for row in range(world.size):
            for column in range(world.size):
                stock = int(world.food[row, column])
                if 0 < stock < world.max_food:
                    growth = self.rate * stock * (1 - stock / world.max_food)
                    units = stock + int(growth + world.random())  # which is right on average
                    world.set_food(row, column, world.food_type(row, column), units)

    def refill(self, source: Any, world: World) -> None:
        if world.population > 0:  # the first sources come before the founders
            source.allowed &= self.reseeding > 0 and world.random() < self.reseeding
            source.units = 1


def greatest_sustainable_yield(config: ForagingConfig) -> float:
    """The most units that all the stocks together can grow in a step, on average."""
    capacity, half = config.max_food, config.max_food // 2
    rate: float = config.parts["regrowth"]["rate"]
    return config.food_sources * rate * half * (capacity - half) / capacity

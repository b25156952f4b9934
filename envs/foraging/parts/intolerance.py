"""One type of food harms each individual. Only eating tells which, so it pays to learn."""

from handaxe.envs.foraging.parts import Individual, Part, Trait, World


class Intolerance(Part):
    seasonal: bool = False  # as the season turns, so does everyone's harmful type

    harmful = Trait(low=0, high=1, initial=0, recorded=False)

    def at_birth(
        self, child: Individual, parent: Individual, mate: Individual, world: World
    ) -> None:
        child.harmful = world.integers(2)

    def after_eating(self, me: Individual, world: World) -> None:
        if me.food_type == (me.harmful + self.seasonal * world.season) % 2:
            me.energy -= 2 * world.food_energy  # what the meal gave, and as much again
            me.reward = -world.food_energy

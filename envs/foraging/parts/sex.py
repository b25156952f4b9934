"""Two parents for each child, who mate at random or like with like.

The world gives a child of two parents their mean aptitude, and each other heritable trait from one
of them. Segregation adds Gaussian noise to that mean, as in the infinitesimal model.
"""

from typing import Annotated

from handaxe.envs.foraging.parts import Between, Individual, Part, World

ALIKE = 0.02  # a search ends at a mate whose aptitude is this near
CANDIDATES = 200  # or else with the nearest of this many


class Sex(Part):
    assortment: Annotated[float, Between(0, 1)] = 0.0  # the chance of searching for a like mate
    segregation: Annotated[float, Between(0, 1)] = 0.02  # the standard deviation of that noise

    def choose_mate(self, me: Individual, world: World) -> Individual:
        if not world.all_others(me):
            return me
        mate = world.random_mate(me)
        if world.random() < self.assortment:
            gap, seen = abs(mate.aptitude - me.aptitude), 1
            while gap > ALIKE and seen < CANDIDATES:
                other, seen = world.random_mate(me), seen + 1
                if abs(other.aptitude - me.aptitude) < gap:
                    mate, gap = other, abs(other.aptitude - me.aptitude)
        return mate

    def at_birth(
        self, child: Individual, parent: Individual, mate: Individual, world: World
    ) -> None:
        if child.parent >= 0:  # founders have no parents
            child.aptitude += world.normal(0, self.segregation)

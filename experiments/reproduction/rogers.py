"""The part of `extensions.rogers`. Stored studies name it, and their seeds hash that name."""

from typing import Annotated

from handaxe.envs.foraging.parts import Between, Individual, Part, Trait, World


class Strategies(Part):
    """Each forager either innovates in every step or copies in every step. All begin innovating."""

    order = 1  # after `tools`, whose rates it sets
    switching: Annotated[float, Between(0, 1)] = 0.002  # the chance of a child of the other kind

    copier = Trait(low=0, high=1, initial=0, mutation=0)

    def at_birth(
        self, child: Individual, parent: Individual, mate: Individual, world: World
    ) -> None:
        if world.random() < self.switching:
            child.copier = 1 - child.copier
        child.tool_copying, child.tool_innovation = child.copier, 1 - child.copier

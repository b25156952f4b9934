"""Learning itself evolves: each individual's skill gain is heritable, and costs energy."""

from typing import Annotated

from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Between, Individual, Part, Trait, World


class Plasticity(Part):
    initial: Annotated[float, Between(0, 0.9)] = 0.05
    mutation: Annotated[float, Between(0, 1)] = 0.02
    cost: Annotated[float, Between(0)] = 0.0  # energy a step, for each unit of plasticity

    plasticity = Trait(low=0, high=0.9, initial="initial", mutation="mutation")

    def each_step(self, me: Individual, world: World) -> None:
        me.energy -= self.cost * me.plasticity

    def skill_gain(self, me: Individual, world: World, gain: float) -> float:
        return float(me.plasticity) if world.skill_gain else 0.0  # skill_gain=0 is the control

    def check(self, config: ForagingConfig) -> None:
        if config.skill_gain not in (0, ForagingConfig.skill_gain):
            raise ValueError(f"it replaces skill_gain={config.skill_gain}; set its initial instead")

"""Each forager carries an artifact, which it improves and copies, and which helps it to eat."""

import math
from typing import Annotated, Any, Literal

from handaxe.envs import ForagingConfig
from handaxe.envs.artifact.config import Length, Share, Spread
from handaxe.envs.artifact.rules import accepts, gaussian_trial, squared_distance
from handaxe.envs.foraging.parts import Between, Individual, Part, State, Trait, World


class Tools(Part):
    dimensions: Annotated[int, Between(1, 10_000)] = 10  # n
    sensitivity: Annotated[float, Between(0, infinite=True)] = 5.0  # λ
    step_size: Length = 0.1  # σ
    effect: Annotated[float, Between(0)] = 1.0  # success is scaled by exp(-effect·z²/n)
    innovation_rate: Share = 0.1  # the chance of a trial in each step
    copying_rate: Share = 0.0  # the chance of looking at another's tool in each step
    innovation_mutation: Share | None = None  # with one, even of 0, the rate is heritable
    copying_mutation: Share | None = None
    cost: Annotated[float, Between(0)] = 0.0  # energy for each trial
    copying: Literal["payoff", "random"] = "payoff"
    copy_error: Spread = 0.0
    optimum_drift: Spread = 0.0  # in each step of the world
    inherited: bool = True  # a child starts with its parent's tool, or else with a naive one
    naive_offset: Spread = 1.0  # how far each trait of a naive tool is from the optimum

    tool = Trait(size="dimensions", recorded=False)  # its offset from the optimum
    tool_distance = Trait(low=0)
    tool_innovation = Trait(0, 1, initial="innovation_rate", mutation="innovation_mutation")
    tool_copying = Trait(0, 1, initial="copying_rate", mutation="copying_mutation")
    trial: Any = State(shape=("dimensions",))

    def at_birth(
        self, child: Individual, parent: Individual, mate: Individual, world: World
    ) -> None:
        if self.inherited and child.parent >= 0:
            self.take(child, parent.tool)
        else:
            self.trial[:] = self.naive_offset
            self.take(child, self.trial)

    def before_step(self, world: World) -> None:
        if self.optimum_drift > 0:
            self.trial[:] = 0.0
            gaussian_trial(
                world.stream, self.dimensions, self.optimum_drift, 0.0, self.trial, self.trial
            )
            for forager in world.everyone():
                for trait in range(self.dimensions):
                    forager.tool[trait] += self.trial[trait]
                forager.tool_distance = math.sqrt(squared_distance(forager.tool))

    def each_step(self, me: Individual, world: World) -> None:
        # A rate that is not heritable follows its setting, which a schedule or a fork may change.
        if self.innovation_mutation is None:
            me.tool_innovation = self.innovation_rate
        if self.copying_mutation is None:
            me.tool_copying = self.copying_rate

        if world.random() < me.tool_innovation:
            me.energy -= self.cost
            gaussian_trial(world.stream, self.dimensions, self.step_size, 0.0, me.tool, self.trial)
            if self.prefers(me, self.trial, world):
                self.take(me, self.trial)
        if world.random() < me.tool_copying and world.others(me):
            model = world.choice(world.others(me)).tool
            if self.copying == "random" or self.prefers(me, model, world):
                if self.copy_error > 0:
                    error = self.copy_error
                    gaussian_trial(world.stream, self.dimensions, error, 0.0, model, self.trial)
                    model = self.trial
                self.take(me, model)

    def success_chance(self, me: Individual, world: World, chance: float) -> float:
        return chance * math.exp(-self.effect * me.tool_distance**2 / self.dimensions)

    def prefers(self, me: Individual, tool: Any, world: World) -> bool:
        gain = squared_distance(me.tool) - squared_distance(tool)
        return accepts(world.stream, self.sensitivity, gain)

    def take(self, me: Individual, tool: Any) -> None:
        for trait in range(self.dimensions):
            me.tool[trait] = tool[trait]
        me.tool_distance = math.sqrt(squared_distance(tool))

    def check(self, config: ForagingConfig) -> None:
        if config.immortal and not self.inherited:
            raise ValueError("inherited means nothing in an immortal world, where nobody is born")

    def idle_settings(self, config: ForagingConfig) -> dict[str, str]:
        innovates = self.innovation_rate > 0 or self.innovation_mutation is not None
        copies = self.copying_rate > 0 or self.copying_mutation is not None
        idle: dict[str, str] = {}
        if not innovates:
            idle |= dict.fromkeys(("step_size", "cost"), "innovation_rate is 0")
        if not copies:
            idle |= dict.fromkeys(("copying", "copy_error"), "copying_rate is 0")
        if not innovates and not (copies and self.copying == "payoff"):
            idle["sensitivity"] = "nobody compares two tools"
        return idle

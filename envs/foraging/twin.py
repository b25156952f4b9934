"""The foraging world in plain Python, to be read. Nothing else runs on it.

A test gives it the compiled world's random numbers, and the two must then agree at every step, in
every variant. Comments in capitals mark where the hooks of parts are called.
"""

import math
import random
from dataclasses import dataclass, replace
from typing import TypeVar

from handaxe.envs.foraging.config import ForagingConfig

MOVES = [(-1, 0), (0, -1), (0, 1), (1, 0)]  # north, west, east, south; action 4 eats
Cell = tuple[int, int]  # row, column
Item = TypeVar("Item")


@dataclass(eq=False)
class Forager:
    cell: Cell
    energy: float
    aptitude: float
    skill: float  # a place on the line along which the types of food lie
    age: int = 0
    id: int = -1
    parent: int = -1


@dataclass
class Source:
    type: int
    units: int
    unlocked: bool = False


class Twin:
    def __init__(self, config: ForagingConfig, luck: random.Random) -> None:
        self.config, self.luck = config, luck
        self.time = self.born = 0
        self.empty = [(row, column) for row in range(config.size) for column in range(config.size)]
        self.food: dict[Cell, Source] = {}
        self.foragers: list[Forager] = []
        self.refill()
        for _ in range(config.initial_population):
            energy = 0 if config.replaced else luck.randint(1, 50)
            cell = luck.randint(0, config.size - 1), luck.randint(0, config.size - 1)
            self.bear(Forager(cell, energy, config.initial_aptitude, config.initial_aptitude))

    def step(self, actions: dict[Forager, int]) -> dict[Forager, float]:
        """Returns each one's reward."""
        rewards = self.act(actions)  # after BEFORE_STEP and EACH_STEP
        self.refill()  # and here the census is taken
        if self.config.life_cycle == "continuous" and not self.config.immortal:
            self.turn_over()
        elif self.config.replaced and (self.time + 1) % self.config.generation_steps == 0:
            self.end_generation()
        self.time += 1  # after AFTER_STEP and SEASON_ENDS
        return rewards

    def act(self, actions: dict[Forager, int]) -> dict[Forager, float]:
        config, rewards = self.config, dict.fromkeys(self.foragers, 0.0)
        trying = [me for me in self.foragers if actions[me] == 4 and me.cell in self.food]
        skilled = [
            me
            for me in trying  # SUCCESS_CHANCE
            if config.skill_needed_to == "see"
            or self.happens(self.success(me, self.food[me.cell].type), me, "eating")
        ]
        queue = trying if config.locked_sources else skilled.copy()
        while queue:
            me = self.take_any(queue)
            if (source := self.food.get(me.cell)) is None:
                continue  # others have eaten it up
            source.unlocked |= config.locked_sources and me in skilled
            if me in skilled or source.unlocked:
                me.energy += config.food_energy
                gain = config.skill_gain  # SKILL_GAIN
                aim = self.position(source.type)
                me.skill = clipped(min(max(aim, me.skill - gain), me.skill + gain))
                rewards[me] = config.food_energy  # AFTER_EATING
                source.units -= 1
                if source.units == 0:
                    del self.food[me.cell]
                    self.empty.append(me.cell)
        for me in self.foragers:
            me.age += 1
            if actions[me] < 4:
                me.cell = self.beside(me.cell, *MOVES[actions[me]])
        return rewards

    def position(self, food_type: int) -> float:
        """The types lie evenly from 1 down to 0."""
        return 1 - food_type * (1 / max(self.config.food_types - 1, 1))

    def success(self, me: Forager, food_type: int) -> float:
        """The chance of eating, or of seeing, a type of food."""
        skill = 1 - abs(me.skill - self.position(food_type))
        if self.config.crowding != "none":
            crowd = max(math.log(sum(other.cell == me.cell for other in self.foragers)), 1)
            skill = skill / crowd if self.config.crowding == "hinders" else 1 - (1 - skill) / crowd
        return math.pow(skill, self.config.success_exponent)

    def refill(self) -> None:
        config = self.config
        season = self.time // config.season_length % config.food_types
        season = season if config.fixed_season is None else config.fixed_season
        while len(self.food) < config.food_sources:
            cell = self.take_any(self.empty)
            count = [source.type for source in self.food.values()].count
            others = [(season + later) % config.food_types for later in range(1, config.food_types)]
            short = count(season) < round(config.seasonal_share * config.food_sources)
            food_type = season if short or not others else min(others, key=count)
            units = self.luck.randint(1, config.max_food)
            self.food[cell] = Source(food_type, units)  # REFILL

    def turn_over(self) -> None:
        config, everyone = self.config, self.foragers
        dead = [me for me in everyone if self.happens(me.age / config.max_age, me, "death")]
        survivors = [me for me in everyone if me not in dead]  # DEATH_CHANCE
        children = []
        for me in survivors:
            chance = me.energy / (config.max_energy or config.max_age)  # BIRTH_CHANCE
            if me.energy > 1 and self.happens(chance, me, "birth"):
                me.energy /= 2
                children.append(replace(me))  # a copy of its parent, until it is born
        crowd = survivors + children
        while len(crowd) > config.max_population:
            self.take_any(crowd)
        shortfall = min(config.min_population - len(crowd), len(dead))
        fertile = [me for me in survivors if me.energy > 0] or survivors
        parents = [self.luck.choice(fertile) if fertile else None for _ in range(shortfall)]
        for parent in parents:
            replaced = self.take_any(dead)
            crowd.append(replace(parent or replaced, energy=self.luck.randint(1, 50)))
        self.foragers = [me for me in crowd if me in survivors]
        for child in crowd[len(self.foragers) :]:
            self.bear(child)  # CHOOSE_MATE, AT_BIRTH

    def end_generation(self) -> None:
        everyone = self.foragers
        fitness = [max(me.energy, 0) for me in everyone]  # FITNESS
        weights = fitness if any(fitness) else [1] * len(everyone)
        parents = self.luck.choices(everyone, weights, k=self.config.replaced)
        dead = everyone if len(parents) == len(everyone) else [self.luck.choice(everyone)]
        self.foragers = [me for me in everyone if me not in dead]
        for parent in parents:
            self.bear(replace(parent))  # CHOOSE_MATE, AT_BIRTH
        for me in self.foragers:
            me.energy = 0

    def bear(self, child: Forager) -> None:
        config = self.config
        if config.lamarckian and not config.neutral_aptitude:
            child.aptitude = child.skill
        mutation = config.aptitude_mutation * self.luck.uniform(-1, 1)
        child.aptitude = clipped(child.aptitude + mutation)
        child.skill = config.initial_aptitude if config.neutral_aptitude else child.aptitude
        child.age, child.parent, child.id = 0, child.id, self.born
        self.born += 1
        self.foragers.append(child)

    def observe(self, me: Forager) -> list[bool]:
        config, types = self.config, list(range(self.config.food_types))
        if config.skill_needed_to != "eat":
            types = [n for n in types if self.happens(self.success(me, n), me, f"seeing {n}")]
        food = {cell: source.type for cell, source in self.food.items() if source.type in types}
        here = [food.get(me.cell) == food_type for food_type in range(config.food_types)]
        bits = [any(here)] if config.types_look_alike else here
        bits += self.sectors(me.cell, set(food) if config.see_distant_food else set())
        if config.see_agents:
            others = {other.cell for other in self.foragers if other is not me}
            bits += [me.cell in others, *self.sectors(me.cell, others)]
        return bits  # OBSERVE

    def sectors(self, centre: Cell, cells: set[Cell]) -> list[bool]:
        """Whether any of `cells` is in view to the north, west, east and south."""
        found, reach = [False] * 4, range(-self.config.view_radius, self.config.view_radius + 1)
        for south, east in ((south, east) for south in reach for east in reach if south or east):
            if self.beside(centre, south, east) in cells:
                upright = abs(south) >= abs(east)
                found[(0 if south < 0 else 3) if upright else (1 if east < 0 else 2)] = True
        return found

    def beside(self, cell: Cell, south: int, east: int) -> Cell:
        return (cell[0] + south) % self.config.size, (cell[1] + east) % self.config.size

    def happens(self, chance: float, to: Forager, what: str) -> bool:
        return self.luck.random() < chance

    def take_any(self, items: list[Item]) -> Item:
        return items.pop(self.luck.randrange(len(items)))


def clipped(skill: float) -> float:
    return min(max(skill, 0.05), 0.95)

"""Four published models, each a part on the public interface.

All are run with `life_cycle="wright_fisher"`, `generation_steps=1` and `food_sources=0`.
"""

import math
from typing import Annotated, Any

import numpy as np

from handaxe.envs.foraging.parts import Between, Individual, Locus, Part, State, Trait, World

Chance = Annotated[float, Between(0, 1)]
Amount = Annotated[float, Between(0)]

WRONG, RIGHT, UNDECIDED = range(3)


class HintonNowlan(Part):
    """One setting of 20 switches is right. Learners guess at those that their genes leave open."""

    guesses: Annotated[int, Between(0)] = 1000
    # The fitness of a genome that is all right from birth: 20 in the paper, 1 in Stojić's code.
    born_right: Amount = 20.0
    shares: tuple[Chance, Chance, Chance] = (0.25, 0.25, 0.5)  # of the founders' alleles

    gene = Locus(alleles=3, initial="shares", size=20, recombination="one_point")

    def fitness(self, me: Individual, world: World, fitness: float) -> float:
        if np.any(me.gene == WRONG):
            return 1.0
        undecided = np.sum(me.gene == UNDECIDED)
        if undecided == 0:
            return self.born_right
        # The number of guesses up to the first success is geometric.
        needed = math.ceil(math.log(1 - world.random()) / math.log(1 - 0.5**undecided))
        return 1 + 19 * max(self.guesses - needed, 0) / max(self.guesses, 1)

    def choose_mate(self, me: Individual, world: World) -> Individual:
        return world.random_mate(me)


class Rogers(Part):
    """Individual learners pay to find the right behaviour. Social learners copy, for nothing."""

    benefit: Amount = 1.0  # b
    cost: Chance = 0.2  # c
    accuracy: Chance = 0.5  # p, the chance that an individual learner is right
    stability: Chance = 0.9  # v, the chance that what was right still is
    shared: bool = True  # one environment for all; otherwise each meets a change on its own

    social = Locus(initial=0.5, mutation=1e-4)
    right = Trait(0, 1)
    payoff = Trait(0)
    changed: Any = State(recorded=True)

    def before_step(self, world: World) -> None:
        self.changed = world.random() > self.stability

    def at_birth(
        self, child: Individual, parent: Individual, mate: Individual, world: World
    ) -> None:
        if not child.social:
            child.right = world.random() < self.accuracy
        elif child.parent >= 0:
            outdated = self.changed > 0 if self.shared else world.random() > self.stability
            child.right = 0.0 if outdated else world.choice(world.everyone()).right
        child.payoff = 1 + self.benefit * child.right - self.cost * (1 - child.social)

    def fitness(self, me: Individual, world: World, fitness: float) -> float:
        return float(me.payoff)


class Henrich(Part):
    """All copy the most skilled of the last generation, mostly for the worse."""

    loss: Amount = 5.0  # α
    spread: Amount = 1.0  # β, the scale of the Gumbel noise

    mastery = Trait()
    best: Any = State()

    def before_step(self, world: World) -> None:
        self.best = -math.inf
        for adult in world.everyone():
            self.best = max(self.best, adult.mastery)

    def at_birth(
        self, child: Individual, parent: Individual, mate: Individual, world: World
    ) -> None:
        child.mastery = world.gumbel(self.best - self.loss, self.spread)


class RamLibermanFeldman(Part):
    """A child has its parent's custom or any adult's. The season turns in every generation."""

    vertical: Chance = 0.5  # ρ, the chance of learning from the parent
    in_season: Amount = 1.0  # W
    out_of_season: Amount = 0.1  # w

    custom = Locus()

    def fitness(self, me: Individual, world: World, fitness: float) -> float:
        return self.in_season if me.custom == world.time % 2 else self.out_of_season

    def at_birth(
        self, child: Individual, parent: Individual, mate: Individual, world: World
    ) -> None:
        if child.parent >= 0 and world.random() > self.vertical:
            child.custom = world.choice(world.everyone()).custom

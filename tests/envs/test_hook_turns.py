"""Hooks that touch shared state take turns in a random order."""

import math

from worlds import still

from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Part, State, Trait
from handaxe.experiments import evolve


class FirstCome(Part):
    wins = Trait()
    first_born = Trait()
    left = State()

    def before_step(self, world):
        self.left = world.population // 2

    def each_step(self, me, world):
        me.wins += self.left > 0
        self.left -= 1


def test_nobody_is_always_served_first():
    steps, count = 400, 20
    wins = evolve(still(FirstCome, count), steps=steps, seed=1).individuals.wins
    assert wins.sum() == steps * count / 2
    assert (abs(wins - steps / 2) < 5 * math.sqrt(steps / 4)).all()  # in slot order: 0 or 400


class BirthOrder(Part):
    place = Trait()
    born = State()

    def before_step(self, world):
        self.born = 0

    def at_birth(self, child, parent, mate, world):
        child.place = self.born
        self.born += 1


def test_births_come_in_random_order_and_the_run_stays_as_it_was():
    plain, counted = (
        evolve(ForagingConfig(parts=parts), steps=300, seed=1).individuals
        for parts in ({}, {BirthOrder: {}})
    )
    assert counted[list(plain)].equals(plain)
    newborn = counted.query("age == 0")
    assert abs(newborn.place.corr(newborn.id)) < 5 / math.sqrt(len(newborn)) < 0.6


class ByName(Part):
    turn = Trait()
    done = Trait()
    turns = State(0.0)

    def each_step(self, me, world):
        me.turn, me.done = self.turns, getattr(me, "action", -1)
        for name in ("turns",):
            setattr(self, name, me.turn + 1)


def test_attributes_that_are_named_in_quotes_count_as_used():
    world = ForagingConfig(parts={ByName: {}}, life_cycle="wright_fisher", food_sources=0)
    assert world.actions_matter
    run = evolve(still(ByName, count=50), steps=1, seed=1, compiled=False)
    turns = run.individuals.turn.tolist()
    assert sorted(turns) == list(range(50)) != turns

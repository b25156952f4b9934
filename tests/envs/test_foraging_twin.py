"""The compiled world against its plain twin, which is given the same random numbers."""

import random

import numpy as np
import pytest
from configs import foraging_configs
from hypothesis import given
from hypothesis import strategies as st

from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.state import EXTENT
from handaxe.envs.foraging.twin import Twin
from handaxe.envs.streams import new_stream

pytestmark = pytest.mark.kernels

GOLDEN = 0x9E3779B97F4A7C15


def mixed(word):
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        word %= 2**64
        word = (word ^ word >> shift) * factor % 2**64
    return word ^ word >> 31


class Stream:
    def __init__(self, seed):
        self.word = int(new_stream(seed)[0])

    def bits(self):
        self.word += GOLDEN
        return mixed(self.word)

    def below(self, count):
        return self.bits() * count >> 64

    def randint(self, low, high):
        return low + self.below(high - low + 1)

    def choice(self, items):
        return items[self.below(len(items))]

    def choices(self, items, weights, k):
        points = [self.uniform(0, sum(weights)) for _ in range(k)]
        return [items[place] for place in np.searchsorted(np.cumsum(weights), points, "right")]

    def uniform(self, low, high):
        return low + (high - low) * ((self.bits() >> 11) / 2**53)


class LuckyTwin(Twin):
    """The core draws by slot, and takes from its lists in ways that save time."""

    def follow(self, world):
        living = world.individuals()
        self.slots = dict(zip(living["id"].tolist(), living["slot"].tolist(), strict=True))
        self.extent = int(world.core.tally[EXTENT])
        self.foragers.sort(key=lambda me: self.slots[me.id])
        self.key = self.luck.bits()

    def act(self, actions):
        self.key, self.order, self.turn, self.taking = self.luck.bits(), self.luck.bits(), 0, "turn"
        return super().act(actions)

    def refill(self):
        self.taking = "cell"
        super().refill()

    def turn_over(self):
        self.key, self.taking, self.children = self.luck.bits(), "victim", None
        super().turn_over()

    def happens(self, chance, to, what):
        pair, second = divmod(int(what[-1]), 2) if "seeing" in what else (0, what == "birth")
        bits = mixed(self.key + (self.slots[to.id] + (pair << 32)) * GOLDEN)
        return (bits % 2**32 if second else bits >> 32) / 2**32 < chance

    def take_any(self, items):
        if self.taking == "victim" and len(items) > self.config.max_population:
            return self.cull(items)
        end = -1 if self.taking == "cell" else 0
        if self.taking == "turn":
            place, self.turn = (
                mixed(self.order + self.turn * GOLDEN) * len(items) >> 64,
                self.turn + 1,
            )
        else:
            place = self.luck.below(len(items))
        items[place], items[end] = items[end], items[place]
        return items.pop(end)

    def cull(self, crowd):
        self.children = self.children or [me for me in crowd if me not in self.foragers]
        places = {self.slots[me.id]: me for me in self.foragers}
        places |= dict(enumerate(self.children, self.extent))
        while (
            victim := places.get(self.luck.below(self.extent + len(self.children)))
        ) not in crowd:
            pass
        crowd.remove(victim)


@given(
    foraging_configs(),
    st.sampled_from([None, None, 1]),
    st.sampled_from(["continuous", "continuous", "wright_fisher", "moran"]),
    st.integers(0, 2**32),
)
def test_both_have_one_trajectory(config, fixed_season, life_cycle, seed):
    if life_cycle != "continuous":
        changes = {"life_cycle": life_cycle, "generation_steps": 1 + seed % 4, "immortal": False}
        config = config.changed(changes | {"max_population": config.initial_population})
    config = config.changed({"fixed_season": fixed_season and config.food_types - 1})
    world, twin = ForagingWorld(config, seed), LuckyTwin(config, Stream(seed))
    rng = np.random.default_rng(seed)
    while world.population and world.time < 25:
        twin.follow(world)
        living, seen = world.individuals(), world.observations()[world.alive]
        names = ("id", "parent", "row", "column", "age", "energy", "aptitude", "skill")
        assert [*zip(*(living[name].tolist() for name in names), strict=True)] == [
            (me.id, me.parent, *me.cell, me.age, me.energy, me.aptitude, me.skill)
            for me in twin.foragers
        ]
        assert seen.tolist() == [twin.observe(me) for me in twin.foragers]
        food = {
            (kind, *cell): units for (kind, *cell), units in np.ndenumerate(world.food()) if units
        }
        assert food == {(own.type, *cell): own.units for cell, own in twin.food.items()}

        actions = rng.choice(5, world.slots, p=[0.1, 0.1, 0.1, 0.1, 0.6])
        rewards = twin.step({me: actions[twin.slots[me.id]] for me in twin.foragers})
        assert world.step(actions).rewards[living["slot"]].tolist() == list(rewards.values())
    assert world.population == len(twin.foragers)


def test_the_twin_runs_on_its_own_luck():
    twin = Twin(ForagingConfig(max_population=120, max_energy=100), random.Random(1))
    for _ in range(20):
        twin.step(dict.fromkeys(twin.foragers, 4))
    assert len(twin.foragers) == 120
    assert max(me.id for me in twin.foragers) > 200

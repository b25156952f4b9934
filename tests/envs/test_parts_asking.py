"""What hooks can ask of the world: draws, neighbours, and individuals by id."""

import numpy as np
import pytest
from configs import foraging_configs
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from worlds import EAT, FALSE_ALARM

from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.core import draws
from handaxe.envs.foraging.parts import Part, PartError, State, Trait
from handaxe.envs.streams import new_stream


def after_a_step(part, count=20_000, compiled=True, **settings):
    fields = {"initial_population": count, "max_population": count, "immortal": True}
    world = ForagingWorld(ForagingConfig(parts={part: settings}, **fields), 1, compiled=compiled)
    world.step(np.full(world.slots, EAT))
    return world.individuals()


def assert_shares(drawn, weights):
    weights, counts = np.array(weights), np.bincount(drawn.astype(int), minlength=len(weights))
    assert not counts[weights == 0].any()
    expected = weights[weights > 0] / weights.sum() * len(drawn)
    assert stats.chisquare(counts[weights > 0], expected).pvalue > FALSE_ALARM


class Draws(Part):
    mean: float = 3.0

    drawn = Trait(size=6)
    noise = Trait(size=6)

    def each_step(self, me, world):
        me.drawn[0] = world.poisson(self.mean)
        me.drawn[1] = world.choice(4)
        me.drawn[2] = world.choice(3, p=[0.2, 0.0, 0.8])
        me.drawn[3] = world.choice((2, 0, 1), np.array([1.0, 2.0, 3.0]))
        me.drawn[4] = world.choice(3, weights=(0, 1, 2.5))
        me.noise[:2] = world.random(2)
        me.noise[2:4] = world.uniform(-1, 3, size=(1, 2))[0]
        me.noise[4:] = world.normal(np.array([5.0, -5.0]), 2, size=2)


def test_draws_follow_their_laws():
    found = after_a_step(Draws)
    for column, weights in enumerate([[1] * 4, [2, 0, 8], [2, 3, 1], [0, 1, 2.5]], 1):
        assert_shares(found[f"drawn_{column}"], weights)
    laws = [stats.uniform()] * 2 + [stats.uniform(-1, 4)] * 2
    laws += [stats.norm(5, 2), stats.norm(-5, 2)]
    noise = np.array([found[f"noise_{column}"] for column in range(6)])
    for values, law in zip(noise, laws, strict=True):
        assert stats.kstest(values, law.cdf).pvalue > FALSE_ALARM
    largest = stats.norm.isf(FALSE_ALARM / 30) / noise.shape[1] ** 0.5
    assert np.abs(np.corrcoef(noise) - np.eye(6)).max() < largest


@pytest.mark.parametrize("mean", [0.3, 9.9, 10, 57.5, 1e9])
def test_poisson_has_its_law_at_any_mean(mean):
    drawn, law = after_a_step(Draws, 200_000, mean=mean)["drawn_0"], stats.poisson(mean)
    edges = np.unique(law.ppf([0.001, *np.linspace(0.04, 0.96, 24), 0.999]))
    shares = np.diff(law.cdf(edges), prepend=0, append=1)
    assert_shares(np.searchsorted(edges, drawn), shares)


def test_poisson_of_nothing_is_nothing():
    assert draws.poisson(new_stream(1) >> np.uint64(2), 0.0) == 0


class Neighbours(Part):
    radius: int = 1

    count = Trait()
    ids = Trait()
    last = Trait(initial=-1)
    parents_energy = Trait()

    def after_step(self, me, world):
        near = world.near(me, self.radius)
        me.count, me.ids = len(near), sum([other.id**2 for other in near])
        if near:
            me.last = near[-1].id
        parent = world.individual(me.parent)
        me.parents_energy = -1 if parent is None else parent.energy


@given(foraging_configs(), st.integers(0, 5), st.integers(0, 2**32))
def test_near_and_individual_find_whom_a_search_of_all_finds(config, radius, seed):
    world = ForagingWorld(config.changed({"parts": {Neighbours: {"radius": radius}}}), seed)
    rng = np.random.default_rng(seed)
    while world.population and world.time < 12:
        world.step(rng.integers(5, size=world.slots))
        living = world.individuals()
        gaps = np.abs([living[axis][:, None] - living[axis] for axis in ("row", "column")])
        near = (np.minimum(gaps, config.size - gaps) <= radius).all(axis=0)
        np.fill_diagonal(near, False)
        assert (living["count"] == near.sum(axis=1)).all()
        assert (living["ids"] == near @ living["id"] ** 2).all()
        assert ((living["last"][:, None] == living["id"]) & near).sum() == near.any(axis=1).sum()
        energies = dict(zip(living["id"], living["energy"], strict=True))
        assert living["parents_energy"].tolist() == [energies.get(n, -1) for n in living["parent"]]


class Admirers(Part):
    famous: float = 0.0

    fame = Trait()
    model = Trait(size=3)

    def at_birth(self, child, parent, mate, world):
        child.fame = child.id % 4 if child.id or not self.famous else self.famous
        child.model[0] = world.individual(5) is None

    def each_step(self, me, world):
        me.model[0] = world.choice(world.all_others(me), "fame").id
        me.model[1] = world.choice(world.everyone(), weights="fame").id
        me.model[2] = world.choice(world.near(me, 1), "fame").id


def test_a_trait_can_be_the_weights_of_a_choice():
    found = after_a_step(Admirers)
    for column in range(3):
        assert_shares(found[f"model_{column}"] % 4, [0, 1, 2, 3])
    assert (found["model_0"] != found["id"]).all()
    assert_shares(found["model_1"] // 1000, [1] * 20)


def test_one_who_has_nearly_all_the_weight_still_chooses_another():
    found = after_a_step(Admirers, 2000, famous=1e18)
    assert found["model_0"][0] % 4 > 0
    assert (found["model_0"][1:] == 0).all()


@pytest.mark.parametrize("part", [Draws, Neighbours, Admirers])
def test_python_gives_the_same_run(part):
    config = ForagingConfig(
        size=4, food_sources=9, view_radius=1, max_population=130, max_energy=60, parts={part: {}}
    )
    worlds = [ForagingWorld(config, 2, compiled=compiled) for compiled in (True, False)]
    for world in worlds:
        for step in range(6):
            world.step(np.arange(step, step + world.slots) % 5)
    np.testing.assert_equal(*(world.get_state() for world in worlds))


class Mistakes(Part):
    which: int = 0

    fame = Trait(initial=-1)
    weights = State(shape=3)

    def each_step(self, me, world):
        if self.which == 0:
            world.choice(2, [1.0, -1.0])
        if self.which == 1:
            world.choice(2, p=[0.5, 0.6])
        if self.which == 2:
            world.choice(2, self.weights)
        if self.which == 3:
            world.choice(3, self.weights)
        if self.which == 4:
            world.choice(world.everyone(), "fame")
        if self.which == 5:
            world.poisson(-1)
        if self.which == 6:
            world.near(me, 1.5)
        if self.which == 7:
            world.set_food(0, 0, 2, 1)
        if self.which == 8:
            world.set_food(0, 0, 1, -1)
        if self.which == 9:
            world.choice(2, [1.0, np.nan])


@pytest.mark.parametrize(
    ("which", "words"),
    [
        *enumerate(["negative", "sums to 1", "one weight for each", "above 0", "negative"]),
        *enumerate(["mean from 0", "whole number", "food_type", "units", "nan"], 5),
    ],
)
def test_a_bad_argument_is_refused_with_its_line(which, words):
    with pytest.raises(PartError, match=rf"(?s)asking.py., line \d+.*{words}.*\n +world\."):
        after_a_step(Mistakes, 5, which=which)
    with pytest.raises(ValueError, match=words):
        after_a_step(Mistakes, 5, compiled=False, which=which)


class MoreDraws(Part):
    noise = Trait(size=12)

    def each_step(self, me, world):
        pair = np.array([1.0, 3.0])
        me.noise[:2] = world.normal(pair, 0.5)
        me.noise[2:4] = world.uniform(0, pair)
        me.noise[4:6] = world.beta(pair, 2)
        me.noise[6:8] = world.gumbel(1, pair)
        me.noise[8] = world.beta(0.5, 4)
        me.noise[9] = world.exponential(3)
        me.noise[10] = world.standard_normal()
        me.noise[11] = world.integers(-2, 3) + world.random()


def test_each_element_of_an_array_gets_a_draw_of_its_own():
    laws = [stats.norm(1, 0.5), stats.norm(3, 0.5), stats.uniform(0, 1), stats.uniform(0, 3)]
    laws += [stats.beta(1, 2), stats.beta(3, 2), stats.gumbel_r(1, 1), stats.gumbel_r(1, 3)]
    laws += [stats.beta(0.5, 4), stats.expon(0, 3), stats.norm(), stats.uniform(-2, 5)]
    found = after_a_step(MoreDraws)
    noise = np.array([found[f"noise_{column}"] for column in range(12)])
    for values, law in zip(noise, laws, strict=True):
        assert stats.kstest(values, law.cdf).pvalue > FALSE_ALARM
    largest = stats.norm.isf(FALSE_ALARM / 132) / noise.shape[1] ** 0.5
    assert np.abs(np.corrcoef(noise) - np.eye(12)).max() < largest

    compiled, in_python = (after_a_step(MoreDraws, 20, way) for way in (True, False))
    for column in range(12):
        assert compiled[f"noise_{column}"] == pytest.approx(in_python[f"noise_{column}"])

"""Several foods, food that hooks place, and the parts `regrowth` and `patches`."""

import pickle

import numpy as np
import pytest
from configs import foraging_configs
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from worlds import EAT, FALSE_ALARM, NORTH, all_do, assert_binomial, built

from handaxe import theory
from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.parts import Part, PartError, State
from handaxe.envs.foraging.parts.regrowth import greatest_sustainable_yield
from handaxe.experiments import Evolution, evolve

ALONE = {"initial_population": 1, "max_population": 1, "immortal": True}


@pytest.mark.parametrize(("food_type", "competence"), [(0, 0.6), (1, 0.9), (2, 0.4)])
def test_competence_falls_with_the_distance_from_a_food(food_type, competence):
    count, food = 40_000, [(food_type, 4, 4, 10**6)]
    world = built(count, food, traits={"skill": 0.6}, food_types=3)
    fed = all_do(world, EAT).rewards > 0
    assert_binomial(fed.sum(), count, competence**2, not_chance=competence**2 + 0.03)
    assert world.trait("skill")[fed] == pytest.approx([0.8, 0.5, 0.4][food_type])
    assert (world.trait(f"eaten_{food_type}") == fed).all()


def test_the_seasons_go_round_and_the_rest_is_shared_evenly():
    parts = {"seasons": {"lengths": (1, 2, 3, 1)}}
    config = ForagingConfig(food_types=4, seasonal_share=0.25, parts=parts)
    assert np.count_nonzero(ForagingWorld(config, 1).food(), axis=(1, 2)).tolist() == [100] * 4
    seasons = evolve(config, steps=9, seed=1, record_every=1).history.season
    assert seasons.tolist() == [0, 1, 1, 2, 2, 2, 3, 0, 1]


@pytest.mark.parametrize("types", [1, 3, 8])
def test_a_run_counts_each_food_and_can_be_resumed(types):
    config = ForagingConfig(food_types=types, max_food=3, max_population=300, see_agents=True)
    config = config.changed({"season_length": 5} if types > 1 else {})
    first, second = (Evolution(config, seed=seed, diets=True) for seed in (1, 2))
    first.advance(30)
    second.set_state(first.get_state())
    first.advance(30), second.advance(30)
    run, eaten = first.result(), [f"eaten_{food_type}" for food_type in range(types)]
    assert run.history.equals(second.result().history)
    for table in (run.history, run.diets, run.individuals):
        assert [name for name in table if name.startswith("eaten")] == eaten
    assert run.diets[eaten].sum().tolist() == run.history[eaten].iloc[-1].tolist()
    assert run.history[eaten].iloc[-1].all()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"food_types": 9}, "food_types must be"),
        ({"food_types": 3, "fixed_season": 3}, "fixed_season must be below food_types=3"),
        ({"food_types": 3, "parts": {"seasons": {"lengths": (5, 5)}}}, "each of 3 types"),
        ({"parts": {"patches": {"across": 5, "gap": 4}}}, "do not fit size=20"),
    ],
)
def test_what_makes_no_world_is_refused(fields, words):
    with pytest.raises(ValueError, match=words):
        ForagingConfig(**fields)


def test_the_theory_refuses_other_numbers_of_foods():
    with pytest.raises(theory.NotModelled, match="food_types=3"):
        theory.foraging(food_types=3)


class Gardeners(Part):
    """It sets food from most hooks, and keeps its own map of what it last left in each cell."""

    misread = State()

    def garden(self, row, column, world):
        food_type, units = world.integers(world.food_types), world.integers(3)
        world.set_food(row, column, food_type, units)
        self.misread += world.food[row % world.size, column % world.size] != units
        self.misread += world.food_type(row, column) != (food_type if units else -1)

    def at_start(self, world):
        self.garden(-1, 0, world)

    def each_step(self, me, world):
        if world.random() < 0.2:
            self.garden(me.row, me.column + 1, world)

    def after_eating(self, me, world):
        if world.random() < 0.5:
            self.garden(me.row, me.column, world)

    def refill(self, source, world):
        source.allowed = world.random() < 0.7

    def at_birth(self, child, parent, mate, world):
        self.garden(child.row, child.column, world)


@given(foraging_configs(), st.integers(0, 2**32))
def test_a_world_stays_sound_however_hooks_set_food(config, seed):
    """`set_state` works out afresh what is in sight, which cells are empty, and so on."""
    config = config.changed({"parts": {Gardeners: {}}})
    world, rng = ForagingWorld(config, seed), np.random.default_rng(seed)
    in_python = ForagingWorld(config, seed, compiled=False)
    while world.population and world.time < 10:
        actions = rng.choice(5, world.slots, p=[0.1, 0.1, 0.1, 0.1, 0.6])
        world.step(actions), in_python.step(actions)
        world.set_state(world.get_state())
        world = pickle.loads(pickle.dumps(world)) if world.time == 5 else world
    assert world.state_of(next(iter(config.parts)))["misread"] == 0
    np.testing.assert_equal(world.get_state(), in_python.get_state())


def test_food_that_is_placed_before_the_meal_is_what_is_eaten():
    class Waiter(Part):
        def each_step(self, me, world):
            world.set_food(me.row, me.column, 1, 2 - 2 * world.time)

    world = built(food=[(0, 4, 4, 9)], success_exponent=0, parts={Waiter: {}})
    assert [all_do(world, EAT).rewards[0] for _ in range(2)] == [10, 0]
    assert (world.trait("eaten_0"), world.trait("eaten_1"), world.food().sum()) == (0, 1, 0)


def test_food_cannot_be_set_once_it_has_been_observed():
    class Late(Part):
        def observe(self, me, world):
            world.set_food(0, 0, 0, 1)

    with pytest.raises(PartError, match="cannot be called in observe"):
        built(parts={Late: {}})


def stocks(units, **settings):
    """A full grid of stocks of at most 25 units, and someone who does not eat."""
    fields = {"size": 100, "food_sources": 10_000, "max_food": 25} | ALONE
    world = ForagingWorld(ForagingConfig(parts={"regrowth": settings}, **fields), 1)
    world.set_food(np.broadcast_to([[[0]], [[units]]], (2, 100, 100)))
    return world


@pytest.mark.parametrize("units", [1, 12, 24, 25])
def test_a_stock_grows_logistically_on_average(units):
    all_do(world := stocks(units, rate=0.9), NORTH)
    growth, expected = world.food()[1] - units, 0.9 * units * (1 - units / 25)
    assert set(np.unique(growth)) <= {np.floor(expected), np.ceil(expected)}
    rounded_up = (growth > expected).sum()
    assert_binomial(rounded_up, 10_000, expected % 1, not_chance=expected % 1 + 0.05)


def test_the_greatest_sustainable_yield_is_what_the_best_stock_grows():
    grown = []
    for units in range(1, 26):
        all_do(world := stocks(units, rate=1.0), NORTH)
        grown.append(world.food().sum() - 10_000 * units)
    error = stats.norm.isf(FALSE_ALARM / 4) * 0.5 * 10_000**0.5
    assert max(grown) == pytest.approx(greatest_sustainable_yield(world.config), abs=error)
    assert error < 10_000 * (25 / 4 - 12 * 13 / 25) * 3  # so the next best stock would fail


def test_a_stock_that_is_eaten_bare_is_lost_unless_it_is_reseeded():
    fields = {"size": 1, "view_radius": 0, "food_sources": 1, "success_exponent": 0}
    for eaters, lasts in [(2, True), (9, False)]:
        world = built(eaters, [(0, 0, 0, 25)], parts={"regrowth": {}}, **fields)
        for _ in range(200):
            all_do(world, EAT)
        assert world.food().any() == lasts
    all_do(world := stocks(0, reseeding=0.1), NORTH)
    assert_binomial(world.food().sum(), 10_000, 0.1, not_chance=0.13)


def test_patches_have_their_own_foods_and_barren_gaps():
    parts = {"patches": {"across": 2, "gap": 1}}
    config = ForagingConfig(size=7, food_sources=49, food_types=3, max_food=2, parts=parts)
    world = Evolution(config, seed=1)
    for steps in (0, 60):
        world.advance(steps)
        food = world.world.food()
        drawn = np.where(food.any(axis=0), food.argmax(axis=0).astype(str), ".")
        assert list(map("".join, drawn)) == [*["000.11."] * 3, ".......", *["222.00."] * 2, "." * 7]


def test_impure_patches_have_some_of_the_season():
    config = ForagingConfig(size=100, food_sources=4000, parts={"patches": {"purity": 0.6}})
    food = ForagingWorld(config, 1).food()
    assert (np.count_nonzero(food), food[1, :50, :50].sum()) == (4000, 0)
    patch = food[:, :50, 50:] > 0
    assert_binomial(patch[1].sum(), patch.sum(), 0.6, not_chance=0.75)

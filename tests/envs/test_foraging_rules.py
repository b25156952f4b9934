"""Each observation bit, action and feeding rule, in a world built to show it."""

import itertools

import numpy as np
import pytest
from worlds import EAST, EAT, NORTH, SOUTH, WEST, all_do, assert_binomial, assert_uniform, built

from handaxe.envs import ForagingConfig, ForagingWorld

pytestmark = pytest.mark.kernels

PLENTY = 10**6
# What an agent in the middle sees of one source in each cell: a sector, or "." for nothing.
SECTORS = """
    .........
    .NNNNNNN.
    .WNNNNNE.
    .WWNNNEE.
    .WWW.EEE.
    .WWSSSEE.
    .WSSSSSE.
    .SSSSSSS.
    .........
""".split()  # noqa: SIM905


@pytest.mark.parametrize("food_type", [0, 1])
@pytest.mark.parametrize("shift", [0, 4, 5])
def test_each_source_sets_the_bit_of_its_sector_also_across_the_edge(food_type, shift):
    home = (4 + shift) % 9
    world = built(traits={"row": home, "column": home})
    for row, column in itertools.product(range(9), repeat=2):
        food = np.zeros((2, 9, 9), int)
        food[food_type, (row + shift) % 9, (column + shift) % 9] = 3
        world.set_food(food)
        here = [(row, column) == (4, 4) and food_type == kind for kind in (0, 1)]
        assert world.observations()[0].tolist() == here + [
            SECTORS[row][column] == s for s in "NWES"
        ]


@pytest.mark.parametrize(("radius", "seen"), [(0, 0), (1, 0), (2, 1)])
def test_the_view_ends_at_its_radius(radius, seen):
    assert built(food=[(0, 2, 4, 1)], view_radius=radius).observations().sum() == seen


@pytest.mark.parametrize(
    ("action", "start", "end"),
    [
        (NORTH, (4, 4), (3, 4)),
        (WEST, (4, 4), (4, 3)),
        (EAST, (4, 4), (4, 5)),
        (SOUTH, (4, 4), (5, 4)),
        (EAT, (4, 4), (4, 4)),
        (NORTH, (0, 0), (8, 0)),
        (WEST, (0, 0), (0, 8)),
        (EAST, (8, 8), (8, 0)),
        (SOUTH, (8, 8), (0, 8)),
    ],
)
def test_moving_and_failing_cost_nothing(action, start, end):
    world = built(traits={"row": start[0], "column": start[1], "energy": 7, "skill": 0.6})
    assert all_do(world, action).rewards[0] == 0
    after = [world.trait(name)[0] for name in ("row", "column", "energy", "skill", "age")]
    assert after == [*end, 7, 0.6, 1]


@pytest.mark.parametrize(
    ("food_type", "skill", "after"), [(0, 0.5, 0.7), (1, 0.5, 0.3), (0, 0.9, 0.95), (1, 0.1, 0.05)]
)
def test_a_meal_gives_energy_and_skill_but_not_aptitude(food_type, skill, after):
    traits = {"energy": 1, "skill": skill, "aptitude": 0.4}
    world = built(food=[(food_type, 4, 4, 2)], traits=traits, success_exponent=0, food_energy=3)
    assert all_do(world, EAT).rewards[0] == 3
    assert world.food().sum() == world.food()[food_type, 4, 4] == 1
    assert (world.trait("energy")[0], world.trait("aptitude")[0]) == (4, 0.4)
    assert world.trait("skill")[0] == pytest.approx(after)
    assert [world.trait(f"eaten_{kind}")[0] for kind in (0, 1)] == [food_type == 0, food_type == 1]
    assert not all_do(world, EAT).observations.any()
    assert all_do(world, EAT).rewards[0] == 0


@pytest.mark.parametrize("exponent", [0.5, 1, 2, 3])
@pytest.mark.parametrize(("food_type", "skill_for_it"), [(0, 0.7), (1, 0.3)])
def test_eating_succeeds_with_skill_to_the_power_q(exponent, food_type, skill_for_it):
    agents = 100_000
    food = [(food_type, 4, 4, PLENTY)]
    world = built(agents, food, traits={"skill": 0.7}, success_exponent=exponent)
    fed = np.count_nonzero(all_do(world, EAT).rewards)
    assert_binomial(fed, agents, skill_for_it**exponent, not_chance=skill_for_it**exponent + 0.02)


def test_the_last_units_go_to_a_fresh_uniform_choice_of_eaters():
    world = built(5, [(0, 4, 4, 2)], success_exponent=0)
    food, pairs = world.food(), dict.fromkeys(itertools.combinations(range(5), 2), 0)
    for _ in range(2000):
        world.set_food(food)
        pairs[tuple(np.flatnonzero(all_do(world, EAT).rewards))] += 1
    assert_uniform(list(pairs.values()))


def test_new_sources_are_uniform_in_place_and_amount():
    world = built(size=5, view_radius=1, food_sources=3, max_food=4)
    places, amounts = np.zeros((5, 5), int), np.zeros(5, int)
    for _ in range(1500):
        world.set_food(np.zeros((2, 5, 5)))
        all_do(world, NORTH)
        food = world.food().sum(axis=0)
        places += food > 0
        np.add.at(amounts, food[food > 0], 1)
    assert places.sum() == 3 * 1500
    assert_uniform(places)
    assert_uniform(amounts[1:])


@pytest.mark.parametrize(
    ("fixed", "types"), [(None, [0, 0, 0, 1, 1, 1, 0]), (0, [0] * 7), (1, [1] * 7)]
)
def test_a_step_refills_with_the_type_of_its_own_season(fixed, types):
    world = built(food_sources=10, season_length=3, fixed_season=fixed)
    for food_type in types:
        world.set_food(np.zeros((2, 9, 9)))
        assert world.season == food_type
        all_do(world, NORTH)
        assert np.count_nonzero(world.food()[food_type]) == np.count_nonzero(world.food()) == 10


def test_standing_food_outlasts_its_season():
    world = ForagingWorld(ForagingConfig(season_length=1, immortal=True), 0)
    before = world.food()
    all_do(world, NORTH), all_do(world, NORTH)
    assert (world.food() == before).all()
    assert before[0].all()


@pytest.mark.parametrize(
    ("standing", "after"), [((0, 0), [8, 2]), ((0, 5), [5, 5]), ((9, 0), [9, 1])]
)
def test_the_refill_goes_to_the_type_below_its_target(standing, after):
    food = [(kind, kind, column, 1) for kind in (0, 1) for column in range(standing[kind])]
    world = built(food=food, food_sources=10, seasonal_share=0.8)
    all_do(world, NORTH)
    assert np.count_nonzero(world.food(), axis=(1, 2)).tolist() == after


def test_founders_are_spread_uniformly():
    founders = 50_000
    world = ForagingWorld(ForagingConfig(initial_population=founders, max_population=founders), 0)
    assert_uniform(np.bincount(world.trait("row") * 20 + world.trait("column"), minlength=400))
    energies, counts = np.unique(world.trait("energy"), return_counts=True)
    assert energies.tolist() == list(range(1, 51))
    assert_uniform(counts)
    counts, _ = np.histogram(world.trait("aptitude"), bins=20, range=(0.65, 0.75))
    assert counts.sum() == founders
    assert_uniform(counts)
    assert (world.trait("skill") == world.trait("aptitude")).all()
    assert (world.trait("parent") == -1).all()


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([0, 5, 0], "slot 1 .* got 5"),
        ([0, 0, -1], "slot 2 .* got -1"),
        ([np.nan, 0, 0], "slot 0 .* got nan"),
        ([0, 1.5, 0], "slot 1 .* got 1.5"),
        ([0, 0], r"shape \(3,\)"),
        (["eat"] * 3, "whole numbers"),
    ],
)
def test_a_bad_action_is_named_and_changes_nothing(actions, message):
    world = built(3)
    before = world.get_state()
    with pytest.raises(ValueError, match=message):
        world.step(actions)
    np.testing.assert_equal(world.get_state(), before)


@pytest.mark.parametrize(
    ("slots", "traits", "message"),
    [
        ([0], {"row": 9}, "row must be whole numbers from 0 to 8, got 9"),
        ([0], {"energy": 5, "skill": np.nan}, "skill .* got nan"),
        ([0], {"skil": 0.5}, "did you mean 'skill'"),
        ([3], {"age": 1}, "slots"),
        ([0, 1], {"age": [1, 2, 3]}, "age must be one value or 2"),
    ],
)
def test_a_bad_trait_is_named_and_changes_nothing(slots, traits, message):
    world = built(3)
    before = world.get_state()
    with pytest.raises(ValueError, match=message):
        world.set_traits(slots, **traits)
    np.testing.assert_equal(world.get_state(), before)

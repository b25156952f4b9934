"""What holds in every world, checked against slow and plain calculations."""

import copy
import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
from configs import foraging_configs
from hypothesis import given
from hypothesis import strategies as st

from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.state import obituary_of

pytestmark = pytest.mark.kernels

seeds = st.integers(0, 2**32)


def hungry_actions(world, rng):
    return rng.choice(5, world.slots, p=[0.1, 0.1, 0.1, 0.1, 0.6])


def life(world, seed, steps=30):
    """Step a world, and yield what it was before each step with what the step did."""
    rng = np.random.default_rng(seed)
    while world.population and world.time < steps:
        before = copy.deepcopy(world)
        yield before, world.step(hungry_actions(world, rng))


def in_sectors(occupied, radius):
    """[row, column, sector]: whether any occupied cell lies to the north, west, east, south."""
    seen = np.zeros((*occupied.shape, 4), bool)
    for south, east in itertools.product(range(-radius, radius + 1), repeat=2):
        if south or east:
            sector = 3 * (south > 0) if abs(south) >= abs(east) else 1 + (east > 0)
            seen[..., sector] |= np.roll(occupied, (-south, -east), axis=(0, 1))
    return seen


def everything_in_view(world):
    config, living, food = world.config, world.individuals(), world.food() > 0
    crowd = np.zeros_like(food[0], int)
    np.add.at(crowd, (living["row"], living["column"]), 1)
    layers = [food.any(axis=0)] if config.types_look_alike else [*food]
    layers.append(in_sectors(food.any(axis=0), config.view_radius) & config.see_distant_food)
    if config.see_agents:
        layers += [crowd > 1, in_sectors(crowd > 0, config.view_radius)]
    expected = np.zeros((world.slots, config.inputs))
    expected[living["slot"]] = np.dstack(layers)[living["row"], living["column"]]
    return expected


@given(foraging_configs(), seeds)
def test_observations_equal_a_fresh_look_at_the_grid(config, seed):
    if config.skill_needed_to != "eat":
        config = replace(config, success_exponent=0)  # nothing is overlooked
    world = ForagingWorld(config, seed)
    for _, step in life(world, seed):
        assert (step.observations == everything_in_view(world)).all()


@given(foraging_configs(), seeds)
def test_food_is_accounted_for(config, seed):
    world = ForagingWorld(config, seed)
    for before, step in life(world, seed):
        left = before.food().sum(axis=0)
        fed = step.rewards > 0
        np.subtract.at(left, (before.trait("row")[fed], before.trait("column")[fed]), 1)
        assert left.min() >= 0
        assert (world.food() * (left > 0) == (before.food() > 0) * left).all()
        assert world.food().max() <= config.max_food
        assert np.count_nonzero(world.food()) == config.food_sources


@given(foraging_configs(min_population=0), seeds)
def test_energy_is_only_gained_by_eating_and_shared_by_birth(config, seed):
    world = ForagingWorld(config, seed)
    for before, step in life(world, seed):
        earned, energy = before.trait("energy") + step.rewards, world.trait("energy")
        assert set(step.rewards[before.alive]) <= {0, config.food_energy}
        assert not step.rewards[~before.alive].any()
        assert (energy[step.children] == earned[step.parents] / 2).all()
        survived, bore = before.alive & ~step.died, np.isin(np.arange(world.slots), step.parents)
        assert (energy == earned / 2)[survived & bore].all()
        unchanged = energy == earned
        if world.population == config.max_population:
            unchanged |= energy == earned / 2  # the child was culled
        assert unchanged[survived & ~bore].all()


@given(foraging_configs(), seeds)
def test_the_cap_holds_and_every_id_has_one_life(config, seed):
    world = ForagingWorld(config, seed, first_id=500, obituaries=True)
    known = set(world.individuals()["id"])
    for before, step in life(world, seed):
        assert (
            config.min_population <= world.population == step.alive.sum() <= config.max_population
        )
        survived, ids = before.alive & ~step.died, world.trait("id")
        assert sorted([*np.flatnonzero(survived), *step.children]) == [*np.flatnonzero(step.alive)]
        assert (ids == before.trait("id"))[survived].all()
        assert len(set(ids[step.children]) - known) == step.children.size
        known.update(ids[step.children])
        assert (world.trait("parent")[step.children] == before.trait("id")[step.parents]).all()
        moved_out = step.children != step.parents
        assert not np.isin(step.children[moved_out], step.parents).any()
        dead = world.take_obituaries()[:, obituary_of(config).index("id")]
        assert dead.tolist() == before.trait("id")[step.died].tolist()
    assert known == set(range(500, 500 + len(known)))


@given(foraging_configs(min_population=1), seeds)
def test_a_copy_a_pickle_and_a_saved_state_have_the_same_future(config, seed):
    world = ForagingWorld(config, seed)
    list(life(world, seed, steps=10))
    restored = ForagingWorld(config, seed + 1)
    restored.set_state(world.get_state())
    twins = [copy.deepcopy(world), pickle.loads(pickle.dumps(world)), restored]
    future = [step for _, step in life(world, seed)]
    for twin in twins:
        np.testing.assert_equal([step for _, step in life(twin, seed)], future)


@given(foraging_configs(skill_needed_to="eat", min_population=0), seeds)
def test_migrants_arrive_whole_and_are_seen(config, seed):
    home, abroad = ForagingWorld(config, seed), ForagingWorld(config, seed + 1, first_id=10**6)
    list(life(home, seed, steps=1))
    leaving = home.individuals()["slot"][: config.initial_population : 2]
    abroad.emigrate(np.arange(leaving.size))
    traits = {name: home.trait(name)[leaving] for name in ("id", "age", "energy", "skill", "row")}
    slots = abroad.immigrate(home.emigrate(leaving))
    np.testing.assert_equal({name: abroad.trait(name)[slots] for name in traits}, traits)
    for world in (home, abroad):
        assert world.population == world.alive.sum()
        assert (world.observations() == everything_in_view(world)).all()


def test_a_running_world_takes_new_rules_but_not_a_new_shape():
    world = ForagingWorld(ForagingConfig(), 0)
    world.reconfigure(ForagingConfig(fixed_season=1))
    assert world.season == 1
    with pytest.raises(ValueError, match="view_radius cannot change"):
        world.reconfigure(ForagingConfig(view_radius=1))
    with pytest.raises(ValueError, match="saved food must be"):
        world.set_state(ForagingWorld(ForagingConfig(size=21), 0).get_state())

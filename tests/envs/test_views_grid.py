"""`observation="grid"`, against a window cut from the whole world."""

import pickle

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env

from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.parts import Cue, Part

SMALL = {"size": 7, "view_radius": 2, "food_sources": 20, "max_food": 4, "seasonal_share": 0.4}
SMALL |= {"food_types": 3}
PEOPLED = SMALL | {"initial_population": 20, "max_population": 30, "max_age": 15, "max_energy": 50}


class Hunger(Part):
    hungry = Cue()

    def observe(self, me, world):
        me.hungry = me.energy < 25


def window(world, slot):
    config, living = world.config, world.individuals()
    if not world.alive[slot]:
        return 0
    food, others = world.food() / config.max_food, np.zeros((1, config.size, config.size))
    for other, row, column in zip(living["slot"], living["row"], living["column"], strict=True):
        others[0, row, column] = max(others[0, row, column], other != slot)
    row, column = world.trait("row")[slot], world.trait("column")[slot]
    if not config.see_distant_food:
        food *= np.outer(*(np.arange(config.size) == place for place in (row, column)))
    channels = [food.sum(axis=0, keepdims=True) if config.types_look_alike else food, others]
    if config.parts:
        channels.append(np.full_like(others, world.trait("energy")[slot] < 25))
    reach = np.arange(-config.view_radius, config.view_radius + 1)
    cut = np.ix_((row + reach) % config.size, (column + reach) % config.size)
    return np.moveaxis(np.concatenate(channels), 0, -1)[cut].astype(np.float32)


@pytest.mark.parametrize(
    "fields", [{}, {"types_look_alike": True}, {"see_distant_food": False}, {"parts": {Hunger: {}}}]
)
@pytest.mark.parametrize("name", ["Foraging", "ForagingSlots"])
def test_each_of_a_population_sees_its_window(name, fields):
    env = pettingzoo.make("parallel", f"handaxe/{name}-v0", observation="grid", **PEOPLED | fields)
    seen, rng, deaths = env.reset(seed=1)[0], np.random.default_rng(1), 0
    for _ in range(12):
        world = env.unwrapped.world
        living = world.individuals()
        slots = dict(zip(living["id"], living["slot"], strict=True))
        for agent, grid in seen.items():
            assert grid in env.observation_space(agent)
            number = int(agent.split("_")[1])
            if name == "ForagingSlots":
                assert (grid[..., -1] == world.alive[number]).all()
                assert (grid[..., :-1] == window(world, number)).all()
            else:
                assert (grid == (window(world, slots[number]) if number in slots else 0)).all()
        seen = env.step({agent: rng.integers(5) for agent in env.agents})[0]
        deaths += world.core.agents.died.sum()
    assert deaths > 10


def test_a_lone_forager_sees_its_window_in_single_and_vector_views():
    env = gymnasium.make("handaxe/Forager-v0", observation="grid", **SMALL).unwrapped
    check_env(env, skip_render_check=True)
    envs = gymnasium.make_vec("handaxe/Forager-v0", 3, observation="grid", **SMALL)
    world, grid, grids = ForagingWorld(env.config, 5), env.reset(seed=5)[0], envs.reset(seed=4)[0]
    for action in np.random.default_rng(0).integers(5, size=40):
        assert (grid == window(world, 0)).all()
        assert (grids[1] == grid).all()
        env = pickle.loads(pickle.dumps(env))
        world.step([action])
        grid, grids = env.step(action)[0], envs.step(np.full(3, action))[0]


def test_a_forager_sees_its_companions():
    env = gymnasium.make("handaxe/Forager-v0", observation="grid", companions=15, **SMALL)
    env.reset(seed=1)
    for action in range(5):
        grid = env.step(action)[0]
        assert (grid == window(env.unwrapped.batch.episodes[0].world, 0)).all()
    assert grid[..., 3].any()


def test_the_rows_of_stable_baselines_see_their_windows():
    sb3 = pytest.importorskip("stable_baselines3")
    from handaxe.agents.sb3 import ForagingVecEnv

    env = ForagingVecEnv(ForagingConfig(**PEOPLED), observation="grid")
    sb3.PPO("MlpPolicy", env, n_steps=8, batch_size=60, n_epochs=1, seed=1).learn(240)
    grids = env.step(np.full(30, 4))[0]
    assert all((grid == window(env.world, slot)).all() for slot, grid in enumerate(grids))


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"observation": "pixels"}, "observation must be"),
        ({"observation": "grid", "skill_needed_to": "see"}, "skill_needed_to='see'"),
    ],
)
def test_what_a_grid_cannot_show_is_refused(keywords, words):
    with pytest.raises(ValueError, match=words):
        gymnasium.make("handaxe/Forager-v0", **keywords)

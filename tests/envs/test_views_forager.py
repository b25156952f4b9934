from dataclasses import asdict

import numpy as np
import pytest
from configs import foraging_configs
from hypothesis import given
from hypothesis import strategies as st
from view_helpers import SMALL, play, single, vector

from handaxe.agents import LEARNERS, LearnerSpec, make_learner
from handaxe.envs import ForagingWorld
from handaxe.envs.foraging.parts.plasticity import Plasticity

NORTH, WEST, EAST, SOUTH, EAT = range(5)
ALONE = {"initial_population": 1, "max_population": 1, "min_population": 0, "immortal": True}
ALONE |= {"max_age": 1000, "max_energy": None, "lamarckian": False, "crowding": "none"}


class Eaters:
    """Companions that stay where they are, and eat."""

    def __init__(self, spec):
        self.slots = spec.slots

    def act(self, observations, alive):
        return np.full(self.slots, EAT)

    def learn(self, experience):
        pass

    def inherit(self, children, parents):
        pass


@pytest.mark.kernels
@given(
    foraging_configs(**ALONE),
    st.integers(0, 2**64),
    st.sampled_from([10, 0.1]),
    st.sampled_from([None, 1]),
)
def test_a_lone_forager_has_the_trajectory_of_the_core(config, seed, food_energy, fixed_season):
    fixed_season = fixed_season and config.food_types - 1
    fields = asdict(config) | {"food_energy": food_energy, "fixed_season": fixed_season}
    env = single("Forager", **fields)
    world = ForagingWorld(env.unwrapped.config, seed)
    assert np.array_equal(env.reset(seed=seed)[0], world.observations()[0])
    for action in np.minimum(np.random.default_rng(seed).integers(8, size=150), EAT):
        observation, reward, _, _, info = env.step(action)
        step = world.step([action])
        assert np.array_equal(observation, step.observations[0])
        assert reward == float(step.rewards[0])
        assert info == {"skill": world.trait("skill")[0], "season": world.season}
    assert np.array_equal(env.unwrapped.batch.scene(0).food, world.food())


def test_a_later_episode_starts_from_a_clean_world():
    env, fresh = single("forager", locked_sources=True), single("forager", locked_sources=True)
    env.reset(seed=1)
    play(env, 200)
    for each in (env, fresh):
        each.reset(seed=2)
    for used, clean in zip(
        env.unwrapped.batch.worlds.grid, fresh.unwrapped.batch.worlds.grid, strict=True
    ):
        assert np.array_equal(used, clean)


def test_among_companions_it_has_the_trajectory_of_the_core():
    env = single("Forager", companions=20, learner=Eaters, crowding="hinders", **SMALL)
    world = ForagingWorld(env.unwrapped.config, 4)
    env.reset(seed=4)
    for action in np.random.default_rng(4).integers(5, size=200):
        observation, reward, *_ = env.step(action)
        step = world.step([action] + [EAT] * 20)
        assert np.array_equal(observation, step.observations[0])
        assert reward == step.rewards[0]
    assert world.population == 21


def test_food_is_sparse_unless_asked_otherwise():
    def sources(**options):
        env = single("Forager", **options)
        env.reset(seed=1)
        return np.count_nonzero(env.unwrapped.batch.scene(0).food)

    assert (sources(), sources(size=40), sources(food_sources=400)) == (20, 80, 400)


@pytest.mark.parametrize(
    ("action", "south", "east"), [(NORTH, -1, 0), (WEST, 0, -1), (EAST, 0, 1), (SOUTH, 1, 0)]
)
def test_each_move_goes_the_way_of_its_name_and_round_the_edge(action, south, east):
    env = single("forager")
    env.reset(seed=1)
    forager = env.unwrapped.batch.worlds.agents
    row, column = forager.row.item(), forager.column.item()
    for moves in range(1, 8):
        env.step(action)
        assert forager.row.item() == (row + moves * south) % 7
        assert forager.column.item() == (column + moves * east) % 7


@pytest.mark.parametrize("food_type", [0, 1])
def test_each_bit_means_what_the_docs_say(food_type):
    picture = ["-------", "-nnnnn-", "-wnnne-", "-ww*ee-", "-wssse-", "-sssss-", "-------"]
    bits = {"*": food_type, "n": 2, "w": 3, "e": 4, "s": 5}
    env = single("Forager", size=7, view_radius=2, food_sources=1, fixed_season=food_type)
    env.reset(seed=1)
    batch = env.unwrapped.batch
    [[row, column]] = np.argwhere(batch.scene(0).food[food_type])
    for south, east in np.ndindex(7, 7):
        # One step north of here, the food is at this place in the picture.
        batch.worlds.agents.row[:] = (row - (south - 3) + 1) % 7
        batch.worlds.agents.column[:] = (column - (east - 3)) % 7
        mark = picture[south][east]
        assert np.flatnonzero(env.step(NORTH)[0]).tolist() == ([] if mark == "-" else [bits[mark]])


def test_eating_pays_where_there_is_food_and_nowhere_else():
    env = vector("Forager", 200, food_sources=200, success_exponent=0, food_energy=3)
    observations, _ = env.reset(seed=1)
    here = observations[:, :2].any(axis=1)
    assert 0 < here.sum() < 200
    assert np.array_equal(env.step(np.full(200, EAT))[1], 3 * here)


def test_the_seasons_turn():
    env = single("forager", season_length=2)
    seasons = [env.reset(seed=1)[1]["season"]] + [step[4]["season"] for step in play(env, 5)]
    assert seasons == [0, 0, 1, 1, 0, 0]


def companions_after(steps, **options):
    env = single("Forager", companions=30, food_sources=400, **options)
    env.reset(seed=1)
    for _ in range(steps):
        env.step(EAT)
    return env.unwrapped.batch.episodes[0].world


def test_companions_learn_and_take_their_settings():
    def meals(**settings):
        world = companions_after(300, fixed_season=0, learner_settings=settings)
        return world.trait("eaten_0")[1:]

    # A learner eats on most steps, and one that acts at random on at most a fifth.
    assert np.median(meals()) > 150
    assert meals(epsilon=1.0).max() < 100


def test_reactive_companions_gain_no_skill_but_you_do():
    world = companions_after(60, learner="reactive", fixed_season=0)
    gained = world.trait("skill") - world.trait("aptitude")
    fed_just_now = world.core.agents.reward[:31] > 0
    assert world.trait("skill")[0] == 0.95
    assert world.trait("eaten_0")[~fed_just_now].any()
    assert not gained[1:][~fed_just_now[1:]].any()


@pytest.mark.parametrize("learner", ["perceptron", "tabular"])
def test_built_in_learners_are_found_by_name(learner):
    env = single("accompanied", learner=learner)
    env.reset(seed=1)
    play(env, 3)
    kind = type(env.unwrapped.batch.companions[0].learner)
    assert f"{kind.__module__}:{kind.__name__}" == LEARNERS[learner]


def test_a_learner_that_is_already_built_is_refused():
    built = make_learner("perceptron", LearnerSpec(slots=4, inputs=6, actions=5, seed=1))
    with pytest.raises(ValueError, match="a name or a factory"):
        single("Forager", companions=3, learner=built)


def test_settings_of_births_and_deaths_are_not_offered_and_the_advice_fits():
    with pytest.raises(ValueError, match="it takes companions") as unknown:
        single("Forager", xyz=1)
    assert "max_age" not in str(unknown.value)
    with pytest.raises(ValueError, match="dies: Foraging-v0 and ForagingSlots-v0 have births"):
        single("Forager", companions=2, max_age=50)
    with pytest.raises(ValueError, match="companions=n"):
        single("Forager", max_population=5)


@pytest.mark.parametrize("key", [Plasticity, "PLASTICITY"])
def test_a_dotted_name_reaches_a_part_however_that_was_given(key):
    env = single("Forager", parts={key: {"initial": 0.3}}, **{"parts.plasticity.cost": 1}).unwrapped
    env.reconfigure(**{"parts.plasticity.mutation": 0.5})
    assert env.config.parts == {"plasticity": {"initial": 0.3, "mutation": 0.5, "cost": 1}}

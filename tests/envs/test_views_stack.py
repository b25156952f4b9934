"""Each world of a native vector of foragers is the core's world of the same seed."""

import copy

import numpy as np
import pytest
from view_helpers import vector

from handaxe.envs import ForagingWorld
from handaxe.envs.foraging.part import PartError
from handaxe.envs.foraging.parts import Part, State, Trait

EAT, WORLDS = 4, 19  # a whole group of lanes, and some of the next
CRAMPED = {"size": 7, "food_sources": 30, "max_food": 2, "season_length": 7, "success_exponent": 1}


class Sower(Part):
    """Uses states, luck, rewards and food, all of which are each world's own."""

    sown = Trait(low=0, high=1000, initial=0)
    visits = State(shape=(7,), recorded=False)
    meals = State()

    def each_step(self, me, world):
        self.visits[me.row] += 1
        if world.random() < 0.3:
            world.set_food(me.row, me.column, 0, world.time % 3)
            me.sown += 1
        me.reward += self.visits[me.row] / 8 + self.meals

    def after_eating(self, me, world):
        self.meals += 1


class Twin(Part):
    mark = Trait(low=0, high=9, initial=1)

    def at_birth(self, child, parent, mate, world):
        child.mark = 5
        child.mark += parent.mark + world.random()


class Fragile(Part):
    def each_step(self, me, world):
        if me.action == 3:
            raise ValueError("not south")


def actions_for(steps):
    return np.minimum(np.random.default_rng(1).integers(8, size=(steps, WORLDS)), EAT)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"locked_sources": True, "food_types": 3},
        {"see_agents": True},
        {"parts": {"plasticity": {"cost": 0.5}}},
        {"parts": {Sower: {}}},
        {"parts": {Twin: {}}},
    ],
    ids=lambda options: "-".join(options),
)
def test_each_world_has_the_trajectory_of_the_core(options):
    envs = vector("Forager", WORLDS, **CRAMPED, **options)
    envs.reset(seed=0)
    envs.step(np.full(WORLDS, EAT))  # which the next episodes must not remember
    envs.reset(seed=5)
    worlds = [ForagingWorld(envs.config, 5 + index) for index in range(WORLDS)]
    for time, actions in enumerate(actions_for(60)):
        if time == 30:
            envs = copy.deepcopy(envs)
        observations, rewards, _, _, infos = envs.step(actions)
        steps = [world.step([action]) for world, action in zip(worlds, actions, strict=True)]
        assert np.array_equal(observations, [step.observations[0] for step in steps])
        assert np.array_equal(rewards, [step.rewards[0] for step in steps])
        assert infos.pop("season").tolist() == [world.season for world in worlds]
        for name in (name for name in infos if not name.startswith("_")):
            assert infos[name].tolist() == [world.trait(name)[0] for world in worlds]
    for index, world in enumerate(worlds):
        assert np.array_equal(envs.batch.scene(index).food, world.food())


@pytest.mark.parametrize("options", [{}, {"companions": 3}], ids=str)
def test_worlds_that_are_out_of_step_go_as_single_ones_do(options):
    options = CRAMPED | options | {"max_episode_steps": 9}
    native = vector("Forager", WORLDS, **options)
    single = vector("Forager", WORLDS, vectorization_mode="sync", **options)
    for envs in (native, single):
        envs.reset(seed=3)
        envs.step(np.full(WORLDS, EAT))
        envs.reset(options={"reset_mask": np.arange(WORLDS) % 3 == 0})
    for actions in actions_for(30):
        np.testing.assert_equal(native.step(actions), single.step(actions))


@pytest.mark.parametrize("learner", ["perceptron", "tabular", "rbm", "deep", "sarsa"])
def test_companions_keep_nothing_from_an_earlier_episode(learner):
    used, fresh = (vector("Forager", 2, companions=9, learner=learner, **CRAMPED) for _ in range(2))
    used.reset(seed=1)
    for actions in actions_for(50):
        used.step(actions[:2])
    np.testing.assert_equal(used.reset(seed=7), fresh.reset(seed=7))
    for time, actions in enumerate(actions_for(50)):
        used = copy.deepcopy(used) if time == 25 else used
        np.testing.assert_equal(used.step(actions[:2]), fresh.step(actions[:2]))


def test_a_part_that_fails_is_named_and_stops_the_worlds_until_they_are_reset():
    envs = vector("Forager", WORLDS, parts={Fragile: {}})
    envs.reset(seed=1)
    with pytest.raises(PartError, match=r"(?s)Fragile.each_step.*not south"):
        envs.step(3 * (np.arange(WORLDS) == 17))
    with pytest.raises(ValueError, match="cannot go on"):
        envs.step(np.zeros(WORLDS))
    envs.reset()
    assert not envs.step(np.zeros(WORLDS))[1].any()

"""Actions and rewards that parts add, for every learner and view."""

import gymnasium
import numpy as np
import pettingzoo
import pytest
from worlds import EAT

from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.parts import Action, Cue, Part, Trait
from handaxe.experiments import Evolution

ADULTS = {"initial_population": 100, "max_population": 100, "immortal": True}
CHURNING = {"size": 7, "food_sources": 40, "max_food": 3, "initial_population": 20}
CHURNING |= {"max_population": 21, "min_population": 8, "max_age": 12, "max_energy": 15}


class Bandit(Part):
    chances: tuple[float, ...] = (0.2, 0.8, 0.4)

    arm = Action(size=3)
    awake = Cue(initial=1)  # the perceptron has no bias

    def each_step(self, me, world):
        if me.action >= self.arm:
            me.reward += world.random() < self.chances[me.action - self.arm]


class Dilemma(Part):
    help = Action()
    awake = Cue(initial=1)

    cost: float = 1.0

    def each_step(self, me, world):
        if me.action == self.help:
            me.reward -= self.cost
            world.choice(world.all_others(me)).reward += 3


class Toil(Part):
    cost: float = 0.0

    def each_step(self, me, world):
        if me.action < 4:
            me.reward -= self.cost


def late_shares(config, learner, steps=600, **settings):
    """Of each action, over the last 50 steps."""
    evolution, taken = Evolution(config, learner, learner_settings=settings, seed=1), []
    evolution.advance(steps - 50)
    for _ in range(50):
        evolution.advance(1)
        taken += evolution.world.core.agents.action[:100].tolist()
    return np.bincount(taken, minlength=len(config.actions)) / len(taken)


@pytest.mark.parametrize(
    ("learner", "settings"),
    [
        ("perceptron", {"epsilon": 0.3}),
        ("tabular", {"epsilon": 0.3}),
        ("deep", {"epsilon": 0.3, "learning_rate": 0.02}),
        ("rbm", {"epsilon": 0.3}),
        ("sarsa", {"epsilon": 0.3}),
    ],
)
def test_learners_find_the_best_arm(learner, settings):
    config = ForagingConfig(food_sources=0, parts={Bandit: {}}, **ADULTS)
    shares = late_shares(config, learner, **settings)
    assert config.actions[5:] == ("arm_0", "arm_1", "arm_2")
    # 100 brains that chose at random would give it an eighth, with an error of 0.033 at most.
    assert shares[6] > 0.3
    assert shares.argmax() == 6


def test_frozen_policies_and_mixtures_have_the_further_actions():
    config = ForagingConfig(food_sources=0, parts={Bandit: {}}, **ADULTS)
    last = {"policy": [0] * 7 + [1]}
    assert late_shares(config, "frozen", 51, **last)[7] == 1
    assert late_shares(config, "frozen", 51, epsilon=1, **last).min() > 0.1
    assert late_shares(config, "mixture", 51, shares={"reactive": 0.5, "tabular": 0.5}).all()


def test_learners_stop_helping_when_it_costs_them_though_it_pays_the_group():
    def helping(cost):
        config = ForagingConfig(food_sources=0, parts={Dilemma: {"cost": cost}}, **ADULTS)
        return late_shares(config, "tabular", discount=0, epsilon=0.3)[5]

    assert helping(cost=1) < 0.1
    assert helping(cost=-1) > 0.5


def test_learners_stay_put_when_moving_costs_more_than_food_gives():
    def moving(cost):
        config = ForagingConfig(food_sources=20, parts={Toil: {"cost": cost}}, **ADULTS)
        return late_shares(config, "tabular")[:4].sum()

    assert moving(cost=20) < 0.15  # exploring alone gives 0.08
    assert moving(cost=0) > 0.3


class Accountant(Part):
    """Every hook pays something of its own, and notes in a trait what it has paid."""

    paid = Trait()

    def pay(self, someone, amount):
        someone.reward += amount
        someone.paid += amount

    def before_step(self, world):
        for someone in world.everyone():
            self.pay(someone, 1)

    def each_step(self, me, world):
        self.pay(world.choice(world.everyone()), 2)

    def after_eating(self, me, world):
        me.reward -= 6
        me.paid += 4

    def at_birth(self, child, parent, mate, world):
        self.pay(child, 100)
        parent.reward += 1000

    def after_step(self, me, world):
        self.pay(me, 16)

    def observe(self, me, world):
        self.pay(me, 32)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    "fields",
    [CHURNING, {"life_cycle": "wright_fisher", "generation_steps": 3, "max_population": 20}],
    ids=["continuous", "generations"],
)
def test_every_reward_reaches_its_owner_once(fields, compiled):
    config = ForagingConfig(parts={Accountant: {}}, **fields)
    world = ForagingWorld(config, 1, obituaries=True, compiled=compiled)
    received, orphans = {}, 0
    for _ in range(40):
        ids, acted = world.trait("id"), world.alive
        step = world.step(np.full(world.slots, EAT))
        assert not step.rewards[~acted].any()
        rewards = step.rewards - 1000 * np.bincount(step.parents, minlength=world.slots)
        for id, reward in zip(ids[acted], rewards[acted], strict=True):
            received[id] = received.get(id, 0) + reward
        orphans += step.died[step.parents].sum()
        world.set_state(world.get_state())
    dead = dict(zip(world.obituary_columns, world.take_obituaries().T, strict=True))
    assert orphans > 10
    assert [received[id] for id in dead["id"]] == dead["paid"].tolist()


def test_arranging_a_world_between_steps_pays_nothing():
    config = ForagingConfig(parts={Accountant: {}}, **CHURNING)
    world = ForagingWorld(config.changed({"max_age": 10**9, "max_energy": 10**9}), 1)
    world.set_traits([0], skill=0.5)
    rewards = world.step(np.zeros(world.slots, int)).rewards
    assert rewards.sum() == 20 * (100 + 32 + 1 + 2 + 16 + 32)


def test_a_running_world_can_take_on_a_cost_and_drop_it():
    world, paid = ForagingWorld(config := ForagingConfig(**ADULTS), 1), []
    for parts in ({}, {Toil: {"cost": 2}}, {}, {Toil: {"cost": 3}}):
        world.reconfigure(config.changed({"parts": parts}))
        paid.append(set(world.step(np.zeros(100, int)).rewards))
    assert paid == [{0}, {-2}, {0}, {-3}]


def test_a_part_that_sets_no_reward_before_the_meal_reads_the_last_one_there():
    class Memory(Part):
        last = Trait()

        def each_step(self, me, world):
            me.last = me.reward

    config = ForagingConfig(parts={Memory: {}, Toil: {"cost": 2}}, **ADULTS)
    world = ForagingWorld(config, 1)
    rewards = world.step(np.arange(100) % 5).rewards
    world.step(np.zeros(100, int))
    assert set(rewards) == {-2, 0, 10}
    assert (world.trait("last") == rewards).all()


SURE = {Bandit: {"chances": (0, 1, 0)}}


@pytest.mark.parametrize("keywords", [{}, {"companions": 3}])
def test_gymnasium_views_have_the_actions_and_rewards(keywords):
    env = gymnasium.make("handaxe/Forager-v0", parts=SURE, **keywords)
    envs = gymnasium.make_vec("handaxe/Forager-v0", 3, parts=SURE, **keywords)
    env.reset(seed=1), envs.reset(seed=1)
    assert env.action_space.n == envs.single_action_space.n == 8
    assert [env.step(action)[1] for action in (5, 6, 7)] == [0, 1, 0]
    assert envs.step(np.array([5, 6, 7]))[1].tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="0 to 7"):
        env.unwrapped.step(8)


@pytest.mark.parametrize("name", ["Foraging", "ForagingSlots"])
def test_pettingzoo_views_have_them(name):
    env = pettingzoo.make("parallel", f"handaxe/{name}-v0", parts=SURE, **CHURNING)
    env.reset(seed=1)
    for _ in range(10):
        acting = env.unwrapped.world.population
        assert env.action_space(env.agents[0]).n == 8
        assert sum(env.step(dict.fromkeys(env.agents, 6))[1].values()) == acting


def test_stable_baselines_learns_the_bandit():
    sb3 = pytest.importorskip("stable_baselines3")
    from handaxe.agents.sb3 import ForagingVecEnv

    env = ForagingVecEnv(food_sources=0, parts={Bandit: {}}, **ADULTS)
    model = sb3.PPO("MlpPolicy", env, 0.01, n_steps=10, batch_size=500, gamma=0, seed=1)
    assert (model.learn(5000).predict(env.reset(), deterministic=True)[0] == 6).all()


def test_actions_cannot_clash_or_come_in_a_running_world():
    class Second(Part):
        eat = Action()

    with pytest.raises(ValueError, match="two actions called eat"):
        ForagingConfig(parts={Second: {}})
    with pytest.raises(ValueError, match="cannot add or take away an action"):
        ForagingWorld().reconfigure(ForagingConfig(parts={Dilemma: {}}))

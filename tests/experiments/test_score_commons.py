"""The commons is a dilemma, keeps to PettingZoo's rules, and is scored for each copy alone."""

from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, parallel_api_test
from scipy import stats

from handaxe.agents.scripted import Script
from handaxe.envs.foraging.state import EAT
from handaxe.envs.foraging.views.commons import ABOVE_ONE, FORAGERS, RICH
from handaxe.envs.interfaces.drawing import BOARD, PALE_BLUE
from handaxe.envs.tasks import TASK_IDS
from handaxe.experiments import score
from handaxe.experiments.scoring import TASKS
from handaxe.experiments.scoring.episodes import play

COMMONS, SHARE = TASK_IDS["commons"], TASKS["commons"].one
ERRORS = stats.norm.isf(1e-4)


class Eats(Script):
    """Each row eats where its own bit is set, and otherwise moves at random."""

    def __init__(self, bits, *arguments):
        super().__init__(*arguments)
        self.bits = np.resize(bits, self.count)

    def act(self, seen):
        moves = self.generator.integers(EAT, size=self.count)
        return np.where(seen[np.arange(self.count), self.bits], EAT, moves)


def intakes(greedy, worlds=24, steps=1000):
    """[world, forager], in equal shares of the greatest sustainable yield, in the second half."""
    envs = gymnasium.make_vec(COMMONS, worlds * FORAGERS)
    bits = [ABOVE_ONE] * greedy + [RICH] * (FORAGERS - greedy)
    agent = Eats(bits, None, None, 1, envs.num_envs)
    seen, totals = envs.reset(seed=greedy * 1000)[0], 0
    for step in range(2 * steps):
        seen, rewards = envs.step(agent.act(seen))[:2]
        totals += rewards * (step >= steps)
    return totals.reshape(worlds, -1) / steps / SHARE


def surely_above(higher, lower):
    return higher.mean() - lower.mean() > ERRORS * np.hypot(stats.sem(higher), stats.sem(lower))


def test_greed_pays_for_the_individual_and_restraint_for_the_group():
    by_greedy = {greedy: intakes(greedy) for greedy in (0, 1, 3, 4, 7, 8)}
    for others in (0, 3, 7):  # forager number `others` is the one who turns greedy
        assert surely_above(by_greedy[others + 1][:, others], by_greedy[others][:, others])
    groups = [by_greedy[greedy].mean(axis=1) for greedy in (0, 1, 3, 8)]
    assert all(map(surely_above, groups, groups[1:]))
    assert 0.85 < groups[0].mean() < 1


def test_the_yield_is_that_of_nine_half_full_stocks():
    assert pytest.approx(9 * 0.05 * 4 * (1 - 4 / 8)) == SHARE * FORAGERS


def test_strangers_share_with_the_restrained_and_punish_the_greedy():
    task = replace(TASKS["commons-strangers"], name="short", steps=1500, episodes=8)
    restrained, greedy = (score(partial(Eats, [bit]), task, 1).iloc[0] for bit in (RICH, ABOVE_ONE))
    assert greedy.high < 0.2 < 0.8 < restrained.low < restrained.ceiling


class Counting:
    def __init__(self, made, sees, does, seed):
        self.seed, self.rewards = seed, []
        made.append(self)

    def act(self, seen):
        return EAT if seen[RICH] else self.seed % EAT

    def learn(self, seen, action, reward, next_seen, terminated):
        assert reward == (action == EAT) or action == EAT
        self.rewards.append(reward)


@pytest.mark.parametrize(("name", "copies"), [("commons", 8), ("commons-strangers", 4)])
def test_each_copy_is_an_agent_of_its_own_with_its_own_rewards(name, copies):
    made, task = [], replace(TASKS[name], steps=60, episodes=3)
    measured = play(partial(Counting, made), task, 1)
    assert len({agent.seed for agent in made}) == 3 * copies
    rewards = np.array([agent.rewards[30:] for agent in made])
    np.testing.assert_allclose(measured, rewards.reshape(3, -1).mean(axis=1))
    assert len({tuple(agent.rewards) for agent in made[:copies]}) > 1


@pytest.mark.parametrize("players", [8, 3])
def test_pettingzoo_and_the_vector_give_one_trajectory(players):
    env = pettingzoo.make("parallel", COMMONS, players=players)
    envs = gymnasium.make_vec(COMMONS, players, players=players)
    np.testing.assert_array_equal([*env.reset(seed=1)[0].values()], envs.reset(seed=1)[0])
    for actions in np.random.default_rng(1).integers(5, size=(100, players)):
        seen, rewards = env.step(dict(zip(env.agents, actions, strict=True)))[:2]
        np.testing.assert_equal(([*seen.values()], [*rewards.values()]), envs.step(actions)[:2])
    assert env.state() in env.state_space
    assert env.state()[..., 1].sum() == FORAGERS


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_keeps_to_pettingzoos_rules():
    parallel_api_test(pettingzoo.make("parallel", COMMONS), num_cycles=30)
    api_test(pettingzoo.make("aec", COMMONS, players=5), num_cycles=30)


def test_the_picture_shows_how_full_each_stock_is():
    env = pettingzoo.make("parallel", COMMONS, render_mode="rgb_array")
    env.reset(seed=1)
    stocks, filled = env.state()[..., 0], (env.render() == PALE_BLUE).all(axis=-1)
    assert filled.sum() / BOARD**2 == pytest.approx(stocks.mean() / 8, abs=0.03)


def test_rows_come_in_whole_worlds():
    with pytest.raises(ValueError, match="a single environment needs players=1"):
        gymnasium.make(COMMONS)
    envs = gymnasium.make_vec(COMMONS, 8)
    envs.reset(seed=1)
    with pytest.raises(ValueError, match="reset together"):
        envs.reset(options={"reset_mask": np.arange(8) < 3})

"""The tasks reward learning and nothing less, and the baselines do learn."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from scipy import stats

from handaxe.agents import Brain, Memory
from handaxe.agents.evolved import evolve_genome
from handaxe.agents.scripted import Random
from handaxe.envs.foraging.state import EAT
from handaxe.experiments import score
from handaxe.experiments.scoring import BASELINES, TASKS, Task, scales, training
from handaxe.experiments.scoring.catalogue import GROUPS
from handaxe.experiments.scoring.episodes import play
from handaxe.experiments.scoring.tasks import reward_of

ERRORS = stats.norm.isf(1e-4)


def test_the_evolution_strategy_follows_a_narrow_slanted_valley():
    axes = np.linalg.qr(np.random.default_rng(1).normal(size=(6, 6)))[0] * np.logspace(0, 2, 6)
    found = evolve_genome(lambda x: -np.square((x - 3) @ axes).sum(axis=1), 6, 32, 120, seed=1)
    np.testing.assert_allclose(found, 3, atol=1e-3)


@pytest.mark.parametrize(("name", "least"), [("artifact-easy", 2), ("reversal-easy", 0.3)])
def test_the_evolved_network_learns_and_never_meets_the_held_out_ranges(name, least, monkeypatch):
    task, ranges = replace(TASKS[name], name="short", steps=2000), []

    def vector_of(task, count):
        ranges.append(task.spec.kwargs["vary"])
        return gymnasium.make_vec(task.spec, count)

    monkeypatch.setattr(training, "vector_of", vector_of)
    assert score("evolved-pretrained", task, 1).low.item() > least
    assert ranges == [gymnasium.spec(task.env).kwargs["vary"]]


def test_an_sb3_baseline_trains_on_a_task_of_your_own(monkeypatch):
    monkeypatch.setitem(training.SB3, "ppo", (32, 6000, training.SB3["ppo"][2]))
    pole = Task(name="pole", env="CartPole-v1", steps=100, episodes=16)
    assert score("ppo-pretrained", pole, 1).low.item() > score("random", pole, 1).high.item()


def test_ppo_passes_the_barrier_by_more_than_a_reflex_can(monkeypatch):
    rows, _, settings = training.SB3["ppo-by-trait"]
    monkeypatch.setitem(training.SB3, "ppo-by-trait", (rows, 50_000, settings))
    task = replace(TASKS["artifact-2"], name="short", steps=1000, episodes=32)
    assert score("ppo-pretrained", task, 1).low.item() > 3


@pytest.mark.parametrize("name", ["artifact-2", "tracking-10"])
def test_the_reward_on_an_artifact_gives_the_score(name):
    task = replace(TASKS[name], steps=200, episodes=8)
    agent = BASELINES["memoryless"].factory_for(task, 1)
    rewards = play(agent, replace(task, measure=reward_of), 1)
    assert scales.estimate(task, play(agent, task, 1)).score == pytest.approx(
        -1 / 8 / rewards.mean()
    )


def test_a_blind_agent_scores_one_where_the_sensitivity_varies():
    task = replace(TASKS["artifact-easy"], steps=1000, episodes=8000)
    squares = play(Random, task, 1)
    assert abs(squares.mean() - scales.marks(task)[1]) < ERRORS * stats.sem(squares)
    assert ERRORS * stats.sem(squares) < 0.02 * squares.mean(), "the middle λ would be 4% off"


@pytest.mark.parametrize("name", ["artifact-hard", "reversal-hard"])
def test_an_agent_that_knows_the_held_out_ranges_comes_near_a_hard_ceiling(name):
    task = TASKS[name]
    told = replace(task, name="told", options={**task.options, **task.held_out}, episodes=256)
    row = score("bayesian", told, 1).iloc[0]
    assert 0.7 * row.ceiling < row.low < row.ceiling


class Timed(Brain):
    """Eats type 0 for `span` steps and then type 1, whatever comes of it."""

    span: int = 20
    age = Memory(1)

    def act(self, me, seen, rng):
        me.age[0] += 1
        return EAT if seen[int(me.age[0] // self.span) % 2] else rng.integers(4)


def strays(seen):
    return np.where(seen[:, :1] > 0, [0.01, 0.01, 0.01, 0.01, 0.96], [0.25, 0.25, 0.25, 0.25, 0])


@pytest.mark.parametrize("name", GROUPS["population"])
def test_only_learning_wins_an_invasion(name):
    def share(agent, **settings):
        return score(agent, name, 1, episodes=12, learner_settings=settings).score.item()

    assert share([0.005, 0.005, 0.005, 0.005, 0.98]) < 0.6
    assert share(strays, stateless=True) < 0.6
    assert share(Timed) < 0.6
    assert share("tabular", learning_rate=0.5, epsilon=0.03) > 0.6

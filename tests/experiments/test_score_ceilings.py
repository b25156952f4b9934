"""The ceilings hold, the best baselines come near them, and policies without memory do not."""

from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import integrate, ndimage, optimize, special, stats

from handaxe import theory
from handaxe.agents.artifact.references import BayesianAgent
from handaxe.agents.scripted import ByAppetite
from handaxe.envs.artifact.views.rugged import (
    HEIGHT,
    PERIOD,
    WAVES,
    draw_weights,
    heights_on_grid,
)
from handaxe.envs.tasks import TASK_IDS
from handaxe.experiments import score
from handaxe.experiments.scoring import BASELINES, TASKS
from handaxe.experiments.scoring.episodes import play

pytestmark = pytest.mark.xdist_group("scorecard")
ERRORS = stats.norm.isf(1e-4)  # standard errors, for a false alarm in 10,000


def test_the_bound_is_van_trees_with_the_information_of_the_logistic_law():
    of_gain = integrate.quad(lambda x: np.tanh(x / 2) ** 2 * stats.logistic.pdf(x), -60, 60)[0]
    of_bit = special.expit(0) * special.expit(-0)
    n, sensitivity, step, spread, times = 7, 1.5, 0.3, 1.2, np.arange(101)
    world = {"dimensions": n, "sensitivity": sensitivity, "max_step": step}
    for tier, information in [("standard", of_gain), ("hard", of_bit)]:
        each = information * (2 * step * sensitivity) ** 2
        bound = theory.least_squared_distance(100, optimum_spread=spread, tier=tier, **world)
        np.testing.assert_allclose(bound, n**2 / (each * times + n / spread**2))
    each, drift = of_gain * (2 * step * sensitivity) ** 2 / n, 0.05
    steady = (drift**2 + np.sqrt(drift**4 + 4 * drift**2 / each)) / 2
    bound = theory.least_squared_distance(5000, optimum_drift=drift, **world)
    assert bound[-1] == pytest.approx(n * steady)
    with pytest.raises(ValueError, match="tier must be one of standard, hard"):
        theory.least_squared_distance(1, tier="easy")


@pytest.mark.parametrize("changes", [{}, {"tier": "hard"}, {"optimum_drift": 0.03}])
def test_the_best_estimate_of_the_optimum_meets_the_bound_and_does_not_pass_it(changes):
    options, count, steps = {"dimensions": 4, "optimum_spread": 0.5} | changes, 1500, 300
    envs = gymnasium.make_vec("handaxe/Artifact-v0", count, **options)
    beliefs = {name: value for name, value in options.items() if name.startswith("optimum")}
    agent = BayesianAgent(
        envs.single_observation_space, envs.single_action_space, 1, count, **beliefs
    )
    seen = envs.reset(seed=1)[0]
    for _ in range(steps):
        seen = envs.step(agent.act(seen))[0]
    agent.act(seen)
    optima = seen[:, :4] - envs.unwrapped.batch.offsets
    ratios = np.square(agent.optimum - optima).sum(axis=1)
    ratios /= theory.least_squared_distance(steps, **options)[-1]
    assert 1 - ERRORS * stats.sem(ratios) < ratios.mean() < 1.15


@pytest.mark.parametrize(
    ("name", "near", "far"),  # shares of the ceiling
    [
        ("artifact-10", 0.5, 0.2),
        ("tracking-10", 0.75, 0.6),
        ("artifact-10-hard", 0.5, 0.2),
        ("artifact-rugged", 0.7, 0.5),
        ("foraging-reversal", 0.95, 0.6),
        ("artifact-medium", 0.6, 0.6),
        ("reversal-medium", 0.8, 0.4),
    ],
)
def test_only_memory_comes_near_the_ceiling(name, near, far):
    best, without = (score(agent, name, seed=1).iloc[0] for agent in ("bayesian", "memoryless"))
    assert near * best.ceiling < best.low < best.ceiling
    assert without.high < far * best.ceiling
    assert not best.privileged


@pytest.mark.parametrize("name", ["artifact-10", "foraging-reversal"])
def test_the_memoryless_baseline_has_no_memory(name):
    task = TASKS[name]
    make = BASELINES["memoryless"].factory_for(task, 1)
    envs = gymnasium.make_vec(task.env, 4)
    arguments = envs.single_observation_space, envs.single_action_space, 1, 4
    agent, seen = make(*arguments), envs.reset(seed=1)[0]
    for _ in range(30):
        newborn = make(*arguments)
        newborn.generator.bit_generator.state = agent.generator.bit_generator.state
        np.testing.assert_array_equal(actions := agent.act(seen), newborn.act(seen))
        seen = envs.step(actions)[0]


@pytest.mark.parametrize("seed", range(3))
def test_memoryless_policies_gain_under_reversals_what_the_chain_says(seed):
    appetites = np.random.default_rng(seed).random((5, 2))
    appetites = [appetites, appetites.round(), theory.best_memoryless().appetites][seed]
    task = replace(TASKS["foraging-reversal"], steps=1000, episodes=2000)
    gains = play(partial(ByAppetite, appetites=appetites), task, 1)
    assert abs(gains.mean() - theory.memoryless_gain(appetites)) <= ERRORS * stats.sem(gains)
    assert ERRORS * stats.sem(gains) < theory.best_memoryless().gain / 8


def test_no_chances_between_those_enumerated_do_better():
    def losses(columns):
        return -theory.memoryless_gain(columns.T.reshape(-1, 5, 2))

    options = {"vectorized": True, "updating": "deferred", "polish": False, "tol": 1e-4}
    found = optimize.differential_evolution(losses, [(0, 1)] * 10, seed=1, **options)
    assert 0.99 < -found.fun / theory.best_memoryless().gain < 1 + 1e-6


def test_the_reversal_ceiling_has_the_limits_that_need_no_solver():
    # Fresh seasons in every step leave nothing to know; endless ones are soon known for good.
    assert theory.reversal_ceiling(1000, season_length=2) == pytest.approx(0.3 / 1000)
    assert theory.reversal_ceiling(100, season_length=1e5) == pytest.approx(0.3, rel=0.002)


def test_no_place_on_a_rugged_landscape_is_above_its_peak():
    generator, peaks = np.random.default_rng(1), []
    for _ in range(100):
        weights = draw_weights(generator)
        heights = heights_on_grid(weights, 256)
        assert heights.max() == pytest.approx(HEIGHT, abs=1e-9) == heights[0, 0]
        assert heights.mean() == pytest.approx(0, abs=1e-9)
        peaks.append((heights == ndimage.maximum_filter(heights, 3, mode="wrap")).sum())
    place = PERIOD / 256 * np.array([31, 200])
    assert heights[31, 200] == pytest.approx((weights @ np.exp(1j * WAVES @ place)).real)
    assert min(peaks) > 15


def test_a_rugged_landscape_is_new_in_each_episode_and_pays_the_sum_of_its_waves():
    env = gymnasium.make(TASK_IDS["artifact-rugged"])
    env.reset(seed=1)
    word = np.random.SeedSequence(1).generate_state(2, np.uint64)[1:]
    weights = draw_weights(np.random.default_rng(word))

    def misses():
        info = env.step(np.array([0.5, -0.7]))[4]
        height = (weights @ np.exp(1j * WAVES @ env.unwrapped.batch.offsets[0])).real
        return abs(info["payoff"] - (height - HEIGHT))

    assert max(misses() for _ in range(20)) < 1e-9
    env.reset()
    assert misses() > 0.01


@pytest.mark.filterwarnings("ignore:.*Box observation space m")
@pytest.mark.parametrize("name", ["artifact-rugged", "artifact-medium", "reversal-easy"])
def test_the_tasks_own_environments_keep_to_gymnasiums_rules(name):
    check_env(gymnasium.make(TASK_IDS[name], render_mode="rgb_array").unwrapped)
    both = [
        gymnasium.make_vec(TASK_IDS[name], 3, mode, max_episode_steps=7)
        for mode in ("vector_entry_point", "sync")
    ]
    np.testing.assert_array_equal(*(envs.reset(seed=1)[0] for envs in both))
    for _ in range(20):
        actions = both[0].action_space.sample()
        for native, looped in zip(*(envs.step(actions)[:4] for envs in both), strict=True):
            np.testing.assert_array_equal(native, looped)


def test_each_id_runs_for_the_budget_of_its_task():
    for name, env in TASK_IDS.items():
        assert env == f"handaxe/{name}-v{TASKS[name].version}"
        assert gymnasium.spec(env).max_episode_steps == TASKS[name].steps

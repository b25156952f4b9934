"""The scores mean what the docs say, and their intervals cover."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from handaxe import theory
from handaxe.agents.artifact.references import RegressionAgent
from handaxe.agents.scripted import Random, Seeker, Still
from handaxe.agents.single import agent_factory
from handaxe.envs.foraging.state import EAT
from handaxe.experiments import score
from handaxe.experiments.analysis.intervals import mean_of
from handaxe.experiments.scoring import BASELINES, TASKS, scales
from handaxe.experiments.scoring.baselines import ACCURACY, INSIGHT
from handaxe.experiments.scoring.catalogue import GROUPS
from handaxe.experiments.scoring.episodes import play
from handaxe.experiments.scoring.scales import place_between, ratio_to_mean, share_of
from handaxe.experiments.scoring.wording import number

pytestmark = pytest.mark.xdist_group("scorecard")  # the references are cached
FALSE_ALARM = 1e-4
ARTIFACT_TASKS = GROUPS["artifact"]


def agrees(estimate, expected, episodes):
    """Whether `expected` is in the interval, once that is widened to the false-alarm rate."""
    widening = stats.t.ppf(1 - FALSE_ALARM / 2, episodes - 1) / stats.t.ppf(0.975, episodes - 1)
    return abs(estimate.score - expected) <= widening * (estimate.high - estimate.low) / 2


def assert_covers(estimates, truth):
    covered = sum(low <= truth <= high for _, low, high in estimates)
    least, most = stats.binom(len(estimates), 0.95).interval(1 - FALSE_ALARM)
    assert least <= covered <= most
    # Power: intervals that were a quarter too short would cover 86%, and fail.
    assert stats.binom(len(estimates), 0.86).sf(least - 1) < 0.01


@pytest.mark.parametrize("name", ARTIFACT_TASKS)
def test_blind_learners_have_settled_by_the_radial_solver(name):
    task = TASKS[name]
    dimensions = task.options["dimensions"]
    nodes, weights = special.roots_genlaguerre(2, dimensions / 2 - 1)  # for the law of z² / 2s²
    starts = task.options["optimum_spread"] * np.sqrt(2 * nodes)
    process = theory.trial_and_error(dimensions=dimensions, sensitivity=1.0, step_size=0.05)
    times = np.arange(task.unmeasured_steps + 125, task.steps, 250)  # midpoints of ten spans
    solver = theory.RadialSolver(process, 0.5)
    squares = [solver.transient(start, [500, *times]).moment(2) for start in starts]
    squares = np.average(squares, axis=0, weights=weights)
    assert dimensions / (2 * squares[1:].mean()) == pytest.approx(1, abs=0.01)
    assert dimensions / (2 * squares[0]) < 0.5, "a much shorter budget would not have done"


def test_standing_still_scores_an_eighth():
    for name in ARTIFACT_TASKS:
        task = replace(TASKS[name], steps=2, episodes=4000)
        estimate = scales.estimate(task, play(Still, task, 1))
        assert agrees(estimate, 1 / 8, task.episodes)
        assert not agrees(estimate, 1 / 7, task.episodes)


@pytest.mark.parametrize("name", ARTIFACT_TASKS)
def test_a_blind_learner_scores_one(name):
    row = score("random", name, seed=1).iloc[0]
    assert agrees(row, 1, row.episodes)
    assert not agrees(row, 1.15, row.episodes)


@pytest.mark.parametrize(
    ("name", "process"),
    [
        ("insight", theory.trial_and_error(dimensions=2, step_size=0.1, insight=INSIGHT)),
        ("fictitious", theory.fictitious(dimensions=2, accuracy=ACCURACY, radius=0.5)),
    ],
)
def test_privileged_learners_score_what_theory_says(name, process):
    task = replace(TASKS["artifact-2"], steps=1600, episodes=24)
    estimate = score(name, replace(task, name="shorter"), seed=1).iloc[0]
    assert agrees(estimate, 1 / (process.exact.var() + process.exact.mean() ** 2), task.episodes)
    assert not agrees(estimate, 1, task.episodes)


def test_regression_breaks_the_barrier_without_privilege():
    row = score("regression", "artifact-10", seed=1, episodes=4).iloc[0]
    assert row.low > 8
    assert not row.privileged


def test_regression_refuses_a_tier_without_perceived_gains():
    task = TASKS["artifact-2"]
    env = replace(task, options={**task.options, "tier": "hard"}).make_env()
    with pytest.raises(ValueError, match="hard tier"):
        RegressionAgent(env.observation_space, env.action_space, 1, 1).act(env.reset()[0][None])


def test_artifact_intervals_cover_the_exact_barrier():
    # Two dimensions and a short window give the most skewed measurements.
    task = replace(TASKS["artifact-2"], steps=300, episodes=500 * 64)
    cards = play(Random, task, 1).reshape(500, 64)
    assert_covers([scales.estimate(task, card) for card in cards], 1)


@pytest.mark.parametrize("truth", [0, 1])
def test_foraging_intervals_cover_and_count_the_error_of_the_references(truth):
    # With references as small as the agent's sample, leaving their error out would cover 83%.
    options = {"size": 8, "food_sources": 3, "fixed_season": 0}
    task = replace(TASKS["foraging-sparse"], options=options, steps=120, episodes=500 * 32)
    zero, one, own = (
        play(policy, task, seed).reshape(500, 32)
        for seed, policy in enumerate([Random, Seeker, (Random, Seeker)[truth]])
    )
    assert_covers(list(map(place_between, own, map(mean_of, zero), map(mean_of, one))), truth)


@pytest.mark.parametrize("chance", [0.002, 0.03, 0.2, 0.5, 0.97])
def test_intervals_of_shares_cover_when_one_side_always_takes_over(chance):
    wins = np.arange(65)
    estimates = [share_of(np.repeat([1.0, 0.0], [won, 64 - won])) for won in wins]
    covered = [low <= chance <= high for _, low, high in estimates]
    assert stats.binom(64, chance).pmf(wins) @ covered > 0.93
    assert max(high - low for _, low, high in estimates) < 0.25


@given(
    st.lists(st.floats(1e-3, 1e3), min_size=2, max_size=20).map(np.array),
    st.floats(1e-3, 1e3),
)
def test_intervals_hold_their_score_and_do_not_depend_on_units(values, unit):
    zero, one = np.array([0.0, 1, 2]), np.array([7.0, 9, 11])
    for plain, scaled in [
        (ratio_to_mean(1, values), ratio_to_mean(unit, unit * values)),
        (
            place_between(values, mean_of(zero), mean_of(one)),
            place_between(unit * values, mean_of(unit * zero), mean_of(unit * one)),
        ),
    ]:
        assert -math.inf < plain.low <= plain.score <= plain.high < math.inf
        assert scaled == pytest.approx(plain, rel=1e-6, abs=1e-9)


def test_the_references_score_zero_and_one_and_stay_under_the_ceiling():
    for name, expected in [("random", 0), ("scripted", 1)]:
        for row in score(name, "foraging", seed=1).itertuples():
            assert agrees(row, expected, row.episodes)
            assert not agrees(row, expected + 0.06, row.episodes)
            assert row.low <= row.ceiling


def test_the_script_attains_the_analytic_bound_in_the_dense_world():
    task = TASKS["foraging-dense"]
    assert task.bound(task) == pytest.approx(10 * 0.95**2)
    script = scales.references(task)[1]
    assert abs(script.value - 10 * 0.95**2) < script.error * stats.norm.isf(FALSE_ALARM / 2)


class SetInItsWays(Seeker):
    """Forages by the script, but never eats the second season's food."""

    def act(self, observations):
        return super().act(observations * np.float32([1, 0, 1, 1, 1, 1]))


class Sitter(Seeker):
    def act(self, observations):
        return np.full(len(observations), EAT)


def test_only_an_agent_that_adapts_recovers():
    sparse, recovery = TASKS["foraging-sparse"], TASKS["foraging-recovery"]
    assert scales.estimate(sparse, play(SetInItsWays, sparse, 1)).low > 0.9
    assert scales.estimate(recovery, play(SetInItsWays, recovery, 1)).high < 0.15


@pytest.mark.parametrize("rival", [Sitter, partial(Seeker, turning=0), partial(Seeker, turning=1)])
def test_no_simple_rival_beats_the_script(rival):
    task = TASKS["foraging-sparse"]
    assert scales.estimate(task, play(rival, task, 1)).low < 1


def test_a_q_learner_learns_alike_alone_and_in_a_team():
    task = replace(TASKS["foraging-dense"], steps=200, episodes=32)
    alone = play(agent_factory("tabular"), task, 1)
    together = play(BASELINES["tabular"].factory_for(task, 2), task, 2)
    assert stats.ttest_ind(alone, together, equal_var=False).pvalue > FALSE_ALARM
    assert min(alone.mean(), together.mean()) > 3 * scales.references(task)[0].value


def test_the_table_in_the_docs_is_that_of_these_tasks():
    root = Path(__file__).parents[2]
    page = (root / "docs" / "results.md").read_text("utf-8")
    stored = pd.read_csv(root / "benchmarks" / "scorecard.csv").set_index(["agent", "task", "seed"])
    for name, tasks in [("random", "artifact-2"), ("scripted", "foraging"), ("tabular", "memory")]:
        for row in score(name, tasks, seed=1).itertuples():
            kept = stored.loc[name, row.task, 1]
            assert (row.score, row.low) == pytest.approx((kept.score, kept.low), rel=1e-4)
            assert f"{number(kept.score)} ({number(kept.low)} to {number(kept.high)})" in page
    seeds = stored.filter(like="-pretrained", axis=0).groupby(["agent", "task"]).size()
    assert set(seeds) == {5}
    assert all(f"`{name}-v{task.version}`" in page for name, task in TASKS.items())
    for name, baseline in BASELINES.items():
        assert f"`{name}`" in page
        assert (f"`{name}` †" in page) == bool(baseline.privilege)

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from handaxe.experiments import improve
from handaxe.experiments.analysis.intervals import Estimate, exactly, interval_text, mean_of
from handaxe.experiments.reproduction.claims import above, below, judge, near
from handaxe.experiments.reproduction.foragers import crossing
from handaxe.experiments.reproduction.papers.landscapes import escape_time


@pytest.mark.parametrize(
    ("criterion", "low", "high", "verdict"),
    [
        (near(1, 0.01), 0.995, 1.005, "holds"),
        (near(1, 0.01), 0.9, 1.1, "unclear"),  # covering the law is not matching it
        (near(1, 0.01), 1.005, 1.015, "unclear"),
        (near(1, 0.01), 1.02, 1.5, "fails"),
        (above(0), 0.1, 9, "holds"),
        (above(0), -0.1, 9, "unclear"),
        (above(0), 0, 0, "fails"),
        (below(0), -2, -1, "holds"),
        (below(0), 1, 2, "fails"),
    ],
)
def test_only_a_whole_interval_decides(criterion, low, high, verdict):
    assert criterion.judge(low, high) == verdict


@given(st.floats(-3, 3), st.floats(0, 3), st.floats(0, 3))
def test_a_wider_interval_can_only_make_a_verdict_unclear(value, margin, more):
    for criterion in (near(0, 1), above(0), below(0)):
        narrow = criterion.judge(value - margin, value + margin)
        assert criterion.judge(value - margin - more, value + margin + more) in (narrow, "unclear")


def test_the_worst_case_decides_and_comes_first():
    good, close, vague, bad = exactly(5), exactly(1), Estimate(1, 1), exactly(-1)
    for cases, verdict, first in [
        ({"good": good, "close": close}, "holds", "close"),
        ({"good": good, "vague": vague}, "unclear", "vague"),
        ({"good": good, "one run": mean_of([7])}, "unclear", "one run"),
        ({"none": mean_of([]).minus(good), "vague": vague, "bad": bad}, "fails", "bad"),
    ]:
        claim = judge("", "", above(0), cases)
        assert (claim.verdict, claim.cases[0].label) == (verdict, first)


def test_a_difference_has_welchs_interval():
    one, other = np.random.default_rng(1).normal(size=(2, 9)) * [[1], [4]]
    (case,) = judge("", "", above(0), {"": mean_of(one[:4]).minus(mean_of(other))}).cases
    expected = stats.ttest_ind(one[:4], other, equal_var=False).confidence_interval()
    assert (case.low, case.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("cases", [1, 6])
def test_the_intervals_of_ratios_cover_all_at_once(cases):
    rng, trials = np.random.default_rng(2), 1200

    def covers():
        ratios = {
            str(case): mean_of(rng.normal(30, 1, 8)).over(mean_of(rng.normal(10, 1, 8)))
            for case in range(cases)
        }
        return all(own.low < 3 < own.high for own in judge("", "", above(0), ratios).cases)

    # Six plain 95% intervals would all cover 74% of the time.
    low, high = stats.binom(trials, 0.95).interval(1 - 1e-5)
    assert low <= sum(covers() for _ in range(trials)) <= high


def test_intervals_show_enough_digits():
    assert interval_text(1.00021, 0.99981, 1.00061) == "1.00021 [0.99981, 1.00061]"
    assert interval_text(-0.0, -0.0, -0.0) == "0 (no spread)"
    assert interval_text(1, math.nan, math.nan) == "too few runs"


def test_a_crossing_needs_every_curve_to_cross():
    samples = {0: [-1, -3, -1], 10: [1, 1, -1], 20: [-5, 2, 1]}
    assert crossing(samples) == pytest.approx(mean_of([5, 7.5, 15]))
    assert math.isnan(crossing(samples | {20: [1, 1, -1]}).margin())


def test_the_escape_time_is_that_of_a_simulation():
    learner = {"sensitivity": 3, "step_size": 0.03}
    world = {"dimensions": 2, "exponentiated": True, "start": 0}
    run = improve(
        "trial_and_error", trials=60_000, chains=300, record_every=10, seed=1, **world | learner
    )
    escaped = run.distances > 1.3
    assert escaped.any(axis=1).all()
    time = mean_of(run.trials[escaped.argmax(axis=1)])
    # Four standard errors are a fifth of the time, and a missing factor of 2 would be far more.
    assert abs(time.value - escape_time(distance=1.3, **learner)) < 4 * time.error < time.value / 4

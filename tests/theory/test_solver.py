import math

import numpy as np
import pytest
from artifact_laws import follows, has_chance, has_mean

from handaxe import theory
from handaxe.experiments import improve
from handaxe.experiments.improvement import ImprovementPlan
from handaxe.theory.artifact.grid import build_grid, propagate

# All take steps that are too large for the diffusion, and go from 3 to about 1 in some 40 trials.
PROCESSES = [
    ("trial_and_error", {"dimensions": 10, "sensitivity": 5, "step_size": 0.2}),
    ("trial_and_error", {"dimensions": 2, "sensitivity": 1, "step_size": 0.3, "insight": 0.05}),
    ("fictitious", {"dimensions": 1, "sensitivity": 1, "accuracy": 1, "radius": 0.3}),
    ("fictitious", {"dimensions": 2, "sensitivity": 0, "accuracy": 3, "radius": 0.3}),
    ("fictitious", {"dimensions": 12, "sensitivity": 2, "accuracy": 3, "radius": 0.6}),
    ("social", {"dimensions": 5, "sensitivity": 1, "step_size": 0.3, "population": 8}),
    (
        "social",
        {"dimensions": 3, "sensitivity": 3, "step_size": 0.5, "population": 3, "copying": "random"},
    ),
]
FAULTLESS = ("trial_and_error", {"dimensions": 8, "sensitivity": math.inf, "step_size": 0.2})
UNGUIDED = ("trial_and_error", {"dimensions": 3, "sensitivity": 0, "step_size": 0.3})


def solver_for(process, settings, refinement=1):
    return theory.RadialSolver(getattr(theory, process)(**settings), refinement)


def passage_times(run, reached):
    assert reached.any(axis=1).all()
    return run.trials[reached.argmax(axis=1)]


@pytest.mark.parametrize(("process", "settings"), [*PROCESSES, FAULTLESS, UNGUIDED])
def test_transients_match_the_simulation(process, settings):
    run = improve(process, trials=60, chains=20_000, seed=1, start=3, record_every=2, **settings)
    solver = solver_for(process, settings)
    laws = solver.transient(3, run.trials)
    assert (laws.mean()[0], laws.var()[0]) == (3, 0)
    assert has_chance(run.distances[:, 1] == 3, laws.chances[1, -1])
    assert has_chance(run.distances[:, 1] <= 3, laws.cdf(3)[1])
    for record in (5, 30):
        assert has_mean(run.distances[:, record], laws.mean()[record])
        assert has_mean(run.distances[:, record] ** 2, laws.moment(2)[record])
    assert follows(run.distances[:, -1], solver.transient(3, 60).cdf)
    # Power: a clock that is off by one trial in ten is noticed.
    assert not has_mean(run.distances[:, 5], solver.transient(3, 12).mean())


def test_a21_holds_for_small_steps_and_fails_for_large_ones():
    for step, trials, error in [(0.02, 500, (0, 0.003)), (0.3, 10, (0.1, 1))]:
        process = theory.trial_and_error(step_size=step)
        exact = theory.RadialSolver(process, 0.25).transient(5, trials).mean()
        assert error[0] < 1 - process.transient(5, trials).mean() / exact < error[1]


def test_the_fictitious_clock_is_not_the_printed_one():
    settings = {"dimensions": 10, "sensitivity": 0, "accuracy": 0.5, "radius": 0.1}
    final = improve("fictitious", trials=300, chains=3000, seed=2, start=5, **settings).distances
    process = theory.fictitious(**settings)
    assert follows(final[:, -1], process.transient(5, 300).cdf)
    assert not follows(final[:, -1], process.transient(5, 300 * (10 + 2) / 3).cdf)


@pytest.mark.parametrize(("process", "settings"), [*PROCESSES, FAULTLESS])
def test_passage_times_match_the_simulation(process, settings):
    run = improve(process, trials=400, chains=5000, seed=3, start=3, **settings)
    times, solver = passage_times(run, run.distances <= 1.5), solver_for(process, settings)
    mean = solver.passage_time(3, 1.5)
    assert has_mean(times, mean)
    assert not has_mean(times, 1.1 * mean)
    chances = solver.passage_probability(3, 1.5, np.arange(600))
    assert (1 - chances).sum() == pytest.approx(mean, rel=1e-4)
    for trials in np.round(mean * np.array([0.6, 1, 1.5])).astype(int):
        assert has_chance(times <= trials, chances[trials])


@pytest.mark.parametrize(("process", "settings"), [PROCESSES[1], UNGUIDED])
def test_outward_passage_matches_the_simulation(process, settings):
    run = improve(process, trials=600, chains=5000, seed=4, start=0, **settings)
    times, solver = passage_times(run, run.distances >= 1), solver_for(process, settings)
    assert has_mean(times, solver.passage_time(0, 1))
    assert has_chance(times <= 10, solver.passage_probability(0, 1, 10))


@pytest.mark.parametrize(("process", "settings"), PROCESSES)
def test_stationary_autocorrelation_matches_the_simulation(process, settings):
    solver = solver_for(process, settings)
    law, dimensions = solver.process.exact, settings["dimensions"]
    start = np.outer(law.rvs(20_000, random_state=5), np.eye(dimensions)[0])
    run = improve(process, trials=20, chains=20_000, seed=5, start=start, **settings)
    scores = (run.distances - law.mean()) / law.std()
    for lag in (1, 5, 20):
        squared_change = (scores[:, lag] - scores[:, 0]) ** 2
        assert has_mean(1 - squared_change / 2, solver.autocorrelation(lag))
    assert has_mean(run.acceptance, solver.acceptance_rate())
    summed = 2 * solver.autocorrelation(np.arange(1500)).sum() - 1
    assert solver.autocorrelation_time() == pytest.approx(summed, rel=1e-3)


@pytest.mark.parametrize(("process", "settings"), PROCESSES)
def test_the_grid_is_fine_enough_and_ends_in_the_exact_law(process, settings):
    coarse, fine = solver_for(process, settings), solver_for(process, settings, 2)
    assert coarse.passage_time(3, 1.5) == pytest.approx(fine.passage_time(3, 1.5), rel=3e-3)
    final, law = coarse.transient(3, 1500), coarse.process.exact
    assert [final.mean(), final.var()] == pytest.approx([law.mean(), law.var()], rel=3e-3)


def test_stepping_and_squaring_agree():
    grid = build_grid(theory.trial_and_error(step_size=0.3), 0.5, start=4)
    weights, times = np.eye(grid.distances.size)[-1], np.array([[37, 0], [5, 37]])
    dense = grid.transitions.toarray()
    expected = [[weights @ np.linalg.matrix_power(dense, t) for t in row] for row in times]
    np.testing.assert_allclose(propagate(grid.transitions, weights, times), expected, atol=1e-14)
    squared = propagate(grid.transitions, weights, np.append(times, 10**9))[:-1]
    np.testing.assert_allclose(squared.reshape(2, 2, -1), expected, atol=1e-14)


def test_passages_that_take_no_time_or_forever():
    assert solver_for(*FAULTLESS).passage_time(1, 1) == 0
    assert solver_for(*FAULTLESS).passage_probability(1, 1, 0) == 1
    assert solver_for(*FAULTLESS).passage_time(1, 2) == math.inf
    assert solver_for(*UNGUIDED).passage_time(2, 1) == math.inf


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda solver: solver.transient(-1, 5), "start"),
        (lambda solver: solver.transient(1, 2.5), "trials"),
        (lambda solver: solver.transient(1e6, 10), "limit"),
        (lambda solver: solver.autocorrelation([-1]), "lags"),
        (lambda solver: solver.passage_time(3, 0), "threshold"),
        (lambda solver: solver.passage_time(3, 9), "too rarely"),
        (lambda _: theory.RadialSolver(theory.social(innovation_rate=0.1)), "innovation_rate"),
        (lambda _: solver_for(*UNGUIDED).autocorrelation_time(), "no stationary law"),
    ],
)
def test_questions_without_a_sound_answer_are_refused(question, message):
    with pytest.raises(ValueError, match=message):
        question(theory.RadialSolver(theory.trial_and_error()))


def test_a_faultless_learner_is_not_predicted_below_the_grid():
    process = theory.trial_and_error(dimensions=2, sensitivity=math.inf, step_size=0.1)
    with pytest.raises(ValueError, match="below what the solver's grid can tell"):
        theory.RadialSolver(process).transient(1.4, 3000)
    plan = ImprovementPlan("trial_and_error", trials=3000, dimensions=2, sensitivity=math.inf)
    late = plan.forecast([0, 3000])
    assert late is None or not late.in_range
    assert plan.forecast([0, 20]).in_range

"""The simulated processes, against theory. A sample is one value from each independent chain."""

import math

import numpy as np
import pytest
from artifact_laws import CASES, every_case, follows, has_chance, has_mean, same_law

from handaxe import theory
from handaxe.experiments import improve
from handaxe.experiments.improvement import Improvement, ImprovementPlan


def settled(case, chains, radial):
    """Distances over the last third of a run that starts well outside the stationary law."""
    process = getattr(theory, case["process"])(**case["settings"])
    # About a relaxation time. After eight, e^-8 of the start's excess is left.
    every = math.ceil(theory.RadialSolver(process, 0.5).autocorrelation_time() / 2) + 1
    start = process.exact.mean() + 3 * process.exact.std()
    run = improve(
        case["process"],
        trials=12 * every,
        chains=chains,
        seed=1,
        record_every=every,
        start=start,
        radial=radial,
        **case["settings"],
    )
    return process, run.distances[:, 8:]


@every_case
@pytest.mark.parametrize(("radial", "chains"), [(True, 1000), (False, 250)])
def test_chains_settle_into_the_exact_law(case, radial, chains):
    process, distances = settled(case, chains, radial)
    mean, variance = case["exact"]
    assert follows(distances[:, -1], process.exact.cdf)
    assert has_mean(distances.mean(axis=1), mean)
    assert has_mean(((distances - mean) ** 2).mean(axis=1), variance)


@pytest.mark.parametrize(("radial", "chains"), [(True, 1000), (False, 250)])
def test_the_same_checks_reject_the_papers_law_at_insight_one_half(radial, chains):
    (case,) = (case for case in CASES if case["settings"].get("insight") == 0.5)
    process, distances = settled(case, chains, radial)
    mean, variance = case["diffusion"]
    assert not follows(distances[:, -1], process.diffusion.cdf)
    assert not has_mean(distances.mean(axis=1), mean)
    assert not has_mean(((distances - mean) ** 2).mean(axis=1), variance)


@pytest.mark.parametrize(("dimensions", "chains"), [(2, 10_000), (10, 10_000), (1000, 1000)])
@pytest.mark.parametrize(
    ("process", "settings"),
    [
        ("trial_and_error", {"step_size": 0.03, "insight": 0.01}),
        ("trial_and_error", {"step_size": 0.03, "landscape": "norm", "shape": 2}),
        ("fictitious", {"accuracy": 3, "radius": 0.5}),
        ("fictitious", {"accuracy": 3, "radius": 0.5, "exponentiated": True}),
        ("social", {"step_size": 0.03, "population": 2}),
        ("social", {"step_size": 0.03, "population": 3, "innovation_rate": 0.5}),
    ],
)
def test_the_distance_alone_has_the_law_of_the_full_simulation(
    process, settings, dimensions, chains
):
    common = {"trials": 12, "chains": chains, "dimensions": dimensions, **settings}
    start = np.eye(dimensions)[-1] * 2
    alone = improve(process, seed=2, radial=True, start=start, **common).distances
    full = improve(process, seed=3, radial=False, start=start, **common).distances
    assert same_law(alone[:, -1], full[:, -1])
    assert same_law(alone[:, -1] - alone[:, 6], full[:, -1] - full[:, 6])
    assert not same_law(alone[:, 3], full[:, -1])


def moran(rate, chains, innovations, **settings):
    trials = round(innovations / rate)
    return improve(
        "social",
        trials=trials,
        chains=chains,
        seed=4,
        record_every=trials,
        innovation_rate=rate,
        **settings,
    )


def test_the_moran_process_approaches_the_substitution_chain_as_innovations_get_rare():
    settings = {"dimensions": 3, "sensitivity": 1, "step_size": 0.4, "population": 4}
    process = theory.social(**settings)
    early = theory.RadialSolver(process).transient(3, 20)
    samples = [moran(rate, 1500, 120, start=1, **settings) for rate in (0.5, 0.1, 0.003)]
    errors = [run.distances[:, -1].mean() - process.exact.mean() for run in samples]
    assert errors[0] > errors[1] > abs(errors[2])
    assert not follows(samples[0].individual_distances[:, 0], process.exact.cdf)
    assert follows(samples[-1].individual_distances[:, 0], process.exact.cdf)
    # The clocks agree too: a trial of the chain is 1/μ updates, on average.
    assert has_mean(moran(0.003, 1500, 20, start=3, **settings).distances[:, -1], early.mean())


@pytest.mark.parametrize(("rate", "excess"), [(0.1, 1.113), (0.5, 1.503)])
def test_frequent_innovation_holds_a_population_back_as_in_a_separate_simulation(rate, excess):
    # Those figures have standard errors of 0.002 or less, well under that of this sample.
    settings = {"dimensions": 10, "sensitivity": 1, "step_size": 0.15, "population": 10}
    distances = moran(rate, 1000, 1500, start=1, **settings).distances[:, -1]
    assert has_mean(distances / theory.social(**settings).exact.mean(), excess)


def test_a_population_that_only_innovates_is_so_many_lone_learners():
    settings = {"dimensions": 3, "sensitivity": 2, "step_size": 0.4}
    distances = moran(1, 2000, 600, population=5, **settings).individual_distances
    lone = theory.trial_and_error(**settings).exact
    assert follows(distances.ravel(), lone.cdf)
    assert has_mean((distances[:, 0] - lone.mean()) * (distances[:, 1] - lone.mean()), 0)
    assert theory.social(population=5, innovation_rate=1, **settings).exact.mean() == lone.mean()


@pytest.mark.parametrize(("population", "rate"), [(5, 0.3), (5, 0.05), (1, 0.5)])
def test_random_copying_gains_nothing_over_learning_alone(population, rate):
    settings = {"dimensions": 3, "sensitivity": 2, "step_size": 0.4, "insight": 0.1}
    settings |= {"population": population, "copying": "random"}
    distances = moran(rate, 2000, 400, **settings).individual_distances
    assert follows(distances[:, -1], theory.social(innovation_rate=rate, **settings).exact.cdf)


def test_the_moran_clock_is_one_update_of_one_individual():
    settings = {"dimensions": 4, "step_size": 0.03, "population": 4, "copying": "random"}
    run = moran(0.25, 3000, 400, start=3, **settings)
    law = theory.social(innovation_rate=0.25, **settings).transient
    assert follows(run.individual_distances[:, 0], law(3, 1600).cdf)
    assert not follows(run.individual_distances[:, 0], law(3, 1600 * 4).cdf)


@pytest.mark.parametrize("copying", ["payoff", "random"])
def test_copying_fixes_one_artifact_with_the_chance_of_equation_c3(copying):
    settings = {"sensitivity": 0.5, "population": 5, "copying": copying}
    plan = ImprovementPlan(
        "social",
        trials=600,
        chains=10_000,
        record_every=600,
        start=1,
        innovation_rate=0,
        **settings,
    )
    run = Improvement(plan, seed=5)
    state = run.get_state()
    state["positions"][:, 0], state["payoffs"][:, 0] = 0, 0
    run.set_state(state)
    run.advance(600)
    assert (np.ptp(run.individual_distances, axis=1) == 0).all()
    assert has_chance(run.distances[:, -1] == 0, theory.fixation_probability(1, **settings))


@pytest.mark.kernels
@pytest.mark.parametrize("process", ["trial_and_error", "fictitious", "social"])
def test_faultless_learners_never_fall_back(process):
    distances = improve(process, trials=300, seed=6, sensitivity=math.inf).distances
    assert (np.diff(distances) <= 0).all()
    assert (distances[:, -1] < distances[:, 0] / 2).all()

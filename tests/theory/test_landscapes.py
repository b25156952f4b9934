import math

import numpy as np
import pytest
from artifact_laws import bowl, follows, has_mean
from scipy import integrate

from handaxe import theory
from handaxe.experiments import improve

LANDSCAPES = [
    {"landscape": "quadratic"},
    {"landscape": "coupled", "shape": 0.6},
    {"landscape": "weighted", "shape": 0.8},
    {"landscape": "norm", "shape": 4},
    {"landscape": "squared_norm", "shape": 1},
]


@pytest.mark.parametrize("world", LANDSCAPES, ids=str)
@pytest.mark.parametrize("exponentiated", [False, True])
def test_mean_change_matches_one_simulated_trial(world, exponentiated):
    settings = {"sensitivity": 6, "step_size": 0.3, "insight": 0.1, "exponentiated": exponentiated}
    start = [0.8, -0.3]
    run = improve(
        "trial_and_error",
        trials=1,
        chains=200_000,
        seed=1,
        dimensions=2,
        start=start,
        **settings,
        **world,
    )
    changes = run.distances[:, 1] - run.distances[:, 0]
    predicted = theory.mean_change(start, **settings, **world)
    assert has_mean(changes, predicted)
    assert not has_mean(changes, 1.1 * predicted)


@pytest.mark.parametrize(
    ("distance", "sensitivity", "step"),
    [
        (2, 1, 0.01),
        (0, 1, 0.3),
        (50, 3, 0.1),
        (1, math.inf, 0.2),
        (1e-3, 1e6, 1),
        (1e-3, math.inf, 1),
    ],
)
def test_mean_change_on_the_sphere_is_the_radial_integral(distance, sensitivity, step):
    process = theory.trial_and_error(dimensions=2, sensitivity=sensitivity, step_size=step)

    def weighted(z):
        return (z - distance) * process.trial_density(z, distance) * process.adoption(z, distance)

    reach = min(9 * step, 9 / math.sqrt(sensitivity))
    inward = integrate.quad(weighted, max(0, distance - 9 * step), distance, epsabs=0)[0]
    outward = integrate.quad(weighted, distance, distance + reach, epsabs=0)[0]
    position = distance * np.array([0.6, 0.8])
    found = theory.mean_change(position, sensitivity=sensitivity, step_size=step)
    assert found == pytest.approx(inward + outward, rel=1e-4, abs=0)


def test_mean_change_takes_a_users_payoff():
    assert theory.mean_change([1, 2], landscape=bowl) == pytest.approx(theory.mean_change([1, 2]))


@pytest.mark.parametrize("world", LANDSCAPES, ids=str)
def test_blind_learners_settle_into_the_gamma_law_of_losses(world):
    settings = {"dimensions": 3, "sensitivity": 3, **world}
    run = improve("trial_and_error", trials=500, chains=3000, seed=2, step_size=0.5, **settings)
    assert follows(-run.payoffs[:, -1], theory.stationary_loss(**settings).cdf)
    assert not follows(-run.payoffs[:, -1] * 1.25, theory.stationary_loss(**settings).cdf)


def test_exponentiated_payoffs_let_a_blind_learner_wander_off():
    settings = {"dimensions": 2, "sensitivity": 2, "exponentiated": True}
    with pytest.raises(theory.NoStationaryLaw, match="bounded"):
        theory.stationary_loss(**settings)
    run = improve("trial_and_error", trials=4000, chains=400, seed=3, step_size=0.5, **settings)
    free = theory.trial_and_error(dimensions=2, sensitivity=0, step_size=0.5)
    assert follows(run.distances[:, -1], free.transient(math.sqrt(2), 4000).cdf)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"position": [1, 2, 3]}, "position"),
        ({"landscape": "hill"}, "landscape"),
        ({"landscape": "coupled", "shape": 1}, "shape"),
        ({"landscape": "norm"}, "shape"),
        ({"shape": 2}, "shape"),
        ({"exponentiated": "yes"}, "exponentiated"),
        ({"sensitivity": -1}, "sensitivity"),
        ({"landscape": lambda artifact: math.nan}, "landscape"),
    ],
)
def test_bad_parameters_are_refused_by_name(settings, name):
    with pytest.raises(ValueError, match=name):
        theory.mean_change(**{"position": [1, 1], **settings})

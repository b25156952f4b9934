"""The laws of single trials, against independent samplers and the theory's densities."""

import math

import numpy as np
import pytest
from artifact_laws import bowl, follows, same_law
from scipy import integrate, stats

from handaxe import theory
from handaxe.agents.artifact import Fictitious, TrialAndError
from handaxe.envs.artifact import ArtifactConfig, Landscape
from handaxe.envs.streams import new_stream
from handaxe.experiments import improve


def proposals(learner, position, *landscape, count=4000):
    stream = new_stream(1)
    return np.array([learner.propose(position, stream, *landscape) for _ in range(count)])


def by_brute_force(landscape, position, accuracy, radius):
    random, count = np.random.default_rng(2), 200_000
    directions = random.normal(size=(count, len(position)))
    lengths = radius * random.random((count, 1)) ** (1 / len(position))
    points = position + lengths * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    payoffs = landscape(points)
    return points[random.random(count) < np.exp(accuracy * (payoffs - payoffs.max()))]


@pytest.mark.kernels
def test_gaussian_trials_shrink_towards_the_optimum():
    trials = proposals(TrialAndError(step_size=0.5, insight=0.25), [4, -2])
    assert follows(trials[:, 0], stats.norm(3, 0.5).cdf)
    assert follows(trials.sum(axis=1), stats.norm(1.5, 0.5 * math.sqrt(2)).cdf)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("position", "world"),
    [
        ([0.7], {}),
        ([0, 0, 0], {}),
        ([0.2, -0.1], {}),
        ([1, -0.5, 0.3, 0, 0.2], {}),
        ([0.7], {"landscape": "weighted", "shape": 0.6}),
        ([0.6, -0.4], {"exponentiated": True}),
        ([1.5, 0.4, -0.2], {"landscape": "coupled", "shape": 0.5}),
        ([1.5, -0.4], {"landscape": "norm", "shape": 1}),
        ([0.9, -0.4], {"landscape": "squared_norm", "shape": 5}),
        ([0.9, -0.4], {"landscape": bowl, "max_payoff": 0}),
    ],
)
def test_fictitious_trials_follow_equation_2(position, world):
    landscape = Landscape(ArtifactConfig(dimensions=len(position), **world))
    trials = proposals(Fictitious(accuracy=2, radius=1), position, landscape)
    expected = by_brute_force(landscape, position, 2, 1)
    assert np.linalg.norm(trials - position, axis=1).max() <= 1 + 1e-12
    for view in (
        lambda x: x[:, 0],
        lambda x: x[:, -1],
        lambda x: ((x - position) ** 2).sum(axis=1),
    ):
        assert same_law(view(trials), view(expected))
    assert same_law(landscape(trials), landscape(expected))
    assert not same_law(landscape(trials), landscape(by_brute_force(landscape, position, 1, 1)))


@pytest.mark.parametrize(
    ("dimensions", "accuracy", "radius", "distance"),
    [
        (1, 50, 1, 3),
        (2, 1e4, 1, 1),
        (3, 0, 1, 0.4),
        (3, 400, 2, 2.05),
        (3, 1e6, 10, 1),
        (10, 5, 1, 0.3),
        (128, 1000, 1, 100),
        (1000, 2, 0.1, 15),
        (1000, 500, 1, 1),
        (1000, 800, 1, 0.6),
    ],
)
def test_fictitious_distances_follow_the_radial_density(dimensions, accuracy, radius, distance):
    settings = {"dimensions": dimensions, "accuracy": accuracy, "radius": radius}
    # At sensitivity 0 a coin decides, so those who moved are a fair sample of the trials.
    run = improve(
        "fictitious", trials=1, chains=20_000, seed=3, start=distance, sensitivity=0, **settings
    )
    trials = run.distances[run.acceptance == 1, 1]
    pad = np.ptp(trials) / 2
    z = np.linspace(max(0, trials.min() - pad), trials.max() + pad, 20_001)
    density = theory.fictitious(**settings).trial_density(z, distance)
    cumulative = integrate.cumulative_trapezoid(density, z, initial=0)
    assert follows(trials, lambda x: np.interp(x, z, cumulative))


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("learner", "world", "message"),
    [
        (Fictitious(), {"landscape": bowl}, "needs max_payoff"),
        (Fictitious(), {"landscape": bowl, "max_payoff": -100}, "more than max_payoff"),
        (Fictitious(accuracy=1e4), {"landscape": "coupled", "shape": 0.9}, "accuracy=10000"),
        (Fictitious(accuracy=1e13), {}, "accuracy"),
    ],
)
def test_fictitious_learning_stops_at_its_limits(learner, world, message):
    landscape = Landscape(ArtifactConfig(dimensions=2, **world))
    with pytest.raises(ValueError, match=message):
        learner.propose([5, -5], new_stream(4), landscape)


@pytest.mark.parametrize("learner", [TrialAndError(), Fictitious()])
def test_bad_positions_and_streams_are_refused(learner):
    for position in ([], 1.0, [[1, 2]], [math.inf]):
        with pytest.raises(ValueError, match="position"):
            learner.propose(position, new_stream(1))
    with pytest.raises(ValueError, match="stream"):
        learner.propose([1], np.random.default_rng(1))

"""The three learners of Lehmann & Wakano (2013), with the keywords that `improve` gives them."""

from typing import Any

from handaxe.envs.artifact.config import ArtifactConfig, CopyingRule, Culture, length
from handaxe.envs.core.checks import real
from handaxe.theory.artifact.networks import network_of
from handaxe.theory.artifact.process import Process
from handaxe.theory.artifact.trials import BallTrials, GaussianTrials


def trial_and_error(
    *,
    dimensions: int = 10,
    sensitivity: float = 1.0,
    step_size: float = 0.1,
    insight: float = 0.0,
    optimum_drift: float = 0.0,
) -> Process:
    """A lone learner with Gaussian trials."""
    return social(
        dimensions=dimensions,
        sensitivity=sensitivity,
        step_size=step_size,
        insight=insight,
        population=1,
        optimum_drift=optimum_drift,
    )


def fictitious(
    *,
    dimensions: int = 10,
    sensitivity: float = 1.0,
    accuracy: float = 1.0,
    radius: float = 1.0,
    optimum_drift: float = 0.0,
) -> Process:
    """A lone learner who imagines the artifacts within `radius` and tries one by Eq. 2."""
    world = ArtifactConfig(
        dimensions=dimensions, sensitivity=sensitivity, optimum_drift=optimum_drift
    )
    trials = BallTrials(world.dimensions, real("accuracy", accuracy), length("radius", radius))
    return Process(trials, world.sensitivity, optimum_drift=world.optimum_drift)


def social(
    *,
    dimensions: int = 10,
    sensitivity: float = 1.0,
    step_size: float = 0.1,
    insight: float = 0.0,
    population: int = 10,
    copying: CopyingRule = "payoff",
    innovation_rate: float | None = None,
    network: Any = "complete",
    models: int = 1,
    copy_error: float = 0.0,
    optimum_drift: float = 0.0,
) -> Process:
    """A population of trial-and-error learners who copy each other.

    Without `innovation_rate` it is the limit of rare innovations, the substitution chain, and a
    trial is one innovation. With it, a trial is one update of one individual in the Moran process.
    """
    world = ArtifactConfig(
        dimensions=dimensions, sensitivity=sensitivity, optimum_drift=optimum_drift
    )
    culture = Culture(
        step_size=step_size,
        insight=insight,
        population=population,
        copying=copying,
        network=network,
        models=models,
        copy_error=copy_error,
    )
    rate = None if innovation_rate is None else real("innovation_rate", innovation_rate, 0, 1)
    if culture.copy_error and rate is None:
        raise ValueError(
            "copy_error needs an innovation_rate, which says how often copies are made"
        )
    return Process(
        GaussianTrials(world.dimensions, culture.step_size, culture.insight),
        world.sensitivity,
        population=culture.population,
        copying=culture.copying,
        innovation_rate=rate,
        network=network_of(culture),
        models=culture.models,
        copy_error=culture.copy_error,
        optimum_drift=world.optimum_drift,
    )

"""The chances that one individual, and then a whole population, adopts an artifact."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from handaxe.envs.artifact.config import ArtifactConfig, CopyingRule, Culture
from handaxe.theory.arguments import Floats, numbers


def acceptance(gain: ArrayLike, *, sensitivity: float) -> Any:
    """Eq. 1: the chance of adopting an artifact that pays `gain` more than the current one."""
    return special.expit(_advantage(gain, sensitivity))


def fixation_probability(
    gain: ArrayLike, *, sensitivity: float, population: int, copying: CopyingRule = "payoff"
) -> Any:
    """Eq. C-3: the chance that everyone ends up with an artifact that one individual holds.

    It pays `gain` more than that of the others: z² - z'² for the quadratic payoff.
    """
    culture = Culture(population=population, copying=copying)
    size = culture.population
    advantage = _advantage(gain, sensitivity)
    if culture.copying == "random":
        advantage = np.zeros_like(advantage)
    # Past these bounds no digit changes, and within them there is no 0/0 or 0·∞.
    strength = np.clip(np.abs(advantage), 1e-100, 1e100)
    if_better = np.expm1(-strength) / np.expm1(-size * strength)
    return if_better * np.exp(-(size - 1) * strength * (advantage < 0))


def _advantage(gain: ArrayLike, sensitivity: float) -> Floats:
    gains = numbers("gain", gain, -1e300, 1e300)
    sensitivity = ArtifactConfig(sensitivity=sensitivity).sensitivity
    with np.errstate(over="ignore", invalid="ignore"):
        return np.where(gains == 0, 0.0, sensitivity * gains)

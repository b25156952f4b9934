"""How near any learner can come to a hidden optimum, by van Trees' inequality.

On the quadratic payoff a change δ from x gains 2δ·(θ - x) - |δ|², which is linear in the optimum θ.
The perceived gain adds logistic noise, whose Fisher information is λ²/3. So a trial no longer than
m adds at most 4m²λ²/3 to the trace of the information on θ, however it was chosen. Its accept bit
alone adds 4m²λ²p(1 - p), which is at most m²λ².

A drifting optimum turns the information J on a trait into J / (1 + w²J). That is concave, as is the
error's dependence on J, so no learner does better than one who informs all traits equally.
"""

import numpy as np

from handaxe.envs.artifact.config import MAX_DIMENSIONS, length
from handaxe.envs.core.checks import choice, real, whole
from handaxe.theory.arguments import Floats

MAX_STEPS = 10**7
_INFORMATION = {"standard": 4 / 3, "hard": 1.0}  # of one trial, in units of m²λ²


def least_squared_distance(
    steps: int,
    *,
    dimensions: int = 10,
    sensitivity: float = 1.0,
    max_step: float = 0.5,
    optimum_spread: float = 2.0,
    optimum_drift: float = 0.0,
    tier: str = "standard",
) -> Floats:
    """A lower bound on any learner's expected z², at the start and after each of `steps` trials.

    The keywords are those of `Artifact-v0` on the quadratic landscape. The bound needs the
    optimum's Gaussian law, so there is none for a fixed `start_distance`, or for the easy tier.
    """
    dimensions = whole("dimensions", dimensions, 1, MAX_DIMENSIONS)
    reach = length("max_step", max_step) * real("sensitivity", sensitivity)
    information = _INFORMATION[choice("tier", tier, _INFORMATION)] * reach**2 / dimensions
    drift = real("optimum_drift", optimum_drift) ** 2
    variances = [real("optimum_spread", optimum_spread) ** 2]
    for _ in range(whole("steps", steps, 0, MAX_STEPS)):
        variances.append(variances[-1] / (1 + information * variances[-1]) + drift)
    return np.asarray(dimensions * np.array(variances))

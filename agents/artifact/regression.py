"""An agent of `Artifact-v0` that remembers its comparisons, and so passes the barrier."""

from typing import Any

import numpy as np

from handaxe.agents.artifact.batches import BatchAgent, Trials, dots
from handaxe.envs.artifact.config import Floats

_PRIOR_WIDTH = 3.0  # of each trait of the optimum, in units of a comparison's error
_STEP_SIZE = 0.1


class RegressionAgent(BatchAgent):
    """Estimates the optimum θ by recursive least squares, and steps toward it with some noise.

    It assumes the quadratic payoff, on which a change δ from x gains 2δ·(θ - x) - |δ|². That is
    linear in θ.
    """

    def __init__(self, *arguments: Any, **rest: Any) -> None:
        super().__init__(*arguments, **rest)
        self.optimum = np.zeros((self.count, self.dimensions))  # measured from the start
        self._covariance = np.tile(_PRIOR_WIDTH**2 * np.eye(self.dimensions), (self.count, 1, 1))

    def propose(self, trials: Trials) -> Floats:
        if trials.perceived_gain is None:
            raise ValueError("RegressionAgent needs the perceived gain, which the hard tier hides")
        change = trials.change
        surprise = trials.perceived_gain - dots(change, 2 * (self.optimum - trials.origin) - change)
        direction = (self._covariance @ (2 * change)[..., None])[..., 0]
        weight = direction / (1 + dots(2 * change, direction))[:, None]
        self.optimum += surprise[:, None] * weight
        self._covariance -= weight[:, :, None] * direction[:, None, :]
        return (self.optimum - trials.here) / 2 + self.generator.normal(0, _STEP_SIZE, change.shape)

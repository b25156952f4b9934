"""An agent of `Artifact-v0` that comes near the ceiling for any learner."""

import math
from typing import Any

import numpy as np

from handaxe.agents.artifact.batches import BatchAgent, Trials, dots, unit
from handaxe.envs.artifact.config import Floats

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(11)  # for means over a standard normal
_MOMENTS = _WEIGHTS[:, None] * _NODES[:, None] ** np.arange(3)
_VEER = 0.3  # how far a hop aims beside the estimate, in longest steps


class BayesianAgent(BatchAgent):
    """Keeps a Gaussian belief about the optimum of the quadratic payoff, on any tier.

    Long trials tell the most, so it hops across its estimate in steps of full length, and veers
    toward the directions of which it is least sure. From step `commit_at` it rests on the estimate.
    """

    def __init__(
        self,
        *arguments: Any,
        commit_at: float = math.inf,
        sensitivity: float = 1.0,
        optimum_spread: float = 2.0,
        optimum_drift: float = 0.0,
        **rest: Any,
    ) -> None:
        super().__init__(*arguments, **rest)
        self.commit_at, self.sensitivity = commit_at, sensitivity
        self.optimum = np.zeros((self.count, self.dimensions))
        self.covariance = np.tile(optimum_spread**2 * np.eye(self.dimensions), (self.count, 1, 1))
        self._drift = optimum_drift**2 * np.eye(self.dimensions)

    def propose(self, trials: Trials) -> Floats:
        if self.steps >= self.commit_at:
            return self.optimum - trials.here
        if self.steps:
            self._learn(trials)
        aside = unit(self._spread(self.directions()))
        return self.max_step * unit(self.optimum - trials.here + _VEER * self.max_step * aside)

    def _spread(self, vectors: Floats) -> Floats:
        return np.asarray((self.covariance @ vectors[..., None])[..., 0])

    def _learn(self, trials: Trials) -> None:
        """Match the first two moments of the posterior (assumed density filtering).

        The gain is linear in the optimum, so the belief changes along one direction only.
        """
        change, along = trials.change, self._spread(2 * trials.change)
        expected = dots(change, 2 * (self.optimum - trials.origin) - change)
        doubt = np.sqrt(np.maximum(dots(2 * change, along), 1e-18))[:, None]
        gains = expected[:, None] + doubt * _NODES
        if trials.perceived_gain is None:
            margins = self.sensitivity * gains * (2 * trials.adopted[:, None] - 1)
            log_likelihoods = -np.logaddexp(0, -margins)
        else:
            errors = self.sensitivity * np.abs(trials.perceived_gain[:, None] - gains)
            log_likelihoods = -errors - 2 * np.log1p(np.exp(-errors))  # the logistic density
        moments = np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True)) @ _MOMENTS
        mean, square = (moments[:, 1:] / moments[:, :1]).T[..., None]
        along /= doubt
        self.optimum += mean * along
        self.covariance -= ((1 + mean**2 - square) * along)[:, :, None] * along[:, None, :]
        if self._drift.any():
            self.covariance += self._drift

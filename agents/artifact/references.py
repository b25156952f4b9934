"""The agents that scores are set beside. Each acts in many artifact episodes at once."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box
from numpy.typing import NDArray

from handaxe.envs.artifact.config import Floats
from handaxe.envs.artifact.views.rugged import HEIGHT, PERIOD, WAVES, heights_on_grid
from handaxe.envs.artifact.views.scaled import onto_ball, onto_cube, unsquashed
from handaxe.envs.streams import Seed, seed_sequence

_REGRESSION_PRIOR = 3.0  # of each trait of the optimum, in units of a comparison's error
_REGRESSION_STEP = 0.1
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(11)  # for means over a standard normal
_MOMENTS = _WEIGHTS[:, None] * _NODES[:, None] ** np.arange(3)
_VEER = 0.3  # how far a hop aims beside the estimate, in longest steps
_HOPELESS = -6.0  # a way back that seems to lose this much is given up
_GAIN_VARIANCE = math.pi**2 / 3  # the variance of a perceived gain
_WAVE_PRIOR = (HEIGHT / 2.9) ** 2 / len(WAVES)  # of a weight: a peak is about 2.9 deviations high
_REFIT = 50  # steps between fits of the map
_SETTLING = 200  # steps before `commit_at` in which the mapper studies its chosen peak


class Trials(NamedTuple):
    """The last trial of each episode. Places are measured from the start."""

    here: Floats  # [episode, trait]
    change: Floats  # [episode, trait]
    adopted: Floats  # [episode], 0 or 1
    perceived_gain: Floats | None  # [episode]; the hard tier hides it

    @property
    def origin(self) -> Floats:
        return self.here - self.adopted[:, None] * self.change


class BatchAgent:
    """A subclass chooses changes in `propose`. Its episodes share nothing that they learn.

    Scaled observations do not show the longest step, so for those give it as `scaled_step`.
    """

    batched: ClassVar[bool] = True

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seed: Seed,
        count: int,
        scaled_step: float | None = None,
    ) -> None:
        if not (isinstance(observation_space, Box) and isinstance(action_space, Box)):
            raise ValueError(
                f"{type(self).__name__} needs the Box spaces of Artifact-v0, got {action_space}"
            )
        self.count, self.dimensions = count, math.prod(action_space.shape)
        self.scaled = scaled_step is not None
        self.max_step = scaled_step or float(observation_space.high[self.dimensions])
        self._here = np.zeros((count, self.dimensions))
        self.generator = np.random.default_rng(seed_sequence(seed))
        self.steps = 0

    def act(self, observations: NDArray[np.float32]) -> Floats:
        change = self.propose(self._trials(observations.astype(np.float64)))
        self.steps += 1
        change = change / np.maximum(self.max_step, lengths(change))
        return onto_cube(change) if self.scaled else change

    def _trials(self, seen: Floats) -> Trials:
        n = self.dimensions
        moved, tried, adopted = seen[:, :n], seen[:, n : 2 * n], seen[:, 2 * n]
        perceived = seen[:, 2 * n + 1] if seen.shape[1] > 2 * n + 1 else None
        if not self.scaled:
            return Trials(moved, tried, adopted, perceived)
        self._here = self._here + self.max_step * moved
        change = np.empty(tried.shape)
        onto_ball(tried.copy(), change)
        perceived = None if perceived is None else unsquashed(perceived)
        return Trials(self._here, self.max_step * change, np.maximum(adopted, 0), perceived)

    def propose(self, trials: Trials) -> Floats:
        """The change to try in each episode. One that is too long is shortened."""
        raise NotImplementedError

    def directions(self) -> Floats:
        """A uniformly random unit vector for each episode."""
        return unit(self.generator.normal(size=(self.count, self.dimensions)))


def dots(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", first, second))


def lengths(vectors: Floats) -> Floats:
    """As a column, by which the vectors can be divided."""
    return np.sqrt(dots(vectors, vectors))[:, None]


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(lengths(vectors), 1e-300)


class RegressionAgent(BatchAgent):
    """Estimates the optimum θ by recursive least squares, and steps toward it with some noise.

    It assumes the quadratic payoff, on which a change δ from x gains 2δ·(θ - x) - |δ|². That is
    linear in θ.
    """

    def __init__(self, *arguments: Any, **rest: Any) -> None:
        super().__init__(*arguments, **rest)
        self.optimum = np.zeros((self.count, self.dimensions))  # measured from the start
        self._covariance = np.tile(
            _REGRESSION_PRIOR**2 * np.eye(self.dimensions), (self.count, 1, 1)
        )

    def propose(self, trials: Trials) -> Floats:
        if trials.perceived_gain is None:
            raise ValueError("RegressionAgent needs the perceived gain, which the hard tier hides")
        change = trials.change
        surprise = trials.perceived_gain - dots(change, 2 * (self.optimum - trials.origin) - change)
        direction = (self._covariance @ (2 * change)[..., None])[..., 0]
        weight = direction / (1 + dots(2 * change, direction))[:, None]
        self.optimum += surprise[:, None] * weight
        self._covariance -= weight[:, :, None] * direction[:, None, :]
        return (self.optimum - trials.here) / 2 + self.generator.normal(
            0, _REGRESSION_STEP, change.shape
        )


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


class RetracingAgent(BatchAgent):
    """Probes with a step of full length, and goes back to keep at most the share `keep` of it.

    It acts on the present observation alone. The artifact serves as its estimate of the optimum,
    and the length of the last proposal tells it whether that was a probe or a way back.
    """

    def __init__(self, *arguments: Any, keep: float, **rest: Any) -> None:
        super().__init__(*arguments, **rest)
        self.keep = keep

    def propose(self, trials: Trials) -> Floats:
        change, adopted = trials.change, trials.adopted[:, None]
        size = lengths(change) / self.max_step
        evidence, again = 2 * adopted - 1, (adopted == 0) & (size > 0)
        if trials.perceived_gain is not None:
            perceived = trials.perceived_gain[:, None]
            evidence = np.tanh((perceived + self.max_step**2) / 2)  # from the optimum it loses that
            again &= perceived > _HOPELESS
        back = change * np.clip(self.keep * evidence - adopted, -0.999, 0.999)
        probe = self.max_step * self.directions()
        return np.where(size > 0.9995, back, np.where(again, change, probe))


class MappingAgent(BatchAgent):
    """Fits the weights of the landscape's waves to the perceived gains, by Bayesian regression.

    It travels to the peak of a landscape that it draws from its belief (Thompson sampling), and
    from step `commit_at` it rests on the peak of its best estimate.
    """

    def __init__(self, *arguments: Any, commit_at: float = math.inf, **rest: Any) -> None:
        super().__init__(*arguments, **rest)
        self.commit_at = commit_at
        self._precision = np.tile(np.eye(2 * len(WAVES)) / _WAVE_PRIOR, (self.count, 1, 1))
        self._evidence = np.zeros((self.count, 2 * len(WAVES), 1))
        self._recent: list[Trials] = []
        self._target, self._pace = np.zeros((self.count, 2)), np.ones((self.count, 1))

    def propose(self, trials: Trials) -> Floats:
        if self.steps <= self.commit_at:
            self._recent.append(trials)
            if self.steps % _REFIT == 0:
                self._refit(doubting=self.steps < self.commit_at - _SETTLING)
        way = (self._target - trials.here + PERIOD / 2) % PERIOD - PERIOD / 2
        if self.steps >= self.commit_at:
            return way / np.maximum(1, 2 * lengths(way) / self.max_step)
        # A long step down a steep slope is seldom adopted, so refusals shorten the next ones.
        self._pace = np.where(trials.adopted[:, None], 1.0, np.maximum(0.8 * self._pace, 0.3))
        return self._pace * self.max_step * unit(way + self.max_step * self.directions())

    def _refit(self, doubting: bool) -> None:
        origins = np.stack([trials.origin for trials in self._recent], axis=1)
        changes = np.stack([trials.change for trials in self._recent], axis=1)
        gains = np.stack([np.asarray(trials.perceived_gain) for trials in self._recent], axis=1)
        self._recent = []
        # Seen as real numbers, a weight's product with these is the change in its wave's height.
        before, after = (np.exp(-1j * (ends @ WAVES.T)) for ends in (origins, origins + changes))
        effects = (after - before).view(np.float64)
        self._precision += effects.mT @ effects / _GAIN_VARIANCE
        self._evidence += effects.mT @ gains[..., None] / _GAIN_VARIANCE
        evidence = self._evidence
        if doubting:
            noise = self.generator.normal(size=evidence.shape)
            evidence = evidence + np.linalg.cholesky(self._precision) @ noise
        weights = np.linalg.solve(self._precision, evidence)[..., 0].view(np.complex128)
        side = 64 if doubting else 256
        best = heights_on_grid(weights, side).reshape(self.count, -1).argmax(axis=1)
        self._target = PERIOD / side * np.stack(np.divmod(best, side), axis=1)

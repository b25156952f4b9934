"""An agent for the rugged landscape, which maps it and then goes to the highest peak."""

import math
from typing import Any

import numpy as np

from handaxe.agents.artifact.batches import BatchAgent, Trials, lengths, unit
from handaxe.envs.artifact.config import Floats
from handaxe.envs.artifact.views.rugged import HEIGHT, PERIOD, WAVES, heights_on_grid

_NOISE = math.pi**2 / 3  # the variance of a perceived gain
_PRIOR = (HEIGHT / 2.9) ** 2 / len(WAVES)  # of a weight: a peak is about 2.9 deviations high
_REFIT = 50  # steps
_SETTLING = 200  # steps before `commit_at` in which it studies the peak that it has chosen


class MappingAgent(BatchAgent):
    """Fits the weights of the landscape's waves to the perceived gains, by Bayesian regression.

    It travels to the peak of a landscape that it draws from its belief (Thompson sampling), and
    from step `commit_at` it rests on the peak of its best estimate.
    """

    def __init__(self, *arguments: Any, commit_at: float = math.inf, **rest: Any) -> None:
        super().__init__(*arguments, **rest)
        self.commit_at = commit_at
        self._precision = np.tile(np.eye(2 * len(WAVES)) / _PRIOR, (self.count, 1, 1))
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
        self._precision += effects.mT @ effects / _NOISE
        self._evidence += effects.mT @ gains[..., None] / _NOISE
        evidence = self._evidence
        if doubting:
            noise = self.generator.normal(size=evidence.shape)
            evidence = evidence + np.linalg.cholesky(self._precision) @ noise
        weights = np.linalg.solve(self._precision, evidence)[..., 0].view(np.complex128)
        side = 64 if doubting else 256
        best = heights_on_grid(weights, side).reshape(self.count, -1).argmax(axis=1)
        self._target = PERIOD / side * np.stack(np.divmod(best, side), axis=1)

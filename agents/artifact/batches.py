"""What the agents that act in many episodes of `Artifact-v0` at once have in common."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box
from numpy.typing import NDArray

from handaxe.envs.artifact.config import Floats
from handaxe.envs.artifact.views.scaled import onto_ball, onto_cube, unsquashed
from handaxe.envs.streams import Seed, seed_sequence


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

"""Policies that learn nothing: the references of the scorecard.

Each is a team. It acts in `count` separate worlds at once, one row of observations for each.
"""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from handaxe.envs.foraging.state import EAST, EAT, NORTH, SOUTH, WEST
from handaxe.envs.streams import Seed, seed_sequence

_OPPOSITE = {NORTH: SOUTH, WEST: EAST, EAST: WEST, SOUTH: NORTH}
_SECTOR_BITS = np.float32(2) ** np.arange(4, dtype=np.float32)


class Random:
    """Uniform over a `Discrete` space, or over the actions of `Artifact-v0`."""

    def __init__(self, action_space: Space[Any], count: int, seed: Seed = None) -> None:
        self._space, self._count = action_space, count
        self._generator = np.random.default_rng(seed_sequence(seed))

    def act(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        if isinstance(self._space, Discrete):
            return self._generator.integers(int(self._space.n), size=self._count)
        return self._generator.uniform(-1, 1, (self._count, *(self._space.shape or ())))


class Still:
    """Proposes no change to its artifact."""

    def __init__(self, action_space: Space[Any], count: int, seed: Seed = None) -> None:
        self._shape = (count, *(action_space.shape or ()))

    def act(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        return np.zeros(self._shape)


class Seeker:
    """Eats whatever is here, or else steps toward any food in sight, turning back only if it must.

    With nothing in sight it walks on, and picks a new way ahead or aside with chance `turning`.
    It reads the six usual bits of `Forager-v0`.
    """

    def __init__(
        self, action_space: Space[Any], count: int, seed: Seed = None, turning: float = 0.1
    ) -> None:
        self._generator = np.random.default_rng(seed_sequence(seed))
        self._headings = self._generator.integers(4, size=count)
        chances = [[_moves(way, sectors, turning) for sectors in range(16)] for way in range(4)]
        self._thresholds = np.cumsum(chances, axis=-1)[..., :-1]  # [heading, sectors, move]

    def act(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        sectors = (observations[:, 2:] @ _SECTOR_BITS).astype(np.intp)
        luck = self._generator.random((sectors.size, 1))
        moves = (luck >= self._thresholds[self._headings, sectors]).sum(axis=1)
        eating = observations[:, 0] + observations[:, 1] > 0
        self._headings = np.where(eating, self._headings, moves)
        return np.where(eating, EAT, moves)


def _moves(heading: int, sectors: int, turning: float) -> NDArray[np.float64]:
    """The chance of each move. Bit i of `sectors` shows food in the direction of move i."""
    with_food = sectors >> np.arange(4) & 1
    onward = np.arange(4) != _OPPOSITE[heading]
    for options in (with_food * onward, with_food):
        if options.any():
            return np.asarray(options / options.sum())
    return np.asarray(turning * onward / 3 + (1 - turning) * (np.arange(4) == heading))

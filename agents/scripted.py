"""Scripted policies: the references of the scorecard.

Each class is a batched agent. It acts in `count` separate worlds at once, with a row of
observations for each.
"""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import NDArray

from handaxe.envs.foraging.state import EAST, EAT, NORTH, SOUTH, WEST
from handaxe.envs.foraging.views import reversal
from handaxe.envs.streams import Seed, seed_sequence

_OPPOSITE = {NORTH: SOUTH, WEST: EAST, EAST: WEST, SOUTH: NORTH}
_SECTOR_BITS = np.float32(2) ** np.arange(4, dtype=np.float32)
_WORTH_A_BITE = 0.42  # the least chance that a food pays; under 1/2, since a bite also informs
_EATING = (0.0, 0.0, 0.0, 0.0, 1.0)  # the chances of each move, and of eating
_EVIDENCE = np.array([0, 1, -1, -1, 1])  # for type 0, by the outcome of the last step
_WANDERING = (0.25, 0.25, 0.25, 0.25, 0.0)


def specialist(observations: NDArray[np.float32]) -> NDArray[np.float64]:
    """A frozen policy that eats food of type 0, and wanders wherever there is none."""
    return np.where(observations[:, :1] > 0, _EATING, _WANDERING)


class Script:
    batched = True

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seed: Seed, count: int
    ) -> None:
        self.action_space, self.count = action_space, count
        self.generator = np.random.default_rng(seed_sequence(seed))


class Random(Script):
    """Uniform over a `Discrete` space or a bounded `Box`. Any other gives its own samples."""

    def act(self, observations: NDArray[np.float32]) -> Any:
        space = self.action_space
        if isinstance(space, Discrete):
            return space.start + self.generator.integers(int(space.n), size=self.count)
        if isinstance(space, Box) and space.dtype.kind == "f" and space.is_bounded():
            shares = self.generator.random((self.count, *space.shape))
            return space.low + (space.high - space.low) * shares
        empty: Any = create_empty_array(space, self.count)
        return concatenate(space, [space.sample() for _ in range(self.count)], empty)


class Still(Script):
    """Proposes no change to its artifact."""

    def act(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        return np.zeros((self.count, *(self.action_space.shape or ())))


class ByAppetite(Script):
    """Eats under reversals with the chance `appetites[last step, type here]`, and has no memory.

    The last step is numbered as in `theory.memoryless_gain`.
    """

    def __init__(self, *arguments: Any, appetites: NDArray[np.float64]) -> None:
        super().__init__(*arguments)
        self.appetites = appetites

    def act(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        here = observations[:, 1].astype(np.intp)
        chances = self.appetites[reversal.outcome_of(observations), here]
        return np.where(self.generator.random(self.count) < chances, reversal.EAT, reversal.MOVE_ON)


class ByBelief(Script):
    """Follows by Bayes' rule which food pays under reversals, and eats what is likely to."""

    def __init__(
        self, *arguments: Any, season_length: float = 50, reliability: float = 0.8
    ) -> None:
        super().__init__(*arguments)
        self.swap, self.reliability = 1 / season_length, reliability
        self.belief = np.full(self.count, 0.5)  # that type 0 pays

    def act(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        evidence = _EVIDENCE[reversal.outcome_of(observations)]
        if_0_pays = 0.5 + evidence * (self.reliability - 0.5)
        joint = self.belief * if_0_pays
        self.belief = joint / (joint + (1 - self.belief) * (1 - if_0_pays))
        self.belief += self.swap * (1 - 2 * self.belief)
        pays = np.abs(self.belief - observations[:, 1])
        return np.where(pays > _WORTH_A_BITE, reversal.EAT, reversal.MOVE_ON)


class Seeker(Script):
    """Eats whatever is here, or else steps toward any food in sight, turning back only if it must.

    With nothing in sight it walks on, and picks a new way ahead or aside with chance `turning`.
    It reads the six usual bits of `Forager-v0`.
    """

    def __init__(self, *arguments: Any, turning: float = 0.1) -> None:
        super().__init__(*arguments)
        self._headings = self.generator.integers(4, size=self.count)
        chances = [[_moves(way, sectors, turning) for sectors in range(16)] for way in range(4)]
        self._thresholds = np.cumsum(chances, axis=-1)[..., :-1]  # [heading, sectors, move]

    def act(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        sectors = (observations[:, 2:6] @ _SECTOR_BITS).astype(np.intp)
        luck = self.generator.random((sectors.size, 1))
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

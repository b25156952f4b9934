"""Observations of a Gymnasium space, as the row of numbers that a learner reads."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from handaxe.envs.core.settings import Between, settings

Needs = Literal["numbers", "bits", "index"]


@settings
class Encoding:
    """Arrays are flattened. Each discrete part becomes one-hot, or all become one binary number."""

    shape: tuple[Annotated[int, Between(0)], ...]
    starts: tuple[int, ...] = ()  # the lowest value of each discrete part
    sizes: tuple[Annotated[int, Between(1)], ...] = ()  # and how many it has
    binary: bool = False

    def __post_init__(self) -> None:
        if len(self.starts) != len(self.sizes) or len(self.sizes) not in (0, math.prod(self.shape)):
            raise ValueError(f"starts and sizes must have an entry for each part, got {self}")

    @classmethod
    def of(cls, space: spaces.Space[Any], needs: Needs) -> Self:
        """A table `needs` an index, and the other compiled learners need bits."""
        if isinstance(space, spaces.Tuple) and all(isinstance(s, spaces.Discrete) for s in space):
            space = spaces.MultiDiscrete([s.n for s in space], start=[s.start for s in space])
        if isinstance(space, spaces.Discrete):
            return cls(
                shape=(), starts=(int(space.start),), sizes=(int(space.n),), binary=needs == "index"
            )
        if isinstance(space, spaces.MultiDiscrete):
            starts, sizes = (tuple(part.ravel().tolist()) for part in (space.start, space.nvec))
            return cls(shape=space.shape, starts=starts, sizes=sizes, binary=needs == "index")
        if not isinstance(space, spaces.Box | spaces.MultiBinary):
            raise ValueError(
                "observation_space must be a Box, MultiBinary, Discrete, MultiDiscrete or Tuple "
                f"of Discrete, got {space}; gymnasium.wrappers.FlattenObservation makes a Box"
            )
        wide = isinstance(space, spaces.Box) and (space.low.min() < 0 or space.high.max() > 1)
        if wide and needs != "numbers":
            raise ValueError(
                f"this learner needs observations of 0 and 1 or a discrete space, got {space}; "
                "'deep' and brains take any numbers"
            )
        return cls(shape=space.shape)

    @property
    def inputs(self) -> int:
        if self.binary:
            return max((math.prod(self.sizes) - 1).bit_length(), 1)
        return sum(self.sizes) or math.prod(self.shape)

    def __call__(self, observation: Any) -> NDArray[np.float32]:
        return np.asarray(self.rows(np.asarray(observation)[None])[0])

    def rows(self, observations: Any) -> NDArray[np.float32]:
        """A row for each of a vector environment's observations."""
        is_tuple = isinstance(observations, tuple)  # which has an array for each part
        given = np.stack(observations, axis=1) if is_tuple else np.asarray(observations)
        if given.shape[1:] != self.shape:
            raise ValueError(f"an observation must have shape {self.shape}, got {given.shape[1:]}")
        flat = given.reshape(len(given), -1)
        if not self.sizes:
            return flat.astype(np.float32)
        digits = flat - self.starts
        inside = ((digits >= 0) & (digits < self.sizes) & (digits % 1 == 0)).all(axis=1)
        if not inside.all():
            raise ValueError(f"the observation {given[~inside][0]} is outside its space")
        digits, rows = digits.astype(np.int64), np.zeros((len(given), self.inputs), np.float32)
        if self.binary:
            numbers = np.ravel_multi_index(tuple(digits.T), self.sizes)
            rows[:] = numbers[:, None] >> np.arange(self.inputs) & 1
        else:
            np.put_along_axis(rows, np.cumsum(self.sizes) - self.sizes + digits, 1, axis=1)
        return rows

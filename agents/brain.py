"""A brain: the learner of one individual, declared and written in plain Python."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from handaxe.envs.core.arrays import within
from handaxe.envs.core.checks import hint, real, whole
from handaxe.envs.core.declaring import Declaration, WithSettings
from handaxe.envs.foraging.traits import LARGEST, Normal

Shape = int | str | tuple[int | str, ...]


class Brain(WithSettings):
    """A subclass has its settings, `Weights` and `Memory` as attributes, and these methods:

    `act(self, me, seen, rng)`
        returns an action, from 0 to `self.actions` - 1, given the vector `seen`.
    `learn(self, me, seen, action, reward, next_seen)`
        is optional, and comes before the next `act`. It may take `terminated` and `rng` too.

    `me` has the individual's arrays. docs/learners.md says more.
    """

    learning: bool = True  # if false, `learn` is not called, and the weights stay as they were born
    gains_skill: bool = True
    heritable: Mapping[str, Any] | None = None  # settings that evolve, each with its mutation

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "__init__" in vars(cls):
            raise TypeError(
                f"the brain {cls.__name__} cannot have an __init__: declare its settings, "
                "Weights and Memory as attributes of the class"
            )


@dataclasses.dataclass(frozen=True)
class Memory(Declaration):
    """Numbers that an individual keeps for life, and does not pass on.

    A length in the `shape` may be "inputs", "actions", or the name of a setting. With the shape ()
    it is a single number.
    """

    shape: Shape = ()
    initial: Any = 0.0  # a number, the name of a setting, or an array

    def lengths(self, name: str, settings: Mapping[str, Any]) -> tuple[int, ...]:
        given = self.shape if isinstance(self.shape, tuple | list) else (self.shape,)
        return tuple(
            whole(f"a length in the shape of {name}", _value(name, length, settings), 1)
            for length in given
        )

    def resolved(self, name: str, settings: Mapping[str, Any]) -> Self:
        """With numbers in place of names, and checked."""
        shape, initial = self.lengths(name, settings), self.initial
        if not isinstance(initial, Normal):
            initial = within(f"initial of {name}", _value(name, initial, settings), -np.inf, np.inf)
            try:
                initial = np.broadcast_to(initial, shape)
            except ValueError:
                raise ValueError(
                    f"initial of {name} has the shape {initial.shape}, which does not fit {shape}"
                ) from None
        elif not isinstance(self, Weights):
            raise ValueError(f"initial of {name} cannot be random: only Weights can")
        return dataclasses.replace(self, shape=shape, initial=initial)


@dataclasses.dataclass(frozen=True)
class Weights(Memory):
    """Numbers that an individual is born with, may change, and passes on as they were at birth.

    Founders get `initial`, which may also be a `Normal`, mutated once. A `mutation` is a `Normal`,
    or a number for uniform(± that), and stops at `low` and `high`.
    """

    mutation: Normal | float | str = 0.0
    low: float | str = -LARGEST
    high: float | str = LARGEST

    def resolved(self, name: str, settings: Mapping[str, Any]) -> Self:
        made = super().resolved(name, settings)
        low = real(f"low of {name}", _value(name, self.low, settings), -LARGEST, LARGEST)
        high = real(f"high of {name}", _value(name, self.high, settings), low, LARGEST)
        initial, mutation = made.initial, self.mutation
        if isinstance(initial, Normal):
            initial = initial.resolved(name, settings)
        else:
            within(f"initial of {name}", [initial.min(), initial.max()], low, high)
        if isinstance(mutation, Normal):
            mutation = mutation.resolved(name, settings)
        else:
            mutation = real(f"mutation of {name}", _value(name, mutation, settings), 0, LARGEST)
        return dataclasses.replace(made, initial=initial, mutation=mutation, low=low, high=high)


def _value(owner: str, given: Any, settings: Mapping[str, Any]) -> Any:
    if isinstance(given, str) and given not in settings:
        raise ValueError(
            f"{owner} refers to {given!r}, which is not a setting{hint(given, settings)}"
        )
    return settings[given] if isinstance(given, str) else given


def is_brain(learner: object) -> bool:
    return isinstance(learner, type) and issubclass(learner, Brain)

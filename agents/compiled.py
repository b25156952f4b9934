"""The learner protocol over a set of compiled kernels."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from handaxe.agents.exploration import Exploration
from handaxe.agents.kernels import Kernels, Policy
from handaxe.agents.protocol import Experience, LearnerSpec
from handaxe.agents.settings import QSettings
from handaxe.envs.arrays import Arrays, checked_actions, checked_slots, copy_into, pack_bits
from handaxe.envs.checks import whole
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.census import Censuses, blank_censuses
from handaxe.envs.lanes import WIDTH, aligned_zeros, padded
from handaxe.envs.streams import new_stream

MOST_INPUTS = 31  # an observation is packed into a 32-bit integer


class CompiledLearner:
    """Private Q functions over observations of 0 and 1.

    A subclass gives `kernels`, and `brains`: a named tuple with `genome` and `weights` among its
    arrays. Each array has the slot as its first axis, unless it is named in `by_lane`: then the
    first axis is the group of lanes, and the last is the lane.
    """

    kernels: ClassVar[Kernels]
    by_lane: ClassVar[tuple[str, ...]] = ()

    def __init__(self, spec: LearnerSpec, settings: QSettings, brains: Any) -> None:
        whole("inputs", spec.inputs, 1, MOST_INPUTS)
        self.spec, self.settings, self.brains = spec, settings, brains
        self._policy = Policy(
            Exploration(settings.exploration == "softmax", settings.epsilon, settings.temperature),
            settings.learning,
            settings.discount,
            new_stream(spec.seed),
            values=aligned_zeros((spec.actions, WIDTH), np.float32),
        )

    def values(self, observations: ArrayLike) -> NDArray[np.float32]:
        """Q as [slot, action], given one observation for each slot."""
        codes = self._codes("observations", observations)
        values = np.zeros((codes.size // WIDTH, self.spec.actions, WIDTH), np.float32)
        self.kernels.values(self.brains, codes, values)
        return values.transpose(0, 2, 1).reshape(codes.size, -1)[: self.spec.slots]

    def act(self, observations: NDArray[np.float32], alive: NDArray[np.bool_]) -> NDArray[np.int64]:
        codes, mask = self._codes("observations", observations), self._lanes("alive", alive, bool)
        actions = np.zeros_like(codes)
        if not self.kernels.act(self.brains, self._policy, codes, mask, actions):
            raise self._divergence()
        return actions[: self.spec.slots].astype(np.int64)

    def learn(self, experience: Experience) -> None:
        if not self.settings.learning:
            return
        valid = self._lanes("valid", experience.valid, bool)
        actions = checked_actions(experience.actions, valid[: self.spec.slots], self.spec.actions)
        self.kernels.learn(
            self.brains,
            self._policy,
            self._codes("observations", experience.observations),
            self._lanes("actions", actions, np.int32),
            self._lanes("rewards", experience.rewards, np.float32),
            self._codes("next_observations", experience.next_observations),
            valid,
            self._lanes("terminal", experience.terminal, bool),
        )

    def inherit(self, children: NDArray[np.int64], parents: NDArray[np.int64]) -> None:
        children = checked_slots("children", children, self.spec.slots)
        parents = checked_slots("parents", parents, self.spec.slots)
        if children.size != parents.size:
            raise ValueError(f"{children.size} children need as many parents, got {parents.size}")
        self.kernels.inherit(self.brains, self._policy.stream, children, parents)

    def evolve(self, world: ForagingWorld, steps: int, record_every: int) -> Censuses:
        """Live in `world` for up to `steps` steps without returning to Python."""
        if (world.slots, world.config.inputs, 5) != (
            self.spec.slots,
            self.spec.inputs,
            self.spec.actions,
        ):
            raise ValueError(f"this learner was built for another world: {self.spec}")
        steps, record_every = whole("steps", steps), whole("record_every", record_every, 1)
        censuses = blank_censuses(steps // record_every + 1)
        taken, finite = self.kernels.evolve(
            self.brains, self._policy, world.core, steps, record_every, censuses
        )
        world.shelve_obituaries()
        if not finite:
            raise self._divergence()
        return Censuses._make(part[:taken] for part in censuses)

    def get_state(self) -> Arrays:
        return {name: array.copy() for name, array in self._state().items()}

    def set_state(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        copy_into(self._state(), arrays)

    def get_brains(self, slots: NDArray[np.int64]) -> Arrays:
        return {name: array[self._index(name, slots)] for name, array in self._arrays().items()}

    def set_brains(self, slots: NDArray[np.int64], brains: Mapping[str, NDArray[Any]]) -> None:
        checked = self.get_brains(slots)
        copy_into(checked, brains)
        for name, array in self._arrays().items():
            array[self._index(name, slots)] = checked[name]

    def forget(self, slots: NDArray[np.int64]) -> None:
        brains = self.get_brains(slots)
        brains["weights"] = brains["genome"].reshape(brains["weights"].shape)
        self.set_brains(slots, brains)

    def _arrays(self) -> Arrays:
        fields = self.brains._asdict()
        return {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}

    def _state(self) -> Arrays:
        return self._arrays() | {"stream": self._policy.stream}

    def _index(self, name: str, slots: NDArray[np.int64]) -> Any:
        slots = checked_slots("slots", slots, self.spec.slots)
        return (slots // WIDTH, ..., slots % WIDTH) if name in self.by_lane else slots

    def _lanes(self, name: str, values: ArrayLike, dtype: Any) -> NDArray[Any]:
        """One value for each slot, padded to whole lanes."""
        slots = self.spec.slots
        if np.shape(values) != (slots,):
            raise ValueError(f"{name} must have shape {(slots,)}, got {np.shape(values)}")
        lanes = np.zeros(padded(slots), dtype)
        lanes[:slots] = values
        return lanes

    def _codes(self, name: str, observations: ArrayLike) -> NDArray[np.int32]:
        codes = pack_bits(name, observations, self.spec.slots, self.spec.inputs)
        return self._lanes(name, codes, np.int32)

    def _divergence(self) -> FloatingPointError:
        return FloatingPointError(
            f"the weights of {type(self).__name__} have diverged: a Q value is not finite. "
            f"Try a learning_rate below {self.settings.learning_rate}"
        )

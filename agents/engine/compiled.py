"""What the learners share that can live in the compiled loop."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.exploration import Rates
from handaxe.agents.engine.loop import Blocks, Genes, breeding, linked
from handaxe.agents.engine.states import Ranges, checked_arrays, upgraded_state, writable
from handaxe.agents.protocol import LearnerSpec, is_built_in
from handaxe.envs.compiler.pinning import Pinned
from handaxe.envs.core.arrays import Arrays, checked_births, checked_slots
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.census import NO_CENSUS, Censuses
from handaxe.envs.foraging.traits import Trait
from handaxe.envs.streams import Stream

Slots = NDArray[np.int64]


class LearnerCore(NamedTuple):
    """All of a learner that its kernels work on."""

    brains: Any  # the learner's own named tuple, with a `genome` as [slot, gene]
    genes: Genes  # room for a mate's
    stream: Stream
    rates: Rates
    softmax: bool = False
    learning: bool = False
    lamarckian: bool = False
    value_limit: float = np.inf  # Q has diverged beyond this times the largest reward
    largest_reward: NDArray[np.float64] = np.zeros(0)  # one number, if all brains share it


class CompiledLearner:
    """A subclass gives `blocks`, a `core` for them to work on, and `act` and `learn` for Python."""

    blocks: Blocks
    compiled = True  # false where these blocks cannot do what `act` does
    traits: Mapping[str, Trait] = MappingProxyType({})
    # These hold addresses in this process. The pairs begin with what they were made for.
    _pinned: tuple[Any, Any] = None, None
    _loop: tuple[Any, Any] = None, None
    _traits_from: Any = None

    def __init__(self, spec: LearnerSpec, settings: Any, core: Any) -> None:
        self.spec, self.settings, self.core = spec, settings, core

    def __getstate__(self) -> dict[str, Any]:
        local = ("_pinned", "_loop", "_traits_from")
        return {name: value for name, value in vars(self).items() if name not in local}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(writable(state))

    @property
    def pinned(self) -> Any:
        """The core, as the kernels take it."""
        if self._pinned[0] is not self.core:
            self._pinned = self.core, Pinned(**self.core._asdict())
        return self._pinned[1]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.pinned.arrays())

    def use_traits(self, world: ForagingWorld) -> None:
        if self._traits_from is not world.core:  # otherwise we are looking at its very arrays
            spec, wanted = self.spec, (world.slots, world.config.inputs, len(world.config.actions))
            if (spec.slots, spec.inputs, spec.actions) != wanted:
                raise ValueError(f"this learner was built for another world: {spec}")
            self._take_traits(world)
            self._traits_from = world.core

    def inherit(self, children: Slots, parents: Slots) -> None:
        self._breed(children, parents, parents)

    def recombine(self, children: Slots, parents: Slots, mates: Slots) -> None:
        self._breed(children, parents, mates)

    def live(self, world: ForagingWorld, censuses: Censuses, learning: bool = True) -> None:
        """Take up to a step for each row of `censuses`, without returning to Python."""
        rows, parts = len(censuses.counts), list[Any](censuses)
        for part, like in zip(parts, list[Any](world.blank_censuses(0)), strict=True):
            fits = part.shape == (rows, like.shape[1]) and part.dtype == like.dtype
            if not (fits and part.flags.carray):
                raise ValueError("censuses must come from world.blank_censuses")
        self._live(world, censuses, rows, learning, -1)

    def accompany(self, world: ForagingWorld, action: int) -> None:
        """Live in `world` for one step, in which slot 0 takes `action` whatever its brain says."""
        if not 0 <= action < self.spec.actions:
            raise ValueError(f"action must be from 0 to {self.spec.actions - 1}, got {action}")
        self._live(world, NO_CENSUS, 1, True, int(action))

    def divergence(self) -> FloatingPointError:
        error: FloatingPointError = self.settings.divergence(self)
        return error

    def _take_traits(self, world: ForagingWorld) -> None:
        rates = {name: world.trait_array(name) for name in self.traits if name in Rates._fields}
        self.core = self.core._replace(rates=self.core.rates._replace(**rates))

    def _breed(self, children: Slots, parents: Slots, mates: Slots) -> None:
        children, parents = checked_births(children, parents, self.spec.slots)
        mates = checked_births(children, mates, self.spec.slots)[1]
        slots = (part.astype(np.uint32) for part in (children, parents, mates))
        breeding(self.blocks)(self.pinned, *slots)

    def _live(self, world: ForagingWorld, censuses: Censuses, *how: int) -> None:
        if self._loop[0] is not world.core or self._traits_from is not world.core:
            self.use_traits(world)
            self._loop = world.core, linked(self.blocks, self.pinned, world.core)
        with world.stepping():
            sound = self._loop[1](self.pinned, world.core, censuses, *how)
        if not sound:
            raise self.divergence()


class PortableLearner(CompiledLearner):
    """`Portable`, for a subclass that can read and write the brains of some slots."""

    ranges: Ranges | None = None

    def get_state(self) -> Arrays:
        return self._read(np.arange(self.spec.slots)) | {"stream": self.core.stream.copy()}

    def set_state(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        checked = checked_arrays(
            PortableLearner.get_state(self), upgraded_state(arrays), self.ranges
        )
        self.core.stream[:] = checked.pop("stream")
        self._write(np.arange(self.spec.slots), checked)

    def get_brains(self, slots: Slots) -> Arrays:
        return self._read(checked_slots("slots", slots, self.spec.slots))

    def set_brains(self, slots: Slots, brains: Mapping[str, NDArray[Any]]) -> None:
        slots = checked_slots("slots", slots, self.spec.slots)
        self._write(slots, checked_arrays(self._read(slots), brains, self.ranges))

    def forget(self, slots: Slots) -> None:
        slots = checked_slots("slots", slots, self.spec.slots)
        self._write(slots, self._inborn(self._read(slots)))

    def _inborn(self, brains: Arrays) -> Arrays:
        """These brains as they were at birth."""
        return {name: np.zeros_like(array) for name, array in brains.items()}

    def _read(self, slots: Slots) -> Arrays:
        raise NotImplementedError

    def _write(self, slots: Slots, brains: Arrays) -> None:
        raise NotImplementedError


def runs_compiled(learner: object) -> TypeGuard[CompiledLearner]:
    """Whether the compiled loop does just what this learner's methods would."""
    methods = ("act", "learn", "inherit", "recombine", "use_traits")
    return (
        isinstance(learner, CompiledLearner)
        and learner.compiled
        and all(is_built_in(getattr(learner, name)) for name in methods)
    )

"""What the learners share that can live in the compiled loop."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn, TypeGuard

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.exploration import Rates
from handaxe.agents.engine.loop import Genes, Kernels, Members, live
from handaxe.agents.engine.states import SavedArrays, writable
from handaxe.agents.protocol import LearnerSpec, is_built_in
from handaxe.envs.compiler.kernels import address_of, specialised
from handaxe.envs.compiler.pinning import Pinned
from handaxe.envs.core.arrays import checked_births
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.census import NO_CENSUS, Censuses
from handaxe.envs.foraging.stepping import step_once
from handaxe.envs.foraging.traits import Trait
from handaxe.envs.streams import Stream

Slots = NDArray[np.int64]

_NO_SLOTS = np.zeros(0, np.uint32)
_ALONE = Members(
    addresses=np.zeros((1, 3), np.int64),
    kinds=np.zeros(0),
    families=np.zeros(1, np.int64),
    active=np.zeros(0, np.bool_),
    thinking=np.array([-1]),
)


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
    """A subclass gives its `kernels` and their `core`, and `act` and `learn` for Python."""

    kernels: Kernels
    compiled = True  # false where these kernels cannot do what `act` does
    traits: Mapping[str, Trait] = MappingProxyType({})
    # These hold addresses in this process. The pairs begin with what they were made for.
    _pinned: tuple[Any, Any] = None, None
    _loop: tuple[Any, ...] = None, None, None, None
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

    def linked(self, world: ForagingWorld) -> Any:
        """The first arguments of the kernel `live`, for compiled code that calls it itself."""
        return self._loop_in(world).args

    def raise_explained(self, error: Exception) -> NoReturn:
        """What the kernel `live` raised, as the member that was at work explains it."""
        thinking = self._loop[2].thinking
        kind, thinking[0] = thinking[0], -1
        if kind >= 0:
            with self._members()[0][kind].explaining():
                raise error
        raise error

    def explained(self, error: Exception) -> Exception:
        """An error that a kernel raised, for the user. Ours raise only if Q values diverge."""
        return self.settings.divergence(self) if isinstance(error, FloatingPointError) else error

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            explained = self.explained(error)
            raise explained from explained.__cause__

    def addresses(self, world: ForagingWorld, members: Members) -> list[int]:
        """A row of `Members.addresses`."""
        core = self.pinned
        think = address_of(self.kernels.think, core, world.core, members.active, True)
        breed = self.kernels.breed and address_of(
            self.kernels.breed, core, members, 0, *[_NO_SLOTS] * 3
        )
        return [core.address, think, breed or 0]

    def _members(self) -> tuple[list["CompiledLearner"], NDArray[np.float64], NDArray[np.int64]]:
        """With the kind of each slot, and the family of each kind."""
        return [self], _ALONE.kinds, _ALONE.families

    def _take_traits(self, world: ForagingWorld) -> None:
        rates = {name: world.trait_array(name) for name in self.traits if name in Rates._fields}
        self.core = self.core._replace(rates=self.core.rates._replace(**rates))

    def _breed(self, children: Slots, parents: Slots, mates: Slots) -> None:
        self._breed_with(self.kernels.breed, children, parents, mates)

    def _breed_with(self, breed: Any, children: Slots, parents: Slots, mates: Slots) -> None:
        children, parents = checked_births(children, parents, self.spec.slots)
        mates = checked_births(children, mates, self.spec.slots)[1]
        slots = (part.astype(np.uint32) for part in (children, parents, mates))
        breed(self.pinned, _ALONE, 0, *slots)

    def _link(self, world: ForagingWorld) -> None:
        self.use_traits(world)
        learners, kinds, families = self._members()
        alive = world.core.agents.alive
        members = _ALONE.changed(
            addresses=np.zeros((len(learners), 3), np.int64),
            kinds=kinds,
            families=families,
            active=np.zeros_like(alive) if kinds.size else alive,
            thinking=np.array([-1]),
        )
        members.addresses[:] = [each.addresses(world, members) for each in learners]
        step = address_of(step_once, world.core, NO_CENSUS, 0)
        loop = specialised(live, step, members, world.core, NO_CENSUS, 0, True, 0)
        cores = [learner.pinned for learner in learners]  # which must outlive their addresses
        self._loop = world.core, cores, members, partial(loop, step, members, world.core)

    def _loop_in(self, world: ForagingWorld) -> Any:
        if not self._loop[0] is self._traits_from is world.core:
            self._link(world)
        return self._loop[-1]

    def _live(
        self, world: ForagingWorld, censuses: Censuses, steps: int, learning: bool, overruled: int
    ) -> None:
        loop = self._loop_in(world)
        try:
            with world.stepping():
                loop(censuses, steps, learning, overruled)
        except Exception as error:
            self.raise_explained(error)


class PortableLearner(CompiledLearner, SavedArrays):
    @property
    def stream(self) -> Stream:  # type: ignore[override]
        return np.asarray(self.core.stream)


def runs_compiled(learner: object) -> TypeGuard[CompiledLearner]:
    """Whether the compiled loop does just what this learner's methods would."""
    methods = ("act", "learn", "inherit", "recombine", "use_traits")
    return (
        isinstance(learner, CompiledLearner)
        and learner.compiled
        and all(is_built_in(getattr(learner, name)) for name in methods)
    )

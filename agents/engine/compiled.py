"""What the learners share that can live in the compiled loop."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn, Self, TypeGuard, cast

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.exploration import Rates
from handaxe.agents.engine.loop import Genes, Kernels, Members, live
from handaxe.agents.engine.states import SavedArrays, writable
from handaxe.agents.engine.team import Team
from handaxe.agents.protocol import LearnerSpec, is_built_in
from handaxe.envs.compiler.kernels import address_of, specialised
from handaxe.envs.compiler.lanes import WIDTH, aligned_zeros
from handaxe.envs.compiler.pinning import Pinned
from handaxe.envs.compiler.threads import MOST_THREADS, no_team
from handaxe.envs.core.arrays import checked_births
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.census import NO_CENSUS, Censuses
from handaxe.envs.foraging.state import World
from handaxe.envs.foraging.stepping import step_once
from handaxe.envs.foraging.traits import Trait
from handaxe.envs.streams import Stream

Slots = NDArray[np.int64]

_NO_SLOTS = np.zeros(0, np.uint32)
_WRITTEN = ("genes", "stream", "largest_reward")  # of a core, beside its brains


@cache  # as a constant, its addresses would give each process another digest of our code
def _alone() -> Members:
    return Members(
        addresses=np.zeros((1, 3), np.int64),
        kinds=np.zeros(0),
        families=np.zeros(1, np.int64),
        active=np.zeros(0, np.bool_),
        thinking=np.array([-1]),
        twins=np.zeros((1, 1), np.int64),
        midwives=no_team(),
        stride=np.zeros(1, np.uint64),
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
    shares_work = True  # false where one thread must take all the turns
    room: tuple[str, ...] = ()  # the fields of `core.brains` that are room to work in
    traits: Mapping[str, Trait] = MappingProxyType({})
    # These hold addresses in this process. The pair begins with what it was made for.
    _pinned: tuple[Any, Any] = None, None
    _link: "Link | None" = None
    _traits_from: Any = None

    def __init__(self, spec: LearnerSpec, settings: Any, core: Any) -> None:
        self.spec, self.settings, self.core = spec, settings, core

    def __getstate__(self) -> dict[str, Any]:
        local = ("_pinned", "_link", "_traits_from")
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

    def live(
        self,
        world: ForagingWorld,
        censuses: Censuses,
        learning: bool = True,
        threads: int | None = 1,
    ) -> None:
        """Take up to a step for each row of `censuses`, without returning to Python."""
        rows, parts = len(censuses.counts), list[Any](censuses)
        for part, like in zip(parts, list[Any](world.blank_censuses(0)), strict=True):
            fits = part.shape == (rows, like.shape[1]) and part.dtype == like.dtype
            if not (fits and part.flags.carray):
                raise ValueError("censuses must come from world.blank_censuses")
        link = self._linked(world)
        if threads == 1 or not link.shares_work:
            link.live(world, censuses, learning, -1, rows)
        else:
            link.make_twins()
            link.team.step(partial(link.live, world, censuses, learning, -1), rows, world, threads)

    def accompany(self, world: ForagingWorld, action: int) -> None:
        """Live in `world` for one step, in which slot 0 takes `action` whatever its brain says."""
        if not 0 <= action < self.spec.actions:
            raise ValueError(f"action must be from 0 to {self.spec.actions - 1}, got {action}")
        self._linked(world).live(world, NO_CENSUS, True, int(action), 1)

    def linked(self, world: ForagingWorld) -> Any:
        """The first arguments of the kernel `live`, for compiled code that calls it itself."""
        return self._linked(world).loop.args

    def raise_explained(self, error: Exception) -> NoReturn:
        """What the kernel `live` raised, as the member that was at work explains it."""
        cast(Link, self._link).raise_explained(error)

    def twin(self) -> Self:
        """The same brains, with the room that another thread needs to work on them."""
        twin, brains = object.__new__(type(self)), self.core.brains
        room = {name: _apart(getattr(brains, name)) for name in self.room}
        apart = {name: _apart(getattr(self.core, name)) for name in _WRITTEN}
        core = self.core._replace(brains=brains._replace(**room), **apart)
        vars(twin).update(vars(self), core=core, _link=None)
        return twin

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
        core, twins = self.pinned, members.twins[0]
        think = address_of(self.kernels.think, core, twins, world.core, members.active, True)
        breed = self.kernels.breed and address_of(
            self.kernels.breed, core, members, 0, *[_NO_SLOTS] * 3
        )
        return [core.address, think, breed or 0]

    def _members(self) -> tuple[list["CompiledLearner"], NDArray[np.float64], NDArray[np.int64]]:
        """With the kind of each slot, and the family of each kind."""
        return [self], _alone().kinds, _alone().families

    def _take_traits(self, world: ForagingWorld) -> None:
        rates = {name: world.trait_array(name) for name in self.traits if name in Rates._fields}
        self.core = self.core._replace(rates=self.core.rates._replace(**rates))

    def _breed(self, children: Slots, parents: Slots, mates: Slots) -> None:
        self._breed_with(self.kernels.breed, children, parents, mates)

    def _breed_with(self, breed: Any, children: Slots, parents: Slots, mates: Slots) -> None:
        children, parents = checked_births(children, parents, self.spec.slots)
        mates = checked_births(children, mates, self.spec.slots)[1]
        slots = (part.astype(np.uint32) for part in (children, parents, mates))
        breed(self.pinned, _alone(), 0, *slots)

    def _linked(self, world: ForagingWorld) -> "Link":
        if not (self._link and self._link.world_core is self._traits_from is world.core):
            self.use_traits(world)
            self._link = Link(world, *self._members())
        return self._link


class Link:
    """The compiled loop of some learners in a world, with all that its addresses point to."""

    def __init__(
        self,
        world: ForagingWorld,
        learners: list[CompiledLearner],
        kinds: NDArray[np.float64],
        families: NDArray[np.int64],
    ) -> None:
        self.world_core: World | None = world.core
        self.team = Team(world)
        self.shares_work = all(each.shares_work and each.spec.compiled for each in learners)
        self._learners, self._cores = learners, [learner.pinned for learner in learners]
        self._twins: list[list[CompiledLearner]] = []  # [thread][kind]
        alive = world.core.agents.alive
        self._members = members = _alone().changed(
            addresses=np.zeros((len(learners), 3), np.int64),
            kinds=kinds,
            families=families,
            active=np.zeros_like(alive) if kinds.size else alive,
            thinking=np.array([-1]),
            twins=np.zeros((len(learners), MOST_THREADS), np.int64),
            midwives=no_team() if kinds.size or world.config.sexual else world.core.team,
            stride=np.zeros(1, np.uint64),
        )
        members.addresses[:] = [each.addresses(world, members) for each in learners]
        step = address_of(step_once, world.core, NO_CENSUS, 0)
        loop = specialised(live, step, members, world.core, NO_CENSUS, 0, True, 0)
        self.loop = partial(loop, step, members, world.core)

    def live(
        self, world: ForagingWorld, censuses: Censuses, learning: bool, overruled: int, steps: int
    ) -> None:
        try:
            with world.stepping():
                self.loop(censuses, steps, learning, overruled)
        except Exception as error:
            self.raise_explained(error)

    def raise_explained(self, error: Exception) -> NoReturn:
        kind, self._members.thinking[0] = self._members.thinking[0], -1
        if kind < 0:
            raise error
        failed = self._twins[self.team.failed_thread] if self._twins else self._learners
        self.world_core = None  # other twins may have failed too, so these serve no more
        with failed[kind].explaining():
            raise error

    def make_twins(self) -> None:
        while len(self._twins) < self.team.threads > 1:
            twins = [learner.twin() for learner in self._learners]
            self._members.twins[:, len(self._twins)] = [twin.pinned.address for twin in twins]
            self._twins.append(twins)


def _apart(room: Any) -> Any:
    """A copy that shares no cache line with another thread's."""
    if isinstance(room, tuple):
        return type(room)(*map(_apart, room))
    if not isinstance(room, np.ndarray):
        return room
    copy = aligned_zeros(room.size + WIDTH, room.dtype)[: room.size].reshape(room.shape)
    copy[...] = room
    return copy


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

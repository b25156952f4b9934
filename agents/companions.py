"""Learners as the other foragers of `Forager-v0`."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.brain import is_brain
from handaxe.agents.engine.compiled import runs_compiled
from handaxe.agents.engine.loop import Members, live
from handaxe.agents.population import act_and_learn, learner_for, settle
from handaxe.agents.protocol import LearnerFactory, Portable, is_built, traits_of, who_gains_skill
from handaxe.agents.registry import BRAINS, LEARNERS
from handaxe.envs.compiler.kernels import kernel, specialised
from handaxe.envs.compiler.lanes import prefetch
from handaxe.envs.compiler.pinning import Pinned, table_at
from handaxe.envs.foraging import ForagingConfig, ForagingWorld, stepping
from handaxe.envs.foraging.census import NO_CENSUS, Censuses
from handaxe.envs.foraging.state import SEASON, World, empty_world

_SMALL_BYTES = 4096  # the processor fetches ahead in a longer array by itself


class Companions:
    """Brains for every slot of a world. The environment overrules the one in the user's slot.

    `config` has the largest rewards that they will meet.
    """

    def __init__(
        self,
        config: ForagingConfig,
        learner: str | LearnerFactory,
        settings: Mapping[str, Any] | None,
    ) -> None:
        if is_built(learner):
            raise ValueError(
                "learner must be a name or a factory, because each episode needs new brains, "
                f"got {learner!r}"
            )
        self._largest_reward, self._recipe = config.food_energy, (learner, settings)
        self.learner: Any = learner_for(config, learner, 0, settings)
        self._world: ForagingWorld | None = None

    @property
    def memory(self) -> int:
        """Bytes that the brains take, if the learner tells."""
        if hasattr(self.learner, "nbytes"):
            return int(self.learner.nbytes)
        arrays = self.learner.get_state() if isinstance(self.learner, Portable) else {}
        return sum(array.nbytes for array in arrays.values())

    def begin(self, config: ForagingConfig, seed: int, learner_seed: int) -> ForagingWorld:
        """A new world from `seed`, with new brains from `learner_seed`."""
        learner, settings = self._recipe
        richest = config
        if config.food_energy != self._largest_reward:
            richest = config.changed({"food_energy": self._largest_reward})
        brains = partial(learner_for, richest, learner, learner_seed, settings)
        if self._world is not None and self._can_reuse(self._world, config):
            if getattr(self.learner, "starts_blank", False):
                self.learner.start_over(learner_seed, config.initial_population)
            else:
                self.learner.set_state(brains().get_state())  # type: ignore[attr-defined]
            _restart(world := self._world, seed)
            world.let_gain_skill(who_gains_skill(self.learner, world))
        else:
            self.learner = brains()
            world = settle(self.learner, richest, seed)
            if richest is not config:
                world.reconfigure(config)
        world.core.agents.gains_skill[0] = True  # the user's forager, whatever brain it overrules
        self._world, self._compiled = world, runs_compiled(self.learner)
        return world

    def step(self, world: ForagingWorld, action: int) -> None:
        """Step `world`, with the user's `action` in slot 0."""
        if self._compiled:
            self.learner.accompany(world, action)
        else:
            actions = np.array(act_and_learn(self.learner, world))
            actions[0] = action
            world.step(actions)

    @staticmethod
    def together(each: Sequence["Companions"], worlds: Sequence[ForagingWorld]) -> Any:
        """What steps all of these worlds in one call, or None if a learner needs Python."""
        if all(companions._compiled for companions in each):
            return _Together([companions.learner for companions in each], worlds)
        return None

    def _can_reuse(self, world: ForagingWorld, config: ForagingConfig) -> bool:
        """Making and linking new arrays takes longer than an episode."""
        learner = self._recipe[0]
        is_alike = is_brain(learner) or learner in (*LEARNERS, *BRAINS)  # a factory's may differ
        unchanged = world.config is config and config.food_energy == self._largest_reward
        plain = not config.parts and not traits_of(self.learner)
        return is_alike and unchanged and plain and hasattr(self.learner, "set_state")


_empty_world = lru_cache(maxsize=1)(empty_world)


def _restart(world: ForagingWorld, seed: int) -> None:
    """Make a world without parts or further traits into `ForagingWorld(world.config, seed)`."""
    core = world.core
    empty = _empty_world(world.config, core.agents.alive.size)
    for group in ("grid", "agents", "scratch"):
        for array, blank in zip(getattr(core, group), getattr(empty, group), strict=True):
            array[...] = blank
    core.tally[:] = empty.tally
    world.reseed(seed)
    stepping.begin(core, world.config.initial_population)


class _Together:
    """Worlds without parts, and their compiled learners. `firsts` tells of each one's slot 0."""

    def __init__(self, learners: Sequence[Any], worlds: Sequence[ForagingWorld]) -> None:
        self._learners, self.worlds, count = learners, worlds, len(worlds)
        links = [learner.linked(world) for learner, world in zip(learners, worlds, strict=True)]
        self.firsts: Any = Pinned(
            links=np.array([(step, them.address, core.address) for step, them, core in links]),
            lines=np.array([*map(_busy_lines, learners, links)]),
            at_work=np.zeros(1, np.int64),
            observation=np.zeros(count, np.int32),
            reward=np.zeros(count),
            skill=np.zeros(count),
            season=np.zeros(count, np.int64),
        )
        self._fixed = self.firsts, *links[0][1:], NO_CENSUS
        self._step = specialised(_step_all, *self._fixed, np.ones(1, np.int64), np.ones(1, bool))

    def step(self, actions: NDArray[np.int64], active: NDArray[np.bool_]) -> None:
        try:
            self._step(*self._fixed, actions, active)
        except Exception as error:
            self._learners[self.firsts.at_work[0]].raise_explained(error)


def _busy_lines(learner: Any, link: tuple[int, Members, World]) -> NDArray[np.int64]:
    """An address in each cache line of a world's small arrays, most of which every step needs."""
    _, members, world = link
    arrays = [each._table for each in (world, members, learner.pinned)]
    arrays += [world.tally, world.stream, world.team, world.grid.sources, world.grid.consumed]
    arrays += [*world.agents, *world.scratch, members.addresses, members.thinking]
    genome = getattr(getattr(learner.core, "brains", None), "genome", None)
    arrays += [array for array in learner.pinned.arrays() if array is not genome]
    small = [array for array in arrays if array.nbytes <= _SMALL_BYTES]
    return np.concatenate([array.ctypes.data + np.arange(0, array.nbytes, 64) for array in small])


@kernel
def _step_all(
    firsts: Any,
    any_members: Members,
    any_world: World,
    no_census: Censuses,
    actions: NDArray[np.int64],
    active: NDArray[np.bool_],
) -> None:
    links = firsts.links
    for index in range(active.size):
        members, world = (
            table_at(any_members, links[index, 1]),
            table_at(any_world, links[index, 2]),
        )
        # Many worlds do not fit in the cache, so the next is fetched while this one steps.
        for address in firsts.lines[min(index + 1, active.size - 1)]:
            prefetch(active, address - np.int64(active.ctypes.data))
        if active[index]:
            firsts.at_work[0] = index
            live(links[index, 0], members, world, no_census, 1, True, actions[index])
        firsts.observation[index] = world.agents.observation[0]
        firsts.reward[index] = world.agents.reward[0] if active[index] else 0.0
        firsts.skill[index], firsts.season[index] = world.agents.skill[0], world.tally[SEASON]

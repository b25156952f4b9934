"""Play the episodes of a population task. A scored learner reaches only its own individuals."""

from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.agents import Experience, LearnerSpec, make_learner
from handaxe.agents.protocol import is_built_in, traits_of
from handaxe.envs.artifact.config import Floats
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.traits import KIND
from handaxe.experiments.evolution import RunSpec, evolve
from handaxe.experiments.scoring.episodes import raised
from handaxe.experiments.scoring.tasks import Invasion

_NEWCOMER = 0  # its kind, since a mixture sorts its members by label
_TAKE_THE_WORLD = ("found", "use_traits", "who_gains_skill")


def invade(newcomer: Mapping[str, Any], task: Invasion, seed: int, episodes: range) -> Floats:
    """The newcomers' share at the end of each episode. `newcomer` is a member of a mixture."""
    members = {
        "newcomer": {**newcomer, "learner": partial(_fenced, newcomer["learner"])},
        "resident": {"learner": task.resident, **task.resident_settings},
    }
    mixture = {"shares": dict.fromkeys(members, 0.5), "members": members}
    spec = RunSpec(
        world=task.config, learner="mixture", learner_settings=mixture, record_every=task.steps
    )
    culprit = "the frozen policy" if newcomer["learner"] == "frozen" else "the learner"
    shares = []
    for episode in episodes:
        world_seed = task.world_seed(seed, episode)
        taken: list[int] = []
        try:
            run = evolve(spec, steps=task.steps, seed=world_seed, progress=taken.append, threads=1)
        except (Exception, SystemExit) as error:
            only = range(episode, episode + 1)
            raise raised(task.name, only, sum(taken) + 1, culprit, error) from error
        shares.append(run.history["share_newcomer"].iloc[-1] if run.extinct_at is None else 0.0)
    return np.array(shares)


def _fenced(learner: Any, spec: LearnerSpec, /, **settings: Any) -> Any:
    """Our own methods take nothing that they should not, so they keep their compiled loop."""
    made = make_learner(learner, spec, settings)
    methods = [
        getattr(made, name) for name in ("act", "learn", *_TAKE_THE_WORLD) if hasattr(made, name)
    ]
    return made if all(map(is_built_in, methods)) else _FencedLearner(made)


class _FencedLearner:
    """Stands between a learner and the mixture, and blanks all that belongs to the residents."""

    def __init__(self, learner: Any) -> None:
        self._learner = learner
        self._shown: _TraitsOnly | None = None

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._learner, name)
        return partial(self._show_traits, found) if name in _TAKE_THE_WORLD else found

    def act(self, observations: NDArray[np.float32], alive: NDArray[np.bool_]) -> Any:
        return self._call(self._learner.act, _only(alive, observations), alive)

    def learn(self, experience: Experience) -> None:
        observations, actions, rewards, following, valid, terminal = experience
        acted = [_only(valid | terminal, array) for array in (observations, actions, rewards)]
        following = _only(valid, following)  # one who died may have left its slot to a resident
        self._call(self._learner.learn, Experience._make([*acted, following, valid, terminal]))

    def inherit(self, children: NDArray[np.int64], parents: NDArray[np.int64]) -> None:
        self._call(self._learner.inherit, children, parents)

    def recombine(self, *slots: NDArray[np.int64]) -> None:
        self._call(self._learner.recombine, *slots)

    def _show_traits(self, method: Any, world: ForagingWorld) -> Any:
        self._world, self._newcomers = world, world.trait_array(KIND) == _NEWCOMER
        self._shown = self._shown or _TraitsOnly(world, traits_of(self._learner))
        self._shown.time, self._shown.population = world.time, world.population
        self._shown.alive = world.alive
        for name, array in self._shown.arrays.items():
            array[:] = _only(self._newcomers, world.trait_array(name))
        return self._call(method, self._shown)

    def _call(self, method: Any, *arguments: Any) -> Any:
        """What the learner writes into its traits counts, for its own individuals."""
        answer = method(*arguments)
        for name, array in self._shown.arrays.items() if self._shown else ():
            np.copyto(self._world.trait_array(name), array, where=self._newcomers)
        return answer


class _TraitsOnly:
    """What a scored learner gets in place of the world: copies of the traits that it declares."""

    time: int
    population: int
    alive: NDArray[np.bool_]

    def __init__(self, world: ForagingWorld, traits: Mapping[str, Any]) -> None:
        self.slots, self.config = world.slots, deepcopy(world.config)
        self.core = self  # by which the learners that it may inherit from tell worlds apart
        columns = [
            column
            for name, trait in traits.items()
            for column in trait.resolved(name, {}).columns(name)
        ]
        self.arrays = {column: world.trait_array(column).copy() for column in columns}

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"a scored learner gets only the traits that it declares, and no world.{name}"
        )

    def trait_array(self, name: str) -> NDArray[Any]:
        if name not in self.arrays:
            raise ValueError(
                f"a scored learner gets only the traits that it declares, not {name!r}"
            )
        return self.arrays[name]

    def trait(self, name: str) -> NDArray[Any]:
        return self.trait_array(name)[: self.slots].copy()


def _only(slots: NDArray[np.bool_], array: NDArray[Any]) -> NDArray[Any]:
    """A copy, with zeros in the other slots."""
    # Broadcasting over rows as short as these is several times slower.
    return np.asarray(array * slots.repeat(array.size // slots.size).reshape(array.shape))

"""Save a world with its learners, and continue it under changed conditions."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields
from inspect import ismethod
from os import PathLike
from typing import Any, Self

import numpy as np

from handaxe.agents import RecordedSettings
from handaxe.agents.population import learner_for
from handaxe.agents.protocol import LearnerFactory
from handaxe.agents.registry import LEARNERS, learner_name, outside_inputs
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import flag, user_path
from handaxe.envs.core.files import Content, Format, write_atomically
from handaxe.envs.foraging import ForagingConfig
from handaxe.envs.foraging.schedule import Schedule
from handaxe.envs.streams import Seed
from handaxe.experiments.evolution import Evolution
from handaxe.experiments.evolution.lineage import (
    described,
    named,
    path_of,
    refuse_unimported,
    stored_config,
)
from handaxe.experiments.evolution.setups import (
    GivenSchedule,
    changed_settings,
    checked_schedule,
    flat_changes,
)
from handaxe.experiments.measures import GivenMeasures
from handaxe.experiments.storage.keys import plain

__all__ = ["SavedWorld"]

_ALIKE = ({"reactive", "perceptron"}, {"deep", "deep-torch"})  # in their brains
_SEASONS = ("season_length", "fixed_season", "parts.seasons")


def _from_first_release(old: Content) -> Content:
    """It set the skill_gain of those who did not learn to 0, and forgot what it had been."""
    learned = old["learning"] and old["learner_settings"].get("learning", True)
    skill_gain = old["config"]["skill_gain"] or (0.0 if learned else None)
    added: Content = {"skill_gain": skill_gain, "schedule": {}, "measures": {}}
    return old | added | {"average_measures": False, "genealogy": False}


FORMAT = Format("world", _from_first_release)


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class SavedWorld:
    """A moment of an `Evolution`, history included. Forks share nothing with it or each other."""

    config: ForagingConfig  # as it was being run: skill_gain is 0 for non-learners
    skill_gain: float | None  # the one that learners would have
    learner: str  # a built-in name, or a `module:name`
    learner_settings: dict[str, Any]
    learning: bool  # false if a fork has stopped it
    seed: int | None  # with which the run began
    schedule: dict[int, dict[str, Any]]  # what is still to come
    record_every: int
    measures: dict[str, Any]  # a file holds their names alone
    average_measures: bool
    diets: bool
    genealogy: bool
    arrays: Arrays = field(repr=False)

    def __repr__(self) -> str:
        alive = np.count_nonzero(self.arrays["world.alive"])
        return f"<SavedWorld of {self.learner!r}, with {alive:,} alive>"

    @classmethod
    def of(
        cls,
        evolution: Evolution,
        learner: str | None = None,
        learner_settings: Mapping[str, Any] | None = None,
    ) -> Self:
        """A built-in learner is recognised. Your own needs its `learner_settings`, even if {}."""
        arrays, setups = evolution.get_state(), evolution.setups
        setup, began = setups.at(evolution.world.time), described(setups.first.learner_settings)
        name, used = named(evolution.learner, evolution.learner, setup.learner_settings)
        if learner_settings is None and name not in LEARNERS:
            raise ValueError(
                f"learner_settings must be given, even if {{}}, to save the learner {name!r}"
            )
        if learner and learner_name(learner) != name:  # it names a function that made the learner
            name, used = learner_name(learner), dict(setup.learner_settings)
        for key, value in (learner_settings or {}).items():
            if key not in began or described(used.get(key)) == began[key]:  # else it has changed
                used[key] = value
        return cls(
            config=evolution.world.config,
            skill_gain=setup.config.skill_gain,
            learner=name,
            learner_settings=plain("learner_settings", _by_name(used)),
            learning=evolution.learning,
            seed=int(evolution.seed) if isinstance(evolution.seed, int | np.integer) else None,
            schedule=setups.after(evolution.world.time),
            record_every=evolution.record_every,
            measures=dict(evolution.records.measures.given),
            average_measures=evolution.records.average_measures,
            diets=evolution.lives.has_diets,
            genealogy=evolution.lives.has_genealogy,
            arrays=arrays,
        )

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        return cls.from_bytes(user_path(path).read_bytes(), path)

    @classmethod
    def from_bytes(cls, content: bytes, source: object = "the saved world") -> Self:
        header, arrays = FORMAT.unpack(content, source)
        if missing := {own.name for own in fields(cls)} - {*header, "arrays"}:
            raise ValueError(f"{source} lacks {', '.join(sorted(missing))}")
        header |= {"config": stored_config(header["config"]), "arrays": arrays}
        header["schedule"] = checked_schedule(header["schedule"])
        return cls(**{own.name: header[own.name] for own in fields(cls)})

    def write(self, path: str | PathLike[str]) -> None:
        write_atomically(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        header = {own.name: getattr(self, own.name) for own in fields(self) if own.name != "arrays"}
        header |= {"config": asdict(self.config), "measures": dict.fromkeys(self.measures)}
        return FORMAT.pack(plain("a setting", header), self.arrays)

    def fork(
        self,
        *,
        learning: bool | None = None,
        freeze_seasons: bool = False,
        genomes_only: bool = False,
        world: Mapping[str, Any] | None = None,
        learner_settings: Mapping[str, Any] | None = None,
        schedule: GivenSchedule = None,
        measures: GivenMeasures = None,
        seed: Seed = None,
        learner: str | LearnerFactory | None = None,
    ) -> Evolution:
        """A run that goes on from here. With no arguments, its future is the original's.

        Args:
            learning: False stops the learning of both actions and skill, and what was learned
                stays. True starts both, and makes `reactive` agents perceptrons.
            freeze_seasons: The present season lasts for ever.
            genomes_only: The living forget what they learned: brains and skills are as at birth.
            world: Fields of `ForagingConfig` to change.
            learner_settings: Settings to change.
            schedule: Replaces the changes still to come. Steps count from the run's start.
            measures: Replace the run's. A file holds no functions, so its forks need them again.
            seed: Gives the world other luck. Forks with one seed start with the same luck.
            learner: Another learner with the same kind of brain, or your own learner's class or
                `module:name`. A file is data, so the name in it is never imported unasked.
        """
        changes, learner_changes = flat_changes("world", world or {}), learner_settings or {}
        learns = flag("learning", self.learning if learning is None else learning)
        learner, settings = self._learner(learner, learning, learner_changes)
        measures = self.measures if measures is None else measures
        if measures is self.measures and None in self.measures.values():
            raise ValueError(
                "this world's measures are your own; "
                f"pass measures= for {', '.join(self.measures)}, or {{}} to go on without them"
            )
        config = self.config.changed({"skill_gain": self.skill_gain or 0.0})
        evolution = Evolution(
            config,
            learner,
            seed=self.seed,
            record_every=self.record_every,
            learner_settings=settings,
            diets=self.diets,
            measures=measures,
            average_measures=self.average_measures and bool(measures),
            genealogy=self.genealogy,
        )
        try:
            evolution.set_state(self._state(learner))
        except ValueError as error:
            if not settings.changes:
                raise
            changed = ", ".join(sorted(settings.changes))
            raise ValueError(
                f"these brains cannot go on with another {changed}: {error}"
            ) from error
        core = evolution.world
        coming = checked_schedule(self.schedule if schedule is None else schedule)
        if flag("freeze_seasons", freeze_seasons):
            for key in [*changes, *(key for own in coming.values() for key in own)]:
                if key.startswith(_SEASONS):
                    raise ValueError(f"freeze_seasons contradicts the {key} in world or schedule")
            changes["fixed_season"] = core.season
        before, config = config, config.changed(changes)
        self._check_skill(evolution, learning, changes)
        _check_changes(before, config, coming, core.time)
        if not learns and "learning" in settings:  # this refuses a learning_rate, for example
            stopped = RecordedSettings(self.learner_settings | {"learning": False}, learner_changes)
            learner_for(config, learner, 0, stopped)

        deeds = {"genomes_only": flag("genomes_only", genomes_only) or None, "seed": seed}
        evolution.branch(
            config, coming, learns, **{k: v for k, v in deeds.items() if v is not None}
        )
        if genomes_only:
            living = np.flatnonzero(core.alive)
            evolution.portable().forget(living)
            core.forget_skill(living)
        if seed is not None:
            core.reseed(seed)
        return evolution

    def _state(self, learner: str | LearnerFactory) -> Arrays:
        """Release 0.1.0 kept no lineage, so its worlds get one from the run as it was saved."""
        if "records.columns" in self.arrays:
            return self.arrays
        saved = Evolution(
            self.config,
            self.learner if self.learner in LEARNERS else learner,
            seed=self.seed,
            learner_settings=RecordedSettings(self.learner_settings),
            diets=self.diets,
        )
        saved.set_state(self.arrays)
        return saved.get_state()

    def _check_skill(self, fork: Evolution, learning: bool | None, changes: dict[str, Any]) -> None:
        learns = self.learning if learning is None else learning
        gains = learns and getattr(fork.learner, "gains_skill", True)
        if changes.get("skill_gain") and not gains:
            raise ValueError(
                "the skill_gain in world contradicts that nobody learns in this fork; "
                "learning=True makes them learn"
            )
        starts = gains and (learning or self.learner == "reactive")
        if starts and self.skill_gain is None and "skill_gain" not in changes:
            raise ValueError(
                "release 0.1.0 did not save the skill_gain of those who do not learn; "
                "give it, as in world={'skill_gain': 0.2}"
            )

    def _learner(
        self, given: str | LearnerFactory | None, learning: bool | None, changes: Mapping[str, Any]
    ) -> tuple[str | LearnerFactory, RecordedSettings]:
        if given is None and self.learner not in LEARNERS:
            raise ValueError(f"this world's learner is your own; pass learner={self.learner!r}")
        learner = given or (
            "perceptron" if learning and self.learner == "reactive" else self.learner
        )
        learner = learner_name(learner) if isinstance(learner, str) else learner
        pair, settings = {learner, self.learner}, dict(self.learner_settings)
        if len(pair & LEARNERS.keys()) == 2 and pair not in _ALIKE:
            raise ValueError(f"learner {learner!r} cannot take over the brains of {self.learner!r}")
        if given is None:
            kept = {name: own for name, own in settings.items() if name not in changes}
            for name in outside_inputs(self.learner, kept)[0]:
                refuse_unimported("policy or learner", name)
        if "reactive" in (learner, self.learner) and learner != self.learner:
            settings.pop("learning", None)  # which is what tells a perceptron from it
        if learning and learner in LEARNERS:
            settings |= {name: True for name in ("learning", "gains_skill") if name in settings}
        wanted = self.learning if learning is None else learning
        waits = learning is False and settings.get("learning")  # for when it is switched on again
        if (learning or not wanted) and not waits and changes.get("learning", wanted) != wanted:
            raise ValueError(f"learning={wanted} contradicts the learning in learner_settings")
        return learner, changed_settings(settings, plain("learner_settings", changes))


def _by_name(value: Any) -> Any:
    """Settings, with the `module:name` of each class or function that has one."""
    if isinstance(value, Mapping):
        return {key: _by_name(item) for key, item in value.items()}
    return (
        path_of(value)
        if "<" not in getattr(value, "__qualname__", "<") and not ismethod(value)
        else value
    )


def _check_changes(
    old: ForagingConfig,
    new: ForagingConfig,
    steps: Collection[int],
    now: int,
) -> None:
    old.check_change(new)
    if not steps:
        Schedule(new).idleness(old).refuse(new.differences(old))
    if min(steps, default=now) < now:
        raise ValueError(f"schedule has a change at step {min(steps)}, but it is step {now} by now")

"""Save a world with its learners, and continue it under changed conditions."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from inspect import ismethod
from os import PathLike
from typing import Any, Self

import numpy as np

from handaxe.agents.protocol import LearnerFactory, is_built
from handaxe.agents.registry import LEARNERS, outside_inputs, with_learning
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import flag, user_path
from handaxe.envs.core.files import Content, Format, write_atomically
from handaxe.envs.core.names import canonical
from handaxe.envs.foraging import ForagingConfig
from handaxe.envs.streams import Seed
from handaxe.experiments.evolution import Evolution, RunSpec, checking
from handaxe.experiments.evolution.lineage import (
    described,
    named,
    path_of,
    refuse_unimported,
    stored_config,
)
from handaxe.experiments.evolution.migrations import world_from_version_1, world_from_version_2
from handaxe.experiments.evolution.spec import OF_LEARNER, checked_schedule, flat_changes
from handaxe.experiments.measures import GivenMeasures
from handaxe.experiments.storage.keys import flatten, plain, split

__all__ = ["SavedWorld"]

FORMAT = Format("world", world_from_version_1, world_from_version_2)
_ALIKE = ({"reactive", "perceptron"}, {"deep", "deep-torch"})  # in their brains
_SEASONS = ("season_length", "fixed_season", "parts.seasons")
_UNSTORED = ("world", "islands", "compiled", "threads")  # the world is stored as "config"


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class SavedWorld:
    """A moment of an `Evolution`, history included. Forks share nothing with it or each other."""

    # The settings in force, and the changes still to come. Its learner is a name, and if it came
    # from a file, each of its measures is None.
    spec: RunSpec
    seed: int | None  # with which the run began
    gains_skill: bool  # whether anyone does
    knows_skill_gain: bool  # false for non-learners in a file of version 1, which stored 0
    arrays: Arrays

    def __repr__(self) -> str:
        alive = np.count_nonzero(self.arrays["world.alive"])
        return f"<SavedWorld of {self.learner!r}, with {alive:,} alive>"

    @property
    def config(self) -> ForagingConfig:
        """The world as it was being run, so its `skill_gain` is 0 for non-learners."""
        return self.spec.world if self.gains_skill else replace(self.spec.world, skill_gain=0)

    @property
    def learner(self) -> str:
        """A built-in name, or the import path of a class."""
        return str(self.spec.learner)

    @property
    def learner_settings(self) -> dict[str, Any]:
        return dict(self.spec.learner_settings)

    @classmethod
    def of(
        cls,
        evolution: Evolution,
        learner: str | None = None,
        learner_settings: Mapping[str, Any] | None = None,
    ) -> Self:
        """Your own learner needs its `learner_settings`, unless it was given as its class."""
        arrays, now = evolution.get_state(), evolution.world.time
        spec, began = evolution.spec.at(now), described(evolution.spec.learner_settings)
        name, used = named(evolution.learner, evolution.learner, spec.learner_settings)
        given_by_name = not is_built(spec.learner) and name in (spec.learner, path_of(spec.learner))
        if learner_settings is None and not (name in LEARNERS or given_by_name):
            raise ValueError(
                f"learner_settings must be given, even if {{}}, to save the learner {name!r}"
            )
        if learner and canonical("learner", learner, LEARNERS) != name:
            name, used = learner, dict(spec.learner_settings)  # a function that made the learner
        for key, value in (learner_settings or {}).items():
            changed_by_schedule = key in began and described(used.get(key)) != began[key]
            if not changed_by_schedule:
                used[key] = value
        return cls(
            spec=replace(
                spec,
                learner=name,
                learner_settings=plain("learner_settings", _by_name(used)),
                schedule=evolution.spec.changes_after(now),
            ),
            seed=seed if isinstance(seed := evolution.seed, int) else None,
            gains_skill=spec.learning and bool(getattr(evolution.learner, "gains_skill", True)),
            knows_skill_gain=True,
            arrays=arrays,
        )

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        return cls.from_bytes(user_path(path).read_bytes(), path)

    @classmethod
    def from_bytes(cls, content: bytes, source: object = "the saved world") -> Self:
        header, arrays = FORMAT.unpack(content, source)
        facts = [field.name for field in fields(cls) if field.name not in ("spec", "arrays")]
        if missing := {"config", "learner", "schedule", *facts} - {*header}:
            raise ValueError(f"{source} lacks {', '.join(sorted(missing))}")
        for changes in checked_schedule(header["schedule"]).values():
            for key in changes:
                if key.startswith("parts."):
                    refuse_unimported("part", split(key)[1])
        stored = {
            field.name: header[field.name] for field in fields(RunSpec) if field.name in header
        }
        spec = RunSpec(world=stored_config(header["config"]), **stored)
        return cls(spec=spec, arrays=arrays, **{name: header[name] for name in facts})

    def write(self, path: str | PathLike[str]) -> None:
        write_atomically(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        names = [field.name for field in fields(RunSpec) if field.name not in _UNSTORED]
        header: Content = {name: getattr(self.spec, name) for name in names}
        header |= {"config": vars(self.spec.world), "measures": dict.fromkeys(self.spec.measures)}
        header |= {"seed": self.seed, "gains_skill": self.gains_skill}
        header["knows_skill_gain"] = self.knows_skill_gain
        return FORMAT.pack(plain("a setting", header), self.arrays)

    def fork(
        self,
        *,
        learning: bool | None = None,
        freeze_seasons: bool = False,
        genomes_only: bool = False,
        world: Mapping[str, Any] | None = None,
        learner_settings: Mapping[str, Any] | None = None,
        schedule: Mapping[Any, Mapping[str, Any]] | None = None,
        measures: GivenMeasures = None,
        seed: Seed = None,
        learner: str | LearnerFactory | None = None,
        compiled: bool | None = None,
        threads: int | None = None,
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
            compiled: False runs your own parts as plain Python, as in `evolve`.
            threads: The most that may step the world, as in `evolve`.
        """
        if learning is not None:
            flag("learning", learning)
        before = self._with_learner(learner, learning)
        before = self._with_measures(before, measures)
        if compiled is not None:
            before = replace(before, compiled=compiled)
        if threads is not None:
            before = replace(before, threads=threads)
        resumed = before.changed({"learner_settings": learner_settings or {}})
        if learning and resumed.learner_settings.get("learning") is False:
            raise ValueError("learning=True contradicts the learning in learner_settings")
        if learner is None:
            self._refuse_unimported_learners(resumed)
        evolution = self._resume(resumed, before)

        spec = replace(
            resumed,
            learning=resumed.learning if learning is None else learning,
            schedule=resumed.schedule if schedule is None else schedule,
        )
        changes = dict(flat_changes("world", world or {}))
        if flag("freeze_seasons", freeze_seasons):
            _refuse_changes_of_seasons([changes, *spec.schedule.values()])
            changes["fixed_season"] = evolution.world.season
        spec = replace(spec, world=spec.world.changed(changes))
        self._check_fork(evolution, before, spec, new_schedule=schedule is not None)
        starts_learning = learning or (self.learner, spec.learner) == ("reactive", "perceptron")
        if starts_learning and not self.knows_skill_gain and "skill_gain" not in changes:
            raise ValueError(
                "this world's file did not save the skill_gain of those who do not learn; "
                "give it, as in world={'skill_gain': 0.2}"
            )

        events: dict[str, Any] = {} if seed is None else {"seed": seed}
        if flag("genomes_only", genomes_only):
            events["genomes_only"] = True
        evolution.branch(spec, **events)
        if genomes_only:
            living = np.flatnonzero(evolution.world.alive)
            evolution.portable().forget(living)
            evolution.world.forget_skill(living)
        if seed is not None:
            evolution.world.reseed(seed)
        return evolution

    def _with_learner(self, given: str | LearnerFactory | None, learning: bool | None) -> RunSpec:
        """The saved spec, with the learner that is to take over the brains."""
        if given is None and self.learner not in LEARNERS:
            raise ValueError(f"this world's learner is your own; pass learner={self.learner!r}")
        spec = self.spec if given is None else replace(self.spec, learner=given)
        learner, settings = spec.learner, self.learner_settings
        pair = {learner, self.learner}
        if len(pair & LEARNERS.keys()) == 2 and pair not in _ALIKE:
            raise ValueError(f"learner {learner!r} cannot take over the brains of {self.learner!r}")
        if len(pair) == 2 and "reactive" in pair:
            settings.pop("learning", None)  # which is what tells a perceptron from it
        if learning and learner == "reactive" and given is not None:
            raise ValueError("learning=True contradicts learner='reactive'")
        if learning:
            learner, settings = with_learning(learner, settings)
        return replace(spec, learner=learner, learner_settings=settings)

    def _with_measures(self, spec: RunSpec, measures: GivenMeasures) -> RunSpec:
        if measures is not None:
            averaged = spec.average_measures and bool(measures)
            return replace(spec, measures=measures, average_measures=averaged)
        if None in spec.measures.values():
            raise ValueError(
                "this world's measures are your own; "
                f"pass measures= for {', '.join(spec.measures)}, or {{}} to go on without them"
            )
        return spec

    def _refuse_unimported_learners(self, spec: RunSpec) -> None:
        """Only names that are in the file are refused, and not those that the fork was given."""
        in_file, needed = (
            {
                name
                for stage in each.stages.configs
                for name in outside_inputs(self.learner, stage.learner_settings)[0]
            }
            for each in (self.spec, spec)
        )
        for name in in_file & needed:
            refuse_unimported("policy or learner", name)

    def _resume(self, spec: RunSpec, before: RunSpec) -> Evolution:
        try:
            return Evolution.as_stored(spec, self.seed, self.arrays)
        except ValueError as error:
            changed = [key.removeprefix(OF_LEARNER) for key in spec.differences(before)]
            if not changed:
                raise
            raise ValueError(
                f"these brains cannot go on with another {', '.join(changed)}: {error}"
            ) from error

    def _check_fork(
        self, evolution: Evolution, before: RunSpec, spec: RunSpec, new_schedule: bool
    ) -> None:
        now = evolution.world.time
        before.check_change(spec)
        if not before.world.actions_matter and any(map(_stands_idle, spec.stages.configs)):
            raise ValueError(
                "this run had no food, so nobody was given a brain, and nobody would move in the "
                "fork; name a learner for the run, or a policy in the fork's learner_settings"
            )
        if (first := min(spec.schedule, default=now)) < now:
            raise ValueError(f"schedule has a change at step {first}, but it is step {now} by now")
        facts = checking.facts_by_stage(spec, evolution.learner, evolution.spec.at(now))
        idle = checking.idleness(spec, facts, previous=before)
        changed = spec.differences(before)
        idle.refuse(changed)
        if new_schedule:
            idle.refuse_changes()


def _stands_idle(spec: RunSpec) -> bool:
    """Whether actions matter, though the policy is that of a run without brains."""
    still = [float(action == "eat") for action in spec.world.actions]
    return spec.world.actions_matter and np.array_equal(
        spec.learner_settings.get("policy", ()), still
    )


def _refuse_changes_of_seasons(tables: list[Mapping[str, Any]]) -> None:
    for key in (key for changes in tables for key in flatten(changes)):
        if key.startswith(_SEASONS):
            raise ValueError(f"freeze_seasons contradicts the {key} in world or schedule")


def _by_name(value: Any) -> Any:
    """Settings, with the `module:name` of each class or function that has one."""
    if isinstance(value, Mapping):
        return {key: _by_name(item) for key, item in value.items()}
    importable = "<" not in getattr(value, "__qualname__", "<") and not ismethod(value)
    return path_of(value) if importable else value

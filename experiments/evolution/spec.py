"""The one description of a run, which `evolve`, forks, studies and islands all take."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.registry import LEARNERS
from handaxe.envs.compiler.threads import MOST_THREADS
from handaxe.envs.core.names import canonical
from handaxe.envs.core.settings import Between, ReadOnlyDict, settings
from handaxe.envs.foraging import ForagingConfig
from handaxe.envs.foraging.config import LONGEST_RUN, Idle, IdleSettings
from handaxe.envs.foraging.part_table import PartName
from handaxe.envs.foraging.schedule import Schedule, by_step
from handaxe.experiments.evolution.selection import checked_selection
from handaxe.experiments.measures import checked_measures
from handaxe.experiments.storage.keys import flatten, split

OF_LEARNER = "learner_settings."  # begins the keys of its settings. The world's have no prefix.
_NOTHING = ReadOnlyDict()
_BRAINLESS = "handaxe.agents.foraging.frozen:still"


@settings
class Islands:
    count: Annotated[int, Between(1, 1024)] = 1
    # An individual's chance of leaving at each migration.
    migration_rate: Annotated[float, Between(0, 1)] = 0.01
    interval: Annotated[int, Between(1, LONGEST_RUN)] = 50  # steps between migrations
    topology: Literal["ring", "line", "complete"] = "ring"

    def destinations(self, origin: int, leavers: int, rng: np.random.Generator) -> NDArray[Any]:
        """Where each heads. One who heads off the end of a line stays."""
        if self.topology == "complete":
            return (origin + rng.integers(1, self.count, leavers)) % self.count
        goals: NDArray[np.int64] = origin + rng.choice([-1, 1], leavers)
        return goals % self.count if self.topology == "ring" else goals.clip(0, self.count - 1)

    def idle(self, steps: float = math.inf) -> IdleSettings:
        """The settings that have no effect on a run of so many steps."""
        of_routes = ("islands.migration_rate", "islands.topology")
        if self.count == 1:
            return dict.fromkeys((*of_routes, "islands.interval"), Idle("there is one island"))
        if self.migration_rate == 0:
            return dict.fromkeys(("islands.topology", "islands.interval"), Idle("nobody migrates"))
        if self.interval >= steps:
            too_late = Idle("the run ends before islands.interval has passed", switched_off=False)
            return dict.fromkeys(of_routes, too_late)
        return {}


@settings
class RunSpec:
    """All about a run but its length and its seed. Each field is also a keyword of `evolve`.

    Attributes:
        world: A `ForagingConfig`, or a dict of its fields. The default is the paper's world, with
            short seasons.
        learner: A built-in name, a `module:name`, a class or function that takes a `LearnerSpec`
            and `learner_settings`, or a learner already built.
        learner_settings: Keywords for the learner.
        learning: False stops the learning of both actions and skill, whatever the learner.
        schedule: Settings that change before given steps, such as `{2000: {"max_age": 500}}`.
        islands: Spreads the population over several worlds. Only a study can run those.
        record_every: The steps between rows of the history, which also has the last step.
        diets: Keep a table of everyone who ever lived.
        genealogy: Keep the ancestry of the living, for `run.tree_sequence()`.
        selection: Heritable traits whose change `run.selection` is to split by Price's equation.
        measures: Further columns of the history. Each is a function, or its `module:name`, from
            a dict with an array for each trait of the living to one number.
        average_measures: Also take the measures at a sample of other steps, for `run.late`.
        compiled: False runs your own parts as plain Python, for `print`, `breakpoint()` and
            tracebacks. The run is the same, up to rounding, and far slower.
        threads: The most that may step the world. The default is the cores that this process may
            use. Fewer are taken where more would not help, and no result depends on their number.
    """

    world: ForagingConfig = ForagingConfig()
    learner: Any = "perceptron"
    learner_settings: Any = _NOTHING
    learning: bool = True
    schedule: Any = _NOTHING
    islands: Islands = Islands()
    record_every: Annotated[int, Between(1, LONGEST_RUN)] = 10
    diets: bool = False
    genealogy: bool = False
    selection: Any = None
    measures: Any = _NOTHING
    average_measures: bool = False
    compiled: bool = True
    threads: Annotated[int, Between(1, MOST_THREADS)] | None = None

    @staticmethod
    def completed(given: dict[str, Any]) -> dict[str, Any]:
        """Where actions cannot matter, nobody needs a brain unless one is asked for."""
        asked = "learner" in given or given.get("learner_settings") or given.get("schedule")
        if asked or "world" not in given or given["world"].actions_matter:
            return given
        return given | {"learner": _BRAINLESS}

    def __post_init__(self) -> None:
        if not isinstance(self.learner_settings, Mapping | None):
            raise ValueError(f"learner_settings must be a dict, got {self.learner_settings!r}")
        if self.average_measures and not self.measures:
            raise ValueError("average_measures=True needs measures")
        checked = vars(self)  # the class is frozen, so attributes cannot be set
        if isinstance(self.learner, str):
            checked["learner"] = canonical("learner", self.learner, LEARNERS)
        if not isinstance(self.learner_settings, ReadOnlyDict):
            checked["learner_settings"] = ReadOnlyDict(self.learner_settings or {})
        checked["measures"] = checked_measures(self.measures)
        checked["selection"] = checked_selection(self.selection)
        checked["schedule"] = checked_schedule(self.schedule)
        self._check_islands([stage.world for stage in self.stages.configs])

    @cached_property
    def stages(self) -> Schedule["RunSpec"]:
        """What the schedule makes of this run. No stage has a schedule of its own."""
        first = replace(self, schedule=None) if self.schedule else self
        return Schedule(first, self.schedule, allow_idle=True)

    def at(self, step: int) -> "RunSpec":
        """The settings under which this step is taken."""
        return self.stages.config_at(step)

    def changes_after(self, step: int) -> dict[int, Mapping[str, Any]]:
        """The part of the schedule that is still to come."""
        return {later: changes for later, changes in self.schedule.items() if later > step}

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with other settings of the world or the learner, given as in a schedule."""
        of_world, of_learner = {}, {}
        for key, value in flat_changes("changes", changes).items():
            if key.startswith(OF_LEARNER):
                of_learner[key.removeprefix(OF_LEARNER)] = value
            else:
                of_world[key] = value
        return replace(
            self,
            world=self.world.changed(of_world) if of_world else self.world,
            learner_settings=_laid_over(self.learner_settings, of_learner),
        )

    def check_change(self, new: "RunSpec") -> None:
        """Refuse settings under which this run cannot go on."""
        self.world.check_change(new.world)

    def check_length(self, steps: int) -> None:
        if (last := max(self.schedule, default=-1)) >= steps:
            raise ValueError(
                f"schedule has a change at step {last}, which steps={steps} never reaches"
            )

    def differences(self, other: "RunSpec") -> list[str]:
        """The dotted keys of the world's and the learner's settings that are not as in `other`."""
        keys = self.world.differences(other.world)
        before = flatten(other.learner_settings)
        for key, value in flatten(self.learner_settings).items():
            if key not in before or not _same(value, before[key]):
                keys.append(OF_LEARNER + key)
        return keys

    def idle(self, previous: "RunSpec | None" = None) -> IdleSettings:
        """The world's settings that have no effect. `checking.idleness` adds the learner's."""
        return self.world.idle(previous.world if previous else None)

    def _check_islands(self, worlds: list[ForagingConfig]) -> None:
        immortal = [world.immortal for world in worlds]
        if self.islands.count > 1 and self.islands.migration_rate and any(immortal):
            founders = self.world.initial_population * self.islands.count
            if founders > self.world.max_population or not all(immortal):
                raise ValueError(
                    "world.immortal cannot hold where migrants may overfill an island, since the "
                    "surplus is culled; give each island a max_population with room for everyone"
                )


def checked_schedule(schedule: Any) -> ReadOnlyDict:
    """In the order of its steps, each with flat changes such as `learner_settings.epsilon`."""
    return ReadOnlyDict(
        (step, flat_changes(f"schedule at step {step}", changes))
        for step, changes in by_step(schedule).items()
    )


def flat_changes(owner: str, changes: Mapping[str, Any]) -> ReadOnlyDict:
    """Under dotted keys in lower case. A study's `world.` may stand before those of the world."""
    if not isinstance(changes, Mapping):
        raise ValueError(f"{owner} must be a table of settings, got {changes!r}")
    flat = {}
    for key, value in _leaves(changes, ""):
        if key in flat:
            raise ValueError(f"{owner} gives {key} twice")
        flat[key] = value
    return ReadOnlyDict(flat)


def _leaves(table: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        first, dot, rest = f"{prefix}{name}".removeprefix("world.").partition(".")
        key = first.lower() + dot + rest
        if not isinstance(value, Mapping):
            yield key, value
        elif key == "parts" and any(isinstance(part, type | PartName) for part in value):
            # A dotted key could not tell a class from another of its name.
            yield key, {p if isinstance(p, str) else PartName.of(p): v for p, v in value.items()}
        elif value or key in ("world", "learner_settings"):
            yield from _leaves(value, f"{key}.")
        else:
            yield key, value  # such as a part that comes with all its defaults


def _laid_over(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> Mapping[str, Any]:
    """A change within a table, such as `members.a.epsilon`, leaves the rest of that table."""
    tables = dict(settings)
    for key, value in changes.items():
        *path, last = split(key)
        table = tables
        for name in path:
            table[name] = dict(table.get(name) or {})
            table = table[name]
        table[last] = value
    return tables if changes else settings


def _same(one: Any, other: Any) -> bool:
    """A file gives a tuple or an array back as a list."""
    return one is other or np.array_equal(np.array(one, object), np.array(other, object))

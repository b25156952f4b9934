"""Kinds of experiment: all that studies and reports need to know of one.

A kind is a subclass of `Kind`, in one file. A study names it as `experiment = "module:Name"`, or,
if the file lies in this folder, by the file's name.
"""

import math
import pkgutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.declaring import REQUIRED
from handaxe.envs.core.names import resolve
from handaxe.experiments.storage.keys import Settings, defaults_of, flatten, plain, section
from handaxe.experiments.storage.modules import allow_imports_from_here

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from numpy.typing import NDArray

__all__ = ["Condition", "Job", "Kind", "Simulation", "Tables", "find_kind"]

_DECLARED = ("length", "unit", "time", "sample", "undrawn", "tables", "extras")


@dataclass(frozen=True, kw_only=True)
class Condition:
    """One combination of a study's settings, checked."""

    settings: Settings  # all of them, under dotted keys, as plain values
    # A setting at its default stays out of a run's seed. So seeds are the same when a default is
    # spelt out, or when a release adds a setting.
    defaults: Settings
    work: int  # at most, in one run, in the kind's `unit`
    rows: int  # of one run's history, at most
    memory: int = 0  # bytes that one island takes
    libraries: tuple[str, ...] = ()  # besides NumPy and numba, whose versions can change a run
    files: tuple[Path, ...] = ()  # that its runs read, however their names are spelt
    # Why some settings have no effect. One that has none in any condition is refused.
    unused: Mapping[str, str] = field(default_factory=dict)
    # Those that have no effect at any value, and why. They may be fixed, but must not vary.
    idle: Mapping[str, str] = field(default_factory=dict)
    # Where runs use another value than the one asked for, the manifest reports this one.
    used: Settings = field(default_factory=dict)
    islands: int = 1  # simulations in one run, which may be done by different workers
    interval: int | None = None  # steps between their exchanges of migrants


class Job(NamedTuple):
    """One run."""

    settings: Settings  # those of its `Condition`
    seed: int
    keep: list[str]  # the extras to give


class Tables(NamedTuple):
    """What a run gives."""

    summary: dict[str, Any]  # plain values, which make its row of the table "summary"
    frames: dict[str, Any]  # each a DataFrame, or a dict of NumPy arrays, which is quicker
    files: Mapping[str, bytes] = MappingProxyType({})


class Simulation(ABC):
    """A run in progress, or one of its islands. It must not depend on where it is paused."""

    @property
    @abstractmethod
    def done(self) -> int:
        """How many steps it has taken."""

    @abstractmethod
    def advance(self, steps: int) -> None:
        """Take this many more steps. Only a lone island that has `died_out` may take fewer."""

    @abstractmethod
    def tables(self) -> Tables: ...

    @property
    def died_out(self) -> bool:
        """A run ends early once this holds on all of its islands."""
        return False

    def get_state(self) -> Arrays | None:
        """All that changes, as plain arrays. With None, the run has no checkpoints."""
        return None

    def set_state(self, arrays: Arrays) -> None:
        raise NotImplementedError

    def emigrate(self) -> Mapping[int, Any]:
        """Take out those who leave at the end of an interval, by the island that they go to."""
        raise NotImplementedError

    def immigrate(self, arrivals: Sequence[Any]) -> None:
        """Let in what the islands have sent here, in their order. Arrays may be read-only."""
        raise NotImplementedError


class Kind:
    """A kind of experiment. A simple one sets `settings`, and has a method `start`."""

    settings: Any = None  # a dataclass, whose fields are the keys of its studies
    length = "steps"  # the setting that says how long a run is
    unit = "steps"  # of work
    time = "step"  # the column of the history that counts towards `length`
    sample: str | None = None  # the column that tells a run's independent samples apart, if any
    # Columns of the history that are drawn first, with the words for their axes.
    labels: Mapping[str, str] = MappingProxyType({})
    undrawn: tuple[str, ...] = ()  # columns whose means over runs are of no interest
    window = "the last fifth"  # of a run, over which a report's means are taken
    tables: tuple[str, ...] = ("history",)  # given without being asked for
    extras: tuple[str, ...] = ()  # tables and files that are given if `keep` names them
    suffixes: Mapping[str, str] = MappingProxyType({})  # of those extras that are files
    # These settings, or tables of them, change what is recorded, and not what happens or the seed.
    recording: tuple[str, ...] = ("record_every",)
    aliases: Mapping[str, str] = MappingProxyType({})  # keys that users may try, and the right ones

    def declaration(self) -> dict[str, Any]:
        """What a manifest stores, so that a study can be read without this class."""
        declared = {name: getattr(self, name) for name in _DECLARED}
        return declared | {"labels": dict(self.labels), "suffixes": dict(self.suffixes)}

    def keys(self) -> list[str]:
        """The keys that a study may set. "name.*" stands for any key in the table `name`."""
        defaults = defaults_of(self.settings).items()
        return [key + ".*" * isinstance(default, Mapping) for key, default in defaults]

    def further_keys(self, given: Settings) -> list[str]:
        """Keys that are known only from other settings, such as those of a user's process."""
        return []

    def condition(self, given: Settings, keep: list[str]) -> Condition:
        """Check the settings that were given, and fill in the rest. Raise ValueError to refuse."""
        defaults, nested = defaults_of(self.settings), section(given)
        for key, default in defaults.items():
            if default is REQUIRED and key not in nested:
                raise ValueError(f"{key} is missing")
        settings = flatten(plain("a setting", asdict(self.settings(**nested))))
        length = settings[self.length]
        rows = 1 + length // settings.get("record_every", 1)
        return Condition(settings=settings, defaults=flatten(defaults), work=length, rows=rows)

    def start(self, job: Job, island: int) -> Simulation:
        raise NotImplementedError(f"{type(self).__name__} needs a method start(job, island)")

    def join(self, job: Job, islands: Sequence[Tables]) -> Tables:
        """The tables of a run of several islands, from theirs."""
        raise NotImplementedError

    def predict(self, settings: Settings, times: "NDArray[Any]") -> "pd.DataFrame | None":
        """What theory says of some columns of the history, with a row for each of `times`."""
        return None

    def prediction_seconds(self, settings: Settings) -> float:
        """Roughly what `predict` takes, by which a report decides how often to ask."""
        return 0.0

    def distributions(
        self, settings: Settings, read: "Callable[[str], pa.Table | None]"
    ) -> "dict[str, tuple[NDArray[Any], NDArray[Any]]]":
        """By trait, its values and the late share of individuals at each, from one run's tables."""
        return {}

    def limits(self, column: str) -> tuple[float, float]:
        """The least and the most that a column can hold, beyond which no axis need reach."""
        return -math.inf, math.inf

    def cycle(self, settings: Settings) -> int | None:
        """The period of any regular swing in the history, over which curves may be averaged."""
        return None

    def completed(
        self, name: str, table: "pd.DataFrame", settings: Settings, summary: Mapping[str, Any]
    ) -> "pd.DataFrame":
        """A table of a run whose summary has an `extinct_at`, with its rows after that."""
        return table


@cache
def built_in() -> dict[str, str]:
    """The `module:name` of each kind in this folder, by its file's name."""
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]
    return {name: f"{__name__}.{name}:{name.title().replace('_', '')}" for name in names}


def find_kind(name: str) -> Kind:
    """A new instance of the kind with a built-in name or a `module:Name`."""
    if ":" in name and name.partition(":")[0] not in sys.modules:
        allow_imports_from_here()
    found = resolve("experiment", name, built_in())
    if not (isinstance(found, type) and issubclass(found, Kind)):
        raise ValueError(f"experiment {name!r} must be a subclass of {__name__}.Kind")
    return found()

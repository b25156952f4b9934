"""What a reproduction is made of, and how large it is run."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from handaxe.envs.core.files import fingerprint
from handaxe.experiments.analysis.intervals import Estimate
from handaxe.experiments.reproduction.claims import Case, Claim, Criterion, Source, judge
from handaxe.experiments.reproduction.records import Description
from handaxe.experiments.studies.folder import Folder

Spec = dict[str, Any]  # a study, without its seed
Specs = dict[str, Spec]  # by the path of their folder, which two reproductions may share

LEHMANN = "Lehmann & Wakano (2013)"
GROUPS = {"reactive": "non-learners", "perceptron": "learners"}


@dataclass(frozen=True, kw_only=True)
class Size:
    name: str
    batches: int  # of independent chains, in the artifact world
    # With these two, a test can run a reproduction in seconds.
    most_runs: int | None = None
    shortening: float = 1.0

    def runs(self, quick: int, full: int) -> int:
        """How many replicates to make."""
        wanted = full if self.name == "full" else quick
        return min(wanted, self.most_runs or wanted)

    def length(self, steps: float, multiple: int = 1) -> int:
        """This many steps or trials, or fewer in a test. It is a multiple of `multiple`."""
        return multiple * math.ceil(steps * self.shortening / multiple)


QUICK, FULL = Size(name="quick", batches=3), Size(name="full", batches=30)


class StoredRun(NamedTuple):
    condition: int  # its place in the study
    settings: dict[str, Any]
    summary: dict[str, Any]
    table: pd.DataFrame


@dataclass
class Lab:
    """The finished studies of one reproduction, and what it finds in them."""

    folder: Path
    size: Size
    seed: int
    figures: list[tuple[Figure, str]] = field(default_factory=list)  # each with its caption
    claims: list[Claim] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def runs(self, study: str, table: str = "history") -> Iterator[StoredRun]:
        """Those that did not die out. The record of the reproduction names the others."""
        stored = Folder.open(self.folder / study)
        for run in stored.finished():
            summary, found = run.receipt["summary"], stored.table(table, run)
            if found is not None and summary.get("extinct_at") is None:
                settings = stored.manifest["conditions"][run.condition]["settings"]
                yield StoredRun(run.condition, settings, summary, found.to_pandas())

    def by_settings(self, study: str, table: str, *keys: str) -> dict[Any, list[StoredRun]]:
        """The runs, by their values of these settings."""
        groups = defaultdict(list)
        for run in self.runs(study, table):
            groups[itemgetter(*keys)(run.settings)].append(run)
        return groups

    def late_means(self, study: str, column: str, *keys: str) -> dict[Any, list[float]]:
        """Each run's mean of a column over its last fifth, by its values of these settings."""
        means = defaultdict(list)
        for run in self.runs(study):
            means[itemgetter(*keys)(run.settings)].append(run.summary[f"late_{column}"])
        return means

    def seed_of(self, *labels: object) -> int:
        """A seed of its own for a simulation that is too short to be worth storing."""
        return int(fingerprint([self.seed, *labels])[:16], 16)

    def judge(
        self,
        statement: str,
        measure: str,
        criterion: Criterion,
        estimates: Mapping[str, Estimate],
        source: Source = "paper",
    ) -> None:
        self.claims.append(judge(statement, measure, criterion, estimates, source))

    def untestable(self, statement: str, reason: str) -> None:
        """A paper's claim that rests on something we lack."""
        case = Case("", math.nan, math.nan, math.nan, "not testable")
        self.claims.append(Claim(statement, "paper", reason, "", [case]))

    def show(self, figure: Figure, caption: str) -> None:
        self.figures.append((figure, caption))

    def note(self, *texts: str) -> None:
        self.notes += texts


@dataclass(frozen=True, kw_only=True)
class Reproduction(Description):
    studies: Callable[[Size], Specs] = lambda size: {}
    analyse: Callable[[Lab], None]


def reproduction(**fields: Any) -> Callable[[Callable[[Lab], None]], Reproduction]:
    """Make a `Reproduction` with these fields from the function that analyses it."""
    return lambda analyse: Reproduction(analyse=analyse, **fields)

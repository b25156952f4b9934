"""What a reproduction is made of, and how large it is run."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from handaxe.envs.core.files import fingerprint
from handaxe.experiments.reproduction.claims import Claim
from handaxe.experiments.studies.loading import StoredRun, stored_runs

Spec = dict[str, Any]  # a study, without its seed
Specs = dict[str, Spec]  # by the path of their folder, which two reproductions may share

LEHMANN = "Lehmann & Wakano (2013)"
AGUILAR = "Aguilar, Bennati & Helbing (2019)"
# The paper's names for the built-in learners.
ALGORITHMS = {"perceptron": "PQL", "tabular": "QL", "rbm": "RQL", "deep": "DRL"}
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


class Data(NamedTuple):
    """The finished studies of one reproduction."""

    folder: Path
    size: Size
    seed: int

    def runs(self, study: str, table: str = "history") -> Iterator[StoredRun]:
        """Those that did not die out. The record of the reproduction names the others."""
        stored = stored_runs(self.folder / study, table)
        return (run for run in stored if run.summary.get("extinct_at") is None)

    def late_means(self, study: str, column: str, *keys: str) -> dict[Any, list[float]]:
        """Each run's mean of a column over its last fifth, by its values of these settings."""
        means, values_of = defaultdict(list), itemgetter(*keys)
        for run in self.runs(study):
            means[values_of(run.settings)].append(run.summary[f"late_{column}"])
        return means

    def seed_of(self, *labels: object) -> int:
        """A seed of its own for a simulation that is too short to be worth storing."""
        return int(fingerprint([self.seed, *labels])[:16], 16)


class Findings(NamedTuple):
    figures: Sequence[tuple[Figure, str]]  # each with its caption
    claims: Sequence[Claim]
    notes: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Reproduction:
    name: str
    title: str
    paper: str = ""  # none for a question of our own, whose claims are all ours
    method: str
    studies: Callable[[Size], Specs] = lambda size: {}
    analyse: Callable[[Data], Findings]

    @property
    def group(self) -> str:
        return "papers" if self.paper else "extensions"

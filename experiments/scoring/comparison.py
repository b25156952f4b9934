"""Differences between methods, from their scorecards."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from handaxe.envs.core.checks import user_path
from handaxe.envs.core.files import fingerprint
from handaxe.experiments.analysis.intervals import Estimate, exactly, mean_of
from handaxe.experiments.scoring.scorecard import SCORECARD, Scorecard, read_scorecard
from handaxe.experiments.scoring.wording import interval, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The scorecards of one agent as it was trained once, perhaps on several scoring seeds.
TrainingRun = list[Scorecard]
_NAME_THEM = (
    "Say whether they are training seeds of one method: NAME=FOLDER,FOLDER names a method (a dict "
    "in Python)"
)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """`differences` has a row for each task and each pair of methods.

    Its `difference` is the score of `method` less that of `against`, with a 95% interval from `low`
    to `high`. `notes` says what could not be compared.
    """

    differences: pd.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        rows: Any = self.differences.head(6).itertuples()
        lines = [
            f"{row.task}: {row.method} - {row.against} = {number(row.difference)} ({interval(row)})"
            for row in rows
        ]
        lines += [f"and {len(self.differences) - 6} more"] * (len(self.differences) > 6)
        return "<Comparison\n  " + "\n  ".join(lines + self.notes) + ">"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each difference with its interval, and return the axes.

        Further tasks get further panels, in the place of `ax`, which is the first.
        """
        from handaxe.experiments.scoring.figure import plot_differences

        return plot_differences(self.differences, ax)


def compare(*scorecards: Any) -> Comparison:
    """Compare each method with each that is given after it, on the tasks that both have played.

    Give scorecards, their folders, or a dict from the name of each method to those of its training
    seeds. Episodes of the same scoring seed are paired. Versions of a task are never compared.
    """
    methods = _find_methods(scorecards)
    if len(methods) < 2:
        raise ValueError(
            f"compare needs two methods or more, got {', '.join(methods) or 'none'}; NAME=FOLDER "
            "gives a scorecard a name of its own (a dict in Python)"
        )
    notes: list[str] = []
    results = {name: _results(name, runs, notes) for name, runs in methods.items()}
    rows = []
    for task in dict.fromkeys(task for by_task in results.values() for task in by_task):
        played = {name: by_task[task] for name, by_task in results.items() if task in by_task}
        for (name, first), (other, second) in combinations(played.items(), 2):
            if conflict := _conflict([first.definition, second.definition]):
                notes.append(f"{task} is left out for {name} and {other}: {conflict}.")
            else:
                rows.append({"task": task, "method": name, "against": other} | _row(first, second))
    if not rows:
        raise ValueError(" ".join(["no two methods have a task in common.", *notes]))
    return Comparison(pd.DataFrame(rows), notes)


@dataclass
class _Result:
    """One method on one task."""

    definition: dict[str, Any]
    privileged: bool
    measurements: pd.DataFrame  # [(seed, episode), run]; NaN where a run did not play


def _results(method: str, runs: list[TrainingRun], notes: list[str]) -> dict[str, _Result]:
    cards, results = [card for run in runs for card in run], {}
    for task in dict.fromkeys(task for card in cards for task in card.settings["tasks"]):
        played = [card for card in cards if task in card.settings["tasks"]]
        definitions = [card.settings["tasks"][task] for card in played]
        # Leaving out only the runs that failed would flatter the method.
        failed = any(card.scores.set_index("task")["error"][task] for card in played)
        problem = "it failed" if failed else _conflict(definitions)
        if problem:
            notes.append(f"{task} is left out for {method}: {problem}.")
            continue
        columns = [
            {
                (card.settings["seed"], episode): value
                for card in run
                for episode, value in enumerate(card.measurements.get(task, ()))
            }
            for run in runs
        ]
        table = pd.concat([pd.Series(column) for column in columns if column], axis=1)
        privileged = any(card.settings["privilege"] for card in played)
        results[task] = _Result(definitions[0], privileged, table)
    return results


def _conflict(definitions: list[dict[str, Any]]) -> str:
    versions = sorted({definition["version"] for definition in definitions})
    if len(versions) > 1:
        return f"versions {' and '.join(map(str, versions))} are never compared"
    keys = dict.fromkeys(key for definition in definitions for key in definition)
    differing = [
        key
        for key in keys
        if key != "episodes" and len({_gist(key, definition) for definition in definitions}) > 1
    ]
    return (
        f"it was played under one version with different {', '.join(differing)}"
        if differing
        else ""
    )


def _gist(key: str, definition: dict[str, Any]) -> str:
    value = definition.get(key)
    if key in ("zero", "one") and value is not None:
        return f"{value:.6g}"  # if simulated, the last digits may differ between machines
    return fingerprint(value)


def _row(first: _Result, second: _Result) -> dict[str, Any]:
    tables = [first.measurements, second.measurements]
    shared = tables[0].index.intersection(tables[1].index)
    paired = all((table.loc[shared].count() >= 2).all() for table in tables)
    one, other = (
        _scores(table.loc[shared] if paired else table, first.definition) for table in tables
    )
    difference = _difference(one, other)
    margin = difference.margin()
    return {
        "difference": difference.value,
        "low": difference.value - margin,
        "high": difference.value + margin,
        "score": one.mean().mean(),
        "score_against": other.mean().mean(),
        "runs": one.shape[1],
        "runs_against": other.shape[1],
        "episodes": min(len(one), len(other)),
        "paired": paired,
        "privileged": first.privileged or second.privileged,
        "version": first.definition["version"],
    }


def _scores(measurements: pd.DataFrame, definition: dict[str, Any]) -> pd.DataFrame:
    """A score for each episode, such that a run's mean is its score and has that score's error."""
    zero, one = definition["zero"], definition["one"]
    if definition["scale"] != "barrier":
        return (measurements - zero) / (one - zero)  # type: ignore[no-any-return]
    means = measurements.mean()
    return one / means * (2 - measurements / means)  # type: ignore[no-any-return]  # the delta method


def _difference(one: pd.DataFrame, other: pd.DataFrame) -> Estimate:
    """The luck of the worlds, less what both share of it, and that of each side's training."""
    pulls = [
        ((table - table.mean()) / table.count()).sum(axis=1) / table.shape[1]
        for table in (one, other)
    ]
    worlds = min(len(one), len(other))
    variance = np.square(pulls[0].sub(pulls[1], fill_value=0)).sum() * worlds / (worlds - 1)
    sides = [
        mean_of(t.mean()) if t.shape[1] > 1 else exactly(t.mean().item()) for t in (one, other)
    ]
    return sides[0].minus(sides[1]).minus(Estimate(0.0, math.sqrt(variance), worlds - 1))


class _Entry(NamedTuple):
    card: Scorecard
    method: str  # as the user named it; empty if they did not
    place: str  # its folder, if it has one

    @property
    def name(self) -> str:
        return self.method or self.card.agent

    @property
    def identity(self) -> str:
        chosen = [self.card.settings[key] for key in ("deterministic", "learner_settings")]
        return fingerprint([self.card.agent, self.card.provenance["code"], chosen])


def _find_methods(given: Any) -> dict[str, list[TrainingRun]]:
    """The runs of each method, from the arguments of `compare`."""
    entries = list(_entries(given, ""))
    sources = [
        user_path(entry.place).resolve() if entry.place else id(entry.card) for entry in entries
    ]
    groups: dict[str, dict[str, list[_Entry]]] = {}
    for index, entry in enumerate(entries):
        if sources[index] in sources[:index]:
            raise ValueError(f"{entry.place or entry.card} is given twice")
        agents = groups.setdefault(entry.name, {})
        placed = entry._replace(place=entry.place or f"scorecard {index + 1}")
        agents.setdefault("" if entry.method else entry.identity, []).append(placed)
    methods = {}
    for name, agents in groups.items():
        trained = all(same[0].card.settings["privilege"] for same in agents.values())
        if len(agents) > 1 and trained and len(groups) > 1:
            raise ValueError(f"{len(agents)} different agents are called {name}. {_NAME_THEM}")
        for same in agents.values():
            methods[name if len(agents) == 1 else f"{name} ({same[0].place})"] = _runs(same)
    return methods


def _entries(source: Any, method: str) -> Iterator[_Entry]:
    if isinstance(source, Scorecard):
        yield _Entry(source, method or source.settings["method"], "")
    elif isinstance(source, str | os.PathLike):
        folder = user_path(source)
        inside = sorted(path.parent for path in folder.glob(f"*/{SCORECARD}"))
        if inside and not (folder / SCORECARD).exists():
            yield from _entries(inside, method)
        else:
            (entry,) = _entries(read_scorecard(folder), method)
            yield entry._replace(place=os.fspath(source))
    elif isinstance(source, Mapping):
        for name, cards in source.items():
            found = list(_entries(cards, str(name)))
            if not found:
                raise ValueError(f"the method {name} has no scorecards")
            yield from found
    elif isinstance(source, list | tuple | Iterator):
        for item in source:
            yield from _entries(item, method)
    else:
        raise ValueError(
            "compare takes scorecards, as make_scorecard returns them, or the folders in which "
            f"score(out=...) stores them, got an object of type {type(source).__name__}"
        )


def _runs(entries: list[_Entry]) -> list[TrainingRun]:
    """Each scorecard is a run, unless it is known to be of the same agent as another."""
    runs: dict[object, TrainingRun] = {}
    for index, entry in enumerate(entries):
        card = entry.card
        weights = any(key.startswith(("file ", "weights")) for key in card.provenance["code"])
        known = weights or not (entry.method or card.settings["privilege"])
        run = runs.setdefault(entry.identity if known else index, [])
        if any(_disagree(card, earlier) for earlier in run):
            raise ValueError(f"different agents are called {entry.name}. {_NAME_THEM}")
        run.append(card)
    return list(runs.values())


def _disagree(first: Scorecard, second: Scorecard) -> bool:
    """Whether they met the same worlds with other results, as one agent would not."""
    played = first.measurements.keys() & second.measurements.keys()
    return first.settings["seed"] == second.settings["seed"] and any(
        first.measurements[task] != second.measurements[task]
        for task in played
        if first.settings["tasks"][task] == second.settings["tasks"][task]
    )

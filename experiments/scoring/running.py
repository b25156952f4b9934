"""Score an agent on some tasks."""

import os
import secrets
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from handaxe.envs.artifact.config import Floats
from handaxe.envs.core.checks import flag, whole
from handaxe.envs.core.progress import progress_bar
from handaxe.experiments.scoring import scales
from handaxe.experiments.scoring.episodes import AgentFailed, declares, play, raised
from handaxe.experiments.scoring.invasions import invade
from handaxe.experiments.scoring.lookup import Tasks, find_sides, find_wrappers
from handaxe.experiments.scoring.scorecard import (
    SCORECARD,
    Scorecard,
    prepare_folder,
    score_table,
    write_scorecard,
)
from handaxe.experiments.scoring.tasks import (
    MAX_EPISODES,
    MIN_EPISODES,
    AnyTask,
    Contestant,
    Invasion,
    Use,
    definition_of,
    storable,
)
from handaxe.experiments.scoring.wrapping import play_wrapped
from handaxe.experiments.storage.provenance import environment, timestamp
from handaxe.experiments.studies.jobs import Cluster, Fault, FunctionJob

MAX_WORKERS = 1024
# The episodes in one job. They do not depend on the number of workers, so neither do the results.
_BATCH, _ONE_BY_ONE, _POPULATIONS = 64, 4, 2

Outcome = Floats | AgentFailed  # of some episodes


class Scoring:
    """Checks its arguments, which are those of `score`, before `run` does any work."""

    def __init__(
        self,
        agent: Any,
        tasks: Tasks | None = None,
        seed: int | None = None,
        *,
        episodes: int | None = None,
        deterministic: bool = False,
        wrappers: Sequence[Any] = (),
        vec_normalize: Any = None,
        learner_settings: Mapping[str, Any] | None = None,
        workers: int = 1,
        method: str | None = None,
        out: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> None:
        # A fixed default would make the worlds public. 53 bits survive any reader of JSON.
        self.seed = secrets.randbits(53) if seed is None else whole("seed", seed, 0, 2**63 - 1)
        if episodes is not None:
            episodes = whole("episodes", episodes, MIN_EPISODES, MAX_EPISODES)
        if not isinstance(learner_settings, Mapping | None):
            raise ValueError(f"learner_settings must be a dict, got {learner_settings!r}")
        if not (method is None or (isinstance(method, str) and method.strip())):
            raise ValueError(f"method must be a name, got {method!r}")
        self.workers = whole("workers", workers, 1, MAX_WORKERS)
        deterministic = flag("deterministic", deterministic)
        use = Use(deterministic, find_wrappers(wrappers), vec_normalize)
        self.contestant, found = find_sides(agent, tasks, use, learner_settings or {})
        self.tasks = [replace(task, episodes=episodes or task.episodes) for task in found]
        self.stored, self._overwrite = False, flag("overwrite", overwrite)
        self.out = None if out is None else prepare_folder(out, overwrite)
        self._settings = {
            "seed": self.seed,
            "deterministic": deterministic,
            "learner_settings": storable(learner_settings or {}),
            "method": method or "",
            "privilege": self.contestant.privilege,
        }
        self._rows: dict[str, dict[str, Any]] = {}  # by task, as are the next three
        self._definitions = {task.name: definition_of(task) for task in self.tasks}
        self._measurements: dict[str, list[float]] = {}
        self._failures: dict[str, dict[str, Any]] = {}

    def run(self) -> None:
        """Play the tasks, and store those that are done, even if the run is cut short."""
        total = sum(task.episodes for task in self.tasks)
        # A baseline may train as its jobs are made, so one process takes one task at a time.
        rounds = [self.tasks] if self.workers > 1 else [[task] for task in self.tasks]
        try:
            with progress_bar("episodes", total) as progress, Cluster(self.workers) as cluster:
                for tasks in rounds:
                    self._play(tasks, cluster, progress)
        finally:
            # Part of a scorecard does not replace an earlier one.
            is_whole = len(self._rows) == len(self.tasks)
            if self.out and self._rows and (is_whole or not (self.out / SCORECARD).exists()):
                write_scorecard(self.card(), self.out, overwrite=self._overwrite)
                self.stored = True

    def card(self) -> Scorecard:
        """The tasks that have been played so far."""
        played = [task.name for task in self.tasks if task.name in self._rows]
        code = dict(self.contestant.code)
        return Scorecard(
            scores=score_table([self._rows[name] for name in played]),
            agent=self.contestant.name,
            settings=self._settings | {"tasks": {name: self._definitions[name] for name in played}},
            failures=[self._failures[name] for name in played if name in self._failures],
            provenance={"created": timestamp(), **environment(), "code": code},
            measurements=dict(self._measurements),
        )

    def _play(
        self, tasks: list[AnyTask], cluster: Cluster, progress: Callable[[int], object]
    ) -> None:
        jobs = {task.name: list(_jobs(self.contestant, task, self.seed)) for task in tasks}
        waiting = deque(job for task in tasks for job in jobs[task.name])
        with closing(cluster.run(waiting)) as ended:
            for job, outcome in ended:
                name = job.task.name
                if isinstance(outcome, Fault):
                    outcome = AgentFailed(name, job.episodes, None, outcome.message)
                job.outcome = outcome
                progress(len(job.episodes))
                if isinstance(outcome, AgentFailed):
                    for later in set(jobs[name][jobs[name].index(job) :]).intersection(waiting):
                        waiting.remove(later)
                        progress(len(later.episodes))
                joined = _joined(jobs[name])
                if joined is not None:
                    self._record(job.task, joined)

    def _record(self, task: AnyTask, outcome: Outcome) -> None:
        definition = self._definitions[task.name]
        row = {name: definition[name] for name in ("episodes", "steps", "version", "scale")}
        row |= {"task": task.name, "agent": self.contestant.name, "seed": self.seed}
        row |= {"privileged": bool(self.contestant.privilege), "error": ""}
        if isinstance(outcome, AgentFailed):
            row["error"] = str(outcome)
            self._failures[task.name] = outcome.record
        else:
            row |= scales.estimate(task, outcome)._asdict()
            if "tier" not in self.contestant.options:  # the ceiling holds for what the task shows
                row["ceiling"] = scales.ceiling(task)
            definition["zero"], definition["one"] = scales.marks(task)
            self._measurements[task.name] = outcome.tolist()
        self._rows[task.name] = row


class _Episodes(FunctionJob):
    """Some episodes of one task, which can be played in any order and any process."""

    max_losses = 1  # an agent that ends its process must not meet the same worlds again

    def __init__(self, task: AnyTask, episodes: range, player: Callable[[range], Floats]) -> None:
        super().__init__(
            f"the agent for {task.name}", partial(_outcome, task.name, episodes, player)
        )
        self.task, self.episodes = task, episodes
        self.outcome: Outcome | None = None


def _jobs(contestant: Contestant, task: AnyTask, seed: int) -> Iterator[_Episodes]:
    player: Callable[[range], Floats]
    if not contestant.plays(task):
        player, size = partial(_refuse, task.name, contestant.refusal), task.episodes
    elif isinstance(task, Invasion):
        assert contestant.member is not None
        player, size = partial(invade, contestant.member, task, seed), _POPULATIONS
    else:
        assert contestant.factory_for is not None
        factory, shown = contestant.factory_for(task, seed), task.shown_with(contestant.options)
        player = partial(play, factory, shown, seed)
        if contestant.wrappers:
            player = partial(play_wrapped, factory, contestant.wrappers, shown, seed)
        size = _BATCH if declares(factory, "batched") else _ONE_BY_ONE
    episodes = range(1, task.episodes + 1)
    for first in range(0, task.episodes, size):
        yield _Episodes(task, episodes[first : first + size], player)


def _outcome(task: str, episodes: range, player: Callable[[range], Floats]) -> Outcome:
    try:
        return player(episodes)
    except AgentFailed as failure:
        return failure
    except Exception as error:  # of a user's task, which should not cost the other tasks either
        return raised(task, episodes, None, "the task", error)


def _refuse(task: str, problem: str, episodes: range) -> Floats:
    raise AgentFailed(task, episodes, 0, problem)


def _joined(jobs: list[_Episodes]) -> Outcome | None:
    """A task's measurements, or its earliest failure. None until that is known."""
    measurements = []
    for job in jobs:
        if not isinstance(job.outcome, np.ndarray):
            return job.outcome
        measurements.append(job.outcome)
    return np.concatenate(measurements)


def make_scorecard(
    agent: Any, tasks: Tasks | None = None, seed: int | None = None, **options: Any
) -> Scorecard:
    """The same as `score`, but returns the whole `Scorecard`, which can be drawn and compared."""
    scoring = Scoring(agent, tasks, seed, **options)
    scoring.run()
    return _with_warnings(scoring.card())


def score(
    agent: Any,
    tasks: Tasks | None = None,
    seed: int | None = None,
    *,
    episodes: int | None = None,
    deterministic: bool = False,
    wrappers: Sequence[Any] = (),
    vec_normalize: Any = None,
    learner_settings: Mapping[str, Any] | None = None,
    workers: int = 1,
    method: str | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """One row for each task: `task`, `score`, its 95% interval from `low` to `high`, and more.

    `agent` is a factory `make_agent(observation_space, action_space, seed)` of objects with
    `act(observation)`, its name as "module:factory", a built-in name, or an SB3 model or its path.
    Population tasks take a learner with its `learner_settings`, as `evolve` does, or a frozen
    policy. If the agent fails on a task, or passes its ceiling, that row has no score and says why
    under `error`, with a warning. `wrappers` are the Gymnasium wrappers that the agent was trained
    with, innermost first, and `vec_normalize` is a model's `VecNormalize` or its file.
    `workers` processes share the episodes, and give the same result as one. `method`
    names what `compare` groups by, and `out` is a folder for the JSON and the figure.
    """
    scoring = Scoring(
        agent,
        tasks,
        seed,
        episodes=episodes,
        deterministic=deterministic,
        wrappers=wrappers,
        vec_normalize=vec_normalize,
        learner_settings=learner_settings,
        workers=workers,
        method=method,
        out=out,
        overwrite=overwrite,
    )
    scoring.run()
    return _with_warnings(scoring.card()).scores


def _with_warnings(card: Scorecard) -> Scorecard:
    for error in card.errors:
        warnings.warn(error, RuntimeWarning, stacklevel=3)
    return card

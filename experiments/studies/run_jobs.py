"""A study's runs as jobs: the driver's side of each, from its last checkpoint to its tables."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from handaxe.envs.core.files import Content
from handaxe.envs.core.progress import ProgressBar, notice
from handaxe.experiments.kinds import Job
from handaxe.experiments.storage import code
from handaxe.experiments.storage.keys import describe
from handaxe.experiments.storage.opened import OpenedFiles
from handaxe.experiments.studies import simulating
from handaxe.experiments.studies.jobs import Fault, Rounds, WorkerJob
from handaxe.experiments.studies.simulating import Encoded, Status
from handaxe.experiments.studies.spec import Study
from handaxe.experiments.studies.store import Checkpoint, Store
from handaxe.experiments.studies.workers import Call

SLICE_SECONDS = 0.5  # a worker reports back about this often


@dataclass
class Sitting:
    """What the runs of one call of `run_study` share."""

    study: Study
    store: Store
    bar: ProgressBar  # it counts work, so that a long run weighs more than a short one
    digests: OpenedFiles = field(default_factory=dict)  # of files, when they were first seen
    # Files that no stored run lists yet. A run that reads one into a cache reads it for the next.
    unlisted: dict[str, str] = field(default_factory=dict)


class RunJob(WorkerJob):
    """One replicate of one condition, on one worker, which runs it in slices of time."""

    def __init__(
        self, sitting: Sitting, planned: Content, replicate: int, software: dict[str, str]
    ) -> None:
        self.run, self.seed = f"{planned['id']}-{replicate}", planned["seeds"][replicate]
        self.name = f"run {self.run}"
        self.label = describe(planned["varied"] | {"replicate": replicate})
        self.condition = sitting.study.conditions[planned["id"]]
        self.software, self.width = software, self.condition.islands
        self._sitting, self._study, self._store = sitting, sitting.study, sitting.store
        self._length = self.condition.settings[self._study.kind.length]
        self._seconds = min(SLICE_SECONDS, self._study.checkpoint_seconds)
        self._job = Job(self.condition.settings, self.seed, self._study.keep)
        self._saved_at = self._shown = 0.0

    def rounds(self, workers: int) -> Rounds:
        checkpoint = self._resume()
        content = checkpoint.paths[0].read_bytes() if checkpoint else None
        start = (simulating.start_alone, self._study.experiment, self._job, content, self._seconds)
        (report,) = yield from self._ask({0: start})
        while isinstance(report, Status):
            yield from self._pause(report.done, self._length, workers)
            (report,) = yield from self._ask({0: (simulating.advance_alone, self._seconds)})
        return report

    def checkpoint_header(self) -> Content | None:
        checkpoint = self._store.find_checkpoint(self._header(), self.width)
        return checkpoint.header if checkpoint else None

    def store(self, result: Encoded) -> None:
        self._store.write_run(self._header(), result)
        self._sitting.unlisted.clear()
        self._show(self._length * self.width, self._sitting.bar)

    def give_up(self, fault: Fault) -> None:
        text = f"{self.label}, seed={self.seed}\n\n{fault.traceback or fault.message}"
        self._store.write_failure(self.run, text)
        notice(f"{self.name} ({self.label}) failed: {fault.message}")
        self._show(self._length * self.width, self._sitting.bar.skip)

    def _show(self, done: int, count: Callable[[float], None]) -> None:
        """`done` is in steps, summed over the islands."""
        work = self.condition.work * done / (self._length * self.width)
        count(work - self._shown)
        self._shown = work

    def _header(self) -> Content:
        """What its receipt and checkpoints say of it."""
        header = {"run": self.run, "seed": self.seed, "keep": self._study.keep}
        return header | {"length": self._length, "software": self.software | self._sitting.unlisted}

    def _resume(self) -> Checkpoint | None:
        self._saved_at = time.monotonic()
        checkpoint = self._store.find_checkpoint(self._header(), self.width)
        if checkpoint:
            self.software = checkpoint.header["software"] | self.software
        else:
            self._store.drop_checkpoints(self.run)
        self._show(checkpoint.done if checkpoint else 0, self._sitting.bar.skip)
        return checkpoint

    def _pause(self, done: int, until: int, workers: int) -> Rounds:
        """Show progress, and store a checkpoint if one is due. `done` is summed over islands."""
        self._show(done, self._sitting.bar)
        if time.monotonic() - self._saved_at < self._study.checkpoint_seconds:
            return
        # One island at a time, since together they may not fit in the driver's memory.
        for island in range(self.width):
            call = (simulating.checkpoint, island, self._header() | {"until": until})
            (content,) = yield from self._ask({island % workers: call})
            if content is None:  # this run has no checkpoints
                break
            self._store.write_checkpoint(self.run, done, island, content)
        else:
            self._store.drop_checkpoints(self.run, but=done)
            self.losses = 0
        self._saved_at = time.monotonic()

    def _ask(self, calls: dict[int, Call]) -> Rounds:
        """One round. Where the user's code or files are involved, it notes the files opened."""
        if not (code.named("code", self.software) or code.named("file", self.software)):
            return (yield calls)
        answers = yield {worker: (simulating.watched, *call) for worker, call in calls.items()}
        for _, opened in answers:
            self._note_files(opened)
        for result, _ in answers:
            if isinstance(result, Fault):
                raise result
        return [result for result, _ in answers]

    def _note_files(self, opened: OpenedFiles) -> None:
        """Count what the run has read among its software, and check that all runs read the same."""
        digests, unlisted = self._sitting.digests, self._sitting.unlisted
        self.software = dict(self.software)  # which other runs have shared until now
        for name, digest in opened.items():
            key = f"file {name}"
            if digest is None or digests.setdefault(name, digest) is None:
                digests[name] = None  # it is written to, and so no input
                self.software.pop(key, None)
                unlisted.pop(key, None)
            elif digests[name] != digest:
                raise Fault(f"{name} is not the file that it was when the study began")
            else:
                self.software[key] = unlisted[key] = digest


class IslandsJob(RunJob):
    """Islands go in lockstep from one migration to the next. Island i is on worker i % workers."""

    def rounds(self, workers: int) -> Rounds:
        everyone, islands, length = range(workers), self.width, self._length
        start = (simulating.start, self._study.experiment, self._job)
        yield from self._ask({n: (*start, range(n, islands, workers)) for n in everyone})
        interval = self.condition.interval or length
        until = min(interval, length)
        if checkpoint := self._resume():
            until = checkpoint.header["until"]
            for island, path in enumerate(checkpoint.paths):
                restore = (simulating.restore, island, path.read_bytes())
                yield from self._ask({island % workers: restore})
        arrivals: list[dict[int, list[Any]]] = [{} for _ in everyone]
        while True:
            advance = (simulating.advance, until, self._seconds)
            statuses = yield from self._by_island({n: (*advance, arrivals[n]) for n in everyone})
            done = sum(status.done for status in statuses)
            arrived = done == until * islands
            if arrived and (until == length or all(status.died_out for status in statuses)):
                break
            yield from self._pause(done, until, workers)
            arrivals = [{} for _ in everyone]
            if arrived:
                emigrate = dict.fromkeys(everyone, (simulating.emigrate,))
                for leavers in (yield from self._by_island(emigrate)):
                    for island, migrants in leavers.items():
                        arrivals[island % workers].setdefault(island, []).append(migrants)
                until = min(until + interval, length)
        parts = yield from self._by_island(dict.fromkeys(everyone, (simulating.finish,)))
        return simulating.encoded(self._study.kind, self._job, parts)

    def _by_island(self, calls: dict[int, Call]) -> Rounds:
        """A round whose answers are by island, as one list."""
        merged: dict[int, Any] = {}
        for answer in (yield from self._ask(calls)):
            merged |= answer
        return [merged[island] for island in range(self.width)]


def job_for(sitting: Sitting, planned: Content, replicate: int, software: dict[str, str]) -> RunJob:
    """`planned` is a condition as the manifest has it."""
    several = sitting.study.conditions[planned["id"]].islands > 1
    return (IslandsJob if several else RunJob)(sitting, planned, replicate, software)

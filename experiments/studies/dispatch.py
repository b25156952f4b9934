"""Keep a pool of hosts busy with a study's runs. At most one call to each is in flight."""

import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from handaxe.experiments.studies.host import Fault
from handaxe.experiments.studies.ledger import Ledger
from handaxe.experiments.studies.pool import PATIENCE_SECONDS, Actor, Pool
from handaxe.experiments.studies.simulations import Job, Tables
from handaxe.experiments.studies.sources import bundle
from handaxe.experiments.studies.steering import Course

MAX_LOSSES = 4  # a run that loses its host this often with no new checkpoint is itself the cause


@dataclass(eq=False)
class _Flight:
    job: Job
    course: Course
    hosts: list[Actor]
    asked: dict[Any, Actor] = field(default_factory=dict)  # the calls of this round, in order
    unanswered: int = 0


class Dispatcher:
    def __init__(self, pool: Pool, ledger: Ledger) -> None:
        self._pool, self._ledger = pool, ledger
        self._flights: dict[Any, _Flight] = {}  # by the answers that they wait for
        self._ended: list[tuple[Job, Tables]] = []
        self._losses: Counter[tuple[str, str | None]] = Counter()
        self._size, self._sized_at = pool.size(), time.monotonic()
        self._launched_at = time.monotonic()
        self._warned = False

    def run(self) -> None:
        pool, ledger = self._pool, self._ledger
        if pool.private:
            pool.install([str(Path(path).absolute()) for path in (".", *sys.path)], {})
        else:
            codes = {condition.code for condition in ledger.study.conditions.values()}
            pool.install([], bundle({code for code in codes if code}))
        try:
            while True:
                self._launch()
                while self._ended:  # written while the hosts work on their next runs
                    ledger.finish(*self._ended.pop())
                if not (ledger.waiting or self._flights):
                    return
                self._listen()
        finally:
            for flight in set(self._flights.values()):
                for host in flight.hosts:
                    pool.discard(host)

    def _launch(self) -> None:
        pool, waiting, now = self._pool, self._ledger.waiting, time.monotonic()
        if now - self._sized_at > 2:
            self._size, self._sized_at = pool.size(), now
        busy = sum(len(flight.hosts) for flight in set(self._flights.values()))
        if waiting:
            pool.grow(min(self._size, busy + len(waiting) * waiting[0].islands))
        while waiting and pool.idle:
            wanted = min(waiting[0].islands, self._size, pool.expected())
            if len(pool.idle) < wanted:
                break
            job, hosts, pool.idle = waiting.popleft(), pool.idle[:wanted], pool.idle[wanted:]
            self._proceed(_Flight(job, self._ledger.course(job, len(hosts)), hosts), None)
            self._launched_at = now
        if not (waiting or pool.private) and now - self._launched_at > PATIENCE_SECONDS:
            pool.dismiss_idle()
        if waiting and not (pool.expected() or self._warned):
            self._warned = True
            self._ledger.progress.notice("still waiting for Ray to start a worker on a free CPU")

    def _listen(self) -> None:
        ready, _ = ray.wait([*self._pool.starting, *self._flights], timeout=1)
        for answer in ready:
            if answer in self._pool.starting:
                self._pool.welcome(answer)
                continue
            flight = self._flights.pop(answer)
            flight.unanswered -= 1
            if not flight.unanswered:
                self._collect(flight)

    def _collect(self, flight: _Flight) -> None:
        answers, loss = [], None
        for answer, host in flight.asked.items():
            try:
                answers.append(ray.get(answer))
            except RayError as error:
                loss = error
                flight.hosts.remove(host)
                self._pool.discard(host)
        fault = next((answer for answer in answers if isinstance(answer, Fault)), None)
        if not (fault or loss):
            self._proceed(flight, answers)
            return
        self._pool.idle += flight.hosts
        job, ledger = flight.job, self._ledger
        if not fault:
            place = (job.name, ledger.checkpointed(job))
            self._losses[place] += 1
            if self._losses[place] < MAX_LOSSES:
                ledger.progress.notice(f"run {job.name} lost a worker, and is resumed")
                ledger.waiting.appendleft(job)
                return
            fault = Fault(f"its worker died {MAX_LOSSES} times ({type(loss).__name__})", str(loss))
        ledger.fail(job, fault)

    def _proceed(self, flight: _Flight, answers: Any) -> None:
        try:
            calls = flight.course.send(answers)
        except StopIteration as end:
            self._pool.idle += flight.hosts
            self._ended.append((flight.job, end.value))
            return
        except BaseException:
            self._pool.idle += flight.hosts
            raise
        hosts = flight.hosts
        flight.asked = {hosts[n].call.remote(*call): hosts[n] for n, call in calls.items()}
        flight.unanswered = len(calls)
        self._flights |= dict.fromkeys(flight.asked, flight)

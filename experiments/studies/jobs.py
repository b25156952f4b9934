"""The one way to run jobs: in this process, on local workers, or on Ray."""

import importlib.util
import math
import re
import sys
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeVar

from handaxe.envs.core.checks import fits_in_memory, whole
from handaxe.envs.core.progress import notice
from handaxe.experiments.storage import code
from handaxe.experiments.studies import shipping
from handaxe.experiments.studies.shipping import packed, unpacked
from handaxe.experiments.studies.workers import Call, Fault, LocalMachine, State, Worker, perform

if TYPE_CHECKING:
    from handaxe.experiments.studies.ray_workers import RayCluster
    from handaxe.experiments.studies.spec import Study

__all__ = ["Cluster", "Fault", "FunctionJob", "Rounds", "WorkerJob"]

MAX_LOCAL_WORKERS, MAX_WORKERS = 512, 10_000
PATIENCE_SECONDS = 30  # after this, a remote worker that has not started is not counted on
_MAX_FAILED_STARTS = 5  # in a row, beyond one for each worker

# Yields calls by the number of the job's worker, is sent their results, and returns the job's.
Rounds = Generator[dict[int, Call], list[Any], Any]


class WorkerJob(ABC):
    """Work for one worker, or for several in lockstep. It begins anew if one of them is lost."""

    name: str
    width = 1  # the most workers that it can use
    losses = 0  # of workers. A job that stores a checkpoint sets this back to 0.
    max_losses = 4  # by then, the job itself is the cause

    @abstractmethod
    def rounds(self, workers: int) -> Rounds:
        """This runs in the driver. It may raise a `Fault`, which ends only this job."""


class FunctionJob(WorkerJob):
    """One call of a function that takes no arguments."""

    def __init__(self, name: str, function: Callable[[], Any]) -> None:
        self.name, self.function = name, function

    def rounds(self, workers: int) -> Rounds:
        (result,) = yield {0: (_call, self.function)}
        return result


AnyJob = TypeVar("AnyJob", bound=WorkerJob)


class Cluster:
    """Where studies run. Use it in a `with` block, and pass it to `run_study` as `cluster`.

    One worker, the default, is this process. More are processes on this machine, or actors of the
    Ray that this process has started or joined, if it has. `address` joins a Ray cluster and uses
    `workers` of its CPUs, by default all. Workers start with the first study.
    """

    def __init__(self, workers: int | None = None, address: str | None = None) -> None:
        limit = MAX_LOCAL_WORKERS if address is None else MAX_WORKERS
        self.workers = None if workers is None else whole("workers", workers, 1, limit)
        if address is not None and not re.fullmatch(r"auto|[^/]+:\d{1,5}", str(address)):
            client = "; Ray Client is not supported, so run this on one of the cluster's machines"
            raise ValueError(
                f"address must be the head node's 'HOST:PORT' or 'auto', got {address!r}"
                + (client if "://" in str(address) else "")
            )
        if address and importlib.util.find_spec("ray") is None:
            raise ImportError("an address needs Ray: pip install 'handaxe[ray]'")
        self.address = address
        self.in_process = address is None and self.workers in (None, 1)
        self._stack: ExitStack | None = None
        self._pool: _Pool | None = None

    def __repr__(self) -> str:
        return f"Cluster(workers={self.workers}, address={self.address!r})"

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        return self

    def __exit__(self, *error: object) -> None:
        stack, self._stack, self._pool = self._stack, None, None
        if stack:
            stack.close()

    def warm_up(self) -> None:
        """Start local workers now, so that they load their libraries while this process does."""
        if not (self.in_process or self._on_ray()):
            pool = self._started()
            pool.grow(pool.source.size())

    def check(self, study: "Study") -> None:
        """Refuse a study whose islands are too many for the workers of this machine."""
        workers = self.workers or 1
        for condition in study.conditions.values() if self.address is None else ():
            size = math.ceil(condition.islands / workers) * condition.memory
            fits_in_memory(size, **{"islands.count": condition.islands, "workers": workers})

    def run(
        self, waiting: deque[AnyJob], software: Mapping[str, str] | None = None, memory: int = 0
    ) -> Generator[tuple[AnyJob, Any], None, None]:
        """Take jobs from `waiting`, and yield each as it ends, with its result or its `Fault`.

        Workers must have the `software`, as `storage.code.software` gives it, and are sent the
        user's part of it. `memory` is the bytes that a job takes for each unit of its width.
        Closing the generator stops the jobs that are under way.
        """
        if self.in_process:
            while waiting:
                job = waiting.popleft()
                yield job, _run_here(job)
            return
        pool, width = self._started(), max((job.width for job in waiting), default=1)
        pool.prepare(software or code.software(()), memory, width)
        if self.workers and (size := pool.source.size()) < self.workers:
            notice(f"the CPU quota allows {size} of {self.workers} workers")
        yield from _Dispatcher(pool, waiting).run()

    def _on_ray(self) -> bool:
        return bool(self.address or ("ray" in sys.modules and sys.modules["ray"].is_initialized()))

    def _started(self) -> "_Pool":
        if self._stack is None:
            raise ValueError("a Cluster must be used in a `with` block, which stops it again")
        if self._pool is None:
            if self._on_ray():
                from handaxe.experiments.studies.ray_workers import RayCluster, connected

                self._stack.enter_context(connected(self.address))
                self._pool = _Pool(RayCluster(self.workers))
            else:
                self._pool = _Pool(LocalMachine(self.workers or 1))
            self._stack.callback(self._pool.close)
        return self._pool


def _call(state: State, function: Callable[[], Any]) -> Any:
    return function()


def _run_here(job: WorkerJob) -> Any:
    state: State = {}
    rounds = job.rounds(1)
    try:
        calls = next(rounds)
        while not isinstance(result := perform(state, calls[0]), Fault):
            calls = rounds.send([result])
    except StopIteration as end:
        return end.value
    except Fault as fault:
        return fault
    return result


class _Pool:
    """Workers, which stay warm from one job, and one study, to the next.

    A worker gets a job only once it has answered, so no job waits for a CPU that never comes.
    """

    def __init__(self, source: "LocalMachine | RayCluster") -> None:
        self.source = source
        self.idle: list[Worker] = []
        self.starting: dict[Future[bytes], Worker] = {}  # by the answer that is awaited
        self._workers: set[Worker] = set()
        self._install = self._uninstall = packed((shipping.install, None))
        self._failed_starts = 0
        self._asked_at = time.monotonic()

    def prepare(self, software: Mapping[str, str], memory: int, width: int) -> None:
        """Have every worker, now and later, run this software."""
        bundle = shipping.bundle(software, same_disk=not self.source.remote)
        self._install = packed((shipping.install, bundle))
        if not self.source.expect(memory, width):
            self.close()
        self.idle, self.starting = [], {}
        for worker in self._workers:
            self._set_up(worker)

    def expected(self) -> int:
        """How many workers there are, or will soon be."""
        if self.source.remote and time.monotonic() - self._asked_at > PATIENCE_SECONDS:
            return len(self._workers) - len(self.starting)
        return len(self._workers)

    def grow(self, count: int) -> None:
        while len(self._workers) < count:
            worker = self.source.start_worker()
            self._workers.add(worker)
            self._set_up(worker)

    def welcome(self, answer: Future[bytes]) -> None:
        """Act on a worker's first answer."""
        worker = self.starting.pop(answer)
        if loss := answer.exception():
            self.discard(worker)
            self._failed_starts += 1
            if self._failed_starts > _MAX_FAILED_STARTS + len(self._workers):
                raise OSError(f"workers cannot start: {loss}")
        elif mismatch := unpacked(answer.result()):
            reason = mismatch.message if isinstance(mismatch, Fault) else mismatch
            if text := self.source.set_aside(worker, reason):
                notice(text)
            self.discard(worker)
        else:
            self._failed_starts = 0
            self.idle.append(worker)

    def discard(self, worker: Worker) -> None:
        self._workers.discard(worker)
        worker.stop()

    def dismiss_idle(self) -> None:
        """Give their CPUs back, once they have removed the files that were sent to them."""
        idle, self.idle = self.idle, []
        wait([worker.ask(self._uninstall) for worker in idle], timeout=2)
        for worker in idle:
            self.discard(worker)

    def close(self) -> None:
        self.dismiss_idle()
        self.starting = {}
        for worker in list(self._workers):
            self.discard(worker)

    def _set_up(self, worker: Worker) -> None:
        self.starting[worker.ask(self._install)] = worker
        self._asked_at = time.monotonic()


@dataclass(eq=False)
class _Running:
    job: WorkerJob
    rounds: Rounds
    workers: list[Worker]
    asked: dict[Future[bytes], Worker] = field(default_factory=dict)  # in this round, in order


class _Dispatcher:
    """Keeps a pool busy. Each worker has at most one call to answer."""

    def __init__(self, pool: _Pool, waiting: deque[Any]) -> None:
        self._pool, self._waiting = pool, waiting
        self._running: set[_Running] = set()
        self._awaited: dict[Future[bytes], _Running] = {}
        self._ended: list[tuple[Any, Any]] = []
        self._size = pool.source.size()
        self._sized_at = self._launched_at = time.monotonic()
        self._warned = False

    def run(self) -> Iterator[tuple[Any, Any]]:
        try:
            while self._waiting or self._running or self._ended:
                self._launch()  # first, so that the workers are busy while results are stored
                while self._ended:
                    yield self._ended.pop(0)
                if self._running or (self._waiting and self._pool.starting):
                    self._listen()
        finally:
            for running in self._running:
                for worker in running.workers:
                    self._pool.discard(worker)

    def _launch(self) -> None:
        pool, waiting, now = self._pool, self._waiting, time.monotonic()
        if not waiting:
            if pool.source.remote and now - self._launched_at > PATIENCE_SECONDS:
                pool.dismiss_idle()
            return
        if now - self._sized_at > 2:  # nodes come and go
            self._size, self._sized_at = pool.source.size(), now
        busy = sum(len(running.workers) for running in self._running)
        pool.grow(min(self._size, busy + len(waiting) * waiting[0].width))
        while waiting and pool.idle:
            wanted = min(waiting[0].width, self._size, pool.expected())
            if len(pool.idle) < wanted:
                break
            job, workers, pool.idle = waiting.popleft(), pool.idle[:wanted], pool.idle[wanted:]
            running = _Running(job, job.rounds(wanted), workers)
            self._running.add(running)
            self._proceed(running, None)
            self._launched_at = now
        if waiting and not (pool.expected() or self._warned):
            self._warned = True
            notice("still waiting for a node with a free CPU and enough memory")

    def _listen(self) -> None:
        answers = [*self._pool.starting, *self._awaited]
        for answer in wait(answers, timeout=1, return_when=FIRST_COMPLETED).done:
            if answer in self._pool.starting:
                self._pool.welcome(answer)
                continue
            running = self._awaited.pop(answer)
            if not any(other in self._awaited for other in running.asked):
                self._collect(running)

    def _collect(self, running: _Running) -> None:
        if lost := [answer for answer in running.asked if answer.exception()]:
            self._recover(running, lost)
            return
        results = [unpacked(answer.result()) for answer in running.asked]
        if faults := [result for result in results if isinstance(result, Fault)]:
            self._end(running, faults[0])
        else:
            self._proceed(running, results)

    def _recover(self, running: _Running, lost: list[Future[bytes]]) -> None:
        for answer in lost:
            running.workers.remove(running.asked[answer])
            self._pool.discard(running.asked[answer])
        job, loss = running.job, str(lost[0].exception())
        job.losses += 1
        if job.losses < job.max_losses:
            notice(f"{job.name} lost a worker, and is resumed")
            self._release(running)
            self._waiting.appendleft(job)
        else:
            cause = loss.partition("\n")[0]
            self._end(running, Fault(f"its worker died {job.losses} times ({cause})", loss))

    def _proceed(self, running: _Running, results: Any) -> None:
        try:
            calls = running.rounds.send(results)
        except StopIteration as end:
            self._end(running, end.value)
        except Fault as fault:
            self._end(running, fault)
        else:
            running.asked = {}
            for number, call in calls.items():
                worker = running.workers[number]
                running.asked[worker.ask(shipping.sendable(running.job.name, call))] = worker
            self._awaited |= dict.fromkeys(running.asked, running)

    def _end(self, running: _Running, outcome: Any) -> None:
        self._release(running)
        self._ended.append((running.job, outcome))

    def _release(self, running: _Running) -> None:
        self._running.remove(running)
        self._pool.idle += running.workers

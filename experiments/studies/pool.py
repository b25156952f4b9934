"""The Ray actors that host runs. They stay warm from one run, and one study, to the next."""

import time
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError

from handaxe.experiments.studies.host import Fault, Host

Actor = Any
PATIENCE_SECONDS = 30  # after this, a host that has not started is not counted on
_MAX_FAILED_STARTS = 5  # in a row, beyond one for each worker

# A lost host is not restarted by Ray, since its run must first go back to a checkpoint.
_RemoteHost: Any = ray.remote(num_cpus=1, max_restarts=0)(Host)


class Pool:
    """An actor gets work only once it has answered, so none waits on a CPU that never comes."""

    def __init__(self, workers: int | None, private: bool) -> None:
        self.private = private  # the Ray is ours alone, and on this machine
        self.idle: list[Actor] = []
        self.starting: dict[Any, Actor] = {}  # by the answer that we wait for
        self._workers = workers
        self._actors: set[Actor] = set()
        self._code: tuple[list[str], Any] = ([], {})
        self._failed_starts = 0
        self._asked_at = time.monotonic()

    def expected(self) -> int:
        """How many hosts there are, or will soon be."""
        late = time.monotonic() - self._asked_at > PATIENCE_SECONDS
        return len(self._actors) - late * len(self.starting)

    def size(self) -> int:
        """How many hosts there should be. Nodes come and go, so this changes."""
        return self._workers or max(int(ray.cluster_resources().get("CPU", 0)), 1)

    def install(self, paths: list[str], files: dict[str, bytes]) -> None:
        """Have every host, now and later, find the user's code."""
        self._code = (paths, ray.put(files))
        idle, self.idle, self.starting = [*self.idle, *self.starting.values()], [], {}
        for actor in idle:
            self._prepare(actor)

    def grow(self, count: int) -> None:
        while len(self._actors) < count:
            self._actors.add(actor := _RemoteHost.remote())
            self._prepare(actor)

    def welcome(self, answer: Any) -> None:
        actor = self.starting.pop(answer)
        try:
            fault = ray.get(answer)
        except RayError as error:
            fault = Fault(str(error).strip(), "")
        if not fault:
            self._failed_starts = 0
            self.idle.append(actor)
            return
        self.discard(actor)
        self._failed_starts += 1
        if self._failed_starts > _MAX_FAILED_STARTS + len(self._actors):
            raise OSError(f"Ray's workers cannot start; is handaxe on every node? {fault.message}")

    def discard(self, actor: Actor) -> None:
        self._actors.discard(actor)
        with suppress(RayError):
            ray.kill(actor)

    def dismiss_idle(self) -> None:
        """Give their CPUs back to the cluster."""
        idle, self.idle = self.idle, []
        if idle and not self.private:
            cleaned = [actor.call.remote("uninstall") for actor in idle]
            ray.wait(cleaned, num_returns=len(cleaned), timeout=2)
        for actor in idle:
            self.discard(actor)

    def close(self) -> None:
        if not self.private and ray.is_initialized():  # a private Ray takes its actors with it
            self.dismiss_idle()
            for actor in list(self._actors):
                self.discard(actor)

    def _prepare(self, actor: Actor) -> None:
        self.starting[actor.call.remote("install", *self._code)] = actor
        self._asked_at = time.monotonic()

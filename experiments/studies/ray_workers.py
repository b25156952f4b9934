"""Workers on a Ray cluster, through Ray's public API alone."""

import logging
import math
import os
import pickle
import signal
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

# Under `uv run`, Ray would upload the current folder and build the workers another venv. It reads
# this on import.
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")

import ray

_SPARE_BYTES = 2**28  # a worker that holds more than this to spare is replaced by a smaller one


class RayCluster:
    """It has the methods of `LocalMachine`."""

    remote = True

    def __init__(self, workers: int | None) -> None:
        self._workers, self._memory = workers, 0
        self._unfit: dict[str, str] = {}  # what is wrong with each node that is set aside, by id
        # Ray does not restart a lost actor, since its job must first go back to a checkpoint.
        self._actors: Any = ray.remote(num_cpus=1, max_restarts=0)(_actor_class())

    def expect(self, memory: int, width: int) -> bool:
        self._unfit = {}
        reserved, self._memory = self._memory, memory
        # A job that is wider than the cluster puts several of its parts on each worker.
        while self._memory < (needed := memory * math.ceil(width / self.size())):
            self._memory = needed
        if self._memory <= reserved <= self._memory + _SPARE_BYTES:
            self._memory = reserved
        return self._memory == reserved

    def size(self) -> int:
        listed = ray.nodes()  # type: ignore[no-untyped-call]
        nodes = [node for node in listed if node["Alive"]]
        usable = [node["Resources"] for node in nodes if node["NodeID"] not in self._unfit]
        room = sum(
            int(min(node.get("CPU", 0), node.get("memory", 0) // max(self._memory, 1)))
            for node in usable
        )
        if self._unfit and not room:
            raise ValueError(f"no node can be used: {'; '.join(self._unfit.values())}")
        # Whoever asks for a number of workers may count on an autoscaler to add a larger node.
        if not (room or self._workers) and any(node.get("CPU") for node in usable):
            raise ValueError(f"no node has the {self._memory / 2**30:.1f} GiB that a run needs")
        return self._workers or max(room, 1)

    def start_worker(self) -> "RayWorker":
        elsewhere = {"ray.io/node-id": f"!in({','.join(self._unfit)})"} if self._unfit else None
        actors = self._actors.options(memory=self._memory or None, label_selector=elsewhere)
        return RayWorker(actors.remote())

    def set_aside(self, worker: Any, reason: str) -> str:
        """Start no more workers on this one's node. Returns a notice, the first time."""
        node, name = ray.get(worker.node)
        if node in self._unfit:
            return ""
        self._unfit[node] = f"node {name} is set aside: {reason}"
        return self._unfit[node]


class RayWorker:
    def __init__(self, actor: Any) -> None:
        self._actor, self.node = actor, actor.node.remote()

    def ask(self, call: bytes) -> Future[bytes]:
        future: Future[bytes] = self._actor.answer.remote(call).future()
        return future

    def stop(self) -> None:
        if ray.is_initialized():
            ray.kill(self._actor)


def _actor_class() -> type:
    """A local class is sent by value, so that even a node without handaxe can say who it is."""

    class Actor:
        def __init__(self) -> None:
            self.state: dict[str, Any] = {}
            # Ray turns SIGTERM into an exception, which would pass for a fault of the job.
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

        def node(self) -> tuple[str, str]:
            node = ray.get_runtime_context().get_node_id()
            address = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
            return node, f"{socket.gethostname()} ({address}, id {node[:8]})"

        def answer(self, call: bytes) -> bytes:
            try:
                from handaxe.experiments.studies.workers import answer
            except Exception as error:  # the first call is `install`, which answers in this way
                return pickle.dumps(f"it cannot import the driver's handaxe ({error!r})")
            return answer(self.state, call)

    return Actor


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Join the cluster at `address`, unless this process has joined or started one already."""
    if ray.is_initialized():
        yield
        return
    if address != "auto":
        _check_reachable(str(address))
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, logging_level=logging.ERROR)
        if threading.current_thread() is threading.main_thread():  # where Ray has put in its own
            signal.signal(signal.SIGTERM, on_sigterm)
        yield
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would go on trying for many minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=20).close()
    except OSError as error:
        raise ConnectionError(f"no Ray cluster answers at address {address}: {error}") from error

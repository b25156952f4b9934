"""Worker processes: what one does with a call, and how those on this machine are kept."""

import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Protocol, Self

import loky

from handaxe.experiments.studies.shipping import packed, unpacked

State = dict[str, Any]  # what a job keeps on its worker from one call to the next
Call = tuple[Any, ...]  # a function, and the arguments that it takes after the state

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# A terminal sends Ctrl-C to the workers too, but it is for the driver to act on.
_PROGRAM = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; "
    f"from {__name__} import serve; serve()"
)


class Fault(Exception):
    """Why a job failed, as text: the error itself might not survive the trip from a worker."""

    def __init__(self, message: str, traceback: str = "") -> None:
        super().__init__(message, traceback)
        self.message, self.traceback = message, traceback

    @classmethod
    def of(cls, error: BaseException) -> Self:
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


class Worker(Protocol):
    def ask(self, call: bytes) -> Future[bytes]:
        """The future holds the `answer`, or an exception if the worker was lost."""

    def stop(self) -> None:
        """End it, even in the middle of a call."""


def perform(state: State, call: Call) -> Any:
    """What the call returns, or the `Fault` that it raises."""
    function, *arguments = call
    try:
        with one_torch_thread():
            return function(state, *arguments)
    except Exception as error:
        state.clear()
        return Fault.of(error)


def answer(state: State, call: bytes) -> bytes:
    """`perform`, in a worker. There, a job that calls `sys.exit` ends only itself."""
    try:
        return packed(perform(state, unpacked(call)))
    except (Exception, SystemExit) as error:
        return packed(Fault.of(error))


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """The number of threads can change a sum's last bits, and with them a whole trajectory."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def usable_cpus() -> int:
    """Those that this process may run on, or fewer under a cgroup's CPU quota."""
    return int(loky.cpu_count())


class LocalMachine:
    """The source of workers, unless that is Ray."""

    remote = False

    def __init__(self, workers: int) -> None:
        affinity = getattr(os, "sched_getaffinity", None)
        has_quota = usable_cpus() != (len(affinity(0)) if affinity else os.cpu_count())
        # More processes than a quota allows would only take memory, and be throttled.
        self._size = min(workers, usable_cpus()) if has_quota else workers

    def expect(self, memory: int, width: int) -> bool:
        """Get ready for jobs of `width` times `memory` bytes. Will the old workers still do?"""
        return True

    def size(self) -> int:
        return self._size

    def start_worker(self) -> Worker:
        return LocalWorker()

    def set_aside(self, worker: Any, reason: str) -> str:
        """Answer a worker that cannot run the driver's code. Here, the next would be no better."""
        raise ValueError(f"the workers cannot be used: {reason}")


class LocalWorker:
    """A process that reads calls from one pipe and writes answers to another.

    Each pipe closes when the process at its other end dies, which is how both sides learn of it.
    """

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=dict.fromkeys(_THREAD_LIMITS, "1") | dict(os.environ),
        )
        self._thread = ThreadPoolExecutor(1)

    def ask(self, call: bytes) -> Future[bytes]:
        return self._thread.submit(self._exchange, call)

    def stop(self) -> None:
        self._process.kill()
        self._thread.shutdown(cancel_futures=True)
        with suppress(OSError), self._process:  # which closes the pipes, and may find them broken
            pass
        self._process.wait()

    def _exchange(self, call: bytes) -> bytes:
        calls, answers = self._process.stdin, self._process.stdout
        assert calls is not None
        assert answers is not None
        try:
            pickle.dump(call, calls)
            calls.flush()
            return bytes(pickle.load(answers))
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            self._process.kill()
            raise ChildProcessError(f"exit status {self._process.wait()}") from error


def serve() -> None:
    """The program of a `LocalWorker`."""
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)  # what a job prints goes to stderr
    if hasattr(os, "register_at_fork"):  # a job's own children must not keep the pipe open
        os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, answers.fileno()))
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                waiting.put(pickle.load(calls))
        finally:
            os._exit(1)  # the driver is gone, so even a job that is under way ends

    threading.Thread(target=listen, daemon=True).start()
    import pandas  # noqa: F401  (nearly every job needs it, and the driver is still getting ready)

    state: State = {}
    with suppress(BrokenPipeError):
        while True:
            reply = answer(state, waiting.get())
            sys.stdout.flush()
            pickle.dump(reply, answers)
            answers.flush()
    os._exit(1)

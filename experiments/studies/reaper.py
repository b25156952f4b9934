"""A small process that ends a private Ray when its driver is gone, however that came about.

When a driver is killed, Ray's servers die with it, but their agents and busy workers live on for
minutes. The reaper is told the ids of the servers, and ends only those and their descendants.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_POLL_SECONDS = 0.5


@contextmanager
def reaper() -> Iterator[Callable[[int], None]]:
    """Gives a function that takes the id of a process which must not outlive this block."""
    with subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # Ray brings its own psutil
        start_new_session=True,  # out of the reach of Ctrl-C
    ) as process:
        yield lambda pid: print(pid, file=process.stdin, flush=True)


def _reap() -> None:
    import psutil  # type: ignore[import-untyped, unused-ignore]

    servers: list[psutil.Process] = []

    def listen() -> None:
        for line in sys.stdin:  # ends when the driver does
            with suppress(psutil.Error):
                servers.append(psutil.Process(int(line)))

    (listener := threading.Thread(target=listen)).start()
    family: set[psutil.Process] = set()  # psutil tells a process from a later one with its id
    watching = True
    while watching:
        listener.join(_POLL_SECONDS)
        watching = listener.is_alive()
        family = {process for process in family if process.is_running()}
        for server in list(servers):
            with suppress(psutil.Error):
                family |= {server, *server.children(recursive=True)}
    for process in family:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    _reap()

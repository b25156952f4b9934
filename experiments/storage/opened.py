"""Which files does a user's code read? They decide its results as much as its source does."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from handaxe.envs.core.checks import user_path

_OF_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share")
_OF_PYTHON = (".py", ".pyc", ".nbi", ".nbc")
_written: ContextVar[dict[str, bool] | None] = ContextVar("written", default=None)  # by path

OpenedFiles = dict[str, str | None]  # a digest for each file that was read; None if it was written


def file_digest(name: str) -> str:
    with user_path(name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


@contextmanager
def watching(found: OpenedFiles) -> Iterator[None]:
    """At its end, the block adds the files of data that Python has opened in it to `found`."""
    _listen()
    seen: dict[str, bool] = {}
    token = _written.set(seen)
    try:
        yield
    finally:
        _written.reset(token)
        for name, written in seen.items():
            with suppress(OSError):
                if _is_data(Path(name).absolute()):
                    found[str(Path(name))] = None if written else file_digest(name)


@cache
def _listen() -> None:
    sys.addaudithook(_hear)  # once, since a hook cannot be taken away


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (seen := _written.get()) is not None:
        path, _, flags = arguments
        if not isinstance(path, int):
            name = os.fsdecode(path)
            seen[name] = seen.get(name, False) or bool(flags & (os.O_WRONLY | os.O_RDWR))


def _is_data(path: Path) -> bool:
    """Not code, nor what a library keeps for itself."""
    if path.suffix in _OF_PYTHON or any(map(path.is_relative_to, _OF_SYSTEM)) or not path.is_file():
        return False
    if any(part.endswith(("-packages", "-info", "__pycache__")) for part in path.parts):
        return False
    return path.is_relative_to(Path.cwd()) or not any(part[0] == "." for part in path.parts)

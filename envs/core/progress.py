"""One line that shows how far a long call is, in a terminal or a notebook."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from threading import Timer

_DELAY, _INTERVAL = 1.0, 0.1  # seconds before the line first shows, and between redrawings
_LONG_WAIT = 2.0  # seconds, after which a wait that cannot be counted says what it is for
_CELLS = 20
_outermost: "ContextVar[ProgressBar | None]" = ContextVar("outermost", default=None)
_innermost: "ContextVar[ProgressBar | None]" = ContextVar("innermost", default=None)
_is_waiting = ContextVar("is_waiting", default=False)


class ProgressBar:
    """Call it with the work done since the last call."""

    def __init__(self, label: str, total: float, visible: bool) -> None:
        self.label, self.total, self.visible = label, total, visible
        self.counted = True  # False where the units of work would mean little to the user
        self._done, self._width = 0.0, 0
        self._due = time.monotonic() + _DELAY
        self._first: tuple[float, float] | None = None  # the clock and the work, after compiling

    def __call__(self, work: float) -> None:
        self._done += work
        now = time.monotonic()
        self._first = began, done_then = self._first or (now, self._done)
        if self.visible and now >= self._due:
            self._due = now + _INTERVAL
            share = min(self._done / (self.total or 1), 1)
            text = f"{self.label}, {self._done:,.0f} of {self.total:,.0f}"
            if not self.counted:
                text = f"{self.label}, {share:.0%} of the work"
            if self._done > done_then:
                left = (self.total - self._done) * (now - began) / (self._done - done_then)
                text += f", about {timedelta(seconds=round(min(max(left, 0), 1e12)))} left"
            filled = "#" * round(_CELLS * share)
            self.draw(f"[{filled:-<{_CELLS}}] {text}")

    def draw(self, line: str) -> None:
        line = line[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line:{self._width}}", end="", file=sys.stderr, flush=True)
        self._width = len(line)

    def skip(self, work: float) -> None:
        """Count work that took no time, such as what was stored earlier. It may be negative."""
        self._done += work
        if self._first:
            self._first = self._first[0], self._first[1] + work

    def clear(self) -> None:
        """Wipe the line, so that something else can be printed."""
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = 0


@contextmanager
def progress_bar(label: str, total: float, shown: bool = True) -> Iterator[ProgressBar]:
    """A bar for the calls in this block. It keeps those inside it from drawing their own."""
    outer = _outermost.get()
    bar = ProgressBar(label, total, shown and outer is None and _watched())
    token, inner_token = _outermost.set(outer or bar), _innermost.set(bar)
    try:
        yield bar
    finally:
        _outermost.reset(token)
        _innermost.reset(inner_token)
        bar.clear()


def under_way(work: float) -> None:
    """Show some work of a job on the present bar, which will count that job when it has ended."""
    if bar := _innermost.get():
        bar(work)
        bar._done -= work


@contextmanager
def waiting(text: str) -> Iterator[None]:
    """Show this text in place of any bar, if the block takes long."""
    bar = _outermost.get() or ProgressBar(text, 0, _watched())
    if _is_waiting.get() or not bar.visible:
        yield
        return
    token, timer = _is_waiting.set(True), Timer(_LONG_WAIT, bar.draw, [text])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        _is_waiting.reset(token)
        if bar is not _outermost.get():
            bar.clear()


def notice(text: str) -> None:
    """Print a line on stderr, clear of any bar. It is shown even when progress is not."""
    if bar := _outermost.get():
        bar.clear()
    encoding = getattr(sys.stderr, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=sys.stderr)


def _watched() -> bool:
    # A notebook's stream is no terminal, but obeys a carriage return. rich's live display would
    # need ipywidgets there.
    stream = sys.stderr
    return bool(stream) and (stream.isatty() or type(stream).__module__.startswith("ipykernel"))

"""Tell the user how far a study is, and how long it has to go."""

import time
from datetime import timedelta
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

_LOG_SECONDS = 15  # between lines, where the output is no terminal


class Progress:
    """Work is counted in actions, so that a long run weighs more than a short one."""

    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar = Bar(
            BarColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            disable=not (shown and self._console.is_terminal),
        )
        self._task = self._bar.add_task("", total=1)
        self._running: dict[str, float] = {}  # the work done in each
        self._runs = self._finished = 0
        self._left = self._fresh = 0.0  # work: in runs not ended, and seen done since `_began`
        self._total = 1.0
        self._began: float | None = None
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def notice(self, text: str) -> None:
        """Shown even when progress is not."""
        self._console.print(text, soft_wrap=True)

    def plan(self, runs: int, finished: int, work: float, work_left: float) -> None:
        self._runs, self._finished, self._total, self._left = runs, finished, work, work_left
        self._show(now=finished < runs)

    def advance(self, run: str, work_done: float) -> None:
        # A run's first report may include a checkpoint's work, which says nothing of our speed.
        self._fresh += max(work_done - self._running.get(run, work_done), 0)
        self._running[run] = work_done
        self._show()

    def end(self, run: str, work: float, finished: bool) -> None:
        before = self._running.pop(run, 0)
        self._fresh += (work - before) * finished
        self._left -= work
        self._finished += finished
        self._show()

    def _show(self, now: bool = False) -> None:
        clock = time.monotonic()
        if self._began is None and self._fresh:  # from here on, starting and compiling are over
            self._began, self._fresh = clock, 0
        left = self._left - sum(self._running.values())
        share = 1 - left / self._total
        text = f"{self._finished:,} of {self._runs:,} runs, {share:.0%} of the work"
        if self._began is not None and self._fresh:
            seconds = left * (clock - self._began) / self._fresh
            text += f", about {timedelta(seconds=round(min(seconds, 1e12)))} left"
        self._bar.update(self._task, completed=share, description=text)
        if self._shown and self._bar.disable and (now or clock - self._logged >= _LOG_SECONDS):
            self._logged = clock
            self.notice(text)

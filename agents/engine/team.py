"""How many threads step a world. No result depends on that, so it is chosen by the clock.

Spells on one thread, which measure the work in a step, alternate with spells on as many threads as
that work is worth. The kind of spell that proves the faster gets ever longer.
"""

import os
import time
from collections.abc import Callable
from functools import cache
from threading import Thread

from handaxe.envs.compiler.kernels import address_of, specialised
from handaxe.envs.compiler.threads import (
    FAILED_THREAD,
    MOST_THREADS,
    THREADS,
    Board,
    help_out,
    new_board,
    share_out,
)
from handaxe.envs.foraging import ForagingWorld

_WORK_A_THREAD = 35e-6  # seconds of each step. With less, sharing costs about what it saves.
_LEAST_GAIN = 1.15  # a brief spell on one thread seems slower than it is, since its cache is cold
_MOST_LOST = 0.02  # the share of the time that failed spells on several threads may waste
_BRIEF, _LONGEST_REST = 0.005, 2.0  # the seconds of a spell on one thread
_LEAST_TRUST, _MOST_TRUST = 8, 512  # a spell on several threads, in brief spells on one


@cache
def _cores() -> int:
    import loky  # only a large world needs it

    return int(loky.cpu_count())


def usable_threads() -> int:
    """Pools of processes, such as joblib's and Ray's, set OMP_NUM_THREADS for their workers."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(_cores(), int(allowed)) if allowed.isdecimal() else _cores()


class Team:
    """The threads of one world. Helpers end when they are idle, and are started again at need."""

    def __init__(self, world: ForagingWorld) -> None:
        self.threads = 1  # in this spell
        self._addresses = world.core.team
        self._board: Board | None = None
        self._helpers: dict[int, Thread] = {}
        self._cost = 0.0  # the seconds that one thread needs for an agent-step
        self._spell = self._rest = _BRIEF
        self._trust = _LEAST_TRUST
        self._seconds = self._cpu_seconds = self._agent_steps = 0.0  # in this spell so far

    @property
    def failed_thread(self) -> int:
        """The one that met the latest error."""
        return int(self._board.job[FAILED_THREAD]) if self._board else 0

    def step(
        self, loop: Callable[[int], None], steps: int, world: ForagingWorld, limit: int | None
    ) -> None:
        """Call `loop` for up to `steps` steps. The `limit` on threads holds from the next spell."""
        if self._board:  # a spell must end on time, since the next may be many times slower
            left = (self._spell - self._seconds) * self.threads
            steps = min(steps, 1 + int(left / (self._cost * max(world.population, 1))))
        if self.threads > 1:
            self._gather()
        acted, began, worked = world.agent_steps, time.perf_counter(), time.thread_time()
        try:
            loop(steps)
        finally:
            self._addresses[0] = 0
        self._cpu_seconds += time.thread_time() - worked
        self._seconds += time.perf_counter() - began
        self._agent_steps += world.agent_steps - acted
        if self._seconds >= self._spell and self._cpu_seconds and self._agent_steps:
            self._next_spell(world.population, limit)
            self._seconds = self._cpu_seconds = self._agent_steps = 0.0

    def _next_spell(self, population: int, limit: int | None) -> None:
        if self.threads == 1:
            self._cost = self._cpu_seconds / self._agent_steps
            work = self._cost * population
            if (worth := int(work / _WORK_A_THREAD)) > 1:
                self.threads = max(min(worth, limit or usable_threads(), MOST_THREADS), 1)
            self._spell = self._trust * max(work, _BRIEF) if self.threads > 1 else self._rest
            return
        alone = self._cost * self._agent_steps
        if _LEAST_GAIN * self._seconds < alone:
            self._trust, self._rest = min(4 * self._trust, _MOST_TRUST), _BRIEF
        else:  # other programs have the cores, or hooks take most of the time
            rest = max(4 * self._rest, (self._seconds - alone) / _MOST_LOST)
            self._trust, self._rest = _LEAST_TRUST, min(rest, _LONGEST_REST)
        self.threads, self._spell = 1, self._rest

    def _gather(self) -> None:
        if self._board is None:
            board = new_board()
            self._share_out = address_of(share_out, board, (0, 0), 0, 0, 0)
            self._help_out = specialised(help_out, board, 0)
            self._board = board
        self._board.job[THREADS] = self.threads
        for number in range(1, self.threads):
            # In a forked process, none of the parent's threads is alive.
            if number not in self._helpers or not self._helpers[number].is_alive():
                self._helpers[number] = Thread(target=self._help_out, args=(self._board, number))
                self._helpers[number].start()
        self._addresses[:] = self._share_out, self._board.address

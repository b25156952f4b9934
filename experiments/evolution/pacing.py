"""How a run is cut into short stretches, between which Ctrl-C can stop it."""

import math
import signal
import threading
from types import FrameType
from typing import Any, Self

_SECONDS = 0.05


class Pace:
    """Learns from each stretch of steps how many more will take about `_SECONDS`."""

    def __init__(self) -> None:
        self.steps = 1

    def note(self, steps: int, seconds: float, fullness: float) -> None:
        """`fullness` is the share of the slots that held agents in those steps."""
        fitting = _SECONDS * steps / max(seconds, 1e-9)
        # A small population may fill the world, but it cannot more than double in a step.
        safe = max(fitting * fullness, math.log2(1 + fitting))
        self.steps = max(min(int(safe), 4 * max(steps, self.steps), 2**20), 1)


class DeferredInterrupt:
    """A `with` block that holds Ctrl-C back, so that no step is left half recorded.

    A second Ctrl-C goes through at once, in case a user's code hangs.
    """

    def __enter__(self) -> Self:
        self.pressed = False
        self._handler: Any = None
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            self._handler = signal.getsignal(signal.SIGINT)
        if callable(self._handler):
            signal.signal(signal.SIGINT, self._hold_back)
        return self

    def __exit__(self, *error: object) -> None:
        if callable(self._handler):
            signal.signal(signal.SIGINT, self._handler)
        self.deliver()

    def deliver(self) -> None:
        """Hand any Ctrl-C to the program's handler, which as a rule raises KeyboardInterrupt."""
        if self.pressed:
            self.pressed = False
            self._handler(signal.SIGINT, None)

    def _hold_back(self, number: int, frame: FrameType | None) -> None:
        self.deliver()
        self.pressed = True

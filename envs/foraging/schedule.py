"""Settings that change at given steps, and which of them ever have an effect."""

import bisect
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

from handaxe.envs.core.checks import whole
from handaxe.envs.foraging.config import LONGEST_RUN, Idle, IdleSettings

MOST_CHANGES = 100_000


class Changeable(Protocol):
    """What a schedule changes: a `ForagingConfig`, or the description of a whole run."""

    def changed(self, changes: Mapping[str, Any]) -> Self: ...
    def check_change(self, new: Self) -> None: ...
    def differences(self, other: Self) -> list[str]: ...
    def idle(self, previous: Self | None = None) -> IdleSettings: ...


Config = TypeVar("Config", bound=Changeable)


class Idleness(NamedTuple):
    """What has no effect at any time. Runs, schedules, forks and sweeps all go by this."""

    settings: IdleSettings  # at the values with which the schedule begins
    changes: dict[tuple[int, str], Idle]  # by step and setting

    def refuse(self, keys: Iterable[str]) -> None:
        for key in keys:
            if found := find_idle(self.settings, key):
                raise ValueError(f"{key} would have no effect, since {found.reason}")

    def refuse_given(self, keys: Iterable[str]) -> None:
        """As `refuse`, but what a switch has turned off may keep its value."""
        unmeant = {key: found for key, found in self.settings.items() if not found.switched_off}
        Idleness(unmeant, {}).refuse(keys)

    def refuse_changes(self) -> None:
        for (step, key), found in self.changes.items():
            with at_step(step):
                Idleness({key: found}, {}).refuse([key])


class Schedule(Generic[Config]):
    """`changes` maps a step to what `first.changed` takes. Each holds from that step on.

    All are checked at once. `configs` has `first`, and then what each change makes of it.
    """

    def __init__(
        self, first: Config, changes: Mapping[Any, Any] | None = None, *, allow_idle: bool = False
    ) -> None:
        self.changes = by_step(changes)
        self._steps, self.configs = list(self.changes), [first]
        for step, change in self.changes.items():
            with at_step(step):
                self.configs.append(self.configs[-1].changed(change))
                first.check_change(self.configs[-1])
        if self.changes and not allow_idle:
            self.idleness().refuse_changes()

    def config_at(self, step: int) -> Config:
        """The config under which this step is taken."""
        return self.configs[bisect.bisect_right(self._steps, step)]

    def next_change(self, step: int) -> int | None:
        """The first step after this one at which something changes."""
        later = bisect.bisect_right(self._steps, step)
        return self._steps[later] if later < len(self._steps) else None

    def idleness(
        self, previous: Config | None = None, further: Sequence[IdleSettings] = ()
    ) -> Idleness:
        """A value is idle if it has no effect from when it is set until it is replaced.

        `previous` is the config before the first, in a world that is already running. `further`
        has, for each of `configs`, the idle settings that a config cannot know of by itself.
        """
        befores = [previous, *self.configs]
        changes: dict[tuple[int, str], Idle] = {}
        later: IdleSettings | None = None
        replaced: list[str] = []
        for place, config in reversed(list(enumerate(self.configs))):
            idle = config.idle(befores[place]) | (further[place] if further else {})
            if later is not None:
                idle = {k: why for k, why in idle.items() if k in replaced or find_idle(later, k)}
            if place:
                replaced = config.differences(self.configs[place - 1])
                for key in replaced:
                    if found := find_idle(idle, key):
                        changes[self._steps[place - 1], key] = found
            later = idle
        if 0 in self.changes:
            idle |= dict.fromkeys(replaced, Idle("the schedule replaces it at step 0"))
        return Idleness(idle, dict(sorted(changes.items())))


def find_idle(idle: IdleSettings, key: str) -> Idle | None:
    """The entry for a dotted key, or for a table that holds it."""
    while key and key not in idle:
        key = key.rpartition(".")[0]
    return idle.get(key)


@contextmanager
def at_step(step: int) -> Iterator[None]:
    """Say which change an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"schedule at step {step}: {error}") from error


def by_step(changes: Mapping[Any, Any] | None) -> dict[int, Any]:
    """In the order of their steps. A step may be given as text, as it must be in TOML and JSON."""
    if not isinstance(changes, Mapping | None):
        raise ValueError(
            "schedule must map steps to changes, such as {2000: {'season_length': 500}}, "
            f"got {reprlib.repr(changes)}"
        )
    if len(changes := changes or {}) > MOST_CHANGES:
        raise ValueError(f"schedule has {len(changes):,} steps; the limit is {MOST_CHANGES:,}")
    found = {}
    for key, change in changes.items():
        number = int(key) if isinstance(key, str) and key.isdecimal() else key
        if (step := whole("a step of schedule", number, 0, LONGEST_RUN)) in found:
            raise ValueError(f"schedule gives step {step} twice")
        found[step] = change
    return {step: found[step] for step in sorted(found)}

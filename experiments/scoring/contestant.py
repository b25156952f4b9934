"""Whatever is scored, in one form."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from handaxe.experiments.scoring.intervals import Floats
from handaxe.experiments.scoring.tasks import TASKS, Task


@dataclass(frozen=True, kw_only=True)
class Contestant:
    name: str
    play: Callable[[Task, int], Floats]  # from a task and a seed to each episode's measurement
    tasks: tuple[str, ...] = tuple(TASKS)  # those that it plays unless others are named
    privilege: str = ""  # what it has that the tasks do not give
    code: Mapping[str, str] = field(default_factory=dict)  # digests of the user's files

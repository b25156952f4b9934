"""The values that a study varies: lists, ranges and cases."""

from collections.abc import Mapping, Sized
from typing import Annotated, Any, Literal

import numpy as np

from handaxe.envs.core.settings import Between, settings
from handaxe.experiments.storage.keys import Settings, flatten

MAX_CONDITIONS = 10_000


@settings
class Range:
    """`count` values from `start` to `stop`, both included."""

    start: float
    stop: float
    count: Annotated[int, Between(2, MAX_CONDITIONS)]
    scale: Literal["linear", "log"] = "linear"

    def __post_init__(self) -> None:
        if self.scale == "log" and min(self.start, self.stop) <= 0:
            raise ValueError("start and stop must be above 0 on a log scale")

    def values(self) -> list[Any]:
        spaced = np.geomspace if self.scale == "log" else np.linspace
        found = spaced(self.start, self.stop, self.count).tolist()
        # Rounded, so that 0.3 here has the seeds of a 0.3 that is typed.
        if self.scale == "log":
            found = [float(f"{value:.12g}") for value in found]
        else:
            digits = 12 - int(np.log10(max(abs(self.start), abs(self.stop)) or 1))
            found = [round(value, digits) + 0.0 for value in found]
        return found


def read_sweep(table: Settings) -> dict[str, list[Any] | Range]:
    """The list or range of each key, from the flattened table "sweep"."""
    ends = (".start", ".stop", ".from", ".to")
    ranged = {key.rpartition(".")[0] for key in table if key.endswith(ends) and _single(table[key])}
    sweep: dict[str, list[Any] | Range] = {}
    for key, values in table.items():
        name = key.rpartition(".")[0]
        if name not in ranged:
            sweep[key] = listed(f"sweep.{key}", values)
            if not sweep[key]:
                raise ValueError(f"sweep.{key} is empty; list at least one value")
        elif name not in sweep:
            inside = [path for path in table if path.rpartition(".")[0] == name]
            given = {path.rpartition(".")[2]: table[path] for path in inside}
            if not {"start", "stop", "count"} <= set(given):
                raise ValueError(f"the range sweep.{name} needs start, stop and count, got {given}")
            try:
                sweep[name] = Range(**given)
            except ValueError as error:
                raise ValueError(f"the range sweep.{name}: {error}") from error
    return sweep


def read_cases(cases: object) -> list[Settings]:
    found = listed("cases", cases)
    if not found or not all(isinstance(case, Mapping) for case in found):
        raise ValueError(f"cases must be a list of one or more tables, got {cases!r}")
    return [flatten(case) for case in found]


def listed(key: str, values: Any) -> list[Any]:
    if _single(values):
        raise ValueError(f"{key} must be a list, such as [{values!r}], got {values!r}")
    if len(values) > MAX_CONDITIONS:
        raise ValueError(f"{key} has {len(values):,} values; the limit is {MAX_CONDITIONS:,}")
    return list(values)


def _single(value: object) -> bool:
    return isinstance(value, str) or not isinstance(value, Sized) or getattr(value, "ndim", 1) == 0

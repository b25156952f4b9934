"""What a worker does for a study: it simulates one run, or some of that run's islands.

Each public function that takes a `state` is a call, as in `workers.perform`.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from handaxe.experiments.kinds import Job, Kind, Simulation, Tables, find_kind
from handaxe.experiments.storage.opened import OpenedFiles, watching
from handaxe.experiments.studies.folder import CHECKPOINT, encoded_table
from handaxe.experiments.studies.workers import Fault, State, one_torch_thread

_STRIDE_SECONDS = 0.02  # the clock is read about this often


class Status(NamedTuple):
    done: int  # steps
    died_out: bool


class Encoded(NamedTuple):
    """What a run gave, ready to be stored."""

    summary: dict[str, Any]
    files: dict[str, bytes]  # its tables too


def watched(state: State, function: Callable[..., Any], *arguments: Any) -> tuple[Any, OpenedFiles]:
    """A call's result or fault, and the files that it opened. Later runs may get those cached."""
    opened: OpenedFiles = {}
    try:
        with watching(opened):
            return function(state, *arguments), opened
    except Exception as error:
        return Fault.of(error), opened


def start(state: State, experiment: str, job: Job, islands: Sequence[int]) -> None:
    state.clear()  # first, since two runs may not fit in memory together
    kind = find_kind(experiment)
    paced = {number: _Paced(kind.start(job, number)) for number in islands}
    state.update(kind=kind, job=job, islands=paced)


def start_alone(
    state: State, experiment: str, job: Job, checkpoint: bytes | None, seconds: float
) -> Status | Encoded:
    """Begin or resume a run without islands. A short one ends within this call."""
    start(state, experiment, job, [0])
    with one_torch_thread():  # building the learner may just have imported torch
        if checkpoint:
            restore(state, 0, checkpoint)
        return advance_alone(state, seconds)


def advance_alone(state: State, seconds: float) -> Status | Encoded:
    kind, job = state["kind"], state["job"]
    length = job.settings[kind.length]
    status: Status = state["islands"][0].advance(length, seconds)
    if status.done < length and not status.died_out:
        return status
    return encoded(kind, job, list(finish(state).values()))


def advance(
    state: State, until: int, seconds: float, arrivals: Mapping[int, list[Any]]
) -> dict[int, Status]:
    """Let the migrants in, and go on towards step `until` for about `seconds`."""
    islands = state["islands"]
    for number, migrants in arrivals.items():
        islands[number].simulation.immigrate(migrants)
    share = seconds / len(islands)
    return {number: island.advance(until, share) for number, island in islands.items()}


def emigrate(state: State) -> dict[int, Mapping[int, Any]]:
    return {number: island.simulation.emigrate() for number, island in state["islands"].items()}


def checkpoint(state: State, number: int, header: dict[str, Any]) -> bytes | None:
    island = state["islands"][number]
    if (arrays := island.simulation.get_state()) is None:
        return None
    return CHECKPOINT.pack(header | {"island": number, "seconds": island.seconds}, arrays)


def restore(state: State, number: int, checkpoint: bytes) -> None:
    header, arrays = CHECKPOINT.unpack(checkpoint, "a checkpoint")
    island = state["islands"][number]
    island.simulation.set_state(arrays)
    island.seconds = header["seconds"]


def finish(state: State) -> dict[int, tuple[Tables, float]]:
    """Each island's tables, and the seconds that it took."""
    islands = state.pop("islands").items()
    return {number: (island.simulation.tables(), island.seconds) for number, island in islands}


def encoded(kind: Kind, job: Job, islands: Sequence[tuple[Tables, float]]) -> Encoded:
    """A whole run, from what `finish` gave for each of its islands."""
    parts, seconds = zip(*islands, strict=True)
    summary, frames, files = parts[0] if len(parts) == 1 else kind.join(job, parts)
    tables = {}
    for name, frame in frames.items():
        if summary.get("extinct_at") is not None:
            frame = kind.completed(name, pd.DataFrame(frame), job.settings, summary)
        tables[name] = encoded_table(frame)
    return Encoded(summary | {"seconds": sum(seconds)}, tables | dict(files))


class _Paced:
    """A simulation that advances in slices of time."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation, self.seconds, self._stride = simulation, 0.0, 8

    def advance(self, until: int, seconds: float) -> Status:
        """Take at least one stride towards step `until`, and more for about `seconds`."""
        simulation, deadline = self.simulation, time.perf_counter() + seconds
        while (before := simulation.done) < until:
            began = time.perf_counter()
            simulation.advance(min(self._stride, until - before))
            now = time.perf_counter()
            self.seconds += now - began
            if simulation.done == before and not simulation.died_out:
                raise ValueError(f"{type(simulation).__name__}.advance did not add to `done`")
            if simulation.done == before or now >= deadline:
                break
            fitting = (simulation.done - before) * _STRIDE_SECONDS / max(now - began, 1e-6)
            self._stride = max(min(int(fitting), 4 * self._stride), 1)
        return Status(simulation.done, simulation.died_out)

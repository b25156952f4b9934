"""A run's records and lineage as plain arrays, and back. What comes back is checked.

Each `take` function removes its arrays from the state, so that any others are noticed.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.core.arrays import Arrays
from handaxe.envs.foraging import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.census import COUNTS, MEANS, RUNNING_TOTALS, Censuses, counts_of
from handaxe.envs.foraging.config import EATEN
from handaxe.envs.foraging.schedule import by_step
from handaxe.envs.foraging.state import APTITUDE_BINS
from handaxe.experiments.evolution.averages import Totals, block_edges
from handaxe.experiments.evolution.lineage import STAGE_TYPES, Stage, config_of, first_seed
from handaxe.experiments.evolution.records import POPULATION, SEASON, STEP, Records

_FIRST_TOTAL = COUNTS.index(RUNNING_TOTALS[0])


def as_array(value: object) -> NDArray[np.uint8]:
    """Plain data as the bytes of its JSON."""
    return np.array(bytearray(json.dumps(value).encode()), np.uint8)


def take_data(arrays: Arrays, name: str) -> Any:
    """The reverse of `as_array`."""
    content = take(arrays, name, np.uint8, None).tobytes()
    try:
        return json.loads(content)
    except ValueError:
        raise ValueError(f"the saved {name} must hold JSON") from None


def take(arrays: Arrays, name: str, dtype: type, *shape: int | None) -> NDArray[Any]:
    """Remove an array of this type and shape, in which None is any length."""
    if name not in arrays:
        raise ValueError(f"the saved state does not fit: it lacks {name}")
    array = arrays.pop(name)
    sizes = zip(shape, array.shape, strict=False)
    fits = array.ndim == len(shape) and all(wanted in (None, size) for wanted, size in sizes)
    wanted = str(shape).replace("None", "any")
    require(
        name,
        fits and array.dtype == dtype,
        f"be {np.dtype(dtype)} of shape {wanted}, got {array.dtype} of shape {array.shape}",
    )
    return array


def require(name: str, holds: Any, rule: str) -> None:
    if not np.all(holds):
        raise ValueError(f"the saved {name} must {rule}")


def take_group(arrays: Arrays, prefix: str) -> Arrays:
    names = [name for name in arrays if name.startswith(prefix)]
    return {name.removeprefix(prefix): arrays.pop(name) for name in names}


def take_names(arrays: Arrays, name: str, needed: Sequence[str]) -> list[str]:
    """The columns of a table, among which are those `needed`."""
    names = take_data(arrays, name)
    is_text = isinstance(names, list) and all(isinstance(column, str) for column in names)
    require(name, is_text and len(set(names)) == len(names), "be distinct names")
    require(name, set(needed) <= set(names), f"name the columns {', '.join(needed)}")
    return list(names)


def lineage_state(lineage: list[Stage], present: Stage) -> Arrays:
    return {"records.lineage": as_array([*lineage, present])}


def take_lineage(
    arrays: Arrays, world_of: Callable[[Stage], ForagingConfig]
) -> tuple[list[Stage], Stage]:
    """The lineage, and the settings in force. `world_of` has the classes of a stage's parts."""
    stages = take_data(arrays, "records.lineage")
    try:
        *lineage, present = stages
        steps = [stage["step"] for stage in stages]
        if steps != sorted(map(int, steps)):
            raise ValueError("its steps must rise")
        first_seed(lineage)
        for stage in stages:
            if not all(isinstance(stage[key], kind) for key, kind in STAGE_TYPES.items()):
                raise ValueError(f"each stage must have {', '.join(STAGE_TYPES)}")
            by_step(stage["schedule"])
        config_of(lineage[-1], world_of(lineage[-1]))
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ValueError(f"the saved records.lineage is no lineage: {error!r}") from error
    return lineage, present


def records_state(records: Records) -> Arrays:
    groups: dict[str, Any] = {"": records.rows(), "last_": records.last, "total_": records.totals}
    arrays = {
        f"records.{prefix}{name}": array.copy()
        for prefix, group in groups.items()
        for name, array in group._asdict().items()
    }
    return arrays | {
        "records.columns": as_array(records.columns),
        "records.sample": records.sample(),
    }


def take_records(
    arrays: Arrays, world: ForagingWorld
) -> tuple[Sequence[str], Censuses, Censuses, Totals, NDArray[np.float64]]:
    """Remove the arguments of `Records.restore`, once `world` has the state saved with them."""
    columns = take_names(arrays, "records.columns", world.means)
    require("records.columns", columns[: len(MEANS)] == [*MEANS], f"begin with {', '.join(MEANS)}")
    rows, last = (_take_censuses(arrays, f"records.{n}", columns, world) for n in ("", "last_"))
    steps = np.concatenate([rows.counts[-1:, STEP], last.counts[:, STEP]])
    require("records.last_counts", len(last.counts) <= 1 and np.diff(steps) >= 0, "be the latest")
    sample = take(arrays, name := "records.sample", np.float64, None, 3 + len(world.means))
    require(name, np.diff(sample[:, 0], append=world.time) > 0, f"rise in step, up to {world.time}")
    return columns, rows, last, _take_totals(arrays, 2 + len(columns), world), sample


def take_dead(
    arrays: Arrays, name: str, columns: Sequence[str], world: ForagingWorld, living: bool = False
) -> NDArray[np.float64]:
    """Remove a table with a row for each individual, which may include the `living`."""
    rows = take(arrays, name, np.float64, None, len(columns))
    table: Mapping[str, NDArray[np.float64]] = dict(zip(columns, rows.T, strict=True))
    for column, values in table.items():
        if column not in _LIMITS or (column == "died_at" and living):  # NaN says it has none
            values = values[~np.isnan(values)]
        require(name, np.isfinite(values), f"have a finite {column}")
        low, high = _LIMITS.get(column, (-np.inf, np.inf))
        high = world.time if column in ("age", "died_at") else high
        require(name, (low <= values) & (values <= high), f"have {column} from {low} to {high}")
        if isinstance(low, int):
            require(name, values % 1 == 0, f"have a whole number as {column}")
    ids = np.concatenate([table["id"], [] if living else world.individuals()["id"]])
    require(name, np.unique(ids).size == ids.size, "give everyone a distinct id")
    return rows


_LIMITS: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("id", "age", *EATEN, "died_at"), (0, 2**53)),
    **dict.fromkeys(("parent", "mate", "ancestor"), (-1, 2**53)),
    **dict.fromkeys(("aptitude", "skill"), (0.0, 1.0)),
}


def _take_censuses(
    arrays: Arrays, prefix: str, columns: Sequence[str], world: ForagingWorld
) -> Censuses:
    counts = take(arrays, name := f"{prefix}counts", np.int64, None, len(counts_of(world.config)))
    steps, population = counts[:, STEP], counts[:, POPULATION]
    require(name, counts >= 0, "not be negative")
    require(name, np.diff(steps, append=world.time) > 0, f"rise in step, up to {world.time}")
    require(name, population <= world.slots, "have a population of at most max_population")
    require(name, counts[:, SEASON] < world.config.food_types, "have a season below food_types")
    totals = counts[:, _FIRST_TOTAL:]
    require(name, np.diff(totals, axis=0) >= 0, "have totals that never fall")
    require(name, totals[:, 0] <= world.agent_steps, "have no more agent_steps than were")

    bins = world.blank_censuses(0).histogram.shape[1]
    histogram = take(arrays, name := f"{prefix}histogram", np.int32, len(counts), bins)
    require(name, histogram >= 0, "not be negative")
    counted = histogram[:, :APTITUDE_BINS].sum(axis=1)
    require(name, counted == population, f"add up to the population in {prefix}counts")

    means = take(arrays, name := f"{prefix}means", np.float64, len(counts), len(columns))
    for column, high in zip(MEANS, (1, 1, 0.5, 1e19, 1e10), strict=False):
        values = means[population > 0, MEANS.index(column)]
        require(name, (values >= 0) & (values <= high), f"have {column} from 0 to {high}")
    return Censuses(counts, means, histogram)


def _take_totals(arrays: Arrays, columns: int, world: ForagingWorld) -> Totals:
    edges = take(arrays, name := "records.total_edges", np.int64, None)
    require(name, edges.size and 0 <= edges[0] <= edges[-1] <= world.time, "be steps of this run")
    even = block_edges(edges[0], edges[-1])
    fits = np.array_equal(edges, np.union1d(edges, even)) and edges.size <= even.size + 1
    require(name, fits, "be evenly spaced, but for one at a fork")
    counts = take(arrays, name := "records.total_counts", np.int64, edges.size, columns)
    steps = np.diff(counts, axis=0, prepend=0)
    longest = np.diff(edges, prepend=edges[0])[:, None]
    require(name, (steps >= 0) & (steps <= longest), "count the steps of each block")
    sums = take(arrays, name := "records.total_sums", np.float64, edges.size, columns)
    require(name, np.isfinite(sums), "be finite")
    bins = world.blank_censuses(0).histogram.shape[1]
    agents = take(arrays, name := "records.total_agents", np.int64, edges.size, bins)
    require(name, np.diff(agents, axis=0, prepend=0) >= 0, "never fall")
    counted = agents[:, :APTITUDE_BINS].sum(axis=1)
    require(name, counted == sums[:, 0], "add up to the population of records.total_sums")
    return Totals(edges, sums, counts, agents)

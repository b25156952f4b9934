"""A study of any kind as means over its replicates. It is read one run at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from handaxe.envs.core.files import DamagedFile
from handaxe.envs.core.progress import progress_bar
from handaxe.experiments.analysis.moments import Band, Floats, Moments, means_within
from handaxe.experiments.analysis.windows import late_start
from handaxe.experiments.kinds import Kind
from handaxe.experiments.storage.keys import Settings
from handaxe.experiments.studies.folder import Finished, Folder
from handaxe.experiments.studies.layouts import Design

if TYPE_CHECKING:
    from handaxe.experiments.analysis.predictions import Overlay

_PATIENCE = 10  # seconds that predictions may take unasked, if the runs themselves took less
_MOST_POINTS = 250  # of one curve
MOST_CYCLES = 15  # more would be a blur, so a curve is then averaged over whole cycles
_MOST_PREDICTED = 200_000  # times
_SHARES = "shares of "  # before a trait, among the sums of a condition
_MOST_LEAN = 0.2  # 1 if all records fall at one phase of a cycle, and 0 if they are spread evenly


@dataclass
class ConditionSummary:
    """A sample is a run, or one of a run's chains. Each counts wherever it has a value."""

    settings: Settings
    edges: Floats  # the times between which each point of a curve is a mean
    blurred: bool  # whether those are whole cycles
    finished: int = 0
    extinct: int = 0
    seconds: float = 0.0  # that its runs took
    withheld: bool = False  # the late means, since only records in step with a cycle are stored
    times: Floats = field(default_factory=lambda: np.zeros(0))  # of the curves' points
    curves: dict[str, Band] = field(default_factory=dict)
    late: dict[str, Band] = field(default_factory=dict)  # means over the last fifth
    # By trait, its values and the shares of individuals at them.
    distributions: dict[str, tuple[Floats, Band]] = field(default_factory=dict)
    prediction: "Prediction | None" = None

    def late_of(self, column: str) -> Band:
        return self.late.get(column, Band(math.nan, math.nan, 0))

    def predicted(self, column: str) -> float:
        """The late mean in theory."""
        return self.prediction.late.get(column, math.nan) if self.prediction else math.nan


@dataclass(frozen=True)
class Prediction:
    label: str
    reliable: bool  # false outside the theory's range
    times: Floats
    curves: dict[str, Floats]
    late: dict[str, float]


@dataclass
class Summary:
    kind: Kind
    columns: dict[str, str]  # with the words for their axes
    conditions: list[ConditionSummary]
    design: Design
    damaged: list[str]  # what is wrong with the files of runs that were left out


def summarise(stored: Folder, curves: bool = True) -> Summary:
    """Each condition's late means, and its curves and distributions unless `curves` is off."""
    kind, damaged = stored.kind, list[str]()
    planned = stored.manifest["conditions"]
    conditions = [_blank(kind, each["settings"]) for each in planned]
    with progress_bar("Reading runs", stored.runs) as advance:
        for place, runs in groupby(stored.finished(damaged.append), lambda run: run.condition):
            pool = _Pool(kind, conditions[place], curves)
            for run in runs:
                try:
                    pool.add(stored, run)
                except DamagedFile as error:
                    damaged.append(str(error))
                advance(1)
            pool.close()
    found = dict.fromkeys(
        name for condition in conditions for name in (*condition.late, *condition.curves)
    )
    columns = {name: text for name, text in kind.labels.items() if name in found}
    columns |= {name: name for name in found if name not in columns}
    # A case that leaves out a key may still have a value for it.
    swept = stored.manifest["swept"]
    varied = [
        {key: each["settings"][key] for key in swept if key in each["settings"]} | each["varied"]
        for each in planned
    ]
    return Summary(kind, columns, conditions, Design(varied), damaged)


def add_predictions(summary: Summary, overlay: "Overlay", columns: Sequence[str]) -> bool:
    """Give each condition what theory says of these columns. False if that would take too long.

    That goes by estimates and stored times, so that one study always gives one figure.
    """
    kind = summary.kind
    conditions = [each for each in summary.conditions if each.finished and overlay.wanted]
    seconds = sum(kind.prediction_seconds(each.settings) for each in conditions)
    if not overlay.asked and seconds > max(_PATIENCE, sum(each.seconds for each in conditions)):
        return False
    with progress_bar("Theory for conditions", len(conditions)) as advance:
        for condition in conditions:
            condition.prediction = _prediction(kind, condition, overlay, columns)
            advance(1)
    return True


def _prediction(
    kind: Kind, condition: ConditionSummary, overlay: "Overlay", columns: Sequence[str]
) -> Prediction | None:
    """Means over the same times as those of the condition's runs."""
    length = condition.settings[kind.length]
    # Only a prediction that swings needs every step.
    stride = 1 if kind.cycle(condition.settings) else -(-length // 1000)
    times = np.arange(0, min(length, _MOST_PREDICTED * stride), stride)
    measured = [name for name in columns if name in condition.curves or name in condition.late]
    if not measured or (table := overlay.predict(condition.settings, times, *measured)) is None:
        return None
    rows = times.astype(float), np.full(times.size, float(stride)), table.to_numpy(float)[None]
    curves = means_within(condition.edges, *rows)[0]
    late = means_within(np.array([late_start(length), length], float), *rows)[0, 0]
    # A prediction that ends early says nothing of the last fifth.
    late[table.iloc[-1].isna().to_numpy() | (times[-1] + stride < length)] = np.nan
    return Prediction(
        label=table.attrs["label"],
        reliable="caveat" not in table.attrs,
        times=_middles(condition.edges, length),
        curves=dict(zip(table.columns, curves.T, strict=True)),
        late=dict(zip(table.columns, late.tolist(), strict=True)),
    )


class _Pool:
    """The runs of one condition, so far."""

    def __init__(self, kind: Kind, condition: ConditionSummary, curves: bool) -> None:
        self.kind, self.condition, self._drawn = kind, condition, curves
        self._sums: dict[str, tuple[Sequence[Any], Moments]] = {}

    def add(self, stored: Folder, run: Finished) -> None:
        kind, condition, receipt = self.kind, self.condition, run.receipt
        unread = receipt["files"].keys() & set(kind.tables)

        def read(name: str) -> pa.Table | None:
            unread.discard(name)
            return stored.table(name, run)

        late = self._stored_late(receipt["summary"], read("late"))
        rows = blocks = read("averages") if self._drawn or not late else None
        if blocks is None and (self._drawn or not late):
            rows = read("history")
        found = kind.distributions(condition.settings, read) if self._drawn else {}
        for name in unread:  # whatever is damaged in a run, none of it is used
            stored.content(name, run)

        self._add_rows(rows, blocks is not None, late)
        if late:
            self._pool("late", list(late), np.array(list(late.values())).T)
        for trait, (values, shares) in found.items():
            self._pool(_SHARES + trait, values.tolist(), shares[None])
        condition.finished += 1
        condition.seconds += receipt["summary"].get("seconds") or 0
        condition.extinct += receipt["summary"].get("extinct_at") is not None

    def close(self) -> None:
        condition = self.condition
        for what, (names, moments) in self._sums.items():
            band = moments.band()
            if what.startswith(_SHARES):
                condition.distributions[what.removeprefix(_SHARES)] = np.array(names), band
                continue
            bands = {name: band.at(place) for place, name in enumerate(names)}
            if what == "late":
                condition.late = bands
            else:
                times = bands.pop(self.kind.time).mean
                kept = np.isfinite(times)
                condition.times = times[kept]
                condition.curves = {name: curve.at(kept) for name, curve in bands.items()}

    def _stored_late(self, summary: Settings, table: pa.Table | None) -> dict[str, Floats]:
        if table is not None:
            return self._numbers(table)
        named = {key[5:]: value for key, value in summary.items() if key.startswith("late_")}
        return {
            name: np.array([value], float)
            for name, value in named.items()
            if name not in self.kind.undrawn and isinstance(value, int | float | None)
        }

    def _add_rows(self, table: pa.Table | None, blocks: bool, late: dict[str, Floats]) -> None:
        """Add blocks, or records, to the curves. If `late` is empty, fill it from them."""
        kind, condition = self.kind, self.condition
        if table is None or not len(table) or kind.time not in table.column_names:
            return
        length, columns = condition.settings[kind.length], self._numbers(table)
        widths = columns.pop("steps") if blocks else np.ones(len(table))
        times = _floats(table[kind.time])
        names = [*columns, kind.time]
        values = np.column_stack([*columns.values(), times])
        endings = []
        for rows in _samples(table, kind.sample, times):
            stretches = times[rows[0]], widths[rows[0]], values[rows]
            if self._drawn:
                means = means_within(condition.edges, *stretches)
                if blocks:
                    means[..., -1] = _middles(condition.edges, length)
                self._pool("curves", names, means.swapaxes(1, 2))
            if not late:
                window = np.array([late_start(length), length + 1], float)
                endings.append(means_within(window, *stretches)[:, 0, :-1])
        if endings and not blocks and _in_step(times, length, kind.cycle(condition.settings)):
            condition.withheld = True
        elif endings:
            late |= zip(columns, np.concatenate(endings).T, strict=True)

    def _numbers(self, table: pa.Table) -> dict[str, Floats]:
        skipped = {self.kind.time, self.kind.sample, *self.kind.undrawn}
        return {
            name: _floats(column)
            for name, column in zip(table.column_names, table.columns, strict=True)
            if name not in skipped and column.type.id in _NUMERIC
        }

    def _pool(self, what: str, names: list[Any], samples: Floats) -> None:
        """`samples` is [sample, name, ...]. The first run says which names there are."""
        if what not in self._sums:
            self._sums[what] = names, Moments(samples.shape[1:])
        first, moments = self._sums[what]
        if names != first:
            places = [names.index(name) if name in names else -1 for name in first]
            samples = np.concatenate([samples, samples[:, :1] * np.nan], axis=1)[:, places]
        moments.add(samples)


_NUMERIC = {
    pa.from_numpy_dtype(code).id
    for code in "?" + np.typecodes["Integer"] + np.typecodes["UnsignedInteger"] + "fd"
}


def _blank(kind: Kind, settings: Settings) -> ConditionSummary:
    length, cycle = settings[kind.length], kind.cycle(settings)
    width = -(-length // _MOST_POINTS)
    if blurred := bool(cycle and length > MOST_CYCLES * cycle):
        width += -width % (cycle or 1)
    # A history may have a row at its very length. A cycle that is cut short is left out.
    end = length if blurred else length + width
    edges = np.arange(0, end + 1, width, dtype=float)
    return ConditionSummary(settings, edges, blurred)


def _middles(edges: Floats, length: int) -> Floats:
    ends = np.minimum(edges[1:], length)
    return np.where(edges[:-1] < ends, (edges[:-1] + ends - 1) / 2, np.nan)


def _in_step(times: Floats, length: int, cycle: int | None) -> bool:
    """Whether the late records lean to another phase of the cycle than the late steps do."""
    if not cycle or cycle == 1:
        return False
    if not (late := times[times >= late_start(length)]).size:
        return True
    start, turn = late_start(length), 2j * np.pi / cycle
    recorded = np.exp(turn * (late - start)).mean()
    whole = np.expm1(turn * (length - start)) / np.expm1(turn) / (length - start)
    return bool(abs(recorded - whole) > _MOST_LEAN)


def _floats(column: pa.ChunkedArray) -> Floats:
    return np.asarray(column.to_numpy(), float)


def _samples(table: pa.Table, sample: str | None, times: Floats) -> Iterator[Any]:
    """Row numbers as [sample, row] in order of time, for each group of samples with like times."""
    if sample is None:
        yield np.argsort(times, kind="stable")[None]
        return
    owners = table[sample].to_numpy()
    order = np.lexsort((times, owners))
    each = np.split(order, np.flatnonzero(owners[order][1:] != owners[order][:-1]) + 1)
    if len({times[rows].tobytes() for rows in each}) == 1:
        yield np.array(each)
    else:
        yield from (rows[None] for rows in each)

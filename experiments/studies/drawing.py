"""A study's summary on one panel. Few conditions are lines, and many are the rows of a heat map."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from handaxe.envs.core.checks import choice
from handaxe.experiments.analysis.moments import Band, Floats
from handaxe.experiments.analysis.plots import (
    COLOURS,
    PREDICTED,
    Names,
    log_axis,
    panel_or_new,
    plain_text,
    shade,
)
from handaxe.experiments.analysis.predictions import GivenTheory, Overlay
from handaxe.experiments.studies.summaries import (
    ConditionSummary,
    Summary,
    add_predictions,
    label_of,
)
from handaxe.theory import NotModelled

MOST_LINES = 2 * len(COLOURS)  # more cannot be told apart
_MOST_NAMES = 40  # along an axis
_MISSING = Band(math.nan, math.nan, 0)


def plot(
    summary: Summary, measure: str | None, late: bool, theory: GivenTheory, ax: Axes | None
) -> Axes:
    """One measure, over time or as `late` means, with its predictions and a legend."""
    column = choice("measure", measure or next(iter(summary.columns)), summary.columns)
    key = swept_axis(summary) if late else None
    names = list(series_along(summary, key)) if key else [c.label for c in summary.conditions]
    heat_map = len(names) > (len(COLOURS) if key else math.inf if late else MOST_LINES)
    overlay = Overlay(theory, summary.kind.predict)
    if heat_map and overlay.asked:
        raise NotModelled(f"{len(names)} series make a heat map, which cannot show a theory")
    if not heat_map:
        add_predictions(summary, overlay, [column])
        overlay.refuse_if_empty()
    if late and overlay.asked:
        _require_late_prediction(summary, column)

    panel = panel_or_new(ax)
    with plain_text():
        (draw_late_means if late else draw_curves)(panel, summary, column)
        if late and not key:
            panel.legend()
        elif not heat_map and (handles := key_of(names, summary.conditions)):
            panel.legend(handles=handles, fontsize="small")
    return panel


def _require_late_prediction(summary: Summary, column: str) -> None:
    if np.isnan([_predicted(condition, column) for condition in summary.conditions]).all():
        raise NotModelled("there is no theory to draw: it ends before the last fifth of the runs")


def draw_curves(panel: Axes, summary: Summary, column: str) -> None:
    """A column over time, with 95% bands and the predictions."""
    kind, conditions, title = summary.kind, summary.conditions, summary.columns[column]
    panel.set_xlabel(kind.time)
    lengths = [condition.settings[kind.length] for condition in conditions]
    logarithmic = max(lengths) > 20 * min(lengths)  # or the short runs would vanish
    if len(conditions) > MOST_LINES:
        times = _common_times(conditions, max(lengths), logarithmic)
        rows = [_resampled(condition, column, times, kind.length) for condition in conditions]
        _heat_map(panel, times, rows, title)
        _name_conditions(panel, conditions, 0)
    else:
        for index, condition in enumerate(conditions):
            if column in condition.curves:
                _line(panel, condition.times, condition.curves[column], index, condition.label)
            if (theory := condition.prediction) and column in theory.curves:
                label = f"{theory.label}: {condition.label}"
                _theory(panel, theory.times, theory.curves[column], index, label)
        panel.set_ylabel(_wrapped(title))
        _keep_within(panel, summary, column)
    if logarithmic:
        panel.set_xlim(left=1)
        log_axis(panel, "x")


def draw_distributions(panel: Axes, summary: Summary) -> None:
    """The late shares of individuals, with 95% bands. Some condition must have them."""
    conditions = summary.conditions
    places = next(condition.distribution[0] for condition in conditions if condition.distribution)
    panel.set_xlabel(summary.kind.distributed)
    if len(conditions) > MOST_LINES:
        rows = [
            condition.distribution[1].mean if condition.distribution else places * np.nan
            for condition in conditions
        ]
        _heat_map(panel, places, rows, "share", format=PercentFormatter(1, 0))
        _name_conditions(panel, conditions, _MOST_NAMES)
        return
    for index, condition in enumerate(conditions):
        if condition.distribution:
            _line(panel, *condition.distribution, index, condition.label)
    panel.yaxis.set_major_formatter(PercentFormatter(1, 0))
    panel.set(ylabel="share", ylim=(0, min(panel.get_ylim()[1], 1)))


def swept_axis(summary: Summary) -> str | None:
    """The swept key with the most values, if one has three numbers or more and nothing else."""
    counts = {}
    for key in summary.conditions[0].varied:
        values = [condition.varied.get(key) for condition in summary.conditions]
        if all(type(value) in (int, float) and math.isfinite(value) for value in values):  # type: ignore[arg-type]
            counts[key] = len(set(values))
    best = max(counts, key=counts.__getitem__, default=None)
    return best if best and counts[best] >= 3 else None


def series_along(summary: Summary, key: str) -> dict[str, list[ConditionSummary]]:
    """The conditions in order of `key`, grouped by their other swept values."""
    series: dict[str, list[ConditionSummary]] = {}
    for condition in summary.conditions:
        others = {name: value for name, value in condition.varied.items() if name != key}
        series.setdefault(label_of(others) if others else "simulation", []).append(condition)
    return {
        name: sorted(row, key=lambda condition: condition.varied[key])
        for name, row in series.items()
    }


def draw_late_means(panel: Axes, summary: Summary, column: str) -> None:
    """A column's late mean in every condition, with 95% intervals and the predictions."""
    if (key := swept_axis(summary)) is None:
        return _draw_rows(panel, summary, column)
    series, title = series_along(summary, key), summary.columns[column]
    values = sorted({condition.varied[key] for condition in summary.conditions})
    panel.set_xlabel(key.removeprefix("world."))
    if len(series) > len(COLOURS):
        cells = [
            {condition.varied[key]: _late(condition, column).mean for condition in row}
            for row in series.values()
        ]
        rows = [[means.get(value, np.nan) for value in values] for means in cells]
        _heat_map(panel, np.arange(len(values)), rows, title)
        _name_ticks(panel.xaxis, [f"{value:.4g}" for value in values], 0, 7)
        _name_ticks(panel.yaxis, [_short(name, 34) for name in series], 1, 12)
        return None
    for index, (name, row) in enumerate(series.items()):
        places = [condition.varied[key] for condition in row]
        mean, margin, _ = zip(*(_late(condition, column) for condition in row), strict=True)
        style: Any = _style(index) | {"marker": "o", "ms": 4 if len(row) < 40 else 2, "lw": 1}
        panel.errorbar(places, mean, margin, label=name, **style)
        if any(condition.prediction for condition in row):
            predicted = [_predicted(condition, column) for condition in row]
            _theory(
                panel, places, predicted, index, f"{_theory_label(row)}: {name}", marker="x", ms=4
            )
    panel.set_ylabel(_wrapped(title))
    _keep_within(panel, summary, column)
    if values[0] > 0 and values[-1] >= 20 * values[0] and np.median(values) < values[-1] / 4:
        log_axis(panel, "x")
    else:
        panel.locator_params("x", nbins=5)
    return None


def key_of(names: Sequence[str], conditions: Sequence[ConditionSummary]) -> list[Line2D]:
    """Handles for a legend of the lines with these names, and of the predictions."""
    lines = [Line2D([], [], label=_short(name, 58), **_style(n)) for n, name in enumerate(names)]
    if any(condition.prediction for condition in conditions):
        lines.append(Line2D([], [], color="0.2", label=_theory_label(conditions), **PREDICTED))
    return lines[1:] if len(names) == 1 else lines  # a lone line needs no name


def _theory_label(conditions: Sequence[ConditionSummary]) -> str:
    """If the predictions' labels differ, the longest, which has the most reservations."""
    labels = sorted(
        {condition.prediction.label for condition in conditions if condition.prediction}
    )
    return f"{max(labels, key=len)} for some" if len(labels) > 1 else labels[0]


def _draw_rows(panel: Axes, summary: Summary, column: str) -> None:
    conditions = summary.conditions
    mean, margin, _ = zip(*(_late(condition, column) for condition in conditions), strict=True)
    rows = np.arange(1, len(conditions) + 1)
    panel.errorbar(mean, rows, xerr=margin, fmt="o", ms=4, color=COLOURS[0], label="simulation")
    predicted = [_predicted(condition, column) for condition in conditions]
    if np.isfinite(predicted).any():
        panel.plot(predicted, rows, "x", color="0.2", label=_theory_label(conditions))
    panel.set(xlabel=_wrapped(summary.columns[column]), ylim=(len(rows) + 0.6, 0.4))
    panel.xaxis.set_major_locator(MaxNLocator(4))
    _name_conditions(panel, conditions, _MOST_NAMES)


def _late(condition: ConditionSummary, column: str) -> Band:
    return condition.late.get(column, _MISSING)


def _predicted(condition: ConditionSummary, column: str) -> float:
    return condition.prediction.late.get(column, math.nan) if condition.prediction else math.nan


def _style(index: int) -> dict[str, Any]:
    line = "-" if index < len(COLOURS) else (0, (6, 1, 1, 1))
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": line}


def _line(panel: Axes, places: Floats, band: Band, index: int, label: str) -> None:
    style, marker = _style(index), "o" if places.size == 1 else ""
    panel.plot(places, band.mean, label=label, linewidth=1.4, marker=marker, **style)
    shade(panel, places, band.mean - band.margin, band.mean + band.margin, style["color"])


def _theory(panel: Axes, x: Any, y: Any, index: int, label: str, **style: Any) -> None:
    colour = COLOURS[index % len(COLOURS)]
    panel.plot(x, y, color=colour, label=label, **PREDICTED | style)


def _keep_within(panel: Axes, summary: Summary, column: str) -> None:
    """A band from two or three runs can reach far past what is possible, and flatten the rest."""
    low, high = panel.get_ylim()
    least, most = summary.kind.limits(column)
    if max(low, least) < min(high, most):
        panel.set_ylim(max(low, least), min(high, most))


def _common_times(conditions: Sequence[ConditionSummary], end: int, logarithmic: bool) -> Floats:
    """The conditions' times if they agree, or else an even grid as fine as the finest of them."""
    recorded = [condition.times for condition in conditions if condition.times.size]
    if len({times.tobytes() for times in recorded}) == 1:
        return recorded[0]
    count = max([2, *map(len, recorded)])
    return np.geomspace(1, end, count) if logarithmic else np.linspace(0, end, count)


def _resampled(condition: ConditionSummary, column: str, times: Floats, length: str) -> Floats:
    if column not in condition.curves or not condition.times.size:
        return times * np.nan
    values = np.interp(times, condition.times, condition.curves[column].mean)
    return np.where(times <= condition.settings[length], values, np.nan)


def _heat_map(panel: Axes, places: Any, rows: Any, title: str, **colour_bar: Any) -> None:
    numbers = np.arange(1, len(rows) + 1)
    mesh = panel.pcolormesh(places, numbers, np.array(rows), shading="nearest", rasterized=True)
    panel.set_ylim(len(rows) + 0.5, 0.5)
    panel.set_title(title)
    panel.grid(False)
    panel.figure.colorbar(mesh, ax=panel, pad=0.02, **colour_bar)


def _name_conditions(panel: Axes, conditions: Sequence[ConditionSummary], most: int) -> None:
    if len(conditions) <= most:
        names = [
            _short(f"{number}: {condition.label}", 60)
            for number, condition in enumerate(conditions, 1)
        ]
        _name_ticks(panel.yaxis, names, 1, most)
    else:
        panel.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        panel.set_ylabel("condition, by number")


def _name_ticks(axis: Any, names: Sequence[str], first: int, most: int) -> None:
    every = -(-len(names) // most)
    axis.set_ticks(range(first, first + len(names), every))
    axis.set_major_formatter(Names(names, first))
    axis.set_tick_params(labelsize=8.5)


def _wrapped(title: str) -> str:
    return "\n".join(textwrap.fill(part, 26) for part in title.replace(", ", ",\n").split("\n"))


def _short(label: str, width: int) -> str:
    return textwrap.fill(label, width, max_lines=2, placeholder="…")

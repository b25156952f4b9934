"""One measure of a study, drawn on the panels of a layout. Dashes mean theory, and nothing else."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import ScaledTranslation
from numpy.typing import NDArray

from handaxe.experiments.analysis.moments import Band, Floats
from handaxe.experiments.analysis.plots import COLOURS, PREDICTED, Names, log_axis, shade
from handaxe.experiments.studies.layouts import Factor, Layout, Panel
from handaxe.experiments.studies.summaries import Summary

_THEORY_MARK: dict[str, Any] = {"marker": "x", "markersize": 8}
_DIED = "runs died out"
_DIED_MARK: dict[str, Any] = {"marker": "o", "markersize": 11, "fillstyle": "none", "linestyle": ""}
_BAR_ROOM = 0.12  # inches
_MOST_IN_KEY = 12
_MOST_BANDS = 8  # in one panel; more would hide the lines


def grid(figure: Figure, measures: int, panels: int) -> list[list[Axes]]:
    """Size an empty figure, and give it these panels for each measure. Several start a new row."""
    wanted = panels if panels > 1 else measures
    across = {4: 4 if panels > 1 else 2, 5: 3, 6: 3, 9: 3}.get(wanted, min(wanted, 4))
    slots = -(-panels // across) * across if panels > 1 else 1
    rows = -(-measures * slots // across)
    figure.set_size_inches(min(3.2 + 3.2 * across, 11.5), 1.2 + 2.6 * rows)
    cells = figure.add_gridspec(rows, across)
    return [
        [figure.add_subplot(cells[measure * slots + panel]) for panel in range(panels)]
        for measure in range(measures)
    ]


def draw_late(axes: Sequence[Axes], layout: Layout, summary: Summary, column: str) -> None:
    """Means over the last fifth against the swept values."""
    bands = [condition.late_of(column) for condition in summary.conditions]
    means = np.array([band.mean for band in bands])
    died = np.array([condition.extinct > 0 for condition in summary.conditions])
    if layout.style == "map":
        return _draw_maps(axes, layout, means, died, summary.columns[column])
    predicted = np.array([condition.predicted(column) for condition in summary.conditions])
    colours, theory = _colours(layout.colour), _theory_label(summary)
    for ax, (_, conditions, position) in zip(axes, layout.panels, strict=True):
        joined = layout.style == "lines" and position.numbers is not None
        for level, colour in enumerate(colours):
            series = conditions[layout.colour.levels[conditions] == level]
            series = series[np.argsort(position.levels[series])]
            places = position.levels[series]
            # Series stand side by side where the axis has names.
            beside = 0.6 * ((level + 0.5) / len(colours) - 0.5)
            x = places + beside if position.numbers is None else position.numbers[places]
            name = layout.colour.names[level] or "simulation"
            bars = _draw_points(ax, x, [bands[at] for at in series], name, colour, joined)
            if joined:  # the bars of all series would lie on each other
                shift = ScaledTranslation(beside * _BAR_ROOM, 0, ax.figure.dpi_scale_trans)
                bars.set_transform(ax.transData + shift)
            if (marked := died[series]).any():
                ax.plot(x[marked], means[series][marked], color=colour, label=_DIED, **_DIED_MARK)
            if np.isfinite(predicted[series]).any():
                style: Any = PREDICTED | _THEORY_MARK | ({} if joined else {"linestyle": ""})
                ax.plot(x, predicted[series], color=colour, label=f"{theory}: {name}", **style)
        _set_position(ax, position)
    return _finish(axes, layout, summary.columns[column], summary.kind.limits(column))


def draw_curves(axes: Sequence[Axes], layout: Layout, summary: Summary, column: str) -> None:
    """Means over time."""
    kind, colours = summary.kind, _colours(layout.colour)
    lengths = [condition.settings[kind.length] for condition in summary.conditions]
    for ax, panel in zip(axes, layout.panels, strict=True):
        for at in panel.conditions:
            condition, colour = summary.conditions[at], colours[layout.colour.levels[at]]
            name = summary.design.name(at) or "simulation"
            if column in condition.curves:
                _draw_line(ax, panel, condition.times, condition.curves[column], name, colour)
            if (theory := condition.prediction) and column in theory.curves:
                style: Any = PREDICTED | {"color": colour, "label": f"{theory.label}: {name}"}
                ax.plot(theory.times, theory.curves[column], **style)
        ax.set_xlabel(kind.time)
        ax.locator_params("x", nbins=5)
        if max(lengths) > 20 * min(lengths):  # the short runs would vanish
            ax.set_xlim(left=1)
            log_axis(ax, "x")
    _share_horizontal_scale(axes)
    _finish(axes, layout, summary.columns[column], kind.limits(column))


def draw_shares(axes: Sequence[Axes], layout: Layout, summary: Summary, trait: str) -> None:
    """The distribution of a trait over the last fifth."""
    colours = _colours(layout.colour)
    for ax, panel in zip(axes, layout.panels, strict=True):
        for at in panel.conditions:
            if shares := summary.conditions[at].distributions.get(trait):
                name = summary.design.name(at) or "simulation"
                places, band = shares
                _draw_line(ax, panel, places, band, name, colours[layout.colour.levels[at]])
        ax.set_xlabel(trait)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    _share_horizontal_scale(axes)
    _finish(axes, layout, "share of individuals", (0, 1))


def key_of(layout: Layout, summary: Summary, columns: Sequence[str], late: bool) -> list[Line2D]:
    """Handles for a legend: the colours, or a sample of very many, the theory, and extinctions."""
    died = late and any(condition.extinct for condition in summary.conditions)
    marks = [Line2D([], [], color="0.2", label=_DIED, **_DIED_MARK)] * died
    if layout.style == "map":
        return marks
    names, colours = layout.colour.names, _colours(layout.colour)
    count = len(names) if len(names) <= _MOST_IN_KEY else _MOST_IN_KEY // 2
    handles = [
        Line2D([], [], color=colours[level], linewidth=3, label=_wrapped(names[level], 70))
        for level in np.linspace(0, len(names) - 1, count).round().astype(int)
        if len(names) > 1
    ]
    predictions = [condition.prediction for condition in summary.conditions]
    if any(theory and theory.curves.keys() & columns for theory in predictions):
        style = PREDICTED | (_THEORY_MARK if late else {})
        handles.append(Line2D([], [], color="0.2", label=_theory_label(summary), **style))
    return handles + marks


def _colours(factor: Factor) -> list[Any]:
    """Numbers go from dark to light, and so do names if they are too many to tell apart."""
    if factor.numbers is None and len(factor) <= len(COLOURS):
        return list(COLOURS[: len(factor)])
    return list(matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(factor))))


def _theory_label(summary: Summary) -> str:
    """If the predictions' labels differ, the longest, which has the most reservations."""
    labels = sorted({each.prediction.label for each in summary.conditions if each.prediction})
    return max(labels, key=len, default="") + " for some" * (len(labels) > 1)


def _draw_points(
    ax: Axes, x: Floats, bands: list[Band], name: str, colour: Any, joined: bool
) -> LineCollection:
    """Returns the bars of the intervals."""
    means = [band.mean for band in bands]
    margins = [math.nan if len(band.few) else band.margin for band in bands]
    style: Any = {"linestyle": "-" if joined else "", "markersize": 5 if len(bands) < 30 else 3}
    style |= {"marker": "o", "color": colour, "linewidth": 1.3}
    _, _, (bars,) = ax.errorbar(x, means, margins, label=name, **style).lines
    if samples := [sample for band in bands for sample in band.few]:
        places = np.repeat(x, [len(band.few) for band in bands])
        ax.scatter(places, samples, 12, color=colour, alpha=0.45, lw=0, label=f"_{name}, each")
    return bars


def _draw_line(ax: Axes, panel: Panel, x: Floats, band: Band, name: str, colour: Any) -> None:
    ax.plot(x, band.mean, color=colour, label=name, linewidth=1.4, marker="o" * (x.size == 1))
    if panel.conditions.size > _MOST_BANDS:
        return
    if len(band.few):
        ax.plot(x, band.few.T, color=colour, linewidth=0.5, alpha=0.35, label=f"_{name}, each")
    else:
        shade(ax, x, band.mean - band.margin, band.mean + band.margin, colour)


def _draw_maps(
    axes: Sequence[Axes], layout: Layout, means: Floats, died: NDArray[np.bool_], title: str
) -> None:
    scale, rows = Normalize(), layout.colour
    scale.autoscale(np.ma.masked_invalid(means))
    for ax, (name, conditions, position) in zip(axes, layout.panels, strict=True):
        cells = np.full((len(rows), len(position)), np.nan)
        cells[rows.levels[conditions], position.levels[conditions]] = means[conditions]
        places = np.arange(len(position)), np.arange(len(rows))
        mesh = ax.pcolormesh(*places, cells, norm=scale, shading="nearest", rasterized=True)
        if (marked := conditions[died[conditions]]).size:
            ring: Any = {"color": "0.2", "path_effects": [withStroke(linewidth=3, foreground="w")]}
            ax.plot(position.levels[marked], rows.levels[marked], label=_DIED, **ring, **_DIED_MARK)
        _name_ticks(ax.xaxis, position.labels, 5)
        _name_ticks(ax.yaxis, rows.labels, 8)
        ax.set(xlabel=position.title, ylabel=rows.title, title=_wrapped(name or title))
        ax.grid(False)
    label = _wrapped(title) if len(axes) > 1 else ""
    axes[-1].figure.colorbar(mesh, ax=axes[-1], label=label, pad=0.02)


def _set_position(ax: Axes, position: Factor) -> None:
    ax.set_xlabel(_wrapped(position.title))
    if (numbers := position.numbers) is None:
        _name_ticks(ax.xaxis, position.labels, 20)
        ax.set_xlim(-0.5, len(position) - 0.5)
        if len(position) * max(map(len, position.labels)) > 30:  # letters that fit side by side
            for label in ax.get_xticklabels():
                label.set(rotation=25, ha="right", rotation_mode="anchor", fontsize=8.5)
        return
    # A condition without a value, such as one that died out, keeps its place.
    ax.update_datalim(np.c_[numbers, numbers], updatey=False)
    ax.autoscale_view()
    if numbers[-1] >= 20 * numbers[0] > 0 and np.median(numbers) < numbers[-1] / 4:
        log_axis(ax, "x")
        places = np.log(numbers)
    else:
        ax.locator_params("x", nbins=5)
        places = numbers
    if np.diff(places).min() > np.ptp(places) / 6:  # there is room to mark each swept value
        ax.set_xticks(numbers, position.labels)
        ax.set_xticks([], minor=True)


def _name_ticks(axis: Any, names: list[str], most: int) -> None:
    axis.set_ticks(range(0, len(names), -(-len(names) // most)))
    axis.set_major_formatter(Names([_wrapped(name) for name in names]))


def _share_horizontal_scale(axes: Sequence[Axes]) -> None:
    """So that runs which died out are seen to end early."""
    lows, highs = zip(*(ax.get_xlim() for ax in _filled(axes)), strict=True)
    for ax in axes:
        ax.set_xlim(min(lows), max(highs))


def _filled(axes: Sequence[Axes]) -> Sequence[Axes]:
    return [ax for ax in axes if np.isfinite(ax.dataLim.intervaly).all()] or axes


def _finish(axes: Sequence[Axes], layout: Layout, title: str, limits: tuple[float, float]) -> None:
    """Titles, and one vertical scale, which no interval stretches far past what is possible."""
    lows, highs = zip(*(ax.get_ylim() for ax in _filled(axes)), strict=True)
    low, high = np.clip([min(lows), max(highs)], *limits)
    room = 0.03 * (high - low) or 1
    for ax, panel in zip(axes, layout.panels, strict=True):
        ax.set_title(_wrapped(panel.title))
        ax.set_ylim(low - room, high + room)
        spec = ax.get_subplotspec()
        if ax is axes[0] or (spec and spec.is_first_col()):
            ax.set_ylabel(_wrapped(title, 28))


def _wrapped(text: str, width: int = 36) -> str:
    """Lines break after commas, if they must break."""
    parts = text.replace(", ", ",\n").split("\n")
    if len(text) <= width or len(parts) > 3:
        parts = [text]
    return "\n".join(textwrap.fill(part, width, max_lines=4, placeholder="…") for part in parts)

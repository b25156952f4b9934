"""Scores and their differences, with intervals, against floors and ceilings."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from handaxe.experiments.analysis.plots import COLOURS, log_axis, panel_or_new
from handaxe.experiments.scoring.wording import SCALES, number

_MARKERS = "osD^vP*"
_GUIDE = "0.35"
_WIDTH = 8.5  # inches


def draw_scores(scores: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """A panel for each scale. `scores` is the table of one scorecard, or several joined.

    The panels go in the place of `ax`, or else on a new figure.
    """
    return _figure_of(plot_scores(scores, ax, shown=False))


def plot_scores(scores: pd.DataFrame, ax: Axes | None, shown: bool = True) -> Axes:
    if scores.empty:
        raise ValueError("there are no scores to draw")
    versioned = scores["task"] + " v" + scores["version"].astype(str)
    scores = scores.assign(task=versioned)
    # Nothing says that two of the users' own tasks have one unit.
    panel_names = scores["scale"].where(scores["scale"] != "own", scores["task"])
    groups = [rows for _, rows in scores.groupby(panel_names.to_numpy(), sort=False)]
    several = scores["agent"].nunique() > 1
    lines = [_lines(rows) if several else 0.35 * len(rows) for rows in groups]
    panels = _stacked(ax, [0.5 + height for height in lines], shown)
    for axes, rows in zip(panels, groups, strict=True):
        (_by_agent if several else _by_task)(axes, rows)
        _scale(axes, rows)
    notes = ["95% intervals"] + ["solid lines are ceilings"] * bool(scores["ceiling"].notna().any())
    notes += ["hollow marks are privileged"] * bool(scores["privileged"].any())
    title = "Scores" if several else textwrap.shorten(scores["agent"].iloc[0], 200)
    _title(panels[0], f"{title} ({'; '.join(notes)})")
    return panels[0]


def draw_differences(differences: pd.DataFrame) -> Figure:
    return _figure_of(plot_differences(differences, None, shown=False))


def plot_differences(differences: pd.DataFrame, ax: Axes | None, shown: bool = True) -> Axes:
    """A panel for each task, since their units differ."""
    groups = [rows for _, rows in differences.groupby(["task", "version"], sort=False)]
    panels = _stacked(ax, [0.2 + 0.35 * len(rows) for rows in groups], shown)
    for axes, rows in zip(panels, groups, strict=True):
        marks = rows.assign(score=rows["difference"], error="")
        for place, (_, row) in enumerate(marks.iterrows()):
            _mark(axes, row, place, 0, written=True)
        pairs = zip(rows["method"], rows["against"], strict=True)
        _label(axes, [f"{_short(first, 24)} − {_short(second, 24)}" for first, second in pairs])
        axes.axvline(0, color=_GUIDE, linestyle=":", linewidth=1.2, zorder=1)
        task = f"{rows['task'].iloc[0]} v{rows['version'].iloc[0]}"
        axes.set_xlabel(f"difference in score on {task}", parse_math=False)
    note = "; hollow marks have a privileged side" * bool(differences["privileged"].any())
    _title(panels[0], f"Differences (95% intervals{note})")
    return panels[0]


def _stacked(ax: Axes | None, heights: list[float], shown: bool) -> list[Axes]:
    """Panels of these heights in inches, the first of which is `ax` if that is given."""
    if ax is None:
        ax = panel_or_new(None) if shown else Figure(layout="constrained").subplots()
        _figure_of(ax).set_size_inches(_WIDTH, sum(heights) + 0.75 * len(heights) + 0.5)
    panels, place = [ax], ax.get_subplotspec()
    if len(heights) > 1:
        if place is None:
            raise ValueError(f"these tasks need {len(heights)} panels, so ax must be a subplot")
        gap = None if ax.figure.get_layout_engine() else 0.9  # room for the labels
        grid = place.subgridspec(len(heights), 1, height_ratios=heights, hspace=gap)
        ax.set_subplotspec(grid[0])
        panels += [ax.figure.add_subplot(grid[row]) for row in range(1, len(heights))]
    for axes in panels:
        axes.grid(axis="x", color="0.92")
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    return panels


def _figure_of(ax: Axes) -> Figure:
    figure: Any = ax.get_figure(root=True)
    return figure  # type: ignore[no-any-return]


def _lines(rows: pd.DataFrame) -> float:
    return float(rows["agent"].nunique() * max(0.25, 0.1 * rows["task"].nunique()))


def _by_task(axes: Axes, rows: pd.DataFrame) -> None:
    for place, (_, row) in enumerate(rows.iterrows()):
        _mark(axes, row, place, 0, written=True)
        axes.plot([row["ceiling"]] * 2, [place - 0.3, place + 0.3], color="black", linewidth=2)
    budgets = zip(rows["task"], rows["episodes"], rows["steps"], strict=True)
    _label(axes, [f"{task}\n{count:,} × {steps:,} steps" for task, count, steps in budgets])


def _by_agent(axes: Axes, rows: pd.DataFrame) -> None:
    agents, keys = list(rows["agent"].unique()), []
    tasks = rows.groupby("task", sort=False)
    for style, (task, task_rows) in enumerate(tasks):
        shift = 0.8 * (style - (len(tasks) - 1) / 2) / len(tasks)
        for _, row in task_rows.iterrows():
            _mark(axes, row, agents.index(row["agent"]) + shift, style)
        colour, marker = _look(style)
        axes.axvline(task_rows["ceiling"].max(), color=colour, linewidth=1.2, zorder=1)
        keys.append(Line2D([], [], color=colour, marker=marker, label=str(task)))
    for place in range(0, len(agents), 2):
        axes.axhspan(place - 0.5, place + 0.5, color="0.96", zorder=0)
    _label(axes, [textwrap.fill(agent, 28, max_lines=2) for agent in agents])
    legend = axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set(parse_math=False, fontsize=9)


def _look(style: int) -> tuple[str, str]:
    return COLOURS[style % len(COLOURS)], _MARKERS[style % len(_MARKERS)]


def _mark(axes: Axes, row: Any, place: float, style: int, written: bool = False) -> None:
    colour, marker = _look(style)
    if row["error"]:
        across = axes.get_yaxis_transform()
        axes.text(0.01, place, "failed", color=colour, va="center", transform=across)
        return
    fill = "white" if row["privileged"] else colour
    axes.plot(row["score"], place, marker, color=colour, mfc=fill, markersize=5)
    axes.plot([row["low"], row["high"]], [place, place], "|-", color=colour, zorder=1.9)
    if written:
        above: Any = {"xytext": (0, 6), "textcoords": "offset points", "ha": "center"}
        backing = {"color": "white", "pad": 0}
        axes.annotate(number(row["score"]), (row["score"], place), size=9, bbox=backing, **above)


def _label(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names, parse_math=False, fontsize=9)
    axes.set_ylim(len(names) - 0.5, -0.65)


def _short(name: str, width: int) -> str:
    return name if len(name) <= width else f"…{name[1 - width :]}"


def _title(axes: Axes, text: str) -> None:
    axes.set_title(textwrap.fill(text, 80), parse_math=False, fontsize=11, pad=20)


def _scale(axes: Axes, rows: pd.DataFrame) -> None:
    name = rows["scale"].iloc[0]
    scale = SCALES[name]
    shown = [*scale.marks, *rows["low"], *rows["high"], *rows["ceiling"]]
    if name == "barrier":
        axes.set_xscale("log")
        axes.set_xlim(np.nanmin([0.3, *shown]) / 1.5, np.nanmax([3, *shown]) * 1.5)
        log_axis(axes, "x")
    elif scale.marks:
        axes.set_xlim(np.nanmin([0, *shown]) - 0.08, np.nanmax([1, *shown]) + 0.08)
    axes.set_xlabel(scale.axis)
    for score, text in scale.marks.items():
        axes.axvline(score, color=_GUIDE, linestyle=":", linewidth=1.2, zorder=1)
        above = axes.get_xaxis_transform()
        axes.text(score, 1.02, text, color=_GUIDE, ha="center", fontsize=9, transform=above)

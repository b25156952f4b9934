"""Marks that mean the same in every figure of the reproductions."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from handaxe.experiments.analysis.intervals import Estimate
from handaxe.experiments.analysis.plots import draw_band

EXACT: dict[str, Any] = {"linewidth": 1.1}
DIFFUSION: dict[str, Any] = {"linestyle": (0, (2, 2)), "linewidth": 2.2, "alpha": 0.6}
_SIMULATED: dict[str, Any] = {"marker": "o", "markersize": 4, "mfc": "white", "linestyle": ""}


def draw_points(panel: Axes, points: Mapping[Any, Estimate], colour: Any, **style: Any) -> None:
    """Simulated values at their keys, with 95% intervals."""
    values = [point.value for point in points.values()]
    margins = [point.margin() for point in points.values()]
    style = _SIMULATED | {"elinewidth": 1, "zorder": 3} | style
    panel.errorbar(list(points), values, margins, color=colour, **style)


def key_above(figure: Figure, panel: Axes) -> None:
    """One panel's legend, in a row above the whole figure."""
    handles, labels = panel.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels))


def overlay_key(
    figure: Figure, diffusion: str | None = "the paper's diffusion", exact: str | None = "exact law"
) -> None:
    marks = [("simulation, with 95% interval", _SIMULATED), (exact, EXACT), (diffusion, DIFFUSION)]
    keys = [Line2D([], [], color="0.2", label=label, **style) for label, style in marks if label]
    figure.legend(handles=keys, loc="outside upper center", ncols=3)


def draw_shares(panel: Axes, shares: pd.DataFrame, colour: str, label: str) -> None:
    draw_band(panel, shares.columns, shares, colour, label)
    panel.yaxis.set_major_formatter(PercentFormatter(1, 0))
    panel.set(xlabel="inherited aptitude for food type 0", ylabel="share of agents", xlim=(0, 1))


def draw_course(
    panel: Axes, averages: list[pd.DataFrame], column: str, colour: str, label: str
) -> None:
    """A column of the "averages" tables of runs that all lived to the end."""
    if averages:
        middles = averages[0]["step"] + (averages[0]["steps"] - 1) / 2
        draw_band(panel, middles, [table[column] for table in averages], colour, label)

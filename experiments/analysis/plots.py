"""The look that all our figures share."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, LogLocator, NullFormatter, StrMethodFormatter
from numpy.typing import ArrayLike

from handaxe.experiments.analysis.intervals import margins

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
PREDICTED: dict[str, Any] = {"linestyle": (0, (4, 2)), "linewidth": 1.2}  # a theory's curve
_STYLE = {
    "text.parse_math": False,  # a user's dollar signs are text
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10.5,
    "grid.color": "0.9",
    "legend.frameon": False,
    "legend.fontsize": 9.5,
}


def styled() -> AbstractContextManager[None]:
    """Make and save figures in this block. It sets aside the user's own matplotlib settings."""
    return matplotlib.style.context(["default", _STYLE])


def plain_text() -> AbstractContextManager[None]:
    """Labels that are made in this block keep their dollar signs, and are never read as maths."""
    return matplotlib.rc_context({"text.parse_math": False})


def panels(
    count: int, columns: int = 1, width: float = 9.5, height: float = 3.2, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """`height` is that of a row, in inches."""
    rows = -(-count // columns)
    figure = Figure(figsize=(width, height * rows + 0.3), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **shared).flat)


def new_figure() -> Figure:
    """A pyplot figure, which a notebook shows."""
    from matplotlib import pyplot  # importing it chooses a backend, which commands never need

    return pyplot.figure(layout="constrained")


def panel_or_new(ax: Axes | None) -> Axes:
    return ax or new_figure().subplots()


class Names(Formatter):
    """Names for the places 0, 1, 2... of an axis, also for those with no tick."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = dict(enumerate(names))

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.names.get(round(x), "")


def log_axis(panel: Axes, axes: str) -> None:
    """Make "x", "y" or "xy" logarithmic, with plain numbers as labels."""
    for name in axes:
        panel.set(**{f"{name}scale": "log"})
        axis = getattr(panel, f"{name}axis")
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axis.set_minor_formatter(NullFormatter())


def draw_band(
    panel: Axes, places: ArrayLike, samples: ArrayLike, colour: str, label: str, **style: Any
) -> None:
    """The mean of [sample, place] with its 95% interval. NaN stands for a missing sample."""
    table, at = pd.DataFrame(np.asarray(samples, dtype=float)), np.asarray(places)
    mean, margin = table.mean(), margins(table)
    style = {"linewidth": 1.4, "marker": "o" if at.size == 1 else ""} | style
    panel.plot(at, mean, color=colour, label=label, **style)
    shade(panel, at, mean - margin, mean + margin, colour)


def shade(panel: Axes, places: ArrayLike, low: ArrayLike, high: ArrayLike, colour: Any) -> None:
    """An interval round the line that was drawn last."""
    name = str(panel.lines[-1].get_label()).removeprefix("_") if panel.lines else ""
    # A leading underscore keeps it out of legends, and names it among the figure's numbers.
    panel.fill_between(places, low, high, color=colour, alpha=0.22, linewidth=0, label=f"_{name}")

"""The look that the figures of reports, scorecards and reproductions share."""

import io
import warnings
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from numpy.typing import ArrayLike
from scipy.special import stdtrit

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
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


def panels(
    count: int, columns: int = 1, width: float = 9.5, height: float = 3.2, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """`height` is that of a row, in inches."""
    rows = -(-count // columns)
    figure = Figure(figsize=(width, height * rows + 0.3), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **shared).flat)


def log_axis(panel: Axes, axes: str) -> None:
    """Make "x", "y" or "xy" logarithmic, with plain numbers as labels."""
    for name in axes:
        panel.set(**{f"{name}scale": "log"})
        axis = getattr(panel, f"{name}axis")
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axis.set_minor_formatter(NullFormatter())


def margins(samples: pd.DataFrame) -> "pd.Series[float]":
    """Half of the 95% t interval of each column's mean; NaN where there are under two values."""
    return samples.sem() * np.asarray(stdtrit(samples.count() - 1, 0.975))


def draw_band(
    panel: Axes, places: ArrayLike, samples: ArrayLike, colour: str, label: str, **style: Any
) -> None:
    """The mean of [sample, place] with its 95% interval. NaN stands for a missing sample."""
    table, at = pd.DataFrame(np.asarray(samples, dtype=float)), np.asarray(places)
    mean, margin = table.mean(), margins(table)
    style = {"linewidth": 1.4, "marker": "o" if at.size == 1 else ""} | style
    panel.plot(at, mean, color=colour, label=label, **style)
    panel.fill_between(at, mean - margin, mean + margin, color=colour, alpha=0.22, linewidth=0)


def as_png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    with warnings.catch_warnings():
        # The font lacks some scripts. The tables give every label in full.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(picture, format="png", dpi=130)
    return picture.getvalue()

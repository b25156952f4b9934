"""A run at a glance, beside what theory predicts."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from handaxe.envs.core.checks import choice
from handaxe.experiments.storage.keys import Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from handaxe.experiments.analysis.predictions import GivenTheory

LABELS = {
    "specialization": "specialization",
    "split": "split between specialists",
    "mean_aptitude": "mean aptitude",
    "mean_skill": "mean skill",
    "population": "population",
    "mean_energy": "mean energy",
    "mean_age": "mean age",
}
_MOST_PREDICTED = 200_000  # steps at which a theory is asked


def plot_run(
    ax: "Axes | None",
    column: str,
    theory: "GivenTheory",
    *,
    history: pd.DataFrame,
    averages: pd.DataFrame,
    settings: Settings,
    scheduled: Collection[int],
    forks: Collection[int],
) -> "Axes":
    """`settings` has the keys of a study. `scheduled` and `forks` are the steps of changes."""
    from handaxe.experiments.analysis.plots import COLOURS, PREDICTED, panel_or_new, plain_text
    from handaxe.experiments.analysis.predictions import Overlay, predict_foraging
    from handaxe.theory import NotModelled

    def built_in(settings: Settings, steps: NDArray[Any]) -> pd.DataFrame:
        if forks:
            raise NotModelled("the theory does not model a fork")
        return predict_foraging(settings, steps)

    column = choice("column", column, list(history.columns.drop("step")))
    # Averages are preferred, as records can fall in step with the seasons.
    if column in averages and averages["step"].min() == 0:
        table = averages[averages["step"] < settings["steps"]]
        starts, lengths = table["step"].to_numpy(), table["steps"].to_numpy()
    else:
        table = history
        starts, lengths = table["step"].to_numpy(), np.ones(len(table), int)
    middles = starts + (lengths - 1) / 2

    overlay, steps = Overlay(theory, built_in), _steps_within(starts, lengths)
    predicted = overlay.predict(settings, steps, column)
    overlay.refuse_if_empty()

    ax = panel_or_new(ax)
    colour = COLOURS[sum(line.get_linestyle() == "-" for line in ax.lines) % len(COLOURS)]
    ax.plot(middles, table[column], "-", color=colour, linewidth=1.2, label=settings["learner"])
    if predicted is not None:
        firsts = np.searchsorted(steps, starts)
        sums = np.add.reduceat(predicted[column].to_numpy(), firsts)
        means = sums / np.diff(firsts, append=steps.size)
        ax.plot(middles, means, color=colour, label=predicted.attrs["label"], **PREDICTED)
    for step in {*scheduled, *forks}:
        ax.axvline(step, color="0.6", linewidth=0.8, linestyle=":")
    ax.set_xlabel("step")
    ax.set_ylabel(LABELS.get(column, column.replace("_", " ")), parse_math=False)
    with plain_text():
        ax.legend(frameon=False, fontsize="small")
    return ax


def plot_histogram(ax: "Axes | None", trait: str, blocks: pd.DataFrame) -> "Axes":
    """`blocks` has the columns step and steps, and the agents in each bin."""
    from matplotlib.ticker import PercentFormatter

    from handaxe.experiments.analysis.plots import panel_or_new

    if blocks.empty:
        raise ValueError("a run of no steps has no histogram to draw")
    agents = blocks.drop(columns=["step", "steps"])
    shares = agents.div(agents.sum(axis=1), axis=0)
    ax = panel_or_new(ax)
    # Founders sit in a few bins, and would take the whole colour scale.
    colours: dict[str, Any] = {"vmin": 0, "vmax": np.nanquantile(shares, 0.995), "cmap": "magma"}
    middles, values = blocks["step"] + blocks["steps"] / 2, shares.columns.to_numpy(float)
    mesh = ax.pcolormesh(middles, values, shares.T, rasterized=True, **colours)
    label = "share of the population"
    ax.figure.colorbar(mesh, ax=ax, label=label, extend="max", format=PercentFormatter(1, 0))
    ax.set_xlabel("step")
    ax.set_ylabel(trait.replace("_", " "), parse_math=False)
    return ax


def _steps_within(starts: NDArray[Any], lengths: NDArray[Any]) -> NDArray[np.int64]:
    """Every step of each block, or in a very long run one step from each equal part of it."""
    counts = np.minimum(lengths, max(_MOST_PREDICTED // max(starts.size, 1), 1))
    block = np.repeat(np.arange(starts.size), counts)
    part = np.arange(block.size) - (np.cumsum(counts) - counts)[block]
    # The same place in each part could fall in step with the seasons.
    place = part + np.random.default_rng(0).random(block.size)
    return np.asarray(starts[block] + place * (lengths / counts)[block], np.int64)

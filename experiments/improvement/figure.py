"""The picture of a run of `improve`, with its prediction."""

from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from handaxe.envs.artifact.config import Floats
from handaxe.experiments.analysis.plots import COLOURS, PREDICTED, draw_band, panel_or_new
from handaxe.experiments.analysis.predictions import GivenTheory, Overlay
from handaxe.experiments.improvement.plan import RUN_SETTINGS, ImprovementPlan

_MOST_POINTS = 2000


def draw(
    plan: ImprovementPlan,
    trials: NDArray[np.int64],
    distances: Floats,
    ax: Axes | None,
    theory: GivenTheory,
) -> Axes:
    shown = np.unique(np.linspace(0, trials.size - 1, _MOST_POINTS).round().astype(np.int64))
    overlay = Overlay(theory, lambda settings, times: plan.predicted_history(times))
    predicted = overlay.predict(_settings(plan), trials[shown], "distance")
    overlay.refuse_if_empty()

    panel = panel_or_new(ax)
    # Each run on the same axes takes the next colour.
    colour = COLOURS[len(panel.collections) % len(COLOURS)]
    draw_band(panel, trials[shown], distances[:, shown], colour, f"{plan.name}, simulated")
    style: dict[str, Any] = PREDICTED | {"color": "black"}
    if predicted is not None:
        panel.plot(trials[shown], predicted["distance"], label=predicted.attrs["label"], **style)
    if overlay.built_in and (process := plan.prediction()):
        with suppress(ValueError):  # there is no stationary law, or none is known
            style |= {"linestyle": ":", "label": "exact stationary mean"}
            panel.axhline(process.exact.mean(), **style)
    panel.set(xlabel="trial", ylabel="distance from the optimum")
    panel.legend()
    return panel


def _settings(plan: ImprovementPlan) -> dict[str, Any]:
    """Under the keys that a study of `improve` has."""
    of_run = {name: getattr(plan, name) for name in RUN_SETTINGS if name != "measures"}
    return of_run | vars(plan.config) | plan.learner_settings

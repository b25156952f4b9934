"""Where veering happens, over season length, skill gain and q, in theory and in simulation."""

from collections.abc import Mapping
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from handaxe import theory
from handaxe.experiments.analysis.intervals import Estimate, exactly, margin_text, mean_of
from handaxe.experiments.analysis.plots import COLOURS, PREDICTED, log_axis, panels
from handaxe.experiments.evolution import mean_between
from handaxe.experiments.reproduction.claims import above, below
from handaxe.experiments.reproduction.drawing import draw_points, key_above
from handaxe.experiments.reproduction.foragers import BLIND
from handaxe.experiments.reproduction.plan import Lab, Size, Specs, reproduction

SEASONS, GAINS, EXPONENTS = (10, 25, 50, 125, 250), (0, 0.05, 0.2), (0.5, 1, 2, 3)
CELLS = list(product(EXPONENTS, GAINS, SEASONS))
VEERS = 0.1  # the fall in specialization that counts as veering
CLOSE = 0.02  # an error of the theory that counts as none
_FALL = "specialization of non-learners − that of learners"
Cell = tuple[float, float, int]  # q, skill gain and season length
Map = Mapping[Cell, Estimate]


def _studies(size: Size) -> Specs:
    sweep = {"world.success_exponent": EXPONENTS, "world.season_length": SEASONS}
    spec = {"steps": size.length(2000, 4), "record_every": 500}
    learners = [{"learner": "perceptron", "world.skill_gain": gain} for gain in GAINS[1:]]
    return {
        "blind": spec
        | {
            "replicates": size.runs(6, 40),
            "learner": "frozen",
            "learner_settings": {"policy": BLIND},
            "sweep": sweep | {"world.skill_gain": GAINS},
        },
        "choosing": spec
        | {
            "replicates": size.runs(4, 40),
            "cases": [{"learner": "reactive", "world.skill_gain": 0}, *learners],
            "sweep": sweep,
        },
    }


def _simulated(lab: Lab, study: str, start: int, stop: int) -> Map:
    """Each cell's specialization."""
    keys = [f"world.{name}" for name in ("success_exponent", "skill_gain", "season_length")]
    runs = lab.by_settings(study, "averages", *keys)
    return {
        cell: mean_of(
            [mean_between(run.table, start, stop)["specialization"] for run in runs[cell]]
        )
        for cell in CELLS
    }


def _predicted(start: int, stop: int) -> Map:
    courses = (
        theory.foraging(success_exponent=exponent, skill_gain=gain, season_length=season).course(
            stop
        )
        for exponent, gain, season in CELLS
    )
    means = (exactly(course.specialization[start:].mean()) for course in courses)
    return dict(zip(CELLS, means, strict=True))


def _falls(specialization: Map) -> Map:
    return {
        (exponent, gain, season): specialization[exponent, 0, season].minus(learners)
        for (exponent, gain, season), learners in specialization.items()
        if gain
    }


def _draw_falls(panel: Axes, falls: Map, exponent: float) -> AxesImage:
    table = [[falls[exponent, gain, season] for season in SEASONS] for gain in GAINS[1:]]
    values = np.array([[fall.value for fall in row] for row in table])
    image = panel.imshow(values, cmap="RdBu", vmin=-0.35, vmax=0.35, origin="lower", aspect="auto")
    for row, column in np.ndindex(values.shape):
        fall = table[row][column]
        margin = fall.margin()
        veers = above(VEERS).judge(fall.value - margin, fall.value + margin) == "holds"
        shown = np.ceil(100 * margin) / 100  # rounded up, so that none reads as 0
        text = f"{round(fall.value, 2) + 0:.2f}" + f"\n±{shown:.2f}" * bool(margin)
        panel.text(
            column,
            row,
            "died\nout" if np.isnan(fall.value + margin) else text,
            ha="center",
            va="center",
            fontsize=8.5,
            color="white" if abs(fall.value) > 0.21 else "black",
            weight="bold" if veers else "normal",
        )
    panel.set_xticks(range(len(SEASONS)), map(str, SEASONS))
    panel.set_yticks(range(len(table)), map(str, GAINS[1:]))
    panel.grid(False)
    return image


def _map(columns: Mapping[str, Map]) -> tuple[Figure, str]:
    figure, grid = panels(3 * len(EXPONENTS), 3, width=10.5, height=1.55, sharex=True, sharey=True)
    for panel, (exponent, title) in zip(grid, product(EXPONENTS, columns), strict=True):
        image = _draw_falls(panel, columns[title], exponent)
        panel.set_title(f"{title}, q = {exponent}")
    figure.supxlabel("season length, in steps", size="medium")
    figure.supylabel("skill gain ΔS", size="medium")
    figure.colorbar(image, ax=grid, label=_FALL, shrink=0.6)
    return figure, (
        "How much learning lowers specialization, mean |aptitude − 0.5|, with each cell's own 95% "
        f"interval. Bold cells veer: their whole interval is above {VEERS}. “Died out” marks "
        "cells in which a group is predicted to, or has fewer than two surviving runs."
    )


def _comparison(predicted: Map, blind: Map) -> tuple[Figure, str]:
    figure, grid = panels(len(EXPONENTS), 4, height=3.2, sharey=True)
    for panel, exponent in zip(grid, EXPONENTS, strict=True):
        for gain, colour in zip(GAINS, (COLOURS[1], COLOURS[2], COLOURS[0]), strict=True):
            points = {season: blind[exponent, gain, season] for season in SEASONS}
            draw_points(panel, points, colour, label=f"ΔS = {gain}")
            curve = [predicted[exponent, gain, season].value for season in SEASONS]
            panel.plot(SEASONS, curve, color=colour, label=f"_theory, ΔS = {gain}", **PREDICTED)
        log_axis(panel, "x")
        panel.set(title=f"q = {exponent}", xlabel="season length, in steps", ylim=(0, 0.45))
    grid[0].set_ylabel("specialization")
    key_above(figure, grid[0])
    return figure, "Blind foragers: simulated means with 95% intervals, and the theory (dashed)."


def _name(cell: Cell) -> str:
    return "q = {}, ΔS = {}, season {}".format(*cell)


def _text(mean: Estimate) -> str:
    if np.isnan(mean.value):
        return "extinction"
    return margin_text(mean.value, mean.margin()) if mean.margin() > 0 else f"{mean.value:.3f}"


@reproduction(
    name="veering-map",
    title="The map of the veering effect",
    method="Each run gives its mean specialization over steps 1,500 to 2,000. Blind foragers "
    "follow the theory's policy: they move at random with chance 0.08, and otherwise eat. "
    "Choosing foragers are the paper's: perceptrons that learn, and reactive agents that do not.",
    studies=_studies,
)
def veering_map(lab: Lab) -> None:
    stop = _studies(lab.size)["blind"]["steps"]
    start = stop * 3 // 4  # 500 steps, which are whole cycles of every season
    predicted = _predicted(start, stop)
    blind = _simulated(lab, "blind", start, stop)
    choosing = _simulated(lab, "choosing", start, stop)
    falls = {"Theory": _falls(predicted), "Blind": _falls(blind), "Choosing": _falls(choosing)}
    # Cells that are predicted to lie near the threshold could fall either way.
    expected = [cell for cell, fall in falls["Theory"].items() if fall.value > 1.5 * VEERS]
    unexpected = [cell for cell, fall in falls["Theory"].items() if fall.value < VEERS / 2]

    def veering(statement: str, kind: str, cells: list[Cell], veers: bool = True) -> None:
        lab.judge(
            statement,
            _FALL,
            above(VEERS) if veers else below(VEERS),
            {_name(cell): falls[kind][cell] for cell in cells} or {"no such cell": mean_of([])},
        )

    errors = {cell: abs(predicted[cell].value - blind[cell].value) for cell in CELLS}
    misses = [cell for cell in CELLS if not errors[cell] <= CLOSE]
    lab.judge(
        f"The theory is within {CLOSE} of blind foragers in at least 55 of the 60 cells.",
        "cells in which it is that near to the mean specialization",
        above(54.5),
        {"all cells": exactly(len(CELLS) - len(misses))},
    )
    veering("The paper's own settings veer.", "Choosing", [(2, 0.2, 50)])
    veering("Long seasons stop it.", "Choosing", [(2, 0.2, SEASONS[-1])], veers=False)
    veering("Blind foragers veer wherever the theory says.", "Blind", expected)
    veering("They do not where it says not.", "Blind", unexpected, veers=False)
    veering("Choosing foragers veer wherever the theory says.", "Choosing", expected)
    veering("Nor do they where it says not.", "Choosing", unexpected, veers=False)
    for cell in misses:
        lab.note(
            f"The theory misses at {_name(cell)}: it gives {_text(predicted[cell])}, and the "
            f"simulation {_text(blind[cell])}."
        )
    lab.show(*_map(falls))
    lab.show(*_comparison(predicted, blind))

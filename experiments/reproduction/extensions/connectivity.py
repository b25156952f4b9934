"""The best population size and network, when copies err and the optimum drifts."""

import math
from typing import Any

from handaxe import theory
from handaxe.experiments.analysis.intervals import Estimate, mean_of
from handaxe.experiments.analysis.plots import COLOURS, PREDICTED, log_axis, panels
from handaxe.experiments.reproduction.claims import above, below
from handaxe.experiments.reproduction.drawing import draw_points, key_above
from handaxe.experiments.reproduction.plan import Lab, Size, Specs, reproduction

_WORLD: dict[str, Any] = {"dimensions": 5, "sensitivity": 5, "innovation_rate": 0.1}
_SIZES = (1, 4, 8, 16, 32, 64, 128)
_NETWORKS = ("complete", "small_world", "lattice", "ring", "star")
_TITLES = {
    "errors": "Copy errors of 0.1",
    "pace": "Drift of 0.03 for each turn of everyone",
    "effort": "Drift of 0.01 for each trial of anyone",
    "both": "That drift, and copy errors",
}


def _disturbance(study: str, population: int) -> dict[str, Any]:
    drift = {"errors": 0, "pace": 0.03 / math.sqrt(population)}.get(study, 0.01)
    return {"optimum_drift": drift, "copy_error": 0.1 if study in ("errors", "both") else 0}


def _studies(size: Size) -> Specs:
    def case(study: str, network: str, population: int) -> dict[str, Any]:
        trials = size.length(2500 * max(population, 8), 10)
        settings = {"network": network, "population": population}
        return (
            settings | {"trials": trials, "record_every": trials} | _disturbance(study, population)
        )

    spec = {"experiment": "improve", "process": "social", "start": 0.5, **_WORLD}
    spec |= {"chains": size.runs(16, 16), "replicates": size.runs(1, 10)}
    # A lone individual is the same on every network.
    pairs = [("complete", 1), *((network, n) for network in _NETWORKS for n in _SIZES[1:])]
    return {study: spec | {"cases": [case(study, *pair) for pair in pairs]} for study in _TITLES}


@reproduction(
    name="connectivity",
    title="The best population size and network",
    method="Moran populations copy by payoff and innovate in a tenth of their turns, at n = 5, "
    "λ = 5 and σ = 0.1, for at least 2,500 turns each. Drift is set against the turns of one "
    "individual, or against the trials of all together. A pilot chose these settings.",
    studies=_studies,
)
def connectivity(lab: Lab) -> None:
    runs = {study: lab.by_settings(study, "late", "network", "population") for study in _TITLES}

    def loss(study: str, network: str, population: int) -> Estimate:
        chosen = runs[study][network if population > 1 else "complete", population]
        return mean_of([-payoff for run in chosen for payoff in run.table["payoff"]])

    figure, grid = panels(4, columns=2, height=3.3, sharex=True, sharey=True)
    for panel, (study, title) in zip(grid, _TITLES.items(), strict=True):
        for network, colour in zip(_NETWORKS, COLOURS, strict=False):
            points = {n: loss(study, network, n) for n in _SIZES}
            label = network.replace("_", " ")
            draw_points(panel, points, colour, linestyle="-", linewidth=1, label=label)
        laws = [theory.social(population=n, **_WORLD, **_disturbance(study, n)) for n in _SIZES]
        predicted = [law.diffusion.moment(2) for law in laws]
        panel.plot(_SIZES, predicted, color="0.3", label="diffusion, complete", **PREDICTED)
        panel.set(title=title, ylim=(0.05, 7))
        best = min(
            ((net, n) for net in _NETWORKS for n in _SIZES), key=lambda k: loss(study, *k)[0]
        )
        lab.note(f"{title}: the least mean of z² is on {best[0]}, at N = {best[1]}.")
    for panel in grid:
        log_axis(panel, "xy")
    figure.supxlabel("population, N", fontsize=10)
    figure.supylabel("mean of z²", fontsize=10)
    key_above(figure, grid[0])

    def ratio(study: str, network: str, population: int, other: int) -> Estimate:
        return loss(study, network, population).over(loss(study, network, other))

    lab.judge(
        "Under copy errors, growing beyond 16 gains little on any network.",
        "mean of z² at N = 128 ÷ that at 16, which rare innovation would make 1/8",
        above(0.7),
        {network: ratio("errors", network, 128, 16) for network in _NETWORKS},
    )
    lab.judge(
        "If everyone works at the same pace, a larger population tracks the optimum better.",
        "mean of z² at N = 128 ÷ that at 8, on the complete network",
        below(1),
        {"": ratio("pace", "complete", 128, 8)},
    )
    lab.judge(
        "If the total effort is fixed, a population of middling size tracks it best.",
        "mean of z² at N = 8 ÷ that at another size, on the complete network",
        below(1),
        {f"N = {other}": ratio("effort", "complete", 8, other) for other in (1, 128)},
    )
    lab.judge(
        "A large population does better fully connected than on a ring or a star.",
        "mean of z² on the complete network ÷ that on the other, at N = 64",
        below(1),
        {
            f"{network}: {title}": loss(study, "complete", 64).over(loss(study, network, 64))
            for study, title in _TITLES.items()
            for network in ("ring", "star")
        },
    )
    caption = (
        "Means over the last fifth of each chain, with 95% intervals. The diffusion is for small "
        "steps and a nearly uniform population, and these settings show how it fails beyond them."
    )
    lab.show(figure, caption)

"""S2 Fig: the aptitudes that evolve under each of the four algorithms."""

import numpy as np
import pandas as pd

from handaxe.envs.foraging.census import MIDDLES
from handaxe.experiments.analysis.intervals import Estimate, mean_of
from handaxe.experiments.analysis.plots import COLOURS, panels
from handaxe.experiments.reproduction import foragers
from handaxe.experiments.reproduction.claims import above, below
from handaxe.experiments.reproduction.drawing import draw_shares
from handaxe.experiments.reproduction.foragers import AGUILAR, ALGORITHMS, PEAK, STATED
from handaxe.experiments.reproduction.plan import Lab, Size, Specs, reproduction
from handaxe.experiments.veering import GENERALISTS

# PQL's runs are those of the main experiment, and are made once.
_STUDIES = {
    "PQL": "../veering/perceptron",
    "QL": "QL",
    "RQL": "RQL",
    "DRL": "DRL",
    "the control": "control",
}


def _studies(size: Size) -> Specs:
    return {
        _STUDIES["PQL"]: foragers.evolution(size, "perceptron"),
        "QL": foragers.evolution(size, "tabular"),
        "RQL": foragers.evolution(size, "rbm", quick=4),
        "DRL": foragers.evolution(size, "deep", quick=4),
        "control": foragers.evolution(size, "perceptron", quick=12)
        | {"world.neutral_aptitude": True},
    }


def _spread(shares: pd.DataFrame) -> Estimate:
    return mean_of(np.sqrt(shares @ MIDDLES**2 - (shares @ MIDDLES) ** 2))


@reproduction(
    name="aptitudes",
    title="S2 Fig, evolved aptitudes",
    paper=AGUILAR,
    method=f"{STATED} Each algorithm evolves for 5,000 steps under seasons of 50. RQL and DRL "
    "follow the recipes of the authors' simulator.",
    studies=_studies,
)
def aptitudes(lab: Lab) -> None:
    shares = {
        name: foragers.late_shares(lab.runs(study, "late_aptitudes"))
        for name, study in _STUDIES.items()
    }
    figure, grid = panels(4, columns=2, height=2.9, sharey=True)
    control = "control: PQL, with an aptitude that has no effect"
    for panel, (learner, name), colour in zip(grid, ALGORITHMS.items(), COLOURS, strict=False):
        draw_shares(panel, shares["the control"], "0.55", control)
        draw_shares(panel, shares[name], colour, name)
        panel.set_title(f"{name} ({learner}), {len(shares[name])} runs")
    grid[0].set_ylim(bottom=0)
    figure.legend(handles=grid[0].lines[:1], loc="outside upper center")

    generalists = {
        name: mean_of(foragers.share_between(runs, *GENERALISTS)) for name, runs in shares.items()
    }
    lab.judge(
        "Every algorithm gives a clear peak at aptitude 0.5.",
        PEAK,
        above(0),
        {name: foragers.peak(shares[name]) for name in ALGORITHMS.values()},
    )
    lab.untestable(
        "QL has a lower variability than PQL.",
        "That may be the spread of aptitude, or the band of S2 Fig, which we lack. The authors' "
        "plotting script draws it as the standard deviation of each bin over the last 20 records.",
    )
    lab.judge(
        "Aptitude spreads less under QL than under PQL.",
        "difference in the standard deviation of aptitude within a run",
        below(0),
        {"QL − PQL": _spread(shares["QL"]).minus(_spread(shares["PQL"]))},
        "ours",
    )
    for name in ("RQL", "DRL"):
        lab.untestable(
            f"{name} appears to give three modes, with specialists beside the generalists.",
            "Without S2 Fig we cannot tell how large a mode is meant. Aptitude is clipped, so "
            "even drift leaves a spike at each end.",
        )
    lab.judge(
        "The generalists are due to selection, not drift.",
        "difference in the share of generalists",
        above(0),
        {"PQL − control": generalists["PQL"].minus(generalists["the control"])},
        "ours",
    )
    caption = (
        "Aptitudes in the last fifth of the run: means over the runs, with 95% bands. The control "
        "leans to the right because founders start at 0.7, and drift is slow to erase that."
    )
    lab.show(figure, caption)

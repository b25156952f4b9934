"""What the reproductions of the foraging world share."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from handaxe.agents import AUTHORS_RECIPES
from handaxe.envs.foraging.census import MIDDLES
from handaxe.experiments.analysis.intervals import Estimate, mean_of
from handaxe.experiments.analysis.plots import COLOURS
from handaxe.experiments.reproduction.claims import first_zero
from handaxe.experiments.reproduction.plan import Size, Spec, StoredRun
from handaxe.experiments.veering import GENERALISTS

AGUILAR = "Aguilar, Bennati & Helbing (2019)"
# The paper's names for the built-in learners.
ALGORITHMS = {"perceptron": "PQL", "tabular": "QL", "rbm": "RQL", "deep": "DRL"}
STATED = "Its figures were not at hand, so this tests its stated claims."
PEAK = "share of agents in the middle fifth of aptitude − that in the next fullest fifth"
GROUP_COLOURS = {"reactive": COLOURS[1], "perceptron": COLOURS[0]}
BLIND = [0.02, 0.02, 0.02, 0.02, 0.92]  # the theory's policy: the chances of four moves and eating
STEPS, RUNS = 5000, 300  # in each of the paper's experiments


def recipe(learner: str) -> dict[str, Any]:
    """The settings with which the authors' simulator runs this learner."""
    return dict(AUTHORS_RECIPES.get(learner, {}))


def evolution(size: Size, learner: str, quick: int = 24) -> Spec:
    """The paper's main experiment, with so many runs at the quick size."""
    return {
        "learner": learner,
        "learner_settings": recipe(learner),
        "replicates": size.runs(quick, RUNS),
        "steps": size.length(STEPS, 100),
        "record_every": 20,
    }


def late_shares(runs: Iterable[StoredRun]) -> pd.DataFrame:
    """[run, bin of aptitude] The share of agents, from the runs' tables "late_aptitudes"."""
    return pd.DataFrame(
        [run.table["share"].to_numpy() for run in runs], columns=MIDDLES, dtype=float
    )


def share_between(shares: pd.DataFrame, low: float, high: float) -> "pd.Series[float]":
    return shares.iloc[:, slice(*np.searchsorted(MIDDLES, [low, high]))].sum(axis=1)


def rarer_specialists(shares: pd.DataFrame) -> "pd.Series[float]":
    """For each run, the share of the kind of specialist that has fewer agents."""
    low, high = GENERALISTS
    return share_between(shares, 0, low).combine(share_between(shares, high, 1), min)


def peak(shares: pd.DataFrame) -> Estimate:
    """The measure `PEAK`. Unlike a mean aptitude of 0.5, it tells generalists from a split."""
    fifths = [share_between(shares, fifth / 5, (fifth + 1) / 5) for fifth in range(5)]
    return mean_of(fifths.pop(2) - np.max(fifths, axis=0))


def crossing(samples: Mapping[float, ArrayLike]) -> Estimate:
    """Where a measure first rises through 0, from independent runs at each value of a setting.

    The first runs at all values make one curve, the second runs another, and so on. Each curve
    gives one estimate, and there is no interval unless all of them cross.
    """
    curves = zip(*(np.asarray(runs).tolist() for runs in samples.values()), strict=False)
    return mean_of([first_zero(list(samples), curve) for curve in curves])

"""S1 Fig: how the four algorithms learn, adapt and forget."""

from typing import Any

import numpy as np
import pandas as pd

from handaxe.experiments.analysis.intervals import Estimate, mean_of
from handaxe.experiments.analysis.plots import COLOURS, draw_band, panels
from handaxe.experiments.learning_curves import LEARNING_WORLD, learning_curves
from handaxe.experiments.reproduction.claims import above, below
from handaxe.experiments.reproduction.drawing import key_above
from handaxe.experiments.reproduction.foragers import AGUILAR, ALGORITHMS, RUNS, STATED, recipe
from handaxe.experiments.reproduction.plan import Lab, reproduction

_TURN = LEARNING_WORLD.season_length
_END = 2 * _TURN
_MARKS = np.arange(0, _END + 1, 50)
_DEEP_PROBE = 100  # what the authors put on the food's input, where agents see 1
_OLD, _NEW = "would_eat_type_0", "would_eat_type_1"
_TITLES = {
    _OLD: "Share who would eat food type 0",
    _NEW: "Share who would eat food type 1",
    "intake": "Units eaten, for each agent and step",
}


def _curves(lab: Lab, learner: str, **settings: Any) -> pd.DataFrame:
    """A row for each run, and a column for each (measure, step)."""
    table = learning_curves(
        learner,
        replicates=lab.size.runs(24, RUNS),
        after=_MARKS,
        seed=lab.seed_of(learner, settings),
        learner_settings=recipe(learner) | settings,
        probe=_DEEP_PROBE if learner == "deep" else 1,
    )
    return table.pivot(index="replicate", columns="steps")


@reproduction(
    name="learning-curves",
    title="S1 Fig, learning curves",
    paper=AGUILAR,
    method=f"{STATED} A hundred immortal agents look for sparse food, through two seasons of "
    "1,000 steps. An agent would eat if that is strictly its best action on seeing only that food. "
    "RQL and DRL follow the recipes of the authors' simulator, which probes DRL with an input of "
    f"{_DEEP_PROBE}.",
)
def learning(lab: Lab) -> None:
    curves = {name: _curves(lab, learner) for learner, name in ALGORITHMS.items()}
    control = _curves(lab, "perceptron", learning=False)
    figure, row = panels(3, columns=3, width=11, height=3.8)
    for panel, (column, title) in zip(row, _TITLES.items(), strict=True):
        for (learner, name), colour in zip(ALGORITHMS.items(), COLOURS, strict=False):
            draw_band(panel, _MARKS, curves[name][column], colour, f"{name} ({learner})")
        draw_band(panel, _MARKS, control[column], "0.55", "control: learns no actions")
        panel.axvspan(_TURN, _END, color="0.94", zorder=0)
        panel.set(title=title, xlabel="step", xlim=(0, _END))
        panel.set_ylim(0, None if column == "intake" else 1.02)
    key_above(figure, row[0])

    def rises(column: str, start: int) -> dict[str, Estimate]:
        """Averaged over the whole season, so that no choice of a window decides."""
        seasons = {
            name: runs[column].loc[:, start : start + _TURN] for name, runs in curves.items()
        }
        return {
            name: mean_of(np.trapezoid(season, season.columns) / _TURN - season[start])
            for name, season in seasons.items()
        }

    def lead(of: str, estimates: dict[str, Estimate], *rivals: str) -> dict[str, Estimate]:
        return {f"{of} − {name}": estimates[of].minus(estimates[name]) for name in rivals}

    falls = {name: mean_of(runs[_OLD, _TURN] - runs[_OLD, _END]) for name, runs in curves.items()}
    unaided = mean_of(control["intake", _TURN])
    lab.judge(
        "All four algorithms learn to forage.",
        "intake at the end of the first season ÷ that of agents who gain skill alone",
        above(1.25),
        {name: mean_of(runs["intake", _TURN]).over(unaided) for name, runs in curves.items()},
    )
    lab.judge(
        "RQL is the fastest to adapt to a change.",
        "difference in the mean rise of the share who would eat the new food, over its season",
        above(0),
        lead("RQL", rises(_NEW, _TURN), "PQL", "QL", "DRL"),
    )
    lab.judge(
        "RQL forgets the most in the opposite season.",
        "difference in the fall of the share who would eat the old food, over that season",
        above(0),
        lead("RQL", falls, "PQL", "QL", "DRL"),
    )
    lab.judge(
        "DRL learns more slowly than the other networks.",
        "difference in the rise of the share who would eat, averaged over the first season",
        below(0),
        lead("DRL", rises(_OLD, 0), "PQL", "RQL"),
    )
    lab.note(
        "The authors' plotting script draws no curve for QL, so we take “the slowest” to be among "
        "the networks. Ours is flat, as agents hardly ever meet the probe's row of QL's table."
    )
    caption = (
        f"Means over {len(control)} runs, with 95% bands. Food type 1 is in season in the shaded "
        "half. Intake is over the last 100 steps."
    )
    lab.show(figure, caption)

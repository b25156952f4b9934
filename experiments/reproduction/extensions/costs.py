"""At what cost is plasticity lost?"""

import numpy as np

from handaxe import theory
from handaxe.envs import ForagingConfig
from handaxe.experiments.analysis.intervals import margin_text, mean_of
from handaxe.experiments.analysis.plots import COLOURS, PREDICTED, panels
from handaxe.experiments.reproduction.claims import above, below, near
from handaxe.experiments.reproduction.drawing import draw_points, key_above
from handaxe.experiments.reproduction.foragers import BLIND, crossing
from handaxe.experiments.reproduction.plan import Lab, Size, Specs, reproduction

_COSTS = (0, 3, 5, 7, 9, 11, 13, 14, 15, 16, 18, 30)
_COST = "world.parts.plasticity.cost"
_START = 0.05
_SPLIT = 0.25  # of specialization: halfway from generalists to specialists
# In W, the plastic generalist wins while c < 1. W counts successes, each worth one unit of food.
_OF_W = 1 * ForagingConfig().food_energy


def _studies(size: Size) -> Specs:
    spec = {
        "learner": "frozen",
        "learner_settings": {"policy": BLIND},
        "world.parts.plasticity": {"initial": _START, "mutation": 0.02},
        "replicates": size.runs(6, 60),
        "steps": size.length(5000, 100),
        "record_every": 100,
    }
    return {"evolution": spec | {"sweep": {_COST: _COSTS}}}


@reproduction(
    name="plasticity-cost",
    title="At what cost is plasticity lost?",
    method="Skill gain is heritable and costs energy, by the plasticity part. Agents who eat, or "
    "move with probability 0.08, evolve for 5,000 steps under seasons of 50.",
    studies=_studies,
)
def plasticity_cost(lab: Lab) -> None:
    plasticity = lab.late_means("evolution", "mean_plasticity", _COST)
    specialization = lab.late_means("evolution", "specialization", _COST)
    lost = crossing({cost: np.subtract(_START, plasticity[cost]) for cost in _COSTS})
    split = crossing({cost: np.subtract(specialization[cost], _SPLIT) for cost in _COSTS})
    predicted = theory.foraging().critical_cost()

    figure, pair = panels(2, columns=2, height=3.6)
    for panel, found, label in [
        (pair[0], plasticity, "mean plasticity (skill gain)"),
        (pair[1], specialization, "specialization, mean |aptitude − 0.5|"),
    ]:
        points = {cost: mean_of(found[cost]) for cost in _COSTS}
        draw_points(panel, points, COLOURS[0], linestyle="-", label="simulation")
        span = lost.value - lost.margin(), lost.value + lost.margin()
        panel.axvspan(*span, color=COLOURS[0], alpha=0.2, label="lost here, with 95% interval")
        panel.axvline(_OF_W, color=COLOURS[1], label="the threshold in W", **PREDICTED)
        panel.axvline(predicted, color=COLOURS[2], label="that of our theory", **PREDICTED)
        panel.set(xlabel="cost, in energy a step for each unit of plasticity", ylabel=label)
        panel.set_ylim(bottom=0)
    key_above(figure, pair[0])

    where = f"cost at which plasticity falls below its start of {_START}"
    lab.judge(
        "Cheap plasticity evolves, and keeps the population generalist.",
        "specialization",
        below(0.2),
        {f"cost {cost}": mean_of(specialization[cost]) for cost in _COSTS[:2]},
    )
    lab.judge(
        "Dear plasticity gives way to specialists.",
        "specialization",
        above(0.3),
        {f"cost {_COSTS[-1]}": mean_of(specialization[_COSTS[-1]])},
    )
    for source, cost in [("the supplement's W", _OF_W), ("our theory", predicted)]:
        lab.judge(
            f"Plasticity is lost within a quarter of {cost:.3g}, the cost that {source} gives.",
            where,
            near(round(cost, 1), round(cost / 4, 1)),
            {"simulation": lost},
        )
    lab.note(
        "W has plasticity lost at c = 1, in units of foraging success. A success is worth 10 units "
        "of energy, so we read that as a cost of 10. W's plasticity is all the skill ever learned, "
        "and ours is the gain from one success, so the two are only roughly alike.",
        "Our theory's threshold is the cost above which no plastic mutant can invade the "
        "specialists. Neither allows for mutation, which keeps some plasticity at any cost.",
        f"Specialization passes {_SPLIT} at a cost of {margin_text(split.value, split.margin())}.",
    )
    lab.show(figure, "Means over the last fifth of the runs, with 95% intervals.")

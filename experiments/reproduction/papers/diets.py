"""Section H: the diversity of diets, among learners and non-learners."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from handaxe import theory
from handaxe.experiments.analysis.intervals import Estimate, mean_of
from handaxe.experiments.analysis.plots import log_axis, panels
from handaxe.experiments.reproduction.claims import above, below
from handaxe.experiments.reproduction.drawing import draw_points, key_above
from handaxe.experiments.reproduction.foragers import AGUILAR, GROUP_COLOURS, RUNS, STATED, STEPS
from handaxe.experiments.reproduction.plan import GROUPS, Lab, Size, Specs, reproduction

_PHASES = (10, 20, 30, 40, 50)  # steps into a season
_EDGES = np.linspace(0, 1, 8)  # of the bins of a diet's mix
# Each with its title, and whether ln(agents) and ln(foods) count in the most that it can be.
_MEASURES = {
    "among_resources": ("Among resources, h(s)", False, True),
    "within_individual": ("Within individuals, E h(s|g)", False, True),
    "mutual_information": ("Diets differ, h(s) − E h(s|g)", False, True),
    "among_individuals": ("Among individuals, h(g)", True, False),
    "within_resource": ("Within resources, E h(g|s)", True, False),
    "total": ("Total, h(g×s)", True, True),
}


def _studies(size: Size) -> Specs:
    ends = [size.length(STEPS, 100) + phase for phase in _PHASES]
    replicates = size.runs(6, RUNS // len(_PHASES))
    spec = {"replicates": replicates, "record_every": 100, "keep": ["individuals"]}
    return {"snapshots": spec | {"sweep": {"learner": list(GROUPS), "steps": ends}}}


@reproduction(
    name="diversity",
    title="Section H, the diversity of diets",
    paper=AGUILAR,
    method=f"{STATED} After 5,000 steps, runs stop at five points of the next season. A diet is "
    "all that an agent who is then alive has eaten.",
    studies=_studies,
)
def diversity(lab: Lab) -> None:
    found: dict[tuple[str, int], list[theory.Diversity]] = defaultdict(list)
    eaters: dict[tuple[str, int], list[int]] = defaultdict(list)
    mixes: dict[str, list[NDArray[np.float64]]] = defaultdict(list)
    for run in lab.runs("snapshots", "individuals"):
        learner, phase = run.settings["learner"], run.settings["steps"] % 100
        diets = run.table[["eaten_0", "eaten_1"]].to_numpy()
        diets = diets[diets.any(axis=1)]
        found[learner, phase].append(theory.diversity(diets))
        eaters[learner, phase].append(len(diets))
        mixes[learner].append(np.histogram(diets[:, 0] / diets.sum(axis=1), _EDGES)[0] / len(diets))

    def by_phase(learner: str, measure: str, relative: bool = False) -> dict[int, Estimate]:
        means = {}
        for phase in _PHASES:
            values = np.array([getattr(run, measure) for run in found[learner, phase]])
            _, of_agents, of_foods = _MEASURES[measure]
            greatest = of_agents * np.log(eaters[learner, phase]) + of_foods * np.log(2)
            means[phase] = mean_of(values / greatest if relative else values)
        return means

    figure, grid = panels(6, columns=3, height=2.9)
    for panel, (measure, (title, _, _)) in zip(grid, _MEASURES.items(), strict=True):
        for learner, name in GROUPS.items():
            points = by_phase(learner, measure, relative=True)
            draw_points(panel, points, GROUP_COLOURS[learner], linestyle="-", label=name)
        panel.set(title=title, xlabel="steps into the season", xticks=_PHASES)
    figure.supylabel("entropy ÷ the most that it could be", fontsize="medium")
    key_above(figure, grid[0])

    histogram, (panel,) = panels(1, width=7, height=3.4)
    middles = (_EDGES[1:] + _EDGES[:-1]) / 2
    for learner, name in GROUPS.items():
        shares = np.reshape(mixes[learner], (-1, middles.size)).T
        points = dict(zip(middles, map(mean_of, shares), strict=True))
        draw_points(panel, points, GROUP_COLOURS[learner], linestyle="-", label=name)
    panel.set(
        xlabel="share of food type 0 in an agent's diet", ylabel="share of agents", xlim=(0, 1)
    )
    log_axis(panel, "y")
    panel.legend()

    def difference(measure: str) -> dict[str, Estimate]:
        """The phases weigh the same, and the runs of each are independent of the others'."""
        total = Estimate(0, 0)
        for phase in _PHASES:
            learners, others = (by_phase(name, measure)[phase] for name in reversed(GROUPS))
            total = total.minus(others.minus(learners))
        return {"mean over the season": total.over(len(_PHASES))}

    lab.judge(
        "Learners have more mixed diets than non-learners.",
        "learners' − non-learners' E h(s|g)",
        above(0),
        difference("within_individual"),
        "ours",
    )
    lab.judge(
        "Learners' diets differ less from each other.",
        "learners' − non-learners' h(s) − E h(s|g)",
        below(0),
        difference("mutual_information"),
        "ours",
    )
    lab.judge(
        "Learners share each food more evenly.",
        "learners' − non-learners' E h(g|s)",
        above(0),
        difference("within_resource"),
        "ours",
    )
    lab.note(
        "The supplement defines these measures and gives no results. The claims are what its "
        "Table G implies, if learners are generalists and non-learners specialists.",
        "The claims are in nats. An agent who ate both foods equally would have h(s|g) = 0.69.",
    )
    lab.show(
        figure, "Entropies of who (g) ate which food (s): means over runs, with 95% intervals."
    )
    lab.show(histogram, "How mixed the diets of single agents are. Note the logarithmic scale.")

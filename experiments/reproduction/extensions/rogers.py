"""Rogers' paradox: do copiers invade innovators without raising the mean fitness?"""

from collections import defaultdict

from handaxe.envs.core.names import name_of
from handaxe.experiments.analysis.intervals import Estimate, margin_text, mean_of
from handaxe.experiments.analysis.plots import COLOURS, PREDICTED, panels
from handaxe.experiments.analysis.windows import late_start
from handaxe.experiments.reproduction.claims import above, near
from handaxe.experiments.reproduction.drawing import draw_points, key_above
from handaxe.experiments.reproduction.plan import Lab, Size, Specs, reproduction
from handaxe.experiments.reproduction.rogers import Strategies

_DRIFTS, _FAST = (0.03, 0.1, 0.2, 0.5), 0.5
_DRIFT, _STRATEGIES = "world.parts.tools.optimum_drift", f"world.parts.{name_of(Strategies)}"
_ARMS: Specs = {
    "innovators": {f"{_STRATEGIES}.switching": 0.0},
    "random": {"world.parts.tools.copying": "random"},
    "payoff": {},
}
_LABELS = {"random": "copiers at random", "payoff": "copiers by payoff"}
_TOOLS = {"dimensions": 2, "step_size": 0.4, "cost": 2.0, "inherited": False}
_TOOLS |= {"innovation_mutation": 0, "copying_mutation": 0}
# Food never runs out and needs no skill, so foragers affect each other only by being copied.
_WORLD = {"size": 10, "food_sources": 100, "max_food": 10**6, "success_exponent": 0}
_WORLD |= {"fixed_season": 0, "initial_population": 500, "max_population": 500}


def _studies(size: Size) -> Specs:
    steps = size.length(4000, 5)
    spec = {
        "learner": "frozen",
        "learner_settings": {"policy": [0, 0, 0, 0, 1.0]},
        "world": _WORLD,
        "world.parts": {"tools": _TOOLS, "mixing": {}},
        f"{_STRATEGIES}.switching": Strategies.switching,
        "replicates": size.runs(8, 60),
        "steps": steps,
        "record_every": steps // 5,
        "sweep": {_DRIFT: _DRIFTS},
    }
    return {arm: spec | changes for arm, changes in _ARMS.items()}


@reproduction(
    name="rogers",
    title="Rogers' paradox",
    method="500 foragers always eat, and are mixed after each step. Each is born with a naive tool "
    "of two traits. An innovator makes a trial in each step, at a fifth of a meal's energy, and a "
    "copier looks at a neighbour's tool for nothing. One child in 500 is of the other kind. The "
    "population stays at its cap, so fitness is the birth rate. A pilot chose these settings.",
    studies=_studies,
)
def rogers(lab: Lab) -> None:
    shares: dict[tuple[str, float], list[float]] = defaultdict(list)
    births: dict[tuple[str, float], list[float]] = defaultdict(list)
    for arm in _ARMS:
        for run in lab.runs(arm):
            totals = run.table[run.table["step"] >= late_start(run.settings["steps"])]
            born, lived = (totals[name].diff().sum() for name in ("births", "agent_steps"))
            births[arm, run.settings[_DRIFT]].append(born / lived)
            shares[arm, run.settings[_DRIFT]].append(run.summary["late_mean_copier"])

    def share(arm: str, drift: float) -> Estimate:
        return mean_of(shares[arm, drift])

    def fitness(arm: str, drift: float) -> Estimate:
        return mean_of(births[arm, drift]).over(mean_of(births["innovators", drift]))

    figure, pair = panels(2, columns=2, height=3.6)
    for panel, measure, level, label in [
        (pair[0], share, 0.5, "share of copiers"),
        (pair[1], fitness, 1, "birth rate ÷ that of innovators alone"),
    ]:
        panel.axhline(level, color="0.4", label="if copying made no difference", **PREDICTED)
        for (arm, name), colour in zip(_LABELS.items(), COLOURS[1::-1], strict=True):
            points = {drift: measure(arm, drift) for drift in _DRIFTS}
            draw_points(panel, points, colour, linestyle="-", label=name)
        panel.set(xlabel="drift of the optimum in a step", ylabel=label)
    pair[0].set_ylim(0, 1.03)
    key_above(figure, pair[0])

    slow = [drift for drift in _DRIFTS if drift < _FAST]
    ratio = "births for each agent-step ÷ those of innovators alone"
    lab.judge(
        "Copiers invade innovators, while the optimum drifts by up to half of a trial's step.",
        "share of copiers, which switching alone would bring to a half",
        above(0.5),
        {f"{_LABELS[arm]}, drift {d}": share(arm, d) for arm in _LABELS for d in slow},
    )
    lab.judge(
        "Those who copy at random leave the mean fitness as it was (Rogers' paradox).",
        ratio,
        near(1, 0.05),
        {f"drift {drift}": fitness("random", drift) for drift in _DRIFTS},
    )
    lab.judge(
        "At those drifts, copying by payoff escapes the paradox.",
        ratio,
        above(1.05),
        {f"drift {drift}": fitness("payoff", drift) for drift in slow},
    )
    fast = fitness("payoff", _FAST)
    found = margin_text(fast.value, fast.margin())
    lab.note(
        f"At a drift of {_FAST}, copiers by payoff multiply the birth rate by {found}. A naive "
        "tool is always equally far from the optimum, so under fast drift a newborn's is worth "
        "copying, and copiers need innovators less."
    )
    lab.show(figure, "Means over the last fifth of each run, with 95% intervals.")

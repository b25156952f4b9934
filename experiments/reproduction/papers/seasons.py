"""The main experiments: learners and non-learners, under short seasons and under long ones."""

import numpy as np
import pandas as pd

from handaxe.experiments.analysis.intervals import Estimate, mean_of
from handaxe.experiments.analysis.plots import COLOURS, panels
from handaxe.experiments.evolution import mean_between
from handaxe.experiments.reproduction import foragers
from handaxe.experiments.reproduction.claims import above, below
from handaxe.experiments.reproduction.drawing import draw_course, draw_shares
from handaxe.experiments.reproduction.foragers import AGUILAR, GROUP_COLOURS, PEAK, RUNS, STATED
from handaxe.experiments.reproduction.plan import GROUPS, Lab, Size, Specs, reproduction
from handaxe.experiments.veering import GENERALISTS, draw_pooled_aptitudes

_ARMS = {
    "non-learners": {"learner": "reactive", "world.skill_gain": 0},
    "learn actions": {"learner": "perceptron", "world.skill_gain": 0},
    "learn actions and skill": {"learner": "perceptron", "world.skill_gain": 0.2},
}
_ARM_COLOURS = dict(zip(_ARMS, (COLOURS[1], COLOURS[2], COLOURS[0]), strict=True))


def _short_seasons(size: Size) -> Specs:
    return {learner: foragers.evolution(size, learner) for learner in GROUPS}


@reproduction(
    name="veering",
    title="The veering effect, under short seasons",
    paper=AGUILAR,
    method=f"{STATED} Non-learners and perceptron learners evolve for 5,000 steps, with seasons "
    "of 50. Each run gives one value, its mean over every step of the last fifth.",
    studies=_short_seasons,
)
def veering(lab: Lab) -> None:
    figure, (course, ending) = panels(2, columns=2, height=3.6)
    pooled: dict[str, pd.DataFrame] = {}
    shares, specialization = {}, {}
    for learner, name in GROUPS.items():
        shares[name] = foragers.late_shares(lab.runs(learner, "late_aptitudes"))
        title = f"{name}, {len(shares[name])} runs"
        for run in lab.runs(learner, "aptitude_histogram"):
            agents = run.table.pivot(index="step", columns="aptitude", values="agents")
            pooled[title] = pooled.get(title, 0) + agents
        runs = list(lab.runs(learner, "averages"))
        specialization[name] = mean_of([run.summary["late_specialization"] for run in runs])
        tables = [run.table for run in runs]
        draw_course(course, tables, "specialization", GROUP_COLOURS[learner], name)
        draw_shares(ending, shares[name], GROUP_COLOURS[learner], name)
    course.set(xlabel="step", ylabel="specialization, mean |aptitude − 0.5|", ylim=(0, 0.45))
    course.legend(loc="center right")
    ending.set_title("The last fifth of the run")

    low, high = GENERALISTS
    learners, others = shares["learners"], shares["non-learners"]
    generalists = f"share of agents with an aptitude from {low} to {high}"
    lab.judge(
        "Non-learners evolve into specialists.",
        generalists,
        below(0.5),
        {"non-learners": mean_of(foragers.share_between(others, low, high))},
    )
    lab.judge(
        "Both kinds of specialist live side by side.",
        "share of the rarer kind in a run",
        above(0.1),
        {"non-learners": mean_of(foragers.rarer_specialists(others))},
    )
    lab.judge(
        "Learners evolve into generalists.",
        generalists,
        above(0.5),
        {"learners": mean_of(foragers.share_between(learners, low, high))},
    )
    lab.judge(
        "The learners' aptitude peaks at 0.5.",
        PEAK,
        above(0.1),
        {"learners": foragers.peak(learners)},
    )
    lab.judge(
        "Learning changes the outcome of evolution.",
        "specialization of non-learners − that of learners",
        above(0.1),
        {"short seasons": specialization["non-learners"].minus(specialization["learners"])},
    )
    lab.show(draw_pooled_aptitudes(pooled), "Inherited aptitude over time, pooled over the runs.")
    lab.show(figure, "Means over the runs, with 95% bands.")


def _season(size: Size) -> int:
    return size.length(3000, 100)


def _long_seasons(size: Size) -> Specs:
    spec = {
        "replicates": size.runs(16, RUNS),
        "steps": 2 * _season(size),
        "record_every": 100,
        "world": {"season_length": _season(size), "max_age": 3000},
    }
    return {"arms": spec | {"cases": list(_ARMS.values())}}


@reproduction(
    name="long-season",
    title="The speed of evolution, under long seasons",
    paper=AGUILAR,
    method=f"{STATED} Non-learners and two kinds of perceptron learner evolve through two seasons "
    "of 3,000 steps. The faster aptitude follows the seasons, the better it suits them on average.",
    studies=_long_seasons,
)
def long_season(lab: Lab) -> None:
    season = _season(lab.size)
    averages: dict[str, list[pd.DataFrame]] = {name: [] for name in _ARMS}
    for run in lab.runs("arms", "averages"):
        averages[list(_ARMS)[run.condition]].append(run.table)
    figure, pair = panels(2, columns=2, height=3.6, sharey=True)
    titles = {"mean_aptitude": "Inherited aptitude", "mean_skill": "Skill, after learning"}
    for panel, (column, title) in zip(pair, titles.items(), strict=True):
        for name, colour in _ARM_COLOURS.items():
            draw_course(panel, averages[name], column, colour, name)
        panel.axvspan(season, 2 * season, color="0.94", zorder=0)
        panel.set(title=title, xlabel="step", xlim=(0, 2 * season), ylim=(0, 1))
    pair[0].set_ylabel("mean, for food type 0")
    pair[0].legend(loc="lower left")

    def suited(name: str, since: int = 0) -> list[list[float]]:
        """[season, run] The mean aptitude for the season's food, from so many steps into it."""
        return [
            [
                abs(food - mean_between(run, start + since, start + season)["mean_aptitude"])
                for run in averages[name]
            ]
            for food, start in enumerate((0, season))
        ]

    def lead(name: str) -> dict[str, Estimate]:
        learners, others = (mean_of(np.mean(suited(arm), axis=0)) for arm in (name, "non-learners"))
        return {name: learners.minus(others)}

    speed = "mean aptitude for the food in season, over the whole run − that of non-learners"
    lab.judge(
        "Learning the skill slows evolution down.",
        speed,
        below(0),
        lead("learn actions and skill"),
    )
    lab.untestable(
        "Another kind of learning speeds it up.",
        "We lack the paper's main text. The authors' plotting script shows that this arm is a "
        "perceptron too, but it was built with flags that are not published.",
    )
    lab.judge(
        "Learning actions alone speeds it up.", speed, above(0), lead("learn actions"), "ours"
    )
    lab.judge(
        "All end as specialists in the season's food.",
        "mean aptitude for that food, in the last tenth of the season",
        above(GENERALISTS[1]),
        {
            f"{name}, season {number}": mean_of(runs)
            for name in _ARMS
            for number, runs in enumerate(suited(name, season * 9 // 10), 1)
        },
        "ours",
    )
    caption = "Means over the runs, with 95% bands. Food type 1 is in season in the shaded half."
    lab.show(figure, caption)

"""Three models of social learning, each beside its exact answer."""

import math

import numpy as np

from handaxe.experiments.analysis.intervals import exactly, margin_text, mean_of
from handaxe.experiments.analysis.plots import COLOURS, PREDICTED, log_axis, panels
from handaxe.experiments.reproduction.claims import above, below, near
from handaxe.experiments.reproduction.classics.baldwin import GENERATIONS, MODELS
from handaxe.experiments.reproduction.classics.models import Henrich, RamLibermanFeldman, Rogers
from handaxe.experiments.reproduction.drawing import draw_points, key_above
from handaxe.experiments.reproduction.plan import Lab, Size, Specs, reproduction

_CAPTION = "Means over runs, with 95% intervals."
_ROGERS, _COSTS = f"{MODELS}:Rogers", (0.1, 0.15, 0.2, 0.3, 0.4)
_SIZE, _SIZES = "world.initial_population", (1, 3, 10, 30, 60, 120, 300, 1000)
_VERTICAL, _RATES = f"{MODELS}:RamLibermanFeldman.vertical", (0.1, 0.3, 0.5, 0.7, 0.9)


def _rogers_studies(size: Size) -> Specs:
    spec = GENERATIONS | {_SIZE: 2000, "steps": size.length(1000, 5)}
    swept = {f"{_ROGERS}.shared": False, "sweep": {f"{_ROGERS}.cost": _COSTS}}
    return {
        "costs": spec | swept | {"replicates": size.runs(25, 300)},
        "shared": spec | {_ROGERS: {}, "replicates": size.runs(30, 300)},
    }


def _social_share(cost: float) -> float:
    gain = Rogers.benefit * Rogers.accuracy
    return (cost - gain * (1 - Rogers.stability)) / (cost * Rogers.stability)


def _fitness_alone(cost: float) -> float:
    return 1 + Rogers.benefit * Rogers.accuracy - cost


@reproduction(
    name="rogers-paradox",
    title="Social learning does not raise mean fitness",
    paper="Rogers (1988)",
    classic=True,
    method="The model is that of Mesoudi's tutorial. The right behaviour pays b = 1, and is still "
    "right a generation later with chance v = 0.9. Individual learners pay c, and find it with "
    "chance p = 0.5. Social learners copy anyone of the last generation. There are 2,000, for "
    "1,000 generations. As in the formula, each copy goes out of date independently.",
    studies=_rogers_studies,
)
def rogers_paradox(lab: Lab) -> None:
    figure, pair = panels(2, columns=2, height=3.4)
    costs = np.linspace(_COSTS[0], _COSTS[-1])
    for panel, column, label, formula, statement in [
        (
            pair[0],
            "share_social_1",
            "share of social learners",
            _social_share,
            "Social learners settle at a share of (c − b·p·(1 − v))/(c·v).",
        ),
        (
            pair[1],
            "mean_payoff",
            "mean fitness",
            _fitness_alone,
            "Mean fitness is then 1 + b·p − c, as it is without them.",
        ),
    ]:
        runs = lab.late_means("costs", column, f"{_ROGERS}.cost")
        points = {cost: mean_of(runs[cost]) for cost in _COSTS}
        draw_points(panel, points, COLOURS[0], label="simulation")
        panel.plot(costs, list(map(formula, costs)), color="0.2", label="formula", **PREDICTED)
        panel.set(xlabel="cost of individual learning, c", ylabel=label)
        gaps = {f"c = {cost}": points[cost].minus(exactly(formula(cost))) for cost in _COSTS}
        lab.judge(statement, f"{label}, less the formula's", near(0, 0.03), gaps)
    key_above(figure, pair[0])
    lab.show(figure, "Means over the last fifth of the runs, with 95% intervals.")

    late = [run.table[len(run.table) // 5 :] for run in lab.runs("shared", "averages")]
    lab.judge(
        "Nor does fitness rise where all share one environment, which changes at random.",
        "geometric mean over time of mean fitness, at c = 0.2",
        near(_fitness_alone(Rogers.cost), 0.03),
        {"shared": mean_of([np.exp(np.log(table["mean_payoff"]).mean()) for table in late])},
    )
    share = mean_of([table["share_social_1"].mean() for table in late])
    lab.note(
        f"In that shared environment social learners have a mean share of "
        f"{margin_text(share.value, share.margin())}, and not the formula's "
        f"{_social_share(Rogers.cost):.3f}, since their success then swings over time."
    )


def _henrich_studies(size: Size) -> Specs:
    spec = GENERATIONS | {f"{MODELS}:Henrich": {}, "steps": size.length(1000, 5)}
    return {"sizes": spec | {"replicates": size.runs(40, 300), "sweep": {_SIZE: _SIZES}}}


def _change_of_skill(population: float) -> float:
    return Henrich.spread * (np.euler_gamma + math.log(population)) - Henrich.loss


@reproduction(
    name="henrich",
    title="Small populations lose their skills",
    paper="Henrich (2004)",
    classic=True,
    method="The model is that of Mesoudi's tutorial. All N copy the most skilled of the last "
    "generation, and get that skill less α = 5, plus Gumbel noise of scale β = 1, for 1,000 "
    "generations.",
    studies=_henrich_studies,
)
def henrich(lab: Lab) -> None:
    changes = {
        population: mean_of([run.table["mean_mastery"].diff().mean() for run in runs])
        for population, runs in lab.by_settings("sizes", "averages", _SIZE).items()
    }
    critical = math.exp(Henrich.loss / Henrich.spread - np.euler_gamma)

    figure, (panel,) = panels(1, width=6, height=3.6)
    draw_points(panel, changes, COLOURS[0], label="simulation")
    panel.plot(_SIZES, list(map(_change_of_skill, _SIZES)), "0.2", label="formula", **PREDICTED)
    panel.axvline(critical, color=COLOURS[1], label=f"critical size, {critical:.0f}", **PREDICTED)
    log_axis(panel, "x")
    panel.set(xlabel="population, N", ylabel="change of mean skill in a generation")
    panel.legend()
    lab.show(figure, _CAPTION)

    measure = "change of mean skill in a generation"
    lab.judge(
        "Mean skill changes by −α + β·(0.5772 + ln N) in a generation.",
        f"{measure}, less the formula's",
        near(0, 0.05),
        {f"N = {n}": change.minus(exactly(_change_of_skill(n))) for n, change in changes.items()},
    )
    lab.judge(
        "Skill is lost below N = exp(α/β − 0.5772).",
        measure,
        below(0),
        {f"N = {n}": change for n, change in changes.items() if n < critical},
    )
    lab.judge(
        "Above that size it accumulates.",
        measure,
        above(0),
        {f"N = {n}": change for n, change in changes.items() if n > critical},
    )


def _oblique_studies(size: Size) -> Specs:
    spec = GENERATIONS | {_SIZE: 2000, "steps": size.length(500, 10)}
    return {"rates": spec | {"replicates": size.runs(30, 300), "sweep": {_VERTICAL: _RATES}}}


def _share_as_season_begins(vertical: float) -> float:
    high, low = RamLibermanFeldman.in_season, RamLibermanFeldman.out_of_season
    root = math.sqrt((1 - vertical) ** 2 * (high - low) ** 2 + 4 * high * low)
    return 0.5 - (high + low - root) / (2 * (2 - vertical) * (high - low))


@reproduction(
    name="ram-liberman-feldman",
    title="Learning from parents or from others, as the seasons turn",
    paper="Ram, Liberman & Feldman (2018)",
    classic=True,
    method="A child has its parent's custom with chance ρ, and else that of any adult, before "
    "selection. The custom in season has fitness W = 1 and the other w = 0.1, and the season turns "
    "in every generation. There are 2,000, for 500 generations, of which the later half count.",
    studies=_oblique_studies,
)
def oblique(lab: Lab) -> None:
    shares, rarest = {}, {}
    for rate, runs in lab.by_settings("rates", "averages", _VERTICAL).items():
        late = [
            run.table.set_index("step")["share_custom_1"][len(run.table) // 2 :] for run in runs
        ]
        shares[rate] = mean_of([share[share.index % 2 == 1].mean() for share in late])
        rarest[f"ρ = {rate}"] = mean_of([min(share.min(), 1 - share.max()) for share in late])

    figure, (panel,) = panels(1, width=6, height=3.6)
    rates = np.linspace(0, 1)
    draw_points(panel, shares, COLOURS[0], label="simulation")
    panel.plot(
        rates, list(map(_share_as_season_begins, rates)), "0.2", label="formula", **PREDICTED
    )
    panel.set(xlabel="chance of learning from the parent, ρ")
    panel.set(ylabel="share of a custom as its season begins")
    panel.legend()
    lab.show(figure, _CAPTION)

    lab.judge(
        "Neither custom is lost: the polymorphism is protected.",
        "the least share that either custom has in a run",
        above(0.05),
        rarest,
    )
    lab.judge(
        "As its season begins, a custom has the share of the paper's unique equilibrium.",
        "that share, less the formula's",
        near(0, 0.02),
        {f"ρ = {r}": shares[r].minus(exactly(_share_as_season_begins(r))) for r in shares},
    )

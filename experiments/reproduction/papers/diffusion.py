"""Eqs. 3, 5 and 6, A-14 and A-21: how the distance moves while steps are small."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from handaxe import theory
from handaxe.experiments.analysis.intervals import Estimate, mean_of
from handaxe.experiments.analysis.plots import COLOURS, panels
from handaxe.experiments.improvement import improve
from handaxe.experiments.reproduction.claims import Source, below, near
from handaxe.experiments.reproduction.drawing import DIFFUSION, draw_points, overlay_key
from handaxe.experiments.reproduction.plan import LEHMANN, Lab, reproduction

_TRIALS = 12  # a two-hundredth of the relaxation time, so that the drift hardly changes
_CHAINS = 50_000  # in a batch
_NEAR, _BARRIER, _FAR = 1, 2.1, 4  # the barrier is that of ten traits


class _Learner(NamedTuple):
    """Each has λe = 1, and a variance of about 0.0002 a trial."""

    process: str
    settings: dict[str, Any]
    variance: float  # b as printed; in a population, for one innovation of the μN in a time step

    def drift(self, distance: Any) -> Any:
        return self.variance * ((self.settings["dimensions"] - 1) / (2 * distance) - distance)


def _gaussian(process: str, step: float, **settings: Any) -> _Learner:
    variance = step**2 / (2 * settings.get("population", 1))
    return _Learner(process, {"dimensions": 10, "step_size": step} | settings, variance)


def _fictitious(dimensions: int, radius: float) -> _Learner:
    settings = {"dimensions": dimensions, "sensitivity": 0.5, "accuracy": 0.25, "radius": radius}
    return _Learner("fictitious", settings, radius**2 / 6)


_OF_FIVE = {"population": 5, "insight": 0.5 * 0.045**2}
_LEARNERS = {
    "one trait": _gaussian("trial_and_error", 0.02, dimensions=1, sensitivity=1),
    "blind": _gaussian("trial_and_error", 0.02, sensitivity=1),
    "with insight": _gaussian("trial_and_error", 0.02, sensitivity=0.5, insight=0.5 * 0.02**2),
    "copying by payoff": _gaussian("social", 0.045, sensitivity=0.1, **_OF_FIVE),
    "copying at random": _gaussian("social", 0.045, sensitivity=0.5, copying="random", **_OF_FIVE),
    "fictitious, one trait": _fictitious(1, 0.035),
    "fictitious": _fictitious(10, 0.07),
}
_PANELS = {
    "Eq. 3, trial and error": ("one trait", "blind", "with insight"),
    "Eq. 5, fictitious learning": ("fictitious, one trait", "fictitious"),
    "Eq. 6, a population of 5": ("copying by payoff", "copying at random"),
}


class _Moments(NamedTuple):
    drift: Estimate
    variance: Estimate


def _moments(lab: Lab, name: str, distance: float) -> _Moments:
    process, settings, _ = _LEARNERS[name]
    run = improve(
        process,
        trials=_TRIALS,
        record_every=_TRIALS,
        chains=lab.size.length(_CHAINS * lab.size.batches),
        start=distance,
        seed=lab.seed_of(name, distance),
        **settings,
    )
    changes = run.distances[:, -1] - distance
    return _Moments(mean_of(changes / _TRIALS), mean_of((changes - changes.mean()) ** 2 / _TRIALS))


def _first_trials(lab: Lab) -> Figure:
    moments = {
        name: {z: _moments(lab, name, z) for z in (_NEAR, _BARRIER, _FAR)} for name in _LEARNERS
    }
    figure, row = panels(3, columns=3, width=10.5, height=3.8, sharey=True)
    smooth = np.linspace(0.8, 4.4, 100)
    for panel, (title, names) in zip(row, _PANELS.items(), strict=True):
        for name, colour in zip(names, COLOURS, strict=False):
            learner = _LEARNERS[name]
            points = {z: moment.drift.over(learner.variance) for z, moment in moments[name].items()}
            panel.plot(smooth, learner.drift(smooth) / learner.variance, color=colour, **DIFFUSION)
            draw_points(panel, points, colour, label=name)
        panel.axhline(0, color="0.4", linewidth=0.8)
        panel.set(title=title, xlabel="distance z")
        panel.legend(loc="upper right")
    row[0].set_ylabel("mean change in a trial ÷ the printed b")
    overlay_key(figure, exact=None)

    def ratios(names: Iterable[str], scale: float = 1) -> dict[str, Estimate]:
        found = {}
        for name in names:
            learner = _LEARNERS[name]
            # A ratio needs a drift that is well away from 0.
            for z in (_FAR,) if learner.settings["dimensions"] == 1 else (_NEAR, _FAR):
                drift, variance = moments[name][z]
                found[f"{name}, drift at z = {z}"] = drift.over(scale * learner.drift(z))
                found[f"{name}, variance at z = {z}"] = variance.over(scale * learner.variance)
        return found

    def matches(statement: str, found: dict[str, Estimate], source: Source = "paper") -> None:
        lab.judge(statement, "simulated ÷ predicted", near(1, 0.1), found, source)

    lone, _, populations = _PANELS.values()
    imagined = _LEARNERS["fictitious"]
    balance = {
        f"a ÷ b at z = {z}": moment.drift.over(moment.variance).over(
            imagined.drift(z) / imagined.variance
        )
        for z, moment in moments["fictitious"].items()
        if z != _BARRIER
    }
    single = moments["fictitious, one trait"][_FAR].drift
    doubled = {f"z = {_FAR}": single.over(2 * _LEARNERS["fictitious, one trait"].drift(_FAR))}
    matches("Eq. 3 gives the drift and variance of trial and error.", ratios(lone))
    lab.judge(
        "With one trait, the mean change points to the optimum.",
        "mean change in a trial ÷ b",
        below(0),
        {
            f"z = {z}": moment.drift.over(_LEARNERS["one trait"].variance)
            for z, moment in moments["one trait"].items()
        },
    )
    matches(
        "Eq. 5 gives those of fictitious learning in one trait, as it is derived.",
        ratios(["fictitious, one trait"]),
    )
    matches("In ten traits, Eq. 5 gives the balance of drift and variance.", balance)
    matches("In ten traits, Eq. 5 also gives their size.", ratios(["fictitious"]))
    matches("Eq. 6 gives the drift and variance of a population.", ratios(populations))
    matches("The drift of Eqs. B-24 and B-25 has the factor 2/6.", doubled, "misprint")
    matches(
        "In n traits, both are 3/(n + 2) of those of Eq. 5.",
        ratios(["fictitious"], 3 / 12),
        "ours",
    )
    return figure


def _transients(lab: Lab) -> Figure:
    figure, (approach, traits) = panels(2, columns=2, height=3.6)
    chains = lab.size.length(1500 * lab.size.batches)
    settings = _LEARNERS["blind"].settings
    law, smooth = theory.trial_and_error(**settings), np.linspace(50, 5000, 25)
    moments = {}
    for start, colour in zip((0.5, 5), COLOURS, strict=False):
        run = improve(
            "trial_and_error",
            trials=5000,
            record_every=500,
            chains=chains,
            start=start,
            seed=lab.seed_of("transient", start),
            **settings,
        )
        reached = dict(zip(run.trials.tolist(), run.distances.T, strict=True))
        for trials in (500, 2000, 5000):
            predicted, where = law.transient(start, trials), f"from z = {start}, trial {trials}"
            squares = (reached[trials] - reached[trials].mean()) ** 2
            moments[f"mean {where}"] = mean_of(reached[trials]).over(predicted.mean())
            moments[f"variance {where}"] = mean_of(squares).over(predicted.var())
        means = [law.transient(start, trials).mean() for trials in smooth]
        approach.plot(smooth, means, color=colour, **DIFFUSION)
        points = {trials: mean_of(distances) for trials, distances in reached.items()}
        draw_points(approach, points, colour, label=f"from z = {start}")
    approach.set(title="Eq. A-21, ten traits", xlabel="trial", ylabel="mean distance")
    approach.legend()

    signed, times = {}, (0, 100, 200, 400, 700, 1000)
    traits.plot(smooth / 5, np.exp(-(0.1**2) * smooth / 10), color="0.4", **DIFFUSION)
    for count, colour in zip((1, 10), COLOURS[2:], strict=False):
        points = {}
        for trials in times:
            run = improve(
                "trial_and_error",
                trials=trials,
                record_every=times[-1],
                chains=max(chains // count, 2),
                start=np.full(count, 2.0),
                radial=False,
                seed=lab.seed_of("signed", count, trials),
                dimensions=count,
                sensitivity=1,
                step_size=0.1,
            )
            points[trials] = mean_of(run.positions.mean(axis=(1, 2)) / 2)
        draw_points(traits, points, colour, label=f"n = {count}")
        signed[f"n = {count}"] = points[times[-1]]
    traits.set(title="Eq. A-14", xlabel="trial", ylabel="mean of a trait ÷ its start")
    traits.legend()
    overlay_key(figure, exact=None)
    lab.judge(
        "Eq. A-21 gives the law of the distance on its way.",
        "simulated ÷ predicted",
        near(1, 0.1),
        moments,
    )
    lab.judge(
        "Each trait converges to the optimum on average.",
        "signed mean of a trait after 1,000 trials ÷ its start",
        near(0, 0.05),
        signed,
    )
    return figure


@reproduction(
    name="diffusion",
    title="Eqs. 3, 5, 6 and A-21, the way to the barrier",
    paper=LEHMANN,
    method="The equations assume small steps, so the steps here are small. Many independent chains "
    f"start at one distance, and their first {_TRIALS} trials give the drift and the variance.",
)
def diffusions(lab: Lab) -> None:
    lab.show(
        _first_trials(lab),
        "The mean change of the distance, in ten traits unless one is named. λe is 1.",
    )
    lab.show(
        _transients(lab), "Blind trial and error at λ = 1, with σ = 0.02 (left) and 0.1 (right)."
    )
    lab.note(
        "Appendix B derives Eq. 5 for one trait, and calls the step to many traits heuristic. A "
        "trial in a ball of n traits moves each of them less, which slows the clock by (n + 2)/3. "
        "The barrier and the stationary law do not depend on the clock.",
        "With one trait the mean of the trait goes to 0, while its mean distance stays 1/√(πλ).",
    )

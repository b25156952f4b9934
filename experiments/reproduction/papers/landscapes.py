"""Appendix D: two traits, on landscapes that are not spherical."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.integrate import cumulative_trapezoid, trapezoid

from handaxe import theory
from handaxe.experiments.analysis.intervals import Estimate, mean_of
from handaxe.experiments.analysis.plots import COLOURS, draw_band, log_axis, panels
from handaxe.experiments.improvement import improve
from handaxe.experiments.reproduction.claims import above, first_zero, near
from handaxe.experiments.reproduction.plan import LEHMANN, Lab, Size, Specs, reproduction

# The appendix names no settings, so we take those of the paper's Fig. 7.
_PAPERS: dict[str, Any] = {"sensitivity": 10, "step_size": 0.1}
_CARELESS: dict[str, Any] = {"sensitivity": 2, "step_size": 0.5}  # for long runs, of our own
# The first β of each family makes it spherical.
_SHAPES = {"coupled": (0, 0.5, 0.9), "weighted": (0.5, 0.7, 0.9), "norm": (2, 4, 8)}
_FORMULAS = {
    "coupled": "u = −(z₁² + 2βz₁z₂ + z₂²)",
    "weighted": "u = −(βz₁² + (1 − β)z₂²)",
    "norm": "u = −(the β-norm of z)",
}
_DISTANCES = np.array([0.03, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7])
_GROUPS = 10  # of single trials, each of which gives one estimate of the zero
_CHAINS, _TRIALS, _EVERY = 100, 10_000, 20
_ALIKE = near(1, 0.25)
Floats = NDArray[np.float64]


def escape_time(sensitivity: float, step_size: float, distance: float) -> float:
    """The mean trials from the optimum to `distance`, in two traits with the payoff exp(−z²).

    It is the first-passage time of the diffusion, whose weight at z is z·exp(λ × payoff).
    """
    z = np.linspace(0, distance, 2001)[1:]
    weight = z * np.exp(sensitivity * np.exp(-(z**2)))
    within = cumulative_trapezoid(weight, z, initial=0)
    return float(4 / step_size**2 * trapezoid(within / weight, z))


def _studies(size: Size) -> Specs:
    spec = {
        "experiment": "improve",
        "dimensions": 2,
        "replicates": size.batches,
        "chains": _CHAINS,
        "trials": size.length(_TRIALS, _EVERY),
        "record_every": _EVERY,
        "cases": [{"landscape": name, "shape": beta} for name in _SHAPES for beta in _SHAPES[name]],
        "sweep": {"exponentiated": [False, True]},
    }
    return {"chains": spec | _CARELESS}


def _label(name: str, beta: float, exponentiated: bool = False) -> str:
    return f"{name}, β = {beta:g}" + ", exp(u)" * exponentiated


def _mean_changes(lab: Lab, name: str, beta: float, exponentiated: bool) -> Floats:
    """[group, distance] Eq. D-1 by simulation: one trial each, from points all round a circle."""
    chains = lab.size.length(_GROUPS * 1500 * lab.size.batches, _GROUPS)
    world: dict[str, Any] = {"landscape": name, "shape": beta, "exponentiated": exponentiated}
    world |= {"dimensions": 2, "trials": 1, "chains": chains, **_PAPERS}
    changes = [
        improve(
            "trial_and_error", start=z, seed=lab.seed_of(name, beta, exponentiated, z), **world
        ).distances[:, -1]
        - z
        for z in _DISTANCES.tolist()
    ]
    return np.asarray(np.reshape(changes, (_DISTANCES.size, _GROUPS, -1)).mean(axis=2).T)


def _as_the_paper(lab: Lab) -> Figure:
    figure, grid = panels(6, columns=3, height=2.9, sharex=True, sharey="row")
    turning: dict[bool, dict[str, Estimate]] = {False: {}, True: {}}
    shifts: dict[str, Estimate] = {}
    for panel, (exponentiated, name) in zip(grid, product((False, True), _SHAPES), strict=True):
        zeros = {}
        for beta, colour in zip(_SHAPES[name], COLOURS, strict=False):
            changes = _mean_changes(lab, name, beta, exponentiated)
            draw_band(panel, _DISTANCES, changes, colour, f"β = {beta:g}")
            label = _label(name, beta, exponentiated)
            turning[exponentiated] |= {
                f"{label}, outward at z = {_DISTANCES[0]}": mean_of(changes[:, 0]),
                f"{label}, inward at z = {_DISTANCES[-1]}": mean_of(-changes[:, -1]),
            }
            zeros[label] = mean_of([first_zero(_DISTANCES, -group) for group in changes])
        (_, spherical), *others = zeros.items()
        shifts |= {label: zero.over(spherical) for label, zero in others}
        panel.axhline(0, color="0.4", linewidth=0.8)
        panel.set_title("The same, with the payoff exp(u)" if exponentiated else _FORMULAS[name])
        panel.legend()
    figure.supxlabel("distance z", fontsize="medium")
    figure.supylabel("mean change of z in one trial", fontsize="medium")
    measure = "mean change of z, outward near the optimum and inward far from it"
    lab.judge(
        "On each landscape u, learning stabilises on average away from the optimum.",
        measure,
        above(0),
        turning[False],
    )
    lab.judge("It also does with the payoff exp(u).", measure, above(0), turning[True])
    lab.judge(
        "Varying β changes that distance little.",
        "distance at which the mean change is 0 ÷ that at the family's spherical β",
        _ALIKE,
        shifts,
    )
    return figure


def _in_the_long_run(lab: Lab) -> Figure:
    figure, grid = panels(6, columns=3, height=2.9, sharey="row")
    groups = lab.by_settings("chains", "history", "landscape", "shape", "exponentiated")
    growth, settled, exact = {}, {}, {}
    for (name, beta, exponentiated), runs in groups.items():
        table, payoffs = (
            np.vstack([run.table[column].to_numpy().reshape(_CHAINS, -1) for run in runs])
            for column in ("distance", "payoff")
        )
        records = table.shape[1]
        panel = grid[3 * exponentiated + list(_SHAPES).index(name)]
        colour = COLOURS[_SHAPES[name].index(beta)]
        drawn = np.unique(np.geomspace(1, records - 1, 16).round().astype(int))
        draw_band(panel, _EVERY * drawn, table[:, drawn], colour, f"β = {beta:g}")
        title = "The same, with the payoff exp(u)" if exponentiated else _FORMULAS[name]
        panel.set(title=title, xlabel="trial")
        log_axis(panel, "x")
        late = table[:, records // 2 :].mean(axis=1)
        if exponentiated:
            early = table[:, records // 4 : records // 2].mean(axis=1)
            growth[_label(name, beta)] = mean_of(late - early).over(early.mean())
        else:
            settled[name, beta] = mean_of(late)
            law = theory.stationary_loss(
                dimensions=2, sensitivity=_CARELESS["sensitivity"], landscape=name, shape=beta
            )
            exact[_label(name, beta)] = mean_of(-payoffs[:, records // 2 :].mean(axis=1)).over(
                law.mean()
            )
    for panel in grid[::3]:
        panel.set(ylabel="mean distance")
        panel.set_ylim(bottom=0)
    for panel in grid[:3]:
        panel.legend(ncols=3, loc="lower center", columnspacing=0.8, handlelength=1)
    lab.judge(
        "The stationary mean payoff matches the exact law.",
        "simulated ÷ exact mean payoff",
        near(1, 0.02),
        exact,
        "ours",
    )
    lab.judge(
        "Varying β changes the stationary mean distance little, too.",
        "mean distance ÷ that at the family's spherical β",
        _ALIKE,
        {
            _label(name, beta): settled[name, beta].over(settled[name, spherical])
            for name, (spherical, *others) in _SHAPES.items()
            for beta in others
        },
        "ours",
    )
    lab.judge(
        "With the payoff exp(u), even a careless learner stays for good.",
        "relative rise of the mean distance, from the second quarter to the last half",
        near(0, 0.1),
        growth,
        "ours",
    )
    return figure


@reproduction(
    name="appendix-d",
    title="Appendix D, other landscapes",
    paper=LEHMANN,
    method="Blind trial and error with two traits. The paper reads the distance at which learning "
    "stabilises off the zero of the mean change, Eq. D-1, and so do we. The long runs are ours.",
    studies=_studies,
)
def appendix_d(lab: Lab) -> None:
    lab.show(
        _as_the_paper(lab),
        "Eq. D-1 at λ = 10 and σ = 0.1, averaged over directions, with 95% bands.",
    )
    lab.show(
        _in_the_long_run(lab),
        "The mean distance at λ = 2 and σ = 0.5. Note the scale of the lower row.",
    )
    stays = {
        name: float(f"{escape_time(distance=3, **learner):.2g}")
        for name, learner in [("paper", _PAPERS), ("careless", _CARELESS)]
    }
    lab.note(
        "exp(u) is flat far from the optimum, so every learner wanders off in the end. By the "
        "diffusion on the spherical landscape, reaching z = 3 takes about "
        f"{stays['paper']:,.0f} trials at λ = 10 and σ = 0.1, and {stays['careless']:,.0f} at "
        "λ = 2 and σ = 0.5.",
        "The appendix gives the mean change at a distance, and names no direction, so we average "
        "over all. Artifacts gather along the long axis of an ellipse, which is why the "
        "stationary distance depends on β more than the zero of that average does.",
        "The paper does not say which values of β it tried; these are ours.",
    )

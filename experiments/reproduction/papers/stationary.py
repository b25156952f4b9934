"""Figs. 5, 6, 7 and 9: stationary laws of the distance to the optimum."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from handaxe.experiments.analysis.intervals import mean_of
from handaxe.experiments.analysis.plots import COLOURS, panels
from handaxe.experiments.reproduction.claims import above, below, near
from handaxe.experiments.reproduction.drawing import DIFFUSION, EXACT, draw_points, overlay_key
from handaxe.experiments.reproduction.papers import chains
from handaxe.experiments.reproduction.papers.chains import METHOD, ChainStudy, Samples
from handaxe.experiments.reproduction.plan import LEHMANN, Lab, reproduction

_OVER_PAPER = "simulated mean distance ÷ that of Eq. 4 at the paper's λe"
_RATIO = "ratio of mean distances"
_BINS = 18
_SAMPLES = 2500  # so that the intervals of 42 quantiles are under half as wide as their margin


def _draw_law(panel: Axes, samples: Samples, colour: Any, label: str | None = None) -> None:
    exact, diffusion = samples.process.exact, samples.process.diffusion
    smooth = np.linspace(diffusion.ppf(1e-4), exact.ppf(1 - 1e-4), 200)
    panel.plot(smooth, diffusion.pdf(smooth), color=colour, **DIFFUSION)
    panel.plot(smooth, exact.pdf(smooth), color=colour, label=label, **EXACT)
    low, high = exact.interval(0.998)
    edges = np.linspace(low, high, _BINS + 1)
    shares = [np.histogram(chain, edges)[0] / chain.size for chain in samples.chains]
    middles, densities = (edges[1:] + edges[:-1]) / 2, map(mean_of, (shares / np.diff(edges)).T)
    draw_points(panel, dict(zip(middles, densities, strict=True)), colour)
    panel.set(xlabel="distance to the optimum, z", ylabel="density")


def _panel_for_each(samples: dict[str, Samples]) -> Figure:
    figure, grid = panels(len(samples), columns=2, height=2.8)
    for panel, (label, sample) in zip(grid, samples.items(), strict=True):
        _draw_law(panel, sample, COLOURS[0])
        panel.set_title(label)
    overlay_key(figure)
    return figure


_DIMENSIONS, _SENSITIVITIES = (1, 2, 4, 16, 32, 64, 128), (1, 10)
_FIG_5_CONDITIONS = {
    f"n = {n}, λ = {value}": {
        "dimensions": n,
        "sensitivity": value,
        "step_size": round((n * value) ** -0.5, 3),
    }
    for value in _SENSITIVITIES
    for n in _DIMENSIONS
}
_FIG_5 = ChainStudy("trial_and_error", _FIG_5_CONDITIONS, _SAMPLES)


@reproduction(
    name="fig5",
    title="Fig. 5, the barrier and the number of traits",
    paper=LEHMANN,
    method=f"The law does not depend on the step size, which is 1/√(nλ) here. {METHOD}",
    studies=_FIG_5.specs,
)
def fig_5(lab: Lab) -> None:
    samples = _FIG_5.read(lab)
    figure, rows = panels(2, columns=1, height=3)
    growth, variances = {}, {}
    for panel, value in zip(rows, _SENSITIVITIES, strict=True):
        of = {n: samples[f"n = {n}, λ = {value}"] for n in _DIMENSIONS}
        for n, colour in zip(_DIMENSIONS, COLOURS, strict=False):
            _draw_law(panel, of[n], colour, f"n = {n}")
        panel.set_title(f"λ = {value}")
        for fewer, more in pairwise(_DIMENSIONS):
            growth[f"n = {more} ÷ {fewer}, λ = {value}"] = of[more].distance.over(
                of[fewer].distance
            )
        for n in _DIMENSIONS[-3:]:
            variances[f"n = {n}, λ = {value}"] = mean_of(4 * value * np.var(of[n].chains, axis=1))
    rows[0].legend(ncols=7, loc="upper right", columnspacing=1, handlelength=1.4)
    overlay_key(figure)
    chains.judge_mean(lab, samples)
    chains.judge_spread(lab, samples)
    lab.judge("More traits mean a greater distance.", _RATIO, above(1), growth)
    lab.judge(
        "With many traits, the variance of the distance is 1/(4λe).",
        "simulated variance × 4λe",
        near(1, 0.05),
        variances,
    )
    caption = "Blind trial and error. The diffusion's law is exact here, so the curves coincide."
    lab.show(figure, caption)


_FIG_6_CONDITIONS = {
    f"λ = {value}": {"dimensions": 10, "sensitivity": value, "step_size": 0.1}
    for value in (1, 10, 50, 100)
}
_FIG_6 = ChainStudy("trial_and_error", _FIG_6_CONDITIONS, _SAMPLES)


@reproduction(
    name="fig6",
    title="Fig. 6, the barrier and sensitivity",
    paper=LEHMANN,
    method=f"The paper gives no step size; it is 0.1 here. {METHOD}",
    studies=_FIG_6.specs,
)
def fig_6(lab: Lab) -> None:
    samples = _FIG_6.read(lab)
    figure = _panel_for_each(samples)
    lab.judge(
        "Eq. 4 fits very well, even at large λ.",
        _OVER_PAPER,
        near(1, 0.01),
        chains.over_diffusion(samples),
    )
    chains.judge_spread(lab, samples)
    lab.show(figure, "Blind trial and error with 10 traits. The diffusion's law is exact here.")


_FIG_7_CONDITIONS = {
    f"α = {insight}": {"dimensions": 100, "sensitivity": 10, "step_size": 0.1, "insight": insight}
    for insight in (0, 0.05, 0.1, 0.2, 0.5)
}
_FIG_7 = ChainStudy("trial_and_error", _FIG_7_CONDITIONS, _SAMPLES)


@reproduction(
    name="fig7",
    title="Fig. 7, insight",
    paper=LEHMANN,
    method=METHOD,
    studies=_FIG_7.specs,
)
def fig_7(lab: Lab) -> None:
    samples = _FIG_7.read(lab)
    figure, (panel,) = panels(1, height=4.2)
    for (label, sample), colour in zip(samples.items(), COLOURS, strict=False):
        _draw_law(panel, sample, colour, label)
    panel.legend()
    overlay_key(figure)
    *small, large = chains.over_diffusion(samples).items()
    gains = {
        f"({more}) ÷ ({less})": samples[more].distance.over(samples[less].distance)
        for less, more in pairwise(samples)
    }
    chains.judge_mean(lab, samples)
    chains.judge_spread(lab, samples)
    lab.judge("More insight means a smaller distance.", _RATIO, below(1), gains)
    lab.judge("Eq. 4 agrees well up to α = 0.2.", _OVER_PAPER, near(1, 0.05), dict(small))
    lab.judge("Eq. 4 underestimates the distance at α = 0.5.", _OVER_PAPER, above(1), dict([large]))
    lab.show(figure, "Trial and error with insight α, at n = 100, λ = 10 and σ = 0.1.")


_FIG_9_CONDITIONS = {
    f"n = {n}, γ = {accuracy}, k = {radius}": {
        "dimensions": n,
        "sensitivity": 0,
        "accuracy": accuracy,
        "radius": radius,
    }
    for n, accuracy in [(3, 0.5), (31, 2)]
    for radius in (0.1, 1)
}
_FIG_9 = ChainStudy("fictitious", _FIG_9_CONDITIONS)


@reproduction(
    name="fig9",
    title="Fig. 9, fictitious learning",
    paper=LEHMANN,
    method=METHOD,
    studies=_FIG_9.specs,
)
def fig_9(lab: Lab) -> None:
    samples = _FIG_9.read(lab)
    figure = _panel_for_each(samples)
    ratios = list(chains.over_diffusion(samples).items())
    small, large = dict(ratios[::2]), dict(ratios[1::2])
    chains.judge_mean(lab, samples)
    chains.judge_spread(lab, samples)
    lab.judge("Eq. 4 agrees almost perfectly at small k.", _OVER_PAPER, near(1, 0.01), small)
    lab.judge("Eq. 4 underestimates the distance at large k.", _OVER_PAPER, above(1), large)
    caption = "Fictitious learners of accuracy γ, who imagine artifacts within k, at λ = 0."
    lab.show(figure, caption)

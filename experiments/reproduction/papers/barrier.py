"""Fig. 8: the mean distance and the effective sensitivity, over their parameters."""

import math

import numpy as np

from handaxe import theory
from handaxe.experiments.analysis.intervals import Estimate
from handaxe.experiments.analysis.plots import COLOURS, log_axis, panels
from handaxe.experiments.reproduction.claims import above, near
from handaxe.experiments.reproduction.drawing import DIFFUSION, EXACT, draw_points, overlay_key
from handaxe.experiments.reproduction.papers.chains import METHOD, ChainStudy, judge_mean
from handaxe.experiments.reproduction.plan import LEHMANN, Lab, reproduction

_DIMENSIONS, _SENSITIVITIES = (1, 3, 10, 30, 100), (2, 10, 50)
_STEP_SIZES, _INSIGHTS = (0.1, 0.2, 0.5, 1), (0, 0.1, 0.5, 1)
_TRAITS = 10  # in the panels on insight
_BLIND, _SIGHTED = "n = {}, λ = {}".format, "σ = {}, α = {}".format

_CONDITIONS = {
    _BLIND(n, value): {
        "dimensions": n,
        "sensitivity": value,
        "step_size": round((n * value) ** -0.5, 3),
    }
    for value in _SENSITIVITIES
    for n in _DIMENSIONS
} | {
    _SIGHTED(step, insight): {"dimensions": _TRAITS, "step_size": step, "insight": insight}
    for insight in _INSIGHTS
    for step in _STEP_SIZES
}
_STUDY = ChainStudy("trial_and_error", _CONDITIONS)


def _rough_mean(process: theory.Process) -> float:
    return math.sqrt(process.dimensions / (2 * process.effective_sensitivity))


@reproduction(
    name="fig8",
    title="Fig. 8, the mean distance",
    paper=LEHMANN,
    method=METHOD,
    studies=_STUDY.specs,
)
def fig_8(lab: Lab) -> None:
    samples = _STUDY.read(lab)
    figure, (top, middle, bottom) = panels(3, columns=3, width=11, height=4)
    for value, colour in zip(_SENSITIVITIES, COLOURS[4:], strict=False):
        traits = np.unique(np.geomspace(1, 100, 30).round())
        laws = [theory.trial_and_error(dimensions=int(n), sensitivity=value) for n in traits]
        top.plot(traits, list(map(_rough_mean, laws)), color=colour, **DIFFUSION)
        means = [law.exact.mean() for law in laws]
        top.plot(traits, means, color=colour, label=f"λe = {value}", **EXACT)
        draw_points(top, {n: samples[_BLIND(n, value)].distance for n in _DIMENSIONS}, colour)

    effective = {label: sample.effective_sensitivity for label, sample in samples.items()}
    for insight, colour in zip(_INSIGHTS, COLOURS, strict=False):
        steps = np.geomspace(0.1, 1, 25)
        laws = [
            theory.trial_and_error(dimensions=_TRAITS, step_size=step, insight=insight)
            for step in steps
        ]
        middle.plot(steps, [law.effective_sensitivity for law in laws], color=colour, **DIFFUSION)
        exact = [_TRAITS / (2 * law.exact.moment(2)) for law in laws]
        middle.plot(steps, exact, color=colour, label=f"α = {insight}", **EXACT)
        bottom.plot(steps, list(map(_rough_mean, laws)), color=colour, **DIFFUSION)
        bottom.plot(steps, [law.exact.mean() for law in laws], color=colour, **EXACT)
        labels = {step: _SIGHTED(step, insight) for step in _STEP_SIZES}
        draw_points(middle, {step: effective[label] for step, label in labels.items()}, colour)
        draw_points(
            bottom, {step: samples[label].distance for step, label in labels.items()}, colour
        )
    top.set(xlabel="traits, n", ylabel="mean distance", title="No insight")
    middle.set(xlabel="step size σ", ylabel="effective sensitivity λe", title="n = 10, λ = 1")
    bottom.set(xlabel="step size σ", ylabel="mean distance", title="n = 10, λ = 1")
    for panel, axes in [(top, "xy"), (middle, "xy"), (bottom, "x")]:
        log_axis(panel, axes)
    top.legend()
    middle.legend()
    overlay_key(figure, "the paper's √(n/2λe), with λe = λ + α/σ²")

    def over_formula(insights: tuple[float, ...]) -> dict[str, Estimate]:
        labels = [_SIGHTED(step, insight) for step in _STEP_SIZES for insight in insights]
        return {
            label: effective[label].over(samples[label].process.effective_sensitivity)
            for label in labels
        }

    many = [_BLIND(n, value) for n in _DIMENSIONS[2:] for value in _SENSITIVITIES]
    measure = "simulated λe ÷ (λ + α/σ²)"
    judge_mean(lab, samples)
    lab.judge(
        "The mean distance is about √(n/2λe) for 10 traits or more.",
        "simulated mean distance ÷ √(n/2λe)",
        near(1, 0.05),
        {
            label: samples[label].distance.over(_rough_mean(samples[label].process))
            for label in many
        },
    )
    lab.judge("λe is λ + α/σ² at little insight.", measure, near(1, 0.1), over_formula((0, 0.1)))
    lab.judge(
        "λe is λ + α/σ² at much insight too.",
        measure,
        near(1, 0.1),
        over_formula((0.5, 1)),
        "ours",
    )
    lab.judge(
        "Insight helps less when trials vary more.",
        "mean distance at σ = 1 ÷ that at σ = 0.1",
        above(1),
        {
            f"α = {insight}": samples[_SIGHTED(1, insight)].distance.over(
                samples[_SIGHTED(0.1, insight)].distance
            )
            for insight in _INSIGHTS[1:]
        },
    )
    caption = (
        "The paper's three panels, cut into curves. The simulated λe is n ÷ (2 × mean z²). "
        "The paper's λe at α = 0.5 is the exact one at α = 1."
    )
    lab.show(figure, caption)
    lab.note("The paper derives its λe for small α only. The exact one is λ + α(2 − α)/2σ².")

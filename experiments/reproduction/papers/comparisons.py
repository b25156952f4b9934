"""Sections 5 to 7: the learning rules against each other, by their effective sensitivity."""

from typing import Any

from handaxe.experiments.analysis.intervals import Estimate
from handaxe.experiments.analysis.plots import COLOURS, log_axis, panels
from handaxe.experiments.reproduction.claims import above, below, near
from handaxe.experiments.reproduction.drawing import DIFFUSION, draw_points, overlay_key
from handaxe.experiments.reproduction.papers.chains import METHOD, ChainStudy, over_diffusion
from handaxe.experiments.reproduction.plan import LEHMANN, Lab, reproduction

_RADII, _SIZES, _INSIGHTS = (0.3, 1, 3, 10), (2, 10), (0.05, 0.1)
_IMAGINING, _BLIND = "λ = 0, γ = 1, k = {}".format, "λ = 1, γ = 0, k = {}".format
_GROUP = "N = {}, α = {}, copying {}".format
_CLEVER = "λ = 1, γ = 2, k = 0.5"

# All have the default of ten traits, and the default sensitivity of 1 unless they name another.
_CONDITIONS: dict[str, dict[str, dict[str, Any]]] = {
    "trial_and_error": {"alone": {"step_size": 0.3}},
    "fictitious": {_IMAGINING(k): {"sensitivity": 0, "accuracy": 1, "radius": k} for k in _RADII}
    | {_BLIND(k): {"sensitivity": 1, "accuracy": 0, "radius": k} for k in _RADII[:2]}
    | {_CLEVER: {"sensitivity": 1, "accuracy": 2, "radius": 0.5}},
    "social": {
        _GROUP(size, insight, copying): {
            "step_size": 0.15,
            "population": size,
            "insight": insight,
            "copying": copying,
        }
        for copying, insights in [("payoff", (0, *_INSIGHTS)), ("random", _INSIGHTS[1:])]
        for insight in insights
        for size in _SIZES
    },
}
_STUDIES = [ChainStudy(name, each, samples=400, name=name) for name, each in _CONDITIONS.items()]


@reproduction(
    name="comparisons",
    title="Sections 5 to 7, the learning rules compared",
    paper=LEHMANN,
    method=METHOD,
    studies=lambda size: {study.name: study.specs(size)[study.name] for study in _STUDIES},
)
def comparisons(lab: Lab) -> None:
    samples = {label: sample for study in _STUDIES for label, sample in study.read(lab).items()}
    effective = {label: sample.effective_sensitivity for label, sample in samples.items()}
    gains = {k: effective[_IMAGINING(k)].over(effective["alone"]) for k in _RADII}

    figure, (left, right) = panels(2, columns=2, height=3.8)
    left.axhline(2, color=COLOURS[0], **DIFFUSION)
    draw_points(left, gains, COLOURS[0], label="γ = 1, λ = 0")
    left.axhline(1, color=COLOURS[1], **DIFFUSION)
    blind = {k: effective[_BLIND(k)].over(effective["alone"]) for k in _RADII[:2]}
    draw_points(left, blind, COLOURS[1], label="γ = 0, λ = 1")
    left.set(title="Fictitious learners", xlabel="radius k", ylim=(0, 2.3))
    left.set_ylabel("λe ÷ that of trial and error at λ = 1")
    log_axis(left, "x")
    left.legend(loc="lower left")
    for insight, colour in zip((0, *_INSIGHTS), COLOURS[2:], strict=False):
        labels = {size: _GROUP(size, insight, "payoff") for size in _SIZES}
        printed = [samples[label].process.effective_sensitivity for label in labels.values()]
        right.plot(_SIZES, printed, color=colour, **DIFFUSION)
        points = {size: effective[label] for size, label in labels.items()}
        draw_points(right, points, colour, label=f"α = {insight}")
    clever = effective[_CLEVER].value
    right.axhline(clever, color="0.4", linewidth=0.8, label="a lone fictitious learner, γ = 2")
    right.set(title="Populations that copy by payoff", xlabel="population, N", ylabel="λe")
    right.set_ylim(0, 17)
    right.legend(loc="upper left")
    overlay_key(figure, "the paper's λe", exact=None)

    def against_clever(size: int) -> dict[str, Estimate]:
        group = samples[_GROUP(size, 0, "payoff")]
        return {f"N = {size}": group.distance.over(samples[_CLEVER].distance)}

    twice = "λe at γ = 1 and λ = 0 ÷ that of trial and error at λ = 1"
    to_clever = "mean distance of blind copiers ÷ that of a lone fictitious learner with γ = 2"
    insightful = {
        label: samples[label] for label, given in _CONDITIONS["social"].items() if given["insight"]
    }
    lab.judge(
        "Without accuracy, a fictitious learner is a blind one.",
        "mean distance at γ = 0 ÷ that of trial and error",
        near(1, 0.01),
        {
            f"k = {k}": samples[_BLIND(k)].distance.over(samples["alone"].distance)
            for k in _RADII[:2]
        },
    )
    lab.judge(
        "A fictitious learner is twice as good as a blind one.",
        twice,
        near(2, 0.1),
        {f"k = {_RADII[0]}": gains[_RADII[0]]},
    )
    lab.judge(
        "It is no better than that, however much it can imagine.",
        twice,
        below(2.1),
        {f"k = {k}": gains[k] for k in _RADII[1:]},
    )
    lab.judge(
        "Blind copiers beat a lone fictitious learner if Nλ > λ + 2γ.",
        to_clever,
        below(1),
        against_clever(10),
    )
    lab.judge("They lose to it if Nλ < λ + 2γ.", to_clever, above(1), against_clever(2))
    lab.judge(
        "A population does not multiply insight: λe = Nλ + α/σ², or λ + α/σ² if it copies at "
        "random.",
        "simulated mean distance ÷ that of Eq. 4 at the paper's λe",
        near(1, 0.05),
        over_diffusion(insightful),
    )
    caption = "The simulated λe is n ÷ (2 × mean z²), with ten traits. Populations have σ = 0.15."
    lab.show(figure, caption)

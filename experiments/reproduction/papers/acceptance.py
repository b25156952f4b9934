"""Fig. 3: the chance of accepting an innovation."""

from itertools import pairwise

import numpy as np

from handaxe import theory
from handaxe.envs.artifact import ArtifactConfig, ArtifactWorld
from handaxe.experiments.analysis.intervals import Estimate, exactly, mean_of
from handaxe.experiments.analysis.plots import COLOURS, panels
from handaxe.experiments.reproduction.claims import above, near
from handaxe.experiments.reproduction.drawing import DIFFUSION, EXACT, draw_points, overlay_key
from handaxe.experiments.reproduction.plan import LEHMANN, Lab, reproduction

_STEPS = {f"z = {z}, δ = {step}": (z, step) for z, step in [(1, 0.1), (1, 0.2), (2, 0.2)]}
_SENSITIVITIES = (0, 1, 2, 4, 6, 8, 10)
_CHOICES = 40_000  # in a batch


def _accepted(lab: Lab, sensitivity: int, distance: float, step: float) -> Estimate:
    count = _CHOICES * lab.size.batches
    seed = np.random.SeedSequence([lab.seed, sensitivity, round(100 * distance + 10 * step)])
    config = ArtifactConfig(dimensions=1, sensitivity=sensitivity)
    world = ArtifactWorld(config, np.full((count, 1), distance), seed)
    return mean_of(world.step(world.positions + step))


@reproduction(
    name="fig3",
    title="Fig. 3, the chance of acceptance",
    paper=LEHMANN,
    method="Many independent individuals are each offered the same step once.",
)
def fig_3(lab: Lab) -> None:
    figure, (panel,) = panels(1, width=7, height=4.2)
    smooth = np.linspace(0, max(_SENSITIVITIES), 200)
    inward, errors, printed, reversed_sign = {}, {}, {}, {}
    for (label, (z, step)), colour in zip(_STEPS.items(), COLOURS, strict=False):
        gain = step * (2 * z - step)
        inward[label] = {value: _accepted(lab, value, z, -step) for value in _SENSITIVITIES}
        for value, share in inward[label].items():
            expected = float(theory.acceptance(gain, sensitivity=value))
            errors[f"{label}, λ = {value}"] = share._replace(value=share.value - expected)
        share, expected = _accepted(lab, 4, z, step), theory.acceptance(gain, sensitivity=4)
        printed[f"{label}, λ = 4"] = share._replace(value=share.value - float(expected))
        reversed_sign[f"{label}, λ = 4"] = inward[label][4].minus(exactly(1 - float(expected)))
        exact = [theory.acceptance(gain, sensitivity=value) for value in smooth]
        panel.plot(smooth, exact, color=colour, label=label, **EXACT)
        panel.plot(smooth, 0.5 + smooth * gain / 4, color=colour, **DIFFUSION)
        draw_points(panel, inward[label], colour)
    panel.set(xlabel="sensitivity λ", ylabel="chance of acceptance", ylim=(0.48, 1.02))
    panel.legend(loc="lower right")
    overlay_key(figure, "first order in λ, as in the diffusion", "Eq. 1")

    larger = {
        f"λ = {value}: ({second}) − ({first})": inward[second][value].minus(inward[first][value])
        for first, second in pairwise(_STEPS)
        for value in _SENSITIVITIES[1:]
    }
    gap = "share accepted − the plotted curve"
    lab.judge("Our simulator gives the figure's curves.", gap, near(0, 0.01), errors, "ours")
    lab.judge(
        "A larger gain is accepted more often.",
        "difference in share accepted",
        above(0),
        larger,
    )
    lab.judge(
        "The curves are those of the caption's step z + δ.",
        gap,
        near(0, 0.01),
        printed,
        "misprint",
    )
    lab.judge(
        "Eq. A-10 has the exponents +λz².",
        "share accepted − Eq. A-10",
        near(0, 0.01),
        reversed_sign,
        "misprint",
    )
    caption = "The chance that a step of δ towards the optimum is accepted, at a distance z."
    lab.show(figure, caption)
    lab.note(
        "The caption's formula is that of the step z − δ, which is what the figure here shows."
    )

"""S3 to S5 Figs: the fitness landscapes of the analytic model."""

import numpy as np

from handaxe import theory
from handaxe.experiments.analysis.intervals import exactly
from handaxe.experiments.analysis.plots import COLOURS, panels
from handaxe.experiments.reproduction.claims import above, below, near
from handaxe.experiments.reproduction.foragers import AGUILAR, STATED
from handaxe.experiments.reproduction.plan import Lab, reproduction

_EXPONENTS, _COST = (2, 1, 0.5), 0.2
_GRID = np.arange(201) / 200
_ROUND_OFF = 1e-9


@reproduction(
    name="fitness",
    title="S3 to S5 Figs, fitness landscapes",
    paper=AGUILAR,
    method=f"{STATED} Eq. C of the supplement is computed on a grid of spacing 0.005. Nothing is "
    "sampled, so each interval is a point.",
)
def fitness(lab: Lab) -> None:
    aptitude, plasticity = np.meshgrid(_GRID, _GRID)
    figure, grid = panels(6, columns=3, height=3.1, sharey="row")
    least, plateau, bounded, costly, specialists = {}, {}, {}, {}, {}
    for q, above_panel, below_panel in zip(_EXPONENTS, grid[:3], grid[3:], strict=True):
        fitness = theory.fitness(aptitude, plasticity, success_exponent=q)
        drawn = _GRID[::4], _GRID[::4], fitness[::4, ::4]
        mesh = above_panel.pcolormesh(*drawn, vmin=0.25, vmax=1, cmap="viridis", rasterized=True)
        above_panel.contour(_GRID, _GRID, fitness, [1 - _ROUND_OFF], colors="k", linewidths=1)
        above_panel.text(0.5, 0.85, "W = 1", ha="center")
        above_panel.set(title=f"q = {q}", xlabel="aptitude α", xticks=np.arange(6) / 5)
        for level, colour in zip((0, 0.2, 0.5), COLOURS, strict=False):
            cut = theory.fitness(_GRID, level, success_exponent=q)
            below_panel.plot(_GRID, cut, color=colour, label=f"δ = {level}")
        below_panel.set(xlabel="aptitude α", xlim=(0, 1), ylim=(0.2, 1.03))

        label, best = f"q = {q}", fitness >= 1 - _ROUND_OFF
        first = best & (plasticity == plasticity[best].min())
        least[label] = exactly(np.hypot(aptitude[first] - 0.5, plasticity[first] - 0.5).max())
        printed = (plasticity >= 0.5) & (aptitude + plasticity >= 1)
        plateau[label] = exactly(fitness[printed].min())
        reached = np.minimum(aptitude, 1 - aptitude) + plasticity >= 1 - _ROUND_OFF
        bounded[label] = exactly(np.mean(best != reached))
        paying = theory.fitness(aptitude, plasticity, success_exponent=q, cost=_COST)
        costly[label] = exactly(np.diff(paying, axis=0)[best[:-1]].max() * (_GRID.size - 1))
        specialists[label] = exactly(fitness[0, -1] - fitness[0, _GRID.size // 2])
    figure.colorbar(mesh, ax=grid[:3], label="fitness W")
    grid[0].set_ylabel("plasticity δ")
    grid[3].set_ylabel("fitness W")
    grid[5].legend(loc="lower center")

    convex, *others = specialists.items()
    edge, positive = "W of a specialist − W of a generalist, at δ = 0", above(_ROUND_OFF)
    lab.judge(
        "For every q, the least plastic genotype of top fitness is α = δ = 0.5.",
        "its distance from there",
        below(0.01),
        least,
    )
    lab.judge(
        "Free plasticity raises fitness to 1 just where both skills reach their bound.",
        "share of the grid on which the two conditions differ",
        below(_ROUND_OFF),
        bounded,
    )
    lab.judge(
        "Fitness is 1 wherever δ ≥ 0.5 and α + δ ≥ 1.",
        "least fitness in that region",
        near(1, 0.001),
        plateau,
        "misprint",
    )
    lab.judge(
        "With a cost, plasticity past the top lowers fitness.",
        f"greatest slope of W in δ there, at c = {_COST}",
        below(0),
        costly,
    )
    lab.untestable(
        "The results at q ≤ 1 are qualitatively similar.",
        "The supplement does not say in what, and we lack S3 to S5 Figs.",
    )
    lab.judge(
        "Without plasticity, specialists win at q > 1.", edge, positive, dict([convex]), "ours"
    )
    lab.judge(
        "They also win at q ≤ 1.",
        edge,
        positive,
        dict(others),
        "ours",
    )
    caption = (
        "Fitness with equal seasons and free plasticity, and three cuts through each landscape."
    )
    lab.note(
        "The printed condition for fitness 1 lacks δ ≥ α, which its own argument has just used."
    )
    lab.show(figure, caption)

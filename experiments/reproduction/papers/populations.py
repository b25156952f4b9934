"""Section 6: population size against distance, for both kinds of copying."""

from itertools import pairwise

from handaxe import theory
from handaxe.experiments.analysis.intervals import Estimate
from handaxe.experiments.analysis.plots import COLOURS, log_axis, panels
from handaxe.experiments.reproduction.claims import above, below, near
from handaxe.experiments.reproduction.drawing import DIFFUSION, EXACT, draw_points, overlay_key
from handaxe.experiments.reproduction.papers.chains import METHOD, ChainStudy
from handaxe.experiments.reproduction.plan import LEHMANN, Lab, reproduction

_WORLD = {"dimensions": 10, "sensitivity": 1, "step_size": 0.15}
# The rate None is the substitution chain, the limit of rare innovation.
_RATES = {"payoff": (None, 0.01, 0.1, 0.5, 0.99, 1), "random": (None, 0.1, 0.5)}
_SIZES = dict.fromkeys(_RATES["payoff"], (2, 5, 10, 20)) | {None: (1, 2, 5, 10, 20, 50)}
_CONDITIONS = {
    (copying, rate, size): _WORLD
    | {"copying": copying, "innovation_rate": rate, "population": size}
    for copying, rates in _RATES.items()
    for rate in rates
    for size in _SIZES[rate]
}
_STUDY = ChainStudy("social", _CONDITIONS, samples=130)


def _rate(rate: float | None) -> str:
    return "μ → 0" if rate is None else f"μ = {rate}"


@reproduction(
    name="population",
    title="Section 6, population size",
    paper=LEHMANN,
    method="The paper's substitution chain is the limit of rare innovation. At a finite rate μ, "
    f"every individual is simulated in a Moran process. {METHOD}",
    studies=_STUDY.specs,
)
def population(lab: Lab) -> None:
    samples = _STUDY.read(lab)
    figure, pair = panels(2, columns=2, height=4.2, sharey=True)
    colours = dict(zip(_RATES["payoff"], COLOURS, strict=False))
    markers = dict(zip(_RATES["payoff"], "os^vDP", strict=True))
    for panel, (copying, rates) in zip(pair, _RATES.items(), strict=True):
        sizes = _SIZES[None]
        laws = [samples[copying, None, size].process for size in sizes]
        panel.plot(sizes, [law.diffusion.mean() for law in laws], color=COLOURS[0], **DIFFUSION)
        panel.plot(sizes, [law.exact.mean() for law in laws], color=COLOURS[0], **EXACT)
        for rate in rates:
            points = {size: samples[copying, rate, size].distance for size in _SIZES[rate]}
            # Open marks of several shapes, so that points which coincide all show.
            style = {"marker": markers[rate], "markersize": 7, "mfc": "none", "linewidth": 0.9}
            line = ":" if rate else ""
            draw_points(panel, points, colours[rate], label=_rate(rate), linestyle=line, **style)
        title = {"payoff": "Payoff-biased copying", "random": "Random copying"}[copying]
        panel.set(title=title, xlabel="population, N")
        log_axis(panel, "xy")
        panel.set_yticks([0.3, 0.5, 0.7, 1, 1.5, 2])
        panel.legend(loc="lower left", title="innovation rate")
    pair[0].set_ylabel("mean distance to the optimum")
    overlay_key(figure, exact="exact law as μ → 0")

    def ratios(copying: str, *rates: float | None, lone: bool = False) -> dict[str, Estimate]:
        return {
            f"N = {size}, {_rate(rate)}": samples[copying, rate, size].distance.over(
                alone if lone else samples[copying, rate, size].process.diffusion.mean()
            )
            for rate in rates
            for size in _SIZES[rate]
        }

    alone = theory.stationary_distance(10, _WORLD["sensitivity"]).mean()
    rare = {
        label: ratio for label, ratio in ratios("payoff", 0.01).items() if "N = 20" not in label
    }
    chain = {size: samples["payoff", None, size].distance for size in _SIZES[None]}
    limit = "simulated mean distance ÷ that of Eq. 4 at λe = Nλ"
    lone = "simulated mean distance ÷ a lone learner's"
    lab.judge("Payoff-biased copying gives λe = Nλ.", limit, near(1, 0.02), ratios("payoff", None))
    lab.judge(
        "Larger populations of payoff-biased copiers come nearer to the optimum.",
        "ratio of mean distances",
        below(1),
        {f"N = {more} ÷ {few}": chain[more].over(chain[few]) for few, more in pairwise(chain)},
    )
    lab.judge(
        "Random copying does no better or worse than learning alone.",
        lone,
        near(1, 0.02),
        ratios("random", *_RATES["random"], lone=True),
    )
    lab.judge("λe = Nλ is a good guide while μN ≤ 0.1.", limit, near(1, 0.05), rare, "ours")
    lab.judge(
        "Frequent innovation loses part of the population's advantage.",
        limit,
        above(1),
        ratios("payoff", 0.5),
        "ours",
    )
    lab.judge(
        "Those who innovate far more often than they copy are much like lone learners.",
        lone,
        near(1, 0.1),
        ratios("payoff", 0.99, lone=True),
    )
    lab.show(figure, "The mean distance of an individual, at n = 10, λ = 1 and σ = 0.15.")

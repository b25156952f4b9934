"""How much assortment does the non-learners' split need, once a child has two parents?"""

from handaxe.experiments.analysis.intervals import mean_of
from handaxe.experiments.analysis.plots import COLOURS, panels
from handaxe.experiments.reproduction.claims import Criterion, above, below
from handaxe.experiments.reproduction.drawing import draw_points, draw_shares
from handaxe.experiments.reproduction.foragers import crossing, late_shares, rarer_specialists
from handaxe.experiments.reproduction.plan import Lab, Size, Specs, reproduction
from handaxe.experiments.veering import GENERALISTS

_LEVELS = (0, 0.5, 0.7, 0.8, 0.82, 0.84, 0.86, 0.88, 0.9, 0.95, 1)  # closest where it turns
_LEVEL = "world.parts.sex.assortment"
_SPLIT = 0.25  # half of what a full split gives
_RARER = "share of the rarer kind of specialist"


def _studies(size: Size) -> Specs:
    spec = {
        "learner": "reactive",
        "replicates": size.runs(6, 60),
        "steps": size.length(5000, 100),
        "record_every": 100,
    }
    return {"evolution": spec | {"sweep": {_LEVEL: _LEVELS}}}


@reproduction(
    name="assortment",
    title="How much assortment does the split need?",
    method="Non-learners reproduce sexually, by the sex part, for 5,000 steps under seasons of 50. "
    "Assortment is the chance that a parent looks for a mate of its own aptitude.",
    studies=_studies,
)
def assortment(lab: Lab) -> None:
    runs = lab.by_settings("evolution", "late_aptitudes", _LEVEL)
    shares = {level: late_shares(runs[level]) for level in _LEVELS}
    rarer = {level: rarer_specialists(shares[level]) for level in _LEVELS}
    needed = crossing({level: share - _SPLIT for level, share in rarer.items()})

    figure, (left, right) = panels(2, columns=2, height=3.6)
    points = {level: mean_of(share) for level, share in rarer.items()}
    draw_points(left, points, COLOURS[1], linestyle="-", label="simulation")
    span = needed.value - needed.margin(), needed.value + needed.margin()
    left.axvspan(*span, color=COLOURS[1], alpha=0.2, label="half split, with 95% interval")
    left.set(xlabel="assortment", ylabel=_RARER, ylim=(-0.02, 0.52))
    left.legend(loc="upper left")
    for level, colour in zip((0, 0.8, 0.95, 1), COLOURS, strict=False):
        draw_shares(right, shares[level], colour, f"{level:g}")
    right.legend(title="assortment")

    lab.judge("Random mating undoes the split.", _RARER, below(0.1), {"0": points[0]})
    lab.judge("Strict assortment keeps it.", _RARER, above(_SPLIT), {"1": points[1]})
    lab.judge(
        "The split needs most matings to be with a like mate.",
        f"assortment at which the rarer kind's share passes {_SPLIT}",
        Criterion(0.5, 1),
        {"non-learners": needed},
    )
    low, high = GENERALISTS
    caption = (
        "The last fifth of the runs, with 95% intervals. A specialist has an aptitude below "
        f"{low} or above {high}."
    )
    lab.show(figure, caption)

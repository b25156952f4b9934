"""A factorial that splits the veering effect into skill gain, action learning and habitat."""

from itertools import product
from typing import NamedTuple

from matplotlib.figure import Figure

from handaxe import theory
from handaxe.experiments.analysis.intervals import Estimate, exactly, margin_text, mean_of
from handaxe.experiments.analysis.plots import COLOURS, PREDICTED, panels
from handaxe.experiments.analysis.windows import late_start
from handaxe.experiments.reproduction.claims import above, near
from handaxe.experiments.reproduction.drawing import draw_points, key_above
from handaxe.experiments.reproduction.plan import Lab, Size, Specs, reproduction

SEASONS, GAIN = (50, 10), 0.2
NOTHING = 0.05  # a change of specialization that counts as none


class Arm(NamedTuple):
    skill: bool  # is gained
    actions: bool  # are learned
    habitat: bool  # can be chosen, because the two foods look different


ARMS = [Arm(*switches) for switches in product((False, True), repeat=3)]
NON_LEARNERS, LEARNERS = Arm(False, False, True), Arm(True, True, True)
_FACTORS = {"skill": "skill gain", "actions": "action learning", "habitat": "choice of habitat"}
Table = dict[tuple[int, Arm], Estimate]  # by season length and arm


def _studies(size: Size) -> Specs:
    sweep = {
        "world.season_length": SEASONS,
        "world.skill_gain": [0, GAIN],
        "learner_settings.learning": [False, True],
        "world.types_look_alike": [True, False],
    }
    spec = {"replicates": size.runs(6, 100), "steps": size.length(4000, 5), "record_every": 1000}
    return {"evolution": spec | {"learner": "perceptron", "sweep": sweep}}


def _main_effect(table: Table, season: int, factor: str) -> Estimate:
    """What switching it on adds, on average over the four ways of setting the other two."""
    total = exactly(0)
    for arm in ARMS:
        total = total.minus(table[season, arm].over(-4 if getattr(arm, factor) else 4))
    return total


def _draw(table: Table, predicted: dict[tuple[int, bool], float]) -> Figure:
    figure, grid = panels(len(SEASONS), columns=2, height=3.6, sharey=True)
    for panel, season in zip(grid, SEASONS, strict=True):
        for habitat, label in enumerate(["the foods look alike", "habitat can be chosen"]):
            points = {
                2 * arm.skill + arm.actions + 0.16 * (habitat - 0.5): table[season, arm]
                for arm in ARMS
                if arm.habitat == habitat
            }
            draw_points(panel, points, COLOURS[habitat], label=label)
        levels = [predicted[season, skill] for skill in (False, True)]
        panel.hlines(levels, [-0.3, 1.7], [1.3, 3.3], "black", label="theory", **PREDICTED)
        panel.set_xticks(range(4), ["nothing", "actions", "skill", "both"])
        panel.set(title=f"Seasons of {season} steps", xlabel="what is learned", ylim=(0, 0.45))
    grid[0].set_ylabel("specialization")
    key_above(figure, grid[0])
    return figure


@reproduction(
    name="veering-causes",
    title="What causes the veering effect",
    method="Perceptrons evolve for 4,000 steps under each combination of three switches: skill "
    "gain, the learning of actions, and the choice of habitat. That choice is taken away by making "
    "the two foods look alike, so that no policy can stay on one and leave the other.",
    studies=_studies,
)
def veering_causes(lab: Lab) -> None:
    spec = _studies(lab.size)["evolution"]
    found = lab.late_means("evolution", "specialization", *spec["sweep"])
    table = {
        (season, arm): mean_of(found[season, GAIN * arm.skill, arm.actions, not arm.habitat])
        for season, arm in product(SEASONS, ARMS)
    }
    predicted = {
        (season, skill): theory.foraging(season_length=season, skill_gain=GAIN * skill)
        .course(spec["steps"])
        .specialization[late_start(spec["steps"]) :]
        .mean()
        for season, skill in product(SEASONS, (False, True))
    }

    def difference(season: int, first: Arm, second: Arm) -> dict[str, Estimate]:
        return {f"seasons of {season}": table[season, first].minus(table[season, second])}

    unable = LEARNERS._replace(habitat=False)
    lab.judge(
        "In the paper's world, skill gain alone gives the whole effect.",
        "specialization with skill gain alone − that of learners",
        near(0, NOTHING),
        difference(50, NON_LEARNERS._replace(skill=True), LEARNERS),
    )
    lab.judge(
        "Action learning alone gives none of it.",
        "specialization with action learning alone − that of non-learners",
        near(0, NOTHING),
        difference(50, NON_LEARNERS._replace(actions=True), NON_LEARNERS),
    )
    lab.judge(
        "Choice of habitat makes no difference to learners there.",
        "learners' specialization with the choice − that without",
        near(0, NOTHING),
        difference(50, LEARNERS, unable),
    )
    lab.judge(
        "In very short seasons, it is the choice of habitat that makes learners specialise.",
        "learners' specialization with the choice − that without",
        above(0.1),
        difference(10, LEARNERS, unable),
    )
    lab.judge(
        "Without that choice, the theory predicts every arm.",
        "specialization − the theory's",
        near(0, NOTHING),
        {
            f"seasons of {season}, skill gain {arm.skill}, action learning {arm.actions}": (
                simulated.minus(exactly(predicted[season, arm.skill]))
            )
            for (season, arm), simulated in table.items()
            if not arm.habitat
        },
    )
    for season in SEASONS:
        texts = []
        for factor, name in _FACTORS.items():
            effect = _main_effect(table, season, factor)
            texts.append(f"{name} {margin_text(effect.value, effect.margin())}")
        lab.note(f"Main effects on specialization in seasons of {season}: {', '.join(texts)}.")
    lab.show(
        _draw(table, predicted),
        "Specialization over the last fifth of each run: means with 95% intervals.",
    )

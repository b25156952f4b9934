"""A whole run in one call."""

from collections.abc import Callable, Mapping
from typing import Any

from handaxe.agents.protocol import Learner, LearnerFactory
from handaxe.envs.core.checks import whole
from handaxe.envs.foraging import ForagingConfig
from handaxe.envs.foraging.config import LONGEST_RUN
from handaxe.envs.streams import Seed
from handaxe.experiments.evolution.results import Run
from handaxe.experiments.evolution.running import Evolution
from handaxe.experiments.evolution.setups import GivenSchedule, refuse_late_changes
from handaxe.experiments.measures import GivenMeasures


def evolve(
    config: ForagingConfig | None = None,
    learner: str | LearnerFactory | Learner = "perceptron",
    *,
    steps: int = 5000,
    seed: Seed = None,
    record_every: int = 10,
    learner_settings: Mapping[str, Any] | None = None,
    diets: bool = False,
    measures: GivenMeasures = None,
    average_measures: bool = False,
    schedule: GivenSchedule = None,
    genealogy: bool = False,
    compiled: bool = True,
    progress: Callable[[int], object] | None = None,
) -> Run:
    """Run the foraging world for `steps` steps, or until everyone is dead.

    Args:
        config: The world. The default is the paper's, with short seasons.
        learner: A built-in name, a `module:name`, a class or function that takes a `LearnerSpec`
            and `learner_settings`, or a learner already built.
        steps: How many to take.
        seed: One seed gives one result. Without one, `run.seed` tells which was taken.
        record_every: The steps between rows of the history, which also has the last step.
        learner_settings: Keywords for the learner.
        diets: Keep a table of everyone who ever lived.
        measures: Further columns of the history. Each is a function, or its `module:name`, from
            a dict with an array for each trait of the living to one number.
        average_measures: Also take the measures at a sample of other steps, for `run.late`.
        schedule: Settings that change before given steps, such as `{2000: {"max_age": 500}}`.
        genealogy: Keep the ancestry of the living, for `run.tree_sequence()`.
        compiled: False runs your own parts as plain Python, for `print`, `breakpoint()` and
            tracebacks. The run is the same, up to rounding, and far slower.
        progress: Called now and then with the number of steps since its last call. Without one,
            a long run shows a bar in a terminal or a notebook.
    """
    refuse_late_changes(schedule, whole("steps", steps, 0, LONGEST_RUN))
    evolution = Evolution(
        config,
        learner,
        seed=seed,
        record_every=record_every,
        learner_settings=learner_settings,
        diets=diets,
        measures=measures,
        average_measures=average_measures,
        schedule=schedule,
        genealogy=genealogy,
        compiled=compiled,
    )
    evolution.advance(steps, progress)
    return evolution.result()

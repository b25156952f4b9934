"""How fast a learner takes to a food, and how much it forgets when the season turns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from handaxe.agents.brain import is_brain
from handaxe.agents.protocol import Learner, LearnerFactory, is_built
from handaxe.envs.core.checks import positive, whole
from handaxe.envs.core.progress import progress_bar
from handaxe.envs.foraging import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.config import LONGEST_RUN
from handaxe.envs.foraging.state import EAT
from handaxe.envs.streams import Seed, seed_sequence
from handaxe.experiments.evolution import Evolution

__all__ = ["learning_curves"]

# Food is sparse and nobody dies, so that any change is due to learning.
LEARNING_WORLD = ForagingConfig(
    immortal=True,
    food_sources=40,
    max_food=10,
    season_length=1000,
    initial_aptitude=0.5,
    max_population=100,
)
COLUMNS = ("steps", "would_eat_type_0", "would_eat_type_1", "intake")


def would_eat(learner: Learner, world: ForagingWorld, food_type: int, probe: float = 1.0) -> float:
    """The share of the living for whom eating is strictly best, on seeing only that food here.

    `probe` is the value of that input. Only a network can be asked about others than 1. A `Brain`
    has no Q values to ask, and gets NaN.
    """
    if is_brain(getattr(learner, "brain", None)):
        return np.nan
    if not hasattr(learner, "values"):
        raise ValueError(f"learner {type(learner).__name__} has no method values(observations)")
    food_type = whole("food_type", food_type, 0, world.config.food_types - 1)
    observations = np.zeros((world.slots, world.config.inputs), np.float32)
    observations[:, 0 if world.config.types_look_alike else food_type] = positive("probe", probe)
    try:
        values = np.asarray(learner.values(observations))[world.alive]
    except ValueError as error:
        raise ValueError(f"{type(learner).__name__} cannot take probe={probe}: {error}") from error
    if not np.isfinite(values).all():
        raise FloatingPointError(f"the weights of {type(learner).__name__} have diverged")
    eats = values[:, EAT] > np.delete(values, EAT, axis=1).max(axis=1)
    return float(eats.mean()) if eats.size else np.nan


def learning_curves(
    learner: str | LearnerFactory,
    config: ForagingConfig = LEARNING_WORLD,
    *,
    replicates: int = 16,
    after: Iterable[int] = range(0, 2001, 100),
    window: int = 100,
    probe: float = 1.0,
    seed: Seed = None,
    learner_settings: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Independent runs, each with a row after each number of steps, until any extinction.

    The columns are `replicate` and `COLUMNS`. `intake` is units eaten per agent-step over the last
    `window` steps, and NaN after 0 steps.
    """
    if is_built(learner):
        raise ValueError("replicates need a learner's name or factory, got one already built")
    seeds = seed_sequence(seed).generate_state(whole("replicates", replicates, 1, 10**6), np.uint64)
    given = list(after) if isinstance(after, Iterable) else []
    if not given:
        raise ValueError(f"after must list some numbers of steps, got {after!r}")
    marks = {whole("after", steps, 0, LONGEST_RUN) for steps in given}
    window = whole("window", window, 1)
    settings: dict[str, Any] = {"record_every": LONGEST_RUN, "learner_settings": learner_settings}
    rows = []
    with progress_bar("learning", len(seeds) * max(marks)) as bar:
        for replicate, replicate_seed in enumerate(seeds.tolist()):
            evolution = Evolution(config, learner, seed=replicate_seed, **settings)
            rows += [(replicate, *row) for row in _curve(evolution, marks, window, probe, bar)]
    return pd.DataFrame(rows, columns=["replicate", *COLUMNS])


def _curve(
    evolution: Evolution, marks: set[int], window: int, probe: float, bar: Callable[[int], None]
) -> Iterator[tuple[float, ...]]:
    world, totals = evolution.world, {}
    would_eat(evolution.learner, world, 0, probe)  # which refuses before any work
    for steps in sorted(marks | {max(mark - window, 0) for mark in marks}):
        evolution.advance(steps - world.time, bar)
        if world.population == 0:
            break
        eaten = world.core.grid.consumed.sum()
        totals[steps] = np.array([eaten, world.agent_steps])
        if steps in marks:
            eaten, actions = totals[steps] - totals[max(steps - window, 0)]
            shares = [would_eat(evolution.learner, world, food, probe) for food in (0, 1)]
            yield steps, *shares, eaten / actions if actions else np.nan

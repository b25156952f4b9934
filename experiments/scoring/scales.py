"""From the measurements of a task's episodes to its score."""

import math
from dataclasses import replace
from functools import cache

from handaxe.agents.scripted import Random, Seeker
from handaxe.envs.foraging.config import HIGHEST_SKILL, ForagingConfig
from handaxe.experiments.scoring.episodes import play_together
from handaxe.experiments.scoring.intervals import Estimate, Floats, place_between, ratio_to_mean
from handaxe.experiments.scoring.tasks import Task

REFERENCE_EPISODES = 512
_REFERENCE_SEEDS = -1, -2  # no user's seed is negative, so these worlds are never scored


def estimate(task: Task, measurements: Floats) -> Estimate:
    if task.world == "foraging":
        return place_between(measurements, *references(task))
    at_the_barrier = task.options["dimensions"] / (2 * task.options["sensitivity"])  # mean z²
    return ratio_to_mean(at_the_barrier, measurements)


def ceiling(task: Task) -> float:
    """The score that `intake_bound` would get. Artifact scores have no bound that we know."""
    if task.world != "foraging":
        return math.nan
    zero, one = (float(sample.mean()) for sample in references(task))
    return max((intake_bound(task) - zero) / (one - zero), 1.0)  # the script reaches 1


def intake_bound(task: Task) -> float:
    """Expected energy a step for a forager who always has food to eat, at the highest skill."""
    world = ForagingConfig(**task.options)
    return float(world.food_energy * HIGHEST_SKILL**world.success_exponent)


@cache
def references(task: Task) -> tuple[Floats, Floats]:
    """The intake of the random and the scripted policy, in the same episodes for every user."""
    many = replace(task, episodes=REFERENCE_EPISODES)
    first, second = _REFERENCE_SEEDS
    return play_together(Random, many, first), play_together(Seeker, many, second)

"""From the measurements of independent episodes to a score, with its 95% interval."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from handaxe.envs.artifact.config import Floats
from handaxe.envs.core.progress import progress_bar
from handaxe.experiments.analysis.intervals import Estimate, exactly, mean_of, t_quantile
from handaxe.experiments.scoring.episodes import AgentFailed, play
from handaxe.experiments.scoring.tasks import AnyTask, Invasion, Task

REFERENCE_EPISODES = 512
_REFERENCE_SEEDS = -1, -2  # no user's seed is negative, so these worlds are never scored


class Score(NamedTuple):
    score: float
    low: float
    high: float


def estimate(task: AnyTask, measurements: Floats) -> Score:
    if isinstance(task, Invasion):
        return share_of(measurements)
    if task.scale == "barrier":
        return ratio_to_mean(_at_the_barrier(task), measurements)
    return place_between(measurements, *references(task))


def ceiling(task: AnyTask) -> float:
    """The score that the task's `bound` would get; NaN if it has none."""
    if isinstance(task, Invasion):
        return 1.0
    if task.bound is None:
        return math.nan
    bound = task.bound(task) if callable(task.bound) else task.bound
    if task.scale == "barrier":
        return _at_the_barrier(task) / bound
    zero, one = (reference.value for reference in references(task))
    score = (bound - zero) / (one - zero)
    return max(score, 1.0) if callable(task.one) else score  # since an agent does reach 1


def marks(task: AnyTask) -> tuple[float | None, float]:
    """The mean measurements that score 0 and 1."""
    if isinstance(task, Invasion):
        return 0.0, 1.0
    if task.scale == "barrier":
        return None, _at_the_barrier(task)
    zero, one = references(task)
    return zero.value, one.value


@cache
def references(task: Task) -> tuple[Estimate, Estimate]:
    """The measurements that score 0 and 1. Agents play the same episodes for every user."""
    many = replace(task, episodes=REFERENCE_EPISODES)
    try:
        with progress_bar("episodes for the scale", REFERENCE_EPISODES):  # not the agent's own
            zero, one = (
                mean_of(play(mark, many, seed)) if callable(mark) else exactly(mark)
                for mark, seed in zip((task.zero, task.one), _REFERENCE_SEEDS, strict=True)
            )
    except AgentFailed as failure:
        raise ValueError(f"the agent given as zero or one failed: {failure}") from failure
    if zero.value == one.value:
        raise ValueError(f"zero and one of {task.name} must differ, but both give {zero.value}")
    return zero, one


def _at_the_barrier(task: Task) -> float:
    """The mean z² of a blind learner."""
    setting = task.make_env().get_wrapper_attr
    low, high = np.broadcast_to(setting("sensitivity"), 2)  # a range, if it varies
    mean_inverse = math.log(high / low) / (high - low) if high > low else 1 / low
    return float(setting("dimensions") / 2 * mean_inverse)


def ratio_to_mean(numerator: float, values: Floats) -> Score:
    """`numerator` over the mean of positive values, by Student's t on the log of that mean.

    On the log scale the interval is finite, and leans the way that squared distances are skewed.
    """
    mean = mean_of(values)
    score, factor = numerator / mean.value, math.exp(mean.margin() / mean.value)
    return Score(score, score / factor, score * factor)


def place_between(values: Floats, zero: Estimate, one: Estimate) -> Score:
    """Where the mean of `values` lies, if `zero` is 0 and `one` is 1.

    The three are independent, and the delta method counts the error of each.
    """
    mean, span = mean_of(values), one.value - zero.value
    score = (mean.value - zero.value) / span
    error = math.hypot(mean.error, (1 - score) * zero.error, score * one.error) / abs(span)
    margin = t_quantile(min(mean.freedom, zero.freedom, one.freedom)) * error
    return Score(score, score - margin, score + margin)


def share_of(values: Floats) -> Score:
    """The mean of values from 0 to 1.

    They are often all at one end, where Student's interval would have no width. So it is taken
    after adding two made-up values at each end, as Agresti and Coull do for a proportion.
    """
    score, padded = float(values.mean()), mean_of([*values, 0, 0, 1, 1])
    low, high = padded.value - padded.margin(), padded.value + padded.margin()
    return Score(score, min(max(low, 0.0), score), max(min(high, 1.0), score))

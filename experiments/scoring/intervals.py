"""95% intervals from the measurements of independent episodes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]
CONFIDENCE = 0.95


class Estimate(NamedTuple):
    score: float
    low: float
    high: float


def ratio_to_mean(numerator: float, values: Floats) -> Estimate:
    """`numerator` over the mean of positive values, by Student's t on the log of that mean.

    On the log scale the interval is finite, and leans the way that squared distances are skewed.
    """
    mean = float(values.mean())
    factor = math.exp(_quantile(values) * math.sqrt(_variance_of_mean(values)) / mean)
    score = numerator / mean
    return Estimate(score, score / factor, score * factor)


def place_between(values: Floats, zero: Floats, one: Floats) -> Estimate:
    """Where the mean of `values` lies, if that of `zero` is 0 and that of `one` is 1.

    The three samples are independent, and the delta method counts the error of each.
    """
    span = float(one.mean() - zero.mean())
    score = float(values.mean() - zero.mean()) / span
    variance = (
        _variance_of_mean(values)
        + (1 - score) ** 2 * _variance_of_mean(zero)
        + score**2 * _variance_of_mean(one)
    )
    margin = _quantile(min(values, zero, one, key=len)) * math.sqrt(variance) / abs(span)
    return Estimate(score, score - margin, score + margin)


def _variance_of_mean(values: Floats) -> float:
    return float(values.var(ddof=1)) / values.size


def _quantile(values: Floats) -> float:
    return float(special.stdtrit(values.size - 1, (1 + CONFIDENCE) / 2))

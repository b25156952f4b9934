"""95% t intervals from independent samples, and how they are written."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

CONFIDENCE = 0.95


def t_quantile(freedom: float, cases: int = 1) -> float:
    """The standard errors in half an interval, such that those of all `cases` cover at once."""
    return float(stdtrit(freedom, 1 - (1 - CONFIDENCE) / (2 * cases)))


class Estimate(NamedTuple):
    """A value, its standard error (NaN if the data give none), and that error's freedom."""

    value: float
    error: float
    freedom: float = math.inf

    def margin(self, cases: int = 1) -> float:
        """Half of a t interval. Those of this many cases all cover at once (Bonferroni)."""
        return self.error * t_quantile(self.freedom, cases)

    def minus(self, other: "Estimate") -> "Estimate":
        """Of independent estimates, with Welch's degrees of freedom."""
        variance = self.error**2 + other.error**2
        weight = self.error**4 / self.freedom + other.error**4 / other.freedom
        freedom = variance**2 / weight if weight else math.inf
        return Estimate(self.value - other.value, math.sqrt(variance), freedom)

    def over(self, other: "Estimate | float") -> "Estimate":
        """Of independent estimates, by the delta method: the divisor must be well away from 0."""
        divisor = other if isinstance(other, Estimate) else exactly(other)
        ratio = self.value / divisor.value
        spread = self.minus(divisor._replace(error=abs(ratio) * divisor.error))
        return Estimate(ratio, spread.error / abs(divisor.value), spread.freedom)


def exactly(value: float) -> Estimate:
    return Estimate(float(value), 0.0)


def mean_of(samples: ArrayLike) -> Estimate:
    """The mean of independent samples. Fewer than two give no interval."""
    values = np.asarray(samples, dtype=float)
    if values.size < 2:
        return Estimate(float(values[0]) if values.size else math.nan, math.nan)
    error = values.std(ddof=1) / math.sqrt(values.size)
    return Estimate(float(values.mean()), float(error), values.size - 1)


def margin_of(error: ArrayLike, count: ArrayLike) -> np.ndarray:
    """Half of the interval of means with these standard errors, each from `count` samples."""
    sizes, places = np.unique(np.asarray(count), return_inverse=True)
    quantiles = np.array([t_quantile(size - 1) for size in sizes])
    return np.asarray(np.asarray(error, dtype=float) * quantiles[places])


def margins(samples: pd.DataFrame) -> "pd.Series[float]":
    """Half of the interval of each column's mean; NaN where there are under two values."""
    return pd.Series(margin_of(samples.sem(), samples.count()), samples.columns)


def interval_text(value: float, low: float, high: float) -> str:
    if math.isnan(low):
        return "too few runs"
    if low == high:
        return f"{round(value, 12) + 0:.4g} (no spread)"
    # Enough digits to tell the ends apart.
    digits = min(max(1 - math.floor(math.log10(high - low)), 2), 6)
    return f"{value:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"


def margin_text(mean: float, margin: float) -> str:
    """A mean ± its margin, to the second digit of the margin."""
    if margin < 1e-12:  # round-off
        return f"{round(mean, 12) + 0:.6g}\u00a0±\u00a00"
    if not margin < math.inf:
        return f"{round(mean, 12) + 0:.{4 if abs(mean) < 1000 else 6}g}"
    digits = min(max(1 - math.floor(math.log10(margin)), 0), 12)
    return f"{mean:.{digits}f}\u00a0±\u00a0{margin:.{digits}f}"

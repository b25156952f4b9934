"""Laws of the distance from the optimum, with the methods of SciPy's distributions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate, interpolate, special, stats

from handaxe.envs.artifact.config import MAX_DIMENSIONS, MAX_LENGTH
from handaxe.envs.core.checks import real, whole
from handaxe.theory.arguments import Floats, numbers
from handaxe.theory.artifact.special import log_gammainc, log_scaled_bessel

Law = Any  # SciPy has no public type for a distribution whose parameters are fixed

_NODES = 4097
_REACH = 13  # in standard deviations of a Gaussian that bounds the tails


class NoStationaryLaw(ValueError):
    """The process never settles into a density."""


class TabulatedLaw(stats.rv_continuous):  # type: ignore[misc]
    """A law with a known density, whose integrals are found on a fine grid to about 1e-10.

    Its tails must fall at least as fast as those of a Gaussian of this `centre` and `spread`.
    """

    def __init__(self, log_density: Callable[[Floats], Floats], centre: float, spread: float):
        super().__init__(a=0, name="distance")
        self._log_density, self._centre, self._spread = log_density, centre, spread
        self._ends = max(0, centre - _REACH * spread), centre + _REACH * spread
        self._grid = np.linspace(*self._ends, _NODES)
        density = np.exp(log_density(self._grid))
        self._density = density / integrate.simpson(density, x=self._grid)
        self._integral = interpolate.CubicSpline(self._grid, self._density).antiderivative()

    def _updated_ctor_param(self) -> dict[str, Any]:
        """SciPy's `freeze` builds a new instance from these."""
        return {"log_density": self._log_density, "centre": self._centre, "spread": self._spread}

    def _logpdf(self, distance: Floats) -> Floats:
        return self._log_density(np.minimum(distance, 1e100))

    def _pdf(self, distance: Floats) -> Floats:
        return np.exp(self._logpdf(distance))

    def _cdf(self, distance: Floats) -> Any:
        area = self._integral(np.clip(distance, *self._ends)) / self._integral(self._ends[1])
        return np.clip(area, 0, 1)

    def _ppf(self, share: Floats) -> Any:
        low, width = np.full(np.shape(share), float(self._ends[0])), np.ptp(self._ends)
        for _ in range(52):
            width /= 2
            low = np.where(self._cdf(low + width) < share, low + width, low)
        return low + width

    def _stats(self) -> tuple[float, float, float, float]:
        mean = self._average(self._grid)
        second, third, fourth = (self._average((self._grid - mean) ** k) for k in (2, 3, 4))
        return mean, second, third / second**1.5, fourth / second**2 - 3

    def _munp(self, order: int) -> float:
        return self._average(self._grid**order)

    def _average(self, values: Floats) -> float:
        return float(integrate.simpson(values * self._density, x=self._grid))


def stationary_distance(dimensions: int, effective_sensitivity: float) -> Law:
    """Eq. 4: the law of z when z² has a gamma law of shape n/2 and rate λe."""
    require_settling(effective_sensitivity)
    rate = real("effective_sensitivity", effective_sensitivity)
    traits = whole("dimensions", dimensions, 1, MAX_DIMENSIONS)
    return stats.chi(traits, scale=1 / math.sqrt(2 * rate))


def require_settling(effective_sensitivity: float) -> None:
    if effective_sensitivity == 0:
        raise NoStationaryLaw(
            "there is no stationary law: at sensitivity 0 nothing draws the artifact to the "
            "optimum, so it wanders off"
        )
    if effective_sensitivity == math.inf:
        raise NoStationaryLaw(
            "there is no stationary law: at infinite sensitivity the distance shrinks to 0"
        )


class SensitivityFit(NamedTuple):
    """An estimate of λe, and the ends of its confidence interval."""

    estimate: float
    low: float
    high: float


def fit_sensitivity(
    distances: ArrayLike, dimensions: int, confidence: float = 0.95
) -> SensitivityFit:
    """The λe at which Eq. 4 makes these distances likeliest, with an exact interval.

    Under Eq. 4, λe times the sum of m squared distances has a gamma law of shape mn/2. That needs
    independent distances: take one individual from each chain, at one time.
    """
    sample = numbers("distances", distances, 0, MAX_LENGTH)
    traits = whole("dimensions", dimensions, 1, MAX_DIMENSIONS)
    if sample.ndim > 1:
        raise ValueError(
            f"distances must be a flat list of independent ones, got the shape {sample.shape}. "
            "Records of one chain, and members of one population, are not independent"
        )
    if (total := float((sample**2).sum())) == 0:
        raise ValueError("distances must hold at least one that is above 0")
    if (tail := (1 - real("confidence", confidence, 0, 1)) / 2) in (0, 0.5):
        raise ValueError(f"confidence must lie strictly between 0 and 1, got {confidence}")
    shape = sample.size * traits / 2
    low, high = special.gammaincinv(shape, tail), special.gammainccinv(shape, tail)
    return SensitivityFit(shape / total, float(low) / total, float(high) / total)


def gaussian_distance(dimensions: int, offset: float, variance: float) -> Law:
    """The law of the length of a Gaussian vector whose mean has the length `offset`."""
    log_density = partial(log_gaussian_distance, dimensions, offset, variance)
    centre = math.sqrt(offset**2 + dimensions * variance)
    return TabulatedLaw(log_density, centre, math.sqrt(variance)).freeze()


def log_gaussian_distance(
    dimensions: int, offset: float | Floats, variance: float, distance: Floats
) -> Floats:
    """Its log density, the noncentral chi of Eqs. A-4 and A-21."""
    bessel = log_scaled_bessel(dimensions / 2 - 1, np.asarray(distance * offset / variance))
    shell = special.xlogy(dimensions - 1, distance) - dimensions / 2 * math.log(variance)
    return np.asarray(shell - (distance - offset) ** 2 / (2 * variance) + bessel)


def fictitious_distance(dimensions: int, sensitivity: float, accuracy: float, radius: float) -> Law:
    """The law ∝ z^(n-1) · exp(-(λ + γ)z²) · K(z), where K is the denominator of Eq. 2.

    K is a Poisson sum of incomplete gamma functions P, which makes z² a mixture of gamma laws with
    shapes n/2 + j, rate λ + 2γ, and weights ∝ (γ/rate)^j · Γ(n/2 + j) / j! · P(n/2 + j, γk²).
    """
    rate = sensitivity + 2 * accuracy
    require_settling(rate)
    # Without P the weights are negative binomial, with a mean of n/2 at most. P only lowers it.
    extra = np.arange(dimensions / 2 + 15 * math.sqrt(dimensions) + 100)
    shapes = dimensions / 2 + extra
    log_weights = extra * math.log(accuracy / rate) + log_gammainc(shapes, accuracy * radius**2)
    log_weights += special.gammaln(shapes) - special.gammaln(extra + 1)
    log_weights -= special.logsumexp(log_weights)
    kept = log_weights > -70
    shapes, log_weights = shapes[kept], log_weights[kept]
    centre = math.sqrt(np.exp(log_weights) @ shapes / rate)
    log_density = partial(_log_gamma_mixture, shapes, log_weights, rate)
    return TabulatedLaw(log_density, centre, 1 / math.sqrt(2 * (sensitivity + accuracy))).freeze()


def _log_gamma_mixture(shapes: Floats, log_weights: Floats, rate: float, distance: Floats) -> Any:
    scaled = distance * math.sqrt(rate)
    total = np.full(np.shape(distance), -np.inf)
    for shape, factor in zip(shapes, log_weights - special.gammaln(shapes), strict=True):
        total = np.logaddexp(total, factor + special.xlogy(2 * shape - 1, scaled))
    return total - scaled**2 + math.log(4 * rate) / 2

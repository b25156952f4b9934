"""Where the two learners' trials land, in terms of the distance from the optimum alone."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from handaxe.theory.arguments import Floats
from handaxe.theory.artifact.laws import (
    Law,
    fictitious_distance,
    log_gaussian_distance,
    stationary_distance,
)
from handaxe.theory.artifact.special import log_cap, log_gammainc

MAX_CONTRAST = 1e9  # accuracy·radius·distance; past it the density's logarithm loses its digits


@dataclass(frozen=True)
class GaussianTrials:
    """Eq. A-9. A *pull* is what the trials add to the effective sensitivity."""

    dimensions: int
    step_size: float
    insight: float

    @property
    def trait_variance(self) -> float:
        return self.step_size**2

    @property
    def paper_pull(self) -> float:
        return self.insight / self.step_size**2

    @property
    def pull_range(self) -> tuple[float, float]:
        """The trials are reversible for a Gaussian about the optimum, so their pull is exact."""
        pull = self.insight * (2 - self.insight) / (2 * self.step_size**2)
        return pull, pull

    def stationary(self, selection: float) -> Law:
        return stationary_distance(self.dimensions, selection + self.pull_range[0])

    def log_density(self, new: Floats, current: Floats) -> Floats:
        offset = (1 - self.insight) * current
        return log_gaussian_distance(self.dimensions, offset, self.trait_variance, new)

    def reach(self, current: Floats) -> tuple[Floats, Floats]:
        """Distances between which all but 1e-30 of the trials land."""
        offset = (1 - self.insight) * current
        centre = np.sqrt(offset**2 + self.dimensions * self.trait_variance)
        return centre - 13 * self.step_size, centre + 13 * self.step_size

    def spacing(self, scale: float, cells: float, farthest: float) -> float:
        """A cell width that puts `cells` in `scale`, and in every feature of the density."""
        return min(scale, self.step_size) / cells


@dataclass(frozen=True)
class BallTrials:
    """Eq. 2 for the quadratic payoff."""

    dimensions: int
    accuracy: float
    radius: float

    @property
    def trait_variance(self) -> float:
        return self.radius**2 / (self.dimensions + 2)

    @property
    def paper_pull(self) -> float:
        return 2 * self.accuracy

    @property
    def pull_range(self) -> tuple[float, float]:
        """The limits for a large and for a small radius."""
        return self.accuracy, 2 * self.accuracy

    def stationary(self, selection: float) -> Law:
        if self.accuracy * self.radius**2 < 1e-16:  # the small-radius limit, to every digit
            return stationary_distance(self.dimensions, selection + self.paper_pull)
        return fictitious_distance(self.dimensions, selection, self.accuracy, self.radius)

    def log_density(self, new: Floats, current: Floats) -> Floats:
        """exp(-γz'²) on the part of the sphere of radius z' that lies in the ball, over K(z)."""
        gap = np.abs(new - current)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            height = (self.radius - gap) * (self.radius + gap) / (4 * new * current)
        height = np.where(gap < self.radius, np.minimum(height, 1), 0)
        half = self.dimensions / 2
        sphere = math.log(2) - math.lgamma(half) + special.xlogy(self.dimensions - 1, new)
        log_mass = np.vectorize(self._log_mass, otypes=[float])(current)
        cap = log_cap(self.dimensions, height)
        return np.asarray(sphere + cap - self.accuracy * new**2 - log_mass)

    def reach(self, current: Floats) -> tuple[Floats, Floats]:
        return current - self.radius, current + self.radius

    def spacing(self, scale: float, cells: float, farthest: float) -> float:
        # Far from the optimum, an accurate learner's trials crowd into a thin rim of the ball.
        steepness = 2 * self.accuracy * (farthest - self.radius)
        rim = math.sqrt((self.dimensions + 1) / 2) / steepness if steepness > 0 else math.inf
        wanted = min(scale, rim, math.sqrt(self.trait_variance)) / cells
        # The density may jump at the edge of the ball, which so falls between two nodes.
        return self.radius / (math.ceil(self.radius / wanted) + 0.5)

    def _log_mass(self, distance: float) -> float:
        """log(K(z) / π^(n/2)), with K = (π/γ)^(n/2) Σ_j Poisson(j; γz²) · P(n/2 + j, γk²)."""
        half = self.dimensions / 2
        reach, pull = self.accuracy * self.radius**2, self.accuracy * distance**2
        if reach + pull < 1e-16 or reach == 0:
            return self.dimensions * math.log(self.radius) - math.lgamma(half + 1)
        peak = min(pull, math.sqrt(half**2 / 4 + reach * pull) - half / 2)
        if peak > MAX_CONTRAST:
            raise ValueError(
                f"accuracy * radius * distance must be at most {MAX_CONTRAST:g}, got "
                f"accuracy={self.accuracy:g} and radius={self.radius:g} at distance {distance:g}"
            )
        margin = 14 * math.sqrt(peak) + 40
        index = np.arange(max(0, math.floor(peak - margin)), peak + margin)
        poisson = special.xlogy(index, pull) - pull - special.gammaln(index + 1)
        total = np.logaddexp.reduce(poisson + log_gammainc(half + index, reach))
        return float(total) - half * math.log(self.accuracy)

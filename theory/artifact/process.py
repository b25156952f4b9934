"""What theory predicts for a learning process of Lehmann & Wakano (2013), on the payoff -z²."""

import math
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from handaxe.envs.artifact.config import MAX_LENGTH, ArtifactConfig, CopyingRule, Culture
from handaxe.envs.core.checks import real
from handaxe.theory.arguments import Floats, axes_or_new, counts, distances, numbers
from handaxe.theory.artifact.grid import build_grid, propagate
from handaxe.theory.artifact.laws import (
    Law,
    NoStationaryLaw,
    gaussian_distance,
    require_settling,
    stationary_distance,
)
from handaxe.theory.artifact.networks import Network
from handaxe.theory.artifact.trials import BallTrials, GaussianTrials

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SMALL = 0.1  # what "much less than 1" means in the conditions for an approximation
# These keep a forecast to a few seconds and within about half a percent.
_REFINEMENT, _MOST_CELLS, _TIMES = 0.5, 1200, 40


def acceptance(gain: ArrayLike, *, sensitivity: float) -> Any:
    """Eq. 1: the chance of adopting an artifact that pays `gain` more than the current one."""
    return special.expit(_advantage(gain, sensitivity))


def fixation_probability(
    gain: ArrayLike, *, sensitivity: float, population: int, copying: CopyingRule = "payoff"
) -> Any:
    """Eq. C-3: the chance that everyone ends up with an artifact that one individual holds.

    It pays `gain` more than that of the others: z² - z'² for the quadratic payoff.
    """
    culture = Culture(population=population, copying=copying)
    size = culture.population
    advantage = _advantage(gain, sensitivity)
    if culture.copying == "random":
        advantage = np.zeros_like(advantage)
    # Past these bounds no digit changes, and within them there is no 0/0 or 0·∞.
    strength = np.clip(np.abs(advantage), 1e-100, 1e100)
    if_better = np.expm1(-strength) / np.expm1(-size * strength)
    return if_better * np.exp(-(size - 1) * strength * (advantage < 0))


def _advantage(gain: ArrayLike, sensitivity: float) -> Floats:
    gains = numbers("gain", gain, -1e300, 1e300)
    sensitivity = ArtifactConfig(sensitivity=sensitivity).sensitivity
    with np.errstate(over="ignore", invalid="ignore"):
        return np.where(gains == 0, 0.0, sensitivity * gains)


@dataclass(frozen=True)
class Forecast:
    """What `Process.mean_distance` returns."""

    trials: NDArray[np.int64]
    distances: Floats
    method: str  # "radial solver" or "diffusion"
    in_range: bool  # whether steps are small enough, and innovations rare enough, for that method

    def __repr__(self) -> str:
        last = self.trials.argmax()
        return (
            f"<Forecast by the {self.label}: mean distance {self.distances.flat[last]:.3g} "
            f"after {self.trials.flat[last]:,} trials>"
        )

    @property
    def label(self) -> str:
        return self.method + ("" if self.in_range else ", outside its range")

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the mean distance against time. `style` is for `Axes.plot`."""
        panel, order = axes_or_new(ax), np.argsort(self.trials, axis=None)
        style = {"label": f"theory ({self.label})"} | style
        panel.plot(self.trials.flat[order], self.distances.flat[order], **style)
        panel.set(xlabel="trial", ylabel="distance from the optimum")
        panel.legend()
        return panel


@dataclass(frozen=True)
class Process:
    """What theory predicts for one learner. Time is counted in the trials of `improve`.

    Make one with `trial_and_error`, `fictitious` or `social`.
    """

    trial_law: GaussianTrials | BallTrials
    sensitivity: float
    population: int = 1
    copying: CopyingRule = "payoff"
    innovation_rate: float | None = None
    network: Network | None = None  # None if everyone can look at everyone
    models: int = 1
    copy_error: float = 0.0
    optimum_drift: float = 0.0

    def __repr__(self) -> str:
        trials = asdict(self.trial_law)
        name = "social" if self.population > 1 else "trial_and_error"
        shown = trials | {"sensitivity": self.sensitivity}
        for setting, default in vars(Process).items():
            if setting in self.__dataclass_fields__ and getattr(self, setting) != default:
                shown[setting] = getattr(self, setting)
        listed = ", ".join(f"{setting}={value!r}" for setting, value in shown.items())
        return f"<Process {'fictitious' if 'radius' in trials else name}: {listed}>"

    @property
    def dimensions(self) -> int:
        return self.trial_law.dimensions

    @property
    def selection(self) -> float:
        """The sensitivity of the population as a whole when innovations are rare: Nλ or λ.

        On a network that is not regular, N is its effective size, and this is for small steps.
        """
        if self.copying == "random":
            return self.sensitivity
        if self.network is None:
            return self.sensitivity * self.population
        if self.models > 1:
            raise ValueError("no theory is known for several models on a network")
        return self.sensitivity * self.network.effective_size

    @property
    def effective_sensitivity(self) -> float:
        """The λe of every diffusion result: the paper's, less what drift and errors cost."""
        pull = self.trial_law.paper_pull
        if not self._disturbed or self.sensitivity == math.inf:
            return self.selection + pull
        # Copying selects among errors as among innovations, but only those are vetted when made.
        by_copying = (self.selection - self.sensitivity) * (self._innovation + self._errors)
        return (by_copying + (self.sensitivity + pull) * self._innovation) / self._noise

    @cached_property
    def exact(self) -> Law:
        """The exact stationary law of an individual's distance, from detailed balance."""
        self._require_novelty()
        if self._disturbed:
            cause = "optimum_drift" if self.optimum_drift else "copy_error"
            raise ValueError(f"no exact law is known under {cause}; diffusion is for small steps")
        if self.descends_alone or self.sensitivity == math.inf:
            return self.trial_law.stationary(self.sensitivity)
        if self.innovation_rate is None:
            self.require_fixation()
            return self.trial_law.stationary(self.selection)
        raise ValueError(
            f"no exact law is known for payoff-biased copying at innovation_rate="
            f"{self.innovation_rate:g}; leave innovation_rate out for the limit of rare innovations"
        )

    @property
    def descends_alone(self) -> bool:
        """Whether the line of artifacts that leads to anyone's is that of a lone learner."""
        blind = self.copying == "random" or self.sensitivity == 0
        return blind or self.population == 1 or self.innovation_rate == 1

    def require_fixation(self) -> None:
        """Refuse a network on which Eq. C-3 does not hold."""
        if self.network and not (self.network.connected and self.descends_alone):
            self.network.require_regular(self.models)

    @cached_property
    def diffusion(self) -> Law:
        """Eq. 4 at the paper's λe: the stationary law for small steps and rare innovations."""
        self._require_novelty()
        if self._disturbed:
            self._finite_sensitivity()
        return stationary_distance(self.dimensions, self.effective_sensitivity)

    @property
    def barrier(self) -> float:
        """The distance within which artifacts get worse on average. It is the mode of Eq. 4."""
        if self.effective_sensitivity == 0:
            require_settling(0)
        return math.sqrt((self.dimensions - 1) / (2 * self.effective_sensitivity))

    def max_complexity(self, distance: ArrayLike) -> Any:
        """1 + 2λe·z²: an artifact with more dimensions gets worse, on average, at this distance."""
        return 1 + 2 * self._finite_sensitivity() * distances("distance", distance) ** 2

    def drift(self, distance: ArrayLike) -> Any:
        """The mean change in the distance over one trial, for small steps (Eqs. 3, 5 and 6)."""
        z = distances("distance", distance)
        with np.errstate(divide="ignore"):
            outward = (self.dimensions - 1) / (2 * z) if self.dimensions > 1 else 0
        return self._noise * (outward - self._finite_sensitivity() * z)

    def variance(self, distance: ArrayLike = 0) -> Any:
        """The variance of that change, which is the same at every distance."""
        return self._noise * np.ones_like(distances("distance", distance))

    def transient(self, start: float, trials: float) -> Law:
        """Eq. A-21: the law of the distance after some trials, for small steps."""
        offset = real("start", start, 0, MAX_LENGTH)
        spread = self._noise * real("trials", trials)
        if spread == 0:
            raise ValueError("trials and innovation_rate must be above 0 for a density to exist")
        decay = 2 * self._finite_sensitivity() * spread
        variance = spread * special.exprel(-decay)
        return gaussian_distance(self.dimensions, offset * math.exp(-decay / 2), variance)

    def mean_distance(self, start: float, trials: ArrayLike) -> Forecast:
        """The mean distance after each number of trials, by the best method that applies."""
        start, times = real("start", start, 0, MAX_LENGTH), counts("trials", trials)
        if not times.size:
            raise ValueError("trials must hold at least one number")
        uniform = self.descends_alone or self._nearly_uniform()
        if not (self.optimum_drift or self.copy_error):
            chain, speed = self._substitution_chain()
            with suppress(ValueError):  # Eq. C-3 does not hold, or the grid would be too large
                chain.require_fixation()
                return Forecast(
                    times, _solved_means(chain, start, speed * times), "radial solver", uniform
                )

        # At an innovation_rate of 1 all learn alone, however many they are.
        process = replace(self, copying="random", models=1) if self.innovation_rate == 1 else self
        sample = _sampled_times(times)
        means = np.array([start, *(process.transient(start, time).mean() for time in sample[1:])])
        step = math.sqrt(process.trial_law.trait_variance + process.copy_error**2)
        advantage = (process.selection + process.trial_law.paper_pull) * step * means.max()
        small = 2 * advantage**2 <= _SMALL  # which is nλσ² at the stationary distance
        return Forecast(times, np.interp(times, sample, means), "diffusion", uniform and small)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the density of the stationary distance: the exact one, if known, and Eq. 4."""
        laws = {}
        with suppress(ValueError):
            laws["exact"] = self.exact
        laws["diffusion"] = self.diffusion
        ends = [law.ppf([1e-4, 1 - 1e-4]) for law in laws.values()]
        z = np.linspace(np.min(ends), np.max(ends), 400)
        panel = axes_or_new(ax)
        for name, law in laws.items():
            panel.plot(z, law.pdf(z), "-" if name == "exact" else "--", label=name)
        panel.set(xlabel="distance from the optimum", ylabel="stationary density")
        panel.legend()
        return panel

    def trial_density(self, new: ArrayLike, current: ArrayLike) -> Any:
        """`T(z'|z)` of Eqs. A-4 and B-20: the density of the next trial's distance."""
        tried, held = distances("new", new), distances("current", current)
        return np.exp(self.trial_law.log_density(tried, held))

    def adoption(self, new: ArrayLike, current: ArrayLike) -> Any:
        """The chance that a trial is accepted and, in a population, goes on to fixation."""
        self.require_fixation()
        tried, held = distances("new", new), distances("current", current)
        gain = (held - tried) * (held + tried)
        return acceptance(gain, sensitivity=self.sensitivity) * fixation_probability(
            gain, sensitivity=self.sensitivity, population=self.population, copying=self.copying
        )

    @property
    def standing_variance(self) -> float:
        """The variance of a trait within a Moran population, were all artifacts equally good."""
        rate = self.innovation_rate
        if rate is None or self.population == 1:
            return 0.0
        meeting = self.network.meeting_time if self.network else self.population - 1
        # Each of two lines of descent steps back to a neighbour at this rate.
        stepping = (1 - rate) * self._copying_chance / self.population
        return (
            (self._innovation + self._errors) * meeting / (2 * stepping) if rate < 1 else math.inf
        )

    @property
    def _innovation(self) -> float:
        """Half of the small trials are accepted, and one in N of those is fixed."""
        rate = 1 if self.innovation_rate is None else self.innovation_rate
        return rate * self.trial_law.trait_variance / (2 * self.population)

    @property
    def _errors(self) -> float:
        if self.innovation_rate is None or self.population == 1 or not self.copy_error:
            return 0.0
        if self.network and not self.network.connected:
            raise ValueError("no theory is known for copy_error on a network that is not connected")
        copies = (1 - self.innovation_rate) * self._copying_chance
        return copies * self.copy_error**2 / self.population

    @property
    def _copying_chance(self) -> float:
        return 1.0 if self.copying == "random" else self.models / (self.models + 1)

    @property
    def _noise(self) -> float:
        return self._innovation + self._errors + self.optimum_drift**2

    @property
    def _disturbed(self) -> bool:
        return self.optimum_drift > 0 or self._errors > 0

    def _substitution_chain(self) -> tuple["Process", float]:
        """The process with one artifact that this one follows, and its trials for one of ours."""
        rate = self.innovation_rate
        if rate is not None and self.descends_alone:
            alone = replace(self, population=1, innovation_rate=None, network=None, models=1)
            return alone, rate / self.population
        return replace(self, innovation_rate=None), 1 if rate is None else rate

    def _nearly_uniform(self) -> bool:
        """Whether variation within the population adds under 5% to the mean of z²."""
        if self.innovation_rate is None:
            return True
        try:
            # The complete network comes first: it has the least variation, and takes no solving.
            return all(
                2 * process.effective_sensitivity * process.standing_variance <= _SMALL / 2
                for process in (replace(self, network=None), self)
            )
        except ValueError:  # the network is too large to tell
            return False

    def _finite_sensitivity(self) -> float:
        if self.effective_sensitivity == math.inf:
            raise ValueError("the diffusion needs a finite sensitivity; RadialSolver does not")
        return self.effective_sensitivity

    def _require_novelty(self) -> None:
        if self._innovation + self._errors == 0:
            raise NoStationaryLaw(
                "there is no stationary law: at innovation_rate 0 no new artifact ever appears"
            )


def _sampled_times(times: NDArray[Any]) -> NDArray[np.int64]:
    """Whole times from 0, close enough together for the rest to be interpolated."""
    if times.size <= _TIMES:
        chosen = [np.floor(times).ravel(), np.ceil(times).ravel()]
    else:
        last = math.ceil(times.max())
        chosen = [np.linspace(0, last, _TIMES), np.geomspace(1, max(last, 1), 3 * _TIMES)]
    return np.unique(np.concatenate([[0], *chosen]).round()).astype(np.int64)


def _solved_means(chain: Process, start: float, times: NDArray[Any]) -> Any:
    """The mean distance at each time, on a coarse grid."""
    sample = _sampled_times(times)
    grid = build_grid(chain, _REFINEMENT, start, sample[-1], most_cells=_MOST_CELLS)
    begun = np.eye(1, grid.distances.size, grid.distances.size - 1)[0]
    means = propagate(grid.transitions, begun, sample, grid.distances)
    if math.isinf(chain.selection):
        grid.require_resolved(means[sample > 0])
    return np.interp(times, sample, means)

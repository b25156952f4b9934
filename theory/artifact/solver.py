"""Transients, autocorrelation and passage times of the real jump process, for steps of any size."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, special
from scipy.sparse import linalg

from handaxe.envs.artifact.config import MAX_LENGTH, length
from handaxe.envs.core.checks import real
from handaxe.theory.arguments import Floats, axes_or_new, counts, distances
from handaxe.theory.artifact.grid import DistanceGrid, Matrix, build_grid, propagate, share_within
from handaxe.theory.artifact.process import Process

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_JUMPS = 1e11  # round-off in a mean time grows with the number of adoptions that it spans


@dataclass(frozen=True)
class Transient:
    """The law of the distance at each time that was asked for."""

    distances: Floats  # [state] the midpoints of cells, then the start, which is a point mass
    chances: Floats  # [..., state]
    spacing: float
    trials: NDArray[np.int64]  # [...]

    def __repr__(self) -> str:
        means = np.array2string(np.asarray(self.mean()), precision=3, threshold=6)
        return (
            f"<Transient: mean distance {means} after {np.array2string(self.trials, threshold=6)}>"
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the mean distance against time, in a band of one standard deviation."""
        order = np.argsort(self.trials, axis=None)
        trials, mean, var = (np.ravel(x)[order] for x in (self.trials, self.mean(), self.var()))
        panel = axes_or_new(ax)
        [line] = panel.plot(trials, mean, marker="o" * (trials.size < 10), label="mean")
        low, high = mean - np.sqrt(var), mean + np.sqrt(var)
        panel.fill_between(trials, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        panel.set(xlabel="trial", ylabel="distance from the optimum")
        return panel

    def mean(self) -> Any:
        return self.chances @ self.distances

    def var(self) -> Any:
        deviations = self.distances - self.mean()[..., None]
        return (self.chances * deviations**2).sum(axis=-1)

    def moment(self, order: int) -> Any:
        return self.chances @ self.distances**order

    def cdf(self, distance: ArrayLike) -> Any:
        """The chance of being within `distance`, with the axes of the times first."""
        z = distances("distance", distance)
        edges = np.append(self.distances[0] - self.spacing, self.distances[:-1]) + self.spacing / 2
        below = np.insert(np.cumsum(self.chances[..., :-1], axis=-1), 0, 0, axis=-1)
        moved = np.apply_along_axis(lambda row: np.interp(z, edges, row), -1, below)
        return moved + np.multiply.outer(self.chances[..., -1], z >= self.distances[-1])


class RadialSolver:
    """Solves Eq. A-8 for a `Process` on a grid of distances, with no small-step approximation.

    The grid's error is typically about 0.1%, and falls as 1/refinement².
    """

    def __init__(self, process: Process, refinement: float = 1) -> None:
        if not isinstance(process, Process):
            raise ValueError(
                f"process must come from trial_and_error, fictitious or social, got {process!r}"
            )
        if process.innovation_rate is not None:
            raise ValueError(
                "a Moran population is not one distance, so the solver takes no innovation_rate; "
                "leave it out for the substitution chain"
            )
        if process.optimum_drift:
            raise ValueError("the solver takes no optimum_drift; the diffusion does")
        process.require_fixation()
        self.process = process
        self.refinement = real("refinement", refinement, 0.25, 100)

    def __repr__(self) -> str:
        return f"<RadialSolver of {self.process!r}>"

    def transient(self, start: float, trials: ArrayLike) -> Transient:
        """The law of the distance after each number of `trials`."""
        times = counts("trials", trials)
        grid = self._grid(_checked_start(start), float(times.max(initial=0)))
        weights = np.zeros(grid.distances.size)
        weights[-1] = 1
        chances = propagate(grid.transitions, weights, times)
        if math.isinf(self.process.selection):
            grid.require_resolved((chances @ grid.distances)[times > 0])
        return Transient(grid.distances, chances, grid.spacing, times)

    def passage_time(self, start: float, threshold: float) -> float:
        """The mean number of trials until the distance first reaches `threshold`, in or out."""
        start, threshold = _checked_start(start), length("threshold", threshold)
        if start == threshold:
            return 0.0
        inward = threshold < start
        if self.process.effective_sensitivity == (0 if inward else math.inf):
            return math.inf
        moves, arriving = self._passage(start, threshold, math.inf if inward else 1)
        leaving = moves.sum(axis=1) + arriving
        time, jumps = _accumulate(moves, leaving, np.c_[np.ones_like(leaving), leaving])[-1]
        if not 0 < jumps < MAX_JUMPS:
            raise ValueError(f"threshold={threshold:g} is reached too rarely to compute the time")
        return float(time)

    def passage_probability(self, start: float, threshold: float, trials: ArrayLike) -> Any:
        """The chance that the distance has reached `threshold` within each number of `trials`."""
        start, threshold = _checked_start(start), length("threshold", threshold)
        times = counts("trials", trials)
        if start == threshold:
            return np.ones(times.shape)[()]
        horizon = float(times.max(initial=0)) if threshold < start else 1
        moves, arriving = self._passage(start, threshold, horizon)
        staying = sparse.diags_array(1 - moves.sum(axis=1) - arriving)
        blocks = [[moves + staying, arriving[:, None]], [None, np.ones((1, 1))]]
        transitions = sparse.block_array(blocks, format="csr")
        begun, arrived = np.eye(2, arriving.size + 1, arriving.size - 1)
        return np.clip(propagate(transitions, begun, times, arrived), 0, 1)

    def autocorrelation(self, lags: ArrayLike) -> Any:
        """The correlation between stationary distances that are `lags` trials apart."""
        times = counts("lags", lags)
        grid, weights, scores = self._stationary
        return propagate(grid.transitions, weights * scores, times, scores)[()]

    def autocorrelation_time(self) -> float:
        """1 + 2 Σ autocorrelation: how many trials are worth one independent sample of z."""
        grid, weights, scores = self._stationary
        # The Poisson equation fixes its solution up to a constant: take 0 at the likeliest cell.
        free = np.delete(np.arange(weights.size), weights.argmax())
        sums = _accumulate(grid.moves[free][:, free], grid.leaving[free], scores[free, None])
        return float(2 * (weights * scores)[free] @ sums[:, 0] - 1)

    def acceptance_rate(self) -> float:
        """The share of trials that end in an adoption, once the process is stationary."""
        grid, weights, _ = self._stationary
        return float(weights @ grid.leaving)

    @cached_property
    def _stationary(self) -> tuple[DistanceGrid, Floats, Floats]:
        """A grid, with the stationary chance and the standard score of each of its distances."""
        law = self.process.exact
        grid = self._grid(law.mean(), math.inf)
        weights = np.append(special.softmax(law.logpdf(grid.distances[:-1])), 0)
        deviations = grid.distances - weights @ grid.distances
        return grid, weights, deviations / math.sqrt(weights @ deviations**2)

    def _grid(self, start: float, horizon: float, threshold: float | None = None) -> DistanceGrid:
        return build_grid(self.process, self.refinement, start, horizon, threshold)

    def _passage(self, start: float, threshold: float, horizon: float) -> tuple[Matrix, Floats]:
        """The moves among states short of the threshold, and each one's chance of crossing it."""
        grid = self._grid(start, horizon, threshold)
        within = share_within(grid.distances, grid.spacing, threshold)
        crossed = within if threshold < start else 1 - within
        crossed[-1] = 0
        short = np.flatnonzero(crossed < 1)
        moves = (grid.moves @ sparse.diags_array(1 - crossed)).tocsr()[short][:, short]
        return moves, (grid.moves @ crossed)[short]


def _checked_start(start: float) -> float:
    return real("start", start, 0, MAX_LENGTH)


def _accumulate(moves: Matrix, leaving: Floats, rewards: Floats) -> Floats:
    """The expected sum of each column of `rewards`, over trials, until the chain leaves its states.

    This solves for the chain of adoptions, since 1 - (chance of staying) would lose every digit in
    a state that rejects nearly all trials.
    """
    if leaving.min() > 0:
        jumps = sparse.eye_array(leaving.size) - sparse.diags_array(1 / leaving) @ moves
        with warnings.catch_warnings(action="ignore", category=linalg.MatrixRankWarning):
            sums = linalg.spsolve(jumps.tocsc(), rewards / leaving[:, None], permc_spec="NATURAL")
        if np.isfinite(sums).all():
            return np.reshape(sums, rewards.shape)
    raise ValueError("trials are adopted too rarely to compute this time: take smaller steps")

"""The jump process of Eq. A-8 as a Markov chain on a grid of distances."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from handaxe.envs.core.progress import progress_bar
from handaxe.theory.arguments import Floats
from handaxe.theory.artifact.trials import BallTrials, GaussianTrials

Matrix = Any  # a SciPy sparse array

CELLS = 8  # in the smallest scale of the process
MAX_ENTRIES = 20_000_000
MAX_WORK = 3e11  # in products of a sparse matrix entry: a few minutes
_MARGIN = 6  # the grid reaches this many times 1/√λe past the start and the stationary bulk
_FEWEST_CELLS = 3  # within the mean distance, for that to be good to a few percent
_START_SAMPLES = 15  # in each cell, for the first step, which begins between nodes


class JumpProcess(Protocol):
    """The part of a `Process` from which a grid is built."""

    @property
    def trial_law(self) -> GaussianTrials | BallTrials: ...
    @property
    def selection(self) -> float: ...
    def trial_density(self, new: ArrayLike, current: ArrayLike) -> Any: ...
    def adoption(self, new: ArrayLike, current: ArrayLike) -> Any: ...


@dataclass(frozen=True)
class DistanceGrid:
    """Cells of equal width, and the start as one more state at the end."""

    distances: Floats  # [state] the cells' midpoints, then the start
    spacing: float
    moves: Matrix  # [from, to] the chance of adopting a trial in that cell; the rest stay put

    @property
    def leaving(self) -> Floats:
        return np.asarray(self.moves.sum(axis=1))

    @property
    def transitions(self) -> Matrix:
        return self.moves + sparse.diags_array(1 - self.leaving)

    def require_resolved(self, later_means: Floats) -> None:
        """A faultless learner nears the optimum without end, and in time leaves any grid behind."""
        if np.any(later_means < _FEWEST_CELLS * self.spacing):
            raise ValueError(
                "the distance falls below what the solver's grid can tell: ask for fewer trials, "
                "or a higher refinement"
            )


def share_within(midpoints: Floats, spacing: float, distance: float | Floats) -> Floats:
    """How much of each cell lies within `distance` of the optimum."""
    return np.clip((distance - midpoints) / spacing + 0.5, 0, 1)


def build_grid(
    process: JumpProcess,
    refinement: float,
    start: float,
    horizon: float = math.inf,
    threshold: float | None = None,
    most_cells: float = math.inf,
) -> DistanceGrid:
    """Cover every distance that matters within `horizon` trials of the start or the threshold."""
    trials, dimensions = process.trial_law, process.trial_law.dimensions
    weakest, strongest = (process.selection + pull for pull in trials.pull_range)
    marks = [start] if threshold is None else [start, threshold]
    spread = math.sqrt(trials.trait_variance * max(horizon, 1))
    bottom, top = 0.0, math.hypot(max(marks), math.sqrt(dimensions) * spread) + 9 * spread
    scale = math.inf
    if weakest > 0:
        margin = _MARGIN / math.sqrt(weakest)
        bottom = max(0, min(*marks, math.sqrt(dimensions / (2 * strongest))) - margin)
        top = min(top, max(*marks, math.sqrt(dimensions / (2 * weakest))) + margin)
        # The stationary spread; a faultless learner has none, and is confined by its start.
        scale = 0.5 / math.sqrt(strongest) or start / (dimensions + 3) or math.inf
    if threshold is not None:
        scale = min(scale, 2 * threshold / (dimensions + 1))  # the volume grows as z^(n-1)
    spacing = trials.spacing(scale, CELLS * refinement, top)

    first = math.floor(bottom / spacing)
    cells = math.floor(top / spacing) + 1 - first
    low, high = trials.reach(np.array(top))
    width = min(cells, math.ceil((high - low) / spacing) + 2)
    if cells * width > MAX_ENTRIES or cells > most_cells:
        raise ValueError(
            f"the solver would need {cells:,} cells of width {spacing:.2g} and {cells * width:,} "
            f"transitions, past its limit of {MAX_ENTRIES:,}: choose a nearer start, larger steps "
            f"or a lower refinement"
        )
    distances = np.append((first + 0.5 + np.arange(cells)) * spacing, start)
    lowest = np.floor(trials.reach(distances)[0] / spacing) - first
    columns = np.clip(lowest, 0, cells - width).astype(np.int64)[:, None] + np.arange(width)

    chances = np.empty(columns.shape)
    for rows in np.array_split(np.arange(cells), 1 + cells * width // 500_000):
        chances[rows] = _rate(process, distances[columns[rows]], distances[rows, None])
    within = ((np.arange(_START_SAMPLES) + 0.5) / _START_SAMPLES - 0.5) * spacing
    chances[-1] = _rate(process, distances[columns[-1], None] + within, start).mean(axis=1)
    chances *= spacing
    chances /= np.maximum(1, chances.sum(axis=1, keepdims=True))  # quadrature may overshoot
    chances[chances < 1e-150] = 0  # subnormal products are very slow

    offsets = np.arange(cells + 2) * width
    moves = sparse.csr_array((chances.ravel(), columns.ravel(), offsets), shape=(cells + 1,) * 2)
    moves.eliminate_zeros()
    return DistanceGrid(distances, spacing, moves)


def _rate(process: JumpProcess, new: Floats, current: float | Floats) -> Any:
    return process.trial_density(new, current) * process.adoption(new, current)


def propagate(
    transitions: Matrix, weights: Floats, times: NDArray[np.int64], readout: Floats | None = None
) -> Floats:
    """weights · transitions^t for each time t, and then times `readout` if there is one."""
    states, last = weights.size, int(times.max(initial=0))
    stepping = last * (transitions.nnz + 10_000)
    # Dense products run about 20 times faster for each entry than sparse ones.
    squaring = last.bit_length() * states**2 * (states + times.size) / 20
    if max(states, times.size) * states > 2 * MAX_ENTRIES:
        squaring = math.inf
    kept = times.size * (states if readout is None else 1)
    if min(stepping, squaring) > MAX_WORK or kept > 10 * MAX_ENTRIES:
        raise ValueError(
            f"{times.size:,} times, up to {last:,} trials, on {states:,} cells are past the "
            f"solver's limit: ask for fewer or earlier trials, or a lower refinement"
        )
    if squaring < stepping:
        rows = _by_squaring(transitions.toarray(), weights, times.ravel())
        results = rows if readout is None else rows @ readout
    else:
        results = np.empty((times.size, states) if readout is None else times.size)
        forward, now = transitions.T.tocsr(), 0
        with progress_bar("Solving trials", last) as advance:
            for index in np.argsort(times, axis=None):
                for _ in range(times.flat[index] - now):
                    weights = _flushed(forward @ weights)
                    advance(1)
                now = times.flat[index]
                results[index] = weights if readout is None else weights @ readout
    return results.reshape(times.shape + results.shape[1:])


def _by_squaring(power: Floats, weights: Floats, times: NDArray[np.int64]) -> Floats:
    rows = np.tile(weights, (times.size, 1))
    bits = int(times.max()).bit_length()
    with progress_bar("Solving, by doublings", bits) as advance:
        for bit in range(bits):
            if bit:
                power = _flushed(power @ power)
                power /= power.sum(axis=1, keepdims=True)  # or round-off would double each time
            due = (times >> bit) % 2 == 1
            rows[due] = _flushed(rows[due] @ power)
            advance(1)
    return rows


def _flushed(values: Floats) -> Floats:
    values[np.abs(values) < 1e-150] = 0
    return values

"""The mean distance through time, by whichever method suits a process."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from handaxe.theory.arguments import Floats, axes_or_new
from handaxe.theory.artifact.grid import JumpProcess, build_grid, propagate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# These keep a forecast to a few seconds and within about half a percent.
_REFINEMENT, _MOST_CELLS, _TIMES = 0.5, 1200, 40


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


def sampled_times(times: NDArray[Any]) -> NDArray[np.int64]:
    """Whole times from 0, close enough together for the rest to be interpolated."""
    if times.size <= _TIMES:
        chosen = [np.floor(times).ravel(), np.ceil(times).ravel()]
    else:
        last = math.ceil(times.max())
        chosen = [np.linspace(0, last, _TIMES), np.geomspace(1, max(last, 1), 3 * _TIMES)]
    return np.unique(np.concatenate([[0], *chosen]).round()).astype(np.int64)


def solved_means(chain: JumpProcess, start: float, times: NDArray[Any]) -> Any:
    """The mean distance at each time, on a coarse grid."""
    sample = sampled_times(times)
    grid = build_grid(chain, _REFINEMENT, start, sample[-1], most_cells=_MOST_CELLS)
    begun = np.eye(1, grid.distances.size, grid.distances.size - 1)[0]
    return np.interp(times, sample, propagate(grid.transitions, begun, sample, grid.distances))

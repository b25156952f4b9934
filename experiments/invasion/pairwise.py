"""Where a trait will evolve, predicted from a study of invasions."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from os import PathLike
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from handaxe.envs.core.checks import whole
from handaxe.envs.foraging import ForagingConfig
from handaxe.experiments.analysis.intervals import margin_of, mean_of
from handaxe.experiments.evolution import RunSpec
from handaxe.experiments.invasion.plan import SETTLE, STEPS, check_steady, spec_from
from handaxe.experiments.invasion.running import died_out
from handaxe.experiments.studies.loading import load
from handaxe.experiments.studies.running import run_study
from handaxe.theory.arguments import Floats, numbers
from handaxe.theory.foragers.invasibility import Invasibility, singular_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_VALUES = 50
_FAR = 4  # only the nearest mutants tell slopes and curvatures, so the rest get steps / this


class SingularValue(NamedTuple):
    """A value at which selection changes direction, and its 95% interval."""

    value: float
    kind: str  # "stable", "branching", "repelling" or "undecided"
    low: float
    high: float
    attracts: bool | None  # whether evolution leads to it; None if that too is undecided


@dataclass(frozen=True, eq=False, repr=False)
class MeasuredInvasibility(Invasibility):
    """`fitness` is the mean of `rates`, which is [mutant, resident, replicate]."""

    rates: Floats = field(kw_only=True)

    @property
    def values(self) -> Floats:
        return self.aptitudes

    @property
    def gradient(self) -> pd.DataFrame:
        """For each resident, the slope of invasion fitness, which evolution climbs."""
        slopes = self._slopes_and_curvatures()[0]
        means, margins = slopes.mean(axis=-1), _margins(slopes)
        columns = {"slope": means, "low": means - margins, "high": means + margins}
        return pd.DataFrame(columns, pd.Index(self.values, name=self.trait))

    def singular_values(self) -> list[SingularValue]:
        """Those within the range of `values`. Without any, `gradient` tells which way it goes."""
        values, gradient = self.values, self.gradient
        slopes, curvatures = self._slopes_and_curvatures()
        span = values[-1] - values[0]
        places = (values - values[0]) / span  # the theory's tolerances are for a range of 1
        scale = np.nanmax(abs(gradient["slope"])) or 1.0

        def growth(mutants: Floats, resident: float) -> Floats:
            slope, curvature = (
                np.interp(resident, places, each.mean(axis=-1)) for each in (slopes, curvatures)
            )
            gaps = mutants - resident
            return np.asarray((slope * gaps + curvature * span * gaps**2 / 2) / scale)

        # Between two slopes of known sign, the others add only noise.
        known = ((gradient["low"] > 0) | (gradient["high"] < 0)).to_numpy()
        missing = np.pad(gradient["slope"].isna(), 1, constant_values=True)
        tried = np.flatnonzero(known | missing[:-2] | missing[1:-1] | missing[2:])
        found = []
        for place, kind, _ in singular_values(growth, places[tried], near=0.01):
            after = np.searchsorted(places[tried], place).clip(1, tried.size - 1)
            before, after = tried[after - 1], tried[after]
            curvature = mean_of([np.interp(place, places, each) for each in curvatures.T])
            attracts = kind != "repelling" if known[before] and known[after] else None
            unsure = attracts is None or (attracts and abs(curvature.value) <= curvature.margin())
            between = gradient.iloc[before : after + 1]
            low = _first_doubt(between) if known[before] else -math.inf
            high = _first_doubt(between.iloc[::-1]) if known[after] else math.inf
            value = float(values[0] + place * span)
            found.append(SingularValue(value, "undecided" if unsure else kind, low, high, attracts))
        return found

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw it as the theory's is drawn, with a dot where the sign of a rate is undecided."""
        ax = super().plot(ax)
        undecided = (abs(self.fitness) <= _margins(self.rates)) & ~np.eye(
            self.values.size, dtype=bool
        )
        mutants, residents = np.nonzero(undecided)
        ax.plot(self.values[residents], self.values[mutants], ".", color="0.3")
        return ax

    def _slopes_and_curvatures(self) -> tuple[Floats, Floats]:
        """As [resident, replicate], of the parabola through it and its two nearest mutants."""
        fitted = []
        for resident, value in enumerate(self.values):
            nearest = _nearest(resident, self.values.size)
            gaps = self.values[nearest] - value
            inverse = np.linalg.inv(np.column_stack([gaps, gaps**2 / 2]))
            fitted.append(inverse @ self.rates[nearest, resident])
        slopes, curvatures = np.swapaxes(fitted, 0, 1)
        return slopes, curvatures


def pairwise_invasibility(
    config: ForagingConfig | RunSpec,
    learner: Any = None,
    *,
    trait: str,
    values: ArrayLike,
    resident: Mapping[str, Any] | None = None,
    learner_settings: Mapping[str, Any] | None = None,
    steps: int = STEPS,
    settle: int = SETTLE,
    share: float = 0.05,
    replicates: int = 8,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    **running: Any,
) -> MeasuredInvasibility:
    """Let each of the `values` of a heritable `trait` invade each other, as `invade` does.

    Args:
        values: At least three, in rising order.
        resident: Other traits that are to breed true, with everyone's value.
        steps: For each resident's two nearest mutants. The others get a quarter.
        out: A folder that keeps the study, so that it can be resumed or given more replicates.
        running: For `run_study`: `workers`, `address`, `cluster`, `progress`, `allow_new_code`.
    """
    check_steady(spec := spec_from(config, learner, learner_settings=learner_settings))
    grid = numbers("values", values, -math.inf, math.inf)
    if grid.ndim != 1 or not 3 <= grid.size <= _MOST_VALUES or (np.diff(grid) <= 0).any():
        raise ValueError(f"values must be from 3 to {_MOST_VALUES} rising numbers, got {values!r}")
    if trait in (resident or {}):
        raise ValueError(f"resident cannot give {trait}, which takes each of the values")
    pairs = np.argwhere(~np.eye(grid.size, dtype=bool))
    lengths = (-(-whole("steps", steps, 1) // _FAR), steps)
    cases = [
        {
            f"resident.{trait}": grid[column],
            f"mutant.{trait}": grid[row],
            "steps": lengths[row in _nearest(column, grid.size)],
        }
        for row, column in pairs.tolist()
    ]
    parts = {
        name.kind if ":" in name else name: dict(each) for name, each in spec.world.parts.items()
    }
    study = {
        "experiment": "invade",
        "world": vars(spec.world) | {"parts": parts},
        "learner": spec.learner,
        "learner_settings": spec.learner_settings,
        "compiled": spec.compiled,
        "resident": resident or {},
        "settle": settle,
        "share": share,
        "cases": cases,
        "replicates": whole("replicates", replicates, 2),
        "seed": seed,
    }
    with TemporaryDirectory() if out is None else nullcontext(out) as folder:
        run_study(study, folder, **running)
        runs = load(folder, "summary")
    runs = runs[runs[f"mutant.{trait}"].isin(grid) & runs[f"resident.{trait}"].isin(grid)]
    rates = np.zeros((grid.size, grid.size, runs["replicate"].max() + 1))
    rows, columns = (
        np.searchsorted(grid, runs[f"{who}.{trait}"]) for who in ("mutant", "resident")
    )
    rates[rows, columns, runs["replicate"]] = runs["growth"].astype(float)
    rates[:, np.isnan(rates).any(axis=(0, 2))] = np.nan
    if np.isnan(rates).all():
        raise died_out(f"of every {trait}", runs["extinct_at"].max() + 1)
    return MeasuredInvasibility(grid, rates.mean(axis=-1), trait, rates=rates)


def _nearest(resident: int, count: int) -> list[int]:
    first = min(max(resident - 1, 0), count - 3)
    return [mutant for mutant in range(first, first + 3) if mutant != resident]


def _margins(samples: Floats) -> Floats:
    """Of the means along the last axis."""
    count = samples.shape[-1]
    return margin_of(samples.std(axis=-1, ddof=1) / math.sqrt(count), [count])


def _first_doubt(gradient: pd.DataFrame) -> float:
    """Where the slope's interval first reaches 0, from a first row in which it does not."""
    edge = gradient["low"] if gradient["low"].iloc[0] > 0 else -gradient["high"]
    row = int(np.argmax(edge <= 0))
    return float(np.interp(0, edge.iloc[[row, row - 1]], edge.index[[row, row - 1]]))

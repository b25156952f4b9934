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
from handaxe.experiments.analysis.intervals import Estimate, margin_of, mean_of
from handaxe.experiments.evolution import RunSpec
from handaxe.experiments.invasion.plan import SETTLE, check_steady, spec_from
from handaxe.experiments.invasion.running import died_out
from handaxe.experiments.studies.loading import load
from handaxe.experiments.studies.running import run_study
from handaxe.theory.arguments import Floats, numbers
from handaxe.theory.foragers.invasibility import Invasibility, singular_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_VALUES = 50
_FAR = 4  # only neighbouring values tell slopes and curvatures, so the rest get steps / this


class SingularValue(NamedTuple):
    """A value at which selection changes direction, and its 95% interval of sampling error."""

    value: float
    kind: str  # "stable", "branching", "repelling" or "undecided"
    low: float
    high: float
    attracts: bool | None  # whether evolution leads to it; None if that too is undecided


@dataclass(frozen=True, eq=False, repr=False)
class MeasuredInvasibility(Invasibility):
    """`fitness` is the mean of `rates`, which is [mutant, resident, replicate]."""

    rates: Floats = field(kw_only=True)

    def __repr__(self) -> str:
        return f"<Invasibility of {self.values.size} values of {self.trait}>"

    @property
    def values(self) -> Floats:
        return self.aptitudes

    @property
    def gradient(self) -> pd.DataFrame:
        """The slope of invasion fitness in the mutant's value, which evolution climbs.

        An end has mutants on one side only, so its slope is taken midway to its neighbour.
        """
        upwards, downwards = self._among_neighbours()
        values, gaps = self.values, np.diff(self.values)[:, None]
        inner = (upwards[1:] * gaps[:-1] + downwards[:-1] * gaps[1:]) / (gaps[:-1] + gaps[1:])
        midway = (upwards + downwards) / 2
        slopes = np.vstack([midway[0], inner, midway[-1]])
        means, margins = slopes.mean(axis=-1), _margins(slopes)
        columns = {"slope": means, "low": means - margins, "high": means + margins}
        places = [values[:2].mean(), *values[1:-1], values[-2:].mean()]
        return pd.DataFrame(columns, pd.Index(places, name=self.trait))

    def singular_values(self) -> list[SingularValue]:
        """Those within the range of `gradient`. Without any, that tells which way it goes."""
        gradient, span = self.gradient, np.ptp(self.values)
        if gradient["slope"].isna().all():
            return []
        places = gradient.index.to_numpy() / span  # the theory's tolerances are for a range of 1
        scale = gradient["slope"].abs().max() or 1.0

        def growth(mutants: Floats, resident: float) -> Floats:
            gaps, curvature = mutants - resident, self._curvature(resident * span).value
            slope = np.interp(resident, places, gradient["slope"])
            return np.asarray((slope * gaps + curvature * span * gaps**2 / 2) / scale)

        # Between two slopes of known sign, the others add only noise.
        known = ((gradient["low"] > 0) | (gradient["high"] < 0)).to_numpy()
        missing = np.pad(gradient["slope"].isna(), 1, constant_values=True)
        tried = np.flatnonzero(known | missing[:-2] | missing[1:-1] | missing[2:])
        found = []
        for place, kind, _ in singular_values(growth, places[tried], near=0.01):
            after = np.searchsorted(places[tried], place).clip(1, tried.size - 1)
            before, after = tried[after - 1], tried[after]
            value = float(f"{place * span:.12g}")
            attracts = kind != "repelling" if known[before] and known[after] else None
            curvature = self._curvature(value)
            decided = attracts is False or (attracts and abs(curvature.value) > curvature.margin())
            between = gradient.iloc[before : after + 1]
            low = _first_doubt(between) if known[before] else -math.inf
            high = _first_doubt(between.iloc[::-1]) if known[after] else math.inf
            found.append(
                SingularValue(value, kind if decided else "undecided", low, high, attracts)
            )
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

    def _among_neighbours(self) -> tuple[Floats, Floats]:
        """Rate over distance as [gap, replicate]: the higher among the lower, and the reverse."""
        lower, gaps = np.arange(self.values.size - 1), np.diff(self.values)[:, None]
        return self.rates[lower + 1, lower] / gaps, self.rates[lower, lower + 1] / -gaps

    def _curvature(self, value: float) -> Estimate:
        """Of fitness in the mutant's value, from the residents on either side of `value`."""
        upwards, downwards = self._among_neighbours()
        widths = (self.values[2:] - self.values[:-2])[:, None] / 2
        curvatures = (upwards[1:] - downwards[:-1]) / widths
        if not (lived := ~np.isnan(curvatures[:, 0])).any():
            return Estimate(math.nan, math.nan)
        return mean_of([np.interp(value, self.values[1:-1][lived], c) for c in curvatures[lived].T])


def pairwise_invasibility(
    config: ForagingConfig | RunSpec,
    learner: Any = None,
    *,
    trait: str,
    values: ArrayLike,
    resident: Mapping[str, Any] | None = None,
    learner_settings: Mapping[str, Any] | None = None,
    steps: int = 2000,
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
        steps: For neighbouring values. Other pairs get a quarter.
        share: More than for `invade`, since its effect on neighbouring values is taken out.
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
            "steps": lengths[abs(row - column) == 1],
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
    # The folder may also hold the runs of a larger study.
    asked = runs[[f"mutant.{trait}", f"resident.{trait}"]].isin(grid.tolist()).all(axis=1)
    runs = runs[asked & (runs["replicate"] < replicates)]
    rates, shares = np.zeros((2, grid.size, grid.size, int(replicates)))
    rows, columns = (
        np.searchsorted(grid, runs[f"{who}.{trait}"]) for who in ("mutant", "resident")
    )
    rates[rows, columns, runs["replicate"]] = runs["growth"].astype(float)
    shares[rows, columns, runs["replicate"]] = runs["share"].astype(float)
    rates[:, np.isnan(rates).any(axis=(0, 2))] = np.nan
    if np.isnan(rates).all():
        raise died_out(f"of every {trait}", runs["extinct_at"].max() + 1)
    rates = _as_if_rare(rates, shares)
    return MeasuredInvasibility(grid, rates.mean(axis=-1), trait, rates=rates)


def _as_if_rare(rates: Floats, shares: Floats) -> Floats:
    """Take out what mutants do to their own world, which would make branching look stable.

    Between close values, a mutant at the share p grows at (1 - p) s - p s', where s is its rate
    when rare and s' is that with the roles reversed (Meszéna et al. 2005, Phys. Rev. Lett. 95,
    078105). Both invasions are measured, so for neighbours the two equations can be solved.
    """
    reverse, reverse_shares = rates.swapaxes(0, 1), shares.swapaxes(0, 1)
    rare = ((1 - reverse_shares) * rates + shares * reverse) / (1 - shares - reverse_shares)
    places = np.arange(len(rates))
    neighbours = abs(np.subtract.outer(places, places)) == 1
    return np.where(neighbours[..., None] & ~np.isnan(rare), rare, rates)


def _margins(samples: Floats) -> Floats:
    """Of the means along the last axis."""
    count = samples.shape[-1]
    return margin_of(samples.std(axis=-1, ddof=1) / math.sqrt(count), [count])


def _first_doubt(gradient: pd.DataFrame) -> float:
    """Where the slope's interval first reaches 0, from a first row in which it does not."""
    edge = gradient["low"] if gradient["low"].iloc[0] > 0 else -gradient["high"]
    row = int(np.argmax(edge <= 0))
    return float(np.interp(0, edge.iloc[[row, row - 1]], edge.index[[row, row - 1]]))

"""Pairwise invasibility and singular values of a trait, from growth rates of any origin."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from scipy import optimize

from handaxe.envs.core.progress import progress_bar
from handaxe.theory.arguments import Floats, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The growth rates of rare mutants with these values, among one resident. NaN if that dies out.
Growth = Callable[[Floats, float], Floats]
Stability = Literal["stable", "branching", "repelling"]
NEUTRAL = 2e-6  # a growth rate that is taken for none


@dataclass(frozen=True, eq=False, repr=False)
class Invasibility:
    """The table behind a pairwise invasibility plot."""

    aptitudes: Floats
    fitness: Floats  # [mutant, resident] growth a step; NaN for residents who die out
    trait: str = "aptitude"  # the word for the axes

    def __repr__(self) -> str:
        size = self.aptitudes.size
        invading = (self.fitness > NEUTRAL).sum()
        return f"Invasibility({size} {self.trait}s, {invading} of {size**2} mutants invade)"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw mutants who invade in red, those who fail in blue, and doomed residents in grey."""
        from matplotlib.colors import FuncNorm

        ax = axes_or_new(ax)
        scale = np.abs(self.fitness[np.isfinite(self.fitness)]).max(initial=NEUTRAL)
        shown, axis = self.fitness.clip(-scale), self.aptitudes
        # Colours follow the square root, so that the sign of a small rate still shows.
        root = FuncNorm((lambda x: np.sign(x) * abs(x) ** 0.5, lambda x: x * abs(x)), -scale, scale)
        image = ax.pcolormesh(axis, axis, shown, cmap="RdBu_r", norm=root)
        ax.set_facecolor("0.75")
        ax.figure.colorbar(image, ax=ax, label="invasion fitness, a step")
        # Fitness changes sign across the diagonal, so the other edge is a zero of the quotient.
        gaps = np.subtract.outer(axis, axis)
        slopes = np.divide(shown, gaps, out=np.gradient(shown, axis, axis=0), where=gaps != 0)
        ax.contour(axis, axis, slopes, levels=[0], colors="black", linewidths=1)
        ax.plot(axis, axis, color="black", linewidth=1)
        ax.set(xlabel=f"resident's {self.trait}", ylabel=f"mutant's {self.trait}", aspect="equal")
        return ax


def pairwise(growth: Growth, values: Floats, trait: str = "aptitude") -> Invasibility:
    columns = []
    with progress_bar("Residents", values.size) as advance:
        for resident in values:
            columns.append(growth(values, resident))
            advance(1)
    return Invasibility(values, np.transpose(columns), trait)


class SingularAptitude(NamedTuple):
    """An aptitude at which selection points neither up nor down."""

    aptitude: float
    kind: Stability
    curvature: float  # of invasion fitness in the mutant's aptitude: above 0, mutants invade


def stability(slope_below: float, curvature: float) -> Stability:
    """The kind of a singular value, given the selection on residents just below it."""
    if slope_below < 0:
        return "repelling"
    return "branching" if curvature > 0 else "stable"


def singular_values(growth: Growth, tried: Floats, near: float) -> list[SingularAptitude]:
    """Those between the values `tried`. Slopes and curvatures are taken over steps of `near`."""

    @cache
    def slope_and_curvature(value: float) -> tuple[float, float]:
        below, above = growth(value + np.array([-near, near]), value)
        advance(1)
        return (above - below) / (2 * near), (above + below) / near**2

    def slope(value: float) -> float:
        return slope_and_curvature(value)[0]

    found = []
    with progress_bar("Singular values", tried.size + 3) as advance:  # a root takes about three
        advance.counted = False
        # NaN, where the residents die out, is kept so that no root is sought across it.
        selected = [value for value in tried if not abs(slope(value)) <= NEUTRAL]
        for low, high in itertools.pairwise(selected):
            if slope(low) * slope(high) < 0:
                value = optimize.brentq(slope, low, high, xtol=1e-3)
                curvature = float(slope_and_curvature(value)[1])
                kind = stability(slope(low), curvature)
                found.append(SingularAptitude(round(value, 3), kind, curvature))
    return found

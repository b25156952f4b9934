"""The course of evolution: mutation and selection together, from the founders on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.core.checks import choice
from handaxe.envs.core.progress import progress_bar
from handaxe.theory.arguments import Floats, axes_or_new
from handaxe.theory.foragers import grids
from handaxe.theory.foragers.community import Community
from handaxe.theory.foragers.life import Resolution, genotypes
from handaxe.theory.foragers.settings import Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CURVES = (
    *("specialization", "split", "mean_aptitude", "sd_aptitude", "mean_skill"),
    *("mean_energy", "mean_plasticity", "population", "kin"),
)

# The range where the theory holds.
FEWEST, LEAST_ENERGY = 30, 8
MOST_KIN, MOST_KIN_IF_SPARSE = 3, 1
LEAST_DENSITY = 2  # foragers to a cell, where food is sparse
STRAIN, TOLERANCE = 1.5, 0.02


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trajectory:
    """What the census of each step is expected to find. Names are those of a run's `history`.

    Once the population has died out it is 0, and the rest are NaN.
    """

    settings: Settings
    step: NDArray[np.int64]
    population: Floats
    specialization: Floats  # mean |aptitude - 0.5|
    split: Floats  # the part of it that is not a shift of the mean
    mean_aptitude: Floats
    sd_aptitude: Floats
    mean_skill: Floats
    mean_energy: Floats
    mean_plasticity: Floats  # the skill gain, which only the plasticity part lets evolve
    kin: Floats  # relatives in a forager's cell, beyond an even spread
    aptitudes: Floats  # [node] the values at which the law is held
    aptitude_law: Floats  # [step, node] shares of the population

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        """Each reason why this lies outside the range where the theory holds.

        Finding them takes as long again as the course did.
        """
        return tuple(_caveats(self))

    @property
    def reliable(self) -> bool:
        """Whether the world stays in the range where the theory holds; if not, see `caveats`."""
        return not self.caveats

    def __repr__(self) -> str:
        last = ", ".join(
            f"{name}={getattr(self, name)[-1]:.4g}"
            for name in ("specialization", "mean_aptitude", "population")
        )
        caveats = "".join(f"\n  Unreliable: {caveat}" for caveat in self.caveats)
        return f"Trajectory({self.step.size} steps, ending with {last}){caveats}"

    def plot(self, ax: "Axes | None" = None, column: str = "aptitude_law") -> "Axes":
        """Draw the law of aptitude through time, or any one of the curves."""
        from matplotlib.colors import PowerNorm

        column = choice("column", column, ("aptitude_law", *CURVES))
        ax = axes_or_new(ax)
        label = "theory" if self.reliable else "theory, outside its range"
        if column == "aptitude_law":
            half = np.diff(self.aptitudes).mean() / 2 if self.aptitudes.size > 1 else 0.01
            extent = (0, self.step.size, self.aptitudes[0] - half, self.aptitudes[-1] + half)
            law, root = self.aptitude_law.T, PowerNorm(0.5, vmin=0)
            image = ax.imshow(law, "Blues", root, aspect="auto", origin="lower", extent=extent)
            ax.figure.colorbar(image, ax=ax, label=f"share of foragers ({label})")
            ax.set(ylabel="inherited aptitude for food type 0", ylim=(0, 1))
        else:
            ax.plot(self.step, getattr(self, column), "--", color="black", label=label)
            ax.set_ylabel(column.replace("_", " "))
        ax.set_xlabel("step")
        return ax


def follow(settings: Settings, steps: int, strain: float = 1.0) -> Trajectory:
    """`strain` multiplies both corrections to the mean field: for kin, and for finite numbers."""
    laws, totals = np.full((steps, _genes(settings)[0].nodes.size), np.nan), np.zeros((steps, 5))
    totals[:, 1:] = np.nan
    period = settings.stretch(200)
    with progress_bar("Theory" if strain == 1 else "Checking the theory", steps) as advance:
        for step, census in zip(range(steps), _censuses(settings, strain), strict=False):
            laws[step], totals[step] = census
            advance(1)
            if (done := step + 1) % period == 0 and done >= 2 * period:
                last, before = slice(done - period, done), slice(done - 2 * period, done - period)
                moved = np.abs(laws[last] - laws[before]).max() * totals[step, 0]
                if moved < 0.01 and np.allclose(totals[last], totals[before], rtol=2e-5):
                    for array in (laws, totals):  # from here on it only repeats itself
                        array[done:] = np.resize(array[last], array[done:].shape)
                    break
    aptitudes = _genes(settings)[0].nodes
    mean, specialization = laws @ aptitudes, laws @ np.abs(aptitudes - 0.5)
    population, kin, skill, energy, plasticity = totals.T.copy()
    return Trajectory(
        settings=settings,
        step=np.arange(steps),
        population=population,
        specialization=specialization,
        split=np.maximum(specialization - np.abs(mean - 0.5), 0),
        mean_aptitude=mean,
        sd_aptitude=np.sqrt(np.maximum(laws @ aptitudes**2 - mean**2, 0)),
        mean_skill=skill,
        mean_energy=energy,
        mean_plasticity=plasticity,
        kin=kin,
        aptitudes=aptitudes.copy(),
        aptitude_law=laws,
    )


def _censuses(settings: Settings, strain: float) -> Iterator[tuple[Floats, list[float]]]:
    """The law of aptitude and five figures for each step, for as long as anyone lives."""
    aptitude, plasticity, resolution = _genes(settings)
    # Genotypes of one plasticity lie together, since they learn alike.
    shape = plasticity.nodes.size, aptitude.nodes.size
    everyone = genotypes(settings, aptitude.nodes, plasticity.nodes[:, None])
    founders = settings.initial_population * np.outer(plasticity.founders, aptitude.founders)
    community = Community(settings, everyone, founders.ravel(), resolution, kinship=strain)
    life_cycle = community.life_cycle
    while (population := community.numbers.sum()) >= 0.5:
        numbers = community.numbers.reshape(shape)
        by_aptitude, by_plasticity = numbers.sum(axis=0), numbers.sum(axis=1)
        community.feed()
        sums = *life_cycle.skill_and_energy(), by_plasticity @ plasticity.nodes
        means = [total / population for total in sums]
        yield by_aptitude / population, [population, community.kin.number.item(), *means]

        newborns = life_cycle.turn_over().reshape(*shape, -1)
        newborns = (aptitude.mutation.T * _exists(by_aptitude / strain)) @ newborns
        if shape[0] > 1:
            inherited = plasticity.mutation.T * _exists(by_plasticity / strain)
            newborns = inherited @ newborns.reshape(shape[0], -1)
        community.renew(newborns.reshape(founders.size, life_cycle.kinds, -1))


def _caveats(course: Trajectory) -> Iterator[str]:
    settings = course.settings
    if (fewest := course.population.min()) < FEWEST:
        step = np.argmax(course.population < FEWEST)
        yield f"there are fewer than {FEWEST} foragers at step {step}, so chance rules"
    sparse = 2 * settings.food_sources <= settings.cells and not settings.well_mixed
    if (kin := np.nanmean(course.kin)) > (MOST_KIN_IF_SPARSE if sparse else MOST_KIN):
        yield f"families crowd together, with {kin:.1f} kin in a forager's cell"
    if (energy := np.nanmean(course.mean_energy)) < LEAST_ENERGY:
        yield f"a mean energy of {energy:.1f} is too near the 1 that a birth needs"
    if sparse and (course.population[200:] < LEAST_DENSITY * settings.cells).any():
        yield "food and foragers are both sparse, so families graze their own ground bare"
    aptitude = _genes(settings)[0]
    if aptitude.nodes.size > 1 and settings.aptitude_mutation < np.diff(aptitude.nodes)[0] / 2:
        yield f"aptitude_mutation={settings.aptitude_mutation} is finer than the theory's grid"
    if settings.plasticity and 0 < settings.plasticity.mutation < 0.01:
        yield f"plasticity.mutation={settings.plasticity.mutation} is finer than the theory's grid"
    if fewest >= FEWEST:
        strained = follow(settings, course.step.size, STRAIN)
        late = slice(course.step.size * 4 // 5, None)
        for name, allowed in [
            ("specialization", TOLERANCE),
            ("mean_plasticity", TOLERANCE),
            ("population", 0.1 * course.population[late].mean()),
        ]:
            usual, other = (getattr(run, name)[late].mean() for run in (course, strained))
            if not abs(usual - other) <= allowed:
                yield (
                    f"the {name} at the end depends on chance and on how closely kin live, which "
                    "the theory only estimates: "
                    f"with {STRAIN} times as much of both, {usual:.3g} becomes {other:.3g}"
                )
                return


@lru_cache(maxsize=8)
def _genes(settings: Settings) -> tuple[grids.Gene, grids.Gene, Resolution]:
    """Two evolving traits have to make do with coarser grids than one."""
    part, aptitude = settings.plasticity, (settings.initial_aptitude, settings.aptitude_mutation)
    if part and part.mutation:
        plasticity = grids.plasticity_gene(part.initial, part.mutation, 18)
        return grids.aptitude_gene(*aptitude, 19, 19), plasticity, Resolution(8, 3, 0.2)
    fixed = grids.fixed_gene(settings.initial_gain)
    return grids.aptitude_gene(*aptitude, 37, 73), fixed, Resolution(8, 4, 0.1)


def _exists(numbers: Floats) -> Floats:
    """The chance that anyone has a value as extreme as each node's, if counts are Poisson.

    An infinite population keeps a trace of every genotype, from which a specialist returns when
    its season does. A real one has none where fewer than one is expected, so those do not breed.
    """
    beyond = np.minimum(numbers.cumsum(), numbers[::-1].cumsum()[::-1])
    return np.asarray(-np.expm1(-beyond))

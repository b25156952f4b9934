"""Foragers and their habitat, stepped together in the order of the world's own life cycle."""

import numpy as np
from numpy.typing import NDArray

from handaxe.theory.arguments import Floats
from handaxe.theory.foragers.habitat import TINY, Kin, Sources
from handaxe.theory.foragers.life import Genotypes, LifeCycle, Resolution
from handaxe.theory.foragers.settings import Settings


class Community:
    """Genotypes that compete. A step is `feed()`, and then `renew(life_cycle.turn_over())`.

    Given which are `rare`, all breed true, each has kin of its own, and the rare harm nobody else.
    `kinship` multiplies the number of kin.
    """

    def __init__(
        self,
        settings: Settings,
        genotypes: Genotypes,
        founders: Floats,
        resolution: Resolution,
        *,
        rare: NDArray[np.bool_] | None = None,
        kinship: float = 1.0,
    ) -> None:
        self.settings, self.time = settings, 0
        self.life_cycle = LifeCycle(settings, genotypes, resolution)
        self._true_bred = rare is not None
        self.trend = np.ones(founders.size)  # growth that is not to add to a genotype's kin
        self.sources = Sources(settings)
        self.kin = Kin(settings, founders.size if self._true_bred else 1)
        self.life_cycle.found(founders, self.sources.shares())
        self._common = np.ones(founders.size) if rare is None else 1.0 - rare
        self._kinship, self._wasted = kinship, 0.0
        self._count()

    def feed(self) -> None:
        """The actions and the refill, after which the census is taken."""
        by_skill = np.ones(self._counts.shape[1])
        foragers = np.maximum(by_skill @ self._counts, TINY)
        bites = np.maximum(by_skill @ (self._counts * self.life_cycle.success), 0)[:, :2]
        kin_bites = self._kinship * self.kin.number * np.minimum(bites / foragers[:, :2], 1)
        bites *= self._common[:, None]
        marks = foragers / foragers.sum(axis=1, keepdims=True) - self.sources.shares()
        prospects = self.sources.graze(bites, kin_bites, self.settings.season(self.time))
        reached = np.maximum(self.sources.shares() + self.kin.trail * marks, 0)
        self.life_cycle.act(prospects, reached / reached.sum(axis=1, keepdims=True))
        self._wasted = 1 - np.vdot(bites, prospects.served[:, :2]) / max(bites.sum(), TINY)

    def renew(self, newborns: Floats) -> None:
        """Add the newborns, and cull."""
        before, born = self.numbers, newborns.reshape(len(newborns), -1).sum(axis=1)
        # Without TINY, empty classes would sink to the numbers that processors are slow with.
        self.life_cycle.add(newborns + TINY)
        self._count()
        spared = min(self.settings.max_population / max(self._common @ self.numbers, TINY), 1)
        lines = np.array([before * self.trend, born, self.numbers])
        if not self._true_bred:
            lines = lines.sum(axis=1, keepdims=True)
        before, born, after = lines + TINY
        growth = np.minimum(after * spared / before, 2)
        self.kin.advance(np.clip(born / after, 0, 1), growth, self._wasted, self.sources)
        if spared < 1:
            self.scale(np.array([spared]))
        self.time += 1

    def scale(self, factors: Floats) -> None:
        """Multiply the numbers of each genotype by its own factor, or of all by one."""
        self.life_cycle.factors *= factors
        self._counts *= factors[:, None, None]
        self.numbers *= factors

    def _count(self) -> None:
        self._counts = self.life_cycle.counts()
        self.numbers: Floats = np.maximum(self._counts.sum(axis=(1, 2)), 0)  # [genotype]

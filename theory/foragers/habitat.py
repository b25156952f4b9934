"""What foragers do to each other: they use up sources, and most of all those of their own kin."""

import math

import numpy as np

from handaxe.envs.compiler.kernels import kernel
from handaxe.theory.arguments import Floats
from handaxe.theory.foragers.life import Prospects
from handaxe.theory.foragers.settings import Settings

TINY = 1e-30  # stands for none, where none would make a share undefined
_WIDEST = 32  # cells; kin that are further apart than this have long ceased to matter


class Sources:
    """The shares of all cells that hold each type of food, by the units that are left."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._stocked = settings.food_sources / settings.cells
        self._seasonal = round(settings.seasonal_share * settings.food_sources) / settings.cells
        self._law = np.zeros((2, settings.max_food))  # [type, units - 1]
        self._most = 4 * settings.max_food + 50  # bites, beyond which any source is surely emptied
        self._refill(settings.season(0))
        self.turnover = 0.0  # the rate at which a cell forgets what it held
        self.moving = 0.0  # the rate at which a source runs out and comes back in another cell

    def shares(self) -> Floats:
        """Of the cells that hold type 0, type 1 and, if there are any, nothing."""
        return np.append(self._law.sum(axis=1), 1 - self._stocked)[: self.settings.kinds]

    def graze(self, bites: Floats, kin_bites: Floats, season: int) -> Prospects:
        """Take a step's bites, and refill.

        `bites` are the successful tries of all who live, and `kin_bites` those that a forager's
        own kin add at its source. Both are [genotype, type]. Since kin bite together, the
        bites at a source are taken to be negative binomial, and not Poisson.
        """
        held, in_all = self._law.sum(axis=1), bites.sum(axis=0) + TINY
        per_source = in_all / (self.settings.cells * held)
        clumping = (bites * kin_bites).sum(axis=0) / in_all + TINY
        # [type, genotype] what a forager meets from the others, and last what a source meets.
        means = np.column_stack([(per_source + kin_bites).T, per_source])
        capped = np.minimum(means, self._most)
        met = _negative_binomial(capped, clumping)
        size = met.shape[-1]

        outlasts = np.zeros((2, max(size, self.settings.max_food) + 1))  # [type, bites]
        outlasts[:, : self._law.shape[1]] = self._law[:, ::-1].cumsum(axis=1)[:, ::-1]
        outlasts = outlasts[:, : size + 1] / held[:, None]
        portion = outlasts[:, :-1].cumsum(axis=1) / np.arange(1, size + 1)
        table = np.stack([portion, outlasts[:, :-1], outlasts[:, 1:]], axis=-1)
        chances = np.zeros((3, len(bites), 3))  # an empty cell neither serves nor lasts
        chances[:, :, :2] = (met[:, :-1] @ table).T
        chances[0, :, :2] *= (capped / means).T[:-1]

        for law, taken in zip(self._law, met[:, -1], strict=True):
            law[:] = np.convolve(law[::-1], taken)[: law.size][::-1]
        renewed = self._refill(season)
        kinds = self.settings.kinds
        served, lasts, lasts_bitten = chances[:, :, :kinds]
        return Prospects(served, lasts, lasts_bitten, renewed[:kinds])

    def _refill(self, season: int) -> Floats:
        """Returns the chances that an empty cell gets type 0, type 1 and nothing."""
        held = self._law.sum(axis=1).tolist()
        missing = max(self._stocked - sum(held), 0.0)
        new = np.array([TINY, TINY, 1 - self._stocked])
        seasonal = min(max(self._seasonal - held[season], 0.0), missing)
        new[season] += seasonal
        new[1 - season] += missing - seasonal
        renewed: Floats = new / new.sum()
        exhausted = missing / max(self._stocked, TINY)
        self.moving = exhausted if self._stocked < 1 else 0.0
        self.turnover = exhausted + (renewed[:2].sum() if self._stocked < 1 else 0.0)
        self._law += new[:2, None] / self.settings.max_food
        return renewed


def _negative_binomial(means: Floats, clumping: Floats) -> Floats:
    """The chances of 0, 1, ... along a new last axis.

    `means` is [type, case], and the variance is means × (1 + that type's `clumping`).
    """
    most, excess = means.max(), clumping.max()
    size = math.ceil(most + 6 * math.sqrt(most * (1 + excess)) + 6 * (1 + 2 * excess))
    chances = np.empty((*means.shape, size))
    _fill_negative_binomial(np.ascontiguousarray(means), clumping, chances)
    return chances


@kernel
def _fill_negative_binomial(means: Floats, clumping: Floats, chances: Floats) -> None:
    for food, excess in enumerate(clumping):
        thinning = math.log1p(excess) / excess
        for case, mean in enumerate(means[food]):
            logarithm = -mean * thinning
            chance = math.exp(logarithm)
            for count in range(chances.shape[2]):
                chances[food, case, count] = chance
                ratio = (mean + excess * count) / ((1 + excess) * (count + 1))
                if logarithm < -600:  # so small a chance would be lost to underflow
                    logarithm += math.log(ratio)
                    chance = math.exp(logarithm)
                else:
                    chance *= ratio


class Kin:
    """How many more relatives share a forager's cell than if all were spread evenly.

    A birth puts two relatives in one cell, and their separation then makes a random walk. Its
    law is kept as Fourier modes of the grid, each of which fades at its own rate. The figures
    have a row for each line that is followed apart.
    """

    def __init__(self, settings: Settings, lines: int) -> None:
        size = 1 if settings.well_mixed else min(settings.size, _WIDEST)
        waves = np.cos(2 * np.pi * np.arange(size) / size)
        next_door = np.add.outer(waves, waves).ravel()[1:] / 2  # the first mode is the even spread
        self._next_door, alike = np.unique(next_door.round(12), return_counts=True)
        self._weights = alike / size**2
        self._walked = 1 - settings.move_chance * (1 - self._next_door)
        self._modes = np.zeros((lines, alike.size))
        self.number = np.zeros((lines, 1))
        # The mark that a family has left on the food next door, as a share of that underfoot.
        self.trail = np.zeros((lines, 1))

    def advance(self, births: Floats, growth: Floats, wasted: float, sources: Sources) -> None:
        """Follow a step with these births a head, which multiplied each line by its `growth`.

        `wasted` is the share of successful tries that came too late.
        """
        births, growth = births[:, None], growth[:, None]
        # The steps for which a mark of each wavelength lasts, as its maker sees it.
        lasting = 1 / (1 + 1e-9 - self._walked * max(1 - sources.turnover, 0))
        # A crowd thins itself: it wastes tries, and drives sources away. The birth rate goes as
        # the square root of intake, for each of the two in a pair.
        hindrance = np.minimum(wasted + sources.moving * lasting, 1)
        self._modes *= self._walked**2 * growth * (1 - births * hindrance)
        self._modes += births * growth * (2 - wasted)  # a lone forager thins its neighbours too
        self.number = self._modes @ self._weights[:, None]
        marks = (1 + self._modes) * (lasting * self._weights)
        self.trail = np.maximum(marks @ self._next_door / (marks.sum(axis=1) + TINY), 0)[:, None]

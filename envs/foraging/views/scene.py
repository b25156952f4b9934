"""The foraging world as a picture and as text."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from handaxe.envs.core.arrays import Arrays
from handaxe.envs.foraging import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.views.episodes import further_traits
from handaxe.envs.interfaces.drawing import (
    BLUE,
    BOARD,
    GREY,
    INK,
    MARGIN,
    PALE_BLUE,
    PALE_ORANGE,
    PANEL,
    PAPER,
    TOP,
    VERMILION,
    WIDTH,
    Sheet,
)

KINDS = (
    ("down", VERMILION, "aptitude for type 1"),
    ("circle", PAPER, "generalist"),
    ("up", BLUE, "aptitude for type 0"),
)
_KIND_EDGES = (0.35, 0.65)  # of aptitude
_MOST_DRAWN = 4000  # more foragers would only hide each other
_BINS = 20
_MOST_FURTHER = 2  # histograms
_GROUND = np.array([PAPER, PALE_BLUE, PALE_ORANGE, (226, 170, 80)], np.uint8)


class Histogram(NamedTuple):
    title: str
    values: NDArray[Any]
    low: float
    high: float
    ticks: tuple[str, str, str]  # at both ends, and in the middle

    def counts(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """With the edges of the bins."""
        return np.histogram(self.values, _BINS, (self.low, self.high))


@dataclass(frozen=True)
class ForagingScene:
    config: ForagingConfig
    time: int
    season: int
    food: NDArray[Any]  # [type, row, column]
    agents: Arrays  # id, row, column, aptitude and skill of the living
    yours: int | None = None  # the index in `agents` of the user's forager
    further: Sequence[str] = ()  # traits in `agents` that parts and learners have added

    @classmethod
    def of(cls, world: ForagingWorld, yours: int | None = None) -> Self:
        moment = world.time, world.season, world.food(), world.individuals()
        return cls(world.config, *moment, yours, further_traits(world))

    @property
    def histograms(self) -> list["Histogram"]:
        """Of aptitude, skill and the first further traits that are not vectors."""
        ends = "0: type 1", "0.5", "1: type 0"
        found = [
            Histogram(f"{name} ({how})", self.agents[name], 0, 1, ends)
            for name, how in [("aptitude", "inherited"), ("skill", "learned")]
        ]
        scalars = [name for name in self.further if not re.search(r"_\d+$", name)]
        for name in scalars[:_MOST_FURTHER]:
            values = self.agents[name]
            low, high = -_rounded_up(-values.min(initial=0)), _rounded_up(values.max(initial=0))
            high += low == high
            ends = f"{low + 0:g}", f"{(low + high) / 2:g}", f"{high:g}"
            found.append(Histogram(name, values, low, high, ends))
        return found

    def text(self) -> str:
        """Two characters a cell: its food, and how many foragers are there."""
        crowds = np.zeros(self.food.shape[1:], np.int64)
        np.add.at(crowds, (self.agents["row"], self.agents["column"]), 1)
        crowds = np.minimum(crowds, 10)
        if self.yours is not None:
            crowds[self.agents["row"][self.yours], self.agents["column"][self.yours]] = 11
        cells = np.char.add(
            np.array(list(".ox"))[self.food_types()], np.array(list(" 123456789+@"))[crowds]
        )
        key = "o type 0, x type 1, 1-9 and + foragers" + ", @ you" * (self.yours is not None)
        return "\n".join([self.title(), *map("".join, cells.tolist()), key])

    def picture(self) -> NDArray[np.uint8]:
        sheet = Sheet(self.title())
        under = np.arange(BOARD) * self.config.size // BOARD
        sheet.image.paste(_ground(self.food_types()[np.ix_(under, under)]), (MARGIN, TOP))
        sheet.pen.rectangle([MARGIN - 1, TOP - 1, MARGIN + BOARD, TOP + BOARD], outline=GREY)
        self._draw_foragers(sheet)
        for food_type in range(2):
            swatch = _ground(np.full((18, 18), 1 + food_type))
            sheet.image.paste(swatch, (PANEL + 1, TOP + 3 + 24 * food_type))
            label = f"food of type {food_type}" + ", in season" * (food_type == self.season)
            sheet.write(PANEL + 30, TOP + 12 + 24 * food_type, label)
        for line, (shape, colour, label) in enumerate(reversed(KINDS), 2):
            sheet.legend(line, shape, colour, label)
        if self.yours is not None:
            sheet.legend(5, "frame", INK, "you")
        room = 324 // len(histograms := self.histograms)
        for place, histogram in enumerate(histograms):
            _draw_histogram(sheet, TOP + 170 + place * room, room, histogram)
        return np.array(sheet.image)

    def title(self) -> str:
        population = self.agents["id"].size
        return f"step {self.time:,}    season {self.season}    population {population:,}"

    def food_types(self) -> NDArray[np.uint8]:
        """0 for a cell with no food, or 1 + its type."""
        return np.asarray((self.food[0] > 0) + np.uint8(2) * (self.food[1] > 0))

    def marks(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """Where each forager is drawn, in cells across and down, and as which of `KINDS`."""
        agents = self.agents
        # Each forager keeps a place of its own within a cell, so that a crowd shows as one.
        within = (agents["id"][:, None] * [0.7548776662, 0.5698402910] + 0.5) % 1 * 0.6 + 0.2
        kinds = np.digitize(agents["aptitude"], _KIND_EDGES)
        return agents["column"] + within[:, 0], agents["row"] + within[:, 1], kinds

    def _draw_foragers(self, sheet: Sheet) -> None:
        agents, cell = self.agents, BOARD / self.config.size
        population = agents["id"].size
        across, down, kinds = self.marks()
        x, y = MARGIN + across * cell, TOP + down * cell
        radius = float(np.clip(120 / np.sqrt(max(population, 1)), 3, np.clip(cell / 4, 3, 10)))
        for index in range(0, population, population // _MOST_DRAWN + 1):
            shape, colour, _ = KINDS[kinds[index]]
            sheet.mark(shape, round(x[index]), round(y[index]), radius, colour)
        if self.yours is not None:
            sheet.mark("frame", x[self.yours], y[self.yours], radius + 5, INK)


def _ground(types: NDArray[Any]) -> Image.Image:
    """Type 0 is plain, and type 1 is striped."""
    rows, columns = np.ogrid[: len(types), : len(types)]
    return Image.fromarray(_GROUND[types + ((types == 2) & ((rows + columns) % 6 == 0))])


def _rounded_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten, so that an axis seldom changes between frames."""
    if value <= 0:
        return 0
    power = 10.0 ** math.floor(math.log10(value))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= value)


def _draw_histogram(sheet: Sheet, top: int, room: int, histogram: Histogram) -> None:
    counts, _ = histogram.counts()
    right, floor, height = WIDTH - MARGIN, top + room - 36, room - 56 + 10 * (room < 100)
    width = (right - PANEL) / _BINS
    sheet.write(PANEL, top, histogram.title)
    for place in np.flatnonzero(counts):
        left, bar = PANEL + place * width, height * counts[place] / counts.max()
        sheet.pen.rectangle([left, floor - bar, left + width - 2, floor], (90, 90, 90))
    sheet.pen.line([PANEL, floor, right, floor], INK)
    places = (PANEL, "lm"), ((PANEL + right) / 2, "mm"), (right, "rm")
    for (x, anchor), text in zip(places, histogram.ticks, strict=True):
        sheet.write(x, floor + 12, text, anchor, size=12)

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
    Colour,
    Sheet,
)

# The colour of bare ground, and then of each type of food.
GROUND = np.array(
    [
        *(PAPER, PALE_BLUE, PALE_ORANGE, (178, 226, 196), (238, 196, 220)),
        *((246, 242, 160), (212, 212, 212), (204, 194, 240), (240, 180, 164)),
    ],
    np.uint8,
)
_LETTERS = ".oxvzuwnm"  # likewise
_KIND_EDGES = (0.35, 0.65)  # of aptitude
_MOST_DRAWN = 4000  # more foragers would only hide each other
_BINS = 20
_MOST_FURTHER = 2  # histograms
_PATTERN = (255 * (GROUND / 255) ** 2 * 0.9).astype(np.uint8)  # deeper shades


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
    def kinds(self) -> list[tuple[str, Colour, str]]:
        """The shape, colour and label of foragers of low, middling and high aptitude."""
        last = self.config.food_types - 1
        return [
            ("down", VERMILION, f"aptitude for type {last}" if last else "little aptitude"),
            ("circle", PAPER, "generalist" if last == 1 else "aptitude near 0.5"),
            ("up", BLUE, "aptitude for type 0"),
        ]

    @property
    def histograms(self) -> list["Histogram"]:
        """Of aptitude, skill and the first further traits that are not vectors."""
        last = self.config.food_types - 1
        ends = f"0: type {last}" if last else "0", "0.5", "1: type 0"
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
            np.array(list(_LETTERS))[self.food_types()], np.array(list(" 123456789+@"))[crowds]
        )
        foods = "".join(f"{_LETTERS[1 + n]} type {n}, " for n in range(len(self.food)))
        key = f"{foods}1-9 and + foragers" + ", @ you" * (self.yours is not None)
        return "\n".join([self.title(), *map("".join, cells.tolist()), key])

    def picture(self) -> NDArray[np.uint8]:
        sheet = Sheet(self.title())
        under = np.arange(BOARD) * self.config.size // BOARD
        sheet.image.paste(_ground(self.food_types()[np.ix_(under, under)]), (MARGIN, TOP))
        sheet.pen.rectangle([MARGIN - 1, TOP - 1, MARGIN + BOARD, TOP + BOARD], outline=GREY)
        self._draw_foragers(sheet)
        self._draw_foods(sheet)
        for line, (shape, colour, label) in enumerate(reversed(self.kinds), 2):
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
        return np.where(self.food.any(axis=0), 1 + self.food.argmax(axis=0), 0).astype(np.uint8)

    def marks(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """Where each forager is drawn, in cells across and down, and as which of `kinds`."""
        agents = self.agents
        # Each forager keeps a place of its own within a cell, so that a crowd shows as one.
        within = (agents["id"][:, None] * [0.7548776662, 0.5698402910] + 0.5) % 1 * 0.6 + 0.2
        kinds = np.digitize(agents["aptitude"], _KIND_EDGES)
        return agents["column"] + within[:, 0], agents["row"] + within[:, 1], kinds

    def _draw_foods(self, sheet: Sheet) -> None:
        """Two lines of the legend. More types than that stand side by side, over their numbers."""
        for food_type in range(types := len(self.food)):
            swatch = _ground(np.full((18, 18), 1 + food_type))
            if types > 2:
                left = PANEL + 1 + 22 * food_type
                sheet.image.paste(swatch, (left, TOP + 3))
                sheet.write(left + 9, TOP + 32, str(food_type), "mm", size=12)
            else:
                sheet.image.paste(swatch, (PANEL + 1, TOP + 3 + 24 * food_type))
                label = f"food of type {food_type}" + ", in season" * (food_type == self.season)
                sheet.write(PANEL + 30, TOP + 12 + 24 * food_type, label)
        if types > 2:
            sheet.write(PANEL + 6 + 22 * types, TOP + 12, "foods")

    def _draw_foragers(self, sheet: Sheet) -> None:
        agents, cell = self.agents, BOARD / self.config.size
        population = agents["id"].size
        (across, down, kinds), looks = self.marks(), self.kinds
        x, y = MARGIN + across * cell, TOP + down * cell
        radius = float(np.clip(120 / np.sqrt(max(population, 1)), 3, np.clip(cell / 4, 3, 10)))
        for index in range(0, population, population // _MOST_DRAWN + 1):
            shape, colour, _ = looks[kinds[index]]
            sheet.mark(shape, round(x[index]), round(y[index]), radius, colour)
        if self.yours is not None:
            sheet.mark("frame", x[self.yours], y[self.yours], radius + 5, INK)


def _ground(types: NDArray[Any]) -> Image.Image:
    """Type 0 is plain, and each other has a pattern of its own."""
    rows, columns = np.ogrid[: len(types), : len(types)]
    rising, falling = (rows + columns) % 6 == 0, (rows - columns) % 6 == 0
    level, upright = rows % 6 == 3, columns % 6 == 3
    dots = (rows % 6 < 2) & (columns % 6 < 2)
    patterns = [False, False, rising, dots, level, falling, upright, level | upright]
    inked = np.choose(types, [*patterns, rising | falling])
    return Image.fromarray(np.concatenate([GROUND, _PATTERN])[types + len(GROUND) * inked])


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

"""`foraging-reversal`: one forager on a plain full of food, of which only one type pays at a time.

Moving on and eating each bring fresh food, of either type with chance 1/2. So only the choice of
diet is left, which is simple enough for `theory` to give the best that any forager can do.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import fits_in_memory
from handaxe.envs.core.settings import Between, settings
from handaxe.envs.interfaces.batch import Mask, Observations, SingleView
from handaxe.envs.interfaces.configurable import Keywords
from handaxe.envs.interfaces.drawing import BLUE, BOARD, MARGIN, TOP, VERMILION, Sheet
from handaxe.envs.interfaces.inputs import many_choices, one_choice
from handaxe.envs.interfaces.vector import VectorView
from handaxe.envs.streams import Stream, new_stream, next_bits, unit

MOVE_ON, EAT = range(2)
# Two bits show the type of food that is here. Those from MEAL on show the last meal, if any.
MEAL = 2
_OUTCOMES = ("no meal", "gain from 0", "loss from 0", "gain from 1", "loss from 1")


@settings
class ReversalConfig:
    season_length: Annotated[float, Between(1)] = 50.0  # mean steps until the types swap roles
    # The chance that the food in season gives energy, and that the other takes as much away.
    reliability: Annotated[float, Between(0.5, 1)] = 0.8


class Reversals:
    """A `Batch` of such worlds. A world's luck does not depend on what its forager does."""

    variable = ("season_length", "reliability")

    def __init__(self, count: int, /, **fields: Any) -> None:
        self.count, self.config = count, ReversalConfig(**fields)
        fits_in_memory(200 * count, num_envs=count)
        self.observation_space: Space[Any] = Box(0, 1, (6,), np.float32)
        self.action_space: Space[Any] = Discrete(2)
        self._streams = np.zeros((count, 1), np.uint64)
        self._seasons = np.zeros(count, np.int64)
        self._seen = np.zeros((count, 6), np.float32)
        self._settings = {
            name: np.full(count, getattr(self.config, name)) for name in self.variable
        }

    def seed(self, index: int, seed: int) -> None:
        self._streams[index] = new_stream(seed)

    def adjust(self, index: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._settings[name][index] = value

    def begin(self, chosen: Mask) -> None:
        _begin(chosen, self._streams, self._seasons, self._seen)

    def step(self, actions: NDArray[Any], active: Mask) -> NDArray[np.float64]:
        return self._step(many_choices(actions, 2, "env {}".format) == EAT, active)

    def step_one(self, action: Any) -> tuple[Observations, float, dict[str, Any]]:
        eats = np.array([one_choice(action, 2) == EAT])
        reward = self._step(eats, np.array([True])).item()
        return self._seen[0].copy(), reward, {"season": self._seasons.item()}

    def observations(self) -> Observations:
        return self._seen.copy()

    def infos(self) -> Arrays:
        return {"season": self._seasons.copy()}

    def scene(self, index: int) -> "ReversalScene":
        seen = self._seen[index]
        last = _OUTCOMES[int(outcome_of(seen))]
        return ReversalScene(int(self._seasons[index]), int(seen[1]), last)

    def _step(self, eats: Mask, active: Mask) -> NDArray[np.float64]:
        rewards = np.zeros(self.count)
        state = self._streams, self._seasons, self._seen
        season_lengths, reliabilities = self._settings.values()
        _step(season_lengths, reliabilities, eats, active, rewards, *state)
        return rewards


def outcome_of(seen: Observations) -> NDArray[np.intp]:
    """The last step, by its place in `_OUTCOMES`."""
    return (seen[..., MEAL:] @ np.arange(1, 5, dtype=np.float32)).astype(np.intp)


class ReversalEnv(SingleView):
    """Takes the fields of `ReversalConfig`."""

    keywords = Keywords(Reversals, config=ReversalConfig)


class ReversalVectorEnv(VectorView):
    keywords = ReversalEnv.keywords


@dataclass(frozen=True)
class ReversalScene:
    season: int
    food: int
    last: str

    def text(self) -> str:
        return f"type {self.season} pays    type {self.food} is here    last step: {self.last}"

    def picture(self) -> NDArray[np.uint8]:
        sheet, looks = Sheet(self.text()), [("up", BLUE), ("down", VERMILION)]
        for food, (shape, colour) in enumerate(looks):
            sheet.legend(
                food, shape, colour, f"type {food}" + ", which pays" * (food == self.season)
            )
        shape, colour = looks[self.food]
        sheet.mark(shape, MARGIN + BOARD / 2, TOP + BOARD / 2, BOARD / 6, colour)
        return np.array(sheet.image)


@inline
def _meet_food(stream: Stream, seen: Observations) -> None:
    seen[0] = unit(next_bits(stream)) < 0.5
    seen[1] = 1 - seen[0]


@kernel
def _begin(chosen: Mask, streams: Stream, seasons: NDArray[np.int64], seen: Observations) -> None:
    for world in range(chosen.size):
        if chosen[world]:
            seasons[world] = unit(next_bits(streams[world])) < 0.5
            seen[world, MEAL:] = 0
            _meet_food(streams[world], seen[world])


@kernel
def _step(
    season_lengths: NDArray[np.float64],
    reliabilities: NDArray[np.float64],
    eats: Mask,
    active: Mask,
    rewards: NDArray[np.float64],
    streams: Stream,
    seasons: NDArray[np.int64],
    seen: Observations,
) -> None:
    for world in range(active.size):
        if active[world]:
            stream, bits = streams[world], seen[world]
            food = int(bits[1])
            good = (unit(next_bits(stream)) < reliabilities[world]) == (food == seasons[world])
            for place in range(4):
                bits[MEAL + place] = eats[world] & (place == 2 * food + 1 - good)
            rewards[world] = eats[world] * (2 * good - 1)
            if unit(next_bits(stream)) * season_lengths[world] < 1:
                seasons[world] = 1 - seasons[world]
            _meet_food(stream, bits)

"""`foraging-reversal`: one forager on a plain full of food, of which only one type pays at a time.

Every move and every meal brings fresh food, of either type with chance 1/2. So only the choice of
diet is left, which is simple enough for `theory` to give the best that any forager can do.
"""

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
from handaxe.envs.foraging.state import ACTIONS, EAT
from handaxe.envs.interfaces.batch import Mask, Observations, SingleView
from handaxe.envs.interfaces.configurable import Keywords
from handaxe.envs.interfaces.drawing import BLUE, BOARD, MARGIN, TOP, VERMILION, Sheet
from handaxe.envs.interfaces.inputs import many_choices, one_choice
from handaxe.envs.interfaces.vector import VectorView
from handaxe.envs.streams import Stream, new_stream, next_bits, unit

FOOD_ENERGY = 10.0
# The six bits of `Forager-v0` come first. These two tell how the last step's meal turned out.
GAINED, LOST = 6, 7


@settings
class ReversalConfig:
    season_length: Annotated[float, Between(1)] = 50.0  # mean steps until the types swap roles
    # The chance that the food in season gives energy, and that the other takes as much away.
    reliability: Annotated[float, Between(0.5, 1)] = 0.8


class Reversals:
    """A `Batch` of such worlds. A world's luck does not depend on what its forager does."""

    def __init__(self, count: int, /, **fields: Any) -> None:
        self.count, self.config = count, ReversalConfig(**fields)
        fits_in_memory(200 * count, num_envs=count)
        self.observation_space: Space[Any] = Box(0, 1, (8,), np.float32)
        self.action_space: Space[Any] = Discrete(len(ACTIONS))
        self._streams = np.zeros((count, 1), np.uint64)
        self._seasons = np.zeros(count, np.int64)
        self._seen = np.ones((count, 8), np.float32)

    def seed(self, index: int, seed: int) -> None:
        self._streams[index] = new_stream(seed)

    def begin(self, chosen: Mask) -> None:
        _begin(chosen, self._streams, self._seasons, self._seen)

    def step(self, actions: NDArray[Any], active: Mask) -> NDArray[np.float64]:
        checked = many_choices(actions, len(ACTIONS), "env {}".format)
        return self._step(checked == EAT, active)

    def step_one(self, action: Any) -> tuple[Observations, float, dict[str, Any]]:
        eats = np.array([one_choice(action, len(ACTIONS)) == EAT])
        reward = self._step(eats, np.array([True])).item()
        return self._seen[0].copy(), reward, {"season": self._seasons.item()}

    def observations(self) -> Observations:
        return self._seen.copy()

    def infos(self) -> Arrays:
        return {"season": self._seasons.copy()}

    def scene(self, index: int) -> "ReversalScene":
        seen = self._seen[index]
        last = "a gain" if seen[GAINED] else "a loss" if seen[LOST] else "no meal"
        return ReversalScene(int(self._seasons[index]), int(seen[1]), last)

    def _step(self, eats: Mask, active: Mask) -> NDArray[np.float64]:
        rewards, config = np.zeros(self.count), self.config
        state = self._streams, self._seasons, self._seen
        _step(1 / config.season_length, config.reliability, eats, active, rewards, *state)
        return rewards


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
            seen[world, GAINED] = seen[world, LOST] = 0
            _meet_food(streams[world], seen[world])


@kernel
def _step(
    swap: float,
    reliability: float,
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
            good = (unit(next_bits(stream)) < reliability) == (bits[1] == seasons[world])
            bits[GAINED], bits[LOST] = eats[world] & good, eats[world] & (not good)
            rewards[world] = FOOD_ENERGY * (bits[GAINED] - bits[LOST])
            if unit(next_bits(stream)) < swap:
                seasons[world] = 1 - seasons[world]
            _meet_food(stream, bits)

"""`commons`: eight foragers share nine stocks, which grow fastest when they are half full.

They could eat nine times what grows. Whoever eats a stock down to its last unit leaves nothing for
those who wait for it to recover, and when all do so, the stocks are lost.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import kernel
from handaxe.envs.core.arrays import Arrays, unpack_bits
from handaxe.envs.core.checks import fits_in_memory, whole
from handaxe.envs.foraging.census import NO_CENSUS
from handaxe.envs.foraging.parts import Cue, Individual, Part, World
from handaxe.envs.foraging.state import EAT
from handaxe.envs.foraging.stepping import step_once
from handaxe.envs.foraging.views.episodes import Episodes, WorldSetup
from handaxe.envs.interfaces.aec import AECView
from handaxe.envs.interfaces.batch import Mask, SingleView
from handaxe.envs.interfaces.configurable import Keywords
from handaxe.envs.interfaces.drawing import BLUE, BOARD, GREY, MARGIN, PALE_BLUE, PANEL, TOP, Sheet
from handaxe.envs.interfaces.inputs import many_choices, one_choice
from handaxe.envs.interfaces.parallel import (
    Infos,
    Observations,
    ParallelView,
    Transition,
    metadata_of,
)
from handaxe.envs.interfaces.vector import VectorView
from handaxe.envs.streams import Stream, below, new_stream, next_bits

FORAGERS = 8
ABOVE_ONE, RICH = 6, 7  # the bits that follow the usual six
_PATIENCE = 30, 100  # a stranger's is drawn from this range of steps
_BYTES_PER_WORLD = 50_000


class StockCues(Part):
    above_one = Cue()
    rich = Cue()

    def observe(self, me: Individual, world: World) -> None:
        stock = world.food[me.row, me.column]
        me.above_one, me.rich = stock > 1, 2 * stock > world.max_food


WORLD: dict[str, Any] = {
    "size": 3,
    "view_radius": 1,
    "food_sources": 9,
    "max_food": 8,
    "food_energy": 1,
    "fixed_season": 0,
    "success_exponent": 0,
    "immortal": True,
    "initial_population": FORAGERS,
    "max_population": FORAGERS,
    "parts": {"regrowth": {"rate": 0.05, "reseeding": 0.002}, StockCues: {}},
}


class Commons:
    """A `Batch` whose rows are players. Each world has `players` rows, and the first one's seed.

    The other foragers are scripted strangers. One eats only where the stock is above half, unless
    it has gone without a meal for longer than its patience: then it eats whatever there is.
    """

    variable = ()

    def __init__(self, count: int, /, players: int = FORAGERS) -> None:
        self.count, self.players = count, whole("players", players, 1, FORAGERS)
        if count % self.players:
            raise ValueError(
                f"a world has a row for each of its {players} players, so num_envs must be a "
                f"multiple of that, got {count}; a single environment needs players=1"
            )
        worlds = count // self.players
        fits_in_memory(_BYTES_PER_WORLD * worlds, num_envs=count)
        self._setup = WorldSetup(**WORLD)
        self.config = config = self._setup.config
        self.observation_space: Space[Any] = self._setup.observation_space
        self.action_space: Space[Any] = self._setup.action_space
        self.state_space = Box(0, max(config.max_food, FORAGERS), (config.size, config.size, 2))
        self.episodes = [Episodes() for _ in range(worlds)]
        self._streams = np.zeros((worlds, 1), np.uint64)  # of the strangers
        self._seen, self._hunger, self._patience = np.zeros((3, worlds, FORAGERS), np.int64)
        self._rows = unpack_bits(np.arange(2**config.inputs), config.inputs)

    def seed(self, index: int, seed: int) -> None:
        if index % self.players == 0:
            self.episodes[index // self.players].seed(seed)

    def begin(self, chosen: Mask) -> None:
        by_world = chosen.reshape(-1, self.players)
        if (by_world != by_world[:, :1]).any():
            raise ValueError("the players of one world must be reset together")
        for index in np.flatnonzero(by_world[:, 0]).tolist():
            episodes = self.episodes[index]
            self._seen[index] = episodes.begin(self._setup).core.agents.observation[:FORAGERS]
            self._streams[index] = new_stream(episodes.fresh_seed())
            generator = np.random.default_rng(episodes.fresh_seed())
            self._patience[index] = generator.integers(*_PATIENCE, FORAGERS, endpoint=True)
            self._hunger[index] = 0

    def step(self, actions: NDArray[Any], active: Mask) -> NDArray[np.float64]:
        checked = many_choices(actions, EAT + 1, "env {}".format).reshape(-1, self.players)
        chosen, rewards = np.zeros_like(self._seen), np.zeros(self._seen.shape)
        stepping = np.flatnonzero(active[:: self.players])
        _choose(stepping, self._streams, self._seen, self._hunger > self._patience, chosen)
        chosen[:, : self.players] = checked
        for index in stepping.tolist():
            world = self.episodes[index].world
            agents = world.core.agents
            agents.action[:FORAGERS] = chosen[index]
            with world.stepping():
                step_once(world.core, NO_CENSUS, -1)
            self._seen[index] = agents.observation[:FORAGERS]
            rewards[index] = agents.reward[:FORAGERS]
        self._hunger[stepping] += 1
        self._hunger[rewards > 0] = 0
        return rewards[:, : self.players].flatten()

    def step_one(self, action: Any) -> tuple[NDArray[np.float32], float, dict[str, Any]]:
        reward = self.step(np.array([one_choice(action, EAT + 1)]), np.ones(1, np.bool_)).item()
        return self.observations()[0], reward, {}

    def observations(self) -> NDArray[np.float32]:
        return self._rows[self._seen[:, : self.players].ravel()]

    def infos(self) -> Arrays:
        return {}

    def scene(self, index: int) -> "CommonsScene":
        world = self.episodes[index // self.players].world
        stocks, foragers = world.food().sum(axis=0), world.individuals()
        crowds = np.zeros_like(stocks)
        np.add.at(crowds, (foragers["row"], foragers["column"]), 1)
        return CommonsScene(world.time, stocks, crowds)


@dataclass(frozen=True)
class CommonsScene:
    time: int
    stocks: NDArray[Any]  # [row, column]
    crowds: NDArray[Any]

    def text(self) -> str:
        return f"step {self.time:,}    stocks {' '.join(map(str, self.stocks.flat))}"

    def picture(self) -> NDArray[np.uint8]:
        sheet, side = Sheet(self.text()), BOARD / len(self.stocks)
        for (row, column), stock in np.ndenumerate(self.stocks):
            left, bottom = MARGIN + side * column, TOP + side * (row + 1)
            level = bottom - side * stock / WORLD["max_food"]
            sheet.pen.rectangle([left, level, left + side, bottom], PALE_BLUE)
            sheet.mark("frame", left + side / 2, bottom - side / 2, side / 2, GREY)
            for place in range(self.crowds[row, column]):
                sheet.mark("up", left + 14 + 19 * place, bottom - 14, 9, BLUE)
        sheet.legend(0, "up", BLUE, "a forager")
        sheet.write(PANEL, TOP + 36, "each cell is as full as its stock")
        return np.array(sheet.image)


@kernel
def _choose(
    worlds: NDArray[np.int64], streams: Stream, seen: Any, starving: Mask, actions: Any
) -> None:
    """What a stranger would do in each slot."""
    for world in worlds:
        for slot in range(FORAGERS):
            wanted = 1 if starving[world, slot] else 1 << RICH  # bit 0 shows any food here
            move = below(next_bits(streams[world]), EAT)
            actions[world, slot] = EAT if seen[world, slot] & wanted else move


class CommonsEnv(SingleView):
    """One player among seven strangers: give it `players=1`."""

    keywords = Keywords(Commons)


class CommonsVectorEnv(VectorView):
    keywords = CommonsEnv.keywords


def _one_world(players: int = FORAGERS) -> Commons:
    return Commons(whole("players", players, 1, FORAGERS), players)


class CommonsParallelEnv(ParallelView):
    """`players` of the eight foragers are agents. The state is each cell's stock and foragers."""

    metadata = metadata_of("commons-v1")
    keywords = Keywords(_one_world)
    lasting = (*ParallelView.lasting, "players")

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.possible_agents = [f"forager_{slot}" for slot in range(self.setup.players)]
        self._commons: Commons = self.setup  # which no change of keywords can make differ
        self._everyone = np.ones(self.setup.players, np.bool_)

    def _seed(self, seed: int) -> None:
        self._commons.seed(0, seed)

    def _begin(self) -> tuple[Observations, Infos]:
        self._commons.begin(self._everyone)
        self._acting = self.possible_agents.copy()
        return self._by_agent(self._commons.observations()), {name: {} for name in self._acting}

    def _advance(self, actions: NDArray[np.int64], last: bool) -> Transition:
        rewards = self._commons.step(actions, self._everyone)
        return (
            self._by_agent(self._commons.observations()),
            self._by_agent(rewards.tolist()),
            dict.fromkeys(self._acting, False),
            dict.fromkeys(self._acting, last),
            {name: {} for name in self._acting},
        )

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self._acting, values, strict=True))

    def _state(self) -> NDArray[np.float32]:
        scene = self._scene()
        return np.stack([scene.stocks, scene.crowds], axis=-1).astype(np.float32)

    def _scene(self) -> CommonsScene:
        return self._commons.scene(0)


class CommonsAECEnv(AECView):
    view = CommonsParallelEnv

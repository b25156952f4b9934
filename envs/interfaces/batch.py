"""Gymnasium's interface for one world, over any batch of independent one-agent worlds."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Protocol

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from numpy.typing import NDArray

from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import whole
from handaxe.envs.interfaces.configurable import Configurable, Keywords
from handaxe.envs.interfaces.display import METADATA, Scene
from handaxe.envs.interfaces.inputs import checked_generator, fresh_seed, not_started, reset_changes
from handaxe.envs.interfaces.varied import Varied

Mask = NDArray[np.bool_]
Observations = NDArray[np.float32]
Info = dict[str, Any]


class Batch(Protocol):
    """Worlds that end only at a time limit. Whatever a method returns is the caller's to keep."""

    count: int
    observation_space: gymnasium.Space[Any]  # of one world
    action_space: gymnasium.Space[Any]

    def seed(self, index: int, seed: int) -> None:
        """Give one world a new stream, which may be in the middle of an episode."""

    def begin(self, chosen: Mask) -> None:
        """Start new episodes, with the random streams going on from where they are."""

    def step(self, actions: NDArray[Any], active: Mask) -> NDArray[np.float64]:
        """Check the values of the actions, step the active worlds, and return all rewards."""

    def step_one(self, action: Any) -> tuple[Observations, float, Info]:
        """The same for a batch of one, without the cost of handling arrays."""

    def observations(self) -> Observations: ...

    def infos(self) -> Arrays: ...

    def scene(self, index: int) -> Scene: ...


class BatchView(Configurable):
    """What the single and the vector view share. `keywords.build(count, ...)` gives a `Batch`."""

    setup: Batch
    _np_random: np.random.Generator | None
    _np_random_seed: int | None

    def _open(self, count: int, render_mode: str | None, options: Info) -> None:
        self._configure(options, render_mode, count)
        self._seeds: dict[int, int] = {}  # of the worlds that the user has seeded
        self._started = False

    @property
    def batch(self) -> Any:
        return self.setup

    @property
    def vary(self) -> dict[str, Any]:
        """The ranges from which settings are drawn. Assigning is a call of `reconfigure`."""
        return dict(self._given.get("vary") or {})

    @vary.setter
    def vary(self, ranges: Any) -> None:
        self.reconfigure(vary=ranges)

    @property
    def np_random(self) -> np.random.Generator:
        """Assigning a generator seeds the worlds from it, at once."""
        if self._np_random is None:
            self._np_random, self._np_random_seed = seeding.np_random()
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random, self._np_random_seed = checked_generator(generator), -1
        for index in range(self.setup.count):
            self._seed(index, fresh_seed(generator))

    def _build(self, options: Mapping[str, Any]) -> Any:
        fixed = dict(options)
        ranges = fixed.pop("vary", None)
        batch = super()._build(fixed)
        if ranges is None or ranges == {}:
            return batch
        return Varied(batch, ranges, partial(_one_world, self.keywords, fixed))

    def _seed(self, index: int, seed: int | None) -> None:
        """A world that was never seeded gets new luck, so that copies of it part ways."""
        if seed is not None:
            self._seeds[index] = seed
            self.setup.seed(index, seed)
        elif index not in self._seeds:
            self.setup.seed(index, fresh_seed())

    def _renew(self) -> bool:
        if changed := super()._renew():
            for index in range(self.setup.count):
                last = self._seeds.get(index)
                self._seed(index, None if last is None else fresh_seed(_after(last)))
        return changed


def _one_world(keywords: Keywords, options: Info, drawn: Info) -> Any:
    keywords.check_known("vary", options := keywords.merged(options, drawn))
    return keywords.build(1, **options)


def _after(seed: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(2**32 - 1,)))


class SingleView(BatchView, gymnasium.Env[Observations, Any]):
    """One world. The time limit is the `TimeLimit` wrapper that `gymnasium.make` adds."""

    metadata = METADATA.copy()  # SyncVectorEnv may write to it

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self._open(1, render_mode, options)
        self.observation_space = self.setup.observation_space
        self.action_space = self.setup.action_space

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        """`options` are changes for `reconfigure`."""
        seed = None if seed is None else whole("seed", seed)
        self.reconfigure(**reset_changes(options))
        super().reset(seed=seed)
        self._renew()
        self._seed(0, seed)
        self.setup.begin(np.ones(1, np.bool_))
        self._started = True
        if self._display.mode == "human":
            self.render()
        info = {name: values.item() for name, values in self.setup.infos().items()}
        return self.setup.observations()[0], info

    def step(self, action: Any) -> tuple[Observations, float, bool, bool, Info]:
        if not self._started:
            raise not_started()
        observation, reward, info = self.setup.step_one(action)
        if self._display.mode == "human":
            self.render()
        return observation, reward, False, False, info

    def render(self) -> Any:
        if not self._started:
            raise not_started()
        return self._display.render(self.setup.scene(0))

    def close(self) -> None:
        self._display.close()

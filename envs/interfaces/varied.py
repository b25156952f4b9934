"""`vary=`: settings that each world draws anew for each episode."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import real
from handaxe.envs.interfaces.inputs import fresh_seed, many_choices

Values = dict[str, float]
Mask = NDArray[np.bool_]

_DRAWS = (2**32 - 2,)  # the key of a seed's stream for settings, which no world uses


class Varied:
    """A `Batch` whose worlds draw settings uniformly from ranges, and report them in `info`.

    `build(values)` makes a batch of one with those settings. A batch that can hold settings for
    each of its worlds lists them as `variable`, and takes them in `adjust(index, values)`. One that
    can do so only for some names says which in `can_adjust(names)`.
    """

    def __init__(self, batch: Any, ranges: Any, build: Callable[[Values], Any]) -> None:
        self._ranges = _checked(ranges)
        variable = getattr(batch, "variable", self._ranges)
        for name in self._ranges.keys() - variable:
            others = f", only {', '.join(variable)}" if variable else ""
            raise ValueError(f"vary cannot draw {name} in this environment{others}")
        for end in range(2):
            other = build({name: ends[end] for name, ends in self._ranges.items()})
            if other.observation_space != batch.observation_space:
                raise ValueError(f"varying {', '.join(self._ranges)} would change the spaces")
        if hasattr(other, "refuse_idle"):  # at the high ends, since a 0 can switch a rule off
            other.refuse_idle(self._ranges)
        self._drawn = {
            name: np.zeros(batch.count, np.int64 if _is_whole(name, *ends, build) else np.float64)
            for name, ends in self._ranges.items()
        }
        self._generators = [np.random.default_rng()] * batch.count
        in_part = hasattr(batch, "can_adjust") and batch.can_adjust(self._ranges)
        self._batch = batch if in_part or hasattr(batch, "variable") else _Separate(batch, build)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as while it is being copied
            raise AttributeError(name)
        return getattr(self._batch, name)

    def seed(self, index: int, seed: int) -> None:
        sequence = np.random.SeedSequence(seed, spawn_key=_DRAWS)
        self._generators[index] = np.random.default_rng(sequence)
        self._batch.seed(index, seed)

    def begin(self, chosen: Mask) -> None:
        for index in np.flatnonzero(chosen).tolist():
            generator = self._generators[index]
            for name, (low, high) in self._ranges.items():
                drawn = self._drawn[name]
                if drawn.dtype == np.int64:
                    drawn[index] = generator.integers(int(low), int(high), endpoint=True)
                else:
                    drawn[index] = generator.uniform(low, high)
            self._batch.adjust(index, self._of_world(index))
        self._batch.begin(chosen)

    def step_one(self, action: Any) -> tuple[Any, float, dict[str, Any]]:
        observation, reward, info = self._batch.step_one(action)
        return observation, reward, info | self._of_world(0)

    def infos(self) -> Arrays:
        return {**self._batch.infos(), **{name: row.copy() for name, row in self._drawn.items()}}

    def _of_world(self, index: int) -> Values:
        return {name: drawn.item(index) for name, drawn in self._drawn.items()}


class _Separate:
    """In place of a batch whose worlds must share their settings: a batch of one for each."""

    def __init__(self, batch: Any, build: Callable[[Values], Any]) -> None:
        self.count, self.config, self._build = batch.count, batch.config, build
        self.observation_space, self.action_space = batch.observation_space, batch.action_space
        self._worlds: dict[int, Any] = {}
        self._generators = [np.random.default_rng()] * batch.count

    def seed(self, index: int, seed: int) -> None:
        self._generators[index] = np.random.default_rng(seed)
        if index in self._worlds:
            self._worlds[index].seed(0, seed)

    def adjust(self, index: int, values: Values) -> None:
        self._worlds[index] = self._build(values)
        self._worlds[index].seed(0, fresh_seed(self._generators[index]))

    def begin(self, chosen: Mask) -> None:
        for index in np.flatnonzero(chosen).tolist():
            self._worlds[index].begin(np.ones(1, np.bool_))

    def step(self, actions: NDArray[Any], active: Mask) -> NDArray[np.float64]:
        checked = many_choices(actions, int(self.action_space.n), "env {}".format).tolist()
        rewards = np.zeros(self.count)
        for index in np.flatnonzero(active).tolist():
            rewards[index] = self._worlds[index].step_one(checked[index])[1]
        return rewards

    def step_one(self, action: Any) -> Any:
        return self._worlds[0].step_one(action)

    def observations(self) -> NDArray[np.float32]:
        return np.concatenate([world.observations() for world in self._worlds.values()])

    def infos(self) -> Arrays:
        each = [world.infos() for world in self._worlds.values()]
        return {name: np.concatenate([infos[name] for infos in each]) for name in each[0]}

    def scene(self, index: int) -> Any:
        return self._worlds[index].scene(0)


def _checked(ranges: Any) -> dict[str, tuple[float, float]]:
    if not isinstance(ranges, Mapping):
        raise ValueError(f"vary must be a dict from settings to (low, high), got {ranges!r}")
    checked = {}
    for name, ends in sorted(ranges.items()):
        if not isinstance(ends, list | tuple | np.ndarray) or len(ends) != 2:
            raise ValueError(f"vary must give {name} a range (low, high), got {ends!r}")
        low = real(f"the low end of {name}", ends[0], -np.inf)
        checked[name] = low, real(f"the high end of {name}", ends[1], low)
    return checked


def _is_whole(name: str, low: float, high: float, build: Callable[[Values], Any]) -> bool:
    """Whether a setting, which takes both ends, refuses a fraction between them."""
    try:
        build({name: min(low + 0.5, high)})
    except ValueError:
        return True
    return low == high and low.is_integer()

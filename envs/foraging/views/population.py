"""`Foraging-v0`: agents that are really born, and really die."""

from itertools import compress
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from handaxe.envs.core.checks import fits_in_memory
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.saved_state import MOST_FOOD
from handaxe.envs.foraging.views.episodes import (
    Changes,
    Episodes,
    WorldKeywords,
    WorldSetup,
    further_traits,
)
from handaxe.envs.foraging.views.scene import ForagingScene
from handaxe.envs.interfaces.aec import AECView
from handaxe.envs.interfaces.parallel import (
    Infos,
    Observations,
    ParallelView,
    Transition,
    metadata_of,
)

_BYTES_PER_CELL, _BYTES_PER_AGENT = 150, 800  # of the state with its space, and of the dicts


class PopulationSetup(WorldSetup):
    def __init__(self, schedule: Changes = None, observation: str = "bits", **fields: Any) -> None:
        super().__init__(schedule, observation, **fields)
        config = self.config
        size = _BYTES_PER_CELL * config.size**2 + _BYTES_PER_AGENT * config.max_population
        fits_in_memory(config.memory + size, size=config.size, max_population=config.max_population)
        food = max(MOST_FOOD if each.parts else each.max_food for each in self.configs)
        last_season = max(config.food_types - 1, 1)
        most = [food] * config.food_types + [config.max_population, 1, 1, last_season]
        highs = np.tile(np.array(most, np.float32), (config.size, config.size, 1))
        self.state_space = Box(0, highs, dtype=np.float32)


class ForagingView(ParallelView):
    """The world behind both views. Takes `schedule`, `observation` and a config's fields."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._episodes = Episodes()

    @property
    def world(self) -> ForagingWorld:
        """The array core of this episode, to look at. Only the view may step or repeople it."""
        return self._episodes.world

    def _seed(self, seed: int) -> None:
        self._episodes.seed(seed)

    def _observe(self, slots: NDArray[np.int64]) -> NDArray[np.float32]:
        seen: NDArray[np.float32] = self.setup.observer.of_slots(self.world.core, slots)
        return seen

    def _state(self) -> NDArray[np.float32]:
        """For each cell: each food, agents, their mean aptitude and skill, and the season."""
        world, size = self.world, self.world.config.size
        agents = world.individuals()
        cells = agents["row"] * size + agents["column"]
        crowds = np.bincount(cells, minlength=size**2)
        means = [
            np.bincount(cells, agents[trait], size**2) / np.maximum(crowds, 1)
            for trait in ("aptitude", "skill")
        ]
        foods = world.food().reshape(-1, size**2)
        channels = [*foods, crowds, *means, np.full(size**2, world.season)]
        return np.stack(channels, axis=1).astype(np.float32).reshape(size, size, -1)

    def _scene(self) -> ForagingScene:
        return ForagingScene.of(self.world)


class ForagingEnv(ForagingView):
    """`agents` is in order of birth, and `forager_7` is the individual with id 7 in the core."""

    metadata = metadata_of("Foraging-v0")
    keywords = WorldKeywords(PopulationSetup)

    def _begin(self) -> tuple[Observations, Infos]:
        world = self._episodes.begin(self.setup)
        self._slots = np.flatnonzero(world.alive)  # those of `_acting`
        infos = self._birth_records(self._slots)
        self._acting = list(infos)
        return dict(zip(self._acting, self._observe(self._slots), strict=True)), infos

    def _advance(self, actions: NDArray[np.int64], last: bool) -> Transition:
        acted, slots = self._acting, self._slots
        by_slot = np.zeros(self.world.slots, np.int64)
        by_slot[slots] = actions
        step = self._episodes.step(by_slot)

        births = self._birth_records(step.children)
        names, dead = [*acted, *births], np.flatnonzero(step.died[slots])
        seen = self._observe(np.concatenate([slots, step.children]))
        seen[dead] = 0  # what their slot now shows may be a newborn's
        # Copying a dict is several times quicker than building one.
        terminations = dict.fromkeys(names, False)
        truncations = dict.fromkeys(names, True) if last else terminations.copy()
        for index in dead.tolist():
            terminations[acted[index]], truncations[acted[index]] = True, False
        rewards = dict(zip(names, step.rewards[slots].tolist() + [0.0] * len(births), strict=True))
        infos: Infos = {name: {} for name in acted} | births

        survived = ~step.died[slots]
        self._acting = [*compress(acted, survived.tolist()), *births]
        self._slots = np.concatenate([slots[survived], step.children])
        return dict(zip(names, seen, strict=True)), rewards, terminations, truncations, infos

    def _birth_records(self, slots: NDArray[np.int64]) -> Infos:
        if not slots.size:
            return {}
        world = self.world
        names = ["parent", *["mate"] * world.config.sexual, "aptitude", *further_traits(world)]
        columns = {name: world.trait_array(name)[slots].tolist() for name in ("id", *names)}
        for name in {"id", "parent", "mate"} & columns.keys():
            columns[name] = [f"forager_{int(n)}" if n >= 0 else None for n in columns[name]]
        rows = zip(*columns.values(), strict=True)
        return {agent: dict(zip(names, record, strict=True)) for agent, *record in rows}


class ForagingAECEnv(AECView):
    view = ForagingEnv

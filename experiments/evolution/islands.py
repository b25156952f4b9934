"""One island of a larger population."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.core.arrays import Arrays
from handaxe.envs.foraging import state, stepping
from handaxe.envs.foraging.census import Censuses
from handaxe.experiments.evolution.genealogy import IDS_PER_ISLAND
from handaxe.experiments.evolution.running import Evolution
from handaxe.experiments.evolution.saved_state import require, take
from handaxe.experiments.evolution.spec import RunSpec

Migrants = tuple[Arrays, Arrays]  # bodies and brains
_LEAVING, _CULLING, _ROUTING = 2, 3, 4  # these set a migration's streams apart


class Island(Evolution):
    """Time goes on here when everyone is dead, since migrants may settle the island again."""

    _outlives_everyone = True

    def __init__(self, spec: RunSpec, seed: int, number: int) -> None:
        island_seed = np.random.SeedSequence(seed, spawn_key=(0, number))
        self._begin(spec, island_seed, first_id=number * IDS_PER_ISLAND)
        self._number, self._run_seed = number, seed
        self.inhabited_steps = 0  # up to the last in which anyone acted
        self.immigrants = 0

    def emigrate(self) -> dict[int, Migrants]:
        """Take out those who leave, by where they go."""
        rng, living = self._generator(_LEAVING), np.flatnonzero(self.world.alive)
        if self.world.config.replaced:
            goals = self._balanced_destinations(living.size)
            drawn = rng.choice(living, goals.size, replace=False)
        else:
            drawn = living[rng.random(living.size) < self.spec.islands.migration_rate]
            goals = self.spec.islands.destinations(self._number, drawn.size, rng)
        slots, goals = drawn[goals != self._number], goals[goals != self._number]
        if not slots.size:
            return {}
        brains, bodies = self.portable().get_brains(slots), self.world.emigrate(slots)
        self.lives.add_migrants(bodies, arriving=False)
        return {
            goal: (_chosen(bodies, goals == goal), _chosen(brains, goals == goal))
            for goal in np.unique(goals).tolist()
        }

    def immigrate(self, arrivals: Sequence[Migrants]) -> None:
        """Let everyone in, and cull any surplus uniformly among residents and arrivals."""
        if not arrivals:
            return
        bodies, brains = (
            {name: np.concatenate([group[name] for group in part]) for name in part[0]}
            for part in zip(*arrivals, strict=True)
        )
        world, count = self.world, bodies["id"].size
        residents = np.flatnonzero(world.alive)
        culled = np.zeros(residents.size + count, bool)
        if (surplus := culled.size - world.config.max_population) > 0:
            culled[self._generator(_CULLING).choice(culled.size, surplus, replace=False)] = True
            world.core.tally[state.CULLED] += surplus
        of_residents, of_arrivals = np.split(culled, [residents.size])
        self.lives.add_migrants(bodies, arriving=True)
        self.lives.add_culled(_chosen(bodies, of_arrivals))
        if of_residents.any():
            self.lives.add_culled(world.emigrate(residents[of_residents]))
        if not of_arrivals.all():
            slots = world.immigrate(_chosen(bodies, ~of_arrivals))
            self.portable().set_brains(slots, _chosen(brains, ~of_arrivals))
        self.immigrants += count

    def get_state(self) -> Arrays:
        counts = np.array([self.inhabited_steps, self.immigrants], np.int64)
        return super().get_state() | {"island": counts}

    def set_state(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        rest = dict(arrays)
        counts = take(rest, "island", np.int64, 2)
        require("island", counts >= 0, "not be negative")
        super().set_state(rest)
        self.inhabited_steps, self.immigrants = counts.tolist()

    def _live(self, room: Censuses) -> None:
        if self.world.population:
            super()._live(room)
            self.inhabited_steps = self.world.time
            return
        with self.world.stepping():
            for row in range(len(room.counts)):
                stepping.step_once(self.world.core, room, row)

    def _balanced_destinations(self, population: int) -> NDArray[np.int64]:
        """All islands make the same draws, so each gets as many as it sends, and keeps its size."""
        islands, rng = self.spec.islands, self._generator(_ROUTING, number=0)
        leavers = rng.binomial(population, islands.migration_rate)
        if islands.topology != "line":
            return islands.destinations(self._number, leavers, rng)
        each_way = min((leavers + int(rng.integers(2))) // 2, population // 2)
        neighbours = max(self._number - 1, 0), min(self._number + 1, islands.count - 1)
        return np.repeat(neighbours, each_way)

    def _generator(self, purpose: int, number: int | None = None) -> np.random.Generator:
        """A separate stream for each migration, so that a checkpoint need hold none."""
        key = purpose, self.world.time, self._number if number is None else number
        return np.random.default_rng(np.random.SeedSequence(self._run_seed, spawn_key=key))


def _chosen(arrays: Arrays, rows: NDArray[np.bool_]) -> Arrays:
    return {name: array[rows] for name, array in arrays.items()}

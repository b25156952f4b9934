"""`ForagingSlots-v0`: the same world for libraries that need a fixed set of agents."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from handaxe.envs.foraging.views.episodes import Changes, WorldKeywords, further_traits
from handaxe.envs.foraging.views.population import ForagingView, PopulationSetup
from handaxe.envs.interfaces.aec import AECView
from handaxe.envs.interfaces.parallel import Infos, Observations, Transition, metadata_of

__all__ = ["ForagingSlotsEnv"]


class SlotsSetup(PopulationSetup):
    def __init__(self, schedule: Changes = None, **fields: Any) -> None:
        super().__init__(schedule, **fields)
        self.observation_space = Box(0, 1, (self.config.inputs + 1,), np.float32)


class ForagingSlotsEnv(ForagingView):
    """Agent `slot_7` is whoever lives in slot 7 of the core. Its last bit says if anyone does."""

    metadata = metadata_of("ForagingSlots-v0")
    keywords = WorldKeywords(SlotsSetup)
    lasting = (*ForagingView.lasting, "max_population")

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.possible_agents = [f"slot_{slot}" for slot in range(self.setup.max_population)]

    def _begin(self) -> tuple[Observations, Infos]:
        world = self._episodes.begin(self.setup)
        self._acting = self.possible_agents.copy()
        alive = world.alive
        infos = self._infos(alive, np.zeros_like(alive), np.flatnonzero(alive), -1)
        return self._observations(world.observations(), alive), infos

    def _advance(self, actions: NDArray[np.int64], last: bool) -> Transition:
        names, step = self._acting, self._episodes.step(actions)
        extinct = self.world.population == 0
        transition = (
            self._observations(step.observations, step.alive),
            dict(zip(names, step.rewards.tolist(), strict=True)),
            dict.fromkeys(names, extinct),
            dict.fromkeys(names, last and not extinct),
            self._infos(step.alive, step.died, step.children, step.parents),
        )
        if extinct:
            self._acting = []
        return transition

    def _observations(self, bits: NDArray[np.float32], alive: NDArray[np.bool_]) -> Observations:
        return dict(zip(self._acting, np.column_stack([bits, alive]), strict=True))

    def _infos(
        self,
        alive: NDArray[np.bool_],
        died: NDArray[np.bool_],
        children: NDArray[np.int64],
        parents: NDArray[np.int64] | int,
    ) -> Infos:
        """The same numbers for every slot and step, since libraries stack them into tensors."""
        born, parent_slots = np.zeros_like(alive), np.full(alive.size, -1)
        born[children], parent_slots[children] = True, parents
        columns = alive, died, born, parent_slots, self.world.trait("aptitude") * alive
        infos: Infos = {
            name: {
                "alive": lives,
                "died": dead,
                "born": new,
                "parent_slot": parent,
                "aptitude": aptitude,
            }
            for name, lives, dead, new, parent, aptitude in zip(
                self._acting, *(column.tolist() for column in columns), strict=True
            )
        }
        further = {name: self.world.trait(name) * alive for name in further_traits(self.world)}
        if self.world.config.sexual:
            further["mate_slot"] = np.full(alive.size, -1)
            further["mate_slot"][children] = self.world.mates if self.world.time else -1
        for key, column in further.items():
            for info, value in zip(infos.values(), column.tolist(), strict=True):
                info[key] = value
        return infos


class ForagingSlotsAECEnv(AECView):
    view = ForagingSlotsEnv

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
    def __init__(self, schedule: Changes = None, observation: str = "bits", **fields: Any) -> None:
        super().__init__(schedule, observation, **fields)
        *cells, channels = self.observer.shape
        self.observation_space = Box(0, 1, (*cells, channels + 1), np.float32)


class ForagingSlotsEnv(ForagingView):
    """Agent `slot_7` is whoever lives in slot 7 of the core. Its last bit says if anyone does.

    Under a life cycle with generations the core has spare slots, which are not shown. A child then
    becomes the agent that one of the dead was, so all `max_population` agents are always alive.
    """

    metadata = metadata_of("ForagingSlots-v0")
    keywords = WorldKeywords(SlotsSetup)
    lasting = (*ForagingView.lasting, "max_population")

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.possible_agents = [f"slot_{slot}" for slot in range(self.setup.max_population)]

    def _begin(self) -> tuple[Observations, Infos]:
        world = self._episodes.begin(self.setup)
        self._acting = self.possible_agents.copy()
        self._slots = np.arange(len(self._acting))  # the core's slot for each agent
        alive = world.alive[self._slots]
        infos = self._infos(alive, np.zeros_like(alive), np.flatnonzero(alive), -1, -1)
        return self._observations(alive), infos

    def _advance(self, actions: NDArray[np.int64], last: bool) -> Transition:
        names, acted, world = self._acting, self._slots, self.world
        by_slot, agent_in = np.zeros((2, world.slots), np.int64)
        by_slot[acted], agent_in[acted] = actions, np.arange(acted.size)
        step = self._episodes.step(by_slot)
        died, children = step.died[acted], step.children
        if world.config.replaced:
            children, self._slots = np.flatnonzero(died), acted.copy()
            self._slots[children] = step.children
        alive, extinct = step.alive[self._slots], world.population == 0
        transition = (
            self._observations(alive),
            dict(zip(names, step.rewards[acted].tolist(), strict=True)),
            dict.fromkeys(names, extinct),
            dict.fromkeys(names, last and not extinct),
            self._infos(alive, died, children, agent_in[step.parents], agent_in[world.mates]),
        )
        if extinct:
            self._acting = []
        return transition

    def _observations(self, alive: NDArray[np.bool_]) -> Observations:
        seen = self._observe(self._slots)
        occupied = np.zeros_like(seen[..., :1])
        occupied[alive] = 1
        return dict(zip(self._acting, np.concatenate([seen, occupied], axis=-1), strict=True))

    def _infos(
        self,
        alive: NDArray[np.bool_],
        died: NDArray[np.bool_],
        children: NDArray[np.int64],
        parents: NDArray[np.int64] | int,
        mates: NDArray[np.int64] | int,
    ) -> Infos:
        """The same numbers for every slot and step, since libraries stack them into tensors."""
        born, parent_slots = np.zeros_like(alive), np.full(alive.size, -1)
        born[children], parent_slots[children] = True, parents
        told = "aptitude", *further_traits(self.world)
        further = {name: self.world.trait_array(name)[self._slots] * alive for name in told}
        columns = alive, died, born, parent_slots, further.pop("aptitude")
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
        if self.world.config.sexual:
            further["mate_slot"] = np.full(alive.size, -1)
            further["mate_slot"][children] = mates
        for key, column in further.items():
            for info, value in zip(infos.values(), column.tolist(), strict=True):
                info[key] = value
        return infos


class ForagingSlotsAECEnv(AECView):
    view = ForagingSlotsEnv

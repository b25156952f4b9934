"""Learners as the other foragers of `Forager-v0`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from handaxe.agents.engine.compiled import runs_compiled
from handaxe.agents.population import act_and_learn, learner_for, populate
from handaxe.agents.protocol import LearnerFactory, Portable, is_built
from handaxe.envs.foraging import ForagingConfig, ForagingWorld


class Companions:
    """Brains for every slot of a world. The environment overrules the one in the user's slot.

    `config` has the largest rewards that they will meet.
    """

    def __init__(
        self,
        config: ForagingConfig,
        learner: str | LearnerFactory,
        settings: Mapping[str, Any] | None,
    ) -> None:
        if is_built(learner):
            raise ValueError(
                "learner must be a name or a factory, because each episode needs new brains, "
                f"got {learner!r}"
            )
        self._largest_reward, self._recipe = config.food_energy, (learner, settings)
        self.learner: Any = learner_for(config, learner, 0, settings)

    @property
    def memory(self) -> int:
        """Bytes that the brains take, if the learner tells."""
        if hasattr(self.learner, "nbytes"):
            return int(self.learner.nbytes)
        arrays = self.learner.get_state() if isinstance(self.learner, Portable) else {}
        return sum(array.nbytes for array in arrays.values())

    def begin(self, config: ForagingConfig, seed: int, learner_seed: int) -> ForagingWorld:
        """A new world from `seed`, with new brains from `learner_seed`."""
        learner, settings = self._recipe
        richest = config
        if config.food_energy != self._largest_reward:
            richest = config.changed({"food_energy": self._largest_reward})
        world, self.learner = populate(richest, learner, seed, learner_seed, settings)
        if richest is not config:
            world.reconfigure(config)
        world.core.agents.gains_skill[0] = True  # the user's forager, whatever brain it overrules
        self._compiled = runs_compiled(self.learner)
        return world

    def step(self, world: ForagingWorld, action: int) -> None:
        """Step `world`, with the user's `action` in slot 0."""
        if self._compiled:
            self.learner.accompany(world, action)
        else:
            actions = np.array(act_and_learn(self.learner, world))
            actions[0] = action
            world.step(actions)

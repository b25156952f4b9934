"""Learners as the other foragers of `Forager-v0`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.population import act_and_learn, learner_for
from handaxe.agents.protocol import Learner, LearnerFactory, Portable
from handaxe.envs.foraging import ForagingConfig, ForagingWorld


class Companions:
    """Brains for every slot of a world. The environment overrules the one in the user's slot."""

    def __init__(
        self,
        config: ForagingConfig,
        learner: str | LearnerFactory,
        settings: Mapping[str, Any] | None,
    ) -> None:
        if isinstance(learner, Learner) and not isinstance(learner, type):
            raise ValueError(
                "learner must be a name or a factory, because each episode needs new brains, "
                f"got {learner!r}"
            )
        self._recipe = learner, settings
        self.learner = learner_for(config, learner, 0, settings)

    @property
    def memory(self) -> int:
        """Bytes that the brains take, if the learner tells."""
        arrays = self.learner.get_state() if isinstance(self.learner, Portable) else {}
        return sum(array.nbytes for array in arrays.values())

    def begin(self, world: ForagingWorld, seed: int) -> None:
        learner, settings = self._recipe
        self.learner = learner_for(world.config, learner, seed, settings)

    def act(self, world: ForagingWorld) -> NDArray[Any]:
        """A new array with an action for each slot."""
        if not getattr(self.learner, "gains_skill", True):
            # The world's skill_gain stays as it is, for the user's forager.
            others, config = np.arange(1, world.slots), world.config
            inborn = world.trait("aptitude")[others]
            world.set_traits(
                others, skill=config.initial_aptitude if config.neutral_aptitude else inborn
            )
        return np.array(act_and_learn(self.learner, world))

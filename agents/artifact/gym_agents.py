"""The paper's learners as ordinary agents of `Artifact-v0`.

Each class is a `make_agent(observation_space, action_space, seed)`. An agent only proposes: the
environment keeps or drops the proposal, and shortens one that is longer than its `max_step`.
"""

import json
import math
from dataclasses import asdict
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from handaxe.agents.artifact.lone import Fictitious, TrialAndError
from handaxe.envs.artifact.config import MAX_DIMENSIONS, length
from handaxe.envs.core.checks import user_path, whole
from handaxe.envs.core.files import write_atomically
from handaxe.envs.interfaces.inputs import numbers
from handaxe.envs.streams import Seed, new_stream

__all__ = ["FictitiousAgent", "LogitAgent", "TrialAndErrorAgent"]

FORMAT, VERSION = "handaxe logit agent", 1


class LogitAgent:
    """Takes its learner's settings as keywords."""

    rule: ClassVar[type[TrialAndError] | type[Fictitious]]

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seed: Seed = None,
        **settings: float,
    ) -> None:
        if not (isinstance(observation_space, Box) and isinstance(action_space, Box)):
            raise ValueError(
                f"{type(self).__name__} needs the Box spaces of Artifact-v0, got {action_space}"
            )
        dimensions, inputs = math.prod(action_space.shape), math.prod(observation_space.shape)
        # The bounds of the last proposal tell the longest step.
        max_step = observation_space.high.flat[min(dimensions, inputs - 1)].item()
        self._set_up(dimensions, inputs, max_step, settings)
        self._stream = new_stream(seed)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _stream=attributes["_stream"].copy())  # it may be read-only

    @property
    def privileged(self) -> bool:
        """Whether it uses the offset from the optimum, which only the easy tier shows."""
        learner = self.learner
        return (learner.accuracy if isinstance(learner, Fictitious) else learner.insight) > 0

    def act(self, observation: ArrayLike) -> NDArray[np.float32]:
        seen = numbers("observation", observation, (self.inputs,))
        offset = seen[-self.dimensions :] if self.privileged else np.zeros(self.dimensions)
        change = self.learner.propose(offset, self._stream) - offset
        action: NDArray[Any] = change / max(self.max_step, math.sqrt(change @ change))
        return action.astype(np.float32)

    def save(self, path: str | PathLike[str]) -> None:
        """Write JSON from which `load` makes an agent with the same future."""
        saved = {
            "format": FORMAT,
            "version": VERSION,
            "learner": self.rule.__name__,
            "dimensions": self.dimensions,
            "inputs": self.inputs,
            "max_step": self.max_step,
            "settings": asdict(self.learner),
            "stream": hex(self._stream.item()),  # too long for some readers' numbers
        }
        write_atomically(path, f"{json.dumps(saved, indent=2)}\n".encode())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """`LogitAgent.load` opens an agent of either kind."""
        kinds = {"TrialAndError": TrialAndErrorAgent, "Fictitious": FictitiousAgent}
        try:
            saved = json.loads(user_path(path).read_bytes())
            if (saved["format"], saved["version"]) != (FORMAT, VERSION):
                raise ValueError(f"it holds version {saved['version']} of {saved['format']!r}")
            agent = object.__new__(kinds[saved["learner"]])
            agent._set_up(*(saved[key] for key in ("dimensions", "inputs", "max_step", "settings")))
            agent._stream = np.array([int(saved["stream"], 16)], np.uint64)
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise ValueError(f"{path} is not a {FORMAT} of version {VERSION}: {error!r}") from error
        if not isinstance(agent, cls):
            raise ValueError(f"{path} holds a {type(agent).__name__}, not a {cls.__name__}")
        return agent

    def _set_up(
        self, dimensions: int, inputs: int, max_step: float, settings: dict[str, float]
    ) -> None:
        self.dimensions = whole("dimensions", dimensions, 1, MAX_DIMENSIONS)
        self.inputs, self.max_step = whole("inputs", inputs), length("max_step", max_step)
        if inputs not in (2 * dimensions + 1, 2 * dimensions + 2, 3 * dimensions + 2):
            raise ValueError(f"no tier of Artifact-v0 has {inputs} inputs for {dimensions} traits")
        self.learner = self._learner(settings)
        if self.privileged and inputs != 3 * dimensions + 2:
            raise ValueError(f"{self.learner} must see the optimum: make the env with tier='easy'")

    def _learner(self, settings: dict[str, float]) -> TrialAndError | Fictitious:
        return self.rule(**settings)


class TrialAndErrorAgent(LogitAgent):
    """Gaussian trials. Without `insight` it is blind, and runs on every tier."""

    rule = TrialAndError


class FictitiousAgent(LogitAgent):
    """Imagines the quadratic payoff within `radius`, which is `max_step` unless given."""

    rule = Fictitious

    def _learner(self, settings: dict[str, float]) -> Fictitious:
        learner = Fictitious(**{"radius": self.max_step} | settings)
        if np.float32(learner.radius) > self.max_step:  # the space holds max_step as a float32
            raise ValueError(
                f"radius must be at most the env's max_step of {self.max_step:g}, "
                f"got {learner.radius:g}"
            )
        return learner

"""One learner as an agent on any Gymnasium environment with discrete actions."""

import io
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from handaxe.agents.brain import Brain, is_brain
from handaxe.agents.encoding import Encoding, Needs
from handaxe.agents.engine.settings import LearnerSettings, RecordedSettings
from handaxe.agents.protocol import Experience, LearnerSpec, is_built, learn_alone
from handaxe.agents.registry import BRAINS, LEARNERS, find_learner, learner_name, make_learner
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import choice, real, user_path, whole
from handaxe.envs.core.files import Content, DamagedFile, Format, PathLike
from handaxe.envs.core.names import name_of
from handaxe.envs.streams import Seed, seed_sequence

Q_LEARNERS = tuple(name for name in LEARNERS if name not in (*BRAINS, "frozen", "mixture"))
FORMAT = Format("Q agent")

_ONE = np.ones(1, np.bool_)


class SingleAgent:
    """A population of one founder. `learner` is a name, a `Brain`, or another learner's class."""

    def __init__(
        self,
        learner: Any,
        observation_space: spaces.Space[Any],
        action_space: Any,
        seed: Seed = None,
        **settings: Any,
    ) -> None:
        encoding = encoding_for(learner, observation_space, action_space)
        learner_seed = int(seed_sequence(seed).generate_state(1, np.uint64)[0])
        self._build(learner, encoding, action_space, learner_seed, settings)
        self.learner.inherit(np.zeros(1, np.int64), np.zeros(1, np.int64))

    def act(self, observation: Any) -> int:
        """An action, with exploration."""
        chosen = self.learner.act(self.encoding(observation)[None], _ONE)[0]
        return int(chosen + self.action_space.start)

    def learn(
        self, observation: Any, action: Any, reward: Any, next_observation: Any, terminated: Any
    ) -> None:
        """Learn from one step. Only `terminated` ends the returns: a time limit does not."""
        first, count = int(self.action_space.start), int(self.action_space.n)
        taken = whole("action", np.asarray(action).item(), first, first + count - 1) - first
        learn_alone(
            self.learner,
            Experience(
                self.encoding(observation)[None],
                np.array([taken]),
                np.array([real("reward", np.asarray(reward).item(), -1e30, 1e30)], np.float32),
                self.encoding(next_observation)[None],
                valid=_ONE,
                terminal=np.array([bool(terminated)]),
            ),
        )

    def values(self, observation: Any) -> NDArray[np.float32]:
        """Q of each action, lowest first."""
        if not hasattr(self.learner, "values"):
            raise ValueError(f"{self.name} has no Q values; `arrays` has what it keeps")
        return np.asarray(self.learner.values(self.encoding(observation)[None])[0])

    @property
    def arrays(self) -> Arrays:
        """Copies of its weights and memory, by name."""
        return {name: array[0] for name, array in self.learner.get_brains([0]).items()}

    def save(self, path: PathLike) -> None:
        """Write a NumPy archive with no pickle in it. An older file stays until this is whole."""
        if not isinstance(getattr(self.learner, "settings", None), LearnerSettings):
            raise ValueError(f"only brains and built-in learners can be saved, and not {self.name}")
        header = {
            "learner": self.name,
            "settings": vars(self.learner.settings),
            "encoding": asdict(self.encoding),
            "actions": int(self.action_space.n),
            "first_action": int(self.action_space.start),
        }
        FORMAT.write_arrays(path, header, self.learner.get_state())

    @classmethod
    def load(cls, path: PathLike, learner: type[Brain] | None = None, **settings: Any) -> Self:
        """The saved agent, with the same future unless `settings` change some of its own.

        A file is data, so a brain of your own is not imported: pass its class as `learner`.
        """
        content = user_path(path).read_bytes()
        header, state = _with_text_header(content) or FORMAT.unpack(content, path)
        try:
            name = header["learner"]
            if learner is None and ":" in name:
                raise ValueError(f"{path} holds your own brain {name}; pass its class as learner")
            encoding = Encoding(**header["encoding"])
            count, first = whole("actions", header["actions"], 1), header["first_action"]
            actions = spaces.Discrete(count, start=whole("first_action", first, -(2**62), 2**62))
            recorded = RecordedSettings(header["settings"], settings)
        except (KeyError, TypeError) as error:
            raise DamagedFile(f"{path} is damaged: its header is no saved agent's") from error
        if name == "deep" and recorded.get("device", "cpu") != "cpu":
            name = "deep-torch"  # which has the same arrays, and runs on any device
        agent = cls.__new__(cls)
        agent._build(learner or name, encoding, actions, 0, recorded)
        for changed in recorded.changes.intersection(agent.learner.settings.of_births):
            raise ValueError(f"{changed} would have no effect, since a saved agent is already born")
        agent.learner.set_state(state)
        return agent

    def _build(
        self,
        learner: Any,
        encoding: Encoding,
        action_space: "spaces.Discrete[Any]",
        seed: int,
        settings: dict[str, Any],
    ) -> None:
        if settings.get("heritable"):
            raise ValueError("heritable would have no effect, since a single agent has no children")
        self.name, self.encoding, self.action_space = _name(learner), encoding, action_space
        spec = LearnerSpec(slots=1, inputs=encoding.inputs, actions=int(action_space.n), seed=seed)
        self.learner: Any = make_learner(_factory(learner), spec, settings)


def _with_text_header(content: bytes) -> tuple[Content, Arrays] | None:
    """The header and state of a file in the earlier format, whose header has no checksum."""
    # Whatever is wrong with any other file, `FORMAT` will say.
    with suppress(Exception), np.load(io.BytesIO(content), allow_pickle=False) as archive:
        header = json.loads(archive["header"].item())
        if (header["format"], header["version"]) == ("handaxe-q-agent", 1):
            return header, {name: archive[name] for name in archive if name != "header"}
    return None


def _name(learner: Any) -> str:
    return learner_name(learner) if isinstance(learner, str) else name_of(_class_of(learner))


def _factory(learner: Any) -> Any:
    if isinstance(learner, str) and ":" not in learner:
        return find_learner(choice("learner", learner, [*Q_LEARNERS, *BRAINS]))
    factory = find_learner(learner) if isinstance(learner, str) else learner
    if not (is_brain(factory) or hasattr(_class_of(factory), "inherit")) or is_built(factory):
        raise ValueError(f"learner must be a name, or the class of a learner, got {learner!r}")
    if getattr(_class_of(factory), "traits", None):
        raise ValueError(f"{_name(learner)} has traits, which need a foraging world to keep them")
    return factory


def _class_of(factory: Any) -> Any:
    return factory.func if isinstance(factory, partial) else factory


def encoding_for(learner: Any, sees: spaces.Space[Any], does: spaces.Space[Any]) -> Encoding:
    """How a learner reads an environment's observations. Spaces that do not fit it are refused."""
    needs: Needs = getattr(_class_of(_factory(learner)), "encoding_needs", "numbers")
    if not isinstance(does, spaces.Discrete):
        raise ValueError(f"action_space must be Discrete for {_name(learner)!r}, got {does}")
    return Encoding.of(sees, needs)


def agent_factory(learner: Any, **settings: Any) -> Callable[..., SingleAgent]:
    """`make_agent(observation_space, action_space, seed)` for a learner. It can be pickled."""
    _factory(learner)
    return partial(SingleAgent, learner, **settings)

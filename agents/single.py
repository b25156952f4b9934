"""One Q learner as an agent on any Gymnasium environment with discrete actions."""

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

from handaxe.agents.encoding import Encoding, Needs
from handaxe.agents.engine.lane_learner import LaneLearner
from handaxe.agents.engine.settings import RecordedSettings
from handaxe.agents.protocol import Experience, LearnerSpec
from handaxe.agents.registry import LEARNERS, find_learner, make_learner
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import choice, real, user_path, whole
from handaxe.envs.core.files import Content, DamagedFile, Format, PathLike
from handaxe.envs.streams import Seed, seed_sequence

Q_LEARNERS = tuple(name for name in LEARNERS if name not in ("frozen", "mixture"))
FORMAT = Format("Q agent")

_ONE = np.ones(1, np.bool_)


class SingleAgent:
    """A population of one founder. `learner` is one of `Q_LEARNERS`, and `settings` are its own."""

    def __init__(
        self,
        learner: str,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        seed: Seed = None,
        **settings: Any,
    ) -> None:
        learner = choice("learner", learner, Q_LEARNERS)
        factory: Any = find_learner(learner)
        if not isinstance(action_space, spaces.Discrete):
            raise ValueError(f"action_space must be Discrete for {learner!r}, got {action_space}")
        needs: Needs = "bits" if issubclass(factory, LaneLearner) else "numbers"
        encoding = Encoding.of(observation_space, "index" if learner == "tabular" else needs)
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
        self.learner.learn(
            Experience(
                self.encoding(observation)[None],
                np.array([taken]),
                np.array([real("reward", np.asarray(reward).item(), -1e30, 1e30)], np.float32),
                self.encoding(next_observation)[None],
                valid=_ONE,
                terminal=np.array([bool(terminated)]),
            )
        )

    def values(self, observation: Any) -> NDArray[np.float32]:
        """Q of each action, lowest first."""
        return np.asarray(self.learner.values(self.encoding(observation)[None])[0])

    def save(self, path: PathLike) -> None:
        """Write a NumPy archive with no pickle in it. An older file stays until this is whole."""
        header = {
            "learner": self.name,
            "settings": asdict(self.learner.settings),
            "encoding": asdict(self.encoding),
            "actions": int(self.action_space.n),
            "first_action": int(self.action_space.start),
        }
        FORMAT.write_arrays(path, header, self.learner.get_state())

    @classmethod
    def load(cls, path: PathLike, **settings: Any) -> Self:
        """The saved agent, with the same future unless `settings` change some of its own."""
        content = user_path(path).read_bytes()
        header, state = _with_text_header(content) or FORMAT.unpack(content, path)
        try:
            name = choice("the saved learner", header["learner"], Q_LEARNERS)
            encoding = Encoding(**header["encoding"])
            count, first = whole("actions", header["actions"], 1), header["first_action"]
            actions = spaces.Discrete(count, start=whole("first_action", first, -(2**62), 2**62))
            recorded = RecordedSettings(header["settings"], settings)
        except (KeyError, TypeError) as error:
            raise DamagedFile(f"{path} is damaged: its header is no saved agent's") from error
        if name == "deep" and recorded.get("device", "cpu") != "cpu":
            name = "deep-torch"  # which has the same arrays, and runs on any device
        agent = cls.__new__(cls)
        agent._build(name, encoding, actions, 0, recorded)
        for changed in recorded.changes.intersection(agent.learner.settings.of_births):
            raise ValueError(f"{changed} would have no effect, since a saved agent is already born")
        agent.learner.set_state(state)
        return agent

    def _build(
        self,
        name: str,
        encoding: Encoding,
        action_space: "spaces.Discrete[Any]",
        seed: int,
        settings: dict[str, Any],
    ) -> None:
        if settings.get("heritable"):
            raise ValueError("heritable would have no effect, since a single agent has no children")
        self.name, self.encoding, self.action_space = name, encoding, action_space
        spec = LearnerSpec(slots=1, inputs=encoding.inputs, actions=int(action_space.n), seed=seed)
        self.learner: Any = make_learner(name, spec, settings)


def _with_text_header(content: bytes) -> tuple[Content, Arrays] | None:
    """The header and state of a file in the earlier format, whose header has no checksum."""
    # Whatever is wrong with any other file, `FORMAT` will say.
    with suppress(Exception), np.load(io.BytesIO(content), allow_pickle=False) as archive:
        header = json.loads(archive["header"].item())
        if (header["format"], header["version"]) == ("handaxe-q-agent", 1):
            return header, {name: archive[name] for name in archive if name != "header"}
    return None


def agent_factory(learner: str, **settings: Any) -> Callable[..., SingleAgent]:
    """`make_agent(observation_space, action_space, seed)` for a Q learner. It can be pickled."""
    find_learner(choice("learner", learner, Q_LEARNERS))
    return partial(SingleAgent, learner, **settings)

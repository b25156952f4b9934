"""The two sides of a score: a `Task` or an `Invasion`, and the `Contestant` that plays it."""

import hashlib
import importlib
import math
import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Annotated, Any, Literal, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from handaxe.envs import ForagingConfig
from handaxe.envs.core.identity import digest
from handaxe.envs.core.settings import Between, settings
from handaxe.envs.tasks import TASK_IDS
from handaxe.experiments.storage.code import user_code
from handaxe.experiments.storage.keys import plain
from handaxe.experiments.storage.modules import user_files

TRAINED = "was trained beforehand, outside the budget"
GRID, SEES_GRID = {"observation": "grid"}, "sees the cells in view"
MIN_EPISODES, MAX_EPISODES = 2, 100_000
# By view, the options that show the same worlds in another way.
_INTERFACES = {"Artifact": ("scaled", "tier"), "Forager": ("observation",)}
# Called with the two spaces and a seed, and if it is `batched` also with a count of episodes.
AgentFactory = Callable[..., Any]


@settings
class BaseTask:
    name: str
    version: Annotated[int, Between(1)] = 1  # raise it with any change that can move a score
    steps: Annotated[int, Between(1, 10**9)]  # the budget of one episode
    episodes: Annotated[int, Between(MIN_EPISODES, MAX_EPISODES)] = 64

    def seed_of(self, seed: int, role: str, episode: int = 0, size: int = 4) -> int:
        """A number of `size` bytes. The hash is one-way, so no role's seed leads to another's."""
        text = f"{seed} {self.name} {self.version} {role} {episode}"
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:size])

    def world_seed(self, seed: int, episode: int) -> int:
        return self.seed_of(seed, "world", episode, size=16)


def reward_of(reward: Any, info: Mapping[str, Any]) -> Any:
    return reward


@settings
class Task(BaseTask):
    """Episodes of a Gymnasium environment, each played by a new agent.

    An episode's measurement is the mean of `measure(reward, info)` over the steps that follow its
    `unmeasured_share`. If it ends early, the steps that are left count as 0. The score places the
    mean measurement between `zero` and `one`, which are numbers, or agent factories that are played
    for reference. `bound` is the best measurement that any agent can expect, or a function that
    gives it for a task. `scale` chooses how scores are worded and drawn; "barrier" also makes the
    score that of the artifact tasks, n / (2λ · measurement).
    """

    env: str | Callable[..., Any]  # an id, or what makes the environment
    options: Mapping[str, Any] = field(default_factory=dict)  # its keywords
    held_out: Mapping[str, Any] = field(default_factory=dict)  # replace those, but not in training
    measure: Callable[[Any, Any], Any] = reward_of  # for a batch it is given arrays
    unmeasured_share: Annotated[float, Between(0, 0.999)] = 0.0
    gives_rewards: bool = True  # to agents that have a method `learn`
    zero: float | AgentFactory = 0.0
    one: float | AgentFactory = 1.0
    bound: float | Callable[..., float] | None = None
    scale: Literal["own", "barrier", "script", "peak", "told", "yield"] = "own"

    def __post_init__(self) -> None:
        if self.zero == self.one:
            raise ValueError(f"zero and one must differ, got {self.zero!r} for both")
        if self.scale == "barrier" and (self.view, self.zero, self.one) != ("Artifact", 0, 1):
            raise ValueError("the scale 'barrier' is for Artifact-v0, and takes no zero or one")
        self.code  # noqa: B018  (taken now, before any episode can change the user's variables)

    def __hash__(self) -> int:
        return hash((self.name, self.version))

    @cached_property
    def spec(self) -> EnvSpec:
        """It holds the entry point, so a worker needs no registry."""
        options = {**self.options, **self.held_out}
        if not isinstance(self.env, str):
            return EnvSpec("unregistered-v0", self.env, kwargs=options)
        module, _, name = self.env.rpartition(":")
        if module:  # which registers it, as in `gymnasium.make`
            importlib.import_module(module)
        try:
            found = gymnasium.spec(name)
        except gymnasium.error.Error as error:
            raise ValueError(f"env {self.env!r} is not registered: {error}") from error
        return replace(found, kwargs=found.kwargs | options)

    @cached_property
    def view(self) -> str:
        """Which of our environments it is, such as "Artifact" or "Forager"; else nothing."""
        module, _, name = str(self.spec.entry_point).partition(":")
        return name.removesuffix("Env") if module.startswith("handaxe.envs.") else ""

    @cached_property
    def code(self) -> str:
        maker = self.spec.entry_point
        installed = isinstance(maker, str) and not user_files(maker)
        return _digest_of_code([None if installed else maker, self.measure, self.spec.kwargs])

    @property
    def players(self) -> int:
        """The copies of the agent in one episode. Each has a row of the vector environment."""
        return int(self.spec.kwargs.get("players", 1)) if self.view == "Commons" else 1

    @property
    def is_scaled(self) -> bool:
        return self.view == "Rugged" or bool(self.view and self.spec.kwargs.get("scaled"))

    @property
    def unmeasured_steps(self) -> int:
        return math.floor(self.steps * self.unmeasured_share)

    def shown_with(self, options: Mapping[str, Any]) -> "Task":
        """The task as a contestant with these `options` plays it."""
        changes = {
            name: options[name] for name in _INTERFACES.get(self.view, ()) if name in options
        }
        return replace(self, options={**self.options, **changes}) if changes else self

    def make_env(self) -> gymnasium.Env[Any, Any]:
        """The environment for one player, without a time limit."""
        alone: dict[str, Any] = {"players": 1} if self.players > 1 else {}
        env = gymnasium.make(self.spec, max_episode_steps=-1, disable_env_checker=True, **alone)
        return env.unwrapped if self.view and not self.spec.additional_wrappers else env


@settings
class Invasion(BaseTask):
    """Evolving populations, in which half of the founders are the learner that is scored.

    The others are the `resident`, a learner as `evolve` takes it. An episode's measurement is the
    share of the living who descend from the newcomers after `steps` steps, and 0 if all die.
    """

    resident: str | Callable[..., Any]
    resident_settings: Mapping[str, Any] = field(default_factory=dict)
    world: Mapping[str, Any] = field(default_factory=dict)  # fields of `ForagingConfig`

    def __post_init__(self) -> None:
        if self.config.initial_population % 2:
            raise ValueError(
                "initial_population must be even, so that each side has half of the founders, "
                f"got {self.config.initial_population}"
            )
        self.code  # noqa: B018  (taken now, as that of a `Task` is)

    @cached_property
    def config(self) -> ForagingConfig:
        return ForagingConfig(**self.world)

    @cached_property
    def code(self) -> str:
        parts = [name.kind for name in self.config.parts]
        return _digest_of_code([self.resident, self.resident_settings, self.world, parts])


AnyTask = Task | Invasion


class Use(NamedTuple):
    """How a trained agent is to be played."""

    deterministic: bool
    wrappers: tuple[Callable[..., Any], ...]
    vec_normalize: Any


@dataclass(frozen=True, kw_only=True)
class Contestant:
    """Whatever is scored, in one form. It plays one kind of task, or both."""

    name: str
    # Alone: whether it can play a task, and its factory for a task and a seed.
    fits: Callable[[Task], bool] = lambda task: False
    factory_for: Callable[[Task, int], AgentFactory] | None = None
    # In a population: a `learner` and its settings, as a mixture takes a member.
    member: Mapping[str, Any] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # how it is shown the worlds
    wrappers: tuple[Callable[..., Any], ...] = ()  # through which it plays, innermost first
    privilege: str = ""  # what it has that the tasks do not give
    code: Mapping[str, str] = field(default_factory=dict)  # digests of the user's code and files
    default_tasks: tuple[str, ...] = ()  # if none, those that it fits
    refusal: str = ""  # why it cannot play the tasks that it does not fit
    is_model: bool = False  # which fails those tasks, where others are refused

    def plays(self, task: AnyTask) -> bool:
        return self.member is not None if isinstance(task, Invasion) else self.fits(task)


def definition_of(task: AnyTask) -> dict[str, Any]:
    """What a scorecard records of a task, by which `compare` tells it from others."""
    found: dict[str, Any] = {
        "version": task.version,
        "steps": task.steps,
        "episodes": task.episodes,
    }
    if isinstance(task, Invasion):
        resident = {"resident": task.resident, "resident_settings": task.resident_settings}
        found |= {"options": resident | dict(task.world), "scale": "share"}
    else:
        found |= {"env": task.env, "options": task.spec.kwargs, "scale": task.scale}
        found["unmeasured_steps"] = task.unmeasured_steps
        if task.name not in TASK_IDS:  # the version of a built-in task fixes these
            found |= {name: getattr(task, name) for name in ("gives_rewards", "measure", "bound")}
            found["entry_point"] = task.spec.entry_point
            found["wrappers"] = [vars(wrapper) for wrapper in task.spec.additional_wrappers]
    return dict(storable(found | {"code": task.code}))


def storable(value: Any) -> Any:
    """Plain data as it is, and the name of anything else."""
    if isinstance(value, Mapping):
        return {str(storable(key)): storable(item) for key, item in value.items()}
    with suppress(ValueError):
        return plain("", value)
    return list(map(storable, value)) if isinstance(value, list | tuple) else label_of(value)


def label_of(thing: Any) -> str:
    """What an agent or a function is called in a table."""
    if isinstance(thing, partial):
        names = [argument for argument in thing.args if isinstance(argument, str)]
        return " ".join([label_of(thing.func), *names])
    return str(getattr(thing, "__name__", type(thing).__name__))


def _digest_of_code(parts: list[Any]) -> str:
    """Of the code, files and objects that a user put into a task; empty if there are none."""
    found: list[Any] = []
    for thing in _leaves(parts):
        if isinstance(thing, str | os.PathLike):
            named = {} if str(thing).startswith("handaxe.") else user_code(thing)
            # A module's digest would change with any agent that is written beside the task.
            found += [named[key] for key in named if not key.startswith("module ")]
        elif callable(thing):
            if not str(getattr(thing, "__module__", "")).startswith("handaxe."):
                found.append(digest(thing))
        elif not isinstance(thing, int | float | np.generic | np.ndarray | None):
            found.append(digest(thing))
            # `digest` does not look into a library's objects.
            with suppress(pickle.PicklingError, AttributeError, TypeError):
                found.append(pickle.dumps(thing))
    # The order of a table's keys makes no difference.
    return digest(sorted(map(digest, found)))[:12] if found else ""


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield value

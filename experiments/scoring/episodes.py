"""Play a task's episodes. Only spaces, a seed and observations pass from here to an agent.

On foraging tasks an agent that has a `learn` method gets its rewards too.
"""

import copy
import reprlib
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import gymnasium
import numpy as np
from numpy.typing import NDArray

import handaxe.envs  # noqa: F401  (registers the ids)
from handaxe.experiments.scoring.intervals import Floats
from handaxe.experiments.scoring.tasks import Task

AgentFactory = Callable[[gymnasium.Space[Any], gymnasium.Space[Any], int], Any]
# Called with the action space, the number of episodes and a seed.
TeamFactory = Callable[[gymnasium.Space[Any], int, int], "Team"]


class Team(Protocol):
    """One of our own agents for each episode, all in one object. They share nothing they learn."""

    def act(self, observations: NDArray[np.float32]) -> NDArray[Any]: ...


class AgentFailed(Exception):
    """Episodes and steps count from 1. Step 0 is the making of the agent."""

    def __init__(
        self, task: Task, episode: int | None, step: int, problem: str, trace: str = ""
    ) -> None:
        place = "" if episode is None else f", episode {episode}"
        super().__init__(f"{task.name}{place}, step {step}: {problem}")
        self.record = {
            "task": task.name,
            "episode": episode,
            "step": step,
            "message": str(self),
            "traceback": trace,
        }


def describe(error: BaseException) -> str:
    """An error in one line, with where the code that we called raised it."""
    text = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).parent != Path(__file__).parent
        and not frame.filename.startswith("<frozen")
        and Path(frame.filename).parent.name != "importlib"
    ]
    if not frames:
        return text
    own = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    return f"{text} ({Path(own.filename).name}, line {own.lineno})"


def make_env(task: Task) -> gymnasium.Env[Any, Any]:
    return gymnasium.make(task.env, **task.options).unwrapped


def play_one_by_one(make_agent: AgentFactory, task: Task, seed: int) -> Floats:
    """The measurement of each episode, every one with a new agent."""
    env, measurements = make_env(task), []
    agent: Any = None
    spaces = copy.deepcopy((env.observation_space, env.action_space))
    for episode in range(1, task.episodes + 1):
        own = copy.deepcopy(spaces)
        own[0].seed(task.seed_of(seed, "observation space", episode))
        own[1].seed(task.seed_of(seed, "action space", episode))
        earlier = agent
        try:
            agent = make_agent(*own, task.seed_of(seed, "agent", episode))
        except (Exception, SystemExit) as error:
            raise _raised(task, episode, 0, "the factory", error) from error
        if not callable(getattr(agent, "act", None)):
            problem = f"the factory returned {reprlib.repr(agent)}, which has no method act"
            raise AgentFailed(task, episode, 0, problem)
        if agent is earlier and _learn_method(agent, task):
            problem = "the factory returned the same learner again; each episode needs a new one"
            raise AgentFailed(task, episode, 0, problem)
        observation, _ = env.reset(seed=_world_seed(task, seed, episode))
        measurements.append(_play(agent, env.step, observation, task, episode))
    return np.array(measurements)


def play_together(make_team: TeamFactory, task: Task, seed: int) -> Floats:
    """The same worlds as `play_one_by_one`, in lock step, which is far quicker for a network."""
    envs = gymnasium.make_vec(task.env, task.episodes, max_episode_steps=task.steps, **task.options)
    try:
        team = make_team(envs.single_action_space, task.episodes, task.seed_of(seed, "agent"))
    except ValueError as error:
        raise AgentFailed(task, None, 0, str(error)) from error
    seeds: Any = [_world_seed(task, seed, episode + 1) for episode in range(task.episodes)]
    return np.asarray(_play(team, envs.step, envs.reset(seed=seeds)[0], task, None))


def _play(
    agent: Any, take_step: Callable[[Any], Any], observation: Any, task: Task, episode: int | None
) -> Any:
    learn, unmeasured, total = _learn_method(agent, task), task.unmeasured_steps, 0.0
    for step in range(1, task.steps + 1):
        try:
            action = agent.act(observation)
        except (Exception, SystemExit) as error:
            raise _raised(task, episode, step, "act", error) from error
        try:
            following, reward, terminated, _, info = take_step(action)
        except Exception as error:  # an action can also fail as it is turned into an array
            raise AgentFailed(task, episode, step, f"act returned a bad action: {error}") from error
        if step > unmeasured:
            total = total + task.measure(reward, info)
        if learn:
            try:
                learn(observation, action, reward, following, terminated)
            except (Exception, SystemExit) as error:
                raise _raised(task, episode, step, "learn", error) from error
        observation = following
    return total / (task.steps - unmeasured)


def _learn_method(agent: Any, task: Task) -> Any:
    return getattr(agent, "learn", None) if task.gives_rewards else None


def _world_seed(task: Task, seed: int, episode: int) -> int:
    return task.seed_of(seed, "world", episode, size=16)


def _raised(
    task: Task, episode: int | None, step: int, culprit: str, error: BaseException
) -> AgentFailed:
    trace = "".join(traceback.format_exception(error))
    return AgentFailed(task, episode, step, f"{culprit} raised {describe(error)}", trace)

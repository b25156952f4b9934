"""Play a task's episodes. Only spaces, a seed and observations pass from here to an agent.

Where the task gives rewards, an agent that has a `learn` method gets those too.
"""

import copy
import reprlib
import traceback
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

import handaxe.agents
import handaxe.envs
from handaxe.agents import Experience, LearnerSpec, make_learner
from handaxe.agents.engine.alone import foraging_alone
from handaxe.agents.protocol import learn_alone
from handaxe.agents.single import encoding_for
from handaxe.envs.artifact.config import Floats
from handaxe.envs.core.progress import under_way
from handaxe.envs.foraging.views.lone import LoneForagers
from handaxe.experiments.scoring.tasks import AgentFactory, Task, reward_of

_STEPS_A_GLANCE = 20  # between reports of progress
_SAME_LEARNER = "the factory returned the same learner again; each episode needs a new one"


class AgentFailed(Exception):
    """Episodes and steps count from 1, and step 0 is the making of the agent.

    `episodes` has more than one if they were played as a batch, and none is to blame alone.
    """

    def __init__(
        self, task: str, episodes: range, step: int | None, problem: str, trace: str = ""
    ) -> None:
        super().__init__(task, episodes, step, problem, trace)  # so that a worker can send it
        first, alone = episodes[0], len(episodes) == 1
        place = f"episode {first}" if alone else f"episodes {first} to {episodes[-1]}"
        place += "" if step is None else f", step {step}"
        self.record: dict[str, Any] = {
            "task": task,
            "episode": first if alone else None,
            "step": step,
            "message": f"{task}, {place}: {problem}",
            "traceback": trace,
        }

    def __str__(self) -> str:
        return str(self.record["message"])


def raised(
    task: str, episodes: range, step: int | None, culprit: str, error: BaseException
) -> AgentFailed:
    trace = "".join(traceback.format_exception(error))
    return AgentFailed(task, episodes, step, f"{culprit} raised {describe(error)}", trace)


def describe(error: BaseException) -> str:
    """An error in one line, with where the code that we called raised it."""
    text = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    ours = [
        Path(__file__).parents[1],
        *map(Path, [*handaxe.agents.__path__, *handaxe.envs.__path__]),
    ]
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not any(map(Path(frame.filename).is_relative_to, ours))
        and not frame.filename.startswith("<frozen")
        and Path(frame.filename).parent.name != "importlib"
    ]
    if not frames:
        return text
    last = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    return f"{text} ({Path(last.filename).name}, line {last.lineno})"


def declares(factory: Any, what: str) -> bool:
    """Whether a factory has a true attribute such as `batched`, itself or inside a partial."""
    if isinstance(factory, partial) and not hasattr(factory, what):
        return declares(factory.func, what)
    return bool(getattr(factory, what, False))


def play(make_agent: AgentFactory, task: Task, seed: int, episodes: range | None = None) -> Floats:
    """The measurement of each of these episodes, which count from 1; by default, of all.

    They are the same worlds whether the agent plays them one by one or as a batch.
    """
    episodes = episodes or range(1, task.episodes + 1)
    together = declares(make_agent, "batched") or task.players > 1
    return (_play_together if together else _play_one_by_one)(make_agent, task, seed, episodes)


def _play_one_by_one(make_agent: AgentFactory, task: Task, seed: int, episodes: range) -> Floats:
    measurements: list[float] = []
    learners: list[Any] = []
    with closing(task.make_env()) as env:
        for episode in episodes:
            only = range(episode, episode + 1)
            spaces = env.observation_space, env.action_space
            agent = _made(make_agent, task, only, _arguments(spaces, task, seed, episode))
            if any(agent is earlier for earlier in learners):
                raise AgentFailed(task.name, only, 0, _SAME_LEARNER)
            if _learn_method(agent, task):
                learners.append(agent)
            observation, _ = env.reset(seed=task.world_seed(seed, episode))
            measurements.append(_measured(agent, env, observation, task, only))
    return np.array(measurements, np.float64)


def vector_of(task: Task, count: int) -> VectorEnv[Any, Any, Any]:
    if task.view and not task.spec.additional_wrappers:
        return gymnasium.make_vec(task.spec, count, max_episode_steps=task.steps)
    # Another library's own vector environment may not take a seed for each episode.
    return SyncVectorEnv([task.make_env] * count)


def _world_seeds(task: Task, seed: int, episodes: range) -> Any:
    return [task.world_seed(seed, each) for each in episodes for _ in range(task.players)]


def _play_together(make_agent: AgentFactory, task: Task, seed: int, episodes: range) -> Floats:
    seeds = _world_seeds(task, seed, episodes)
    with closing(vector_of(task, len(seeds))) as envs:
        rows = play_rows(make_agent, envs, envs.reset(seed=seeds)[0], task, seed, episodes)
    return np.asarray(rows.reshape(len(episodes), -1).mean(axis=1))


def play_rows(
    make_agent: AgentFactory, envs: Any, observations: Any, task: Task, seed: int, episodes: range
) -> Floats:
    """The measurement of each row of a vector environment that has just been reset."""
    if not declares(make_agent, "batched"):
        make_agent = partial(_Separately, make_agent, task.gives_rewards)
    spaces = envs.single_observation_space, envs.single_action_space
    arguments = *_arguments(spaces, task, seed, episodes[0] - 1), envs.num_envs
    agent = _made(make_agent, task, episodes, arguments)
    if type(agent) is PrivateBrains:
        try:
            if (measurements := agent.all_at_once(envs, task)) is not None:
                return measurements
        except Exception:  # played again from Python, the failure comes with its step and line
            observations = envs.reset(seed=_world_seeds(task, seed, episodes))[0]
            agent = _made(make_agent, task, episodes, arguments)
    return np.asarray(_measured(agent, envs, observations, task, episodes), float)


class PrivateBrains:
    """A learner as a batched agent: each episode has a founder's private brain to itself."""

    batched = True

    def __init__(
        self, learner: Any, settings: Mapping[str, Any], sees: Any, does: Any, seed: int, count: int
    ) -> None:
        self._encoding, self._first_action = encoding_for(learner, sees, does), does.start
        spec = LearnerSpec(slots=count, inputs=self._encoding.inputs, actions=does.n, seed=seed)
        self._learner = make_learner(learner, spec, settings)
        self._everyone = np.ones(count, np.bool_)
        self._learner.inherit(np.arange(count), np.arange(count))

    def act(self, observations: Any) -> Any:
        self._seen = self._encoding.rows(observations)
        self._chosen = np.asarray(self._learner.act(self._seen, self._everyone))
        return self._chosen + self._first_action if self._first_action else self._chosen

    def learn(self, before: Any, actions: Any, rewards: Any, after: Any, terminated: Any) -> None:
        """`before` and `actions` are those of the last `act`."""
        after, rewards = self._encoding.rows(after), rewards.astype(np.float32)
        step = Experience(self._seen, self._chosen, rewards, after, self._everyone, terminated)
        learn_alone(self._learner, step)

    def all_at_once(self, envs: Any, task: Task) -> Floats | None:
        """The measurements that `_measured` would give, if none of its work needs Python."""
        foragers, learner = getattr(envs, "batch", None), self._learner
        plain_task = task.gives_rewards and task.measure is reward_of
        plain_worlds = isinstance(foragers, LoneForagers) and foragers.is_plain
        if not (plain_task and plain_worlds and hasattr(learner, "turns")):
            return None
        advance = foraging_alone(learner.turns(envs.batch.config.food_energy), foragers)
        advance(task.unmeasured_steps)
        return advance(steps := task.steps - task.unmeasured_steps) / steps


class _Separately:
    """A batched agent, made of a plain one for each row."""

    def __init__(
        self, make_agent: AgentFactory, taught: bool, sees: Any, does: Any, seed: int, count: int
    ) -> None:
        self._sees, self._does, self._agents = batch_space(sees, count), does, []
        for row_seed in np.random.SeedSequence(seed).generate_state(count).tolist():
            spaces = copy.deepcopy((sees, does))
            spaces[1].seed(row_seed + 1)
            self._agents.append(make_agent(*spaces, row_seed))
        self._learning = taught and hasattr(self._agents[0], "learn")
        if self._learning and len(set(map(id, self._agents))) < count:
            raise ValueError(_SAME_LEARNER)

    def act(self, observations: Any) -> Any:
        self._seen = list(iterate(self._sees, observations))
        self._actions = [a.act(seen) for a, seen in zip(self._agents, self._seen, strict=True)]
        return _joined(self._does, self._actions)

    def learn(self, before: Any, actions: Any, rewards: Any, after: Any, terminated: Any) -> None:
        if self._learning:
            columns = self._seen, self._actions, rewards, iterate(self._sees, after), terminated
            for agent, *step in zip(self._agents, *columns, strict=True):
                agent.learn(*step)


def _joined(space: Any, actions: list[Any]) -> Any:
    """Plain actions keep their type, so that the environment can refuse a bad one."""
    if space.shape is not None:
        return np.array(actions)
    empty: Any = create_empty_array(space, len(actions))
    return concatenate(space, actions, empty)


def _arguments(spaces: Any, task: Task, seed: int, number: int) -> tuple[Any, Any, int]:
    sees, does = copy.deepcopy(spaces)
    sees.seed(task.seed_of(seed, "observation space", number))
    does.seed(task.seed_of(seed, "action space", number))
    return sees, does, task.seed_of(seed, "agent", number)


def _made(make_agent: AgentFactory, task: Task, episodes: range, arguments: tuple[Any, ...]) -> Any:
    try:
        agent = make_agent(*arguments)
    except (Exception, SystemExit) as error:
        raise raised(task.name, episodes, 0, "the factory", error) from error
    if not callable(getattr(agent, "act", None)):
        problem = f"the factory returned {reprlib.repr(agent)}, which has no method act"
        raise AgentFailed(task.name, episodes, 0, problem)
    return agent


def _measured(agent: Any, env: Any, observation: Any, task: Task, episodes: range) -> Any:
    """Play one episode, or a batch of them in a vector environment."""
    learn, unmeasured = _learn_method(agent, task), task.unmeasured_steps
    total: Any = np.float64(0)
    is_batch = isinstance(env, VectorEnv)
    anyone: Callable[[Any], Any] = np.count_nonzero if is_batch else bool
    playing: Any = None  # until an episode has ended
    for step in range(1, task.steps + 1):
        try:
            action = agent.act(observation)
        except (Exception, SystemExit) as error:
            raise raised(task.name, episodes, step, "act", error) from error
        try:
            following, reward, terminated, truncated, info = env.step(action)
        except Exception as error:  # an action can also fail as it is turned into an array
            raise _refused(task, episodes, step, action, error) from error
        if step > unmeasured:
            value = task.measure(reward, info)
            total = total + (value if playing is None else np.where(playing, value, 0))
        if anyone(terminated) or anyone(truncated):
            going_on = ~np.logical_or(terminated, truncated)
            playing = going_on if playing is None else playing & going_on
        if learn:
            try:
                learn(observation, action, reward, following, terminated)
            except (Exception, SystemExit) as error:
                raise raised(task.name, episodes, step, "learn", error) from error
        if playing is not None and not anyone(playing):
            break
        observation = following
        if is_batch and step % _STEPS_A_GLANCE == 0:
            under_way(len(episodes) * step / task.steps)
    if not np.isfinite(total).all():
        raise AgentFailed(task.name, episodes, None, "the measurement is not finite")
    shape = (env.num_envs,) if is_batch else ()
    return np.broadcast_to(total / (task.steps - unmeasured), shape)


def _refused(task: Task, episodes: range, step: int, action: Any, error: Exception) -> AgentFailed:
    """Our environments raise only at a bad action. In a batch, find out whose it was."""
    if not task.view:
        culprit = f"given the action {reprlib.repr(action)}, the environment"
        return raised(task.name, episodes, step, culprit, error)
    has_rows = isinstance(action, list | tuple) or getattr(action, "ndim", 0) > 0
    rows = action if has_rows else ()
    if len(rows) == len(episodes) > 1:
        env = task.make_env()
        env.reset(seed=0)
        for place, row in enumerate(rows):
            try:
                env.step(row)
            except Exception as refusal:
                return _refused(task, episodes[place : place + 1], step, row, refusal)
    return AgentFailed(task.name, episodes, step, f"act returned a bad action: {error}")


def _learn_method(agent: Any, task: Task) -> Any:
    return getattr(agent, "learn", None) if task.gives_rewards else None

"""From the arguments of `score` to a contestant and its tasks."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from handaxe.agents.brain import Brain, is_brain
from handaxe.agents.extras import needing_deep_extra
from handaxe.agents.population import learner_for
from handaxe.agents.protocol import is_built
from handaxe.agents.registry import LEARNERS, names_code
from handaxe.agents.single import SingleAgent
from handaxe.envs import ForagingConfig
from handaxe.envs.core.checks import user_path
from handaxe.envs.core.identity import digest
from handaxe.envs.core.names import canonical, resolve
from handaxe.experiments.scoring.baselines import BASELINES, of_learner
from handaxe.experiments.scoring.catalogue import GROUPS, TASKS
from handaxe.experiments.scoring.episodes import declares, describe
from handaxe.experiments.scoring.tasks import (
    GRID,
    SEES_GRID,
    TRAINED,
    AnyTask,
    Contestant,
    Invasion,
    Task,
    Use,
    label_of,
)
from handaxe.experiments.storage.code import user_code
from handaxe.experiments.storage.modules import allow_imports_from_here

Tasks = str | AnyTask | Iterable[str | AnyTask]

_BUILT_IN = {name: name for name in [*BASELINES, *LEARNERS]}
_NEEDS_FACTORY = (
    "the agent must be a factory, make_agent(observation_space, action_space, seed), since each "
    "episode needs a new one; a frozen policy plays only population tasks"
)


def find_sides(
    agent: Any, tasks: Tasks | None, use: Use, settings: Mapping[str, Any]
) -> tuple[Contestant, list[AnyTask]]:
    """A group stands for those of its tasks that the agent can play."""
    if tasks is None:
        contestant = _find_contestant(agent, use, settings, as_population=False)
        groups = [[task] for task in _default_tasks(contestant)]
    else:
        several = isinstance(tasks, Iterable) and not isinstance(tasks, str)
        groups = [find_tasks(given) for given in (tasks if several else [tasks])]  # type: ignore[union-attr]
        if not groups:
            raise ValueError(f"tasks must name at least one of {', '.join(TASKS)}")
        as_population = all(isinstance(task, Invasion) for group in groups for task in group)
        contestant = _find_contestant(agent, use, settings, as_population)
    found: dict[str, AnyTask] = {}
    for group in groups:
        for task in list(filter(contestant.plays, group)) or group:
            if not (contestant.plays(task) or contestant.is_model):
                playable = ", ".join(name for name in TASKS if contestant.plays(TASKS[name]))
                why = f": {contestant.refusal}" if contestant.refusal else f", only {playable}"
                raise ValueError(f"{contestant.name} cannot play {task.name}{why}")
            if found.setdefault(task.name, task) != task:
                raise ValueError(f"two tasks are called {task.name}; a scorecard takes only one")
    return contestant, list(found.values())


def find_tasks(given: object) -> list[AnyTask]:
    """The tasks of a group, or else one task, which is checked."""
    if isinstance(given, str) and ":" not in given:
        stem, version = re.findall(r"^(.*?)(?:-v(\d+))?$", given, re.IGNORECASE | re.DOTALL)[0]
        name = canonical("task", stem, {n: n for n in (TASKS if version else TASKS | GROUPS)})
        if version and int(version) != TASKS[name].version:
            raise ValueError(
                f"there is no {given}: the present one is {name}-v{TASKS[name].version}"
            )
        return [TASKS[member] for member in GROUPS.get(name, [name])]
    task = resolve("task", _importable(given)) if isinstance(given, str) else given
    if not isinstance(task, Task | Invasion):
        raise ValueError(f"a task must be a name, a Task or an Invasion, got {task!r}")
    if TASKS.get(task.name.casefold(), task) != task:
        raise ValueError(f"{task.name} is the name of a built-in task; give yours another")
    try:
        if isinstance(task, Task):
            task.make_env().close()
        else:
            learner_for(task.config, task.resident, 0, task.resident_settings)
    except Exception as error:
        problem = describe(error)
        raise ValueError(f"{task.name} cannot be made, so no task was run: {problem}") from error
    return [task]


def _default_tasks(contestant: Contestant) -> list[AnyTask]:
    """The tasks for one agent that it fits, or else those for a population."""
    if contestant.default_tasks:
        return [TASKS[name] for name in contestant.default_tasks]
    playable = list(filter(contestant.plays, TASKS.values()))
    if not playable:
        raise ValueError(f"{contestant.name} fits no task: {contestant.refusal}")
    return [task for task in playable if isinstance(task, Task)] or playable


def _find_contestant(
    agent: Any, use: Use, settings: Mapping[str, Any], as_population: bool
) -> Contestant:
    name, code = label_of(agent), {}
    if isinstance(agent, str) and ":" in agent and not _model_path(agent):
        name, importable = agent, _importable(agent)
        agent = resolve("agent", importable)
        code = user_code(importable)
    if model := _of_model(agent, use):
        _refuse(settings, model.name)
        return _with_wrappers(model, use)
    if use.deterministic or use.vec_normalize is not None:
        raise ValueError("deterministic and vec_normalize apply only to your own SB3 models")
    if isinstance(agent, str):
        if use.wrappers:
            raise ValueError(f"wrappers apply only to your own agents, not to {agent}")
        found = _of_name(agent, settings)
    else:
        found = _of_object(agent, name, settings, as_population)
        code = code or {f"code {name}": digest(agent)[:12]}
    code |= user_code(settings)
    reads_a_file = any(key.startswith("file ") for key in code)
    if reads_a_file or declares(agent, "pretrained") or _uses_a_trained_policy(found.member or {}):
        privileges = dict.fromkeys(filter(None, [found.privilege, TRAINED]))
        found = replace(found, privilege=", and ".join(privileges))
    return _with_wrappers(replace(found, code=code), use)


def _with_wrappers(contestant: Contestant, use: Use) -> Contestant:
    if not use.wrappers:
        return contestant
    return replace(
        contestant,
        wrappers=(*use.wrappers, *contestant.wrappers),
        fits=lambda task: task.players == 1 and contestant.fits(task),
        member=None,
        code={**contestant.code, "wrappers": digest(use.wrappers)[:12]},
        refusal=f"wrappers need a task for one agent; {contestant.refusal}",
    )


def find_wrappers(given: Any) -> tuple[Any, ...]:
    if not isinstance(given, list | tuple):
        raise ValueError(f"wrappers must be a list, innermost first, got {given!r}")
    found = [resolve("wrapper", _importable(w)) if isinstance(w, str) else w for w in given]
    for wrapper in found:
        if not callable(wrapper):
            raise ValueError(
                f"a wrapper must be a class or function that takes an env, got {wrapper!r}"
            )
    return tuple(found)


def _importable(name: str) -> str:
    """A `module:name`, also where a shell has completed the module to the path of its file."""
    module, _, attribute = name.rpartition(":")
    allow_imports_from_here()
    if module.endswith(".py"):
        path = user_path(module).with_suffix("")
        if path.is_absolute() or ".." in path.parts:
            sys.path.append(str(path.parent.resolve()))
            path = Path(path.name)
        module = ".".join(path.parts)
    return f"{module}:{attribute}"


def _of_model(agent: Any, use: Use) -> Contestant | None:
    if path := _model_path(agent):
        with needing_deep_extra(f"the model {path}"):
            from handaxe.experiments.scoring.models import saved_model
        return saved_model(path, use)
    sb3 = sys.modules.get("stable_baselines3.common.base_class")
    if sb3 and isinstance(agent, sb3.BaseAlgorithm):
        from handaxe.experiments.scoring.models import live_model

        return live_model(agent, use)
    return None


def _model_path(agent: Any) -> Path | None:
    if not isinstance(agent, str | os.PathLike):
        return None
    path = user_path(agent)
    suffixed = Path(f"{path}.zip")  # SB3's `save` adds the suffix
    if isinstance(agent, os.PathLike) or path.suffix.lower() == ".zip":
        return suffixed if suffixed.is_file() and not path.is_file() else path
    return suffixed if _spelt(agent) not in _BUILT_IN and suffixed.is_file() else None


def _spelt(name: str) -> str:
    return name.replace("_", "-").casefold()


def _of_name(given: str, settings: Mapping[str, Any]) -> Contestant:
    name = canonical("an agent that is no saved SB3 model (.zip)", _spelt(given), _BUILT_IN)
    if name not in LEARNERS:
        _refuse(settings, name)
        return BASELINES[name]
    return _of_checked_learner(name, name, settings)


def _of_checked_learner(name: str, learner: Any, settings: Mapping[str, Any]) -> Contestant:
    """Bad settings of a brain or a built-in learner are refused before any work."""
    learner_for(ForagingConfig(initial_population=1, max_population=1), learner, 0, settings)
    return of_learner(name, learner, settings)


def _of_object(
    thing: Any, name: str, settings: Mapping[str, Any], as_population: bool
) -> Contestant:
    """A class says by its methods what it is. A function is what the tasks need."""
    if is_built(thing):
        raise ValueError("give the learner's class or name, since each episode needs a new one")
    if isinstance(thing, Brain):
        raise ValueError(f"give the class {name}, and its settings as learner_settings")
    if is_brain(thing):
        return _of_checked_learner(name, thing, settings)
    if declares(thing, "inherit"):
        return replace(of_learner(name, thing, settings), default_tasks=(*GROUPS["population"],))
    is_class = isinstance(thing.func if isinstance(thing, partial) else thing, type)
    is_model = hasattr(thing, "act") or hasattr(thing, "predict")
    is_function = callable(thing) and not is_class and not is_model
    usual_tasks = (*GROUPS["artifact"], *GROUPS["foraging"])
    if is_class or (is_function and not (as_population or settings)):
        _refuse(settings, name)
        if declares(thing, "grid"):
            return Contestant(
                name=name,
                fits=lambda task: task.view == "Forager",
                factory_for=lambda *_: thing,
                options=GRID,
                privilege=SEES_GRID,
            )
        return Contestant(
            name=name,
            fits=lambda task: True,
            factory_for=lambda *_: thing,
            default_tasks=usual_tasks,
            refusal="population tasks take a learner's class, or a frozen policy by itself",
        )
    refusal = f"{_NEEDS_FACTORY}; got an object of type {type(thing).__name__}"
    if not (is_function or is_model or isinstance(thing, list | tuple | np.ndarray)):
        raise ValueError(refusal)
    if is_function:
        refusal, usual_tasks = "learner_settings apply only to learners and frozen policies", ()
    policy = of_learner(name, "frozen", {**settings, "policy": thing})
    return replace(policy, default_tasks=usual_tasks, refusal=refusal)


def _uses_a_trained_policy(member: Mapping[str, Any]) -> bool:
    policy = member.get("policy") if member.get("learner") == "frozen" else None
    if names_code(policy):
        policy = resolve("policy", _importable(str(policy)))
    if isinstance(policy, str):  # the path of a saved one
        return True
    return any(
        isinstance(value, SingleAgent) or hasattr(value, "predict") or declares(value, "pretrained")
        for value in [policy, *member.values()]
    )


def _refuse(settings: Mapping[str, Any], name: str) -> None:
    if settings:
        raise ValueError(
            f"learner_settings apply only to learners and frozen policies, not to {name}"
        )

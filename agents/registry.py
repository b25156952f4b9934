"""Learners by name."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from handaxe.agents.brain import Brain, is_brain
from handaxe.agents.engine.settings import refuse_unused
from handaxe.agents.extras import needing_deep_extra
from handaxe.agents.protocol import (
    Learner,
    LearnerFactory,
    LearnerSpec,
    Sexual,
    is_built,
    is_built_in,
)
from handaxe.envs.core.checks import user_path
from handaxe.envs.core.names import canonical, resolve
from handaxe.envs.foraging.traits import Trait

BRAINS = {
    "sarsa": "handaxe.agents.brains.sarsa:Sarsa",
    "recurrent": "handaxe.agents.brains.recurrent:Recurrent",
    "hebbian": "handaxe.agents.brains.hebbian:Hebbian",
}
LEARNERS = {
    "reactive": "handaxe.agents.foraging.reactive:Reactive",
    "perceptron": "handaxe.agents.foraging.perceptron:Perceptron",
    "tabular": "handaxe.agents.foraging.tabular:Tabular",
    "rbm": "handaxe.agents.foraging.rbm:RBM",
    "deep": "handaxe.agents.foraging.deep:Deep",
    "deep-torch": "handaxe.agents.foraging.deep_torch:TorchDeep",
    "sb3-dqn": "handaxe.agents.sb3.learners:PrivateDQN",
    "sb3-dqn-shared": "handaxe.agents.sb3.learners:SharedDQN",
    **BRAINS,
    "frozen": "handaxe.agents.foraging.frozen:Frozen",
    "mixture": "handaxe.agents.foraging.mixture:Mixture",
}

# The settings under which a learner does as the simulator of Aguilar, Bennati & Helbing does.
AUTHORS_RECIPES: dict[str, dict[str, Any]] = {
    "rbm": {"mutation": "training"},
    "deep": {
        "optimizer": "sgd",
        "learning_rate": 0.002,
        "memory": 1,
        "batch_size": 1,
        "max_value": 19.69,
        "mutation_size": 0.0,
    },
}


def learner_name(name: str) -> str:
    """A built-in name in its own letter case, or a `module:name` as it is."""
    return canonical("learner", name, LEARNERS)


def find_learner(name: str) -> LearnerFactory:
    """The factory behind a built-in name or a `module:name`."""
    with needing_deep_extra(f"learner {name!r}"):
        factory: LearnerFactory = resolve("learner", name, LEARNERS)
    return factory


def make_learner(
    learner: str | LearnerFactory | Learner,
    spec: LearnerSpec,
    settings: Mapping[str, Any] | None = None,
) -> Learner:
    """Build a learner from its name or its factory. One that is already built is used as it is.

    A setting that would have no effect is refused, unless it is among `RecordedSettings`.
    """
    if not isinstance(settings, Mapping | None):
        raise ValueError(f"learner settings must be a table of names and values, got {settings!r}")
    made: Any = find_learner(learner) if isinstance(learner, str) else learner
    if isinstance(made, Brain):
        raise ValueError(
            f"give the class {type(made).__name__}, and its settings as learner_settings"
        )
    if is_brain(made):
        from handaxe.agents.engine.brain_learner import BrainLearner  # with the whole compiler

        made = partial(BrainLearner, made)
    if callable(made) and not is_built(made):
        made = made(spec, **(settings or {}))
    elif settings:
        raise ValueError(f"learner settings need a name or a factory, got the learner {learner!r}")
    if not isinstance(made, Learner):
        raise ValueError(
            f"learner must be a name, or have or make an object with the methods act, learn and "
            f"inherit, got {learner!r}"
        )
    # A built-in `recombine` would pass over an `inherit` of the user's own.
    crosses = isinstance(made, Sexual) and (
        is_built_in(made.inherit) or not is_built_in(made.recombine)
    )
    if spec.sexual and not crosses:
        raise ValueError(
            f"learner {type(made).__name__} cannot live with the part sex: it needs the method "
            "recombine(children, parents, mates)"
        )
    traits = _table(getattr(made, "traits", None)).values()
    if any(isinstance(trait, Trait) for trait in traits) and not hasattr(made, "use_traits"):
        raise ValueError(
            f"learner {type(made).__name__} has traits, so it needs the method use_traits(world)"
        )
    refuse_unused(made, settings or {})
    return made


def names_code(policy: object) -> bool:
    """Whether a frozen policy is given as a `module:name`, and not as a path."""
    is_text = isinstance(policy, str) and ":" in policy
    return is_text and Path(str(policy)).suffix.lower() not in (".zip", ".npz")


def outside_inputs(name: str, settings: Mapping[str, Any]) -> tuple[list[str], list[Path]]:
    """Each `module:name` that building this learner imports, and each file that it reads.

    The settings need not be whole or right: what is wrong with them is refused at the building.
    """
    policy = settings.get("policy")
    if name.casefold() == "frozen" and isinstance(policy, str | os.PathLike):
        return ([str(policy)], []) if names_code(policy) else ([], [user_path(policy)])
    code = [name] * (":" in name)
    files: list[Path] = []
    if name.casefold() == "mixture":
        for learner, member_settings in _members(settings).values():
            if isinstance(learner, str):
                more_code, more_files = outside_inputs(learner, member_settings)
                code += more_code
                files += more_files
    return code, files


def with_learning(learner: Any, settings: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The learner and settings under which the same brains learn both actions and skill."""
    name = learner_name(learner) if isinstance(learner, str) else None
    if name not in LEARNERS:
        return learner, dict(settings)
    switched = {**settings, **{key: True for key in ("learning", "gains_skill") if key in settings}}
    if name == "mixture":
        switched["members"] = {}
        for label, member in _members(settings).items():
            member_learner, member_settings = with_learning(*member)
            if member_learner != label:
                member_settings["learner"] = member_learner
            if member_settings:
                switched["members"][label] = member_settings
    return "perceptron" if name == "reactive" else name, switched


def _members(settings: Mapping[str, Any]) -> dict[Any, tuple[Any, dict[str, Any]]]:
    """The learner and the settings of each member of a mixture, by its label."""
    given = dict.fromkeys(_table(settings.get("shares"))) | _table(settings.get("members"))
    tables = {label: _table(member) for label, member in given.items()}
    return {label: (table.pop("learner", label), table) for label, table in tables.items()}


def _table(value: object) -> dict[Any, Any]:
    return dict(value) if isinstance(value, Mapping) else {}

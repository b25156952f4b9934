"""How a run came about, as plain data: `run.lineage`.

A lineage is a list of stages. The first has the settings with which the run began, and its seed.
Each fork that changed anything adds one, with the settings from its step on. A saved state holds
the lineage and then the settings in force, so that a run which takes over that state can tell
whether it goes on under other settings, and so is a fork.
"""

import sys
from collections.abc import Mapping
from dataclasses import asdict, replace
from os import PathLike, fspath
from typing import Any

import numpy as np

from handaxe.agents.brain import is_brain
from handaxe.agents.engine.settings import LearnerSettings
from handaxe.agents.protocol import Learner
from handaxe.agents.registry import LEARNERS, find_learner
from handaxe.envs.core.names import name_of
from handaxe.envs.foraging import ForagingConfig
from handaxe.envs.foraging.part_table import PartName
from handaxe.envs.streams import Seed, seed_sequence
from handaxe.experiments.evolution.spec import RunSpec
from handaxe.experiments.storage.keys import flatten

# It has the keys below, and whatever else was done at its step, such as a new `seed`.
Stage = dict[str, Any]
STAGE_TYPES = {
    "step": int,  # from which it holds
    "world": dict,
    "learner": str,
    "learner_settings": dict,
    "learning": bool,
    "schedule": dict,
}
_BUILT_IN = {path: name for name, path in LEARNERS.items()}
_DEFAULT_WORLD = asdict(ForagingConfig())


def stage_of(spec: RunSpec, learner: Learner, step: int, coming: Mapping[int, Any]) -> Stage:
    """`spec` is in force at `step`, and `coming` is the rest of the schedule."""
    world = dict(vars(spec.world))
    if not (spec.learning and getattr(learner, "gains_skill", True)):
        world["skill_gain"] = 0.0
    name, settings = named(learner, spec.learner, spec.learner_settings)
    return {
        "step": step,
        "world": described(world),
        "learner": name,
        "learner_settings": described(settings),
        "learning": spec.learning,
        "schedule": {str(later): flatten(described(change)) for later, change in coming.items()},
    }


def differing(before: Stage, now: Stage) -> set[str]:
    """The keys whose values differ. A saved stage lacks the settings that were added since."""
    filled = before | {"world": _DEFAULT_WORLD | before["world"]}
    if now["learner"] in LEARNERS:
        filled["learner_settings"] = now["learner_settings"] | before["learner_settings"]
    return {key for key, value in now.items() if value != filled[key]}


def extended(lineage: list[Stage], before: Stage, now: Stage, **events: object) -> list[Stage]:
    """With a stage for `now`, if anything changed or happened. One step has at most one fork."""
    if not (events or differing(before, now)):
        return lineage
    *earlier, last = lineage
    stage = now | described(events)
    if earlier and last["step"] == stage["step"] and "interrupted" not in last | stage:
        return [*earlier, last | stage]
    return [*lineage, stage]


def fork_steps(lineage: list[Stage]) -> list[int]:
    return [stage["step"] for stage in lineage[1:] if not stage.get("interrupted")]


def first_seed(lineage: list[Stage]) -> Seed:
    stored = lineage[0]["seed"]
    seed: Seed = np.random.SeedSequence(**stored) if isinstance(stored, dict) else stored
    seed_sequence(seed)  # which refuses what is no seed
    return seed


def config_of(stage: Stage, known: ForagingConfig) -> ForagingConfig:
    """The world of a stage. The name of a part that `known` has stands for that very class."""
    world, gain = stage["world"], stage["world"]["skill_gain"]
    if described(vars(known)) | {"skill_gain": gain} != world:
        return stored_config(world | {"parts": known.parts.rebound(world.get("parts", {}))})
    return known if gain == known.skill_gain else replace(known, skill_gain=gain)


def stored_config(world: Mapping[str, Any]) -> ForagingConfig:
    for name in world.get("parts", ()):
        if not isinstance(name, PartName):
            refuse_unimported("part", name)
    return ForagingConfig(**world)


def refuse_unimported(what: str, name: str) -> None:
    """A file is data, so a name in it is never imported unasked."""
    module, colon, _ = name.partition(":")
    if colon and module not in sys.modules:
        raise ValueError(f"this world has the {what} {name!r}, which is your own; import {module}")


def named(learner: Learner, made_by: object, settings: Mapping[str, Any]) -> tuple[str, Stage]:
    """The name and settings that would make this learner again, with their defaults if known."""
    checked = getattr(learner, "settings", None)
    if is_brain(getattr(learner, "brain", None)):
        kind = learner.brain  # type: ignore[attr-defined]
        made_by = kind if made_by is learner else made_by
    else:
        kind = type(learner)
    if path_of(kind) in _BUILT_IN and isinstance(checked, LearnerSettings):
        name, settings = _BUILT_IN[path_of(kind)], dict(vars(checked))
        if name == "mixture":
            settings["members"] = _members_in_full(learner)
        return name, settings
    name = made_by if isinstance(made_by, str) else path_of(made_by)
    return name, _defaults_of_brain(learner, made_by) | dict(settings)


def _defaults_of_brain(learner: Any, made_by: object) -> dict[str, Any]:
    """The user may edit these later. A function that makes a brain has other settings."""
    brain = getattr(learner, "brain", None)
    if not is_brain(brain) or path_of(brain) in _BUILT_IN:
        return {}
    maker = find_learner(made_by) if isinstance(made_by, str) else made_by
    return dict(vars(learner.settings)) if maker is brain else {}


def _members_in_full(mixture: Any) -> dict[str, Any]:
    members = dict(mixture.settings.members)
    for label, (made_by, _) in mixture.settings.recipes().items():
        if defaults := _defaults_of_brain(mixture.members[label], made_by):
            members[label] = defaults | dict(members.get(label, {}))
    return members


def path_of(thing: object) -> str:
    """The `module:name` of a function or class, or of an object's class."""
    return name_of(thing if hasattr(thing, "__qualname__") else type(thing))


def described(value: Any) -> Any:
    """As JSON gives it back. What JSON cannot hold is only named."""
    if isinstance(value, np.random.SeedSequence):
        value = {name: getattr(value, name) for name in ("entropy", "spawn_key", "pool_size")}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    if isinstance(value, PathLike):
        return fspath(value)
    return value if isinstance(value, bool | int | float | str | None) else path_of(value)

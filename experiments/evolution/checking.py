"""The checks of a `RunSpec` that depend on its learner. None of them builds a world."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from handaxe.agents import RecordedSettings
from handaxe.agents.engine.settings import LearnerSettings
from handaxe.agents.population import learner_for
from handaxe.agents.protocol import Learner, Portable, is_built, traits_of
from handaxe.envs.foraging import ForagingConfig
from handaxe.envs.foraging.config import Idle, IdleSettings
from handaxe.envs.foraging.schedule import Idleness, at_step
from handaxe.envs.foraging.traits import Trait
from handaxe.experiments.evolution.spec import OF_LEARNER, RunSpec

PORTABLE = "the methods get_state, set_state, get_brains, set_brains and forget"
COPIES = 3  # a record is held once as it comes, once joined, and once in the tables


class LearnerFacts(NamedTuple):
    """All that the checks need of a learner, so that a study need not keep its brains."""

    # Of a built-in learner and of a mixture's built-in members, by the prefix of their keys.
    settings: dict[str, LearnerSettings]
    traits: Mapping[str, Trait]
    gains_skill: bool
    portable: bool
    nbytes: int

    @classmethod
    def of(cls, learner: Learner) -> "LearnerFacts":
        settings = {OF_LEARNER: getattr(learner, "settings", None)}
        if isinstance(settings[OF_LEARNER], LearnerSettings):
            for label, member in getattr(learner, "members", {}).items():
                settings[f"{OF_LEARNER}members.{label}."] = getattr(member, "settings", None)
        return cls(
            {key: found for key, found in settings.items() if isinstance(found, LearnerSettings)},
            traits_of(learner),
            bool(getattr(learner, "gains_skill", True)),
            isinstance(learner, Portable),
            getattr(learner, "nbytes", 0),
        )


def build_learner(spec: RunSpec, seed: int) -> Learner:
    """Without refusing idle settings, since `idleness` judges them over the whole run."""
    settings = RecordedSettings(spec.learner_settings)
    return learner_for(spec.world, spec.learner, seed, settings, spec.compiled)


def carried_over(learner: Learner, old: RunSpec, new: RunSpec, seed: int) -> Learner:
    """This learner, or if `new` has other settings for it, a new one with its state."""
    same_heredity = old.world.lamarckian == new.world.lamarckian
    if old.learner_settings is new.learner_settings and same_heredity:
        return learner
    if is_built(new.learner) or not isinstance(learner, Portable):
        raise ValueError(
            "lamarckian and learner_settings can change only for a learner that is given "
            f"by its name or its class, and has {PORTABLE}"
        )
    successor = build_learner(new, seed)
    if traits_of(successor) != traits_of(learner):
        changed = ", ".join(key for key in new.differences(old) if key.startswith(OF_LEARNER))
        raise ValueError(f"{changed} cannot change within a run, as heritable traits would change")
    portable(successor).set_state(learner.get_state())
    for before, after in zip(_brains_in(learner), _brains_in(successor), strict=False):
        if after.brain is before.brain:
            after.program = before.program  # whose globals were read as the run began
    return successor


def _brains_in(learner: Any) -> list[Any]:
    members = learner.members.values() if hasattr(learner, "members") else [learner]
    return [member for member in members if hasattr(member, "program")]


def portable(learner: Learner) -> Portable:
    """The learner, if it can be saved and moved."""
    if not isinstance(learner, Portable):
        raise ValueError(
            f"learner {type(learner).__name__} cannot be saved or moved: it needs {PORTABLE}"
        )
    return learner


def facts_by_stage(spec: RunSpec, learner: Learner, built_for: RunSpec) -> list[LearnerFacts]:
    """For each of `spec.stages.configs`. A change that the learner cannot take is refused."""
    facts = [LearnerFacts.of(learner)]
    for step in spec.schedule:
        with at_step(step):
            successor = carried_over(learner, built_for, spec.at(step), seed=0)
        facts.append(facts[-1] if successor is learner else LearnerFacts.of(successor))
        learner, built_for = successor, spec.at(step)
    return facts


def idleness(spec: RunSpec, facts: list[LearnerFacts], previous: RunSpec | None = None) -> Idleness:
    """Which settings and scheduled changes have no effect. A fork has a `previous` spec."""
    of_learner = [
        _idle_under(facts[place], stage, begun=place > 0 or previous is not None)
        for place, stage in enumerate(spec.stages.configs)
    ]
    return spec.stages.idleness(previous, of_learner)


def _idle_under(learner: LearnerFacts, spec: RunSpec, begun: bool) -> IdleSettings:
    idle = {}
    if spec.world.skill_gain and not (spec.learning and learner.gains_skill):
        idle["skill_gain"] = Idle("nobody learns")
    for prefix, settings in learner.settings.items():
        reasons: dict[str, str] = {}
        if not spec.learning and getattr(settings, "learning", False):
            names = ("learning", *getattr(settings, "of_learning", ()))
            reasons |= dict.fromkeys(names, "nobody learns")
        if begun and spec.world.immortal:
            reasons |= dict.fromkeys(settings.of_births, "nobody dies or is born")
        if begun:
            names = (*settings.of_founders, *getattr(settings, "heritable", ()))
            reasons |= dict.fromkeys(names, "it concerns the founders alone")
        idle |= {prefix + name: Idle(reason) for name, reason in reasons.items()}
        for name, reason in settings.unused().items():
            idle[prefix + name] = Idle(reason, switched_off=False)
    return idle


def likely_deaths(world: ForagingConfig, steps: int) -> float:
    """Of age, once the world is as full as its slots and its food allow. The culled come on top."""
    if world.replaced:
        return steps / world.generation_steps * world.replaced
    fed = max(world.food_sources * world.max_food, world.min_population)
    mean_life = math.sqrt(math.pi * world.max_age / 2)  # under a hazard of age / max_age
    return 0 if world.immortal else steps * min(world.max_population, fed) / mean_life

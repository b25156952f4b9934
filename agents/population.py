"""Joins a learner to the foraging world."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from handaxe.agents.engine.compiled import runs_compiled
from handaxe.agents.engine.settings import QSettings
from handaxe.agents.foraging.mixture import Mixture
from handaxe.agents.protocol import (
    Experience,
    Learner,
    LearnerFactory,
    LearnerSpec,
    Portable,
    Sexual,
    WithTraits,
    choose,
    traits_of,
    who_gains_skill,
)
from handaxe.agents.registry import make_learner
from handaxe.envs.core.arrays import Arrays, unpack_bits
from handaxe.envs.foraging import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.census import Censuses
from handaxe.envs.foraging.part import names_read
from handaxe.envs.foraging.traits import KIND
from handaxe.envs.foraging.world import Step
from handaxe.envs.streams import Seed


def spec_for(config: ForagingConfig, seed: int, compiled: bool = True) -> LearnerSpec:
    sets_rewards = any("reward" in names_read(part) for part in config.parts.made.values())
    return LearnerSpec(
        slots=config.slots,
        inputs=config.inputs,
        actions=len(config.actions),
        seed=seed,
        lamarckian=config.lamarckian,
        sexual=config.sexual,
        largest_reward=np.inf if sets_rewards else config.food_energy,
        other_memory=config.memory,
        compiled=compiled,
    )


def learner_for(
    config: ForagingConfig,
    learner: str | LearnerFactory | Learner,
    seed: int,
    settings: Mapping[str, Any] | None = None,
    compiled: bool = True,
) -> Learner:
    """Build brains for every slot of a world, and tell them of its founders."""
    brains = make_learner(learner, spec_for(config, seed, compiled), settings)
    brains.inherit(np.arange(config.initial_population), np.arange(config.initial_population))
    return brains


def populate(
    config: ForagingConfig,
    learner: str | LearnerFactory | Learner,
    world_seed: Seed,
    learner_seed: int,
    settings: Mapping[str, Any] | None = None,
    **world_keywords: Any,
) -> tuple[ForagingWorld, Learner]:
    """A new world, and the learner that lives in it."""
    brains = learner_for(config, learner, learner_seed, settings)
    return settle(brains, config, world_seed, **world_keywords), brains


def settle(
    learner: Learner, config: ForagingConfig, seed: Seed, founding: bool = True, **keywords: Any
) -> ForagingWorld:
    """A world for a new learner. `founding` is false if a saved state will replace the founders."""
    world = ForagingWorld(config, seed, traits=traits_of(learner), **keywords)
    if founding and traits_of(learner) and hasattr(learner, "found"):
        learner.found(world)
    _show_traits(learner, world)
    world.let_gain_skill(who_gains_skill(learner, world))
    return world


def live(
    learner: Learner,
    world: ForagingWorld,
    censuses: Censuses,
    learning: bool = True,
    threads: int | None = 1,
) -> None:
    """Take some steps, at most one for each row of `censuses`, which are filled from the first.

    Without `learning`, the learner learns nothing from them, whatever its settings say.
    """
    if runs_compiled(learner):
        learner.live(world, censuses, learning, threads)
    else:
        census = Censuses._make(part[:1] for part in censuses)
        pass_on(learner, world, world.step(act_and_learn(learner, world, learning), census))


def pass_on(learner: Learner, world: ForagingWorld, outcome: Step) -> None:
    """Give the newborns of a step their brains."""
    if outcome.children.size:
        _show_traits(learner, world)
        if world.config.sexual:
            cast(Sexual, learner).recombine(outcome.children, outcome.parents, world.mates)
        else:
            learner.inherit(outcome.children, outcome.parents)


def act_and_learn(learner: Learner, world: ForagingWorld, learning: bool = True) -> ArrayLike:
    """The learner's next actions. It learns from its last ones before or after, as it prefers."""
    _show_traits(learner, world)
    learns = learning and world.time > 0
    if learns and hasattr(learner, "learn_first"):
        learner.learn_first(_experience(world))
    # A copy, in case `learn` reuses the array that `act` returned.
    actions = np.array(choose(learner, world.observations(), world.alive, learning))
    if learns:
        learner.learn(_experience(world))
    return actions


def brains_of(learner: Any, individuals: Any) -> Arrays:
    """Copies of the learner's arrays, with a row for each in a table of individuals."""
    if isinstance(learner, Mixture):
        return learner.joined(lambda member: brains_of(member, individuals), individuals[KIND])
    if not isinstance(learner, Portable):
        return {}
    arrays = learner.get_brains(np.array(individuals["slot"]))
    if isinstance(getattr(learner, "settings", None), QSettings):  # their replay memories are large
        return {name: arrays[name] for name in ("genome", "weights") if name in arrays}
    return arrays


def _experience(world: ForagingWorld) -> Experience:
    agents, slots = world.core.agents, slice(world.slots)
    return Experience(
        unpack_bits(agents.last_observation[slots], world.config.inputs),
        agents.action[slots].astype(np.int64),
        agents.reward[slots].copy(),
        world.observations(),
        valid=agents.alive[slots] & (agents.age[slots] > 0),
        terminal=agents.died[slots].copy(),
    )


def _show_traits(learner: Learner, world: ForagingWorld) -> None:
    if traits_of(learner):
        cast(WithTraits, learner).use_traits(world)

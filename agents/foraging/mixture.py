"""Several learners in one population. An individual's kind says whose brain it has.

Every member has brains for all slots, and is shown the individuals of its own kind alone.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from handaxe.agents.engine.compiled import CompiledLearner, Slots, runs_compiled
from handaxe.agents.foraging.members import MixedState, MixtureSettings, naming
from handaxe.agents.protocol import (
    Experience,
    LearnerSpec,
    Portable,
    choose,
    traits_of,
    who_gains_skill,
)
from handaxe.agents.registry import make_learner
from handaxe.envs.core.arrays import Arrays, checked_actions, checked_births
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.declared import founders_values
from handaxe.envs.foraging.traits import KIND, Trait

_PORTABLE = ("get_state", "set_state", "get_brains", "set_brains", "forget")


class Mixture(CompiledLearner):
    """Takes the fields of `MixtureSettings` as keywords. `members` has the learners by label."""

    def __init__(self, spec: LearnerSpec, **settings: Any) -> None:
        super().__init__(spec, MixtureSettings(**settings), core=None)
        recipes = self.settings.recipes()
        seeds = np.random.SeedSequence(spec.seed).generate_state(len(recipes), np.uint64).tolist()
        self.members: dict[str, Any] = {}
        for (label, (learner, recipe)), seed in zip(recipes.items(), seeds, strict=True):
            taken = spec.other_memory + self.nbytes
            with naming(label):
                made = make_learner(learner, replace(spec, seed=seed, other_memory=taken), recipe)
                if isinstance(made, Mixture):
                    raise ValueError("a member cannot be a mixture itself")
            self.members[label] = made
        members = list(self.members.values())
        self.traits = {KIND: Trait(kinds=tuple(recipes))} | self._members_traits()
        self.gains_skill = any(getattr(member, "gains_skill", True) for member in members)
        self.learning = True  # `choose` switches it off for one call of `act`
        self.compiled = all(map(runs_compiled, members))
        self._state = MixedState(self.members, spec.slots)
        if all(isinstance(member, Portable) for member in members):
            vars(self).update({name: getattr(self._state, name) for name in _PORTABLE})
        # For each kind, the first kind whose genomes it can be crossed with.
        self._families = np.array([[can_cross(a, b) for b in members].index(True) for a in members])
        self._kinds: NDArray[np.float64] | None = None
        self._acted_before = self._state.acted  # for a member that learns from the dead

    def found(self, world: ForagingWorld) -> None:
        """Share out the founders. Each kind gets its share of them, rounded up or down by lot."""
        generator, count = np.random.default_rng(self.spec.seed), world.population
        shares = self.settings.fractions()
        for label, share in zip(self.members, shares, strict=True):
            if 0 < share * count < 1 - 1e-9:
                raise ValueError(
                    f"shares.{label}={share:g} is less than one of the {count:,} founders: give it "
                    f"at least {1 / count:g}, or raise initial_population"
                )
        points = (generator.permutation(count) + generator.random()) / count
        kinds = np.searchsorted(np.cumsum(shares)[:-1], points, side="right")
        world.trait_array(KIND)[:count] = kinds
        for kind, member in enumerate(self.members.values()):
            slots = np.flatnonzero(kinds == kind)
            for name, declared in traits_of(member).items():
                trait: Any = declared.resolved(name, {})
                for column in trait.columns(name):
                    world.trait_array(column)[slots] = founders_values(trait, slots.size, generator)
            if hasattr(member, "found"):
                _found_without(member, world, others=np.flatnonzero(kinds != kind))

    def use_traits(self, world: ForagingWorld) -> None:
        super().use_traits(world)
        for member in self.members.values():
            if traits_of(member) or self.compiled:
                member.use_traits(world)

    def who_gains_skill(self, world: ForagingWorld) -> NDArray[np.bool_]:
        gains = np.zeros(world.slots, np.bool_)
        for kind, member in enumerate(self.members.values()):
            gains = np.where(world.trait(KIND) == kind, who_gains_skill(member, world), gains)
        return gains

    def act(self, observations: NDArray[np.float32], alive: NDArray[np.bool_]) -> Slots:
        self._acted_before, self._state.acted = self._state.acted, self._present_kinds()
        actions = np.zeros(self.spec.slots, np.int64)
        for kind, (label, member) in enumerate(self.members.items()):
            of_kind = np.asarray(alive, bool) & (self._state.acted == kind)
            with naming(label):
                chosen = choose(member, observations.copy(), of_kind.copy(), self.learning)
                actions[of_kind] = checked_actions(chosen, of_kind, self.spec.actions)[of_kind]
        return actions

    def learn_first(self, experience: Experience) -> None:
        for kind, member in enumerate(self.members.values()):
            if hasattr(member, "learn_first"):
                valid = experience.valid & (self._present_kinds() == kind)
                member.learn_first(experience._replace(valid=valid))

    def learn(self, experience: Experience) -> None:
        for kind, member in enumerate(self.members.values()):
            valid = experience.valid & (self._state.acted == kind)
            terminal = experience.terminal & (self._acted_before == kind)
            member.learn(deepcopy(experience)._replace(valid=valid, terminal=terminal))

    def values(self, observations: ArrayLike) -> NDArray[np.float32]:
        """Q as [slot, action], from the member that each slot belongs to."""
        for label, member in self.members.items():
            if not hasattr(member, "values"):
                raise ValueError(f"the mixture's member {label} has no method values(observations)")
        values = np.stack([member.values(observations) for member in self.members.values()])
        return np.asarray(values[self._present_kinds(), np.arange(self.spec.slots)])

    def joined(self, read: Callable[[Any], Arrays], kinds: ArrayLike) -> Arrays:
        """The members' arrays for individuals of these kinds, with NaN for those who lack one.

        Arrays of one name are joined, unless their shapes differ: then each is "label.name".
        """
        found = [read(member) for member in self.members.values()]
        joined: Arrays = {}
        for kind, (label, arrays) in enumerate(zip(self.members, found, strict=True)):
            of_kind = np.asarray(kinds) == kind
            for name, array in arrays.items():
                shapes = {others[name].shape for others in found if name in others}
                key = name if len(shapes) == 1 else f"{label}.{name}"
                joined.setdefault(key, np.full(array.shape, np.nan))[of_kind] = array[of_kind]
        return joined

    @property
    def nbytes(self) -> int:
        return sum(getattr(member, "nbytes", 0) for member in self.members.values())

    def _members(self) -> tuple[list[CompiledLearner], Any, NDArray[np.int64]]:
        return list(self.members.values()), self._kinds, self._families

    def _take_traits(self, world: ForagingWorld) -> None:
        self._kinds = world.trait_array(KIND)

    def _breed(self, children: Slots, parents: Slots, mates: Slots) -> None:
        children, parents = checked_births(children, parents, self.spec.slots)
        mates = checked_births(children, mates, self.spec.slots)[1]
        members = list(self.members.values())
        if self._kinds is None:  # the founders, whose kinds are yet to be drawn
            for member in members:
                member.inherit(children, parents)
            return
        kinds = self._present_kinds()
        related = self._families[kinds[mates]] == self._families[kinds[children]]
        mates = np.where(related, mates, parents)
        for kind, member in enumerate(members):
            of_kind = kinds[children] == kind
            # A mate of another kind lends its brain to this member, in a slot that is idle there.
            for other in set(kinds[mates[of_kind]].tolist()) - {kind}:
                lent = mates[of_kind & (kinds[mates] == other)]
                member.set_brains(lent, members[other].get_brains(lent))
            if (mates != parents)[of_kind].any():
                member.recombine(children[of_kind], parents[of_kind], mates[of_kind])
            elif of_kind.any():
                member.inherit(children[of_kind], parents[of_kind])

    def _present_kinds(self) -> NDArray[np.int16]:
        if self._kinds is None:
            raise ValueError("a mixture needs a foraging world, which keeps each individual's kind")
        return self._kinds[: self.spec.slots].astype(np.int16)

    def _members_traits(self) -> dict[str, Trait]:
        """Members that declare a trait of one name share it, each from its own initial value."""
        traits: dict[str, Trait] = {}
        for label, member in self.members.items():
            for name, trait in traits_of(member).items():
                first = traits.setdefault(name, trait)
                if name == KIND or replace(trait, initial=first.initial) != first:
                    raise ValueError(
                        f"the member {label} must give {name} the low, high and mutation that the "
                        f"others give it: {first.low}, {first.high} and {first.mutation}"
                    )
        for name, trait in traits.items():
            lacking = [name not in traits_of(member) for member in self.members.values()]
            traits[name] = replace(trait, lacked_by=tuple(np.flatnonzero(lacking).tolist()))
        return traits


def _found_without(member: Any, world: ForagingWorld, others: Slots) -> None:
    """Call a member's `found`, and undo what that does to the founders of other kinds."""
    before = {name: world.trait(name)[others] for name in world.individuals() if name != "slot"}
    member.found(world)
    changed = {k: old for k, old in before.items() if (world.trait(k)[others] != old).any()}
    if changed:
        world.set_traits(others, **changed)


def can_cross(one: Any, other: Any) -> bool:
    """Whether two members are the same learner, with brains of the same shape."""
    first, second = (getattr(member, "brain", type(member)) for member in (one, other))
    if one is other or not (issubclass(first, second) or issubclass(second, first)):
        return one is other
    if not (isinstance(one, Portable) and isinstance(other, Portable)):
        return False
    brains = (member.get_brains(np.zeros(1, np.int64)) for member in (one, other))
    shapes = [[(name, a.shape, a.dtype) for name, a in brain.items()] for brain in brains]
    return shapes[0] == shapes[1]

"""What the parts and the learner of one world have declared, laid out in its arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from handaxe.envs.compiler.lanes import aligned_zeros
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.foraging import state
from handaxe.envs.foraging.census import MEANS, counts_of
from handaxe.envs.foraging.config import ForagingConfig
from handaxe.envs.foraging.traits import KIND, Cue, Placed, State, Trait

MATE = "mate"  # the id of the second parent, which is kept as a trait
_TAKEN = {*state.Agents._fields, "died_at", "slot", "food_type", "island", MATE} - {"eaten"}


class Declared:
    """The traits of a world, each with its columns, and the states of its parts."""

    def __init__(self, config: ForagingConfig, learner_traits: Mapping[str, Trait]) -> None:
        self.config = config
        self.traits: dict[str, Placed] = {}
        self.states: dict[tuple[str, str], State] = {}  # by part and name
        self.columns: dict[str, Trait] = {}
        if config.sexual:
            self._add(MATE, Trait(-1, 2**53, -1, recorded=False))
        self._owners = dict.fromkeys([*_TAKEN, *counts_of(config)], "the world")
        for part in config.parts:
            for name, declaration in config.parts.declared(part, config).items():
                if isinstance(declaration, State):
                    self.states[part, name] = declaration
                else:
                    self._claim(name, declaration, f"part {part}")
        for name, trait in learner_traits.items():
            self._claim(name, trait.resolved(name, {}), "the learner")

        self.means: tuple[str, ...] = MEANS
        self._counted = []
        for column, (name, trait) in enumerate(self.columns.items()):
            if trait.recorded:
                shares = [f"share_{kind}" for kind in trait.kinds]
                self.means += tuple(shares or [f"mean_{name}", f"sd_{name}"])
                self._counted += [(column, kind) for kind in range(len(shares)) or [-1]]

    def fit(self, world: state.World) -> state.World:
        """Give a world the rules of these traits, and their arrays if it has none yet."""
        parts, slots = world.parts, world.agents.alive.size
        heredity = np.zeros((len(self.columns), len(state.HEREDITY)))
        kinds = self.columns[KIND].kinds if self._partial_traits() else ()
        lacking = np.zeros((len(self.columns), len(kinds)), np.bool_)
        for name, (trait, first) in self.traits.items():
            for element in range(len(trait.columns(name))):
                rule = _rule(name, trait, element)
                mutation = trait.mutation or 0
                heredity[first + element] = rule, trait.initial, mutation, trait.low, trait.high
                lacking[first + element, list(trait.lacked_by)] = True
        if len(parts.traits) != len(heredity):
            parts = parts._replace(traits=aligned_zeros((len(heredity), slots), np.float64))
            parts.traits[:] = heredity[:, [1]]
        cues = [n for n, trait in enumerate(self.columns.values()) if isinstance(trait, Cue)]
        bits = range(self.config.inputs - len(cues), self.config.inputs)
        parts = parts._replace(
            points=0,  # until hooks are linked
            heredity=heredity,
            lacking=lacking,
            kind_column=self.traits[KIND].column if kinds else 0,
            counted=np.array(self._counted, np.int64).reshape(-1, 2),
            cues=np.array([*zip(cues, bits, strict=True)], np.int64).reshape(-1, 2),
        )
        return world.changed(rules=state.rules_of(self.config), parts=parts)

    def fresh_states(self) -> dict[tuple[str, str], Any]:
        return {key: np.full(kept.shape, kept.initial) for key, kept in self.states.items()}

    def arrays(self, world: state.World) -> Arrays:
        """Each column of the traits, as it lies in `world`."""
        return dict(zip(self.columns, world.parts.traits, strict=True))

    def blank_out_lacking(self, table: Arrays) -> None:
        """In columns of individuals, write NaN where an individual's kind does not have a trait."""
        for name, trait in self._partial_traits().items():
            table[name][np.isin(table[KIND], trait.lacked_by)] = np.nan

    def _partial_traits(self) -> dict[str, Trait]:
        return {name: trait for name, trait in self.columns.items() if trait.lacked_by}

    def _claim(self, name: str, trait: Trait, owner: str) -> None:
        if isinstance(trait, Cue) and trait.size is not None:
            raise ValueError(f"the cue {name} of {owner} is one bit, and can have no size")
        for taken in {name, *trait.columns(name)}:
            if taken in self._owners:
                raise ValueError(f"{owner} has the trait {taken}, and so has {self._owners[taken]}")
            self._owners[taken] = owner
        self._add(name, trait)

    def _add(self, name: str, trait: Trait) -> None:
        self.traits[name] = Placed(trait, len(self.columns))
        self.columns |= dict.fromkeys(trait.columns(name), trait)


def _rule(name: str, trait: Trait, element: int) -> int:
    if name == MATE:
        return state.MATES_ID
    if trait.kinds:
        return state.MATERNAL
    if trait.mutation is None:
        return state.ACQUIRED
    return state.LINKED if element else state.HERITABLE

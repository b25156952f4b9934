"""What the parts and the learner of one world have declared, laid out in its arrays."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from handaxe.envs.compiler.lanes import aligned_zeros
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import choice
from handaxe.envs.foraging import state
from handaxe.envs.foraging.census import MEANS, MIDDLES, counts_of
from handaxe.envs.foraging.config import ForagingConfig
from handaxe.envs.foraging.heredity import bounded
from handaxe.envs.foraging.loci import RECORDED, described, draw_founders
from handaxe.envs.foraging.selection import APTITUDE, FOLLOWED, LEDGER, LOCUS, TRAIT
from handaxe.envs.foraging.traits import (
    BOUNDS,
    KIND,
    Cue,
    Locus,
    Normal,
    Placed,
    State,
    Trait,
    numbered,
)

MATE = "mate"  # the id of the second parent, which is kept as a trait
OF_LEDGER = "selection:"  # begins a census's columns of the ledger, which no history shows
_TAKEN = {*state.Agents._fields, "died_at", "slot", "food_type", "island", MATE} - {"eaten"}


class Declared:
    """The traits and loci of a world, each with its columns, and the states of its parts."""

    def __init__(
        self,
        config: ForagingConfig,
        learner_traits: Mapping[str, Trait],
        selection: Sequence[str] = (),
    ) -> None:
        self.config = config
        self.traits: dict[str, Placed] = {}
        self.states: dict[tuple[str, str], State] = {}  # by part and name
        self.loci: dict[str, Locus] = {}
        self.columns: dict[str, Trait] = {}  # the rows of `Parts.traits`, and then all alleles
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
        self._rows = len(self.columns)
        for name, locus in self.loci.items():
            allele = Trait(0, int(locus.alleles) - 1, recorded=False)
            self.columns |= dict.fromkeys(locus.columns(name), allele)
        self._plan_census()
        self.selection = selection
        self._followed: dict[str, tuple[int, int, int]] = {}
        for name in selection:
            self._followed |= self._means_of(name)
        self.means += tuple(
            f"{OF_LEDGER}{term}:{column}" for column in self._followed for term in LEDGER
        )

    def heritable(self, given: str, further: Sequence[str] = ()) -> str:
        """The trait, locus or column of one that `given` names. One that is acquired is refused."""
        passed_on, acquired = ["aptitude", *further], {"skill", "energy", "age"}
        for name, (trait, _) in self.traits.items():
            if trait.mutation is None and not trait.kinds:
                acquired |= {name, *trait.columns(name)}
            else:
                passed_on += [name, *trait.columns(name)]
        if given in acquired:
            raise ValueError(
                f"the trait {given} is not heritable: a child starts anew. A Trait is passed on if "
                "it has a mutation, which may be 0"
            )
        options = dict.fromkeys([*passed_on, *self.loci])
        try:
            return choice("a heritable trait", given, options)
        except ValueError as error:
            raise ValueError(
                f"{error} (a learner's setting is one if `heritable` names it)"
            ) from None

    def _means_of(self, given: str) -> dict[str, tuple[int, int, int]]:
        """The history's columns for one name in `selection`, each as `Parts.followed` has it."""
        found = {"aptitude": {"mean_aptitude": (APTITUDE, 0, -1)}}
        for name, (trait, first) in self.traits.items():
            found[name] = {f"share_{kind}": (TRAIT, first, n) for n, kind in enumerate(trait.kinds)}
            for place, column in enumerate(() if trait.kinds else trait.columns(name), first):
                found[name][f"mean_{column}"] = TRAIT, place, -1
        for place, (name, locus) in enumerate(self.loci.items()):
            alleles = range(int(locus.alleles))
            found[name] = {f"share_{name}_{allele}": (LOCUS, place, allele) for allele in alleles}
        single = {key: row for columns in found.values() for key, row in columns.items()}
        shares = [key.removeprefix("share_") for key in single if key.startswith("share_")]
        name = self.heritable(given, shares)
        keys = found.get(name) or single.keys() & {f"mean_{name}", f"share_{name}"}
        if name in self.loci and self.loci[name].alleles == 2:
            keys = {f"share_{name}_1"}  # the other's share is what is left
        if not set(keys) <= set(self.means):
            raise ValueError(f"selection needs the mean of {name}, which has recorded=False")
        return {key: single[key] for key in keys}

    def _plan_census(self) -> None:
        """Name the columns in the order in which `take_census` fills them."""
        self.means: tuple[str, ...] = MEANS
        self.histograms: Arrays = {"aptitude": MIDDLES}
        self._counted: list[tuple[int, int]] = []
        self._binned: list[tuple[int, int]] = []
        for column, (name, trait) in enumerate(self.columns.items()):
            if trait.recorded:
                shares = [f"share_{kind}" for kind in trait.kinds]
                self.means += tuple(shares or [f"mean_{name}", f"sd_{name}"])
                self._counted += [(column, kind) for kind in range(len(shares)) or [-1]]
            if bins := int(trait.histogram or 0):
                edges = np.linspace(float(trait.low), float(trait.high), bins + 1)
                self.histograms[name] = (edges[:-1] + edges[1:]) / 2
                self._binned.append((column, bins))
        for name, locus in self.loci.items():
            if locus.recorded:
                self.means += tuple(numbered(f"share_{name}", (locus.alleles,)))
        for (_, name), kept in self.states.items():
            if kept.recorded:
                self.means += tuple(numbered(name, kept.shape))
        columns = Counter([*self.means, *counts_of(self.config), "steps", "island", "replicate"])
        if twice := [name for name, count in columns.items() if count > 1]:
            raise ValueError(f"the history would have two columns called {twice[0]}; rename one")

    def allot(self, world: state.World) -> tuple[state.World, dict[tuple[str, str], Any]]:
        """Give a new world the arrays for all this. The states' are returned too."""
        slots = world.agents.alive.size
        traits = aligned_zeros((self._rows, slots), np.float64)
        for row, trait in zip(traits, self.columns.values(), strict=False):
            row[:] = trait.initial
        numbers = sum(kept.count for kept in self.states.values() if kept.recorded)
        recorded = np.zeros(numbers + len(self._followed) * len(LEDGER))
        states, first = {}, 0
        for key, kept in self.states.items():
            states[key] = np.empty(tuple(map(int, kept.shape)))
            if kept.recorded:  # these lie side by side, where the census finds them
                states[key] = recorded[first : first + kept.count].reshape(states[key].shape)
                first += kept.count
            states[key][...] = kept.initial
        alleles = np.zeros(slots * (len(self.columns) - self._rows), np.int32)
        followed = np.zeros((len(self._followed), len(FOLLOWED)))
        followed[:, :3] = np.reshape([*self._followed.values()], (-1, 3))
        parts = world.parts._replace(
            traits=traits,
            alleles=alleles,
            recorded=recorded,
            followed=followed,
            ledger=recorded[numbers:].reshape(-1, len(LEDGER)),
        )
        return world.changed(parts=parts), states

    def deal_alleles(self, world: state.World) -> None:
        """Give the slots of the founders their alleles."""
        for number, (name, block) in enumerate(self.genotypes(world).items()):
            generator = np.random.default_rng([world.parts.stream[0], number])
            draw_founders(self.loci[name], block[: self.config.initial_population], generator)

    def fit(self, world: state.World) -> state.World:
        """Give a world the rules of these traits and loci."""
        parts, slots = world.parts, world.agents.alive.size
        heredity = np.zeros((self._rows, len(state.HEREDITY)))
        kinds = self.columns[KIND].kinds if self._partial_traits() else ()
        lacking = np.zeros((self._rows, len(kinds)), np.bool_)
        for name, (trait, first) in self.traits.items():
            for element in range(len(trait.columns(name))):
                heredity[first + element] = _heredity(name, trait, element)
                lacking[first + element, list(trait.lacked_by)] = True
        loci, first = [], 0
        for locus in self.loci.values():
            loci.append(described(locus, first))
            first += math.prod(locus.shape) * slots
        cues = [n for n, trait in enumerate(self.columns.values()) if isinstance(trait, Cue)]
        bits = range(self.config.inputs - len(cues), self.config.inputs)
        parts = parts._replace(
            points=0,  # until hooks are linked
            heredity=heredity,
            lacking=lacking,
            kind_column=self.traits[KIND].column if kinds else 0,
            counted=np.array(self._counted, np.int64).reshape(-1, 2),
            histograms=np.array(self._binned, np.int64).reshape(-1, 2),
            loci=np.array(loci, float).reshape(-1, RECORDED + 1),
            cues=np.array([*zip(cues, bits, strict=True)], np.int64).reshape(-1, 2),
        )
        return world.changed(rules=state.rules_of(self.config), parts=parts)

    def genotypes(self, world: state.World) -> Arrays:
        """The block of each `Locus`, as it lies in `world`."""
        blocks, rest, slots = {}, world.parts.alleles, world.agents.alive.size
        for name, locus in self.loci.items():
            block, rest = np.split(rest, [slots * math.prod(locus.shape)])
            blocks[name] = block.reshape(slots, *locus.shape)
        return blocks

    def arrays(self, world: state.World) -> Arrays:
        """Each column of the traits and loci, as it lies in `world`."""
        columns = list(world.parts.traits)
        for block in self.genotypes(world).values():
            columns += list(block.reshape(len(block), -1).T)
        return dict(zip(self.columns, columns, strict=True))

    def blank_out_lacking(self, table: Arrays) -> None:
        """In columns of individuals, write NaN where an individual's kind does not have a trait."""
        for name, trait in self._partial_traits().items():
            table[name][np.isin(table[KIND], trait.lacked_by)] = np.nan

    def _partial_traits(self) -> dict[str, Trait]:
        return {name: trait for name, trait in self.columns.items() if trait.lacked_by}

    def _claim(self, name: str, trait: Trait | Locus, owner: str) -> None:
        if isinstance(trait, Cue) and trait.size is not None:
            raise ValueError(f"the cue {name} of {owner} is one bit, and can have no size")
        for taken in {name, *trait.columns(name)}:
            if taken in self._owners:
                raise ValueError(f"{owner} has the trait {taken}, and so has {self._owners[taken]}")
            self._owners[taken] = owner
        if isinstance(trait, Locus):
            self.loci[name] = trait
        else:
            self._add(name, trait)

    def _add(self, name: str, trait: Trait) -> None:
        self.traits[name] = Placed(trait, len(self.columns))
        self.columns |= dict.fromkeys(trait.columns(name), trait)


def founders_values(trait: Trait, count: int, generator: np.random.Generator) -> list[float]:
    """`initial`, mutated once, for a learner that sets the traits of its founders itself."""
    _, initial, size, low, high, rate, bounds = _heredity("", trait, 0)
    if rate == state.UNIFORM:
        noise = generator.uniform(-1, 1, count)
    else:
        noise = generator.standard_normal(count) * (generator.random(count) < rate)
    return [bounded(initial + size * change, low, high, bounds) for change in noise]


def _heredity(name: str, trait: Trait, element: int) -> tuple[Any, ...]:
    """A row of `Parts.heredity`."""
    if isinstance(trait.mutation, Normal):
        size, rate, bounds = trait.mutation.sd, trait.mutation.rate, trait.bounds or "reflect"
    else:
        size, rate, bounds = trait.mutation or 0, state.UNIFORM, trait.bounds or "clip"
    rule = _rule(name, trait, element)
    return rule, trait.initial, size, trait.low, trait.high, rate, BOUNDS.index(bounds)


def _rule(name: str, trait: Trait, element: int) -> int:
    if name == MATE:
        return state.MATES_ID
    if trait.kinds:
        return state.MATERNAL
    if trait.mutation is None:
        return state.ACQUIRED
    return state.LINKED if element else state.HERITABLE

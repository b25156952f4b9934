"""The array core: the fast public interface to the foraging world."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from handaxe.envs.compiler.lanes import WIDTH, padded
from handaxe.envs.core.arrays import (
    Arrays,
    check_fit,
    checked_actions,
    checked_slots,
    copy_into,
    unpack_bits,
    within,
)
from handaxe.envs.core.checks import choice, whole
from handaxe.envs.foraging import saved_state, state, stepping
from handaxe.envs.foraging.census import NO_CENSUS, Censuses, blank_censuses, counts_of
from handaxe.envs.foraging.config import ForagingConfig
from handaxe.envs.foraging.declared import MATE, Declared
from handaxe.envs.foraging.kernel_calls import KernelCalls
from handaxe.envs.foraging.part import Part, Programs
from handaxe.envs.foraging.selection import MIGRATION, NO_TERM, between_steps
from handaxe.envs.foraging.sight import food_by_type
from handaxe.envs.foraging.traits import Trait
from handaxe.envs.streams import Seed, seed_sequence

TRAITS = ("id", "parent", "row", "column", "age", "energy", "aptitude", "skill")
_ALSO_MIGRATES = ("gains_skill", "last_observation", "action", "reward")


class Step(NamedTuple):
    """What a step did. The arrays are the caller's to keep."""

    observations: NDArray[np.float32]  # [slot, bit] for whoever is now there; zeros if nobody is
    rewards: NDArray[np.float32]  # [slot] for whoever acted there
    alive: NDArray[np.bool_]  # [slot] who acts next
    died: NDArray[np.bool_]  # [slot] whoever acted there is dead; a newborn may have the slot
    children: NDArray[np.int64]  # the slots of the newborns
    parents: NDArray[np.int64]  # the slots in which their parents acted


class ForagingWorld:
    """A population of foragers in `config.slots` slots, stepped all at once.

    Ids count up from `first_id`. With `obituaries`, the world keeps a line on everyone who dies,
    until `take_obituaries` collects them. `traits` are those that a learner wants the world to
    keep, beside those of the parts. With `compiled=False` the parts' hooks run as plain Python.
    Censuses keep the terms of Price's equation for the traits named in `selection`.
    A copy or a pickle has the same future as the original.
    """

    core: state.World  # what the kernels work on; writing to it bypasses every check

    def __init__(
        self,
        config: ForagingConfig | None = None,
        seed: Seed = None,
        *,
        first_id: int = 0,
        obituaries: bool = False,
        traits: Mapping[str, Trait] | None = None,
        compiled: bool = True,
        selection: Sequence[str] = (),
    ) -> None:
        config = ForagingConfig() if config is None else config
        if not isinstance(config, ForagingConfig):
            raise ValueError(f"config must be a ForagingConfig, got {config!r}")
        self._build(config, dict(traits or {}), obituaries, compiled, Programs(), selection)
        self.reseed(seed)
        self.core.tally[state.NEXT_ID] = whole("first_id", first_id, 0, 2**52)
        self._declared.deal_alleles(self.core)
        with self.stepping():
            stepping.begin(self.core, config.initial_population)

    def __repr__(self) -> str:
        return f"<ForagingWorld of {self.population:,} at step {self.time:,}, {self.config!r}>"

    @property
    def config(self) -> ForagingConfig:
        """The rules in force. `reconfigure` changes them."""
        return self._declared.config

    @property
    def time(self) -> int:
        """The number of steps taken, and so the number of the next one."""
        return int(self.core.tally[state.STEP])

    @property
    def population(self) -> int:
        return int(self.core.tally[state.POPULATION])

    @property
    def agent_steps(self) -> int:
        return int(self.core.tally[state.AGENT_STEPS])

    @property
    def season(self) -> int:
        """The type of food that the next step brings."""
        return int(self.core.tally[state.SEASON])

    @property
    def alive(self) -> NDArray[np.bool_]:
        return self.core.agents.alive[: self.slots].copy()

    @property
    def mates(self) -> NDArray[np.int64]:
        """The slots of the last step's newborns' second parents. Without sex, of their first."""
        return self.core.scratch.mates[: self.core.tally[state.NEWBORN]].astype(np.int64)

    @property
    def means(self) -> tuple[str, ...]:
        """The columns of `Censuses.means`."""
        return self._declared.means

    @property
    def histograms(self) -> Arrays:
        """The middles of the bins of `Censuses.histogram`, trait by trait. Aptitude is first."""
        return self._declared.histograms

    @property
    def obituary_columns(self) -> tuple[str, ...]:
        return (*state.obituary_of(self.config), *self._declared.columns)

    @property
    def on_census(self) -> Callable[[], object] | None:
        """A function that is called within each step that takes a census, at that moment."""
        return self._on_census

    @on_census.setter
    def on_census(self, function: Callable[[], object] | None) -> None:
        self._on_census = function
        self.core.parts.watcher[0] = 0 if function is None else id(function)

    def observations(self) -> NDArray[np.float32]:
        """[slot, bit], with zeros for an empty slot."""
        return unpack_bits(self.core.agents.observation[: self.slots], self.config.inputs)

    def trait(self, name: str) -> NDArray[Any]:
        """One trait for every slot. It means nothing where nobody is alive."""
        return np.array(self.trait_array(name)[: self.slots])

    def trait_array(self, name: str) -> NDArray[Any]:
        """The very array in which a trait is kept, padded to whole lanes. Writes go unchecked."""
        return self._traits[choice("trait", name, self._traits)][: padded(self.slots)]

    def individuals(self, slots: ArrayLike | None = None) -> Arrays:
        """The slot and every trait of the living, or of whoever was last in `slots`."""
        if slots is None:
            slots = np.flatnonzero(self.core.agents.alive)
        chosen = checked_slots("slots", slots, self.slots)
        found = {"slot": chosen} | {name: array[chosen] for name, array in self._traits.items()}
        self._declared.blank_out_lacking(found)
        return found | ({MATE: found[MATE].astype(np.int64)} if MATE in found else {})

    def state_of(self, part: str | type[Part]) -> Arrays:
        """A copy of each `State` of one part, which is given by its name or its class."""
        names: dict[object, str] = {name.kind: name for name in self.config.parts}
        part = choice("part", names.get(part, part), self.config.parts)
        states = self._states.items()
        return {name: array.copy() for (owner, name), array in states if owner == part}

    def states(self) -> Arrays:
        """A copy of every `State`, as "name", or as "part.name" if two parts use one name."""
        names = [name for _, name in self._states]
        return {
            name if names.count(name) == 1 else f"{part}.{name}": array.copy()
            for (part, name), array in self._states.items()
        }

    def blank_censuses(self, rows: int) -> Censuses:
        return blank_censuses(rows, len(self.means), len(counts_of(self.config)), self._bins)

    def census(self) -> Censuses:
        """One census of the world as it stands, between two steps."""
        stepping.count(self.core, census := self.blank_censuses(1))
        return census

    def food(self) -> NDArray[np.int32]:
        """Units of food, as [type, row, column]."""
        return food_by_type(self.config, self.core.grid.food, self.core.grid.visible)

    def step(self, actions: ArrayLike, census: Censuses | None = None) -> Step:
        """Take one action for each slot; those of empty slots are ignored.

        `census`, from `world.blank_censuses(1)`, is filled in after the refill.
        """
        agents, scratch, slots = self.core.agents, self.core.scratch, self.slots
        if self.population == 0:
            raise ValueError(f"the population died out at step {self.time - 1}")
        shapes = [(1, len(counts_of(self.config))), (1, len(self.means)), (1, self._bins)]
        if census is not None and [part.shape for part in census] != shapes:
            raise ValueError("census must come from world.blank_censuses(1)")
        choices = len(self.config.actions)
        agents.action[:slots] = checked_actions(actions, agents.alive[:slots], choices)
        with self.stepping():
            stepping.step_once(self.core, census or NO_CENSUS, -1 if census is None else 0)
        newborn = self.core.tally[state.NEWBORN]
        return Step(
            self.observations(),
            agents.reward[:slots].copy(),
            self.alive,
            agents.died[:slots].copy(),
            scratch.children[:newborn].astype(np.int64),
            scratch.parents[:newborn].astype(np.int64),
        )

    def stepping(self) -> KernelCalls:
        """The `with` block in which to call a kernel that steps `core`."""
        return self._calls

    def take_obituaries(self) -> NDArray[np.float64]:
        """Those who died since the last call, as [individual, `obituary_columns`]."""
        self._calls.shelve_obituaries()
        taken = np.concatenate([self.core.obituaries[:0], *self._obituaries])
        self._obituaries.clear()
        if len(taken):
            columns = dict(zip(self.obituary_columns, taken.T, strict=True))
            self._declared.blank_out_lacking(columns)
        return taken

    def set_food(self, food: ArrayLike) -> None:
        """Replace all food, given as `food()` returns it. The next refill tops it up as usual."""
        units, grid, config = np.asarray(food), self.core.grid, self.config
        if units.shape != (shape := (config.food_types, config.size, config.size)):
            raise ValueError(f"food must have shape {shape}, got {units.shape}")
        units = within("food", units, 0, saved_state.MOST_FOOD, np.int32).reshape(len(units), -1)
        if np.count_nonzero(units, axis=0).max() > 1:
            raise ValueError("food must have at most one type in a cell")
        grid.food[:] = units.sum(axis=0)
        grid.sources[:] = np.count_nonzero(units, axis=1)
        grid.unlocked[:] = False
        grid.empty[:] = np.argsort(grid.food > 0, kind="stable")
        self._look_again(np.where(grid.food > 0, 1 + units.argmax(axis=0), 0))

    def set_traits(self, slots: ArrayLike, **traits: ArrayLike) -> None:
        """Change traits of the living, such as `row=[0, 3]` or `skill=0.5`."""
        chosen = self._living(slots)
        self._write(chosen, traits, self._traits)
        self._look_again()

    def let_gain_skill(self, who: ArrayLike) -> None:
        """Say, for all or slot by slot, whose skill changes by eating. Children inherit this."""
        given = within("who", who, 0, 1, np.bool_)
        if given.shape not in ((), (self.slots,)):
            raise ValueError(f"who must be one value or {self.slots}, got shape {given.shape}")
        self.core.agents.gains_skill[: self.slots] = given

    def forget_skill(self, slots: ArrayLike) -> None:
        """Put the skill of some of the living back to what it was at birth."""
        config = self.config
        inborn = self.trait("aptitude")[checked_slots("slots", slots, self.slots)]
        self.set_traits(slots, skill=config.initial_aptitude if config.neutral_aptitude else inborn)

    def emigrate(self, slots: ArrayLike) -> Arrays:
        """Take individuals out of this world, and return them as `immigrate` wants them."""
        chosen, agents = self._living(slots), self.core.agents
        self._book(NO_TERM)
        agents.alive[chosen] = False
        self._book(MIGRATION)
        self.core.tally[state.POPULATION] -= chosen.size
        self._look_again()
        return {name: array[chosen] for name, array in self._migrating().items()}

    def immigrate(
        self, migrants: Mapping[str, ArrayLike], slots: ArrayLike | None = None
    ) -> NDArray[np.int64]:
        """Put emigrants into these free slots, or else the lowest, and return the slots."""
        if missing := set(self._migrating()) - set(migrants):
            raise ValueError(f"the migrants lack {', '.join(sorted(missing))}")
        agents, tally, count = self.core.agents, self.core.tally, np.size(migrants["id"])
        free = np.flatnonzero(~self.alive)
        chosen = free[:count] if slots is None else checked_slots("slots", slots, self.slots)
        if self.population + count > self.config.max_population:
            room = self.config.max_population - self.population
            raise ValueError(f"{count} migrants do not fit in {room} free slots")
        if not count == chosen.size == np.intersect1d(chosen, free).size:
            raise ValueError(f"{count} migrants do not fit in {chosen.size} free slots")
        self._write(chosen, migrants, self._migrating())
        self._book(NO_TERM)
        agents.alive[chosen], agents.died[chosen] = True, False
        tally[state.POPULATION] += count
        tally[state.EXTENT] = max(tally[state.EXTENT], padded(chosen.max(initial=0) + 1))
        self._book(MIGRATION)
        self._look_again()
        return chosen

    def copy_over(self, originals: ArrayLike, replaced: ArrayLike) -> None:
        """Make some of the living just like others, in the same place. They keep their ids."""
        targets, sources = self._living(replaced), checked_slots("originals", originals, self.slots)
        if sources.shape != targets.shape or not self.core.agents.alive[sources].all():
            raise ValueError("originals must be as many living agents as are replaced")
        for name, array in self._migrating().items():
            if name != "id":
                array[targets] = array[sources]
        self._look_again()

    def breed_true(self, line: str, values: Mapping[str, ArrayLike]) -> None:
        """From now on a newborn has `values[trait][k]`, where k is its own trait `line`."""
        columns, ranges = ["aptitude", *self._declared.columns], saved_state.ranges(self._declared)
        marker, rows = columns.index(choice("line", line, self._declared.traits)) - 1, []
        for name, by_line in values.items():
            column = columns.index(name := choice("trait", name, columns)) - 1
            rows.append([marker, column, *within(name, by_line, *ranges[name])])
            if not 0 <= ranges[line][0] <= ranges[line][1] < len(rows[-1]) - 2:
                raise ValueError(f"{name} needs a value for each {line} from 0 on, got {by_line!r}")
        self._take_types(np.array(rows, float) if rows else np.zeros((0, 0)))

    def reconfigure(self, config: ForagingConfig) -> None:
        """Go on under other rules, in the same season. What shapes the arrays cannot change."""
        self.config.check_change(config)
        self._fit(self.core, Declared(config, self._learner_traits, self._declared.selection))
        if config.immortal:
            self.core.agents.died[:] = False
        if config.fixed_season is not None:
            self.core.tally[[state.SEASON, state.SEASON_AGE]] = config.fixed_season, 0

    def reseed(self, seed: Seed) -> None:
        """Give the world, and its parts, other luck from here on."""
        streams = seed_sequence(seed).generate_state(2, np.uint64)
        self.core.stream[0], self.core.parts.stream[0] = streams

    def get_state(self) -> Arrays:
        """Copies of the arrays that, with the config, fix the future."""
        return {name: array.copy() for name, array in self._arrays().items()}

    def set_state(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Go back to what `get_state` returned under this config. Nothing changes on a refusal."""
        given = saved_state.upgraded(arrays, self.config)
        check_fit(self._arrays(), given)
        saved_state.check(given, self._declared)
        copy_into(self._arrays(), given)
        self.core.tally[state.OBITUARIES] = self.core.parts.running[:] = 0
        self.core.parts.placed[:] = self.core.parts.changed[:1] = 0  # of a step that failed
        self._obituaries.clear()

    def __getstate__(self) -> tuple[Any, ...]:
        self._calls.shelve_obituaries()
        keeps_obituaries = self.core.obituaries.size > 0
        recipe = self.config, self._learner_traits, keeps_obituaries, self.compiled, self.programs
        further = self.core.scratch[-3:], self.core.parts.true_types, self._obituaries
        return (*recipe, self._declared.selection), self._arrays(), *further, self.on_census

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        """Copy into arrays of our own, since those that came may be read-only."""
        recipe, arrays, births, true_types, obituaries, on_census = saved
        self._build(*recipe)
        if true_types.size:
            self._take_types(true_types.copy())
        copy_into(self._arrays(), arrays)
        for array, slots in zip(self.core.scratch[-3:], births, strict=True):
            array[:] = slots
        self._obituaries[:], self.on_census = obituaries, on_census

    def _build(
        self,
        config: ForagingConfig,
        traits: dict[str, Trait],
        obituaries: bool,
        compiled: bool,
        programs: Programs,
        selection: Sequence[str],
    ) -> None:
        declared = Declared(config, traits, selection)
        self.slots = config.slots
        self._bins = sum(map(len, declared.histograms.values()))
        self.compiled, self.programs = compiled, programs
        self._learner_traits = traits
        self._obituaries: list[NDArray[np.float64]] = []
        core, self._states = declared.allot(state.empty_world(config, padded(self.slots) + WIDTH))
        if obituaries:
            shape = 2 * self.slots + 4096, len(state.obituary_of(config)) + len(declared.columns)
            core = core.changed(obituaries=np.zeros(shape))
        self._fit(core, declared)
        self.on_census = None

    def _fit(self, core: state.World, declared: Declared) -> None:
        core, hooks = declared.fit(core), None
        if declared.config.parts or declared.selection or core.parts.true_types.size:
            from handaxe.envs.foraging.hooks.linking import Hooks  # other worlds start without it

            hooks = Hooks(core, declared, self._states, self.programs, self.compiled)
            core = hooks.world
        self.core, self._declared = core, declared
        self._calls = KernelCalls(core, hooks, self._obituaries)
        arrays, names = state.by_slot(core), (*TRAITS, *declared.config.eaten)
        self._traits = {name: arrays[name] for name in names} | declared.arrays(core)

    def _take_types(self, table: NDArray[np.float64]) -> None:
        parts = self.core.parts._replace(true_types=table)
        self._fit(self.core.changed(parts=parts), self._declared)

    def _book(self, term: int) -> None:
        if self._declared.selection:
            between_steps(self.core, term)

    def _arrays(self) -> Arrays:
        return saved_state.arrays_of(self.core, self._declared, self._states)

    def _migrating(self) -> Arrays:
        further = {name: getattr(self.core.agents, name) for name in _ALSO_MIGRATES}
        return self._traits | further | {"reward_so_far": self.core.parts.reward_so_far}

    def _look_again(self, food_here: ArrayLike = ()) -> None:
        """No step is taken, so what `observe` hooks add to rewards does not count."""
        rewards = self.core.agents.reward, self.core.parts.reward_so_far
        kept = [array.copy() for array in rewards]
        with self.stepping():
            stepping.look_again(self.core, np.array(food_here, np.int64))
        rewards[0][:], rewards[1][:] = kept

    def _living(self, slots: ArrayLike) -> NDArray[np.int64]:
        chosen = checked_slots("slots", slots, self.slots)
        if not self.core.agents.alive[chosen].all() or np.unique(chosen).size < chosen.size:
            raise ValueError(f"slots must be distinct and hold living agents, got {slots!r}")
        return chosen

    def _write(self, slots: NDArray[np.int64], given: Mapping[str, Any], arrays: Arrays) -> None:
        """Write all of the values, or none if any is out of its range."""
        ranges, checked = saved_state.ranges(self._declared), {}
        for key, values in given.items():
            name = choice("trait", key, arrays)
            kinds = name in self._declared.columns and self._declared.columns[name].kinds
            dtype = np.int64 if kinds else arrays[name].dtype
            checked[name] = array = within(name, values, *ranges[name], dtype)
            if array.shape not in ((), slots.shape):
                raise ValueError(
                    f"{name} must be one value or {slots.size}, got shape {array.shape}"
                )
        for name, array in checked.items():
            arrays[name][slots] = array

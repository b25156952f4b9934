"""Join the parts of a config to one world: a table for each part, and an address for each hook."""

import warnings
from collections.abc import Mapping
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import address_of, cached
from handaxe.envs.compiler.lanes import aligned_zeros
from handaxe.envs.core.arrays import within
from handaxe.envs.core.declaring import members, settings_of
from handaxe.envs.core.identity import names_in
from handaxe.envs.foraging import state
from handaxe.envs.foraging.declared import MATE, Declared
from handaxe.envs.foraging.hooks.loops import Proxies, list_by_cell, list_living, loop_for
from handaxe.envs.foraging.hooks.methods import WORLD_METHODS
from handaxe.envs.foraging.hooks.proxies import Field, IndividualProxy, PartProxy, Proxy, WorldProxy
from handaxe.envs.foraging.hooks.translating import Translation
from handaxe.envs.foraging.life_cycle import BEFORE_BIRTHS, POINTS
from handaxe.envs.foraging.part import HOOKS, NOT_COMPILED, PartError
from handaxe.envs.foraging.saved_state import ranges
from handaxe.envs.foraging.traits import LARGEST

_READ_ONLY = ("id", "parent", "age", "eaten_0", "eaten_1", "action", "gains_skill")
# What may be set in some hooks only, since the rest of a step has already relied on it.
_SET_ONLY_IN = {
    "reward": ("after_eating",),
    "row": ("at_birth", "after_step"),
    "column": ("at_birth", "after_step"),
}
_TALLIES = {"time": state.STEP, "population": state.POPULATION, "season": state.SEASON}
_TALLIES["season_age"] = state.SEASON_AGE
_COMPILED: dict[tuple[object, ...], Any] = {}  # which also keeps their machine code alive


class Hooks:
    """`world` is the given world with the hooks in it. It works while this object lives."""

    def __init__(
        self, world: state.World, declared: Declared, states: Mapping[tuple[str, str], Any]
    ) -> None:
        slots, cells = world.agents.alive.size, world.grid.food.size
        hooks = np.zeros((len(POINTS), 3 * len(declared.config.parts), 2), np.int64)
        parts = world.parts._replace(
            hooks=hooks,
            answers=aligned_zeros(slots, np.float64),
            birth_chances=aligned_zeros(slots, np.float64),
            rank=np.zeros(slots, np.int32),
            order=np.zeros(slots, np.int32),
            place=np.zeros(slots, np.int32),
            living=np.zeros(1 + slots, np.int32),
            cells=np.zeros((cells, 2), np.int32),
            occupied=np.zeros(1 + slots, np.int32),
        )
        world = world.changed(parts=parts)
        self._tables = [_Table(name, world, declared, states) for name in declared.config.parts]
        self._hooks: dict[int, FunctionType] = {}  # by the address of a hook's own copy of a table
        self._copies = []
        listed: list[list[tuple[int, int]]] = [[] for _ in POINTS]
        signature = numba.typeof(world), *[numba.int64] * 4
        for table in self._tables:
            for name in (name for name in HOOKS if name in table.code.methods):
                self._copies.append(copy := np.array(table.words, np.int64))
                self._hooks[copy.ctypes.data] = table.code.methods[name]
                point = POINTS.index(name)
                before = BEFORE_BIRTHS if name in ("choose_mate", "at_birth") else point
                for lister in table.listers(name):
                    entry = address_of(lister, *signature), 0
                    if before == point or entry not in listed[before]:
                        listed[before].append(entry)
                listed[point].append((table.compiled(name, signature), copy.ctypes.data))
        for point, calls in enumerate(listed):
            hooks[point, : len(calls)] = np.reshape(calls, (-1, 2))
        points = sum(bool(calls) << point for point, calls in enumerate(listed))
        self.world = world.changed(parts=parts._replace(points=points))

    def explained(self, error: Exception, table: int, line: int) -> PartError:
        return PartError.at(self._hooks[table], f"{type(error).__name__}: {error}", line)

    def check_arrays(self) -> None:
        """A hook writes the elements of an array directly, so they are checked afterwards."""
        for table in self._tables:
            for name, (array, low, high) in table.open_arrays.items():
                if not low <= array.min() <= array.max() <= high:
                    try:
                        within(name, array, low, high)
                    except ValueError as error:
                        hook = next(iter(table.code.methods.values()))
                        file = hook.__code__.co_filename
                        raise PartError(f'File "{file}", part {table.name}: {error}') from None


class _Table:
    """All that the hooks of one part can reach."""

    def __init__(
        self, name: str, world: state.World, declared: Declared, states: Mapping[Any, Any]
    ) -> None:
        config, parts, size = declared.config, world.parts, world.rules.size
        self.name, part = name, config.parts.made[name]
        methods = members(type(part), FunctionType)
        self.code = Translation({k: v for k, v in methods.items() if k not in NOT_COMPILED})
        self.words: list[int] = []
        self.open_arrays: dict[str, tuple[NDArray[Any], Any, Any]] = {}
        self._held: list[NDArray[Any]] = []
        named = {word for own in self.code.functions for word in names_in(own.__code__)}
        self._helpers = tuple(key for key in self.code.methods if key in named)

        self._part = self._constants(type(part), vars(part))
        self._part["_line"] = self._field(parts.running[1, ...], "clip")
        for (owner, key), array in states.items():
            if owner == name:
                self._part[key] = self._field(array, "clip", -LARGEST, LARGEST, key)

        limits, agents = ranges(declared), world.agents._asdict()
        self._individual = {key: self._field(agents[key][0, ...]) for key in _READ_ONLY}
        self._individual["_food_here"] = self._field(world.scratch.food_here[0, ...])
        for key in ("energy", "aptitude", "skill", *_SET_ONLY_IN):
            writes = "wrap" if key in ("row", "column") else "clip"
            self._individual[key] = self._field(agents[key][0, ...], writes, *limits[key])
        own = config.parts.declared(name, config)
        for key, (trait, column) in declared.traits.items():
            if key in own or key in named:  # so that other parts do not change what is compiled
                rows = column if trait.size is None else slice(column, column + int(trait.size))
                writes = "" if key == MATE or trait.kinds else "clip"
                first = parts.traits[rows, 0, ...]
                self._individual[key] = self._field(first, writes, trait.low, trait.high)
                if trait.size is not None:
                    self.open_arrays[key] = parts.traits[rows], trait.low, trait.high

        fields = vars(config) | {"max_energy": world.rules.max_energy}
        shown = {k: v for k, v in fields.items() if k != "parts" and (k in named or k == "size")}
        self._world = self._constants(type(config), shown)
        self._world |= {key: self._field(world.tally[n, ...]) for key, n in _TALLIES.items()}
        self._world["stream"] = self._field(parts.stream, "clip")
        self._world["food"] = self._field(world.grid.food.reshape(size, size))
        self._world["_visible"] = self._field(world.grid.visible.reshape(size, size))
        for key in ("living", "rank", "order", "place", "cells"):
            self._world[f"_{key}"] = self._field(getattr(parts, key))

        self._source = {
            "row": self._field(parts.source[0, ...]),
            "column": self._field(parts.source[1, ...]),
            "food_type": self._field(parts.source[2, ...], "clip", 0, 1),
            "units": self._field(parts.source[3, ...], "clip", 1, config.max_food),
        }

    def listers(self, hook: str) -> list[Any]:
        """The kernels that must list the living before a hook can ask for others."""
        reached = [self.code.methods[name] for name in (hook, *self._helpers)]
        reached += [own for own in self.code.functions if own not in self.code.methods.values()]
        named = {word for own in reached for word in names_in(own.__code__)}
        needed = {list_by_cell: {"others"}, list_living: {"all_others", "everyone"}}
        return [lister for lister, words in needed.items() if words & named]

    def compiled(self, hook: str, signature: Any) -> int:
        """The address of the loop over one hook."""
        fixed = [key for key, hooks in _SET_ONLY_IN.items() if hook not in hooks]
        fields = self._individual | {
            key: self._individual[key]._replace(writes="") for key in fixed
        }
        individual = IndividualProxy(fields, ("food_type",))
        proxies = Proxies(
            PartProxy(self._part, self._helpers, self.code.digest),
            individual,
            WorldProxy(self._world, tuple(WORLD_METHODS), individual),
            Proxy(self._source),
        )
        key = hook, proxies, signature
        if key not in _COMPILED:
            loop = loop_for(hook, self.code.hook(hook, self._helpers), proxies)
            compiled = cached(
                numba.njit(loop, no_cfunc_wrapper=True), _Table, WORLD_METHODS, self.code.digest
            )
            try:
                with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
                    compiled.compile(signature)
            except Exception as error:  # numba has many kinds, and lets some of Python's through
                raise self.code.explained(hook, error) from None
            _COMPILED[key] = compiled
        return address_of(_COMPILED[key], *signature)

    def _constants(self, owner: type, values: Mapping[str, Any]) -> dict[str, Field | str]:
        found: dict[str, Field | str] = {}
        for key, value in values.items():
            if isinstance(value, str):
                found[key] = value
            elif value is None:  # the code for other values must compile all the same
                written = str(settings_of(owner)[key].annotation)
                dtype = "float64" if "float" in written else "int64"
                found[key] = Field(0, dtype, written.count("tuple"), missing=True)
            elif (array := np.array(value)).dtype.kind in "bif":
                found[key] = self._field(array)
        return found

    def _field(
        self, array: NDArray[Any], writes: str = "", low: Any = 0, high: Any = 0, name: str = ""
    ) -> Field:
        """Enter an array, or the first slot's element of one. With a `name`, watch its elements."""
        place, ends = len(self.words), np.array([low, high], np.float64).view(np.int64).tolist()
        self.words += [array.ctypes.data, *ends, *array.shape, *array.strides]
        self._held.append(array)
        if name and array.ndim:
            self.open_arrays[name] = array, low, high
        return Field(place, array.dtype.name, array.ndim, writes)

"""Join the parts of a config to one world: what each hook can reach, and when it is called."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.calling import NOTHING, NUMBER, Answer, Call
from handaxe.envs.compiler.kernels import address_of
from handaxe.envs.compiler.lanes import aligned_zeros
from handaxe.envs.compiler.records import Field, Record, Writes, slot_of
from handaxe.envs.core.arrays import within
from handaxe.envs.core.declaring import function_of
from handaxe.envs.foraging import selection, state
from handaxe.envs.foraging.declared import MATE, Declared
from handaxe.envs.foraging.food import settle_food
from handaxe.envs.foraging.heredity import breed_true
from handaxe.envs.foraging.hooks import loops, rewards
from handaxe.envs.foraging.hooks.methods import (
    INDIVIDUAL_METHODS,
    WORLD_METHODS,
    random_mate,
    too_late_for_food,
)
from handaxe.envs.foraging.life_cycle import (
    AT_BIRTH,
    BEFORE_BIRTHS,
    BEFORE_CULL,
    CHOOSE_MATE,
    FITNESS,
    ORDER_BIRTHS,
    POINTS,
    SETTLE_FOOD,
)
from handaxe.envs.foraging.part import HOOKS, PartError, Programs, hooks_of
from handaxe.envs.foraging.saved_state import ranges
from handaxe.envs.foraging.traits import LARGEST

_READ_ONLY = ("id", "parent", "age", "action", "gains_skill")
# What may be set in some hooks only, since the rest of a step has already relied on it.
_SET_ONLY_IN = dict.fromkeys(("row", "column"), ("at_birth", "after_step"))
_AMOUNTS = ("energy", "aptitude", "skill", "reward")
_BEFORE_THE_MEAL = ("before_step", "each_step", "success_chance", "skill_gain")
_TALLIES = {
    "time": state.STEP,
    "population": state.POPULATION,
    "season": state.SEASON,
    "season_age": state.SEASON_AGE,
}
# The kernels that must list the living before a hook can call these methods of the world.
_LISTERS = {
    loops.list_by_cell: {"others", "near"},
    loops.list_living: {"all_others", "everyone", "random_mate"},
    loops.list_by_id: {"individual"},
}
_RECORDS = {"world": "world", "source": "source"}  # of each parameter of a hook that is one
_RECORDS |= dict.fromkeys(("me", "child", "parent", "mate"), "individual")
_LARGEST_FIXED_SHAPE = 256  # elements. A larger array can change its size with no new compilation.


def _slot(mate: Any) -> int:
    return slot_of(mate)


def _fitness(returned: Any) -> float:
    fitness = float(returned * 1.0)
    if fitness != fitness:
        raise ValueError("it returned nan")
    if not 0 <= fitness <= 1e290:  # so that the total is finite
        raise ValueError("it returned a fitness that is negative or infinite")
    return fitness


class Hooks:
    """`world` is the given world with the hooks in it. It works while this object lives.

    If `stacked`, they are compiled for the rows of a stack of such worlds.
    """

    def __init__(
        self,
        world: state.World,
        declared: Declared,
        states: Mapping[tuple[str, str], Any],
        programs: Programs,
        compiled: bool,
        stacked: bool = False,
    ) -> None:
        world = _with_room_for_hooks(world, turns=4 + 4 * len(declared.config.parts))
        self.calls: dict[int, Call] = {}  # by address
        self.parts = []
        like = world.stacked(1) if stacked else world
        listed: list[list[tuple[int, int]]] = [[] for _ in POINTS]

        def add(point: int, loop: Any, call: int = 0) -> None:
            listed[point].append((address_of(loop, like, 0, 0, 0, 0), call))

        names = {
            (hook, name)
            for made in declared.config.parts.made.values()
            for hook in hooks_of(type(made))
            for name in programs[type(made)].names(hook)
        }
        sums_rewards = any(name == "reward" and hook != "after_eating" for hook, name in names)
        for point, loop in rewards.BEFORE_HOOKS.items() if sums_rewards else ():
            add(point, loop)
        if any(name == "set_food" for _, name in names) or not compiled:
            add(SETTLE_FOOD, settle_food)
        if world.parts.true_types.size:
            add(AT_BIRTH, breed_true)
        for name, made in declared.config.parts.made.items():
            part = _LinkedPart(name, world, declared, states, programs, compiled, sums_rewards)
            self.parts.append(part)
            for hook in hooks_of(type(made)):
                point, call, shuffled = (
                    POINTS.index(hook),
                    part.call(hook),
                    part.order_matters(hook),
                )
                self.calls[call.address] = call
                for lister in part.listers(hook):
                    add(BEFORE_BIRTHS if hook in ("choose_mate", "at_birth") else point, lister)
                if hook == "at_birth" and shuffled and not listed[ORDER_BIRTHS]:
                    add(ORDER_BIRTHS, loops.order_births)
                add(point, loops.loop_for(hook, call.kind, shuffled), call.address)
        if listed[FITNESS]:  # an error is laid at the door of the last of these hooks
            add(FITNESS, loops.check_fitness, listed[FITNESS][-1][1])
        for point, loop in rewards.AFTER_HOOKS.items() if sums_rewards else ():
            add(point, loop)
        if world.parts.true_types.size and len(listed[AT_BIRTH]) > 1:
            add(AT_BIRTH, breed_true)
        if world.parts.followed.size:
            add(BEFORE_CULL, selection.before_cull)
            add(BEFORE_BIRTHS, selection.after_cull)
            add(CHOOSE_MATE, selection.after_mating)
        listed[BEFORE_BIRTHS] = list(dict.fromkeys(listed[BEFORE_BIRTHS]))
        for point, calls in enumerate(listed):
            world.parts.hooks[point, : len(calls)] = np.reshape(calls, (-1, 2))
        points = sum(bool(calls) << point for point, calls in enumerate(listed))
        self.world = world.changed(parts=world.parts._replace(points=points))

    def explained(self, error: Exception, call: int) -> Exception:
        return self.calls[call].explained(error)

    def check_arrays(self) -> None:
        """The elements of an array may leave their range for a moment, so they are checked late."""
        for part in self.parts:
            for name, field in part.arrays.items():
                part.check_array(name, field.array)


def _with_room_for_hooks(world: state.World, turns: int) -> state.World:
    slots, cells = world.agents.alive.size, world.grid.food.size
    parts = world.parts._replace(
        hooks=np.zeros((len(POINTS), turns, 2), np.int64),
        answers=aligned_zeros(slots, np.float64),
        birth_chances=aligned_zeros(slots, np.float64),
        rank=np.zeros(slots, np.int32),
        order=np.zeros(slots, np.int32),
        place=np.zeros(slots, np.int32),
        living=np.zeros(1 + slots, np.int32),
        cells=np.zeros((cells, 2), np.int32),
        occupied=np.zeros(1 + slots, np.int32),
        by_id=np.append(np.full(3 * slots, -1, np.int32), np.int32(0)),
        placed=np.zeros(cells, np.uint8),
        changed=np.zeros(1 + cells, np.int32),
        place_in_empty=np.zeros(cells, np.uint32),
    )
    return world.changed(parts=parts)


class _LinkedPart:
    """All that the hooks of one part can reach."""

    def __init__(
        self,
        name: str,
        world: state.World,
        declared: Declared,
        states: Mapping[tuple[str, str], NDArray[Any]],
        programs: Programs,
        compiled: bool,
        sums_rewards: bool,
    ) -> None:
        part = declared.config.parts.made[name]
        self.program, self._compiled = programs[type(part)], compiled
        self._world, self._declared, self._sums_rewards = world, declared, sums_rewards
        self._settings = dict(vars(part))
        for key, actions in declared.config.parts.actions_of(name).items():
            self._settings[key] = declared.config.actions.index(actions[0])
        self._hooks = hooks_of(type(part))
        self._named = set().union(*map(self.program.names, self._hooks))
        # What `choice` may be told, in quotes, to take as weights.
        texts = self.program.texts | {text for text in vars(part).values() if isinstance(text, str)}
        weighable = {
            *_READ_ONLY,
            *_AMOUNTS,
            *declared.config.eaten,
            *declared.traits,
            *declared.loci,
        }
        self._weights = sorted(texts & weighable) if "choice" in self._named else []
        self._named |= set(self._weights)
        self._states = {
            key: _state_field(array) for (owner, key), array in states.items() if owner == name
        }
        self._traits = {}
        for key, (trait, column) in declared.traits.items():
            if self._is_used(key):
                rows = column if trait.size is None else slice(column, column + int(trait.size))
                array = world.parts.traits[rows]
                writes: Writes = "" if key == MATE or trait.kinds else "clip"
                limits = float(trait.low), float(trait.high)
                self._traits[key] = Field(array, -1, _shape(array.shape[:-1]), writes, *limits)
        for key, block in declared.genotypes(world).items():
            if self._is_used(key):
                last = int(declared.loci[key].alleles) - 1
                self._traits[key] = Field(block, 0, _shape(block.shape[1:]), "refuse", 0, last)
        fields = self._states | self._traits
        self.arrays = {key: field for key, field in fields.items() if field.shape}

    def call(self, hook: str) -> Call:
        records = {
            "self": Record("this part", self._states, self._settings, is_self=True),
            "individual": self._individual(hook),
            "world": self._surroundings(hook),
            "source": self._source(),
        }
        parameters = "self", *map(_RECORDS.get, HOOKS[hook])
        answer = NOTHING if parameters[-1] else NUMBER
        if hook == "choose_mate":
            answer = Answer(_slot, "an individual is needed as its answer")
        if hook == "fitness":
            answer = Answer(_fitness, NUMBER.wanted)
        return Call(self.program, hook, records, parameters, answer, self._compiled)

    def listers(self, hook: str) -> list[Any]:
        """The kernels that must run before this hook."""
        names = self.program.names(hook)
        if self._weights and "choice" in names:
            names.add("everyone")
        return [each for each, methods in _LISTERS.items() if methods & names or not self._compiled]

    def order_matters(self, hook: str) -> bool:
        """Whether one individual's turn can affect another's, so that none may always be first."""
        names, stored = self.program.names(hook), self.program.names(hook, "STORE_ATTR")
        if stored & set(self._states) or names & {"set_food", *self._states.keys() & self.arrays}:
            return True
        meets_others = names & set().union(*_LISTERS.values())
        return bool(meets_others and (stored or names & set(self.arrays)))

    def check_array(self, name: str, array: NDArray[Any]) -> None:
        field = self.arrays[name]
        if field.low <= array.min() <= array.max() <= field.high:
            return
        try:
            within(name, array, field.low, field.high)
        except ValueError as error:
            naming = [hook for hook in self._hooks if name in self.program.names(hook)]
            culprit = self._hooks[(naming or list(self._hooks))[0]]
            raise PartError.at(function_of(culprit), str(error)) from None

    def _is_used(self, name: str) -> bool:
        """What is not is left out, so that other parts and settings do not change the code."""
        return name in self._named or not self._compiled

    def _individual(self, hook: str) -> Record:
        limits, agents = ranges(self._declared), state.by_slot(self._world)
        eaten = filter(self._is_used, self._declared.config.eaten)
        fields = {key: Field(agents[key], 0) for key in (*_READ_ONLY, *eaten)}
        fields["_food_here"] = Field(self._world.scratch.food_here, 0)
        for key in (*_AMOUNTS, *_SET_ONLY_IN):
            writes: Writes = "wrap" if key in ("row", "column") else "clip"
            writes = writes if hook in _SET_ONLY_IN.get(key, (hook,)) else ""
            fields[key] = Field(agents[key], 0, (), writes, *limits[key])
        fields["reward"] = self._reward(hook, fields["reward"])
        if self._declared.config.replaced and hook in ("choose_mate", "at_birth"):
            fields["fitness"] = Field(self._world.scratch.fitness, 0)
        declared = *self._declared.traits, *self._declared.loci, *self._declared.config.eaten
        unused = tuple(key for key in declared if key not in fields | self._traits)
        return Record(
            "an individual", fields | self._traits, methods=INDIVIDUAL_METHODS, others=unused
        )

    def _reward(self, hook: str, last: Field) -> Field:
        """Before the meal, a part that sets no reward there can read that of the last step."""
        early = (name for name in self._hooks if name in _BEFORE_THE_MEAL)
        sets_early = any("reward" in self.program.names(name, "STORE_ATTR") for name in early)
        if self._sums_rewards and (sets_early or hook not in _BEFORE_THE_MEAL):
            return last._replace(array=self._world.parts.reward_so_far)
        return last if hook == "after_eating" else last._replace(writes="")

    def _surroundings(self, hook: str) -> Record:
        world, size = self._world, self._world.rules.size
        config = vars(self._declared.config) | {"max_energy": world.rules.max_energy}
        del config["parts"]
        used = [key for key in config if key in ("size", "food_types") or self._is_used(key)]
        settings = {key: config.pop(key) for key in used}
        fields = {key: Field(world.tally[n : n + 1]) for key, n in _TALLIES.items()}
        fields["stream"] = Field(world.parts.stream, None, (1,), "clip")
        fields["food"] = Field(world.grid.food.reshape(size, size), None, (None, None))
        fields["_visible"] = Field(world.grid.visible, None, (None,))
        fields["_cells"] = Field(world.parts.cells.reshape(size, size, 2), None, (None, None, 2))
        fields["_listings"] = Field(world.parts.listings)
        for key in ("living", "rank", "order", "place", "by_id"):
            fields[f"_{key}"] = Field(getattr(world.parts, key), None, (None,))
        room: dict[str, Any] = {"food": world.grid.food, "placed": world.parts.placed}
        room["changed"] = world.parts.changed
        for name in self._weights:
            room[f"totals_of_{name}"] = np.zeros(world.agents.alive.size + 1)
        fields |= {f"_{key}": Field(array, None, (None,), "clip") for key, array in room.items()}
        methods = dict(WORLD_METHODS)
        if hook == "choose_mate":  # at no other time is the wheel of fitness up to date
            methods["random_mate"] = random_mate
            fields["_wheel"] = Field(world.scratch.wheel, None, (None,))
            fields["_guide"] = Field(world.scratch.guide, None, (None,))
        if hook in ("refill", "observe"):
            methods["set_food"] = too_late_for_food
        return Record("the world", fields, settings, methods=methods, others=tuple(config))

    def _source(self) -> Record:
        config = self._declared.config
        row, column, food_type, units, allowed = self._world.parts.source[:, None]
        fields = {
            "row": Field(row),
            "column": Field(column),
            "food_type": Field(food_type, writes="refuse", low=0, high=config.food_types - 1),
            "units": Field(units, writes="clip", low=1, high=config.max_food),
            "allowed": Field(allowed, writes="refuse", low=0, high=1),
        }
        return Record("a source", fields)


def _state_field(array: NDArray[Any]) -> Field:
    return Field(np.atleast_1d(array), None, _shape(array.shape), "clip", -LARGEST, LARGEST)


def _shape(shape: tuple[int, ...]) -> tuple[int | None, ...]:
    return shape if np.prod(shape) <= _LARGEST_FIXED_SHAPE else (None,) * len(shape)

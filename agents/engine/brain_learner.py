"""A population of one `Brain`. All that a learner can do follows from what the brain declares."""

import math
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.brain import Brain, Memory, Weights
from handaxe.agents.engine import thinking
from handaxe.agents.engine.alone import Turns
from handaxe.agents.engine.brain_settings import (
    MAY_TAKE,
    BrainSettings,
    heritable_traits,
    program_of,
    taken_by_name,
    uses_in_arrays,
)
from handaxe.agents.engine.compiled import LearnerCore, PortableLearner, Slots
from handaxe.agents.engine.exploration import shared_rates
from handaxe.agents.engine.loop import Kernels
from handaxe.agents.protocol import Experience, LearnerSpec
from handaxe.envs.compiler.calling import NOTHING, Call
from handaxe.envs.compiler.lanes import aligned_zeros, padded
from handaxe.envs.compiler.records import Field, Record
from handaxe.envs.core.arrays import Arrays, checked_actions, per_slot, unpack_bits
from handaxe.envs.core.checks import fits_in_memory
from handaxe.envs.core.declaring import members, settings_of
from handaxe.envs.core.luck import RANDOM_METHODS
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.traits import Normal
from handaxe.envs.streams import new_stream

INBORN = "inborn_"  # before the name of weights as they were at birth
_TAKEN = ("inputs", "actions", "stream")  # names that a brain cannot give to anything


class Placed(NamedTuple):
    """A resolved declaration, and where its numbers lie in an individual's row."""

    declared: Any
    span: slice


class BrainLearner(PortableLearner):
    """Takes the settings of the brain as keywords. Nothing is compiled until it first acts."""

    room = ("calls", "luck", "held")
    _calls: tuple[Call, ...] = ()  # of `act` and `learn`, which hold addresses in this process

    def __init__(self, kind: type[Brain], spec: LearnerSpec, /, **settings: Any) -> None:
        for name in [*settings_of(kind), *members(kind, Memory)]:
            if name in _TAKEN or name.startswith(INBORN):
                raise ValueError(f"{kind.__name__} needs another name for {name}, which is taken")
        self.brain, self.program = kind, program_of(kind)
        brain = kind(**settings)
        self.learning, self.gains_skill = brain.learning, brain.gains_skill
        self._values = {k: v for k, v in vars(brain).items() if k not in ("heritable", "learning")}
        self._values |= {"inputs": spec.inputs, "actions": spec.actions}
        self.traits = heritable_traits(brain)
        self._inherited: Arrays = {}  # each heritable setting, as the world keeps it
        self.placed = _layout(kind, self._values, spec)
        brains = _new_brains(self.placed, spec)
        core = LearnerCore(
            brains,
            np.zeros(brains.genome.shape[1]),
            new_stream(spec.seed),
            shared_rates(None),
            learning=brain.learning,
            lamarckian=spec.lamarckian,
        )
        super().__init__(spec, BrainSettings(brain, self.program), core)
        self.ranges = dict.fromkeys(self._arrays(), (-np.inf, np.inf))

    def __getstate__(self) -> dict[str, Any]:
        brains = self.core.brains._replace(seen=np.zeros((0, 0)))  # the next world brings it back
        return super().__getstate__() | {"_calls": (), "core": self.core._replace(brains=brains)}

    @property
    def kernels(self) -> Kernels:  # type: ignore[override]
        if not self._calls:
            self._link_calls()
        learning = self._calls[1].kind if self._calls[1:] else None
        return thinking.kernels_for(self._calls[0].kind, learning, self.spec.actions)

    def act(self, observations: NDArray[np.float32], alive: NDArray[np.bool_]) -> Slots:
        slots = np.flatnonzero(per_slot("alive", alive, bool, self.spec.slots))
        actions = np.zeros(self.spec.slots, np.int64)
        seen = self._rows("observations", observations)
        with self.explaining():
            self.kernels.act(self.pinned, slots, seen, actions, self.learning)
        return actions

    def learn(self, experience: Experience) -> None:
        """Nothing is left to learn: a brain learns before it acts again."""

    def learn_first(self, experience: Experience) -> None:
        if not (self.learning and hasattr(self.brain, "learn")):
            return
        count = self.spec.slots
        valid = per_slot("valid", experience.valid, bool, count)
        ended = per_slot("terminal", experience.terminal, bool, count)
        after = self._rows("next_observations", experience.next_observations)
        if "terminated" not in taken_by_name(self.brain):
            after[ended] = 0  # nothing follows, which is what a linear brain then expects
        transitions = (
            self._rows("observations", experience.observations),
            checked_actions(experience.actions, valid, self.spec.actions).astype(np.int64),
            per_slot("rewards", experience.rewards, np.float64, count),
            after,
            ended,
        )
        with self.explaining():
            self.kernels.learn(self.pinned, np.flatnonzero(valid), *transitions)

    def turns(self, largest_reward: float) -> Turns:
        kernels, count, inputs = self.kernels, self.spec.slots, self.spec.inputs
        slots, (before, after) = np.arange(count), np.zeros((2, count, inputs))
        actions, rewards, ended = np.zeros(count, np.int64), np.zeros(count), np.zeros(count, bool)
        act = partial(kernels.act, self.pinned, slots, before, actions, self.learning)
        learn = partial(kernels.learn, self.pinned, slots, before, actions, rewards, after, ended)
        learns, as_seen = self.learning and hasattr(self.brain, "learn"), _all_observations(inputs)
        return Turns(act, learn, learns, as_seen, before, after, actions, rewards)

    @property
    def shares_work(self) -> bool:  # type: ignore[override]
        """What a brain prints must come in order."""
        return not any("print" in self.program.names(root) for root in self.program.roots)

    def twin(self) -> Self:
        twin = super().twin()
        twin._link_calls()
        return twin

    def explained(self, error: Exception) -> Exception:
        return next((call.explained(error) for call in self._calls if call.failed), error)

    def _breed(self, children: Slots, parents: Slots, mates: Slots) -> None:
        self._breed_with(thinking.breed, children, parents, mates)  # which needs no calls yet

    def _link_calls(self) -> None:
        self._calls = tuple(map(self._call, self.program.roots))
        self.core.brains.calls[: len(self._calls)] = [call.address for call in self._calls]

    def _call(self, method: str) -> Call:
        if set(self.traits) - set(self._inherited):
            raise ValueError("heritable settings need a foraging world, which keeps them")
        seen, by_name = (self.spec.inputs,), []
        parameters: list[Any]
        if method == "act":
            answer, parameters = thinking.ACTION, ["self", "me", seen, "rng"]
        else:
            answer, parameters = NOTHING, ["self", "me", seen, None, None, seen, None, "rng"]
            by_name = [name if name in taken_by_name(self.brain) else "" for name in MAY_TAKE]
        records, compiled = self._records(), self.spec.compiled
        return Call(self.program, method, records, tuple(parameters), answer, compiled, by_name)

    def _records(self) -> dict[str, Record]:
        """What a brain's code sees as `self`, `me` and `rng`."""
        brains = self.core.brains
        # Lengths are compiled in, so that loops unroll. Other settings change without compiling.
        lengths = sorted({"inputs", "actions", *_in_shapes(self.brain)})
        constants = {name: self._values[name] for name in lengths}
        shared = {k: v for k, v in self._values.items() if k not in {*constants, *self.traits}}
        varying = {name: Field(array, 0) for name, array in self._inherited.items()}
        varying["learning"] = Field(brains.learning)
        arrays = {
            name: Field(brains.rows, 0, declared.shape, "clip", start=span.start)
            for name, (declared, span) in self.placed.items()
        }
        stream = {"stream": Field(brains.luck, None, (1,), "clip")}
        return {
            "self": Record("this brain", varying, shared, constants, is_self=True),
            "me": Record("an individual", arrays),
            "rng": Record("rng", stream, methods=RANDOM_METHODS),
        }

    def _take_traits(self, world: ForagingWorld) -> None:
        self._inherited = {name: world.trait_array(name) for name in self.traits}
        self._calls = () if self.traits else self._calls
        brains = self.core.brains._replace(seen=_all_observations(self.spec.inputs))
        self.core = self.core._replace(brains=brains)

    def _rows(self, name: str, observations: Any) -> NDArray[np.float64]:
        return per_slot(name, observations, np.float64, self.spec.slots, self.spec.inputs)

    def _arrays(self) -> Arrays:
        brains, arrays = self.core.brains, {}
        for name, (declared, span) in self.placed.items():
            shape = (self.spec.slots, *declared.shape)
            arrays[name] = brains.rows[:, span].reshape(shape)
            if isinstance(declared, Weights):
                arrays[INBORN + name] = brains.genome[:, span].reshape(shape)
        return arrays

    def _inborn(self, brains: Arrays) -> Arrays:
        return brains | {
            name: brains.get(INBORN + name, declared.initial)
            for name, (declared, _) in self.placed.items()
        }


@lru_cache(maxsize=4)
def _all_observations(inputs: int) -> NDArray[np.float64]:
    """Looking an observation up is quicker than unpacking its bits."""
    table = aligned_zeros((2**inputs, inputs + -inputs % thinking.LINE), float)
    table[:, :inputs] = unpack_bits(np.arange(2**inputs), inputs)
    return table


def _layout(kind: type[Brain], values: Mapping[str, Any], spec: LearnerSpec) -> dict[str, Placed]:
    arrays = members(kind, Weights) | members(kind, Memory)  # the weights come first
    shapes = {name: array.lengths(name, values) for name, array in arrays.items()}
    sizes = {name: math.prod(shape) for name, shape in shapes.items()}
    # Weights are also held as they were at birth, and mutation keeps some rows of its own.
    genes = sum(sizes[name] for name in members(kind, Weights))
    numbers = (sum(sizes.values()) + genes) * spec.slots + thinking.MUTATION_ROWS * genes
    fits_in_memory(
        8 * numbers + spec.other_memory,
        **{name: values[name] for name in _in_shapes(kind)},
        **{"max_population": spec.slots, f"the shapes of {kind.__name__}": shapes},
    )
    placed, start = {}, 0
    for name, array in arrays.items():
        placed[name] = Placed(array.resolved(name, values), slice(start, start + sizes[name]))
        start += sizes[name]
    return placed


def _in_shapes(kind: type[Brain]) -> list[str]:
    return sorted(name for name, uses in uses_in_arrays(kind).items() if "shape" in uses)


def _new_brains(placed: Mapping[str, Placed], spec: LearnerSpec) -> thinking.Brains:
    weights = [array for array in placed.values() if isinstance(array.declared, Weights)]
    genes = max((span.stop for _, span in weights), default=0)
    rows = _founders(placed, spec)
    genome = aligned_zeros((spec.slots, padded(genes)), float)
    genome[:, :genes] = rows[:, :genes]
    mutation = aligned_zeros((thinking.MUTATION_ROWS, padded(genes)), float)
    for declared, span in weights:
        is_normal = isinstance(declared.mutation, Normal)
        size = declared.mutation.sd if is_normal else declared.mutation
        rate = declared.mutation.rate if is_normal else 1.0
        mutation[thinking.SIZE, span] = size
        mutation[thinking.RATE, span] = rate if size else 0
        mutation[thinking.PER_RATE, span] = 1 / rate if rate else 0
        mutation[thinking.IS_NORMAL, span] = is_normal
        mutation[thinking.LOW, span] = declared.low
        mutation[thinking.HIGH, span] = declared.high
    return thinking.Brains(
        genome=genome,
        rows=rows,
        newborn=rows[0].copy(),
        mutation=mutation,
        calls=np.zeros(2, np.int64),
        learning=np.zeros(1, np.bool_),
        luck=np.zeros(1, np.uint64),
        seen=np.zeros((0, spec.inputs)),
        held=np.zeros(genes),
    )


def _founders(placed: Mapping[str, Placed], spec: LearnerSpec) -> thinking.Rows:
    """A row for each slot, before the mutation that every founder gets."""
    length = max((span.stop for _, span in placed.values()), default=0)
    if length > thinking.LINE:
        length += -length % thinking.LINE
    rows = aligned_zeros((spec.slots, length), float)
    generator = np.random.default_rng(spec.seed)
    for declared, span in placed.values():
        initial, shape = declared.initial, rows[:, span].shape
        if isinstance(initial, Normal):
            hit = generator.random(shape) < float(initial.rate)
            drawn = np.where(hit, generator.normal(0, float(initial.sd), shape), 0)
            rows[:, span] = drawn.clip(declared.low, declared.high)
        else:
            rows[:, span] = initial.ravel()
    return rows

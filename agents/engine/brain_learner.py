"""A population of one `Brain`. All that a learner can do follows from what the brain declares."""

import inspect
import math
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.brain import Brain, Memory, Weights
from handaxe.agents.engine import thinking
from handaxe.agents.engine.compiled import LearnerCore, PortableLearner, Slots
from handaxe.agents.engine.exploration import shared_rates
from handaxe.agents.engine.loop import Kernels
from handaxe.agents.engine.settings import LearnerSettings, heritable_trait
from handaxe.agents.protocol import Experience, LearnerSpec
from handaxe.envs.compiler.calling import Call
from handaxe.envs.compiler.lanes import aligned_zeros, padded
from handaxe.envs.compiler.program import CodeError, Program
from handaxe.envs.compiler.records import Field, Record
from handaxe.envs.core.arrays import Arrays, checked_actions, per_slot, unpack_bits
from handaxe.envs.core.checks import choice, fits_in_memory, hint
from handaxe.envs.core.declaring import function_of, members, settings_of
from handaxe.envs.core.luck import RANDOM_METHODS
from handaxe.envs.core.settings import checked_as, limits_of
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.traits import LARGEST, Normal, Trait
from handaxe.envs.streams import new_stream

INBORN = "inborn_"  # before the name of weights as they were at birth
_PARAMETERS = {
    "act": ("me", "seen", "rng"),
    "learn": ("me", "seen", "action", "reward", "next_seen"),
}
_MAY_TAKE = ("terminated", "rng")  # `learn`, by name


class BrainSettings(LearnerSettings):
    """Has a brain's settings in its `vars`, and knows from the code where each one counts."""

    __slots__ = ("_unused", "of_births", "of_founders", "of_learning")

    def __init__(self, brain: Brain, program: Program) -> None:
        vars(self).update(vars(brain), heritable=dict(brain.heritable or {}))
        kind, names = type(brain), set(vars(brain)).difference(settings_of(Brain))
        unread = names - program.names("act")
        in_learn = program.names("learn") if hasattr(kind, "learn") else set()
        at_births = _named_by(kind, Weights, "mutation", "low", "high")
        lasting = _named_by(kind, Memory, "shape") | in_learn
        founding = _named_by(kind, Memory, "initial")
        self.of_learning = tuple(
            unread & in_learn - at_births - founding - _named_by(kind, Memory, "shape")
        )
        self.of_births = tuple(unread & at_births - lasting)
        self.of_founders = tuple(unread & _named_by(kind, Weights, "initial") - at_births - lasting)

        idle = dict.fromkeys(
            unread - lasting - at_births - founding, f"{kind.__name__} never reads it"
        )
        idle |= dict.fromkeys(() if brain.learning else self.of_learning, "learning is false")
        defaults = settings_of(kind)
        self._unused = {k: why for k, why in idle.items() if vars(brain)[k] != defaults[k].default}
        self._unused |= {f"heritable.{k}": idle[k] for k in brain.heritable or () if k in idle}

    def unused(self) -> dict[str, str]:
        return dict(self._unused)


def _named_by(kind: type[Brain], declaration: type[Memory], *fields: str) -> set[str]:
    """The settings that stand in these fields of a brain's arrays."""
    values = [
        getattr(array, field) for array in members(kind, declaration).values() for field in fields
    ]
    for value in values:
        values += vars(value).values() if isinstance(value, Normal) else ()
        values += value if isinstance(value, tuple | list) else ()
    return {value for value in values if isinstance(value, str)}


class Placed(NamedTuple):
    """A resolved declaration, and where its numbers lie in an individual's row."""

    declared: Any
    span: slice


class BrainLearner(PortableLearner):
    """Takes the settings of the brain as keywords. Nothing is compiled until it first acts."""

    _calls: tuple[Call, ...] = ()  # of `act` and `learn`, which hold addresses in this process

    def __init__(self, kind: type[Brain], spec: LearnerSpec, /, **settings: Any) -> None:
        self.brain, self.program = kind, _program_of(kind)
        brain = kind(**settings)
        self.learning, self.gains_skill = brain.learning, brain.gains_skill
        self._values = {k: v for k, v in vars(brain).items() if k not in ("heritable", "learning")}
        self._values |= {"inputs": spec.inputs, "actions": spec.actions}
        self.traits = _traits(brain)
        self._inherited: Arrays = {}  # each heritable setting, as the world keeps it
        self.placed = _layout(kind, self._values, spec)
        core = LearnerCore(
            brains := _new_brains(self.placed, spec),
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
            self._calls = tuple(map(self._call, self.program.roots))
            self.core.brains.calls[: len(self._calls)] = [call.address for call in self._calls]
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
        if "terminated" not in _taken_by_name(self.brain):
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

    def explained(self, error: Exception) -> Exception:
        return next((call.explained(error) for call in self._calls if call.failed), error)

    def _breed(self, children: Slots, parents: Slots, mates: Slots) -> None:
        self._breed_with(thinking.breed, children, parents, mates)  # which needs no calls yet

    def _call(self, method: str) -> Call:
        if set(self.traits) - set(self._inherited):
            raise ValueError("heritable settings need a foraging world, which keeps them")
        brains, values = self.core.brains, self._values
        in_shapes = {"inputs", "actions"} | _named_by(self.brain, Memory, "shape")
        changing = {name: Field(array, 0) for name, array in self._inherited.items()}
        fields = {
            name: Field(brains.rows, 0, declared.shape, "clip", start=span.start)
            for name, (declared, span) in self.placed.items()
        }
        records = {
            "self": Record(
                "this brain",
                changing | {"learning": Field(brains.learning)},
                {k: v for k, v in values.items() if k not in in_shapes | set(self.traits)},
                {name: values[name] for name in sorted(in_shapes)},
                is_self=True,
            ),
            "me": Record("an individual", fields),
            "rng": Record(
                "rng", {"stream": Field(brains.luck, None, (1,), "clip")}, methods=RANDOM_METHODS
            ),
        }
        seen = (self.spec.inputs,)
        if method == "act":
            parameters = "self", "me", seen, "rng"
            return Call(
                self.program, method, records, parameters, thinking.ACTION, self.spec.compiled
            )
        by_name = [name if name in _taken_by_name(self.brain) else "" for name in _MAY_TAKE]
        parameters = "self", "me", seen, None, None, seen, None, "rng"
        return Call(
            self.program, method, records, parameters, compiled=self.spec.compiled, by_name=by_name
        )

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
    table = aligned_zeros((2**inputs, inputs + -inputs % 8), float)
    table[:, :inputs] = unpack_bits(np.arange(2**inputs), inputs)
    return table


def _program_of(kind: type[Brain]) -> Program:
    if not hasattr(kind, "act"):
        raise CodeError(f"the brain {kind.__name__} needs the method act(self, me, seen, rng)")
    program = Program([name for name in _PARAMETERS if hasattr(kind, name)], kind)
    called = {name for _, name in program.members}
    for name, member in members(kind).items():
        function = function_of(member)
        if name in _PARAMETERS:
            named = dict.fromkeys(_taken_by_name(kind) if name == "learn" else ())
            try:
                inspect.signature(getattr(object.__new__(kind), name)).bind(
                    *_PARAMETERS[name], **named
                )
            except TypeError:
                problem = f"it must take (self, {', '.join(_PARAMETERS[name])})"
                raise CodeError.at(function, problem) from None
        elif function and name in vars(kind) and name not in called and not name.startswith("_"):
            problem = f"neither act nor learn calls {name}{hint(name, _PARAMETERS)}"
            raise CodeError.at(function, problem)
    return program


def _taken_by_name(kind: Any) -> list[str]:
    return [name for name in _MAY_TAKE if name in inspect.signature(kind.learn).parameters]


def _traits(brain: Brain) -> dict[str, Trait]:
    kind, traits = type(brain), {}
    declared = _named_by(kind, Memory, "shape", "initial") | _named_by(
        kind, Weights, "mutation", "low", "high"
    )
    numbers = [name for name, value in vars(brain).items() if type(value) is float]
    for key, given in sorted((brain.heritable or {}).items()):
        if key in declared:
            raise ValueError(
                f"{key} cannot be heritable, since {kind.__name__} declares arrays by it"
            )
        name = choice("a heritable setting, which must be a float,", key, numbers)
        annotation = settings_of(kind)[name].annotation
        limits = limits_of(annotation)
        usual = max(limits.low, -LARGEST), min(limits.high, LARGEST)
        traits[name] = heritable_trait(
            name, given, vars(brain)[name], usual, partial(_checked, annotation)
        )
    return traits


def _checked(annotation: Any, name: str, value: Any) -> Any:
    return checked_as(name, annotation, value)


def _layout(kind: type[Brain], values: Mapping[str, Any], spec: LearnerSpec) -> dict[str, Placed]:
    arrays = members(kind, Weights) | members(kind, Memory)  # the weights come first
    shapes = {name: array.lengths(name, values) for name, array in arrays.items()}
    # Weights are held twice, and while a state is saved, all is held once more.
    size = 8 * sum(
        math.prod(shapes[name]) * (1 + isinstance(arrays[name], Weights)) for name in arrays
    )
    named = {key: values[key] for key in sorted(_named_by(kind, Memory, "shape"))}
    causes = {"max_population": spec.slots, **named, f"the shapes of {kind.__name__}": shapes}
    fits_in_memory(size * spec.slots + spec.other_memory, **causes)
    placed, start = {}, 0
    for name, array in arrays.items():
        if name.startswith(INBORN) or name == "stream":
            raise ValueError(f"{kind.__name__} needs another name for {name}, which results use")
        placed[name] = Placed(
            array.resolved(name, values), slice(start, start + math.prod(shapes[name]))
        )
        start = placed[name].span.stop
    return placed


def _new_brains(placed: Mapping[str, Placed], spec: LearnerSpec) -> thinking.Brains:
    numbers = max((span.stop for _, span in placed.values()), default=0)
    numbers += -numbers % 8 if numbers > 8 else 0  # so that each row starts a cache line
    weights = [pair for pair in placed.values() if isinstance(pair.declared, Weights)]
    genes = max((span.stop for _, span in weights), default=0)
    rows, mutation = (
        aligned_zeros((spec.slots, numbers), float),
        aligned_zeros((6, padded(genes)), float),
    )
    generator = np.random.default_rng(spec.seed)
    for declared, span in placed.values():
        start = declared.initial
        if isinstance(start, Normal):
            shape = rows[:, span].shape
            drawn = generator.normal(0, start.sd, shape) * (generator.random(shape) < start.rate)
            rows[:, span] = drawn.clip(declared.low, declared.high)
        else:
            rows[:, span] = start.ravel()
    for declared, span in weights:
        is_normal = isinstance(declared.mutation, Normal)
        size, rate = vars(declared.mutation).values() if is_normal else (declared.mutation, 1)
        facts = size, rate * (size > 0), 1 / (rate or 1), is_normal, declared.low, declared.high
        mutation[:, span] = np.reshape(facts, (-1, 1))
    genome = aligned_zeros((spec.slots, padded(genes)), float)
    genome[:, :genes] = rows[:, :genes]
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

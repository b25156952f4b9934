"""A user's own process: one function that proposes a trial.

    def leaps(position, rng, step_size=0.05):
        return position + step_size * rng.standard_cauchy(position.size)

`position` is the present artifact's offset from the optimum, `rng` is a NumPy `Generator`, and the
other parameters are the settings of the process. It is compiled if it can be.
"""

import ctypes
import inspect
import math
import reprlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from numbers import Real
from typing import Any

import numpy as np

from handaxe.agents.artifact.chains import ArtifactProcess, Chain, Chains, Timetable, chain_kernel
from handaxe.envs.artifact.config import ArtifactConfig, Floats
from handaxe.envs.artifact.landscape import Landscape
from handaxe.envs.artifact.rules import Parameters, try_out
from handaxe.envs.compiler.calling import Answer, Call, call_user
from handaxe.envs.compiler.kernels import address_of, call_at, inline, kernel
from handaxe.envs.compiler.program import CodeError, Program, without_numba
from handaxe.envs.compiler.records import Record
from handaxe.envs.core.checks import flag, real
from handaxe.envs.core.settings import checked
from handaxe.envs.streams import Stream, bits_at, next_bits

_FARTHEST = 1e100  # so that its square is still a float
_PROBES = 16
_GENERATOR_WORDS = 4

Function = Callable[..., Any]


def defaults_of(function: Function) -> dict[str, Any]:
    """The settings that a process takes, with `inspect.Parameter.empty` where it needs a value."""
    parameters = list(inspect.signature(function).parameters.values())
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    if (
        inspect.isclass(function)
        or len(parameters) < 2
        or any(parameter.kind in starred for parameter in parameters)
    ):
        raise ValueError(
            f"process {_name(function)} must be a function of (position, rng), "
            "followed by each of its settings by name"
        )
    return {parameter.name: parameter.default for parameter in parameters[2:]}


class UserProcess(ArtifactProcess):
    """A lone learner whose trials come from `function`."""

    def __init__(self, function: Function, given: Mapping[str, Any], compiled: bool = True) -> None:
        self.function, self._may_compile = without_numba(function), compiled
        self._program = Program([self.function] if compiled else [])
        self.settings = {
            name: self._checked(name, given.get(name, default), default)
            for name, default in defaults_of(self.function).items()
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return UserProcess, (self.function, self.settings, self._may_compile)

    @property
    def compiled(self) -> bool:
        """Whether it is compiled. If not, the same run is made more slowly."""
        return self._link[0].compiled

    def needs_traits(self, config: ArtifactConfig) -> str:
        return "your own process is given every trait"

    def check(self, config: ArtifactConfig, distance: float) -> None:
        super().check(config, distance)
        position = np.full(config.dimensions, distance / math.sqrt(config.dimensions))
        for seed in range(_PROBES):
            one, other = (self._propose(position, np.random.default_rng(seed)) for _ in range(2))
            if not np.array_equal(one, other):
                raise ValueError(
                    f"process {_name(self.function)} gave two trials for one position and one rng. "
                    "It must draw from its rng alone and keep no state, or no seed could repeat it"
                )

    def run(self, landscape: Landscape, chains: Chains, timetable: Timetable) -> None:
        call, caller = self._link
        generator = np.random.Generator(np.random.SFC64(0))
        words, position = state_words(generator), np.zeros(chains.positions.shape[-1])
        seed = np.zeros(1, np.uint64)
        try:
            _run(
                landscape,
                (caller, call.address, generator, words, seed, position),
                chains,
                timetable,
            )
        except Exception as error:
            if not call.failed:
                raise
            _reseed(words, seed)
            self._propose(position, generator)  # Python's own error has a traceback
            raise call.explained(error) from None

    @cached_property
    def _link(self) -> tuple[Call, int]:
        """The call, and the address of the kernel that makes it."""
        examples = 0, np.zeros(0), np.random.default_rng(0), np.zeros(0)
        parameters = None, None
        if self._may_compile and not any(map(callable, self.settings.values())):
            records = {"keywords": Record("the process", settings=self.settings)}
            call = Call(self._program, self.function, records, parameters, _TRIAL)
            with suppress(CodeError):
                return call, address_of(_caller(call.kind), *examples)
        call = Call(self._program, self._propose, {}, parameters, _TRIAL, compiled=False)
        return call, address_of(_caller(call.kind), *examples)

    def _propose(self, position: Floats, generator: np.random.Generator) -> Floats:
        returned = self.function(position.copy(), generator, **self.settings)
        try:
            trial = np.asarray(returned)
        except ValueError:
            trial = np.asarray(None)
        if (
            trial.shape != position.shape
            or trial.dtype.kind not in "iuf"
            or not (np.abs(trial) < _FARTHEST).all()
        ):
            raise ValueError(
                f"process {_name(self.function)} must return an artifact of {position.size} "
                f"finite numbers, got {reprlib.repr(returned)}"
            )
        return trial

    def _checked(self, name: str, value: Any, default: Any) -> Any:
        """By its annotation, or else by the kind of its default."""
        if value is inspect.Parameter.empty:
            raise ValueError(f"{name} is missing: process {_name(self.function)} has no default")
        if name in getattr(self.function, "__annotations__", ()):
            return checked(self.function, name, value)
        if isinstance(default, bool):
            return flag(name, value)
        if isinstance(default, Real):
            number = real(name, value, -math.inf)
            return int(number) if isinstance(default, int) and number.is_integer() else number
        return value


def _name(function: Function) -> str:
    return repr(getattr(function, "__name__", function))


def _take_trial(proposed: Any, trial: Floats) -> int:
    if len(proposed) != len(trial):
        raise ValueError("the trial has another number of traits")
    trial[:] = proposed
    for trait in range(len(trial)):
        if not abs(trial[trait]) < _FARTHEST:
            raise ValueError("the trial is not finite")
    return 0


_TRIAL = Answer(_take_trial, "it must return an artifact")


@cache
def _caller(function: Any) -> Any:
    def propose(call: int, position: Floats, generator: Any, trial: Floats) -> None:
        call_user(function, call, (position, generator, trial))

    return kernel(propose, allocates=True)


def state_words(generator: np.random.Generator) -> Stream:
    """The state of an SFC64 generator, in place: four words, and one with any half-used number."""
    address = generator.bit_generator.ctypes.state_address
    return np.ctypeslib.as_array((ctypes.c_uint64 * (_GENERATOR_WORDS + 1)).from_address(address))


@inline
def _seed_generator(words: Stream, seed: Stream) -> None:
    """Each trial seeds it afresh from the chain's stream, so a saved run needs nothing more."""
    for word in range(_GENERATOR_WORDS):
        words[word] = bits_at(seed[0], np.uint64(word))
    words[_GENERATOR_WORDS] = 0


@kernel
def _reseed(words: Stream, seed: Stream) -> None:
    _seed_generator(words, seed)


@inline
def _try(stream: Stream, parameters: Parameters, process: tuple[Any, ...], chain: Chain) -> int:
    positions, payoffs, _, trial = chain
    caller, call, generator, words, seed, position = process
    seed[0] = stream[0]
    seed[0] = next_bits(seed)
    _seed_generator(words, seed)
    for trait in range(trial.size):
        position[trait] = trial[trait] = positions[0, trait]
    call_at(caller, (call, trial, generator, trial))
    next_bits(stream)  # only now, so that a trial that raises leaves no trace
    return int(try_out(stream, parameters, positions, payoffs, 0, trial).adopted)


_run = chain_kernel(_try, allocates=True)

"""A user's own process: one function that proposes a trial.

    def leaps(position, rng, step_size=0.05):
        return position + step_size * rng.standard_cauchy(position.size)

`position` is the present artifact's offset from the optimum, `rng` is a NumPy `Generator`, and the
other parameters are the settings of the process. It is compiled if numba can compile it.
"""

import inspect
import math
import reprlib
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any

import numba
import numpy as np

from handaxe.agents.artifact.chains import ArtifactProcess, Chain, Chains, Timetable, chain_kernel
from handaxe.agents.artifact.generator import generator_at, generator_on
from handaxe.envs.artifact.callbacks import Callback, call
from handaxe.envs.artifact.config import ArtifactConfig, Floats
from handaxe.envs.artifact.landscape import Landscape
from handaxe.envs.artifact.rules import Parameters, try_out
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.core.checks import flag, real
from handaxe.envs.core.identity import digest
from handaxe.envs.core.settings import checked
from handaxe.envs.foraging.hooks.translating import Translation
from handaxe.envs.streams import Stream

# Places in the mailbox: two words of a stream, how many traits are still wanted, then the position,
# and after that the trial.
_STREAM, _STREAM_BEFORE, _WANTED, _POSITION = range(4)
_FAILED = -1
_FARTHEST = 1e100  # so that its square is still a float
_PROBES = 16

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


class OwnProcess(ArtifactProcess):
    """A lone learner whose trials come from `function`."""

    def __init__(self, function: Function, given: Mapping[str, Any]) -> None:
        self.function = getattr(function, "py_func", function)  # compiled again, with bounds checks
        self.settings = {
            name: self._checked(name, given.get(name, default), default)
            for name, default in defaults_of(self.function).items()
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnProcess, (self.function, self.settings)

    @property
    def compiled(self) -> bool:
        """Whether numba could compile it. If not, the same run is made more slowly."""
        return self._callback is not None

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
        size = chains.positions.shape[-1]
        mailbox = np.zeros(_POSITION + 2 * size)
        words = mailbox[:_WANTED].view(np.uint64)
        position, trial = mailbox[_POSITION:].reshape(2, size)
        generator = generator_on(words)

        def answer(pointer: int) -> None:
            trial[:] = self._propose(position, generator)
            mailbox[_WANTED] = 0

        callback = self._callback or Callback(answer, compiled=False)
        if _run(landscape, (callback.address, mailbox, words), chains, timetable) == _FAILED:
            callback.raise_caught()
            words[_STREAM] = words[_STREAM_BEFORE]
            answer(0)  # Python can say where in the user's file the compiled code went wrong
            raise ValueError(
                f"process {_name(self.function)} failed when compiled, though not in Python, at "
                f"the position {np.array2string(position, threshold=10)}"
            )

    @cached_property
    def _callback(self) -> Callback | None:
        try:
            return _compiled(self.function, digest(self.function), *self.settings.values())
        except TypeError:  # a setting such as a list, which numba would not take either
            return None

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
            return checked(self.function, name, value)  # type: ignore[arg-type]
        if isinstance(default, bool):
            return flag(name, value)
        if isinstance(default, Real):
            number = real(name, value, -math.inf)
            return int(number) if isinstance(default, int) and number.is_integer() else number
        return value


def _name(function: Function) -> str:
    return repr(getattr(function, "__name__", function))


@lru_cache(maxsize=8)
def _jitted(function: Any, code: str) -> Any:
    """`code` tells a function from itself after a global that it reads has changed."""
    return Translation({"process": function}).jitted(function)  # with the functions that it calls


@lru_cache(maxsize=64, typed=True)
def _compiled(function: Function, code: str, *values: Any) -> Callback | None:
    def answer(pointer: Any) -> None:
        size = int(pointer[_WANTED])
        mailbox = numba.carray(pointer, _POSITION + 2 * size)
        position = mailbox[_POSITION : _POSITION + size].copy()
        arguments = (position, generator_at(pointer)) + values  # noqa: RUF005 (numba needs +)
        try:
            trial = proposal(*arguments)
        except Exception:
            return
        if len(trial) == size:
            for trait in range(size):
                mailbox[_POSITION + size + trait] = trial[trait]
            mailbox[_WANTED] = 0

    try:
        with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
            proposal = _jitted(function, code)
            return Callback(answer, compiled=True)
    except Exception:  # numba has many ways to say that it does not know some piece of Python
        return None


@chain_kernel
@inline
def _run(
    stream: Stream, parameters: Parameters, process: tuple[int, Floats, Stream], chain: Chain
) -> int:
    positions, payoffs, _, trial = chain
    address, mailbox, words = process
    words[_STREAM] = words[_STREAM_BEFORE] = stream[0]
    mailbox[_WANTED] = trial.size
    for trait in range(trial.size):
        mailbox[_POSITION + trait] = positions[0, trait]
    call(address, mailbox.ctypes.data)
    if mailbox[_WANTED] > 0:
        return _FAILED
    for trait in range(trial.size):
        trial[trait] = mailbox[_POSITION + trial.size + trait]
        if not abs(trial[trait]) < _FARTHEST:
            return _FAILED
    stream[0] = words[_STREAM]
    return int(try_out(stream, parameters, positions, payoffs, 0, trial).adopted)

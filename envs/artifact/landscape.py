"""A config made ready for kernels, with the bridge to a user's own payoff function."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from handaxe.envs.artifact.config import (
    LANDSCAPES,
    ArtifactConfig,
    Floats,
    coordinates,
)
from handaxe.envs.artifact.payoffs import FAILED, POINT, RESULT, USER_FUNCTION, Parameters, payoff
from handaxe.envs.compiler.kernels import kernel


class Landscape:
    """The payoffs of a config. Pass `parameters` to kernels, and call `check` when they return."""

    def __init__(self, config: ArtifactConfig, compiled: bool = True) -> None:
        self.config, self.compiled = config, compiled
        function = config.function
        if function is None:
            kind, mailbox, caller, call = LANDSCAPES.index(config.landscape), np.zeros(POINT), 0, 0
        else:
            from handaxe.envs.artifact.user_payoff import UserPayoff  # others start without it

            kind, mailbox = USER_FUNCTION, np.zeros(POINT + config.dimensions)
            self._user = UserPayoff(function, mailbox, compiled)
            caller, call = self._user.caller, self._user.call.address
        self.parameters = Parameters(
            dimensions=config.dimensions,
            sensitivity=config.sensitivity,
            optimum_drift=config.optimum_drift,
            kind=kind,
            shape=config.shape or 0.0,
            exponentiated=config.exponentiated,
            stretch=_stretch(config),
            max_payoff=math.inf if config.max_payoff is None else config.max_payoff,
            caller=caller,
            call=call,
            mailbox=mailbox,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Landscape, (self.config, self.compiled)

    def __call__(self, artifacts: ArrayLike) -> Floats:
        """The payoff of each artifact, whose traits lie along the last axis."""
        points = coordinates("artifacts", artifacts)
        if points.shape[-1:] != (self.config.dimensions,):
            raise ValueError(
                f"artifacts must have {self.config.dimensions} traits, got shape {points.shape}"
            )
        return self.payoffs(points)

    def payoffs(self, points: Floats) -> Floats:
        """The payoffs of points that are already checked, which may be bare distances."""
        values = np.empty(points.shape[:-1])
        _evaluate(self.parameters, points.reshape(-1, points.shape[-1]), values.reshape(-1))
        self.check()
        return values

    def check(self) -> None:
        """Raise what went wrong in the user's function during the last kernel, if anything did."""
        mailbox = self.parameters.mailbox
        if mailbox[FAILED]:
            mailbox[FAILED] = 0
            self._user.raise_error()
            raise ValueError(
                f"landscape must return a finite payoff, got {mailbox[RESULT]} "
                f"for the artifact {np.array2string(mailbox[POINT:], threshold=10)}"
            )

    def run(self, step: Callable[..., Any], state: tuple[Any, ...], *arguments: Any) -> Any:
        """Call the kernel `step(parameters, *arguments, *state)`.

        If the user's function fails in it, the arrays of `state` are put back as they were.
        """
        if not self.parameters.caller:
            return step(self.parameters, *arguments, *state)
        before = [array.copy() for array in state]
        try:
            result = step(self.parameters, *arguments, *state)
            self.check()
        except BaseException:
            for array, old in zip(state, before, strict=True):
                array[...] = old
            raise
        return result

    def check_saved(self, positions: Floats, payoffs: Floats | None) -> None:
        """Refuse the artifacts of a saved state if they are impossible, or pay something else."""
        if not (np.abs(positions) < 1e100).all():
            raise ValueError("the saved positions must be finite numbers below 1e100")
        if positions.shape[-1] < self.config.dimensions and (positions < 0).any():
            raise ValueError("the saved positions are distances, which cannot be below 0")
        actual = self.payoffs(np.array(positions, order="C"))
        if payoffs is not None and not np.allclose(payoffs, actual, rtol=1e-9, atol=1e-300):
            raise ValueError("the saved payoffs are not those of its positions on this landscape")


def _stretch(config: ArtifactConfig) -> float:
    shape = config.shape
    if shape is None:
        return 1.0
    if config.landscape == "coupled":
        return math.sqrt(max(1 - shape, 1 + (config.dimensions - 1) * shape))
    if config.landscape == "weighted":
        return math.sqrt(max(shape, 1 - shape))
    # Below order 1 there is no triangle inequality.
    return max(1.0, math.pow(config.dimensions, 1 / shape - 0.5)) if shape >= 1 else math.inf


@kernel
def _evaluate(parameters: Parameters, points: Floats, values: Floats) -> None:
    for index in range(values.size):
        values[index] = payoff(parameters, points[index])

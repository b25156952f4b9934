"""The two ways to learn alone: trial and error, and fictitious learning (Eq. 2)."""

from functools import lru_cache
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from handaxe.agents.artifact.ball import ball_trial
from handaxe.agents.artifact.chains import ArtifactProcess, Chain, Chains, Timetable, chain_kernel
from handaxe.envs.artifact import ArtifactConfig, Landscape
from handaxe.envs.artifact.config import MAX_DIMENSIONS, Floats, Length, Share, coordinates
from handaxe.envs.artifact.payoffs import QUADRATIC, shortfall
from handaxe.envs.artifact.rules import Parameters, failed, gaussian_trial, try_out
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.core.draws import exponential
from handaxe.envs.core.settings import Between, settings
from handaxe.envs.streams import Stream

MAX_CANDIDATES = 1_000_000  # for one trial, on landscapes that need rejection sampling
MAX_CONTRAST = 1e12  # accuracy·radius·(radius + distance); a draw costs up to its square root
_EXHAUSTED, _ABOVE_CEILING = -1, -2


@settings
class TrialAndError(ArtifactProcess):
    """Tries an artifact drawn from N((1 - insight)·x, step_size²) in every trait."""

    step_size: Length = 0.1  # σ
    insight: Share = 0.0  # α: at 0 trials are blind, at 1 they are centred on the optimum

    def propose(self, position: ArrayLike, stream: Stream) -> Floats:
        """The artifact to try next, given the current one as an offset from the optimum."""
        point = _single_position(position, stream)
        trial = np.empty_like(point)
        _draw_gaussian(stream, point.size, self.step_size, self.insight, point, trial)
        return trial

    def run(self, landscape: Landscape, chains: Chains, timetable: Timetable) -> None:
        _run_gaussian(landscape, (self.step_size, self.insight), chains, timetable)


@chain_kernel
@inline
def _run_gaussian(
    stream: Stream, parameters: Parameters, learner: tuple[float, float], chain: Chain
) -> int:
    positions, payoffs, _, trial = chain
    step_size, insight = learner
    gaussian_trial(stream, parameters.dimensions, step_size, insight, positions[0], trial)
    return int(try_out(stream, parameters, positions, payoffs, 0, trial).adopted)


@settings
class Fictitious(ArtifactProcess):
    """Tries an artifact within `radius`, with a density proportional to exp(accuracy·payoff).

    The quadratic payoff has a direct sampler. Elsewhere uniform candidates are rejected against an
    upper bound on the payoff. That is exact too, but its cost grows exponentially with `accuracy`,
    so a trial that needs more than `MAX_CANDIDATES` raises an error.
    """

    accuracy: Annotated[float, Between(0)] = 1.0  # γ
    radius: Length = 1.0  # k

    def propose(
        self, position: ArrayLike, stream: Stream, landscape: Landscape | None = None
    ) -> Floats:
        """The artifact to try next, given the current one as an offset from the optimum.

        The landscape is the quadratic one unless given.
        """
        point = _single_position(position, stream)
        landscape = landscape or _quadratic(point.size)
        if point.size != landscape.config.dimensions:
            raise ValueError(
                f"position must have {landscape.config.dimensions} traits, got {point.size}"
            )
        self.check(landscape.config, float(np.linalg.norm(point)))
        trial = np.empty_like(point)
        rules = landscape.parameters, self.accuracy, self.radius
        self._report(landscape, _draw_fictitious(stream, *rules, point, trial))
        return trial

    def check(self, config: ArtifactConfig, distance: float) -> None:
        if self.accuracy > 0 and config.max_payoff is None and config.function is not None:
            raise ValueError("a fictitious learner needs max_payoff, a bound on your own payoffs")
        if self.accuracy * self.radius * (self.radius + distance) > MAX_CONTRAST:
            raise ValueError(
                f"accuracy * radius * (radius + distance) must be at most {MAX_CONTRAST:g}, got "
                f"accuracy={self.accuracy:g} and radius={self.radius:g} at distance {distance:g}"
            )

    def run(self, landscape: Landscape, chains: Chains, timetable: Timetable) -> None:
        outcome = _run_fictitious(landscape, (self.accuracy, self.radius), chains, timetable)
        self._report(landscape, outcome)

    def _report(self, landscape: Landscape, outcome: int) -> None:
        landscape.check()
        if outcome == _ABOVE_CEILING:
            raise ValueError(f"landscape paid more than max_payoff={landscape.config.max_payoff}")
        if outcome == _EXHAUSTED:
            raise ValueError(
                f"accuracy={self.accuracy:g} is too high for this landscape: one trial rejected "
                f"{MAX_CANDIDATES:,} candidates. Lower accuracy or radius, or start nearer the peak"
            )


def _single_position(position: ArrayLike, stream: Stream) -> Floats:
    """Check the arguments of a learner's `propose`."""
    if not isinstance(stream, np.ndarray) or stream.dtype != np.uint64 or stream.shape != (1,):
        raise ValueError(f"stream must come from new_stream(seed), got {stream!r}")
    if not stream.flags.writeable:
        raise ValueError("stream is read-only, so it cannot advance: pass a copy of it")
    point = coordinates("position", position)
    if point.ndim != 1 or not 1 <= point.size <= MAX_DIMENSIONS:
        raise ValueError(f"position must be the traits of one artifact, got shape {point.shape}")
    return point


@lru_cache(maxsize=16)
def _quadratic(dimensions: int) -> Landscape:
    return Landscape(ArtifactConfig(dimensions=dimensions))


@inline
def fictitious_trial(
    stream: Stream,
    parameters: Parameters,
    accuracy: float,
    radius: float,
    point: Floats,
    trial: Floats,
) -> int:
    """Fill `trial` and return 0, or return a negative code."""
    direct = accuracy == 0 or (parameters.kind == QUADRATIC and not parameters.exponentiated)
    for _ in range(MAX_CANDIDATES):
        ball_trial(stream, parameters.dimensions, accuracy if direct else 0.0, radius, point, trial)
        if direct:
            return 0
        gap = shortfall(parameters, point, radius, trial)
        if gap < 0:
            return _ABOVE_CEILING
        if failed(parameters) or accuracy * gap <= exponential(stream):
            return 0
    return _EXHAUSTED


@chain_kernel
@inline
def _run_fictitious(
    stream: Stream, parameters: Parameters, learner: tuple[float, float], chain: Chain
) -> int:
    positions, payoffs, _, trial = chain
    accuracy, radius = learner
    outcome = fictitious_trial(stream, parameters, accuracy, radius, positions[0], trial)
    if outcome < 0:
        return outcome
    return int(try_out(stream, parameters, positions, payoffs, 0, trial).adopted)


# For `propose`, which calls them from Python.
_draw_gaussian, _draw_fictitious = kernel(gaussian_trial), kernel(fictitious_trial)

"""Trial-and-error learning: Gaussian trials, drawn towards the optimum by insight."""

import numpy as np
from numpy.typing import ArrayLike

from handaxe.agents.artifact.chains import (
    ArtifactProcess,
    Chain,
    Chains,
    Timetable,
    chain_kernel,
    single_position,
)
from handaxe.envs.artifact.config import Floats, Length, Share
from handaxe.envs.artifact.landscape import Landscape
from handaxe.envs.artifact.rules import Parameters, gaussian_trial, try_out
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.core.settings import settings
from handaxe.envs.streams import Stream


@settings
class TrialAndError(ArtifactProcess):
    """Tries an artifact drawn from N((1 - insight)·x, step_size²) in every trait."""

    step_size: Length = 0.1  # σ
    insight: Share = 0.0  # α: at 0 trials are blind, at 1 they are centred on the optimum

    def propose(self, position: ArrayLike, stream: Stream) -> Floats:
        """The artifact to try next, given the current one as an offset from the optimum."""
        point = single_position(position, stream)
        trial = np.empty_like(point)
        _propose(stream, self.step_size, self.insight, point, trial)
        return trial

    def run(self, landscape: Landscape, chains: Chains, timetable: Timetable) -> None:
        _run(landscape, (self.step_size, self.insight), chains, timetable)


@inline
def _update(
    stream: Stream, parameters: Parameters, learner: tuple[float, float], chain: Chain
) -> int:
    positions, payoffs, _, trial = chain
    step_size, insight = learner
    gaussian_trial(stream, parameters.dimensions, step_size, insight, positions[0], trial)
    return int(try_out(stream, parameters, positions, payoffs, 0, trial).adopted)


_run = chain_kernel(_update)


@kernel
def _propose(
    stream: Stream, step_size: float, insight: float, point: Floats, trial: Floats
) -> None:
    gaussian_trial(stream, point.size, step_size, insight, point, trial)

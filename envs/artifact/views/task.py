"""What the artifact views add to the world: a hidden optimum, and what is seen of a trial."""

import math
from dataclasses import fields
from typing import Any, Literal

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from handaxe.envs.artifact.config import ArtifactConfig, Floats, Spread
from handaxe.envs.artifact.rules import (
    Judgement,
    Parameters,
    gaussian_trial,
    payoff,
    perceived_gain,
    squared_distance,
)
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.core.draws import normal
from handaxe.envs.core.settings import settings
from handaxe.envs.streams import Stream, bits_at, unit

Seen = NDArray[np.float32]  # [individual, input]

TIERS = ("hard", "standard", "easy")
HARD, STANDARD, EASY = range(len(TIERS))
LARGEST = float(np.finfo(np.float32).max)
_SMALLEST = float(np.finfo(np.float32).tiny)

_FAR_AHEAD = np.uint64(10**18)  # a place in a random stream that no episode reaches

# The rows of `points[row, individual, trait]`. POSITION and TRIAL are offsets from the optimum.
# What is shown is never a difference of those, whose rounding would tell how large they are.
POSITION, DISPLACEMENT, CHANGE, TRIAL = range(4)
# The rows of `values[row, individual]`.
PAYOFF, GAIN, DISTANCE = range(3)


@settings
class ArtifactTask:
    """Where the optimum is hidden, and how much of a trial is seen."""

    tier: Literal["hard", "standard", "easy"] = "standard"
    optimum_spread: Spread | None = None  # its standard deviation about the start; 2 if not given
    start_distance: Spread | None = None  # instead: just this far, in a uniform direction

    def __post_init__(self) -> None:
        if self.optimum_spread is not None and self.start_distance is not None:
            raise ValueError("give optimum_spread or start_distance, not both")

    @property
    def start(self) -> tuple[float, bool]:
        """The arguments of `draw_start`."""
        if self.start_distance is not None:
            return self.start_distance, True
        return (2.0 if self.optimum_spread is None else self.optimum_spread), False

    def observation_space(self, dimensions: int, max_step: float = LARGEST) -> Box:
        low = [-LARGEST] * dimensions + [-max_step] * dimensions + [0.0]
        low += [-LARGEST] * {"hard": 0, "standard": 1, "easy": 1 + dimensions}[self.tier]
        high = -np.array(low, np.float32)
        high[2 * dimensions] = 1
        return Box(np.array(low, np.float32), high)


def take_settings(kind: Any, options: dict[str, Any]) -> Any:
    """Make settings of this kind from the options that they have, and remove those."""
    names = [field.name for field in fields(kind) if field.name in options]
    return kind(**{name: options.pop(name) for name in names})


def split_options(options: dict[str, Any]) -> tuple[ArtifactConfig, ArtifactTask]:
    """Share out the keywords of `make`."""
    task, config = take_settings(ArtifactTask, options), ArtifactConfig(**options)
    if config.max_payoff is not None:
        raise ValueError("max_payoff applies only to the process 'fictitious' of improve")
    return config, task


@inline
def draw_start(stream: Stream, scale: float, on_sphere: bool, start: Floats) -> None:
    for trait in range(start.size):
        start[trait] = normal(stream)
    if on_sphere:
        scale /= math.sqrt(squared_distance(start))
    for trait in range(start.size):
        start[trait] *= scale


@inline
def propose(scale: float, action: Floats, points: Floats, index: int) -> None:
    """Fill the CHANGE and the TRIAL that an action asks for, once it is scaled."""
    for trait in range(action.size):
        points[CHANGE, index, trait] = change = scale * action[trait]
        points[TRIAL, index, trait] = points[POSITION, index, trait] + change


@inline
def move_optimum(
    stream: Stream,
    parameters: Parameters,
    drift: float,
    points: Floats,
    values: Floats,
    first: int,
    stop: int,
) -> None:
    """Let the optimum of these individuals drift."""
    step = points[TRIAL, first]
    step[:] = 0.0
    gaussian_trial(stream, step.size, drift, 0.0, step, step)
    for index in range(first, stop):
        for trait in range(step.size):
            points[POSITION, index, trait] += step[trait]
        values[PAYOFF, index] = payoff(parameters, points[POSITION, index])


@inline
def with_secret_luck(stream: Stream, comparison: Judgement) -> Judgement:
    """The same outcome, with other luck that would have led to it.

    The perceived gain shows its luck to many digits. From those of one draw a short search finds
    the stream's state, and so every later error. A sum of two draws cannot be undone in that way.
    """
    adopted, gain, weight, chance, luck = comparison
    share = luck + unit(bits_at(stream[0], _FAR_AHEAD))
    share -= np.floor(share)
    rejected = 1.0 - adopted  # as a number, since a branch on it is mispredicted
    other_luck = rejected * chance + share * abs(rejected - chance)
    return Judgement(adopted, gain, weight, chance, other_luck)


@inline
def show_trial(
    tier: int, sensitivity: float, comparison: Judgement, points: Floats, index: int, seen: Seen
) -> None:
    """Write into `seen[index]` how an individual's trial went."""
    dimensions = points.shape[2]
    seen[index, 2 * dimensions] = comparison.adopted
    if tier != HARD:
        gain = perceived_gain(sensitivity, comparison)
        size = min(max(abs(gain), _SMALLEST), LARGEST)  # so that a float32 keeps its sign
        seen[index, 2 * dimensions + 1] = math.copysign(size, gain) if gain else 0.0


@inline
def show_move(points: Floats, index: int, seen: Seen) -> None:
    """Show the change, and add it to the displacement if `show_trial` has shown it adopted."""
    dimensions = points.shape[2]
    adopted = seen[index, 2 * dimensions]
    for trait in range(dimensions):
        seen[index, dimensions + trait] = change = points[CHANGE, index, trait]
        moved = points[DISPLACEMENT, index, trait] + adopted * change
        points[DISPLACEMENT, index, trait] = seen[index, trait] = moved


@inline
def show_place(tier: int, points: Floats, values: Floats, index: int, seen: Seen) -> None:
    """Write into `seen[index]` what the tier shows of the optimum, and note its distance."""
    dimensions = points.shape[2]
    values[DISTANCE, index] = math.sqrt(squared_distance(points[POSITION, index]))
    if tier == EASY:
        for trait in range(dimensions):
            seen[index, 2 * dimensions + 2 + trait] = points[POSITION, index, trait]


@inline
def begin_at(tier: int, points: Floats, values: Floats, index: int, seen: Seen) -> None:
    """Begin an episode at an individual's POSITION, whose PAYOFF has been filled in."""
    points[DISPLACEMENT, index, :] = 0.0
    values[GAIN, index] = 0.0
    seen[index, :] = 0.0
    show_place(tier, points, values, index, seen)

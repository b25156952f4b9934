"""`scaled=True`: actions and observations that suit a network. They hold the same information.

An observation is the move that was made, the action, 1 if that was adopted or -1 if not, and what
else the tier shows, squashed. All lie from -1 to 1.
"""

import math

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.artifact.config import Floats
from handaxe.envs.artifact.views.task import Seen
from handaxe.envs.compiler.kernels import kernel

TYPICAL_SQUARE = 4.0  # the usual squared error of a trait at the start, which is rewarded with -1
_HALF_WAY = 2.0  # the gain or offset that is shown as 1/2


@kernel
def onto_ball(actions: Floats, changes: Floats) -> None:
    """Shrink each action until it is as long as its largest element.

    That maps the cube of actions onto the ball of changes, one to one.
    """
    for index in range(actions.shape[0]):
        largest = squared = 0.0
        for trait in range(actions.shape[1]):
            value = actions[index, trait]
            largest, squared = max(largest, abs(value)), squared + value * value
        scale = largest / math.sqrt(squared) if squared > 0 else 0.0
        for trait in range(actions.shape[1]):
            changes[index, trait] = scale * actions[index, trait]


def onto_cube(changes: Floats) -> Floats:
    """The actions that make these changes, which are in units of `max_step`."""
    largest = np.maximum(np.abs(changes).max(axis=1, keepdims=True), 1e-300)
    stretch = np.linalg.norm(changes, axis=1, keepdims=True) / largest
    return np.asarray(np.clip(changes * stretch, -1, 1))


def unsquashed(shown: Floats) -> Floats:
    return np.asarray(_HALF_WAY * shown / (1 - np.abs(shown)))


@kernel
def show_scaled(
    chosen: NDArray[np.bool_], actions: Floats, changes: Floats, seen: Seen, shown: Seen
) -> None:
    """Fill `shown` from the plain observations in `seen`."""
    dimensions = actions.shape[1]
    for index in range(chosen.size):
        if chosen[index]:
            adopted = seen[index, 2 * dimensions]
            for trait in range(dimensions):
                shown[index, trait] = adopted * changes[index, trait]
                shown[index, dimensions + trait] = actions[index, trait]
            shown[index, 2 * dimensions] = 2 * adopted - 1
            for place in range(2 * dimensions + 1, seen.shape[1]):
                shown[index, place] = seen[index, place] / (_HALF_WAY + abs(seen[index, place]))

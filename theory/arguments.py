"""Arguments that many predictions take: arrays of numbers, and axes to draw on."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.artifact.config import MAX_LENGTH

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Floats = NDArray[np.float64]


def numbers(name: str, value: Any, low: float = 0, high: float = 1e100) -> Floats:
    """A number, or an array of them, from `low` to `high`."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must have rows of one length") from error
    if array.dtype.kind not in "iuf":
        raise ValueError(f"{name} must be numeric, got {value!r}")
    array = array.astype(np.float64)
    wrong = array[~((low <= array) & (array <= high))]
    if wrong.size:
        raise ValueError(f"{name} must be from {low:g} to {high:g}, got {wrong[0]:g}")
    return array


def counts(name: str, value: Any) -> NDArray[np.int64]:
    array = numbers(name, value, 0, 1e15)
    if (array % 1).any():
        raise ValueError(f"{name} must be whole, got {value!r}")
    return array.astype(np.int64)


def distances(name: str, value: Any) -> Floats:
    return numbers(name, value, 0, MAX_LENGTH)


def axes_or_new(ax: "Axes | None") -> "Axes":
    """The caller's axes, or those of a new pyplot figure, which a notebook shows."""
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1] if ax is None else ax

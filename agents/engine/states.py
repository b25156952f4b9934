"""Checks of what comes back into a learner from outside: saved states, migrants and pickles."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.lanes import aligned_zeros
from handaxe.envs.core.arrays import Arrays, copy_into
from handaxe.envs.core.checks import span

Ranges = Mapping[str, tuple[float, float]]


def checked_arrays(
    like: Arrays, given: Mapping[str, NDArray[Any]], ranges: Ranges | None = None
) -> Arrays:
    """`like`, overwritten with `given`, whose numbers must be in their ranges, or else finite."""
    copy_into(like, {name: np.asarray(array) for name, array in given.items()})
    for name, array in like.items():
        good, wanted = np.isfinite(array), "finite numbers"
        if ranges and name in ranges:
            low, high = ranges[name]
            good, wanted = (low <= array) & (array <= high), f"numbers {span(low, high)}"
        if not good.all():
            raise ValueError(f"the saved {name} must hold {wanted}, got {array[~good].flat[0]}")
    # With Adam's usual rates of decay, no gradients can take the first moment this far.
    if "exp_avg" in like and (abs(like["exp_avg"]) > 8 * like["exp_avg_sq"] ** 0.5 + 1e-15).any():
        raise ValueError("the saved exp_avg is too large for the saved exp_avg_sq")
    return like


def upgraded_state(arrays: Mapping[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]]:
    """Formats 1 and 2 hold six words of a NumPy generator, one of which now seeds the stream."""
    if np.shape(arrays.get("generator", ())) != (6,):
        return arrays
    rest = {name: array for name, array in arrays.items() if name != "generator"}
    return rest | {"stream": arrays["generator"][1:2]}


def writable(value: Any) -> Any:
    """`value`, with copies of the arrays in it that are read-only, as Ray and Dask deliver them."""
    if isinstance(value, np.ndarray) and not (value.flags.writeable and value.flags.aligned):
        copy = aligned_zeros(value.shape, value.dtype)
        copy[...] = value
        return copy
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(writable, value))
    if type(value) is dict:
        return {name: writable(item) for name, item in value.items()}
    return value

"""The saving of a learner, and checks of what comes back: saved states, migrants and pickles."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.protocol import LearnerSpec
from handaxe.envs.compiler.lanes import aligned_zeros
from handaxe.envs.core.arrays import Arrays, checked_slots, copy_into
from handaxe.envs.core.checks import span
from handaxe.envs.streams import Stream

Ranges = Mapping[str, tuple[float, float]]
Slots = NDArray[np.int64]


class SavedArrays:
    """`Portable` for all our learners. A subclass gives `_arrays`, or `_read` and `_write`."""

    spec: LearnerSpec
    stream: Stream
    ranges: Ranges | None = None

    def get_state(self) -> Arrays:
        return self._read_all() | {"stream": self.stream.copy()}

    def set_state(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        checked = checked_arrays(SavedArrays.get_state(self), upgraded_state(arrays), self.ranges)
        self.stream[:] = checked.pop("stream")
        self._write_all(checked)

    def get_brains(self, slots: Slots) -> Arrays:
        return self._read(checked_slots("slots", slots, self.spec.slots))

    def set_brains(self, slots: Slots, brains: Mapping[str, NDArray[Any]]) -> None:
        slots = checked_slots("slots", slots, self.spec.slots)
        self._write(slots, checked_arrays(self._read(slots), brains, self.ranges))

    def forget(self, slots: Slots) -> None:
        slots = checked_slots("slots", slots, self.spec.slots)
        self._write(slots, self._inborn(self._read(slots)))

    def _inborn(self, brains: Arrays) -> Arrays:
        """These brains as they were at birth."""
        return {name: np.zeros_like(array) for name, array in brains.items()}

    def _arrays(self) -> Arrays:
        """Views of all that the brains keep."""
        raise NotImplementedError

    def _index(self, name: str, slots: Slots) -> Any:
        return slots

    def _read(self, slots: Slots) -> Arrays:
        return {name: array[self._index(name, slots)] for name, array in self._arrays().items()}

    def _write(self, slots: Slots, brains: Arrays) -> None:
        for name, array in self._arrays().items():
            array[self._index(name, slots)] = brains[name]

    def _read_all(self) -> Arrays:
        return self._read(np.arange(self.spec.slots))

    def _write_all(self, brains: Arrays) -> None:
        self._write(np.arange(self.spec.slots), brains)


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

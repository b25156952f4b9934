"""What Python must see to before and after a kernel steps a world."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import raise_kept
from handaxe.envs.foraging.state import OBITUARIES, World

if TYPE_CHECKING:
    from handaxe.envs.foraging.hooks.linking import Hooks


class KernelCalls:
    """A `with` block that explains the errors of parts, and moves obituaries to the `shelf`."""

    def __init__(
        self, core: World, hooks: "Hooks | None", shelf: list[NDArray[np.float64]]
    ) -> None:
        self._core, self._hooks, self._shelf = core, hooks, shelf
        # Environments come through here in every step, and these are quicker to read than arrays.
        self._running, self._watcher = core.parts.running.data, core.parts.watcher.data
        self._tally = core.tally.data

    def __enter__(self) -> None:
        if self._running[0]:
            raise ValueError("a part failed in the middle of a step, so this world cannot go on")

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is not None:
            if self._hooks and self._running[0] and isinstance(error, Exception):
                raise self._hooks.explained(error, self._running[0]) from None
            return
        if self._tally[OBITUARIES]:
            self.shelve_obituaries()
        if self._watcher[1]:
            raise_kept(self._core.parts.watcher[1:])
        if self._hooks:
            self._hooks.check_arrays()

    def shelve_obituaries(self) -> None:
        """Empty the kernels' buffer, so that the next step has room."""
        self._shelf.append(self._core.obituaries[: self._tally[OBITUARIES]].copy())
        self._tally[OBITUARIES] = 0

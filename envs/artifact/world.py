"""The array core: one artifact in each slot, changed by trials that the caller proposes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from handaxe.envs.artifact.config import ArtifactConfig, Floats, coordinates
from handaxe.envs.artifact.landscape import Landscape
from handaxe.envs.artifact.rules import Parameters, drift, payoff, try_out
from handaxe.envs.compiler.kernels import kernel
from handaxe.envs.core.arrays import Arrays, copy_into
from handaxe.envs.streams import Seed, Stream, seed_sequence


def new_streams(seed: Seed, count: int) -> Stream:
    """One stream a row. A row does not depend on how many there are."""
    words = seed_sequence(seed).generate_state(count, np.uint64)
    return words.astype(np.uint64, copy=False).reshape(count, 1)


class ArtifactWorld:
    """Independent individuals, each of whom keeps or drops a new artifact by the logit rule.

    Positions and trials are offsets from the optimum. If that drifts, each slot has its own.
    """

    def __init__(self, config: ArtifactConfig, positions: ArrayLike, seed: Seed = None) -> None:
        self._landscape = Landscape(config)
        points = coordinates("positions", positions)
        if points.shape[1:] != (config.dimensions,):
            raise ValueError(
                f"positions must have the shape (slots, {config.dimensions}), got {points.shape}"
            )
        self._state: Arrays = {
            "streams": new_streams(seed, len(points)),
            "positions": points,
            "payoffs": self._landscape.payoffs(points),
        }

    def __repr__(self) -> str:
        return (
            f"<ArtifactWorld: {len(self.positions):,} artifacts, {self.config.dimensions} traits>"
        )

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._state = self.get_state()  # arrays may have come in read-only buffers

    @property
    def config(self) -> ArtifactConfig:
        return self._landscape.config

    @property
    def landscape(self) -> Landscape:
        return self._landscape

    @property
    def positions(self) -> Floats:
        """[slot, trait]"""
        return self._state["positions"]

    @property
    def payoffs(self) -> Floats:
        """[slot]"""
        return self._state["payoffs"]

    @property
    def streams(self) -> Stream:
        return self._state["streams"]

    @property
    def distances(self) -> Floats:
        return np.asarray(np.linalg.norm(self.positions, axis=1))

    def step(self, trials: ArrayLike) -> NDArray[np.bool_]:
        """Let each slot try out its row of `trials`, and return which of them adopted it."""
        points = coordinates("trials", trials)
        if points.shape != self.positions.shape:
            raise ValueError(
                f"trials must have the shape {self.positions.shape}, got {points.shape}"
            )
        adopted = np.empty(len(points), dtype=np.bool_)
        self._landscape.run(_step, tuple(self._state.values()), points, adopted)
        return adopted

    def get_state(self) -> Arrays:
        """Copies of the arrays that, with the config, fix the future."""
        return {name: array.copy() for name, array in self._state.items()}

    def set_state(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Continue from what `get_state` returned. A state that is refused changes nothing."""
        taken = self.get_state()
        copy_into(taken, {name: np.asarray(array) for name, array in state.items()})
        self._landscape.check_saved(taken["positions"], taken["payoffs"])
        copy_into(self._state, taken)


@kernel
def _step(
    parameters: Parameters,
    trials: Floats,
    adopted: NDArray[np.bool_],
    streams: Stream,
    positions: Floats,
    payoffs: Floats,
) -> None:
    for slot in range(payoffs.size):
        stream = streams[slot]
        adopted[slot] = try_out(stream, parameters, positions, payoffs, slot, trials[slot]).adopted
        if parameters.optimum_drift > 0:
            drift(stream, parameters, positions[slot])
            payoffs[slot] = payoff(parameters, positions[slot])

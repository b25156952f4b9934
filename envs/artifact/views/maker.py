"""`Artifact-v0` and `ArtifactDiscrete-v0`: improve one artifact by noisy comparisons."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from handaxe.envs.artifact.config import ArtifactConfig, Floats, length
from handaxe.envs.artifact.landscape import Landscape
from handaxe.envs.artifact.views.scaled import TYPICAL_SQUARE, onto_ball, show_scaled
from handaxe.envs.artifact.views.scene import ArtifactScene
from handaxe.envs.artifact.views.stepping import (
    DONE,
    DRIFT,
    MAX_STEP,
    SENSITIVITY,
    START,
    TRIAL_PAYOFF,
    begin_all,
    first_bad,
    spell_out,
    spell_out_all,
    step_all,
    widen,
)
from handaxe.envs.artifact.views.task import (
    DISPLACEMENT,
    DISTANCE,
    GAIN,
    PAYOFF,
    POSITION,
    TIERS,
    ArtifactTask,
    split_options,
)
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import fits_in_memory, flag
from handaxe.envs.interfaces.batch import Mask, Observations, SingleView
from handaxe.envs.interfaces.configurable import Keywords
from handaxe.envs.interfaces.display import Scene
from handaxe.envs.interfaces.inputs import many_choices, numbers, one_choice
from handaxe.envs.interfaces.vector import VectorView
from handaxe.envs.streams import seed_sequence

_ONLY = np.ones(1, np.bool_)


class Artifacts:
    """A `Batch` of artifacts, each with an optimum of its own."""

    variable: Mapping[str, int] = {
        "max_step": MAX_STEP,
        "sensitivity": SENSITIVITY,
        "optimum_drift": DRIFT,
        "optimum_spread": START,
    }

    def __init__(
        self, count: int, /, max_step: float = 0.5, scaled: bool = False, **options: Any
    ) -> None:
        self.config, self.task = split_options(options)
        self.count, self.max_step = count, length("max_step", max_step)
        dimensions = self.config.dimensions
        self.scaled = flag("scaled", scaled)
        fits_in_memory(140 * count * (dimensions + 1), num_envs=count, dimensions=dimensions)
        self.landscape = Landscape(self.config)
        space = self.task.observation_space(dimensions, self.max_step)
        self.observation_space: Space[Any] = Box(-1, 1, space.shape) if scaled else space
        self.action_space: Space[Any] = Box(-1, 1, (dimensions,), np.float32)
        self._tier = TIERS.index(self.task.tier)
        self._streams = np.zeros((count, 2, 1), np.uint64)
        self._points = np.zeros((4, count, dimensions))
        self._values = np.zeros((3, count))
        self._seen = np.zeros((count, *space.shape), np.float32)
        self._state = self._streams, self._points, self._values, self._seen
        self._actions = np.zeros((count, dimensions))
        self._trials = np.zeros((count, TRIAL_PAYOFF + 1))
        shared = max_step, self.config.sensitivity, self.config.optimum_drift, self.task.start[0]
        self._settings = np.tile(np.array(shared, np.float64), (count, 1))
        self._changes = np.zeros_like(self._actions)  # in units of max_step, if `scaled`
        self._shown = np.zeros_like(self._seen) if scaled else self._seen

    @property
    def offsets(self) -> Floats:
        """Each artifact less its optimum: the positions of an `ArtifactWorld`."""
        return np.array(self._points[POSITION])

    def seed(self, index: int, seed: int) -> None:
        self._streams[index, :, 0] = seed_sequence(seed).generate_state(2, np.uint64)

    def adjust(self, index: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._settings[index, self.variable[name]] = value

    def begin(self, chosen: Mask) -> None:
        self._place(chosen)
        if self.scaled:
            self._actions[chosen] = self._changes[chosen] = 0
            show_scaled(chosen, self._actions, self._changes, self._seen, self._shown)
            self._shown[chosen, 2 * self.config.dimensions] = 0  # nothing was refused

    def step(self, actions: NDArray[Any], active: Mask) -> Floats:
        self._take_all(actions)
        if (bad := self._advance(active)) != DONE:
            raise self._refusal(bad, f"the action of env {bad}")
        values = self._values
        return np.where(active, self._reward(values[PAYOFF], values[GAIN], values[DISTANCE]), 0.0)

    def step_one(self, action: Any) -> tuple[Observations, float, dict[str, Any]]:
        self._take(action)
        if self._advance(_ONLY) != DONE:
            raise self._refusal(0, "action")
        value, gain, distance = self._values.ravel().tolist()
        info = {"distance": distance, "payoff": value}
        return self._shown[0].copy(), self._reward(value, gain, distance), info

    def observations(self) -> Observations:
        return self._shown.copy()

    def infos(self) -> Arrays:
        return {"distance": self._values[DISTANCE].copy(), "payoff": self._values[PAYOFF].copy()}

    def scene(self, index: int) -> Scene:
        points = self._points[:, index].copy()
        return ArtifactScene(points[POSITION][None], points[POSITION] - points[DISPLACEMENT])

    def _place(self, chosen: Mask) -> None:
        on_sphere = self.task.start[1]
        self.landscape.run(begin_all, self._state, self._tier, self._settings, on_sphere, chosen)

    def _advance(self, active: Mask) -> int:
        """Act on `_actions`, unless one is bad. Then return its index."""
        if (bad := first_bad(self._actions, active)) != DONE:
            return bad
        if self.scaled:
            onto_ball(self._actions, self._changes)
            self._try(self._changes, active)
            show_scaled(active, self._actions, self._changes, self._seen, self._shown)
        else:
            self._try(self._actions, active)
        return DONE

    def _try(self, changes: Floats, active: Mask) -> None:
        arguments = self._tier, self._settings, changes, active, self._trials
        self.landscape.run(step_all, self._state, *arguments)

    def _reward(self, payoff: Any, gain: Any, distance: Any) -> Any:
        if self.scaled:
            return distance * distance / (-TYPICAL_SQUARE * self.config.dimensions)
        return gain

    def _take_all(self, actions: NDArray[Any]) -> None:
        if actions.dtype == np.float32 and actions.flags.carray:
            widen(actions, self._actions)
        else:
            self._actions[:] = actions

    def _take(self, action: Any) -> None:
        self._actions[0] = numbers("action", action, (self.config.dimensions,))

    def _refusal(self, index: int, name: str) -> ValueError:
        trait = np.argmin(np.abs(self._actions[index]) <= 1)
        value = self._actions[index, trait]
        return ValueError(f"{name} must hold numbers from -1 to 1, got {value} at index {trait}")


class DiscreteArtifacts(Artifacts):
    """Action 0 proposes no change, 2i + 1 raises trait i by a whole step, and 2i + 2 lowers it."""

    def __init__(
        self, count: int, /, max_step: float = 0.5, scaled: bool = False, **options: Any
    ) -> None:
        super().__init__(count, max_step, scaled, **options)
        self._choices = 2 * self.config.dimensions + 1
        self.action_space = Discrete(self._choices)

    def _take_all(self, actions: NDArray[Any]) -> None:
        spell_out_all(many_choices(actions, self._choices, "env {}".format), self._actions)

    def _take(self, action: Any) -> None:
        checked = one_choice(action, self._choices)
        self._actions.fill(0)
        spell_out(checked, self._actions, 0)


class ArtifactEnv(SingleView):
    """Takes `max_step`, `scaled`, and the fields of `ArtifactTask` and `ArtifactConfig`."""

    keywords = Keywords(Artifacts, config=ArtifactConfig, task=ArtifactTask)


class ArtifactVectorEnv(VectorView):
    keywords = ArtifactEnv.keywords


class ArtifactDiscreteEnv(SingleView):
    keywords = Keywords(DiscreteArtifacts, config=ArtifactConfig, task=ArtifactTask)


class ArtifactDiscreteVectorEnv(VectorView):
    keywords = ArtifactDiscreteEnv.keywords

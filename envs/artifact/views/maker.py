"""`Artifact-v0` and `ArtifactDiscrete-v0`: improve one artifact by noisy comparisons."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from handaxe.envs.artifact.config import ArtifactConfig, Floats, length
from handaxe.envs.artifact.landscape import Landscape
from handaxe.envs.artifact.rules import (
    Judgement,
    Parameters,
    adopt,
    compare,
    payoff,
    payoff_gain,
    squared_distance,
)
from handaxe.envs.artifact.views.scaled import TYPICAL_SQUARE, onto_ball, show_scaled
from handaxe.envs.artifact.views.scene import ArtifactScene
from handaxe.envs.artifact.views.task import (
    DISPLACEMENT,
    DISTANCE,
    GAIN,
    PAYOFF,
    POSITION,
    TIERS,
    TRIAL,
    ArtifactTask,
    begin_at,
    draw_start,
    move_optimum,
    propose,
    show_move,
    show_place,
    show_trial,
    split_options,
    with_secret_luck,
)
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.lanes import where
from handaxe.envs.compiler.pinning import of_width
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import fits_in_memory, flag
from handaxe.envs.interfaces.batch import Mask, Observations, SingleView
from handaxe.envs.interfaces.configurable import Keywords
from handaxe.envs.interfaces.display import Scene
from handaxe.envs.interfaces.inputs import many_choices, numbers, one_choice
from handaxe.envs.interfaces.vector import VectorView
from handaxe.envs.streams import Stream, seed_sequence

_CHOICES, _OPTIMA = range(2)  # an artifact's two streams; the first is that of an ArtifactWorld
_ONLY = np.ones(1, np.bool_)
_USUAL_TRAITS = ArtifactConfig.dimensions
_DONE = -1  # in place of the index of a bad action
# The columns of `settings[artifact, column]`, which `vary` can make differ between artifacts.
MAX_STEP, _SENSITIVITY, _DRIFT, _START = range(4)
# A row of `trials` is a `Judgement`, and then what the trial pays.
TRIAL_GAIN, TRIAL_PAYOFF = Judgement._fields.index("gain"), len(Judgement._fields)
# A step makes short passes over so many artifacts, whose work the processor can then overlap.
BLOCK = 32


class Artifacts:
    """A `Batch` of artifacts, each with an optimum of its own."""

    variable: Mapping[str, int] = {
        "max_step": MAX_STEP,
        "sensitivity": _SENSITIVITY,
        "optimum_drift": _DRIFT,
        "optimum_spread": _START,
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
        if (bad := self._advance(active)) != _DONE:
            raise self._refusal(bad, f"the action of env {bad}")
        values = self._values
        return np.where(active, self._reward(values[PAYOFF], values[GAIN], values[DISTANCE]), 0.0)

    def step_one(self, action: Any) -> tuple[Observations, float, dict[str, Any]]:
        self._take(action)
        if self._advance(_ONLY) != _DONE:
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
        self.landscape.run(_begin, self._state, self._tier, self._settings, on_sphere, chosen)

    def _advance(self, active: Mask) -> int:
        """Act on `_actions`, unless one is bad. Then return its index."""
        if (bad := _first_bad(self._actions, active)) != _DONE:
            return bad
        if self.scaled:
            onto_ball(self._actions, self._changes)
            self._try(self._changes, active)
            show_scaled(active, self._actions, self._changes, self._seen, self._shown)
        else:
            self._try(self._actions, active)
        return _DONE

    def _try(self, changes: Floats, active: Mask) -> None:
        arguments = self._tier, self._settings, changes, active, self._trials
        self.landscape.run(_step, self._state, *arguments)

    def _reward(self, payoff: Any, gain: Any, distance: Any) -> Any:
        if self.scaled:
            return distance * distance / (-TYPICAL_SQUARE * self.config.dimensions)
        return gain

    def _take_all(self, actions: NDArray[Any]) -> None:
        if actions.dtype == np.float32 and actions.flags.carray:
            _widen(actions, self._actions)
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
        _spell_out_all(many_choices(actions, self._choices, "env {}".format), self._actions)

    def _take(self, action: Any) -> None:
        checked = one_choice(action, self._choices)
        self._actions.fill(0)
        _spell_out(checked, self._actions, 0)


class ArtifactEnv(SingleView):
    """Takes `max_step`, `scaled`, and the fields of `ArtifactTask` and `ArtifactConfig`."""

    keywords = Keywords(Artifacts, config=ArtifactConfig, task=ArtifactTask)


class ArtifactVectorEnv(VectorView):
    keywords = ArtifactEnv.keywords


class ArtifactDiscreteEnv(SingleView):
    keywords = Keywords(DiscreteArtifacts, config=ArtifactConfig, task=ArtifactTask)


class ArtifactDiscreteVectorEnv(VectorView):
    keywords = ArtifactDiscreteEnv.keywords


@kernel
def _widen(given: NDArray[np.float32], actions: Floats) -> None:
    """NumPy converts one number at a time."""
    narrow, wide = given.flat, actions.flat
    for place in range(given.size):
        wide[place] = narrow[place]


@kernel
def _first_bad(actions: Floats, active: Mask) -> int:
    """The index of the first action that is out of bounds, or -1."""
    if not _in_bounds(actions):
        for index in range(active.size):
            if active[index] and not _in_bounds(actions[index]):
                return index
    return _DONE


@inline
def _in_bounds(actions: Floats) -> bool:
    bad, flat = 0, actions.flat
    for place in range(actions.size):
        bad += not abs(flat[place]) <= 1
    return bad == 0


@inline
def _spell_out(choice: int, actions: Floats, index: int) -> None:
    if choice:
        actions[index, (choice - 1) // 2] = choice % 2 * 2 - 1


@inline
def _keep(comparison: Judgement, rows: Floats, index: int) -> None:
    row = rows[index]
    row[0], row[1], row[2], row[3], row[4] = comparison


@inline
def _kept(rows: Floats, index: int) -> Judgement:
    row = rows[index]
    return Judgement(row[0] > 0, row[1], row[2], row[3], row[4])


@kernel
def _spell_out_all(choices: NDArray[np.int64], actions: Floats) -> None:
    flat = actions.flat
    for place in range(actions.size):
        flat[place] = 0.0
    for index in range(choices.size):
        _spell_out(choices[index], actions, index)


@kernel
def _begin(
    parameters: Parameters,
    tier: int,
    settings: Floats,
    on_sphere: bool,
    chosen: Mask,
    streams: Stream,
    points: Floats,
    values: Floats,
    seen: Observations,
) -> None:
    for index in range(chosen.size):
        if chosen[index]:
            scale = settings[index, _START]
            draw_start(streams[index, _OPTIMA], scale, on_sphere, points[POSITION, index])
            values[PAYOFF, index] = payoff(parameters, points[POSITION, index])
            begin_at(tier, points, values, index, seen)


@kernel
def _step(
    parameters: Parameters,
    tier: int,
    settings: Floats,
    actions: Floats,
    active: Mask,
    trials: Floats,
    streams: Stream,
    points: Floats,
    values: Floats,
    seen: Observations,
) -> None:
    rest = parameters, tier, settings, trials, streams, values, seen
    for first in range(0, active.size, BLOCK):
        # An index without a sign needs no test for counting from the end.
        block = range(np.uint64(first), np.uint64(min(first + BLOCK, active.size)))
        # Loops over a known number of traits are unrolled.
        if actions.shape[1] == _USUAL_TRAITS:
            known_actions = of_width(actions, _USUAL_TRAITS)
            _step_block(block, active, known_actions, of_width(points, _USUAL_TRAITS), *rest)
        else:
            _step_block(block, active, actions, points, *rest)


@inline
def _step_block(
    block: range,
    active: Mask,
    actions: Floats,
    points: Floats,
    parameters: Parameters,
    tier: int,
    settings: Floats,
    trials: Floats,
    streams: Stream,
    values: Floats,
    seen: Observations,
) -> None:
    propose_all(block, active, settings, actions, trials, points)
    for index in block:
        if active[index]:
            trial, held = points[TRIAL, index], points[POSITION, index]
            trials[index, TRIAL_PAYOFF] = value = payoff(parameters, trial)
            gain = payoff_gain(parameters, trial, value, held, values[PAYOFF, index])
            trials[index, TRIAL_GAIN] = gain
    decide(block, active, settings, trials, streams, points, values)
    for index in block:
        if active[index] and settings[index, _DRIFT] > 0:
            stream, drift = streams[index, _CHOICES], settings[index, _DRIFT]
            only: Any = np.int64(index)
            move_optimum(stream, parameters, drift, points, values, only, only + 1)
    show(block, active, tier, settings, trials, points, values, seen)


@inline
def propose_all(
    block: range, active: Mask, settings: Floats, actions: Floats, room: Floats, points: Floats
) -> None:
    """An action of length 1 or more makes a change of `max_step`."""
    for index in block:
        room[index, 0] = squared_distance(actions[index])
    for index in block:
        room[index, 0] = settings[index, MAX_STEP] / math.sqrt(max(room[index, 0], 1.0))
    for index in block:
        if active[index]:
            propose(room[index, 0], actions[index], points, index)


@inline
def decide(
    block: range,
    active: Mask,
    settings: Floats,
    trials: Floats,
    streams: Stream,
    points: Floats,
    values: Floats,
) -> None:
    """Adopt each TRIAL or not, given its payoff and gain."""
    for index in block:
        if active[index]:
            stream, sensitivity = streams[index, _CHOICES], settings[index, _SENSITIVITY]
            comparison = compare(stream, sensitivity, trials[index, TRIAL_GAIN], 1.0)
            _keep(with_secret_luck(stream, comparison), trials, index)
    for index in block:
        if active[index]:  # a refusal adopts what is held, since a branch would be mispredicted
            adopted, gain, _, _, _ = _kept(trials, index)
            point = points[np.uint64(where(adopted, TRIAL, POSITION)), index]
            value = where(adopted, trials[index, TRIAL_PAYOFF], values[PAYOFF, index])
            adopt(points[POSITION], values[PAYOFF], index, point, value)
            values[GAIN, index] = where(adopted, gain, 0.0)


@inline
def show(
    block: range,
    active: Mask,
    tier: int,
    settings: Floats,
    trials: Floats,
    points: Floats,
    values: Floats,
    seen: Observations,
) -> None:
    for index in block:
        if active[index]:
            sensitivity = settings[index, _SENSITIVITY]
            show_trial(tier, sensitivity, _kept(trials, index), points, index, seen)
    for index in block:
        if active[index]:
            show_move(points, index, seen)
            show_place(tier, points, values, index, seen)

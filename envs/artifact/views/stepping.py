"""The kernels that begin and step a batch of artifacts, for `maker.py` and `rugged.py`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.artifact.config import ArtifactConfig, Floats
from handaxe.envs.artifact.rules import (
    Judgement,
    Parameters,
    adopt,
    compare,
    payoff,
    payoff_gain,
    squared_distance,
)
from handaxe.envs.artifact.views.task import (
    GAIN,
    PAYOFF,
    POSITION,
    TRIAL,
    begin_at,
    draw_start,
    move_optimum,
    propose,
    show_move,
    show_place,
    show_trial,
    with_secret_luck,
)
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.lanes import where
from handaxe.envs.compiler.pinning import of_width
from handaxe.envs.interfaces.batch import Mask, Observations
from handaxe.envs.streams import Stream

_CHOICES, _OPTIMA = range(2)  # an artifact's two streams; the first is that of an ArtifactWorld
_USUAL_TRAITS = ArtifactConfig.dimensions
DONE = -1  # in place of the index of a bad action
# The columns of `settings[artifact, column]`, which `vary` can make differ between artifacts.
MAX_STEP, SENSITIVITY, DRIFT, START = range(4)
# A row of `trials` is a `Judgement`, and then what the trial pays.
TRIAL_GAIN, TRIAL_PAYOFF = Judgement._fields.index("gain"), len(Judgement._fields)
# A step makes short passes over so many artifacts, whose work the processor can then overlap.
BLOCK = 32


@kernel
def widen(given: NDArray[np.float32], actions: Floats) -> None:
    """NumPy converts one number at a time."""
    narrow, wide = given.flat, actions.flat
    for place in range(given.size):
        wide[place] = narrow[place]


@kernel
def first_bad(actions: Floats, active: Mask) -> int:
    """The index of the first action that is out of bounds, or -1."""
    if not _in_bounds(actions):
        for index in range(active.size):
            if active[index] and not _in_bounds(actions[index]):
                return index
    return DONE


@inline
def _in_bounds(actions: Floats) -> bool:
    bad, flat = 0, actions.flat
    for place in range(actions.size):
        bad += not abs(flat[place]) <= 1
    return bad == 0


@inline
def spell_out(choice: int, actions: Floats, index: int) -> None:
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
def spell_out_all(choices: NDArray[np.int64], actions: Floats) -> None:
    flat = actions.flat
    for place in range(actions.size):
        flat[place] = 0.0
    for index in range(choices.size):
        spell_out(choices[index], actions, index)


@kernel
def begin_all(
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
            scale = settings[index, START]
            draw_start(streams[index, _OPTIMA], scale, on_sphere, points[POSITION, index])
            values[PAYOFF, index] = payoff(parameters, points[POSITION, index])
            begin_at(tier, points, values, index, seen)


@kernel
def step_all(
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
        if active[index] and settings[index, DRIFT] > 0:
            stream, drift = streams[index, _CHOICES], settings[index, DRIFT]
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
            stream, sensitivity = streams[index, _CHOICES], settings[index, SENSITIVITY]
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
            sensitivity = settings[index, SENSITIVITY]
            show_trial(tier, sensitivity, _kept(trials, index), points, index, seen)
    for index in block:
        if active[index]:
            show_move(points, index, seen)
            show_place(tier, points, values, index, seen)

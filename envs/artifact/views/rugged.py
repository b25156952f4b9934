"""`artifact-rugged`: an artifact of two traits, on a landscape that is new in each episode.

The landscape is a sum of plane waves with Gaussian weights, and repeats every `PERIOD` in each
trait. It is scaled so that its highest peak pays 0, and its mean is `-HEIGHT`.
"""

import cmath
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from handaxe.envs.artifact.config import Floats
from handaxe.envs.artifact.views.maker import Artifacts
from handaxe.envs.artifact.views.stepping import (
    MAX_STEP,
    TRIAL_GAIN,
    TRIAL_PAYOFF,
    decide,
    propose_all,
    show,
)
from handaxe.envs.artifact.views.task import (
    DISPLACEMENT,
    PAYOFF,
    POSITION,
    STANDARD,
    TRIAL,
    begin_at,
)
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.lanes import WIDTH, Lanes, aligned_zeros, in_lane, load, padded, spread
from handaxe.envs.core.checks import fits_in_memory
from handaxe.envs.interfaces.batch import Mask, Observations, SingleView
from handaxe.envs.interfaces.configurable import Keywords
from handaxe.envs.interfaces.drawing import BLUE, BOARD, INK, MARGIN, PANEL, TOP, VERMILION, Sheet
from handaxe.envs.interfaces.vector import VectorView
from handaxe.envs.streams import Stream

Weights = NDArray[np.complex128]

PERIOD, HEIGHT = 16.0, 8.0
_MOST = 6  # crests of one wave in a period
# The crests of each wave along the two traits. A wave and its opposite count once.
CRESTS = np.array(
    [
        (across, up)
        for across in range(_MOST + 1)
        for up in range(-_MOST, _MOST + 1)
        if (across, up) > (0, 0) and math.hypot(across, up) <= _MOST
    ]
)
_SLOWEST = 2 * math.pi / PERIOD
WAVES = _SLOWEST * CRESTS
_WAVE_AT = np.full((_MOST + 1, 2 * _MOST + 1), -1)  # [crests across, _MOST + crests up]
_WAVE_AT[CRESTS[:, 0], _MOST + CRESTS[:, 1]] = range(len(CRESTS))
# The search for the peak starts on a grid. By Bernstein's inequality, the place nearest to the peak
# falls short of it by less than this share of the largest height or depth.
_SIDE, _SHORTFALL = 64, 0.1


class RuggedArtifacts(Artifacts):
    """A `Batch`. Positions are offsets from a highest peak, and the start is uniformly random."""

    variable: Mapping[str, int] = {"max_step": MAX_STEP}

    def __init__(self, count: int, /, max_step: float = 0.5) -> None:
        fits_in_memory(2000 * count, num_envs=count)
        super().__init__(count, max_step, scaled=True, dimensions=2)
        # [group of lanes, (wave, real or imaginary), lane]
        self._weights = aligned_zeros((padded(count) // WIDTH, 2 * len(WAVES), WIDTH), float)
        self._room = aligned_zeros((2, WIDTH), float)

    def _place(self, chosen: Mask) -> None:
        for index in np.flatnonzero(chosen):
            generator = np.random.default_rng(self._streams[index, 1])
            self._weights[index // WIDTH, :, index % WIDTH] = draw_weights(generator).view(float)
            self._points[POSITION, index] = generator.uniform(-PERIOD / 2, PERIOD / 2, 2)
            self._streams[index, 1] = generator.bit_generator.random_raw()
        _begin(self._weights, self._room, chosen, *self._state[1:])

    def scene(self, index: int) -> "RuggedScene":
        position, displacement = self._points[[POSITION, DISPLACEMENT], index]
        weights = self._weights[index // WIDTH, :, index % WIDTH].copy().view(np.complex128)
        places = np.array([position - displacement, position])
        start, artifact = (places + PERIOD / 2) % PERIOD - PERIOD / 2
        return RuggedScene(weights, start, artifact, self._values[PAYOFF, index])

    def _try(self, changes: Floats, active: Mask) -> None:
        arguments = self._settings, changes, active, self._trials, *self._state
        _step(self._weights, self._room, *arguments)

    def _reward(self, payoff: Any, gain: Any, distance: Any) -> Any:
        return payoff / HEIGHT


class RuggedEnv(SingleView):
    """The scaled standard tier of `Artifact-v0` on such a landscape. It takes `max_step`."""

    keywords = Keywords(RuggedArtifacts)


class RuggedVectorEnv(VectorView):
    keywords = RuggedEnv.keywords


@dataclass(frozen=True)
class RuggedScene:
    """One period of the landscape, with the highest peak in its middle."""

    weights: Weights
    start: Floats
    artifact: Floats
    payoff: float

    def text(self) -> str:
        across, up = self.artifact
        return f"payoff {self.payoff:.3g}    at ({across:+.2f}, {up:+.2f}) from the highest peak"

    def picture(self) -> NDArray[np.uint8]:
        sheet = Sheet(self.text())
        payoffs = np.fft.fftshift(heights_on_grid(self.weights, BOARD)) - HEIGHT
        greys = np.clip(250 + 9 * np.ceil(payoffs.T[::-1]), 90, 250)
        sheet.image.paste(Image.fromarray(greys.astype(np.uint8)), (MARGIN, TOP))
        marks = [
            ("cross", INK, "highest peak", np.zeros(2)),
            ("up", VERMILION, "start", self.start),
            ("circle", BLUE, "artifact", self.artifact),
        ]
        for line, (shape, colour, label, place) in enumerate(marks):
            x, y = BOARD * (0.5 + place * [1, -1] / PERIOD)
            sheet.mark(shape, MARGIN + x, TOP + y, 8, colour)
            sheet.legend(line, shape, colour, label)
        notes = (
            "trait 0 across, trait 1 up",
            f"each repeats every {PERIOD:g}",
            "a shade lighter pays 1 more",
        )
        for line, note in enumerate(notes):
            sheet.write(PANEL, TOP + 100 + 24 * line, note)
        return np.array(sheet.image)


def draw_weights(generator: np.random.Generator) -> Weights:
    """A landscape whose highest peak lies at the origin, and `HEIGHT` above the mean."""
    weights = generator.normal(size=2 * len(WAVES)).view(np.complex128)
    _centre(weights, np.ascontiguousarray(heights_on_grid(weights, _SIDE)))
    return weights


@kernel
def _centre(weights: Weights, heights: Floats) -> None:
    """Shift and scale the waves, given their sum on a grid."""
    highest = largest = 0.0
    for height in heights.flat:
        highest, largest = max(highest, height), max(largest, abs(height))
    peak = 0.0, 0.0, 0.0
    for row in range(_SIDE):
        for column in range(_SIDE):
            if heights[row, column] >= highest - _SHORTFALL * largest:
                found = _climb(weights, PERIOD / _SIDE * row, PERIOD / _SIDE * column)
                peak = found if found[0] > peak[0] else peak
    top, x, y = peak
    for wave in range(weights.size):
        weights[wave] *= cmath.rect(HEIGHT / top, WAVES[wave, 0] * x + WAVES[wave, 1] * y)


@inline
def _climb(weights: Weights, x: float, y: float) -> tuple[float, float, float]:
    """The greatest height, and its place, in five steps of Newton's method."""
    best = 0.0, x, y
    for _ in range(5):
        height = slope_x = slope_y = bend_xx = bend_xy = bend_yy = 0.0
        turn_x, turn_y = cmath.rect(1.0, _SLOWEST * x), cmath.rect(1.0, _SLOWEST * y)
        first = cmath.rect(1.0, -_MOST * _SLOWEST * y)
        for waves in _WAVE_AT:
            phase, first = first, first * turn_x
            for wave in waves:
                if wave >= 0:
                    term, across, up = weights[wave] * phase, WAVES[wave, 0], WAVES[wave, 1]
                    height += term.real
                    slope_x -= term.imag * across
                    slope_y -= term.imag * up
                    bend_xx -= term.real * across * across
                    bend_xy -= term.real * across * up
                    bend_yy -= term.real * up * up
                phase *= turn_y
        best = (height, x, y) if height > best[0] else best
        determinant = bend_xx * bend_yy - bend_xy * bend_xy
        x -= (bend_yy * slope_x - bend_xy * slope_y) / determinant
        y -= (bend_xx * slope_y - bend_xy * slope_x) / determinant
    return best


def heights_on_grid(weights: Weights, side: int) -> Floats:
    """The sum of the waves at `side` × `side` places, for weights [..., wave]."""
    spectrum = np.zeros((*weights.shape[:-1], _MOST + 1, side), np.complex128)
    spectrum[..., CRESTS[:, 0], CRESTS[:, 1]] = weights
    rows = np.fft.ifft(spectrum, norm="forward")
    rows[..., 1:, :] /= 2  # the real transform adds each wave's opposite
    return np.fft.irfft(rows, side, axis=-2, norm="forward")


@inline
def _times(first: Lanes, second: Lanes) -> Lanes:
    """The product of complex lanes, each a pair."""
    (a, b), (c, d) = first, second
    return a * c - b * d, a * d + b * c


@inline
def _turn(share: Lanes) -> Lanes:
    """exp(2πi · share) for shares from -½ to ½, as the eighth power of a short series."""
    angle, real, imaginary = share * (math.pi / 4), spread(1.0), spread(0.0)
    for order in range(13, 0, -1):
        step = angle * (1 / order)
        real, imaginary = 1.0 - imaginary * step, real * step
    turn = real, imaginary
    for _ in range(3):
        turn = _times(turn, turn)
    return turn


@inline
def _payoffs(weights: Floats, points: Floats, block: range, room: Floats) -> Lanes:
    """Those of one group of lanes. Each wave's phase is a product, which spares it a sine."""
    for index in block:
        for trait in range(2):
            share = points[index, trait] / PERIOD
            room[trait, index - block.start] = share - np.floor(share + 0.5)
    turn_x, turn_y = _turn(load(room, (0, 0))), _turn(load(room, (1, 0)))
    group, first, total = weights[block.start // WIDTH], (spread(1.0), spread(0.0)), spread(0.0)
    for _ in range(_MOST):
        first = _times(first, (turn_y[0], 0.0 - turn_y[1]))
    for waves in _WAVE_AT:
        phase, first = first, _times(first, turn_x)
        for wave in waves:
            if wave >= 0:
                weight = load(group, (2 * wave, 0)), load(group, (2 * wave + 1, 0))
                total += _times(weight, phase)[0]
            phase = _times(phase, turn_y)
    return total - HEIGHT


@kernel
def _begin(
    weights: Floats, room: Floats, chosen: Mask, points: Floats, values: Floats, seen: Any
) -> None:
    for first in range(0, chosen.size, WIDTH):
        block = range(first, min(first + WIDTH, chosen.size))
        payoffs = _payoffs(weights, points[POSITION], block, room)
        for index in block:
            if chosen[index]:
                values[PAYOFF, index] = in_lane(payoffs, index - first)
                begin_at(STANDARD, points, values, index, seen)


@kernel
def _step(
    weights: Floats,
    room: Floats,
    settings: Floats,
    actions: Floats,
    active: Mask,
    trials: Floats,
    streams: Stream,
    points: Floats,
    values: Floats,
    seen: Observations,
) -> None:
    for first in range(0, active.size, WIDTH):
        block = range(first, min(first + WIDTH, active.size))
        propose_all(block, active, settings, actions, trials, points)
        payoffs = _payoffs(weights, points[TRIAL], block, room)
        for index in block:
            if active[index]:
                trials[index, TRIAL_PAYOFF] = value = in_lane(payoffs, index - first)
                trials[index, TRIAL_GAIN] = value - values[PAYOFF, index]
        decide(block, active, settings, trials, streams, points, values)
        show(block, active, STANDARD, settings, trials, points, values, seen)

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
from handaxe.envs.artifact.views.maker import (
    BLOCK,
    MAX_STEP,
    TRIAL_GAIN,
    TRIAL_PAYOFF,
    Artifacts,
    decide,
    show,
)
from handaxe.envs.artifact.views.task import (
    DISPLACEMENT,
    PAYOFF,
    POSITION,
    STANDARD,
    TRIAL,
    begin_at,
    propose,
)
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.lanes import WIDTH, in_lane, load, spread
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
WAVES = 2 * math.pi / PERIOD * CRESTS
# A landscape is kept as [crests up, (real, imaginary), crests across], flat. These are the places.
_REAL = 2 * (_MOST + 1) * (_MOST + CRESTS[:, 1]) + CRESTS[:, 0]
_IMAGINARY = _REAL + _MOST + 1


class RuggedArtifacts(Artifacts):
    """A `Batch`. Positions are offsets from a highest peak, and the start is uniformly random."""

    variable: Mapping[str, int] = {"max_step": MAX_STEP}

    def __init__(self, count: int, /, max_step: float = 0.5) -> None:
        fits_in_memory(2000 * count, num_envs=count)
        super().__init__(count, max_step, scaled=True, dimensions=2)
        self._weights = np.zeros((count, _IMAGINARY.max() + WIDTH))

    def _place(self, chosen: Mask) -> None:
        for index in np.flatnonzero(chosen):
            generator = np.random.default_rng(self._streams[index, 1])
            weights, kept = draw_weights(generator), self._weights[index]
            kept[_REAL], kept[_IMAGINARY] = weights.real, weights.imag
            self._points[POSITION, index] = generator.uniform(-PERIOD / 2, PERIOD / 2, 2)
            self._streams[index, 1] = generator.bit_generator.random_raw()
        _begin(self._weights, chosen, *self._state[1:])

    def scene(self, index: int) -> "RuggedScene":
        position, displacement = self._points[[POSITION, DISPLACEMENT], index]
        weights = self._weights[index, _REAL] + 1j * self._weights[index, _IMAGINARY]
        places = np.array([position - displacement, position])
        start, artifact = (places + PERIOD / 2) % PERIOD - PERIOD / 2
        return RuggedScene(weights, start, artifact, self._values[PAYOFF, index])

    def _try(self, changes: Floats, active: Mask) -> None:
        _step(self._weights, self._settings, changes, active, self._trials, *self._state)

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
    side = 64
    best = np.argpartition(heights_on_grid(weights, side), -32, axis=None)[-32:]
    places = PERIOD / side * np.stack(np.divmod(best, side), axis=1)
    tried = []
    for _ in range(5):  # Newton's method, which needs no more from the grid point next to a peak
        tried.append(terms := weights * np.exp(1j * places @ WAVES.T))
        slopes, curvatures = -terms.imag @ WAVES, -(terms.real[:, None] * WAVES.T) @ WAVES
        places = places - np.linalg.solve(curvatures, slopes[..., None])[..., 0]
    shifted = np.concatenate(tried)
    heights = shifted.real.sum(axis=1)
    return np.asarray(shifted[heights.argmax()] * HEIGHT / heights.max())


def heights_on_grid(weights: Weights, side: int) -> Floats:
    """The sum of the waves at `side` × `side` places, for weights [..., wave]."""
    spectrum = np.zeros((*weights.shape[:-1], _MOST + 1, side), np.complex128)
    spectrum[..., CRESTS[:, 0], CRESTS[:, 1]] = weights
    rows = np.fft.ifft(spectrum, norm="forward")
    rows[..., 1:, :] /= 2  # the real transform adds each wave's opposite
    return np.fft.irfft(rows, side, axis=-2, norm="forward")


@inline
def _payoff(weights: Floats, point: Floats) -> float:
    """By Horner's rule in both traits, which spares a sine and a cosine for each wave.

    The lanes are the numbers of crests across. Those past `_MOST` are not used.
    """
    across = cmath.rect(1.0, 2 * math.pi / PERIOD * point[0])
    up = cmath.rect(1.0, 2 * math.pi / PERIOD * point[1])
    real = imaginary = spread(0.0)
    for column in range(2 * _MOST, -1, -1):
        start = 2 * (_MOST + 1) * column
        real, imaginary = (
            real * up.real - imaginary * up.imag + load(weights, start),
            real * up.imag + imaginary * up.real + load(weights, start + _MOST + 1),
        )
    total = 0j
    for row in range(_MOST, -1, -1):
        total = total * across + complex(in_lane(real, row), in_lane(imaginary, row))
    return (total * cmath.rect(1.0, -2 * math.pi / PERIOD * _MOST * point[1])).real - HEIGHT


@kernel
def _begin(weights: Floats, chosen: Mask, points: Floats, values: Floats, seen: Any) -> None:
    for index in range(chosen.size):
        if chosen[index]:
            values[PAYOFF, index] = _payoff(weights[index], points[POSITION, index])
            begin_at(STANDARD, points, values, index, seen)


@kernel
def _step(
    weights: Floats,
    settings: Floats,
    actions: Floats,
    active: Mask,
    trials: Floats,
    streams: Stream,
    points: Floats,
    values: Floats,
    seen: Observations,
) -> None:
    for first in range(0, active.size, BLOCK):
        block = range(first, min(first + BLOCK, active.size))
        for index in block:
            if active[index]:
                propose(settings[index, MAX_STEP], actions[index], points, index)
        for index in block:
            if active[index]:
                trials[index, TRIAL_PAYOFF] = value = _payoff(weights[index], points[TRIAL, index])
                trials[index, TRIAL_GAIN] = value - values[PAYOFF, index]
        decide(block, active, settings, trials, streams, points, values)
        show(block, active, STANDARD, settings, trials, points, values, seen)

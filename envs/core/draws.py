"""Exact draws from continuous laws, for compiled code that holds a stream."""

import math

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.streams import Stream, next_bits, unit

_LAYERS = 256
_TAIL = 3.6541528853610088  # where the tail must begin for 256 layers of equal area


def _layer_widths() -> NDArray[np.float64]:
    """The ziggurat of Marsaglia & Tsang (2000). The widest layer stands in for the tail too."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    widths = [area / height, _TAIL]
    for _ in range(_LAYERS - 2):
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


_WIDTHS = _layer_widths()
_HEIGHTS = np.array([math.exp(-(width**2) / 2) for width in _WIDTHS])


@inline
def uniform(stream: Stream) -> float:
    """Uniform on [0, 1)."""
    value: float = unit(next_bits(stream))
    return value


@inline
def exponential(stream: Stream) -> float:
    return -math.log(1.0 - uniform(stream))


@inline
def normal(stream: Stream) -> float:
    """Standard normal. All but 1.5% of the draws cost one random word and one product."""
    while True:
        bits = next_bits(stream)
        layer = np.int64(bits & np.uint64(_LAYERS - 1))
        value: float = (np.int64(bits) >> 11) * 2.0**-52 * _WIDTHS[layer]
        if abs(value) < _WIDTHS[layer + 1]:
            return value
        if layer == 0:
            while True:
                excess = exponential(stream) / _TAIL
                if excess * excess < 2 * exponential(stream):
                    return math.copysign(_TAIL + excess, value)
        height = _HEIGHTS[layer] + uniform(stream) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        if height < math.exp(-0.5 * value * value):
            return value


@inline
def gamma(stream: Stream, shape: float) -> float:
    """Gamma of scale 1 by Marsaglia & Tsang (2000), at a cost that does not grow with `shape`."""
    if shape == 0:
        return 0.0
    shrink = 1.0
    if shape < 1:
        shrink = math.exp(-exponential(stream) / shape)
        shape += 1.0
    centre = shape - 1 / 3
    slope = 1 / math.sqrt(9 * centre)
    while True:
        noise = normal(stream)
        cube = (1 + slope * noise) ** 3
        luck = uniform(stream)
        if cube > 0 and (
            luck < 1 - 0.0331 * noise**4
            or math.log(luck) < 0.5 * noise**2 + centre * (1 - cube + math.log(cube))
        ):
            return shrink * centre * cube


@inline
def beta(stream: Stream, first: float, second: float) -> float:
    share = gamma(stream, first)
    return share / (share + gamma(stream, second))

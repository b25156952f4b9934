"""Exact draws from common laws, for compiled code that holds a stream."""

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
def fill_uniform(stream: Stream, drawn: NDArray[np.float64]) -> None:
    for place in np.ndindex(drawn.shape):
        drawn[place] = uniform(stream)


@inline
def fill_normal(stream: Stream, drawn: NDArray[np.float64]) -> None:
    for place in np.ndindex(drawn.shape):
        drawn[place] = normal(stream)


@inline
def poisson(stream: Stream, mean: float) -> int:
    """By inversion if the mean is small, and else by Hörmann's (1993) transformed rejection."""
    if mean < 10:
        rest, chance, count = uniform(stream), math.exp(-mean), 0
        while rest >= chance > 0:
            rest -= chance
            count += 1
            chance *= mean / count
        return count
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = 0.02483 * b - 0.059
    while True:
        offset, height = uniform(stream) - 0.5, 1.0 - uniform(stream)
        margin = 0.5 - abs(offset)
        if margin < 0.013 and height > margin:
            continue
        count = math.floor((2 * a / margin + b) * offset + mean + 0.43)
        if margin >= 0.07 and height <= 0.9277 - 3.6224 / (b - 2):
            return count
        height *= (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b)
        if count >= 0 and math.log(height) <= count * math.log(mean) - mean - math.lgamma(
            count + 1
        ):
            return count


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

"""Logarithms of special functions, at arguments where SciPy's own values underflow."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import special

from handaxe.theory.arguments import Floats

_TINY = 1e-250

# Debye's polynomials u_k(p) / p^k, in powers of p² (Abramowitz & Stegun 9.3.9 and 9.7.7).
_DEBYE = (
    np.array([3, -5]) / 24,
    np.array([81, -462, 385]) / 1152,
    np.array([30375, -369603, 765765, -425425]) / 414720,
    np.array([4465125, -94121676, 349922430, -446185740, 185910725]) / 39813120,
)
_DEBYE_FROM = 100  # from this size of √(order² + x²) their relative error is below 1e-10


def log_scaled_bessel(order: float, x: Floats) -> Floats:
    """log(I_order(x) · exp(-x) / x^order), which is finite at x = 0 too."""
    size = np.hypot(order, x)
    near = size < _DEBYE_FROM
    result = np.empty(np.shape(x))
    series = np.log(special.hyp0f1(order + 1, x[near] ** 2 / 4))
    result[near] = series - x[near] - order * math.log(2) - math.lgamma(order + 1)

    far, size = x[~near], size[~near]
    correction = sum(
        polyval((order / size) ** 2, coefficients) * size ** -float(power)
        for power, coefficients in enumerate(_DEBYE, start=1)
    )
    leading = order**2 / (size + far) - order * np.log(order + size) - np.log(2 * np.pi * size) / 2
    result[~near] = leading + np.log1p(correction)
    return result


def log_gammainc(shapes: Floats, x: float) -> Floats:
    """The log of the regularised lower incomplete gamma function, for x > 0."""
    direct = special.gammainc(shapes, x)
    result: Floats = np.log(np.maximum(direct, _TINY))
    small = direct < _TINY
    shape = shapes[small]
    first = shape * math.log(x) - x - special.gammaln(shape + 1)
    result[small] = first + _log_series(lambda index: x / (shape + 1 + index))
    return result


def log_cap(dimensions: int, height: Floats) -> Floats:
    """The log of the share of a sphere in a cap, whose `height` is a share of the diameter."""
    if dimensions == 1:  # the sphere is two points
        return np.select([height >= 1, height > 0], [0.0, math.log(0.5)], -np.inf)
    half = (dimensions - 1) / 2
    direct = special.betainc(half, half, height)
    result = np.where(height > 0, np.log(np.maximum(direct, _TINY)), -np.inf)
    small = (direct < _TINY) & (height > 0)
    x = height[small]
    first = half * np.log(x * (1 - x)) - math.log(half) - special.betaln(half, half)
    result[small] = first + _log_series(lambda index: x * (2 * half + index) / (half + 1 + index))
    return result


def _log_series(ratio: Callable[[int], Floats]) -> Floats:
    """log(1 + r₀ + r₀r₁ + ...) for falling ratios below 1."""
    term = total = ratio(0)
    index = 0
    while (term > 1e-17).any():
        index += 1
        term = term * ratio(index)
        total = total + term
    return np.log1p(total)

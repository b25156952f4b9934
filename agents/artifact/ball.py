"""Exact draws from exp(-γ|y|²) on a ball round a point x: Eq. 2 for the quadratic payoff.

With n dimensions, radius k and z = |x|, expanding the density in powers of γk² and γz² makes it a
mixture over whole numbers J ≤ L, with weights (γk²)^L / Γ(n/2 + L + 1) · (γz²)^J / J!. Given both,
the step's length is k·√Beta(n/2 + J, L - J + 1), and its direction is von Mises-Fisher about the
way to the optimum. The work has a bound that does not depend on n.
"""

import math

from handaxe.envs.artifact.config import Floats
from handaxe.envs.artifact.payoffs import squared_distance
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.core.draws import beta, exponential, gamma, normal, uniform
from handaxe.envs.streams import Stream

_NEGLIGIBLE = 1e-18  # a term below this share of a sum cannot change it
_HUGE = 1e100


@inline
def ball_trial(
    stream: Stream, dimensions: int, accuracy: float, radius: float, point: Floats, trial: Floats
) -> None:
    """Fill `trial`. If `point` is a bare distance then so is the trial."""
    distance = math.sqrt(squared_distance(point))
    along, across = _draw(stream, dimensions, accuracy, radius, distance)
    if point.size < dimensions:
        trial[0] = math.sqrt(along * along + across * across)
        return
    overlap = 0.0
    for trait in range(dimensions):
        trial[trait] = normal(stream)
        overlap += trial[trait] * _axis(point, distance, trait)
    for trait in range(dimensions):
        trial[trait] -= overlap * _axis(point, distance, trait)
    scale = across / math.sqrt(squared_distance(trial)) if across > 0 else 0.0
    for trait in range(dimensions):
        trial[trait] = along * _axis(point, distance, trait) + scale * trial[trait]


@inline
def _axis(point: Floats, distance: float, trait: int) -> float:
    """The unit vector from the optimum to the point. At the optimum itself, any will do."""
    if distance > 0:
        return float(point[trait] / distance)
    return 1.0 if trait == 0 else 0.0


@inline
def _draw(
    stream: Stream, dimensions: int, accuracy: float, radius: float, distance: float
) -> tuple[float, float]:
    """The trial's coordinate along the axis, and its distance from that axis."""
    half, reach, pull = dimensions / 2, accuracy * radius**2, accuracy * distance**2
    if reach > half + pull:
        # The ball holds much of the whole Gaussian, and a draw that lands in it is exact too.
        along = normal(stream) / math.sqrt(2 * accuracy)
        squared_across = gamma(stream, half - 0.5) / accuracy
        if (along - distance) ** 2 + squared_across <= radius**2:
            return along, math.sqrt(squared_across)
    outer = _outer_index(stream, half, reach, pull)
    inner = _truncated_poisson(stream, pull, outer)
    step = radius * math.sqrt(beta(stream, half + inner, outer - inner + 1))
    turn = _versine(stream, dimensions, 2 * accuracy * distance * step)
    return distance - step + step * turn, step * math.sqrt(max(0.0, turn * (2 - turn)))


@inline
def _outer_index(stream: Stream, half: float, reach: float, pull: float) -> float:
    """Draw L, in one pass over the terms that matter. They are log-concave in L."""
    # The mode is at least this, and ten standard deviations below it the terms are negligible.
    mode = max(reach - half, math.sqrt(half * half / 4 + reach * pull) - half / 2)
    index = max(0.0, (mode - 10 * math.sqrt(half + mode) - 2) // 1)
    # The sum over J ≤ L, as a multiple of its last term.
    term, multiple, lower = 1.0, 1.0, index
    while lower > 0 and _NEGLIGIBLE * multiple < term < _HUGE:
        term *= lower / pull
        multiple += term
        lower -= 1
    last_share = 1 / multiple
    # Weighted reservoir sampling: the pick changes when the running total passes a random bar.
    weight, total, bar, pick = 1.0, 1.0, 0.0, index
    while weight > _NEGLIGIBLE * total:
        if total > bar:
            pick, bar = index, total / uniform(stream)
        index += 1
        growth = last_share * pull / index
        last_share = growth / (1 + growth)
        weight *= (1 + growth) * reach / (half + index)
        total += weight
        if total > _HUGE:
            weight, bar, total = weight / total, bar / total, 1.0
    return pick


@inline
def _truncated_poisson(stream: Stream, mean: float, most: float) -> float:
    """Draw J by reservoir sampling too, from the largest value down."""
    if mean < _NEGLIGIBLE:
        return 0.0
    index = min(most, (mean + 10 * math.sqrt(mean) + 25) // 1)
    weight, total, bar, pick = 1.0, 1.0, 0.0, index
    while weight > _NEGLIGIBLE * total:
        if total > bar:
            pick, bar = index, total / uniform(stream)
        weight *= index / mean
        index -= 1
        total += weight
        if total > _HUGE:
            weight, bar, total = weight / total, bar / total, 1.0
    return pick


@inline
def _versine(stream: Stream, dimensions: int, concentration: float) -> float:
    """1 - cos of a von Mises-Fisher angle by Wood (1994), kept precise for narrow angles."""
    if dimensions == 1:
        return 0.0 if uniform(stream) * (1 + math.exp(-2 * concentration)) < 1 else 2.0
    freedom = dimensions - 1
    squeeze = freedom / (2 * concentration + math.hypot(2 * concentration, freedom))
    peak = 2 * squeeze / (1 + squeeze)
    while True:
        share = beta(stream, freedom / 2, freedom / 2)
        turn = 2 * squeeze * share / (1 - share + squeeze * share)
        envelope = freedom * math.log((peak + (1 - peak) * turn) / (peak * (2 - peak)))
        if concentration * (peak - turn) + envelope >= -exponential(stream):
            return turn

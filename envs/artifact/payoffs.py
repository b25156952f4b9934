"""What an artifact pays, as building blocks for any kernel.

Points are offsets from the optimum. On a spherical landscape a point may also be given as one
coordinate, its distance, whatever the number of dimensions.
"""

import math

from handaxe.envs.artifact.config import Floats
from handaxe.envs.compiler.kernels import call_at, inline, kernel
from handaxe.envs.compiler.pinning import Pinned

# In the order of LANDSCAPES.
QUADRATIC, COUPLED, WEIGHTED, NORM, SQUARED_NORM, USER_FUNCTION = range(6)
FAILED, RESULT, POINT = range(3)  # places in Parameters.mailbox
_LEAST = math.ulp(0.0)


class Parameters(Pinned):
    """An `ArtifactConfig` in the form that kernels take. A `Landscape` makes and owns it."""

    dimensions: int
    sensitivity: float
    optimum_drift: float
    kind: int
    shape: float
    exponentiated: bool
    stretch: float  # the most that the landscape's norm can change over a step of length 1
    max_payoff: float
    caller: int  # the address of the kernel that calls a user's function, or 0
    call: int  # and that of its call
    mailbox: Floats


@inline
def squared_distance(point: Floats) -> float:
    total = 0.0
    for trait in range(point.size):
        total += point[trait] * point[trait]
    return total


@inline
def payoff(parameters: Parameters, point: Floats) -> float:
    """The payoff u of one artifact. Call `Landscape.check` after the kernel that uses this."""
    if parameters.kind == QUADRATIC and not parameters.exponentiated:
        return -squared_distance(point)
    return _other_payoff(parameters, point)


@inline
def payoff_gain(
    parameters: Parameters, new: Floats, new_payoff: float, old: Floats, old_payoff: float
) -> float:
    """How much more `new` pays than `old`, also where exp(u) rounds to 0 or to 1 for both."""
    gain = new_payoff - old_payoff
    if parameters.exponentiated and abs(gain) <= 1e-6 * old_payoff + 1e-300:
        return _slight_gain(parameters, new, old)
    return gain


@inline
def shortfall(parameters: Parameters, centre: Floats, radius: float, point: Floats) -> float:
    """How far a payoff lies below a bound on all those within `radius` of `centre`."""
    if parameters.kind == USER_FUNCTION:
        return parameters.max_payoff - _other_payoff(parameters, point)
    # The bound is from the triangle inequality.
    if parameters.kind == NORM:
        least = max(0.0, _loss(parameters, centre) - parameters.stretch * radius)
    else:
        least = max(0.0, math.sqrt(_loss(parameters, centre)) - parameters.stretch * radius) ** 2
    loss = max(least, _loss(parameters, point))
    return _exponential_gain(least, loss) if parameters.exponentiated else loss - least


@inline
def failed(parameters: Parameters) -> bool:
    """Whether the user's function has raised, or returned no finite number. Payoffs are now NaN."""
    return bool(parameters.mailbox[FAILED] != 0)


# The next two are kernels, so that the usual case is not slowed by a copy of them at each call.
@kernel
def _other_payoff(parameters: Parameters, point: Floats) -> float:
    if parameters.kind == USER_FUNCTION:
        return _user_payoff(parameters, point)
    loss = _loss(parameters, point)
    return math.exp(-loss) if parameters.exponentiated else -loss


@kernel
def _slight_gain(parameters: Parameters, new: Floats, old: Floats) -> float:
    return _exponential_gain(_loss(parameters, new), _loss(parameters, old))


@inline
def _exponential_gain(new_loss: float, old_loss: float) -> float:
    """exp(-new_loss) - exp(-old_loss). One too small for a float still keeps its sign."""
    if new_loss == old_loss:
        return 0.0
    size = math.exp(-min(new_loss, old_loss)) * -math.expm1(-abs(old_loss - new_loss))
    return math.copysign(max(size, _LEAST), old_loss - new_loss)


@inline
def _loss(parameters: Parameters, point: Floats) -> float:
    kind, shape = parameters.kind, parameters.shape
    if kind == QUADRATIC:
        return squared_distance(point)
    if kind in (NORM, SQUARED_NORM):
        norm = _norm(point, shape)
        return norm if kind == NORM else norm * norm
    extra = 0.0
    if kind == COUPLED:
        for trait in range(point.size):
            extra += point[trait]
        extra *= shape * extra
    else:
        extra += (2 * shape - 1) * point[0] * point[0]
    return max(0.0, (1 - shape) * squared_distance(point) + extra)


@inline
def _norm(point: Floats, order: float) -> float:
    largest = 0.0
    for trait in range(point.size):
        largest = max(largest, abs(point[trait]))
    if largest == 0:
        return 0.0
    total = 0.0
    for trait in range(point.size):
        total += (abs(point[trait]) / largest) ** order  # scaled, so that no order overflows
    return largest * math.pow(total, 1 / order)


@inline
def _user_payoff(parameters: Parameters, point: Floats) -> float:
    mailbox = parameters.mailbox
    if not failed(parameters):
        mailbox[RESULT] = math.nan
        for trait in range(point.size):
            mailbox[POINT + trait] = point[trait]
        call_at(parameters.caller, (parameters.call, mailbox))
        if math.isfinite(mailbox[RESULT]):
            return float(mailbox[RESULT])
        mailbox[FAILED] = 1
    return math.nan

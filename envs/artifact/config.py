"""The settings of an artifact world, and of a population that copies."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.core.checks import choice, real
from handaxe.envs.core.names import resolve
from handaxe.envs.core.networks import NETWORKS, Weights, read_network
from handaxe.envs.core.settings import Between, settings

Floats = NDArray[np.float64]
PayoffFunction = Callable[[Floats], float]

LANDSCAPES = ("quadratic", "coupled", "weighted", "norm", "squared_norm")
MAX_DIMENSIONS = 1_000_000
MAX_POPULATION = 1_000_000_000
# Lengths stay far enough inside the range of a float that no payoff overflows.
MIN_LENGTH, MAX_LENGTH = 1e-12, 1e12

Length = Annotated[float, Between(MIN_LENGTH, MAX_LENGTH)]  # of a step in trait space
Spread = Annotated[float, Between(0, MAX_LENGTH / 100)]  # a standard deviation, which may be 0
Share = Annotated[float, Between(0, 1)]
CopyingRule = Literal["payoff", "random"]


@settings
class ArtifactConfig:
    """A payoff landscape over `dimensions` traits, and how well its payoffs are told apart.

    | `landscape` | payoff, with β = `shape` |
    | --- | --- |
    | "quadratic" | -Σ xᵢ² |
    | "coupled" | -(Σ xᵢ² + 2β Σ_{i<j} xᵢxⱼ) |
    | "weighted" | -(β x₁² + (1 - β) Σ_{i>1} xᵢ²) |
    | "norm" | -(Σ abs(xᵢ)^β)^(1/β) |
    | "squared_norm" | -(Σ abs(xᵢ)^β)^(2/β) |
    | a function, or "module:function" | what it returns for one artifact |
    """

    dimensions: Annotated[int, Between(1, MAX_DIMENSIONS)] = 10
    # λ of Eq. 1: at 0 choice is a coin toss, at infinity it never errs.
    sensitivity: Annotated[float, Between(0, infinite=True)] = 1.0
    landscape: Any = "quadratic"
    shape: float | None = None  # β of Appendix D
    exponentiated: bool = False  # the payoff is exp(u) in place of u
    max_payoff: float | None = None  # an upper bound on your own function, for fictitious learners
    optimum_drift: Spread = 0.0  # of the step that the optimum takes in each trait after a trial

    def __post_init__(self) -> None:
        if self.function is None:
            object.__setattr__(self, "landscape", choice("landscape", self.landscape, LANDSCAPES))
            if self.max_payoff is not None:
                raise ValueError("max_payoff applies only when landscape is your own function")
        elif self.exponentiated:
            raise ValueError("exponentiated applies only to the built-in landscapes")
        self._check_shape()

    @property
    def function(self) -> PayoffFunction | None:
        """The user's own payoff function, if the landscape is one."""
        return user_function("landscape", self.landscape)

    @property
    def spherical(self) -> bool:
        """Whether the payoff is known to depend on the distance from the optimum alone."""
        return (self.landscape, self.shape) in [
            ("quadratic", None),
            ("coupled", 0),
            ("norm", 2),
            ("squared_norm", 2),
        ]

    def _check_shape(self) -> None:
        if self.landscape in ("norm", "squared_norm"):
            real("shape", self.shape, 0.1)
        elif self.landscape in ("coupled", "weighted"):
            low = 0 if self.landscape == "weighted" else -1 / max(self.dimensions - 1, 1)
            if real("shape", self.shape, low, 1) in (low, 1):
                raise ValueError(
                    f"shape must lie strictly between {low:g} and 1, or the {self.landscape} "
                    f"landscape has no single optimum, got {self.shape!r}"
                )
        elif self.shape is not None:
            raise ValueError(f"shape applies only to the landscapes {', '.join(LANDSCAPES[1:])}")


@settings
class Culture:
    """A population whose members innovate by trial and error, and copy each other."""

    step_size: Length = 0.1  # σ
    insight: Share = 0.0  # α
    population: Annotated[int, Between(1, MAX_POPULATION)] = 10  # N
    copying: CopyingRule = "payoff"  # by the logit rule, or always
    network: Any = "complete"  # a name, a NetworkX graph, an adjacency matrix or "module:name"
    models: Annotated[int, Between(1, MAX_POPULATION)] = 1  # how many others a copier looks at
    copy_error: Spread = 0.0  # of the noise in each trait of a copy

    def __post_init__(self) -> None:
        network = "complete" if self.network is None else self.network
        if isinstance(network, str) and ":" not in network:
            object.__setattr__(self, "network", choice("network", network, NETWORKS))
        if self.models > max(1, self.population - 1):
            raise ValueError(
                f"models must be at most the {self.population - 1} others in the population, "
                f"got {self.models}"
            )
        if self.models > 1 and self.copying == "random":
            raise ValueError("models above 1 needs copying='payoff', which chooses among them")
        _ = self.weights  # read now, so that later edits to the user's graph change nothing

    @cached_property
    def weights(self) -> Weights | None:
        return read_network(self.network, self.population)

    @property
    def well_mixed(self) -> bool:
        return self.weights is None


def user_function(name: str, value: Any) -> Callable[..., Any] | None:
    """The function that a setting holds, or names as "module:name". None for a built-in name."""
    if isinstance(value, str) and ":" in value:
        if not callable(found := resolve(name, value)):
            raise ValueError(f"{name} {value!r} is not a function")
        value = found
    return value if callable(value) else None


def length(name: str, value: object) -> float:
    """Check the size of a step in trait space."""
    return real(name, value, MIN_LENGTH, MAX_LENGTH)


def coordinates(name: str, value: Any) -> Floats:
    """Check points of trait space, and return them as a new array that a kernel can take."""
    try:
        points = np.array(value, order="C")
    except ValueError as error:
        raise ValueError(f"{name} must have rows of one length") from error
    if points.dtype.kind not in "iuf":
        raise ValueError(f"{name} must hold numbers, got {value!r}")
    points = points.astype(np.float64, copy=False)
    if not (np.abs(points) <= MAX_LENGTH).all():
        raise ValueError(f"{name} must hold finite numbers no larger than {MAX_LENGTH:g}")
    return points

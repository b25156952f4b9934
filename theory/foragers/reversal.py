"""What can be earned when the food that pays changes without notice.

In each step a forager meets either type of food with chance 1/2, and eats it or moves on. The type
that pays gives +1 with chance `reliability`, and else -1. The other type does the reverse. After
each step the types swap roles with chance 1 / `season_length`.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from handaxe.envs.core.checks import real, whole
from handaxe.envs.core.progress import progress_bar
from handaxe.theory.arguments import Floats, numbers

_BELIEFS = np.linspace(0, 1, 801)  # that type 0 pays


def reversal_ceiling(steps: int, *, season_length: float = 50, reliability: float = 0.8) -> float:
    """An upper bound on any forager's expected gain a step, over any `steps` steps in a row.

    It is that of the best policy, by dynamic programming on the forager's belief, from the best
    belief. The value is convex in the belief, so interpolating it can only raise the bound.
    """
    swap, reliability = _checked(season_length, reliability)

    def later(belief: Floats) -> Floats:
        return np.interp(belief + swap * (1 - 2 * belief), _BELIEFS, values)

    values = np.zeros_like(_BELIEFS)
    steps = whole("steps", steps, 1, 10**6)
    with progress_bar("Ceiling", steps) as advance:
        for _ in range(steps):
            eating = np.zeros((2, _BELIEFS.size))  # [type met, belief]
            for met, gain in product((0, 1), (1, -1)):
                if_0_pays = reliability if (met == 0) == (gain > 0) else 1 - reliability
                chance = _BELIEFS * if_0_pays + (1 - _BELIEFS) * (1 - if_0_pays)
                eating[met] += chance * (gain + later(_BELIEFS * if_0_pays / chance.clip(1e-300)))
            values = np.maximum(eating, later(_BELIEFS)).mean(axis=0)
            advance(1)
    return float(values.max()) / steps


def memoryless_gain(
    appetites: ArrayLike, *, season_length: float = 50, reliability: float = 0.8
) -> Floats:
    """The exact gain a step, in the long run, of policies that act on what they see now.

    `appetites[..., last, met]` is the chance of eating the type `met` when the last step brought no
    meal (0), a gain or a loss from type 0 (1, 2), or a gain or a loss from type 1 (3, 4).
    """
    swap, reliability = _checked(season_length, reliability)
    eats = numbers("appetites", appetites, 0, 1)
    if eats.shape[-2:] != (5, 2):
        raise ValueError(f"appetites must end in the shape (5, 2), got {eats.shape}")
    good = np.array([[reliability, 1 - reliability], [1 - reliability, reliability]])
    odds = np.stack([good, 1 - good], axis=-1)  # [paying, met, gain or loss]
    meals = np.einsum("...lm,pmo->...plmo", eats, odds).reshape(*eats.shape[:-2], 2, 5, 4) / 2
    outcomes = np.concatenate([1 - meals.sum(axis=-1, keepdims=True), meals], axis=-1)
    swaps = np.array([[1 - swap, swap], [swap, 1 - swap]])
    chain = np.einsum("...pln,pq->...plqn", outcomes, swaps).reshape(*eats.shape[:-2], 10, 10)
    # A chain that may also stay put has the same time averages, and no period.
    settled = np.linalg.matrix_power((chain + np.eye(10)) / 2, 2**24)[..., ::5, :].mean(axis=-2)
    return np.asarray((settled * (meals @ [1, -1, 1, -1]).reshape(settled.shape)).sum(axis=-1))


class Memoryless(NamedTuple):
    """A policy without memory, as for `memoryless_gain`, and its gain a step."""

    appetites: Floats
    gain: float


def best_memoryless(*, season_length: float = 50, reliability: float = 0.8) -> Memoryless:
    """The best of all 1,024 policies that leave nothing to chance. A search finds none better."""
    policies = np.array(list(product((0.0, 1.0), repeat=10))).reshape(-1, 5, 2)
    gains = memoryless_gain(policies, season_length=season_length, reliability=reliability)
    best = gains.round(8).argmax()  # of two mirror images, the same one on every machine
    return Memoryless(policies[best], float(gains[best]))


def _checked(season_length: float, reliability: float) -> tuple[float, float]:
    swap = 1 / real("season_length", season_length, 1, 10**5)
    return swap, real("reliability", reliability, 0.5, 1)

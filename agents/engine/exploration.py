"""Choosing actions from Q values, for sixteen slots at a time.

`actions` counts the rows of `values`: as a range, or as a tuple, over which loops are unrolled.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import (
    WIDTH,
    Lanes,
    convert,
    exp,
    load,
    maximum,
    spread,
    store,
    where,
)
from handaxe.envs.foraging.state import Agents
from handaxe.envs.streams import lane_bits, two_units

Values = NDArray[np.float32]  # [action, lane]
Rate = NDArray[np.float64]  # [slot] if it is heritable, or else one group of lanes for everyone


class Rates(NamedTuple):
    """The four settings that can differ between individuals, as the kernels read them."""

    epsilon: Rate
    temperature: Rate
    learning_rate: Rate
    discount: Rate


def shared_rates(settings: object) -> Rates:
    return Rates._make(np.full(WIDTH, getattr(settings, name, 0), float) for name in Rates._fields)


@inline
def in_lanes(rate: Rate, start: int, dtype: Any) -> Lanes:
    return convert(load(rate, min(start, rate.size - WIDTH)), dtype)


@inline
def in_slot(rate: Rate, slot: int) -> Any:
    return rate[np.uint64(min(slot, rate.size - 1))]


@inline
def best_value(values: Values, actions: Sequence[int]) -> Lanes:
    best = load(values, (0, 0))
    for action in actions:
        best = maximum(best, load(values, (action, 0)))
    return best


@inline
def diverged(values: Values, actions: Sequence[int], limit: float) -> Lanes:
    """Where some value is NaN, or beyond `limit` in size."""
    within = spread(True)
    for action in actions:
        value = load(values, (action, 0))
        within &= maximum(value, 0.0 - value) <= limit
    return ~within


@inline
def choose(
    core: Any, start: int, values: Values, actions: Sequence[int], best: Lanes, key: Any
) -> Lanes:
    """Draw the actions of the slots from `start`, overwriting `values`. Ties break uniformly."""
    for_exploring, for_action = two_units(lane_bits(key, start))
    cumulative = spread(np.float32(0))
    if core.softmax:
        temperature = in_lanes(core.rates.temperature, start, np.float32)
        for action in range(len(values)):
            cumulative += exp((load(values, (action, 0)) - best) / temperature)
            store(values, (action, 0), cumulative)
    else:
        exploring = for_exploring < in_lanes(core.rates.epsilon, start, np.float64)
        for action in actions:
            eligible = exploring | (load(values, (action, 0)) == best)
            cumulative = where(eligible, cumulative + 1.0, cumulative)
            store(values, (action, 0), cumulative)
    # In double precision the point stays below the total, so no action of weight 0 is reached.
    point = for_action * convert(cumulative, np.float64)
    chosen = spread(np.int32(0))
    for action in actions:
        passed = convert(load(values, (action, 0)), np.float64) <= point
        chosen = where(passed, chosen + 1, chosen)
    return chosen


@inline
def record_actions(agents: Agents, start: int, active: Lanes, actions: Lanes) -> None:
    """Those who are alive but not `active` belong to another learner, and keep what it chose."""
    others = where(load(agents.alive, start), load(agents.action, start), 0)
    store(agents.action, start, where(active, actions, others))


@inline
def clear_actions_of_the_dead(agents: Agents, first: int, last: int) -> None:
    """For a learner that goes through the living one by one."""
    for start in range(first, last, WIDTH):
        store(agents.action, start, where(load(agents.alive, start), load(agents.action, start), 0))

"""The four settings that can differ between individuals, as the kernels read them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import WIDTH, Lanes, convert, load

Rate = NDArray[np.float64]  # [slot] if it is heritable, or else one group of lanes for everyone


class Rates(NamedTuple):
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

"""The RBM's contrastive iterations, for sixteen machines at a time.

An iteration with the error e = h* − h(s) and the momentum m is

    vW ← m·vW + rate·(s eᵀ − decay·W),  W ← W + vW,    vb ← m·vb + rate·e,  b ← b + vb.

The observation s stays the same throughout, so the error depends only on the sum of each hidden
unit's active weights. The iterations follow those sums alone. The rule is linear in W and vW, so
each weight then ends where decay and momentum alone would take it, plus, if it is active, an even
share of what the errors did to its sum.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import Lanes, convert, load, maximum, spread, store, where

Table = NDArray[np.float32]  # with the lane as its last axis

EARLY_MOMENTUM, LATE_MOMENTUM = 0.5, 0.9
# What is kept for each hidden unit during the iterations.
_SUM, _SUM_VELOCITY, _BIAS, _BIAS_VELOCITY, _ACTIVITY, _FIRST_SUM, _FIRST_VELOCITY = range(7)
ROOM = 7
_LN_2 = math.log(2)


@inline
def sigmoid(drive: Lanes) -> Lanes:
    """Good to about 1e-6 of itself. The lanes' own `exp` would take one lane at a time.

    Only diverged weights drive a unit beyond ±80. There it gives NaN, which stops the run, rather
    than a saturated unit that passes for a policy.
    """
    size = maximum(drive, 0.0 - drive) * 0.25
    doublings = convert(where(size < 20.0, size, 0.0) * (1 / _LN_2) + 0.5, np.int32)
    rest = where(size < 20.0, size, np.nan) - convert(doublings, np.float32) * _LN_2
    square = rest * rest
    tail = (square * (1 / 720) + (rest * (1 / 120) + 1 / 24)) * square + (rest * (1 / 6) + 0.5)
    root = (tail * square + (rest + 1.0)) * convert(1 << doublings, np.float32)
    grown = (root * root) * (root * root)
    return where(drive > 0.0, grown, 1.0) / (grown + 1.0)


@inline
def active_sum(table: Table, hidden: int, observations: Lanes) -> Lanes:
    """Of a hidden unit's entries in [hidden, visible, lane], without the last, its bias."""
    summed = spread(np.float32(0))
    for bit in range(table.shape[1] - 1):
        summed += convert(observations >> bit & 1, np.float32) * load(table, (hidden, bit, 0))
    return summed


@inline
def iterate(
    brains: Any, group: int, observations: Lanes, clamped: Table, rate: Lanes, mask: Lanes
) -> None:
    """Draw the hidden units of the machines in `mask` toward `clamped`, as [hidden, lane]."""
    weights, velocities, room = brains.weights[group], brains.velocities[group], brains.room
    units, bias = weights.shape[0], weights.shape[1] - 1
    active = zero = spread(np.float32(0))
    for bit in range(bias):
        active += convert(observations >> bit & 1, np.float32)
    for unit in range(units):
        for table, row in ((weights, 0), (velocities, 1)):
            summed = active_sum(table, unit, observations)
            store(room, (unit, _SUM + row, 0), summed)
            store(room, (unit, _FIRST_SUM + row, 0), summed)
            store(room, (unit, _BIAS + row, 0), load(table, (unit, bias, 0)))

    decay = rate * brains.weight_decay
    # How far a weight of 1, and a velocity of 1, would have moved with no error, and how fast.
    shrunk, shrinking, coasted, coasting = zero, zero, zero, zero + 1.0
    for iteration in range(brains.iterations):
        momentum = EARLY_MOMENTUM if iteration < brains.iterations // 2 else LATE_MOMENTUM
        activity = zero
        for unit in range(units):
            excitation = sigmoid(load(room, (unit, _SUM, 0)) + load(room, (unit, _BIAS, 0)))
            store(room, (unit, _ACTIVITY, 0), excitation)
            activity += excitation
        scale = rate / activity
        for unit in range(units):
            push = rate * load(clamped, (unit, 0)) - load(room, (unit, _ACTIVITY, 0)) * scale
            summed = load(room, (unit, _SUM, 0))
            moved = momentum * load(room, (unit, _SUM_VELOCITY, 0)) - decay * summed + active * push
            store(room, (unit, _SUM_VELOCITY, 0), moved)
            store(room, (unit, _SUM, 0), summed + moved)
            moved = momentum * load(room, (unit, _BIAS_VELOCITY, 0)) + push
            store(room, (unit, _BIAS_VELOCITY, 0), moved)
            store(room, (unit, _BIAS, 0), load(room, (unit, _BIAS, 0)) + moved)
        shrinking = momentum * shrinking - decay * (shrunk + 1.0)
        coasting = momentum * coasting - decay * coasted
        shrunk, coasted = shrunk + shrinking, coasted + coasting

    share = 1.0 / maximum(active, 1.0)
    for unit in range(units):
        weight, speed = load(room, (unit, _FIRST_SUM, 0)), load(room, (unit, _FIRST_VELOCITY, 0))
        gain = load(room, (unit, _SUM, 0)) - weight - (shrunk * weight + coasted * speed)
        haste = load(room, (unit, _SUM_VELOCITY, 0)) - (shrinking * weight + coasting * speed)
        for bit in range(bias):
            place, part = (unit, bit, 0), where(observations >> bit & 1 != 0, share, 0.0)
            weight, speed = load(weights, place), load(velocities, place)
            moved = shrunk * weight + coasted * speed + part * gain
            store(weights, place, weight + where(mask, moved, 0.0))
            faster = shrinking * weight + coasting * speed + part * haste
            store(velocities, place, where(mask, faster, speed))
        for table, row in ((weights, _BIAS), (velocities, _BIAS_VELOCITY)):
            place = (unit, bias, 0)
            store(table, place, where(mask, load(room, (unit, row, 0)), load(table, place)))

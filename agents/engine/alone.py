"""A learner whose slots each forage in a world of their own, without returning to Python."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.kernels import address_of, call_at, inline, kernel, specialised

_STRETCH = 64  # steps, after which Ctrl-C can stop it


class Turns(NamedTuple):
    """A learner's kernels with their arguments, and the arrays that they read and write."""

    act: partial[None]
    learn: partial[None]
    learning: bool
    as_seen: NDArray[Any]  # [packed observation, input] in the form that the kernels take
    before: NDArray[Any]  # [slot, input]
    after: NDArray[Any]
    actions: NDArray[Any]
    rewards: NDArray[Any]


def foraging_alone(turns: Turns, foragers: Any) -> Callable[[int], NDArray[np.float64]]:
    """A function that takes more steps of some `LoneForagers`, and gives each one's sum of rewards.

    They are the steps that `act`, `step` and `learn` would take, if Python called them in turn.
    """
    count = foragers.count
    actions, rewards = np.zeros(count, np.int64), np.zeros(count)
    step = foragers.stepper(actions, np.ones(count, np.bool_), rewards)
    calls = [(address_of(call.func, *call.args), call.args) for call in (step, *turns[:2])]
    world = foragers.worlds.agents.observation[:count, 0], actions, rewards

    take_steps = specialised(_take_steps, *calls, turns[2:], world, 0, rewards)

    def advance(steps: int) -> NDArray[np.float64]:
        totals = np.zeros(count)
        for done in range(0, steps, _STRETCH):
            take_steps(*calls, turns[2:], world, min(steps - done, _STRETCH), totals)
        return totals

    return advance


@inline
def _show(codes: NDArray[np.int32], as_seen: NDArray[Any], rows: NDArray[Any]) -> None:
    for slot in range(codes.size):
        for place in range(rows.shape[1]):
            rows[slot, place] = as_seen[np.uint32(codes[slot]), place]


@kernel
def _take_steps(
    step: Any, act: Any, learn: Any, turns: Any, world: Any, steps: int, totals: NDArray[np.float64]
) -> None:
    learning, as_seen, before, after, chosen, earned = turns
    codes, actions, rewards = world
    for _ in range(steps):
        _show(codes, as_seen, before)
        call_at(act[0], act[1])
        for slot in range(codes.size):
            actions[slot] = chosen[slot]
        call_at(step[0], step[1])
        for slot in range(codes.size):
            earned[slot] = rewards[slot]
            totals[slot] += rewards[slot]
        if learning:
            _show(codes, as_seen, after)
            call_at(learn[0], learn[1])

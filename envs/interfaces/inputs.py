"""Checks of what users hand to a view. They run before anything changes."""

import reprlib
import secrets
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from handaxe.envs.core.arrays import all_below
from handaxe.envs.core.checks import whole

_PLAIN_INTEGERS = (int, np.int64, np.int32)


def not_started() -> ResetNeeded:
    return ResetNeeded("no episode has begun: call reset() first")


def reset_changes(options: Any, besides: str = "") -> dict[str, Any]:
    """The settings among the options of `reset`."""
    if not isinstance(options, Mapping | None):
        raise ValueError(f"options must be a dict of settings, got {reprlib.repr(options)}")
    return {str(name): value for name, value in (options or {}).items() if name != besides}


def checked_generator(generator: object) -> np.random.Generator:
    if not isinstance(generator, np.random.Generator):
        raise ValueError(f"np_random must be a numpy.random.Generator, got {generator!r}")
    return generator


def fresh_seed(generator: np.random.Generator | None = None) -> int:
    """From a generator, or else from the operating system."""
    return secrets.randbits(63) if generator is None else int(generator.integers(2**63))


def time_limit(name: str, steps: object) -> int | None:
    """A number of steps. None means no limit, and so does -1, as it does in `make`."""
    return None if steps is None or steps == -1 else whole(name, steps, 1)


def numbers(name: str, given: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    try:
        array = np.asarray(given)
    except ValueError:
        array = np.asarray(None)  # rows of unequal length
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be numbers of shape {shape}, got {reprlib.repr(given)}")
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    return array


def one_choice(action: Any, count: int, name: str = "action") -> int:
    """An action of `Discrete(count)`."""
    if type(action) in _PLAIN_INTEGERS and 0 <= (plain := int(action)) < count:
        return plain
    if action is not None:
        value = numbers(name, action, ()).item()
        if 0 <= value < count and value % 1 == 0:
            return int(value)
    raise ValueError(f"{name} must be a whole number from 0 to {count - 1}, got {action}")


def many_choices(
    actions: NDArray[Any], count: int, owner: Callable[[int], str]
) -> NDArray[np.int64]:
    """A new array of actions of `Discrete(count)`. `owner` names whoever chose one of them."""
    if actions.dtype.kind != "f" and all_below(checked := actions.astype(np.int64), count):
        return checked
    good = (actions >= 0) & (actions < count) & (actions == np.floor(actions))
    if not good.all():
        index = int(np.argmin(good))
        one_choice(actions[index], count, f"the action of {owner(index)}")
    return actions.astype(np.int64)


def choices_of(agents: list[str], actions: Any, count: int) -> NDArray[np.int64]:
    """The actions in a dict, in the order of `agents`. Every one of them must act, and no other."""
    if not isinstance(actions, Mapping):
        raise ValueError(f"actions must be a dict of agents' actions, got {reprlib.repr(actions)}")
    listed = list(map(actions.get, agents))
    try:
        array = numbers("actions", listed, (len(agents),))
    except ValueError:
        for agent, action in zip(agents, listed, strict=True):
            if agent not in actions:
                _refuse_strangers(agents, actions)
                raise ValueError(f"the action of {agent} is missing") from None
            one_choice(action, count, f"the action of {agent}")
        raise
    if len(actions) != len(agents):
        _refuse_strangers(agents, actions)
    return many_choices(array, count, agents.__getitem__)


def _refuse_strangers(agents: list[str], actions: Mapping[Any, Any]) -> None:
    known = set(agents)
    for agent in actions:
        if agent not in known:
            raise ValueError(f"there is an action for {agent!r}, which is not in env.agents")

"""A world as plain arrays, and the checks on arrays that come from outside.

Kernels index with what they find, so a value out of range would crash the interpreter.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.envs.compiler.lanes import WIDTH, padded
from handaxe.envs.core.arrays import Arrays, within
from handaxe.envs.foraging import state, stepping
from handaxe.envs.foraging.config import HIGHEST_SKILL, LONGEST_RUN, LOWEST_SKILL, ForagingConfig
from handaxe.envs.foraging.declared import Declared
from handaxe.envs.foraging.sight import FOOD_HERE
from handaxe.envs.foraging.traits import LARGEST

MOST_FOOD = 10**9  # units in a cell
LARGEST_REWARD = 10**9


def arrays_of(world: state.World, declared: Declared, states: Mapping[Any, Any]) -> Arrays:
    """The arrays that, with the config, fix the future. They are the world's own."""
    by_slot = state.by_slot(world) | {f"trait.{k}": v for k, v in declared.arrays(world).items()}
    by_slot |= {"food_here": world.scratch.food_here, "counted_in": world.scratch.counted_in}
    by_slot["reward_so_far"] = world.parts.reward_so_far
    return {
        **world.grid._asdict(),
        **{name: array[: padded(world.rules.slots)] for name, array in by_slot.items()},
        **{f"state.{name}.{part}": array for (part, name), array in states.items()},
        **({"state.ledger": world.parts.ledger} if declared.selection else {}),
        **{"tally": world.tally, "stream": world.stream, "parts_stream": world.parts.stream},
    }


def upgraded(arrays: Mapping[str, Any], config: ForagingConfig) -> Arrays:
    """Version 1 read the season off the step, had no parts, and called `visible` `outlook`.

    Version 2 had two types of food, whose meals were in the tally, and a tighter `visible`.
    """
    found = {name: np.asarray(array) for name, array in arrays.items()}
    old = ("outlook", "alive", "stream", "tally")
    if all(name in found for name in old) and found["tally"].shape == (12,):
        seasons, age = divmod(found["tally"][state.STEP], config.season_length)
        season = [seasons % 2, age] if config.fixed_season is None else [config.fixed_season, 0]
        found["tally"] = np.append(found["tally"], season)
        found["visible"], found["parts_stream"] = found.pop("outlook"), found["stream"].byteswap()
        found["gains_skill"] = np.ones(found["alive"].shape, np.bool_)
    if {"visible", "reward", "tally"} <= found.keys() and found["visible"].dtype == np.uint16:
        view, tally = found["visible"].astype(np.int64), found["tally"].ravel()
        found["visible"] = view & 0xF003 | (view & 0x3C) << 2 | (view & 0x780) << 1
        found["tally"], found["consumed"] = np.append(tally[:10], tally[12:]), tally[10:12]
        found["reward_so_far"] = found["reward"]
    return found


def ranges(declared: Declared) -> dict[str, tuple[Any, Any]]:
    """The least and the most of everything that a living individual has."""
    config = declared.config
    return {
        **dict.fromkeys(("age", *config.eaten), (0, LONGEST_RUN)),
        **dict.fromkeys(("row", "column"), (0, config.size - 1)),
        **dict.fromkeys(("aptitude", "skill"), (LOWEST_SKILL, HIGHEST_SKILL)),
        **dict.fromkeys(("observation", "last_observation"), (0, 2**config.inputs - 1)),
        "id": (0, 2**53),
        "parent": (-1, 2**53),
        "energy": (-LARGEST if config.replaced else 0, LARGEST),  # a generation starts with none
        "gains_skill": (0, 1),
        "action": (0, len(config.actions) - 1),
        **dict.fromkeys(("reward", "reward_so_far"), (-LARGEST_REWARD, LARGEST_REWARD)),
        **{name: (trait.low, trait.high) for name, trait in declared.columns.items()},
    }


def check(arrays: Arrays, declared: Declared) -> None:
    """Refuse, by name, arrays of the right shapes that no such world could have had."""
    config, alive = declared.config, arrays["alive"]
    for name, array in arrays.items():
        if array.dtype == np.bool_:
            within(f"the saved {name}", array.view(np.uint8), 0, 1)
        elif name.startswith("state."):
            within(f"the saved {name}", array, -LARGEST, LARGEST)
    for name, (low, high) in ranges(declared).items():
        array = arrays[f"trait.{name}" if name in declared.columns else name]
        kinds = name in declared.columns and bool(declared.columns[name].kinds)
        within(f"the saved {name}", array[alive], low, high, np.int64 if kinds else None)
        within(f"the saved {name}", array, min(low, -1 if name == "id" else 0), max(high, 0))
    _require("alive", not alive[config.slots :].any(), "max_population")
    _require("alive", alive.sum() <= config.max_population, "max_population")
    _require("id", np.unique(arrays["id"][alive]).size == alive.sum(), "itself")
    _check_tally(arrays, config)
    _check_food(arrays, config.food_types)
    _check_sight(arrays, config)


def _require(name: str, agrees: Any, other: str) -> None:
    if not agrees:
        raise ValueError(f"the saved {name} contradicts {other}")


def _check_tally(arrays: Arrays, config: ForagingConfig) -> None:
    tally, alive = within("the saved tally", arrays["tally"], 0, 2**62), arrays["alive"]
    extent = tally[state.EXTENT]
    _require("tally", tally[state.POPULATION] == alive.sum(), "alive")
    _require("tally", extent % WIDTH == 0 and extent <= alive.size, "max_population")
    _require("tally", tally[state.NEWBORN] <= config.max_population, "max_population")
    _require("tally", not (alive | arrays["died"])[extent:].any(), "alive or died")
    _require("tally", tally[state.NEXT_ID] not in arrays["id"][alive], "id")
    _require("tally", tally[state.NEXT_ID] <= 2**53, "id")
    seasons = range(config.food_types) if config.fixed_season is None else (config.fixed_season,)
    _require("tally", tally[state.SEASON] in seasons, "the seasons")


def _check_food(arrays: Arrays, types: int) -> None:
    within("the saved consumed", arrays["consumed"], 0, 2**62)
    food = within("the saved food", arrays["food"], 0, MOST_FOOD)
    shown = within("the food in the saved visible", arrays["visible"] & FOOD_HERE, 0, types)
    _require("food", np.array_equal(food > 0, shown > 0), "visible")
    _require("unlocked", not arrays["unlocked"][food == 0].any(), "food")
    sources = np.bincount(shown, minlength=1 + types)[1:]
    _require("sources", np.array_equal(arrays["sources"], sources), "visible")
    vacant = np.flatnonzero(food == 0)
    _require("empty", np.array_equal(np.sort(arrays["empty"][: vacant.size]), vacant), "food")


def _check_sight(arrays: Arrays, config: ForagingConfig) -> None:
    """What is seen follows from where food and agents are, so work it out afresh."""
    alive = arrays["alive"]
    fresh = state.empty_world(config, alive.size + WIDTH)
    for name in ("alive", "row", "column", "skill"):
        getattr(fresh.agents, name)[: alive.size] = arrays[name]
    fresh.tally[:] = arrays["tally"]
    stepping.look_again(fresh, arrays["visible"] & FOOD_HERE)
    seen: dict[str, NDArray[Any]] = fresh.grid._asdict()
    causes = (
        "where food and agents are (visible, alive, row, column), or view_radius or what is seen"
    )
    for name in ("in_sight", "visible", "crowd"):
        _require(name, np.array_equal(arrays[name], seen[name]), causes)
    _require(
        "counted_in", (arrays["counted_in"] == fresh.scratch.counted_in[:-WIDTH]).all(), causes
    )
    _require(
        "food_here", (arrays["food_here"] == fresh.scratch.food_here[:-WIDTH])[alive].all(), causes
    )
    if config.skill_needed_to == "eat":  # otherwise it is a matter of chance
        without_cues = arrays["observation"] % 2 ** (config.inputs - config.parts.cues)
        expected = fresh.agents.observation[:-WIDTH]
        _require("observation", (without_cues == expected).all(), causes)

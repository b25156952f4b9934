"""The points of a step at which parts act, and how the rules call them there.

A hook is compiled on its own, and is called by its address, once for the whole population. So a new
part does not recompile the world or a learner, and a point that no part uses costs one test.
"""

import ctypes
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from handaxe.envs.compiler.kernels import call_at, inline
from handaxe.envs.foraging.state import World

# In the order of events. The names are those of a part's methods, but for BEFORE_BIRTHS.
POINTS = (
    *("at_start", "before_step", "each_step", "success_chance", "skill_gain", "after_eating"),
    *("refill", "death_chance", "birth_chance", "before_births", "choose_mate", "at_birth"),
    *("after_step", "season_ends", "observe"),
)
(
    AT_START,
    BEFORE_STEP,
    EACH_STEP,
    SUCCESS_CHANCE,
    SKILL_GAIN,
    AFTER_EATING,
    REFILL,
    DEATH_CHANCE,
    BIRTH_CHANCE,
    BEFORE_BIRTHS,
    CHOOSE_MATE,
    AT_BIRTH,
    AFTER_STEP,
    SEASON_ENDS,
    OBSERVE,
) = range(len(POINTS))


@inline
def hooked(world: World, point: int) -> bool:
    return world.parts.points >> point & 1 != 0


@inline
def call(world: World, point: int) -> None:
    if hooked(world, point):
        call_with(world, point, 0, 0, 0)


@inline
def call_with(world: World, point: int, first: int, second: int, third: int) -> None:
    hooks, running = world.parts.hooks, world.parts.running
    for turn in range(hooks.shape[1]):
        function, table = hooks[point, turn, 0], hooks[point, turn, 1]
        if function == 0:
            break
        running[0], running[1] = table, 0
        call_at(function, (world, table, np.int64(first), np.int64(second), np.int64(third)))
    running[0] = 0


@inline
def tell_watcher(world: World) -> None:
    """Call `on_census`. If it raises, the step is finished all the same."""
    watcher = world.parts.watcher
    if watcher[0] and not watcher[1]:
        _call_python(watcher[0], watcher)


def raise_from_watcher(world: World) -> None:
    raised = world.parts.watcher[1:].tolist()
    world.parts.watcher[1:] = 0
    ctypes.pythonapi.PyErr_Restore(*map(ctypes.c_void_p, raised))


@intrinsic
def _call_python(typing: Any, address: Any, watcher: Any) -> Any:
    """A kernel holds the interpreter's lock, so it may. A ctypes callback would swallow Ctrl-C."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        result = python.call_function_objargs(builder.inttoptr(values[0], python.pyobj), [])
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            data = context.make_array(watcher)(context, builder, values[1]).data
            places = builder.bitcast(data, python.pyobj.as_pointer())
            python.err_fetch(*(builder.gep(places, [cgutils.intp_t(n)]) for n in (1, 2, 3)))
        python.decref(result)

    return types.none(types.intp, watcher), emit

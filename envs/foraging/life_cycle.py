"""The points of a step at which parts act, and how the rules call them there.

A hook is compiled on its own, and is called by its address, once for the whole population. So a new
part does not recompile the world or a learner, and a point that no part uses costs one test.
"""

import numpy as np

from handaxe.envs.compiler.kernels import call_at, call_python, inline
from handaxe.envs.foraging.state import World

# In the order of events. The names are those of a part's methods, but for three around the births
# and the last, which comes whenever the rules are about to rely on food that hooks may have set.
POINTS = (
    *("at_start", "before_step", "each_step", "success_chance", "skill_gain", "after_eating"),
    *("refill", "death_chance", "birth_chance", "fitness", "before_cull", "before_births"),
    *("choose_mate", "order_births", "at_birth", "after_step", "season_ends", "observe"),
    "settle_food",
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
    FITNESS,
    BEFORE_CULL,
    BEFORE_BIRTHS,
    CHOOSE_MATE,
    ORDER_BIRTHS,
    AT_BIRTH,
    AFTER_STEP,
    SEASON_ENDS,
    OBSERVE,
    SETTLE_FOOD,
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
        running[0] = table
        call_at(function, (world, table, np.int64(first), np.int64(second), np.int64(third)))
    running[0] = 0


@inline
def tell_watcher(world: World) -> None:
    """Call `on_census`. If it raises, the step is finished all the same."""
    watcher = world.parts.watcher
    if watcher[0] and not watcher[1]:
        call_python(watcher[0], watcher[1:])

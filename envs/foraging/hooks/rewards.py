"""To which transition a reward belongs, where hooks other than `after_eating` use `me.reward`.

Hooks work on `Parts.reward_so_far`, which belongs to the slot's occupant. `Agents.reward` belongs
to whoever acted there, and gets that sum when the step ends or a newborn takes the slot. A newborn
has not acted yet, so it keeps its sum for its first step.
"""

from handaxe.envs.compiler.kernels import kernel
from handaxe.envs.compiler.lanes import load, minimum, store, where
from handaxe.envs.foraging.life_cycle import AFTER_EATING, AT_BIRTH, BEFORE_STEP, OBSERVE
from handaxe.envs.foraging.saved_state import LARGEST_REWARD
from handaxe.envs.foraging.state import World, groups


@kernel
def _begin_step(world: World, _: int, __: int, ___: int, ____: int) -> None:
    agents, so_far = world.agents, world.parts.reward_so_far
    for start in groups(world):
        newborn = load(agents.alive, start) & (load(agents.age, start) == 0)
        store(so_far, start, where(newborn, load(so_far, start), 0.0))
        store(agents.reward, start, where(newborn, 0.0, load(agents.reward, start)))


@kernel
def _add_meals(world: World, _: int, __: int, ___: int, ____: int) -> None:
    so_far = world.parts.reward_so_far
    for start in groups(world):
        before = load(so_far, start)
        with_meal = minimum(before + world.rules.food_energy, LARGEST_REWARD)
        store(so_far, start, where(load(world.scratch.fed, start), with_meal, before))


@kernel
def _begin_life(world: World, _: int, child: int, __: int, ___: int) -> None:
    agents, so_far = world.agents, world.parts.reward_so_far
    agents.reward[child] = so_far[child] if agents.died[child] else 0.0
    so_far[child] = 0.0
    so_far[-1] = agents.reward[child]  # for the copy of a parent whose slot the child has taken


@kernel
def _pay_replaced_parent(world: World, _: int, child: int, parent: int, __: int) -> None:
    so_far = world.parts.reward_so_far
    if parent == so_far.size - 1 and world.agents.died[child]:
        world.agents.reward[child] = so_far[parent]


@kernel
def _end_step(world: World, _: int, __: int, ___: int, ____: int) -> None:
    agents = world.agents
    for start in groups(world):
        alive, so_far = load(agents.alive, start), load(world.parts.reward_so_far, start)
        newborn = alive & (load(agents.age, start) == 0)
        earned = where(alive | load(agents.died, start), so_far, 0.0)
        store(agents.reward, start, where(newborn, load(agents.reward, start), earned))


# The kernels that come before the hooks of a point, and after them.
BEFORE_HOOKS = {BEFORE_STEP: _begin_step, AFTER_EATING: _add_meals, AT_BIRTH: _begin_life}
AFTER_HOOKS = {AT_BIRTH: _pay_replaced_parent, OBSERVE: _end_step}

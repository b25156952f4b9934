"""One fixed policy for everyone, while aptitude evolves and skill is gained as usual."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.compiled import LearnerCore, PortableLearner, Slots
from handaxe.agents.engine.exploration import clear_actions_of_the_dead, in_slot, shared_rates
from handaxe.agents.engine.loop import TOGETHER, Kernels, Twins
from handaxe.agents.engine.settings import Chance, HeritableSettings
from handaxe.agents.foraging.policies import as_function
from handaxe.agents.protocol import Experience, LearnerSpec
from handaxe.agents.sampling import draw_luck, greedy, luck_of, weighted_actions
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.lanes import WIDTH, as_bits, load, lowest_bit
from handaxe.envs.compiler.threads import as_task, in_shares
from handaxe.envs.core.arrays import Arrays, checked_actions, pack_bits, unpack_bits
from handaxe.envs.core.settings import settings
from handaxe.envs.foraging.state import EAT, EXTENT, World
from handaxe.envs.streams import new_stream, next_bits

_MOST_TABULATED_INPUTS = 16


@settings
class FrozenSettings(HeritableSettings):
    policy: Any = None
    epsilon: Chance = 0.0  # the chance of a uniformly random action
    deterministic: bool = False  # take the likeliest action in place of a draw
    stateless: bool = False  # the policy has no memory or randomness of its own
    gains_skill: bool = True


class PolicyTable(NamedTuple):
    cumulative: NDArray[np.float64]  # [observation, action] probabilities


@kernel
def _think(core: LearnerCore, twins: Twins, world: World, active: Any, learning: bool) -> None:
    """What `Frozen.act` does, with the same random numbers."""
    task = as_task(_follow, (core, world, active, next_bits(core.stream)))
    in_shares(world.team, task, 0, world.tally[EXTENT], TOGETHER)


@inline
def _follow(
    first: int, last: int, thread: int, core: LearnerCore, world: World, active: Any, key: Any
) -> None:
    agents = world.agents
    clear_actions_of_the_dead(agents, first, last)
    for start in range(first, last, WIDTH):
        waiting = as_bits(load(active, start))
        while waiting:
            slot = start + lowest_bit(waiting)
            waiting &= waiting - 1
            for_exploring, for_action = luck_of(key, slot)
            row = core.brains.cumulative[np.uint32(agents.observation[np.uint64(slot)])]
            point, action = for_action * row[row.size - 1], 0
            for earlier in range(row.size - 1):
                action += row[earlier] <= point
            if for_exploring < in_slot(core.rates.epsilon, slot):
                action = int(for_action * row.size)
            agents.action[np.uint64(slot)] = action


class Frozen(PortableLearner):
    """Takes the fields of `FrozenSettings` as keywords.

    `policy` is a function, a list of probabilities, an SB3 model, a `SingleAgent` or another object
    with `act`, or the path or `module:name` of one. Q functions are followed greedily. A policy of
    the observation alone is asked once about each observation, and then runs as compiled code.
    """

    kernels = Kernels(_think)

    def __init__(self, spec: LearnerSpec, **settings: Any) -> None:
        self.spec, self.settings = spec, FrozenSettings(**settings)
        self.gains_skill, self.traits = self.settings.gains_skill, self.settings.traits()
        self.policy, stateless = as_function(self.settings.policy, spec)
        shape = getattr(self.policy, "memory_shape", None)
        if shape and self.settings.stateless:
            raise ValueError("stateless must be false for a recurrent policy, got True")
        if shape:
            spec.require_memory(4 * int(np.prod(shape)), "frozen")
        self.arrays: Arrays = {"memory": np.zeros((spec.slots, *shape), "f4")} if shape else {}

        self.compiled = stateless or self.settings.stateless
        self.compiled &= spec.inputs <= _MOST_TABULATED_INPUTS
        everything = np.arange(2**spec.inputs if self.compiled else 0)
        self.answers = np.zeros(0, np.int64)
        if self.compiled:
            self.answers = self._checked(
                self.policy(unpack_bits(everything, spec.inputs)), everything
            )
        chances = self.answers if self.answers.ndim == 2 else np.eye(spec.actions)[self.answers]
        table = PolicyTable(np.ascontiguousarray(chances.cumsum(axis=1, dtype=np.float64)))
        no_genes = np.zeros(0, np.float32)
        core = LearnerCore(table, no_genes, new_stream(spec.seed), shared_rates(self.settings))
        super().__init__(spec, self.settings, core)

    def act(self, observations: NDArray[np.float32], alive: NDArray[np.bool_]) -> Slots:
        slots = np.flatnonzero(alive)
        for_exploring, for_action = draw_luck(self.core.stream, slots)
        actions = np.zeros(self.spec.slots, np.int64)
        if slots.size == 0:
            return actions
        seen = np.asarray(observations)[slots]
        if self.compiled:
            answer = self.answers[pack_bits("observations", seen, slots.size, self.spec.inputs)]
        else:
            memories = [memory[slots] for memory in self.arrays.values()]
            answer = self._checked(self.policy(seen, *memories), slots)
            self._write(slots, dict(zip(self.arrays, memories, strict=True)))
        chosen = weighted_actions(answer, for_action) if answer.ndim == 2 else answer
        exploring = for_exploring < self.core.rates.epsilon.take(slots, mode="clip")
        actions[slots] = np.where(exploring, for_action * self.spec.actions, chosen)
        return actions

    def learn(self, experience: Experience) -> None:
        pass

    def _breed(self, children: Slots, parents: Slots, mates: Slots) -> None:
        if self.arrays:
            self.forget(children)

    def _arrays(self) -> Arrays:
        return self.arrays

    def _checked(self, given: Any, asked: Slots) -> NDArray[Any]:
        """The policy's answer as actions, or as the probabilities by which to draw them."""
        answer, count = np.asarray(given), self.spec.actions
        if answer.shape == asked.shape:
            return checked_actions(answer, np.ones(asked.size, bool), count).astype(np.int64)
        if answer.shape != (asked.size, count):
            raise ValueError(
                f"for {asked.size} observations the policy must return actions of shape "
                f"{asked.shape} or probabilities of shape {(asked.size, count)}, got {answer.shape}"
            )
        if not np.isfinite(answer).all():
            raise FloatingPointError("the frozen policy has diverged: its output is not finite")
        good = (answer >= 0).all(axis=1) & np.isclose(answer.sum(axis=1), 1, atol=1e-3)
        if not good.all():
            raise ValueError(
                f"a policy's probabilities must be at least 0 and sum to 1, got {answer[~good][0]}"
            )
        return greedy(answer) if self.settings.deterministic else answer


def still(spec: LearnerSpec) -> Frozen:
    """Nobody moves, and there is no genome to pass on."""
    return Frozen(spec, policy=[float(action == EAT) for action in range(spec.actions)])

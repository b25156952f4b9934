"""One fixed policy for everyone, while aptitude evolves and skill is gained as usual."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.compiled import Mind, PortableMind, Slots
from handaxe.agents.engine.exploration import count_active
from handaxe.agents.engine.loop import Blocks, Genes
from handaxe.agents.engine.pcg import draw_below, draw_unit, set_aside
from handaxe.agents.engine.rates import in_slot, shared_rates
from handaxe.agents.engine.settings import Chance, HeritableSettings
from handaxe.agents.foraging.policies import as_function
from handaxe.agents.protocol import Experience, LearnerSpec
from handaxe.agents.sampling import draw_actions, generator_state, greedy, set_generator_state
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import WIDTH, as_bits, load, lowest_bit
from handaxe.envs.core.arrays import (
    Arrays,
    checked_actions,
    pack_bits,
    unpack_bits,
)
from handaxe.envs.core.settings import settings
from handaxe.envs.foraging.state import EAT, Agents

_MOST_TABULATED_INPUTS = 16


@settings
class FrozenSettings(HeritableSettings):
    policy: Any = None
    epsilon: Chance = 0.0  # the chance of a uniformly random action
    deterministic: bool = False  # take the likeliest action in place of a draw
    stateless: bool = False  # the policy has no memory or randomness of its own
    gains_skill: bool = True


class Table(NamedTuple):
    cumulative: NDArray[np.float64]  # [observation, action] probabilities
    drawn: bool  # the policy gave probabilities, and not actions
    explores: bool
    draws: NDArray[np.uint64]  # the generators that say what each chooses, and who explores


@inline
def _think(mind: Mind, agents: Agents, active: Any, extent: int, learning: bool) -> bool:
    """What `Frozen.act` does, with the same random numbers."""
    table, count = mind.brains, count_active(agents, active, extent)
    for_action, for_exploring = table.draws[0], table.draws[1]
    set_aside(mind.stream, count * table.drawn, for_action)
    set_aside(mind.stream, count, for_exploring)
    for start in range(0, extent, WIDTH):
        waiting = as_bits(load(active, start))
        while waiting:
            lane = lowest_bit(waiting)
            slot = np.uint64(start + lane)
            waiting &= waiting - 1
            row = table.cumulative[np.uint32(agents.observation[slot])]
            point, action = draw_unit(for_action) * row[EAT] if table.drawn else 0.5, 0
            for move in range(EAT):
                action += row[move] <= point
            epsilon = in_slot(mind.rates.epsilon, start + lane)
            if table.explores and draw_unit(for_exploring) < epsilon:
                action = draw_below(mind.stream, EAT + 1)
            agents.action[slot] = action
    return True


@inline
def _bequeath(mind: Mind, slot: int, genes: Genes) -> None:
    pass


@inline
def _bear(mind: Mind, child: int, parent: int, mate: int, genes: Genes) -> None:
    pass


class Frozen(PortableMind):
    """Takes the fields of `FrozenSettings` as keywords.

    `policy` is a function, a list of probabilities, an SB3 model, a `SingleAgent` or another object
    with `act`, or the path or `module:name` of one. Q functions are followed greedily. A policy of
    the observation alone is asked once about each observation, and then runs as compiled code.
    """

    blocks = Blocks(_think, _bequeath, _bear)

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
        drawn = self.answers.ndim == 2
        chances = self.answers if drawn else np.eye(spec.actions)[self.answers]
        cumulative = np.ascontiguousarray(chances.cumsum(axis=1, dtype=np.float64))
        explores = bool(self.settings.epsilon or self.traits)
        table = Table(cumulative, drawn, explores, np.zeros((2, 6), np.uint64))
        self._generator = np.random.default_rng(spec.seed)
        mind = Mind(
            table,
            np.zeros(0, np.float32),
            generator_state(self._generator),
            shared_rates(self.settings),
        )
        super().__init__(spec, self.settings, mind)

    def act(self, observations: NDArray[np.float32], alive: NDArray[np.bool_]) -> Slots:
        slots, generator = np.flatnonzero(alive), self._generator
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
        set_generator_state(generator, self.mind.stream)
        actions[slots] = draw_actions(answer, generator) if answer.ndim == 2 else answer
        epsilon = self.mind.rates.epsilon.take(slots, mode="clip")
        explorers = slots[generator.random(slots.size) < epsilon]
        actions[explorers] = generator.integers(self.spec.actions, size=explorers.size)
        self.mind.stream[:] = generator_state(generator)
        return actions

    def learn(self, experience: Experience) -> None:
        pass

    def _breed(self, children: Slots, parents: Slots, mates: Slots) -> None:
        if self.arrays:
            self.forget(children)

    def _read(self, slots: Slots) -> Arrays:
        return {name: array[slots] for name, array in self.arrays.items()}

    def _write(self, slots: Slots, brains: Arrays) -> None:
        for name, array in self.arrays.items():
            array[slots] = brains[name]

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

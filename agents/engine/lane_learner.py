"""Q-learning for sixteen slots at a time, with any Q function that gives four building blocks.

`evaluate(brains, start, observations, values)`
    writes Q(s, ·) of the sixteen slots from `start` into `values[action, lane]`;
`update(brains, start, observations, actions, targets, rates, mask)`
    moves Q(s, a) toward the target at each lane's learning rate, in the lanes of `mask`;
`learned(brains, slot, genes)`
    writes a slot's present weights into `genes`, in the order of its genome;
`develop(brains, child, stream)`
    mutates a newborn's genome, and starts its brain from that.

`brains` is a named tuple of arrays and numbers, with a `genome` as [slot, gene] and room for
`values`. An observation is an integer of packed bits.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from handaxe.agents.engine.alone import Turns
from handaxe.agents.engine.compiled import LearnerCore, PortableLearner, Slots
from handaxe.agents.engine.exploration import (
    Values,
    best_value,
    choose,
    diverged,
    in_lanes,
    record_actions,
    shared_rates,
)
from handaxe.agents.engine.loop import TOGETHER, Genes, Kernels, Twins, breeding, of_thread
from handaxe.agents.engine.settings import QSettings
from handaxe.agents.protocol import Experience, LearnerSpec
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.lanes import (
    WIDTH,
    aligned_zeros,
    as_bits,
    in_lane,
    load,
    maximum,
    padded,
    spread,
    store,
    where,
)
from handaxe.envs.compiler.threads import as_task, in_shares
from handaxe.envs.core.arrays import Arrays, checked_actions, copy_into, pack_bits
from handaxe.envs.core.checks import whole
from handaxe.envs.foraging.config import ACTIONS
from handaxe.envs.foraging.state import EXTENT, World
from handaxe.envs.streams import new_stream, next_bits

Codes = NDArray[np.int32]
Mask = NDArray[np.bool_]
Block = Callable[..., None]

MOST_INPUTS = 31  # an observation is packed into a 32-bit integer
_DIVERGED = 10  # times the largest return; stable perceptrons overshoot it up to threefold
_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_USUAL_ACTIONS = tuple(range(len(ACTIONS)))  # a loop over a tuple is unrolled


@inline
def _value_limit(core: LearnerCore) -> Any:
    return min(core.value_limit * core.largest_reward[0], _LARGEST_FLOAT)


@inline
def _decide(core: LearnerCore, start: int, choices: Any, limit: float, key: Any) -> Any:
    """From `brains.values`: where Q has diverged, the best value, and the actions."""
    values = core.brains.values
    absurd, best = diverged(values, choices, limit), best_value(values, choices)
    return absurd, best, choose(core, start, values, choices, best, key)


def q_kernels(
    evaluate: Block, update: Block, learned: Block, develop: Block
) -> tuple[Kernels, Any]:
    """With the kernel that gives all Q values."""

    @kernel
    def all_values(core: LearnerCore, observations: Codes, values: Values) -> None:
        for group in range(len(values)):
            evaluate(core.brains, group * WIDTH, load(observations, group * WIDTH), values[group])

    @kernel
    def act(core: LearnerCore, observations: Codes, alive: Mask, actions: Codes) -> None:
        key, values = next_bits(core.stream), core.brains.values
        choices, limit = range(len(values)), _value_limit(core)
        for start in range(0, alive.size, WIDTH):
            if as_bits(load(alive, start)):
                evaluate(core.brains, start, load(observations, start), values)
                if as_bits(diverged(values, choices, limit) & load(alive, start)):
                    raise FloatingPointError
                best = best_value(values, choices)
                store(actions, start, choose(core, start, values, choices, best, key))

    @kernel
    def learn(
        core: LearnerCore,
        observations: Codes,
        actions: Codes,
        rewards: NDArray[np.float32],
        next_observations: Codes,
        valid: Mask,
        terminal: Mask,
    ) -> None:
        values = core.brains.values
        for start in range(0, valid.size, WIDTH):
            mask = load(valid, start)
            if as_bits(mask):
                evaluate(core.brains, start, load(next_observations, start), values)
                future = where(load(terminal, start), 0.0, best_value(values, range(len(values))))
                future *= in_lanes(core.rates.discount, start, np.float32)
                seen, taken = load(observations, start), load(actions, start)
                rates = in_lanes(core.rates.learning_rate, start, np.float32)
                update(core.brains, start, seen, taken, load(rewards, start) + future, rates, mask)

    @kernel
    def think(core: LearnerCore, twins: Twins, world: World, active: Mask, learning: bool) -> None:
        step = active, learning, next_bits(core.stream), _value_limit(core)
        task = as_task(take_turns, (core, twins, world, step))
        in_shares(world.team, task, 0, world.tally[EXTENT], TOGETHER)
        for thread in range(twins.size):
            if not twins[thread]:
                break
            met = of_thread(core, twins, thread).largest_reward[0]
            core.largest_reward[0] = max(core.largest_reward[0], met)

    @inline
    def take_turns(
        first: int, last: int, thread: int, core: Any, twins: Twins, world: World, step: Any
    ) -> None:
        core, agents = of_thread(core, twins, thread), world.agents
        active, learning, key, limit = step
        values, largest_rewards = core.brains.values, spread(np.float32(0))
        for start in range(first, last, WIDTH):
            mask, actions = load(active, start), load(agents.action, start)
            if as_bits(mask):
                evaluate(core.brains, start, load(agents.observation, start), values)
                taken = actions
                if len(values) == len(_USUAL_ACTIONS):
                    absurd, best, actions = _decide(core, start, _USUAL_ACTIONS, limit, key)
                else:
                    absurd, best, actions = _decide(core, start, range(len(values)), limit, key)
                if as_bits(absurd & mask):
                    raise FloatingPointError
                if learning and core.learning:
                    future = in_lanes(core.rates.discount, start, np.float32) * best
                    rewards = load(agents.reward, start)
                    largest_rewards = maximum(largest_rewards, maximum(rewards, 0.0 - rewards))
                    update(
                        core.brains,
                        start,
                        load(agents.last_observation, start),
                        taken,
                        rewards + future,
                        in_lanes(core.rates.learning_rate, start, np.float32),
                        mask & (load(agents.age, start) > 0),
                    )
            record_actions(agents, start, mask, actions)
        for lane in range(WIDTH):
            core.largest_reward[0] = max(core.largest_reward[0], in_lane(largest_rewards, lane))

    @inline
    def present_weights(core: LearnerCore, slot: int, genes: Genes) -> None:
        learned(core.brains, slot, genes)

    @inline
    def begin_life(core: LearnerCore, child: int, parent: int) -> None:
        develop(core.brains, child, core.stream)

    return Kernels(think, breeding(present_weights, begin_life), act, learn), all_values


def room_for_values(spec: LearnerSpec) -> Values:
    whole("inputs", spec.inputs, 1, MOST_INPUTS)
    return aligned_zeros((spec.actions, WIDTH), np.float32)


def _inborn_reward(spec: LearnerSpec, settings: QSettings) -> float:
    """What a brain is born with counts as a reward, so that it is never taken for divergence."""
    return max(10.0, spec.inputs * getattr(settings, "weight_limit", 0))


class LaneLearner(PortableLearner):
    """Private Q functions over observations of 0 and 1.

    A subclass gives `kernels`, and `brains` with `genome` and `weights` among its arrays. Each
    array has the slot as its first axis, unless it is named in `by_lane`: then the first axis is
    the group of lanes, and the last is the lane.
    """

    all_values: Any
    encoding_needs = "bits"
    room: tuple[str, ...] = ("values",)
    by_lane: ClassVar[tuple[str, ...]] = ()
    starts_blank = True  # its constructor leaves zeros in all of its arrays

    def __init__(
        self, spec: LearnerSpec, settings: QSettings, brains: Any, highest_rate: float = 1.0
    ) -> None:
        self.traits = settings.traits(highest_rate)
        core = LearnerCore(
            brains,
            np.zeros(brains.genome.shape[1], np.float32),
            new_stream(spec.seed),
            shared_rates(settings),
            settings.exploration == "softmax",
            settings.learning,
            spec.lamarckian,
            _DIVERGED * float(settings.largest_return(1)) if settings.learning else np.inf,
            np.array([_inborn_reward(spec, settings)], np.float64),
        )
        super().__init__(spec, settings, core)

    def values(self, observations: ArrayLike) -> NDArray[np.float32]:
        """Q as [slot, action], given one observation for each slot."""
        codes = self._codes("observations", observations)
        values = np.zeros((codes.size // WIDTH, self.spec.actions, WIDTH), np.float32)
        type(self).all_values(self.pinned, codes, values)
        return values.transpose(0, 2, 1).reshape(codes.size, -1)[: self.spec.slots]

    def act(self, observations: NDArray[np.float32], alive: NDArray[np.bool_]) -> NDArray[np.int64]:
        codes, mask = self._codes("observations", observations), self._lanes("alive", alive, bool)
        actions = np.zeros_like(codes)
        with self.explaining():
            self.kernels.act(self.pinned, codes, mask, actions)
        return actions[: self.spec.slots].astype(np.int64)

    def learn(self, experience: Experience) -> None:
        if not self.settings.learning:
            return
        valid = self._lanes("valid", experience.valid, bool)
        actions = checked_actions(experience.actions, valid[: self.spec.slots], self.spec.actions)
        rewards = self._lanes("rewards", experience.rewards, np.float32)
        self._allow_for(np.abs(rewards).max(initial=0, where=valid))
        self.kernels.learn(
            self.pinned,
            self._codes("observations", experience.observations),
            self._lanes("actions", actions, np.int32),
            rewards,
            self._codes("next_observations", experience.next_observations),
            valid,
            self._lanes("terminal", experience.terminal, bool),
        )

    def turns(self, largest_reward: float) -> Turns:
        self._allow_for(largest_reward)
        all_slots, core = self._lanes("alive", np.ones(self.spec.slots), bool), self.pinned
        before, after, actions = np.zeros((3, all_slots.size), np.int32)
        rewards, ended = np.zeros(all_slots.size, np.float32), np.zeros_like(all_slots)
        act = partial(self.kernels.act, core, before, all_slots, actions)
        learn = partial(self.kernels.learn, core, before, actions, rewards, after, all_slots, ended)
        codes = np.arange(2**self.spec.inputs, dtype=np.int32), before, after
        columns = [each.reshape(-1, 1) for each in codes]
        return Turns._make((act, learn, self.settings.learning, *columns, actions, rewards))

    def start_over(self, seed: int, founders: int) -> None:
        """If it `starts_blank`, become in place what `learner_for` makes from this seed."""
        for array in self.core.brains:
            if isinstance(array, np.ndarray):
                array.fill(0)
        self.core.stream[:] = new_stream(seed)
        self.core.largest_reward[0] = _inborn_reward(self.spec, self.settings)
        self.inherit(np.arange(founders), np.arange(founders))

    def _read_all(self) -> Arrays:
        """A state holds the arrays as they lie in memory, in whole groups of lanes."""
        return {name: array.copy() for name, array in self._arrays().items()}

    def _write_all(self, brains: Arrays) -> None:
        copy_into(self._arrays(), brains)
        self._allow_for_learned(brains["weights"])

    def _inborn(self, brains: Arrays) -> Arrays:
        return brains | {"weights": brains["genome"].reshape(brains["weights"].shape)}

    def _arrays(self) -> Arrays:
        return {"genome": self.core.brains.genome, "weights": self.core.brains.weights}

    def _write(self, slots: Slots, brains: Arrays) -> None:
        super()._write(slots, brains)
        self._allow_for_learned(brains["weights"])

    def _allow_for(self, reward: float) -> None:
        self.core.largest_reward[0] = max(self.core.largest_reward[0], reward)

    def _allow_for_learned(self, weights: NDArray[np.float32]) -> None:
        """Brains from a file or another island may have met larger rewards than any seen here."""
        largest_value = self.spec.inputs * float(np.abs(weights).max(initial=0))
        self._allow_for(largest_value / self.core.value_limit)

    def _index(self, name: str, slots: Slots) -> Any:
        return (slots // WIDTH, ..., slots % WIDTH) if name in self.by_lane else slots

    def _lanes(self, name: str, values: ArrayLike, dtype: Any) -> NDArray[Any]:
        """One value for each slot, padded to whole lanes."""
        slots = self.spec.slots
        if np.shape(values) != (slots,):
            raise ValueError(f"{name} must have shape {(slots,)}, got {np.shape(values)}")
        lanes = np.zeros(padded(slots), dtype)
        lanes[:slots] = values
        return lanes

    def _codes(self, name: str, observations: ArrayLike) -> NDArray[np.int32]:
        codes = pack_bits(name, observations, self.spec.slots, self.spec.inputs)
        return self._lanes(name, codes, np.int32)

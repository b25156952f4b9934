"""The learner protocol and the compiled loop for networks, given how one trains and mutates.

`train(core, slot)`
    takes a gradient step on `batch_size` draws from the memory, and raises if that overflows;
`mutate(core, genome)`
    changes a newborn's genome.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from handaxe.agents.engine import backprop
from handaxe.agents.engine.backprop import Minibatch, Row, best_output, clear, output, show
from handaxe.agents.engine.compiled import LearnerCore, PortableLearner, Slots
from handaxe.agents.engine.exploration import clear_actions_of_the_dead, in_slot, shared_rates
from handaxe.agents.engine.loop import TOGETHER, Genes, Kernels, Twins, breeding, of_thread
from handaxe.agents.engine.mutation import copy_row
from handaxe.agents.engine.networks import DIVERGED, Architecture, DeepSettings
from handaxe.agents.engine.replay import Memories, Sample, erase, remember
from handaxe.agents.protocol import Experience, LearnerSpec
from handaxe.agents.sampling import luck_of
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.compiler.lanes import (
    WIDTH,
    aligned_zeros,
    as_bits,
    count_bits,
    load,
    prefetch,
    store,
)
from handaxe.envs.compiler.threads import as_task, in_shares
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.foraging.state import EXTENT, World
from handaxe.envs.streams import new_stream, next_bits, skipped

Rows = NDArray[np.float32]
Mask = NDArray[np.bool_]

_ROWS = ("genome", "weights", "target", "exp_avg", "exp_avg_sq")
_NARROWED = {"actions": np.int32, "dones": np.bool_}  # which pays for the zeros that end each row


class Brains(NamedTuple):
    # [slot, parameter] as `backprop` lays them out, or with no slots if the settings need none.
    genome: Rows
    weights: Rows
    target: Rows
    exp_avg: Rows
    exp_avg_sq: Rows
    memories: Memories
    places: NDArray[np.int64]  # of the parameters, in torch's order
    batch_size: int
    huber: bool
    max_gradient_norm: float
    max_value: float
    target_interval: int
    mutation_size: float
    # Room to work in.
    batch: Minibatch
    sample: Sample
    seen: Rows  # the last observation and the present one
    chances: NDArray[np.float64]  # [action], cumulative


@inline
def _choose(core: LearnerCore, slot: int, observation: Row, key: Any) -> int:
    """As `sampling.choose_actions`. It raises if the values are absurd: blown up, yet finite."""
    brains, scale = core.brains, max(core.brains.memories.largest_reward[slot], np.float32(1))
    for entry in observation:
        scale = max(scale, abs(entry))
    clear(brains.batch)
    example = show(brains.batch, brains.weights[slot], observation, False)
    best, limit = best_output(brains.batch, example, brains.max_value), np.float32(brains.max_value)
    for_exploring, for_action = luck_of(key, slot)
    exploring = for_exploring < in_slot(core.rates.epsilon, slot)
    total, chosen = 0.0, 0
    for action in range(brains.chances.size):
        value = output(brains.batch, example, action)
        if not abs(value) <= core.value_limit * scale:
            raise FloatingPointError
        gap = np.float64(min(max(value, -limit), limit)) - best
        if core.softmax:
            total += np.exp(gap / in_slot(core.rates.temperature, slot))
        else:
            total += exploring | (gap == 0)
        brains.chances[action] = total
    point = for_action * total
    for action in range(brains.chances.size - 1):
        chosen += brains.chances[action] <= point
    return chosen


@inline
def _after_training(core: LearnerCore, word: Any, world: World, active: Mask, slots: int) -> Any:
    """The word of the stream once the first `slots` have drawn their samples."""
    trained = 0
    for start in range(0, slots, WIDTH):
        trained += count_bits(as_bits(load(active, start) & (load(world.agents.age, start) > 0)))
    return skipped(word, trained * core.brains.batch_size)


@inline
def _restart(brains: Brains, slot: int) -> None:
    copy_row(brains.genome[slot], brains.weights[slot])
    if len(brains.target):
        copy_row(brains.genome[slot], brains.target[slot])
    if len(brains.exp_avg):
        for start in range(0, brains.exp_avg.shape[1], WIDTH):
            store(brains.exp_avg, (slot, start), 0.0)
            store(brains.exp_avg_sq, (slot, start), 0.0)
    erase(brains.memories, slot)


@inline
def _learned(core: LearnerCore, slot: int, genes: Genes) -> None:
    copy_row(core.brains.weights[slot], genes)


@kernel
def _all_values(core: LearnerCore, observations: Rows, values: Rows) -> None:
    brains = core.brains
    for slot in range(len(values)):
        clear(brains.batch)
        example = show(brains.batch, brains.weights[slot], observations[slot], False)
        for action in range(values.shape[1]):
            values[slot, action] = output(brains.batch, example, action)


def network_kernels(train: Callable[..., None], mutate: Callable[..., None]) -> Kernels:
    @kernel
    def act(core: LearnerCore, slots: Slots, observations: Rows, actions: Slots) -> None:
        key = next_bits(core.stream)
        for slot in slots:
            actions[slot] = _choose(core, slot, observations[slot], key)

    @kernel
    def learn(
        core: LearnerCore,
        slots: Slots,
        before: Rows,
        actions: Slots,
        rewards: Row,
        after: Rows,
        dones: Mask,
    ) -> None:
        for row, slot in enumerate(slots):
            memories = core.brains.memories
            remember(
                memories, slot, before[row], actions[row], rewards[row], after[row], dones[row]
            )
            clear(core.brains.batch)
            train(core, slot)

    @kernel
    def think(core: LearnerCore, twins: Twins, world: World, active: Mask, learning: bool) -> None:
        extent, learns = world.tally[EXTENT], learning and core.learning
        key = next_bits(core.stream)
        task = as_task(take_turns, (core, twins, world, (active, learns, key, core.stream[0])))
        word = _after_training(core, core.stream[0], world, active, extent * learns)
        in_shares(world.team, task, 0, extent, TOGETHER)
        core.stream[0] = word

    @inline
    def take_turns(
        first: int, last: int, thread: int, core: Any, twins: Twins, world: World, step: Any
    ) -> None:
        core, agents = of_thread(core, twins, thread), world.agents
        active, learns, key, word = step
        brains, before, now = core.brains, core.brains.seen[0], core.brains.seen[1]
        core.stream[0] = _after_training(core, word, world, active, first)
        clear_actions_of_the_dead(agents, first, last)
        for slot in range(first, last):
            if active[slot]:
                for place in range(0, brains.weights.shape[1], WIDTH):
                    prefetch(brains.weights, (slot + 1) * brains.weights.shape[1] + place)
                for bit in range(now.size):
                    before[bit] = agents.last_observation[slot] >> bit & 1
                    now[bit] = agents.observation[slot] >> bit & 1
                taken, action = agents.action[slot], _choose(core, slot, now, key)
                agents.action[slot] = action
                if learns and agents.age[slot] > 0:
                    remember(brains.memories, slot, before, taken, agents.reward[slot], now, False)
                    train(core, slot)

    @inline
    def develop(core: LearnerCore, child: int, parent: int) -> None:
        largest_reward = core.brains.memories.largest_reward
        mutate(core, core.brains.genome[child])
        largest_reward[child] = largest_reward[parent]
        _restart(core.brains, child)

    return Kernels(think, breeding(_learned, develop), act, learn)


class NetworkLearner(PortableLearner):
    """Private networks over observations of any numbers. A subclass gives `kernels`."""

    room = ("batch", "sample", "seen", "chances")

    def __init__(self, spec: LearnerSpec, **settings: Any) -> None:
        checked = DeepSettings(**settings)
        if checked.device != "cpu":
            raise ValueError(f"device={checked.device!r} needs the learner 'deep-torch'")
        self.traits = checked.traits(highest_rate=0.01 if checked.optimizer == "adam" else 0.004)
        self.network = network = Architecture(spec, checked, spec.slots)
        self.ranges, length = network.ranges, backprop.row_length(network)
        rows: dict[str, Any] = {
            name: aligned_zeros((spec.slots * (name in checked.rows), length), np.float32)
            for name in _ROWS
        }
        places = backprop.places(network)
        rows["genome"][:, places] = network.founders(spec.slots)
        for copy in (rows["weights"], rows["target"]):
            copy[:] = rows["genome"][: len(copy)]
        arrays = network.memories(spec.slots, checked.memory)
        arrays |= {name: arrays[name].astype(kind) for name, kind in _NARROWED.items()}
        distinct = min(checked.memory, checked.batch_size)
        brains = Brains(
            **rows,
            memories=Memories(**arrays),
            places=places,
            batch_size=checked.batch_size,
            huber=checked.loss == "huber",
            max_gradient_norm=checked.max_gradient_norm or np.inf,
            max_value=checked.max_value or np.inf,
            target_interval=checked.target_interval,
            mutation_size=checked.mutation_size,
            batch=backprop.empty_batch(network, 2 * distinct + 1, checked.activation == "relu"),
            sample=Sample(np.zeros(distinct + 1, np.int64), np.zeros(checked.memory, np.int64)),
            seen=np.zeros((2, spec.inputs), np.float32),
            chances=np.zeros(spec.actions),
        )
        core = LearnerCore(
            brains,
            np.zeros(length, np.float32),
            new_stream(spec.seed),
            shared_rates(checked),
            checked.exploration == "softmax",
            checked.learning,
            spec.lamarckian,
            DIVERGED * float(checked.largest_return(1)),
        )
        super().__init__(spec, checked, core)

    def values(self, observations: ArrayLike) -> NDArray[np.float32]:
        """Q as [slot, action], given one observation for each slot."""
        brains, values = self.core.brains, np.zeros((self.spec.slots, self.spec.actions), "f4")
        _all_values(self.pinned, self.network.observations(observations), values)
        return values.clip(-brains.max_value, brains.max_value)

    def act(self, observations: NDArray[np.float32], alive: NDArray[np.bool_]) -> Slots:
        slots = np.flatnonzero(self.network.per_slot("alive", alive, bool))
        actions = np.zeros(self.spec.slots, np.int64)
        with self.explaining():
            self.kernels.act(self.pinned, slots, self.network.observations(observations), actions)
        return actions

    def learn(self, experience: Experience) -> None:
        if self.settings.learning:
            slots, transitions = self.network.transitions(experience)
            with self.explaining():
                self.kernels.learn(self.pinned, slots, *transitions.values())

    def _inborn(self, brains: Arrays) -> Arrays:
        networks = dict.fromkeys(_ROWS[:3], brains["genome"])
        return super()._inborn(brains) | networks | {"largest_reward": brains["largest_reward"]}

    def _read(self, slots: Slots) -> Arrays:
        brains, kinds = self.core.brains, self.network.memories(0, 0)
        rows = {name: getattr(brains, name)[slots] for name in self.settings.rows}
        return {name: row.take(brains.places, axis=1) for name, row in rows.items()} | {
            name: getattr(brains.memories, name)[slots].astype(like.dtype, copy=False)
            for name, like in kinds.items()
        }

    def _write(self, slots: Slots, brains: Arrays) -> None:
        for name in self.settings.rows:
            getattr(self.core.brains, name)[slots[:, None], self.core.brains.places] = brains[name]
        for name, array in self.core.brains.memories._asdict().items():
            array[slots] = brains[name]

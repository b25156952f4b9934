"""RQL: Q values are read from the hidden units of a restricted Boltzmann machine.

Hidden unit 0 is an anchor, and unit a + 1 belongs to action a. With h = sigmoid(Wᵀs + b) scaled to
sum to 1, Q(s, a) = min(20, (1.5·h[a + 1] / h[0] − 0.1)⁴). To learn, the machine encodes Q(s, ·),
with the target in the action's place, as hidden units h*, and follows h* − h for some iterations.
"""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.contrastive import EARLY_MOMENTUM, ROOM, active_sum, iterate, sigmoid
from handaxe.agents.engine.exploration import Values
from handaxe.agents.engine.lane_learner import LaneLearner, q_kernels, room_for_values
from handaxe.agents.engine.loop import Genes
from handaxe.agents.engine.settings import QSettings, Size
from handaxe.agents.protocol import LearnerSpec
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    as_bits,
    load,
    maximum,
    minimum,
    padded,
    spread,
    sqrt,
    store,
    where,
)
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.settings import Between, settings
from handaxe.envs.streams import Stream, below, bits_at, next_bits, unit

HIGHEST_VALUE = 20.0
_ANCHOR, _FLOOR = 1.5, 0.1  # the code of the anchor, and of Q = 0
# The authors' mutation: iterations, the inputs that they see, and the targets that they follow.
_TRAININGS, _INPUT_LEVELS, _HIGHEST_TARGET = 15, 6, 0.5


@settings
class RBMSettings(QSettings):
    of_founders = ("initial_weight",)
    of_births = ("mutation", "mutation_size")

    learning_rate: Annotated[float, Between(0, 1e30)] = 0.01  # of one contrastive iteration
    iterations: Annotated[int, Between(1, 10_000)] = 100  # for each transition
    weight_decay: Size = 0.0002
    initial_weight: Size = 0.12  # founders' weights are uniform(±this), and their biases 0
    mutation: Literal["noise", "training"] = "noise"  # the latter is the authors'
    mutation_size: Size = 0.01  # the noise on every weight and bias is uniform(±this)

    def unused(self) -> dict[str, str]:
        found = super().unused()
        if not self.learning:
            found |= self.changed("learning is false", ["iterations", "weight_decay"])
        if self.mutation == "training":
            found |= self.changed("mutation is 'training'", ["mutation_size"])
            return {
                k: why for k, why in found.items() if k not in ("learning_rate", "weight_decay")
            }
        return found


class RBMBrains(NamedTuple):
    # [slot, hidden * visible], where the last visible unit is the bias. If mutation is by training,
    # as many inborn velocities follow.
    genome: NDArray[np.float32]
    weights: NDArray[np.float32]  # [group, hidden, visible, lane]
    velocities: NDArray[np.float32]  # likewise
    learning_rate: float  # of the mutation
    iterations: int
    weight_decay: float
    mutation_size: float
    # Room to work in.
    values: Values
    hidden: Values
    clamped: Values
    room: NDArray[np.float32]
    inputs: NDArray[np.float32]


@inline
def _excite(brains: RBMBrains, start: int, observations: Lanes) -> None:
    """Set the hidden units, unscaled."""
    weights = brains.weights[start // WIDTH]
    for hidden in range(len(weights)):
        bias = load(weights, (hidden, weights.shape[1] - 1, 0))
        store(brains.hidden, (hidden, 0), sigmoid(active_sum(weights, hidden, observations) + bias))


@inline
def _decode(hidden: Values, action: int) -> Lanes:
    root = _ANCHOR * load(hidden, (action + 1, 0)) / load(hidden, (0, 0)) - _FLOOR
    return minimum(HIGHEST_VALUE, (root * root) * (root * root))  # in this order, NaN gets through


@inline
def _evaluate(brains: RBMBrains, start: int, observations: Lanes, values: Values) -> None:
    _excite(brains, start, observations)
    for action in range(len(values)):
        store(values, (action, 0), _decode(brains.hidden, action))


@inline
def _update(
    brains: RBMBrains,
    start: int,
    observations: Lanes,
    actions: Lanes,
    targets: Lanes,
    rates: Lanes,
    mask: Lanes,
) -> None:
    if not as_bits(mask):
        return
    _excite(brains, start, observations)
    clamped, activity = brains.clamped, spread(np.float32(_ANCHOR))
    store(clamped, (0, 0), _ANCHOR)
    targets = minimum(HIGHEST_VALUE, maximum(0.0, targets))
    for action in range(len(clamped) - 1):
        value = where(actions == action, targets, _decode(brains.hidden, action))
        store(clamped, (action + 1, 0), sqrt(sqrt(value)) + _FLOOR)
        activity += load(clamped, (action + 1, 0))
    for hidden in range(len(clamped)):
        store(clamped, (hidden, 0), load(clamped, (hidden, 0)) / activity)
    iterate(brains, start // WIDTH, observations, clamped, rates, mask)


@inline
def _learned(brains: RBMBrains, slot: int, genes: Genes) -> None:
    _, units, visibles, _ = brains.weights.shape
    for gene in range(units * visibles):
        place = (slot // WIDTH, gene // visibles, gene % visibles, slot % WIDTH)
        genes[gene] = brains.weights[place]
        if brains.genome.shape[1] > units * visibles:
            genes[units * visibles + gene] = brains.velocities[place]


@inline
def _train_at_random(brains: RBMBrains, genome: Genes, stream: Stream) -> None:
    """One contrastive iteration on random inputs, toward random Q values."""
    inputs, hidden, clamped = brains.inputs, brains.hidden[:, 0], brains.clamped[:, 0]
    visibles, activity, encoded = inputs.size, 0.0, 0.0
    for visible in range(visibles - 1):
        inputs[visible] = below(next_bits(stream), _INPUT_LEVELS)
    for neuron in range(hidden.size):
        drive = 0.0
        for visible in range(visibles):
            drive += inputs[visible] * genome[neuron * visibles + visible]
        target = max((2 * unit(next_bits(stream)) - 1) * _HIGHEST_TARGET, 0.0)
        hidden[neuron] = 1 / (1 + np.exp(-drive))
        clamped[neuron] = np.sqrt(np.sqrt(target)) + _FLOOR if neuron else _ANCHOR
        activity, encoded = activity + hidden[neuron], encoded + clamped[neuron]
    for neuron in range(hidden.size):
        error = clamped[neuron] / encoded - hidden[neuron] / activity
        for visible in range(visibles):
            gene = neuron * visibles + visible
            decay = brains.weight_decay * genome[gene] if visible < visibles - 1 else 0.0
            push = brains.learning_rate * (inputs[visible] * error - decay)
            velocity = genome.size // 2 + gene
            genome[velocity] = EARLY_MOMENTUM * genome[velocity] + push
            genome[gene] += genome[velocity]


@inline
def _develop(brains: RBMBrains, child: int, stream: Stream) -> None:
    genome, (_, units, visibles, _) = brains.genome[child], brains.weights.shape
    trains = genome.size > units * visibles
    if trains:
        for _ in range(_TRAININGS):
            _train_at_random(brains, genome, stream)
    else:
        key = next_bits(stream)
        for gene in range(genome.size):
            genome[gene] += (2 * unit(bits_at(key, np.uint64(gene))) - 1) * brains.mutation_size
    for hidden in range(units):
        for visible in range(visibles):
            gene = hidden * visibles + visible
            place = (child // WIDTH, hidden, visible, child % WIDTH)
            brains.weights[place] = genome[gene]
            brains.velocities[place] = genome[units * visibles + gene] if trains else 0


class RBM(LaneLearner):
    """Takes the fields of `RBMSettings` as keywords."""

    kernels, all_values = q_kernels(_evaluate, _update, _learned, _develop)
    room = ("values", "hidden", "clamped", "room", "inputs")
    by_lane = ("weights", "velocities")
    starts_blank = False

    def __init__(self, spec: LearnerSpec, **settings: Any) -> None:
        checked, values = RBMSettings(**settings), room_for_values(spec)
        hidden, visible, slots = spec.actions + 1, spec.inputs + 1, padded(spec.slots)
        genome_parts = 1 + (checked.mutation == "training")
        spec.require_memory(4 * (2 + genome_parts) * hidden * visible, "rbm")
        genome = np.zeros((slots, genome_parts, hidden, visible), np.float32)
        noise = np.random.default_rng(spec.seed).random((slots, hidden, visible), np.float32)
        genome[:, 0, :, :-1] = (2 * noise[:, :, :-1] - 1) * np.float32(checked.initial_weight)
        weights = aligned_zeros((slots // WIDTH, hidden, visible, WIDTH), np.float32)
        weights[...] = np.moveaxis(genome[:, 0].reshape(-1, WIDTH, hidden, visible), 1, -1)
        brains = RBMBrains(
            genome.reshape(slots, -1),
            weights,
            aligned_zeros(weights.shape, np.float32),
            checked.learning_rate,
            checked.iterations,
            checked.weight_decay,
            checked.mutation_size,
            values,
            hidden=aligned_zeros((hidden, WIDTH), np.float32),
            clamped=aligned_zeros((hidden, WIDTH), np.float32),
            room=aligned_zeros((hidden, ROOM, WIDTH), np.float32),
            inputs=np.ones(visible, np.float32),
        )
        super().__init__(spec, checked, brains, highest_rate=0.1)

    def _inborn(self, brains: Arrays) -> Arrays:
        velocities = brains.get("inborn_velocities", np.zeros_like(brains["velocities"]))
        return super()._inborn(brains) | {"velocities": velocities}

    def _arrays(self) -> Arrays:
        genome, weights, velocities = self.core.brains[:3]
        parts = genome.reshape(len(genome), -1, *weights.shape[1:3]).swapaxes(0, 1)
        inborn = dict(zip(("genome", "inborn_velocities"), parts, strict=False))
        return inborn | {"weights": weights, "velocities": velocities}

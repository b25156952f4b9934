"""One small network at a time, which stays in the first-level cache while it is worked on.

A row of parameters holds each layer as [input, output], with its biases as one more input, so that
lanes run along the outputs. A row ends in zeros, where lanes may read past the last bias.

A `Minibatch` holds the examples that a brain has been shown. An observation of bits is evaluated
once, however often it is drawn, and the slopes of all its draws are carried back together.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.networks import ADAM_EPSILON, BETA_1, BETA_2, Architecture
from handaxe.envs.compiler.kernels import inline
from handaxe.envs.compiler.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    as_bits,
    convert,
    exp,
    folded,
    lane_numbers,
    load,
    lowest_bit,
    maximum,
    minimum,
    padded,
    spread,
    sqrt,
    store,
    where,
)

Row = NDArray[np.float32]

_MERGED_INPUTS = 16  # at most, since there is a place for each observation of bits
_SHOWN, _TAUGHT = 0, 1  # places in Minibatch.counts


class Minibatch(NamedTuple):
    sizes: NDArray[np.int64]  # of the layers, from the inputs on
    unit_starts: NDArray[np.int64]  # [layer] in a row of `units`
    weight_starts: NDArray[np.int64]  # [layer] in a row of parameters
    relu: bool
    units: NDArray[np.float32]  # [example, unit], with zeros between the layers
    slopes: NDArray[np.float32]  # likewise, of the loss by each unit's drive
    keys: NDArray[np.int64]  # [example] its observation and network, or -1
    examples: NDArray[np.int32]  # [key] where to look for it; stale entries do no harm
    taught: NDArray[np.int64]  # lists the examples that have slopes
    is_taught: NDArray[np.bool_]  # [example]
    counts: NDArray[np.int64]
    gradient: Row


def row_length(network: Architecture) -> int:
    return padded(network.parameters + WIDTH - 1)


def places(network: Architecture) -> NDArray[np.int64]:
    """Where in a row each parameter is, taken in torch's order."""
    found, first = [], 0
    for into, out in pairwise(network.sizes):
        layer = first + np.arange((into + 1) * out).reshape(into + 1, out)
        found += [layer[:-1].T.ravel(), layer[-1]]
        first += layer.size
    return np.concatenate(found)


def empty_batch(network: Architecture, examples: int, relu: bool) -> Minibatch:
    sizes = network.sizes
    unit_starts = np.cumsum([0, *map(padded, sizes)])
    return Minibatch(
        np.array(sizes),
        unit_starts,
        np.cumsum([0, *((into + 1) * out for into, out in pairwise(sizes))]),
        relu,
        units=aligned_zeros((examples, unit_starts[-1]), np.float32),
        slopes=aligned_zeros((examples, unit_starts[-1]), np.float32),
        keys=np.zeros(examples, np.int64),
        examples=np.zeros(2 << sizes[0] if sizes[0] <= _MERGED_INPUTS else 0, np.int32),
        taught=np.zeros(examples, np.int64),
        is_taught=np.zeros(examples, np.bool_),
        counts=np.zeros(2, np.int64),
        gradient=aligned_zeros(row_length(network), np.float32),
    )


@inline
def clear(batch: Minibatch) -> None:
    batch.counts[_SHOWN] = batch.counts[_TAUGHT] = 0


@inline
def show(batch: Minibatch, weights: Row, observation: Row, of_target: bool) -> int:
    """The example in which this network has evaluated this observation."""
    key, bits = np.int64(of_target), batch.examples.size > 0
    for place in range(observation.size):
        key = 2 * key + (observation[place] == 1)
        bits &= (observation[place] == 0) | (observation[place] == 1)
    example = batch.counts[_SHOWN]
    if bits:
        known = batch.examples[np.uint64(key)]
        if known < example and batch.keys[np.uint64(known)] == key:
            return np.int64(known)  # type: ignore[return-value]
        batch.examples[np.uint64(key)] = example
    batch.keys[example], batch.is_taught[example] = key if bits else -1, False
    batch.counts[_SHOWN] += 1
    units = batch.units[example]
    for place in range(observation.size):
        units[place] = observation[place]
    _forward(batch, weights, units)
    return example  # type: ignore[no-any-return]


@inline
def output(batch: Minibatch, example: int, action: int) -> Any:
    first = batch.unit_starts[batch.sizes.size - 1]
    return batch.units[np.uint64(example), np.uint64(first + action)]


@inline
def best_output(batch: Minibatch, example: int, limit: float) -> Any:
    """The largest, once they are clipped to ±`limit`."""
    best = -np.float32(limit)
    for action in range(batch.sizes[-1]):
        best = maximum(best, output(batch, example, action))
    return minimum(best, np.float32(limit))


@inline
def add_slope(batch: Minibatch, example: int, action: int, slope: float) -> None:
    """Add to the slope of the loss by one output of an example."""
    slopes, first = batch.slopes[np.uint64(example)], batch.unit_starts[batch.sizes.size - 1]
    if not batch.is_taught[example]:
        batch.is_taught[example], batch.taught[batch.counts[_TAUGHT]] = True, example
        batch.counts[_TAUGHT] += 1
        for start in range(first, slopes.size, WIDTH):
            store(slopes, start, 0.0)
    slopes[np.uint64(first + action)] += slope


@inline
def _first_lanes(count: int) -> Lanes:
    return convert(lane_numbers(0), np.int32) < count


@inline
def _forward(batch: Minibatch, weights: Row, units: Row) -> None:
    layers = batch.sizes.size - 1
    for layer in range(layers):
        into, out, below = batch.sizes[layer], batch.sizes[layer + 1], batch.unit_starts[layer]
        for start in range(0, out, WIDTH):
            place = batch.weight_starts[layer] + start
            # Two sums, so that an addition need not wait for the one before.
            even, odd = load(weights, place + into * out), spread(np.float32(0))
            for unit in range(below, below + into, 2):
                even += load(weights, place) * units[np.uint64(unit)]
                odd += load(weights, place + out) * units[np.uint64(unit + 1)]
                place += 2 * out
            drive = even + odd
            if layer < layers - 1:
                drive = maximum(0.0, drive) if batch.relu else 1.0 / (exp(0.0 - drive) + 1.0)
            above = batch.unit_starts[layer + 1] + start
            store(units, above, where(_first_lanes(out - start), drive, 0.0))


@inline
def _backward(batch: Minibatch, weights: Row, units: Row, slopes: Row) -> None:
    for layer in range(batch.sizes.size - 2, 0, -1):
        out, above = batch.sizes[layer + 1], batch.unit_starts[layer + 1]
        for start in range(batch.unit_starts[layer], above, WIDTH):
            store(slopes, start, 0.0)
            awake = as_bits(load(units, start) > 0.0)
            while awake:
                unit = start + lowest_bit(awake)
                awake &= awake - 1
                place = batch.weight_starts[layer] + (unit - batch.unit_starts[layer]) * out
                pull = load(weights, place) * load(slopes, above)
                for rest in range(WIDTH, out, WIDTH):
                    pull += load(weights, place + rest) * load(slopes, above + rest)
                slopes[np.uint64(unit)] = folded(pull)
            if not batch.relu:
                activity = load(units, start)
                store(slopes, start, load(slopes, start) * activity * (1.0 - activity))


@inline
def find_gradient(batch: Minibatch, weights: Row) -> None:
    """Carry the slopes back, and leave the gradient of the loss in `batch.gradient`."""
    taught, units, slopes = batch.taught[: batch.counts[_TAUGHT]], batch.units, batch.slopes
    for example in taught:
        _backward(batch, weights, units[example], slopes[example])
    first = np.uint64(taught[0])
    for layer in range(batch.sizes.size - 1):
        into, out, below = batch.sizes[layer], batch.sizes[layer + 1], batch.unit_starts[layer]
        # The last lanes spill into the next input's first, which are therefore written later.
        for start in range((out - 1) // WIDTH * WIDTH, -1, -WIDTH):
            place, above = batch.weight_starts[layer] + start, batch.unit_starts[layer + 1] + start
            slope = load(slopes, (first, above))
            if taught.size == 1:
                for unit in range(below, below + into):
                    store(batch.gradient, place, slope * units[first, np.uint64(unit)])
                    place += out
            else:
                for unit in range(below, below + into):
                    summed = spread(np.float32(0))
                    for example in taught:
                        activity = units[np.uint64(example), np.uint64(unit)]
                        summed += load(slopes, (example, above)) * activity
                    store(batch.gradient, place, summed)
                    place += out
                for other in range(1, taught.size):
                    slope += load(slopes, (taught[other], above))
            store(batch.gradient, place, slope)


@inline
def norm(gradient: Row) -> Any:
    squares = spread(np.float32(0))
    for start in range(0, gradient.size, WIDTH):
        squares += load(gradient, start) * load(gradient, start)
    return np.sqrt(folded(squares))


@inline
def descend(weights: Row, gradient: Row, rate: float) -> None:
    for start in range(0, weights.size, WIDTH):
        store(weights, start, load(weights, start) - load(gradient, start) * rate)


@inline
def adam(
    weights: Row, means: Row, squares: Row, gradient: Row, scale: float, rate: float, updates: int
) -> None:
    """Adam's step along `scale` times the gradient, as the brain's update number `updates`."""
    root = np.sqrt(1 - BETA_2 ** np.float64(updates))
    rate *= root / (1 - BETA_1 ** np.float64(updates))
    for start in range(0, weights.size, WIDTH):
        slope, mean = load(gradient, start) * scale, load(means, start)
        mean += (slope - mean) * (1 - BETA_1)
        # The mean of a silent unit would decay into subnormal numbers, which are very slow.
        mean = where(maximum(mean, 0.0 - mean) < 1e-30, 0.0, mean)
        square = load(squares, start) * BETA_2 + slope * slope * (1 - BETA_2)
        store(means, start, mean)
        store(squares, start, square)
        step = mean / (sqrt(square) + ADAM_EPSILON * root) * rate
        store(weights, start, load(weights, start) - step)

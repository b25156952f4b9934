"""A small recurrent network, and the evolution strategy that trains it.

The network has one unit of memory, a leaky sum of its inputs. With discrete actions, each logit is
linear in the observation and in its product with the memory. On a scaled artifact each trait runs
its own copy, on that trait's move, its action, the action times the outcome, and noise. There a
second unit counts the agent's age, so that it can explore first and settle later.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from handaxe.envs.artifact.config import Floats
from handaxe.envs.compiler.kernels import inline, kernel
from handaxe.envs.core.draws import normal, uniform
from handaxe.envs.streams import Seed, Stream, new_stream

Seen = NDArray[np.float32]

_TRAIT_WEIGHTS = 11
_YOUTH = 2500  # steps in which the age comes 63% of the way to 1
_FIRST_SPREAD = 0.5


class EvolvedAgent:
    """A batched agent. `genomes` has one row of weights for all episodes, or one for each."""

    batched = True

    def __init__(
        self, genomes: Floats, sees: Space[Any], does: Space[Any], seed: Seed, count: int
    ) -> None:
        self._genomes = np.array(np.broadcast_to(genomes, (count, genome_size(sees, does))))
        self._age = 0.0
        self._memory = np.zeros((count, *(does.shape or ())))
        self._stream = new_stream(seed)
        self._act = _choose if isinstance(does, Discrete) else _propose

    def act(self, observations: Seen) -> NDArray[Any]:
        actions = np.empty_like(self._memory)
        self._act(self._stream, self._genomes, self._age, observations, self._memory, actions)
        self._age += (1 - self._age) / _YOUTH
        return actions.astype(np.int64) if self._act is _choose else actions


def genome_size(sees: Any, does: Space[Any]) -> int:
    if isinstance(does, Discrete):
        return int(1 + sees.shape[0] * (2 * does.n - 1))
    return _TRAIT_WEIGHTS


@inline
def _kept(weight: float) -> float:
    """The share of the memory that outlasts a step. A weight of 0 forgets in about 50 steps."""
    return 1 / (1 + math.exp(3 * weight - 4))


@kernel
def _choose(
    stream: Stream, genomes: Floats, age: float, seen: Seen, memory: Floats, actions: Floats
) -> None:
    inputs = seen.shape[1]
    for row in range(len(seen)):
        genome, bits = genomes[row], seen[row]
        memory[row] *= _kept(genome[0])
        for bit in range(inputs):
            memory[row] += genome[1 + bit] * bits[bit]
        # A softmax in one pass: each action replaces the choice so far by its share of the odds.
        actions[row], odds_so_far = 0, 1.0
        for action in range(1, (genome.size // inputs + 1) // 2):
            first, logit = 1 + inputs * (2 * action - 1), 0.0
            for bit in range(inputs):
                weight = genome[first + bit] + genome[first + inputs + bit] * memory[row]
                logit += 2 * weight * bits[bit]
            odds = math.exp(min(logit, 50.0))
            odds_so_far += odds
            if uniform(stream) * odds_so_far < odds:
                actions[row] = action


@kernel
def _propose(
    stream: Stream, genomes: Floats, age: float, seen: Seen, memory: Floats, actions: Floats
) -> None:
    traits = actions.shape[1]
    for row in range(len(seen)):
        genome, outcome = genomes[row], seen[row, -1]
        kept, recall = _kept(genome[0]), math.exp(3 * genome[7] * (age - 1))
        noise = 0.5 * math.exp(genome[8] + genome[9] * age)
        # Evidence is summed over hundreds of trials, so its weight is on a finer scale.
        evidence = 0.1 * (genome[2] + genome[3] * outcome) * math.exp(genome[10] * age)
        reflex = 0.5 * (genome[5] + genome[6] * outcome)
        for trait in range(traits):
            move, action = seen[row, trait], seen[row, traits + trait]
            memory[row, trait] = kept * memory[row, trait] + genome[1] * move + evidence * action
            output = genome[4] * move + reflex * action + recall * memory[row, trait]
            actions[row, trait] = min(max(output + noise * normal(stream), -1.0), 1.0)


def evolve_genome(
    fitness: Callable[[Floats], Floats], size: int, population: int, generations: int, seed: int
) -> Floats:
    """The mean of the last generation of CMA-ES, with the usual constants (Hansen 2016).

    `fitness` gives a number for each row of a population of genomes.
    """
    generator = np.random.default_rng(seed)
    weights = math.log((population + 1) / 2) - np.log(np.arange(1, population // 2 + 1))
    weights /= weights.sum()
    parents = 1 / (weights @ weights)  # their effective number
    path_rate = (parents + 2) / (size + parents + 5)
    damping = 1 + path_rate + 2 * max(0, math.sqrt((parents - 1) / (size + 1)) - 1)
    shape_rate = min(1, 2 * (parents - 2 + 1 / parents) / ((size + 2) ** 2 + parents))
    usual_length = math.sqrt(size) * (1 - 1 / (4 * size))
    mean, path, covariance, spread = np.zeros(size), np.zeros(size), np.eye(size), _FIRST_SPREAD
    for _ in range(generations):
        variances, axes = np.linalg.eigh(covariance)
        draws = generator.normal(size=(population, size))
        steps = draws @ (axes * np.sqrt(variances) @ axes.T)
        best = np.argsort(-fitness(mean + spread * steps))[: len(weights)]
        mean = mean + spread * weights @ steps[best]
        covariance += shape_rate * ((steps[best].T * weights) @ steps[best] - covariance)
        path *= 1 - path_rate
        path += math.sqrt(path_rate * (2 - path_rate) * parents) * weights @ draws[best]
        spread *= math.exp(path_rate / damping * (np.linalg.norm(path) / usual_length - 1))
    return mean

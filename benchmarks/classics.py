"""Hinton & Nowlan's model as a part, beside the plain numba script that one would write for it."""

import numpy as np
from numba import njit
from timing import print_table, rates

from handaxe.envs import ForagingConfig
from handaxe.experiments import evolve
from handaxe.experiments.reproduction.classics.models import HintonNowlan

POPULATION, LOCI, GUESSES, GENERATIONS = 1000, 20, 1000, 1000


@njit
def plain_script(rng: np.random.Generator) -> np.ndarray:
    """The shares of wrong, right and undecided alleles in each generation."""
    genomes = np.minimum(rng.integers(0, 4, (POPULATION, LOCI)), 2).astype(np.int8)
    children, fitness = np.empty_like(genomes), np.empty(POPULATION)
    shares = np.zeros((GENERATIONS, 3))
    for generation in range(GENERATIONS):
        for one in range(POPULATION):
            wrong = undecided = 0
            for allele in genomes[one]:
                wrong += allele == 0
                undecided += allele == 2
            shares[generation, 0] += wrong
            shares[generation, 1] += LOCI - wrong - undecided
            shares[generation, 2] += undecided
            left = 0
            if wrong == 0:
                left = max(GUESSES - rng.geometric(0.5**undecided), 0)
            fitness[one] = 1 + 19 * left / GUESSES
        wheel = np.cumsum(fitness)
        for child in range(POPULATION):
            parent = np.searchsorted(wheel, rng.random() * wheel[-1])
            mate = np.searchsorted(wheel, rng.random() * wheel[-1])
            cut = int(rng.random() * (LOCI + 1))
            for locus in range(LOCI):
                children[child, locus] = genomes[parent if locus < cut else mate, locus]
        genomes, children = children, genomes
    return shares / (POPULATION * LOCI)


def script() -> float:
    return POPULATION * len(plain_script(np.random.default_rng(1)))


def part() -> float:
    config = ForagingConfig(
        life_cycle="wright_fisher",
        generation_steps=1,
        food_sources=0,
        initial_population=POPULATION,
        parts={HintonNowlan: {}},
    )
    return evolve(config, steps=GENERATIONS, seed=1).agent_steps


if __name__ == "__main__":
    measured = rates({"a plain numba script": script, "`evolve`, with the part": part}, rounds=9)
    baseline = measured["a plain numba script"]
    print_table(
        "Hinton & Nowlan: 1,000 individuals for 1,000 generations",
        ["", "million lives a second", "times the script"],
        [(name, f"{rate / 1e6:.1f}", f"{rate / baseline:.2f}") for name, rate in measured.items()],
    )

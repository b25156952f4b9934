"""How energy, age, skill and genes, which have many values, are held in a few numbers each."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from handaxe.envs.foraging.config import HIGHEST_SKILL, LOWEST_SKILL
from handaxe.theory.arguments import Floats
from handaxe.theory.foragers.settings import HIGHEST_PLASTICITY

SKILL_RANGE = HIGHEST_SKILL - LOWEST_SKILL


def linear_weights(nodes: Floats, values: Floats) -> Floats:
    """[value, node]: shares of the two nearest nodes that keep each value's mean."""
    return np.stack([np.interp(values, nodes, unit) for unit in np.eye(nodes.size)], axis=-1)


def quadratic_weights(nodes: Floats, values: Floats) -> Floats:
    """[value, node]: shares of three nodes that keep the square too. One may be negative."""
    values = np.clip(values, nodes[0], nodes[-1])
    middle = np.clip(np.abs(values[:, None] - nodes).argmin(axis=1), 1, nodes.size - 2)
    weights = np.zeros((values.size, nodes.size))
    for offset, *others in [(-1, 0, 1), (0, 1, -1), (1, -1, 0)]:
        here = nodes[middle + offset]
        factors = [(values - nodes[middle + i]) / (here - nodes[middle + i]) for i in others]
        weights[np.arange(values.size), middle + offset] = factors[0] * factors[1]
    return weights


@lru_cache(maxsize=8)
def survival_modes(max_age: int, modes: int) -> tuple[Floats, Floats]:
    """A vector and a matrix such that (vector @ matrixᵃ)[0] is the chance of living past age a.

    Age decides nothing but death, so the living are the past births passed through a linear
    filter, the survival curve. The leading eigenvectors of its Hankel matrix give the best filter
    with so few numbers (Kung's method): 4 are right to 0.001, and each further one gains a digit.
    """
    if max_age <= modes:  # few enough ages to count each: those at least 0, 1, ... steps old
        older = np.diag(1 - np.arange(1, max_age) / max_age, 1)
        basis = np.tril(np.ones((max_age, max_age)))
        return basis[0], np.asarray(np.linalg.solve(basis, older @ basis), np.float64)
    stride = math.ceil(math.sqrt(max_age) / 50)
    ages = stride * np.arange(2 * math.ceil(7 * math.sqrt(max_age) / stride) + 1.0)
    if stride == 1:
        alive = np.cumprod(np.maximum(1 - ages / max_age, 0))
    else:
        alive = np.exp(-ages * (ages + 1) / (2 * max_age) * (1 + ages / (3 * max_age)))
    half = ages.size // 2
    values, vectors = np.linalg.eigh(linalg.hankel(alive[: half + 1], alive[half:]))
    basis = vectors[:, np.argsort(-np.abs(values))[:modes]]
    step = np.linalg.lstsq(basis[:-1], basis[1:], rcond=None)[0].T
    step = np.real(linalg.fractional_matrix_power(step, 1 / stride))
    # Turned so that the first coordinate is the count itself.
    turn = np.column_stack([basis[0], linalg.null_space(basis[:1])])
    start = alive[: half + 1] @ basis @ turn
    return start / start[0], np.linalg.solve(turn, step @ turn)


class Skills(NamedTuple):
    """Each genotype has its own nodes, laid so that it is born on one and meals lead to others."""

    nodes: Floats  # [genotype, node]
    at_birth: NDArray[np.int64]  # [genotype]
    below: NDArray[np.int64]  # [genotype, node, food] the node at or below the skill after a meal
    above_share: Floats  # [genotype, node, food] the share that goes to the next node up


def skill_grid(aptitudes: Floats, gains: Floats, widest: float) -> Skills:
    """Nodes at most `widest` apart, and at least half of that."""
    if not gains.any():
        zeros = np.zeros((aptitudes.size, 1, 2))
        born = np.zeros(aptitudes.size, np.int64)
        return Skills(aptitudes[:, None], born, zeros.astype(np.int64), zeros)
    spacing = np.maximum(gains / np.maximum(np.ceil(gains / widest - 1e-9), 1), widest / 2)
    born = np.ceil((aptitudes - LOWEST_SKILL) / spacing - 1e-9).astype(np.int64)
    size = (born + np.ceil((HIGHEST_SKILL - aptitudes) / spacing - 1e-9)).max() + 1
    offsets = np.arange(size) - born[:, None]
    nodes = np.clip(aptitudes[:, None] + offsets * spacing[:, None], LOWEST_SKILL, HIGHEST_SKILL)
    places = np.empty((*nodes.shape, 2))
    for genotype, (skills, gain) in enumerate(zip(nodes, gains, strict=True)):
        distinct = skills[: skills.argmax() + 1]
        after = skills[:, None] + [gain, -gain]
        places[genotype] = np.interp(after, distinct, np.arange(distinct.size))
    below = np.minimum(places.astype(np.int64), nodes.shape[1] - 2)
    return Skills(nodes, born, below, places - below)


class Gene(NamedTuple):
    """A heritable trait."""

    nodes: Floats
    mutation: Floats  # [parent's node, child's node]
    founders: Floats  # [node] shares


def aptitude_gene(initial: float, mutation: float, fewest: int, most: int) -> Gene:
    """Evenly spaced nodes, two to a mutation's reach if `most` allows that."""
    reach = 2 * math.ceil(SKILL_RANGE / mutation - 1e-9) + 1 if mutation else 0
    nodes = np.linspace(LOWEST_SKILL, HIGHEST_SKILL, min(max(reach, fewest), most))
    return _gene(nodes, initial, mutation)


def plasticity_gene(initial: float, mutation: float, size: int) -> Gene:
    """Nodes that crowd toward 0, where a costly plasticity is held by mutation alone."""
    first = min(max(mutation / 2, 0.002), HIGHEST_PLASTICITY / (size - 1))
    index = np.arange(size)
    widening = (HIGHEST_PLASTICITY - first * index[-1]) / (index[-1] * index[-2])
    return _gene(first * index + widening * index * (index - 1), initial, mutation)


def fixed_gene(value: float) -> Gene:
    return Gene(np.array([value]), np.ones((1, 1)), np.ones(1))


def _gene(nodes: Floats, initial: float, mutation: float) -> Gene:
    if mutation == 0:
        return fixed_gene(initial)
    kernel = np.array([_mutated(nodes, parent, mutation) for parent in nodes])
    return Gene(nodes, kernel, _mutated(nodes, initial, mutation))


def _mutated(nodes: Floats, parent: float, reach: float) -> Floats:
    """Shares of the nodes with the mean and variance of a clipped uniform mutation."""
    children = np.clip(parent + reach * np.linspace(-1, 1, 401)[1::2], nodes[0], nodes[-1])
    wide = linear_weights(nodes, children).mean(axis=0)
    narrow = linear_weights(nodes, children.mean())
    # Sharing between nodes adds variance, so blend with the narrowest law of the same mean.
    most, least = (shares @ (nodes - children.mean()) ** 2 for shares in (wide, narrow))
    blend = np.clip((children.var() - least) / (most - least), 0, 1) if most > least else 1
    return np.asarray(narrow + blend * (wide - narrow))

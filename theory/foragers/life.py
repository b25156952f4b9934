"""The life cycle, as a linear map on the expected number of foragers in each class.

A class is a genotype, a skill and what is underfoot: food of type 0, of type 1, or none. Each has a
row of numbers that hold its law of energy and of age, as `grids` explains.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from handaxe.theory.arguments import Floats
from handaxe.theory.foragers import grids
from handaxe.theory.foragers.settings import FOUNDER_ENERGY, Settings


class Resolution(NamedTuple):
    energies: int
    age_modes: int
    skill_spacing: float


class Genotypes(NamedTuple):
    aptitudes: Floats
    gains: Floats
    costs: Floats  # energy a step


def genotypes(settings: Settings, aptitudes: ArrayLike, gains: ArrayLike) -> Genotypes:
    """One for each pair, when the two are broadcast."""
    inborn, gain = (array.ravel() for array in np.broadcast_arrays(aptitudes, gains))
    return Genotypes(inborn, gain, gain * settings.cost)


class Prospects(NamedTuple):
    """What a step holds for a forager, given all the others."""

    served: Floats  # [genotype, underfoot] the chance that a successful try finds a unit left
    lasts: Floats  # [genotype, underfoot] that the source outlasts a step without such a try
    lasts_bitten: Floats  # [genotype, underfoot] that it outlasts a step with one
    renewed: Floats  # [underfoot] what an empty cell holds after the refill


class LifeCycle:
    """The foragers of some genotypes, of whom there are none before `found`."""

    def __init__(self, settings: Settings, genotypes: Genotypes, resolution: Resolution) -> None:
        aptitudes, gains, costs = genotypes
        self.settings = settings
        self.skills = grids.skill_grid(aptitudes, gains, resolution.skill_spacing)
        self.kinds = kinds = settings.kinds
        self.shape = (*self.skills.nodes.shape, kinds)
        self.success = np.zeros(self.shape)  # of a whole step, in which the forager may move
        skill = np.stack([self.skills.nodes, 1 - self.skills.nodes], axis=-1)
        self.success[..., :2] = (1 - settings.move_chance) * skill**settings.success_exponent

        self.energies = energies = _energy_nodes(settings, resolution.energies)
        self._newborn, ageing = grids.survival_modes(settings.max_age, resolution.age_modes)
        meal = grids.quadratic_weights(energies, energies + settings.food_energy)
        self._meal = np.kron(np.eye(len(ageing)), meal)
        breeds = np.where(energies > 1, np.minimum(energies / settings.max_energy, 1), 0)
        halved = breeds[:, None] * grids.quadratic_weights(energies, energies / 2)
        self._survive = np.kron(ageing, np.diag(1 - breeds) + halved)
        self._bear = np.kron(ageing[:, :1], halved)
        left = energies - costs[:, None]
        self._pay = grids.linear_weights(energies, left) if costs.any() else None

        self.numbers = np.zeros((math.prod(self.shape), len(self._meal)))
        self._weights = np.stack([self.skills.nodes.repeat(kinds), np.ones(len(self.numbers))])
        classes = np.arange(len(self.numbers)).reshape(self.shape)
        below, above_share = np.zeros(self.shape, np.int64), np.zeros(self.shape)
        below[..., :2], above_share[..., :2] = self.skills.below, self.skills.above_share
        reach = min(self.shape[1], 2)  # a meal leads to two neighbouring skills, if there are two
        genotype = np.arange(self.shape[0])[:, None, None, None]
        trained = np.stack([1 - above_share, above_share][:reach], axis=-1)
        self._hungry = _Moves(classes[:, :, None, None], -self.success[..., None])
        self._fed = _Moves(
            classes[genotype, below[..., None] + np.arange(reach)],
            self.success[..., None] * trained,
        )

    def found(self, founders: Floats, underfoot: Floats) -> None:
        """Add this many founders of each genotype."""
        energy = grids.quadratic_weights(self.energies, np.arange(1.0, FOUNDER_ENERGY + 1))
        self.add(founders[:, None, None] * np.outer(underfoot, energy.mean(axis=0)))

    def add(self, newborns: Floats) -> None:
        """`newborns` is [genotype, underfoot, energy]."""
        rows = (newborns[:, :, None] * self._newborn[:, None]).reshape(*newborns.shape[:2], -1)
        classes = self.numbers.reshape(*self.shape, -1)
        classes[np.arange(self.shape[0]), self.skills.at_birth] += rows

    def counts(self) -> Floats:
        """[genotype, skill, underfoot]"""
        size = self.energies.size
        return (self.numbers[:, :size] @ np.ones(size)).reshape(self.shape)

    def skill_and_energy(self) -> tuple[float, float]:
        """Summed over everyone."""
        by_energy = self._weights @ self.numbers[:, : self.energies.size]
        return by_energy[0].sum(), by_energy[1] @ self.energies

    def act(self, prospects: Prospects, reached: Floats) -> None:
        """Everyone pays for plasticity, and then moves or tries to eat.

        `reached` is [genotype, underfoot]: the chances of what a move leads to.
        """
        numbers, kinds, move = self.numbers, self.kinds, self.settings.move_chance
        if self._pay is not None:
            by_energy = numbers.reshape(self.shape[0], -1, self.energies.size)
            numbers = (by_energy @ self._pay).reshape(numbers.shape)
        # The chances of going from one thing underfoot to another: [genotype, from, to].
        served, shares = prospects.served[..., None], reached[:, None]
        if self.settings.well_mixed:
            fed = spared = served * shares
            untried = np.broadcast_to(shares, fed.shape)
        else:
            renewed = prospects.renewed
            kept = np.eye(kinds) - renewed
            idle = renewed + prospects.lasts[..., None] * kept
            fed = served * renewed + prospects.lasts_bitten[..., None] * kept
            untried = (1 - move) * idle + move * shares
            spared = idle - (1 - served) * renewed  # those who come too late find the source gone
        self.numbers = self._fed.matrix(fed) @ numbers @ self._meal
        self.numbers += self._hungry.matrix(spared, untried) @ numbers

    def turn_over(self) -> Floats:
        """Deaths and births. Returns the newborns by their parents' genotypes, for `add`."""
        parents = np.ones(self.shape[1]) @ self.numbers.reshape(*self.shape[:2], -1)
        self.numbers = self.numbers @ self._survive
        newborns = parents.reshape(-1, len(self._bear)) @ self._bear
        return np.asarray(newborns.reshape(self.shape[0], self.kinds, -1))


def _energy_nodes(settings: Settings, size: int) -> Floats:
    # Even one who is fed in every step has almost surely given birth, or died, before `top`.
    meals = math.sqrt(min(settings.max_energy / max(settings.food_energy, 1e-9), settings.max_age))
    top = max(settings.food_energy * (3.5 * meals + 2), 1.5 * FOUNDER_ENERGY)
    return top * np.linspace(0, 1, size) ** 2


class _Moves:
    """A sparse matrix of the chances of going from class to class, with a pattern that is fixed.

    `targets` is [genotype, skill, underfoot, new skill, new underfoot], and `weights` lacks the
    last of those axes.
    """

    def __init__(self, targets: NDArray[np.int64], weights: Floats) -> None:
        genotypes, skills, kinds, _ = weights.shape
        pairs = np.arange(genotypes * kinds**2).reshape(genotypes, 1, kinds, 1, kinds)
        rows, self._pairs, self._weights = (
            array.ravel() for array in np.broadcast_arrays(targets, pairs, weights[..., None])
        )
        classes = genotypes * skills * kinds
        starts = np.arange(classes + 1) * (rows.size // classes)
        self._matrix = sparse.csc_array((np.zeros(rows.size), rows, starts), (classes, classes))

    def matrix(self, weighted: Floats, plain: Floats | None = None) -> sparse.csc_array:
        """With the chances plain + weights × weighted, each [genotype, from, to]."""
        self._matrix.data = self._weights * weighted.take(self._pairs)
        if plain is not None:
            self._matrix.data += plain.take(self._pairs)
        return self._matrix

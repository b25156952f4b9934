"""The life cycle, as a linear map on the expected number of foragers in each class.

A class is a genotype, a skill and what is underfoot: food of type 0, of type 1, or none. Each has a
row of numbers that hold its law of energy and of age, as `grids` explains.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from handaxe.envs.compiler.lanes import WIDTH, aligned_zeros
from handaxe.theory.arguments import Floats
from handaxe.theory.foragers import grids
from handaxe.theory.foragers.maps import Map, by_genotype, in_blocks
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
        skills = grids.skill_grid(aptitudes, gains, resolution.skill_spacing)
        self.kinds = kinds = settings.kinds
        self.shape = count, levels, _ = (*skills.nodes.shape, kinds)
        self.success = np.zeros(self.shape)  # of a whole step, in which the forager may move
        skill = np.stack([skills.nodes, 1 - skills.nodes], axis=-1)
        self.success[..., :2] = (1 - settings.move_chance) * skill**settings.success_exponent
        self.energies = energies = _energy_nodes(settings, resolution.energies)
        self._newborn, ageing = grids.survival_modes(settings.max_age, resolution.age_modes)
        row = len(ageing) * energies.size

        def along(inner: int, matrices: NDArray[Any]) -> Map:
            """From [from, to], or one of those for each genotype."""
            each = np.broadcast_to(matrices, (count, *matrices.shape[-2:]))
            return Map(each.swapaxes(1, 2)[:, None], inner)

        breeds = np.where(energies > 1, np.minimum(energies / settings.max_energy, 1), 0)
        halved = breeds[:, None] * grids.quadratic_weights(energies, energies / 2)
        self._bear = np.kron(ageing[:, :1], halved)
        self._pay = along(1, grids.linear_weights(energies, energies - costs[:, None]))
        self._train = along(row, _training(skills, self.success))
        self._meal = along(1, grids.quadratic_weights(energies, energies + settings.food_energy))
        self._fed = along(row, np.ones((kinds, kinds)))
        self._hungry = Map(np.ones((count, levels, kinds, kinds)), row)
        self._breed = along(1, np.diag(1 - breeds) + halved)
        self._age = along(energies.size, ageing)
        self._enter = along(kinds * row, np.eye(levels)[skills.at_birth, None])
        self._count = along(1, (np.arange(row) < energies.size)[:, None] * 1.0)
        self._sum = along(kinds * row, np.stack([np.ones_like(skills.nodes), skills.nodes], -1))

        self._success = in_blocks(self.success[:, :, None])
        blocks = len(self._success)
        self._numbers, *self._spare = aligned_zeros((3, blocks, levels, kinds, row, WIDTH), float)
        self._counts = aligned_zeros((blocks, levels, kinds, WIDTH), float)
        # Sums over skill, plain and weighted by it, as of the last `act`.
        self._sums = aligned_zeros((blocks, 2, kinds, row, WIDTH), float)
        self.factors = np.ones(count)  # by which the next `act` first multiplies each genotype

    def found(self, founders: Floats, underfoot: Floats) -> None:
        """Add this many founders of each genotype."""
        energy = grids.quadratic_weights(self.energies, np.arange(1.0, FOUNDER_ENERGY + 1))
        self.add(founders[:, None, None] * np.outer(underfoot, energy.mean(axis=0)))

    def add(self, newborns: Floats) -> None:
        """`newborns` is [genotype, underfoot, energy]."""
        rows = in_blocks(newborns)[:, :, None] * self._newborn[:, None, None]
        self._enter.apply(rows, self._numbers, add=True)

    def counts(self) -> Floats:
        """[genotype, skill, underfoot]"""
        counts = self._count.apply(self._numbers, self._counts)
        return by_genotype(counts, self.shape[0]).reshape(self.shape)

    def skill_and_energy(self) -> tuple[float, float]:
        """Summed over everyone, after `act`."""
        by_energy = self._sums[:, :, :, : self.energies.size].sum(axis=0).sum(axis=(1, 3))
        return by_energy[1].sum(), by_energy[0] @ self.energies

    def act(self, prospects: Prospects, reached: Floats) -> None:
        """Everyone pays for plasticity, and then moves or tries to eat.

        `reached` is [genotype, underfoot]: the chances of what a move leads to.
        """
        kinds, move = self.kinds, self.settings.move_chance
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
        chances = np.stack([fed, untried, spared], axis=1) * self.factors[:, None, None, None]
        fed, untried, spared = in_blocks(chances.swapaxes(2, 3)).swapaxes(0, 1)
        self.factors[:] = 1
        self._fed.weights[:] = fed.reshape(-1, WIDTH)
        hungry = untried[:, None] - self._success * spared[:, None]
        self._hungry.weights[:] = hungry.reshape(-1, WIDTH)

        # Each map writes over what is no longer needed, since fresh arrays would cost more than it.
        paid = self._pay.apply(self._numbers, self._spare[0])
        trained = self._train.apply(paid, self._numbers)
        eaten = self._meal.apply(trained, self._spare[1])
        self._fed.apply(eaten, self._numbers)
        self._hungry.apply(paid, self._numbers, add=True)
        self._sum.apply(self._numbers, self._sums)

    def turn_over(self) -> Floats:
        """Deaths and births. Returns the newborns by their parents' genotypes, for `add`."""
        self._age.apply(self._breed.apply(self._numbers, self._spare[0]), self._numbers)
        newborns = self._bear.T @ self._sums[:, 0]
        return by_genotype(newborns, self.shape[0]).reshape(self.shape[0], self.kinds, -1)


def _training(skills: grids.Skills, success: Floats) -> Floats:
    """[genotype, from class, to class] The chance of a successful try that leads there."""
    count, levels, kinds = success.shape
    chances = np.zeros((count, levels, kinds, levels + 1, kinds))
    genotype, skill, food = np.indices(skills.below.shape)
    for step, share in enumerate([1 - skills.above_share, skills.above_share]):
        chances[genotype, skill, food, skills.below + step, food] = share * success[..., :2]
    return chances[:, :, :, :levels].reshape(count, levels * kinds, -1)


def _energy_nodes(settings: Settings, size: int) -> Floats:
    # Even one who is fed in every step has almost surely given birth, or died, before `top`.
    meals = math.sqrt(min(settings.max_energy / max(settings.food_energy, 1e-9), settings.max_age))
    top = max(settings.food_energy * (3.5 * meals + 2), 1.5 * FOUNDER_ENERGY)
    return top * np.linspace(0, 1, size) ** 2

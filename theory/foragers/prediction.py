"""What evolves in the seasonal foraging world, predicted from its settings alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from handaxe.envs.core.checks import whole
from handaxe.envs.foraging.config import HIGHEST_SKILL, LOWEST_SKILL
from handaxe.theory.arguments import numbers
from handaxe.theory.foragers import invasion
from handaxe.theory.foragers.invasibility import Invasibility, SingularAptitude
from handaxe.theory.foragers.life import Genotypes, genotypes
from handaxe.theory.foragers.settings import MOVE_CHANCE, Settings, read_settings
from handaxe.theory.foragers.trajectory import Trajectory, follow

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_STEPS, MAX_GENOTYPES = 1_000_000, 10_000


def foraging(
    *, well_mixed: bool = False, move_chance: float = MOVE_CHANCE, **world: Any
) -> "Foraging":
    """The theory of a foraging world, with no parameter fitted to simulations.

    It assumes that foragers do not look: in each step they move one cell in a random direction
    with `move_chance`, and otherwise try to eat. So skill can be learned, but actions cannot, and
    the settings that only change what is seen make no difference.

    Args:
        well_mixed: whether everyone is scattered after each step, as the `mixing` part does.
        move_chance: the default is what ε-greedy eaters do at ε = 0.1.
        world: fields of `ForagingConfig`, so `foraging(**dataclasses.asdict(config))` works. Of
            its parts, `plasticity`, `mixing` and `seasons` of fixed lengths are modelled.

    Raises:
        NotModelled: for a setting that the theory does not cover, which it names.
    """
    return Foraging(read_settings(world, well_mixed, move_chance))


@dataclass(frozen=True, repr=False)
class Foraging:
    """The predictions for one world, made by `foraging`. Each is worked out when asked for."""

    settings: Settings

    def __repr__(self) -> str:
        changes = ", ".join(f"{name}={value}" for name, value in self.settings.changes().items())
        return f"Foraging({changes or 'the default world'})"

    def course(self, steps: int = 2000) -> Trajectory:
        """The law of aptitude, the mean energy and the population at steps 0 to `steps` - 1."""
        return follow(self.settings, whole("steps", steps, 1, MAX_STEPS))

    def plot(self, ax: "Axes | None" = None, steps: int = 2000) -> "Axes":
        """Draw the law of aptitude through time."""
        return self.course(steps).plot(ax)

    def invasion_fitness(
        self,
        mutant: ArrayLike,
        resident: ArrayLike,
        *,
        mutant_gain: ArrayLike | None = None,
        resident_gain: ArrayLike | None = None,
    ) -> Any:
        """The growth rate a step of a rare mutant's line, over a cycle of seasons.

        Nobody mutates further. The rate is -inf for a line that vanishes within a season.

        Args:
            mutant: its aptitude. An array of them gives an array of rates.
            resident: the residents' aptitude. Several start in equal numbers, and live together.
            mutant_gain, resident_gain: their skill gains, which cost what the `plasticity` part
                says. By default they are `skill_gain`, or that part's `initial`.

        Raises:
            ResidentsDieOut: if there is nothing to invade.
        """
        (mutants, shape), (residents, _) = (
            self._genotypes("mutant", mutant, mutant_gain),
            self._genotypes("resident", resident, resident_gain),
        )
        rates = invasion.growth_rates(self.settings, mutants, residents).reshape(shape)
        return rates if shape else float(rates)

    def pairwise_invasibility(self, points: int = 19) -> Invasibility:
        """The invasion fitness of each of `points` aptitudes among each other; it has a `plot`."""
        return invasion.invasibility(self.settings, whole("points", points, 3, 200))

    def singular_aptitudes(self) -> list[SingularAptitude]:
        """The aptitudes, short of the two ends, at which selection changes direction.

        A population evolves toward one that is "stable" and stays, or toward one that is
        "branching" and splits in two there. It evolves away from one that is "repelling".
        """
        return invasion.singular_aptitudes(self.settings)

    def critical_cost(self) -> float:
        """The `cost` of the `plasticity` part above which plasticity cannot evolve from none.

        Above it no plastic mutant, of any aptitude, invades those whom evolution makes of
        non-learners: the stable aptitude if there is one, or else the two specialists. Mutation
        blurs specialists more than generalists, so in `course` plasticity lasts somewhat longer.
        """
        return invasion.critical_cost(self.settings)

    def _genotypes(
        self, name: str, aptitudes: ArrayLike, gains: ArrayLike | None
    ) -> tuple[Genotypes, tuple[int, ...]]:
        inborn = numbers(name, aptitudes, LOWEST_SKILL, HIGHEST_SKILL)
        gain = numbers(f"{name}_gain", self.settings.initial_gain if gains is None else gains, 0, 1)
        try:
            both = np.broadcast(inborn, gain)
        except ValueError:
            raise ValueError(f"{name} and {name}_gain must have shapes that agree") from None
        if not 1 <= both.size <= MAX_GENOTYPES:
            raise ValueError(f"{name} must be from 1 to {MAX_GENOTYPES} aptitudes, got {both.size}")
        return genotypes(self.settings, inborn, gain), both.shape

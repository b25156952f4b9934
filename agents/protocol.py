"""What a learner is: a population of brains, one for each slot of a world."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import fits_in_memory
from handaxe.envs.core.settings import Between, settings
from handaxe.envs.foraging import ForagingWorld
from handaxe.envs.foraging.traits import Trait


@settings
class LearnerSpec:
    """What a learner must know to build its brains."""

    slots: Annotated[int, Between(1)]
    inputs: Annotated[int, Between(1)]  # numbers in one observation
    actions: Annotated[int, Between(1)]
    seed: Annotated[int, Between(0)]  # the source of all the learner's randomness
    lamarckian: bool = False  # children start from what their parent has learned
    sexual: bool = False  # children may have two parents
    largest_reward: Annotated[float, Between(0, infinite=True)] = math.inf  # in size, if known
    other_memory: float = 0  # bytes that the rest of the run takes
    compiled: bool = True  # if false, a `Brain` runs as ordinary Python

    def require_memory(self, bytes_per_slot: float, learner: str) -> None:
        """Refuse brains that would take the run past the memory limit."""
        size = self.slots * bytes_per_slot + self.other_memory
        fits_in_memory(size, max_population=self.slots, learner=learner)


class Experience(NamedTuple):
    """The latest transition of every slot."""

    observations: NDArray[np.float32]  # [slot, input]
    actions: NDArray[np.int64]
    rewards: NDArray[np.float32]
    next_observations: NDArray[np.float32]
    valid: NDArray[np.bool_]  # the brain now in the slot made this transition, and may learn it
    # The transition ended a life or an episode, so next_observations is no part of it. The dead
    # are not `valid`: only a policy that the population shares can learn from them.
    terminal: NDArray[np.bool_]


@runtime_checkable
class Learner(Protocol):
    """Each step calls `act`, then `learn` about the step before, and then `inherit`.

    Under a learner whose `gains_skill` attribute is false, nobody gains skill. One that changes
    its brains in `act` needs the attribute `learning`, as `choose` explains. A method
    `learn_first` is like `learn`, but comes before `act`. `Portable`, `Sexual` and `WithTraits` say
    what else a learner may have.
    """

    def act(self, observations: NDArray[np.float32], alive: NDArray[np.bool_]) -> ArrayLike:
        """One action for each slot. Those of empty slots are ignored."""

    def learn(self, experience: Experience) -> None: ...

    def inherit(self, children: NDArray[np.int64], parents: NDArray[np.int64]) -> None:
        """Give each child slot a mutated copy of the genome in its parent slot.

        A child may have its own parent's slot, but never that of another's. Founders are announced
        as their own children, before the first step.
        """


@runtime_checkable
class Portable(Protocol):
    """What a learner adds to be checkpointed, forked, and moved between islands."""

    def get_state(self) -> Arrays:
        """Copies of everything that changes, the random stream included, as plain arrays."""

    def set_state(self, arrays: Mapping[str, NDArray[Any]]) -> None: ...

    def get_brains(self, slots: NDArray[np.int64]) -> Arrays:
        """The genomes and learned state of some slots, with the slot as each first axis."""

    def set_brains(self, slots: NDArray[np.int64], brains: Mapping[str, NDArray[Any]]) -> None: ...

    def forget(self, slots: NDArray[np.int64]) -> None:
        """Put brains back as they were at birth."""


@runtime_checkable
class Sexual(Protocol):
    """What a learner adds to live in a world with the part `sex`."""

    def recombine(
        self, children: NDArray[np.int64], parents: NDArray[np.int64], mates: NDArray[np.int64]
    ) -> None:
        """As `inherit`, from two genomes. A parent that had no mate is given as its own."""


@runtime_checkable
class WithTraits(Protocol):
    """What a learner adds to have the world keep, mutate and count numbers for each individual.

    It may also have `found(world)`, which is called once and may set the founders' traits, and
    `who_gains_skill(world)`, which returns true or false for each slot.
    """

    traits: Mapping[str, Trait]

    def use_traits(self, world: ForagingWorld) -> None:
        """Read the traits. This comes before each `act`, and each `inherit` but the founders'."""


def traits_of(learner: object) -> Mapping[str, Trait]:
    return learner.traits if hasattr(learner, "use_traits") else {}  # type: ignore[attr-defined]


def who_gains_skill(learner: Any, world: ForagingWorld) -> ArrayLike:
    """As `world.let_gain_skill` takes it. From then on, the world alone keeps track of this."""
    if hasattr(learner, "who_gains_skill"):
        return np.asarray(learner.who_gains_skill(world))
    return bool(getattr(learner, "gains_skill", True))


def learn_alone(learner: Any, experience: Experience) -> None:
    """Outside a world, each transition is learned at once, by whichever method the learner has."""
    if hasattr(learner, "learn_first"):
        learner.learn_first(experience)
    learner.learn(experience)


def choose(
    learner: Any, observations: NDArray[np.float32], alive: NDArray[np.bool_], learning: bool
) -> Any:
    """Call `act`. Without `learning`, see to it that the learner does not learn in that call.

    Nothing outside a learner can tell learning from a memory of the last step. So one that changes
    its brains in `act` must have the attribute `learning`, and heed it.
    """
    if learning:
        return learner.act(observations, alive)
    if isinstance(setting := getattr(learner, "learning", None), bool):
        learner.learning = False
        try:
            return learner.act(observations, alive)
        finally:
            learner.learning = setting
    if is_built_in(learner.act):
        return learner.act(observations, alive)

    problem = "it has no get_brains, by which to see that its act learns nothing"
    if hasattr(learner, "get_brains"):
        slots = np.flatnonzero(alive)
        before = {name: array.tobytes() for name, array in learner.get_brains(slots).items()}
        actions = learner.act(observations, alive)
        after = learner.get_brains(slots)
        changed = [name for name in before if after[name].tobytes() != before[name]]
        if not changed:
            return actions
        problem = f"its act changes the brains' {', '.join(changed)}"
    raise ValueError(
        f"learning=False cannot stop {type(learner).__name__} from learning: {problem}. Give it "
        "the attribute learning = True, and let act learn nothing while that is False"
    )


# Called with a LearnerSpec, and the learner's settings as keywords.
LearnerFactory = Callable[..., Learner]


def is_built(learner: object) -> bool:
    """A learner's class has its methods too, but is a factory."""
    return isinstance(learner, Learner) and not isinstance(learner, type)


def is_built_in(method: object) -> bool:
    """Whether a learner's method is one of ours, and not a user's in its place."""
    return str(getattr(method, "__module__", "")).startswith("handaxe.agents.")

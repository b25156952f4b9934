"""What the Q-networks share, compiled or in torch: settings, sizes, and the arrays of a state.

In a state, a row of parameters holds each layer's weights and then its biases, in torch's order.
"""

from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from handaxe.agents.engine.settings import QSettings, Size
from handaxe.agents.engine.states import Ranges
from handaxe.agents.extras import needing_deep_extra
from handaxe.agents.protocol import Experience, LearnerSpec
from handaxe.envs.core.arrays import Arrays, checked_actions, per_slot
from handaxe.envs.core.checks import fits_in_memory
from handaxe.envs.core.settings import Between, settings

Count = Annotated[int, Between(1, 10**9)]
Limit = Annotated[float, Between(0, above=True)] | None

DIVERGED = 1000  # times the largest return that a brain's rewards could add up to
BETA_1, BETA_2, ADAM_EPSILON = 0.9, 0.999, 1e-8  # as in torch.optim.Adam


@settings
class NetworkSettings(QSettings):
    """The authors' text gives the layers and the memory. The rest are the usual values."""

    of_births = ("mutation_size",)
    of_learning = (
        *QSettings.of_learning,
        *("memory", "batch_size", "optimizer", "max_gradient_norm", "target_interval"),
    )

    learning_rate: Annotated[float, Between(0, 1e30)] = 0.001
    # None means 5 × inputs, and then 5 × actions.
    hidden: tuple[Annotated[int, Between(1, 10**6)], ...] | None = None
    activation: Literal["relu", "sigmoid"] = "relu"  # of the hidden layers
    memory: Count = 50  # the latest transitions, from which a batch is drawn with replacement
    batch_size: Count = 32
    optimizer: Literal["adam", "sgd"] = "adam"
    max_gradient_norm: Limit = None
    target_interval: Count = 1  # updates between copies to the target network; 1 means it has none
    mutation_size: Size = 0.01  # at a birth every weight and bias gains uniform(±this)
    device: Any = "cpu"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "device", str(self.device).lower())
        if self.device != "cpu":
            with needing_deep_extra(f"device {self.device!r}"):
                import torch
            try:
                torch.zeros(1, device=self.device).cpu()
            except (RuntimeError, AssertionError, ImportError) as error:
                reason = str(error).splitlines()[0]
                raise ValueError(f"device {self.device!r} cannot be used: {reason}") from error

    def unused(self) -> dict[str, str]:
        linear = ["activation"] * (self.hidden == ())
        return super().unused() | self.changed("there are no hidden layers", linear)

    @property
    def rows(self) -> list[str]:
        """The names of the rows of parameters that each brain has."""
        moments = ["exp_avg", "exp_avg_sq"] * (self.optimizer == "adam")
        return ["genome", "weights", *["target"] * (self.target_interval > 1), *moments]


@settings
class DeepSettings(NetworkSettings):
    of_learning = (*NetworkSettings.of_learning, "loss")

    loss: Literal["squared", "huber"] = "squared"
    max_value: Limit = None  # Q values are clipped to ±this, for choices and targets


class Architecture:
    """The sizes of a learner's networks, which must fit in memory `brains` times."""

    def __init__(
        self, spec: LearnerSpec, settings: NetworkSettings, brains: int, other_bytes: int = 0
    ) -> None:
        hidden = (5 * spec.inputs, 5 * spec.actions) if settings.hidden is None else settings.hidden
        self.spec, self.sizes = spec, (spec.inputs, *hidden, spec.actions)
        self.counts = [n for into, out in pairwise(self.sizes) for n in (out * into, out)]
        self.parameters = sum(self.counts)
        # Bytes that one brain takes while it is trained.
        self.working = 4 * (4 * self.parameters + 2 * settings.batch_size * sum(self.sizes))
        size = 4 * self.parameters * len(settings.rows) + settings.memory * (8 * spec.inputs + 16)
        fits_in_memory(
            brains * (size + other_bytes) + self.working + spec.other_memory,
            max_population=spec.slots,
            hidden=hidden,
            memory=settings.memory,
            batch_size=settings.batch_size,
        )

    def founders(self, brains: int) -> NDArray[np.float32]:
        """As torch.nn.Linear starts: uniform(±1/√inputs)."""
        bounds = np.repeat(np.repeat(self.sizes[:-1], 2) ** -0.5, self.counts)
        generator = np.random.default_rng(self.spec.seed)
        noise = generator.random((brains, self.parameters), np.float32) * 2 - 1
        return noise * bounds.astype(np.float32)

    def memories(self, brains: int, memory: int) -> Arrays:
        """Empty replay memories and counters."""
        return {
            "observations": np.zeros((brains, memory, self.spec.inputs), np.float32),
            "actions": np.zeros((brains, memory), np.int64),
            "rewards": np.zeros((brains, memory), np.float32),
            "next_observations": np.zeros((brains, memory, self.spec.inputs), np.float32),
            "dones": np.zeros((brains, memory), np.float32),
            "remembered": np.zeros(brains, np.int64),  # transitions since birth
            "updates": np.zeros(brains, np.int64),
            "largest_reward": np.zeros(brains, np.float32),  # in size, and ancestors' included
        }

    @property
    def ranges(self) -> Ranges:
        counters = dict.fromkeys(("remembered", "updates"), (0, 2**62))
        sizes = dict.fromkeys(
            ("exp_avg_sq", "largest_reward"), (0, float(np.finfo(np.float32).max))
        )
        return {**counters, **sizes, "actions": (0, self.spec.actions - 1), "dones": (0, 1)}

    def observations(self, given: ArrayLike, name: str = "observations") -> NDArray[np.float32]:
        return self.per_slot(name, given, np.float32, self.spec.inputs)

    def per_slot(self, name: str, given: ArrayLike, dtype: Any, *rest: int) -> NDArray[Any]:
        return per_slot(name, given, dtype, self.spec.slots, *rest)

    def transitions(
        self, experience: Experience, shared: bool = False
    ) -> tuple[NDArray[np.int64], Arrays]:
        """The slots that have something to teach, and their transitions by field of the memory."""
        terminal = self.per_slot("terminal", experience.terminal, bool)
        useful = self.per_slot("valid", experience.valid, bool) | (terminal & shared)
        after = self.observations(experience.next_observations, "next_observations")
        fields = {
            "observations": self.observations(experience.observations),
            "actions": checked_actions(experience.actions, useful, self.spec.actions).astype(int),
            "rewards": self.per_slot("rewards", experience.rewards, np.float32),
            "next_observations": after,
            "dones": terminal,
        }
        slots = np.flatnonzero(useful)
        return slots, {name: field[slots] for name, field in fields.items()}

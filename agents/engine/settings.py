"""The settings that learners share, and the rule that a setting is used or refused."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, field, fields
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from handaxe.envs.core.checks import choice, real, span
from handaxe.envs.core.settings import Between, checked, settings
from handaxe.envs.foraging.traits import Trait

Chance = Annotated[float, Between(0, 1)]
Size = Annotated[float, Between(0, 10**9)]

# The usual range of each. A learner lowers the highest learning rate to one at which it is stable.
_HERITABLE = {
    "epsilon": (0.0, 1.0),
    "learning_rate": (0.0, 1.0),
    "discount": (0.0, 1.0),
    "temperature": (0.001, 1000.0),
}


@settings
class LearnerSettings:
    """What the `settings` of every built-in learner are."""

    of_founders: ClassVar[tuple[str, ...]] = ()  # those that count only as a run begins
    of_births: ClassVar[tuple[str, ...]] = ()  # and only at births

    def unused(self) -> dict[str, str]:
        """The settings that have no effect beside the others, each with the reason."""
        return {}

    def changed(self, reason: str, names: Iterable[str]) -> dict[str, str]:
        """Those of `names` that are not at their default, as `unused` returns them."""
        defaults = self.defaults()
        found = [name for name in names if getattr(self, name) != defaults[name]]
        found += [f"heritable.{name}" for name in names if name in getattr(self, "heritable", ())]
        return dict.fromkeys(found, reason)

    def defaults(self) -> dict[str, Any]:
        return {setting.name: setting.default for setting in fields(self)}


@settings
class HeritableSettings(LearnerSettings):
    # {setting: its mutation}, or {setting: {"mutation": ..., "low": ..., "high": ...}}
    heritable: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        names = [name for name in _HERITABLE if hasattr(self, name)]
        given = {choice("a heritable setting", k, names): v for k, v in self.heritable.items()}
        object.__setattr__(self, "heritable", dict(sorted(given.items())))

    def traits(self, highest_rate: float = 1.0) -> dict[str, Trait]:
        """A trait for each heritable setting, which founders have from the setting's value."""
        usual = _HERITABLE | {"learning_rate": (0.0, highest_rate)}
        return {
            name: heritable_trait(
                name, given, getattr(self, name), usual[name], partial(checked, type(self))
            )
            for name, given in self.heritable.items()
        }


def heritable_trait(
    name: str, given: Any, initial: float, usual: tuple[float, float], check: Callable[..., float]
) -> Trait:
    """`given` is a mutation or a table. `check(name, value)` is the setting's own check."""
    key = f"heritable.{name}"
    limits = {"low": min(usual[0], initial), "high": max(usual[1], initial), "mutation": None}
    table = given if isinstance(given, Mapping) else {"mutation": given}
    limits |= {choice(f"a key of {key}", k, limits): value for k, value in table.items()}
    try:
        low, high = (check(name, limits[end]) for end in ("low", "high"))
    except ValueError as error:
        raise ValueError(f"the low and high of heritable.{error}") from None
    if not low <= initial <= high:
        raise ValueError(f"{name} must be {span(low, high)}, as {key} says, got {initial}")
    return Trait(low, high, initial, real(f"the mutation of {key}", limits["mutation"], 0, 10**9))


@settings
class QSettings(HeritableSettings):
    """The defaults are those of the authors' simulator."""

    of_learning: ClassVar[tuple[str, ...]] = ("learning_rate", "discount")

    learning: bool = True  # false keeps every brain as it was born
    learning_rate: Annotated[float, Between(0, 1e30)] = 0.1
    discount: Chance = 0.5
    exploration: Literal["epsilon", "softmax"] = "epsilon"
    epsilon: Chance = 0.1  # the chance of a uniformly random action
    # Softmax picks an action in proportion to exp(Q / temperature).
    temperature: Annotated[float, Between(1e-30, 1e30)] = 1.0

    def unused(self) -> dict[str, str]:
        other = "temperature" if self.exploration == "epsilon" else "epsilon"
        found = self.changed(f"exploration is {self.exploration!r}", [other])
        if self.learning_rate == 0 and "learning_rate" not in self.heritable:
            found |= self.changed("learning_rate is 0", ["discount"])
        return found | self.changed("learning is false", () if self.learning else self.of_learning)

    @property
    def softmax_temperature(self) -> float | None:
        return self.temperature if self.exploration == "softmax" else None

    def largest_return(self, largest_reward: Any) -> Any:
        """What rewards of this size, or of 1 if that is more, could add up to."""
        discount = 1.0 if "discount" in self.heritable else self.discount
        return np.maximum(largest_reward, 1, dtype=np.float64) / max(1 - discount, 1e-6)

    def divergence(self, learner: object) -> FloatingPointError:
        remedy = f"a learning_rate below {self.learning_rate}"
        if "learning_rate" in self.heritable:
            remedy += ", or a lower `high` for the heritable one"
        return FloatingPointError(
            f"the weights of {type(learner).__name__} have diverged: a Q value is far beyond any "
            f"return, or not finite. Try {remedy}"
        )


class RecordedSettings(dict[str, Any]):
    """A learner's settings as a file holds them, with `changes` laid over them.

    A recorded setting may have no effect, like a `learning_rate` once learning has been switched
    off. Only the changes are refused for that.
    """

    def __init__(
        self, recorded: Mapping[str, Any], changes: Mapping[str, Any] | None = None
    ) -> None:
        changes = changes or {}
        super().__init__({**recorded, **changes})
        self.recorded = recorded
        self.changes = {name for name in changes if changes[name] != recorded.get(name, MISSING)}


def unused_settings(learner: object) -> dict[str, str]:
    """The settings of a built-in learner that were given a value and have no effect, with why."""
    made = getattr(learner, "settings", None)
    return made.unused() if isinstance(made, LearnerSettings) else {}


def refuse_unused(learner: object, given: Mapping[str, Any]) -> None:
    unused, made = unused_settings(learner), getattr(learner, "settings", None)
    names: Iterable[str] = given
    if isinstance(given, RecordedSettings) and isinstance(made, LearnerSettings):
        names = given.changes
        founding = [*made.of_founders, *getattr(made, "heritable", ())]
        unused |= dict.fromkeys(founding, "it is that of the founders, who have already been made")
        for label, member in getattr(learner, "members", {}).items():
            pair = (each.get("members", {}).get(label, {}) for each in (given.recorded, given))
            refuse_unused(member, RecordedSettings(*pair))
    for name, reason in unused.items():
        if name.partition(".")[0] in names:
            raise ValueError(f"the learner setting {name} would have no effect, since {reason}")

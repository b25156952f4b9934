"""The members of a mixture: who they are, their shares of the founders, and their joint state."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handaxe.agents.engine.compiled import Slots
from handaxe.agents.engine.settings import LearnerSettings
from handaxe.agents.engine.states import checked_arrays
from handaxe.agents.protocol import Portable
from handaxe.agents.registry import learner_name
from handaxe.envs.core.arrays import Arrays
from handaxe.envs.core.checks import choice, real
from handaxe.envs.core.settings import settings

MOST_MEMBERS = 100
_REST = "rest"

Read = Callable[[Portable], Arrays]
Write = Callable[[Portable, Arrays], None]


@settings
class MixtureSettings(LearnerSettings):
    """A label is the name of a learner, unless `members` gives it another as `learner`."""

    of_founders = ("shares",)

    shares: dict[Any, Any] = field(default_factory=dict)  # by label; one may be "rest"
    members: dict[str, dict[str, Any]] = field(default_factory=dict)  # their settings, by label
    heritable: dict[str, Any] = field(default_factory=dict)  # for every member

    def __post_init__(self) -> None:
        if not 0 < len(self.shares) <= MOST_MEMBERS:
            raise ValueError(
                f"shares must name from 1 to {MOST_MEMBERS} learners, as in "
                f"{{'reactive': 0.9, 'perceptron': 0.1}}, got {len(self.shares)}"
            )
        given = {getattr(key, "__name__", key): key for key in self.shares}
        labels = [str(label) for label in given]
        members = {
            choice("a key of members", k, labels): recipe for k, recipe in self.members.items()
        }
        shares, recipes = {}, {}
        for label, key in given.items():
            recipe, share = members.get(label, {}), self.shares[key]
            if "learner" not in recipe and isinstance(key, str):
                label = learner_name(key)
            elif not isinstance(key, str):
                recipe = {"learner": key} | recipe
            is_rest = isinstance(share, str) and share.lower() == _REST
            shares[str(label)] = _REST if is_rest else real(f"shares.{label}", share, 0, 1)
            recipes[str(label)] = recipe
        if len(shares) < len(self.shares):
            raise ValueError(f"shares must name each member once, got {list(self.shares)}")
        # In one order, since that of a table's keys must make no difference.
        object.__setattr__(self, "shares", dict(sorted(shares.items())))
        object.__setattr__(
            self, "members", {k: recipe for k, recipe in sorted(recipes.items()) if recipe}
        )
        self.fractions()

    def fractions(self) -> list[float]:
        shares = list(self.shares.values())
        total = sum(share for share in shares if share != _REST)
        if shares.count(_REST) == 1:
            shares[shares.index(_REST)] = max(1 - total, 0)
        if _REST in shares or abs(sum(shares) - 1) > 0.002:  # three times 0.333 will do
            raise ValueError(f"shares must sum to 1, or one be 'rest', got {self.shares}")
        return [share / sum(shares) for share in shares]

    def recipes(self) -> dict[str, tuple[Any, dict[str, Any]]]:
        """Each member's learner and settings."""
        recipes = {}
        for label in self.shares:
            recipe = dict(self.members.get(label, {}))
            if self.heritable and isinstance(recipe.setdefault("heritable", {}), dict):
                recipe["heritable"] = self.heritable | recipe["heritable"]
            recipes[label] = recipe.pop("learner", label), recipe
        return recipes


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Say which member an error is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"the mixture's member {label}: {error}") from error


class MixedState:
    """It is `Portable` in a mixture's place, since a mixture is so only if all its members are."""

    def __init__(self, members: Mapping[str, Portable], slots: int) -> None:
        self.members = members
        self.acted = np.zeros(slots, np.int16)  # the kinds that took the last actions

    def get_state(self) -> Arrays:
        return self._joined(lambda member: member.get_state()) | {"acted": self.acted.copy()}

    def set_state(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        rest = dict(arrays)
        saved = {name: rest.pop(name) for name in arrays if name == "acted"}
        kinds = {"acted": (0, len(self.members) - 1)}
        acted = checked_arrays({"acted": self.acted.copy()}, saved, kinds)["acted"]
        self._hand_out(rest, lambda m: m.get_state(), lambda m, part: m.set_state(part))
        self.acted = acted

    def get_brains(self, slots: Slots) -> Arrays:
        return self._joined(lambda member: member.get_brains(slots))

    def set_brains(self, slots: Slots, brains: Mapping[str, NDArray[Any]]) -> None:
        self._hand_out(brains, lambda m: m.get_brains(slots), lambda m, b: m.set_brains(slots, b))

    def forget(self, slots: Slots) -> None:
        for member in self.members.values():
            member.forget(slots)

    def _joined(self, read: Read) -> Arrays:
        return {
            f"{kind}.{name}": array
            for kind, member in enumerate(self.members.values())
            for name, array in read(member).items()
        }

    def _hand_out(self, arrays: Mapping[str, NDArray[Any]], read: Read, write: Write) -> None:
        """Give each member its arrays, or leave all as they were if one refuses."""
        parts: dict[str, Arrays] = {str(kind): {} for kind in range(len(self.members))}
        for key, array in arrays.items():
            kind, _, name = key.partition(".")
            if kind not in parts:
                raise ValueError(f"the saved state does not fit: it adds {key}")
            parts[kind][name] = array
        done = []
        try:
            for (label, member), part in zip(self.members.items(), parts.values(), strict=True):
                before = read(member)
                with naming(label):
                    write(member, part)
                done.append((member, before))
        except ValueError:
            for member, before in done:
                write(member, before)
            raise

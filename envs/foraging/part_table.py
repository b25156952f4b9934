"""`config.parts`: which parts a world has, with their settings, in the order in which they act."""

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

from handaxe.envs.core.checks import real
from handaxe.envs.core.declaring import members
from handaxe.envs.core.names import UnknownName, canonical, name_of, resolve
from handaxe.envs.core.settings import ReadOnlyDict
from handaxe.envs.foraging.part import Part, PartError, check_methods, hooks_of
from handaxe.envs.foraging.traits import LARGEST, Action, Cue, Locus, State, Trait

BUILT_IN = {
    name: f"handaxe.envs.foraging.parts.{name}:{name.title()}"
    for name in (
        "intolerance",
        "mixing",
        "patches",
        "plasticity",
        "regrowth",
        "seasons",
        "sex",
        "tools",
    )
}
_HELD = ("size", "shape", "low", "high", "alleles", "histogram")  # facts that shape the arrays
_SHORT_NAMES = {path: name for name, path in BUILT_IN.items()}


class PartName(str):
    """A part's name, which carries its class.

    A name alone cannot find a class that a function made, or one that a notebook has since
    redefined. With this as the key, every copy of `config.parts` keeps the very class.
    """

    kind: type[Part]

    @classmethod
    def of(cls, key: Any) -> "PartName":
        """From a class, a built-in name or a "module:Name"."""
        if isinstance(key, PartName):
            return key
        kind = _imported(key) if isinstance(key, str) else key
        if not (isinstance(kind, type) and issubclass(kind, Part)):
            raise ValueError(f"part {key!r} must be a subclass of handaxe.envs.foraging.parts.Part")
        check_methods(kind)
        if isinstance(key, str):  # it stays as typed, since a package may pass on another's class
            name = cls(canonical("a part", key, BUILT_IN))
        else:
            name = cls(_SHORT_NAMES.get(name_of(kind), name_of(kind)))
        name.kind = kind
        return name

    @property
    def rank(self) -> tuple[float, bool, str]:
        """Parts act in this order, which depends on no file's name and no table's order."""
        order = real(f"parts.{self}.order", getattr(self.kind, "order", 0), -LARGEST, LARGEST)
        return order, name_of(self.kind) in _SHORT_NAMES, self.kind.__qualname__


def find_part(key: str | type[Part]) -> type[Part]:
    return PartName.of(key).kind


class PartSettings(ReadOnlyDict):
    """All settings of each part, under its `PartName`."""

    @classmethod
    def of(cls, given: Any) -> "PartSettings":
        if isinstance(given, PartSettings):
            return given
        if not isinstance(given, Mapping):
            raise ValueError(f'parts must be a dict such as {{"mixing": {{}}}}, got {given!r}')
        entries = [(PartName.of(key), keywords) for key, keywords in given.items()]
        entries.sort(key=lambda entry: entry[0].rank)
        _check_distinct([name for name, _ in entries])
        return cls({name: _checked_settings(name, keywords) for name, keywords in entries})

    @cached_property
    def made(self) -> Mapping[str, Part]:
        """An instance of each part."""
        return {name: name.kind(**settings) for name, settings in self.items()}

    def __eq__(self, other: object) -> bool:
        if isinstance(other, PartSettings):
            same_classes = [name.kind for name in self] == [name.kind for name in other]
            return same_classes and dict(self) == dict(other)
        return dict(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = ReadOnlyDict.__hash__

    def changed(self, path: str, value: Any) -> "PartSettings":
        """With `value` for what follows "parts." in a dotted key."""
        changes = self._as_table(path, value) if path else value
        if not isinstance(changes, Mapping):
            return PartSettings.of(changes)
        merged: dict[PartName, Any] = dict(self)
        for key, keywords in changes.items():
            name = self._name_for(key)
            if any(other == name and other.kind is not name.kind for other in merged):
                raise _namesakes(name)
            before = merged.pop(name, {})
            if keywords is not None:
                merged[name] = {**before, **keywords} if isinstance(keywords, Mapping) else keywords
        return PartSettings.of(merged)

    def rebound(self, stored: Mapping[str, Any]) -> dict[Any, Any]:
        """A table that was read from a file, in which the names that we have mean our classes."""
        names = {name: name for name in self}
        return {names.get(key, key): settings for key, settings in stored.items()}

    def have(self, hook: str) -> list[str]:
        """The names of the parts that have this hook."""
        return [name for name in self if hook in hooks_of(name.kind)]

    def declared(self, name: str, config: Any) -> dict[str, Any]:
        """One part's traits and states, with numbers in place of the names of settings."""
        values = vars(config) | self[name]
        found = members(type(self.made[name]), Trait | Locus | State)
        try:
            return {key: declaration.resolved(key, values) for key, declaration in found.items()}
        except (ValueError, TypeError) as error:
            raise ValueError(f"parts.{name}: {error}") from None

    def holdings(self, name: str, config: Any) -> list[object]:
        """What a part keeps in a world, which must stay the same while that runs."""
        if name not in self:
            return []
        kept = [
            (key, *(getattr(declaration, fact, None) for fact in _HELD))
            for key, declaration in self.declared(name, config).items()
        ]
        return [*kept, *(hook for hook in ("at_start", "choose_mate") if name in self.have(hook))]

    @property
    def cues(self) -> int:
        return sum(len(members(name.kind, Cue)) for name in self)

    @cached_property
    def actions(self) -> tuple[str, ...]:
        """The names of the actions that the parts add."""
        groups = [names for part in self for names in self.actions_of(part).values()]
        return tuple(name for names in groups for name in names)

    def actions_of(self, name: str) -> dict[str, list[str]]:
        """Each `Action` of one part, with the names of the actions that it stands for."""
        declared = members(type(self.made[name]), Action)
        try:
            return {key: action.names(key, self[name]) for key, action in declared.items()}
        except ValueError as error:
            raise ValueError(f"parts.{name}: {error}") from None

    def memory(self, config: Any) -> int:
        """Bytes that the parts add to a world."""
        declared = [each for name in self for each in self.declared(name, config).values()]
        columns = sum(int(trait.size or 1) for trait in declared if isinstance(trait, Trait))
        columns += sum(math.prod(locus.shape) for locus in declared if isinstance(locus, Locus))
        numbers = sum(state.count for state in declared if isinstance(state, State))
        for_hooks = 7 * config.slots + 3 * config.size**2
        return int(8 * (numbers + columns * config.slots + for_hooks)) if self else 0

    def check(self, config: Any) -> None:
        if len(mating := self.have("choose_mate")) > 1:
            raise ValueError(f"parts {mating[0]} and {mating[1]} both choose mates; keep one")
        for hook in ("death_chance", "birth_chance", "choose_mate"):
            if config.immortal and (names := self.have(hook)):
                raise ValueError(
                    f"parts.{names[0]} has the hook {hook}, which means nothing in an immortal "
                    "world, where nobody is born or dies"
                )
        for hook in ("death_chance", "birth_chance") if config.replaced else ("fitness",):
            if names := self.have(hook):
                advice = "use fitness" if config.replaced else "it needs 'wright_fisher' or 'moran'"
                raise ValueError(
                    f"parts.{names[0]} has the hook {hook}, which means nothing under "
                    f"life_cycle={config.life_cycle!r}: {advice}"
                )
        for name, part in self.made.items():
            try:
                part.check(config)
            except ValueError as error:
                raise ValueError(f"parts.{name}: {error}") from None

    def _name_for(self, key: Any) -> PartName:
        """The name under which we have this part, or else its own."""
        if not isinstance(key, PartName) and key in self:
            known: PartName = next(name for name in self if name == key)
            return known
        new = PartName.of(key)
        return next((name for name in self if name.kind is new.kind), new)

    def _as_table(self, path: str, value: Any) -> dict[str, Any]:
        for name in self:  # the name of a class within a class or a function has dots of its own
            if path == name:
                return {name: value}
            if path.rpartition(".")[0] == name:
                return {name: {path.rpartition(".")[2]: value}}
        module, colon, rest = path.rpartition(":")
        name, _, setting = rest.partition(".")
        return {module + colon + name: {setting: value} if setting else value}


def _imported(name: str) -> Any:
    try:
        return resolve("a part", name, BUILT_IN)
    except UnknownName as error:
        if isinstance(error.__cause__, ImportError | AttributeError | None):
            raise
        raise PartError(str(error)) from None  # the name is right, and its file has a mistake


def _checked_settings(name: PartName, keywords: Any) -> ReadOnlyDict:
    if not isinstance(keywords, Mapping):
        raise ValueError(f"parts.{name} must be a dict of its settings, got {keywords!r}")
    try:
        return ReadOnlyDict(vars(name.kind(**keywords)))
    except TypeError as error:
        raise ValueError(f"parts.{name}: {error}") from None
    except ValueError as error:
        raise ValueError(f"parts.{name}.{error}") from None


def _check_distinct(names: list[PartName]) -> None:
    """`names` are in order of rank."""
    for first, second in pairwise(names):
        if first.kind is second.kind:
            raise ValueError(f"parts has {first} twice")
        if first.rank == second.rank and first != second:
            raise ValueError(
                f"parts {first} and {second} have the same class name, so give one of them an "
                "order, to say which acts first"
            )
    for name in names:
        if names.count(name) > 1:
            raise _namesakes(name)


def _namesakes(name: str) -> ValueError:
    return ValueError(
        f"parts would have two different classes that are both called {name}; "
        "take one away, or give it another __qualname__"
    )


NO_PARTS = PartSettings()

"""What can be read from a brain's class: its code, and where each of its settings counts."""

import inspect
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from handaxe.agents.brain import Brain, Memory, Weights
from handaxe.agents.engine.settings import LearnerSettings, heritable_trait
from handaxe.envs.compiler.program import CodeError, Program
from handaxe.envs.core.checks import choice, hint
from handaxe.envs.core.declaring import can_take, function_of, members, settings_of
from handaxe.envs.core.settings import checked_as, limits_of
from handaxe.envs.foraging.traits import LARGEST, Normal, Trait

MAY_TAKE = ("terminated", "rng")  # `learn`, by name
_PARAMETERS = {
    "act": ("me", "seen", "rng"),
    "learn": ("me", "seen", "action", "reward", "next_seen"),
}


class BrainSettings(LearnerSettings):
    """A brain's settings, as its `vars`. They are judged by the places in which they are used."""

    __slots__ = ("_brain", "_uses")  # which keeps these out of `vars`

    def __init__(self, brain: Brain, program: Program) -> None:
        vars(self).update(vars(brain), heritable=dict(brain.heritable or {}))
        self._brain = brain
        declared = uses_in_arrays(type(brain))
        self._uses = {
            name: declared[name] | {root for root in program.roots if name in program.names(root)}
            for name in vars(brain)
            if name not in settings_of(Brain)
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BrainSettings) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return repr(self._brain)

    @property
    def of_learning(self) -> tuple[str, ...]:
        return self._used_only_in({"learn"})

    @property
    def of_founders(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._used_only_in({"founders"})

    @property
    def of_births(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._used_only_in({"births"}, {"births", "founders"})

    def unused(self) -> dict[str, str]:
        kind = type(self._brain)
        unused = self.changed(f"{kind.__name__} never reads it", self._used_only_in(set()))
        if not self._brain.learning:
            unused |= self.changed("learning is false", self.of_learning)
        return unused

    def defaults(self) -> dict[str, Any]:
        return {name: setting.default for name, setting in settings_of(type(self._brain)).items()}

    def _used_only_in(self, *places: set[str]) -> tuple[str, ...]:
        return tuple(name for name, uses in self._uses.items() if uses in places)


def uses_in_arrays(kind: type[Brain]) -> defaultdict[str, set[str]]:
    """For each setting that a declaration names: "shape", "memory", "founders" or "births"."""
    uses = defaultdict(set)
    for array in members(kind, Memory).values():
        places: dict[str, Any] = {"shape": array.shape}
        if isinstance(array, Weights):
            places |= {"founders": array.initial, "births": (array.mutation, array.low, array.high)}
        else:
            places["memory"] = array.initial
        for place, value in places.items():
            for name in _names_in(value):
                uses[name].add(place)
    return uses


def _names_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Normal):
        yield from _names_in((value.sd, value.rate))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _names_in(item)


def heritable_traits(brain: Brain) -> dict[str, Trait]:
    kind, traits = type(brain), {}
    floats = [name for name, value in vars(brain).items() if type(value) is float]
    for key, given in sorted((brain.heritable or {}).items()):
        if key in uses_in_arrays(kind):
            raise ValueError(
                f"{key} cannot be heritable, since {kind.__name__} declares arrays by it"
            )
        name = choice("a heritable setting, which must be a float,", key, floats)
        annotation = settings_of(kind)[name].annotation
        limits = limits_of(annotation)
        usual = max(limits.low, -LARGEST), min(limits.high, LARGEST)
        check = partial(_checked, annotation)
        traits[name] = heritable_trait(name, given, vars(brain)[name], usual, check)
    return traits


def _checked(annotation: Any, name: str, value: Any) -> Any:
    return checked_as(name, annotation, value)


def program_of(kind: type[Brain]) -> Program:
    """`act`, `learn` and all that they reach. A method that nothing calls is taken for a typo."""
    if not hasattr(kind, "act"):
        raise CodeError(f"the brain {kind.__name__} needs the method act(self, me, seen, rng)")
    program = Program([name for name in _PARAMETERS if hasattr(kind, name)], kind)
    for name in program.roots:
        _check_parameters(kind, name)
    called = {*program.roots, *(name for _, name in program.members)}
    for name, member in vars(kind).items():
        function = function_of(member)
        if function and name not in called and not name.startswith("_"):
            problem = f"neither act nor learn calls {name}{hint(name, _PARAMETERS)}"
            raise CodeError.at(function, problem)
    return program


def taken_by_name(kind: Any) -> list[str]:
    return [name for name in MAY_TAKE if name in inspect.signature(kind.learn).parameters]


def _check_parameters(kind: type[Brain], name: str) -> None:
    keywords = dict.fromkeys(taken_by_name(kind) if name == "learn" else ())
    if not can_take(kind, name, _PARAMETERS[name], **keywords):
        problem = f"it must take (self, {', '.join(_PARAMETERS[name])})"
        raise CodeError.at(function_of(getattr(kind, name)), problem)

"""A part is a further rule of the foraging world: settings, traits, states, and hooks."""

import inspect
from collections.abc import Iterable
from typing import Any, ClassVar

from handaxe.envs.compiler.program import CodeError, Program
from handaxe.envs.core.checks import hint
from handaxe.envs.core.declaring import Declaration, WithSettings, can_take, function_of, members
from handaxe.envs.core.identity import CodeWalk, names_in
from handaxe.envs.foraging.traits import Locus, State, Trait, settings_named

# Each hook, in the order of events, with what it takes after `self`.
HOOKS = {
    "at_start": ("world",),
    "before_step": ("world",),
    "each_step": ("me", "world"),
    "success_chance": ("me", "world", "chance"),
    "skill_gain": ("me", "world", "gain"),
    "after_eating": ("me", "world"),
    "refill": ("source", "world"),
    "death_chance": ("me", "world", "chance"),
    "birth_chance": ("me", "world", "chance"),
    "fitness": ("me", "world", "fitness"),
    "choose_mate": ("me", "world"),
    "at_birth": ("child", "parent", "mate", "world"),
    "after_step": ("me", "world"),
    "season_ends": ("world", "ends"),
    "observe": ("me", "world"),
}
NOT_COMPILED = ("check", "idle_settings")  # methods that Python calls, with the config


class PartError(CodeError):
    """A mistake in a part. The message gives its file and line."""


class Part(WithSettings):
    """A subclass has its settings, traits, states and cues as attributes, and hooks as methods.

    docs/parts.md describes them all.
    """

    # Parts act from the lowest to the highest. The default of 0 would hide a mixin's, if set here.
    order: ClassVar[float]

    def check(self, config: Any) -> None:
        """Raise a `ValueError` if this part makes no sense under this `ForagingConfig`."""
        if check_of_mixin := getattr(super(), "check", None):
            check_of_mixin(config)

    def idle_settings(self, config: Any) -> dict[str, str]:
        """Those of its settings that have no effect beside the others, each with the reason."""
        of_mixin = getattr(super(), "idle_settings", None)
        return of_mixin(config) if of_mixin else {}


class Programs(dict[type[Part], Program]):
    """The code of each part, as one world first read it. A copy of that world keeps it."""

    def __missing__(self, kind: type[Part]) -> Program:
        self[kind] = Program(hooks_of(kind), kind, PartError)
        return self[kind]

    def read(self, parts: Iterable[Part]) -> list[Program]:
        """Also those that a schedule will bring in, so that all are read at one moment."""
        return [self[type(part)] for part in parts]


def hooks_of(kind: type[Part]) -> dict[str, Any]:
    """The hooks that a part has, in the order of events. None switches an inherited one off."""
    found = {name: getattr(kind, name, None) for name in HOOKS}
    hooks = {name: hook for name, hook in found.items() if not isinstance(hook, Declaration | None)}
    # A value that the part's own code reads is a setting, though it be called `fitness`.
    return {
        name: hook
        for name, hook in hooks.items()
        if callable(hook) or name not in _names_used(_methods(kind).values())
    }


def check_methods(kind: type[Part]) -> None:
    """Refuse a hook that cannot be called, and a method that never would be."""
    for name in ("__init__", "__post_init__"):
        method = getattr(kind, name, WithSettings.__init__)
        if method is not WithSettings.__init__:
            problem = "a part has its settings as attributes, and can test them in check(config)"
            raise _mistake(kind, name, f"it cannot be used: {problem}")

    for name, hook in hooks_of(kind).items():
        if not callable(hook):
            raise _mistake(kind, name, f"a hook must be a method, got {hook!r}")
        if not can_take(kind, name, HOOKS[name]):
            raise _mistake(kind, name, f"it must take (self, {', '.join(HOOKS[name])})")

    functions = {name: function_of(value) for name, value in members(kind).items()}
    hook_functions = [functions[name] for name in hooks_of(kind)]
    for name, function in functions.items():
        if name in (*HOOKS, *NOT_COMPILED) or name.startswith("_"):
            continue
        is_helper = function is not None and function not in hook_functions
        if is_helper and name not in _names_used(_methods(kind).values()):
            ending = (
                hint(name, HOOKS)
                or f". If it is a spare helper, call it _{name}. The hooks are {', '.join(HOOKS)}"
            )
            raise _mistake(kind, name, f"{name} is no hook, and no hook calls it{ending}")


def of_the_start(part: Part) -> set[str]:
    """The settings that count only as a world begins, such as where a heritable trait starts."""
    settings, methods = vars(part), _methods(type(part))
    at_start = _names_used(method for (_, name), method in methods.items() if name == "at_start")
    later = _names_used(
        method for (_, name), method in methods.items() if name not in ("at_start", *NOT_COMPILED)
    )
    at_start |= {str(state.initial) for state in members(type(part), State).values()}
    founders_values = set()
    for locus in members(type(part), Locus).values():
        founders_values |= settings_named(locus.initial) - later
    for trait in members(type(part), Trait).values():
        if settings.get(str(trait.mutation), trait.mutation) is None:
            later.add(str(trait.initial))  # every newborn gets it
        else:
            founders_values.add(str(trait.initial))
    return ((at_start - later) | founders_values) & set(settings)


def names_read(part: Part) -> set[str]:
    """All names in a part's hooks and declarations, among which are the settings that it reads."""
    methods = _methods(type(part))
    names = _names_used(method for (_, name), method in methods.items() if name not in NOT_COMPILED)
    return names | settings_named([*members(type(part), Declaration).values()])


def _methods(kind: type[Part]) -> dict[tuple[type, str], Any]:
    """By class and name, with those that only `super()` can reach."""
    return {
        (base, name): getattr(value, "fget", None) or value
        for base in kind.__mro__
        for name, value in vars(base).items()
        if base not in Part.__mro__ and (isinstance(value, property) or function_of(value))
    }


def _names_used(methods: Iterable[Any]) -> set[str]:
    """The names in the code of these methods, and of the functions that they call."""
    roots = [root for method in methods for root in (method, function_of(method))]
    return {name for function in CodeWalk(*roots).functions for name in names_in(function.__code__)}


def _mistake(kind: type[Part], name: str, problem: str) -> PartError:
    method = inspect.getattr_static(kind, name)
    if function := function_of(getattr(method, "fget", method)):
        return PartError.at(function, problem)
    return PartError(f"{kind.__module__}, in {kind.__name__}.{name}: {problem}")

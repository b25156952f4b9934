"""Settings that change between episodes, by a call, by reset's options, or by assignment."""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, ClassVar

from handaxe.envs.core.checks import hint, known_keywords
from handaxe.envs.interfaces.display import Display
from handaxe.envs.interfaces.inputs import time_limit


class Unassignable(AttributeError, ValueError):
    """A value was assigned to a view that cannot use it."""


class Keywords:
    """The keywords of a view, and what is built from them: its setup.

    They are the named parameters of `build`, and the fields of the dataclasses in `groups`, such
    as `config=ForagingConfig`. `build` checks the values. What it returns has an attribute for
    each group, an `observation_space` and an `action_space`.
    """

    def __init__(self, build: Callable[..., Any], **groups: Any) -> None:
        self.build, self.groups = build, groups
        self.defaults = {
            name: parameter.default
            for name, parameter in inspect.signature(build).parameters.items()
            if parameter.default is not parameter.empty
        }
        self.group_of = {
            field.name: group for group, kind in groups.items() for field in fields(kind)
        }
        self.names = (*self.defaults, *self.group_of)

    def check_known(self, owner: str, options: Mapping[str, Any]) -> None:
        known_keywords(owner, options, self.names)

    def with_setting(self, keyword: str, table: Any, path: str, value: Any) -> Any:
        """The value of a keyword, changed by the name `keyword.path`."""
        table = dict(table or {})
        owner, _, setting = path.rpartition(".")
        entry = {**table.get(owner, {}), setting: value} if owner else value
        return table | {owner or setting: entry}

    def merged(self, options: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
        merged = dict(options)
        for name, value in changes.items():
            keyword, dot, path = name.partition(".")
            if isinstance(ranges := merged.get("vary"), Mapping) and name in ranges:
                # Of a value and a range, the one that is given later holds.
                merged["vary"] = {key: ends for key, ends in ranges.items() if key != name}
            if dot:
                merged[keyword] = self.with_setting(keyword, merged.get(keyword), path, value)
            else:
                merged[name] = _snapshot(value)
        return merged


class Configurable:
    """What every view shares. A class sets `keywords`, and each becomes an attribute."""

    keywords: ClassVar[Keywords]
    # What else a setup must keep, since learners have been built for it.
    lasting: ClassVar[tuple[str, ...]] = ("observation_space", "action_space")

    _limit: int | None = None  # the steps of an episode, if the view counts them itself

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if keywords := vars(cls).get("keywords"):
            for name in (*keywords.names, *keywords.groups):
                setattr(cls, name, _setting(name))

    def _configure(self, options: Mapping[str, Any], render_mode: str | None, *first: int) -> None:
        """`first` are the arguments of `keywords.build` that come before the options."""
        self._display, self._first = Display(render_mode), first
        self._given = self.keywords.merged({}, options)
        # That of the present episode, and that of the next.
        self.setup = self._upcoming = self._build(self._given)

    def reconfigure(self, **changes: Any) -> None:
        """Change keywords of the environment, for the next episode and all that follow it.

        A name with dots, such as "parts.plasticity.cost", changes one setting within a keyword.
        What would change the spaces or the set of agents is refused.
        """
        if not changes:
            return
        options = self.keywords.merged(self._given, changes)
        upcoming = self._build(options)
        for name in self.lasting:
            if getattr(upcoming, name) != getattr(self.setup, name):
                raise ValueError(
                    f"changing {', '.join(changes)} would change the {name.replace('_', ' ')}: "
                    "make a new environment"
                )
        self._given, self._upcoming = options, upcoming

    @property
    def render_mode(self) -> str | None:
        return self._display.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        display = Display(mode)
        self._display.close()
        self._display = display

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Ray and pickle protocol 5 hand over read-only arrays, whose copies can be written.
        vars(self).update(copy.deepcopy(state, {id(self): self}))

    def _build(self, options: Mapping[str, Any]) -> Any:
        self.keywords.check_known(type(self).__name__, options)
        setup = self.keywords.build(*self._first, **options)
        _check_reached(setup, self._limit)
        return setup

    def _set_limit(self, name: str, steps: int | None) -> None:
        _check_reached(self._upcoming, limit := time_limit(name, steps))
        self._limit = limit

    def _renew(self) -> bool:
        """Take up the changes, as an episode begins. Returns whether there were any."""
        changed, self.setup = self.setup is not self._upcoming, self._upcoming
        return changed

    def _assign(self, name: str, value: Any) -> None:
        if (kind := self.keywords.groups.get(name)) is None:
            return self.reconfigure(**{name: value})
        if not isinstance(value, kind):
            raise ValueError(f"{name} must be a {kind.__name__}, got {value!r}")
        changes = _differences(value, getattr(self._upcoming, name))
        # A default may follow from a field that changes, as food_sources does from size.
        changes |= _differences(value, getattr(self._build(self._given | changes), name))
        return self.reconfigure(**changes)


def check_assignable(view: Configurable, name: str) -> None:
    """For `set_attr`, where a slip of the pen would make an attribute that nothing reads."""
    kind = type(view)
    names = [member for member in dir(kind) if getattr(getattr(kind, member), "fset", None)]
    if name not in names:
        raise Unassignable(f"{kind.__name__} has no setting {name!r}{hint(name, names)}")


def _check_reached(setup: Any, limit: int | None) -> None:
    if limit is not None and (step := getattr(setup, "last_change", 0)) >= limit:
        raise ValueError(
            f"schedule has a change at step {step:,}, but starts anew in each episode, and those "
            f"end after {limit:,} steps: raise the limit, or call reconfigure between episodes"
        )


def _setting(name: str) -> property:
    def read(view: Configurable) -> Any:
        keywords, setup = view.keywords, view._upcoming
        if name in (ranges := view._given.get("vary") or {}):  # no world has the fixed value
            return tuple(ranges[name])
        if name in keywords.defaults:
            return _snapshot(view._given.get(name, keywords.defaults[name]))
        group = keywords.group_of.get(name)
        return getattr(getattr(setup, group) if group else setup, name)

    def assign(view: Configurable, value: Any) -> None:
        try:
            view._assign(name, value)
        except ValueError as error:
            raise Unassignable(f"{name} cannot take that value: {error}") from None

    return property(read, assign, doc="Assigning to it is a call of `reconfigure`.")


def _differences(new: Any, old: Any) -> dict[str, Any]:
    pairs = ((field.name, getattr(new, field.name)) for field in fields(new))
    return {
        name: value
        for name, value in pairs
        if value is not getattr(old, name) and value != getattr(old, name)
    }


def _snapshot(value: Any) -> Any:
    """The caller may go on to edit its own dicts."""
    if type(value) is dict:
        return {key: _snapshot(item) for key, item in value.items()}
    return value

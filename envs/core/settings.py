"""Classes of settings, which pydantic checks against their annotations.

    @settings
    class Cohort:
        size: Annotated[int, Between(1, 10**6)] = 100
        hazard: Annotated[float, Between(0, 1)] = 0.02

A number is never taken from text or from true and false, but 1e3 is a whole number, and NumPy's
numbers and any letter case will do. A field that is itself a class of settings takes a dict too.
Checks across fields go into `__post_init__`. A static method `completed(given)` may add defaults
that depend on what was given.
"""

import dataclasses
import math
import reprlib
import typing
from collections.abc import Callable, Iterable, Mapping
from functools import cache, wraps
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NoReturn, TypeVar, dataclass_transform

import numpy as np

from handaxe.envs.core.checks import hint, known_keywords, span

__all__ = ["Between", "settings"]

Class = TypeVar("Class", bound=type)


@dataclasses.dataclass(frozen=True)
class Between:
    """The range of a number, with its ends. Without one, any finite number will do."""

    low: float = -math.inf
    high: float = math.inf
    above: bool = False  # `low` itself is left out
    infinite: bool = False  # infinity is allowed

    def __get_pydantic_core_schema__(self, source: Any, handler: Callable[..., Any]) -> Any:
        limits: dict[str, Any] = {"gt" if self.above else "ge": self.low, "le": self.high}
        schema = dict(handler(source))
        schema |= {name: limit for name, limit in limits.items() if math.isfinite(limit)}
        if schema["type"] == "float" and self.infinite:
            schema |= {"allow_inf_nan": True, "le": self.high}  # which still refuses NaN
        return schema

    def described(self, whole: bool) -> str:
        noun = "a whole number" if whole else "a number" if self.infinite else "a finite number"
        most = f" and at most {self.high:,}" if math.isfinite(self.high) else ""
        if self.above:
            return f"{noun} above {self.low:,}{most}"
        if math.isfinite(self.low):
            return f"{noun} {span(self.low, self.high)}"
        return noun + most.replace("and", "of")


class ReadOnlyDict(dict[Any, Any]):
    """A table within frozen settings. Unlike a mapping proxy, it can be copied and pickled."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("a config cannot be changed; config.changed({...}) makes another")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


@dataclass_transform(frozen_default=True, kw_only_default=True)
def settings(kind: Class) -> Class:
    """Make a frozen dataclass that takes keywords alone, and checks each."""
    made: Any = dataclasses.dataclass(frozen=True, kw_only=True)(kind)
    fill = made.__init__
    defaults = {field.name: field.default for field in dataclasses.fields(made) if field.init}

    @wraps(fill)
    def check_and_fill(self: object, /, **given: Any) -> None:
        known_keywords(kind.__name__, given, list(defaults))
        for name, value in given.items():
            if value is not defaults[name]:  # a changed copy gives every field again
                given[name] = checked(kind, name, value)
        fill(self, **made.completed(given) if hasattr(made, "completed") else given)

    made.__init__ = check_and_fill
    return kind


def checked(kind: type, name: str, value: Any) -> Any:
    """The value of one setting of a class, in plain Python types."""
    return checked_as(name, _annotations(kind)[name], value)


def checked_as(name: str, annotation: Any, value: Any) -> Any:
    """A value that this annotation allows, in plain Python types."""
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        if isinstance(value, annotation):  # it checked itself when it was made
            return value
        if isinstance(value, Mapping):
            try:
                return annotation(**value)
            except ValueError as error:
                raise ValueError(f"{name}.{error}") from error
    plain = _plain(annotation, value)
    from pydantic import ValidationError  # here, so that a start with no settings does without

    try:
        return _adapter(annotation).validate_python((plain,))[0]
    except ValidationError:
        shown = repr(value) if isinstance(value, str) else reprlib.repr(plain)
        near = hint(value, _words(annotation)) if isinstance(value, str) else ""
        raise ValueError(f"{name} must be {described(annotation)}, got {shown}{near}") from None


def described(annotation: Any) -> str:
    """What an annotation allows, in words."""
    base, limits = _split(annotation)
    origin, parts = typing.get_origin(base), typing.get_args(base)
    if base in (int, float):
        return limits.described(whole=base is int)
    if origin in (UnionType, typing.Union):
        return ", or ".join(map(described, parts))
    if origin is Literal:
        return f"one of {', '.join(map(str, parts))}"
    if origin is tuple:
        count = "" if ... in parts else f" of {len(parts)}"
        return f"a list{count}, each {described(parts[0])}"
    names = {bool: "true or false", str: "text", NoneType: "None"}
    return names.get(base, f"a {getattr(base, '__name__', base)}")


@cache
def _annotations(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind, include_extras=True)


@cache
def _adapter(annotation: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    strict = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)
    # In a tuple, since pydantic takes no config for a dataclass that stands alone.
    return TypeAdapter(tuple[annotation], config=strict)


def limits_of(annotation: Any) -> Between:
    return _split(annotation)[1]


def _split(annotation: Any) -> tuple[Any, Between]:
    if typing.get_origin(annotation) is not Annotated:
        return annotation, Between()
    base, *notes = typing.get_args(annotation)
    return base, next((note for note in notes if isinstance(note, Between)), Between())


def _options(annotation: Any) -> Iterable[Any]:
    """The types of which an annotation allows any."""
    base = _split(annotation)[0]
    if typing.get_origin(base) in (UnionType, typing.Union):
        return [option for part in typing.get_args(base) for option in _options(part)]
    return [base]


def _words(annotation: Any) -> list[str]:
    literals = [kind for kind in _options(annotation) if typing.get_origin(kind) is Literal]
    return [word for kind in literals for word in typing.get_args(kind) if isinstance(word, str)]


def _plain(annotation: Any, value: Any) -> Any:
    """Undo the differences that make no difference, since pydantic's strict mode minds them."""
    options = _options(annotation)
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 0):
        value = value.item()
    if isinstance(value, str):
        return {word.casefold(): word for word in _words(annotation)}.get(value.casefold(), value)
    if isinstance(value, float) and value.is_integer() and int in options and float not in options:
        return int(value)
    for kind in options if isinstance(value, list | tuple | range | np.ndarray) else ():
        if typing.get_origin(kind) is tuple:
            return tuple(_plain(typing.get_args(kind)[0], item) for item in value)
    return value

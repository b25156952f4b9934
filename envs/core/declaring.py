"""Classes that users write by declaring things: settings and arrays as attributes, and methods.

Everything is read from the class when it is needed, so a class that is edited in place, as by
IPython's autoreload, is seen as it is now.
"""

import inspect
import math
import sys
import typing
from collections.abc import Sequence
from functools import partial, partialmethod
from types import FunctionType
from typing import Annotated, Any, ClassVar, NamedTuple, NoReturn, dataclass_transform

from handaxe.envs.core.checks import known_keywords
from handaxe.envs.core.settings import checked_as

REQUIRED = inspect.Parameter.empty  # in place of a default
_ABSENT = (None, math.inf, -math.inf)  # defaults that mean "no value" or "no limit"


class Declaration:
    """An attribute that declares something other than a setting, such as a trait."""


class Setting(NamedTuple):
    annotation: Any
    default: Any


@dataclass_transform(eq_default=False, kw_only_default=True)
class WithSettings:
    """Takes its settings as keywords, checks them, and keeps them, read-only, in `vars(self)`.

    A setting is an annotated attribute, or a public one that holds a number or text.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Now, since a worker that is sent this class has not run the imports of its script.
        for base in cls.__mro__:
            _evaluate_annotations(base)

    def __init__(self, /, **given: Any) -> None:
        settings = settings_of(type(self))
        known_keywords(type(self).__name__, given, settings)
        for name, (annotation, default) in settings.items():
            value = given.get(name, default)
            if value is REQUIRED:
                raise ValueError(f"{name} has no default, and must be given")
            if not (isinstance(value, float | None) and value in _ABSENT and value == default):
                value = checked_as(name, annotation, value)
            vars(self)[name] = value

    def __repr__(self) -> str:
        keywords = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({keywords})"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{name} cannot be set: a {type(self).__name__} is read-only")


def members(kind: type, of: Any = object) -> dict[str, Any]:
    """The attributes of a class and all its bases that are instances `of` something.

    They come in the order in which they were first written.
    """
    found: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        found |= vars(base)
    return {
        name: value
        for name, value in found.items()
        if isinstance(value, of) and not name.startswith("__")
    }


def settings_of(kind: type) -> dict[str, Setting]:
    """A subclass that gives a setting another default keeps its range, unless it gives one too."""
    annotations: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        for name, annotation in inspect.get_annotations(base).items():
            if not _narrows(annotations.get(name), annotation):
                annotations[name] = annotation
    for name, value in members(kind, bool | int | float | str).items():
        if not name.startswith("_"):
            annotations.setdefault(name, type(value))
    found = {}
    for name, annotation in annotations.items():
        default = getattr(kind, name, REQUIRED)
        if not (_is_class_variable(annotation) or isinstance(default, Declaration)):
            found[name] = Setting(annotation, default)
    return found


def function_of(method: Any) -> FunctionType | None:
    """The function that was written for a method, under any decorators. None if there is none."""
    method = inspect.unwrap(method)
    if isinstance(method, partial | partialmethod):
        return function_of(method.func)
    if not isinstance(method, FunctionType | type) and callable(method):
        method = inspect.unwrap(getattr(method, "__func__", type(method).__call__))
    return method if isinstance(method, FunctionType) else None


def can_take(kind: type, method: str, parameters: Sequence[str], **keywords: None) -> bool:
    """They are passed by position, so one of their names in another's place is a mistake.

    `seen` may stand for `next_seen`.
    """
    try:
        signature = inspect.signature(getattr(object.__new__(kind), method))
        signature.bind(*parameters, **keywords)
    except (TypeError, ValueError):
        return False
    places = zip(signature.parameters, parameters, strict=False)
    return all(name not in parameters or meant.endswith(name) for name, meant in places)


def _narrows(inherited: Any, annotation: Any) -> bool:
    """Whether an inherited annotation says more than the one that a subclass writes."""
    if typing.get_origin(inherited) is Annotated:
        return bool(typing.get_args(inherited)[0] == annotation)
    return _is_class_variable(inherited)


def _is_class_variable(annotation: Any) -> bool:
    return ClassVar in (annotation, typing.get_origin(annotation))


def _evaluate_annotations(kind: type) -> None:
    """Replace the text that `from __future__ import annotations` leaves with what it means."""
    annotations = inspect.get_annotations(kind)
    scope = getattr(sys.modules.get(kind.__module__), "__dict__", {})
    for name, text in annotations.items():
        if isinstance(text, str) and not isinstance(vars(kind).get(name), Declaration):
            try:
                annotations[name] = eval(text, scope, dict(vars(kind)))
            except NameError as error:
                raise ValueError(
                    f"the annotation of {kind.__name__}.{name} cannot be read: {error}. "
                    "Import or define that at the top of the file"
                ) from None
            kind.__annotations__ = annotations

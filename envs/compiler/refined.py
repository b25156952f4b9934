"""Types that say more about a value than numba's do.

They exist only while a user's function is typed. `plain` gives the type that holds the value.
"""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

from numba import types
from numba.core import errors

Shape = tuple[int | None, ...]  # None where a length is known only at run time
FRESH, ANYWHERE = "", "?"  # the origin of a vector that was just computed, or of any at all


class Value(NamedTuple):
    kind: Any  # a numba type, or one from here
    llvm: Any


class Refusal(errors.TypingError):  # type: ignore[misc]
    """Why an operation cannot be compiled. The translator adds where it stands."""


class Refined(types.Type):  # type: ignore[misc]
    """Held as a `base`, and told apart by `facts`."""

    def __init__(self, base: Any, *facts: Any) -> None:
        self.base, self.facts = base, facts
        super().__init__(f"{type(self).__name__}({base})")

    @property
    def key(self) -> Any:
        return self.base, tuple(map(id, self.facts))

    def __unliteral__(self) -> Any:
        return plain(self)


class Known(Refined):
    """A function, class or other object that is known while compiling."""

    def __init__(self, base: Any, thing: Any) -> None:
        super().__init__(base, thing)
        self.thing = thing


class Method(Refined):
    """A function with its first argument, which is the value that is held."""

    def __init__(self, receiver: Any, function: Any) -> None:
        super().__init__(receiver, function)
        self.function = function


class Super(Refined):
    """What `super()` gives in the class `after`."""

    def __init__(self, receiver: Any, after: type) -> None:
        super().__init__(receiver, after)
        self.after = after


class FixedSlice(Refined):
    def __init__(self, base: Any, start: int | None, stop: int | None, step: int | None) -> None:
        super().__init__(base)
        self.parts = start, stop, step

    @property
    def key(self) -> Any:
        return self.base, self.parts


# `2 ** n` is a whole number in Python, unless n is negative. So it is held as a float, and may not
# grow past the whole numbers that a float holds exactly.
POWER = Refined(types.float64, "power")


class Vector(types.Array):  # type: ignore[misc]
    """An array with a shape. `origin` is the attribute whose memory it may share, as in `me.w`."""

    def __init__(
        self, dtype: Any, shape: Shape, dense: bool, origin: str, readonly: bool = False
    ) -> None:
        self.shape, self.origin = shape, origin
        name = f"array of shape {str(shape).replace('None', 'n')}"
        super().__init__(dtype, len(shape), "C" if dense else "A", readonly, name)
        self.base = types.Array(dtype, len(shape), self.layout, readonly)

    @property
    def key(self) -> Any:
        return self.base, self.shape, self.origin

    def copy(self, *arguments: Any, **changes: Any) -> Any:
        copy = self.base.copy(*arguments, **changes)
        return self if copy == self.base and set(changes) == {"readonly"} else copy

    def __unliteral__(self) -> Any:
        return self.base


def as_vector(kind: Any) -> Vector:
    if isinstance(kind, Vector):
        return kind
    return Vector(kind.dtype, (None,) * kind.ndim, kind.layout == "C", ANYWHERE, not kind.mutable)


def plain(kind: Any) -> Any:
    if isinstance(kind, Refined | Vector):
        return plain(kind.base)
    if isinstance(kind, types.BaseAnonymousTuple) and not isinstance(kind, types.Literal):
        return types.BaseTuple.from_types([plain(item) for item in kind])
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types([plain(item) for item in kind], kind.instance_class)
    if isinstance(kind, types.Optional):
        return types.Optional(plain(kind.type))
    return kind


def unified(typing: Any, first: Any, second: Any) -> Any:
    """The type of a variable that may hold either, or None."""
    if first == second:
        return first
    pair = first, second
    if POWER in pair and all(is_whole(kind) or kind == POWER for kind in pair):
        return POWER
    if all(isinstance(kind, Vector) for kind in pair) and (
        (first.dtype, first.ndim) == (second.dtype, second.ndim)
    ):
        shape = tuple(a if a == b else None for a, b in zip(first.shape, second.shape, strict=True))
        origin = first.origin if first.origin == second.origin else ANYWHERE
        dense, mutable = first.layout == second.layout == "C", first.mutable and second.mutable
        return Vector(first.dtype, shape, dense, origin, not mutable)
    if any(isinstance(kind, Known | Method | Super) for kind in pair):
        return None
    return typing.unify_pairs(plain(first), plain(second))


def is_whole(kind: Any) -> bool:
    return isinstance(kind, types.Integer | types.Boolean) and kind != types.uint64


def is_number(kind: Any) -> bool:
    return is_whole(kind) or isinstance(plain(kind), types.Float)


# Questions that our own methods ask of an argument. In compiled code its type answers them, and the
# other branch is dropped.
ASKED_OF_TYPES: dict[Callable[[Any], bool], Callable[[Any], bool]] = {}


def is_given(argument: Any) -> bool:
    return argument is not None


def is_text(argument: Any) -> bool:
    return isinstance(argument, str)


def is_count(argument: Any) -> bool:
    return isinstance(argument, Integral)


def is_single(argument: Any) -> bool:
    return not hasattr(argument, "__len__")


ASKED_OF_TYPES[is_single] = is_number
ASKED_OF_TYPES[is_given] = lambda kind: kind != types.none
ASKED_OF_TYPES[is_text] = lambda kind: isinstance(kind, types.StringLiteral)
ASKED_OF_TYPES[is_count] = lambda kind: is_whole(kind) or kind == POWER


def literal(value: Value) -> int | None:
    """The whole number, if it is known while compiling."""
    return value.kind.literal_value if isinstance(value.kind, types.IntegerLiteral) else None


def described(kind: Any) -> str:
    """A type as a user would name it."""
    if isinstance(kind, Known):
        return str(getattr(kind.thing, "__name__", type(kind.thing).__name__))
    if isinstance(kind, Method):
        return f"the method {kind.function.__name__}"
    words = {
        types.Boolean: "bool",
        types.Integer: "int",
        types.Float: "float",
        types.UnicodeType: "str",
        types.BaseTuple: "tuple",
        types.List: "list",
        types.NoneType: "None",
    }
    named = (word for base, word in words.items() if isinstance(types.unliteral(kind), base))
    return next(named, getattr(kind, "noun", str(kind)))

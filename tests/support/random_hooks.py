"""Small hooks, made at random, that are run both compiled and as Python.

For a long run: python tests/support/random_hooks.py FIRST_SEED COUNT
"""

import collections
import random
import sys
import warnings

import numpy as np

from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.parts import PartError

HEAD = """\
import math
import numpy as np
from handaxe.envs.foraging.parts import Part, State, Trait

TABLE = np.array([0.5, -2.0, 3.0])
STEPS = (1, 0.5, -3)

def scaled(value, by=2, *, plus=0):
    return value * by + plus

def blend(first, second):
    if first[0] > second[0]:
        return first
    return 0.5 * (first + second)

class Base(Part):
    n: int = 1
    r: float = 0.5
    x = Trait(initial=1, mutation=2)
    y = Trait()
    v = Trait(initial=0.5, mutation=1, size=3)
    u = Trait(size=3)
    count = State()
    grid = State(1, shape=(3, 3))

    def shifted(self, value):
        return value + self.n

    @staticmethod
    def halved(value):
        return value // 2

class Random(Base):
    def shifted(self, value):
        return super().shifted(value) - 1

    def each_step(self, me, world):
"""
START = [
    *("i = self.halved(2 * self.n)", "a = self.r", "p = me.v", "q = me.v * 2"),
    "other = world.choice(world.everyone())",
]

# A letter in braces stands for an expression: whole, real, bool, vector or individual.
LEAVES = {
    "w": ["i", "i", "self.n", "me.age", "me.id", "world.population", "0", "1", "2", "3", "-1", "7"],
    "r": ["a", "a", "self.r", "me.x", "other.x", "self.count", "0.5", "-1.5", "0.0", "1e3"],
    "b": ["True", "other is me", "other is not me", "other == me", "i > 0", "a < 0.5"],
    "v": ["p", "q", "me.v", "me.u", "other.v", "TABLE", "self.grid[1]", "self.grid[:, 2]"],
    "i": ["me", "other", "world.everyone()[-1]"],
}
BRANCHES = {
    "w": [
        *("({w} + {w})", "({w} - {w})", "({w} * {w})", "({w} // {w})", "({w} % {w})", "(-{w})"),
        *("({w} ** 2)", "({w} << {w})", "({w} >> 1)", "({w} & {w})", "({w} ^ {w})", "abs({w})"),
        *("int({r})", "round({r})", "math.floor({r})", "min({w}, {w})", "({w} if {b} else {w})"),
        *("int({b})", "({b} + {w})", "self.halved({w})", "self.shifted({w})", "divmod({w}, 3)[1]"),
        *("len(world.others({i}))", "int(np.argmax({v}))", "sum([k * {w} for k in range(3)])"),
        *("world.integers(5)", "{i}.id", "({w} or {w})", "scaled({w}, plus={w})"),
    ],
    "r": [
        *("({r} + {r})", "({r} - {w})", "({r} * {r})", "({w} / {w})", "({r} / {r})", "({r} % 2)"),
        *(
            "({r} // {r})",
            "({w} ** {w})",
            "(2 ** -{w})",
            "({r} ** {w})",
            "({r} ** 0.5)",
            "abs({r})",
        ),
        *("math.sqrt({r})", "math.log({r})", "math.exp({r})", "math.tanh({w})", "max({w}, {r})"),
        *("({w} if {b} else {r})", "round({r}, 1)", "scaled({r}, by={w})", "STEPS[{w} % 3]"),
        *("float({v}[{w} % 3])", "float({v}[{w}])", "float({v} @ {v})", "float({v}.sum())"),
        *("float(np.max({v}))", "float(np.linalg.norm({v}))", "float({v}[1:].mean())", "{i}.x"),
        *("world.random()", "world.normal({r}, 1)", "({b} * {r})", "float(min({v}))"),
    ],
    "b": [
        *("({w} < {w})", "({w} == {w})", "({r} >= {w})", "({w} < {r} <= {w})", "(not {b})"),
        *("({b} and {b})", "({b} or {b})", "({i} is {i})", "({i} != {i})", "({w} in (1, 2))"),
        *("({i} in world.others(me))", "bool({w})", "bool(({v} > 0).any())"),
    ],
    "v": [
        *("({v} + {v})", "({v} * {r})", "({w} - {v})", "({v} / 4)", "(-{v})", "{v}[::-1]"),
        *(
            "np.tanh({v})",
            "np.exp(-abs({v}))",
            "(self.grid @ {v})",
            "({v} @ self.grid)",
            "{v}.copy()",
        ),
        *("np.maximum({v}, {r})", "np.where({v} > 0, {v}, {r})", "np.clip({v}, -1, 1)", "{i}.v"),
        *("np.array([{r}, {w}, 1.0])", "np.append({v}[:2], {r})", "np.outer({v}, {v})[1]"),
        *("blend({v}, {v})", "np.sort({v})", "np.zeros(3)", "({v} if {b} else {v})", "({v} ** 2)"),
    ],
    "i": ["({i} if {b} else {i})", "world.choice(world.all_others({i}))"],
}
STATEMENTS = [
    *("i = {w}", "i += {w}", "a = {r}", "a = {w}", "a *= {r}", "p = {v}", "q = {v}", "other = {i}"),
    *("me.x = {r}", "me.y += {w}", "{i}.y = {r}", "self.count += {r}", "me.energy -= {r}"),
    *("me.v = {v}", "me.u = {v}", "me.v += {v}", "me.u[{w} % 3] = {r}", "me.v[1:] = {v}[:-1]"),
    *(
        "me.v, other.v = other.v, me.v",
        "p, q = q, p",
        "p = p * 0.5 + {v}",
        "self.grid[{w} % 3] -= {v}",
    ),
    *("self.grid += np.outer({v}, {v}) / 9", "self.grid = self.grid.T", "late = {r}"),
]
BLOCKS = [
    "if {b}:",
    "for i in range({w} % 4):",
    "for other in world.all_others(me):",
    "for a in STEPS:",
]
END = "me.y += i + a; me.u += p + q"
SETTINGS = [(1, 0.5), (0, -1.25), (-3, 2.0), (5, 0.0), (40, 1e-3), (2**31, 1e9)]


def _filled(rng, pattern, depth):
    head, *pieces = pattern.split("{")
    for piece in pieces:
        choices = BRANCHES if depth and rng.random() < 0.6 else LEAVES
        head += "(" + _filled(rng, rng.choice(choices[piece[0]]), depth - 1) + ")" + piece[2:]
    return head


def _statements(rng, count, depth):
    for _ in range(count):
        if depth and rng.random() < 0.3:
            yield (head := _filled(rng, rng.choice(BLOCKS), 2))
            yield from (f"    {line}" for line in _statements(rng, 2, depth - 1))
            if head.startswith("if") and rng.random() < 0.5:
                yield "else:"
                yield from (f"    {line}" for line in _statements(rng, 1, 0))
        else:
            yield _filled(rng, rng.choice(STATEMENTS), 2)


def source(seed):
    lines = [*START, *_statements(random.Random(seed), 4, 2), *END.split("; ")]
    lines += ["me.y += late"] * any("late" in line for line in lines)
    return HEAD + "".join(f"        {line}\n" for line in lines)


def outcome(part, settings, compiled, steps=2):
    """All that a world holds after some steps, or the error."""
    world = {"size": 2, "view_radius": 0, "food_sources": 0, "immortal": True}
    config = ForagingConfig(parts={part: settings}, initial_population=4, max_population=4, **world)
    try:
        with warnings.catch_warnings(action="ignore"):
            world = ForagingWorld(config, 1, compiled=compiled)
            for _ in range(steps):
                world.step(np.full(4, 4))
    except Exception as error:
        return error
    return world.get_state()


def part_from(text, name="Random"):
    scope = {"__name__": "made_up"}
    with warnings.catch_warnings(action="ignore"):
        exec(compile(text, "<made up>", "exec"), scope)
    return scope[name]


def compare(seed):
    """Count how each of the settings ended. A difference fails."""
    part, endings = part_from(source(seed)), collections.Counter()
    for n, r in SETTINGS:
        python, compiled = (outcome(part, {"n": n, "r": r}, way) for way in (False, True))
        where = f"seed {seed}, n={n}, r={r}\n{source(seed).removeprefix(HEAD)}"
        if isinstance(compiled, Exception):
            assert isinstance(compiled, PartError), f"{compiled!r} at {where}"
            assert 'File "<made up>", line' in str(compiled), f"{compiled} at {where}"
            endings["both raise" if isinstance(python, Exception) else "refused"] += 1
            if not isinstance(python, Exception) and __name__ == "__main__":
                print(seed, n, str(compiled).partition(": ")[2][:110])
            continue
        assert not isinstance(python, Exception), f"only Python raises {python!r} at {where}"
        for name, array in python.items():
            scale = 1e-9 * max(1, np.abs(array.astype(float)).max(initial=0))
            np.testing.assert_allclose(
                compiled[name], array, 1e-9, scale, err_msg=f"{name} at {where}"
            )
        endings["same"] += 1
    return endings


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    total = collections.Counter()
    for seed in range(first, first + count):
        try:
            total += compare(seed)
        except AssertionError as error:
            total["DIFFERENT"] += 1
            print(error)
    print(dict(total))

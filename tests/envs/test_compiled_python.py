"""Compiled code does what Python would do, or is refused with the user's file and line."""

import collections

import numba
import numpy as np
import pytest
import random_hooks
from random_hooks import outcome, part_from
from worlds import still

from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.parts import Part, PartError, State
from handaxe.experiments import Evolution, evolve

HEAD = """\
import collections, math, types, typing, numba
import numpy as np
from handaxe.envs.foraging.parts import Part, State, Trait
LAB = types.SimpleNamespace(rate=0.25)
BYTES = np.array([200, 100], np.uint8)
class Costs(typing.NamedTuple):
    move: float
    upkeep: float = 10.0
    lives: int = 2
class Arrow(typing.NamedTuple):
    x: float
    def __add__(self, other): return Arrow(self.x + other.x)
class Shares(collections.namedtuple("Shares", "a b")):
    def __new__(cls, a, b): return super().__new__(cls, a / (a + b), b / (a + b))
class Doubled(Costs):
    @property
    def move(self): return 2 * self[0]
EAST, TWICE = Arrow(1.0), Doubled(1.0)
MASKED = np.ma.masked_less([1.0, 2.0], 2)
def total(*values): return sum(values)
def unit(size, place):
    made = np.zeros(size)
    made[place] = 1
    return made
@numba.vectorize
def shaken(value): return value * np.random.random()
class Mine(Part):
    case: int = 0
    zero: int = 0
    absent: float | None = None
    pair: tuple[float, float] = (1.0, 2.0)
    out = Trait()
    v = Trait(initial=1, size=3)
    @property
    def _three(self): return 3 + self.zero
    def _renew(self, me): me.v = me.v * 2
    def each_step(self, me, world):
        n = self._three
        me.v[:] = (1, 2, 3)
"""
FIRST_LINE = HEAD.count("\n") + 1

# Each sets `x`, with n = 3 and me.v = [1, 2, 3], to the number that Python gives.
SAME = {
    "x = sum([other is not me for other in world.everyone()])": 3,
    "x = me in world.all_others(me)": 0,
    "x = 2 ** -n + 2 ** (n - 4) + n**2": 9.625,
    "x = me.v[2 ** (n - 2)] + len(range(2**n)) + (2**n & 12)": 19,
    "x = round(0.05 * n, 1) + round(0.15, 1) + round(2.5)": 2.3,
    "x = -n // 2 + -n % 2 + (n << 2) + (True + n)": 15,
    "x = max(0, 0.5, n > 1) + min((n, 2.5))": 3.5,
    "x = total(1, n, 0.5) + total(*(1, 2)) + LAB.rate": 7.75,
    "x = 1 if self.absent is None else self.absent * 2": 1,
    "x = len(self.pair + self.pair) + self.pair[-1]": 6,
    "x = sum(Costs(1.0)) + Costs(n, lives=1).upkeep + len(Costs(move=n))": 26,
    "x = Costs(lives=n, move=0.5)[2] + Costs(*self.pair).upkeep + sum(Costs(1, n, 0))": 9,
    "x = any([k > n for k in range(5)]) and not all([0, 1])": 1,
    "x = math.log(8, 2) + float('inf') ** -1": 3,
    "x = len(f'{n / 4}')": 4,
    "x = (y := n + 1) * y if (z := n - 3) or not z else 0": 16,
    "same = me.v; me.v = same; me.v[0] = 7; x = same[0]": 7,
    "a = me.v * 1; np.add(a, a[::-1], a); np.multiply(a, 2, out=a); x = a[2]": 8,
    "me.v[np.array([1, 2, 0])] = me.v; x = me.v[2]": 2,
    "x = np.argsort(-me.v)[0] + np.power(2, n) + np.mean([n, 1.0])": 12,
    "x = max(world.everyone(), key=lambda other: -abs(other.id - n + 1)).id": 2,
    "x = sorted([1, 3, 2], key=lambda k: k % n, reverse=True)[0] + min(range(n), key=abs)": 2,
    "x = sorted([1, n, 2], reverse=True)[0] + 10 * sorted(me.v, reverse=False)[1]": 23,
    "x = np.diff(me.v)[1] + np.diff(me.v * me.v)[1]": 6,
    "x = np.zeros(2, dtype=int)[0] + me.v.astype(bool).sum() + sum([me.v, me.v])[2]": 9,
    "x = math.comb(5, n) + math.factorial(n) + math.dist((0, n), (4, 0))": 21,
    "g = np.outer(me.v, me.v); x = np.roll(g, 1, axis=1)[1, 0] + g.max(axis=0)[1]": 12,
    "x = me.v.var(ddof=1) + list(reversed(range(1, 9, n)))[0]": 8,
    "old = me.v; me.v = me.v * 2; x = old[2] + me.v[2]": 9,
    "row = me.v; row[0] = 5; row += 1; x = me.v[0]": 6,
    "k = np.arange(7 * n).astype(np.int32); x = np.sum(k[::2] > 4) + 10 * np.any(k == -1)": 8,
    "x = np.count_nonzero(np.outer(me.v, me.v) > n) + np.any(me.v > 2) / 2": 4.5,
    "x = me.v @ 2 ** np.arange(3) + me.v @ (1 << np.arange(n)) + (3 ** np.arange(4))[3]": 61,
    "e = np.eye(3); e[0, 1] = 5; x = e.sum() + np.eye(n)[1] @ me.v": 10,
    "x = int((me.v > 0).all()) + 2 * int(np.all(me.v > 1)) + 4 * int((me.v > 2).any())": 5,
    "me.v[1:] = me.v[:-1]; x = me.v[2]": 2,
    "me.v += me.v[::-1]; x = me.v[2]": 4,
    "k = np.arange(3); k[1:] += k[:-1]; x = k[2]": 3,
    "x = unit(n, 1) @ me.v + unit(3, 2) @ unit(3, 2)": 3,
    "x = np.outer(me.v, me.v).sum(axis=0)[1] + me.v.var() * 3": 14,
    "x = np.argmax(np.array([1, np.nan, 5])) + np.argmin(me.v[::-1])": 3,
    "x = (me.v > 1).astype(float).sum() + (me.v > 1).sum() + me.v.astype(np.int64)[0]": 5,
    "x = np.exp(me.v * 400)[2] == np.inf and np.exp(-me.v * 400)[2] == 0": 1,
    "x = np.flatnonzero(me.v != 2)[1] + 10 * len(np.where(me.v > n)[0]) + me.v.nonzero()[0][1]": 3,
    "x = np.concatenate((me.v[:2], [n, 0.5])).sum() + np.append(me.v, [1])[3]": 7.5,
    "k = np.arange(n); x = k @ k + (me.v > 1) @ k + np.outer(k, k).mean(axis=0)[2]": 10,
    "a = np.clip(me.v, None, None); a[0] = 9; x = me.v[0] + me.v.copy().reshape(1, 3)[0, 2]": 4,
    "j = 0.5; x = sum([j for j in range(n)]) + j": 3.5,
    "w = me.v; w = [w * 2 for w in w]; x = w[2]": 6,
    "x = sum([sum([j * i for j in range(i)]) + j for j in range(n) for i in (j, n) if i])": 35,
    "big = np.ones((300, 300)); x = (big @ (big * 2)[0]).sum()": 180_000,
    "kept = [me.v * k for k in range(9000)]; x = kept[1][0] + kept[-1][0]": 9000,
}
REFUSED = {
    "x = 1 / (1 + 2 ** (70 * n))": "too large",
    "x = (n << 61) * 2": "too large",
    "x = BYTES[0] + BYTES[1]": "does not fit",
    "x = int(1e30 * n)": "too large",
    "x = math.log(self.zero)": "math domain error",
    "x = math.exp(1000 * n)": "math range error",
    "x = (-n) ** 0.5": "complex",
    "x = self.zero ** -n": "0 to a negative power",
    "x = me.v[2**-n]": "whole number",
    "x = me.v[n / 3]": "whole number",
    "x = len(range(n / 2))": "whole number",
    "k = [0, 0]; k[0] += 0.5; x = k[0]": "whole number",
    "k = np.arange(3); k += 0.5; x = k[0]": "cannot hold floats",
    "x = (np.arange(1, 3) ** -n)[0]": "make the base a float",
    "x = (me.v[0] > 0) + (me.v[1] > 0)": "True + True",
    "x = me.v[np.array([True, False])].sum()": "mask",
    "x = me.v[np.array([0, n])].sum()": "IndexError",
    "x = me.v.reshape(1, 3)[0, 0]": ".copy().reshape",
    "x = me.v.flat[103]": "ravel",
    "np.multiply(np.ones(5), 9.0, me.v); x = 0": "shapes do not match",
    "x = ~(n > 0)": "write not",
    "x = n is me.age": "use ==",
    "x = me.v.sum + 1": "the method sum",
    "x = (me.v + np.ones(2))[0]": "shapes do not match",
    "x = me.v @ np.ones(n - 1)": "shapes do not match",
    "me.v[0] = np.nan; x = 0": "v is set to nan",
    "old = me.v; self._renew(me); x = old[0]": "take a .copy()",
    "x = shaken(1.0)": "seed",
    "x = [1, 2][n]": "IndexError",
    "x = isinstance(n, int)": "compiled=False",
    "x = getattr(me, 'energy', -1.0)": "getattr cannot be compiled",
    "x = hasattr(self, 'pair')": "hasattr cannot be compiled",
    "x = np.any(me.v > 0) is True": "use == in place of `is`",
    "x = 1; print(x, end='')": "print takes no keywords",
    "x = 1; print(me)": "only numbers, text",
    "x = Costs().upkeep": "missing a required argument",
    "x = (EAST + EAST)[0]": "Arrow has its own __add__",
    "x = Shares(1.0, 3.0).a": "Shares has its own __new__",
    "x = TWICE.move": "Doubled has its own move",
    "x = MASKED.sum()": "MaskedArray has its own",
    "x = 1; del x; x = 2": "del cannot",
}


@pytest.fixture(scope="module")
def all_cases():
    """One part with a branch for each, since each part takes a moment to compile."""
    branches = (f"        if self.case == {number}: {line}\n" for number, line in enumerate(SAME))
    return part_from(HEAD + "".join(branches) + "        me.out = x\n", "Mine")


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(("number", "line"), list(enumerate(SAME)))
def test_python_means_what_it_says(all_cases, number, line, compiled):
    state = outcome(all_cases, {"case": number}, compiled, steps=1)
    assert not isinstance(state, Exception), state
    assert state["trait.out"][0] == pytest.approx(SAME[line], rel=1e-14)


@pytest.mark.parametrize("line", REFUSED)
def test_what_would_differ_is_refused_with_its_line(line):
    error = outcome(part_from(f"{HEAD}        {line}\n        me.out = x\n", "Mine"), {}, True)
    assert isinstance(error, PartError), error
    assert f'File "<made up>", line {FIRST_LINE},' in str(error)
    assert REFUSED[line] in str(error)


def test_an_edited_default_of_a_named_tuple_is_compiled_anew():
    for upkeep in (10.0, 20.0):
        text = HEAD.replace("= 10.0", f"= {upkeep}") + "        me.out = Costs(1.0).upkeep\n"
        assert outcome(part_from(text, "Mine"), {}, True, steps=1)["trait.out"][0] == upkeep


def test_random_hooks_do_the_same_both_ways():
    endings = sum(map(random_hooks.compare, range(12)), collections.Counter())
    assert endings["same"] > 5 * endings["refused"]
    assert endings["same"] > endings["both raise"]


class Curves(Part):
    x = State(shape=(4001,))
    exp = State(shape=(4001,))
    tanh = State(shape=(4001,))

    def at_start(self, world):
        self.x = np.linspace(-1, 1, 4001) ** 7 * 41
        self.exp = np.exp(self.x)
        self.tanh = np.tanh(self.x)


def test_exp_and_tanh_of_arrays_are_right_to_the_last_digits():
    world = ForagingWorld(ForagingConfig(parts={Curves: {}}))
    found = world.state_of(*world.config.parts)
    np.testing.assert_array_max_ulp(found["exp"], np.exp(found["x"]), 2)
    np.testing.assert_array_max_ulp(found["tanh"], np.tanh(found["x"]), 4)


class Fed:
    @numba.njit
    def each_step(self, me, world):
        me.energy = 3.0


class Fatter(Part, Fed):
    def after_step(self, me, world):
        me.energy = self.scaled(me.energy, by=2)

    @staticmethod
    def scaled(value, by=1):
        return value * by


class Fattest(Fatter):
    def after_step(self, me, world):
        super().after_step(me, world)
        me.energy += 1


@pytest.mark.parametrize("compiled", [True, False])
def test_mixins_super_keywords_and_static_methods(compiled):
    assert set(evolve(still(Fattest), steps=1, compiled=compiled).individuals.energy) == {7}


class Drifting(Part):
    def after_step(self, me, world):
        me.row += 0.5 * world.time

    def refill(self, source, world):
        source.food_type = 2 * (world.time > 0)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(("sources", "words"), [(0, "row must be a whole"), (400, "food_type is")])
def test_no_value_is_bent_into_another(compiled, sources, words):
    config = ForagingConfig(parts={Drifting: {}}, food_sources=sources, max_food=1)
    with pytest.raises(ValueError, match=words):
        evolve(config, steps=3, seed=1, compiled=compiled)


LEVEL, TERRAIN = 1.0, np.ones((400, 400))


class Global(Part):
    def each_step(self, me, world):
        me.energy = LEVEL * TERRAIN[0, 0]


def test_globals_are_read_once_for_each_world(monkeypatch):
    monkeypatch.setitem(globals(), "TERRAIN", np.ones((400, 400)))
    run = Evolution(still(Global), seed=1, schedule={2: {"season_length": 7}})
    monkeypatch.setitem(globals(), "LEVEL", 2.0)
    TERRAIN[:] = 5
    run.advance(4)
    assert set(run.result().individuals.energy) == {1}
    assert set(evolve(still(Global), steps=1).individuals.energy) == {10}


def test_the_built_in_parts_make_the_same_run_both_ways():
    parts = {"sex": {"assortment": 0.5}, "plasticity": {"cost": 1}, "tools": {"copying_rate": 0.5}}
    config = ForagingConfig(
        parts=parts, initial_population=30, max_population=60, size=7, food_sources=40
    )
    fast, slow = (evolve(config, steps=30, seed=1, compiled=way).history for way in (True, False))
    np.testing.assert_allclose(fast, slow, rtol=1e-9)
    assert fast.births.iloc[-1] > 0

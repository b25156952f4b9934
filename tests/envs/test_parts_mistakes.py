"""A mistake in a part is a short error with the user's file and line."""

import importlib
import re

import pytest
from worlds import EAT, all_do

from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.parts import PartError

HEAD = """\
import math, random
import numpy as np
from handaxe.envs.foraging.parts import *
TABLE = {1: 2}
def third(values): return values[2]
def forever(n): return forever(n + 1)
class Mine(Part):
    rate: float = 0.0
    pair = Trait(0, 1, size=2)
"""
EACH = (
    "    def each_step(self, me, world):\n        x = 1\n        {}\n"  # the mistake is on line 12
)
MISTAKES = [
    (EACH.format("me.enrgy -= 1"), 12, "an individual has no 'enrgy'; did you mean 'energy'"),
    (EACH.format("me.energy = self.rat"), 12, "this part has no 'rat'; did you mean 'rate'"),
    (EACH.format("me.age = 0"), 12, "the age of an individual cannot be set here"),
    (EACH.format("me.row = 0"), 12, "the row of an individual cannot be set here"),
    (EACH.format("if me.age > 5: y = 1\n        me.energy = y"), 13, "'y' has no value yet"),
    (EACH.format("me.energy = unknown"), 12, "name 'unknown' is not defined"),
    (EACH.format("x = sum(n for n in (1, 2))"), 12, "write a list"),
    (EACH.format("me.energy = TABLE[1]"), 12, "TABLE"),
    (EACH.format("me.energy = x + 'a'"), 12, "cannot be compiled"),
    (EACH.format("me.energy = np.random.rand()"), 12, "would not follow the run's seed"),
    (EACH.format("me.energy = random.random()"), 12, "would not follow the run's seed"),
    (EACH.format("me.energy = forever(1)"), 6, "it calls itself"),
    (EACH.format("me.pair[me.age + 2] = 1"), 12, "IndexError"),
    (EACH.format("me.energy = third(me.pair)"), 12, "IndexError"),
    (EACH.format("me.energy = x / self.rate"), 12, "ZeroDivisionError"),
    (EACH.format("me.energy = math.sqrt(-me.energy)"), 12, "math domain error"),
    (EACH.format("me.energy = np.sqrt(-me.energy)"), 12, "energy is set to nan"),
    (EACH.format("world.others(me)[500].energy = 1"), 12, "the group has nobody there"),
    (EACH.format("raise KeyError(f'at {me.age}')"), 12, "KeyError: 'at 0'"),
    ("    def death_chance(self, me, world, chance):\n        pass\n", 10, "must return a number"),
    (
        "    def death_chance(self, me, world, chance):\n        return math.nan\n",
        11,
        "returned nan",
    ),
    ("    def choose_mate(self, me, world):\n        return 3\n", 10, "an individual is needed"),
    ("    def each_step(self, me):\n        pass\n", 10, "it must take (self, me, world)"),
    ("    def each_step(self, world, me):\n        pass\n", 10, "it must take (self, me, world)"),
    ("    def each_steps(self, me, world):\n        pass\n", 10, "did you mean 'each_step'"),
    ("    size = 1 / 0\n", 10, "ZeroDivisionError"),
]


@pytest.fixture
def world_with(tmp_path, monkeypatch):
    def make(body, **settings):
        module = re.sub(r"\W", "_", tmp_path.name)
        (tmp_path / f"{module}.py").write_text(HEAD + body)
        monkeypatch.syspath_prepend(tmp_path)
        importlib.invalidate_caches()
        return ForagingWorld(ForagingConfig(parts={f"{module}:Mine": settings}), 1)

    return make


@pytest.mark.parametrize(("body", "line", "words"), MISTAKES, ids=range(len(MISTAKES)))
def test_the_error_is_short_and_points_at_the_line(body, line, words, world_with, tmp_path):
    with pytest.raises(PartError) as error:
        all_do(world_with(body), EAT)
    message = str(error.value)
    assert re.search(rf'File "{tmp_path}/\w+\.py", line {line}\b', message), message
    assert words in message
    assert len(message.replace(str(tmp_path), "")) < 400


def test_a_vector_that_leaves_its_range_is_named(world_with):
    with pytest.raises(PartError, match=r"pair must be numbers from 0.0 to 1.0, got 2.0"):
        all_do(world_with(EACH.format("me.pair[0] = 2")), EAT)


def test_a_world_that_failed_in_mid_step_goes_on_only_from_a_saved_state(world_with):
    world = world_with(EACH.format("me.energy += 1 / (world.time - 1)"))
    saved = world.get_state()
    all_do(world, EAT)
    with pytest.raises(PartError):
        all_do(world, EAT)
    with pytest.raises(ValueError, match="cannot go on"):
        all_do(world, EAT)
    world.set_state(saved)
    all_do(world, EAT)
    assert world.time == 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"parts": ["mixing"]}, "parts must be a dict"),
        ({"parts": {"mixing": True}}, "parts.mixing must be a dict of its settings"),
        ({"parts": {"plasticty": {}}}, "did you mean 'plasticity'"),
        ({"parts": {"plasticity": {"cots": 1}}}, "parts.plasticity.*'cots'; did you mean 'cost'"),
        ({"parts": {"plasticity": {"cost": -1}}}, "parts.plasticity.cost must be .* got -1"),
        ({"parts": {"plasticity": {}}, "skill_gain": 0.1}, "replaces skill_gain=0.1"),
        ({"parts": {"seasons": {"lengths": [5]}}}, "parts.seasons: lengths must have one"),
        ({"parts": {"seasons": {"lengths": [5, 6]}}, "season_length": 7}, "replaces season_length"),
        ({"parts": {"sex": {}}, "immortal": True}, "parts.sex .* immortal"),
        ({"parts": {"sex": {}, "Sex": {}}}, "parts has sex twice"),
        ({"parts": {"nowhere:Part": {}}}, "'nowhere:Part' cannot be imported"),
        ({"parts": {"math:pi": {}}}, "must be a subclass"),
        ({"parts": {"own_parts:Witness": {"length": 0}}}, "Witness: size of gene"),
        ({"parts": {"own_parts:Witness": {"length": 10**5}}, "max_population": 10**5}, "memory"),
    ],
)
def test_bad_settings_are_named(fields, message):
    with pytest.raises(ValueError, match=message):
        ForagingConfig(**fields)


def test_a_trait_cannot_take_a_name_that_is_in_use(world_with):
    with pytest.raises(ValueError, match="has the trait energy, and so has the world"):
        world_with("    energy = Trait()\n")

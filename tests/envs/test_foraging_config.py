import dataclasses
import math

import numpy as np
import pytest

from handaxe.envs import ForagingConfig, ForagingWorld

FIELDS = [field.name for field in dataclasses.fields(ForagingConfig)]


@pytest.mark.parametrize("name", FIELDS)
@pytest.mark.parametrize("value", [math.nan, math.inf, -1, "3"])
def test_every_field_refuses_nonsense_by_name(name, value):
    with pytest.raises(ValueError, match=f"^{name} .* got {value!r}"):
        ForagingConfig(**{name: value})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"food_sources": 401}, "food_sources must be at most 400 .* got 401"),
        ({"view_radius": 10}, "view_radius must be at most 9 .*size=20.* got 10"),
        ({"max_population": 50}, "initial_population must be at most 50 .* got 100"),
        ({"min_population": 101}, "min_population must be at most 100"),
        ({"size": 20.5}, "size must be a whole number .* got 20.5"),
        ({"max_food": True}, "max_food .* got True"),
        ({"crowding": "hinder"}, "did you mean 'hinders'"),
        ({"locked_sources": True, "skill_needed_to": "see"}, "locked_sources"),
        ({"max_population": 10**9}, "max_population=1000000000 .* memory limit of 16 GiB"),
        ({"size": 30_000}, "size=30000.* memory limit"),
    ],
)
def test_a_bad_combination_is_named(fields, message):
    with pytest.raises(ValueError, match=message):
        ForagingConfig(**fields)


def test_numbers_become_plain_whatever_they_came_as():
    config = ForagingConfig(max_population=1e3, size=np.int16(200), skill_gain=0, immortal=np.True_)
    values = (config.max_population, config.size, config.skill_gain, config.immortal)
    assert [type(value) for value in values] == [int, int, float, bool]


def test_the_memory_estimate_covers_the_arrays():
    config = ForagingConfig(size=100, max_population=30_000, skill_needed_to="both")
    core = ForagingWorld(config, 0).core
    held = sum(array.nbytes for array in (*core.grid, *core.agents, *core.scratch))
    assert held <= config.memory < 1.5 * held

"""The `tools` part, in which foragers improve and copy artifacts."""

import numpy as np
import pytest
from artifact_laws import follows, has_chance, has_mean
from scipy import special, stats

from handaxe import theory
from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.core.declaring import settings_of
from handaxe.envs.foraging.parts import find_part

EAT = 4
SMALL = {
    "size": 3,
    "view_radius": 0,
    "food_sources": 9,
    "initial_population": 20,
    "max_population": 20,
}
CROWD = {
    "size": 2,
    "view_radius": 0,
    "food_sources": 4,
    "initial_population": 4000,
    "max_population": 4000,
}


def world_with(tools, seed=1, **fields):
    return ForagingWorld(ForagingConfig(parts={"tools": tools}, **fields), seed)


def eat(world, steps=1):
    for _ in range(steps):
        world.step(np.full(world.slots, EAT))
    return world.individuals()


def test_inherited_tools_without_effect_follow_equation_4():
    tools = {"dimensions": 2, "step_size": 0.4, "innovation_rate": 0.5, "effect": 0}
    world, sample = world_with(tools, **SMALL, min_population=20, max_age=10), []
    for _ in range(600):  # each is some 30 trials and several generations after the last
        living = eat(world, 60)
        sample.append(living["tool_distance"][0])
    assert living["id"].min() > 10_000
    assert follows(sample, theory.stationary_distance(2, 5).cdf)
    assert not follows(sample, theory.stationary_distance(2, 8).cdf)


def test_a_child_starts_with_its_parents_tool_or_a_naive_one():
    for inherited in (True, False):
        world = world_with({"inherited": inherited, "innovation_rate": 1}, initial_population=200)
        living = eat(world, 30)
        parents = dict(zip(living["id"], living["tool_0"], strict=True))
        born = (living["age"] == 0) & np.isin(living["parent"], living["id"])
        assert born.any()
        expected = [parents[parent] if inherited else 1 for parent in living["parent"][born]]
        assert living["tool_0"][born].tolist() == expected


def test_distance_scales_the_chance_of_success_and_trials_cost_energy():
    tools = {"effect": 0.5, "innovation_rate": 0.3, "cost": 0.25, "step_size": 1e-9}
    fields = {"immortal": True, "max_food": 10**9, "success_exponent": 0, "fixed_season": 0}
    world = world_with(tools | {"naive_offset": 2}, **CROWD | fields)
    eat(world, 2)
    before = world.individuals()
    after = eat(world)
    ate = after["eaten_0"] - before["eaten_0"]
    assert has_chance(ate, np.exp(-0.5 * 4))
    spent = (before["energy"] + ate * world.config.food_energy - after["energy"])[
        before["energy"] > 1
    ]
    assert set(spent.round(6)) == {0, 0.25}
    assert has_chance(spent > 0.1, 0.3)


@pytest.mark.parametrize(("copying", "chance"), [("payoff", special.expit(1.5)), ("random", 1)])
def test_a_copier_judges_the_tool_of_another_in_its_cell(copying, chance):
    tools = {"dimensions": 1, "sensitivity": 2, "innovation_rate": 0, "copying_mutation": 0}
    fields = {"size": 60, "initial_population": 4000, "max_population": 4000, "immortal": True}
    world = world_with(tools | {"copying": copying}, **fields)
    living = world.individuals()
    cells = living["row"] * 60 + living["column"]
    _, first, counts = np.unique(cells, return_index=True, return_counts=True)
    world.trait_array("tool_0")[:] = 0.5
    world.trait_array("tool_0")[first], world.trait_array("tool_copying")[first] = 1, 1
    tool = eat(world)["tool_0"][first]
    assert (tool[counts == 1] == 1).all()
    assert has_chance(tool[counts > 1] == 0.5, chance)


def test_all_share_the_steps_of_the_optimum():
    tools = {"dimensions": 500, "innovation_rate": 0, "optimum_drift": 0.1}
    living = eat(world_with(tools, **SMALL), 4)
    offsets = np.array([living[f"tool_{trait}"] for trait in range(500)])
    assert not np.ptp(offsets, axis=1).any()
    assert follows(offsets[:, 0], stats.norm(1, 0.2).cdf)
    np.testing.assert_allclose(living["tool_distance"], np.linalg.norm(offsets, axis=0))


def test_a_rate_is_heritable_or_follows_its_setting():
    world = world_with({"innovation_rate": 0.5, "innovation_mutation": 0.1}, **CROWD)
    assert follows(world.individuals()["tool_innovation"], stats.uniform(0.4, 0.2).cdf)
    world.reconfigure(world.config.changed({"parts.tools.copying_rate": 0.7}))
    living = eat(world)
    assert (living["tool_copying"] == 0.7).all()
    assert has_mean(living["tool_innovation"], 0.5)


def test_each_setting_changes_the_run():
    def run(**changes):
        world = world_with({"copying_rate": 0.5, "dimensions": 2} | changes, **SMALL)
        return [eat(world, 20)[name].tolist() for name in ("tool_distance", "energy")]

    others = {"dimensions": 3, "copying": "random", "inherited": False}
    for name in settings_of(find_part("tools")):
        assert run(**{name: others.get(name, 0.25)}) != run(), name

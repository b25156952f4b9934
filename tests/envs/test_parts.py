"""What parts can declare and do."""

import copy
import dataclasses
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from configs import foraging_configs
from hypothesis import given
from hypothesis import strategies as st
from own_parts import Dictator, Halver, Idle, Witness
from scipy import stats
from worlds import EAT, FALSE_ALARM, all_do, assert_binomial, built

from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.parts import Part, Trait
from handaxe.envs.foraging.schedule import Schedule

seeds = st.integers(0, 2**32)
SMALL = {"size": 7, "food_sources": 30, "initial_population": 40, "max_population": 50}
SMALL |= {"max_age": 20, "max_energy": 60, "min_population": 5}


def life(world, steps=25):
    rng = np.random.default_rng(0)
    for _ in range(steps):
        if world.population:
            yield world.step(rng.choice(5, world.slots, p=[0.1, 0.1, 0.1, 0.1, 0.6]))


@pytest.mark.kernels
@given(foraging_configs(), seeds)
def test_a_part_that_changes_nothing_leaves_the_run_as_it_was(config, seed):
    plain, idle = (ForagingWorld(config.changed({"parts": own}), seed) for own in ({}, {Idle: {}}))
    np.testing.assert_equal(list(life(idle)), list(life(plain)))
    np.testing.assert_equal(idle.individuals(), plain.individuals())


@pytest.mark.kernels
@given(foraging_configs(food_types=2), seeds)
def test_hooks_see_the_world_as_it_is(config, seed):
    world = ForagingWorld(config.changed({"parts": {Witness: {}}}), seed)
    visits, rng = np.zeros((config.size, config.size)), np.random.default_rng(seed)
    while world.population and world.time < 15:
        before, food, ages = world.individuals(), world.food(), world.trait("age")
        step = world.step(rng.choice(5, world.slots, p=[0.1, 0.1, 0.1, 0.1, 0.6]))
        cells = before["row"] * config.size + before["column"]
        together = (cells[:, None] == cells) & ~np.eye(cells.size, dtype=bool)
        stayed = ~step.died[before["slot"]]
        after = world.individuals(before["slot"][stayed])
        assert after["company"].tolist() == together.sum(axis=1)[stayed].tolist()
        assert after["neighbours_ids"].tolist() == (together @ before["id"])[stayed].tolist()
        assert (after["meals"] == after["eaten_0"] + after["eaten_1"]).all()
        on_type_1 = food[1, before["row"], before["column"]][stayed] > 0
        fed = after["meals"] > before["meals"][stayed]
        assert (step.rewards[after["slot"]] == -2 * (fed & on_type_1)).all()
        # A child may have its dead parent's slot, and must see that parent all the same.
        assert (world.trait("parents_age")[step.children] == ages[step.parents] + 1).all()
        assert not world.trait("meals")[step.children].any()
        assert (step.observations[:, -1] == step.alive & (world.trait("energy") > 20)).all()
        np.add.at(visits, (before["row"], before["column"]), 1)
    expected = {"visits": visits, "steps": 2 + world.time}
    np.testing.assert_equal(world.state_of("own_parts:Witness"), expected)
    np.testing.assert_equal(world.state_of(Witness), expected)


def test_heritable_traits_mutate_uniformly_and_stay_in_range():
    fields = {"initial_population": 4000, "max_population": 4000}
    genes = ForagingWorld(ForagingConfig(parts={Witness: {}}, **fields), 1).individuals()
    for name in ("gene_0", "gene_2"):
        assert stats.kstest(genes[name], stats.uniform(0.4, 0.2).cdf).pvalue > FALSE_ALARM
    assert stats.pearsonr(genes["gene_0"], genes["gene_1"]).pvalue > FALSE_ALARM
    wild = ForagingWorld(ForagingConfig(parts={Witness: {"spread": 1}}, **fields), 1)
    assert_binomial((wild.trait("gene_1") == 1).sum(), 4000, 0.25, not_chance=0.17)


def test_the_census_has_each_traits_mean_and_sd_and_each_kinds_share():
    traits = {"kind": Trait(kinds=("a", "b"))}
    world = ForagingWorld(ForagingConfig(parts={Witness: {}}, **SMALL), 1, traits=traits)
    world.set_traits(np.arange(15), kind=1)
    list(life(world, 6))
    living, means = (
        world.individuals(),
        dict(zip(world.means, world.census().means[0], strict=True)),
    )
    for name in ("gene_1", "company", "rich"):
        assert means[f"mean_{name}"] == pytest.approx(living[name].mean())
        assert means[f"sd_{name}"] == pytest.approx(living[name].std())
    assert 0 < means["share_b"] == pytest.approx(living["kind"].mean())
    assert means["share_a"] + means["share_b"] == pytest.approx(1)
    assert "mean_neighbours_ids" not in means


def test_chances_are_the_hooks_and_parts_act_in_the_order_of_their_names():
    count = 20_000
    fields = {"size": 40, "food_sources": 1600, "initial_population": count}
    parts = {Halver: {}, Dictator: {}}
    world = ForagingWorld(ForagingConfig(parts=parts, max_population=2 * count, **fields), 1)
    assert list(world.config.parts) == ["own_parts:Dictator", "own_parts:Halver"]
    world.set_traits(np.arange(count), energy=30)
    step = all_do(world, EAT)
    assert_binomial((step.rewards > 0).sum(), count, 0.15, not_chance=0.18)
    assert_binomial(step.died.sum(), count, 0.2, not_chance=0.23)
    assert_binomial(step.children.size, count - step.died.sum(), 0.1, not_chance=0.13)
    assert not world.food()[0, 1::2].any()
    assert not world.food()[1, ::2].any()


@pytest.mark.parametrize(("value", "energy", "skill"), [(-4, 0, 0.05), (np.e, np.e, 0.95)])
def test_what_is_set_stays_in_its_range(value, energy, skill):
    parts = {Dictator: {"energy": value, "death": 0, "birth": 0}}
    world = built(parts=parts, immortal=False, food_sources=3, traits={"row": 0})
    all_do(world, EAT)
    assert [world.trait(name)[0] for name in ("energy", "skill", "row")] == [energy, skill, 8]
    assert set(world.food().flat) == {0, world.config.max_food}


@pytest.mark.kernels
def test_copies_states_and_migrants_carry_all_that_parts_keep():
    config = ForagingConfig(parts={Witness: {}, "sex": {}, "plasticity": {}}, **SMALL)
    world, restored, abroad = (ForagingWorld(config, seed) for seed in range(3))
    list(life(world, 8))
    restored.set_state(world.get_state())
    twins = [copy.deepcopy(world), pickle.loads(pickle.dumps(world)), restored]
    future = list(life(world))
    for twin in twins:
        np.testing.assert_equal(list(life(twin)), future)
        np.testing.assert_equal(twin.get_state(), world.get_state())
    leaver = world.individuals(world.individuals()["slot"][:1])
    arrived = abroad.individuals(abroad.immigrate(world.emigrate(leaver["slot"])))
    np.testing.assert_equal(arrived | {"slot": 0}, leaver | {"slot": 0})


def test_a_config_with_parts_is_plain_data_that_cannot_be_changed():
    config = ForagingConfig(parts={"Seasons": {"lengths": [30, 70.0]}, "own_parts:Witness": {}})
    assert config.parts["seasons"] == {"lengths": (30, 70), "random": False}
    again = ForagingConfig(**json.loads(json.dumps(dataclasses.asdict(config))))
    assert again == config == pickle.loads(pickle.dumps(config))
    assert hash(again) == hash(config)
    assert again != config.changed({"parts.own_parts:Witness.spread": 0.2})
    with pytest.raises(TypeError, match="cannot be changed"):
        config.parts["seasons"]["random"] = True


def test_a_running_world_takes_new_settings_and_parts_that_keep_nothing():
    config = ForagingConfig(parts={"plasticity": {"initial": 0.5, "mutation": 0}}, immortal=True)
    world = ForagingWorld(config, 1)
    world.set_traits(np.arange(100), energy=10)
    world.reconfigure(config.changed({"parts.plasticity.cost": 4, "parts.mixing": {}}))
    columns = world.trait("column")
    all_do(world, 0)
    assert set(world.individuals()["energy"]) == {8}
    assert (world.trait("column") != columns).any()
    for change in ({"plasticity": None}, {"own_parts:Witness": {}}):
        with pytest.raises(ValueError, match=f"parts.{next(iter(change))} has traits or state"):
            world.reconfigure(config.changed({"parts": change}))


def test_a_schedule_adds_up_its_changes_and_checks_them_at_once():
    schedule = Schedule(ForagingConfig(), {"20": {"max_food": 3}, 10: {"season_length": 7}})
    found = [(own.season_length, own.max_food) for own in map(schedule.config_at, (9, 10, 20))]
    assert found == [(50, 50), (7, 50), (7, 3)]
    assert [*map(schedule.next_change, (0, 10, 20))] == [10, 20, None]
    for name, value in [("size", 30), ("initial_aptitude", 0.3), ("max_fod", 1), ("max_food", 0)]:
        with pytest.raises(ValueError, match=f"schedule at step 5: .*{name}"):
            Schedule(ForagingConfig(), {5: {name: value}})


def test_a_schedule_refuses_only_those_settings_of_a_part_that_no_longer_count():
    tools = {"innovation_mutation": 0.1}
    config = ForagingConfig(parts={"plasticity": {}, "tools": tools, Witness: {}})
    for key in ("plasticity.initial", "tools.innovation_rate", "own_parts:Witness.bonus"):
        with pytest.raises(ValueError, match=f"parts.{key} .* concerns the start alone"):
            Schedule(config, {5: {f"parts.{key}": 0.3}})
    for key in ("plasticity.mutation", "plasticity.cost", "tools.copying_rate"):
        assert Schedule(config, {5: {f"parts.{key}": 0.3}}).config_at(5) != config


def test_a_second_start_compiles_nothing_and_an_edit_in_another_file_is_seen(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import rules\nfrom handaxe.envs.foraging.parts import Part\n"
        "class Gift(Part):\n"
        "    def at_birth(self, child, parent, mate, world): child.energy = rules.gift()\n"
    )
    script = (
        "from numba.core import event\nfrom handaxe.envs import *\n"
        "ForagingWorld()\n"
        "with event.install_recorder('numba:compile') as compiled:\n"
        "    world = ForagingWorld(ForagingConfig(parts={'mine:Gift': {}}))\n"
        "print(world.trait('energy')[0], bool(compiled.buffer))"
    )
    printed = []
    for gift in (7, 7, 88):
        (tmp_path / "rules.py").write_text(f"def gift(): return {gift}\n")
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        printed += [
            subprocess.check_output([sys.executable, "-c", script], env=environment).split()
        ]
    # The first start may find what an earlier run of this test compiled.
    assert [printed[0][0], printed[1], printed[2][0]] == [b"7.0", [b"7.0", b"False"], b"88.0"]


class Endowed(Part):
    fitness: float = 1.0

    def after_step(self, me, world):
        me.energy = self.fitness


def test_a_setting_may_have_the_name_of_a_hook():
    world = ForagingWorld(ForagingConfig(**SMALL, parts={Endowed: {"fitness": 7.0}}), seed=1)
    world.step(np.full(world.slots, EAT))
    assert set(world.individuals()["energy"]) == {7.0}

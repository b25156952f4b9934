"""Plasticity, seasons, mixing and sex, one rule at a time."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from worlds import EAT, FALSE_ALARM, NORTH, all_do, assert_binomial, assert_uniform, built

from handaxe.envs import ForagingConfig, ForagingWorld
from handaxe.envs.foraging.parts import Trait
from handaxe.experiments import evolve


def test_plasticity_is_the_skill_gain_and_costs_energy_down_to_zero():
    traits = {"plasticity": [0.1, 0.4, 0.4], "energy": [5, 5, 1], "skill": 0.5}
    parts = {"plasticity": {"cost": 5}}
    world = built(3, [(1, 4, 4, 9)], traits=traits, parts=parts, success_exponent=0)
    world.step([EAT, EAT, NORTH])
    assert world.trait("energy").tolist() == pytest.approx([14.5, 13, 0])
    assert world.trait("skill").tolist() == pytest.approx([0.4, 0.1, 0.5])


def season_lengths(steps, **fields):
    world = built(**fields)
    seasons = [(world.season, all_do(world, EAT))[0] for _ in range(steps)]
    lengths = [len(list(run)) for _, run in itertools.groupby(seasons)][:-1]
    return np.array(lengths[::2]), np.array(lengths[1::2])


def test_each_type_has_its_own_length_of_season():
    first, second = season_lengths(50, parts={"seasons": {"lengths": [3, 7]}})
    assert (set(first), set(second)) == ({3}, {7})


@pytest.mark.parametrize(
    ("fields", "means"),
    [
        ({"parts": {"seasons": {"lengths": [2, 4], "random": True}}}, (2, 4)),
        ({"parts": {"seasons": {"random": True}}, "season_length": 3}, (3, 3)),
    ],
)
def test_random_seasons_are_geometric(fields, means):
    for lengths, mean in zip(season_lengths(20_000, **fields), means, strict=True):
        for reached in (1, 2):  # the chance of ending is the same at every age
            trials, ended = (lengths >= reached).sum(), (lengths == reached).sum()
            assert_binomial(ended, trials, 1 / mean, not_chance=1 / (mean + 2))


def test_mixing_scatters_everyone_uniformly_before_they_look():
    world = built(8000, [(0, 2, 3, 5)], parts={"mixing": {}})
    seen = all_do(world, EAT).observations
    cells = world.trait("row") * 9 + world.trait("column")
    assert_uniform(np.bincount(cells, minlength=81))
    assert (seen[:, 0] == (cells == 2 * 9 + 3)).all()


def one_generation(**settings):
    """Newborns, their parents and their mates. Half have aptitude 0.3, and half 0.7."""
    count, parts = 10_000, {"sex": settings, "plasticity": {"mutation": 0}}
    fields = {"max_energy": 1, "max_age": 10**18, "aptitude_mutation": 0, "food_sources": 0}
    config = ForagingConfig(
        initial_population=count, max_population=2 * count, parts=parts, **fields
    )
    world = ForagingWorld(config, 1)
    slots = np.arange(count)
    world.set_traits(slots, energy=9, aptitude=0.3 + 0.4 * (slots % 2), plasticity=slots / 2e4)
    step = all_do(world, EAT)
    return [world.individuals(own) for own in (step.children, step.parents, world.mates)]


def test_a_child_has_its_parents_mean_aptitude_with_noise_and_other_traits_from_either():
    child, parent, mate = one_generation(segregation=0.03)
    assert (child["mate"] == mate["id"]).all()
    assert (child["parent"] == parent["id"]).all()
    assert (mate["id"] != parent["id"]).all()
    assert_uniform(np.bincount(mate["id"] // 500))
    noise = child["aptitude"] - (parent["aptitude"] + mate["aptitude"]) / 2
    assert stats.kstest(noise, stats.norm(0, 0.03).cdf).pvalue > FALSE_ALARM
    assert (child["skill"] == child["aptitude"]).all()
    from_mate = child["plasticity"] == mate["plasticity"]
    assert (from_mate ^ (child["plasticity"] == parent["plasticity"])).all()
    assert_binomial(from_mate.sum(), from_mate.size, 0.5, not_chance=0.45)


@pytest.mark.parametrize("assortment", [0, 0.6, 1])
def test_assortment_is_the_correlation_between_mates(assortment):
    _, parent, mate = one_generation(assortment=assortment)
    alike, chance = parent["aptitude"] == mate["aptitude"], (1 + assortment) / 2
    assert_binomial(alike.sum(), alike.size, chance, not_chance=chance - 0.05)


@pytest.mark.kernels
def test_no_child_takes_the_slot_of_another_childs_mate():
    fields = {"initial_population": 12, "max_population": 12, "min_population": 12}
    world = ForagingWorld(ForagingConfig(parts={"sex": {}}, max_age=2, max_energy=9, **fields), 1)
    selfed = 0
    for _ in range(300):
        ids, step = world.trait("id"), all_do(world, EAT)
        own = world.mates == step.parents
        assert not np.isin(world.mates[~own], step.children).any()
        assert (world.trait("mate")[step.children] == ids[world.mates]).all()
        selfed += own.sum()
    assert selfed  # some steps leave no survivor


@pytest.mark.parametrize(
    ("cost", "plasticity", "generalists"), [(0, 0.45, True), (3, 0.21, True), (30, 0.02, False)]
)
def test_plasticity_evolves_as_in_an_independent_simulation(cost, plasticity, generalists):
    config = ForagingConfig(parts={"plasticity": {"initial": 0.05, "mutation": 0.02, "cost": cost}})
    policy, seeds = {"policy": [0.02, 0.02, 0.02, 0.02, 0.92]}, range(16)
    runs = [evolve(config, "frozen", steps=4000, seed=n, learner_settings=policy) for n in seeds]
    late = pd.DataFrame([run.mean(3500, 4000) for run in runs])
    rounding = 0.005  # of the reference, which is given to two places
    margin = stats.t.isf(5e-4, len(seeds) - 1) * late.mean_plasticity.sem() + rounding
    assert abs(late.mean_plasticity.mean() - plasticity) < margin < 0.06
    assert ((late.specialization < 0.25) == generalists).all()


def test_a_vector_comes_whole_from_one_parent():
    fields = {"max_energy": 1, "max_age": 10**18, "food_sources": 0, "parts": {"sex": {}}}
    config = ForagingConfig(initial_population=2000, max_population=4000, **fields)
    traits = {"genes": Trait(mutation=0, size=3), "other": Trait(mutation=0)}
    world, ids = ForagingWorld(config, 1, traits=traits), np.arange(2000)
    world.set_traits(ids, energy=9, genes_0=ids, genes_1=ids, genes_2=ids, other=ids)
    child = world.individuals(all_do(world, EAT).children)
    assert (child["genes_0"] == child["genes_1"]).all()
    assert (child["genes_0"] == child["genes_2"]).all()
    assert_binomial((child["genes_0"] == child["mate"]).sum(), 2000, 0.5, not_chance=0.4)
    assert_binomial((child["genes_0"] == child["other"]).sum(), 2000, 0.5, not_chance=0.6)


@pytest.mark.parametrize(("skill_gain", "gains"), [(0, False), (0.2, True)])
def test_skill_gain_0_switches_plasticity_off(skill_gain, gains):
    world = ForagingWorld(ForagingConfig(skill_gain=skill_gain, parts={"plasticity": {}}), 1)
    all_do(world, EAT)
    assert (world.trait("skill") != world.trait("aptitude")).any() == gains

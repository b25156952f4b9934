"""The foraging theory by itself: its settings, its numerics, and what it says of its own range."""

import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

from handaxe import theory
from handaxe.envs import ForagingConfig
from handaxe.envs.core import progress
from handaxe.theory.foragers import grids, trajectory
from handaxe.theory.foragers.habitat import _negative_binomial
from handaxe.theory.foragers.invasibility import singular_values
from handaxe.theory.foragers.maps import Map, by_genotype, in_blocks

USED = {
    "size": 21,
    "food_sources": 300,
    "max_food": 5,
    "seasonal_share": 0.8,
    "season_length": 7,
    "food_energy": 8.0,
    "initial_population": 150,
    "max_population": 120,
    "initial_aptitude": 0.4,
    "max_age": 500,
    "max_energy": 700.0,
    "aptitude_mutation": 0.1,
    "skill_gain": 0.1,
    "success_exponent": 1.0,
    "fixed_season": 1,
    "parts": {"mixing": {}},
}
REFUSED = {
    "immortal": True,
    "skill_needed_to": "see",
    "locked_sources": True,
    "crowding": "helps",
    "min_population": 5,
    "lamarckian": True,
    "neutral_aptitude": True,
    "food_types": 3,
    "life_cycle": "moran",
}
UNSEEN = {"view_radius": 1, "see_agents": True, "see_distant_food": False, "types_look_alike": True}


def of(**world):
    return theory.foraging(**dataclasses.asdict(ForagingConfig(**world)))


def test_every_field_of_the_config_is_used_or_refused_or_cannot_matter_to_the_blind():
    fields = {field.name for field in dataclasses.fields(ForagingConfig)}
    assert fields == {*USED, *REFUSED, *UNSEEN, "generation_steps"}  # which needs a life_cycle
    assert of() == of(**UNSEEN) == theory.foraging()
    plain = of().course(20).mean_energy
    for name, value in USED.items():
        changed = of(**{name: value}).course(20)
        assert np.abs(changed.mean_energy - plain).max() > 1e-5, name
    for name, value in REFUSED.items():
        with pytest.raises(theory.NotModelled, match=name):
            of(**{name: value})


def test_parts_have_the_simulators_defaults_and_the_rest_are_refused():
    for name in ("plasticity", "seasons", "mixing"):
        assert of(parts={name: {}}) == theory.foraging(parts={name.upper(): {}})
    assert of(parts={"mixing": {}}) == theory.foraging(well_mixed=True)
    for parts, name in [({"sex": {}}, "sex"), ({"seasons": {"random": True}}, "random")]:
        with pytest.raises(theory.NotModelled, match=name):
            of(parts=parts)


@pytest.mark.parametrize(
    ("world", "name"),
    [
        ({"skill_gain": float("nan")}, "skill_gain"),
        ({"size": 5}, "food_sources"),
        ({"max_population": 50}, "initial_population"),
        ({"well_mixed": "no"}, "well_mixed"),
        ({"move_chance": 2}, "move_chance"),
        ({"max_food": 10**6}, "max_food"),
        ({"parts": ["mixing"]}, "parts"),
        ({"parts": {"plasticity": {"price": 1}}}, "price"),
        ({"parts": {"plasticity": {"cost": -1}}}, "cost"),
        ({"parts": {"plasticity": {}}, "skill_gain": 0.1}, "skill_gain"),
        ({"parts": {"seasons": {"lengths": [5]}}}, "lengths"),
        ({"parts": {"seasons": {"lengths": [5, 9]}}, "season_length": 7}, "season_length"),
    ],
)
def test_bad_settings_are_named(world, name):
    with pytest.raises(ValueError, match=name):
        theory.foraging(**world)


def test_bad_calls_are_named():
    with pytest.raises(TypeError, match="season_lenght"):
        theory.foraging(season_lenght=3)
    for call, name in [
        (lambda p: p.course(0), "steps"),
        (lambda p: p.invasion_fitness(0.01, 0.5), "mutant"),
        (lambda p: p.invasion_fitness(0.3, []), "resident"),
        (lambda p: p.invasion_fitness([0.3, 0.4], 0.5, mutant_gain=[0, 0, 0]), "mutant_gain"),
        (lambda p: p.course(2).plot(column="colour"), "column"),
    ]:
        with pytest.raises(ValueError, match=name):
            call(theory.foraging())
    with pytest.raises(theory.NotModelled, match="season"):
        theory.foraging(season_length=10**6).invasion_fitness(0.3, 0.5)
    with pytest.raises(theory.ResidentsDieOut):
        theory.foraging(food_energy=0.1, max_age=50).invasion_fitness(0.3, 0.5)


@pytest.mark.parametrize("max_age", [1, 2, 4, 5, 6, 30, 1000, 3000, 10**6])
def test_four_numbers_hold_the_survival_curve(max_age):
    state, step = grids.survival_modes(max_age, 4)
    for alive in np.cumprod(np.maximum(1 - np.arange(10 * max_age**0.5) / max_age, 0)):
        assert state[0] == pytest.approx(alive, abs=1e-3)
        state = state @ step


@pytest.mark.parametrize("reach", [0.01, 0.05, 0.13])
def test_mutation_on_the_grid_has_the_mean_and_variance_of_a_uniform_step(reach):
    gene = grids.aptitude_gene(0.5, reach, 37, 73)
    inner = np.abs(gene.nodes - 0.5) < 0.45 - reach
    steps = gene.nodes - gene.nodes[inner, None]
    assert gene.mutation.min() >= 0
    np.testing.assert_allclose(gene.mutation.sum(axis=1), 1)
    np.testing.assert_allclose((gene.mutation[inner] * steps).sum(axis=1), 0, atol=1e-12)
    variances = (gene.mutation[inner] * steps**2).sum(axis=1)
    np.testing.assert_allclose(variances, reach**2 / 3, rtol=1e-3)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.fixed_dictionaries(
        {},
        optional={
            "food_sources": st.sampled_from([0, 1, 150]),
            "max_food": st.sampled_from([1, 2, 3000]),
            "seasonal_share": st.sampled_from([0, 0.5]),
            "season_length": st.sampled_from([1, 7]),
            "food_energy": st.sampled_from([0, 0.3, 1e6]),
            "initial_population": st.sampled_from([1, 2000]),
            "max_population": st.sampled_from([2000, 10**9]),
            "initial_aptitude": st.sampled_from([0.05, 0.95]),
            "max_age": st.sampled_from([1, 3, 20, 10**18]),
            "max_energy": st.sampled_from([1, 30, 1e12]),
            "aptitude_mutation": st.sampled_from([0, 1]),
            "skill_gain": st.sampled_from([0, 1e-6, 1]),
            "success_exponent": st.sampled_from([0, 1000]),
            "move_chance": st.sampled_from([0, 1]),
            "well_mixed": st.booleans(),
        },
    )
)
def test_any_world_gives_a_possible_course(world):
    prediction = theory.foraging(**world)
    course = prediction.course(60)
    alive = course.population > 0
    assert course.population[0] == pytest.approx(prediction.settings.initial_population)
    assert (course.population <= prediction.settings.max_population * (1 + 1e-9)).all()
    assert (course.population[1:] <= 2.01 * course.population[:-1]).all()
    assert (course.aptitude_law[alive] >= 0).all()
    np.testing.assert_allclose(course.aptitude_law[alive].sum(axis=1), 1)
    assert (course.mean_energy[alive] >= 0).all()
    assert (np.abs(course.mean_skill[alive] - 0.5) < 0.451).all()
    assert np.isnan(course.specialization[~alive]).all()


def test_the_two_foods_are_mirror_images():
    first, second = (
        theory.foraging(fixed_season=season, initial_aptitude=aptitude, seasonal_share=0.7)
        .course(80)
        .aptitude_law
        for season, aptitude in [(0, 0.33), (1, 0.67)]
    )
    np.testing.assert_allclose(first, second[:, ::-1], atol=1e-9)


def test_a_course_that_has_become_periodic_is_repeated_and_not_worked_out(monkeypatch):
    prediction = theory.foraging(skill_gain=0, success_exponent=0.5, aptitude_mutation=0.3)
    course = prediction.course(100_000)
    monkeypatch.setattr(type(prediction.settings), "stretch", lambda *_: 10**6)
    whole = prediction.course(1237)
    assert course.specialization[99_037] == course.specialization[98_837]
    np.testing.assert_allclose(course.aptitude_law[:1237], whole.aptitude_law, atol=1e-6)
    np.testing.assert_allclose(course.mean_energy[:1237], whole.mean_energy, rtol=1e-5)


@pytest.mark.parametrize(
    ("world", "steps", "words"),
    [
        ({"food_energy": 0.5}, 300, "fewer than"),
        ({"move_chance": 0, "max_energy": 100}, 300, "families crowd"),
        ({"food_energy": 0.5, "max_energy": 20}, 100, "mean energy"),
        ({"food_sources": 150, "max_population": 200}, 220, "both sparse"),
        ({"aptitude_mutation": 0.001}, 5, "aptitude_mutation"),
        ({"skill_gain": 0.2, "parts": {"plasticity": {"mutation": 0.001}}}, 5, "plasticity.mut"),
        ({"season_length": 200, "max_population": 400, "success_exponent": 2.5}, 1200, "chance"),
    ],
)
def test_a_course_says_when_it_is_outside_the_theorys_range(world, steps, words):
    course = theory.foraging(**{"skill_gain": 0} | world).course(steps)
    assert not course.reliable
    assert words in repr(course)


@pytest.mark.kernels
@pytest.mark.parametrize(("count", "slices"), [(1, 1), (16, 3), (37, 1), (37, 3)])
def test_a_map_in_blocks_is_each_genotypes_own_matrix(count, slices):
    generator = np.random.default_rng(count)
    matrices = generator.normal(size=(count, slices, 4, 5))
    matrices[..., generator.random((4, 5)) < 0.5] = 0
    source, target = (generator.normal(size=(count, 3, size, 2)) for size in (5, 4))
    for add in (False, True):
        found = Map(matrices, 2).apply(in_blocks(source), in_blocks(target), add)
        expected = matrices @ source + add * target
        np.testing.assert_allclose(by_genotype(found, count), expected.reshape(count, -1))


@pytest.mark.kernels
def test_bites_are_negative_binomial_even_where_none_is_too_rare_to_hold():
    means, clumping = np.array([[0.01, 3, 5000], [1, 40, 900]]), np.array([0.5, 0.01])
    chances = _negative_binomial(means, clumping)
    excess = clumping[:, None, None]
    law = stats.nbinom(means[..., None] / excess, 1 / (1 + excess))
    np.testing.assert_allclose(chances, law.pmf(np.arange(chances.shape[-1])), 1e-8, 1e-200)


def test_singular_values_are_found_and_classed_from_any_growth_rates():
    def growth(mutants, resident):
        slope = -(resident - 0.2) * (resident - 0.5) * (resident - 0.8)
        return slope * (mutants - resident) + (resident - 0.6) * (mutants - resident) ** 2

    found = singular_values(growth, np.linspace(0.03, 1, 10), 0.01)
    assert [point.kind for point in found] == ["stable", "repelling", "branching"]
    assert [point.aptitude for point in found] == pytest.approx([0.2, 0.5, 0.8], abs=2e-3)


def test_long_calls_show_their_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_watched", lambda: True)
    monkeypatch.setattr(progress, "_DELAY", 0)
    prediction = theory.foraging(season_length=5, skill_gain=0)
    prediction.course(10)
    prediction.invasion_fitness(0.3, 0.5)
    prediction.pairwise_invasibility(3)
    shown = capsys.readouterr().err
    assert all(words in shown for words in ("Theory, 1 of 10", "Settling", "Residents, 1 of 3"))


def test_results_show_themselves():
    prediction = theory.foraging(season_length=20)
    course = pickle.loads(pickle.dumps(prediction.course(50)))
    assert course.reliable
    assert repr(prediction) == "Foraging(season_lengths=(20, 20))"
    assert repr(course).startswith("Trajectory(50 steps, ending with specialization=0.")
    first, second = Figure().subplots(2)
    assert prediction.plot(first, steps=50) is first
    np.testing.assert_array_equal(first.images[0].get_array(), course.aptitude_law.T)
    drawn = course.plot(second, "population").lines[0].get_ydata()
    np.testing.assert_array_equal(drawn, course.population)
    assert set(trajectory.CURVES) < {field.name for field in dataclasses.fields(course)}


def test_non_learners_branch_and_learners_do_not():
    for gain, kind in [(0, "branching"), (0.2, "stable")]:
        (found,) = theory.foraging(skill_gain=gain).singular_aptitudes()
        assert (found.aptitude, found.kind) == (pytest.approx(0.5, abs=0.002), kind)


def test_the_invasibility_table_has_a_row_for_each_mutant():
    table = theory.foraging(skill_gain=0, fixed_season=0, success_exponent=0.3)
    table = table.pairwise_invasibility(4)
    better = np.sign(np.subtract.outer(table.aptitudes, table.aptitudes))
    np.testing.assert_array_equal(np.sign(table.fitness.round(5)), better)
    assert repr(table) == "Invasibility(4 aptitudes, 6 of 16 mutants invade)"
    assert table.plot(Figure().subplots()).get_xlabel() == "resident's aptitude"

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handaxe import theory

GRID = np.linspace(0, 1, 201)


def genotypes(**parameters):
    return [optimum[:2] for optimum in theory.fitness_optima(**parameters)]


def test_fitness_follows_the_printed_formula():
    found = theory.fitness([0.9, 0.2], 0.3, success_exponent=2, cost=0.5, season_share=0.25)
    assert found == pytest.approx([0.25 + 0.75 * 0.16 - 0.15, 0.25 * 0.25 + 0.75 - 0.15])


@settings(max_examples=300)
@given(st.floats(0, 1) | st.floats(1, 6), st.floats(0, 3), st.floats(0, 1))
def test_no_genotype_beats_the_optima(exponent, cost, share):
    parameters = {"success_exponent": exponent, "cost": cost, "season_share": share}
    best = theory.fitness(GRID[:, None], GRID, **parameters).max()
    optima = theory.fitness_optima(**parameters)
    assert optima
    for aptitude, plasticity, fitness in optima:
        assert fitness == theory.fitness(aptitude, plasticity, **parameters)
        assert fitness >= best - 1e-12


def test_specialists_win_once_plasticity_costs_more_than_twice_the_rarer_season():
    assert genotypes(cost=0.49, season_share=0.75) == [(0.5, 0.5)]
    assert genotypes(cost=0.5, season_share=0.75) == [(0.5, 0.5), (1, 0)]
    assert genotypes(cost=0.51, season_share=0.75) == [(1, 0)]
    assert genotypes(cost=1.5) == [(0, 0), (1, 0)]


def test_diminishing_returns_favour_generalists_and_partial_plasticity():
    assert genotypes(success_exponent=0.5, cost=0.5) == [(0.5, 0.5)]
    assert genotypes(success_exponent=0.5, cost=0.625) == [pytest.approx((0.5, 0.14))]
    assert genotypes(success_exponent=0.5, cost=3, season_share=0.75) == [pytest.approx((0.9, 0))]


@pytest.mark.parametrize(
    "bad",
    [
        {"aptitude": 1.1},
        {"plasticity": -1},
        {"success_exponent": -1},
        {"cost": np.nan},
        {"season_share": 2},
    ],
)
def test_bad_parameters_are_refused_by_name(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        theory.fitness(**{"aptitude": 0.5, "plasticity": 0.1, **bad})

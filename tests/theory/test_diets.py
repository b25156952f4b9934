import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from handaxe import theory

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

amounts = st.just(0) | st.integers(0, 1000)
tables = arrays(int, array_shapes(min_dims=2, max_dims=2), elements=amounts).filter(np.any)
diets = st.lists(amounts, min_size=1, max_size=6).filter(any)


def close(value):
    return pytest.approx(value, abs=1e-12)


def test_a_table_worked_by_hand():
    found = theory.diversity(pd.DataFrame({"nuts": [2, 1, 0], "fish": [0, 1, 0], "figs": 0}))
    skewed, even = math.log(4) - 0.75 * math.log(3), math.log(2)
    assert found.total == close(1.5 * even)
    assert (found.among_resources, found.among_individuals) == close((skewed, even))
    assert found.within_individual == close(even / 2)
    assert found.within_resource == close(0.75 * math.log(3) - even / 2)
    np.testing.assert_allclose(found.by_individual, [0, even, np.nan])
    np.testing.assert_allclose(found.by_resource, [math.log(3) - 2 * even / 3, 0, np.nan])


@given(tables)
def test_the_chain_rule_and_its_bounds(table):
    h = theory.diversity(table)
    assert h.total == close(h.among_resources + h.within_resource)
    assert h.total == close(h.among_individuals + h.within_individual)
    assert h.mutual_information == close(h.among_individuals - h.within_resource)
    assert h.mutual_information <= min(h.among_individuals, h.among_resources) + 1e-12
    assert h.among_individuals <= math.log(table.shape[0]) + 1e-12
    assert h.among_resources <= math.log(table.shape[1]) + 1e-12


@given(tables, st.floats(1e-6, 1e6))
def test_scale_order_and_empty_rows_change_nothing_and_transposing_swaps_roles(table, scale):
    h, other = theory.diversity(table), theory.diversity(np.pad(table[::-1] * scale, 1).T)
    assert (other.total, other.mutual_information) == close((h.total, h.mutual_information))
    assert other.among_resources == close(h.among_individuals)
    assert other.within_resource == close(h.within_individual)


@given(diets, diets)
def test_proportional_diets_share_no_information_and_private_ones_share_all(appetites, diet):
    assert theory.diversity(np.outer(appetites, diet)).mutual_information == close(0)
    private = theory.diversity(np.diag(diet))
    assert private.mutual_information == close(private.total)


@pytest.mark.parametrize(
    "table", [[[0, 0]], [], [1, 2], [[1, -1]], [[np.nan]], [[1], [1, 2]], [["a"]]]
)
def test_bad_tables_are_refused(table):
    with pytest.raises(ValueError, match="diets"):
        theory.diversity(table)

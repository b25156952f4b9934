"""A large table is copied only where a life meets it, which changes nothing."""

import numpy as np
import pytest

from handaxe.agents.foraging import tabular
from handaxe.envs import ForagingConfig
from handaxe.experiments import Evolution


@pytest.mark.kernels
@pytest.mark.parametrize("lamarckian", [False, True])
def test_a_run_is_that_of_tables_that_are_copied_whole(monkeypatch, lamarckian):
    config = ForagingConfig(
        size=8, food_sources=40, max_population=100, see_agents=True, lamarckian=lamarckian
    )
    states = []
    for few_inputs in (0, 99):
        monkeypatch.setattr(tabular, "_FEW_INPUTS", few_inputs)
        evolution = Evolution(config, "tabular", seed=1)
        evolution.advance(100)
        assert evolution.learner.core.brains.unmet.any() == (few_inputs == 0)
        states.append(evolution.get_state())
    np.testing.assert_equal(*states)
    assert (states[0]["learner.weights"] != states[0]["learner.genome"]).any()

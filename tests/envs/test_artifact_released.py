"""What earlier releases computed and stored in the artifact world still stands."""

import json
from pathlib import Path

import artifact_runs
import numpy as np
import pytest

from handaxe.experiments import improve
from handaxe.experiments.improvement import Improvement, ImprovementPlan

SUPPORT = Path(artifact_runs.__file__).parent


def test_released_seeds_keep_their_runs():
    released = json.loads((SUPPORT / "artifact_runs.json").read_text())
    for name, values in artifact_runs.results().items():
        assert values == pytest.approx(released[name], rel=1e-12), name


def test_a_released_state_goes_on():
    settings = {"trials": 300, "chains": 2, "record_every": 50, "dimensions": 3}
    settings |= {"population": 5, "innovation_rate": 0.3}
    run = Improvement(ImprovementPlan("social", **settings), seed=1)
    run.set_state(np.load(SUPPORT / "improvement_state_1.npz"))
    assert run.done == 120
    run.advance(180)
    np.testing.assert_equal(run.get_state(), improve("social", seed=1, **settings).get_state())


def test_a_state_of_version_2_goes_on_with_its_seed_drift_and_measures():
    settings = {"trials": 300, "chains": 2, "record_every": 50, "dimensions": 3}
    settings |= {"population": 5, "innovation_rate": 0.3, "optimum_drift": 0.01}
    settings |= {"network": "ring", "measures": {"nearest": lambda chain: chain["distance"].min()}}
    run = Improvement(ImprovementPlan("social", **settings), seed=99)
    run.set_state(np.load(SUPPORT / "improvement_state_2.npz"))
    assert run.done == 270
    run.advance(30)
    np.testing.assert_equal(run.get_state(), improve("social", seed=1, **settings).get_state())

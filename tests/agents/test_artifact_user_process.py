"""A user's own process."""

import json
import pickle
import traceback
from pathlib import Path
from typing import Annotated

import numba
import numpy as np
import pytest
from artifact_laws import follows

from handaxe import theory
from handaxe.agents.artifact.user_process import state_words
from handaxe.envs.core.settings import Between
from handaxe.experiments import improve, load, run_study
from handaxe.experiments.improvement import Improvement, ImprovementPlan


def one_or_two(rng):
    return rng.integers(1, 3) + rng.integers(2) * rng.choice(3, 2)[1] // 2


def box(position, rng, *, width: Annotated[float, Between(0, 9)] = 0.5, fault=0):
    step = rng.uniform(-width, width, position.size) * one_or_two(rng)
    if fault == 1 and position[0] < 0:
        step[position.size] = 0
    if fault == 2 and position[0] < 0:
        step[0] = np.nan
    return position + step


def in_python(position, rng, width=0.5):
    return json.loads(json.dumps(box(position, rng, width=width).tolist()))


def test_compiled_or_not_it_makes_one_run_and_meets_the_barrier():
    settings = {"trials": 150, "seed": 1, "dimensions": 2, "sensitivity": 2}
    fast, slow = improve(box, chains=2000, **settings), improve(in_python, chains=3, **settings)
    assert fast.plan.learner.compiled
    assert not slow.plan.learner.compiled
    np.testing.assert_array_equal(fast.distances[:3], slow.distances)
    assert follows(fast.distances[:, -1], theory.stationary_distance(2, 2).cdf)
    assert not follows(fast.distances[:, -1], theory.stationary_distance(2, 2.6).cdf)
    assert fast.plan.prediction() is None


@pytest.mark.parametrize("process", [box, in_python])
def test_it_can_be_paused_and_pickled(process):
    settings = {"trials": 40, "chains": 2, "optimum_drift": 0.1}
    run = Improvement(ImprovementPlan(process, **settings), seed=1)
    run.advance(17)
    run = pickle.loads(pickle.dumps(run))
    run.advance(23)
    np.testing.assert_equal(run.get_state(), improve(process, seed=1, **settings).get_state())


def test_a_mistake_in_compiled_code_names_its_line():
    settings = {"trials": 500, "seed": 1, "start": [0.1, 0.1], "dimensions": 2}
    with pytest.raises(IndexError) as caught:
        improve(box, fault=1, **settings)
    assert traceback.extract_tb(caught.tb)[-1].line == "step[position.size] = 0"
    with pytest.raises(ValueError, match="'box' must return an artifact of 2 finite numbers"):
        improve(box, fault=2, **settings)


@pytest.mark.parametrize(
    ("process", "settings", "message"),
    [
        (box, {"widht": 1}, "did you mean 'width'"),
        (box, {"width": 10}, "width"),
        (box, {"fault": "no"}, "fault"),
        (box, {"radial": True}, "radial"),
        ("nowhere:process", {}, "cannot be imported"),
        (lambda position: position, {}, "position, rng"),
        (lambda position, rng, size: position, {}, "size is missing"),
        (lambda position, rng, sensitivity=1: position, {}, "sensitivity"),
        (lambda position, rng: position[:-1], {}, "10 finite numbers"),
        (lambda position, rng: None, {}, "10 finite numbers"),
        (lambda position, rng: np.random.default_rng().normal(position), {}, "its rng alone"),
    ],
)
def test_a_bad_process_is_refused_before_any_work(process, settings, message):
    with pytest.raises(ValueError, match=message):
        ImprovementPlan(process, trials=1, **settings)


def test_the_example_is_swept_in_a_study_that_can_grow(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    settings = {"process": "own_process:leaps", "chains": 2, "record_every": 7}
    settings |= {"measures": {"first": lambda individuals: individuals["position"][0, 0]}}
    study = settings | {"experiment": "improve", "sweep": {"leap_chance": [0.1, 0.5]}}
    run_study(study | {"trials": 20}, tmp_path)
    run_study(study | {"trials": 50}, tmp_path)
    seed = int(load(tmp_path, "summary").set_index("leap_chance").seed[0.5])
    alone = improve(trials=50, seed=seed, leap_chance=0.5, **settings)
    for name, table in [("history", alone.history), ("late", alone.late.reset_index())]:
        stored = load(tmp_path, name).query("leap_chance == 0.5")
        np.testing.assert_array_equal(stored[list(table)], table)


def test_compiled_false_runs_the_process_and_the_payoff_as_python():
    @numba.njit
    def bowl(artifact):
        return -(artifact @ artifact) * 2 ** -len(artifact)

    settings = {"trials": 30, "chains": 2, "seed": 1, "dimensions": 2, "landscape": bowl}
    fast, slow = (improve(box, compiled=way, **settings) for way in (True, False))
    assert (fast.plan.learner.compiled, slow.plan.learner.compiled) == (True, False)
    np.testing.assert_allclose(fast.distances, slow.distances, rtol=1e-12)
    np.testing.assert_allclose(fast.payoffs, -(fast.distances**2) / 4, rtol=1e-12)


def test_the_words_that_seed_a_trial_are_the_generators_whole_state():
    generator = np.random.Generator(np.random.SFC64(0))
    generator.integers(9, dtype=np.uint32)
    state_words(generator)[:] = 5, 6, 7, 8, 0
    state = generator.bit_generator.state
    assert (*state["state"]["state"], state["has_uint32"]) == (5, 6, 7, 8, 0)

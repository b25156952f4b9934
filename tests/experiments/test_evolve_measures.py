"""A user's own columns of the history."""

import numpy as np
import pytest
from runs import SMALL, richest
from study_tools import ISLANDS, WORLD

from handaxe.experiments import Evolution, evolve, load, run_study
from handaxe.experiments.forks import SavedWorld

ECHOES = {
    "count": lambda living: living["id"].size,
    "energy": lambda living: living["energy"].mean(),
}


@pytest.mark.parametrize("learner", ["perceptron", "study_learners:Wanderer"])
@pytest.mark.parametrize("world", [{}, {"food_sources": 0, "max_age": 30}])
def test_a_measure_sees_those_whom_the_census_counts_and_changes_nothing(world, learner):
    calls = []

    def vandal(living):
        calls.append(living["energy"].fill(-1))
        return True

    keywords = {"learner": learner, "steps": 45, "seed": 1}
    history = evolve(SMALL.changed(world), measures={"v": vandal} | ECHOES, **keywords).history
    assert len(calls) == len(history) > 1
    assert (history["count"] == history.population).all()
    np.testing.assert_allclose(history.energy, history.mean_energy, rtol=1e-12)
    assert history.iloc[:, :-3].equals(evolve(SMALL.changed(world), **keywords).history)


def test_the_mean_of_a_measure_is_blind_to_the_rows_and_to_the_seasons():
    measures = {"skill": lambda living: living["skill"].mean()}
    keywords = {"steps": 4000, "seed": 1, "measures": measures, "average_measures": True}
    one, other = (evolve(SMALL, record_every=every, **keywords) for every in (40, 1000))
    assert one.late.equals(other.late)
    swing = one.averages.mean_skill.iloc[-80:].std()
    # The error of about a hundred evenly spread steps is below that of as many random ones.
    of_rows, truth = one.history.skill.iloc[80:].mean(), one.late.mean_skill
    assert abs(one.late.skill - truth) < 3 * swing / 100**0.5 < abs(of_rows - truth)
    assert "skill" not in evolve(SMALL, steps=50, measures=measures).late


def test_a_fork_keeps_its_measures_unless_it_came_from_a_file():
    evolution = Evolution(SMALL, seed=1, measures={"top": richest})
    evolution.advance(25)
    saved, whole = (
        SavedWorld.of(evolution),
        evolve(SMALL, steps=50, seed=1, measures={"top": richest}),
    )
    read = SavedWorld.from_bytes(saved.to_bytes())
    with pytest.raises(ValueError, match="pass measures= for top"):
        read.fork()
    forks = saved.fork(), read.fork(measures={"top": "runs:richest"}), read.fork(measures=ECHOES)
    for fork in forks:
        assert fork.result().history.top.notna().all()
        fork.advance(25)
    assert all(fork.result().history.equals(whole.history) for fork in forks[:2])
    other = forks[2].result().history
    assert other.top.notna().tolist() == other.energy.isna().tolist() == (other.step < 25).tolist()


def test_a_study_takes_measures_and_keeps_its_seeds(tmp_path):
    spec = {"steps": 45, "world": WORLD, "checkpoint_seconds": 0}
    run_study(spec, tmp_path / "plain")
    run_study(spec | {"measures": {"top": "runs:richest"}}, tmp_path / "out")
    summary = load(tmp_path / "out", "summary").iloc[0]
    assert summary.seed == load(tmp_path / "plain", "summary").seed[0]
    keywords = {"steps": 45, "seed": int(summary.seed), "measures": {"top": richest}}
    each = evolve(SMALL.changed({"season_length": 50}), record_every=1, **keywords).history
    assert load(tmp_path / "out").top.tolist() == each.top[[0, 10, 20, 30, 40, 44]].tolist()
    assert summary.late_top == pytest.approx(each.top[36:].mean())


def test_on_islands_a_measure_is_of_each_island(tmp_path):
    run_study(ISLANDS | {"measures": {"top": richest}, "replicates": 1}, tmp_path)
    each = load(tmp_path, "islands")
    assert (each.top >= each.mean_energy).all()
    assert "top" not in load(tmp_path)


@pytest.mark.parametrize(
    ("measures", "message"),
    [
        ([richest], "measures must map the name of a column to a function"),
        ({"population": richest}, "'population' needs another name"),
        ({"a": 3}, "'a' must be a function or its 'module:name', got 3"),
        ({"a": "runs:poorest"}, "measures.a 'runs:poorest' cannot be imported"),
        ({"a": lambda living: living["age"]}, "'a' must return one number"),
        ({"a": lambda living: None}, "'a' must return one number, got None"),
        ({"a": lambda living: living["wealth"]}, "'a' raised KeyError: 'wealth'; it is given slot"),
    ],
)
def test_a_bad_measure_is_named(measures, message):
    with pytest.raises(ValueError, match=message):
        evolve(SMALL, steps=5, measures=measures)

"""One population on several islands."""

import numpy as np
import pandas as pd
import pytest
from runs import SMALL
from scipy.stats import binom
from study_tools import ISLANDS, WORLD, assert_same

from handaxe.envs.foraging.world import TRAITS
from handaxe.experiments import RunSpec, load, run_study
from handaxe.experiments.evolution import records
from handaxe.experiments.evolution.genealogy import IDS_PER_ISLAND
from handaxe.experiments.evolution.islands import Island
from handaxe.experiments.evolution.spec import Islands
from handaxe.experiments.studies.store import Store

SHARES = {
    "ring": [[0, 3, 0, 3], [3, 0, 3, 0], [0, 3, 0, 3], [3, 0, 3, 0]],
    "line": [[3, 3, 0, 0], [3, 0, 3, 0], [0, 3, 0, 3], [0, 0, 3, 3]],
    "complete": [[0, 2, 2, 2], [2, 0, 2, 2], [2, 2, 0, 2], [2, 2, 2, 0]],
}  # sixths of the leavers
FALSE_ALARM = 1e-6


def islands_of(config, plan, **settings):
    spec = RunSpec(world=config, islands=plan, **settings)
    return [Island(spec, 1, number) for number in range(plan.count)]


def migrate(islands):
    leavers = [island.emigrate() for island in islands]
    for number, island in enumerate(islands):
        arrivals = [own[number] for own in leavers if number in own]
        for array in (array for pair in arrivals for own in pair for array in own.values()):
            array.flags.writeable = False  # as Ray hands them over
        island.immigrate(arrivals)


@pytest.mark.parametrize("topology", SHARES)
def test_leavers_follow_the_topology(topology):
    leavers, islands, rng = 10**6, Islands(count=4, topology=topology), np.random.default_rng(1)
    flows = np.array(
        [np.bincount(islands.destinations(n, leavers, rng), None, 4) for n in range(4)]
    )
    low, high = binom(leavers, np.array(SHARES[topology]) / 6).interval(1 - FALSE_ALARM / 16)
    assert ((low <= flows) & (flows <= high)).all()
    assert (high - low <= 0.03 * flows).all()  # so a share that is 3% off would fail


@pytest.mark.parametrize("rate", [0.002, 0.1])
def test_full_islands_realise_their_rate(rate):
    config = SMALL.changed(
        {"initial_population": 2000, "max_population": 2000, "min_population": 2000}
    )
    islands = islands_of(config, Islands(count=4, migration_rate=rate))
    for _ in range(50):
        for island in islands:
            island.advance(1)
        present = sum(island.world.population for island in islands)
        assert present > 7900
        migrate(islands)
    moved = sum(island.immigrants for island in islands)
    low, high = binom(50 * 7950, rate).interval(1 - FALSE_ALARM)
    assert 0.75 * moved < low < moved < high


def test_the_surplus_is_culled_uniformly_among_residents_and_arrivals():
    config = SMALL.changed({"initial_population": 3000, "max_population": 3000})
    plan = Islands(count=2, migration_rate=0.5)
    source, full = islands_of(config, plan, diets=True)
    source.advance(1), full.advance(1)
    arrivals = source.emigrate()[1]
    everyone, came = full.world.population + arrivals[0]["id"].size, arrivals[0]["id"].size
    full.immigrate([arrivals])
    diets = full.result().diets
    assert (full.world.population, diets.died_at.isna().sum()) == (3000, 3000)
    assert diets.id.isin(arrivals[0]["id"]).sum() == came
    stayed = (full.world.individuals()["id"] < IDS_PER_ISLAND).sum()
    low, high = binom(came, 3000 / everyone).interval(1 - FALSE_ALARM)  # wider than the true law
    assert low < stayed < high < came


@pytest.mark.parametrize("learner", ["perceptron", "tabular", "rbm"])
def test_migrants_carry_genome_brain_and_state(learner):
    plan, config = Islands(count=3, migration_rate=0.3), SMALL.changed({"max_population": 500})
    islands = islands_of(config, plan, learner=learner)

    def everyone():
        found = {}
        for number, island in enumerate(islands):
            living = island.world.individuals()
            parts = island.learner.get_brains(living["slot"]) | {k: living[k] for k in TRAITS}
            for row, name in enumerate(living["id"]):
                found[name] = number, {key: part[row].tolist() for key, part in parts.items()}
        return found

    for island in islands:
        island.advance(20)
    before = everyone()
    migrate(islands)
    after = everyone()
    assert {k: own[1] for k, own in after.items()} == {k: own[1] for k, own in before.items()}
    moved = sum(before[name][0] != after[name][0] for name in before)
    assert moved == sum(island.immigrants for island in islands) > 0
    islands[0].advance(5)


def test_the_history_is_that_of_the_whole_population(tmp_path):
    run_study(ISLANDS | {"replicates": 1}, tmp_path)
    whole, each = load(tmp_path).set_index("step"), load(tmp_path, "islands")
    assert each.groupby("island")["mean_aptitude"].last().nunique() == 3
    for step, rows in each.groupby("step"):
        assert whole.loc[step, "population"] == rows["population"].sum()
        assert whole.loc[step, "season"] == rows["season"].iloc[0]
        mean = np.average(rows["mean_skill"], weights=rows["population"])
        assert whole.loc[step, "mean_skill"] == pytest.approx(mean, rel=1e-12)
    counted = load(tmp_path, "aptitude_histogram").groupby("step")["agents"].sum()
    assert counted.tolist() == whole["population"].tolist()
    # Whoever a migration loses is among the culled.
    assert (whole.eval("population - births + deaths + culled") == 3 * 30).all()
    assert load(tmp_path, "diets")["id"].is_unique


@pytest.mark.parametrize(("density", "tolerance"), [(20_000, 1e-9), (1000, 0.03)])
def test_late_means_are_those_of_the_pooled_steps(density, tolerance, tmp_path, monkeypatch):
    # Each island swings with its own quick seasons, which a mean over a block of 10 steps hides.
    monkeypatch.setattr(records, "_POOLED_STEPS", density)
    world = WORLD | {"max_age": 5, "aptitude_mutation": 0.3, "max_energy": 20}
    world |= {"min_population": 10, "season_length": 4}
    world["parts"] = {"seasons": {"random": True}, "plasticity": {"mutation": 0.3}}
    islands = {"count": 3, "interval": 500}
    run_study({"steps": 3000, "record_every": 1, "world": world, "islands": islands}, tmp_path)
    steps, late = load(tmp_path).query("step >= 2400"), load(tmp_path, "summary").iloc[0]
    # The sparse sample has 220 of these 600 steps. `split` varies most, by half of its mean, which
    # bounds the standard error at 2.6%; only the gap is sampled, which varies far less. Pooling
    # the blocks' means alone is 5.7% off.
    for column in ("split", "sd_plasticity", "mean_energy", "population"):
        assert late[f"late_{column}"] == pytest.approx(steps[column].mean(), rel=tolerance)


def test_an_island_keeps_its_sample_over_a_pause():
    whole, resumed = (islands_of(SMALL, Islands(count=2))[0] for _ in range(2))
    whole.advance(20)
    resumed.set_state(whole.get_state())
    whole.advance(20), resumed.advance(20)
    assert resumed.records.sample()[:, 0].tolist() == list(range(40))
    np.testing.assert_array_equal(resumed.records.sample(), whole.records.sample())


def test_without_migration_everyone_stays_where_they_were_born(tmp_path):
    run_study(ISLANDS | {"steps": 51, "sweep": {"islands.migration_rate": [0, 0.2]}}, tmp_path)
    people = load(tmp_path, "individuals")
    abroad = people["id"] // IDS_PER_ISLAND != people["island"]
    assert abroad.groupby(people["islands.migration_rate"]).any().tolist() == [False, True]
    assert (load(tmp_path, "summary")["migrants"] > 0).tolist() == [False, False, True, True]


def test_an_empty_island_is_settled_again_and_extinction_is_of_all(tmp_path):
    world = WORLD | {"initial_population": 2, "max_age": 60, "max_energy": 1e9}  # no births
    islands = {"count": 4, "migration_rate": 0.5, "interval": 3}
    spec = {"steps": 500, "record_every": 1, "world": world, "islands": islands}
    run_study(spec, tmp_path / "out")
    run_study(spec | {"checkpoint_seconds": 0}, tmp_path / "other")
    assert_same(tmp_path / "out", tmp_path / "other")
    each = load(tmp_path / "out", "islands")
    sizes = each.pivot(index="step", columns="island", values="population")
    assert ((sizes.shift() == 0) & (sizes > 0)).any(axis=None)
    history, summary = load(tmp_path / "out"), load(tmp_path / "out", "summary")
    assert history["step"].tolist() == list(range(500)) == sizes.index.tolist()
    lived = history[history["population"] > 0]
    assert lived["step"].tolist() == list(range(summary["extinct_at"].item() + 1))
    assert lived["mean_age"].tolist() == pytest.approx(list(lived["step"] + 1))
    assert history["deaths"].iloc[-1] == 8
    assert history["population"].sum() == summary["agent_steps"].item()


@pytest.mark.parametrize("learner", ["deep", "sb3-dqn", "sb3-dqn-shared"])
def test_network_learners_migrate_and_resume_exactly(learner, tmp_path, monkeypatch):
    world = WORLD | {"initial_population": 4, "max_population": 8}
    islands = {"count": 2, "migration_rate": 0.5, "interval": 4}
    spec = {"steps": 14, "record_every": 1, "learner": learner, "world": world, "islands": islands}
    run_study(spec, tmp_path / "whole")
    with monkeypatch.context() as lossy:
        lossy.setattr(Store, "write_run", lambda *_: None)  # which leaves the last checkpoint
        run_study(spec | {"checkpoint_seconds": 0}, tmp_path / "out")
    assert list(tmp_path.glob("out/checkpoints/*/*.npz"))
    run_study(spec, tmp_path / "out")
    assert_same(tmp_path / "whole", tmp_path / "out")


def test_a_sweep_may_compare_one_island_with_many(tmp_path):
    run_study(ISLANDS | {"sweep": {"islands.count": [1, 2]}}, tmp_path)
    for table in ("islands", "individuals"):
        found = load(tmp_path, table).groupby("islands.count")["island"].max()
        assert found.tolist() == [0, 1]
        assert pd.api.types.is_integer_dtype(found)


def test_immortals_are_not_culled(tmp_path):
    with pytest.raises(ValueError, match=r"world\.immortal cannot hold"):
        run_study(ISLANDS | {"world": WORLD | {"immortal": True, "max_population": 80}}, tmp_path)

"""Saved worlds and states of format version 2, with the futures that their release gave them."""

import json
from pathlib import Path

import numpy as np
import pytest
import stored_parts  # noqa: F401  (a name in a file is never imported unasked)

from handaxe.experiments import Evolution, RunSpec
from handaxe.experiments.evolution.islands import Island
from handaxe.experiments.forks import SavedWorld

FIXTURES = Path(__file__).parent / "fixtures"
STORED = FIXTURES / "format-2" / "runs"
FUTURES = json.loads((STORED / "futures.json").read_text())


def assert_has_future(evolution, name):
    evolution.advance(12)
    run, expected = evolution.result(), dict(FUTURES[name])
    assert len(run.lineage) == expected.pop("stages")
    for column, values in expected.items():
        np.testing.assert_allclose(run.history[column], values, rtol=1e-12)


@pytest.mark.parametrize("name", ["plain", "reactive", "parts", "schedule", "mixture", "fork"])
def test_a_saved_world_goes_on_as_it_would_have(name):
    saved = SavedWorld.read(STORED / f"{name}.npz")
    assert (saved.config.skill_gain == 0) == (name in ("reactive", "fork"))
    assert saved.spec.world.skill_gain == 0.2
    assert_has_future(SavedWorld.from_bytes(saved.to_bytes()).fork(), name)
    if name != "fork":
        resumed = Evolution(saved.spec, seed=99)
        resumed.set_state(saved.arrays)
        assert_has_future(resumed, name)


def test_the_state_of_an_island_goes_on_as_it_would_have():
    world = SavedWorld.read(STORED / "plain.npz").config
    island = Island(RunSpec(world=world, islands={"count": 2}, record_every=4), 3, 1)
    island.set_state(dict(np.load(STORED / "island-state.npz")))
    assert_has_future(island, "island")


def test_columns_keep_their_names_though_parts_now_come_in_another_order():
    run = SavedWorld.read(STORED / "reordered.npz").fork().result()
    for table in (run.diets, run.genealogy, run.individuals):
        assert (set(table.badge), set(table.plasticity)) == ({7}, {0.25})
    assert (set(run.history.mean_badge), set(run.history.mean_plasticity)) == ({7}, {0.25})
    assert run.diets.died_at.notna().any()

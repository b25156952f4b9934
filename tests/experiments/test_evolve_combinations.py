"""Parts, schedules, heritable settings, mixtures and genealogies, together and in studies."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from runs import SMALL, assert_same_run
from study_tools import WORLD, assert_same

from handaxe.envs import ForagingConfig
from handaxe.experiments import Evolution, evolve, load, run_study
from handaxe.experiments.forks import FORMAT, SavedWorld
from handaxe.experiments.storage.keys import section
from handaxe.experiments.studies import load_world
from handaxe.experiments.studies.store import Store

FEATURES = {
    "plasticity": {"world.parts.plasticity.cost": 1.0},
    "seasons": {"world.parts.seasons.lengths": [3, 7], "world.parts.seasons.random": True},
    "sex": {"world.parts.sex.assortment": 0.5},
    "schedule": {"schedule.15.max_food": 9, "schedule.30.lamarckian": True},
    "heritable": {"learner_settings.heritable.epsilon": 0.05},
    "mixture": {
        "learner": "mixture",
        "learner_settings.shares.reactive": 0.5,
        "learner_settings.shares.perceptron": 0.5,
    },
    "genealogy": {"genealogy": True},
    "measures": {"measures.top": "runs:richest"},
}
SPEC = {"seed": 1, "steps": 40, "record_every": 7} | {f"world.{k}": v for k, v in WORLD.items()}


def settings_of(names):
    settings = {key: value for name in names for key, value in FEATURES[name].items()}
    if {"heritable", "mixture"} <= set(names):
        own = "learner_settings.members.perceptron.heritable.epsilon"
        settings[own] = settings.pop("learner_settings.heritable.epsilon")
    return SPEC | settings


def keywords_of(settings):
    keywords = {k: own for k, own in section(settings).items() if k not in ("world", "steps")}
    return keywords | {"config": ForagingConfig(**section(settings, "world"))}


@pytest.mark.parametrize("names", [*combinations(FEATURES, 2), tuple(FEATURES)], ids="+".join)
def test_a_fork_from_a_file_has_the_future_of_the_original(names):
    keywords = keywords_of(settings_of(names)) | {"diets": True}
    evolution = Evolution(**keywords)
    evolution.advance(20)
    saved = SavedWorld.from_bytes(SavedWorld.of(evolution).to_bytes())
    fork = saved.fork(measures=keywords.get("measures"))
    fork.advance(20)
    assert_same_run(fork.result(), evolve(steps=40, **keywords))
    assert fork.result().seed == 1


@pytest.mark.parametrize("islands", [{}, {"count": 3, "migration_rate": 0.3, "interval": 6}])
def test_a_sweep_of_them_all_resumes_exactly(islands, tmp_path, monkeypatch):
    spec = settings_of(FEATURES) | {"islands": islands, "keep": ["diets", "genealogy"]}
    spec["sweep.world.parts.sex.assortment"] = [spec.pop("world.parts.sex.assortment"), 0.0]
    run_study(spec, tmp_path / "whole")
    with monkeypatch.context() as lossy:
        lossy.setattr(Store, "write_run", lambda *_: None)  # which leaves the last checkpoint
        run_study(spec | {"checkpoint_seconds": 0}, tmp_path / "out")
    assert list(tmp_path.glob("out/checkpoints/*/*.npz"))
    run_study(spec, tmp_path / "out")
    assert_same(tmp_path / "whole", tmp_path / "out")
    assert load(tmp_path / "out", "summary").seed.nunique() == 2
    assert {"plasticity", "mate", "kind"} < set(load(tmp_path / "out", "diets"))


def test_a_study_of_them_all_is_a_run_of_evolve_and_keeps_its_world(tmp_path):
    run_study(settings_of(FEATURES) | {"keep": ["worlds"]}, tmp_path)
    summary = load(tmp_path, "summary").iloc[0]
    keywords = keywords_of(settings_of(FEATURES)) | {"seed": int(summary.seed)}
    run = evolve(steps=40, **keywords)
    pd.testing.assert_frame_equal(load(tmp_path).drop(columns="replicate"), run.history)
    assert summary.late_share_perceptron == run.late.share_perceptron
    fork = load_world(tmp_path, summary.run).fork(measures={})
    assert fork.result().individuals.equals(run.individuals)


def test_pooled_columns_are_those_of_everyone_though_each_island_has_its_seasons(tmp_path):
    # Nobody is born or dies in the last step, so its census counts the individuals that are kept.
    spec = settings_of(set(FEATURES) - {"sex", "measures"}) | {"keep": ["individuals"]}
    spec |= {"islands": {"count": 4, "migration_rate": 0}, "schedule.39.immortal": True}
    run_study(spec | {"world.initial_aptitude": 0.5, "record_every": 1}, tmp_path)
    history, everyone = load(tmp_path), load(tmp_path, "individuals")
    last, shift = history.iloc[-1], everyone.aptitude - 0.5
    expected = {"population": len(everyone), "split": shift.abs().mean() - abs(shift.mean())}
    expected |= {"mean_plasticity": everyone.plasticity.mean()}
    expected |= {"sd_plasticity": everyone.plasticity.std(ddof=0)}
    expected |= {"share_reactive": everyone.kind.mean()}
    expected |= {"mean_epsilon": everyone.epsilon.mean()}  # which reactive agents lack
    expected |= {"sd_epsilon": everyone.epsilon.std(ddof=0)}
    assert last[list(expected)].tolist() == pytest.approx(list(expected.values()), rel=1e-9)
    seasons = load(tmp_path, "islands").groupby("step").season.mean()
    assert history.season.tolist() == seasons.tolist() != seasons.round().tolist()
    late = load(tmp_path, "summary").filter(like="late_").iloc[0]
    np.testing.assert_allclose(late, history[32:][late.index.str.removeprefix("late_")].mean())


def test_a_part_that_is_your_own_is_not_imported_from_a_file():
    content = SavedWorld.of(Evolution(SMALL, seed=1)).to_bytes()
    header, arrays = FORMAT.unpack(content, "")
    header["config"]["parts"] = {"never_imported:Part": {}}
    with pytest.raises(ValueError, match="which is your own; import never_imported"):
        SavedWorld.from_bytes(FORMAT.pack(header, arrays))

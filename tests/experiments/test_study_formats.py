"""Studies in format versions 1 and 2, which every later release must open."""

import json
import math
import shutil
from pathlib import Path

import pandas as pd
import pytest
from study_tools import assert_same, contents

from handaxe.envs.core.files import Format
from handaxe.experiments import load, run_study
from handaxe.experiments.forks import SavedWorld
from handaxe.experiments.studies import Results, load_world, read_manifest, simulating
from handaxe.experiments.studies.folder import Folder
from handaxe.experiments.studies.store import Store

STORED = Path(__file__).parent / "fixtures" / "format-1"
SECOND = STORED.with_name("format-2")
EVOLVE = {
    "seed": 7,
    "steps": 12,
    "record_every": 4,
    "keep": ["individuals", "diets", "worlds"],
    "world": {"size": 7, "food_sources": 40, "initial_population": 10, "max_population": 16},
    "sweep": {"learner": ["perceptron"]},
}
IMPROVE = {
    "experiment": "improve",
    "trials": 20,
    "chains": 2,
    "record_every": 10,
    "sweep": {"sensitivity": [math.inf]},
}
INTERRUPTED = EVOLVE | {"keep": [], "checkpoint_seconds": 0, "islands.count": 2}
ISLANDS = EVOLVE | {"keep": [], "islands": {"count": 2, "migration_rate": 0.3, "interval": 5}}
FINISHED = {"evolve": EVOLVE, "improve": IMPROVE, "islands": ISLANDS}
UNFINISHED = {
    "interrupted": EVOLVE | {"keep": [], "replicates": 2},
    "interrupted-improve": IMPROVE,
    "interrupted-islands": ISLANDS,
}


def test_a_stored_study_opens_whole():
    folder = STORED / "evolve"
    history, summary = load(folder), load(folder, "summary").iloc[0]
    assert history[["learner", "replicate", "step"]].to_numpy().tolist() == [
        ["perceptron", 0, step] for step in (0, 4, 8)
    ]
    assert abs(history["mean_aptitude"][0] - 0.7) <= 0.05  # founders are one mutation from it
    assert load(folder, "aptitude_histogram")["agents"].sum() == history["population"].sum()
    assert len(load(folder, "individuals")) == summary["population"] > 0
    assert load(folder, "diets")["died_at"].isna().sum() == summary["population"]
    assert load_world(folder, summary["run"]).config.size == 7
    assert load(STORED / "improve")["sensitivity"].tolist() == [math.inf] * 6


@pytest.mark.parametrize(("name", "spec"), [("evolve", EVOLVE), ("improve", IMPROVE)])
def test_a_finished_study_is_left_alone_and_an_extended_one_is_redone_whole(name, spec, tmp_path):
    out = shutil.copytree(STORED / name, tmp_path / "out")
    before = contents(out)
    assert run_study(spec, out).reused == 1
    assert contents(out) == before
    assert run_study(spec | {"replicates": 2}, out).reused == 0
    run_study(spec | {"replicates": 2}, tmp_path / "new")
    assert_same(tmp_path / "new", out)
    old = load(STORED / name)
    assert load(out / "version-1").equals(old)
    again = old.iloc[:, :4].merge(load(out)[old.columns])  # the same seeds give the same rows
    pd.testing.assert_frame_equal(again, old)


def test_a_run_that_died_out_has_its_rows_and_a_setting_without_effect_does_not_bar_it(tmp_path):
    out = shutil.copytree(STORED / "died-out", tmp_path / "out")
    means = load(out).pivot_table("population", "step", "world.fixed_season", observed=True)
    assert means["None"].to_dict() == {0: 2, 10: 6, 20: 3, 30: 8}

    world = EVOLVE["world"] | {"initial_population": 2, "max_age": 40, "skill_gain": 0.3}
    spec = {"learner": "reactive", "steps": 40, "replicates": 3, "seed": 3, "world": world}
    spec["sweep"] = {"world.fixed_season": [None]}
    with pytest.raises(ValueError, match="skill_gain has no effect"):
        run_study(spec, tmp_path / "new")
    run_study(spec, out)
    assert load(out).query("replicate == 0")["population"].tolist() == [2, 4, 1, 0, 0]


@pytest.mark.parametrize("killed", [False, True])
def test_an_unfinished_study_is_redone_whole(killed, tmp_path, capsys, monkeypatch):
    out = shutil.copytree(STORED / "interrupted", tmp_path / "out")
    if killed:
        with monkeypatch.context() as patch:
            patch.setattr(Store, "begin", lambda *_, **__: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                run_study(INTERRUPTED, out)
    run_study(INTERRUPTED, out)
    assert "is redone whole" in capsys.readouterr().err
    assert len(list(out.glob("version-1/checkpoints/*/*.npz"))) == 2
    run_study(INTERRUPTED, tmp_path / "new")
    assert_same(tmp_path / "new", out)
    seeds = [read_manifest(own)["conditions"][0]["seeds"] for own in (out, STORED / "interrupted")]
    assert seeds[0] == seeds[1]


def test_a_saved_world_opens_and_goes_on():
    (path,) = STORED.glob("evolve/worlds/*.npz")
    fork = SavedWorld.read(path).fork()
    assert fork.result().individuals.equals(load(STORED / "evolve", "individuals").iloc[:, 2:])
    fork.advance(4)
    assert fork.result().history["step"].tolist() == [0, 4, 8, 12, 15]


@pytest.mark.parametrize("pattern", ["manifest.json", "runs/*.json"])
def test_a_newer_study_is_refused_and_left_alone(pattern, tmp_path):
    out = shutil.copytree(STORED / "evolve", tmp_path / "out")
    (path,) = out.glob(pattern)
    path.write_text(newer := json.dumps(json.loads(path.read_text()) | {"version": 99}))
    for attempt in (lambda: load(out), lambda: run_study(EVOLVE, out)):
        with pytest.raises(ValueError, match=r"format version 99.*upgrade handaxe"):
            attempt()
    assert path.read_text() == newer


def test_a_newer_checkpoint_is_refused_and_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(Store, "write_run", lambda *_: None)  # which leaves the last checkpoint
    run_study(INTERRUPTED, tmp_path)
    path = min(tmp_path.glob("checkpoints/*/*.npz"))
    Format("checkpoint", *[dict] * 98).write_arrays(path, {}, {})
    with pytest.raises(ValueError, match=r"format version 99.*upgrade handaxe"):
        run_study(INTERRUPTED, tmp_path)
    assert path.exists()


def assert_holds(folder, old):
    """Each table of an older study, though the new one may have more columns."""
    kind = Folder.open(old).kind
    for name in {path.name for path in old.iterdir()} & {*kind.tables, *kind.extras} - {"worlds"}:
        table = load(old, name)
        assert len(table) == sum(len(pd.read_parquet(path)) for path in (old / name).iterdir()) > 0
        pd.testing.assert_frame_equal(load(folder, name)[table.columns], table)


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_study_of_version_2_opens_whole_and_its_file_gives_it_again(name, tmp_path):
    run_study(FINISHED[name], tmp_path / "new")
    assert_holds(tmp_path / "new", SECOND / name)
    out = shutil.copytree(SECOND / name, tmp_path / "out")
    before = contents(out)
    assert run_study(FINISHED[name], out).reused == 1
    assert contents(out) == before
    with pytest.raises(ValueError, match="work done with handaxe"):
        run_study(FINISHED[name] | {"replicates": 2}, out)
    assert run_study(FINISHED[name] | {"replicates": 2}, out, allow_new_code=True).reused == 1
    assert load(out)["replicate"].nunique() == 2
    assert len(Results(out).summarise()) > 0


@pytest.mark.parametrize("name", UNFINISHED)
def test_a_study_of_version_2_goes_on_from_its_checkpoints(name, tmp_path, monkeypatch):
    run_study(UNFINISHED[name], tmp_path / "new")
    out, restored = shutil.copytree(SECOND / name, tmp_path / "out"), []
    restore = simulating.restore
    monkeypatch.setattr(simulating, "restore", lambda *given: restored.append(restore(*given)))
    run_study(UNFINISHED[name], out, allow_new_code=True)
    assert len(restored) == len(list((SECOND / name).glob("checkpoints/*/*"))) > 0
    assert_same(tmp_path / "new", out)


def test_an_extended_study_of_version_2_opens_and_is_redone_with_the_seeds_of_its_file(tmp_path):
    out, spec = shutil.copytree(SECOND / "extended", tmp_path / "out"), EVOLVE | {"keep": []}
    assert load(out)["step"].tolist() == [0, 4, 8, 11]
    stored = contents(out / "history")
    assert run_study(spec, out).reused == 0
    assert load(out, "summary")["seed"].equals(load(SECOND / "evolve", "summary")["seed"])
    assert contents(out / "history") == stored
